// An operator and a preconditioner as a caller would write them: nothing in them can be fused.
#pragma once

#include "support/suite.hpp"

namespace test {

struct OwnOperator {
  using value_type = Real;
  const Csr& hidden;

  const Space& space() const { return hidden.space(); }
  Index rows() const { return hidden.rows(); }
  void apply(conjure::View<const Real> x, conjure::View<Real> y) const { hidden.apply(x, y); }
};

struct OwnOperatorWithDiagonal : OwnOperator {
  void diagonal(conjure::View<Real> d) const { hidden.diagonal(d); }
};

struct OwnJacobi {
  conjure::Jacobi<Real, Space> hidden;
  int* updates = nullptr;

  void apply(conjure::View<const Real> r, conjure::View<Real> z) const { hidden.apply(r, z); }

  void update() {
    hidden.update();
    if (updates != nullptr) ++*updates;
  }
};

}  // namespace test
