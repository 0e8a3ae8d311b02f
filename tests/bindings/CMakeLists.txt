# These link the libraries of examples/bindings, so that the solvers are compiled once.

# add_bindings_test(name needs [RANKS n] [PRINTS regex] COMMAND target [arguments])
function(add_bindings_test name needs)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "RANKS;PRINTS" "COMMAND")
  list(POP_FRONT test_COMMAND program)
  if(test_PRINTS)
    set(check ${prints} "${test_PRINTS}")
  endif()
  if(NOT TARGET ${program} OR (test_RANKS AND NOT TARGET conjure::mpi))
    add_skipped_test(${name} "${needs}")
  elseif(test_RANKS)
    add_test(NAME ${name} COMMAND ${check} ${MPIEXEC_EXECUTABLE} -n ${test_RANKS} $<TARGET_FILE:${program}> ${test_COMMAND})
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON ENVIRONMENT "${mpi_environment}")
  else()
    add_test(NAME ${name} COMMAND ${check} $<TARGET_FILE:${program}> ${test_COMMAND})
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_executable(test_c_interface c_interface.c)
target_link_libraries(test_c_interface PRIVATE conjure::c m)
target_compile_definitions(test_c_interface PRIVATE _DEFAULT_SOURCE)

if(with_cuda)
  # CMake links the CUDA runtime wherever conjure::c goes.
  add_executable(test_device_pointers device_pointers.c)
  target_link_libraries(test_device_pointers PRIVATE conjure::c)
  target_include_directories(test_device_pointers SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
endif()

if(TARGET conjure::fortran)
  add_executable(test_fortran_interface fortran_interface.f90)
  target_link_libraries(test_fortran_interface PRIVATE conjure::fortran)
  target_compile_options(test_fortran_interface PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-ffpe-trap=invalid,zero,overflow>)
endif()

add_bindings_test(c_interface C COMMAND test_c_interface)
add_bindings_test(c_interface_mpi MPI RANKS 3 COMMAND test_c_interface mpi)
add_bindings_test(c_device_pointers CUDA COMMAND test_device_pointers)
add_bindings_test(c_device_pointers_mpi "CUDA or MPI" RANKS 3 COMMAND test_device_pointers mpi)
add_bindings_test(c_example C PRINTS "^[0-9]+ iterations, x.0. = 50\n$" COMMAND c_poisson)
add_bindings_test(fortran_interface Fortran COMMAND test_fortran_interface)
add_bindings_test(fortran_openacc "Fortran with OpenACC" PRINTS "step 5: [0-9]+ iterations, peak  0\\.792, heat 100\\.000\n"
                  COMMAND fortran_openacc)
add_bindings_test(fortran_example "Fortran or MPI" RANKS 3 PRINTS "step 5: [0-9]+ iterations, peak 15\\.921, heat 100\\.000\n"
                  COMMAND fortran_time_stepping -solver_ranks 2)
