// Red-black smoothing of a stencil, a pass for each colour, and its residual.
#pragma once

#include <limits>

#include "conjure/matrix/grid/stencil.hpp"
#include "conjure/precond/multigrid/policy.hpp"

namespace conjure::detail {

/// A cell's value after a step of SOR. A dead cell's is 0.
CONJURE_HD float relaxed(float x, float residual, float diagonal) {
  constexpr auto omega = static_cast<float>(policy::over_relaxation);
  // A mask and not a branch, which compilers decline to vectorise.
  return reinterpret<float>(bits(x + omega * quick_inverse(diagonal) * residual) & (diagonal != 0 ? ~0U : 0));
}

/// From differences, whose rounding is small where x is smooth.
CONJURE_HD float residual_at(const StencilRow& row, const Cell& c, const float* b, const float* x) {
  const float own = x[c.index];
  float residual = b[c.index] - row.surplus * own;
  CONJURE_UNROLL
  for (int a = 0; a < axes; ++a)
    residual +=
        row.below[a] * (x[c.index + c.below[a]] - own) + row.above[a] * (x[c.index + c.above[a]] - own);
  return residual;
}

struct PointPass : CellPass {
  Stencil a;
  const float* b;
  float* x;
};

/// Over all cells: the first colour's sweep, from x = 0.
struct StartPoints : PointPass {
  CONJURE_HD void visit(const Cell& c) const {
    const auto first = static_cast<float>((c.at[0] + c.at[1] + c.at[2] + 1) & 1);
    x[c.index] = relaxed(0, first * b[c.index], a.row(c).diagonal());
  }
};

/// Over the cells of one colour.
struct RelaxPoints : PointPass {
  CONJURE_HD void visit(const Cell& c) const {
    const StencilRow row = a.row(c);
    x[c.index] = relaxed(x[c.index], residual_at(row, c, b, x), row.diagonal());
  }
};

struct StencilResidual : PointPass {
  float* residual;
  CONJURE_HD void visit(const Cell& c) const { residual[c.index] = residual_at(a.row(c), c, b, x); }
};

/// `run(loop, phase)` runs a pass. The way up takes the colours in reverse, which keeps the cycle symmetric.
CONJURE_EITHER_SIDE
template <class Run>
CONJURE_HD void sweep_points(const Run& run, const PointPass& pass, bool down) {
  if (down) run(AllCells{pass.a.grid}, StartPoints{pass});
  CONJURE_NO_UNROLL
  for (int k = 1; k < policy::half_sweeps + (down ? 0 : 1); ++k)
    run(CellsOfColour{pass.a.grid, k % 2}, RelaxPoints{pass});
}

}  // namespace conjure::detail
