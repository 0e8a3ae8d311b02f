# The PETSc plug-in. PKG_CONFIG_PATH chooses the PETSc, which must use the MPI that CMake has found.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND AND TARGET conjure::mpi)
  pkg_check_modules(example_petsc QUIET IMPORTED_TARGET GLOBAL PETSc>=3.18)
endif()
if(NOT TARGET PkgConfig::example_petsc)
  return()
endif()

add_library(conjure_petsc MODULE plugin.cpp)
target_link_libraries(conjure_petsc PRIVATE conjure::compiled PkgConfig::example_petsc)
set_target_properties(conjure_petsc PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..
                      CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
# Hidden symbols keep it apart from a program's own copy of conjure. PetscFinalize unloads it, while the threads of
# OpenMP and CUDA live on.
target_link_options(conjure_petsc PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
if(CONJURE_INSTALL)
  install(TARGETS conjure_petsc LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} OPTIONAL)  # if it has been built
endif()
