#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conjure/solver/result.hpp"

namespace conjure {
namespace detail {

inline constexpr Index max_eigenpairs = 64;

}  // namespace detail

/// An end of the spectrum, by value and not by magnitude.
enum class Which : std::uint8_t { smallest, largest };

/// Which eigenpairs to find, when to stop, and what to tell on the way.
struct EigenSettings {
  /// At most 64.
  Index count = 1;
  Which which = Which::smallest;
  /// Converged means ‖A x - λ B x‖₂ ≤ tolerance |λ| ‖B x‖₂ for each pair, or that λ and its residual are both
  /// zero to rounding. The default is 1e-6, and 1e-3 in single precision.
  std::optional<double> tolerance{};
  Index max_iterations = 100'000;
  /// Start from what the vectors hold. If false, start from seeded random ones and never read them.
  bool use_guess = false;
  /// Called for iteration 0, 1, 2, ... in order, with the method's own estimates.
  std::function<void(Index iteration, const std::vector<double>& eigenvalues,
                     const std::vector<double>& residuals)>
      monitor{};
  /// Find the eigenvalues nearest to this, in place of an end, through the direct solver. Only a `Solver`
  /// can.
  std::optional<double> target{};
};

/// Describes the vectors that the solve left. Eigenvalues and residuals are recomputed from them.
struct EigenResult {
  bool converged = false;
  /// `converged_atol` if an eigenvalue was accepted as zero.
  Reason reason = Reason::diverged_its;
  Index iterations = 0;
  /// From the wanted end inwards, or from the target outwards.
  std::vector<double> eigenvalues{};
  /// ‖A x - λ B x‖₂ / ‖B x‖₂ of each pair. Without B, an eigenvalue of A lies within this distance of λ.
  std::vector<double> residuals{};
  /// Empty if converged; otherwise one line on the likely cause.
  std::string message{};
};

}  // namespace conjure
