// A nonsymmetric matrix with several unknowns a node, such as a compressible flow's. Its nodes are coarsened
// as for scalar convection, and each unknown follows its node.
#pragma once

#include "conjure/precond/multigrid/coarsening/convection.hpp"

namespace conjure::detail {

/// Fills a pattern of nodes with the mean entry between like unknowns, each over its diagonal entry. That
/// depends neither on the rows' scale nor on the unknowns' units.
template <class T>
struct CoupleLikeUnknowns : RowPass {
  CsrRows<T> a;
  const T* inverse;
  int size;
  SparseView<T> nodes;

  CONJURE_HD void row(const auto& subwarp, Index node) const {
    subwarp.each(nodes.start[node], nodes.start[node + 1], [&](Index k) {
      T sum = 0;
      for (int r = 0; r < size; ++r) {
        const Index i = node * size + r;
        for_each_in_block(a, i, Index{nodes.column[k]} * size + r, 1, (k - nodes.start[node]) * size + r,
                          T{0}, [&](int /*c*/, T value) { sum += magnitude(value * inverse[i]); });
      }
      nodes.value[k] = (nodes.column[k] == node ? sum : -sum) / static_cast<T>(size);
    });
  }
};

template <class T>
struct WeightOfRow {
  const T* of_node;
  const T* inverse;
  int size;

  CONJURE_HD T operator()(Index i) const { return of_node[static_cast<Local>(i) / size] * inverse[i]; }
};

/// Each unknown of a node joins its like in the node's aggregate.
template <class T>
struct AggregateOfRow {
  const Local* of_node;
  const T* inverse;
  int size;

  CONJURE_HD Local operator()(Index i) const {
    const Local aggregate = of_node[static_cast<Local>(i) / size];
    return aggregate < 0 || inverse[i] == 0 ? -1 : aggregate * size + static_cast<Local>(i) % size;
  }
};

/// Gives each unknown its node's padded row.
template <class T>
struct SpreadOverNode {
  LooseView<T> from;
  const T* inverse;
  int size;
  LooseView<T> to;
  T* shortfall;

  CONJURE_HD void operator()(Index i) const {
    const Local node = static_cast<Local>(i) / size;
    auto columns = load_aligned<Four<Local>>(from.column + Index{node} * padded_width);
    auto values = load_aligned<Four<T>>(from.value + Index{node} * padded_width);
    T sum = 0;
    CONJURE_UNROLL
    for (int u = 0; u < padded_width; ++u) {
      const bool vacant = columns.place[u] == vacant_column || inverse[i] == 0;
      columns.place[u] = vacant ? vacant_column : (columns.place[u] - node) * size + static_cast<Local>(i);
      values.place[u] = vacant ? 0 : values.place[u];
      sum += values.place[u];
    }
    store_aligned(to.column + i * padded_width, columns);
    store_aligned(to.value + i * padded_width, values);
    if (shortfall != nullptr) shortfall[i] = 1 - sum;
  }
};

/// Between two nodes the fluxes cancel in B = D⁻¹A_ij + D⁻¹A_ji, and the dissipation is left. For some nodes'
/// connections, it sums the variance of B's eigenvalues and the square of their mean, which traces give.
template <class T>
struct CompareDissipation {
  static constexpr int sums = 2;
  CsrRows<T> a;
  SparseView<T> nodes;
  const T* inverse;
  int size;
  Index stride;

  CONJURE_HD double scaled(Index row, Index column) const {
    const Index k = first_from(a, row, column);
    return k < a.start(row + 1) && a.column(k) == column ? double{a.values[k]} * inverse[row] : 0;
  }

  CONJURE_HD double both_ways(Index i, Index j, int r, int c) const {
    return scaled(i * size + r, j * size + c) + scaled(j * size + r, i * size + c);
  }

