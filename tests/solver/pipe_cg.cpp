#include "support/callers_code.hpp"

namespace test {

TEST_CASE("pipelined CG follows the textbook's CG in every norm") {
  Random random(1);
  const Coo a = grid<Real>(19, 23, 0.25, [&](Index) { return random.weight(); });
  const Values b = random.vector<Real>(a.rows);
  const int norm = GENERATE(0, 1, 2);
  const Index count = is_double ? 30 : 12;  // past a replacement
  const ReferenceRun expected = reference_cg(a, b, true, 0, count);
  const Space space;
  const Csr matrix(space, a);
  Vector x(space, a.rows);
  const Result result = conjure::PipeCg(matrix, OwnJacobi{conjure::Jacobi(matrix)})
                            .solve(Vector(space, b), x,
                                   {.rtol = 0,
                                    .max_iterations = count,
                                    .norm = static_cast<conjure::Norm>(norm),
                                    .history = true});
  CHECK(result.reason == Reason::diverged_its);
  REQUIRE(std::ssize(result.history) == count + 1);
  for (std::size_t k = 0; k <= at(count); ++k)
    CHECK_THAT(result.history[k], WithinAbs(expected.norms[norm][k], 1000 * epsilon * result.history[0]));
  check_close(x.to_host(), {expected.x.begin(), expected.x.end()}, 1e4 * epsilon);
}

TEST_CASE("pipelined CG reaches the accuracy of CG") {
  Random random(2);
  const Coo a = grid<Real>(19, 23, 0.01, [&](Index) { return std::pow(random.weight(), 6); });
  const Values b = random.vector<Real>(a.rows);
  const Solved plain = solve(a, b, "-ksp_rtol 0");
  const Solved pipelined = solve(a, b, "-ksp_rtol 0 -ksp_type pipecg");
  CHECK(pipelined.reason == Reason::diverged_stagnated);
  CHECK(pipelined.relative_residual < (is_double ? 3 : 10) * plain.relative_residual);
}

}  // namespace test
