// The methods of the KSP type `conjure`.
#pragma once

#include <petsc/private/kspimpl.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/flags.hpp"
#include "conjure/bindings/petsc/mirror.hpp"
#include "conjure/bindings/petsc/preconditioner.hpp"
#include "conjure/bindings/petsc/stopping.hpp"

namespace conjure::detail::petsc {

/// What a KSP holds in `data`.
template <class T>
class Ksp {
 public:
  using ChooseEngine = ChosenEngine<T> (*)(const Mpi&, const Options&);

  Ksp(KSP ksp, ChooseEngine choose) : ksp_(ksp), choose_engine_(choose) { offer_norms(ksp, sides()); }

  void set_from_options() {
    const Sides before = sides();
    flags_.read(ksp_);
    if (sides() != before) offer_norms(ksp_, sides());
  }

  /// A matrix that is not final yet is left to the solve.
  void set_up() {
    configure();
    if (!scales_matrix(ksp_) && is_assembled(matrix())) follow_matrix();
  }

  /// PETSc sets a KSP up only after KSPSetOperators, but anything may have changed since the last solve.
  void solve() {
    check_stopping(ksp_);
    configure();
    if (is_true(ksp_->transpose_solve) && !is_symmetric()) {
      refuse("KSPSolveTranspose needs a matrix marked MAT_SYMMETRIC, or -ksp_use_explicittranspose");
    }
    if (!is_assembled(matrix())) fail("the matrix is not assembled");
    follow_matrix();
    read_settings(ksp_, solver_->settings());
    const Result result = solver_->solve(ksp_->vec_rhs, ksp_->vec_sol);
    message_ = result.message;
    if (!result.converged) call(PetscInfo(ksp_, "%s\n", message_.c_str()));
    replaying_ = true;
    const PetscErrorCode heard = replay(ksp_, result);
    replaying_ = false;
    call(heard);
    write_outcome(ksp_, result);
  }

  void build_solution(Vec into, Vec* solution) const {
    if (replaying_) {
      refuse("monitors run after the solve, so one that needs each iterate, like -ksp_monitor_true_residual,",
             " is not supported; -ksp_view_final_residual is");
    }
    // PETSc's default would apply a right preconditioner once more.
    if (into != nullptr) call(VecCopy(ksp_->vec_sol, into));
    if (solution != nullptr) *solution = into != nullptr ? into : ksp_->vec_sol;
  }

  void view(PetscViewer viewer) const {
    if (!solver_) return print(viewer, "not set up");
    if (const std::string theirs = type_of(ksp_->pc); theirs != preconditioner_.name) {
      print(viewer, text("conjure's ", preconditioner_.noun, " stands in for the PC of type ", theirs));
    }
    print(viewer, solver_->description());
    if (!message_.empty()) print(viewer, "the last solve did not converge: " + message_);
  }

  void reset() {
    solver_.reset();
    idle_pc_.release();
    message_.clear();
  }

 private:
  /// Whether KSPSetUp is yet to scale the matrix in place. Not every PETSc has -ksp_diagonal_scale.
  static bool scales_matrix([[maybe_unused]] const auto* ksp) {
    if constexpr (requires { ksp->dscale; }) return is_true(ksp->dscale);
    return false;
  }

  static bool scales_vectors([[maybe_unused]] const auto* pc) {
    if constexpr (requires { pc->diagonalscale; }) return is_true(pc->diagonalscale);
    return false;
  }

  /// Those of the chosen method. A word that is none is left for the engine to refuse.
  Sides sides() const {
    const std::vector<MethodKind> kinds = method_kinds();
    const MethodKind* kind = find_kind(kinds, flags_.word("ksp_type").value_or(kinds.front().name));
    return kind != nullptr ? kind->sides : Sides::none;
  }

  Mat matrix() const {
    Mat a = nullptr;
    call(KSPGetOperators(ksp_, &a, nullptr));
    return a;
  }

  bool is_symmetric() const {
    PetscBool known = PETSC_FALSE;
    PetscBool symmetric = PETSC_FALSE;
    call(MatIsSymmetricKnown(matrix(), &known, &symmetric));
    return is_true(known) && is_true(symmetric);
  }

