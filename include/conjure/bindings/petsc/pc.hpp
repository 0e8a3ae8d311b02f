// The methods of the PC type `conjure`: one application of our preconditioner, inside any method of PETSc's.
#pragma once

#include <petsc/private/pcimpl.h>

#include <string>
#include <utility>

#include "conjure/bindings/petsc/engines.hpp"

namespace conjure::detail::petsc {

/// What a PC holds in `data`.
template <class T>
class Pc {
 public:
  Pc(PC pc, ChooseEngine<T> choose) : pc_(pc), engines_(comm_of(pc), choose) { keep_coordinates<T>(pc); }

  void set_from_options() {
    flags_.read(object(pc_));
    method_ = option_of(object(pc_), "-ksp_type").value_or(method_);
  }

  void set_up() {
    engines_.outdate();
    if (!passes()) follow(false);
    if (passes() && flags_.word("pc_type"))
      refuse(flags_.full("pc_type"), " needs a Pmat with entries, not one of type ", type_of(pc_->pmat));
  }

  /// Only now is a method known that the program has set itself.
  void serve(KSP ksp) {
    const Flags before = implied_flags();
    method_ = type_of(ksp);
    if (implied_flags() != before) engines_.outdate();
  }

  void apply(Vec r, Vec z, bool transposed) {
    Mirror<T>* mirror = engines_.current(transposed);
    if (mirror == nullptr && passes()) return call(VecCopy(r, z));
    (mirror != nullptr ? *mirror : follow(transposed)).precondition(r, z);
  }

  void view(PetscViewer viewer) const {
    print(viewer, pc_->pmat != nullptr && passes() ? "no preconditioner, since Pmat shows no entries"
                                                   : engines_.description(false));
  }

  void reset() { engines_.reset(); }

 private:
  /// As PETSc's default does for such a matrix.
  bool passes() const { return !has_entries(pc_->pmat); }

  /// The method may need a linear operator, as GMRES does, or a definite one. Multigrid for the transposed
  /// matrix is not multigrid transposed, which two more rely on.
  Flags implied_flags() const {
    Flags flags = flags_;
    flags.imply("ksp_type", method_ == KSPMINRES || method_ == KSPSYMMLQ ? "minres" : "gmres");
    flags.imply("pc_type", method_ == KSPBICG || method_ == KSPCGNE ? "ilu" : "auto");
    return flags;
  }

  Mirror<T>& follow(bool transposed) {
    const Flags flags = implied_flags();
    engines_.configure(flags, PreconditionerChoice::chosen(flags.options()), pc_);
    return engines_.follow({pc_->pmat}, pc_, transposed, Goal::preconditioning);
  }

  PC pc_;
  Flags flags_;
  std::string method_;  // around it
  Engines<T> engines_;
};

template <class T, class Work>
PetscErrorCode with_data(PC pc, const char* name, const Work& work) {
  return guarded(comm_of(pc), name, [&] { work(*static_cast<Pc<T>*>(pc->data)); });
}

template <class T>
void install_methods(_PCOps& methods) {
  methods.setfromoptions = [](PC pc, auto /*items, whose type varies with PETSc's version*/) {
    return with_data<T>(pc, "PCSetFromOptions_Conjure", [](Pc<T>& own) { own.set_from_options(); });
  };
  methods.setup = [](PC pc) { return with_data<T>(pc, "PCSetUp_Conjure", [](Pc<T>& own) { own.set_up(); }); };
  methods.apply = [](PC pc, Vec r, Vec z) {
    return with_data<T>(pc, "PCApply_Conjure", [&](Pc<T>& own) { own.apply(r, z, false); });
  };
  methods.applytranspose = [](PC pc, Vec r, Vec z) {
    return with_data<T>(pc, "PCApplyTranspose_Conjure", [&](Pc<T>& own) { own.apply(r, z, true); });
  };
  methods.presolve = [](PC pc, KSP ksp, Vec /*b*/, Vec /*x*/) {
    return with_data<T>(pc, "PCPreSolve_Conjure", [&](Pc<T>& own) { own.serve(ksp); });
  };
  methods.view = [](PC pc, PetscViewer viewer) {
    return with_data<T>(pc, "PCView_Conjure", [&](Pc<T>& own) { own.view(viewer); });
  };
  methods.reset = [](PC pc) { return with_data<T>(pc, "PCReset_Conjure", [](Pc<T>& own) { own.reset(); }); };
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
