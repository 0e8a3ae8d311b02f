// This rank's part of PETSc's vectors and null spaces, as arrays on the host.
#pragma once

#include <type_traits>
#include <vector>

#include "conjure/bindings/petsc/calls.hpp"
#include "conjure/space/view.hpp"

namespace conjure::detail::petsc {

/// A vector's elements while this lives. `T` is const for reading.
template <class T>
class Elements {
 public:
  explicit Elements(Vec vector) : vector_(vector) {
    call(VecGetLocalSize(vector, &size_));
    if constexpr (std::is_const_v<T>) {
      call(VecGetArrayRead(vector, &data_));
    } else {
      call(VecGetArray(vector, &data_));
    }
  }

  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;
  Elements(Elements&&) = delete;
  Elements& operator=(Elements&&) = delete;

  ~Elements() {
    if constexpr (std::is_const_v<T>) {
      static_cast<void>(VecRestoreArrayRead(vector_, &data_));
    } else {
      static_cast<void>(VecRestoreArray(vector_, &data_));
    }
  }

  View<T> view() const { return {data_, size_}; }

 private:
  Vec vector_;
  T* data_ = nullptr;
  PetscInt size_ = 0;
};

/// A copy of this rank's part of a MatNullSpace, which may be null.
template <class T>
struct OwnBasis {
  bool constant = false;
  std::vector<std::vector<T>> vectors;

  explicit OwnBasis(MatNullSpace space = nullptr) {
    if (space == nullptr) return;
    PetscBool has_constant = PETSC_FALSE;
    PetscInt count = 0;
    const Vec* given = nullptr;
    call(MatNullSpaceGetVecs(space, &has_constant, &count, &given));
    constant = is_true(has_constant);
    for (PetscInt k = 0; k < count; ++k) {
      const Elements<const T> elements(given[k]);
      const View<const T> own = elements.view();
      vectors.emplace_back(own.data(), own.data() + own.size());
    }
  }

  std::vector<View<const T>> views() const { return {vectors.begin(), vectors.end()}; }
};

}  // namespace conjure::detail::petsc
