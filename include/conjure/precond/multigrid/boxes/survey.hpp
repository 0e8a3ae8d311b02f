// What a seeded sample of a stencil's cells says of its anisotropy and its jumps.
#pragma once

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/grid/stencil.hpp"
#include "conjure/precond/multigrid/policy.hpp"

namespace conjure::detail {

struct SurveyCells {
  static constexpr int jumps = axes * axes;  // after the ratios
  static constexpr int linked = jumps + 1;
  static constexpr int sums = linked + 1;
  static constexpr Index most = 16'384;
  Stencil a;
  Grid whole;  // without the thin cells that odd sides leave at the end, which would look stretched

  CONJURE_HD StencilRow read(Index item) const {
    const double drawn = uniform(static_cast<std::uint64_t>(item)) * static_cast<double>(whole.cells());
    const Cell c = whole.cell(whole.cells() <= most ? static_cast<int>(item) : static_cast<int>(drawn));
    return a.row(a.grid.cell(c.at[0], c.at[1], c.at[2]));
  }

  CONJURE_HD static Sums<sums> write(Index /*item*/, const StencilRow& row) {
    Sums<sums> terms{};
    float strength[axes];
    CONJURE_UNROLL
    for (int axis = 0; axis < axes; ++axis) {
      const float heavier = greater(magnitude(row.below[axis]), magnitude(row.above[axis]));
      const float lighter = lesser(magnitude(row.below[axis]), magnitude(row.above[axis]));
      strength[axis] = lighter > 0 ? (heavier + lighter) / 2 : heavier;
      if (heavier > 0) terms.term[linked] = 1;
      if (lighter > 0 && heavier > policy::least_jump * lighter) terms.term[jumps] = 1;
    }
    CONJURE_UNROLL
    for (int k = 0; k < jumps; ++k) {
      const double own = strength[k / axes];
      const double other = strength[k % axes];
      const bool is_cut_off = other > 0 && row.surplus == 0;
      terms.term[k] = own > 0      ? lesser(other / own, double{policy::largest_ratio})
                      : is_cut_off ? policy::ratio_without_link
                                   : 0;
    }
    return terms;
  }
};

template <>
struct Launch<ElementsBy<1>, KeepTotals<SurveyCells>> : LaunchWith<many_registers, vector_blocks> {};

/// Collective. Fills in the means.
template <class Space>
CONJURE_COLD void survey_stencil(const Team<Space>& team, const SurveyCells& survey,
                                 policy::GridFacts& facts) {
  auto sums = total(team.space, ElementsBy<1>{lesser(survey.whole.cells(), SurveyCells::most)}, survey);
  team.comm.sum(sums.term, SurveyCells::sums);
  const double linked = greater(sums[SurveyCells::linked], 1.0);
  for (int k = 0; k < SurveyCells::jumps; ++k) facts.ratio[k / axes][k % axes] = sums[k] / linked;
  facts.jumps = sums[SurveyCells::jumps] / linked;
}

}  // namespace conjure::detail
