// The default stopping test, around the outer loop. A few heavy rows can fill ‖b‖, and so leave the rest of x
// untested; `ScaledResidual` shows that. Iterative refinement then solves for a correction, in a norm that
// does not depend on the units: the natural one for a symmetric method, and otherwise that of the
// equilibrated rows.
#pragma once

#include <algorithm>
#include <limits>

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

  /// Until either's `update`.
  void share_fields(const RefinedSolves& other) { scaled_.share_fields(other.scaled_); }

  /// After the method has been planned for new values.
  CONJURE_COLD void update() {
    symmetry_.forget();
    scaled_.forget();
    scaled_.allocate();
  }

  /// Uneven rows would stall a method as they are, so the first solve is then a correction too.
  CONJURE_COLD bool corrects_at_once(const Settings& settings) const {
    if (settings.norm != Norm::automatic || !equilibrates(settings) || settings.max_iterations == 0)
      return false;
    const bool has_factors = system_.preconditioner.is_exact() && owner_.preconditioning_matrix() == nullptr;
    if (!system_.matrix.own_kernels() || has_factors) return false;
    const DiagonalSurvey diagonal = diagonal_survey_of(system_.matrix, method_.workspace().z);
    return diagonal.has_zeros || diagonal.is_uneven();
  }

  CONJURE_COLD Outcome solve(const T* b, T* x, const Settings& settings, Allowance allowance) {
    allowance_ = std::move(allowance);
    Refinement run(b, x, settings, equilibrates(settings));
    settings.norm == Norm::automatic ? solve_in_any_units(run) : iterate(run);
    run.last.result = run.joined.finish(std::move(run.last.result));
    run.last.digits = run.digits;
    return std::move(run.last);
  }

 private:
  using Norms = typename ScaledResidual<T, Space>::Norms;
  static constexpr int most_corrections = 12;

  /// Where one solve stands.
  struct Refinement {
    const T* b;
    T* x;
    const Settings& settings;
    bool equilibrates;
    JoinedSolves joined;
    Outcome last;                  // on the caller's system
    bool only_measured = false;    // it had no iterations
    bool plain_is_left = false;    // the rows as they are have yet to be tried
    std::optional<Result> failed;  // a correction
    int corrections = 0;
    double shortfall_before = unbounded;  // the last correction
    double digits = 0;

    Refinement(const T* rhs, T* solution, const Settings& given, bool by_rows)
        : b(rhs), x(solution), settings(given), equilibrates(by_rows), joined(given) {}

    void add(const Outcome& part) {
      joined.add(part);
      digits += greater(part.digits, 0.0);
    }

    double rtol() const { return joined.rtol(); }
  };

  bool equilibrates(const Settings& settings) const {
    return !method_.needs_symmetry() && is_plain(tested_norm(settings));
  }

  CONJURE_COLD void solve_in_any_units(Refinement& run) {
    scaled_.begin_solve();
    const bool at_once = corrects_at_once(run.settings);
    // A restarted method can stall in one norm and not in another. With patience, another attempt is waiting.
    run.plain_is_left = at_once && allowance_.patience == 0;
    iterate(run, at_once);
    while (const std::optional<Norms> norms = failing_norms(run)) {
      if (!improve(run, *norms)) break;
    }
  }

  /// The outer loop on the caller's system, with the iterations that are left, or with none.
  void iterate(Refinement& run, bool only_measures = false) {
    run.only_measured = only_measures;
    run.last = verified(run.b, run.x, run.joined.next(only_measures ? 0 : run.settings.max_iterations));
    run.add(run.last);
  }

  /// Empty if the last outcome stands: it has passed both tests, or the outer loop has failed.
  CONJURE_COLD std::optional<Norms> failing_norms(const Refinement& run) {
    const Reason reason = run.last.result.reason;
    const bool passed = reason == Reason::converged_rtol;
    if (!passed && (!run.only_measured || reason != Reason::diverged_its)) return std::nullopt;
    const Workspace<T> work = method_.workspace();
    if (!passed) {
      system_.residual(run.b, run.x, run.last.scale, work.r);
      system_.keep_in_range(work.r);
    } else if (scaled_.by_components(run.b, run.x, work, run.last.scale).pass(run.rtol())) {
      return std::nullopt;
    }
    const Norms norms = scaled_.by_fields(run.b, run.x, work, run.last.scale);
    if (passed && norms.pass(run.rtol())) return std::nullopt;
    return norms;
  }

  /// Takes the next step. False if none is left, and the solve has failed.
  CONJURE_COLD bool improve(Refinement& run, const Norms& norms) {
    const bool at_limit = run.joined.iterations_left() == 0;
    const bool spent = run.failed || run.corrections == most_corrections || at_limit;
    if (run.failed && std::exchange(run.plain_is_left, false)) {
      run.failed.reset();
      iterate(run);
    } else if (norms.pass(run.rtol()) && (spent || run.last.shortfall > 0.7 * run.shortfall_before)) {
      iterate(run);  // what is left is the outer loop's to gain, or to explain
    } else if (spent) {
      if (at_limit && run.settings.accepts_limit) {
        run.last.result.reason = Reason::converged_its;
      } else {
        fail_with(run.last, run.failed, at_limit, greater(norms.residual / norms.b, norms.steps));
      }
      return false;
    } else {
      refine(run, norms);
    }
    return true;
  }

  /// Adds a correction to x, and measures what is left.
  CONJURE_COLD void refine(Refinement& run, const Norms& norms) {
    run.shortfall_before = run.last.shortfall;
    const double before = greater(run.last.result.relative_residual, 1.0);
    Settings next = run.joined.next(run.settings.max_iterations, true);
    next.rtol = std::clamp(0.5 / greater(norms.excess(run.rtol()), run.last.shortfall),
                           lesser(run.rtol() / 2, 0.1), 0.1);
    const Outcome correction = correct(run.b, run.x, run.last.scale, next, run.equilibrates);
    run.add(correction);
    if (!correction.result.converged && !correction.met_rounding) run.failed = correction.result;
    run.corrections = correction.result.iterations > 0 ? run.corrections + 1 : most_corrections;
    iterate(run, true);
    // Where b is inconsistent, the light rows can gain at any cost to the heavy ones.
    if (correction.result.converged || run.last.result.relative_residual <= 10 * before) return;
    run.failed = correction.result;
    system_.team.run(ScaledDifference<T>{run.x, 1, run.x, step(), -1});
    iterate(run, true);
  }

  Outcome verified(const T* b, T* x, const Settings& settings) {
    Allowance allowance = allowance_;
    allowance_.company = {};  // a correction's system may be another
    return VerifiedSolve(system_, method_, symmetry_, guess_, b, x, settings).run(std::move(allowance));
  }

  /// From the residual and the rows' sizes that `by_fields` has left in the workspace.
  CONJURE_COLD Outcome correct(const T* b, T* x, double scale, Settings settings, bool by_rows) {
    const Team<Space>& team = system_.team;
    const Workspace<T> work = method_.workspace();
    const Index vectors = by_rows ? 4 : 2;
    team.comm.agree([&] {
      const BookedAs booked(team.space.ledger(), Purpose::method);
      if (memory_.size() < vectors * team.rows) memory_ = filled<T>(team.space, vectors * team.rows, 0);
    });
    T* const rhs = memory_.data();
    settings.atol = 0;
    settings.use_guess = false;
    settings.norm = method_.needs_symmetry() ? Norm::natural : tested_norm(settings);
    Outcome outcome;
    if (by_rows) {
      T* const sizes = step() + team.rows;
      team.space.for_each(team.rows, TakeRowSizes<T>{work.spare, scale, sizes});
      team.run(Divide<T>{{{1, sizes}, work.r}, rhs});
      owner_.stand_in(equilibrated(system_, sizes, sizes + team.rows), [&] {
        team.comm.agree([&] { method_.plan(); });
        outcome = verified(rhs, step(), settings);
      });
      team.comm.agree([&] { method_.plan(); });
    } else {
      scaled_.by_components(b, x, work, scale);
      team.space.for_each(team.rows, BeyondRounding<T>{work.r, work.spare, scale, rhs});
      outcome = verified(rhs, step(), settings);
    }
    team.run(ScaledDifference<T>{step(), -1 / scale, step()});
    team.run(ScaledDifference<T>{x, 1, x, step()});
    return outcome;
  }

  /// Minus the last correction.
  T* step() const { return memory_.data() + system_.team.rows; }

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
  Buffer<T> guess_;
  Buffer<T> memory_;  // of the corrections, from the first on
};

}  // namespace conjure::detail
