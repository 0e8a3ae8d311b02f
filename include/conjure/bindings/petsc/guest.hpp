// A method of PETSc's inside a KSP of ours, for the solves that need the host in each iteration. It runs in
// the KSP itself, so monitors and tests see just what they would with that type.
#pragma once

#include <petsc/private/kspimpl.h>

#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/scaled_test.hpp"
#include "conjure/bindings/petsc/stopping.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/solver/gmres.hpp"

namespace conjure::detail::petsc {

/// It owns the KSP's `data`, so that calls such as KSPGMRESSetRestart work. Its calls are collective.
class Guest : Immovable {
 public:
  explicit Guest(KSP ksp) : ksp_(ksp) { become(KSPGMRES); }
  ~Guest() { static_cast<void>(methods_.destroy(ksp_)); }

  const std::string& type() const { return type_; }

  /// The KSP's norm and side stay as they are.
  void become(const std::string& type) {
    if (type == type_) return;
    PetscErrorCode (*create)(KSP) = nullptr;
    call(PetscFunctionListFind(KSPList, type.c_str(), &create));
    if (create == nullptr) refuse("PETSc has no method ", type);
    restart_ = restart();
    if (methods_.destroy != nullptr) call(methods_.destroy(ksp_));
    PetscInt norms[KSP_NORM_MAX][PC_SIDE_MAX];
    std::memcpy(norms, ksp_->normsupporttable, sizeof norms);
    methods_ = {};
    methods_.buildsolution = KSPBuildSolutionDefault;
    methods_.buildresidual = KSPBuildResidualDefault;
    type_ = type;
    ready_ = false;
    const Lent stage(ksp_->setupstage, KSP_SETUP_NEW);
    enter([&] { return create(ksp_); });
    call(KSPGMRESSetRestart(ksp_, restart_));
    std::memcpy(ksp_->normsupporttable, norms, sizeof norms);
  }

  PetscInt restart() const {
    PetscInt length = restart_;
    if (is_gmres()) call(KSPGMRESGetRestart(ksp_, &length));
    return length;
  }

  /// Our own flag for the restart comes before PETSc's.
  template <class Items>
  void set_from_options(Items items, std::optional<Index> restart) {
    become(KSPGMRES);
    enter([&] { return methods_.setfromoptions(ksp_, items); });
    if (restart > 0)
      call(KSPGMRESSetRestart(ksp_, static_cast<PetscInt>(lesser<Index>(*restart, max_restart))));
  }

  /// Its vectors go.
  void reset() {
    if (std::exchange(ready_, false) && methods_.reset != nullptr) call(methods_.reset(ksp_));
  }

  void solve() {
    set_up();
    const bool has_sides = is_gmres() || type_ == KSPBCGS;
    const bool right = type_ == KSPFGMRES || ksp_->normtype == KSP_NORM_UNPRECONDITIONED;
    const Lent side(ksp_->pc_side, !has_sides ? PC_LEFT : right ? PC_RIGHT : ksp_->pc_side);
    const Lent quiet(ksp_->errorifnotconverged, PETSC_FALSE);  // KSPSolve looks at the last reason
    ksp_->reason = KSP_CONVERGED_ITERATING;
    enter([&] { return methods_.solve(ksp_); });
  }

  /// Goes on from x until the recomputed residual passes too. False if it never does.
  template <class T>
  bool verify() {
    const double asked = ksp_->rnorm0 > 0 ? ksp_->ttol / ksp_->rnorm0 : 1;
    for (double before = INFINITY;
         ksp_->reason == KSP_CONVERGED_RTOL || ksp_->reason == KSP_CONVERGED_ATOL;) {
      OwnedVec r;
      const Norms now = true_norms(r);
      double hidden = now.tested <= ksp_->ttol ? hidden_residual(now.plain, asked) : 0;
      if (now.tested <= ksp_->ttol && now.tested > ksp_->abstol && !names_norm(ksp_))
        hidden = greater(hidden, scaled_excess<T>(ksp_, r, asked));
      if (now.tested <= ksp_->ttol && hidden <= 1) return true;
      const double target = hidden > 1 ? now.tested / hidden : ksp_->ttol;
      ksp_->rnorm = now.tested;
      if (!(now.tested < 0.7 * before)) return false;
      before = now.tested;
      const Lent kept(ksp_->ttol, target);
      const PetscInt done = ksp_->its;
      {
        const Lent guess(ksp_->guess_zero, PETSC_FALSE);
        const Lent rtol(ksp_->rtol, 0);
        const Lent atol(ksp_->abstol, target / 2);
        const Lent most(ksp_->max_it, greater<PetscInt>(ksp_->max_it - done, 1));
        const KSPConvergedReason reason = ksp_->reason;
        solve();
        if (ksp_->reason == KSP_CONVERGED_ATOL) ksp_->reason = reason;
      }
      ksp_->its += done;
    }
    return true;
  }

