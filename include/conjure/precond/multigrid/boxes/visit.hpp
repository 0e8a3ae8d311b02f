// The passes of a visit to a level of boxes that is smoothed by points, one by one. On a GPU, one tile of
// threads takes all the small levels through them, where a kernel for each would be all latency.
#pragma once

#include "conjure/precond/multigrid/boxes/coarsen.hpp"
#include "conjure/precond/multigrid/boxes/points.hpp"

namespace conjure::detail {

/// A level's arrays, and those of the next.
struct BoxVisit : PointPass {
  float* spare;
  Grid coarse;
  float* coarse_b;
  const float* coarse_x;

  CONJURE_HD Boxes boxes() const { return {a.grid, coarse}; }

  // `run(loop, phase)` runs a pass.

  CONJURE_EITHER_SIDE
  template <class Run>
  CONJURE_HD void restrict_from(const Run& run, const float* residual) const {
    run(AllCells{coarse}, RestrictToBoxes{{gate}, boxes(), residual, coarse_b});
  }

  CONJURE_EITHER_SIDE
  template <class Run>
  CONJURE_HD void restrict_residual(const Run& run) const {
    run(AllCells{a.grid}, StencilResidual{*this, spare});
    restrict_from(run, spare);
  }

  CONJURE_EITHER_SIDE
  template <class Run>
  CONJURE_HD void prolong_to(const Run& run, float* fine) const {
    run(AllCells{a.grid}, ProlongFromBoxes{{gate}, boxes(), coarse_x, fine});
  }
};

/// For a level without links.
struct SolveCells : PointPass {
  CONJURE_HD void visit(const Cell& c) const {
    const float diagonal = a.row(c).diagonal();
    x[c.index] = diagonal != 0 ? b[c.index] / diagonal : 0;
  }
};

/// A V-cycle from the first of these levels, each of which is followed by its boxes.
struct SmallLevels {
  static constexpr int most = 13;  // which halve 4096 cells down to one
  int count = 0;
  BoxVisit levels[most] = {};

  CONJURE_EITHER_SIDE
  template <class Run>
  CONJURE_HD void cycle(const Run& run) const {
    CONJURE_NO_UNROLL
    for (int turn = 1 - count; turn < count; ++turn) {
      const BoxVisit level = levels[count - 1 - magnitude(turn)];
      if (turn == 0) run(AllCells{level.a.grid}, SolveCells{level});
      if (turn > 0) level.prolong_to(run, level.x);
      if (turn != 0) sweep_points(run, level, turn < 0);
      if (turn < 0) level.restrict_residual(run);
    }
  }
};

/// The loop whose one tile runs all of them.
struct InOneTile {
  template <class Warp>
  struct Run {
    const Warp& warp;

    template <class Loop, class Phase>
    CONJURE_DEVICE void operator()(const Loop& loop, const Phase& phase) const {
      constexpr int threads = small_level_warps * warp_lanes;
      CONJURE_NO_UNROLL
      for (int item = warp.number() * warp_lanes + warp.lane(); item < loop.items(); item += threads)
        loop.visit(item, phase);
      warp.meet();
    }
  };

  SmallLevels levels;

  CONJURE_HD static Index tiles() { return 1; }

  template <class Warp>
  CONJURE_DEVICE void tile(const Warp& warp, Index /*only*/, CellPass /*phase*/, Sums<0>& /*sums*/) const {
    levels.cycle(Run<Warp>{warp});
  }
};

template <>
inline constexpr int warps_of_tile<InOneTile> = small_level_warps;

}  // namespace conjure::detail
