find_package(Catch2 REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# The tests' own code is not worth optimising: the solvers are in conjure::compiled.
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
set(CMAKE_CUDA_FLAGS_RELEASE -DNDEBUG)

add_library(test_main STATIC support/main.cpp)
target_compile_features(test_main PUBLIC cxx_std_20)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_main PUBLIC Catch2::Catch2 model_problems)

# Open MPI must be told that more ranks than cores, and root, are meant. MPI_Init leaks, in Open MPI and in MPICH.
set(mpi_environment OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
                    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ASAN_OPTIONS=detect_leaks=0)

# Goes ahead of a regular expression and a command.
set(prints ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/support/prints.py)

function(add_skipped_test name needs)
  add_test(NAME ${name} COMMAND sh -c "echo skipped for want of ${needs}; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# A suite is one translation unit, so that its kernels are compiled once, and runs alone if it takes several ranks or a GPU.
# Its tests that read outside files are a CTest test of their own, to be skipped alone.
function(add_suite name extension)
  cmake_parse_arguments(PARSE_ARGV 2 suite "WITH_DATA;NO_TEST" "" "FILES;DEFINE;LINK;LAUNCH")
  list(TRANSFORM suite_FILES REPLACE "(.+)" "#include \"\\1\"  // NOLINT(bugprone-suspicious-include)\n")
  string(JOIN "" includes ${suite_FILES})
  set(missing nullptr)
  if(extension STREQUAL cu)
    set(missing "conjure::Cuda::device_count() == 0 ? \"a GPU\" : nullptr")
  endif()
  file(CONFIGURE OUTPUT ${name}.${extension} CONTENT
       "${includes}\nnamespace test {\nconst char* missing_hardware() { return ${missing}; }\n}\n")
  add_executable(test_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.${extension})
  target_link_libraries(test_${name} PRIVATE test_main ${suite_LINK})
  target_compile_definitions(test_${name} PRIVATE ${suite_DEFINE})
  if(NOT suite_LINK)
    target_link_libraries(test_${name} PRIVATE conjure::compiled)
  endif()
  if(suite_NO_TEST)
    return()
  endif()
  if(suite_LAUNCH)
    set(environment ${mpi_environment})
  endif()
  set(alone OFF)
  if(suite_LAUNCH OR extension STREQUAL cu)
    set(alone ON)
  endif()
  add_test(NAME ${name} COMMAND ${suite_LAUNCH} $<TARGET_FILE:test_${name}> "~[data]~[.]")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200 RUN_SERIAL ${alone} ENVIRONMENT "${environment}")
  if(suite_WITH_DATA)
    add_test(NAME ${name}_data COMMAND ${suite_LAUNCH} $<TARGET_FILE:test_${name}> "[data]")
    set_tests_properties(${name}_data PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 RUN_SERIAL ${alone} ENVIRONMENT "${environment}")
  endif()
endfunction()

set(in_every_space
    space/algorithms.cpp matrix/assembly.cpp matrix/formats.cpp matrix/sparse_product.cpp
    solver/cg.cpp solver/pipe_cg.cpp solver/hard_inputs.cpp solver/gmres.cpp solver/bicgstab.cpp solver/lobpcg.cpp
    solver/fixed_rows.cpp solver/singular.cpp solver/claims.cpp solver/units.cpp solver/lobpcg_hard.cpp
    precond/jacobi.cpp precond/block_jacobi.cpp precond/chebyshev.cpp precond/amg.cpp precond/amg_choices.cpp
    precond/amg_flows.cpp precond/amg_light.cpp precond/incomplete.cpp solver/minres.cpp runtime/automatic.cpp runtime/sequences.cpp
    runtime/whole_runs.cpp runtime/steps.cpp solver/stopping.cpp precond/direct.cpp solver/near_target.cpp
    precond/composed.cpp runtime/columns.cpp runtime/transposes.cpp
    solver/system_owner.cpp runtime/solver.cpp runtime/handles.cpp profile/profile.cpp)
set(double CONJURE_TEST_REAL=double CONJURE_TEST_DOUBLE=1)
set(single CONJURE_TEST_REAL=float CONJURE_TEST_DOUBLE=0)

add_suite(files cpp WITH_DATA FILES
          io/matrix_market.cpp io/petsc_binary.cpp io/write.cpp io/round_trip.cpp io/samples.cpp io/tables.cpp runtime/options.cpp matrix/direct.cpp
          profile/diagnoses.cpp precond/amg_reuse.cpp comm/device_map.cpp comm/launcher.cpp space/arena.cpp)
add_suite(host_double cpp WITH_DATA FILES ${in_every_space} solver/reference_values.cpp solver/iteration_counts.cpp
          space/host.cpp runtime/callers_process.cpp
          DEFINE ${double} CONJURE_TEST_SPACE=conjure::Host)
# Memory that is not set then holds numbers whose products overflow.
add_test(NAME host_traps COMMAND test_host_double "[traps]")
set_tests_properties(host_traps PROPERTIES TIMEOUT 600 ENVIRONMENT MALLOC_PERTURB_=128)
add_suite(host_single cpp FILES ${in_every_space} solver/reference_values.cpp
          DEFINE ${single} CONJURE_TEST_SPACE=conjure::Host)
add_suite(emulated_gpu cpp FILES ${in_every_space} space/emulated_gpu.cpp DEFINE ${double} CONJURE_TEST_SPACE=EmulatedGpu
          CONJURE_TEST_EMULATED=1)
