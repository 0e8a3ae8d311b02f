// The outer loop of every method, which keeps the promise that `converged` is true. The method runs a *cycle*
// until its own residual says stop; the residual is then recomputed from x, and only that one can end the
// solve as converged. Otherwise a new cycle starts from it, for as long as that makes progress.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "conjure/solver/krylov/method.hpp"

namespace conjure::detail {

template <class T>
double relative_tolerance(const Settings& settings) {
  return settings.rtol.value_or(std::same_as<T, float> ? 1e-5 : 1e-8);
}

inline void check_settings(const Settings& settings) {
  const auto at_least = [](double value, double least, const char* name) {
    if (!is_finite(value) || value < least)
      fail(name, " must be a finite number of at least ", least, ", not ", value);
  };
  at_least(settings.rtol.value_or(0), 0, "rtol");
  at_least(settings.atol, 0, "atol");
  at_least(settings.divtol, 1, "divtol");
  if (settings.max_iterations < 0) fail("max_iterations cannot be ", settings.max_iterations);
}

/// The usual cause of a failure.
CONJURE_COLD inline const char* explain(Reason reason) {
  switch (reason) {
    case Reason::diverged_its:
      return "the iteration limit was reached";
    case Reason::diverged_dtol:
      return "the residual grew past the divergence tolerance, as it does when the matrix is indefinite, or "
             "singular with no null space given";
    case Reason::diverged_indefinite_pc:
      return "the preconditioner is not definite, as when the matrix is indefinite or its diagonal has both "
             "signs";
    case Reason::diverged_indefinite_mat:
      return "the matrix is indefinite, or singular with no null space given";
    case Reason::diverged_stagnated:
      return "the residual stagnated, because rounding in this precision allows no smaller one";
    default:
      return "the method broke down";
  }
}

/// Judges, after each cycle that has not converged, whether another is worth running.
class CycleJudge {
 public:
  enum class Verdict : std::uint8_t { go_on, rounding, stalled, broken };

  CycleJudge(double first, double target, Index limit)
      : target_(target), limit_(limit), gained_(first), paced_(first) {}

  /// From the recomputed norms around the cycle, and the one that the method claims.
  CONJURE_COLD Verdict after(const Progress& end, double before, double claimed, double now) {
    const bool slow = too_slow(end.iteration, now);
    if (now < 0.7 * gained_) {
      gained_ = now;
      promised_ = 1;
      breakdowns_ = 0;
      return Verdict::go_on;
    }
    if (end.reason == Reason::diverged_breakdown && ++breakdowns_ > 3) return Verdict::broken;
    if (before > 0) promised_ *= claimed / before;
    if (promised_ <= 0.5) return Verdict::rounding;
    // A restarted cycle that gains nothing leaves the next one the same start.
    const bool stuck = end.reason == Reason::diverged_its && claimed >= (1 - 1e-12) * before;
    return stuck || slow ? Verdict::stalled : Verdict::go_on;
  }

 private:
  /// Whether the last 10 cycles and 1000 iterations have gained under 5%, at a pace that would miss the
  /// target even with twice the iterations that are left.
  bool too_slow(Index iteration, double now) {
    const Index span = iteration - paced_at_;
    if (++cycles_ < 10 || span < 1000) return false;
    const double factor = now / paced_;
    paced_ = now;
    paced_at_ = iteration;
    cycles_ = 0;
    const double spans_left = static_cast<double>(limit_ - iteration) / static_cast<double>(span);
    return factor > 0.95 && now * std::pow(factor, 2 * spans_left) >= target_;
  }

  double target_;
  Index limit_;
  double gained_;        // the norm when it last fell by 30%
  double promised_ = 1;  // the factor that the cycles since then have claimed
  int breakdowns_ = 0;   // since then
  double paced_;         // the norm when the pace was last taken
  Index paced_at_ = 0;
  int cycles_ = 0;  // since then
};

/// One solve. Norms in here are in units of b's own power of two.
template <class T, class Space>
class VerifiedSolve {
 public:
  VerifiedSolve(const System<T, Space>& system, Method<T>& method, const T* b, T* x, const Settings& settings)
      : system_(system),
        team_(system.team),
        method_(method),
        work_(method.workspace()),
        b_(b),
        x_(x),
        settings_(settings) {}

