// The ways to a grid that suits the smoother: from rows that lie in another order, or fill only a part of it;
// and from another grid. Lines must run along x, so two axes may change places. A periodic side must be even
// for its colours to alternate, so it may gain a cell, which cuts the link round the end into two of twice
// the weight.
#pragma once

#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/matrix/distributed/selection.hpp"
#include "conjure/matrix/grid/stencil.hpp"
#include "conjure/precond/multigrid/transfer.hpp"

namespace conjure::detail {

struct Embedding {
  Grid from;
  Grid to;
  int swapped;  // with x

  /// One of three values, with the two axes exchanged.
  template <class T>
  CONJURE_HD T along(const T (&values)[axes], int axis) const {
    if (axis > 0) return axis == swapped ? values[0] : values[axis];
    return swapped == 0 ? values[0] : swapped == 1 ? values[1] : values[2];
  }

  /// Of `from`. An added cell gets the last one before it, and counts in `added`.
  CONJURE_HD Cell source(const Cell& c, int& added) const {
    int at[axes] = {along(c.at, 0), along(c.at, 1), along(c.at, 2)};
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
    const int element = source(c, added).index;
    return added == 0 ? element : -1;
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
    CONJURE_UNROLL
    for (int a = 0; a < axes; ++a) {
      const int side = embedding.along(from.grid.side, a);
      const bool in_seam = to.grid.side[a] > side && c.at[a] >= side - 1;
      links[a] =
          added > (c.at[a] == side ? 1 : 0) ? 0 : (in_seam ? 2.0F : 1.0F) * embedding.along(row.above, a);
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

/// For a level that only moves, and so keeps nothing of its x, like the next. It leaves b in dead cells as it
/// is.
template <class Space>
class ToCells final : public Transfer<float> {
 public:
  ToCells(const Space& space, const Buffer<Local>& cell_of_row) : space_(space), cell_of_row_(cell_of_row) {}

  void restrict_to(float* coarse, const float* fine, Gate gate, int /*width*/) const override {
    run_plain(space_, Elements{cell_of_row_.size()}, PutBack<float>{fine, cell_of_row_.data(), coarse, gate});
  }

  void prolong(const float* coarse, float* fine, float /*keep*/, Gate gate, int /*width*/) const override {
    run_plain(space_, Elements{cell_of_row_.size()},
              Tabulate<PickAt<float, Local>, float>{{coarse, cell_of_row_.data()}, fine, gate});
  }

  Operation cost() const override { return {"", cell_of_row_.bytes()}; }

 private:
  Space space_;
  Buffer<Local> cell_of_row_;
};

template <class Space>
class ToEmbedding final : public Transfer<float> {
 public:
  ToEmbedding(const Space& space, const Embedding& embedding) : space_(space), embedding_(embedding) {}

  void restrict_to(float* coarse, const float* fine, Gate gate, int /*width*/) const override {
    run_plain(space_, AllCells{embedding_.to}, EnterEmbedding{{gate}, embedding_, fine, coarse});
  }

  void prolong(const float* coarse, float* fine, float /*keep*/, Gate gate, int /*width*/) const override {
    run_plain(space_, AllCells{embedding_.to}, LeaveEmbedding{{gate}, embedding_, coarse, fine});
  }

 private:
  Space space_;
  Embedding embedding_;
};

}  // namespace conjure::detail
