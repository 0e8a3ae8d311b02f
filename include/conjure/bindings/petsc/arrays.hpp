// This rank's part of PETSc's vectors, matrices and null spaces, as arrays on the host.
#pragma once

#include <petsc/private/matimpl.h>

#include <cstdint>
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

/// Collective.
inline bool is_assembled(Mat matrix) {
  PetscBool assembled = PETSC_FALSE;
  call(MatAssembled(matrix, &assembled));
  return !on_any_rank(comm_of(matrix), !is_true(assembled));
}

/// Collective.
inline void check_matrix(Mat matrix) {
  MatType type = nullptr;
  PetscBool sparse = PETSC_FALSE;
  PetscInt rows = 0;
  PetscInt columns = 0;
  call(MatGetType(matrix, &type));
  call(PetscObjectBaseTypeCompareAny(object(matrix), &sparse, MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ, MATMPIBAIJ,
                                     ""));
  if (!is_true(sparse)) refuse("the matrix must be AIJ or BAIJ, not ", type != nullptr ? type : "unset");
  call(MatGetLocalSize(matrix, &rows, &columns));
  if (on_any_rank(comm_of(matrix), rows != columns))
    refuse("the matrix must be square, with rows and columns shared among the ranks in the same way");
}

/// A copy of this rank's rows as CSR, with global column indices.
template <class T>
struct OwnRows {
  PetscInt global_columns = 0;
  std::vector<Index> offsets{0};
  std::vector<PetscInt> columns;
  std::vector<T> values;

  explicit OwnRows(Mat matrix) {
    PetscInt first = 0;
    PetscInt last = 0;
    MatInfo info{};
    call(MatGetSize(matrix, nullptr, &global_columns));
    call(MatGetOwnershipRange(matrix, &first, &last));
    call(MatGetInfo(matrix, MAT_LOCAL, &info));
    offsets.reserve(static_cast<std::size_t>(last - first) + 1);
    columns.reserve(static_cast<std::size_t>(info.nz_used));
    values.reserve(static_cast<std::size_t>(info.nz_used));
    for (PetscInt row = first; row < last; ++row) {
      PetscInt count = 0;
      const PetscInt* row_columns = nullptr;
      const T* row_values = nullptr;
      call(MatGetRow(matrix, row, &count, &row_columns, &row_values));
      columns.insert(columns.end(), row_columns, row_columns + count);
      values.insert(values.end(), row_values, row_values + count);
      call(MatRestoreRow(matrix, row, &count, &row_columns, &row_values));
      offsets.push_back(std::ssize(values));
    }
  }

  /// A hash of where the entries are. Unlike PETSc's count of changes, it holds from one Mat to another.
  std::uint64_t pattern() const {
    std::uint64_t hash = offsets.size();
    const auto mix = [&](Index word) {
      hash = (hash ^ static_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 29;
    };
    for (const Index offset : offsets) mix(offset);
    for (const PetscInt column : columns) mix(column);
    return hash;
  }
};

/// A hash of this rank's values, which a program can change in place without telling PETSc.
template <class T>
std::uint64_t hash_of_values(Mat matrix) {
  std::uint64_t hash = 0;
  const auto mix = [&](const T* values, Index count) {
    std::uint64_t sum = 0;
    for (Index k = 0; k < count; ++k)
      sum += splitmix64(splitmix64(static_cast<std::uint64_t>(k)) ^
                        reinterpret<std::uint64_t>(double{values[k]}));
    hash = splitmix64(hash + sum);
  };
  const auto mix_block = [&](Mat block) {
    MatInfo info{};
    const T* values = nullptr;
    call(MatGetInfo(block, MAT_LOCAL, &info));
    call(MatSeqAIJGetArrayRead(block, &values));
    mix(values, static_cast<Index>(info.nz_used));
    call(MatSeqAIJRestoreArrayRead(block, &values));
  };
  const auto is = [&](const char* type) {
    PetscBool same = PETSC_FALSE;
    call(PetscObjectBaseTypeCompare(object(matrix), type, &same));
    return is_true(same);
  };
  if (is(MATSEQAIJ)) {
    mix_block(matrix);
  } else if (is(MATMPIAIJ)) {
    Mat own = nullptr;
    Mat border = nullptr;
    call(MatMPIAIJGetSeqAIJ(matrix, &own, &border, nullptr));
    mix_block(own);
    mix_block(border);
  } else {
    const OwnRows<T> rows(matrix);  // BAIJ lends its array only for writing
    mix(rows.values.data(), std::ssize(rows.values));
  }
  return hash;
}

/// A copy of this rank's part of a MatNullSpace, which may be null.
template <class T>
struct OwnBasis {
  bool constant = false;
  std::vector<std::vector<T>> vectors;

  explicit OwnBasis(MatNullSpace space) {
    if (space == nullptr) return;
    if (space->remove != nullptr)
      refuse("a null space must be given by vectors, not MatNullSpaceSetFunction");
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
