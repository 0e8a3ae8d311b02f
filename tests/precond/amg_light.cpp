// Multigrid's light levels, boxes and plain aggregates, and CG in single precision around them.
#include "cli/problems.hpp"
#include "support/boundaries.hpp"
#include "support/elliptic.hpp"
#include "support/grids.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

struct LightSolve {
  Index iterations;
  std::string view;
};

/// Solves for a seeded x, and checks its error.
LightSolve solve_light(const Coo& a, const std::string& flags = "", double most_error = 1e-5) {
  const Values exact = Random(5).vector<Real>(a.rows);
  const auto image = reference_product(a, exact);
  const Values b(image.begin(), image.end());
  Solver solver(
      conjure::Options(std::string(is_emulated ? "-pc_amg_light always " : "") + "-pc_type amg " + flags));
  solver.assemble(a);
  Values x(b.size());
  const Result result = solver.solve(b, x);
  INFO(result.message << solver.description());
  CHECK(result.converged);
  CHECK(relative_residual(a, b, x) <= (is_double ? 1.01e-8 : 1.01e-5));
  CHECK(relative_distance(x, exact) < (is_double ? 1 : 1e3) * most_error);
  return {result.iterations, solver.description()};
}

template <class In>
auto box_cycle(const In& space, const Coo& a) {
  using conjure::AmgLight, conjure::AmgPrecision;
  const auto matrix = std::make_shared<conjure::Csr<Real, In>>(space, a);
  const auto m = std::make_shared<conjure::Amg<Real, In>>(
      *matrix, conjure::AmgOptions<Real>{.precision = AmgPrecision::single, .light = AmgLight::always});
  REQUIRE_THAT(m->description(), says("amg, boxes,"));  // aggregates would differ between the spaces
  return [space, matrix, m](const Values& r) {
    conjure::Vector<Real, In> z(space, m->rows(), nan);
    m->apply(conjure::Vector<Real, In>(space, r), z);
    return z.to_host();
  };
}

Coo light_mesh(Index n) {
  return conjure::Csr(example::assemble<Real>(conjure::Host(1), {example::Problem::Kind::mesh3d, n}))
      .entries();
}

}  // namespace

