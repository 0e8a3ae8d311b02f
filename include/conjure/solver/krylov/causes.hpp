// The words for a solve that has failed.
#pragma once

#include <string>

#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

inline constexpr const char* rounding_exceeds_b_cause =
    "x grew until the rounding in b - A x was as large as b, so the matrix is singular to this precision";
inline constexpr const char* fixed_rows_cause =
    "rounding in the rows that fix a value leaves more than the tolerance; give one that is relative to b";

CONJURE_COLD inline const char* usual_cause(Reason reason) {
  switch (reason) {
    case Reason::diverged_its:
      return "the iteration limit was reached";
    case Reason::diverged_dtol:
      return "the residual grew past the divergence tolerance, as it does when the matrix is indefinite, or "
             "singular";
    case Reason::diverged_indefinite_pc:
      return "the preconditioner is not definite, as when the matrix is indefinite or its diagonal has both "
             "signs";
    case Reason::diverged_indefinite_mat:
      return "the matrix is indefinite, or singular";
    case Reason::diverged_stagnated:
      return "the residual stagnated, because rounding in this precision allows no smaller one";
    default:
      return "the method broke down";
  }
}

CONJURE_COLD inline std::string asymmetry_message(const char* method, const Result& result) {
  return text("the matrix is not symmetric, which ", method,
              " needs (is only one triangle stored? if not, use gmres); ", to_string(result.reason),
              " after ", result.iterations, " iterations");
}

/// Collective. It advises only a null space that would be accepted, and overwrites the workspace.
template <class T, class Space>
CONJURE_COLD std::string null_space_advice(const System<T, Space>& system, const Workspace<T>& work,
                                           const T* b, Reason reason) {
  if (!system.transpose_shares_null_space)
    return "; the transpose has another null space, so b must lie in the matrix's range";
  if (reason == Reason::diverged_its || system.team.global_rows == 0) return {};
  if (system.null_space.has_constant()) return {};
  const std::string why = system.why_not_null(nullptr, work);
  if (!why.empty()) return why.ends_with(nearly_singular_advice) ? nearly_singular_advice : "";
  const Comparison both = compare(system.team, system.or_constant(nullptr, work.r), b);
  const double share = magnitude(both.dot) / both.first_norm / both.second_norm;
  if (share <= rounding_of_matrix<T>() || !system.looks_symmetric(work))
    return "; the matrix is singular, and its null space holds the constant vector: give that "
           "(-ksp_constant_null_space)";
  return text(
      "; b is inconsistent: the matrix sends the constant vector to zero, and no x can match the share ",
      share,
      " of b that lies along it. Make b sum to zero, or leave that part out with "
      "-ksp_constant_null_space");
}

/// Collective.
template <class T, class Space>
CONJURE_COLD std::string place_of_nan(const System<T, Space>& system, const Workspace<T>& work,
                                      bool preconditioned, Index iteration) {
  const std::string place = attempt([&] {
    system.check_finite(work.r, "the residual");
    if (preconditioned) system.check_finite(work.z, "the preconditioned residual");
  });
  return text("NaN or Inf appeared in iteration ", iteration, place.empty() ? "" : ": ", place);
}

}  // namespace conjure::detail