  /// An engine reads its flags once, so a new one is made when they change.
  void configure() {
    Mat a = nullptr;
    Mat p = nullptr;
    call(KSPGetOperators(ksp_, &a, &p));
    const PreconditionerKind preconditioner = choose_preconditioner(ksp_->pc, flags_);
    if (a != p && preconditioner.reads != Reads::nothing)
      refuse("the preconditioner is built from the operator, so Pmat must be the same Mat as Amat");
    if (scales_vectors(ksp_->pc)) refuse("PCSetDiagonalScale is not supported");
    idle_pc_.hold(ksp_->pc);

    Flags flags = flags_;
    flags.imply("pc_type", preconditioner.name);
    if (preconditioner.reads >= Reads::blocks) {
      PetscInt block_size = 1;
      call(MatGetBlockSize(a, &block_size));
      if (block_size > 1) flags.imply("mat_block_size", text(block_size));
    }
    if (sides() != Sides::none) {
      const bool left = norm_of(ksp_) == Norm::preconditioned;
      flags.imply("ksp_pc_side", left ? "left" : "right");
      flags.imply("ksp_norm_type", left ? "preconditioned" : "unpreconditioned");
    }
    if (solver_ && flags == solver_flags_) return;
    solver_.reset();
    const Options options = flags.options();
    std::unique_ptr<Engine<T>> engine = choose_engine_(comm_of(ksp_), options).engine;
    flags.check_all_read(comm_of(ksp_), options);
    solver_.emplace(comm_of(ksp_), std::move(engine));
    solver_flags_ = flags;
    preconditioner_ = preconditioner;
  }

  void follow_matrix() {
    PetscBool reuse = PETSC_FALSE;
    call(KSPGetReusePreconditioner(ksp_, &reuse));
    if (is_true(reuse) && preconditioner_.reads != Reads::nothing && solver_->is_behind(matrix())) {
      refuse("the preconditioner follows the matrix, so it cannot be reused or lagged when that has changed");
    }
    solver_->follow(matrix(), preconditioner_.reads == Reads::near_null_space);
  }

  KSP ksp_;
  ChooseEngine choose_engine_;
  Flags flags_;
  IdlePc idle_pc_;
  std::optional<Mirror<T>> solver_;
  Flags solver_flags_;
  PreconditionerKind preconditioner_{};
  std::string message_;
  bool replaying_ = false;
};

template <class T, class Work>
PetscErrorCode with_data(KSP ksp, const char* name, const Work& work) {
  return guarded(comm_of(ksp), name, [&] { work(*static_cast<Ksp<T>*>(ksp->data)); });
}

template <class T>
void install_methods(_KSPOps& methods) {
  methods.setfromoptions = [](KSP ksp, auto /*items, whose type varies with PETSc's version*/) {
    return with_data<T>(ksp, "KSPSetFromOptions_Conjure", [](Ksp<T>& own) { own.set_from_options(); });
  };
  methods.setup = [](KSP ksp) {
    return with_data<T>(ksp, "KSPSetUp_Conjure", [](Ksp<T>& own) { own.set_up(); });
  };
  methods.solve = [](KSP ksp) {
    return with_data<T>(ksp, "KSPSolve_Conjure", [](Ksp<T>& own) { own.solve(); });
  };
  methods.buildsolution = [](KSP ksp, Vec into, Vec* solution) {
    return with_data<T>(ksp, "KSPBuildSolution_Conjure",
                        [&](Ksp<T>& own) { own.build_solution(into, solution); });
  };
  methods.buildresidual = KSPBuildResidualDefault;
  methods.view = [](KSP ksp, PetscViewer viewer) {
    return with_data<T>(ksp, "KSPView_Conjure", [&](Ksp<T>& own) { own.view(viewer); });
  };
  methods.reset = [](KSP ksp) {
    return with_data<T>(ksp, "KSPReset_Conjure", [](Ksp<T>& own) { own.reset(); });
  };
  methods.destroy = [](KSP ksp) {
    delete static_cast<Ksp<T>*>(std::exchange(ksp->data, nullptr));
    return PetscErrorCode{};
  };
}

/// `Gpu` is as for `choose_engine`.
template <class Gpu, class T = PetscScalar>
PetscErrorCode create_ksp(KSP ksp) {
  return guarded(comm_of(ksp), "KSPCreate_Conjure", [&] {
    if constexpr (std::same_as<T, double>) {
      ksp->data = new Ksp<T>(ksp, choose_engine<T, Gpu, Mpi>);
      ksp->setupnewmatrix = PETSC_TRUE;  // our set-up then precedes every one of the PC
      install_methods<T>(*ksp->ops);
    } else {
      refuse("PETSc's scalars must be real and of double precision");
    }
  });
}

}  // namespace conjure::detail::petsc
