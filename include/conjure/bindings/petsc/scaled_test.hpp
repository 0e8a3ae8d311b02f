// The test of each row in its own units, for a solve that one of PETSc's methods has run.
#pragma once

#include <petsc/private/kspimpl.h>

#include <algorithm>

#include "conjure/bindings/petsc/rows.hpp"
#include "conjure/mpi.hpp"
#include "conjure/solver/krylov/scaled_residual.hpp"

namespace conjure::detail::petsc {

/// A KSP's product, as an operator of the caller's.
template <class T>
class KspOperator {
 public:
  using value_type = T;

  explicit KspOperator(KSP ksp) : ksp_(ksp), matrix_(operator_of(ksp)), comm_(comm_of(ksp)) {
    call(VecDuplicate(ksp->vec_sol, in_.out()));
    call(VecDuplicate(ksp->vec_rhs, out_.out()));
    call(VecGetLocalSize(in_, &rows_));
  }

  const Host& space() const { return space_; }
  const Mpi& comm() const { return comm_; }
  Index rows() const { return rows_; }
  Mat matrix() const { return matrix_; }

  void apply(View<const T> x, View<T> y) const {
    std::copy_n(x.data(), rows_, Elements<T>(in_).view().data());
    call(KSP_MatMult(ksp_, matrix_, in_, out_));
    std::copy_n(Elements<const T>(out_).view().data(), rows_, y.data());
  }

 private:
  KSP ksp_;
  Mat matrix_;
  Mpi comm_;
  Host space_{1};
  OwnedVec in_;
  OwnedVec out_;
  PetscInt rows_ = 0;
};

/// Collective. How many times too large the residual r of the KSP's solution is, or 0 if it passes. Only
/// where that needs the fields is the matrix copied, if it has entries to show them.
template <class T>
double scaled_excess(KSP ksp, Vec r, double rtol) {
  const KspOperator<T> product(ksp);
  const Buffer<T> room(product.space(), 2 * product.rows());
  const Elements<T> residual(r);
  const Elements<const T> b(ksp->vec_rhs);
  const Elements<const T> x(ksp->vec_sol);
  const Workspace<T> work{residual.view().data(), room.data(), room.data() + product.rows()};
  const auto excess = [&](const auto& a, auto test) {
    const System<T, Host> system{AnyOperator<T, Host>(a)};
    ScaledResidual<T, Host> scaled(system);
    scaled.allocate();
    const auto norms = (scaled.*test)(b.view().data(), x.view().data(), work, 1);
    return norms.pass(rtol) ? 0 : greater(norms.excess(rtol), 2.0);
  };
  using Scaled = ScaledResidual<T, Host>;
  if (excess(product, &Scaled::by_components) == 0) return 0;
  if (!has_entries(product.matrix())) return excess(product, &Scaled::by_fields);
  LocalRows<T> rows(product.matrix(), is_true(ksp->transpose_solve), nullptr);
  return excess(Distributed<Csr<T, Host>>(product.space(), product.comm(), rows.input().csr()),
                &Scaled::by_fields);
}

}  // namespace conjure::detail::petsc
