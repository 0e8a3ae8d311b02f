# The programs to read.
add_executable(matrix_free matrix_free.cpp)
add_executable(time_stepping time_stepping.cpp)
set(programs matrix_free time_stepping)
if(TARGET conjure::mpi)
  add_executable(mpi_time_stepping mpi_time_stepping.cpp)
  list(APPEND programs mpi_time_stepping)
endif()
if(with_cuda)
  add_executable(device_arrays device_arrays.cu)
  list(APPEND programs device_arrays)
endif()
foreach(name IN LISTS programs)
  target_link_libraries(${name} PRIVATE conjure::compiled)
endforeach()

# The command-line programs, and their shared code. The tests and benchmarks use its model problems.
add_library(model_problems INTERFACE)
target_include_directories(model_problems INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

add_library(cli STATIC cli/run_job.cpp cli/command_line.cpp)
set_target_properties(cli PROPERTIES OPTIMIZE_DEPENDENCIES ON)
target_link_libraries(cli PUBLIC model_problems conjure::compiled)
if(with_cuda)
  target_sources(cli PRIVATE cli/load_cuda.cu)
endif()

foreach(name solve laplace2d poisson3d spmv eigen)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE cli)
endforeach()

add_subdirectory(bindings)
add_subdirectory(petsc)
