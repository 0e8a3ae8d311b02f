// Smoothed aggregation with several unknowns a node. Nodes are aggregated, by the norms of their blocks.
#pragma once

#include <cmath>

#include "conjure/precond/multigrid/coarsening/modes_prolongator.hpp"

namespace conjure::detail {

template <class T>
CONJURE_HD T scaled_square(T value, T row_inverse, T column_inverse) {
  return magnitude(value * row_inverse * (value * column_inverse));
}

template <class T>
struct SquareEntries : RowPass {
  SparseView<T> a;
  const T* inverse;
  Index rows;
  T* squares;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index i) const {
    subwarp.each(a.start[i], a.start[i + 1], [&](Index k) {
      squares[k] = a.column[k] < rows ? scaled_square(a.value[k], inverse[i], inverse[a.column[k]]) : 0;
    });
  }
};

/// The same, summed over each whole block.
template <class T>
struct SquareBlocks : RowPass {
  BlockView<T> a;
  const T* inverse;
  T* squares;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index i) const {
    subwarp.each(a.start[i], a.start[i + 1], [&](Index k) {
      const T* block = a.block(i, k);
      const T* of_columns = inverse + Index{a.column[k]} * a.width;
      T sum = 0;
      for (int r = 0; r < a.height; ++r) {
        for (int c = 0; c < a.width; ++c)
          sum += scaled_square(block[r * a.pitch(i) + c], inverse[i * a.height + r], of_columns[c]);
      }
      squares[k] = sum;
    });
  }
};

struct NodeOfRow {
  Index block_size;
  Index rows;  // beyond these, it counts them

  CONJURE_HD Index operator()(Index i) const { return lesser(i, rows) / block_size; }
};

template <class T>
struct TakeRoots : RowPass {
  SparseView<T> nodes;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index i) const {
    subwarp.each(nodes.start[i], nodes.start[i + 1], [&](Index k) {
      const auto size = static_cast<T>(sqrt(static_cast<double>(nodes.value[k])));
      nodes.value[k] = nodes.column[k] == i ? size : -size;
    });
  }
};

template <class T, class Space>
CONJURE_COLD CsrData<T> square_blocks(const Space& space, const CsrData<T>& a, const T* inverse, int size) {
  const CsrData<T> nodes = block_pattern(space, a, size, size);
  const BlockView<T> blocks{nodes.start().data(), nodes.column.data(), a.value.data(), size, size};
  run_plain(space, Subwarps(nodes.rows, nodes.entries(), 1),
            SquareBlocks<T>{{}, blocks, inverse, nodes.value.data()});
  return nodes;
}

/// For any pattern, as a product with the matrix that sends each own column to its node.
template <class T, class Space>
CONJURE_COLD CsrData<T> square_entries(const Space& space, const CsrData<T>& a, const T* inverse,
                                       Index size) {
  const Index nodes = a.rows / size;
  const CsrData<T> merged{nodes,
                          a.columns,
                          {{}, tabulate<Index>(space, nodes + 1, Stepped{a.start(), size})},
                          a.column,
                          {space, a.entries()}};
  run_plain(space, Subwarps(a.rows, a.entries(), 2),
            SquareEntries<T>{{}, a.plain(), inverse, a.rows, merged.value.data()});
  const auto to_node = LooseRows<T>::of({a.columns,
                                         nodes,
                                         {{}, tabulate<Index>(space, a.columns + 1, NodeOfRow{1, a.rows})},
                                         tabulate<Local>(space, a.rows, NodeOfRow{size, a.rows}),
                                         {space, a.rows}});
  space.for_each(a.rows, Fill<T>{to_node.value.data(), 1});
  return sort_rows(space,
                   SparseProduct<T, Space>(space, merged, to_node, size * longest_coarsened(a)).rows());
}

/// A row and a column for each of this rank's nodes: the norms of the scaled matrix's blocks, negative off
/// the diagonal. `inverse` is that of the diagonal, and `whole` says whether the blocks are.
template <class T, class Space>
CONJURE_COLD CsrData<T> node_matrix(const Space& space, const CsrData<T>& a, const T* inverse, Index size,
                                    bool whole) {
  const CsrData<T> nodes = whole && a.columns == a.rows
                               ? square_blocks(space, a, inverse, static_cast<int>(size))
                               : square_entries(space, a, inverse, size);
  run_plain(space, Subwarps(nodes.rows, nodes.entries(), 2), TakeRoots<T>{{}, nodes.plain()});
  return nodes;
}

struct NodalCoarsening {
  static constexpr CoarseningKind kind{"nodal"};
  static bool suits(const policy::MatrixFacts& matrix, Index /*block_size*/) {
    return !policy::interpolates_constants(matrix);
  }

  template <class T, class Space>
  CONJURE_COLD static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    const Space& space = input.space();
    const LevelInput<T, Space>& level = input.level;
    const Index size = level.modes.block_size;
    const bool broken = !has_whole_blocks(space, level.a, size) || !level.columns.has_whole_ghosts(size);
    const int whole = level.team.comm.any(broken) ? 1 : static_cast<int>(size);
    if (input.kept != nullptr) return coarsening_by_modes(input, *input.kept, whole);
    const CsrData<T> nodes = node_matrix(space, level.a, input.diagonal.inverse.data(), size, whole > 1);
    const auto strength = strength_of(space, nodes, survey_nodes(space, nodes).scale,
                                      GhostRows<T, Space>(space), {input.plan.threshold, true});
    return coarsening_by_modes(input, aggregate(space, nodes, strength.data()), whole);
  }
};

}  // namespace conjure::detail
