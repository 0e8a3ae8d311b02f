// Chooses the light levels at the top of a hierarchy in single precision. Boxes are read straight from the
// caller's matrix. Plain aggregates are one of the coarsenings, which the recipe asks for.
#pragma once

#include "conjure/precond/multigrid/boxes/setup.hpp"

namespace conjure::detail {

/// Collective.
CONJURE_COLD inline policy::MeshFacts mesh_facts(const RowSample& sample, const AnyComm& comm) {
  enum Sum : std::uint8_t { rows, positive, deficit, spread, sums };
  double all[sums] = {};
  for (const SampledRow& row : sample.rows) {
    const double size = magnitude(row.diagonal);
    if (row.above - row.below <= policy::dominated * size) continue;
    double weight = 0;
    double squares = 0;
    for (int k = 0; k < row.known(); ++k) {
      const double link = greater(-sample.entry(row, k).share, 0.0F);
      weight += link;
      squares += link * link;
    }
    all[rows] += 1;
    all[positive] += (row.diagonal < 0 ? -row.below : row.above) / (row.above - row.below);
    all[deficit] +=
        (row.diagonal + row.above + row.below) * (row.diagonal < 0 ? -1 : 1) < -1e-5 * size ? 1 : 0;
    all[spread] += squares > 0 ? weight * weight / squares : 0;
  }
  comm.sum(all, sums);
  const double count = greater(all[rows], 1.0);
  return {all[positive] / count, all[deficit] / count, all[spread] / count};
}

/// Collective, inside `agree`. Empty unless they are boxes.
template <class T, class Space>
CONJURE_COLD TopLevels<float, Space> light_levels(const LightSource<T, Space>& source, Recipe& recipe) {
  if (!recipe.tries_light) return {};
  TopLevels<float, Space> top = BoxSetup<T, Space>(source, recipe).build();
  if (!top.levels.empty()) {
    recipe.matrix.light = policy::Light::boxes;
    recipe.matrix.entries = source.matrix.model().nonzeros;
  } else if (policy::suits_plain(recipe.options,
                                 mesh_facts(*source.matrix.entries()->sample(), source.matrix.team().comm),
                                 recipe.digits)) {
    recipe.matrix.light = policy::Light::plain;
  }
  return top;
}

}  // namespace conjure::detail
