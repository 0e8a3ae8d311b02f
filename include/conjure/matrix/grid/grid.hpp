// A box of cells, numbered along x, then y, then z, and the loop over them.
#pragma once

#include "conjure/space/loops/phase.hpp"

namespace conjure::detail {

inline constexpr int axes = 3;

/// Steps lead from its index to its neighbours'. At an end of the grid they wrap round.
struct Cell {
  int index;
  int at[axes];
  int below[axes];
  int above[axes];
};

/// One of two dimensions has the side 1 along y.
struct Grid {
  int side[axes];

  CONJURE_HD int stride(int axis) const { return axis == 0 ? 1 : axis == 1 ? side[0] : side[0] * side[1]; }
  CONJURE_HD int lines() const { return side[1] * side[2]; }
  CONJURE_HD Index cells() const { return Index{side[0]} * lines(); }
  CONJURE_HD int index(int x, int y, int z) const { return x + side[0] * (y + side[1] * z); }

  CONJURE_HD Cell cell(int x, int y, int z) const {
    Cell c{index(x, y, z), {x, y, z}, {}, {}};
    CONJURE_UNROLL
    for (int a = 0; a < axes; ++a) {
      const int across = (side[a] - 1) * stride(a);
      c.below[a] = c.at[a] > 0 ? -stride(a) : across;
      c.above[a] = c.at[a] + 1 < side[a] ? stride(a) : -across;
    }
    return c;
  }

  CONJURE_HD Cell cell(int x, int line) const { return cell(x, line % side[1], line / side[1]); }
  CONJURE_HD Cell cell(int index) const { return cell(index % side[0], index / side[0]); }
};

/// The loop over all cells, or with a `Step` of 2 over those of one colour of a chessboard. Its phase has
/// `visit(cell)`, and no sums.
template <int Step>
struct GridCells {
  Grid grid;
  int colour = 0;

  CONJURE_HD int items_of_line() const { return (grid.side[0] + Step - 1) / Step; }
  CONJURE_HD Index items() const { return Index{items_of_line()} * grid.lines(); }
  Index work() const { return 8 * items(); }
  CONJURE_HD Index tiles() const { return divide_up(items(), warp_lanes); }
  Index strips() const { return grid.lines(); }

  template <class Phase>
  CONJURE_HD void visit(int item, const Phase& phase) const {
    const int line = item / items_of_line();
    const int y = line % grid.side[1];
    const int z = line / grid.side[1];
    const int x = item % items_of_line() * Step + (colour + y + z) % Step;
    if (x < grid.side[0]) phase.visit(grid.cell(x, y, z));
  }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, Sums<0>& /*sums*/) const {
    if (const Index item = t * warp_lanes + warp.lane(); item < items()) visit(static_cast<int>(item), phase);
  }

  /// Between a line's ends all steps are the same, so that loop vectorises.
  template <class Phase>
  void strip(Index line, const Phase phase, Sums<0>& /*sums*/) const {
    const Cell first = grid.cell(0, static_cast<int>(line));
    const int last = grid.side[0] - 1;
    const int start = (colour + first.at[1] + first.at[2]) % Step;
    if (start == 0) phase.visit(first);
    CONJURE_SIMD
    for (int x = start == 0 ? Step : start; x < last; x += Step) {
      phase.visit(Cell{first.index + x,
                       {x, first.at[1], first.at[2]},
                       {-1, first.below[1], first.below[2]},
                       {1, first.above[1], first.above[2]}});
    }
    if (last > 0 && last % Step == start) phase.visit(grid.cell(last, first.at[1], first.at[2]));
  }
};

using AllCells = GridCells<1>;
using CellsOfColour = GridCells<2>;

/// The base of a phase over cells.
struct CellPass {
  static constexpr int sums = 0;
  Gate gate = nullptr;
};

}  // namespace conjure::detail
