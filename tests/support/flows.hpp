// Nonsymmetric systems by finite volumes, on n x n cells of the unit square.
#pragma once

#include <numbers>

#include "support/reference.hpp"

namespace test {

/// Calls face(cell, next, axis) for each inner face.
template <class Face>
void for_each_face(Index n, const Face& face) {
  for (Index i = 0; i < n * n; ++i) {
    if (i % n < n - 1) face(i, i + 1, 0);
    if (i / n < n - 1) face(i, i + n, 1);
  }
}

/// Upwind transport in a closed swirl, with diffusion, held at the side x = 0.
template <class T>
conjure::Coo<T> swirl(Index n, double peclet) {
  conjure::Coo<T> a{n * n, n * n};
  const auto wave = [&](Index k) {
    return std::sin(std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
  };
  const auto stream = [&](Index x, Index y) { return peclet * wave(x) * wave(y); };
  for_each_face(n, [&](Index i, Index j, int axis) {
    const Index x = i % n + 1;
    const Index y = i / n + 1;
    const double flux = axis == 0 ? stream(x, y) - stream(x, y - 1) : stream(x - 1, y) - stream(x, y);
    for (const auto& [from, to, out] : {std::tuple(i, j, flux), std::tuple(j, i, -flux)}) {
      const auto leaving = static_cast<T>(1 + std::max(out, 0.0));
      a.add(from, from, leaving);
      a.add(to, from, -leaving);
    }
  });
  for (Index y = 0; y < n; ++y) a.add(y * n, y * n, 2);
  return tidy(a);
}

/// Sound in a wind, with the pressure and two velocities in each cell, at a CFL number of 1000. The flux
/// damps all waves alike, as Rusanov's does, or upwinds each by itself.
template <class T>
conjure::Coo<T> sound(Index n, bool damps_alike) {
  conjure::Coo<T> a{3 * n * n, 3 * n * n};
  // The part of the flux out of a cell, towards `side`, that a cell on the inside (1) or outside (-1) gives.
  const auto add = [&](Index cell, Index source, int axis, double side, double inside) {
    const double wind = axis == 0 ? 0.5 : 0.25;
    for (int k = 0; k < 9; ++k) {
      const int r = k / 3;
      const int c = k % 3;
      const bool couples = r + c == axis + 1 && r * c == 0;
      const double flux = r == c ? wind : couples ? 1 : 0;
      const double upwind = couples ? wind : r != c ? 0 : r == 0 || r == axis + 1 ? 1 : wind;
      const double damping = !damps_alike ? upwind : r == c ? 1 + wind : 0;
      a.add(3 * cell + r, 3 * source + c, static_cast<T>((side * flux + inside * damping) / 2));
    }
  };
  for (Index k = 0; k < 4 * n * n; ++k) add(k / 4, k / 4, static_cast<int>(k % 2), k % 4 < 2 ? 1 : -1, 1);
  for_each_face(n, [&](Index i, Index j, int axis) {
    add(i, j, axis, 1, -1);
    add(j, i, axis, -1, -1);
  });
  for (Index i = 0; i < a.rows; ++i) a.add(i, i, static_cast<T>(0.003));
  return tidy(a);
}

/// Each row times a seeded factor of either sign, from 1/100 to 100.
template <class T>
conjure::Coo<T> with_scaled_rows(conjure::Coo<T> a) {
  Random random(7);
  std::vector<double> factors(at(a.rows));
  for (double& factor : factors)
    factor = std::pow(100, 2 * random.weight() - 3) * (random.below(2) == 0 ? 1 : -1);
  for (std::size_t k = 0; k < a.values.size(); ++k)
    a.values[k] *= static_cast<T>(factors[at(a.row_indices[k])]);
  return a;
}

/// A x for a seeded x.
template <class T>
std::vector<T> seeded_load(const conjure::Coo<T>& a) {
  const auto b = reference_product(a, Random(4).vector<T>(a.rows));
  return {b.begin(), b.end()};
}

}  // namespace test
