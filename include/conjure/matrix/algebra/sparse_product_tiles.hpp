// A product of two sparse matrices on a GPU.
#pragma once

#include "conjure/matrix/algebra/sparse_factors.hpp"

namespace conjure::detail {

/// Words of shared memory that a warp has for its rows, for each lane.
inline constexpr int product_words = 33;

/// On a GPU, `width` lanes share a row, and collect its columns in a hash table. A row that overflows its
/// table is listed for another round, with a larger one.
template <class T>
struct PatternTiles {
  static constexpr unsigned vacant = ~0U;

  Factors<T> factors;
  Index* start;   // which gets the lengths while `column` is null
  Local* column;  // ascending
  int* overflows;
  Local* overflowed = nullptr;
  const Local* listed = nullptr;  // the rows; null for all
  Index count = 0;
  int width = 1;
  unsigned capacity = 0;
  unsigned* tables = nullptr;  // one for each tile; null where they fit in shared memory
  Index tile_count = 0;

  CONJURE_HD Index tiles() const { return tile_count; }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    const int groups = warp_lanes / width;
    const int group = warp.lane() / width;
    unsigned* table = tables != nullptr
                          ? tables + t * capacity
                          : warp.template scratch<unsigned>() + Index{group} * product_words * width;
    for (Index first = t * groups; first < count; first += tile_count * groups) {
      const Index item = first + group;
      find(warp, item >= count ? -1 : listed != nullptr ? listed[item] : item, table);
      warp.sync();
    }
  }

  template <class Warp>
  CONJURE_DEVICE void find(const Warp& warp, Index row, unsigned* table) const {
    const auto member = static_cast<unsigned>(warp.lane() % width);
    const auto step = static_cast<unsigned>(width);
    const Index length = row >= 0 && column != nullptr ? start[row + 1] - start[row] : 0;
    bool full = 4 * length > 3 * Index{capacity};
    unsigned size = capacity;
    while (column != nullptr && size > 2 && warp.ballot(!full && 8 * length > 3 * Index{size}) == 0)
      size /= 2;
    for (unsigned slot = member; slot < size; slot += step) table[slot] = vacant;
    warp.sync();

    int found = 0;
    const auto left = row >= 0 ? factors.left_row(row) : typename Factors<T>::Range{};
    for (Index k = left.first; k < left.last && !full; ++k) {
      const auto right = factors.right_row(k);
      for (Index e = right.first + member; e < right.last && !full; e += width)
        full = !insert(table, size, static_cast<unsigned>(factors.right.column[e]), found);
    }
    const unsigned own_lanes = (~0U >> (warp_lanes - width)) << (static_cast<unsigned>(warp.lane()) - member);
    full = (warp.ballot(full) & own_lanes) != 0;
    if (full && member == 0) overflowed[atomic_add(overflows, 1)] = static_cast<Local>(row);
    if (column == nullptr) {
      for (int distance = width / 2; distance > 0; distance /= 2)
        found += warp.shuffle(found, warp.lane() ^ distance);
      if (row >= 0 && member == 0) start[row] = found;
      return;
    }
    sort(warp, table, size, member);
    for (Index n = member; !full && n < length; n += width)
      column[start[row] + n] = static_cast<Local>(table[n]);
  }

  CONJURE_DEVICE static bool insert(unsigned* table, unsigned size, unsigned key, int& found) {
    const unsigned home = key * 0x9e3779b1U;
    for (unsigned probe = 0; probe < size; ++probe) {
      const unsigned held =
          atomic_replace(table + (((home ^ home >> 16U) + probe) & (size - 1)), vacant, key);
      found += held == vacant ? 1 : 0;
      if (held == vacant || held == key) return true;
    }
    return false;
  }

  /// A bitonic network, which leaves the vacant slots last.
  template <class Warp>
  CONJURE_DEVICE void sort(const Warp& warp, unsigned* table, unsigned size, unsigned member) const {
    for (unsigned run = 2; run <= size; run *= 2) {
      for (unsigned gap = run / 2; gap > 0; gap /= 2) {
        warp.sync();
        for (unsigned pair = member; pair < size / 2; pair += static_cast<unsigned>(width)) {
          const unsigned low = 2 * pair - (pair & (gap - 1));
          const unsigned a = table[low];
          const unsigned b = table[low + gap];
          const bool ascending = (low & run) == 0;
          table[low] = ascending ? lesser(a, b) : greater(a, b);
          table[low + gap] = ascending ? greater(a, b) : lesser(a, b);
        }
      }
    }
    warp.sync();
  }
};

/// The lanes of a row take one left entry at a time, so no two add to the same place at once. A row that does
/// not fit in shared memory is summed where it lies.
template <class T>
struct ValueTiles {
  static constexpr int room = product_words / 3;  // entries for each lane

  Factors<T> factors;
  SparseView<T> product;
  Index rows;
  int width;

  CONJURE_HD Index tiles() const { return divide_up(rows, warp_lanes / width); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    const int member = warp.lane() % width;
    const Index row = t * (warp_lanes / width) + warp.lane() / width;
    const Index first = row < rows ? product.start[row] : 0;
    const int length = row < rows ? static_cast<int>(product.length(row)) : 0;
    const bool on_chip = length <= room * width;
    const int own = (warp.lane() - member) * room;
    Local* near_columns = reinterpret_cast<Local*>(warp.template scratch<double>() + room * warp_lanes) + own;
    const Local* columns = on_chip ? near_columns : product.column + first;
    T* sums = on_chip ? warp.template scratch<T>() + own : product.value + first;
    for (int n = member; n < length; n += width) {
      if (on_chip) near_columns[n] = product.column[first + n];
      sums[n] = 0;
    }

    using Range = typename Factors<T>::Range;
    const Range left = row < rows ? factors.left_row(row) : Range{};
    Range next = left.first < left.last ? factors.right_row(left.first) : Range{};
    for (Index k = left.first; warp.ballot(k < left.last) != 0; ++k) {
      warp.sync();
      const Range right = next;
      next = k + 1 < left.last ? factors.right_row(k + 1) : Range{};
      for (Index e = right.first + member; e < right.last; e += width) {
        const Local j = factors.right.column[e];
        const T term = factors.left.value[k] * factors.right.value[e];
        int at = 0;
        for (int rest = length; rest > 1; rest -= rest / 2) at += columns[at + rest / 2] <= j ? rest / 2 : 0;
        sums[at] += term;
      }
    }
    warp.sync();
    for (int n = member; on_chip && n < length; n += width) product.value[first + n] = sums[n];
    warp.sync();
  }
};

template <class T>
inline constexpr int scratch_bytes<PatternTiles<T>> = 4 * product_words * warp_lanes;

template <class T>
inline constexpr int scratch_bytes<ValueTiles<T>> = 4 * product_words * warp_lanes;

}  // namespace conjure::detail
