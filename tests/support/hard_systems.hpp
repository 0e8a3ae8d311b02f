// Systems that multigrid alone does not solve.
#pragma once

#include "support/elliptic.hpp"

namespace test {

/// A few entries anywhere in each row, with a heavy one on a shuffled diagonal.
template <class T>
conjure::Coo<T> shuffled_diagonal(Index n, int seed) {
  Random random(seed);
  conjure::Coo<T> a = random.scattered<T>(n, n, [&](Index /*row*/) { return random.below(4); });
  for (Index i = 0; const Index j : shuffled_nodes(n, 1)) a.add(i++, j, static_cast<T>(5 * random.weight()));
  return a;
}

/// A grid's Laplacian, with a multiplier that ties each second point to the next.
template <class T>
conjure::Coo<T> tied_grid(Index side) {
  conjure::Coo<T> a = grid<T>(side, side, 0.01);
  for (Index i = 0; i + 1 < side * side; i += 2) {
    for (const Index j : {i, i + 1}) {
      a.add(a.rows, j, j == i ? 1 : -2);
      a.add(j, a.rows, j == i ? 1 : -2);
    }
    a.columns = ++a.rows;
  }
  return a;
}

/// 10⁻³ L ⊗ [0 0; 1 0] + (I + U) ⊗ [0 1; 0 -1], for the Laplacian L and the upwind difference U.
template <class T>
conjure::Coo<T> two_phases(Index side) {
  conjure::Coo<T> a{2 * side * side, 2 * side * side};
  const auto add = [&](Index i, Index j, double laplacian, double upwind) {
    a.add(2 * i + 1, 2 * j, static_cast<T>(1e-3 * laplacian));
    if (upwind == 0) return;
    a.add(2 * i, 2 * j + 1, static_cast<T>(upwind));
    a.add(2 * i + 1, 2 * j + 1, static_cast<T>(-upwind));
  };
  for (Index i = 0; i < side * side; ++i) {
    add(i, i, 4, 3);
    for (const Index step : {Index{1}, side}) {
      if (i / step % side > 0) add(i, i - step, -1, -1);
      if (i / step % side < side - 1) add(i, i + step, -1, 0);
    }
  }
  return a;
}

/// A x.
template <class T>
std::vector<T> load_for(const conjure::Coo<T>& a, const std::vector<T>& x) {
  const auto b = reference_product(a, x);
  return {b.begin(), b.end()};
}

}  // namespace test
