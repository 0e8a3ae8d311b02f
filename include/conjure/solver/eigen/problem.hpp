// The eigenproblem that LOBPCG works on, where that is not quite the caller's: without the fixed rows, or
// with a definite matrix in place of a singular B.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

/// G = B + blend A. The pairs of A x = θ G x are those of A and B, in the same order: λ = θ / (1 - blend θ).
template <class T, class Space>
class BlendedMass final : public OperatorModel<T, Space> {
 public:
  BlendedMass(const AnyOperator<T, Space>& a, const AnyOperator<T, Space>& b, double blend)
      : OperatorModel<T, Space>(a.team(), a.team().rows),
        a_(a),
        b_(b),
        blend_(blend),
        image_(a.team().space, a.team().rows) {
    this->version.reset();
  }

  void apply(const T* x, T* y, Gate gate) const override {
    b_.model().apply(x, y, gate);
    a_.model().apply(x, image_.data(), gate);
    this->team.run(ScaledDifference<T>{y, 1, y, image_.data(), -blend_});
  }

  void diagonal(T* /*d*/) const override { fail("B + A has no diagonal to show"); }
  Cost cost() const override { return {a_.cost().bytes + b_.cost().bytes}; }
  std::string format() const override { return b_.model().format(); }
  std::string description() const override { return b_.model().description(); }

 private:
  AnyOperator<T, Space> a_;
  AnyOperator<T, Space> b_;
  double blend_;
  Buffer<T> image_;
};

/// The eigenvalue of sign A that a fixed row stands for, as an integer of the same order.
template <class T>
struct FixedEigenvalue {
  const Local* rows;
  const T* diagonal;
  const T* mass;
  double sign;

  CONJURE_HD Index operator()(Index k) const {
    const double entry = sign * diagonal[k];
    const Index size = descending(mass[rows[k]] != 0 ? magnitude(entry / mass[rows[k]]) : unbounded);
    return entry < 0 ? size : -size;
  }
};

template <class T>
struct LiesBeyond : FixedEigenvalue<T> {
  double bound;

  CONJURE_HD Index operator()(Index k) const {
    return FixedEigenvalue<T>::operator()(k) > -descending(bound) ? 1 : 0;
  }
};

template <class T, class Space>
struct Eigenproblem {
  System<T, Space> system;  // with only those fixed rows that the iteration leaves out
  std::optional<System<T, Space>> mass;
  double sign;
  double blend = 0;
  double first_fixed_value = unbounded;  // of sign A

  /// Inside `agree`. A fixed row stands for an eigenvalue too. Those are left out that lie far beyond the
  /// wanted ones, where they would swamp them in rounding; and all, if only the rest of the matrix is
  /// symmetric.
  CONJURE_COLD void decide_on_fixed_rows(Index wanted, const Workspace<T>& work) {
    if (system.fixed.empty()) return;
    const Team<Space>& team = system.team;
    const double typical = typical_eigenvalue(work);
    const bool mass_couples = mass && system.fixed.norm(team, work.z) > 0;
    const FixedRows<T> all = system.fixed;
    system.fixed = all.only(team, LiesBeyond<T>{fixed_eigenvalues(work), 1000 * typical});
    if (!mass_couples && !system.looks_symmetric(work)) system.fixed = all;
    if (wanted > team.global_rows - system.fixed.count()) system.fixed = {};
    const Index key = team.comm.least(
        least(team.space, system.fixed.rows().size(), -descending(unbounded), fixed_eigenvalues(work)));
    first_fixed_value = key < 0 ? -size_of_descending(key) : size_of_descending(-key);
  }

  /// Collective. For a singular B, whose infinite eigenvalues this brings down to 100 times a typical one.
  CONJURE_COLD void blend_mass(const Workspace<T>& work) {
    const double typical = typical_eigenvalue(work);
    if (!(sign * compare(system.team, work.r, work.spare).dot > 0) || !is_finite(typical))
      fail(
          "B is not positive definite, but singular, so the eigenvalues at that end of the spectrum are "
          "infinite");
    blend = 0.01 / typical;
    system.team.comm.agree([&] {
      mass = System<T, Space>(AnyOperator<T, Space>(std::shared_ptr<const OperatorModel<T, Space>>(
          std::make_shared<BlendedMass<T, Space>>(system.matrix, mass->matrix, sign * blend))));
    });
  }

 private:
  /// It points into the workspace.
  FixedEigenvalue<T> fixed_eigenvalues(const Workspace<T>& work) const {
    system.team.space.for_each(system.team.rows, Fill<T>{work.r, 1});
    if (mass) mass->apply(work.r, work.z);
    return {system.fixed.rows().data(), system.fixed.diagonal().data(), mass ? work.z : work.r, sign};
  }

  /// ‖A u‖ / ‖B u‖ for a random u. It leaves u in r, A u in the spare vector, and B u in z.
  double typical_eigenvalue(const Workspace<T>& work) const {
    system.randomise(work.r, 1);
    if (mass) mass->apply(work.r, work.z);
    system.apply(work.r, work.spare);
    const Comparison norms = compare(system.team, work.spare, mass ? work.z : work.r);
    return norms.first_norm / norms.second_norm;
  }
};

}  // namespace conjure::detail
