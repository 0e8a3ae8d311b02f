// What is checked before LOBPCG runs: the settings, B, and symmetry.
#pragma once

#include <optional>
#include <utility>

#include "conjure/solver/eigen/lobpcg_run.hpp"

namespace conjure::detail {

inline void check_eigenpair_count(Index count) {
  if (count < 1 || count > max_eigenpairs)
    fail("the number of eigenpairs must be from 1 to ", max_eigenpairs, ", not ", count);
}

/// LOBPCG bound to a system, which it borrows, and whose owner keeps it current. Calls are
/// collective, and throw on all ranks or none.
template <class T, class Space>
class EigenSolver {
 public:
  explicit EigenSolver(const System<T, Space>& system) : system_(system) {}

  CONJURE_COLD void set_mass(const AnyOperator<T, Space>& b) {
    check_same_rows(system_.matrix, b, "B");
    mass_.emplace(b);
    checked_version_.reset();
  }

  CONJURE_COLD EigenResult solve(View<T> vectors, const EigenSettings& settings);

 private:
  using Run = LobpcgRun<T, Space>;

  void check(View<T> vectors, const EigenSettings& settings) const {
    const Team<Space>& team = system_.team;
    const int nulls = Run::null_vectors(system_);
    check_eigenpair_count(settings.count);
    if (settings.count > team.global_rows - nulls) {
      fail("cannot find ", settings.count, " eigenpairs: the matrix has only ", team.global_rows - nulls,
           nulls > 0 ? " outside its null space" : "");
    }
    if (const double tolerance = settings.tolerance.value_or(0);
        !is_finite(tolerance) || tolerance < 0 || tolerance >= 1)
      fail("the eigenvalue tolerance must be at least 0 and below 1, not ", tolerance);
    if (settings.max_iterations < 0) fail("the iteration limit cannot be ", settings.max_iterations);
    check_vector(team.space, vectors, settings.count * team.rows, "the array of eigenvectors");
  }

  /// A solve need not come upon a negative direction of B, so a few iterations on B itself look for one.
  CONJURE_COLD void check_mass() {
    const EigenResult least = run(*mass_, nullptr, "B", nullptr, {.tolerance = 1e-2, .max_iterations = 30});
    if (least.reason == Reason::diverged_nanorinf) fail("B gives NaN or Inf");
    if (least.eigenvalues[0] <= 0 || least.reason == Reason::converged_atol)
      fail("B is not positive definite: it has an eigenvalue of ", least.eigenvalues[0], " or less");
    checked_version_ = mass_->matrix.version();
  }

  CONJURE_COLD static EigenResult run(const System<T, Space>& system, const AnyOperator<T, Space>* mass,
                                      const char* name, T* vectors, const EigenSettings& settings) {
    std::optional<Run> own;
    system.team.comm.agree([&] { own.emplace(system, mass, settings); });
    if (!system.looks_symmetric(own->workspace()))
      fail(name, " is not symmetric, which LOBPCG needs (is only one triangle stored?)");
    return own->run(vectors);
  }

  const System<T, Space>& system_;
  std::optional<System<T, Space>> mass_;
  std::optional<Index> checked_version_;
};

template <class T, class Space>
EigenResult EigenSolver<T, Space>::solve(View<T> vectors, const EigenSettings& settings) {
  const Team<Space>& team = system_.team;
  team.comm.agree([&] { check(vectors, settings); });
  for (Index k = 0; settings.use_guess && k < settings.count; ++k)
    system_.check_finite(vectors.data() + k * team.rows, text("starting vector ", k).c_str());
  if (mass_ && (checked_version_ != mass_->matrix.version() || !mass_->matrix.own_kernels())) check_mass();
  return run(system_, mass_ ? &mass_->matrix : nullptr, "the matrix", vectors.data(), settings);
}

}  // namespace conjure::detail
