// Chooses a level's aggregates, and what its transfers are smoothed with, by the kind of its matrix.
#pragma once

#include "conjure/precond/multigrid/dense_inverse.hpp"
#include "conjure/precond/multigrid/coarsening/block_flow.hpp"
#include "conjure/precond/multigrid/coarsening/nodal.hpp"
#include "conjure/precond/multigrid/transfer.hpp"

namespace conjure::detail {

/// It borrows all. Its calls are collective, inside `agree`.
template <class T, class Space>
struct Coarsener {
  const Team<Space>& team;
  const Ghosts<T, Space>& ghosts;
  const Descent<T>& descent;
  const T* inverse;        // of the diagonal
  const Buffer<T>& scale;  // of `SurveyRows`
  const Aggregates* kept;  // or null, to choose them now
  Coarsening<T>& how;

  CONJURE_COLD Aggregates scalars(StrengthRule rule) const {
    how.strength = strength_of(team.space, descent.a, scale, ghosts, rule);
    return how.aggregates = kept != nullptr ? *kept : aggregate(team.space, descent.a, how.strength.data());
  }

  CONJURE_COLD Aggregates blocks() const {
    const Space& space = team.space;
    const Index size = descent.modes.block_size;
    const bool whole = has_whole_blocks(space, descent.a, size) && descent.columns.has_whole_ghosts(size);
    if (!team.comm.any(!whole)) how.whole_size = size;
    if (kept != nullptr) return how.aggregates = *kept;
    const CsrData<T> nodes = node_matrix(space, descent.a, inverse, size, how.whole_size > 1);
    const auto strength = strength_of(space, nodes, survey(nodes).scale, alone(nodes), {});
    return how.aggregates = aggregate(space, nodes, strength.data());
  }

  /// `scaled` says whether the rows may have any scale.
  CONJURE_COLD Aggregates flowing_scalars(bool scaled, bool heeds_opposed) const {
    const Space& space = team.space;
    const CsrData<T>& a = descent.a;
    const Flow<T> flow = follow_flow(space, a, inverse, scaled, ghosts, descent.columns);
    how.aggregates =
        kept != nullptr ? *kept : aggregate_flow(space, a, flow, scale, ghosts, {0.25, heeds_opposed});
    how.strength = one_way_strength(space, a, scale, ghosts);
    how.weighs = true;
    how.weights = flow.weights;
    how.reversed = {flow.reversed, one_way_strength(space, flow.reversed, scale, ghosts), flow.inverse};
    return how.aggregates;
  }

  /// Waves run both ways between such nodes, so the aggregates stay plain unless all are damped alike. It
  /// writes the values of the pattern.
  CONJURE_COLD Aggregates flowing_blocks(const CsrData<T>& nodes, bool is_callers) const {
    const Space& space = team.space;
    const auto size = static_cast<int>(descent.modes.block_size);
    const Index rows = descent.a.rows;
    run_plain(space, Subwarps(nodes.rows, nodes.entries(), 1),
              LinkLikeUnknowns<T>{{}, descent.a.view(), inverse, size, nodes.plain()});
    const Surveyed own = survey(nodes);
    const Flow<T> flow = follow_flow(space, nodes, own.inverse.data(), true, alone(nodes), {});
    const Aggregates chosen =
        kept != nullptr ? *kept : aggregate_flow(space, nodes, flow, own.scale, alone(nodes), {0.1, false});
    how.weighs = true;
    how.weights = tabulate<T>(space, rows, WeightOfRow<T>{flow.weights.data(), inverse, size});
    how.aggregates = {chosen.count * size,
                      tabulate<Local>(space, rows, AggregateOfRow<T>{chosen.of_node.data(), inverse, size})};
    how.omega = 0;
    if (is_callers) how.smooths_nodes = has_scalar_dissipation(team, descent.a, nodes, inverse);
    if (how.smooths_nodes) {
      how.of_nodes = {nodes, one_way_strength(space, nodes, own.scale, alone(nodes)), own.inverse};
      how.node_aggregates = chosen.of_node;
    }
    return chosen;
  }

 private:
  struct Surveyed {
    Buffer<T> inverse;
    Buffer<T> scale;
  };

  Ghosts<T, Space> alone(const CsrData<T>& nodes) const { return {{team.space, nodes.rows}, {}}; }

  CONJURE_COLD Surveyed survey(const CsrData<T>& nodes) const {
    const Surveyed found{{team.space, nodes.rows}, {team.space, nodes.rows}};
    const Buffer<T> unused(team.space, nodes.rows);
    survey_rows<T>(team.space, nodes,
                   {nodes.plain(), nullptr, false, rounding_of_entry<T>, longest_coarsened(nodes),
                    found.inverse.data(), unused.data(), found.scale.data(), nullptr});
    return found;
  }
};

}  // namespace conjure::detail
