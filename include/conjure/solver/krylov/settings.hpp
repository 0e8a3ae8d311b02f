// What `Settings` may hold, and what of it the ranks must share.
#pragma once

#include "conjure/comm/collective/terms.hpp"
#include "conjure/solver/result.hpp"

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
  at_least(settings.divtol.value_or(1), 1, "divtol");
  if (settings.max_iterations < 0) fail("max_iterations cannot be ", settings.max_iterations);
  if (settings.min_iterations < 0) fail("min_iterations cannot be ", settings.min_iterations);
  if (!is_finite(settings.residual_scale) || settings.residual_scale <= 0)
    fail("residual_scale must be a finite number above 0, not ", settings.residual_scale);
  if (settings.implied_norm == Norm::automatic) fail("implied_norm cannot be Norm::automatic");
}

/// That the method iterates on. Never `automatic`.
inline Norm tested_norm(const Settings& settings) {
  return settings.norm == Norm::automatic ? settings.implied_norm : settings.norm;
}

inline const char* norm_name(Norm norm) {
  if (norm == Norm::automatic) return "auto";
  if (norm == Norm::natural) return "natural";
  if (norm == Norm::one) return "one";
  return norm == Norm::preconditioned ? "preconditioned" : "unpreconditioned";
}

template <class T>
CONJURE_COLD Terms terms_of(const Settings& settings) {
  return Terms()
      .add("rtol (-ksp_rtol)", relative_tolerance<T>(settings))
      .add("atol (-ksp_atol)", settings.atol)
      .add("divtol (-ksp_divtol)", settings.divtol ? text(*settings.divtol) : "the default")
      .add("max_iterations (-ksp_max_it)", settings.max_iterations)
      .add("min_iterations (-ksp_min_it)", settings.min_iterations)
      .add("accepts_limit (-ksp_converged_maxits)", settings.accepts_limit)
      .add("relative_to_first (-ksp_converged_use_initial_residual_norm)", settings.relative_to_first)
      .add("residual_scale (-ksp_residual_scale)", settings.residual_scale)
      .add("norm (-ksp_norm_type)", norm_name(settings.norm))
      .add("transpose", settings.transpose)
      .add("implied_norm", norm_name(tested_norm(settings)))
      .add("use_guess (-ksp_initial_guess_nonzero)", settings.use_guess);
}

}  // namespace conjure::detail
