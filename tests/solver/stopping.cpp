// The stopping tests that simulation codes use, against norms that are summed here.
#include "support/elliptic.hpp"
#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

double one_norm_of_residual(const Coo& a, const Values& b, const Values& x) {
  const auto product = reference_product(a, x);
  long double sum = 0;
  for (std::size_t i = 0; i < b.size(); ++i) sum += std::abs(b[i] - product[i]);
  return static_cast<double>(sum);
}

std::string any_way_to_iterate() {
  return GENERATE(as<std::string>{}, "-ksp_type cg", "-ksp_type cg -pc_type icc", "-ksp_type cg -pc_type amg",
                  "-ksp_fuse false", "-ksp_type pipecg", "-ksp_type minres",
                  "-ksp_type gmres -ksp_gmres_restart 5", "-ksp_type fgmres -pc_type jacobi_sweeps",
                  "-ksp_type bcgs", "-pc_type auto");
}

struct NearGuess {
  Coo a = grid<Real>(13, 11, 0.05);
  Values answer = Random(1).vector<Real>(a.rows);
  Values b;
  Values guess = answer;

  NearGuess() {
    const auto product = reference_product(a, answer);
    b.assign(product.begin(), product.end());
    for (std::size_t i = 0; i < guess.size(); ++i)
      guess[i] += static_cast<Real>(0.05 * std::sin(0.1 * static_cast<double>(i)));
  }
};

/// The identity, which counts its calls.
struct Counting {
  Space space;
  Index* calls;

  void apply(conjure::View<const Real> r, conjure::View<Real> z) const {
    ++*calls;
    space.copy(z.data(), r.data(), r.size() * Index{sizeof(Real)});
  }
  static void update() {}
};

}  // namespace

TEST_CASE("a solve stops at the first iteration whose scaled 1-norm has fallen far enough") {
  const std::string way = any_way_to_iterate();
  INFO(way);
  const NearGuess s;
  const std::string flags =
      way +
      " -ksp_norm_type one -ksp_residual_scale 40 -ksp_converged_use_initial_residual_norm -ksp_rtol 1e-2";
  const double first = one_norm_of_residual(s.a, s.b, s.guess) / 40;
  const Solved solved = solve(s.a, s.b, flags, s.guess);
  CHECK(solved.reason == Reason::converged_rtol);
  CHECK_THAT(solved.initial_residual_norm, WithinRel(first, 1e-3));
  CHECK_THAT(solved.residual_norm, WithinRel(one_norm_of_residual(s.a, s.b, solved.x) / 40, 0.01));
  CHECK(solved.residual_norm <= 1e-2 * first);
  CHECK(relative_distance(solved.x, s.answer) < 0.2 * relative_distance(s.guess, s.answer));

  const Solved sooner =
      solve(s.a, s.b, flags + " -ksp_max_it " + std::to_string(solved.iterations - 1), s.guess);
  CHECK(sooner.reason == Reason::diverged_its);
  CHECK(one_norm_of_residual(s.a, s.b, sooner.x) / 40 > 1e-2 * first);

  const Solved absolute =
      solve(s.a, s.b, conjure::detail::text(flags, " -ksp_rtol 0 -ksp_atol ", 1e-2 * first), s.guess);
  CHECK(absolute.reason == Reason::converged_atol);
  CHECK(absolute.iterations == solved.iterations);
}

TEST_CASE("the default test can be relative to the first residual") {
  const std::string way = any_way_to_iterate();
  INFO(way);
  const NearGuess s;
  const double first = relative_residual(s.a, s.b, s.guess);
  REQUIRE(first < 0.05);
  CHECK(solve(s.a, s.b, way + " -ksp_rtol 0.05", s.guess).iterations == 0);
  const Solved solved =
      solve(s.a, s.b, way + " -ksp_rtol 0.05 -ksp_converged_use_initial_residual_norm", s.guess);
  CHECK(solved.converged);
  CHECK(relative_residual(s.a, s.b, solved.x) <= 0.05 * first);
  CHECK(relative_residual(s.a, s.b, solved.x) > 1e-3 * first);
}

