#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/output_file.hpp"
#include "conjure/io/petsc/format.hpp"
#include "conjure/matrix/coo.hpp"
#include "conjure/space/view.hpp"

namespace conjure::detail {

/// Writes integers of `width` bytes, and values as doubles whatever their type.
class PetscWriter {
 public:
  PetscWriter(OutputFile& file, int width) : file_(file), width_(width) {}

  template <Scalar T>
  void write(View<const T> values) {
    put(petsc_format::vector_id, width_);
    put_size(values.size());
    for (Index i = 0; i < values.size(); ++i) put_value(values[i]);
  }

  template <Scalar T>
  void write(const Coo<T>& matrix) {
    const std::vector<Entry> entries = merged(matrix);
    put(petsc_format::matrix_id, width_);
    put_size(matrix.rows);
    put_size(matrix.columns);
    put_size(static_cast<Index>(entries.size()));
    auto next = entries.begin();
    for (Index row = 0; row < matrix.rows; ++row) {
      const auto first = next;
      while (next != entries.end() && next->row == row) ++next;
      put(next - first, width_);
    }
    for (const Entry& entry : entries) put(entry.column, width_);
    for (const Entry& entry : entries) put_value(entry.value);
  }

 private:
  struct Entry {
    Index row, column;
    double value;
  };

  /// PETSc expects each row's columns in order and once only. Repeats add up in the order given.
  template <Scalar T>
  std::vector<Entry> merged(const Coo<T>& matrix) const {
    std::vector<Entry> entries(matrix.values.size());
    for (std::size_t k = 0; k < entries.size(); ++k) {
      entries[k] = {matrix.row_indices[k], matrix.column_indices[k], matrix.values[k]};
    }
    const auto before = [](const Entry& a, const Entry& b) {
      return a.row != b.row ? a.row < b.row : a.column < b.column;
    };
    std::stable_sort(entries.begin(), entries.end(), before);

    std::size_t kept = 0;
    for (const Entry& entry : entries) {
      if (kept == 0 || before(entries[kept - 1], entry)) {
        entries[kept++] = entry;
        continue;
      }
      entries[kept - 1].value += entry.value;
      if (!is_finite(entries[kept - 1].value)) {
        fail(file_.name(), ": cannot be written: the sum of the entries at (", entry.row, ", ", entry.column,
             ") overflows");
      }
    }
    entries.resize(kept);
    return entries;
  }

  void put_size(Index size) {
    if (width_ == 4 && size > std::numeric_limits<std::int32_t>::max()) {
      fail(file_.name(), ": cannot be written: the size ", size,
           " does not fit 32 bits; use FileFormat::petsc64");
    }
    put(size, width_);
  }

  void put_value(double value) { put(reinterpret<Index>(value), petsc_format::value_bytes); }

  void put(Index word, int width) {
    std::array<char, 8> bytes{};
    petsc_format::encode(word, bytes.data(), width);
    file_.write({bytes.data(), static_cast<std::size_t>(width)});
  }

  OutputFile& file_;
  int width_;
};

}  // namespace conjure::detail