  CONJURE_HD Sums<2> row(const auto& subwarp, Index item) const {
    const Index i = item * stride;
    const Index j = nodes.column[nodes.start[i] + item % nodes.length(i)];
    double trace = 0;
    double square = 0;
    subwarp.each(0, i != j ? size * size : 0, [&](Index n) {
      const int r = static_cast<int>(n) / size;
      const int c = static_cast<int>(n) % size;
      const double entry = both_ways(i, j, r, c);
      trace += r == c ? entry : 0;
      square += entry * both_ways(i, j, c, r);
    });
    const double mean = subwarp.sum(trace) / size;
    return {{magnitude(subwarp.sum(square) / size - mean * mean), mean * mean}};
  }
};

/// Collective. Whether the flux damps all waves alike.
template <class T, class Space>
CONJURE_COLD bool has_scalar_dissipation(const Team<Space>& team, const CsrData<T>& a,
                                         const CsrData<T>& nodes, const T* inverse) {
  const Index stride = (nodes.rows / 2048) | 1;
  const Index count = nodes.rows / stride;
  const auto size = static_cast<int>(a.rows / greater<Index>(nodes.rows, 1));
  const Sums<2> local = total(team.space, Subwarps(count, count * size * size, 1),
                              CompareDissipation<T>{a.view(), nodes.plain(), inverse, size, stride});
  double sums[] = {local[0], local[1]};
  team.comm.sum(sums, 2);
  return sums[0] < policy::most_dissipation_variance * sums[1];
}

/// Waves run both ways between such nodes, so P stays plain unless all are damped alike. R always does.
struct BlockConvectionCoarsening {
  static constexpr CoarseningKind kind{"block_convection"};
  static bool suits(const policy::MatrixFacts& matrix, Index block_size) {
    return policy::interpolates_constants(matrix) && block_size > 1;
  }

  template <class T, class Space>
  CONJURE_COLD static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    const Space& space = input.space();
    LevelInput<T, Space>& level = input.level;
    const T* inverse = input.diagonal.inverse.data();
    const auto size = static_cast<int>(level.modes.block_size);
    const GhostRows<T, Space> alone(space);
    const CsrData<T>& nodes = level.node_pattern();
    run_plain(space, Subwarps(nodes.rows, nodes.entries(), 1),
              CoupleLikeUnknowns<T>{{}, level.a.view(), inverse, size, nodes.plain()});
    const LevelDiagonal<T> of_nodes = survey_nodes(space, nodes);
    const WeightedRows<T> weighted_rows = weigh_rows(space, nodes, of_nodes.inverse.data(), true, alone, {});
    const Aggregates aggregates = input.kept != nullptr
                                      ? *input.kept
                                      : aggregate_both_ways(space, nodes, weighted_rows, of_nodes.scale,
                                                            alone, {input.plan.threshold, false});
    const auto weights =
        tabulate<T>(space, level.a.rows, WeightOfRow<T>{weighted_rows.weights.data(), inverse, size});
    const bool smooths = input.plan.may_smooth_nodes &&
                         (!level.is_callers || has_scalar_dissipation(level.team, level.a, nodes, inverse));
    StrongEntries<T> by_nodes;
    if (smooths) by_nodes = {nodes, one_way_strength(space, nodes, of_nodes.scale, alone), of_nodes.inverse};

    const auto finish = [=](const Team<Space>& coarse) {
      return galerkin(input, coarse, T{0}, [&](T omega) {
        const Index rows = input.level.a.rows;
        const auto of_row =
            tabulate<Local>(coarse.space, rows, AggregateOfRow<T>{aggregates.of_node.data(), inverse, size});
        ConstantPieces<T> pieces = constant_pieces(input, coarse, of_row, {}, omega);
        const LooseRows<T> plain = pieces.p;
        pieces.smoothed = smooths;
        if (smooths && rows > 0) {
          const LooseRows<T> of_node =
              smooth_constant(coarse.space, by_nodes, static_cast<T>(policy::node_damping),
                              aggregates.of_node, aggregates.count, 0);
          pieces.p.column = {coarse.space, plain.entries};
          pieces.p.value = {coarse.space, plain.entries};
          coarse.space.for_each(rows, SpreadOverNode<T>{of_node.view(), inverse, size, pieces.p.view(),
                                                        pieces.shortfall.data()});
        }
        return with_restriction(coarse.space, with_row_sums(input, pieces), plain, weights);
      });
    };
    return {aggregates, finish, smooths};
  }
};

}  // namespace conjure::detail
