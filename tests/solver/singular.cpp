// Singular and nearly singular systems, and when a solve gives up.
#include "support/boundaries.hpp"
#include "support/callers_code.hpp"

namespace test {
namespace {

Coo with_six_digits(Coo a) {
  for (Real& value : a.values) value = static_cast<Real>(std::stod(conjure::detail::text(value)));
  return a;
}

}  // namespace

TEST_CASE("a residual that rounding has made small is no convergence") {
  const auto real = [](double value) { return static_cast<Real>(value); };
  const Coo a = dense({{real(0.4), real(-0.4), 0, 0},
                       {real(-0.4), real(1.1), real(-0.7), 0},
                       {0, real(-0.7), real(0.9), real(-0.2)},
                       {0, 0, real(-0.2), real(0.2)}});
  const Values b{2, 0, 2, 2};
  const std::string flags = "-ksp_type " + GENERATE(as<std::string>{}, "cg", "pipecg", "gmres", "bcgs") +
                            " -pc_type " + GENERATE(as<std::string>{}, "jacobi", "none", "amg");
  INFO(flags);
  const Solved solved = solve(a, b, flags);
  CHECK_FALSE(solved.converged);
  CHECK_THAT(solved.message, says("singular"));
  CHECK_THAT(solved.relative_residual, WithinRel(relative_residual(a, b, solved.x), 0.1));

  const Space space;
  const Csr stored(space, a);
  const OwnOperator own{stored};
  Vector x(space, 4);
  CHECK_FALSE(conjure::Cg(own, conjure::Jacobi(stored)).solve(Vector(space, b), x).converged);
}

TEST_CASE("a singular matrix that was saved with six digits is solved as it is") {
  const Coo a = with_six_digits(multiple_of(grid<Real>(10, 10, 0), 1.0 / 3));
  const std::string flags = "-ksp_type " + GENERATE(as<std::string>{}, "cg", "pipecg", "gmres") +
                            " -pc_type " + GENERATE(as<std::string>{}, "jacobi", "none", "amg");
  INFO(flags);
  const Solved solved = solve(a, dipole(100, 0, 1), flags);
  CHECK(solved.converged);
  CHECK_THAT(static_cast<double>(solved.x[0] - solved.x[1]), WithinAbs(2.0932, 1e-4));
}

TEST_CASE("a failure advises the null space only if that would be taken") {
  const Coo singular = dense({{1, -1}, {-1, 1}});
  CHECK_THAT(solve(singular, {1, 0}).message, says("-ksp_constant_null_space"));
  const Coo rounded = dense({{1, -1}, {-1, 0.99995F}});
  if (is_double)
    CHECK_THAT(solve(rounded, {1, 0.5}, "-ksp_divtol 1").message, says("last digits") && !says("null space"));
  CHECK_THAT(solve(dense({{1, 2}, {2, 1}}), {1, 0}).message, !says("null space"));
  CHECK_THAT(
      solve(grid<Real>(5, 5, 0), Random(1).vector<Real>(25), "-ksp_constant_null_space -ksp_rtol 0").message,
      !says("null space"));
}

TEST_CASE("stiff rows do not hide that the constant is no null vector") {
  const double stiff = is_double ? 1e13 : 1e7;
  const Coo a = banded<Real>(
      30, {1}, [&](Index i, Index) { return i > 10 && i < 20 ? stiff : 1; },
      [](Index i) { return i == 0 ? 1 : 0; });
  const Values b(30, 1);
  CHECK_THAT(solve(a, b).message, !says("null space"));
  CHECK_THROWS_WITH(solve(a, b, "-ksp_constant_null_space"), says("each row over its diagonal entry"));
}

TEST_CASE("a failed solve goes back to a guess that was far better") {
  const Coo a = upwind_grid(is_emulated ? 20 : 40);
  const Values b(at(a.rows), 1);
  const Values guess(b.size(), Real{1} / 64);
  const Solved solved = solve(a, b, "-ksp_type bcgs -ksp_divtol 20", guess);
  CHECK(solved.reason == Reason::diverged_dtol);
  CHECK(solved.x == guess);
  CHECK_THAT(solved.message, says("back at the guess"));
  CHECK_THAT(solved.relative_residual, WithinRel(relative_residual(a, b, guess), 1e-5));
}

}  // namespace test
