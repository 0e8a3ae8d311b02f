// Pipelined conjugate gradients (Ghysels and Vanroose), which keeps u = M⁻¹r, w = A u and three more products
// by recurrence. An iteration has one sum over all ranks, and it travels while the product runs:
//
//   z = n + β z    q = m + β q    s = w + β s    p = u + β p
//   x += α p       r -= α s       u -= α q       w -= α z         γ = r·u,  δ = w·u
//   m = M⁻¹w       n = A m
//   β = γ / last γ                α = γ / (δ + 2 β u·s + β² p·s)
//
// The denominator is the next p·Ap in full, since the usual shortcut needs an orthogonality that rounding
// destroys. The recurrences magnify rounding, so their vectors are computed afresh each time the residual has
// fallen 100-fold.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <string>

#include "conjure/solver/krylov/pipe_cg_phases.hpp"
#include "conjure/solver/krylov/public_solver.hpp"

namespace conjure {
namespace detail {

template <class T, class Space>
class PipeCgMethod final : public Method<T> {
 public:
  explicit PipeCgMethod(const System<T, Space>& system)
      : system_(system), driver_(system.team.space), coefficients_(system.team.space) {
    auto vector = [&, k = std::size_t{0}]() mutable {
      return (memory_[k++] = {system.team.space, system.team.rows}).data();
    };
    v_ = {vector(), vector(), vector(), vector(), vector(), vector(), vector(), vector(), vector()};
  }

  const char* name() const override { return "pipecg"; }
  bool needs_symmetry() const override { return true; }

  /// Enqueues one iteration.
  void iterate() const { overlap(system_.pass("PipeCGUpdate", 18, 26), PipeCgUpdate<T, true>{v_}); }

  Progress run(const Restart<T>& restart) override {
    const auto& team = system_.team;
    PipeCgState<T> state{restart, restart.x};
    T* const directions[] = {v_.z, v_.q, v_.s, v_.p};
    for (T* v : directions) team.space.fill_bytes(v, 0, team.rows * Index{sizeof(T)});
    system_.apply(v_.u, v_.w);
    const Comparison gain = compare(team, v_.r, v_.w);
    const double balance = unit_scale(gain.second_norm / gain.first_norm);
    state.balance = balance_ = balance > 0x1p-20 && balance < 0x1p20 ? 1 : balance;
    state.tape = coefficients_.tape();
    for (state.norm = 1;; replace(restart, state.norm)) {
      state.running = true;
      state.goal = greater(restart.goal, state.norm * 1e-4);
      state.last_iteration = lesser(restart.last_iteration, state.iteration + longest_stage);
      state = driver_.run(state, restart.listener, {},
                          [&] { overlap(system_.pass("Dot+Norm", 5, 10), PipeCgUpdate<T, false>{v_}); });
      const bool paused = state.reason == Reason::converged_rtol || state.reason == Reason::diverged_its;
      if (!paused || state.norm <= restart.goal) break;
      if (state.iteration >= restart.last_iteration) {
        state.stop(Reason::diverged_its);
        break;
      }
    }
    coefficients_.report(team.space, state.tape);
    return state;
  }

  void plan() override {
    driver_.use_loop([this] { iterate(); }, Queue::shallow());
  }
  Workspace<T> workspace() const override { return {v_.r, v_.u, v_.w}; }
  void rehearse() const override { system_.team.run(PipeCgUpdate<T, false>{v_}, driver_.state()); }
  std::string description() const override {
    return text("one overlapped sum an iteration, in ", driver_.description());
  }

 private:
  /// Iterations between two replacements, at most. In single precision the recurrences drift within a few.
  static constexpr Index longest_stage = std::same_as<T, float> ? 10 : 200;

  template <class Phase>
  void overlap(const Operation& operation, const Phase& phase) const {
    const Timed timed(system_.team.space, operation);
    system_.team.begin(phase, driver_.state());
    precondition_balanced(v_.w, v_.m);
    system_.apply(v_.m, v_.n);
    system_.team.end(phase, driver_.state());
  }

  void precondition_balanced(const T* in, T* out) const {
    system_.precondition(in, out);
    if (balance_ != 1) system_.team.run(ScaledDifference<T>{out, balance_, out});
  }

  /// Residual replacement. Once r is small, the rounding in b - A x would derail the recurrence, so r itself
  /// stays.
  void replace(const Restart<T>& restart, double squared_norm) const {
    if (std::sqrt(squared_norm) * restart.start > std::cbrt(std::numeric_limits<T>::epsilon())) {
      system_.residual(restart.b, restart.x, 1 / restart.x_scale, v_.r);
    }
    system_.null_space.remove(system_.team, v_.r);
    system_.precondition(v_.r, v_.u);
    system_.apply(v_.u, v_.w);
    system_.apply(v_.p, v_.s);
    precondition_balanced(v_.s, v_.q);
    system_.apply(v_.q, v_.z);
  }

  const System<T, Space>& system_;
  std::array<Buffer<T>, 9> memory_;
  PipeCgVectors<T> v_{};
  double balance_ = 1;
  Driver<Space, PipeCgState<T>> driver_;
  Coefficients coefficients_;
};

template <class T, class Space>
std::unique_ptr<Method<T>> make_pipe_cg(const System<T, Space>& system) {
  return std::make_unique<PipeCgMethod<T, Space>>(system);
}

template <Operator A>
using PipeCgBase = PublicSolver<A, MakerOf<make_pipe_cg<ValueOf<A>, SpaceOf<A>>>>;

}  // namespace detail

/// Conjugate gradients with one overlapped sum an iteration. It moves more bytes than `Cg`, and wins where
/// sums over many ranks take longer than the product.
template <Operator A>
class PipeCg : public detail::PipeCgBase<A> {
 public:
  using detail::PipeCgBase<A>::PipeCgBase;
};

template <Operator A, class... M>
PipeCg(const A&, M...) -> PipeCg<A>;

}  // namespace conjure
