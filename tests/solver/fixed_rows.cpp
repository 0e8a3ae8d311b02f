// Rows that only fix a value: identity rows whose columns stay, and penalties.
#include "support/boundaries.hpp"
#include "support/callers_code.hpp"
#include "support/elliptic.hpp"

namespace test {
namespace {

std::string view_of(Solver& solver) {
  solver.set_up();
  return solver.description();
}

}  // namespace

TEST_CASE("every method and preconditioner solves the free rows on their own scale") {
  const Index n = is_emulated ? 6 : 14;
  const Boundary boundary = two_sides(n);
  const double penalty = GENERATE(0.0, 1e7, 1e30);
  const System system = penalty > 0 ? with_penalty(unloaded_grid(n), boundary, penalty)
                                    : with_identity_rows(unloaded_grid(n, 1e-9), boundary);
  for (const auto& method : conjure::detail::Methods::kinds()) {
    for (const auto& preconditioner : general_preconditioners()) {
      const std::string flags = conjure::detail::text(
          "-ksp_type ", method.name, " -pc_type ", preconditioner.name,
          preconditioner.reads == conjure::detail::Reads::entries && !preconditioner.takes_near_null_space
              ? " -mat_block_size 4"
              : "");
      INFO(flags << ", penalty " << penalty);
      const Solved solved = solve(system.a, system.b, flags);
      CHECK(solved.converged);
      CHECK(distance_from_ramp(solved.x, n) < (is_double ? 1e-6 : 1e-3));
      CHECK(relative_residual(system.a, system.b, solved.x) <= (is_double ? 1e-8 : 1e-5));
    }
  }
}

TEST_CASE("fixed rows in every format and norm, from any guess") {
  const Index n = 8;
  const System system = GENERATE(true, false) ? with_penalty(unloaded_grid(n), two_sides(n), 1e30)
                                              : with_identity_rows(unloaded_grid(n, 4), two_sides(n));
  const std::string flags = "-mat_type " + any_format() + " -ksp_norm_type " +
                            GENERATE(as<std::string>{}, "unpreconditioned", "preconditioned", "natural");
  const Solved solved = solve(system.a, system.b, flags, Random(1).vector<Real>(n * n));
  CHECK(solved.converged);
  CHECK(distance_from_ramp(solved.x, n) < (is_double ? 1e-6 : 1e-3));
  CHECK(solve(system.a, system.b, flags, solved.x).iterations == 0);
}

TEST_CASE("multigrid takes nodes that are fixed in some directions only") {
  const Beam<Real> beam(is_emulated ? 4 : 12, is_emulated ? 2 : 4, true);
  Boundary rollers;  // each of three faces is held in the direction across it
  for (Index i = 0; i < beam.matrix.rows; ++i) {
    if (beam.coordinates[at(i)] == 0) rollers[i] = i % 3 == 0 ? 0.5 : 0;
  }
  const System free{multiple_of(beam.matrix, 1e9), Values(at(beam.matrix.rows))};
  const System system = GENERATE(true, false) ? with_penalty(free, rollers, 1e30)
                                              : with_identity_rows<Real>({beam.matrix, free.b}, rollers);
  Solver solver(jacobi_cg("-pc_type amg -mat_block_size 3"));
  solver.assemble(system.a);
  const auto modes = conjure::rigid_body_modes(beam.coordinates, 3);
  solver.set_near_null_space({modes.begin(), modes.end()});
  Values x(system.b.size());
  const Result result = solver.solve(system.b, x);
  CHECK(result.converged);
  CHECK(result.iterations <= 20);
  Values shifted(x.size());
  for (std::size_t i = 0; i < x.size(); i += 3) shifted[i] = 0.5;
  check_close(x, shifted, is_double ? 1e-6 : 1e-3);
}

TEST_CASE("the view counts the fixed rows, and new values add and remove some") {
  const Index n = 13;
  const System none{grid<Real>(n, n, 1), Values(at(n * n), 1)};
  const System sides = with_identity_rows(none, two_sides(n));
  const System corner = with_penalty(none, {{0, 7}}, 1e25);
  Solver solver(
      jacobi_cg("-mat_type " + any_format() +
                GENERATE(as<std::string>{}, "", " -pc_type amg", " -pc_type amg -pc_amg_update keep")));
  solver.assemble(none.a);
  for (const auto& [system, count] :
       {std::pair{&sides, "value: 26"}, std::pair{&corner, "value: 1, by a penalty"}, std::pair{&none, ""}}) {
    solver.update_values(system->a.values);
    CHECK((view_of(solver).find(std::string("fix a ") + count) != std::string::npos) == (system != &none));
    Values x(none.b.size());
    CHECK(solver.solve(system->b, x).converged);
    CHECK(relative_distance(x, reference_solve(*system)) < (is_double ? 1e-7 : 1e-4));
  }
}

TEST_CASE("a diagonal that is large only in other units fixes nothing") {
  const auto is_fixed = [](const Coo& a) {
    Solver solver(jacobi_cg("-ksp_type gmres"));
    solver.assemble(a);
    return view_of(solver).find("fix a value") != std::string::npos;
  };
  CHECK(is_fixed(dense({{1e12F, -1, 0}, {-1, 2, -1}, {0, -1, 2}})));
  CHECK(is_fixed(dense({{1e12F, -1, 1}, {-1, 2, -1}, {1, -1, 0}})));
  CHECK_FALSE(is_fixed(dense({{2e12F, -1e6F, 0}, {-1e6F, 2, -1}, {0, -1, 2}})));
  CHECK_FALSE(is_fixed(dense({{2, -1e-7F, 0}, {-1e7F, 2, -1}, {0, -1, 2}})));
  CHECK_FALSE(is_fixed(dense({{1e12F, 0, 1}, {0, 1e12F, -1}, {1, -1, 0}})));
}

TEST_CASE("a penalty is found where the diagonal dwarfs every row") {
  const Index n = 50;
  const System system =
      with_penalty<Real>({three_bands(n, 1, -1e-6F), Values(at(n), 1)}, {{0, 1}, {n - 1, 1}}, 1e30);
  Values guess(at(n), 5);
  guess.front() = guess.back() = 1;
  const Solved solved =
      solve(system.a, system.b, GENERATE(as<std::string>{}, "", "-pc_type none", "-pc_type amg"), guess);
  CHECK(solved.converged);
  CHECK(relative_distance(solved.x, reference_solve(system)) < (is_double ? 1e-7 : 1e-4));
}

TEST_CASE("fixed values whose columns cancel leave no noise to be solved") {
  const Index n = 40;
  Boundary sides;
  for (Index j = 0; j < n; ++j) {
    const auto angle = static_cast<double>(j);
    sides.insert({{j, std::sin(angle)}, {2 * n + j, std::sin(angle + std::acos(-1.0))}});
  }
  const auto link = [&](Index i, Index offset) { return offset == 1 && i % n == n - 1 ? 0 : 0.1; };
  const System system = with_identity_rows<Real>(
      {banded<Real>(3 * n, {1, n}, link, [](Index) { return 0; }), Values(at(3 * n))}, sides);
  const Solved solved = solve(system.a, system.b, GENERATE(as<std::string>{}, "", "-ksp_type gmres"));
  CHECK(solved.converged);
  CHECK(relative_distance(solved.x, reference_solve(system)) < 1e-6);
}

TEST_CASE("the caller's preconditioner need not know of fixed rows") {
  struct OfAnotherMatrix {
    conjure::Chebyshev<Real, Space> hidden;
    void apply(conjure::View<const Real> r, conjure::View<Real> z) const { hidden.apply(r, z); }
    void update() {}
  };
  const Space space;
  const System system = with_identity_rows(unloaded_grid(8), two_sides(8));
  const Csr a(space, system.a);
  const Csr other(space, grid<Real>(8, 8, 0.5));
  Vector x(space, a.rows());
  CHECK(
      conjure::Cg(a, OfAnotherMatrix{conjure::Chebyshev(other)}).solve(Vector(space, system.b), x).converged);
  CHECK(distance_from_ramp(x.to_host(), 8) < (is_double ? 1e-6 : 1e-3));
}

TEST_CASE("fixed rows beside nothing to solve, a null space, or a tolerance that they cannot meet") {
  const Solved isolated = solve(dense({{3, 0, 0}, {0, 2, -1}, {0, -1, 2}}), {6, 0, 0}, "", {5, 5, 5});
  CHECK(isolated.converged);
  CHECK(isolated.x == Values{2, 0, 0});

  Solver solver{jacobi_cg()};
  solver.assemble(dense({{2, 0, 0}, {0, 1, -1}, {0, -1, 1}}));
  const Values floating{0, 1, 1};
  solver.set_null_space({false, {floating}});
  Values x(3);
  CHECK(solver.solve(Values{4, 1, 0}, x).converged);
  check_close(x, {2, 0.25, -0.25});
  solver.set_null_space({true});
  CHECK_THROWS_WITH(solver.set_up(), says("not zero in the rows that fix a value"));

  const Solved absolute = solve(dense({{3e30F, -1}, {-1, 2}}), {1e30F, 1}, "-ksp_rtol 0 -ksp_atol 1e-3");
  CHECK_FALSE(absolute.converged);
  CHECK_THAT(absolute.message, says("rows that fix a value"));
}

}  // namespace test
