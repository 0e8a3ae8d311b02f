// What multigrid chooses by itself: its precision, its numbering, and how dense a level may be.
#include "support/elliptic.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

constexpr Index choices_side = is_emulated ? 14 : 120;

struct Described : Solved {
  std::string view;
};

/// For a seeded b.
Described solve_by_amg(const Coo& a, const std::string& flags, const std::vector<Values>& modes = {}) {
  const Values b = Random(2).vector<Real>(a.rows);
  Solver solver{jacobi_cg("-pc_type amg " + std::string(is_double ? "" : "-ksp_rtol 0.02 ") + flags)};
  solver.assemble(a);
  solver.set_near_null_space({modes.begin(), modes.end()});
  Values x(b.size());
  const Result result = solver.solve(b, x);
  INFO(flags << ": " << result.message);
  CHECK(result.converged);
  return {{result, x}, solver.description()};
}

Coo rough_grid(int seed = 1) {
  Random random(seed);
  return diffusion<Real>(choices_side, [&](Index, Index) { return random.weight(); });
}

double complexity_in(const std::string& view) {
  return std::stod(view.substr(view.find("complexity ") + 11));
}

}  // namespace

TEST_CASE("renumbered levels serve the caller's numbering, with boundary rows, nodes and new values") {
  const Beam<Real> beam(is_emulated ? 7 : 40, is_emulated ? 3 : 7);
  const auto places = shuffled_nodes(beam.matrix.rows, 3);
  Values coordinates(beam.coordinates.size());
  for (std::size_t i = 0; i < places.size(); ++i) coordinates[at(places[i])] = beam.coordinates[i];
  const auto modes = conjure::rigid_body_modes(coordinates, 3);
  const Coo body = renumbered(beam.matrix, places);
  const Described given = solve_by_amg(body, "-mat_block_size 3", modes);
  const Described moved = solve_by_amg(body, "-mat_block_size 3 -pc_amg_renumber always", modes);
  CHECK_THAT(given.view, !says("renumbered"));
  CHECK_THAT(moved.view, says("renumbered"));
  CHECK(moved.iterations <= given.iterations + 4);

  const Coo a = renumbered(rough_grid(), shuffled_nodes(choices_side * choices_side, 1));
  const Values b = times_ones(a);
  Solver solver(
      jacobi_cg(std::string("-pc_type amg -pc_amg_renumber always -ksp_initial_guess_nonzero false ") +
                GENERATE("", "-pc_amg_update keep -pc_amg_precision double")));
  solver.assemble(a);
  Values x(b.size());
  for (const double factor : {1.0, 1.25}) {
    const Coo now = multiple_of(a, factor);
    solver.update_values(now.values);
    CHECK(solver.solve(b, x).iterations <= 18);
    CHECK(relative_residual(now, b, x) <= (is_double ? 1.01e-8 : 1.01e-5));
  }
}

TEST_CASE("the threshold, the smoother's degree and the coarsest size are the caller's to set") {
  const Coo a = rough_grid();
  const Described usual = solve_by_amg(a, "-pc_amg_light never");
  CHECK_THAT(usual.view, says("chebyshev of degree 1, scalar coarsening at 0.1"));
  const Described strict = solve_by_amg(a, "-pc_amg_threshold 0.6");
  CHECK_THAT(strict.view, says("coarsening at 0.6") && !says("coarsening at 0.2"));
  // Fewer strong entries make smaller aggregates.
  CHECK(complexity_in(strict.view) > complexity_in(usual.view));
  const Described smoother = solve_by_amg(a, "-pc_amg_smoother_degree 4");
  CHECK_THAT(smoother.view, says("degree 4") && !says("degree 1"));
  const auto ends_sooner = [](const Result& one, const Result& other) {
    return std::pair(one.iterations, one.relative_residual) <
           std::pair(other.iterations, other.relative_residual);
  };
  CHECK(ends_sooner(smoother, usual));
  CHECK(ends_sooner(solve_by_amg(a, "-pc_amg_smoother sor -pc_amg_smoother_degree 3"),
                    solve_by_amg(a, "-pc_amg_smoother sor")));
  const Described direct = solve_by_amg(grid<Real>(14, 14, 1), "-pc_amg_coarse_eq_limit 196");
  CHECK_THAT(direct.view, says("1 level,") && says("dense inverse"));
  CHECK(direct.iterations == 1);

  CHECK_THROWS_WITH(solve_by_amg(a, "-pc_amg_threshold 1"),
                    says("-pc_amg_threshold must lie between 0 and 1"));
  CHECK_THROWS_WITH(solve_by_amg(a, "-pc_amg_coarse_eq_limit 5000"), says("from 1 to 2000"));
  CHECK_THROWS_WITH(solve_by_amg(a, "-pc_amg_coarsening convection"),
                    says("convection cannot take a symmetric matrix"));
}

