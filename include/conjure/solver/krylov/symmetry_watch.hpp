// CG may wander for ever on a matrix that is not symmetric, and may also converge. The probe that tells costs
// a few iterations and needs the method's vectors, so this decides when it runs.
#pragma once

#include <cmath>
#include <optional>

#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

template <class T, class Space>
class SymmetryWatch {
 public:
  explicit SymmetryWatch(const System<T, Space>& system) : system_(system) {}

  /// The matrix has new values.
  void forget() { asymmetry_.reset(); }

  /// It overwrites the workspace, unless the answer is known.
  bool is_symmetric(const Workspace<T>& work) {
    if (!asymmetry_) asymmetry_ = system_.asymmetry(work);
    return !(*asymmetry_ > rounding_of_matrix<T>());
  }

  /// Probes now if the solve is likely to be long, by the last one or by the weakness of the preconditioner.
  void before_solve(const Workspace<T>& work, Index max_iterations) {
    if (!system_.matrix.own_kernels()) forget();
    const bool likely_long = last_iterations_ ? *last_iterations_ >= unprobed / 4
                                              : system_.preconditioner.passes().value_or(1) < 32;
    if (likely_long && max_iterations > 2 * unprobed) is_symmetric(work);
  }

  void after_solve(Index iterations) { last_iterations_ = iterations; }

  /// The iteration at which a solve that has not been probed stops for it.
  Index pause(Index max_iterations) const {
    return asymmetry_ || max_iterations <= 2 * unprobed ? max_iterations : unprobed;
  }

  /// The iterations in which the residual must halve, or 0 for any number. CG copes with a little asymmetry.
  Index patience() const {
    const auto across = static_cast<Index>(2 * std::sqrt(static_cast<double>(system_.team.global_rows)));
    if (!(asymmetry_.value_or(0) > 1e-4)) return 0;
    return greater<Index>(400, across) * static_cast<Index>(std::ceil(0.01 / *asymmetry_));
  }

 private:
  static constexpr Index unprobed = 1000;

  const System<T, Space>& system_;
  std::optional<double> asymmetry_;
  std::optional<Index> last_iterations_;
};

}  // namespace conjure::detail
