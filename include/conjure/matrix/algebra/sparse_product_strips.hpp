// A product of two sparse matrices on a CPU.
#pragma once

#include <algorithm>
#include <cstring>

#include "conjure/matrix/algebra/sparse_factors.hpp"

namespace conjure::detail {

/// Each thread has a part of the rows, and a sum for every column.
template <class T>
struct ProductStrips {
  static constexpr Index batch = 1024;  // entries that reserve their room together

  struct Cell {
    Local row;  // that the sum belongs to
    T sum;
  };

  Factors<T> factors;
  ChosenRows chosen;
  ProductRoom<T> room;
  Index right_places;
  Index least_copied;  // more than most right rows have
  Index columns;
  Index parts;
  Index terms;
  Cell* all_cells;   // columns + 1 for each part
  Local* all_found;  // and columns + batch + 1
  T* all_sums;

  Index work() const { return 4 * terms; }
  Index strips() const { return parts; }

  template <class Phase>
  void strip(Index part, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    Cell* cells = all_cells + part * (columns + 1) + 1;
    std::fill_n(cells, columns, Cell{-1, 0});
    Local* found = all_found + part * (columns + batch + 1);
    T* sums = all_sums + part * (columns + batch + 1);
    Index size = 0;
    Index longest = 0;
    Index unstored = chosen.count * part / parts;
    for (Index item = unstored, end = chosen.count * (part + 1) / parts, turn = part; item < end; ++item) {
      const auto row = static_cast<Local>(chosen[item]);
      const Index first = size;
      cells[vacant_column] = {row, 0};
      each_term(row, [&](Local j, T term) {  // without a branch: a new column keeps the next place
        found[size] = j;
        size += cells[j].row != row ? 1 : 0;
        cells[j] = {row, cells[j].sum + term};
      });
      for (Index n = first; n < size; ++n) sums[n] = std::exchange(cells[found[n]].sum, 0);
      if (room.spans != nullptr) room.spans[row] = Span::of(first, size - first);
      longest = greater(longest, size - first);
      if (size < batch && item + 1 < end) continue;
      if (const Index at = room.reserve(turn++, size); at >= 0) {
        std::copy_n(found, size, room.column + at);
        std::copy_n(sums, size, room.value + at);
        for (Index k = unstored; k <= item; ++k) room.spans[k].word += Span::of(at, 0).word;
      }
      unstored = item + 1;
      size = 0;
    }
    atomic_min(&room.counts->minus_longest, -longest);
  }

 private:
  /// Calls visit(column, term). Right rows that are not padded are short and uneven, so a loop over each
  /// would spend its time on mispredicted branches. They are first copied end to end, in blocks that may
  /// overshoot into memory that is not set, and so are multiplied only afterwards.
  void each_term(Index row, const auto& visit) const {
    const Factors<T> f = factors;
    const Span left = f.left_row(row);
    if (f.right.padded()) {
      for (Index k = left.first(); k < left.last(); ++k) {
        const Index first = Index{f.left.column[k]} * padded_width;
        const T a = f.left.value[k];
        for (Index e = 0; e < padded_width; ++e)
          visit(f.right.column[first + e], a * f.right.value[first + e]);
      }
      return;
    }
    constexpr Index block = 8;
    constexpr Index most = 512;
    Local column[most + 2 * block];
    T value[most + 2 * block];
    T factor[most + 2 * block];
    Index size = 0;
    const auto flush = [&] {
      for (Index n = 0; n < size; ++n) visit(f.column_for(column[n]), factor[n] * value[n]);
      size = 0;
    };
    for (Index k = left.first(); k < left.last(); ++k) {
      const Span right = f.right[f.left.column[k]];
      const T a = f.left.value[k];
      if (size + right.length() > most || right.last() + 2 * block > right_places) {
        flush();
        for (Index e = right.first(); e < right.last(); ++e)
          visit(f.column_for(f.right.column[e]), a * f.right.value[e]);
        continue;
      }
      for (Index n = 0; n < least_copied || n < right.length(); n += block) {
        std::memcpy(column + size + n, f.right.column + right.first() + n, block * sizeof(Local));
        std::memcpy(value + size + n, f.right.value + right.first() + n, block * sizeof(T));
        std::fill_n(factor + size + n, block, a);
      }
      size += right.length();
    }
    flush();
  }
};

}  // namespace conjure::detail
