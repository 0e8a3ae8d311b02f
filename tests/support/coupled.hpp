// Systems of several fields, on the unit cells of a square.
#pragma once

#include <numeric>

#include "support/hard_systems.hpp"
#include "support/suite.hpp"

namespace test {

struct Flow {
  double viscosity = 1;
  double inertia = 0;
  double wind = 0;     // of a vortex
  double penalty = 0;  // the pressure's diagonal
  bool enclosed = false;
};

/// On a staggered grid: the velocities across each cell's far faces, axis by axis, and then the pressures.
/// The far sides are open, unless it is enclosed: their rows are then those of the identity.
inline Coo staggered(Index n, const Flow& flow = {}) {
  const Index cells = n * n;
  Coo a{3 * cells, 3 * cells};
  const auto add = [&](Index i, Index j, double value) {
    if (value != 0) a.add(i, j, static_cast<Real>(value));
  };
  for (Index row = 0; row < 2 * cells; ++row) {
    const Index cell = row % cells;
    const Index along = row < cells ? 1 : n;
    const auto is_wall = [&](Index c) { return flow.enclosed && c / along % n == n - 1; };
    add(row, row, is_wall(cell) ? 1 : 4 * flow.viscosity + flow.inertia);
    if (is_wall(cell)) continue;
    for (const Index step : {Index{1}, n}) {
      const double across = (static_cast<double>(cell / (n / step) % n) + 0.5) / static_cast<double>(n) - 0.5;
      const double wind = (step == 1 ? flow.wind : -flow.wind) * across;
      if (cell / step % n > 0) add(row, row - step, -flow.viscosity - wind);
      if (cell / step % n < n - 1 && !is_wall(cell + step)) add(row, row + step, -flow.viscosity + wind);
    }
    for (const Index beside : {Index{0}, along}) {
      if (beside > 0 && cell / along % n == n - 1) continue;
      add(row, 2 * cells + cell + beside, beside > 0 ? 1 : -1);
      add(2 * cells + cell + beside, row, beside > 0 ? 1 : -1);
    }
  }
  for (Index row = 2 * cells; row < a.rows; ++row) add(row, row, flow.penalty);
  return a;
}

/// Unknown i becomes places[i], or goes if that is -1.
inline Coo renumbered(const Coo& a, const std::vector<Index>& places) {
  const Index rows = std::ranges::max(places) + 1;
  Coo out{rows, rows};
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    const Index i = places[at(a.row_indices[k])];
    const Index j = places[at(a.column_indices[k])];
    if (i >= 0 && j >= 0) out.add(i, j, a.values[k]);
  }
  return out;
}

/// The places in the transpose of a table with so many lines.
inline std::vector<Index> dealt_out(Index size, Index lines) {
  std::vector<Index> places(at(size));
  for (Index i = 0; i < size; ++i) places[at(i)] = i % (size / lines) * lines + i / (size / lines);
  return places;
}

/// A grid that is held, and one that only multipliers tie to its edge.
inline Coo tied_grids(Index n) {
  Coo a = grid<Real>(n, n, 0);
  const Coo free = a;
  for (std::size_t k = 0; k < free.values.size(); ++k)
    a.add(n * n + free.row_indices[k], n * n + free.column_indices[k], 8 * free.values[k]);
  for (Index k = 0; k < n; ++k) {
    a.add(k, k, 1);
    for (const Index j : {n * n - n + k, n * n + k}) {
      a.add(2 * n * n + k, j, j < n * n ? 1 : -1);
      a.add(j, 2 * n * n + k, j < n * n ? 1 : -1);
    }
  }
  a.rows = a.columns = 2 * n * n + n;
  return a;
}

/// Oil and water. A cell has its saturation, which comes from upwind, and then its pressure.
inline Coo reservoir(Index n) {
  const Coo laplace = grid<Real>(n, n, 1e-3);
  Coo a{2 * n * n, 2 * n * n};
  for (std::size_t k = 0; k < laplace.values.size(); ++k) {
    const Index i = laplace.row_indices[k];
    const Index j = laplace.column_indices[k];
    for (const Index phase : {0, 1}) {
      a.add(2 * i + phase, 2 * j + 1, laplace.values[k] * static_cast<Real>(phase == 0 ? 1 : 3));
      if (j < i) a.add(2 * i + phase, 2 * j, phase == 0 ? -1 : 1);
    }
  }
  for (Index i = 0; i < a.rows; ++i) a.add(i, i - i % 2, i % 2 == 0 ? 3 : -3);
  return a;
}

