// PETSc's -ksp_guess_type fischer, whose work our engine does instead.
#pragma once

#include <petsc/private/kspimpl.h>

#include "conjure/bindings/petsc/calls.hpp"

namespace conjure::detail::petsc {

/// The KSP's own guess stays its object, with its methods put aside.
class IdleGuess : Immovable {
 public:
  ~IdleGuess() { release(); }

  bool is_held() const { return guess_ != nullptr; }

  /// If the KSP has a guess of that type.
  void hold(KSP ksp) {
    if (guess_ != nullptr && guess_ == ksp->guess && guess_->ops->formguess == pass) return;
    release();
    if (ksp->guess == nullptr || type_of(ksp->guess) != KSPGUESSFISCHER) return;
    call(PetscObjectReference(object(ksp->guess)));
    guess_ = ksp->guess;
    methods_ = *guess_->ops;
    guess_->ops->formguess = guess_->ops->update = pass;
  }

  void release() noexcept {
    if (guess_ == nullptr) return;
    if (guess_->ops->formguess == pass) *guess_->ops = methods_;
    static_cast<void>(KSPGuessDestroy(&guess_));
  }

 private:
  static PetscErrorCode pass(KSPGuess /*guess*/, Vec /*b*/, Vec /*x*/) { return {}; }

  KSPGuess guess_ = nullptr;
  _KSPGuessOps methods_{};
};

}  // namespace conjure::detail::petsc
