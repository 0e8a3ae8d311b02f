// libconjure_petsc.so, which gives an unchanged PETSc program the KSP type and the PC type `conjure`:
//   ./app -dll_append /path/libconjure_petsc.so -ksp_type conjure
#include <conjure/petsc.hpp>

/// PETSc calls this on loading the library. It takes the name from the file's.
extern "C" __attribute__((visibility("default"))) PetscErrorCode PetscDLLibraryRegister_conjure_petsc() {
  return conjure::register_petsc_ksp<conjure::AnySpace>();
}
