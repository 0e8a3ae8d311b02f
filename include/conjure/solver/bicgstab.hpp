// BiCGStab (van der Vorst) on B = A M⁻¹ (right) or B = M⁻¹A (left), with a fixed shadow residual r̂:
//
//   v = B p          α = ρ / r̂·v                                        Aim
//   s = r - α v                                                         Halve
//   t = B s          ω = t·s / t·t     ρ = r̂·s - ω r̂·t     β            Smooth
//   x += M⁻¹(α p + ω s)     r = s - ω t     p = r + β (p - ω v)         Advance
//
// Since ρ = r̂·r is known before r is, the next direction needs no pass of its own. s takes the place of r. A
// diagonal M is fused: on the right into the passes that write p and s, and on the left into the two others.
#pragma once

#include <memory>
#include <string>

#include "conjure/solver/krylov/bicgstab_phases.hpp"
#include "conjure/solver/krylov/public_solver.hpp"

namespace conjure {

struct BiCgStabOptions {
  Side side = Side::right;
};

namespace detail {

template <class T, class Space>
class BiCgStabMethod final : public Method<T> {
 public:
  CONJURE_COLD BiCgStabMethod(const System<T, Space>& system, const BiCgStabOptions& options)
      : system_(system), team_(system.team), side_(options.side), driver_(team_.space) {
    // Zeroed, since a projection or the caller's code reads them in an iteration that is queued past the end.
    for (Buffer<T>& vector : memory_) vector = filled<T>(team_.space, team_.rows, 0);
    v_ = {memory_[0].data(), memory_[1].data(), memory_[2].data(), memory_[3].data(),
          memory_[4].data(), memory_[5].data(), memory_[6].data()};
  }

  const char* name() const override { return "bcgs"; }
  bool needs_symmetry() const override { return false; }
  void check(Norm norm) const override { check_side(name(), side_, norm); }

  Terms terms() const override { return Method<T>::terms().add("the side", side_name(side_)); }

  /// Its residual often climbs by many orders on the way, so by default only the precision limits that.
  double default_divtol() const override { return 1 / std::numeric_limits<T>::epsilon(); }

  /// Enqueues one iteration.
  void iterate() const {
    multiply(v_.p, v_.y, v_.v);
    driver_.pass(team_, costs_[0], BiCgStabAim<T>{v_});
    driver_.pass(team_, costs_[1], BiCgStabHalve<T>{v_});
    multiply(v_.r, v_.z, v_.t);
    driver_.pass(team_, costs_[2], BiCgStabSmooth<T>{v_});
    driver_.pass(team_, costs_[3], BiCgStabAdvance<T>{v_});
  }

  Progress run(const Restart<T>& restart) override {
    team_.run(ScaledDifference<T>{v_.r, restart.norm_scale, v_.r});
    team_.space.copy(v_.p, v_.r, memory_[0].bytes());
    if (v_.divides_inputs) system_.precondition(v_.p, v_.y);
    // After a breakdown, the residual may be just as bad a shadow again.
    if (restart.breakdowns > 0) {
      system_.randomise(v_.shadow, static_cast<std::uint64_t>(restart.breakdowns));
    } else {
      team_.space.copy(v_.shadow, v_.r, memory_[0].bytes());
    }
    const Comparison first = compare(team_, v_.shadow, v_.r);
    BiCgStabState<T> state{restart, restart.x, static_cast<double>(team_.global_rows), first.first_norm,
                           first.dot};
    state.least = state.squares = state.norm = first.second_norm * first.second_norm;
    state.least_at = state.iteration;
    if (first.dot == 0) state.stop(Reason::diverged_breakdown);
    return driver_.run(state, restart.listener);
  }

