// The algebra of blocks on several ranks, and the preconditioners that are made with it.
#include "support/coupled.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

using Prepare = std::function<void(MpiSolver&, conjure::Rows)>;

/// The iterations on all ranks, which have uneven shares of whole nodes.
Index iterations_together(const Coo& a, Index node, const std::string& flags, const Prepare& prepare = {}) {
  const conjure::Rows nodes = uneven_share(world(), a.rows / node, 3);
  const conjure::Rows rows{node * nodes.first, node * nodes.count};
  const Coo own = rows_of(a, rows);
  MpiSolver solver(world(), with_extra("-ksp_type auto " + flags));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  if (prepare) prepare(solver, rows);
  const Values expected = Random(1).vector<Real>(a.rows);
  Index iterations = 0;
  for (const double factor : {1, 2}) {
    solver.update_values(multiple_of(own, factor).values);
    Values x(at(rows.count));
    const Result result = solver.solve(part_of(load_for(multiple_of(a, factor), expected), rows), x);
    CHECK(result.converged);
    CHECK(largest_difference(x, part_of(expected, rows)) < 1e-3);
    iterations = std::max(iterations, result.iterations);
  }
  return iterations;
}

std::string all_or_two() { return GENERATE(" -solver_ranks all", " -solver_ranks 2"); }

}  // namespace

TEST_CASE("on several ranks, fieldsplit and cpr take at most half as many iterations more", "[composed]") {
  const std::string ranks = all_or_two();
  const auto check = [&](const Coo& a, Index node, const std::string& flags, const Prepare& prepare = {}) {
    CHECK(2 * iterations_together(a, node, flags + ranks, prepare) <= 3 * solve_seeded(a, flags).iterations);
  };
  const Coo stokes = staggered(16);
  for (const Coo& a : {stokes, staggered(16, {0, 1}), staggered(16, {.wind = 1}), tied_grids(16),
                       renumbered(staggered(16, {.penalty = 1e-3}), dealt_out(stokes.rows, 3))})
    check(a, 1, "-pc_type fieldsplit");
  check(stokes, 1, "-pc_type fieldsplit", [&](MpiSolver& solver, conjure::Rows rows) {
    std::vector<Index> fields(at(rows.count));
    for (Index i = 0; i < rows.count; ++i) fields[at(i)] = 3 * (rows.first + i) / stokes.rows;
    solver.set_fields(fields);
  });
  check(reservoir(30), 2, "-pc_type cpr");
}

TEST_CASE("rows whose heavy entries lie on other ranks are coarsened with those", "[composed]") {
  constexpr Index side = 81;  // of quadratic elements' nodes
  const auto stiffness = [](Index i, Index j) {
    return i == j ? (i % 2 == 0 ? 14 : 16) : std::abs(i - j) == 1 ? -8 : i % 2 == 0 ? 1 : 0;
  };
  const auto mass = [](Index i, Index j) {
    return i == j ? (i % 2 == 0 ? 8 : 16) : std::abs(i - j) == 1 ? 2 : i % 2 == 0 ? -1 : 0;
  };
  Coo a{side * side, side * side};
  for (Index k = 0; k < 25 * a.rows; ++k) {
    const Index x = k / 25 % side;
    const Index y = k / 25 / side;
    const Index u = x + k % 5 - 2;
    const Index v = y + k / 5 % 5 - 2;
    const int value = stiffness(x, u) * mass(y, v) + mass(x, u) * stiffness(y, v);
    if (std::min(u, v) >= 0 && std::max(u, v) < side && value != 0) a.add(y * side + x, v * side + u, value);
  }
  std::vector<Index> by_kind(at(a.rows));  // vertices, edges and then cells
  Index next = 0;
  for (const Index kind : {0, 1, 2}) {
    for (Index i = 0; i < a.rows; ++i)
      by_kind[at(i)] = i % side % 2 + i / side % 2 == kind ? next++ : by_kind[at(i)];
  }
  CHECK(2 * iterations_together(renumbered(a, by_kind), 1, "-pc_type amg -solver_ranks all") <=
        3 * solve_seeded(a, "-pc_type amg").iterations);
}

TEST_CASE("the gradient's vertices and a body's coordinates may lie on any ranks", "[composed]") {
  const std::string ranks = all_or_two();
  const auto some_of = [](const Values& all) {
    return part_of(all, uneven_share(world(), std::ssize(all), 7));
  };
  const EdgeSystem edges(20);
  CHECK(iterations_together(edges.a, 1, "-pc_type ams" + ranks, [&](MpiSolver& solver, conjure::Rows rows) {
          const Coo g = rows_of(edges.gradient, rows);
          solver.set_gradient(g.row_indices, g.column_indices, g.values, some_of(edges.coordinates), 2);
        }) <= 15);
  const Beam<Real> beam(16, 4);
  CHECK(iterations_together(beam.matrix, 1, "-pc_type amg -ksp_rtol 1e-10" + ranks,
                            [&](MpiSolver& solver, conjure::Rows /*rows*/) {
                              solver.set_coordinates(some_of(beam.coordinates), 3);
                            }) <= 30);
}

}  // namespace test