if(with_cuda)
  add_suite(cuda_double cu WITH_DATA FILES ${in_every_space} solver/reference_values.cpp solver/iteration_counts.cpp
            space/cuda.cu runtime/callers_process.cpp
            DEFINE ${double} CONJURE_TEST_SPACE=conjure::Cuda)
  add_suite(cuda_single cu FILES ${in_every_space} solver/reference_values.cpp space/cuda.cu
            DEFINE ${single} CONJURE_TEST_SPACE=conjure::Cuda)
  add_library(launch_bounds OBJECT space/launch_bounds.cu)
  target_link_libraries(launch_bounds PRIVATE conjure::cuda)
  target_compile_options(launch_bounds PRIVATE -Xptxas=--warning-as-error)
  set_target_properties(launch_bounds PROPERTIES CUDA_ARCHITECTURES all)
else()
  add_skipped_test(cuda "a GPU and nvcc")
endif()

set(on_ranks matrix/distributed.cpp solver/nonsymmetric_ranks.cpp solver/lobpcg_ranks.cpp
             precond/amg_ranks.cpp runtime/mpi_solver.cpp profile/profile_ranks.cpp
             solver/fixed_rows_ranks.cpp runtime/disagreement.cpp runtime/automatic_ranks.cpp
             comm/transports.cpp runtime/nodes.cpp solver/units_ranks.cpp runtime/steps_ranks.cpp precond/direct_ranks.cpp
             precond/composed_ranks.cpp runtime/columns_ranks.cpp)
if(TARGET conjure::mpi)
  set(launcher ${MPIEXEC_EXECUTABLE})
  add_suite(mpi_host cpp WITH_DATA FILES ${on_ranks} comm/transport_choice.cpp
            DEFINE ${double} CONJURE_TEST_SPACE=conjure::Host LAUNCH ${launcher} -n 5)
  if(with_cuda)
    add_suite(mpi_cuda cu WITH_DATA FILES ${on_ranks} DEFINE ${double} CONJURE_TEST_SPACE=conjure::Cuda
              LAUNCH ${launcher} -n 5)
    foreach(halo host ipc mpi nccl lost)
      add_test(NAME mpi_cuda_${halo} COMMAND ${launcher} -n 2 $<TARGET_FILE:test_mpi_cuda> "[${halo}]")
      set_tests_properties(mpi_cuda_${halo} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 RUN_SERIAL ON
                           ENVIRONMENT "${mpi_environment}")
    endforeach()
  endif()
else()
  add_skipped_test(mpi_host MPI)
endif()

# The same with a second MPI, as Debian installs it beside the first. It can pretend that there are several nodes.
find_program(mpich_launcher mpiexec.mpich)
find_library(mpich_library mpich)
find_path(mpich_headers mpich/mpi.h)
if(NOT CONJURE_ALL_TESTS)
  add_skipped_test(mpich CONJURE_ALL_TESTS)
elseif(mpich_launcher AND mpich_library AND mpich_headers)
  add_suite(mpich_host cpp NO_TEST FILES matrix/distributed.cpp precond/amg_ranks.cpp runtime/mpi_solver.cpp runtime/nodes.cpp
            DEFINE ${double} CONJURE_TEST_SPACE=conjure::Host MPICH_SKIP_MPICXX
            LINK conjure_compiled_host ${mpich_library} rt)
  target_include_directories(test_mpich_host SYSTEM PRIVATE ${mpich_headers}/mpich)
  foreach(nodes 2 3)
    foreach(dealt round_robin blocks)
      string(COMPARE EQUAL ${dealt} blocks by_block)
      set(name mpich_${nodes}_nodes_${dealt})
      # MPICH spins where ranks outnumber cores, so the long tests are left to the first MPI.
      add_test(NAME ${name} COMMAND ${mpich_launcher} -n 4 $<TARGET_FILE:test_mpich_host> "~[data]~[.]~[long]")
      set_tests_properties(${name} PROPERTIES TIMEOUT 600 RUN_SERIAL ON ENVIRONMENT
                           "${mpi_environment};MPIR_CVAR_NUM_CLIQUES=${nodes};MPIR_CVAR_CLIQUES_BY_BLOCK=${by_block}")
    endforeach()
  endforeach()
endif()

add_test(NAME examples COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/test_examples.py)
add_test(NAME profile COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/test_profile.py)
add_test(NAME methods COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/test_methods.py)
add_test(NAME mishaps COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples/test_mishaps.py)
set(examples_environment "EXAMPLES=${PROJECT_BINARY_DIR}/examples" "MPIEXEC=${launcher}" ${mpi_environment})
set_property(TEST examples profile methods mishaps PROPERTY ENVIRONMENT ${examples_environment})
if(CONJURE_ALL_TESTS)
  add_test(NAME package COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/package/test_package.py)
  set_property(TEST package PROPERTY ENVIRONMENT
               "CMAKE=${CMAKE_COMMAND}" "CXX=${CMAKE_CXX_COMPILER}" "CUDACXX=$<$<BOOL:${with_cuda}>:${CMAKE_CUDA_COMPILER}>"
               "MPIEXEC=${launcher}" "BUILT=$<$<BOOL:${CONJURE_INSTALL_COMPILED}>:${PROJECT_BINARY_DIR}>" ${mpi_environment})
  add_test(NAME openfoam COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/openfoam/check)
  set_tests_properties(openfoam PROPERTIES TIMEOUT 2400)
else()
  add_skipped_test(package CONJURE_ALL_TESTS)
  add_skipped_test(openfoam CONJURE_ALL_TESTS)
endif()

add_subdirectory(extension)
add_subdirectory(bindings)
add_subdirectory(petsc)
add_subdirectory(python)
add_subdirectory(frozen)
include(headers_alone.cmake)
