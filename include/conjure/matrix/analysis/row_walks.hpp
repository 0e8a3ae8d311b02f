// What a solver asks of a matrix's entries now and then, beside products. A thread walks each row, so these
// are slower than a product, and the same for every format.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/matrix/formats/layout.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

/// A row may only fix a value if its other entries are at most this part of the diagonal's.
template <class T>
inline constexpr double most_coupling = std::same_as<T, float> ? 1e-3 : 1e-5;

inline constexpr double unbounded = std::numeric_limits<double>::max();

/// Sizes as integers that order the other way, for `least`. The sign of -0 would put it first.
CONJURE_HD Index descending(double size) {
  return -(reinterpret<Index>(lesser(size, unbounded)) & INT64_MAX);
}
inline double size_of_descending(Index key) { return reinterpret<double>(-key); }

/// Of one item: a strip of rows, where the layout lets a CPU find them together, and otherwise one row. Only
/// a square matrix has a diagonal.
template <class Layout, bool ByStrips>
struct RowSizes {
  static constexpr bool walks_rows = RowAfterRow<Layout>;
  Layout layout;
  bool square;

  Index items() const { return ByStrips ? layout.strips() : layout.rows; }

  /// Calls visit(row, diagonal entry, sum of the other magnitudes).
  CONJURE_HD void each(Index item, const auto& visit) const {
    if constexpr (ByStrips) {
      layout.visit_sizes(item, square, visit);
    } else {
      const Index row = stored_row(layout, item);
      const Index main = square ? row : -1;
      double diagonal = 0;
      double others = 0;
      layout.for_each_entry(row, [&](Index column, double value) {
        diagonal += column == main ? value : 0;
        others += column == main ? 0 : magnitude(value);
      });
      visit(row, diagonal, others);
    }
  }
};

template <class Space, class Layout>
using RowSizesIn = RowSizes<Layout, !Space::is_gpu && SizesByStrips<Layout>>;

/// The largest sum of a row's magnitudes, or `unbounded` if a diagonal dwarfs its row.
template <class T, class Sizes>
struct LargestRow : Sizes {
  CONJURE_HD Index operator()(Index item) const {
    double largest = 0;
    this->each(item, [&](Index /*row*/, double diagonal, double others) {
      const double main = magnitude(diagonal);
      largest = greater(largest, main > 0 && others <= most_coupling<T> * main ? unbounded : main + others);
    });
    return descending(largest);
  }
};

/// Writes the arrays that are not null, or adds to the rows that a distributed matrix's border goes on with.
template <class T, class Sizes>
struct WriteSizes : Sizes {
  T* diagonal;
  T* others;
  const Local* border;

  CONJURE_HD void operator()(Index item) const {
    this->each(item, [&](Index row, double main, double rest) {
      if (border != nullptr) return void(others[border[row]] += static_cast<T>(rest));
      diagonal[row] = static_cast<T>(main);
      if (others != nullptr) others[row] = static_cast<T>(rest);
    });
  }
};

/// A sum of products with twice the digits of a double (Ogita, Rump and Oishi).
struct WideSum {
  double high;
  double low;

  CONJURE_HD void add(double a, double x) {
    const double product = fma(a, x, 0.0);  // which a compiler cannot contract into the sum
    const double sum = high + product;
    const double taken = sum - high;
    low += (high - (sum - taken)) + (product - taken) + fma(a, x, -product);
    high = sum;
  }
};

/// Without b, out = |A| |x|. With b, out = scale (b - A x) to the last digit, and `rest` is scratch.
template <class T>
struct RowWalk {
  const T* x;
  T* out;
  const T* b = nullptr;
  T* rest = nullptr;
  double scale = 1;
  bool with_diagonal = false;     // in |A|
  const Local* border = nullptr;  // the rows that a distributed matrix's border goes on with
};

template <class T, class Layout>
struct WalkRows : RowWalk<T> {
  static constexpr bool walks_rows = RowAfterRow<Layout>;
  Layout layout;

  CONJURE_HD void operator()(Index item) const {
    const Index row = stored_row(layout, item);
    const RowWalk<T>& w = *this;
    const bool goes_on = w.border != nullptr;
    const Index i = goes_on ? w.border[row] : row;
    if (w.b == nullptr) {
      double sum = goes_on ? w.out[i] : 0;
      layout.for_each_entry(row, [&](Index column, T value) {
        if (value != 0 && (goes_on || w.with_diagonal || column != row))
          sum += magnitude(double{value} * w.x[column]);
      });
      w.out[i] = static_cast<T>(sum);
      return;
    }
    WideSum sum = goes_on ? WideSum{w.out[i] / w.scale, w.rest[i] / w.scale} : WideSum{w.b[i], 0};
    layout.for_each_entry(row, [&](Index column, T value) { sum.add(-value, w.x[column]); });
    w.out[i] = static_cast<T>(w.scale * (sum.high + sum.low));
    w.rest[i] = static_cast<T>(w.scale * ((sum.high - w.out[i] / w.scale) + sum.low));
  }
};

}  // namespace conjure::detail
