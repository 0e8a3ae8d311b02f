#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conjure/core/types.hpp"

namespace conjure {

/// The norm of the residual r = b - A x that the stopping test uses, against the same norm of b.
enum class Norm : std::uint8_t {
  unpreconditioned,  // ‖r‖₂
  preconditioned,    // ‖M⁻¹r‖₂
  natural,           // √|r·M⁻¹r|
  automatic,         // `Settings::implied_norm`, and also with each row in its own units
  one,               // ‖r‖₁
};

/// Where GMRES and BiCGStab apply the preconditioner. It decides which residual they see, so
/// `Settings::norm` or `implied_norm` must be the one named here.
enum class Side : std::uint8_t {
  right,  // A M⁻¹, and `Norm::unpreconditioned` or `Norm::one`
  left,   // M⁻¹A, and `Norm::preconditioned`
};

/// When a solve stops, and what it tells on the way.
struct Settings {
  /// Converged means ‖r‖ ≤ max(rtol ‖b‖, atol). The default is 1e-8, and 1e-5 in single precision.
  std::optional<double> rtol{};
  double atol = 0;
  /// Diverged means that ‖r‖ has grown by this factor beyond ‖b‖ and the first residual. The default is
  /// 1e4, and for BiCGStab as far as the precision allows.
  std::optional<double> divtol{};
  Index max_iterations = 100'000;
  /// Naming one leaves the units of A and b to the caller.
  Norm norm = Norm::automatic;
  /// Start from what x holds. If false, start from zero and never read x.
  bool use_guess = true;
  /// Fill `Result::history`.
  bool history = false;
  /// Called for iteration 0, 1, 2, ... in order. A GPU runs ahead and reports in batches.
  std::function<void(Index iteration, double residual_norm)> monitor{};
  /// What the method itself tests under `Norm::automatic`.
  Norm implied_norm = Norm::unpreconditioned;
  /// rtol is relative to the residual of the guess, and not to b.
  bool relative_to_first = false;
  /// Norms are divided by this before they are compared with atol, or reported.
  double residual_scale = 1;
  /// No solve converges sooner, unless there is nothing left to gain.
  Index min_iterations = 0;
  /// A solve that reaches max_iterations counts as converged, with a reason of its own.
  bool accepts_limit = false;
  /// Solve Aᵀx = b, with the transpose of the same preconditioner. Only a `Solver` can.
  bool transpose = false;
};

/// Why a solve ended. The numbers are PETSc's, which has none for stagnation.
enum class Reason : std::int8_t {
  converged_rtol = 2,
  converged_atol = 3,
  converged_its = 4,
  diverged_its = -3,
  diverged_dtol = -4,
  diverged_breakdown = -5,
  diverged_indefinite_pc = -8,
  diverged_nanorinf = -9,
  diverged_indefinite_mat = -10,
  diverged_stagnated = -100,
};

/// The name in PETSc's spelling, such as "CONVERGED_RTOL".
inline std::string to_string(Reason reason) {
  switch (reason) {
    case Reason::converged_rtol:
      return "CONVERGED_RTOL";
    case Reason::converged_atol:
      return "CONVERGED_ATOL";
    case Reason::converged_its:
      return "CONVERGED_ITS";
    case Reason::diverged_its:
      return "DIVERGED_ITS";
    case Reason::diverged_dtol:
      return "DIVERGED_DTOL";
    case Reason::diverged_breakdown:
      return "DIVERGED_BREAKDOWN";
    case Reason::diverged_indefinite_pc:
      return "DIVERGED_INDEFINITE_PC";
    case Reason::diverged_nanorinf:
      return "DIVERGED_NANORINF";
    case Reason::diverged_indefinite_mat:
      return "DIVERGED_INDEFINITE_MAT";
    case Reason::diverged_stagnated:
      return "DIVERGED_STAGNATED";
  }
  return "UNKNOWN";
}

/// Describes the x that the solve left. Both residuals are recomputed from that x.
struct Result {
  bool converged = false;
  Reason reason = Reason::diverged_its;
  Index iterations = 0;
  /// In the norm that was tested.
  double residual_norm = 0;
  /// ‖b - A x‖₂ / ‖b‖₂, both without their part in a given null space.
  double relative_residual = 0;
  /// Empty if converged; otherwise one line on the likely cause.
  std::string message{};
  /// The method's own residual norm at iteration 0, 1, 2, ...
  std::vector<double> history{};
  /// The share of ‖b‖₂ that lies in a given null space, where no x can match it.
  double inconsistency = 0;
  /// Like `residual_norm`, for the guess.
  double initial_residual_norm = 0;
};

}  // namespace conjure
