cmake_policy(VERSION 3.25)

# conjure_add_bindings([NO_CUDA] [NO_MPI])
#
# Defines conjure::c and, where Fortran is enabled, conjure::fortran. Each is compiled only if something links it:
# over the parts of conjure::compiled, with GPUs where those have them, and with MPI if that was found. The first
# call decides.
function(conjure_add_bindings)
  cmake_parse_arguments(PARSE_ARGV 0 with "NO_CUDA;NO_MPI" "" "")
  if(with_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "conjure_add_bindings takes NO_CUDA and NO_MPI, not ${with_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "conjure_add_bindings needs CXX among the LANGUAGES of project()")
  endif()

  if(NOT TARGET conjure_c)
    add_library(conjure_c STATIC EXCLUDE_FROM_ALL "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/conjure.cpp")
    add_library(conjure::c ALIAS conjure_c)
    set_target_properties(conjure_c PROPERTIES POSITION_INDEPENDENT_CODE ON OPTIMIZE_DEPENDENCIES ON)
    # Callers get the header's folder, and none of the flags of the C++ library.
    get_target_property(headers conjure::conjure INTERFACE_INCLUDE_DIRECTORIES)
    target_include_directories(conjure_c INTERFACE "${headers}")
    string(COMPARE EQUAL "${with_NO_CUDA}" FALSE cuda)
    string(COMPARE EQUAL "${with_NO_MPI}" FALSE mpi)
    conjure_compiled_parts(parts ${cuda} ${mpi})
    target_link_libraries(conjure_c PRIVATE ${parts})
    get_property(installed GLOBAL PROPERTY CONJURE_INSTALLED_cuda_mpi)
    if(conjure_compiled_cuda_mpi IN_LIST parts AND NOT installed)
      # Linking conjure::nccl into conjure_c is the way to ask for NCCL.
      target_link_libraries(conjure_compiled_cuda_mpi
                            PUBLIC "$<$<IN_LIST:conjure::nccl,$<TARGET_PROPERTY:conjure_c,LINK_LIBRARIES>>:conjure::nccl>")
    endif()
    if(TARGET conjure::mpi AND NOT with_NO_MPI)
      find_package(MPI 3 QUIET REQUIRED COMPONENTS CXX)  # its target may be that of another folder
      target_compile_definitions(conjure_c PUBLIC CONJURE_C_WITH_MPI)
      target_link_libraries(conjure_c PUBLIC MPI::MPI_CXX)
    endif()
  endif()

  if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET conjure_fortran)
    set(modules "${CMAKE_CURRENT_BINARY_DIR}/conjure_modules")
    file(MAKE_DIRECTORY "${modules}")
    add_library(conjure_fortran STATIC EXCLUDE_FROM_ALL "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/conjure.f90")
    add_library(conjure::fortran ALIAS conjure_fortran)
    set_target_properties(conjure_fortran PROPERTIES POSITION_INDEPENDENT_CODE ON Fortran_MODULE_DIRECTORY "${modules}")
    target_include_directories(conjure_fortran INTERFACE "${modules}")
    target_link_libraries(conjure_fortran PRIVATE conjure_c)
  endif()
endfunction()
