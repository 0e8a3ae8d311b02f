// Builds the levels, one after the other, as policy.hpp plans them. All of it is collective, inside `agree`.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "conjure/matrix/algebra/ordering.hpp"
#include "conjure/precond/multigrid/coarse_solver.hpp"
#include "conjure/precond/multigrid/coarsening/table.hpp"
#include "conjure/precond/multigrid/placement.hpp"
#include "conjure/precond/multigrid/relaxable.hpp"
#include "conjure/precond/smoothers/lanczos.hpp"
#include "conjure/precond/smoothers/table.hpp"

namespace conjure::detail {

/// What new values may reuse of a level.
struct KeptLevel {
  LevelPlacement placement{};
  Aggregates aggregates{};
  Index rows = 0;                      // of this rank, before it moved
  std::optional<Ordering> ordering{};  // of the finest
};

struct Recipe {
  AmgSettings options;
  policy::MatrixFacts matrix;
  double entry_error;                                        // relative, of the caller's entries
  std::vector<KeptLevel> kept{};                             // of all levels, or of none
  policy::Extremes limits{unbounded, unbounded, unbounded};  // beyond which the set-up gives up
  bool tries_light = false;
  double digits = 0;  // that solves ask for, if it does

  SmootherKind smoother() const { return Smoothers::kind_of(policy::smoother_for(options, matrix)); }
};

template <class T, class Space>
class Setup {
 public:
  std::vector<Level<T, Space>> levels;
  std::vector<KeptLevel> kept;
  policy::Extremes extremes;  // on this rank

  CONJURE_COLD Setup(TopLevels<T, Space> top, const Recipe& recipe)
      : levels(std::move(top.levels)), recipe_(recipe) {
    if (!top.rest) return;
    LevelInput<T, Space> input = std::move(*top.rest);
    // Light levels are chosen anew, and may have left other rows.
    if (!recipe.kept.empty() && input.team.comm.any(recipe.kept.front().rows != input.team.rows))
      recipe_.kept.clear();
    for (policy::LevelFacts facts;; ++facts.depth) {
      const KeptLevel* old = kept.size() < recipe_.kept.size() ? &recipe_.kept[kept.size()] : nullptr;
      kept.push_back(
          {old != nullptr ? old->placement : place_level(input, recipe_.options, recipe_.matrix, facts.depth),
           {},
           input.team.rows});
      if (const int group = kept.back().placement.group; group > 1) {
        Level<T, Space>& moving = add_level(input.team);
        moving.transfer = agglomerate(input, group);
      }
      Level<T, Space>& level = add_level(input.team);
      level.facts = facts;
      std::optional<LevelInput<T, Space>> next =
          build(level, std::move(input), old != nullptr ? &old->aggregates : nullptr, facts);
      if (!next) return;
      input = std::move(*next);
    }
  }

  const policy::MatrixFacts& matrix() const { return recipe_.matrix; }

  /// Of the caller's matrix, once it has moved.
  Level<T, Space>& finest() { return levels[levels.front().only_moves() ? 1 : 0]; }

  /// Gives the finest level and its smoother new values. With a smoother that suits the new matrix, the cycle
  /// stays definite whatever the coarse levels hold.
  CONJURE_COLD void update_finest(LevelInput<T, Space> input) {
    if (levels.front().only_moves())
      levels.front().transfer = agglomerate(input, kept.front().placement.group);
    Level<T, Space>& level = finest();
    if (level.smoother) level.smoother->update(take_matrix(level, input, survey(level, input, false)));
  }

  /// The same without the rows, or false if the smoother needs them.
  CONJURE_COLD bool update_polynomial(const std::function<Relaxable<T>(bool enlarges)>& relaxable) {
    if (levels.front().only_moves() || recipe_.smoother().solves_nodes) return false;
    Level<T, Space>& level = levels.front();
    level.a = {};
    const Relaxable<T> now = relaxable(policy::enlarges_diagonal(recipe_.matrix, false));
    if (level.team.comm.any(now.has_zeros)) return false;
    extremes.inverse = greater(extremes.inverse, now.largest_inverse);
    if (!recipe_.matrix.nonsymmetric) extremes.bound = now.bound;
    level.a = now.a;
    level.smoother->update(
        {level.team, level.a.relax, now.inverse, eigenvalue_of(level, now.inverse, now.bound)});
    return true;
  }

  /// On this rank. Such levels cannot be applied.
  bool is_out_of_range() const {
    return extremes.inverse > recipe_.limits.inverse || extremes.bound > recipe_.limits.bound;
  }
  bool is_near_singular() const { return !(extremes.pivot_error <= recipe_.limits.pivot_error); }

 private:
  Level<T, Space>& add_level(const Team<Space>& team) {
    const Index rows = levels.empty() ? 0 : team.rows;
    levels.push_back({team, filled<T>(team.space, rows, 0), filled<T>(team.space, rows, 0)});
    return levels.back();
  }

