// Smoothed aggregation with several unknowns a node. Nodes are aggregated, by the norms of their blocks.
#pragma once

#include <cmath>

#include "conjure/precond/multigrid/coarsening/modes_prolongator.hpp"

namespace conjure::detail {

/// Fills a pattern of nodes with the norms of the scaled matrix's blocks, negative off the diagonal.
template <class T>
struct BlockNorms : RowPass {
  CsrRows<T> a;
  const T* inverse;  // of the diagonal
  int size;
  SparseView<T> nodes;

  CONJURE_HD void row(const auto& subwarp, Index node) const {
    subwarp.each(nodes.start[node], nodes.start[node + 1], [&](Index k) {
      const T* of_columns = inverse + Index{nodes.column[k]} * size;
      T sum = 0;
      for (Index i = node * size; i < (node + 1) * size; ++i) {
        for_each_in_block(
            a, i, nodes.column[k], size, (k - nodes.start[node]) * size, T{0},
            [&](int c, T value) { sum += magnitude(value * inverse[i] * (value * of_columns[c])); });
      }
      const auto norm = static_cast<T>(sqrt(static_cast<double>(sum)));
      nodes.value[k] = nodes.column[k] == node ? norm : -norm;
    });
  }
};

struct NodalCoarsening {
  static constexpr CoarseningKind kind{"nodal"};
  static bool suits(const policy::MatrixFacts& matrix, Index /*block_size*/) {
    return !policy::interpolates_constants(matrix);
  }

  template <class T, class Space>
  CONJURE_COLD static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    const Space& space = input.space();
    LevelInput<T, Space>& level = input.level;
    const Index size = level.modes.block_size;
    const bool broken = !has_whole_blocks(space, level.a, size) || !level.columns.has_whole_ghosts(size);
    const int whole = level.team.comm.any(broken) ? 1 : static_cast<int>(size);
    if (input.kept != nullptr) return coarsening_by_modes(input, *input.kept, whole);
    const CsrData<T>& nodes = level.node_pattern(!broken);
    run_plain(space, Subwarps(nodes.rows, nodes.entries(), 1),
              BlockNorms<T>{
                  {}, level.a.view(), input.diagonal.inverse.data(), static_cast<int>(size), nodes.plain()});
    const auto strength = strength_of(space, nodes, survey_nodes(space, nodes).scale,
                                      GhostRows<T, Space>(space), {input.plan.threshold, true});
    return coarsening_by_modes(input, aggregate(space, nodes, strength.data()), whole);
  }
};

}  // namespace conjure::detail
