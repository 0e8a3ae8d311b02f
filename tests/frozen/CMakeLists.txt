# Programs that were written against each release, in a folder named after its commit. They are never changed, and no
# folder goes: a release that breaks one has broken a user's program, unless docs/changelog.md has the upgrade step.

# Copies a release's files, with that step: the flags for Jacobi CG go ahead of these.
function(upgrade release flags)
  file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${release}/*.*)
  foreach(file IN LISTS files)
    file(READ ${file} text)
    string(REPLACE "${flags}" "-ksp_type cg -pc_type jacobi ${flags}" text "${text}")
    file(CONFIGURE OUTPUT ${file} CONTENT "@text@" @ONLY)
  endforeach()
endfunction()

# add_frozen(release source needs [LINK targets] [RANKS n]) reports a skip if a target to link is missing.
function(add_frozen release source needs)
  cmake_parse_arguments(PARSE_ARGV 3 own "" "RANKS" "LINK")
  get_filename_component(name ${source} NAME_WE)
  set(name frozen_${release}_${name})
  foreach(target IN LISTS own_LINK)
    if(NOT TARGET ${target})
      add_skipped_test(${name} ${needs})
      return()
    endif()
  endforeach()
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${release}/${source})
  target_link_libraries(${name} PRIVATE ${own_LINK})
  if(own_RANKS)
    set(launch ${MPIEXEC_EXECUTABLE} -n ${own_RANKS})
  endif()
  add_test(NAME ${name} COMMAND ${launch} $<TARGET_FILE:${name}>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT "${mpi_environment}")
endfunction()

upgrade(06a5acc "-mat_type ell -ksp_converged_reason")
add_frozen(06a5acc host.cpp C++ LINK conjure::compiled)
add_frozen(06a5acc gpu.cu CUDA LINK conjure_compiled_cuda)
add_frozen(06a5acc ranks.cpp MPI LINK conjure::compiled conjure::mpi RANKS 3)
add_frozen(06a5acc in_petsc.cpp PETSc LINK conjure::compiled PkgConfig::example_petsc)
add_frozen(06a5acc in_c.c C LINK conjure::c)
add_frozen(06a5acc in_fortran.f90 Fortran LINK conjure::fortran)

add_test(NAME frozen_commands COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set_property(TEST frozen_commands PROPERTY ENVIRONMENT ${examples_environment})
