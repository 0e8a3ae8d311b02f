// Finite element matrices, which are harder for multigrid than the five-point stencil.
#pragma once

#include <array>
#include <numbers>

#include "support/reference.hpp"

namespace test {

/// Bilinear elements on n x n nodes for -(kx u_x)_x - (ky u_y)_y, fixed beyond the boundary. Where kx and ky
/// differ much, some entries off the diagonal are positive.
template <class T>
conjure::Coo<T> bilinear(Index n, double kx, double ky) {
  conjure::Coo<T> a{n * n, n * n};
  const auto stiffness = [](Index step) { return step == 0 ? 2.0 : -1.0; };
  const auto mass = [](Index step) { return step == 0 ? 4.0 : 1.0; };
  for (Index i = 0; i < n * n; ++i) {
    for (Index k = 0; k < 9; ++k) {
      const Index dx = k % 3 - 1;
      const Index dy = k / 3 - 1;
      if (i % n + dx < 0 || i % n + dx >= n || i / n + dy < 0 || i / n + dy >= n) continue;
      a.add(i, i + dx + n * dy,
            static_cast<T>(kx * stiffness(dx) * mass(dy) + ky * mass(dx) * stiffness(dy)));
    }
  }
  return a;
}

/// A beam of trilinear cubes with Poisson's ratio 0.3. Unless it is free, the nodes at x = 0 are clamped by
/// identity rows.
template <class T>
struct Beam {
  conjure::Coo<T> matrix;
  std::vector<T> coordinates;

  Beam(Index length, Index side, bool free = false)
      : matrix{3 * length * side * side, 3 * length * side * side} {
    const std::vector<double> element = cube();
    for (Index node = 0; node < matrix.rows / 3; ++node) {
      const Index x = node / side / side;
      const Index y = node / side % side;
      const Index z = node % side;
      coordinates.insert(coordinates.end(), {static_cast<T>(x), static_cast<T>(y), static_cast<T>(z)});
      if (x + 1 == length || y + 1 == side || z + 1 == side) continue;
      const auto row = [&](Index k) {
        return 3 * (node + k / 3 % 2 * side * side + k / 6 % 2 * side + k / 12) + k % 3;
      };
      for (Index k = 0; k < std::ssize(element); ++k) {
        if (free || std::min(row(k / 24), row(k % 24)) >= 3 * side * side)
          matrix.add(row(k / 24), row(k % 24), static_cast<T>(element[at(k)]));
      }
    }
    for (Index i = 0; !free && i < 3 * side * side; ++i) matrix.add(i, i, 1);
  }

 private:
  /// λ div u div v + 2 μ ε(u) : ε(v), at the eight Gauss points.
  static std::vector<double> cube() {
    constexpr double lambda = 1.5;
    constexpr double mu = 1;
    std::vector<double> element(at(Index{24} * 24));
    for (unsigned point = 0; point < 8; ++point) {
      const auto gradient = [&](unsigned corner, unsigned axis) {
        double product = 1;
        for (unsigned d = 0; d < 3; ++d) {
          const bool near = (point >> d & 1U) == (corner >> d & 1U);
          product *= d == axis ? ((corner >> d & 1U) != 0 ? 1 : -1)
                               : 0.5 + (near ? 0.5 : -0.5) * std::numbers::inv_sqrt3;
        }
        return product;
      };
      for (unsigned k = 0; k < element.size(); ++k) {
        const std::array<unsigned, 4> index{k / 24 / 3, k / 24 % 3, k % 24 / 3, k % 3};
        const auto [p, i, q, j] = index;
        element[k] += (lambda * gradient(p, i) * gradient(q, j) + mu * gradient(p, j) * gradient(q, i)) / 8;
        for (unsigned d = 0; i == j && d < 3; ++d) element[k] += mu * gradient(p, d) * gradient(q, d) / 8;
      }
    }
    return element;
  }
};

/// The five-point stencil, fixed on the side x = 0, where link(i, offset) weighs each link.
template <class T, class Link>
conjure::Coo<T> diffusion(Index n, const Link& link) {
  return banded<T>(
      n * n, {1, n},
      [&](Index i, Index offset) { return offset == 1 && i % n == n - 1 ? 0.0 : link(i, offset); },
      [&](Index i) { return i % n == 0 ? link(i, 1) : 0.0; });
}

/// A new number for each row, which keeps a node's rows together.
inline std::vector<Index> shuffled_nodes(Index rows, Index block_size) {
  std::vector<Index> nodes(at(rows / block_size));
  Random random(1);
  for (Index k = 0; k < std::ssize(nodes); ++k) {
    nodes[at(k)] = k;
    std::swap(nodes[at(k)], nodes[at(random.below(k + 1))]);
  }
  std::vector<Index> places(at(rows));
  for (Index i = 0; i < rows; ++i) places[at(i)] = nodes[at(i / block_size)] * block_size + i % block_size;
  return places;
}

template <class T>
conjure::Coo<T> renumbered(conjure::Coo<T> a, const std::vector<Index>& places) {
  for (Index& i : a.row_indices) i = places[at(i)];
  for (Index& j : a.column_indices) j = places[at(j)];
  return a;
}

}  // namespace test
