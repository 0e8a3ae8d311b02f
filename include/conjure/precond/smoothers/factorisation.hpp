// M = D (I + L)(I + U), with no block beyond A's. For SOR these are A's own diagonal blocks and triangles,
// divided by the former; an incomplete factorisation eliminates first. The triangles are in the order of the
// stages, and D⁻¹ in the matrix's own.
#pragma once

#include <limits>

#include "conjure/matrix/formats/block_slices.hpp"
#include "conjure/precond/smoothers/invert_block.hpp"

namespace conjure::detail {

/// The loop over the slices of one stage, or over those of several small ones in turn. Its phase has
/// `slice(warp, s)`, and `slice(s)` for a CPU.
struct SliceRun {
  static constexpr Index slices_in_strip = 8;
  Index first;
  Index count;
  bool in_turn;
  bool reversed;
  Index work_of_slice;

  Index work() const { return in_turn ? 0 : count * work_of_slice; }
  CONJURE_HD Index tiles() const { return in_turn ? 1 : count; }
  Index strips() const { return in_turn ? 1 : divide_up(count, slices_in_strip); }
  CONJURE_HD Index at(Index n) const { return first + (reversed ? count - 1 - n : n); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, Sums<0>& /*sums*/) const {
    CONJURE_NO_UNROLL
    for (Index n = t; n < (in_turn ? count : t + 1); ++n) {
      phase.slice(warp, at(n));
      warp.sync();
    }
  }

  template <class Phase>
  void strip(Index s, const Phase phase, Sums<0>& /*sums*/) const {
    for (Index n = s * slices_in_strip; n < (in_turn ? count : lesser(count, (s + 1) * slices_in_strip)); ++n)
      phase.slice(at(n));
  }
};

template <class T>
struct Triangles {
  BlockSlices<T> lower;
  BlockSlices<T> upper;
  DiagonalBlocks<T> diagonal;
  const std::uint32_t* node_at;
  T* original;      // each row's diagonal entry
  T* raised;        // for each node, the part of its rows' magnitudes that is added to their diagonal entries
  const T* active;  // 0 for a row that takes no part; null for none

  CONJURE_HD Index row_of(const BlockSlice<T>& slice, int lane) const {
    return Index{node_at[slice.first_node + lane / slice.size]} * slice.size + lane % slice.size;
  }
};

/// Deals the rows of A to the triangles and the diagonal.
template <class T, class Item>
struct SplitRows : Triangles<T> {
  CsrRows<T> a;
  T factor;  // of the diagonal blocks
  T shift;   // the part of each diagonal entry that is added to it

  CONJURE_HD void operator()(Index number) const {
    const Triangles<T>& to = *this;
    const Item item(number);
    const BlockSlice<T> left = to.lower[item.slice];
    const BlockSlice<T> right = to.upper[item.slice];
    if (item.lane >= left.rows()) return;
    const int size = left.size;
    const Index row = to.row_of(left, item.lane);
    const T takes_part = to.active == nullptr || to.active[row] != 0 ? 1 : 0;
    for (int n = item.first; n <= left.width + right.width; n += Item::shares) {
      if (n == left.width + right.width) return copy_diagonal(row, takes_part);
      const BlockSlice<T> part = n < left.width ? left : right;
      const int k = n < left.width ? n : n - left.width;
      const Local place = part.column(k, item.lane / size);
      for_each_in_block(a, row, place >= 0 ? Index{to.node_at[place]} : -1, size, 0, T{0},
                        [&](int c, T value) { part.entry(k, c, item.lane) = takes_part * value; });
    }
  }

  CONJURE_HD void copy_diagonal(Index row, T takes_part) const {
    const Triangles<T>& to = *this;
    const int size = to.diagonal.size;
    const Local node = static_cast<Local>(row) / size;
    for_each_in_block(a, row, node, size, 0, T{0},
                      [&](int c, T value) { to.diagonal(row, c) = takes_part * factor * value; });
    T& pivot = to.diagonal(row, static_cast<int>(row - Index{node} * size));
    to.original[row] = pivot;
    if (takes_part == 0) pivot = 1;
    if (takes_part == 0 || (shift == 0 && to.raised[node] == 0)) return;
    T whole = 0;
    a.for_each_entry(row, [&](Index /*column*/, T value) { whole += magnitude(value); });
    whole = whole > 0 ? whole : 1;
    const T added = to.raised[node] * whole + shift * (pivot != 0 ? magnitude(pivot) : whole);
    pivot += pivot < 0 ? -added : added;
  }
};

/// Finishes the nodes of a slice, once the stages before it are finished.
template <class T>
struct FactorSlice : Triangles<T> {
  static constexpr int sums = 0;
  static constexpr T most_growth = T{0.01} / std::numeric_limits<T>::epsilon();  // of an inverse pivot
  const Local* slice_of;                                                         // each place
  bool definite;  // pivots must keep the diagonal's sign, and the caller shifts all rows alike
  Index* first_failed;

