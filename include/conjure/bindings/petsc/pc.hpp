// The methods of the PC type `conjure`: one application of our preconditioner, inside any method of PETSc's,
// or a whole solve where it takes the place of a direct solver.
#pragma once

#include <petsc/private/pcimpl.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/engines.hpp"

namespace conjure::detail::petsc {

/// Whether another of PETSc's preconditioners has made this KSP or PC, for a block or a level. Those give
/// their parts these prefixes, and indent them.
inline bool is_inner(PetscObject solver) {
  const std::string prefix = text('_', solver->prefix != nullptr ? solver->prefix : "");
  const char* const parts[] = {"_fieldsplit_", "_sub_",     "_mg_levels_",
                               "_mg_coarse_",  "_pc_bddc_", "_pc_hpddm_"};
  return solver->tablevel > 0 &&
         std::ranges::any_of(parts, [&](const char* part) { return prefix.find(part) != std::string::npos; });
}

/// What a PC holds in `data`.
template <class T>
class Pc {
 public:
  Pc(PC pc, ChooseEngine<T> choose) : pc_(pc), engines_(comm_of(pc), choose) { keep_structure<T>(pc); }

  void set_from_options() {
    flags_.read(object(pc_));
    method_ = option_of(object(pc_), "-ksp_type").value_or(method_);
  }

  /// The method decides what is built, so without one that waits for the first application.
  void set_up() {
    engines_.outdate();
    call(PCSetFailedReason(pc_, PC_NOERROR));
    if (!passes() && !method_.empty() && (is_inner_ || !is_preonly())) follow(false);
    if (passes() && flags_.word("pc_type"))
      refuse(flags_.full("pc_type"), " needs a Pmat with entries, not one of type ", type_of(pc_->pmat));
  }

  /// Only now is a method known that the program has set itself.
  void serve(const std::string& method, PetscObject solver) {
    const Flags before = implied_flags();
    method_ = method;
    is_inner_ = is_inner(solver);
    if (implied_flags() != before) engines_.outdate();
  }

  void apply(Vec r, Vec z, bool transposed) {
    const bool turns = transposed && solves();  // a transposed solve may have another null space
    Mirror<T>* mirror = engines_.current(turns);
    if (mirror == nullptr && passes()) {
      if (solves())
        refuse("under -ksp_type preonly it needs a Pmat with entries, not one of type ", type_of(pc_->pmat));
      return call(VecCopy(r, z));
    }
    if (mirror == nullptr) mirror = &follow(turns);
    solves() ? solve(*mirror, r, z) : mirror->precondition(r, z, transposed);
  }

  /// KSPMatSolve does not say which method calls, and a solve is right for all.
  void apply_to_columns(Mat r, Mat z, bool transposed) {
    if (method_.empty()) serve(KSPPREONLY, object(pc_));
    call(PCSetFailedReason(pc_, PC_NOERROR));
    for_each_column(r, z, [&](Vec in, Vec out) {
      apply(in, out, transposed);
      return pc_->failedreason == PC_NOERROR;
    });
  }

  void view(PetscViewer viewer) const {
    print(viewer, pc_->pmat != nullptr && passes() ? "no preconditioner, since Pmat shows no entries"
                                                   : engines_.description(solves()));
    print(viewer, last_solve_lines(last_.inconsistency, last_.message));
  }

  void reset() { engines_.reset(); }

 private:
  /// As PETSc's default does for such a matrix.
  bool passes() const { return !has_entries(pc_->pmat); }

  bool is_preonly() const { return method_ == KSPPREONLY || method_ == "none"; }
  /// Nothing iterates around it then.
  bool solves() const { return is_preonly() && !is_inner_.value_or(false); }

  /// About as far as a direct solver gets. Where rounding does not allow that, six digits must hold.
  void solve(Mirror<T>& mirror, Vec b, Vec x) {
    if (!mirror.is_faithful())
      refuse("under -ksp_type preonly, MatMult must be the product with the entries of Pmat");
    mirror.settings().rtol = 1e-12;
    mirror.settings().use_guess = false;
    Result result = mirror.solve(b, x);
    if (!result.converged && result.relative_residual < 1e-6 && result.reason != Reason::diverged_nanorinf) {
      mirror.settings().rtol = 1e-6;
      mirror.settings().use_guess = true;
      result = mirror.solve(b, x);
    }
    last_ = result;
    call(PCSetFailedReason(pc_, result.converged ? PC_NOERROR : PC_SUBPC_ERROR));
    if (!result.converged) call(PetscInfo(pc_, "%s\n", result.message.c_str()));
  }

