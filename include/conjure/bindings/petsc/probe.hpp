// PETSc's own product with one random vector. A program can edit values in place, or replace MatMult, without
// PETSc's knowing; this shows both, for a matrix of any type.
#pragma once

#include <limits>

#include "conjure/bindings/petsc/arrays.hpp"

namespace conjure::detail::petsc {

/// Its calls are collective.
class Probe {
 public:
  /// Keeps the product as it is now. `ours(x, y)` multiplies too, and the result says whether they agree.
  bool renew(Mat matrix, bool transposed, const auto& ours) {
    multiply_ = transposed ? MatMultTranspose : MatMult;
    if (on_any_rank(comm_of(matrix), id_ != id_of(matrix))) {
      call(MatCreateVecs(matrix, input_.out(), kept_.out()));
      call(VecDuplicate(kept_, fresh_.out()));
      randomise(input_);
      id_ = id_of(matrix);
    }
    call(multiply_(matrix, input_, kept_));
    ours(input_, fresh_);
    return agree(1e-10);
  }

  /// For the matrix of the last `renew`.
  bool is_unchanged(Mat matrix) {
    call(multiply_(matrix, input_, fresh_));
    return agree(1e-14);  // on a GPU, the order of its sums may vary
  }

  /// The matrix may have another size.
  void forget() { id_ = 0; }

 private:
  /// Several times as fast as PETSc's generator.
  static void randomise(Vec vector) {
    PetscInt first = 0;
    call(VecGetOwnershipRange(vector, &first, nullptr));
    const Elements<PetscScalar> elements(vector);
    for (Index i = 0; i < elements.view().size(); ++i)
      elements.view()[i] = static_cast<PetscScalar>(uniform(static_cast<std::uint64_t>(first + i)));
  }

  /// Up to rounding as a whole, and within this mean over the rows, each in its own units. It overwrites
  /// `fresh_`.
  bool agree(double mean) {
    call(VecAXPY(fresh_, -1, kept_));
    const double apart = length_of(fresh_, NORM_INFINITY);
    if (apart == 0) return true;
    if (!(apart <= 1e-12 * length_of(kept_, NORM_INFINITY))) return false;
    PetscInt rows = 0;
    call(VecGetSize(kept_, &rows));
    constexpr PetscReal least = std::numeric_limits<PetscReal>::min();  // 0 / 0 varies with PETSc's version
    call(VecShift(kept_, least));
    call(VecPointwiseDivide(fresh_, fresh_, kept_));
    call(VecShift(kept_, -least));
    return length_of(fresh_, NORM_1) <= mean * static_cast<double>(rows);
  }

  PetscErrorCode (*multiply_)(Mat, Vec, Vec) = nullptr;
  PetscObjectId id_ = 0;
  OwnedVec input_;
  OwnedVec kept_;
  OwnedVec fresh_;
};

}  // namespace conjure::detail::petsc
