// What is checked before LOBPCG runs: the settings, B, and symmetry.
#pragma once

#include <iomanip>
#include <optional>

#include "conjure/solver/eigen/lobpcg_run.hpp"

namespace conjure::detail {

inline void check_eigenpair_count(Index count) {
  if (count < 1 || count > max_eigenpairs)
    fail("the number of eigenpairs must be from 1 to ", max_eigenpairs, ", not ", count);
}

template <class T>
struct IsZero {
  const T* values;
  CONJURE_HD bool operator()(Index i) const { return values[i] == 0; }
};

template <class T>
CONJURE_COLD Terms terms_of(const EigenSettings& settings) {
  return Terms()
      .add("the number of eigenpairs (-eps_nev)", settings.count)
      .add("the end of the spectrum", settings.which == Which::smallest ? "smallest" : "largest")
      .add("the target (-eps_target)",
           settings.target ? text(std::setprecision(17), *settings.target) : "none")
      .add("the tolerance (-eps_tol)", eigen_tolerance<T>(settings))
      .add("max_iterations (-eps_max_it)", settings.max_iterations)
      .add("use_guess", settings.use_guess);
}

/// Collective.
template <class T, class Space>
CONJURE_COLD void check_eigenproblem(const System<T, Space>& system, bool has_mass, View<T> vectors,
                                     const EigenSettings& settings) {
  const Team<Space>& team = system.team;
  team.comm.agree([&] {
    const int nulls = LobpcgRun<T, Space>::null_vectors(system);
    check_eigenpair_count(settings.count);
    if (settings.count > team.global_rows - nulls) {
      fail("cannot find ", settings.count, " eigenpairs: the matrix has only ", team.global_rows - nulls,
           nulls > 0 ? " outside its null space" : "");
    }
    if (const double tolerance = settings.tolerance.value_or(0);
        !is_finite(tolerance) || tolerance < 0 || tolerance >= 1)
      fail("the eigenvalue tolerance must be at least 0 and below 1, not ", tolerance);
    if (settings.max_iterations < 0) fail("the iteration limit cannot be ", settings.max_iterations);
    if (!is_finite(settings.target.value_or(0))) fail("the target cannot be ", *settings.target);
    if (settings.target && settings.which == Which::largest)
      fail("give either a target or the largest eigenvalues");
    check_vector(team.space, vectors, settings.count * team.rows, "the array of eigenvectors");
    if (team.comm.size() > 1) terms_of<T>(settings).add("having B", has_mass).check(team.comm);
  });
  for (Index k = 0; settings.use_guess && k < settings.count; ++k)
    system.check_finite(vectors.data() + k * team.rows, text("starting vector ", k).c_str());
}

/// LOBPCG bound to a system, which it borrows, and whose owner keeps it current. Calls are
/// collective, and throw on all ranks or none.
template <class T, class Space>
class EigenSolver {
 public:
  explicit EigenSolver(const System<T, Space>& system) : system_(system) {}

  CONJURE_COLD void set_mass(const AnyOperator<T, Space>& b, const Relaxation<T>& relax = {}) {
    check_same_rows(system_.matrix, b, "B");
    mass_.emplace(b).relax = relax;
    checked_version_.reset();
  }

  CONJURE_COLD EigenResult solve(View<T> vectors, const EigenSettings& settings);

 private:
  using Run = LobpcgRun<T, Space>;

  /// A solve need not come upon a negative or null direction of B, so a few iterations on B itself look for
  /// one.
  CONJURE_COLD void check_mass() {
    const Team<Space>& team = mass_->team;
    const EigenResult least = run({*mass_, {}, 1}, "B", nullptr, {1, Which::smallest, 1e-2, 30});
    if (least.reason == Reason::diverged_nanorinf) fail("B gives NaN or Inf");
    double typical = 0;
    bool massless = false;
    with_workspace([&](const Workspace<T>& work) {
      mass_->randomise(work.r, 1);
      typical = mass_->gain(work.r, work.z);
      if (!mass_->matrix.model().has_diagonal) return;
      mass_->matrix.model().diagonal(work.r);
      massless = first_where(team.space, team.rows, IsZero<T>{work.r}) < team.rows;
    });
    const bool zero = least.reason == Reason::converged_atol ||
                      magnitude(least.eigenvalues[0]) <= rounding_of_matrix<T>() * typical;
    if (typical == 0 || (least.eigenvalues[0] < 0 && !zero))
      fail("B is not positive definite: it has an eigenvalue of ", least.eigenvalues[0], " or less");
    mass_is_singular_ = team.comm.any(massless) || zero;
    checked_version_ = mass_->matrix.version();
  }

  void with_workspace(const auto& work) const {
    const Team<Space>& team = system_.team;
    Buffer<T> room;
    team.comm.agree([&] { room = {team.space, 3 * team.rows}; });
    team.comm.agree([&] { work(Workspace<T>::in(room)); });
  }

  CONJURE_COLD static EigenResult run(const Eigenproblem<T, Space>& problem, const char* name, T* vectors,
                                      const EigenSettings& settings) {
    std::optional<Run> lobpcg;
    problem.system.team.comm.agree([&] { lobpcg.emplace(problem, settings); });
    if (!problem.system.looks_symmetric(lobpcg->workspace()))
      fail(name, " is not symmetric, which LOBPCG needs (is only one triangle stored?)");
    return lobpcg->run(vectors);
  }

  const System<T, Space>& system_;
  std::optional<System<T, Space>> mass_;
  std::optional<Index> checked_version_;
  bool mass_is_singular_ = false;
};

template <class T, class Space>
EigenResult EigenSolver<T, Space>::solve(View<T> vectors, const EigenSettings& settings) {
  check_eigenproblem(system_, mass_.has_value(), vectors, settings);
  if (settings.target) fail("LOBPCG finds an end of the spectrum: for a target, call a Solver's eigenpairs");
  if (mass_ && (checked_version_ != mass_->matrix.version() || !mass_->matrix.own_kernels())) check_mass();
  Eigenproblem<T, Space> problem{system_, mass_, settings.which == Which::smallest ? 1.0 : -1.0};
  if (!system_.fixed.empty() || mass_is_singular_) {
    with_workspace([&](const Workspace<T>& work) {
      problem.decide_on_fixed_rows(settings.count + Run::null_vectors(system_), work);
      if (mass_is_singular_) problem.blend_mass(work);
    });
  }
  return run(problem, "the matrix", vectors.data(), settings);
}

}  // namespace conjure::detail
