// What Jacobi's steps and polynomials need of a stored matrix, found without an export of its rows. It is all
// that new values cost a preconditioner that keeps the rest.
#pragma once

#include <cmath>

#include "conjure/matrix/analysis/fixed_rows.hpp"
#include "conjure/matrix/distributed/spread_matrix.hpp"
#include "conjure/precond/multigrid/diagonal.hpp"

namespace conjure::detail {

template <class V>
struct Relaxable {
  Relaxer<V> a;
  Buffer<V> inverse;  // of the diagonal: 0 in the fixed rows, and 1 for a zero
  double bound;       // Gershgorin's on D⁻¹A, over this rank's free rows like the next
  double largest_inverse;
  bool has_zeros;
};

/// It leaves each row's off-diagonal weight over its diagonal entry in `others`, and counts the zeros.
template <class V, class T>
struct InvertDiagonal {
  static constexpr int sums = 1;
  const T* diagonal;
  T* others;
  double scale;
  bool enlarges;
  V* inverse;

  CONJURE_HD Pair<T> read(Index i) const { return {diagonal[i], others[i]}; }

  CONJURE_HD Sums<1> write(Index i, Pair<T> row) const {
    const double reciprocal = 1 / (row.first != 0 ? double{row.first} : 1 / scale);
    const double off_diagonal = row.second * magnitude(reciprocal);
    others[i] = static_cast<T>(off_diagonal);
    inverse[i] = static_cast<V>(damped_inverse(reciprocal / scale, enlarges ? off_diagonal : 0));
    return term(row.first != 0 ? 0 : 1);
  }
};

template <class T>
struct DescendingAt {
  const T* values;
  CONJURE_HD Index operator()(Index i) const { return descending(magnitude<double>(values[i])); }
};

/// Gives a form of the matrix, in the precision V, the way to its transpose.
template <class V, class T, class Space>
CONJURE_COLD Relaxer<V> with_transpose(Relaxer<V> form, const AnyMatrix<T, Space>& a, ToSingle round) {
  form.transposed = [a, round] {
    if constexpr (std::same_as<V, T>) {
      static_cast<void>(round);
      return SpreadMatrix(a).transposed().relaxer();
    } else {
      return SpreadMatrix<V, Space>(a.team(), a.team(), a.entries()->rounded_rows(round).rows,
                                    a.entries()->ghosts())
          .transposed()
          .relaxer();
    }
  };
  return form;
}

/// Collective, inside `agree`. In the matrix's own precision, the scale must be 1.
template <class V, class T, class Space>
CONJURE_COLD Relaxer<V> relaxer_in(const AnyMatrix<T, Space>& a, ToSingle round) {
  Relaxer<V> made;
  if constexpr (std::same_as<V, T>) {
    made = {a.relaxation(), a.cost().bytes, a.model().local_nonzeros, a.model().format()};
  } else {
    const auto rows = [&] { return a.entries()->rounded_rows(round).rows; };
    const Team<Space>& team = a.team();
    made = a.entries()->rounded_format(round, rows);
    if (!made.relax) {
      made = relaxer_of(HaloExchange<V, Space>(team, a.entries()->border().plan),
                        PlainMatrix<V>(team.space, LooseRows<V>::of(rows())), team.rows);
    }
  }
  return with_transpose(made, a, round);
}

/// The same. It `enlarges` the diagonal as `damped_inverse` does.
template <class V, class T, class Space>
CONJURE_COLD Relaxable<V> relaxable(const AnyMatrix<T, Space>& a, const FixedRows<T>& fixed, ToSingle round,
                                    bool enlarges) {
  const Space& space = a.team().space;
  const Index rows = a.team().rows;
  const Buffer<V> inverse(space, rows);
  const Buffer<T> diagonal(space, rows);
  const Buffer<T> others(space, rows);
  a.entries()->row_sizes(diagonal.data(), others.data());
  const double zeros =
      total(space, Elements{rows},
            InvertDiagonal<V, T>{diagonal.data(), others.data(), round.scale, enlarges, inverse.data()})[0];
  set_rows<V>(space, fixed.rows(), inverse.data(), 0);
  return {relaxer_in<V>(a, round), inverse,
          1 + size_of_descending(least(space, rows, 0, DescendingAt<T>{others.data()})),
          size_of_descending(least(space, rows, 0, DescendingAt<V>{inverse.data()})), zeros > 0};
}

}  // namespace conjure::detail