  CONJURE_COLD Result run() {
    if (!start()) return finish(Reason::converged_atol);
    using Verdict = CycleJudge::Verdict;
    CycleJudge judge(now_.tested, target_, settings_.max_iterations);
    Verdict verdict = Verdict::go_on;
    std::optional<Reason> failure;
    double aim = target_;
    // No cycle can gain more than the precision's digits.
    double reach = std::numeric_limits<T>::epsilon();
    for (;;) {
      if (!is_finite(now_.tested)) return finish(Reason::diverged_nanorinf);
      if (passes()) {
        const double excess = hidden_residual();
        if (excess <= 1)
          return finish(now_.tested <= atol_ ? Reason::converged_atol : Reason::converged_rtol);
        aim = target_ = now_.tested / (2 * excess);
        distrusted_ = true;
      }
      if (failure) return finish(*failure, method_.explain(*failure));
      if (result_.iterations >= settings_.max_iterations) return finish(Reason::diverged_its);
      if (verdict == Verdict::rounding) return finish(Reason::diverged_stagnated, beyond_rounding());
      if (verdict != Verdict::go_on) {
        const Reason reason =
            verdict == Verdict::broken ? Reason::diverged_breakdown : Reason::diverged_stagnated;
        return finish(reason, method_.explain(reason));
      }
      if (method_.needs_symmetry()) {
        if (!preconditioned_) examine_further();
        if (!is_finite(now_.tested)) return finish(Reason::diverged_nanorinf);
        if (!now_.definite) return finish(Reason::diverged_indefinite_pc);
      }

      const double before = now_.tested;
      const Progress end = cycle(std::max(aim, reach * before));
      const double claimed = std::sqrt(end.norm) / unit_scale(before);
      if (end.reason == Reason::converged_rtol) {
        aim = target_ / 2;  // if there is another cycle, the method's own residual has proved too hopeful
      } else if (end.reason == Reason::diverged_breakdown) {
        ++breakdowns_;
      } else if (end.reason != Reason::diverged_its) {
        failure = end.reason;
      }
      system_.null_space.remove(team_, x_);
      recompute();
      verdict = judge.after(end, before, claimed, now_.tested);
      // Where the two residuals disagree, rounding has taken over, and a short cycle shows whether more can
      // be had.
      reach = now_.tested <= 2 * claimed ? std::numeric_limits<T>::epsilon() : 0.01;
    }
  }

 private:
  /// Sets the target and the first residual. False if x = 0 is the answer.
  CONJURE_COLD bool start() {
    const auto zero_x = [&] { team_.space.fill_bytes(x_, 0, team_.rows * Index{sizeof(T)}); };
    const Comparison given = compare(team_, b_, settings_.use_guess ? x_ : b_);
    if (!is_finite(given.first_norm)) {
      system_.check_finite(b_, "b");
      fail("the norm of b overflows");
    }
    if (given.first_norm > 0) {
      if (!is_finite(given.second_norm)) system_.check_finite(x_, "the initial guess x");
      scale_ = unit_scale(given.first_norm);
      team_.run(ScaledDifference<T>{work_.r, scale_, b_});
      if (system_.null_space.empty() && settings_.norm == Norm::unpreconditioned) {
        now_.two_norm = now_.tested = given.first_norm * scale_;
      } else {
        examine();
      }
    }
    if (now_.two_norm <= 2 * std::numeric_limits<T>::epsilon()) {  // b is zero, or lies in the null space
      zero_x();
      now_ = {};
      report(0, 0);
      return false;
    }
    b_norm_ = now_.two_norm;
    atol_ = settings_.atol * scale_;
    target_ = std::max(relative_tolerance<T>(settings_) * now_.tested, atol_);
    asked_ = target_ / now_.tested;
    ceiling_ = settings_.divtol * now_.tested;
    if (!settings_.use_guess) {
      zero_x();
    } else if (given.second_norm > 0) {
      system_.null_space.remove(team_, x_);
      recompute();
      ceiling_ = std::max(ceiling_, settings_.divtol * now_.tested);
    }
    first_norm_ = greater(b_norm_, now_.two_norm);
    report(0, now_.tested / scale_);
    return true;
  }

  /// A singular or indefinite preconditioner can make its "norm" of a large residual vanish.
  bool passes() const {
    const bool is_norm = settings_.norm == Norm::natural ? now_.definite : now_.tested > 0;
    return now_.two_norm == 0 || (now_.tested <= target_ && is_norm);
  }

