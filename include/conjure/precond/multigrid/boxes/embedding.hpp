// A copy of a level in a grid that suits its smoother. Lines must run along x, so two axes may change places.
// A periodic side must be even for its colours to alternate, so it may gain a cell, which cuts the link round
// the end into two of twice the weight. And a rank's rows may fill only part of the grid.
#pragma once

#include "conjure/matrix/grid/stencil.hpp"
#include "conjure/precond/multigrid/transfer.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

struct Embedding {
  Grid from;
  Grid to;
  int swapped;  // with x
  int first;    // the cell of `from` that has element 0 of a vector
  Index rows;

  CONJURE_HD int other(int axis) const { return axis == 0 ? swapped : axis == swapped ? 0 : axis; }

  /// Of `from`. An added cell gets the last one before it, and counts in `added`.
  CONJURE_HD Cell source(const Cell& c, int& added) const {
    int at[axes] = {swapped == 0   ? c.at[0]
                    : swapped == 1 ? c.at[1]
                                   : c.at[2],
                    c.at[swapped == 1 ? 0 : 1], c.at[swapped == 2 ? 0 : 2]};
    CONJURE_UNROLL
    for (int a = 0; a < axes; ++a) {
      added += at[a] == from.side[a] ? 1 : 0;
      at[a] = lesser(at[a], from.side[a] - 1);
    }
    return from.cell(at[0], at[1], at[2]);
  }

  /// Or -1.
  CONJURE_HD int element_of(const Cell& c) const {
    int added = 0;
    const int element = source(c, added).index - first;
    return added == 0 && element >= 0 && element < rows ? element : -1;
  }
};

struct EmbedStencil : CellPass {
  Embedding embedding;
  Stencil from;
  Stencil to;

  CONJURE_HD void visit(const Cell& c) const {
    int added = 0;
    const StencilRow row = from.row(embedding.source(c, added));
    float links[axes];
    for (int a = 0; a < axes; ++a) {
      const int old = embedding.other(a);
      const int side = from.grid.side[old];
      const bool in_seam = to.grid.side[a] > side && c.at[a] >= side - 1;
      links[a] = added > (c.at[a] == side ? 1 : 0) ? 0 : in_seam ? 2 * row.above[old] : row.above[old];
    }
    to.store(c.index, links, added > 0 ? 0 : row.surplus);
  }
};

struct EnterEmbedding : CellPass {
  Embedding embedding;
  const float* given;
  float* embedded;

  CONJURE_HD void visit(const Cell& c) const {
    const int element = embedding.element_of(c);
    embedded[c.index] = element >= 0 ? given[element] : 0;
  }
};

struct LeaveEmbedding : CellPass {
  Embedding embedding;
  const float* embedded;
  float* given;

  CONJURE_HD void visit(const Cell& c) const {
    if (const int element = embedding.element_of(c); element >= 0) given[element] = embedded[c.index];
  }
};

/// For a level that only moves, and so keeps nothing of its x.
template <class Space>
class ToEmbedding final : public Transfer<float> {
 public:
  ToEmbedding(const Space& space, const Embedding& embedding) : space_(space), embedding_(embedding) {}

  void restrict_to(float* coarse, const float* fine, Gate gate) const override {
    run_plain(space_, AllCells{embedding_.to}, EnterEmbedding{{gate}, embedding_, fine, coarse});
  }

  void prolong(const float* coarse, float* fine, float /*keep*/, Gate gate) const override {
    run_plain(space_, AllCells{embedding_.to}, LeaveEmbedding{{gate}, embedding_, coarse, fine});
  }

 private:
  Space space_;
  Embedding embedding_;
};

}  // namespace conjure::detail
