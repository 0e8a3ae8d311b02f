// Which of our preconditioners takes the place of a KSP's PC, and how it gets there.
#pragma once

#include <petsc/private/pcimpl.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/flags.hpp"
#include "conjure/bindings/petsc/matrices.hpp"
#include "conjure/precond/registry/table.hpp"

namespace conjure::detail::petsc {

/// Whether PETSc may have chosen this type by itself.
inline bool is_default_type(const std::string& type, Mat p) {
  return type == "unset" || type == PCILU || type == PCICC || type == PCBJACOBI ||
         (type == PCNONE && !is_factorable(p));
}

inline bool is_other_hypre([[maybe_unused]] PC pc) {
  const char* kind = nullptr;
#ifdef PETSC_HAVE_HYPRE
  if (type_of(pc) == PCHYPRE) call(PCHYPREGetType(pc, &kind));
#endif
  return kind != nullptr && std::string(kind) != "boomeramg";
}

/// Ours for this PC, if we have one that can do its job. `named` says that somebody has asked for its type.
inline std::optional<PreconditionerKind> choose_stand_in(PC pc, const Flags& flags, bool named) {
  if (flags.word("pc_type")) return flags.preconditioner();
  if (!has_entries(pc->pmat))
    return type_of(pc) == PCNONE ? Preconditioners::stand_in_for(PCNONE) : std::nullopt;
  if (!named && is_default_type(type_of(pc), pc->pmat)) return Preconditioners::stand_in_for("conjure");
  return is_other_hypre(pc) ? std::nullopt : Preconditioners::stand_in_for(type_of(pc));
}

/// PCMGGetSmoother and its like read the levels of an algebraic multigrid, and offer no hook. So one that is
/// not built gets two that are never applied, each with one unknown for each rank. False if it needs
/// none.
inline bool give_idle_levels(PC pc) {
  const std::string type = type_of(pc);
  PetscInt levels = 1;
  if (type == PCGAMG || type == PCML || type == PCHMG) call(PCMGGetLevels(pc, &levels));
  if (levels > 0) return false;
  call(PCMGSetLevels(pc, 2, nullptr));
  OwnedMat identity;
  call(MatCreateAIJ(comm_of(pc), 1, 1, PETSC_DECIDE, PETSC_DECIDE, 1, nullptr, 0, nullptr, identity.out()));
  call(MatAssemblyBegin(identity, MAT_FINAL_ASSEMBLY));
  call(MatAssemblyEnd(identity, MAT_FINAL_ASSEMBLY));
  call(MatSetOption(identity, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  call(MatShift(identity, 1));
  KSP level = nullptr;
  for (const PetscInt number : {1, 0}) {
    call(PCMGGetSmoother(pc, number, &level));
    call(KSPSetOperators(level, identity, identity));
  }
  PC coarse = nullptr;
  call(KSPGetPC(level, &coarse));
  call(PCSetType(coarse, PCBJACOBI));  // as GAMG leaves it
  call(KSPSetUp(level));
  return true;
}

/// KSPSetUp always sets up the PC, which for multigrid costs more than our whole solve. So a PC that we stand
/// in for has its methods put aside, and applies ours. It stays the program's own object, with its type and
/// its options.
class StandIn : Immovable {
 public:
  struct Hooks {
    std::function<void()> outdate;    // the matrix has changed
    std::function<bool(PC)> belongs;  // to the KSP still
    std::function<void(Vec r, Vec z, bool transposed)> apply;
    std::function<void()> give_up;  // the program wants what only its own PC has
  };

  explicit StandIn(Hooks hooks) : hooks_(std::move(hooks)) {}
  ~StandIn() { release(); }

  /// A PC that several KSPs share has one stand-in.
  bool is_taken_by_another(PC pc) const { return pc != pc_ && is_held(pc); }

  /// PCSetType gives a PC new methods, so this is asked before every set-up and solve.
  void hold(PC pc) {
    if (pc == pc_ && is_held(pc)) return;
    release();
    if (static_cast<bool>(pc->setupcalled) && pc->ops->reset != nullptr) call(pc->ops->reset(pc));
    has_idle_levels_ = give_idle_levels(pc);
    call(PetscObjectReference(object(pc)));
    pc_ = pc;
    attach(pc, this);
    methods_ = std::exchange(*pc->ops, {});
    pc->ops->setfromoptions = methods_.setfromoptions;
    pc->ops->reset = methods_.reset;
    pc->ops->destroy = methods_.destroy;
    pc->ops->setup = set_up;
    pc->ops->apply = apply<false>;
    pc->ops->applytranspose = apply<true>;
    pc->ops->view = view;
    if (methods_.getfactoredmatrix != nullptr) pc->ops->getfactoredmatrix = get_factor;
    getter_ = type_of(pc) == PCASM ? "PCASMGetSubKSP_C" : "PCBJacobiGetSubKSP_C";
    call(PetscObjectQueryFunction(object(pc), getter_, &get_blocks_));
    if (get_blocks_ != nullptr) call(PetscObjectComposeFunction(object(pc), getter_, get_blocks));
  }

  /// The PC works again, and sets itself up when it is next used.
  void release() noexcept {
    if (pc_ == nullptr) return;
    if (is_held(pc_)) {
      *pc_->ops = methods_;
      pc_->setupcalled = {};
      for (const PetscInt number : {0, 1}) {
        if (KSP level = nullptr; has_idle_levels_ && PCMGGetSmoother(pc_, number, &level) == 0)
          static_cast<void>(KSPReset(level));
      }
      if (get_blocks_ != nullptr)
        static_cast<void>(PetscObjectComposeFunction(object(pc_), getter_, get_blocks_));
    }
    static_cast<void>(PCDestroy(&pc_));  // drops the reference, and nulls the handle
  }

 private:
  using GetBlocks = PetscErrorCode (*)(PC, PetscInt*, PetscInt*, KSP**);

  static bool is_held(PC pc) { return pc->ops->setup == set_up; }

  static PetscErrorCode set_up(PC pc) {
    return guarded(comm_of(pc), "PCSetUp_Conjure", [&] { attached<StandIn>(pc).hooks_.outdate(); });
  }

  template <bool Transposed>
  static PetscErrorCode apply(PC pc, Vec r, Vec z) {
    return guarded(comm_of(pc), "PCApply_Conjure", [&] {
      auto& stand_in = attached<StandIn>(pc);
      if (stand_in.hooks_.belongs(pc)) return stand_in.hooks_.apply(r, z, Transposed);
      stand_in.release();
      call((Transposed ? PCApplyTranspose : PCApply)(pc, r, z));
    });
  }

  static PetscErrorCode view(PC pc, PetscViewer viewer) {
    return guarded(comm_of(pc), "PCView_Conjure",
                   [&] { print(viewer, "not built, and its options have no effect: see the KSP"); });
  }

  void build_original() {
    PC pc = pc_;
    hooks_.give_up();
    release();
    call(PCSetUp(pc));
  }

  static PetscErrorCode get_factor(PC pc, Mat* factor) {
    return guarded(comm_of(pc), "PCFactorGetMatrix_Conjure", [&] {
      attached<StandIn>(pc).build_original();
      call(PCFactorGetMatrix(pc, factor));
    });
  }

  static PetscErrorCode get_blocks(PC pc, PetscInt* count, PetscInt* first, KSP** blocks) {
    return guarded(comm_of(pc), "PCGetSubKSP_Conjure", [&] {
      auto& stand_in = attached<StandIn>(pc);
      stand_in.build_original();
      call(stand_in.get_blocks_(pc, count, first, blocks));
    });
  }

  Hooks hooks_;
  PC pc_ = nullptr;
  _PCOps methods_{};
  bool has_idle_levels_ = false;
  const char* getter_ = nullptr;
  GetBlocks get_blocks_ = nullptr;
};

}  // namespace conjure::detail::petsc
