# Programs that use what a release's user docs show, and nothing else, in a folder named after its commit. They are never
# changed: a release that breaks one has broken a user's program, unless docs/changelog.md has the upgrade step.

# upgrade(release [old new]...) copies a release's files with those steps, each of which replaces a text.
function(upgrade release)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${release}/*.*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    file(READ ${file} text)
    set(steps ${ARGN})
    while(steps)
      list(POP_FRONT steps old new)
      string(REPLACE "${old}" "${new}" text "${text}")
    endwhile()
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

set(jacobi_cg "-ksp_type cg -pc_type jacobi")
upgrade(0848688
        "\"-space host" "\"${jacobi_cg} -space host"
        "\"-mat_type" "\"${jacobi_cg} -mat_type"
        "\"-pc_type" "\"${jacobi_cg} -pc_type"
        "-pc_amg_reuse" "-pc_amg_update keep"
        ".reuse = true" ".update = conjure::AmgUpdate::keep"
        "settings().divtol" "settings().divtol.value_or(1e4)")
add_frozen(0848688 host.cpp C++ LINK conjure::compiled)
add_frozen(0848688 gpu.cu CUDA LINK conjure_compiled_cuda)
add_frozen(0848688 ranks.cpp MPI LINK conjure::compiled conjure::mpi RANKS 3)
add_frozen(0848688 in_petsc.cpp PETSc LINK conjure::compiled PkgConfig::example_petsc)
add_frozen(0848688 in_c.c C LINK conjure::c)
add_frozen(0848688 in_fortran.f90 Fortran LINK conjure::fortran)

add_test(NAME frozen_commands COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set_property(TEST frozen_commands PROPERTY ENVIRONMENT ${examples_environment})
