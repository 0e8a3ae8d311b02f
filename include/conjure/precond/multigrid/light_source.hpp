// What light levels are made from.
#pragma once

#include "conjure/matrix/analysis/fixed_rows.hpp"
#include "conjure/precond/multigrid/diagonal.hpp"

namespace conjure::detail {

/// It borrows the matrix and its fixed rows.
template <class T, class Space>
struct LightSource {
  const AnyMatrix<T, Space>& matrix;
  const FixedRows<T>& fixed;
  double scale;       // of the levels' entries
  bool owns_vectors;  // that the cycle gets, which may then change b for a while

  /// Collective, inside `agree`. 1 for each fixed row and ghost, and 0 for the others. Empty if there are
  /// none.
  CONJURE_COLD Buffer<float> marks_of_fixed(const HaloPlan& plan) const {
    if (fixed.empty()) return {};
    const Team<Space>& team = matrix.team();
    const auto marks = filled<float>(team.space, team.rows, 0);
    set_rows<float>(team.space, fixed.rows(), marks.data(), 1);
    const HaloExchange<float, Space> halo(team, plan);
    return GhostRows(halo).extended(marks);
  }
};

}  // namespace conjure::detail
