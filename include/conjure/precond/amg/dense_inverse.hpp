// The coarsest level's solve: its inverse, by Gauss-Jordan elimination in the space.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/matrix/algebra/sparse_rows.hpp"

namespace conjure::detail {

inline constexpr Index most_dense_rows = 128;

/// The relative error that the caller's diagonal entries are taken to have.
template <class T>
inline constexpr T rounding_of_entry = 32 * std::numeric_limits<T>::epsilon();

/// Into a zeroed square, scaled to a unit diagonal. A row whose `inverse` is 0 takes no part.
template <class T>
struct SpreadDense {
  SparseView<T> a;
  const T* inverse;
  double* dense;

  CONJURE_HD double scale(Index i) const { return sqrt(magnitude<double>(inverse[i])); }

  CONJURE_HD void operator()(Index i) const {
    for (Index k = a.start[i]; k < a.start[i + 1]; ++k)
      dense[i * most_dense_rows + a.column[k]] = a.value[k] * scale(i) * scale(a.column[k]);
  }
};

/// One pivot's step. A pivot that is only rounding is replaced, so a singular matrix gets a definite inverse
/// that still solves what can be solved. The largest diagonal entry goes next: in any other order, a
/// nonsymmetric matrix can magnify that rounding past recognition.
template <class T>
struct Eliminate {
  const double* from;
  double* to;
  Local* order;
  Index step;
  Index rows;
  const T* inverse;
  const T* rounding;

  /// The error of a small pivot, which has that of every row that was eliminated into it.
  CONJURE_HD double error_of(Index p) const {
    double sum = magnitude(rounding[p] * inverse[p]);
    for (Index s = 0; s < step && magnitude(from[p * most_dense_rows + p]) < 1e-3; ++s) {
      const Index k = order[s];
      sum +=
          magnitude(from[k * most_dense_rows + p] * from[p * most_dense_rows + k] * rounding[k] * inverse[k]);
    }
    return sum;
  }

  CONJURE_HD double pivot_of(Index p) const {
    const double sign = inverse[p] < 0 ? -1 : 1;
    const double pivot = from[p * most_dense_rows + p];
    const double error = error_of(p);
    if (magnitude(pivot) <= error) return sign;
    // A singular matrix that was saved with six digits may end on a small pivot of the wrong sign. A large
    // one in its place holds that unknown, and leaves the eigenvalue as small as CG can get past.
    constexpr double saved = 1e-5 / rounding_of_entry<T>;
    const bool wrong = step + 1 == rows && sign * pivot < 0 && magnitude(pivot) < lesser(0.1, saved * error);
    return wrong ? -1e5 * pivot : pivot;
  }

  CONJURE_HD double next(Index i, Index j) const {
    const Index p = order[step];
    const double pivot = pivot_of(p);
    const double in_row = (j == p ? 1 : from[p * most_dense_rows + j]) / pivot;
    if (i == p) return in_row;
    return (j == p ? 0 : from[i * most_dense_rows + j]) - from[i * most_dense_rows + p] * in_row;
  }

  CONJURE_HD void operator()(Index cell) const {
    to[cell] = next(cell / most_dense_rows, cell % most_dense_rows);
    if (cell > 0 || step + 1 == rows) return;
    Index best = step + 1;
    double largest = 0;
    for (Index k = step + 1; k < rows; ++k) {
      const double size = magnitude(next(order[k], order[k]));
      best = size > largest ? k : best;
      largest = greater(largest, size);
    }
    const Local chosen = order[best];
    order[best] = order[step + 1];
    order[step + 1] = chosen;
  }
};

template <class T>
struct WriteInverse : SpreadDense<T> {
  Index rows;

  CONJURE_HD void operator()(Index k) const {
    const Index i = k / rows;
    const Index j = k % rows;
    this->a.column[k] = static_cast<Local>(j);
    this->a.value[k] = static_cast<T>(this->dense[i * most_dense_rows + j] * this->scale(i) * this->scale(j));
  }
};

/// `inverse` is that of the diagonal, and `rounding` bounds each diagonal entry's error.
template <class T, class Space>
CONJURE_COLD CsrData<T> dense_inverse(const Space& space, const CsrData<T>& a, const T* inverse,
                                      const T* rounding) {
  const Index n = a.rows;
  const Index cells = n * most_dense_rows;
  const auto memory = filled<double>(space, 2 * cells, 0);
  const auto square = [&](Index p) { return memory.data() + p % 2 * cells; };
  space.for_each(n, SpreadDense<T>{a.plain(), inverse, square(0)});
  const auto order = tabulate<Local>(space, n, Itself{});
  for (Index step = 0; step < n; ++step)
    space.for_each(cells,
                   Eliminate<T>{square(step), square(step + 1), order.data(), step, n, inverse, rounding});
  const auto made = rows_from<T>(space, tabulate<Index>(space, n + 1, Stepped{{}, n}), n);
  space.for_each(n * n, WriteInverse<T>{{made.plain(), inverse, square(n)}, n});
  return made;
}

}  // namespace conjure::detail
