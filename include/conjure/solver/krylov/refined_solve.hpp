// The default stopping test, around the outer loop. A few heavy rows can fill ‖b‖, and so leave the rest of x
// untested; `ScaledResidual` shows that. Iterative refinement then solves for a correction, in a norm that
// does not depend on the units: the natural one for a symmetric method, and otherwise that of the
// equilibrated rows.
#pragma once

#include <algorithm>
#include <limits>
#include <string>

#include "conjure/matrix/analysis/diagonal_survey.hpp"
#include "conjure/solver/krylov/equilibrated.hpp"
#include "conjure/solver/krylov/joined_solves.hpp"
#include "conjure/solver/krylov/scaled_residual.hpp"
#include "conjure/solver/krylov/verified_solve.hpp"
#include "conjure/solver/system/system_owner.hpp"

namespace conjure::detail {

/// The rows' sizes in the residual's scale, as numbers that can divide.
template <class T>
struct TakeRowSizes {
  static constexpr double least = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  const T* size;
  double scale;
  T* out;

  CONJURE_HD void operator()(Index i) const {
    out[i] = static_cast<T>(size[i] > 0 ? lesser(greater(size[i] * scale, least), 1 / least) : 1);
  }
};

/// The residual without the rows that are down to rounding. In heavy ones, that could outweigh all others.
template <class T>
struct BeyondRounding {
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();
  const T* r;
  const T* size;
  double scale;
  T* out;

  CONJURE_HD void operator()(Index i) const {
    out[i] = magnitude(r[i]) > epsilon * (size[i] * scale) ? r[i] : 0;
  }
};

/// It borrows the owner and the method, which must be planned. Its calls are collective.
template <class T, class Space>
class RefinedSolves : Immovable {
 public:
  RefinedSolves(SystemOwner<T, Space>& owner, Method<T>& method)
      : owner_(owner), system_(owner.system()), method_(method), symmetry_(system_), scaled_(system_) {}

  SymmetryWatch<T, Space>& symmetry() { return symmetry_; }

  /// After the method has been planned for new values.
  CONJURE_COLD void update() {
    symmetry_.forget();
    scaled_.forget();
    scaled_.allocate();
    uneven_ = false;
    if (method_.needs_symmetry() || !system_.matrix.own_kernels()) return;
    const DiagonalSurvey diagonal = diagonal_survey_of(system_.matrix, method_.workspace().z);
    uneven_ = diagonal.has_zeros || diagonal.is_uneven();
  }

  CONJURE_COLD Outcome solve(const T* b, T* x, const Settings& settings, Allowance allowance) {
    allowance_ = allowance;
    if (settings.norm != Norm::automatic) return verified(b, x, settings);
    constexpr int most_corrections = 12;
    const double rtol = relative_tolerance<T>(settings);
    const bool equilibrates = !method_.needs_symmetry() && tested_norm(settings) == Norm::unpreconditioned;
    JoinedSolves joined(settings);
    Outcome last;
    double digits = 0;
    const auto go_on = [&](Index most_iterations) {
      last = verified(b, x, joined.next(most_iterations));
      joined.add(last.result);
      digits += greater(last.digits, 0.0);
    };
    const auto finish = [&] {
      last.result = joined.finish(std::move(last.result));
      last.digits = digits;
      return std::move(last);
    };

    scaled_.begin_solve();
    bool only_measured = equilibrates && uneven_ && settings.max_iterations > 0;
    go_on(only_measured ? 0 : settings.max_iterations);
    // A restarted method can stall in one norm and not in another. With patience, another attempt is waiting.
    bool plain_is_left = only_measured && allowance.patience == 0;
    std::optional<Result> failed;  // a correction
    double shortfall_before = unbounded;
    for (int corrections = 0;;) {
      const Reason reason = last.result.reason;
      const bool passed = reason == Reason::converged_rtol;
      if (!passed && (!only_measured || reason != Reason::diverged_its)) return finish();
      const Workspace<T> work = method_.workspace();
      if (!passed) write_residual(b, x, last.scale);
      if (passed && scaled_.by_components(b, x, work, last.scale).pass(rtol)) return finish();
      const auto norms = scaled_.by_fields(b, x, work, last.scale);
      if (passed && norms.pass(rtol)) return finish();

      const bool spent = failed || corrections == most_corrections || joined.iterations_left() == 0;
      const bool tries_plain = failed && std::exchange(plain_is_left, false);
      if (tries_plain) failed.reset();
      if (tries_plain || (norms.pass(rtol) && (spent || last.shortfall > 0.7 * shortfall_before))) {
        only_measured = false;  // what is left is the outer loop's to gain, or to explain
        go_on(settings.max_iterations);
        continue;
      }
      if (spent) {
        fail_with(last, failed, joined.iterations_left() == 0,
                  greater(norms.residual / norms.b, norms.steps));
        return finish();
      }
      shortfall_before = last.shortfall;
      Settings own = joined.next(settings.max_iterations, true);
      own.rtol = std::clamp(0.5 / greater(norms.excess(rtol), last.shortfall), lesser(rtol / 2, 0.1), 0.1);
      const Outcome correction = correct(b, x, last.scale, own, equilibrates);
      joined.add(correction.result);
      if (!correction.result.converged && !correction.met_rounding) failed = correction.result;
      corrections = correction.result.iterations > 0 ? corrections + 1 : most_corrections;
      only_measured = true;
      digits += greater(correction.digits, 0.0);
      go_on(0);
    }
  }

