// Pipelined CG's state and its one pass. solver/pipe_cg.hpp has the mathematics and the loop.
#pragma once

#include "conjure/solver/krylov/coefficients.hpp"
#include "conjure/solver/krylov/curvature.hpp"
#include "conjure/solver/krylov/method.hpp"

namespace conjure::detail {

template <class T>
struct PipeCgState : Progress {
  T* x = nullptr;
  double balance = 1;  // a power of two that m, n, q and z carry, where A M⁻¹ is far from 1
  double alpha = 0;    // of the next step
  double beta = 0;
  double gamma = 0;
  double last_alpha = 0;  // 0 before the first step
  double last_gamma = 0;
  Curvature<T> curvature{};
  CoefficientTape tape{};

  /// From γ, δ, the sum for the norm, u·s and p·s. It also runs when the test has ended a stage, since the
  /// next one goes on.
  CONJURE_HD void measured(const Sums<5>& totals, bool stepped) {
    if (stepped) {
      last_alpha = alpha;
      last_gamma = gamma;
      test_sum(totals[2], totals[0]);
    }
    gamma = totals[0];
    const bool first = last_alpha == 0;
    beta = first ? 0 : gamma / last_gamma;
    alpha = gamma / (totals[1] + beta * (2 * totals[3] + beta * totals[4]));
    if (stepped) tape.note(last_alpha, beta);
    if (!running) return;
    if (gamma == 0 || beta < 0) return stop(Reason::diverged_indefinite_pc);
    if (!curvature.allows(alpha, beta, gamma)) stop(Reason::diverged_indefinite_mat);
  }
};

template <class T>
struct PipeCgVectors {
  T *r, *u, *w, *m, *n, *z, *q, *s, *p;
};

/// The sums, after a step if `Step`.
template <class T, bool Step>
struct PipeCgUpdate {
  static constexpr int sums = 5;
  PipeCgVectors<T> v;
  T* x = nullptr;
  T alpha = 0;
  T balanced_alpha = 0;
  T beta = 0;
  double x_step = 0;
  double norm_scale = 0;
  bool norm_of_u = false;
  bool one_norm = false;

  CONJURE_HD bool begin(const PipeCgState<T>& state) {
    x = state.x;
    alpha = static_cast<T>(state.alpha);
    balanced_alpha = static_cast<T>(state.alpha / state.balance);
    beta = static_cast<T>(state.beta);
    x_step = state.alpha * state.x_scale;
    norm_scale = state.norm_scale;
    norm_of_u = state.norm_kind == Norm::preconditioned;
    one_norm = state.norm_kind == Norm::one;
    return state.running;
  }

  CONJURE_HD static Nothing read(Index /*i*/) { return {}; }  // one row has loads enough

  CONJURE_HD Sums<5> write(Index i, Nothing /*loaded*/) const {
    T r = v.r[i];
    T u = v.u[i];
    T w = v.w[i];
    T s = v.s[i];
    T p = v.p[i];
    if constexpr (Step) {
      const T z = v.n[i] + beta * v.z[i];
      const T q = v.m[i] + beta * v.q[i];
      s = w + beta * s;
      p = u + beta * p;
      x[i] = static_cast<T>(x[i] + x_step * p);
      v.z[i] = z;
      v.q[i] = q;
      v.s[i] = s;
      v.p[i] = p;
      v.r[i] = r -= alpha * s;
      v.u[i] = u -= balanced_alpha * q;
      v.w[i] = w -= balanced_alpha * z;
    }
    const double tested = norm_scale * (norm_of_u ? u : r);
    return {{static_cast<double>(r) * u, static_cast<double>(w) * u, term_of_norm(tested, one_norm),
             static_cast<double>(u) * s, static_cast<double>(p) * s}};
  }

  CONJURE_HD static void step(PipeCgState<T>& state, const Sums<5>& totals) { state.measured(totals, Step); }
};

}  // namespace conjure::detail
