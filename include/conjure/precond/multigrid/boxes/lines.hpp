// Smoothing of a stencil by whole lines along x, which are coloured like a chessboard. It serves cells that
// are much thinner along that axis than along the others, in some places or in all.
#pragma once

#include "conjure/matrix/formats/layout.hpp"
#include "conjure/precond/multigrid/boxes/points.hpp"

namespace conjure::detail {

/// The inverse pivots of each line. A pivot is summed from positive terms, so that weak links keep their
/// digits beside strong ones (Grassmann, Taksar and Heyman).
struct FactoriseLines {
  Stencil a;
  float* inverse;

  CONJURE_HD void operator()(Index line) const {
    const Cell first = a.grid.cell(0, static_cast<int>(line));
    float passed = 0;  // the conductance to the ground through the cells before
    for (int x = 0; x < a.grid.side[0]; ++x) {
      const Cell c = a.grid.cell(x, first.at[1], first.at[2]);
      const StencilRow row = a.row(c);
      const float grounded =
          passed + row.surplus + (row.below[1] + row.above[1]) + (row.below[2] + row.above[2]);
      const float pivot = grounded + row.above[0];
      const float reciprocal = pivot != 0 ? 1 / pivot : 0;
      inverse[c.index] = reciprocal;
      passed = row.above[0] * reciprocal * grounded;
    }
  }
};

/// The recurrence y = term + factor * (the y before), one place at a time.
struct SerialRecurrence {
  static constexpr int width = 1;
  float before = 0;

  CONJURE_HD static int place() { return 0; }
  CONJURE_HD float next(float term, float factor) { return before = term + factor * before; }
  CONJURE_HD void restart() { before = 0; }
};

/// The same for 32 places at a time, by a scan.
template <class Warp>
struct WarpRecurrence {
  static constexpr int width = warp_lanes;
  const Warp& warp;
  float before = 0;

  CONJURE_DEVICE int place() const { return warp.lane(); }

  CONJURE_DEVICE float next(float term, float factor) {
    CONJURE_UNROLL
    for (int distance = 1; distance < width; distance *= 2) {
      const int from = (place() - distance) & (width - 1);
      const float earlier_term = warp.shuffle(term, from);
      const float earlier_factor = warp.shuffle(factor, from);
      if (place() < distance) continue;
      term += factor * earlier_term;
      factor *= earlier_factor;
    }
    const float y = term + factor * before;
    before = warp.shuffle(y, width - 1);
    return y;
  }

  CONJURE_DEVICE void restart() {
    before = 0;
    warp.sync();
  }
};

struct SolveLines : PointPass {
  const float* inverse;
  bool from_zero;  // the other colour's x is not read

  template <class Recurrence>
  CONJURE_HD void solve(Recurrence recurrence, const Cell& first) const {
    const int length = a.grid.side[0];
    for (int at = recurrence.place(); at - recurrence.place() < length; at += Recurrence::width) {
      const Cell c = a.grid.cell(lesser(at, length - 1), first.at[1], first.at[2]);
      const StencilRow row = a.row(c);
      float sum = b[c.index];
      CONJURE_UNROLL
      for (int axis = 1; axis < axes; ++axis) {
        if (from_zero || a.grid.side[axis] == 1) continue;
        add_product(sum, row.below[axis], x[c.index + c.below[axis]]);
        add_product(sum, row.above[axis], x[c.index + c.above[axis]]);
      }
      const float forward = recurrence.next(inverse[c.index] * sum, inverse[c.index] * row.below[0]);
      if (at < length) x[c.index] = forward;
    }
    recurrence.restart();
    for (int at = length - 1 - recurrence.place(); at + recurrence.place() >= 0; at -= Recurrence::width) {
      const int i = first.index + greater(at, 0);
      const float solved = recurrence.next(at >= 0 ? x[i] : 0, inverse[i] * lower_of(a.x_and_y[i]));
      if (at >= 0) x[i] = solved;
    }
  }
};

/// The loop over the lines of one colour: a warp for each on a GPU.
struct LinesOfColour {
  Grid grid;
  int colour;

  Index work() const { return 8 * grid.cells(); }
  CONJURE_HD int lines_of_plane() const { return (grid.side[1] + 1) / 2; }
  CONJURE_HD Index tiles() const { return Index{lines_of_plane()} * grid.side[2]; }
  Index strips() const { return tiles(); }

  template <class Warp>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const SolveLines& phase, Sums<0>& /*sums*/) const {
    visit(WarpRecurrence<Warp>{warp}, static_cast<int>(t), phase);
  }

  void strip(Index s, const SolveLines& phase, Sums<0>& /*sums*/) const {
    visit(SerialRecurrence{}, static_cast<int>(s), phase);
  }

 private:
  template <class Recurrence>
  CONJURE_HD void visit(Recurrence recurrence, int item, const SolveLines& phase) const {
    const int z = item / lines_of_plane();
    const int y = item % lines_of_plane() * 2 + (colour + z) % 2;
    if (y < grid.side[1]) phase.solve(recurrence, grid.cell(0, y, z));
  }
};

template <>
struct Launch<LinesOfColour, SolveLines> : LaunchWith<fewer_registers, max_blocks> {};

}  // namespace conjure::detail
