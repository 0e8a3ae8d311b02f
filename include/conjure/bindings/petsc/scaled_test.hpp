// The test of each row in its own units, for a solve that one of PETSc's methods has run.
#pragma once

#include <petsc/private/kspimpl.h>

#include <algorithm>

#include "conjure/bindings/petsc/arrays.hpp"
#include "conjure/mpi.hpp"
#include "conjure/solver/krylov/scaled_residual.hpp"

namespace conjure::detail::petsc {

/// A KSP's product, as an operator of the caller's.
template <class T>
class KspOperator {
 public:
  using value_type = T;

  explicit KspOperator(KSP ksp) : ksp_(ksp), comm_(comm_of(ksp)) {
    call(KSPGetOperators(ksp, &matrix_, nullptr));
    call(VecDuplicate(ksp->vec_sol, in_.out()));
    call(VecDuplicate(ksp->vec_rhs, out_.out()));
    call(VecGetLocalSize(in_, &rows_));
  }

  const Host& space() const { return space_; }
  const Mpi& comm() const { return comm_; }
  Index rows() const { return rows_; }

  void apply(View<const T> x, View<T> y) const {
    std::copy_n(x.data(), rows_, Elements<T>(in_).view().data());
    call(KSP_MatMult(ksp_, matrix_, in_, out_));
    std::copy_n(Elements<const T>(out_).view().data(), rows_, y.data());
  }

 private:
  KSP ksp_;
  Mat matrix_ = nullptr;
  Mpi comm_;
  Host space_{1};
  OwnedVec in_;
  OwnedVec out_;
  PetscInt rows_ = 0;
};

/// Collective. How many times too large the residual r of the KSP's solution is, or 0 if it passes. It
/// overwrites nothing of PETSc's.
template <class T>
double scaled_excess(KSP ksp, Vec r, double rtol) {
  const KspOperator<T> a(ksp);
  const System<T, Host> system{AnyOperator<T, Host>(a)};
  ScaledResidual<T, Host> scaled(system);
  scaled.allocate();
  const Buffer<T> room(a.space(), 2 * a.rows());
  const Elements<T> own_r(r);
  const Elements<const T> b(ksp->vec_rhs);
  const Elements<const T> x(ksp->vec_sol);
  const Workspace<T> work{own_r.view().data(), room.data(), room.data() + a.rows()};
  if (scaled.by_components(b.view().data(), x.view().data(), work, 1).excess(rtol) <= scaled.slack) return 0;
  const double excess = scaled.by_fields(b.view().data(), x.view().data(), work, 1).excess(rtol);
  return excess > scaled.slack ? excess : 0;
}

}  // namespace conjure::detail::petsc
