// The cycle, which is a fixed operator. For a symmetric matrix it smooths in the same way before and after,
// and so is symmetric.
#pragma once

#include <optional>
#include <span>
#include <utility>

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
    if (!level.transfer) return level.solver.cost + vectors(2);
    return 2 * (level.smoother ? smoothing() + level.transfer->cost() : level.transfer->cost()) + vectors(2);
  }
};

/// The profile has lines for the first level's steps, and one for all the rest, whose kernels are too short
/// to time.
template <class T, class Space>
class CycleProfile {
 public:
  CycleProfile(std::span<const Level<T, Space>> levels, bool first)
      : levels_(levels),
        costs_{levels[0]},
        on_(first && levels[0].team.space.ledger().recorder() != nullptr) {
    if (on_ && !(levels[0].smoother && levels[0].transfer)) coarse(0);
  }

  void smooth_before() {
    if (on_) enter("MGSmoothResid", costs_.smoothing() + costs_.vectors(2 - levels_[0].smoother->products()));
  }

  void transfer(const char* name, Index vectors) {
    if (on_) enter(name, levels_[0].transfer->cost() + costs_.vectors(vectors));
  }

  void smooth_after() {
    if (on_) enter("MGSmooth", costs_.smoothing() + costs_.vectors(-1));
  }

  /// From this level on.
  void coarse(std::size_t first = 1) {
    if (!on_) return;
    Operation all{""};
    for (Index visits = 1; const Level<T, Space>& level : levels_.subspan(first))
      all = all + (visits *= level.plan.visits) * LevelCosts<T, Space>{level}.visit();
    enter("MGCoarse", all);
    on_ = first > 0;
  }

 private:
  void enter(const char* name, Operation cost) {
    timed_.emplace(levels_[0].team.space, Operation{name, cost.bytes, cost.flops});
  }

  std::span<const Level<T, Space>> levels_;
  LevelCosts<T, Space> costs_;
  bool on_;
  std::optional<Timed> timed_;
};

/// From the first of these levels down. A later `visit` improves the x of the one before, and the first level
/// of all has the visit -1.
template <class T, class Space>
// NOLINTNEXTLINE(misc-no-recursion)
void run_cycle(std::span<const Level<T, Space>> levels, const T* b, T* x, Gate gate, ScaledOutput output = {},
               int visit = -1) {
  const Level<T, Space>& level = levels[0];
  CycleProfile profile(levels, visit < 0);
  if (!level.transfer) return level.solver.solve(b, x, gate);

  const Smoother<T, Space>* smoother = level.smoother.get();
  const bool smooths_before = smoother != nullptr && level.plan.smooths_before;
  T* other = level.spare.data();
  if (smooths_before) profile.smooth_before();
  if (smooths_before && visit > 0) smoother->smooth(b, x, other, gate, {});
  if (smoother != nullptr && smoother->swaps()) std::swap(x, other);  // so that the last pass ends in x
  if (smooths_before && visit <= 0) smoother->smooth_from_zero(b, x, other, gate);
  if (smooths_before) level.a.relax({x, other, gate, b});

  const Level<T, Space>& next = levels[1];
  profile.transfer("MGRestrict", 1);
  level.transfer->restrict_to(next.b.data(), smooths_before ? other : b, gate);
  profile.coarse();
  for (int k = 0; k < next.plan.visits; ++k)
    run_cycle<T>(levels.subspan(1), next.b.data(), next.x.data(), gate, {}, k);
  profile.transfer("MGInterp", smooths_before ? 2 : 1);
  level.transfer->prolong(next.x.data(), x, smooths_before ? 1 : 0, gate);

  if (smoother == nullptr) return;
  profile.smooth_after();
  smoother->smooth(b, x, other, gate, output);
}

}  // namespace conjure::detail
