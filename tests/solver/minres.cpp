#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {

TEST_CASE("MINRES has the residuals of full GMRES on a symmetric indefinite matrix") {
  Random random(GENERATE(1, 2));
  const Coo a = grid<Real>(9, 7, -1.3, [&](Index) { return random.weight(); });
  const Values b = random.vector<Real>(a.rows);
  const auto run = [&](const std::string& method) {
    Solver solver{jacobi_cg("-pc_type none -ksp_max_it 12 -ksp_type " + method)};
    solver.settings().history = true;
    solver.assemble(a);
    Values x(b.size());
    return Solved{solver.solve(b, x), x};
  };
  const Solved expected = run("gmres");
  const Solved got = run("minres");
  REQUIRE(got.history.size() == 13);
  for (std::size_t k = 0; k < got.history.size(); ++k)
    CHECK_THAT(got.history[k], WithinAbs(expected.history[k], 1000 * epsilon * got.history[0]));
  CHECK(relative_distance(got.x, expected.x) < 1e4 * epsilon);
}

TEST_CASE("MINRES solves with a definite preconditioner, in every norm") {
  const Coo a = grid<Real>(12, 11, -0.4);
  const Values b = seeded_load(a);
  const Space space;
  const Csr matrix(space, a);
  const Csr definite(space, grid<Real>(12, 11, 0.4));
  Vector x(space, a.rows);
  const Result result =
      conjure::Minres(matrix, conjure::Icc(definite))
          .solve(Vector(space, b), x, {.norm = static_cast<conjure::Norm>(GENERATE(0, 1, 2))});
  CHECK(result.converged);
  CHECK(result.iterations < solve(a, b, "-ksp_type minres -pc_type none").iterations);
  CHECK(relative_residual(a, b, x.to_host()) < (is_double ? 1e-7 : 1e-4));
}

TEST_CASE("MINRES names an indefinite preconditioner, and a matrix that is not symmetric") {
  const Solved mixed = solve(dense({{2, 1, 0}, {1, -2, 1}, {0, 1, 3}}), {1, 3, 1}, "-ksp_type minres");
  CHECK(mixed.reason == Reason::diverged_indefinite_pc);
  const Coo flow = swirl<Real>(6, 1e3);
  const Solved skew = solve(flow, seeded_load(flow), "-ksp_type minres -ksp_max_it 100");
  CHECK(!skew.converged);
  CHECK_THAT(skew.message, says("not symmetric"));
}

}  // namespace test
