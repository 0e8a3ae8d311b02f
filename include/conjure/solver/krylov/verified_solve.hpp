// The outer loop of every method, which keeps the promise that `converged` is true. The method runs
// until its own residual says stop; the residual is then recomputed from x, and only that one can end the
// solve as converged. Otherwise the method *restarts* from it, for as long as that makes progress.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "conjure/solver/krylov/causes.hpp"
#include "conjure/solver/krylov/method.hpp"
#include "conjure/solver/krylov/outcome.hpp"
#include "conjure/solver/krylov/restart_judge.hpp"
#include "conjure/solver/krylov/settings.hpp"
#include "conjure/solver/krylov/symmetry_watch.hpp"
#include "conjure/solver/krylov/true_residual.hpp"

namespace conjure::detail {

/// One solve. Norms in here have the residual's scale.
template <class T, class Space>
class VerifiedSolve {
 public:
  /// `kept` gets a copy of a guess that is not zero, and stays for later solves.
  VerifiedSolve(const System<T, Space>& system, Method<T>& method, SymmetryWatch<T, Space>& symmetry,
                Buffer<T>& kept, const T* b, T* x, const Settings& settings)
      : system_(system),
        team_(system.team),
        method_(method),
        symmetry_(symmetry),
        kept_(kept),
        work_(method.workspace()),
        b_(b),
        x_(x),
        settings_(settings),
        norm_(tested_norm(settings)),
        limit_(settings.max_iterations),
        rtol_(relative_tolerance<T>(settings)),
        residual_(system, work_, b, x, norm_),
        now_(residual_.now()) {}

  CONJURE_COLD Outcome run(Allowance allowance) {
    patience_ = allowance.patience;
    company_ = std::move(allowance.company);
    if (!start()) {
      team_.space.synchronize();
      result_.converged = true;
      result_.reason = Reason::converged_atol;
      result_.inconsistency = residual_.inconsistency();
      return {std::move(result_)};
    }
    if (const double allowed = greater(8 + allowance.pace * std::log10(greater(now_.tested / target_, 1.0)),
                                       static_cast<double>(settings_.min_iterations));
        allowance.pace > 0 && allowed < static_cast<double>(limit_))
      limit_ = static_cast<Index>(allowed);
    const Ending ending = iterate();
    result_.reason = ending.reason;
    result_.converged = static_cast<int>(ending.reason) > 0;
    describe_x();
    if (!result_.converged) fail_with(ending);
    if (limit_ > 0) symmetry_.after_solve(result_.iterations);
    team_.space.synchronize();
    return {std::move(result_),
            rtol_,
            digits_gained(),
            now_.tested / target_,
            residual_.scale() * now_.scale,
            met_rounding_,
            !fixed_rows_miss_ && now_.tested <= 3 * target_};
  }

 private:
  using Verdict = RestartJudge::Verdict;
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();

  struct Ending {
    Reason reason;
    std::string cause{};  // if it is not the usual one
  };

  /// Sets the target and the first residual. False if x = 0 is the answer.
  CONJURE_COLD bool start() {
    const Comparison given = compare(team_, b_, settings_.use_guess ? x_ : b_);
    if (!is_finite(given.first_norm)) {
      system_.check_finite(b_, "b");
      fail("the norm of b overflows");
    }
    if (given.first_norm > 0) {
      if (!is_finite(given.second_norm)) system_.check_finite(x_, "the initial guess x");
      if (method_.needs_symmetry()) symmetry_.before_solve(work_, limit_);
      whole_b_norm_ = residual_.take_right_hand_side(given);
    }
    const bool nothing_free = now_.two_norm <= 2 * epsilon;  // b is zero there, or lies in the null space
    from_guess_ = settings_.use_guess && given.second_norm > 0 && !nothing_free;
    if (nothing_free && (system_.fixed.empty() || given.first_norm == 0)) {
      zero_x();
      report(0, 0);
      return false;
    }
    b_norm_ = nothing_free ? 1 : now_.two_norm;
    b_tested_ = nothing_free ? 1 : now_.tested;
    if (from_guess_) {
      keep_guess();
    } else if (!settings_.use_guess || nothing_free) {
      zero_x();
    }
    if (from_guess_ || !system_.fixed.empty()) residual_.recompute();
    if (settings_.relative_to_first && from_guess_ && is_finite(now_.tested))
      rtol_ *= now_.tested / b_tested_;
    atol_ = settings_.atol * settings_.residual_scale * residual_.scale();
    target_ = std::max(rtol_ * b_tested_, atol_);
    asked_ = target_ / b_tested_;
    share_target();
    ceiling_ = settings_.divtol.value_or(method_.default_divtol()) * std::max(b_tested_, now_.tested);
    guess_norm_ = now_.two_norm;
    first_norm_ = greater(b_norm_, now_.two_norm);
    result_.initial_residual_norm = for_caller(now_.tested);
    report(0, result_.initial_residual_norm);
    return true;
  }

