// Which of our preconditioners takes the place of a KSP's PC, and how it gets there.
#pragma once

#include <petsc/private/pcimpl.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/flags.hpp"
#include "conjure/bindings/petsc/matrices.hpp"
#include "conjure/bindings/petsc/structure.hpp"
#include "conjure/precond/registry/table.hpp"

namespace conjure::detail::petsc {

/// Whether PETSc may have chosen this type by itself.
inline bool is_default_type(const std::string& type, Mat p) {
  return type == "unset" || type == PCILU || type == PCICC || type == PCBJACOBI ||
         (type == PCNONE && !is_factorable(p));
}

/// Empty for a PC of another type.
inline std::string kind_of_hypre([[maybe_unused]] PC pc) {
  const char* kind = nullptr;
#ifdef PETSC_HAVE_HYPRE
  if (type_of(pc) == PCHYPRE) call(PCHYPREGetType(pc, &kind));
#endif
  return kind != nullptr ? kind : "";
}

/// Ours for this PC, if we have one that can do its job. `named` says that somebody has asked for its type,
/// and `in_use` that the program has set it up itself, as it does to reach its parts.
inline std::optional<PreconditionerKind> choose_stand_in(PC pc, const Flags& flags, bool named, bool in_use) {
  if (flags.word("pc_type")) return flags.preconditioner();
  if (!has_entries(pc->pmat))
    return type_of(pc) == PCNONE ? Preconditioners::stand_in_for(PCNONE) : std::nullopt;
  const std::string hypre = kind_of_hypre(pc);
  const PcStructure given(pc);
  const bool is_explained =
      type_of(pc) == PCFIELDSPLIT ? given.fields != nullptr && !in_use : hypre == "ams" && given.has_edges();
  if (is_explained || (!named && is_default_type(type_of(pc), pc->pmat)))
    return Preconditioners::stand_in_for("conjure");
  return hypre.empty() || hypre == "boomeramg" ? Preconditioners::stand_in_for(type_of(pc)) : std::nullopt;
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
  static bool is_held(PC pc) { return pc->ops->setup == set_up; }

  /// PCSetType gives a PC new methods, so this is asked before every set-up and solve.
  void hold(PC pc) {
    if (pc == pc_ && is_held(pc)) return;
    release();
    // These two would lose what the program has told them.
    const bool may_reset = type_of(pc) != PCFIELDSPLIT && kind_of_hypre(pc) != "ams";
    if (static_cast<bool>(pc->setupcalled) && may_reset && pc->ops->reset != nullptr)
      call(pc->ops->reset(pc));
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
    hide<0, PetscInt*, PetscInt*, KSP**>();
    hide<1, PetscInt*, PetscInt*, KSP**>();
    hide<2, PetscInt*, KSP**>();
    hide<3, PetscInt*, KSP**>();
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
      for (std::size_t k = 0; k < std::size(getters); ++k) {
        if (hidden_[k] != nullptr)
          static_cast<void>(PetscObjectComposeFunction(object(pc_), getters[k], hidden_[k]));
      }
    }
    static_cast<void>(PCDestroy(&pc_));  // drops the reference, and nulls the handle
  }

 private:
  /// Of a PC's parts.
  static constexpr const char* getters[] = {"PCASMGetSubKSP_C", "PCBJacobiGetSubKSP_C",
                                            "PCFieldSplitGetSubKSP_C", "PCFieldSplitSchurGetSubKSP_C"};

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

  template <int Getter, class... Results>
  void hide() {
    call(PetscObjectQueryFunction(object(pc_), getters[Getter], &hidden_[Getter]));
    const auto in_its_place = get_parts<Getter, Results...>;
    if (hidden_[Getter] != nullptr)
      call(PetscObjectComposeFunction(object(pc_), getters[Getter], in_its_place));
  }

  template <int Getter, class... Results>
  static PetscErrorCode get_parts(PC pc, Results... results) {
    return guarded(comm_of(pc), "PCGetSubKSP_Conjure", [&] {
      attached<StandIn>(pc).build_original();
      PetscErrorCode (*original)(PC, Results...) = nullptr;
      call(PetscObjectQueryFunction(object(pc), getters[Getter], &original));
      call(original(pc, results...));
    });
  }

  Hooks hooks_;
  PC pc_ = nullptr;
  _PCOps methods_{};
  bool has_idle_levels_ = false;
  void (*hidden_[std::size(getters)])() = {};
};

}  // namespace conjure::detail::petsc
