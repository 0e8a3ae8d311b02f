// After new values, the defaults take at most twice the iterations of a fresh solver, and ten.
#include "support/boundaries.hpp"

namespace test {
namespace {

/// Five points on m x m, with weights along and across the lines, a shift, and upwind flow of either sign.
Coo five_points(Index m, double along, double across, double shift = 0, double flow = 0) {
  Coo a{m * m, m * m};
  for (Index i = 0; i < a.rows; ++i) {
    a.add(i, i, static_cast<Real>(2 * (along + across + std::abs(flow)) + shift));
    for (const Index step : {Index{1}, m}) {
      const double weight = step == 1 ? along : across;
      if (i / step % m > 0) a.add(i, i - step, static_cast<Real>(-weight - std::max(flow, 0.0)));
      if (i / step % m < m - 1) a.add(i, i + step, static_cast<Real>(-weight + std::min(flow, 0.0)));
    }
  }
  return tidy(a);
}

/// Returns the last step's description.
std::string check_run(const std::string& flags, const std::vector<Coo>& steps) {
  const conjure::Options options((is_double ? "" : "-ksp_rtol 1e-3 ") + flags +
                                 " -ksp_initial_guess_nonzero false");
  const Values b(at(steps[0].rows), 1);
  Values x = b;
  Solver solver(options);
  solver.assemble(steps[0]);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    Solver fresh(options);
    fresh.assemble(steps[step]);
    const Index reference = fresh.solve(b, x).iterations;
    if (step > 0) solver.update_values(steps[step].values);
    const Result result = solver.solve(b, x);
    CAPTURE(flags, step, result.message);
    CHECK(result.converged);
    CHECK(result.iterations <= 2 * reference + 10);
    CHECK(relative_residual(steps[step], b, x) <= (is_double ? 1.01e-8 : 1.01e-3));
  }
  return solver.description();
}

}  // namespace

TEST_CASE("new values that outdate the levels, or the choice, cost few iterations") {
  const std::string flags = GENERATE(as<std::string>{}, "", "-pc_type amg");
  const Index m = is_emulated ? 12 : is_double ? 150 : 60;
  const Coo laplace = five_points(m, 1, 1);
  check_run(flags, {five_points(m, 1, 1e-3), five_points(m, 1e-3, 1), laplace});
  if (is_emulated) return;
  check_run(flags, {laplace, multiple_of(laplace, -1), laplace, five_points(m, 1, 1, 1), laplace});
  check_run(flags, {five_points(40, 1, 1, 0, 3), five_points(40, 1, 1, 0, -3)});

  Coo lopsided = laplace;
  const Index row = m * m / 2 + m / 3;
  lopsided.add(row, row, 100);
  lopsided.add(row, row - 1, -100);
  CHECK_THAT(check_run(flags, {laplace, tidy(lopsided)}),
             says("nonsymmetric") && !says("tried: -ksp_type cg"));
}

#if CONJURE_TEST_DOUBLE
TEST_CASE("auto goes back to the better choice") {
  const Index m = is_emulated ? 12 : 50;
  const Coo definite = five_points(m, 1, 1);
  CHECK_THAT(check_run("", {definite, five_points(m, 1, 1, is_emulated ? -0.2 : -0.05), definite}),
             says("flags: -ksp_type cg"));
}

TEST_CASE("stale levels that no sample shows are renewed within the solve") {
  const Index m = is_emulated ? 16 : 100;
  // Only links that hardly weigh change, but the smoothest errors then follow other lines.
  check_run("-pc_type amg", {five_points(m, 1, 0.12), five_points(m, 1, 1e-4), five_points(m, 1, 1e-4)});
}
#endif

}  // namespace test