  CONJURE_COLD Ending iterate() {
    RestartJudge judge(judged(now_.tested), judged(target_), limit_, patience_);
    Verdict verdict = Verdict::go_on;
    std::optional<Reason> failure;
    double aim = 1;  // of the target
    // No restart can gain more than the precision's digits, or than its fixed rows' values have.
    const double most_gain = std::max(epsilon, system_.fixed.coupling());
    double reach = most_gain;
    for (;;) {
      if (!is_finite(now_.tested)) return {Reason::diverged_nanorinf};
      const double target = target_;
      if (verdict == Verdict::stalled && passes()) verdict = Verdict::go_on;
      const bool owes = result_.iterations < settings_.min_iterations && now_.two_norm > 0 && !failure &&
                        verdict == Verdict::go_on;
      if (const std::optional<Ending> ending = owes ? std::nullopt : verify()) return *ending;
      if (target_ != target) aim = 1;
      if (failure) return {*failure, method_.explain(*failure)};
      if (result_.iterations >= limit_)
        return {accepts_limit() ? Reason::converged_its : Reason::diverged_its};
      if (verdict == Verdict::rounding && may_gain_by_exact_sums()) {
        residual_.make_exact();
        share_target();
        verdict = Verdict::go_on;
        continue;
      }
      if (verdict == Verdict::rounding) {
        met_rounding_ = now_.two_norm < greater(1e-5, std::sqrt(epsilon) * 10) * b_norm_;
        return {Reason::diverged_stagnated, beyond_rounding()};
      }
      if (verdict != Verdict::go_on) {
        const Reason reason =
            verdict == Verdict::broken ? Reason::diverged_breakdown : Reason::diverged_stagnated;
        return {reason, method_.explain(reason)};
      }
      if (method_.needs_symmetry() && (!method_.finds_first_z() || residual_.preconditioned())) {
        residual_.precondition();
        if (!is_finite(now_.tested)) return {Reason::diverged_nanorinf};
        if (!now_.definite) return {Reason::diverged_indefinite_pc};
      }

      const double before = now_.tested;
      const double judged_before = judged(before);
      const Index pause = method_.needs_symmetry() ? symmetry_.pause(limit_) : limit_;
      const Progress end = run_method(std::max(aim * target_, reach * before), pause);
      const double claimed = std::sqrt(end.norm) / unit_scale(before);
      if (end.reason == Reason::converged_rtol) {
        aim = 0.5;  // if there is another restart, the method's own residual has proved too hopeful
      } else if (end.reason == Reason::diverged_breakdown) {
        ++breakdowns_;
      } else if (end.reason != Reason::diverged_its) {
        failure = end.reason;
      }
      const bool paused = end.iteration >= pause && pause < limit_;
      if (paused) symmetry_.is_symmetric(work_);
      recompute();
      if (!paused) verdict = judge.after(end, judged_before, judged(claimed), judged(now_.tested));
      // Where the two residuals disagree, rounding has taken over, and a short restart shows whether more can
      // be had.
      reach = now_.tested <= 2 * claimed || now_.tested <= 10 * most_gain * before ? most_gain : 0.01;
    }
  }

  /// Ends the solve if the residual passes, and means something.
  CONJURE_COLD std::optional<Ending> verify() {
    if (!passes()) return std::nullopt;
    if (!system_.matrix.own_kernels()) {
      if (result_.iterations > 0 || from_guess_) {
        const double part = is_plain(norm_) ? std::max(100 * asked_, 1e-3) : 0.1;
        if (residual_.rounding_exceeds(part * b_norm_)) return rounding_exceeds_b();
        if (!is_plain(norm_)) residual_.measure();
      }
    } else if (rounding_could_decide()) {
      residual_.make_exact();
      share_target();
      if (!passes()) return std::nullopt;
    }
    if (!is_plain(norm_) && now_.two_norm > 10 * asked_ * first_norm_) {
      if (residual_.rounding_exceeds(first_norm_ / 10)) return rounding_exceeds_b();
      if (const double excess = hidden_residual(); excess > 1) {
        residual_.measure();
        target_ = now_.tested / (2 * excess);
        distrusted_ = true;
        return std::nullopt;
      }
    }
    met_rounding_ = fixed_rows_miss_;
    if (fixed_rows_miss_) return Ending{Reason::diverged_stagnated, fixed_rows_cause};
    return Ending{now_.tested <= atol_ ? Reason::converged_atol : Reason::converged_rtol};
  }

