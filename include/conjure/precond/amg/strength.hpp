// Which links between unknowns are strong enough for smooth errors to agree across them.
//
// A link's weight is -a_ij / √(a_ii a_jj), with the diagonal's sign, so a positive entry of a positive matrix
// is never strong. It is strong if, at both its ends, it is a fair part of the heaviest link, and not
// outweighed by a positive entry: in stretched elements, those cancel the links across the corners.
#pragma once

#include <cmath>

#include "conjure/matrix/algebra/sparse_product.hpp"
#include "conjure/precond/amg/ghosts.hpp"
#include "conjure/space/vector.hpp"

namespace conjure::detail {

/// For each entry.
enum Strength : std::uint8_t {
  weak = 0,
  neutral,  // the diagonal, or a link to a row that the smoother solves alone
  leaning,  // weak for the other end, but not for this one
  strong,
};

/// A row this long would make the coarse matrix dense around it, so it is left to the smoother.
template <class T>
Index longest_coarsened(const CsrData<T>& a) {
  return 2000 + 32 * a.entries() / greater<Index>(a.rows, 1);
}

/// 1 / √|a_ii| with the diagonal's sign, or 0 for a row that needs no coarse level.
template <class T>
struct RowScale {
  static constexpr bool walks_rows = true;
  SparseView<T> a;
  const T* inverse;
  Index longest;

  CONJURE_HD double operator()(Index i) const {
    if (a.length(i) > longest) return 0;
    double others = 0;
    bool has_diagonal = false;
    for (Index k = a.start[i]; k < a.start[i + 1]; ++k) {
      others += a.column[k] != i ? magnitude(a.value[k]) : 0;
      has_diagonal = has_diagonal || (a.column[k] == i && a.value[k] != 0);
    }
    const double size = magnitude(inverse[i]);
    if (!has_diagonal || others * size <= 0.2) return 0;
    return inverse[i] < 0 ? -sqrt(size) : sqrt(size);
  }
};

/// The weight from which a row's links are strong.
template <class T>
struct StrongFrom {
  static constexpr bool walks_rows = true;
  SparseView<T> a;
  const T* scale;
  unsigned* any_opposed;

  CONJURE_HD T weight(Index i, Index k) const {
    return a.column[k] == i ? 0 : -a.value[k] * (scale[i] * magnitude(scale[a.column[k]]));
  }

  CONJURE_HD T operator()(Index i) const {
    T heaviest = 0;
    T lightest = 0;
    for (Index k = a.start[i]; scale[i] != 0 && k < a.start[i + 1]; ++k) {
      heaviest = greater(heaviest, weight(i, k));
      lightest = lesser(lightest, weight(i, k));
    }
    if (lightest < 0 && peek(any_opposed) == 0) atomic_or(any_opposed, 1);
    return greater(static_cast<T>(0.1) * heaviest, lesser(-lightest, heaviest));
  }
};

template <class T>
struct MarkLinks : StrongFrom<T> {
  const T* from;
  std::uint8_t* strength;

  CONJURE_HD void operator()(Index i) const {
    const SparseView<T> rows = this->a;
    const T own_from = from[i];
    for (Index k = rows.start[i], end = this->scale[i] != 0 ? rows.start[i + 1] : k; k < end; ++k) {
      const Local j = rows.column[k];
      const T own = this->weight(i, k);
      const Strength linked = own <= 0 || own < own_from ? weak : own < from[j] ? leaning : strong;
      strength[k] = j == i || this->scale[j] == 0 ? neutral : linked;
    }
  }
};

struct Links {
  Buffer<std::uint8_t> strength;
  bool any_opposed;  // on this rank: an entry off the diagonal has the diagonal's sign
};

/// Collective, where there are ghosts. `inverse` is that of the diagonal.
template <class T, class Space>
CONJURE_COLD Links links_of(const Space& space, const CsrData<T>& a, const T* inverse,
                            const Ghosts<T, Space>& ghosts) {
  const auto scale =
      ghosts.extended(tabulate<T>(space, a.rows, RowScale<T>{a.plain(), inverse, longest_coarsened(a)}));
  const auto any_opposed = filled<unsigned>(space, 1, 0);
  const StrongFrom<T> rule{a.plain(), scale.data(), any_opposed.data()};
  const auto from = ghosts.extended(tabulate<T>(space, a.rows, rule));
  const auto strength = filled<std::uint8_t>(space, a.entries(), weak);
  space.for_each(a.rows, MarkLinks<T>{rule, from.data(), strength.data()});
  return {strength, fetch(space, any_opposed.data()) != 0};
}

template <class T>
struct SquareScaled {
  static constexpr bool walks_rows = true;
  SparseView<T> a;
  const T* inverse;
  Index rows;
  T* squares;

  CONJURE_HD void operator()(Index i) const {
    for (Index k = a.start[i]; k < a.start[i + 1]; ++k) {
      squares[k] =
          a.column[k] < rows ? magnitude(a.value[k] * inverse[i] * (a.value[k] * inverse[a.column[k]])) : 0;
    }
  }
};

struct NodeOfRow {
  Index block_size;
  Index rows;  // beyond these, it counts them

  CONJURE_HD Index operator()(Index i) const { return lesser(i, rows) / block_size; }
};

template <class T>
struct TakeRoots {
  SparseView<T> nodes;
  T* inverse;

  CONJURE_HD void operator()(Index i) const {
    inverse[i] = 0;
    for (Index k = nodes.start[i]; k < nodes.start[i + 1]; ++k) {
      const auto size = static_cast<T>(sqrt(static_cast<double>(nodes.value[k])));
      nodes.value[k] = nodes.column[k] == i ? size : -size;
      if (nodes.column[k] == i && size != 0) inverse[i] = 1 / size;
    }
  }
};

/// A row and a column for each of this rank's nodes of several unknowns: the norms of the scaled matrix's
/// blocks, negative off the diagonal.
template <class T>
struct NodeMatrix {
  CsrData<T> rows;
  Buffer<T> inverse;

  template <class Space>
  CONJURE_COLD NodeMatrix(const Space& space, const CsrData<T>& a, const T* of_diagonal, Index block_size) {
    const Index nodes = a.rows / block_size;
    const CsrData<T> merged{nodes,
                            a.columns,
                            {{}, tabulate<Index>(space, nodes + 1, Stepped{a.start(), block_size})},
                            a.column,
                            {space, a.entries()}};
    space.for_each(a.rows, SquareScaled<T>{a.plain(), of_diagonal, a.rows, merged.value.data()});
    const CsrData<T> to_node{a.columns,
                             nodes,
                             {{}, tabulate<Index>(space, a.columns + 1, NodeOfRow{1, a.rows})},
                             tabulate<Local>(space, a.rows, NodeOfRow{block_size, a.rows}),
                             {space, a.rows}};
    space.for_each(a.rows, Fill<T>{to_node.value.data(), 1});
    const SparseProduct<T, Space> product(space, merged, to_node, nullptr, block_size * longest_coarsened(a));
    rows = product.pattern();
    product.fill(rows);
    inverse = {space, nodes};
    space.for_each(nodes, TakeRoots<T>{rows.plain(), inverse.data()});
  }
};

}  // namespace conjure::detail
