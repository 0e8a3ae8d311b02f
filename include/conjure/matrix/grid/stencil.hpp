// A symmetric matrix of seven points on a grid, in eight bytes a cell, for a preconditioner. A cell has its
// *link* to the next one along each axis, which is minus their entry, and its *surplus*, which is its row's
// sum. The diagonal follows from those, so rounding them to bfloat16 keeps the row sums.
//
// The last cell's link leads round to the first, and is zero unless that axis is periodic. A cell without
// links or surplus is *dead*, and takes no part.
#pragma once

#include "conjure/core/support/bfloat.hpp"
#include "conjure/matrix/grid/grid.hpp"
#include "conjure/space/loops/intrinsics.hpp"

namespace conjure::detail {

struct StencilRow {
  float below[axes];
  float above[axes];
  float surplus;

  CONJURE_HD float diagonal() const {
    return surplus + (below[0] + above[0]) + (below[1] + above[1]) + (below[2] + above[2]);
  }
};

/// It is also a layout for `export_rows`.
struct Stencil {
  using Value = float;
  Grid grid;
  Word* x_and_y;
  Word* z_and_surplus;
  Index rows = grid.cells();

  CONJURE_HD void store(int index, const float (&links)[axes], float surplus) const {
    x_and_y[index] = word_of(links[0], links[1]);
    z_and_surplus[index] = word_of(links[2], surplus);
  }

  CONJURE_HD StencilRow row(const Cell& c) const {
    const Word flat = x_and_y[c.index];
    const Word rest = z_and_surplus[c.index];
    return {{lower_of(x_and_y[c.index + c.below[0]]), upper_of(x_and_y[c.index + c.below[1]]),
             lower_of(z_and_surplus[c.index + c.below[2]])},
            {lower_of(flat), upper_of(flat), lower_of(rest)},
            upper_of(rest)};
  }

  CONJURE_HD void for_each_entry(Index index, auto&& visit) const {
    const Cell c = grid.cell(static_cast<int>(index));
    const StencilRow found = row(c);
    const auto along = [&](int a, bool before) {
      const auto put = [&](int step, float link) {
        if (link != 0 && (step < 0) == before) visit(index + step, -link);
      };
      if (c.below[a] == c.above[a]) return put(c.below[a], found.below[a] + found.above[a]);
      if (c.below[a] < c.above[a]) put(c.below[a], found.below[a]);
      put(c.above[a], found.above[a]);
      if (c.below[a] > c.above[a]) put(c.below[a], found.below[a]);
    };
    CONJURE_UNROLL
    for (int a = axes - 1; a >= 0; --a) along(a, true);
    visit(index, found.diagonal());
    CONJURE_UNROLL
    for (int a = 0; a < axes; ++a) along(a, false);
  }
};

}  // namespace conjure::detail
