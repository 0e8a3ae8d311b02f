// This rank's rows of a PETSc matrix of any type, as an engine takes them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "conjure/bindings/petsc/arrays.hpp"
#include "conjure/bindings/petsc/matrices.hpp"
#include "conjure/matrix/assembly/input.hpp"
#include "conjure/space/memory/any_memory.hpp"

namespace conjure::detail::petsc {

/// The arrays of a SeqAIJ matrix while this lives. PETSc always has the pattern on the host.
template <class T>
class Block : Immovable {
 public:
  /// With `on_gpu`, its values are there.
  Block(Mat block, bool on_gpu) : block_(block), on_gpu_(on_gpu) {
    call(MatGetRowIJ(block, 0, PETSC_FALSE, PETSC_FALSE, &rows_, &start, &column, &done_));
    if (!on_gpu) {
      call(MatSeqAIJGetArrayRead(block, &value));
    } else if (entries() > 0) {
      T* there = nullptr;
      call(MatSeqAIJGetCSRAndMemType(block, nullptr, sizeof(PetscInt) == 4 ? &column_on_gpu : nullptr, &there,
                                     nullptr));
      value = there;
      wait_for_stream();
    }
  }

  ~Block() {
    if (!on_gpu_) static_cast<void>(MatSeqAIJRestoreArrayRead(block_, &value));
    static_cast<void>(MatRestoreRowIJ(block_, 0, PETSC_FALSE, PETSC_FALSE, &rows_, &start, &column, &done_));
  }

  Index rows() const { return rows_; }
  Index entries() const { return start[rows_]; }

  const PetscInt* start = nullptr;
  const PetscInt* column = nullptr;
  const PetscInt* column_on_gpu = nullptr;  // if they are there too
  const T* value = nullptr;

 private:
  Mat block_;
  bool on_gpu_;
  PetscInt rows_ = 0;
  PetscBool done_ = PETSC_FALSE;
};

/// The rows of a matrix with entries, or of its transpose. Those of AIJ are read where they lie.
template <class T>
class LocalRows {
 public:
  /// Collective. `gpu` is null, or holds the values of an AIJCUSPARSE matrix that is not to be transposed.
  LocalRows(Mat matrix, bool transposed, const AnyMemory* gpu) : given_(matrix), gpu_(gpu) {
    matrix = as_aij(matrix, converted_);
    if (transposed) {
      call(MatTranspose(matrix, MAT_INITIAL_MATRIX, transposed_.out()));
      matrix = transposed_;
    }
    call(MatGetSize(matrix, nullptr, &global_columns_));
    call(MatGetOwnershipRangeColumn(matrix, &first_, nullptr));
    Mat border = nullptr;
    if (type_of(matrix).starts_with("mpi")) call(MatMPIAIJGetSeqAIJ(matrix, &matrix, &border, &ghosts_));
    diagonal_.emplace(matrix, gpu != nullptr);
    if (border == nullptr) return;
    call(MatGetLocalSize(border, nullptr, &ghost_count_));
    if (border_.emplace(border, gpu != nullptr).entries() == 0) border_.reset();
  }

  /// Of where the entries are. Unlike PETSc's count of changes, it holds from one Mat to another. On a GPU a
  /// new assembly takes less time than reading the pattern, so that count serves.
  Hash pattern() const {
    Hash hash;
    hash.add(static_cast<std::uint64_t>(first_));
    if (gpu_ != nullptr) {
      PetscObjectState changes = 0;
      call(MatGetNonzeroState(given_, &changes));
      for (const Index part : {Index{id_of(given_)}, Index{changes}, entries()})
        hash.add(static_cast<std::uint64_t>(part));
      return hash;
    }
    for (const auto* block : {&diagonal_, &border_}) {
      if (!*block) continue;
      hash.add(View<const PetscInt>((*block)->start, (*block)->rows() + 1));
      hash.add(View<const PetscInt>((*block)->column, (*block)->entries()));
    }
    if (border_) hash.add(View<const PetscInt>(ghosts_, ghost_count_));
    return hash;
  }

