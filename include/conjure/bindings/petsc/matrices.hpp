// PETSc's types of matrix: which have entries, what they are made of, and how they become AIJ.
#pragma once

#include <petsc/private/petscimpl.h>
#include <petscmat.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "conjure/bindings/petsc/calls.hpp"
#include "conjure/bindings/petsc/hash.hpp"

namespace conjure::detail::petsc {

/// Whether its type is one of these, or derived from one, after any "seq" or "mpi".
inline bool is_of(Mat matrix, std::initializer_list<std::string_view> families) {
  std::string type = type_of(matrix);
  if (type.starts_with("seq") || type.starts_with("mpi")) type.erase(0, 3);
  return std::ranges::any_of(families, [&](std::string_view family) { return type.starts_with(family); });
}

/// Whether PETSc's default PC for it is an incomplete factorisation, or block Jacobi of those.
inline bool is_factorable(Mat matrix) { return is_of(matrix, {"aij", "baij", "sbaij"}); }

/// The matrices that this one is made of, and whose changes it does not count as its own.
inline std::vector<Mat> parts_of(Mat matrix) {
  std::vector<Mat> parts;
  if (is_of(matrix, {"nest"})) {
    PetscInt rows = 0;
    PetscInt columns = 0;
    Mat** blocks = nullptr;
    call(MatNestGetSubMats(matrix, &rows, &columns, &blocks));
    for (PetscInt i = 0; i < rows; ++i) parts.insert(parts.end(), blocks[i], blocks[i] + columns);
    std::erase(parts, nullptr);
  } else if (is_of(matrix, {"transpose"})) {
    call(MatTransposeGetMat(matrix, &parts.emplace_back()));
  } else if (is_of(matrix, {"maij"})) {
    call(MatMAIJGetAIJ(matrix, &parts.emplace_back()));
  } else if (type_of(matrix) == MATIS) {
    Mat local = nullptr;
    call(MatISGetLocalMat(matrix, &local));
    parts.push_back(local);
    call(MatISRestoreLocalMat(matrix, &local));
  }
  return parts;
}

/// Whether PETSc can convert it without multiplying by every unit vector.
inline bool has_entries(Mat matrix) {  // NOLINT(misc-no-recursion)
  const std::vector<Mat> parts = parts_of(matrix);
  bool all = !parts.empty() || is_of(matrix, {"aij", "baij", "sbaij", "sell", "dense", "hypre",
                                              "constantdiagonal", "diagonal"});
  for (Mat part : parts) all = all && has_entries(part);
  return all;
}

/// Collective.
inline bool is_assembled(Mat matrix) {
  PetscBool assembled = PETSC_FALSE;
  call(MatAssembled(matrix, &assembled));
  return !on_any_rank(comm_of(matrix), !is_true(assembled));
}

inline MatNullSpace null_space_of(Mat matrix, bool transposed) {
  MatNullSpace space = nullptr;
  call((transposed ? MatGetTransposeNullSpace : MatGetNullSpace)(matrix, &space));
  return space;
}

/// Adds what PETSc knows of the changes to a matrix.
inline void add_state(Mat matrix, Hash& hash) {  // NOLINT(misc-no-recursion)
  PetscObjectState state = 0;
  call(PetscObjectStateGet(object(matrix), &state));
  hash.add(static_cast<std::uint64_t>(id_of(matrix)));
  hash.add(static_cast<std::uint64_t>(state));
  for (Mat part : parts_of(matrix)) add_state(part, hash);
}

/// Collective. A matrix with entries as AIJ: itself, or a copy that `made` then owns. PETSc's own conversion
/// of a nest crashes on some types of block.
inline Mat as_aij(Mat matrix, OwnedMat& made) {  // NOLINT(misc-no-recursion)
  if (is_of(matrix, {"aij"})) return matrix;
  if (is_of(matrix, {"transpose"}) && is_of(parts_of(matrix).front(), {"nest"})) {
    OwnedMat inner;
    call(MatTranspose(as_aij(parts_of(matrix).front(), inner), MAT_INITIAL_MATRIX, made.out()));
    return made;
  }
  OwnedMat of_aij;
  if (is_of(matrix, {"nest"})) {
    PetscInt rows = 0;
    PetscInt columns = 0;
    Mat** given = nullptr;
    call(MatNestGetSubMats(matrix, &rows, &columns, &given));
    std::vector<IS> row_sets(static_cast<std::size_t>(rows));
    std::vector<IS> column_sets(static_cast<std::size_t>(columns));
    call(MatNestGetISs(matrix, row_sets.data(), column_sets.data()));
    std::vector<OwnedMat> copies(row_sets.size() * column_sets.size());
    std::vector<Mat> blocks;
    for (PetscInt k = 0; OwnedMat & copy : copies) {
      Mat block = given[k / columns][k % columns];
      blocks.push_back(block != nullptr ? as_aij(block, copy) : nullptr);
      ++k;
    }
    call(MatCreateNest(comm_of(matrix), rows, row_sets.data(), columns, column_sets.data(), blocks.data(),
                       of_aij.out()));
    matrix = of_aij;
  }
  call(MatConvert(matrix, MATAIJ, MAT_INITIAL_MATRIX, made.out()));
  return made;
}

}  // namespace conjure::detail::petsc