/// curl curl + a conductivity, on the edges of a grid of n x n vertices. With `half`, that is zero in half of
/// it.
struct EdgeSystem {
  Coo a;
  Coo gradient;
  Values coordinates;

  explicit EdgeSystem(Index n, bool half = false)
      : a{2 * n * (n - 1), 2 * n * (n - 1)}, gradient{a.rows, n * n} {
    const auto edge = [&](Index axis, Index along, Index across) {
      return (axis * n + across) * (n - 1) + along;
    };
    for (Index v = 0; v < n * n; ++v) {
      const Index x = v % n;
      const Index y = v / n;
      coordinates.insert(coordinates.end(), {static_cast<Real>(x), static_cast<Real>(y)});
      for (const Index axis : {0, 1}) {
        if ((axis == 0 ? x : y) == n - 1) continue;
        const Index e = axis == 0 ? edge(0, x, y) : edge(1, y, x);
        gradient.add(e, v, -1);
        gradient.add(e, v + (axis == 0 ? 1 : n), 1);
        a.add(e, e, half && 2 * x < n ? 0 : static_cast<Real>(0.0625));
      }
      if (x == n - 1 || y == n - 1) continue;
      const Index around[] = {edge(0, x, y), edge(1, y, x + 1), edge(0, x, y + 1), edge(1, y, x)};
      for (int k = 0; k < 16; ++k) a.add(around[k / 4], around[k % 4], k / 8 == k % 4 / 2 ? 1 : -1);
    }
  }

  void give_gradient(Solver& solver) const {
    solver.set_gradient(gradient.row_indices, gradient.column_indices, gradient.values, coordinates, 2);
  }
};

/// Bilinear elements that share no unknowns, with an interior penalty. Unknown 2 y + x of a cell is at its
/// corner.
inline Coo discontinuous(Index n) {
  const auto mass = [](Index i, Index j) { return i / 2 != j / 2 ? 0 : i == j ? 1.0 / 3 : 1.0 / 6; };
  const auto stiffness = [n](Index i, Index j) {  // of a line of cells
    double sum = i / 2 != j / 2 ? 0 : i == j ? 1 : -1;
    for (Index face = i / 2; face <= i / 2 + 1; ++face) {
      const auto jump = [&](Index k) { return k == 2 * face - 1 ? 1.0 : k == 2 * face ? -1.0 : 0.0; };
      const auto flux = [&](Index k) {
        return k / 2 != face && k / 2 != face - 1 ? 0 : (k % 2 == 0 ? -1 : 1) * (face % n == 0 ? 1 : 0.5);
      };
      sum += 10 * jump(i) * jump(j) - jump(i) * flux(j) - flux(i) * jump(j);
    }
    return sum;
  };
  const auto row = [n](Index x, Index y) { return 4 * (y / 2 * n + x / 2) + y % 2 * 2 + x % 2; };
  Coo a{4 * n * n, 4 * n * n};
  for (Index k = 0; k < 49 * a.rows; ++k) {
    const Index x = k / 49 % (2 * n);
    const Index y = k / 49 / (2 * n);
    const Index u = x + k % 7 - 3;
    const Index v = y + k / 7 % 7 - 3;
    if (std::min(u, v) < 0 || std::max(u, v) >= 2 * n ||
        (std::abs(u / 2 - x / 2) + std::abs(v / 2 - y / 2) > 1))
      continue;
    a.add(row(x, y), row(u, v),
          static_cast<Real>(stiffness(x, u) * mass(y, v) + mass(x, u) * stiffness(y, v)));
  }
  return a;
}

struct Viewed : Result {
  double error;
  std::string view;
};

inline Viewed solve_for(Solver& solver, const Coo& a, const Values& expected) {
  Values x(expected.size());
  const Result result = solver.solve(load_for(a, expected), x);
  return {result, relative_distance(x, expected), solver.description()};
}

/// For a seeded x. `prepare` sees the solver with its matrix.
inline Viewed solve_seeded(const Coo& a, const std::string& flags,
                           const std::function<void(Solver&)>& prepare = {}) {
  Solver solver{conjure::Options(flags)};
  solver.assemble(a);
  if (prepare) prepare(solver);
  return solve_for(solver, a, Random(1).vector<Real>(a.rows));
}

}  // namespace test
