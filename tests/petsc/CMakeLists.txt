if(NOT TARGET conjure_petsc)
  add_skipped_test(petsc PETSc)
  return()
endif()

add_executable(test_petsc plugin.cpp)
target_link_libraries(test_petsc PRIVATE PkgConfig::example_petsc MPI::MPI_CXX)
target_compile_features(test_petsc PRIVATE cxx_std_20)
add_dependencies(test_petsc conjure_petsc)

# `flags` go to every KSP of type conjure, and further arguments to the program.
function(add_petsc_test name ranks flags)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:test_petsc>
                                -dll_append $<TARGET_FILE:conjure_petsc> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 RUN_SERIAL ON
                       ENVIRONMENT "${mpi_environment};CONJURE_TEST_FLAGS=${flags}")
endfunction()

add_petsc_test(petsc_1_rank 1 "")
add_petsc_test(petsc_2_ranks 2 "")
add_petsc_test(petsc_3_ranks_on_1 3 "-conjure_solver_ranks 1")
add_petsc_test(petsc_4_ranks_on_2 4 "-conjure_solver_ranks 2")

add_petsc_test(petsc_command_line 2 "" -once -ksp_type conjure -pc_type jacobi -conjure_solver_ranks 1
               -ksp_monitor -ksp_converged_reason -ksp_view -options_left)
set(lines "  0 KSP Residual norm" "converged due to CONVERGED_RTOL" "type: conjure" "solves for ranks 0 1"
          "There are no unused options")
string(JOIN ".*" lines ${lines})
set_tests_properties(petsc_command_line PROPERTIES PASS_REGULAR_EXPRESSION "${lines}"
                     FAIL_REGULAR_EXPRESSION "ERROR|signal")