  /// Repeats as many iterations as the last solve took, unseen, and then asks for what they have shown.
  void rehearse(const auto& ask) {
    set_up();
    OwnedVec x;
    call(VecDuplicate(ksp_->vec_sol, x.out()));
    call(VecSet(x, 0));
    const Lent solution(ksp_->vec_sol, x);
    const Lent guess(ksp_->guess_zero, PETSC_TRUE);
    const Lent most(ksp_->max_it, greater<PetscInt>(ksp_->its, 1));
    const Lent monitors(ksp_->numbermonitors, 0);
    const Lent history(ksp_->res_hist, nullptr);
    const Lent iterations(ksp_->its, 0);
    const Lent norm(ksp_->rnorm, 0);
    const Lent reason(ksp_->reason, KSP_CONVERGED_ITERATING);
    solve();
    ask(methods_);
  }

  const _KSPOps& methods() const { return methods_; }

 private:
  struct Norms {
    double tested;
    double plain;
  };

  bool is_gmres() const { return type_ == KSPGMRES || type_ == KSPFGMRES; }

  /// A method may change its own table.
  void enter(const auto& work) {
    const Lent table(*ksp_->ops, methods_);
    const PetscErrorCode code = work();
    methods_ = *ksp_->ops;
    call(code);
  }

  /// The arrays for estimates have room for `max_it` iterations.
  void set_up() {
    if (is_true(ksp_->calc_sings) && room_ < ksp_->max_it) reset();
    if (ready_) return;
    enter([&] { return methods_.setup(ksp_); });
    ready_ = true;
    room_ = is_true(ksp_->calc_sings) ? ksp_->max_it : 0;
  }

  /// It makes r.
  Norms true_norms(OwnedVec& r) const {
    OwnedVec z;
    call(VecDuplicate(ksp_->vec_rhs, r.out()));
    call(KSP_MatMult(ksp_, operator_of(ksp_), ksp_->vec_sol, r));
    call(VecAYPX(r, -1, ksp_->vec_rhs));
    const double plain = length_of(r);
    if (ksp_->normtype == KSP_NORM_UNPRECONDITIONED) return {plain, plain};
    call(VecDuplicate(r, z.out()));
    call(KSP_PCApply(ksp_, r, z));
    if (ksp_->normtype != KSP_NORM_NATURAL) return {length_of(z), plain};
    PetscScalar product = 0;
    call(VecDot(r, z, &product));
    return {std::sqrt(PetscAbsScalar(product)), plain};
  }

  /// As the outer loop of our own methods has it: the 2-norm over ten times what an error in x of the
  /// tolerance would leave.
  double hidden_residual(double plain, double asked) const {
    const double b_norm = length_of(ksp_->vec_rhs);
    if (ksp_->normtype == KSP_NORM_UNPRECONDITIONED || type_of(ksp_->pc) == PCJACOBI ||
        plain <= 10 * asked * b_norm)
      return 0;
    OwnedVec error;
    OwnedVec image;
    call(VecDuplicate(ksp_->vec_sol, error.out()));
    call(VecDuplicate(ksp_->vec_rhs, image.out()));
    call(VecSetRandom(error, nullptr));
    call(VecShift(error, -0.5));
    call(VecPointwiseMult(error, error, ksp_->vec_sol));
    call(KSP_MatMult(ksp_, operator_of(ksp_), error, image));
    return plain / (10 * asked * greater(b_norm, 4 * length_of(image)));
  }

  KSP ksp_;
  std::string type_;
  _KSPOps methods_{};
  PetscInt restart_ = static_cast<PetscInt>(GmresOptions{}.restart);
  bool ready_ = false;
  PetscInt room_ = 0;
};

}  // namespace conjure::detail::petsc