TEST_CASE("a cycle over boxes is symmetric and definite, and a GPU's tiles give what single passes do") {
  const int seed = GENERATE(range(0, 24));
  Random random(seed);
  const bool flat = seed % 2 == 0;
  const Index more = is_emulated ? 12 : 70;
  CellGrid grid =
      rough({{57 + random.below(more), flat ? 1 : 17 + random.below(more / 2), 4 + random.below(more)}});
  for (bool& periodic : grid.periodic) periodic = seed >= 2 && random.below(2) == 0;
  grid.mass = 0x1p-8;
  // A stronger axis is halved alone.
  if (seed % 4 == 3)
    grid.link = [link = grid.link](Point p, std::size_t axis) { return link(p, axis) * (axis == 2 ? 8 : 1); };
  if (seed % 8 == 5) {
    grid = stretched(grid, at(seed / 8));
    grid.periodic[at(seed / 8)] = false;  // or it gets no lines
  }
  INFO("seed " << seed);
  const Coo a = grid.matrix<Real>();
  const Values u = random.vector<Real>(a.rows);
  const Values v = random.vector<Real>(a.rows);
  const auto dot = [](const Values& x, const Values& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const auto on_host = box_cycle(conjure::Host(), a);
  const Values mu = box_cycle(Space(), a)(u);
  CHECK(relative_distance(mu, on_host(u)) < 1e-4);
  CHECK(dot(u, mu) > 0);
  CHECK_THAT(dot(v, mu), WithinAbs(dot(u, on_host(v)), 1e-5 * dot(u, mu)));
}

TEST_CASE("lines smooth cells that are stretched along any axis") {
  const std::size_t axis = GENERATE(0U, 1U, 2U);
  CellGrid grid{is_emulated ? Point{5, 4, 6} : Point{20, 21, 22}};
  grid.sides[axis] = 35;
  const LightSolve solved = solve_light(stretched(grid, axis).matrix<Real>(), "", 1e-3);
  CHECK_THAT(solved.view, says("amg, boxes,") && says("red-black lines"));
  CHECK(solved.iterations <= 13);
}

TEST_CASE("plain aggregates serve a mesh, and keep their aggregates for new values") {
  const Coo a = light_mesh(is_emulated ? 8 : 32);
  const LightSolve solved = solve_light(a, is_emulated ? "-pc_amg_coarse_eq_limit 30" : "");
  CHECK_THAT(solved.view, says("plain aggregates over smoothed aggregation") && says("plain coarsening"));
  CHECK(solved.iterations <= 19);
  if (is_emulated) return;
  CHECK(solve_light(multiple_of(a, -0x1p30)).iterations == solved.iterations);

  const bool keeps = GENERATE(false, true);
  Solver solver(
      conjure::Options(std::string("-pc_type amg -pc_amg_update ") + (keeps ? "keep" : "recompute")));
  solver.assemble(a);
  const Values b = times_ones(a);
  for (const double factor : {1.0, 1.125}) {
    solver.update_values(multiple_of(a, factor).values);
    Values x(b.size());
    CHECK(solver.solve(b, x).iterations <= 19);
    CHECK(relative_distance(x, std::vector(b.size(), 1 / factor)) < (is_double ? 1e-7 : 1e-4));
  }
  CHECK_THAT(solver.description(),
             says("plain aggregates") && says(keeps ? "coarse levels kept" : "numbers recomputed"));
}

#ifndef CONJURE_TEST_EMULATED

TEST_CASE("boxes serve grids with odd, unequal and periodic sides, in any format, sign and scale") {
  const CellGrid grid = rough(GENERATE(values<CellGrid>({{{33, 21, 18}},
                                                         {{129, 1, 100}},
                                                         {{90, 3, 41}},
                                                         {{22, 20, 30}, {true, false, true}},
                                                         {{21, 25, 27}, {true, true, false}},
                                                         {{75, 1, 130}, {true, false, false}}})));
  const Coo a = grid.matrix<Real>();
  const LightSolve solved = solve_light(a);
  CHECK_THAT(solved.view, says("amg, boxes,"));
  CHECK(solved.iterations <= 11);
  CHECK(solve_light(multiple_of(a, is_double ? -0x1p400 : -0x1p30), "-mat_type ell").iterations ==
        solved.iterations);
  CHECK(solve_light(multiple_of(a, is_double ? 0x1p-400 : 0x1p-30), "-mat_type csr").iterations ==
        solved.iterations);
}

TEST_CASE("boxes tell a mass from a wall, and serve a singular matrix and nine points") {
  CellGrid closed{{200, 1, 150}};
  closed.wall = 0;
  Coo singular = closed.matrix<Real>();
  const auto image = reference_product(singular, Random(1).vector<Real>(singular.rows));
  const Solved floating =
      solve(singular, {image.begin(), image.end()}, "-pc_type amg -ksp_constant_null_space");
  CHECK(floating.converged);
  CHECK(floating.iterations <= 8);
  closed.mass = 0x1p-10;
  CHECK(solve_light(closed.matrix<Real>()).iterations <= 8);
  const LightSolve nine = solve_light(bilinear<Real>(120, 1, 1), "", 1e-4);
  CHECK_THAT(nine.view, says("amg, boxes,"));
  CHECK(nine.iterations <= 16);
}

TEST_CASE("boxes leave out masked cells and fixed rows") {
  CellGrid grid{{30, 26, 28}};
  const auto is_solid = [](Point p) { return std::hypot(p[0] - 12, p[1] - 13, p[2] - 15) < 7; };
  Boundary body;
  for (Index i = 0; i < grid.cells(); ++i) {
    if (is_solid(grid.point(i))) body[i] = 3;
  }
  const LinearSystem<Real> open{grid.matrix<Real>(), Values(at(grid.cells()), 0x1p-6)};
  grid.link = [&](Point p, std::size_t axis) {
    Point next = p;
    ++next[axis];
    return is_solid(p) || is_solid(next) ? 0.0 : 1.0;
  };
  for (const LinearSystem<Real>& system : {with_identity_rows(open, body), with_penalty(open, body, 1e20),
                                           LinearSystem<Real>{grid.matrix<Real>(), open.b}}) {
    const Solved light = solve(system.a, system.b, "-pc_type amg");
    CHECK(light.converged);
    CHECK(light.iterations <= 9);
    CHECK(relative_distance(light.x, solve(system.a, system.b).x) < (is_double ? 1e-6 : 1e-3));
  }
}

TEST_CASE("smoothed aggregation takes over below jumps, and from the top where boxes would not do") {
  CellGrid bubbles{{40, 40, 40}};
  bubbles.link = [](Point p, std::size_t axis) {
    const auto in_gas = [](Point q) { return std::hypot(q[0] % 20 - 9, q[1] % 20 - 9, q[2] % 20 - 9) < 6; };
    Point next = p;
    ++next[axis];
    return in_gas(p) && in_gas(next) ? 1024.0 : 1.0;
  };
  const LightSolve mixed = solve_light(bubbles.matrix<Real>(), "", 1e-3);
  CHECK_THAT(mixed.view, says("boxes over smoothed aggregation"));
  CHECK(mixed.iterations <= 20);

  CHECK_THAT(solve_light(bilinear<Real>(100, 1, 0x1p-7), "", 1e-3).view, says("amg, smoothed aggregation"));
  const Coo plain = CellGrid{{100, 1, 100}}.matrix<Real>();
  for (const char* flags : {"-pc_amg_light never", "-pc_amg_threshold 0.1",
                            "-pc_amg_precision double -ksp_type cg -pc_amg_cycle v"})
    CHECK_THAT(solve_light(plain, flags, 1e-4).view, says("amg, smoothed aggregation"));
}

TEST_CASE("light levels that converge slowly are replaced within the solve, and not tried again") {
  // A channel that winds through the grid, whose walls run through the boxes.
  CellGrid maze{{120, 1, 120}};
  maze.link = [](Point p, std::size_t axis) {
    const bool is_gap = p[0] == (p[2] / 5 % 2 == 0 ? 0 : 119);
    return axis == 2 && p[2] % 5 == 4 && !is_gap ? 0.0 : 1.0;
  };
  maze.wall = 0;
  maze.mass = 0x1p-16;
  const Coo a = maze.matrix<Real>();
  const auto image = reference_product(a, Random(1).vector<Real>(a.rows));
  const Values b(image.begin(), image.end());
  const std::string flags = is_double ? "-pc_type amg " : "-pc_type amg -ksp_rtol 1e-6 ";
  const Index smoothed = solve(a, b, flags + "-pc_amg_light never").iterations;
  const Index insisted = solve(a, b, flags + "-pc_amg_light always").iterations;
  Solver solver{conjure::Options(flags)};
  solver.assemble(a);
  Values x(b.size());
  const Result first = solver.solve(b, x);
  CHECK(first.converged);
  CHECK(first.iterations < insisted);
  CHECK_THAT(solver.description(), says("amg, smoothed aggregation") && says("without light levels"));
  solver.update_values(multiple_of(a, 2).values);
  x.assign(b.size(), 0);
  CHECK(solver.solve(b, x).iterations == smoothed);
  CHECK_THAT(solver.description(), says("without light levels"));
}

TEST_CASE("boxes follow new values") {
  const CellGrid grid{{24, 20, 22}};
  Solver solver(conjure::Options("-pc_type amg"));
  solver.assemble(grid.matrix<Real>());
  for (const CellGrid& next : {rough(grid, 1), stretched(grid, 1), rough(grid, 2)}) {
    const Coo a = next.matrix<Real>();
    solver.update_values(a.values);
    const Values b = times_ones(a);
    Values x(b.size());
    CHECK(solver.solve(b, x).iterations <= 13);
    CHECK(two_norm(x, 1) < (is_double ? 1e-4 : 0.1));
  }
}

#if CONJURE_TEST_DOUBLE
TEST_CASE("CG in single precision reaches twelve digits, and follows the iterations in double") {
  const bool shuffles = GENERATE(false, true);
  const CellGrid grid = rough({{26, 24, 22}});
  LinearSystem<Real> system{grid.matrix<Real>(), Random(3).vector<Real>(grid.cells())};
  if (shuffles) system.a = renumbered(system.a, shuffled_nodes(grid.cells(), 1));
  system = with_penalty(system, {{7, 1.0}, {4000, -2.0}}, 1e30);
  const std::string flags = std::string("-pc_type amg -ksp_rtol 1e-12 -ksp_norm_type ") +
                            GENERATE("unpreconditioned", "preconditioned", "natural") +
                            (shuffles ? " -pc_amg_renumber always" : "");
  const auto run = [&](const std::string& more, const char* form) {
    Solver solver{jacobi_cg(flags + more)};
    solver.settings().history = true;
    solver.assemble(system.a);
    Values x(system.b.size());
    const Result result = solver.solve(system.b, x);
    CHECK(result.converged);
    CHECK_THAT(solver.description(), says(form));
    return Solved{result, x};
  };
  const Solved single = run("", "an iteration in single precision");
  const Solved exact = run(" -ksp_fuse false", "unfused");
  CHECK(relative_distance(single.x, solve(system.a, system.b, "-ksp_rtol 1e-14").x) < 1e-10);
  CHECK(single.iterations <= exact.iterations + 1);
  for (std::size_t k = 0; k < std::min(single.history.size(), exact.history.size()); ++k)
    CHECK_THAT(single.history[k], WithinRel(exact.history[k], 0.1));
}
#endif
#endif

}  // namespace test
