// This rank's rows of a PETSc matrix of any type, and whether they have changed.
#pragma once

#include <petsc/private/petscimpl.h>
#include <petscmat.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "conjure/bindings/petsc/calls.hpp"
#include "conjure/matrix/input.hpp"

namespace conjure::detail::petsc {

/// Whether its type is one of these, or derived from one, after any "seq" or "mpi".
inline bool is_of(Mat matrix, std::initializer_list<std::string_view> families) {
  std::string type = type_of(matrix);
  if (type.starts_with("seq") || type.starts_with("mpi")) type.erase(0, 3);
  return std::ranges::any_of(families, [&](std::string_view family) { return type.starts_with(family); });
}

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

/// Its lanes are independent, so it keeps up with the memory.
class Hash {
 public:
  template <class Item>
  void add(View<const Item> items) {
    const auto* bytes = reinterpret_cast<const char*>(items.data());
    const std::size_t size = static_cast<std::size_t>(items.size()) * sizeof(Item);
    std::size_t at = 0;
    for (; at + step <= size; at += step) mix(bytes + at, step);
    if (at < size) mix(bytes + at, size - at);
    add(size);
  }

  void add(std::uint64_t word) { lanes_[0] = splitmix64(lanes_[0] + word); }
  bool operator==(const Hash&) const = default;

 private:
  static constexpr std::size_t count = 4;
  static constexpr std::size_t step = 2 * count * sizeof(std::uint64_t);

  void mix(const char* bytes, std::size_t size) {
    std::uint64_t words[2 * count] = {};
    std::memcpy(words, bytes, size);
    for (std::size_t k = 0; k < count; ++k) {
      const __uint128_t product =
          __uint128_t{lanes_[k] ^ words[2 * k]} * (words[2 * k + 1] ^ 0x9e3779b97f4a7c15);
      lanes_[k] = (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U)) +
                  0xd1b54a32d192ed03;
    }
  }

  std::uint64_t lanes_[count] = {splitmix64(1), splitmix64(2), splitmix64(3), splitmix64(4)};
};

/// The arrays of a SeqAIJ matrix while this lives.
template <class T>
class Block : Immovable {
 public:
  explicit Block(Mat block) : block_(block) {
    call(MatGetRowIJ(block, 0, PETSC_FALSE, PETSC_FALSE, &rows_, &start, &column, &done_));
    call(MatSeqAIJGetArrayRead(block, &value));
  }

  ~Block() {
    static_cast<void>(MatSeqAIJRestoreArrayRead(block_, &value));
    static_cast<void>(MatRestoreRowIJ(block_, 0, PETSC_FALSE, PETSC_FALSE, &rows_, &start, &column, &done_));
  }

  Index rows() const { return rows_; }
  Index entries() const { return start[rows_]; }

  const PetscInt* start = nullptr;
  const PetscInt* column = nullptr;
  const T* value = nullptr;

 private:
  Mat block_;
  PetscInt rows_ = 0;
  PetscBool done_ = PETSC_FALSE;
};

/// The rows of a matrix with entries, or of its transpose. Those of AIJ are read where they lie.
template <class T>
class OwnRows {
 public:
  /// Collective, unless it is AIJ and not transposed.
  OwnRows(Mat matrix, bool transposed) {
    if (!is_of(matrix, {"aij"})) {
      call(MatConvert(matrix, MATAIJ, MAT_INITIAL_MATRIX, converted_.out()));
      matrix = converted_;
    }
    if (transposed) {
      call(MatTranspose(matrix, MAT_INITIAL_MATRIX, transposed_.out()));
      matrix = transposed_;
    }
    call(MatGetSize(matrix, nullptr, &global_columns_));
    call(MatGetOwnershipRangeColumn(matrix, &first_, nullptr));
    Mat border = nullptr;
    if (type_of(matrix).starts_with("mpi")) call(MatMPIAIJGetSeqAIJ(matrix, &matrix, &border, &ghosts_));
    own_.emplace(matrix);
    if (border == nullptr) return;
    call(MatGetLocalSize(border, nullptr, &ghost_count_));
    if (border_.emplace(border).entries() == 0) border_.reset();
  }