 private:
  Outcome verified(const T* b, T* x, const Settings& settings) {
    return VerifiedSolve(system_, method_, symmetry_, guess_, b, x, settings).run(allowance_);
  }

  void write_residual(const T* b, const T* x, double scale) const {
    T* const r = method_.workspace().r;
    system_.residual(b, x, scale, r);
    system_.keep_in_range(r);
  }

  /// From the residual and the rows' sizes that `by_fields` has left in the workspace.
  CONJURE_COLD Outcome correct(const T* b, T* x, double scale, Settings settings, bool equilibrates) {
    const Team<Space>& team = system_.team;
    const Workspace<T> work = method_.workspace();
    const Index vectors = equilibrates ? 4 : 2;
    team.comm.agree([&] {
      const BookedAs booked(team.space.ledger(), Purpose::method);
      if (memory_.size() < vectors * team.rows) memory_ = filled<T>(team.space, vectors * team.rows, 0);
    });
    T* const rhs = memory_.data();
    T* const step = rhs + team.rows;
    settings.atol = 0;
    settings.use_guess = false;
    settings.norm = method_.needs_symmetry() ? Norm::natural : tested_norm(settings);
    Outcome outcome;
    if (equilibrates) {
      T* const sizes = step + team.rows;
      team.space.for_each(team.rows, TakeRowSizes<T>{work.spare, scale, sizes});
      team.run(ByRowSize<T>{work.r, sizes, rhs, true});
      owner_.stand_in(equilibrated(system_, sizes, sizes + team.rows), [&] {
        team.comm.agree([&] { method_.plan(); });
        outcome = verified(rhs, step, settings);
      });
      team.comm.agree([&] { method_.plan(); });
    } else {
      scaled_.by_components(b, x, work, scale);
      team.space.for_each(team.rows, BeyondRounding<T>{work.r, work.spare, scale, rhs});
      outcome = verified(rhs, step, settings);
    }
    team.run(ScaledDifference<T>{step, -1 / scale, step});
    team.run(ScaledDifference<T>{x, 1, x, step});
    return outcome;
  }

  CONJURE_COLD static void fail_with(Outcome& last, const std::optional<Result>& correction, bool at_limit,
                                     double scaled_residual) {
    Result& result = last.result;
    result.converged = last.met_rounding = false;
    result.reason = at_limit     ? Reason::diverged_its
                    : correction ? correction->reason
                                 : Reason::diverged_stagnated;
    result.message = text("the relative residual is ", result.relative_residual, ", and ", scaled_residual,
                          " with each row in its own units; in solving for those, ",
                          correction ? correction->message : usual_cause(result.reason));
  }

  SystemOwner<T, Space>& owner_;
  const System<T, Space>& system_;
  Method<T>& method_;
  SymmetryWatch<T, Space> symmetry_;
  ScaledResidual<T, Space> scaled_;
  Allowance allowance_;  // of this solve
  bool uneven_ = false;  // rows as they are would stall a method, so the first solve is a correction too
  Buffer<T> guess_;
  Buffer<T> memory_;  // of the corrections, from the first on
};

}  // namespace conjure::detail
