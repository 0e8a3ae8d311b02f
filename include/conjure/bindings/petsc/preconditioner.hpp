// Which of our preconditioners takes the place of a KSP's PC, and how that PC is kept from being built.
#pragma once

#include <petsc/private/pcimpl.h>

#include <string>
#include <utility>

#include "conjure/bindings/petsc/flags.hpp"
#include "conjure/runtime/engine/preconditioners.hpp"

namespace conjure::detail::petsc {

inline std::string type_of(PC pc) {
  PCType type = nullptr;
  call(PCGetType(pc, &type));
  return type != nullptr ? type : "unset";
}

inline void check_plain_jacobi(PC pc) {
  PCJacobiType variant = PC_JACOBI_DIAGONAL;
  PetscBool magnitudes = PETSC_FALSE;
  PetscBool mends_zeros = PETSC_TRUE;
  call(PCJacobiGetType(pc, &variant));
  call(PCJacobiGetUseAbs(pc, &magnitudes));
  call(PCJacobiGetFixDiagonal(pc, &mends_zeros));
  if (variant != PC_JACOBI_DIAGONAL) refuse("-pc_jacobi_type must be diagonal");
  if (is_true(magnitudes)) refuse("-pc_jacobi_abs is not supported");
  if (!is_true(mends_zeros)) refuse("-pc_jacobi_fixdiagonal cannot be turned off");
}

inline void check_boomeramg([[maybe_unused]] PC pc) {
#ifdef PETSC_HAVE_HYPRE
  const char* kind = nullptr;
  call(PCHYPREGetType(pc, &kind));
  if (kind != nullptr && std::string(kind) != "boomeramg")
    refuse("-pc_hypre_type must be boomeramg, not ", kind);
#endif
}

/// Our preconditioner for this PC.
inline PreconditionerKind choose_preconditioner(PC pc, const Flags& flags) {
  if (flags.word("pc_type")) return PreconditionerChoice::chosen(flags.options());
  const std::string type = type_of(pc);
  if (type == PCJACOBI) check_plain_jacobi(pc);
  if (type == PCHYPRE) check_boomeramg(pc);
  if (const auto ours = stand_in_for(type)) return *ours;
  std::string valid;
  for (const PreconditionerKind& kind : preconditioner_kinds()) {
    for (const char* theirs : kind.petsc_types) valid += text(theirs, ", ");
  }
  refuse("the PC type is ", type, "; set -pc_type to one of ", valid, "or give ", flags.full("pc_type"));
}

/// KSPSetUp always sets up the PC, which for multigrid costs more than our whole solve. So a PC that we stand
/// in for has its methods put aside. It stays the program's own object, with its type and its options.
class IdlePc {
 public:
  IdlePc() = default;
  IdlePc(const IdlePc&) = delete;
  IdlePc& operator=(const IdlePc&) = delete;
  IdlePc(IdlePc&&) = delete;
  IdlePc& operator=(IdlePc&&) = delete;
  ~IdlePc() { release(); }

  /// PCSetType gives a PC new methods, so this is asked before every set-up and solve.
  void hold(PC pc) {
    if (pc != pc_ || !is_idle(pc)) release();
    if (type_of(pc) == "unset") call(PCSetType(pc, PCNONE));  // or PCSetUp would choose a factorisation
    // These two cost nothing until they are applied, which the program may go on doing.
    if (is_idle(pc) || type_of(pc) == PCNONE || type_of(pc) == PCJACOBI) return;
    if (static_cast<bool>(pc->setupcalled) && pc->ops->reset != nullptr) call(pc->ops->reset(pc));
    call(PetscObjectReference(object(pc)));
    pc_ = pc;
    methods_ = std::exchange(*pc->ops, {});
    pc->ops->setfromoptions = methods_.setfromoptions;
    pc->ops->reset = methods_.reset;
    pc->ops->destroy = methods_.destroy;
    pc->ops->apply = apply;
    pc->ops->view = view;
  }

  /// The PC works again, and sets itself up when it is next used.
  void release() noexcept {
    if (pc_ == nullptr) return;
    if (is_idle(pc_)) {
      *pc_->ops = methods_;
      pc_->setupcalled = {};
    }
    static_cast<void>(PCDestroy(&pc_));  // drops the reference, and nulls the handle
  }

 private:
  static bool is_idle(PC pc) { return pc->ops->apply == apply; }

  static PetscErrorCode apply(PC pc, Vec /*r*/, Vec /*z*/) {
    return guarded(comm_of(pc), "PCApply_Conjure", [&] {
      refuse("this PC of type ", type_of(pc), " cannot be applied while it belongs to a KSP of type conjure");
    });
  }

  static PetscErrorCode view(PC pc, PetscViewer viewer) {
    return guarded(comm_of(pc), "PCView_Conjure",
                   [&] { print(viewer, "not built, and its options have no effect: see the KSP"); });
  }

  PC pc_ = nullptr;
  _PCOps methods_{};
};

}  // namespace conjure::detail::petsc
