// A product with padded rows on a GPU, where the result's rows are short.
#pragma once

#include "conjure/matrix/algebra/sparse_factors.hpp"

namespace conjure::detail {

/// A thread keeps a whole row in its registers, and compares each term with all that it has. That is more
/// arithmetic than a hash table needs, but has no branch and no idle lane. A longer row is listed for the
/// tables.
template <class T, int Most>
struct ProductInRegisters {
  Factors<T> factors;
  Index rows;
  ProductRoom<T> room;
  Local* overflowed;

  CONJURE_HD Index tiles() const { return divide_up(rows, warp_lanes); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    const Index row = t * warp_lanes + warp.lane();
    Row result;
    if (row < rows) multiply(factors.left_row(row), result);
    const int length = result.length <= Most ? result.length : 0;
    const int through = running_sum(warp, length);
    const int all = warp.shuffle(through, warp_lanes - 1);
    Index at = warp.lane() == 0 ? room.reserve(t, all) : 0;

    T* values = warp.template scratch<T>();
    auto* columns = reinterpret_cast<Local*>(values + Most * warp_lanes);
    CONJURE_UNROLL
    for (int u = 0; u < Most; ++u) {
      if (u < length) columns[through - length + u] = result.column[u];
      if (u < length) values[through - length + u] = result.sum[u];
    }
    warp.sync();
    at = warp.shuffle(at, 0);
    if (result.length > Most) overflowed[atomic_add(&room.counts->overflows, 1)] = static_cast<Local>(row);
    if (row < rows && at >= 0) room.spans[row] = Span::of(at + through - length, length);
    for (int k = warp.lane(); at >= 0 && k < all; k += warp_lanes) {
      room.column[at + k] = columns[k];
      room.value[at + k] = values[k];
    }
    warp.sync();
  }

 private:
  struct Row {
    Local column[Most];
    T sum[Most] = {};
    int length = 0;

    CONJURE_DEVICE Row() {
      CONJURE_UNROLL
      for (Local& j : column) j = vacant_column;
    }

    /// A new column pushes the others along.
    CONJURE_DEVICE void add(Local j, T term) {
      bool is_new = j != vacant_column;
      CONJURE_UNROLL
      for (int u = 0; u < Most; ++u) {
        if (column[u] == j) sum[u] += term;
        is_new = is_new && column[u] != j;
      }
      if (!is_new) return;
      CONJURE_UNROLL
      for (int u = Most - 1; u > 0; --u) {
        column[u] = column[u - 1];
        sum[u] = sum[u - 1];
      }
      column[0] = j;
      sum[0] = term;
      ++length;
    }
  };

  CONJURE_DEVICE void multiply(Span left, Row& row) const {
    struct Loaded {
      Four<Local> columns;
      Four<T> values;
      T factor;
    };
    const Local* left_columns = factors.left.column + left.first();
    const T* left_values = factors.left.value + left.first();
    const auto load = [&](int n) {
      const Index first = Index{load_constant(left_columns + n)} * padded_width;
      return Loaded{load_aligned<Four<Local>>(factors.right.column + first),
                    load_aligned<Four<T>>(factors.right.value + first), load_constant(left_values + n)};
    };
    if (left.length() == 0) return;
    Loaded next = load(0);
    CONJURE_NO_UNROLL
    for (int n = 0; n < left.length(); ++n) {
      const Loaded now = next;
      next = load(lesser(n + 1, left.length() - 1));
      CONJURE_UNROLL
      for (int u = 0; u < padded_width; ++u) row.add(now.columns.place[u], now.factor * now.values.place[u]);
    }
  }
};

template <class T, int Most>
inline constexpr int scratch_bytes<ProductInRegisters<T, Most>> =
    (sizeof(T) + sizeof(Local)) * Most * warp_lanes;

template <class T, int Most, class Phase>
struct Launch<ProductInRegisters<T, Most>, Phase> : LaunchWith<(sizeof(T) == 8 ? many_registers
                                                                : Most > 10    ? stencil_registers
                                                                               : few_registers),
                                                               all_blocks> {};

}  // namespace conjure::detail
