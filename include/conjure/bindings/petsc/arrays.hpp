// This rank's part of PETSc's vectors and null spaces, as arrays.
#pragma once

#include <petscdevice.h>

#include <type_traits>
#include <vector>

#include "conjure/bindings/petsc/calls.hpp"
#include "conjure/space/view.hpp"

namespace conjure::detail::petsc {

/// Our own work on a GPU has finished when it returns, so this orders it on PETSc's stream.
inline void wait_for_stream() {
#ifdef PETSC_HAVE_CUDA
  PetscDeviceContext context = nullptr;
  call(PetscDeviceContextGetCurrentContext(&context));
  call(PetscDeviceContextSynchronize(context));
#endif
}

/// A vector's elements while this lives: on the host, or with `anywhere` on a GPU if PETSc has them there.
/// `T` is const for reading.
template <class T>
class Elements : Immovable {
 public:
  explicit Elements(Vec vector, bool anywhere = false) : vector_(vector), anywhere_(anywhere) {
    call(VecGetLocalSize(vector, &size_));
    if constexpr (std::is_const_v<T>) {
      call(anywhere ? VecGetArrayReadAndMemType(vector, &data_, nullptr) : VecGetArrayRead(vector, &data_));
    } else {
      call(anywhere ? VecGetArrayAndMemType(vector, &data_, nullptr) : VecGetArray(vector, &data_));
    }
    if (anywhere) wait_for_stream();
  }

  ~Elements() {
    if constexpr (std::is_const_v<T>) {
      static_cast<void>((anywhere_ ? VecRestoreArrayReadAndMemType : VecRestoreArrayRead)(vector_, &data_));
    } else {
      static_cast<void>((anywhere_ ? VecRestoreArrayAndMemType : VecRestoreArray)(vector_, &data_));
    }
  }

  View<T> view() const { return {data_, size_}; }

 private:
  Vec vector_;
  bool anywhere_;
  T* data_ = nullptr;
  PetscInt size_ = 0;
};

/// The same for a dense matrix, on the host.
template <class T>
class DenseElements : Immovable {
 public:
  explicit DenseElements(Mat matrix) : matrix_(matrix) {
    call(MatGetLocalSize(matrix, &rows_, nullptr));
    call(MatGetSize(matrix, nullptr, &columns_));
    call(MatDenseGetLDA(matrix, &pitch_));
    if constexpr (std::is_const_v<T>) {
      call(MatDenseGetArrayRead(matrix, &data_));
    } else {
      call(MatDenseGetArray(matrix, &data_));
    }
  }

  ~DenseElements() {
    if constexpr (std::is_const_v<T>) {
      static_cast<void>(MatDenseRestoreArrayRead(matrix_, &data_));
    } else {
      static_cast<void>(MatDenseRestoreArray(matrix_, &data_));
    }
  }

  /// Whether its columns lie one right after the other.
  bool is_packed() const { return pitch_ == rows_ || rows_ == 0; }
  View<T> view() const { return {data_, Index{rows_} * columns_}; }

 private:
  Mat matrix_;
  T* data_ = nullptr;
  PetscInt rows_ = 0;
  PetscInt columns_ = 0;
  PetscInt pitch_ = 0;
};

/// Calls visit(b, x) with the columns of two dense matrices, until it returns false.
inline void for_each_column(Mat b, Mat x, const auto& visit) {
  PetscInt columns = 0;
  call(MatGetSize(b, nullptr, &columns));
  bool goes_on = true;
  for (PetscInt k = 0; k < columns && goes_on; ++k) {
    Vec in = nullptr;
    Vec out = nullptr;
    call(MatDenseGetColumnVecRead(b, k, &in));
    call(MatDenseGetColumnVec(x, k, &out));
    goes_on = visit(in, out);
    call(MatDenseRestoreColumnVec(x, k, &out));
    call(MatDenseRestoreColumnVecRead(b, k, &in));
  }
}

/// A copy of this rank's part of a MatNullSpace, which may be null.
template <class T>
struct LocalBasis {
  bool constant = false;
  std::vector<std::vector<T>> vectors;

  explicit LocalBasis(MatNullSpace space = nullptr) {
    if (space == nullptr) return;
    PetscBool has_constant = PETSC_FALSE;
    PetscInt count = 0;
    const Vec* given = nullptr;
    call(MatNullSpaceGetVecs(space, &has_constant, &count, &given));
    constant = is_true(has_constant);
    for (PetscInt k = 0; k < count; ++k) {
      const Elements<const T> elements(given[k]);
      const View<const T> local = elements.view();
      vectors.emplace_back(local.data(), local.data() + local.size());
    }
  }

  std::vector<View<const T>> views() const { return {vectors.begin(), vectors.end()}; }
};

}  // namespace conjure::detail::petsc
