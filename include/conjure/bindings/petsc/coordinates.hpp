// PCSetCoordinates, which PETSc passes to a PC's type and does not keep. They are kept with the PC instead,
// for whichever multigrid stands in for it.
#pragma once

#include <algorithm>

#include "conjure/bindings/petsc/arrays.hpp"

namespace conjure::detail::petsc {

using SetCoordinates = PetscErrorCode (*)(PC, PetscInt, PetscInt, PetscReal*);

template <class T>
PetscErrorCode set_coordinates(PC pc, PetscInt dimension, PetscInt nodes, PetscReal* coordinates) {
  return guarded(comm_of(pc), "PCSetCoordinates_Conjure", [&] {
    OwnedVec kept;
    if (dimension > 0 && (coordinates != nullptr || nodes == 0)) {  // GAMG takes null for none
      call(VecCreateSeq(PETSC_COMM_SELF, dimension * nodes, kept.out()));
      std::copy_n(coordinates, dimension * nodes, Elements<T>(kept).view().data());
      call(VecSetBlockSize(kept, dimension));
    }
    call(PetscObjectCompose(object(pc), "conjure_coordinates", object(Vec{kept})));
    SetCoordinates original = nullptr;
    call(PetscObjectQueryFunction(object(pc), "PCSetCoordinates_Original", &original));
    if (original != nullptr) call(original(pc, dimension, nodes, coordinates));
  });
}

/// Until the PC gets another type.
template <class T>
void keep_coordinates(PC pc) {
  SetCoordinates original = nullptr;
  call(PetscObjectQueryFunction(object(pc), "PCSetCoordinates_C", &original));
  if (original == set_coordinates<T>) return;
  call(PetscObjectComposeFunction(object(pc), "PCSetCoordinates_Original", original));
  call(PetscObjectComposeFunction(object(pc), "PCSetCoordinates_C", SetCoordinates{set_coordinates<T>}));
}

/// Null, or a vector whose block size is the dimension.
inline Vec coordinates_of(PC pc) {
  PetscObject kept = nullptr;
  call(PetscObjectQuery(object(pc), "conjure_coordinates", &kept));
  return reinterpret_cast<Vec>(kept);
}

}  // namespace conjure::detail::petsc
