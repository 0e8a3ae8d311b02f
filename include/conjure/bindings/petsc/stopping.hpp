// A KSP's stopping test as Settings, and a Result as the KSP's outcome.
#pragma once

#include <petsc/private/kspimpl.h>

#include <algorithm>
#include <optional>

#include "conjure/bindings/petsc/flags.hpp"
#include "conjure/runtime/flags/methods.hpp"
#include "conjure/solver/krylov/settings.hpp"

namespace conjure::detail::petsc {

/// Tells PETSc the norms and sides of a method, or of any. It takes the one of highest priority that the user
/// allows.
inline void offer_norms(KSP ksp, std::optional<Sides> offered) {
  const bool left = offered != Sides::right;
  const bool right = offered != Sides::none;
  const bool any_norm = !offered || offered == Sides::none;
  call(PetscMemzero(ksp->normsupporttable, sizeof ksp->normsupporttable));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, PC_LEFT, left ? 4 : 0));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_RIGHT, right ? 3 : 0));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_LEFT, any_norm ? 2 : 0));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_NATURAL, PC_LEFT, any_norm ? 2 : 0));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, PC_SYMMETRIC, offered ? 0 : 1));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, PC_LEFT, left ? 1 : 0));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, PC_RIGHT, right ? 1 : 0));
  ksp->normtype = ksp->normtype_set;  // forgets an earlier choice
  ksp->pc_side = ksp->pc_side_set;
}

/// PETSc refuses a norm that was not offered. With none, the side still decides what GMRES minimises.
inline Norm norm_of(KSP ksp) {
  KSPNormType norm = KSP_NORM_DEFAULT;
  call(KSPGetNormType(ksp, &norm));
  if (norm == KSP_NORM_NATURAL) return Norm::natural;
  return norm == KSP_NORM_UNPRECONDITIONED || ksp->pc_side == PC_RIGHT ? Norm::unpreconditioned
                                                                       : Norm::preconditioned;
}

/// Whether the program or a flag has, and so has taken the units on itself.
inline bool names_norm(KSP ksp) { return ksp->normtype_set != KSP_NORM_DEFAULT; }

/// Null if the KSP has another test.
inline const KSPConvergedDefaultCtx* default_test(KSP ksp) {
  return ksp->converged == KSPConvergedDefault ? static_cast<const KSPConvergedDefaultCtx*>(ksp->cnvP)
                                               : nullptr;
}

/// Whether it only counts its iterations, as a smoother does.
inline bool tests_nothing(KSP ksp) {
  return ksp->normtype == KSP_NORM_NONE || ksp->converged == KSPConvergedSkip;
}

/// What would need PETSc's code inside the iteration, or null.
inline const char* need_of_host(KSP ksp) {
  const KSPConvergedDefaultCtx* test = default_test(ksp);
  if (test == nullptr && ksp->converged != KSPConvergedSkip)
    return "the program has its own convergence test";
  if (test != nullptr && !is_true(ksp->guess_zero) && is_true(test->mininitialrtol))
    return "the tolerance is relative to the lesser of b and the initial residual";
  for (PetscInt k = 0; k < ksp->numbermonitors; ++k) {
    const auto is = [&](auto monitor) {
      return reinterpret_cast<void*>(ksp->monitor[k]) == reinterpret_cast<void*>(monitor);
    };
    if (!is(KSPMonitorResidual) && !is(KSPMonitorResidualShort)) return "a monitor may need each iterate";
  }
  if (ksp->err_hist != nullptr) return "the history of the error needs each iterate";
  if (ksp->chknorm >= 0) return "of -ksp_check_norm_iteration";
  if (is_true(ksp->calc_ritz)) return "Ritz pairs need the Krylov basis";
  if (ksp->pc_side == PC_SYMMETRIC) return "the preconditioner is applied on both sides";
#if PETSC_VERSION_GE(3, 19, 0)
  if (is_true(ksp->converged_neg_curve)) return "of -ksp_converged_neg_curve";
#endif
  return nullptr;
}

/// Sets what the KSP decides, and leaves the rest.
inline void read_settings(KSP ksp, Settings& settings) {
  const bool tests = !tests_nothing(ksp);
  settings.rtol = tests ? ksp->rtol : 0;
  settings.atol = tests ? ksp->abstol : 0;
  const double divtol = tests ? std::clamp<double>(ksp->divtol, 1, 1e100) : 1e100;
  const bool given = divtol != usual_divtol || option_of(object(ksp), "-ksp_divtol");
  settings.divtol = given ? std::optional(divtol) : std::nullopt;
  settings.max_iterations = ksp->max_it;
#if PETSC_VERSION_GE(3, 20, 0)
  settings.min_iterations = ksp->min_it;
#endif
  settings.relative_to_first = tests && is_true(default_test(ksp)->initialrtol);
  settings.implied_norm = norm_of(ksp);
  settings.norm = names_norm(ksp) || !tests ? settings.implied_norm : Norm::automatic;
  settings.use_guess = !is_true(ksp->guess_zero);
  settings.history = ksp->numbermonitors > 0 || ksp->res_hist != nullptr;
}

/// PETSc's monitors are collective, and gathered ranks sleep through the solve. So all ranks call them here,
/// afterwards.
inline PetscErrorCode replay(KSP ksp, const Result& result) {
  ksp->reason = KSP_CONVERGED_ITERATING;
  for (PetscInt iteration = 0; const double norm : result.history) {
    ksp->its = iteration;
    ksp->rnorm = static_cast<PetscReal>(norm);
    PetscCall(KSPLogResidualHistory(ksp, ksp->rnorm));
    PetscCall(KSPMonitor(ksp, iteration++, ksp->rnorm));
  }
  return {};
}

/// Whether only rounding can have stopped it.
inline bool is_near(const Result& result) {
  return result.reason != Reason::diverged_nanorinf && result.relative_residual < 1e-7;
}

inline void write_outcome(KSP ksp, const Result& result) {
  ksp->its = static_cast<PetscInt>(result.iterations);
  ksp->rnorm = static_cast<PetscReal>(result.residual_norm);
  const bool counted = result.reason == Reason::diverged_its;
  const bool stagnated = result.reason == Reason::diverged_stagnated;
  if (tests_nothing(ksp) ? counted || stagnated || is_near(result)
                         : counted && is_true(default_test(ksp)->convmaxits)) {
    ksp->reason = KSP_CONVERGED_ITS;
  } else if (stagnated) {
    ksp->reason = KSP_DIVERGED_BREAKDOWN;  // PETSc has no number for it
  } else {
    ksp->reason = static_cast<KSPConvergedReason>(result.reason);
  }
}

}  // namespace conjure::detail::petsc
