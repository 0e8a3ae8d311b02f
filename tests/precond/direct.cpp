// The direct solver, the matching, and what auto makes of both.
#include "support/coupled.hpp"
#include "support/data.hpp"
#include "support/flows.hpp"

namespace test {
namespace {

constexpr double direct_error = is_double ? 1e-9 : 1e-3;

}  // namespace

TEST_CASE("lu and cholesky solve in a step or two, whatever is on the diagonal", "[direct]") {
  const std::string flags = GENERATE("-pc_type lu", "-pc_type cholesky");
  for (const Coo& a : {grid<Real>(9, 8, 0.1), grid<Real>(9, 8, -1.3), tied_grid<Real>(8), swirl<Real>(9, 100),
                       dense({{0, 2}, {-3, 0}}), dense({{5}})}) {
    const Viewed solved = solve_seeded(a, flags);
    INFO(solved.view);
    CHECK(solved.converged);
    CHECK(solved.iterations <= 2);
    CHECK(solved.error < direct_error);
    CHECK_THAT(solved.view, says("direct solver") && says("on the host"));
  }
}

TEST_CASE("the direct solver's error does not depend on the rows' units", "[direct]") {
  for (int seed = 0; seed < (is_emulated ? 4 : 40); ++seed) {
    CAPTURE(seed);
    const Viewed solved =
        solve_seeded(with_scaled_rows(shuffled_diagonal<Real>(5 + 7 * seed, seed)), "-pc_type lu");
    CHECK(solved.converged);
    CHECK(solved.error < direct_error);
  }
}

TEST_CASE("scales that grow along a chain do not make a matrix singular", "[direct]") {
  const Index n = 200;  // the condition number is about 1000
  const Real band[2][6] = {{-1, 3, 2, 2, -2, -1}, {0, 1, 2, 0, 0, -1}};
  Coo a{n, n};
  for (Index i = 0; i < n; ++i) {
    for (Index k = 0, j = i / 2 * 2 - 2; k < 6; ++k, ++j) {
      if (j >= 0 && j < n && band[i % 2][k] != 0) a.add(i, j, band[i % 2][k]);
    }
  }
  CHECK(solve_seeded(a, "-pc_type lu").error < direct_error);
}

TEST_CASE("new values reuse the analysis, unless they move the large entries", "[direct]") {
  Coo a = dense({{4, 1, 0}, {2, 5, 1}, {0, 3, 6}});
  Solver solver{conjure::Options("-pc_type lu")};
  solver.assemble(a);
  CHECK_THAT(solve_for(solver, a, {1, 2, 3}).view, !says("older values"));
  for (const auto& [values, reused] :
       {std::pair(Values{5, 1, 2, 4, 1, 3, 7}, true), std::pair(Values{0, 1, 2, 0, 1, 3, 7}, false)}) {
    solver.update_values(a.values = values);
    const Viewed solved = solve_for(solver, a, {1, 2, 3});
    CHECK(solved.error < direct_error);
    CHECK((solved.view.find("older values") != std::string::npos) == reused);
  }
}

TEST_CASE("Lu is a preconditioner for any method", "[direct]") {
  const Coo coo = tied_grid<Real>(4);
  const Csr a(Space(), coo);
  const Values expected = Random(3).vector<Real>(coo.rows);
  Vector z(a.space(), a.rows());
  conjure::Lu(a).apply(Vector(a.space(), load_for(coo, expected)), z);
  CHECK(relative_distance(z.to_host(), expected) < direct_error);
}

TEST_CASE("a singular matrix is a named failure, and never a huge x", "[direct]") {
  const auto [a, cause] =
      GENERATE(std::pair(dense({{1, 0, 0}, {0, 0, 0}, {0, 1, 1}}), "structurally singular: row 1 is zero"),
               std::pair(dense({{1, 0, 0}, {2, 0, 0}, {1, 1, 1}}), "structurally singular"),
               std::pair(dense({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}), "singular"),
               std::pair(dense({{1, 2, 0, 0}, {0, 1, 3, 1}, {0, 1, 3, 1}, {7, 0, 0, 1}}), "singular"),
               std::pair(grid<Real>(7, 5, 0), "singular"));
  const Values b = Random(4).vector<Real>(a.rows);
  CHECK_THROWS_WITH(solve(a, b, "-pc_type lu"), says(cause));
  const Solved solved = solve(a, b, "-pc_type auto");
  CHECK(!solved.converged);
  CHECK_THAT(solved.message, says(cause));
  CHECK(two_norm(solved.x) < 1e3);
}

TEST_CASE("with its null space, a singular matrix is solved directly", "[direct]") {
  const Coo a = grid<Real>(7, 9, 0);
  const Values b = load_for(a, Random(5).vector<Real>(a.rows));
  const Solved solved = solve(a, b, "-ksp_type auto -pc_type lu -ksp_constant_null_space");
  CHECK(solved.converged);
  CHECK(solved.iterations <= 3);
  CHECK(relative_distance(solved.x, solve(a, b, "-ksp_constant_null_space").x) < (is_double ? 1e-6 : 1e-3));
}

TEST_CASE("a null space that comes with new values reaches the factors", "[direct]") {
  Coo a = grid<Real>(7, 9, 1);
  Solver solver{conjure::Options("-ksp_type auto -pc_type lu")};
  solver.assemble(a);
  const Values x = Random(5).vector<Real>(a.rows);
  CHECK(solve_for(solver, a, x).converged);
  solver.assemble(a = grid<Real>(7, 9, 0));
  solver.set_null_space({.constant = true});
  CHECK(solve_for(solver, a, x).converged);
}

TEST_CASE("the factors of a preconditioning matrix get all the iterations that they need", "[direct]") {
  const Coo a = grid<Real>(is_emulated ? 10 : 30, 20, 1e-2);
  Solver solver{conjure::Options("-ksp_type auto -pc_type lu")};
  solver.assemble(a);
  solver.assemble_preconditioning_matrix(grid<Real>(is_emulated ? 10 : 30, 20, 50));
  CHECK(solve_for(solver, a, Random(7).vector<Real>(a.rows)).converged);
}

TEST_CASE("the direct solver may end multigrid's cycle", "[direct]") {
  const Index side = is_emulated ? 20 : 100;
  const Viewed solved =
      solve_seeded(grid<Real>(side, side, 1e-3),
                   "-pc_type amg -pc_amg_light never -pc_amg_coarse_type lu -pc_amg_coarse_eq_limit " +
                       std::to_string(side * side / 2));
  CHECK(solved.converged);
  CHECK(solved.iterations < 20);
  CHECK_THAT(solved.view, says("2 levels") && says("direct solver"));
}

TEST_CASE("auto starts with the direct solver where iterating would cost more, and says so", "[direct]") {
  const Viewed hard = solve_seeded(tied_grid<Real>(12), "");
  CHECK(hard.error < direct_error);
  CHECK_THAT(hard.view, says("-pc_type lu") && says("on the host") && says("cost less than iterating") &&
                            !says("tried"));
  CHECK_THAT(solve_seeded(grid<Real>(12, 12, 1e-3), "").view, !says("-pc_type lu"));
  CHECK_THAT(solve_seeded(tied_grid<Real>(6), "-pc_auto_direct false").view, !says("-pc_type lu"));
}

TEST_CASE("auto turns to the direct solver within a solve, and stays with it for new values", "[direct]") {
  Coo a = grid<Real>(is_emulated ? 16 : 40, 30, -1.3);
  Solver solver{conjure::Options("-pc_amg_cycle v")};  // so that multigrid comes first
  solver.assemble(a);
  const Values x = Random(6).vector<Real>(a.rows);
  const Viewed first = solve_for(solver, a, x);
  CHECK(first.error < 10 * direct_error);
  CHECK_THAT(first.view, says("-pc_type lu") && says("tried: "));
  solver.update_values((a = multiple_of(a, 1.5)).values);
  CHECK(solve_for(solver, a, x).iterations <= 2);
  solver.assemble(a);
  CHECK_THAT(solve_for(solver, a, x).view, says("-pc_type lu") && says("older values"));
  solver.assemble(a = grid<Real>(9, 9, 1));
  CHECK_THAT(solve_for(solver, a, Values(81, 1)).view, !says("-pc_type lu"));
}

TEST_CASE("after a matching, multigrid and ILU solve a matrix whose rows are shuffled", "[direct]") {
  Coo a = swirl<Real>(is_emulated ? 8 : 30, 10);
  const std::vector<Index> places = shuffled_nodes(a.rows, 1);
  for (Index& row : a.row_indices) row = places[at(row)];
  const Viewed solved =
      solve_seeded(with_scaled_rows(a), GENERATE("-pc_auto_direct false", "-pc_type matched"));
  CHECK(solved.converged);
  CHECK(solved.iterations < (is_host ? 150 : 400));  // a GPU's ILU goes by colours
  CHECK(solved.error < (is_double ? 1e-5 : 1e-1));
  CHECK_THAT(solved.view, says("matched and scaled") && !says("tried"));
}

TEST_CASE("auto finds nodes whose blocks are not stored whole", "[direct]") {
  const Coo a = two_phases<Real>(is_emulated ? 10 : 30);
  Values x(at(a.rows), 1);
  for (std::size_t i = 0; i < x.size(); i += 2) x[i] = 1000;
  Solver solver{conjure::Options("-pc_auto_direct false")};
  solver.assemble(a);
  const Viewed solved = solve_for(solver, a, x);
  CHECK(solved.converged);
  CHECK(solved.iterations < 60);
  CHECK_THAT(solved.view, says("with 2 unknowns a node"));
}

TEST_CASE("the short lines of a thin grid are no nodes", "[direct]") {
  const Index side = GENERATE(4, 8, 10, 16);
  for (const Coo& a : {grid<Real>(side, 24, 1), grid<Real>(24, side, 1), swirl<Real>(side, 10)})
    CHECK_THAT(solve_seeded(a, "-pc_auto_direct false").view, !says("unknowns a node"));
}

#if CONJURE_TEST_DOUBLE && !defined(CONJURE_TEST_EMULATED)
TEST_CASE("real matrices are solved with no flags, as well as SciPy's spsolve does", "[data]") {
  for (const std::string folder : {"collection", "matrices"}) {
    for (const auto& row : manifest(folder)) {
      if (row.contains("spsolve_error") && std::stod(row.at("spsolve_error")) > 1e-3) continue;
      const Viewed solved = solve_seeded(conjure::read_matrix(data_folder() / folder / row.at("file")), "");
      INFO(row.at("file") << "\n" << solved.view);
      CHECK(solved.converged);
      CHECK(solved.error < 1e-3);
    }
  }
}
#endif

}  // namespace test
