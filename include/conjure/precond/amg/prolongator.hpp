// The tentative prolongator, which holds the near-null vectors exactly, piece by piece, and the Jacobi step
// that smooths it.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/precond/amg/aggregation.hpp"

namespace conjure::detail {

/// A level's near-null vectors, one after the other, and the unknowns of each of its nodes.
template <class T>
struct Modes {
  Index block_size = 1;
  Index count = 1;
  bool constant = true;  // the vector of ones alone, with one unknown a node, which needs no array
  Buffer<T> values{};
};

/// `count` entries in each row of a node that has an aggregate.
template <class T>
struct TentativeRow {
  const Local* aggregate;
  Index block_size;
  Index count;
  Index rows;
  const T* modes;  // null for ones
  SparseView<T> out;

  CONJURE_HD void operator()(Index i) const {
    for (Index c = 0; c < out.length(i); ++c) {
      out.column[out.start[i] + c] = static_cast<Local>(aggregate[i / block_size] * count + c);
      out.value[out.start[i] + c] = modes != nullptr ? modes[c * rows + i] : 1;
    }
  }
};

template <class T>
struct TentativeLength : TentativeRow<T> {
  CONJURE_HD Index operator()(Index i) const {
    return this->aggregate[i / this->block_size] < 0 ? 0 : this->count;
  }
};

/// Q R of one aggregate's rows, in place: R holds the coarse modes. A column that depends on the others
/// becomes zero, and so does its row of the coarse matrix.
template <class T>
struct Orthonormalise {
  const Index* start;  // of each coarse unknown's entries
  const std::uint32_t* entry;
  T* q;
  Index count;
  Index coarse_rows;
  T* coarse_modes;
  double dependent;

  CONJURE_HD void operator()(Index aggregate) const {
    const Index first = aggregate * count;
    const auto each_row = [&](const auto& visit) {
      for (Index e = start[first]; e < start[first + 1]; ++e) visit(q + entry[e]);
    };
    const auto dot = [&](Index c, Index d) {
      double sum = 0;
      each_row([&](const T* row) { sum += static_cast<double>(row[c]) * row[d]; });
      return sum;
    };
    for (Index c = 0; c < count; ++c) {
      T* r = coarse_modes + c * coarse_rows + first;
      const double before = dot(c, c);
      for (Index twice = 0; twice < 2 * c; ++twice) {
        const Index d = twice % c;
        const auto along = static_cast<T>(dot(c, d));
        each_row([&](T* row) { row[c] -= along * row[d]; });
        r[d] += along;
      }
      const double rest = dot(c, c);
      r[c] = rest > dependent * before ? static_cast<T>(sqrt(rest)) : 0;
      each_row([&](T* row) { row[c] = r[c] != 0 ? row[c] / r[c] : 0; });
    }
  }
};

template <class T>
struct Tentative {
  CsrData<T> rows;
  Modes<T> coarse;
};

template <class T, class Space>
CONJURE_COLD Tentative<T> tentative(const Space& space, const Aggregates& aggregates, const Modes<T>& modes) {
  const Index n = aggregates.of_node.size() * modes.block_size;
  const Index coarse_rows = aggregates.count * modes.count;
  check_shape(coarse_rows, coarse_rows);
  TentativeRow<T> row{aggregates.of_node.data(), modes.block_size, modes.count, n, modes.values.data(), {}};
  Tentative<T> made{rows_from<T>(space, offsets_of(space, n, TentativeLength<T>{row}), coarse_rows),
                    {modes.count, modes.count, modes.constant}};
  row.out = made.rows.plain();
  space.for_each(n, row);
  if (modes.constant) return made;
  made.coarse.values = filled<T>(space, coarse_rows * modes.count, 0);
  const Transposed<T> members(space, made.rows, coarse_rows);
  space.for_each(aggregates.count,
                 Orthonormalise<T>{members.rows.start().data(), members.source.data(), made.rows.value.data(),
                                   modes.count, coarse_rows, made.coarse.values.data(),
                                   std::pow(std::numeric_limits<T>::epsilon(), 4.0 / 3)});
  return made;
}

/// Turns a row of A T into that of P = (I - ω D⁻¹A) T. Weak links, which the product has left out, are moved
/// onto the diagonal, which keeps the row's sum and the prolongator sparse.
template <class T>
struct JacobiStep {
  static constexpr bool walks_rows = true;
  SparseView<T> a;
  const std::uint8_t* strength;  // null to keep all
  const T* inverse;
  T omega;
  SparseView<T> tentative;
  SparseView<T> p;

  CONJURE_HD void operator()(Index i) const {
    if (p.length(i) == 0) return;
    T moved = 0;
    for (Index k = a.start[i], end = strength != nullptr ? a.start[i + 1] : k; k < end; ++k)
      moved += a.value[k] * static_cast<T>(strength[k] == weak);
    const T factor = -omega * inverse[i];
    const Index own = tentative.start[i];
    const Index count = tentative.length(i);
    const Index first_column = count > 0 ? tentative.column[own] : 0;
    for (Index k = p.start[i], end = p.start[i + 1]; k < end; ++k) {
      const Index c = p.column[k] - first_column;
      p.value[k] =
          factor * p.value[k] + (c >= 0 && c < count ? (1 + factor * moved) * tentative.value[own + c] : 0);
    }
  }
};

}  // namespace conjure::detail