  /// Of where the entries are. Unlike PETSc's count of changes, it holds from one Mat to another.
  Hash pattern() const {
    Hash hash;
    hash.add(static_cast<std::uint64_t>(first_));
    for (const auto* block : {&own_, &border_}) {
      if (!*block) continue;
      hash.add(View<const PetscInt>((*block)->start, (*block)->rows() + 1));
      hash.add(View<const PetscInt>((*block)->column, (*block)->entries()));
    }
    if (border_) hash.add(View<const PetscInt>(ghosts_, ghost_count_));
    return hash;
  }

  void add_values(Hash& hash) const {
    hash.add(View<const T>(own_->value, own_->entries()));
    if (border_) hash.add(View<const T>(border_->value, border_->entries()));
  }

  /// In the order of `csr`. Like those, they last as long as this.
  View<const T> values() {
    if (!border_) return {own_->value, entries()};
    if (!values_)
      values_ =
          merged<T>([&](Index k) { return own_->value[k]; }, [&](Index k) { return border_->value[k]; });
    return {values_.get(), entries()};
  }

  /// With global column indices, which ascend in each row.
  CsrArrays<T> csr() {
    const Index rows = own_->rows();
    starts_.assign(own_->start, own_->start + rows + 1);
    for (Index i = 0; border_ && i <= rows; ++i) starts_[static_cast<std::size_t>(i)] += border_->start[i];
    if (border_ || first_ > 0) {
      columns_ = merged<PetscInt>([&](Index k) { return own_->column[k] + first_; },
                                  [&](Index k) { return ghosts_[border_->column[k]]; });
    }
    return {rows, global_columns_, starts_,
            View<const PetscInt>(columns_ ? columns_.get() : own_->column, entries()), values()};
  }

 private:
  Index entries() const { return own_->entries() + (border_ ? border_->entries() : 0); }

  template <class Item, class Own, class Border>
  std::unique_ptr<Item[]> merged(const Own& own, const Border& border) const {
    auto all = std::make_unique_for_overwrite<Item[]>(static_cast<std::size_t>(entries()));
    Item* out = all.get();
    for (Index i = 0, e = 0; i < own_->rows(); ++i) {
      const Index end = border_ ? border_->start[i + 1] : 0;
      while (e < end && ghosts_[border_->column[e]] < first_) *out++ = border(e++);
      for (Index k = own_->start[i]; k < own_->start[i + 1]; ++k) *out++ = own(k);
      while (e < end) *out++ = border(e++);
    }
    return all;
  }

  OwnedMat converted_;
  OwnedMat transposed_;
  PetscInt global_columns_ = 0;
  PetscInt first_ = 0;
  PetscInt ghost_count_ = 0;
  const PetscInt* ghosts_ = nullptr;
  std::optional<Block<T>> own_;
  std::optional<Block<T>> border_;
  std::vector<Index> starts_;
  std::unique_ptr<PetscInt[]> columns_;
  std::unique_ptr<T[]> values_;
};

/// Adds what tells this state of a matrix from any other. A program can change values in place without
/// telling PETSc, so they count too where it lends them.
template <class T>
void add_state(Mat matrix, Hash& hash) {  // NOLINT(misc-no-recursion)
  PetscObjectState state = 0;
  call(PetscObjectStateGet(object(matrix), &state));
  hash.add(static_cast<std::uint64_t>(id_of(matrix)));
  hash.add(static_cast<std::uint64_t>(state));
  if (is_of(matrix, {"aij"})) OwnRows<T>(matrix, false).add_values(hash);
  if (is_of(matrix, {"baij"})) {
    PetscInt first = 0;
    PetscInt last = 0;
    call(MatGetOwnershipRange(matrix, &first, &last));
    for (PetscInt row = first; row < last; ++row) {
      PetscInt count = 0;
      const T* values = nullptr;
      call(MatGetRow(matrix, row, &count, nullptr, &values));
      hash.add(View<const T>(values, count));
      call(MatRestoreRow(matrix, row, &count, nullptr, &values));
    }
  }
  for (Mat part : parts_of(matrix)) add_state<T>(part, hash);
}

}  // namespace conjure::detail::petsc
