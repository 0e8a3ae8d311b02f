// Stokes flow in a square under a sliding lid, on a staggered grid of -n cells a side. The solver finds the
// two fields and the pressure's free constant, and its iterations hardly grow with the size.
#include <conjure/conjure.hpp>
#include <iostream>
#include <vector>

namespace {

using conjure::Index;

/// The unknowns: velocities across the faces between cells, for each axis, and then the cells' pressures.
struct Grid {
  Index n;

  Index velocity(int axis, Index along, Index across) const { return (axis * n + across) * (n - 1) + along; }
  Index pressure(int axis, Index along, Index across) const {
    return velocities() + (axis == 0 ? across * n + along : along * n + across);
  }
  Index velocities() const { return 2 * n * (n - 1); }
  Index rows() const { return velocities() + n * n; }
};

struct Cavity {
  conjure::Coo<double> a;
  std::vector<double> b;
};

/// The row of one face, and its part of the two cells' divergence.
void add_face(Cavity& cavity, const Grid& grid, int axis, Index along, Index across) {
  const Index row = grid.velocity(axis, along, across);
  const auto viscous = [&](Index column, double value) { cavity.a.add(row, column, value); };
  viscous(row, 4);
  for (const Index step : {-1, 1}) {
    if (along + step >= 0 && along + step < grid.n - 1)
      viscous(grid.velocity(axis, along + step, across), -1);
    if (across + step >= 0 && across + step < grid.n) {
      viscous(grid.velocity(axis, along, across + step), -1);
    } else {
      viscous(row, 1);  // the wall is half a cell away
    }
    const Index cell = grid.pressure(axis, step < 0 ? along : along + 1, across);
    cavity.a.add(row, cell, static_cast<double>(step));
    cavity.a.add(cell, row, static_cast<double>(step));
  }
  if (axis == 0 && across == grid.n - 1) cavity.b[static_cast<std::size_t>(row)] = 2;
}

Cavity cavity_on(const Grid& grid) {
  const Index rows = grid.rows();
  Cavity cavity{{rows, rows}, std::vector<double>(static_cast<std::size_t>(rows))};
  for (const int axis : {0, 1}) {
    for (Index across = 0; across < grid.n; ++across) {
      for (Index along = 0; along < grid.n - 1; ++along) add_face(cavity, grid, axis, along, across);
    }
  }
  return cavity;
}

}  // namespace

int main(int argc, char** argv) try {
  const conjure::Options options(argc, argv);
  const Grid grid{options.integer("-n").value_or(64)};
  if (grid.n < 2 || grid.n > 20'000) throw conjure::Error("-n must be from 2 to 20000");
  conjure::Solver<double> solver(options);
  for (const auto& flag : options.unused())
    std::cerr << "warning: nothing reads " << flag.name << " " << flag.value << "\n";

  const Cavity cavity = cavity_on(grid);
  solver.assemble(cavity.a);
  std::vector<double> x(cavity.b.size());
  const conjure::Result result = solver.solve(cavity.b, x);
  if (!result.converged) {
    std::cerr << result.message << "\n";
    return 1;
  }
  const auto at = [&](Index across) {
    return x[static_cast<std::size_t>(grid.velocity(0, grid.n / 2 - 1, across))];
  };
  std::cout << grid.rows() << " rows, " << result.iterations << " iterations, velocity at the centre "
            << (at(grid.n / 2 - 1) + at(grid.n / 2)) / 2 << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