TEST_CASE("the class Amg has the options of the flags") {
  const Coo a = rough_grid();
  const Described flagged =
      solve_by_amg(a,
                   "-pc_amg_threshold 0.3 -pc_amg_smoother jacobi -pc_amg_smoother_degree 2 "
                   "-pc_amg_coarse_eq_limit 20 -pc_amg_cycle w -pc_amg_precision double -pc_amg_renumber "
                   "always -mat_type csr");
  const Csr matrix(Space(), a);
  conjure::Cg cg(matrix, conjure::Amg(matrix, {.threshold = 0.3,
                                               .smoother = "jacobi",
                                               .smoother_degree = 2,
                                               .coarse_eq_limit = 20,
                                               .cycle = conjure::AmgCycle::w,
                                               .renumber = conjure::AmgRenumber::always}));
  Vector x(matrix.space(), a.rows);
  cg.solve(Vector(matrix.space(), Random(2).vector<Real>(a.rows)), x, {.rtol = is_double ? 1e-8 : 0.02});
  CHECK((x.to_host() == flagged.x));
  CHECK_THROWS_WITH(conjure::Amg(matrix, {.smoother = "gauss"}),
                    says("'gauss'") && says("chebyshev, jacobi, sor"));
  CHECK_THROWS_WITH(conjure::Amg(matrix, {.smoother_degree = 0}), says("from 1 to 20"));
}

TEST_CASE("the levels of a graph with hubs have at most three times its entries") {
  const Index n = is_emulated ? 400 : 20'000;
  Random random(GENERATE(1, 2));
  Coo a{n, n};
  std::vector<Index> ends{0};  // of all links, so that a new one prefers the hubs
  for (Index i = 1; i < n; ++i) {
    for (int link = 0; link < 3; ++link) {
      const Index j = ends[at(random.below(std::ssize(ends) - 2 * Index{link}))];
      for (const auto& [from, to] : {std::pair(i, j), std::pair(j, i)}) {
        a.add(from, from, 1);
        a.add(from, to, -1);
        ends.push_back(from);
      }
    }
  }
  a.add(0, 0, 1);
  const Described solved = solve_by_amg(a, "");
  CHECK(solved.iterations <= 25);
  CHECK(complexity_in(solved.view) <= 3);
}

TEST_CASE("a few stiff rows among very many easy ones still set the smoother's range") {
  const Index n = is_emulated ? 400 : 300'000;
  const auto link = [](Index i, Index /*offset*/) {
    return i >= 100 && i < 106 ? 1000 : is_double ? 1e-4 : 2e-3;
  };
  const Coo a = banded<Real>(n, {1}, link, [](Index) { return 1.0; });
  const Values b = Random(1).vector<Real>(n);
  for (const std::string flags : {"-pc_type amg", "-pc_type chebyshev -pc_chebyshev_degree 2"}) {
    const Solved solved = solve(a, b, flags);
    INFO(flags << ": " << solved.message);
    CHECK(solved.converged);
    CHECK(solved.iterations <= 20);
  }
}

TEST_CASE("multigrid takes nodes whose blocks lack entries") {
  const Beam<Real> beam(is_emulated ? 7 : 30, is_emulated ? 3 : 6);
  const auto modes = conjure::rigid_body_modes(beam.coordinates, 3);
  Coo whole = beam.matrix;
  for (Index k = 0; k < 3 * whole.rows; ++k) whole.add(k / 3, k / 9 * 3 + k % 3, 0);
  const Described sparse = solve_by_amg(beam.matrix, "-mat_block_size 3", modes);
  const Described padded = solve_by_amg(whole, "-mat_block_size 3", modes);
  CHECK(std::abs(sparse.iterations - padded.iterations) <= 1);
  CHECK(complexity_in(padded.view) < 2);
}

#if CONJURE_TEST_DOUBLE

