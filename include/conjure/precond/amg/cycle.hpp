// The V-cycle. It smooths with the same polynomial before and after, so it is a fixed symmetric operator.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "conjure/precond/amg/level.hpp"

namespace conjure::detail {

/// It borrows the levels.
template <class T, class Space>
class VCycle {
  using Level = detail::Level<T, Space>;

 public:
  explicit VCycle(const std::vector<std::unique_ptr<Level>>& levels) : levels_(levels) {}

  // NOLINTNEXTLINE(misc-no-recursion)
  void run(std::size_t depth, const T* b, T* x, Gate gate, Outlet outlet = {}) const {
    const Level& level = *levels_[depth];
    // The profile has lines for the finest level, and one for the rest, whose kernels are too short to time.
    std::optional<Timed> timed;
    const bool splits = depth == 0 && level.team().space.ledger().recorder() != nullptr;
    const auto name = [&](const char* line, Index products, Index vectors, Index transfers) {
      if (splits)
        timed.emplace(level.team().space, line != nullptr
                                              ? cost(0, line, products, vectors, transfers)
                                              : cost_from(level.role() == Role::coarsens ? 1 : 0));
    };
    const auto descend = [&](const T* residual, T keep) {  // NOLINT(misc-no-recursion)
      const Level& next = *levels_[depth + 1];
      if (keep != 0) name("MGRestrict", 0, 1, 1);
      level.transfer()->restrict_to(next.b(), residual, gate);
      if (keep != 0) name(nullptr, 0, 0, 0);
      run(depth + 1, next.b(), next.x(), gate);
      if (keep != 0) name("MGInterp", 0, 2, 1);
      level.transfer()->prolong(next.x(), x, keep, gate);
    };

    const Smoother<T, Space>& smoother = level.smoother();
    const Polynomial p = level.polynomial();
    T* other = smoother.spare();
    if (level.role() != Role::coarsens) name(nullptr, 0, 0, 0);
    if (level.role() == Role::inverts) return level.invert(b, x, gate);
    if (level.role() == Role::smooths) return smoother.start(p, b, x, other, gate);
    if (level.role() == Role::collects) return descend(b, 0);
    if (p.degree % 2 == 1) std::swap(x, other);
    name("MGSmoothResid", p.degree, 2 + 4 * Index{p.degree}, 0);
    smoother.start(p, b, x, other, gate);
    smoother.relax({x, other, gate, b});
    descend(other, 1);
    name("MGSmooth", p.degree, 5 * Index{p.degree} - 1, 0);
    smoother.improve(p, b, x, other, gate, outlet);
  }

 private:
  /// What the cycle moves and computes on this rank, on one level.
  Operation cost(std::size_t depth, const char* name, Index products, Index vectors, Index transfers) const {
    const Level& level = *levels_[depth];
    Operation all{name, products * level.bytes() + vectors * level.team().rows * Index{sizeof(T)},
                  2 * products * level.own_entries()};
    if (level.transfer()) {
      all.bytes += transfers * level.transfer()->bytes();
      all.flops += 2 * transfers * level.transfer()->entries();
    }
    return all;
  }

  /// The same for all levels from this one.
  Operation cost_from(std::size_t depth) const {
    Operation all{"MGCoarse"};
    for (; depth < levels_.size(); ++depth) {
      const Role role = levels_[depth]->role();
      const Index degree = levels_[depth]->polynomial().degree;
      const Index products = role == Role::coarsens ? 2 * degree : role == Role::smooths ? degree - 1 : 0;
      const Operation own = cost(depth, "", role == Role::inverts ? 1 : products, 5 * products + 2, 2);
      all.bytes += own.bytes;
      all.flops += own.flops;
    }
    return all;
  }

  const std::vector<std::unique_ptr<Level>>& levels_;
};

}  // namespace conjure::detail