  /// Whether x is of use, though it has not passed. It may overwrite the workspace.
  CONJURE_COLD bool is_worth_keeping(Reason reason) {
    if (!is_finite(now_.two_norm)) return false;
    rounding_exceeds_b_ =
        rounding_exceeds_b_ || (reason != Reason::diverged_nanorinf && result_.iterations > 0 &&
                                residual_.rounding_exceeds(first_norm_ / 10));
    if (rounding_exceeds_b_) return false;
    if (now_.two_norm <= 10 * guess_norm_) return true;
    // On its way CG lets the residual grow while the error falls.
    return reason == Reason::diverged_its && method_.needs_symmetry() &&
           now_.two_norm <= 1000 * guess_norm_ && symmetry_.is_symmetric(work_);
  }

  bool accepts_limit() {
    return settings_.accepts_limit && limit_ == settings_.max_iterations &&
           is_worth_keeping(Reason::diverged_its);
  }

  /// Progress is not judged in the 1-norm, which a conservative matrix keeps constant while a residual
  /// spreads.
  double judged(double tested) const {
    return norm_ == Norm::one && now_.tested > 0 ? tested * (now_.two_norm / now_.tested) : tested;
  }

  /// The residual's own rounding is a few times that of x, and refinement copies it into x.
  bool may_gain_by_exact_sums() const {
    return std::same_as<T, double> && system_.matrix.own_kernels() && !residual_.is_exact() &&
           now_.tested < 4 * target_;
  }

  /// An error as small as that of b itself does not count.
  bool rounding_could_decide() const {
    const double doubt = residual_.most_error() / b_norm_;
    const bool in_fixed_rows = !system_.fixed.empty() && whole_target() < 4 * epsilon * whole_b_norm_;
    return in_fixed_rows || (doubt > 16 * epsilon && now_.tested + doubt * b_tested_ > target_);
  }

  /// A singular or indefinite preconditioner can make its "norm" of a large residual vanish.
  bool passes() const {
    const bool is_norm = norm_ == Norm::natural ? now_.definite : now_.tested > 0;
    return now_.two_norm == 0 || (now_.tested <= target_ && is_norm);
  }

  /// A nearly singular preconditioner can also shrink a large residual. A sound one leaves at most what an
  /// error in x of the tolerance would; this is the 2-norm over ten times that. A diagonal one only weighs
  /// rows.
  CONJURE_COLD double hidden_residual() {
    if (system_.preconditioner.pointwise()) return 0;
    return now_.two_norm / (10 * asked_ * greater(first_norm_, residual_.of_flipped_signs()));
  }

  void recompute() {
    residual_.recompute();
    share_target();
  }

  double whole_target() const {
    return std::max(greater(rtol_, relative_tolerance<T>(settings_)) * whole_b_norm_, atol_);
  }

  /// The 2-norm of all rows must pass against all of b too, which may lower the free rows' target.
  void share_target() {
    if (system_.fixed.empty() || norm_ != Norm::unpreconditioned) return;
    const double all = whole_target();
    const double used = residual_.fixed_norm() > 0 ? residual_.fixed_norm() / all : 0;
    fixed_rows_miss_ = !(used < 1);
    target_ = std::min(asked_ * b_tested_, fixed_rows_miss_ ? all : all * std::sqrt(1 - used * used));
  }

  /// Runs the method down to `goal`.
  CONJURE_COLD Progress run_method(double goal, Index last_iteration) {
    const double scale = residual_.scale();
    const double unit = unit_scale(now_.tested);
    const auto squared = [&](double norm) { return norm * unit * (norm * unit); };
    const Progress progress{
        result_.iterations, last_iteration,         squared(goal),           squared(ceiling_), norm_,
        unit / now_.scale,  1 / scale / now_.scale, settings_.min_iterations};
    Restart<T> restart{progress,
                       x_,
                       now_.rz,
                       b_,
                       now_.two_norm / b_norm_,
                       now_.two_norm * now_.scale,
                       {},
                       breakdowns_,
                       std::exchange(company_, {})};
    restart.demand_halving(patience_ == 0 && method_.needs_symmetry() ? symmetry_.patience() : patience_,
                           squared(now_.tested));
    if (settings_.monitor || settings_.history) {
      restart.listener = [&](Index iteration, double norm) {
        report(iteration, for_caller(std::sqrt(norm) / unit));
      };
    }
    const Progress end = method_.run(restart);
    result_.iterations = end.iteration;
    return end;
  }

