// Boxes of up to 2 x 2 x 2 cells: the transfers between them and their cells, and their stencil.
#pragma once

#include "conjure/matrix/grid/stencil.hpp"

namespace conjure::detail {

/// Along each axis the first cells form pairs, and the rest stay single.
struct Boxes {
  Grid fine;
  Grid coarse;

  CONJURE_HD int pairs(int axis) const { return fine.side[axis] - coarse.side[axis]; }
  CONJURE_HD int box_of(int axis, int at) const { return greater(at >> 1, at - pairs(axis)); }
  CONJURE_HD int first_in(int axis, int box) const { return box + lesser(box, pairs(axis)); }
  CONJURE_HD int count_in(int axis, int box) const { return box < pairs(axis) ? 2 : 1; }

  CONJURE_HD int box_of(const Cell& c) const {
    return coarse.index(box_of(0, c.at[0]), box_of(1, c.at[1]), box_of(2, c.at[2]));
  }

  /// Calls visit(x, y, z).
  CONJURE_HD void for_each_cell(const Cell& box, const auto& visit) const {
    CONJURE_UNROLL
    for (int k = 0; k < 2; ++k) {
      CONJURE_UNROLL
      for (int j = 0; j < 2; ++j) {
        if (k >= count_in(2, box.at[2]) || j >= count_in(1, box.at[1])) continue;
        const int x = first_in(0, box.at[0]);
        const int y = first_in(1, box.at[1]) + j;
        const int z = first_in(2, box.at[2]) + k;
        visit(x, y, z);
        if (count_in(0, box.at[0]) == 2) visit(x + 1, y, z);
      }
    }
  }

  /// Whether every cell that has a partner is paired with it.
  bool are_cubes() const {
    return coarse.side[0] == (fine.side[0] + 1) / 2 && coarse.side[1] == (fine.side[1] + 1) / 2 &&
           coarse.side[2] == (fine.side[2] + 1) / 2;
  }
};

/// Over the boxes.
struct RestrictToBoxes : CellPass {
  Boxes boxes;
  const float* fine;
  float* coarse;

  CONJURE_HD void visit(const Cell& box) const {
    float sum = 0;
    boxes.for_each_cell(box, [&](int x, int y, int z) { sum += fine[boxes.fine.index(x, y, z)]; });
    coarse[box.index] = sum;
  }
};

/// Over the cells.
struct ProlongFromBoxes : CellPass {
  Boxes boxes;
  const float* coarse;
  float* fine;

  CONJURE_HD void visit(const Cell& c) const { fine[c.index] += coarse[boxes.box_of(c)]; }
};

/// Over the boxes. Galerkin's product with a P of ones is too stiff, by the ratio of the distances between
/// the centres of boxes and of cells. So each link is the sum of those that cross, over that ratio:
/// usually 2.
///
/// A surplus is summed as it is, which is right for a mass or a sink. But in a cell without an outward link
/// it stands for a wall, and the way there grows by that from the cell's centre to the box's.
struct CoarsenStencil : CellPass {
  Stencil fine;
  Stencil coarse;
  float last_width[axes];  // of the fine cells, where all others have 1

  CONJURE_HD Boxes boxes() const { return {fine.grid, coarse.grid}; }
  CONJURE_HD float width(int axis, int at) const {
    return at == fine.grid.side[axis] - 1 ? last_width[axis] : 1;
  }

  CONJURE_HD float width_of_box(int axis, int box) const {
    const int count = boxes().count_in(axis, box);
    return static_cast<float>(count - 1) + width(axis, boxes().first_in(axis, box) + count - 1);
  }

  CONJURE_HD void visit(const Cell& box) const {
    float links[axes] = {};
    float surplus = 0;
    boxes().for_each_cell(box, [&](int x, int y, int z) {
      const Cell c = fine.grid.cell(x, y, z);
      const StencilRow row = fine.row(c);
      float inward = 0;  // the conductance from a wall's cell to the box's centre
      CONJURE_UNROLL
      for (int a = 0; a < axes; ++a) {
        const bool is_pair = boxes().count_in(a, box.at[a]) == 2;
        const bool is_last = !is_pair || c.at[a] % 2 == 1;
        if (is_last && coarse.grid.side[a] > 1) links[a] += row.above[a];
        if (is_pair && (is_last ? row.above[a] : row.below[a]) == 0)
          inward += (is_last ? row.below[a] : row.above[a]) * (1 + width(a, c.at[a]) / width(a, c.at[a] ^ 1));
      }
      surplus += inward != 0 ? row.surplus * greater(0.5F, inward / (inward + row.surplus)) : row.surplus;
    });
    CONJURE_UNROLL
    for (int a = 0; a < axes; ++a) {
      const int next = box.above[a] > 0 ? box.at[a] + 1 : 0;
      const int last = boxes().first_in(a, box.at[a]) + boxes().count_in(a, box.at[a]) - 1;
      links[a] *= (width(a, last) + width(a, boxes().first_in(a, next))) /
                  (width_of_box(a, box.at[a]) + width_of_box(a, next));
    }
    coarse.store(box.index, links, surplus);
  }
};

}  // namespace conjure::detail
