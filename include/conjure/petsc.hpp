// The KSP type and the PC type `conjure`, for PETSc 3.18 and later. docs/petsc.md is its manual.
#pragma once

#include <petscksp.h>

#include "conjure/bindings/petsc/ksp.hpp"
#include "conjure/bindings/petsc/pc.hpp"

namespace conjure {
namespace detail::petsc {

template <class Gpu>
PetscErrorCode register_types() {
  // Where the options ask for us, CUDA can start while the program assembles.
  char* all = nullptr;
  PetscCall(PetscOptionsGetAll(nullptr, &all));
  const std::string options = lower_case(all);
  PetscCall(PetscFree(all));
  if (options.find("_type conjure") != std::string::npos &&
      options.find("conjure_space host") == std::string::npos)
    start_gpu<Gpu>(PetscGlobalRank == 0);
  PetscCall(keep_structure_of_hypre<PetscScalar>());
  PetscCall(PCRegister("conjure", create_pc<Gpu>));
  return KSPRegister("conjure", create_ksp<Gpu>);
}

}  // namespace detail::petsc

/// Registers both types; call it after PetscInitialize. With `Cuda`, or an `AnySpace` that can be
/// one, they work on the GPUs where every rank has one, and otherwise on the host.
template <detail::SolverSpace Space = Host>
PetscErrorCode register_petsc_ksp() {
  if constexpr (detail::is_any_space<Space>) {
    return detail::petsc::register_types<typename Space::gpu_type>();
  } else {
    return detail::petsc::register_types<Space>();
  }
}

}  // namespace conjure
