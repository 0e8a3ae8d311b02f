// A KSP's stopping test as Settings, and a Result as the KSP's outcome.
#pragma once

#include <petsc/private/kspimpl.h>

#include "conjure/bindings/petsc/calls.hpp"
#include "conjure/runtime/engine/methods.hpp"
#include "conjure/solver/krylov/settings.hpp"

namespace conjure::detail::petsc {

/// Tells PETSc the method's norms and sides. It takes the one of highest priority that the user allows.
inline void offer_norms(KSP ksp, Sides offered) {
  const bool sides = offered != Sides::none;
  call(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, PC_LEFT, offered == Sides::right ? 0 : 3));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_RIGHT, sides ? 2 : 0));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_LEFT, sides ? 0 : 2));
  call(KSPSetSupportedNorm(ksp, KSP_NORM_NATURAL, PC_LEFT, sides ? 0 : 2));
  ksp->normtype = ksp->normtype_set;  // forgets an earlier choice
  ksp->pc_side = ksp->pc_side_set;
}

/// PETSc refuses a norm that was not offered.
inline Norm norm_of(KSP ksp) {
  KSPNormType norm = KSP_NORM_DEFAULT;
  call(KSPGetNormType(ksp, &norm));
  if (norm == KSP_NORM_NATURAL) return Norm::natural;
  return norm == KSP_NORM_PRECONDITIONED ? Norm::preconditioned : Norm::unpreconditioned;
}

inline const KSPConvergedDefaultCtx& default_test(KSP ksp) {
  if (ksp->converged != KSPConvergedDefault)
    refuse("the convergence test must be KSPConvergedDefault, since the GPU does the testing");
  return *static_cast<const KSPConvergedDefaultCtx*>(ksp->cnvP);
}

/// Refuses what would need PETSc's code inside the iteration.
inline void check_stopping(KSP ksp) {
  const KSPConvergedDefaultCtx& test = default_test(ksp);
  if (!is_true(ksp->guess_zero) && (is_true(test.initialrtol) || is_true(test.mininitialrtol)))
    refuse("with a nonzero guess, rtol must be relative to b, not to the initial residual");
  if (ksp->chknorm >= 0) refuse("-ksp_check_norm_iteration is not supported");
  if (is_true(ksp->calc_sings) || is_true(ksp->calc_ritz))
    refuse("estimates of eigenvalues and singular values are not supported");
  if (ksp->err_hist != nullptr) refuse("KSPSetErrorHistory is not supported");
#if PETSC_VERSION_GE(3, 20, 0)
  if (ksp->min_it > 0) refuse("-ksp_min_it is not supported");
  if (is_true(ksp->converged_neg_curve)) refuse("-ksp_converged_neg_curve is not supported");
#endif
}

/// Sets what the KSP decides, and leaves the rest.
inline void read_settings(KSP ksp, Settings& settings) {
  settings.rtol = ksp->rtol;
  settings.atol = ksp->abstol;
  PetscBool given = PETSC_FALSE;
  call(PetscOptionsHasName(object(ksp)->options, object(ksp)->prefix, "-ksp_divtol", &given));
  settings.divtol = is_true(given) ? given_divtol(ksp->divtol) : ksp->divtol;
  settings.max_iterations = ksp->max_it;
  settings.norm = norm_of(ksp);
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

inline void write_outcome(KSP ksp, const Result& result) {
  ksp->its = static_cast<PetscInt>(result.iterations);
  ksp->rnorm = static_cast<PetscReal>(result.residual_norm);
  if (result.reason == Reason::diverged_stagnated) {
    ksp->reason = KSP_DIVERGED_BREAKDOWN;  // PETSc has no number for it
  } else if (result.reason == Reason::diverged_its && is_true(default_test(ksp).convmaxits)) {
    ksp->reason = KSP_CONVERGED_ITS;
  } else {
    ksp->reason = static_cast<KSPConvergedReason>(result.reason);
  }
}

}  // namespace conjure::detail::petsc