TEST_CASE("a solve takes its least number of iterations, and its limit may be no failure") {
  const std::string way = any_way_to_iterate();
  INFO(way);
  const NearGuess s;
  const Solved longer = solve(s.a, s.b, way + " -ksp_rtol 0.5 -ksp_min_it 2", s.guess);
  CHECK(longer.reason == Reason::converged_rtol);
  CHECK(longer.iterations == 2);
  CHECK(relative_distance(longer.x, s.answer) < relative_distance(s.guess, s.answer));

  const Solved limited = solve(s.a, s.b, way + " -ksp_max_it 2 -ksp_min_it 9 -ksp_converged_maxits");
  CHECK(limited.converged);
  CHECK(limited.reason == Reason::converged_its);
  CHECK(limited.iterations == 2);
  CHECK(limited.message.empty());
  CHECK_THAT(limited.relative_residual, WithinRel(relative_residual(s.a, s.b, limited.x), 1e-3));

  // Nothing is left to gain after an exact answer.
  CHECK(solve(dense({{2, -1}, {-1, 2}}), {1, 1}, way + " -ksp_min_it 50").converged);
}

TEST_CASE("GMRES goes on while a residual spreads and keeps its 1-norm") {
  Coo a = grid<Real>(is_emulated ? 11 : 25, is_emulated ? 11 : 25, 0);
  a.add(0, 0, 5);
  Values b(at(a.rows));
  b[b.size() / 2] = 1;
  const Solved solved = solve(a, b, "-ksp_type gmres -ksp_gmres_restart 4 -ksp_norm_type one -ksp_rtol 0.5");
  CHECK(solved.converged);
  CHECK(one_norm_of_residual(a, b, solved.x) <= 0.501);
}

TEST_CASE("rows that only fix a value leave a first residual to be relative to") {
  const Coo a = dense({{3, 0, 0}, {0, 49, -1}, {0, -1, 7}});
  const Values guess = GENERATE(Values{0, 0, 0}, Values{5, 0, 0});
  CHECK(solve(multiple_of(a, 49.0 / 3), {1, 0, 0}, "-ksp_converged_use_initial_residual_norm", guess)
            .converged);
}

TEST_CASE("a limit that is no failure hides no other") {
  // CG's first step makes this residual 50 times as large.
  const Solved lopsided =
      solve(dense({{1, 100}, {0.5, 1}}), {0.01F, 1}, "-ksp_converged_maxits -ksp_max_it 1");
  CHECK(lopsided.reason == Reason::diverged_its);
  CHECK_THAT(lopsided.message, says("not symmetric"));
  const Solved solved = solve(dense({{1, 2}, {2, 1}}), {1, 0}, "-ksp_converged_maxits -ksp_max_it 5");
  CHECK(solved.reason == Reason::diverged_indefinite_mat);
  CHECK_THROWS_WITH(Solver{jacobi_cg("-ksp_residual_scale 0")}, says("-ksp_residual_scale must be above 0"));
  CHECK_THROWS_WITH(Solver{jacobi_cg("-ksp_min_it -1")}, says("-ksp_min_it must be at least 0"));
}

TEST_CASE("CG does not precondition a residual that has passed") {
  if (!is_host) return;  // a GPU queues the caller's code ahead
  const NearGuess s;
  Index calls = 0;
  Solver solver{
      jacobi_cg("-ksp_rtol 1e-3 -ksp_norm_type " + GENERATE(as<std::string>{}, "one", "unpreconditioned"))};
  solver.assemble(s.a);
  solver.set_preconditioner(Counting{solver.space(), &calls});
  Values x(s.b.size());
  const Index iterations = solver.solve(s.b, x).iterations;
  CHECK(calls == iterations);
}

}  // namespace test