  /// In the order of `input`. Like that, they last as long as this.
  View<const T> values() {
    if (!border_) return {diagonal_->value, entries()};
    if (!values_ && gpu_ != nullptr) {
      values_ = std::static_pointer_cast<T[]>(gpu_->allocate(entries() * Index{sizeof(T)}));
      gpu_->copy(values_.get(), diagonal_->value, diagonal_->entries() * Index{sizeof(T)});
      gpu_->copy(values_.get() + diagonal_->entries(), border_->value, border_->entries() * Index{sizeof(T)});
    } else if (!values_) {
      values_ =
          merged<T>([&](Index k) { return diagonal_->value[k]; }, [&](Index k) { return border_->value[k]; });
    }
    return {values_.get(), entries()};
  }

  /// With global indices: as CSR whose columns ascend, or on a GPU as the triplets of one block after the
  /// other.
  MatrixInput<T> input() {
    if (border_ && gpu_ != nullptr) return triplets();
    const Index rows = diagonal_->rows();
    const PetscInt* columns =
        diagonal_->column_on_gpu != nullptr ? diagonal_->column_on_gpu : diagonal_->column;
    if (border_ || first_ > 0) {
      columns_ = merged<PetscInt>([&](Index k) { return diagonal_->column[k] + first_; },
                                  [&](Index k) { return ghosts_[border_->column[k]]; });
      columns = columns_.get();
    }
    Indices offsets(diagonal_->start, rows + 1);
    if (border_) {
      starts_.assign(diagonal_->start, diagonal_->start + rows + 1);
      for (Index i = 0; i <= rows; ++i) starts_[static_cast<std::size_t>(i)] += border_->start[i];
      offsets = starts_;
    }
    return MatrixInput<T>::of(
        CsrArrays<T>{rows, global_columns_, offsets, View<const PetscInt>(columns, entries()), values()});
  }

 private:
  Index entries() const { return diagonal_->entries() + (border_ ? border_->entries() : 0); }

  MatrixInput<T> triplets() {
    columns_ = std::make_unique_for_overwrite<PetscInt[]>(static_cast<std::size_t>(2 * entries()));
    PetscInt* const columns = columns_.get();
    PetscInt* const rows = columns + entries();
    Index at = 0;
    for (const Block<T>* block : {&*diagonal_, &*border_}) {
      for (PetscInt i = 0; i < block->rows(); ++i) {
        for (PetscInt k = block->start[i]; k < block->start[i + 1]; ++k, ++at) {
          rows[at] = first_ + i;
          columns[at] = block == &*diagonal_ ? first_ + block->column[k] : ghosts_[block->column[k]];
        }
      }
    }
    return MatrixInput<T>::of(diagonal_->rows(), {rows, at}, {columns, at}, values(), 0);
  }

  template <class Item, class Diagonal, class Border>
  std::unique_ptr<Item[]> merged(const Diagonal& diagonal, const Border& border) const {
    auto all = std::make_unique_for_overwrite<Item[]>(static_cast<std::size_t>(entries()));
    Item* out = all.get();
    for (Index i = 0, e = 0; i < diagonal_->rows(); ++i) {
      const Index end = border_ ? border_->start[i + 1] : 0;
      while (e < end && ghosts_[border_->column[e]] < first_) *out++ = border(e++);
      for (Index k = diagonal_->start[i]; k < diagonal_->start[i + 1]; ++k) *out++ = diagonal(k);
      while (e < end) *out++ = border(e++);
    }
    return all;
  }

  Mat given_;
  const AnyMemory* gpu_;
  OwnedMat converted_;
  OwnedMat transposed_;
  PetscInt global_columns_ = 0;
  PetscInt first_ = 0;
  PetscInt ghost_count_ = 0;
  const PetscInt* ghosts_ = nullptr;
  std::optional<Block<T>> diagonal_;
  std::optional<Block<T>> border_;
  std::vector<Index> starts_;
  std::unique_ptr<PetscInt[]> columns_;
  std::shared_ptr<T[]> values_;
};

}  // namespace conjure::detail::petsc