  /// Returns the next level, if there is one, and adds what that needs to know to `facts`.
  CONJURE_COLD std::optional<LevelInput<T, Space>> build(Level<T, Space>& level, LevelInput<T, Space> input,
                                                         const Aggregates* old, policy::LevelFacts& facts) {
    const Team<Space>& team = level.team;
    const AmgSettings& options = recipe_.options;
    level.halo = HaloExchange<T, Space>::of(team, input.columns);
    const bool is_last = policy::solves_directly(options, team.global_rows, team.comm.size());
    LevelDiagonal<T> diagonal = survey(level, input, is_last);
    count(level, input, diagonal);
    if (is_last) {
      level.solver = options.coarse_type == AmgCoarse::lu
                         ? direct_solver(input)
                         : dense_solver(input, diagonal, recipe_.entry_error, !recipe_.matrix.nonsymmetric,
                                        extremes.pivot_error);
      return std::nullopt;
    }
    if (team.comm.any(is_out_of_range() || is_near_singular())) return std::nullopt;

    level.spare = filled<T>(team.space, team.rows, 0);
    const SmootherInput<T, Space> to_smooth = take_matrix(level, input, diagonal);
    level.plan = policy::plan_level(options, recipe_.matrix, level.facts);
    const auto omega = static_cast<T>(policy::prolongator_damping / to_smooth.largest_eigenvalue);
    const CoarseningInput<T, Space> to_coarsen{input, *level.halo, diagonal, level.plan, omega, old};
    Coarsening<T, Space> coarsening;
    Coarsenings::visit(level.plan.coarsening, [&]<class Row>(Row) { coarsening = Row::make(to_coarsen); });
    kept.back().aggregates = coarsening.aggregates;
    diagonal.scale = {};

    const Team<Space> coarse = team_with(team, coarsening.aggregates.count * input.modes.count);
    level.plan = policy::revise_plan(level.plan, options, recipe_.matrix, level.facts, coarse.global_rows,
                                     coarsening.smooths_nodes);
    Smoothers::visit(recipe_.smoother().name,
                     [&]<class Row>(Row) { level.smoother = Row::make(to_smooth, level.plan.smoother); });
    if (level.plan.stalls) {
      level.solver = smoother_as_solver(level);
      return std::nullopt;
    }
    input.nodes.reset();
    CoarseLevel<T, Space> next = coarsening.finish(coarse);
    level.transfer = std::move(next.transfer);
    facts.entries_above += static_cast<double>(level.facts.entries);
    facts.visits_above *= level.plan.visits;
    facts.nodes_smoothed = coarsening.smooths_nodes;
    return std::move(next.input);
  }

  CONJURE_COLD LevelDiagonal<T> survey(const Level<T, Space>& level, LevelInput<T, Space>& input,
                                       bool is_last) {
    const bool enlarges = policy::enlarges_diagonal(recipe_.matrix, recipe_.smoother().solves_nodes);
    const LevelDiagonal<T> diagonal =
        survey_level(input, *level.halo, recipe_.entry_error, enlarges, !is_last);
    input.a.longest = -diagonal.facts.longest;
    extremes.pivot_error = greater(extremes.pivot_error, size_of_descending(diagonal.facts.error));
    extremes.inverse = greater(extremes.inverse, size_of_descending(diagonal.facts.inverse));
    if (input.is_callers && !recipe_.matrix.nonsymmetric)
      extremes.bound = size_of_descending(diagonal.facts.bound);
    return diagonal;
  }

  /// Completes the facts that the policy asks for.
  CONJURE_COLD void count(Level<T, Space>& level, const LevelInput<T, Space>& input,
                          const LevelDiagonal<T>& diagonal) {
    double sums[] = {static_cast<double>(input.a.entries()), input.a.rows > 0 ? 1.0 : 0.0,
                     diagonal.facts.positive, diagonal.facts.off_diagonal};
    level.team.comm.sum(sums, 4);
    policy::LevelFacts& facts = level.facts;
    facts.rows = level.team.global_rows;
    facts.entries = static_cast<Index>(sums[0]);
    facts.block_size = input.modes.block_size;
    level.ranks = static_cast<int>(sums[1]);
    if (const std::string& named = recipe_.options.coarsening; named != "auto") {
      Coarsenings::visit(
          named, [&]<class Row>(Row) { facts.suits_named = Row::suits(recipe_.matrix, facts.block_size); });
    }
    if (facts.depth > 0) return;
    recipe_.matrix.entries = greater(recipe_.matrix.entries, facts.entries);
    recipe_.matrix.positive_share = sums[3] > 0 ? sums[2] / sums[3] : 0;
  }

  /// Gives the level its A, and returns what a smoother needs.
  CONJURE_COLD SmootherInput<T, Space> take_matrix(Level<T, Space>& level, LevelInput<T, Space>& input,
                                                   const LevelDiagonal<T>& diagonal) const {
    const Team<Space>& team = level.team;
    level.a = input.in_format ? input.in_format(input.a) : Relaxer<T>{};
    if (!level.a.relax) {
      level.a = relaxer_of(
          *level.halo, PlainMatrix<T>(team.space, LooseRows<T>::of(input.a), input.alike_rows), team.rows);
      level.a.transposed =
          SpreadMatrix<T, Space>::transposer(team, team, LooseRows<T>::of(input.a), input.columns.ghosts);
      input.rows_again = [a = input.a] { return a; };
    }
    const double largest = eigenvalue_of(level, diagonal.inverse, size_of_descending(diagonal.facts.bound));
    const auto node_pattern = [&input] { return input.node_pattern(); };
    return {team, level.a.relax, diagonal.inverse, largest, &input.a, input.modes.block_size, node_pattern};
  }

  /// The largest of D⁻¹A, from this rank's bound on it.
  CONJURE_COLD double eigenvalue_of(const Level<T, Space>& level, const Buffer<T>& inverse,
                                    double bound) const {
    if (const std::optional<double> assumed = policy::assumed_eigenvalue(recipe_.matrix)) return *assumed;
    return largest_eigenvalue(level.team, level.a.relax, inverse.data(), level.spare,
                              level.team.comm.largest(bound));
  }

  Recipe recipe_;
};

}  // namespace conjure::detail