  /// Other causes for which a method's residual falls and the true one does not, if that is still large.
  CONJURE_COLD std::string beyond_rounding() const {
    if (met_rounding_) return {};
    return text(
        "the residual stagnated while the one that ", method_.name(),
        " tracks fell: the matrix is singular or too ill-conditioned for this precision",
        system_.preconditioner.passes() ? "" : ", or the preconditioner varies, which only fgmres allows");
  }

  Ending rounding_exceeds_b() {
    rounding_exceeds_b_ = true;
    return {Reason::diverged_stagnated};
  }

  /// In a norm that does not depend on the preconditioner.
  double digits_gained() const {
    if (!(now_.two_norm > 0)) return -std::log10(epsilon);
    return std::log10(norm_ == Norm::one ? result_.initial_residual_norm / result_.residual_norm
                                         : guess_norm_ / now_.two_norm);
  }

  double for_caller(double norm) const { return norm / residual_.scale() / settings_.residual_scale; }

  void report(Index iteration, double norm) {
    if (settings_.history) result_.history.push_back(norm);
    if (settings_.monitor) settings_.monitor(iteration, norm);
  }

  void describe_x() {
    result_.residual_norm = for_caller(now_.tested);
    result_.inconsistency = residual_.inconsistency();
    result_.relative_residual = std::hypot(now_.two_norm, residual_.fixed_norm()) / whole_b_norm_;
  }

  /// Writes the message, and goes back to the guess if x is far worse.
  CONJURE_COLD void fail_with(const Ending& ending) {
    const bool broken = ending.reason == Reason::diverged_nanorinf;
    if (broken)
      result_.message = place_of_nan(system_, work_, residual_.preconditioned(), result_.iterations);
    const bool keeps_x = is_worth_keeping(ending.reason);
    const bool lopsided = method_.needs_symmetry() && !symmetry_.is_symmetric(work_);
    if (lopsided) {
      result_.message = asymmetry_message(method_.name(), result_);
    } else if (!broken) {
      const std::string cause = rounding_exceeds_b_    ? rounding_exceeds_b_cause
                                : ending.cause.empty() ? usual_cause(ending.reason)
                                                       : ending.cause;
      result_.message =
          text(cause, ": relative residual ", now_.two_norm / b_norm_,
               system_.fixed.empty() ? "" : " in the free rows", " after ", result_.iterations, " iterations",
               distrusted_ ? "; the preconditioner is nearly singular, so its norm hid the residual" : "",
               null_space_advice(system_, work_, b_, ending.reason));
    }
    if (keeps_x) return;
    from_guess_ && !kept_.empty() ? team_.space.copy(x_, kept_.data(), kept_.bytes()) : zero_x();
    recompute();
    describe_x();
    result_.message += "; x is back at the guess";
  }

  /// A solve that has no room for the copy can still go back to zero.
  void keep_guess() {
    const BookedAs booked(team_.space.ledger(), Purpose::method);
    if (kept_.empty()) attempt([&] { kept_ = {team_.space, team_.rows}; });
    if (!kept_.empty()) team_.space.copy(kept_.data(), x_, kept_.bytes());
  }

  void zero_x() { team_.space.fill_bytes(x_, 0, team_.rows * Index{sizeof(T)}); }

  const System<T, Space>& system_;
  const Team<Space>& team_;
  Method<T>& method_;
  SymmetryWatch<T, Space>& symmetry_;
  Buffer<T>& kept_;
  Workspace<T> work_;
  const T* b_;
  T* x_;
  const Settings& settings_;
  Norm norm_;
  Index limit_;  // of the iterations
  double rtol_;  // relative to b
  TrueResidual<T, Space> residual_;
  const Residual& now_;

  double whole_b_norm_ = 1;
  double b_norm_ = 1;  // of the free rows' right-hand side, like the next
  double b_tested_ = 1;
  double guess_norm_ = 1;  // the 2-norm of the first residual
  double first_norm_ = 1;  // the larger of that and b's
  double asked_ = 0;       // the target, relative to b
  double atol_ = 0;
  double target_ = 0;
  double ceiling_ = 0;
  Index patience_ = 0;
  Company company_;
  int breakdowns_ = 0;
  bool met_rounding_ = false;
  bool from_guess_ = false;
  bool distrusted_ = false;  // the target has been lowered for a hidden residual
  bool rounding_exceeds_b_ = false;
  bool fixed_rows_miss_ = false;  // rounding in them alone exceeds the tolerance
  Result result_;
};

}  // namespace conjure::detail
