// The cycle, which is a fixed operator. For a symmetric matrix it smooths in the same way before and after,
// and so is symmetric.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "conjure/precond/multigrid/level.hpp"

namespace conjure::detail {

/// What a level's passes move and compute on this rank. Each product also moves five vectors.
template <class T, class Space>
struct LevelCosts {
  const Level<T, Space>& level;

  Operation vectors(Index count) const { return {"", count * level.team.rows * Index{sizeof(T)}}; }
  Operation product() const { return Operation{"", level.a.bytes, 2 * level.a.entries} + vectors(5); }
  Operation smoothing() const {
    return level.smoother->products() * product() + level.smoother->other_work();
  }

  Operation visit() const {
    if (level.fused) return level.fused->cost(true) + level.fused->cost(false);
    if (!level.transfer) return level.solver.cost + vectors(2);
    return 2 * (level.smoother ? smoothing() + level.transfer->cost() : level.transfer->cost()) + vectors(2);
  }
};

/// Of one visit to the first of these levels, with all below.
template <class T, class Space>
Operation cost_of_visit(std::span<const Level<T, Space>> levels) {
  Operation all{""};
  for (Index visits = 1; const Level<T, Space>& level : levels)
    all = all + (visits *= level.plan.visits) * LevelCosts<T, Space>{level}.visit();
  return all;
}

/// The levels of the transposed cycle. Collective, inside `agree`, like the next.
template <class T, class Space>
CONJURE_COLD std::vector<Level<T, Space>> transposed_levels(std::vector<Level<T, Space>> levels) {
  for (Level<T, Space>& level : levels) {
    if (level.smoother) {
      level.a = level.a.transposed();
      level.smoother = level.smoother->transposed(level.a.relax);
    }
    if (auto other = level.transfer ? level.transfer->transposed() : nullptr)
      level.transfer = std::move(other);
    if (level.solver.transposed) level.solver = level.solver.transposed();
    std::swap(level.plan.smooths_before, level.plan.smooths_after);
  }
  return levels;
}

/// The same levels with room for blocks, or none if a part cannot take them.
template <class T, class Space>
CONJURE_COLD std::vector<Level<T, Space>> levels_for_blocks(std::vector<Level<T, Space>> levels) {
  bool able = true;
  for (const Level<T, Space>& level : levels) {
    able = (!level.transfer || level.transfer->widen()) && able && !level.fused &&
           (!level.smoother || level.smoother->takes_blocks()) &&
           (!level.solver.solve || level.solver.solve_block);
  }
  if (levels.front().team.comm.any(!able)) return {};
  for (Level<T, Space>& level : levels) {
    for (Buffer<T>* vector : {&level.b, &level.x, &level.spare})
      *vector = filled<T>(level.team.space, widest_block<Space> * vector->size(), 0);
  }
  return levels;
}

/// From the first of these levels down, for a vector or a block. A later `visit` improves the x of the one
/// before, and the first level of all has the visit -1.
template <class T, class Space>
// NOLINTNEXTLINE(misc-no-recursion)
void run_cycle(std::span<const Level<T, Space>> levels, const T* b, T* x, Gate gate, int width,
               ScaledOutput output = {}, int visit = -1) {
  const Level<T, Space>& level = levels[0];
  const Smoother<T, Space>* smoother = level.smoother.get();
  // The profile has lines for the first level's steps, and one for the rest, whose kernels are too short to
  // time.
  const LevelCosts<T, Space> costs{level};
  const bool timed = visit < 0 && width == 1 && level.team.space.ledger().recorder() != nullptr;
  const bool in_steps = timed && !level.is_last() && !level.only_moves();
  std::optional<Timed> line;
  const auto enter = [&](const char* name, Operation cost) {
    line.emplace(level.team.space, Operation{name} + cost);
  };
  if (timed && !in_steps) enter("MGCoarse", cost_of_visit(levels));
  if (level.solver.solve)
    return width > 1 ? level.solver.solve_block(b, x, width) : level.solver.solve(b, x, gate);
  T* other = level.spare.data();
  if (level.is_last()) return smoother->smooth_from_zero(b, x, other, gate, width);

  const Level<T, Space>& next = levels[1];
  const auto correct = [&] {  // NOLINT(misc-no-recursion)
    if (in_steps) enter("MGCoarse", cost_of_visit(levels.subspan(1)));
    for (int k = 0; k < next.plan.visits; ++k)
      run_cycle<T>(levels.subspan(1), next.b.data(), next.x.data(), gate, width, {}, k);
  };
  if (level.fused) {
    if (in_steps) enter("MGDown", level.fused->cost(true));
    level.fused->descend(b, x, next.b.data(), gate);
    correct();
    if (in_steps) enter("MGUp", level.fused->cost(false));
    return level.fused->ascend(b, x, next.x.data(), gate);
  }

  const bool smooths_before = smoother != nullptr && level.plan.smooths_before;
  const bool smooths_after = smoother != nullptr && level.plan.smooths_after;
  if (in_steps && smooths_before)
    enter("MGSmoothResid", costs.smoothing() + costs.vectors(2 - smoother->products()));
  if (smooths_before && visit > 0) smoother->smooth(b, x, other, gate, width, {});
  if (smooths_after && smoother->swaps()) std::swap(x, other);  // so that the last pass ends in x
  if (smooths_before && visit <= 0) smoother->smooth_from_zero(b, x, other, gate, width);
  if (smooths_before) level.a.relax(Relax<T>{.x = x, .out = other, .gate = gate, .b = b, .width = width});

  if (in_steps) enter("MGRestrict", level.transfer->cost() + costs.vectors(1));
  level.transfer->restrict_to(next.b.data(), smooths_before ? other : b, gate, width);
  correct();
  if (in_steps) enter("MGInterp", level.transfer->cost() + costs.vectors(smooths_before ? 2 : 1));
  level.transfer->prolong(next.x.data(), x, smooths_before ? 1 : 0, gate, width);

  if (!smooths_after) return;
  if (in_steps) enter("MGSmooth", costs.smoothing() + costs.vectors(-1));
  smoother->smooth(b, x, other, gate, width, output);
}

}  // namespace conjure::detail
