// The cycle, which is a fixed operator. For a symmetric matrix it smooths in the same way before and after,
// and so is symmetric.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "conjure/precond/multigrid/level.hpp"

namespace conjure::detail {

/// It borrows the levels.
template <class T, class Space>
class MultigridCycle {
  using Level = detail::Level<T, Space>;

 public:
  explicit MultigridCycle(const std::vector<std::unique_ptr<Level>>& levels) : levels_(levels) {}

  /// With `again`, it improves the x of the visit before.
  // NOLINTNEXTLINE(misc-no-recursion)
  void run(std::size_t depth, const T* b, T* x, Gate gate, ScaledOutput output = {}, bool again = false) const {
    const Level& level = *levels_[depth];
    // The profile has lines for the finest level, and one for the rest, whose kernels are too short to time.
    std::optional<Timed> timed;
    const bool splits = depth == 0 && level.team().space.ledger().recorder() != nullptr;
    const auto name = [&](const char* line, Index smoothings, Index vectors, Index transfers) {
      if (splits)
        timed.emplace(level.team().space, line != nullptr
                                              ? cost(0, line, smoothings, vectors, transfers)
                                              : cost_from(level.role() == Role::coarsens ? 1 : 0));
    };
    const auto visit_next = [&] {  // NOLINT(misc-no-recursion)
      const Level& next = *levels_[depth + 1];
      for (int visit = 0; visit < next.visits(); ++visit)
        run(depth + 1, next.b(), next.x(), gate, {}, visit > 0);
      return next.x();
    };
    const auto descend = [&](const T* residual, T keep) {  // NOLINT(misc-no-recursion)
      name("MGRestrict", 0, 1, 1);
      level.transfer()->restrict_to(levels_[depth + 1]->b(), residual, gate);
      name(nullptr, 0, 0, 0);
      const T* correction = visit_next();
      name("MGInterp", 0, keep != 0 ? 2 : 1, 1);
      level.transfer()->prolong(correction, x, keep, gate);
    };
    T* other = level.spare();
    if (level.role() != Role::coarsens) name(nullptr, 0, 0, 0);
    if (level.role() == Role::inverts) return level.invert(b, x, gate);
    if (level.role() == Role::collects) {
      level.collection().gather(b, levels_[depth + 1]->b(), gate);
      return level.collection().scatter(visit_next(), x, gate);
    }
    const Smoother<T>& smoother = level.smoother();
    if (level.role() == Role::smooths) return smoother.start(b, x, other, gate);
    if (again) smoother.improve(b, x, other, gate, {});
    if (smoother.swaps()) std::swap(x, other);
    if (level.smooths_before()) {
      name("MGSmoothResid", 1, 2 + 4 * smoother.products(), 0);
      if (!again) smoother.start(b, x, other, gate);
      level.relax({x, other, gate, b});
      descend(other, 1);
    } else {
      descend(b, 0);
    }
    name("MGSmooth", 1, 5 * smoother.products() - 1, 0);
    smoother.improve(b, x, other, gate, output);
  }

 private:
  /// What the cycle moves and computes on this rank, on one level. A smoothing includes the residual.
  Operation cost(std::size_t depth, const char* name, Index smoothings, Index vectors,
                 Index transfers) const {
    const Level& level = *levels_[depth];
    Operation all{name, vectors * level.team().rows * Index{sizeof(T)}, 0};
    const auto add = [&](Index times, Index bytes, Index flops) {
      all.bytes += times * bytes;
      all.flops += times * flops;
    };
    const bool smooths = level.role() == Role::coarsens || level.role() == Role::smooths;
    const Index products =
        smooths ? level.smoother().products() - (level.role() == Role::smooths ? 1 : 0) : 1;
    add(smoothings * products, level.bytes(), 2 * level.own_entries());
    if (smooths) add(smoothings, level.smoother().other_work().bytes, level.smoother().other_work().flops);
    if (level.transfer()) add(transfers, level.transfer()->bytes(), 2 * level.transfer()->entries());
    return all;
  }

  /// The same for all levels from this one.
  Operation cost_from(std::size_t depth) const {
    Operation all{"MGCoarse"};
    for (Index visits = 1; depth < levels_.size(); ++depth) {
      const Level& level = *levels_[depth];
      const Role role = level.role();
      const Index smoothings = role == Role::coarsens ? 2 : role == Role::collects ? 0 : 1;
      const Index products = role == Role::coarsens  ? 2 * level.smoother().products()
                             : role == Role::smooths ? level.smoother().products() - 1
                                                     : 0;
      const Operation own = cost(depth, "", smoothings, 5 * products + 2, 2);
      visits *= level.visits();
      all.bytes += visits * own.bytes;
      all.flops += visits * own.flops;
    }
    return all;
  }

  const std::vector<std::unique_ptr<Level>>& levels_;
};

}  // namespace conjure::detail