  CONJURE_DEVICE void slice(const auto& warp, Index s) const {
    const BlockSlice<T> left = this->lower[s];
    if (warp.lane() < left.rows()) eliminate(s, warp.lane());
    warp.sync();
    if (warp.lane() < left.nodes) invert(this->node_at[left.first_node + warp.lane()]);
    warp.sync();
    divide(s, warp.lane(), 0, 1);
  }

  void slice(Index s) const {
    const BlockSlice<T> left = this->lower[s];
    for (int lane = 0; lane < left.rows(); ++lane) eliminate(s, lane);
    for (int node = 0; node < left.nodes; ++node) invert(this->node_at[left.first_node + node]);
    for (int lane = 0; lane < left.rows(); ++lane) divide(s, lane, 0, 1);
  }

  /// Of the two rows that meet, it walks the shorter, or one full row would cost its length squared.
  CONJURE_HD void eliminate(Index s, int lane) const {
    const BlockSlice<T> left = this->lower[s];
    const BlockSlice<T> right = this->upper[s];
    const int size = left.size;
    const int node = lane / size;
    const Local place = left.first_node + node;
    for (int k = 0; k < left.width && left.column(k, node) >= 0; ++k) {
      const BlockSlice<T> other = this->upper[slice_of[left.column(k, node)]];
      const int its_node = left.column(k, node) - other.first_node;
      const int rest = left.width - k;
      const bool walks_own = rest + right.width < other.width;
      for (int n = 0; n < (walks_own ? rest + right.width : other.width); ++n) {
        const Local column = !walks_own ? other.column(n, its_node)
                             : n == 0   ? place
                             : n < rest ? left.column(k + n, node)
                                        : right.column(n - rest, node);
        const int from = column < 0 ? -1 : walks_own ? other.find(its_node, column) : n;
        if (from < 0) continue;
        const BlockSlice<T> part = column < place ? left : right;
        const int to = column == place ? 0 : part.find(node, column);
        for (int c = 0; to >= 0 && c < size; ++c) {
          T sum = 0;
          for (int t = 0; t < size; ++t)
            sum += left.entry(k, t, lane) * other.entry(from, c, its_node * size + t);
          (column == place ? this->diagonal(this->row_of(left, lane), c) : part.entry(to, c, lane)) -= sum;
        }
      }
    }
  }

  /// A block that fails becomes zero, so that one pass finds the others too.
  CONJURE_HD void invert(Index node) const {
    const Triangles<T>& parts = *this;

    const int size = parts.diagonal.size;
    const Index first = node * size;
    bool failed = InvertBlock<T>{parts.diagonal, definite ? parts.original : nullptr}(node);
    for (int r = 0; r < size; ++r)
      failed = failed || !(magnitude(parts.diagonal(first + r, r) * parts.original[first + r]) < most_growth);
    for (int c = 0; c < size; ++c) {
      if (!failed && (parts.active == nullptr || parts.active[first + c] != 0)) continue;
      for (int r = 0; r < size; ++r) parts.diagonal(first + r, c) = 0;
    }
    if (!failed) return;
    atomic_min(first_failed, node);
    if (!definite) parts.raised[node] = greater<T>(1, 4 * parts.raised[node]);
  }

  /// A lane takes one column of its node's blocks: of every `step`-th from the `first`.
  CONJURE_HD void divide(Index s, int lane, int first, int step) const {
    const BlockSlice<T> left = this->lower[s];
    const BlockSlice<T> right = this->upper[s];
    if (lane >= left.rows()) return;
    const int size = left.size;
    const int top = lane - lane % size;
    const T* inverse = &this->diagonal(this->row_of(left, top), 0);
    T sum[max_block_size];
    for (int n = first; n < left.width + right.width; n += step) {
      T* entries =
          n < left.width ? &left.entry(n, lane - top, top) : &right.entry(n - left.width, lane - top, top);
      for (int r = 0; r < size; ++r) {
        T product = 0;
        for (int t = 0; t < size; ++t) product += inverse[t * this->diagonal.rows + r] * entries[t];
        sum[r] = product;
      }
      for (int r = 0; r < size; ++r) entries[r] = sum[r];
    }
  }
};

/// Without elimination no node waits for another, and these two take all at once.
template <class T>
struct InvertNodes : FactorSlice<T> {
  CONJURE_HD void operator()(Index node) const { this->invert(node); }
};

template <class T, class Item>
struct DivideSlices : FactorSlice<T> {
  CONJURE_HD void operator()(Index number) const {
    const Item item(number);
    this->divide(item.slice, item.lane, item.first, Item::shares);
  }
};

template <class T>
struct Launch<SliceRun, FactorSlice<T>> : LaunchWith<stencil_registers, all_blocks> {};

}  // namespace conjure::detail