  CONJURE_COLD void plan() override {
    const std::optional<Pointwise<T>> diagonal = system_.preconditioner.pointwise();
    fused_ = diagonal.has_value();
    v_.diagonal = diagonal.value_or(Pointwise<T>{});
    const bool divides = v_.diagonal.values != nullptr || v_.diagonal.constant != 1;
    v_.divides_inputs = divides && side_ == Side::right;
    v_.divides_products = divides && side_ == Side::left;
    v_.steps_along_inputs = !fused_ && side_ == Side::right;

    const int right = v_.divides_inputs ? 1 : 0;
    const int left = v_.divides_products ? 1 : 0;
    const std::optional<Pointwise<T>> none(Pointwise<T>{});
    const auto& on_right = v_.divides_inputs ? diagonal : none;
    const auto& on_left = v_.divides_products ? diagonal : none;
    costs_[0] = system_.pass("VecDot", 2 + left, 3 + left, on_left);
    costs_[1] = system_.pass("VecWAXPY", 3 + right, 2 + right, on_right);
    costs_[2] = system_.pass("VecDotNorm2", 3 + left, 11 + left, on_left);
    costs_[3] =
        system_.pass("VecAXPBYCZ", (v_.steps_along_inputs ? 10 : 8) + right, 13 + 3 * right, on_right);

    Queue queue = system_.queue();
    queue.iterations = greater(2, queue.iterations / 2);  // each has two products
    driver_.use_loop([this] { iterate(); }, queue);
  }

  /// It restarts from what is in r.
  Workspace<T> workspace() const override {
    return side_ == Side::left ? Workspace<T>{v_.t, v_.r, v_.v} : Workspace<T>{v_.r, v_.t, v_.v};
  }

  CONJURE_COLD std::string description() const override {
    Index beside = 0;
    for (const Operation& cost : costs_) beside += cost.bytes;
    return text("preconditioned on the ", side_name(side_), ", 2 products and 4 passes an iteration",
                system_.traffic(2, beside, fused_), ", in ", driver_.description());
  }

  CONJURE_COLD std::string explain(Reason reason) const override {
    const char* remedy = "; try gmres or a better preconditioner, unless the matrix is singular";
    if (reason == Reason::diverged_breakdown)
      return text("bcgs broke down, and restarts did not help", remedy);
    if (reason == Reason::diverged_stagnated) return text("the residual of bcgs has stopped falling", remedy);
    if (reason != Reason::diverged_dtol) return {};
    return text("the residual of bcgs grew past the divergence tolerance", remedy);
  }

 private:
  /// out = B in, but for a division that the next pass makes.
  void multiply(const T* in, T* between, T* out) const {
    const Gate gate = driver_.gate();
    if (fused_) return system_.apply_in_range(v_.divides_inputs ? between : in, out, gate);
    system_.apply_preconditioned(side_, in, between, out, gate);
  }

  const System<T, Space>& system_;
  const Team<Space>& team_;
  Side side_;
  Buffer<T> memory_[7];
  BiCgStabVectors<T> v_{};
  bool fused_ = false;
  Operation costs_[4] = {};
  Driver<Space, BiCgStabState<T>> driver_;
};

template <class T, class Space>
std::unique_ptr<Method<T>> make_bicgstab(const System<T, Space>& system, const BiCgStabOptions& options) {
  return std::make_unique<BiCgStabMethod<T, Space>>(system, options);
}

template <Operator A>
using BiCgStabBase = PublicSolver<A, MakerOf<make_bicgstab<ValueOf<A>, SpaceOf<A>>, BiCgStabOptions>>;

}  // namespace detail

/// BiCGStab, for nonsymmetric matrices. An iteration has two products. It needs seven vectors however many
/// iterations it takes, but unlike that of `Gmres` its residual can rise.
template <Operator A>
class BiCgStab : public detail::BiCgStabBase<A> {
 public:
  using detail::BiCgStabBase<A>::BiCgStabBase;
};

template <Operator A>
BiCgStab(const A&, BiCgStabOptions = {}) -> BiCgStab<A>;

template <Operator A, Preconditioner<detail::ValueOf<A>> M>
BiCgStab(const A&, M, BiCgStabOptions = {}) -> BiCgStab<A>;

}  // namespace conjure
