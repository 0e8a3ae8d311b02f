// MINRES (Paige and Saunders): Lanczos in the product of M⁻¹, whose tridiagonal matrix is rotated as it
// grows.
//
//   q = A z          α = z·q                                             Dot
//   next v = q - α v - β older v      w = z - δ last w - ε older w       Extend
//   z = M⁻¹v         β² = v·z, and the rotation                          Dot
//   x += φ w         r = s² r - φ̄ c v                                    Advance
//
// Vectors are stored at any length, which goes into the coefficients, so no pass normalises. The last line
// follows the residual itself, so the method can test any norm.
#pragma once

#include <cmath>
#include <memory>
#include <string>

#include "conjure/solver/krylov/minres_phases.hpp"
#include "conjure/solver/krylov/public_solver.hpp"

namespace conjure {
namespace detail {

template <class T, class Space>
class MinresMethod final : public Method<T> {
 public:
  CONJURE_COLD explicit MinresMethod(const System<T, Space>& system)
      : system_(system), team_(system.team), driver_(team_.space) {
    Buffer<T>* const all[] = {&v_, &older_v_, &z_, &q_, &w_, &older_w_, &residual_};
    for (Buffer<T>* vector : all) *vector = filled<T>(team_.space, team_.rows, 0);
  }

  const char* name() const override { return "minres"; }
  bool needs_symmetry() const override { return true; }

  /// Enqueues one iteration.
  void iterate() const {
    system_.apply_in_range(z_.data(), q_.data(), driver_.gate());
    driver_.pass(team_, system_.pass("VecDot", 2, 3), MinresDot<T>{z_.data(), q_.data(), true});
    driver_.pass(team_, system_.pass("VecAXPBYPCZ", 9, 10),
                 MinresExtend<T>{q_.data(), z_.data(), v_.data(), older_v_.data()});
    system_.keep_in_range(v_.data());
    system_.precondition(v_.data(), z_.data(), driver_.gate());
    driver_.pass(team_, system_.pass("VecDot", 2, 3), MinresDot<T>{z_.data(), v_.data(), false});
    driver_.pass(team_, system_.pass("AXPY+AXPBY+Norm", 6, 8),
                 MinresAdvance<T>{v_.data(), z_.data(), residual_.data()});
  }

  Progress run(const Restart<T>& restart) override {
    const Space& space = team_.space;
    T* const unset[] = {older_v_.data(), w_.data(), older_w_.data()};
    for (T* vector : unset) space.fill_bytes(vector, 0, v_.bytes());
    space.copy(residual_.data(), (restart.norm_kind == Norm::preconditioned ? z_ : v_).data(), v_.bytes());
    MinresState<T> state{restart, restart.x, w_.data(), older_w_.data(), restart.rz < 0 ? -1.0 : 1.0};
    state.length = state.rest = std::sqrt(magnitude(restart.rz));
    // Its residual never rises, so with a b outside the matrix's range it would only stand still.
    if (state.patience == 0) state.demand_halving(10 * team_.global_rows + 1000, 4);
    return driver_.run(state, restart.listener);
  }

  void plan() override {
    driver_.use_loop([this] { iterate(); }, system_.queue());
  }

  Workspace<T> workspace() const override { return {v_.data(), z_.data(), q_.data()}; }
  std::string description() const override {
    return text("4 passes an iteration, in ", driver_.description());
  }

  CONJURE_COLD std::string explain(Reason reason) const override {
    if (reason == Reason::diverged_breakdown)
      return "minres broke down, because the matrix is singular in this precision";
    if (reason == Reason::diverged_stagnated)
      return "the residual of minres has stopped falling: the matrix is singular, or needs a better "
             "preconditioner";
    return {};
  }

 private:
  const System<T, Space>& system_;
  const Team<Space>& team_;
  Buffer<T> v_, older_v_, z_, q_, w_, older_w_, residual_;
  Driver<Space, MinresState<T>> driver_;
};

template <class T, class Space>
std::unique_ptr<Method<T>> make_minres(const System<T, Space>& system) {
  return std::make_unique<MinresMethod<T, Space>>(system);
}

template <Operator A>
using MinresBase = PublicSolver<A, MakerOf<make_minres<ValueOf<A>, SpaceOf<A>>>>;

}  // namespace detail

/// MINRES, for symmetric matrices that may be indefinite. The preconditioner must be definite.
template <Operator A>
class Minres : public detail::MinresBase<A> {
 public:
  using detail::MinresBase<A>::MinresBase;
};

template <Operator A, class... M>
Minres(const A&, M...) -> Minres<A>;

}  // namespace conjure