  /// A nearly singular preconditioner can also shrink a large residual. A sound one leaves at most what an
  /// error in x of the tolerance would; this is the 2-norm over ten times that. A diagonal one only weighs
  /// rows.
  CONJURE_COLD double hidden_residual() {
    if (settings_.norm == Norm::unpreconditioned || system_.preconditioner.pointwise()) return 0;
    if (now_.two_norm <= 10 * asked_ * first_norm_) return 0;
    team_.space.for_each(team_.rows, FlipSigns<T>{x_, work_.z, team_.first_row});
    system_.residual(b_, work_.z, scale_, work_.spare);
    preconditioned_ = false;
    const double excess = now_.two_norm / (10 * asked_ * greater(first_norm_, norm(team_, work_.spare)));
    if (excess > 1) recompute();
    return excess;
  }

  void recompute() {
    system_.residual(b_, x_, scale_, work_.r);
    examine();
  }

  CONJURE_COLD void examine() {
    now_ = system_.examine(work_);
    preconditioned_ = false;
    if (settings_.norm != Norm::unpreconditioned) examine_further();
  }

  void examine_further() {
    system_.examine_further(work_, settings_.norm, now_);
    preconditioned_ = true;
  }

  /// Runs the method down to `goal`.
  CONJURE_COLD Progress cycle(double goal) {
    const double unit = unit_scale(now_.tested);
    const auto squared = [&](double norm) { return norm * unit * (norm * unit); };
    Cycle<T> cycle{{result_.iterations, settings_.max_iterations, squared(goal), squared(ceiling_)},
                   x_,
                   1 / scale_ / now_.scale,
                   settings_.norm,
                   unit / now_.scale,
                   now_.rz,
                   b_,
                   now_.two_norm / b_norm_,
                   {},
                   breakdowns_};
    if (settings_.monitor || settings_.history) {
      cycle.listener = [&](Index iteration, double norm) {
        report(iteration, std::sqrt(norm) / unit / scale_);
      };
    }
    const Progress end = method_.run(cycle);
    result_.iterations = end.iteration;
    return end;
  }

  /// Other causes for which a method's residual falls and the true one does not, if that is still large.
  CONJURE_COLD std::string beyond_rounding() const {
    if (method_.needs_symmetry() || now_.two_norm < std::sqrt(std::numeric_limits<T>::epsilon()) * b_norm_)
      return {};
    return text(
        "the residual stagnated while the one that ", method_.name(),
        " tracks fell: the matrix is singular or too ill-conditioned for this precision",
        system_.preconditioner.passes() ? "" : ", or the preconditioner varies, which only fgmres allows");
  }

  void report(Index iteration, double norm) {
    if (settings_.history) result_.history.push_back(norm);
    if (settings_.monitor) settings_.monitor(iteration, norm);
  }

  CONJURE_COLD Result finish(Reason reason, const std::string& cause = {}) {
    result_.reason = reason;
    result_.converged = reason == Reason::converged_rtol || reason == Reason::converged_atol;
    result_.residual_norm = now_.tested / scale_;
    result_.relative_residual = now_.two_norm / b_norm_;
    if (!result_.converged) {
      result_.message =
          text(cause.empty() ? explain(reason) : cause, ": relative residual ", result_.relative_residual,
               " after ", result_.iterations, " iterations",
               distrusted_ ? "; the preconditioner is nearly singular, so its norm hid the residual" : "");
    }
    if (reason == Reason::diverged_nanorinf) {
      result_.message = text("NaN or Inf appeared in iteration ", result_.iterations);
      try {
        system_.check_finite(work_.r, "the residual");
        if (preconditioned_) system_.check_finite(work_.z, "the preconditioned residual");
      } catch (const Error& place) {
        result_.message += text(": ", place.what());
      }
    }
    team_.space.synchronize();
    return std::move(result_);
  }

  const System<T, Space>& system_;
  const Team<Space>& team_;
  Method<T>& method_;
  Workspace<T> work_;
  const T* b_;
  T* x_;
  const Settings& settings_;
  double scale_ = 1;
  double b_norm_ = 1;
  double first_norm_ = 1;  // the larger 2-norm of b and of the first residual
  double asked_ = 0;       // the target, relative to b
  double atol_ = 0;
  double target_ = 0;
  double ceiling_ = 0;
  int breakdowns_ = 0;
  bool distrusted_ = false;  // whether the target has been lowered for a hidden residual
  Residual now_;
  bool preconditioned_ = false;  // whether the workspace holds z for the present residual
  Result result_;
};

}  // namespace conjure::detail
