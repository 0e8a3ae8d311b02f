// A product of two sparse matrices on a CPU.
#pragma once

#include <algorithm>
#include <cstring>

#include "conjure/matrix/algebra/sparse_factors.hpp"

namespace conjure::detail {

enum class ProductPass : std::uint8_t { lengths, columns, sorted_columns, values };

/// Each thread has a part of the rows, and a mark for every column.
template <class T>
struct ProductStrips {
  Factors<T> factors;
  Index right_entries;
  Index least_copied;  // more than most right rows have
  ProductPass pass;
  Index rows;
  Index columns;
  Index parts;
  Local* marks;
  SparseView<T> product;

  Index work() const { return 8 * factors.left.start[rows]; }
  Index strips() const { return parts; }

  template <class Phase>
  void strip(Index part, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    Local* mark = marks + part * columns;
    std::fill_n(mark, columns, -1);
    for (Index row = rows * part / parts, end = rows * (part + 1) / parts; row < end; ++row) {
      if (pass == ProductPass::lengths) {
        count(static_cast<Local>(row), mark);
      } else if (pass == ProductPass::values) {
        add_up(row, mark);
      } else {
        list(static_cast<Local>(row), mark);
      }
    }
  }

 private:
  /// Calls visit(column, term). The right rows are short and uneven, so a loop over each would spend its time
  /// on mispredicted branches. They are first copied end to end, in blocks that may overshoot.
  template <bool WithValues, class Visit>
  void each_term(Index row, const Visit& visit) const {
    constexpr Index block = 8;
    constexpr Index room = 512;
    Local column[room + 2 * block];
    T term[room + 2 * block];
    Index size = 0;
    const auto flush = [&] {
      for (Index n = 0; n < size; ++n) visit(column[n], WithValues ? term[n] : 0);
      size = 0;
    };
    const Factors<T> f = factors;
    for (auto [k, last] = f.left_row(row); k < last; ++k) {
      const auto [first, end] = f.right_row(k);
      const T a = WithValues ? f.left.value[k] : 0;
      if (size + (end - first) > room || end + 2 * block > right_entries) {
        flush();
        for (Index e = first; e < end; ++e) visit(f.right.column[e], WithValues ? a * f.right.value[e] : 0);
        continue;
      }
      for (Index n = 0; n < least_copied || n < end - first; n += block) {
        std::memcpy(column + size + n, f.right.column + first + n, block * sizeof(Local));
        for (Index u = 0; WithValues && u < block; ++u) term[size + n + u] = a * f.right.value[first + n + u];
      }
      size += end - first;
    }
    flush();
  }

  void count(Local row, Local* mark) const {
    Index found = 0;
    each_term<false>(row, [&](Local j, T /*term*/) {
      found += mark[j] != row ? 1 : 0;
      mark[j] = row;
    });
    product.start[row] = found;
  }

  /// Without a branch: the next place is overwritten until a new column takes it.
  void list(Local row, Local* mark) const {
    Local* own = product.column + product.start[row];
    const Index length = product.length(row);
    Index found = 0;
    each_term<false>(row, [&](Local j, T /*term*/) {
      if (found < length) own[found] = j;
      found += mark[j] != row ? 1 : 0;
      mark[j] = row;
    });
    if (pass == ProductPass::sorted_columns) std::sort(own, own + length);
  }

  void add_up(Index row, Local* place) const {
    const Local* own_columns = product.column + product.start[row];
    T* own = product.value + product.start[row];
    for (Index n = 0, length = product.length(row); n < length; ++n) {
      place[own_columns[n]] = static_cast<Local>(n);
      own[n] = 0;
    }
    each_term<true>(row, [&](Local j, T term) { own[place[j]] += term; });
  }
};

}  // namespace conjure::detail