TEST_CASE("levels in single precision cost no iterations, down to 1e-12") {
  const Coo a = rough_grid(GENERATE(1, 2));
  const auto exact = reference_product(a, Random(5).vector<Real>(a.rows));
  const Values b(exact.begin(), exact.end());
  for (const std::string method : {"cg", "fgmres"}) {
    if (is_emulated && method != "cg") continue;
    const std::string flags = "-pc_type amg -ksp_rtol 1e-12 -ksp_type " + method;
    const Solved rounded = solve(a, b, flags);
    CHECK(relative_residual(a, b, rounded.x) <= 1.01e-12);
    CHECK(rounded.iterations <= solve(a, b, flags + " -pc_amg_precision double").iterations + 1);
  }
}

TEST_CASE("single precision holds a matrix that is all but singular") {
  // Its entries have more digits than a float, and only one cell holds the constant.
  Random random(1);
  const Coo a = banded<Real>(
      choices_side * choices_side, {1, choices_side},
      [&](Index i, Index offset) {
        return offset == 1 && (i + 1) % choices_side == 0 ? 0 : random.weight() / 3;
      },
      [](Index i) { return i == 0 ? 1e-8 * choices_side * choices_side : 0; });
  const Described rounded = solve_by_amg(a, "-ksp_rtol 1e-6");
  CHECK_THAT(rounded.view, says("in single precision"));
  CHECK(rounded.iterations <= solve_by_amg(a, "-ksp_rtol 1e-6 -pc_amg_precision double").iterations + 1);
}

TEST_CASE("single precision keeps the rotations of a body that lies far from the origin") {
  Beam<Real> beam(is_emulated ? 7 : 30, is_emulated ? 3 : 6);
  const auto iterations = [&] {
    const Described solved =
        solve_by_amg(beam.matrix, "-mat_block_size 3", conjure::rigid_body_modes(beam.coordinates, 3));
    CHECK_THAT(solved.view, says("in single precision"));
    return solved.iterations;
  };
  const Index near = iterations();
  for (Real& coordinate : beam.coordinates) coordinate += 5e7;
  CHECK(iterations() <= near + 1);
}

TEST_CASE("multigrid says why its levels are in double precision") {
  const Coo a = rough_grid();
  CHECK_THAT(solve_by_amg(a, "-pc_amg_precision double").view,
             says("double precision, since -pc_amg_precision"));
  for (const std::string method : {"gmres", "bcgs"})
    CHECK_THAT(solve_by_amg(a, "-ksp_type " + method).view, says("since rounding would cost this method"));
  CHECK_THAT(solve_by_amg(a, "-ksp_type gmres -pc_amg_precision single").view, says("in single precision"));
  CHECK_THROWS_WITH(Solver(conjure::Options("-pc_amg_precision half")), says("auto") && says("single"));

  // Two parts, in very different units.
  Coo parts = a;
  parts.rows = parts.columns = 2 * a.rows;
  for (std::size_t k = 0; k < a.values.size(); ++k)
    parts.add(a.rows + a.row_indices[k], a.rows + a.column_indices[k], 1e50 * a.values[k]);
  CHECK_THAT(solve_by_amg(parts, "-pc_amg_precision single").view, says("since the rows' sizes span"));

  // Linked unknowns in very different units.
  Coo mixed = a;
  const auto unit = [&](Index i) { return i < a.rows / 2 ? 1 : 1e5; };
  for (std::size_t k = 0; k < a.values.size(); ++k)
    mixed.values[k] *= unit(a.row_indices[k]) * unit(a.column_indices[k]);
  CHECK_THAT(solve_by_amg(mixed, "").view, says("since the rows' sizes span"));

  const Beam<Real> slender(is_emulated ? 90 : 300, 2);
  const Described bent = solve_by_amg(slender.matrix, "-mat_block_size 3 -ksp_rtol 1e-4",
                                      conjure::rigid_body_modes(slender.coordinates, 3));
  CHECK_THAT(bent.view, says("since the matrix is too near to singular"));
}

TEST_CASE("levels in single precision take a residual of any size") {
  const Coo a = rough_grid();
  const Space space;
  const Csr matrix(space, a);
  const conjure::Amg m(matrix, {.precision = conjure::AmgPrecision::single});
  CHECK_THAT(m.description(), says("in single precision"));
  const auto cycle = [&](double factor) {
    Values r = Random(3).vector<Real>(a.rows);
    for (Real& value : r) value *= factor;
    Vector z(space, a.rows, nan);
    m.apply(Vector(space, r), z);
    Values result = z.to_host();
    for (Real& value : result) value /= factor;
    return result;
  };
  const Values plain = cycle(1);
  for (const double factor : {0x1p-600, 0x1p-70, 0x1p-30, 0x1p40, 0x1p600}) CHECK((cycle(factor) == plain));
}

#endif

}  // namespace test