  /// The method may need a linear operator, as GMRES does, or a definite one.
  Flags implied_flags() const {
    Flags flags = flags_;
    flags.imply("ksp_type", solves()                                       ? "auto"
                            : method_ == KSPMINRES || method_ == KSPSYMMLQ ? "minres"
                                                                           : "gmres");
    flags.imply("pc_type", "auto");
    return flags;
  }

  Mirror<T>& follow(bool transposed) {
    const Flags flags = implied_flags();
    engines_.configure(flags, flags.preconditioner(), pc_);
    Sources sources{pc_->pmat};
    sources.probes = solves();
    if (solves()) sources.null_space = null_space_of(pc_->pmat, transposed);
    return engines_.follow(sources, pc_, transposed, solves() ? Goal::linear_solves : Goal::preconditioning);
  }

  PC pc_;
  Flags flags_;
  std::string method_;            // around it
  std::optional<bool> is_inner_;  // once it has served
  Result last_;
  Engines<T> engines_;
};

/// Calls a member of the PC's state, or a function of it, on PETSc's behalf.
template <class T, class Work, class... Arguments>
PetscErrorCode dispatch(PC pc, const char* name, Work work, Arguments... arguments) {
  return guarded(comm_of(pc), name, [&] { std::invoke(work, *static_cast<Pc<T>*>(pc->data), arguments...); });
}

template <class T>
void install_methods(std::same_as<_PCOps> auto& methods) {
  methods.setfromoptions = [](PC pc, auto /*items, whose type varies with PETSc's version*/) {
    return dispatch<T>(pc, "PCSetFromOptions_Conjure", &Pc<T>::set_from_options);
  };
  methods.setup = [](PC pc) { return dispatch<T>(pc, "PCSetUp_Conjure", &Pc<T>::set_up); };
  methods.apply = [](PC pc, Vec r, Vec z) {
    return dispatch<T>(pc, "PCApply_Conjure", &Pc<T>::apply, r, z, false);
  };
  methods.applytranspose = [](PC pc, Vec r, Vec z) {
    return dispatch<T>(pc, "PCApplyTranspose_Conjure", &Pc<T>::apply, r, z, true);
  };
  methods.matapply = [](PC pc, Mat r, Mat z) {
    return dispatch<T>(pc, "PCMatApply_Conjure", &Pc<T>::apply_to_columns, r, z, false);
  };
  if constexpr (requires { methods.matapplytranspose; }) {
    methods.matapplytranspose = [](PC pc, Mat r, Mat z) {
      return dispatch<T>(pc, "PCMatApplyTranspose_Conjure", &Pc<T>::apply_to_columns, r, z, true);
    };
  }
  methods.presolve = [](PC pc, KSP ksp, Vec /*b*/, Vec /*x*/) {
    return dispatch<T>(pc, "PCPreSolve_Conjure",
                       [&](Pc<T>& state) { state.serve(type_of(ksp), object(ksp)); });
  };
  methods.view = [](PC pc, PetscViewer viewer) {
    return dispatch<T>(pc, "PCView_Conjure", &Pc<T>::view, viewer);
  };
  methods.reset = [](PC pc) { return dispatch<T>(pc, "PCReset_Conjure", &Pc<T>::reset); };
  methods.destroy = [](PC pc) {
    delete static_cast<Pc<T>*>(std::exchange(pc->data, nullptr));
    return PetscErrorCode{};
  };
}

/// `Gpu` is as for `choose_engine`.
template <class Gpu, class T = PetscScalar>
PetscErrorCode create_pc(PC pc) {
  return guarded(comm_of(pc), "PCCreate_Conjure", [&] {
    if constexpr (std::same_as<T, double>) {
      pc->data = new Pc<T>(pc, choose_engine<T, Gpu, Mpi>);
      install_methods<T>(*pc->ops);
    } else {
      refuse("PETSc's scalars must be real and of double precision");
    }
  });
}

}  // namespace conjure::detail::petsc
