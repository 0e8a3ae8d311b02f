// Light levels stand at the top of a hierarchy in single precision. They are read straight from the caller's
// matrix, and need neither its rows as CSR nor a sparse product.
#pragma once

#include "conjure/precond/multigrid/boxes/setup.hpp"

namespace conjure::detail {

/// Collective, inside `agree`. Empty where policy.hpp wants none.
template <class T, class Space>
CONJURE_COLD TopLevels<float, Space> light_levels(const LightSource<T, Space>& source, const Recipe& recipe) {
  if (!recipe.tries_light) return {};
  return BoxSetup<T, Space>(source, recipe).build();
}

}  // namespace conjure::detail
