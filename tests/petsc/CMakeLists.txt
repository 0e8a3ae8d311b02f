if(NOT TARGET conjure_petsc)
  add_skipped_test(petsc PETSc)
  return()
endif()

add_executable(test_petsc plugin.cpp)
target_link_libraries(test_petsc PRIVATE PkgConfig::example_petsc MPI::MPI_CXX)
target_compile_features(test_petsc PRIVATE cxx_std_20)
add_dependencies(test_petsc conjure_petsc)

# `flags` go to every KSP of type conjure, and further arguments to the program. `check` may go ahead of it.
function(add_petsc_test name ranks flags)
  add_test(NAME ${name} COMMAND ${check} ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:test_petsc>
                                -dll_append $<TARGET_FILE:conjure_petsc> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 RUN_SERIAL ON SKIP_RETURN_CODE 77
                       ENVIRONMENT "${mpi_environment};CONJURE_TEST_FLAGS=${flags}")
endfunction()

add_petsc_test(petsc_1_rank 1 "")
add_petsc_test(petsc_2_ranks 2 "")
add_petsc_test(petsc_3_ranks_on_1 3 "-conjure_solver_ranks 1")
add_petsc_test(petsc_4_ranks_on_2 4 "-conjure_solver_ranks 2")

add_petsc_test(petsc_cuda_1_rank 1 "" -on_gpu)
add_petsc_test(petsc_cuda_2_ranks 2 "-conjure_solver_ranks all" -on_gpu -use_gpu_aware_mpi 0)
add_petsc_test(petsc_cuda_2_ranks_on_1 2 "-conjure_solver_ranks 1" -on_gpu -use_gpu_aware_mpi 0)

string(JOIN ".*" lines "  0 KSP Residual norm" "converged due to CONVERGED_RTOL" "type: conjure" "solves for ranks 0 1"
       "There are no unused options")
set(check ${prints} "${lines}")
add_petsc_test(petsc_command_line 2 "" -once -ksp_type conjure -pc_type jacobi -conjure_solver_ranks 1
               -ksp_monitor -ksp_converged_reason -ksp_view -options_left)
set_tests_properties(petsc_command_line PROPERTIES FAIL_REGULAR_EXPRESSION "ERROR|signal")

set(check ${prints} "conjure: the iteration limit.*DIVERGED_ITS")
add_petsc_test(petsc_cause 1 "" -once -ksp_type conjure -pc_type jacobi -ksp_max_it 2 -ksp_converged_reason)

# Debian and Ubuntu have PETSc's tutorials in a package.
file(GLOB tutorials /usr/share/petsc/*/share/petsc/examples/src/snes/tutorials/ex19.c)
find_program(mpicc mpicc)
if(NOT CONJURE_ALL_TESTS)
  add_skipped_test(petsc_tutorials CONJURE_ALL_TESTS)
elseif(tutorials AND mpicc)
  list(GET tutorials -1 tutorial)
  string(REPLACE /snes/tutorials/ex19.c "" sources ${tutorial})
  add_test(NAME petsc_tutorials COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_tutorials.py ${sources}
                                        $<TARGET_FILE:conjure_petsc> ${mpicc} ${MPIEXEC_EXECUTABLE})
  set_tests_properties(petsc_tutorials PROPERTIES RUN_SERIAL ON ENVIRONMENT "${mpi_environment};OMP_NUM_THREADS=1")
else()
  add_skipped_test(petsc_tutorials "the tutorials of PETSc")
endif()
