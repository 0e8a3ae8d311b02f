// Matrices as a finite-volume code holds them: a diagonal, and a coefficient for each side of each face.
#pragma once

#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {

struct Faces {
  std::vector<Index> owners{};
  std::vector<Index> neighbours{};
  Values diagonal{};
  Values upper{};
  Values lower{};

  /// In the order of the parts.
  Coo triplets() const {
    Coo a{std::ssize(diagonal), std::ssize(diagonal)};
    for (Index i = 0; i < a.rows; ++i) a.add(i, i, diagonal[at(i)]);
    for (std::size_t f = 0; f < owners.size(); ++f) a.add(owners[f], neighbours[f], upper[f]);
    for (std::size_t f = 0; f < owners.size(); ++f) a.add(neighbours[f], owners[f], lower[f]);
    return a;
  }
};

/// Seeded diffusion with upwind transport on n x n cells, whose upper half has slid along by so many. Each
/// diagonal entry is the sum of the row's others over `relaxation`, and the first is held.
inline Faces sliding_mesh(Index n, Index slid, int seed, double wind = 0, double relaxation = 1) {
  Faces mesh{.diagonal = Values(at(n * n))};
  Random random(seed);
  for_each_face(n, [&](Index i, Index j, int axis) {
    if (axis == 1 && j / n == n / 2) j = j / n * n + (j + slid) % n;
    const auto link = static_cast<Real>(1 + 0.05 * random.weight());
    mesh.owners.push_back(i);
    mesh.neighbours.push_back(j);
    mesh.diagonal[at(i)] -= mesh.upper.emplace_back(-link);
    mesh.diagonal[at(j)] -= mesh.lower.emplace_back(-link - static_cast<Real>(axis == 0 ? wind : 0));
  });
  for (Real& entry : mesh.diagonal) entry /= static_cast<Real>(relaxation);
  mesh.diagonal[0] *= 2;
  return mesh;
}

}  // namespace test
