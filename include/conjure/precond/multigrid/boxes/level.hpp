// A level of boxes in the cycle.
#pragma once

#include <optional>

#include "conjure/precond/multigrid/boxes/border.hpp"
#include "conjure/precond/multigrid/boxes/lines.hpp"
#include "conjure/precond/multigrid/boxes/marching.hpp"
#include "conjure/precond/multigrid/boxes/visit.hpp"

namespace conjure::detail {

/// A stencil that owns its arrays, with what a rank has beyond it.
template <class Space>
struct OwnedStencil {
  Grid grid;
  Buffer<Word> words;
  std::optional<GridBorder<Space>> border{};

  OwnedStencil(const Space& space, const Grid& cells) : grid(cells), words(space, 2 * cells.cells()) {}
  Stencil view() const { return {grid, words.data(), words.data() + grid.cells()}; }
};

template <class Space>
struct RunIn {
  const Space& space;

  template <class Loop, class Phase>
  void operator()(const Loop& loop, const Phase& phase) const {
    run_plain(space, loop, phase);
  }
};

template <class Space>
class BoxLevel final : public FusedLevel<float> {
 public:
  /// After the boxes have got their stencil, since it adds the border to its own.
  CONJURE_COLD BoxLevel(const Space& space, const OwnedStencil<Space>& a, const OwnedStencil<Space>& boxes,
                        const policy::BoxPlan& plan)
      : space_(space), a_(a), boxes_(boxes), plan_(plan), spare_(space, a.grid.cells()) {
    if (a.border) a.border->add_to_diagonal(a.view());
    if (plan.by_lines) {
      inverse_ = {space, a.grid.cells()};
      space.for_each(a.grid.lines(), FactoriseLines{a.view(), inverse_.data()});
    } else if constexpr (Space::is_gpu) {
      const int at_once = space.multiprocessors();
      const auto choose = [&](auto loop) {
        if (policy::marches(a.grid.cells(), loop.yield())) depth_ = loop.depth;
      };
      is_flat() ? choose(Marching<1>::over(a.grid, at_once * (65'536 / many_registers / block_threads) *
                                                       (block_threads / warp_lanes)))
                : choose(Marching<2>::over(a.grid, at_once));
    }
  }

  void descend(const float* b, float* x, float* coarse_b, Gate gate) const override {
    const BoxVisit level = visit(b, x, coarse_b, nullptr, gate);
    if (depth_ > 0) {
      march<true>(level, x, has_cubes() ? coarse_b : nullptr);
      if (!has_cubes()) level.restrict_from(run(), x);
    } else {
      smooth(level, true);
      level.restrict_residual(run());
    }
    if (!a_.border) return;
    a_.border->exchange({level.boxes(), level.x, nullptr, gate});
    a_.border->restrict_ghosts(*boxes_.border, coarse_b, gate);
  }

  /// With a border, b is changed and put back.
  void ascend(const float* b, float* x, const float* coarse_x, Gate gate) const override {
    const BoxVisit level = visit(b, x, nullptr, coarse_x, gate);
    if (a_.border) {
      a_.border->exchange({level.boxes(), level.x, coarse_x, gate});
      a_.border->add_ghosts(const_cast<float*>(b), gate);
    }
    const bool prolongs_in_tiles = depth_ > 0 && has_cubes();
    if (!prolongs_in_tiles) level.prolong_to(run(), level.x);
    if (depth_ > 0) {
      march<false>(level, x, prolongs_in_tiles ? const_cast<float*>(coarse_x) : nullptr);
    } else {
      smooth(level, false);
    }
    if (a_.border) a_.border->restore(const_cast<float*>(b), gate);
  }

  /// For a visit that does not march.
  BoxVisit plain_visit(const float* b, float* x, float* coarse_b, const float* coarse_x, Gate gate) const {
    return {{{gate}, a_.view(), b, x}, spare_.data(), boxes_.grid, coarse_b, coarse_x};
  }

  bool is_small() const {
    return !plan_.by_lines && !a_.border && a_.grid.cells() <= policy::most_in_one_tile;
  }

  Operation cost(bool down) const override {
    const Index cells = a_.grid.cells();
    const Index transfer = 4 * boxes_.grid.cells();
    const Index bytes = depth_ > 0 ? (down ? 16 : 20) + (has_cubes() ? 0 : 8)
                                   : (plan_.by_lines ? 16 : 20) * half_sweeps() + (down ? 24 : 8);
    return {"", bytes * cells + transfer, 10 * (half_sweeps() + (down ? 2 : 0)) * cells};
  }

  CONJURE_COLD std::string description() const override {
    const auto sides = [](const Grid& grid) {
      return grid.side[1] == 1 ? text(grid.side[0], " x ", grid.side[2])
                               : text(grid.side[0], " x ", grid.side[1], " x ", grid.side[2]);
    };
    return text("stencil on ", sides(a_.grid), " cells, ", a_.words.bytes(), " bytes, red-black ",
                plan_.by_lines ? "lines" : "sor", ", boxes to ", sides(boxes_.grid));
  }

 private:
  RunIn<Space> run() const { return {space_}; }
  bool is_flat() const { return a_.grid.side[1] == 1; }
  bool has_cubes() const { return Boxes{a_.grid, boxes_.grid}.are_cubes(); }
  Index half_sweeps() const { return plan_.by_lines ? plan_.line_sweeps : policy::half_sweeps; }

  /// Tiles read each other's halos, so between the two ways x lies in the spare array.
  BoxVisit visit(const float* b, float* x, float* coarse_b, const float* coarse_x, Gate gate) const {
    return plain_visit(b, depth_ > 0 ? spare_.data() : x, coarse_b, coarse_x, gate);
  }

  template <bool Down>
  // NOLINTNEXTLINE(readability-non-const-parameter): the pass writes there
  void march(const PointPass& level, float* other, float* coarse) const {
    const auto launch = [&]([[maybe_unused]] const auto& pass) {
      if constexpr (Space::is_gpu)
        is_flat() ? run()(Marching<1>{a_.grid, depth_}, pass) : run()(Marching<2>{a_.grid, depth_}, pass);
    };
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(level.b) | reinterpret_cast<std::uintptr_t>(other);
    if (a_.grid.side[0] % 2 == 0 && addresses % alignof(Two<float>) == 0)
      return launch(MarchingPass<Down, true>{level, other, coarse});
    launch(MarchingPass<Down, false>{level, other, coarse});
  }

  void smooth(const PointPass& pass, bool down) const {
    if (!plan_.by_lines) return sweep_points(run(), pass, down);
    for (int k = 0; k < plan_.line_sweeps; ++k)
      run()(LinesOfColour{a_.grid, (k + (down ? 0 : 1)) % 2},
            SolveLines{pass, inverse_.data(), down && k == 0});
  }

  Space space_;
  OwnedStencil<Space> a_;
  OwnedStencil<Space> boxes_;
  policy::BoxPlan plan_;
  Buffer<float> spare_;
  Buffer<float> inverse_;  // of the lines' pivots
  int depth_ = 0;          // of the tiles, if they march
};

}  // namespace conjure::detail
