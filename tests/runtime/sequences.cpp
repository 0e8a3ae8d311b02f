// Many solves with one solver: the projected guess, new values, and blocks of right-hand sides.
#include "support/elliptic.hpp"
#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

constexpr Index sequence_side = is_emulated ? 8 : 40;
constexpr double sequence_tolerance = is_double ? 1.01e-8 : 1.01e-5;

/// A times a wave that travels, so that it lies in the range.
Values wave_load(const Coo& a, int step) {
  Values x(at(a.rows));
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto place = static_cast<double>(i);
    x[i] = static_cast<Real>(std::exp(std::sin(0.37 * place + 0.002 * step * (2 + std::cos(place)))));
  }
  const auto b = reference_product(a, x);
  return {b.begin(), b.end()};
}

/// Over the last of 12 steps, once the guess has its solutions.
Index iterations_of_sequence(const std::function<Coo(int)>& matrix, const std::string& flags) {
  INFO(flags);
  Solver solver{jacobi_cg(flags)};
  solver.assemble(matrix(0));
  Values x(at(solver.rows()));
  Index iterations = 0;
  for (int step = 0; step < (is_emulated ? 8 : 12); ++step) {
    const Coo a = matrix(step);
    const Values b = wave_load(a, step);
    solver.update_values(a.values);
    const Result result = solver.solve(b, x);
    CHECK(result.converged);
    CHECK(relative_residual(a, b, x) <= sequence_tolerance);
    iterations += step >= 6 ? result.iterations : 0;
  }
  return iterations;
}

}  // namespace

TEST_CASE("the projected guess halves the iterations, whatever the matrix") {
  const auto check = [](const std::function<Coo(int)>& matrix, const std::string& flags) {
    const Index projected = iterations_of_sequence(matrix, flags + " -ksp_guess_type fischer");
    CHECK((is_double ? 2 : 1) * projected < iterations_of_sequence(matrix, flags));
  };
  constexpr Index n = sequence_side;
  check([](int step) { return grid<Real>(n, n, 0.1 + 0.001 * step); }, "");
  if (is_emulated) return;
  check([](int /*step*/) { return grid<Real>(n, n, 0); }, "-pc_type amg -ksp_constant_null_space");
  check([](int step) { return swirl<Real>(n, 100 + 0.1 * step); }, "-pc_type auto");
  check(
      [](int /*step*/) {
        Coo a = grid<Real>(n, n, 0.01);
        for (Index i = 0; i < n; ++i) a.add(i, i, 1e12F);
        return a;
      },
      "-pc_type amg");
}

TEST_CASE("the classes have the projected guess and the unfused CG of the flags") {
  const Coo a = grid<Real>(sequence_side, sequence_side, 0.1);
  const Csr matrix(Space(), a);
  conjure::Cg cg(matrix, conjure::Jacobi(matrix), {.fuse = false});
  CHECK_THROWS_WITH(cg.project_guesses(9), says("1 to 8 solutions"));
  cg.project_guesses(3);
  Solver solver{jacobi_cg("-mat_type csr -ksp_fuse false -ksp_guess_type fischer -ksp_guess_size 3")};
  solver.assemble(a);
  Vector x(matrix.space(), a.rows);
  Values expected(at(a.rows));
  for (int step = 0; step < 5; ++step) {
    const Values b = wave_load(a, step);
    CHECK(cg.solve(Vector(matrix.space(), b), x).iterations == solver.solve(b, expected).iterations);
    CHECK((x.to_host() == expected));
    CHECK(relative_residual(a, b, expected) <= sequence_tolerance);
  }
  CHECK_THAT(solver.description(), says(cg.description()));
}

TEST_CASE("the projected guess is never worse than the last answer") {
  const Coo a = grid<Real>(9, 8, 0.1);
  Random random(5);
  Solver solver{jacobi_cg("-ksp_guess_type fischer -ksp_guess_size " + std::to_string(GENERATE(1, 8)))};
  solver.settings().history = true;
  solver.assemble(a);
  Values x(at(a.rows));
  Values b;
  for (int step = 0; step < 11; ++step) {
    if (step % 3 != 2) b = random.vector<Real>(a.rows);  // a repeat makes the solutions dependent
    const double last = relative_residual(a, b, x) * two_norm(b);
    const Result result = solver.solve(b, x);
    CHECK(result.converged);
    CHECK(result.history.at(0) <= 1.001 * last + 100 * epsilon * two_norm(b));
  }

  const Values before = x;
  b[3] = nan;
  CHECK_THROWS_WITH(solver.solve(b, x), says("element 3 of b"));
  CHECK((x == before));
  const Coo larger = grid<Real>(9, 9, 0.1);
  solver.assemble(larger);
  x.assign(at(larger.rows), 0);
  CHECK(solver.solve(times_ones(larger), x).converged);
}

TEST_CASE("by default, multigrid renews as much as the change of the values asks for") {
  Solver solver{jacobi_cg("-pc_type amg -ksp_rtol 1e-3")};
  const auto step = [&](double everywhere, double in_a_spot) {
    const auto link = [&](Index i, Index /*offset*/) {
      return i / 14 == 5 ? everywhere * in_a_spot : everywhere;
    };
    const Coo a = diffusion<Real>(14, link);
    solver.rows() == 0 ? solver.assemble(a) : solver.update_values(a.values);
    Values x(at(a.rows));
    CHECK(solver.solve(Values(x.size(), 1), x).converged);
    return solver.description();
  };
  step(1, 1);
  CHECK_THAT(step(1.05, 1.1), says("coarse levels kept"));
  CHECK_THAT(step(3, 12), says("numbers recomputed"));
  CHECK_THAT(step(3, 1e5), says("newly built"));
}

TEST_CASE("DIA takes any new values, whether or not they keep its savings") {
  Random random(GENERATE(1, 2));
  const auto values = [&](Index kind) {
    const double scale = random.weight();
    const Index odd = random.below(300);
    Coo a = grid<Real>(25, 12, 1, [&](Index i) {
      return kind == 0   ? scale
             : kind == 1 ? scale + (i == odd ? 1 : 0)
                         : scale + static_cast<double>(i) / 512;
    });
    if (kind == 3) a.values[at(odd)] += 1;
    return a;
  };
  conjure::Dia<Real, Space> a(Space(), values(0));
  const Values x = random.vector<Real>(300);
  for (const Index kind : {0, 1, 1, 2, 2, 0, 3, 2}) {
    const Coo fresh = values(kind);
    a.update_values(fresh.values);
    check_product(product(a, x), fresh, x);
  }
}

TEST_CASE("a block of right-hand sides gives the answers of its columns") {
  const Coo a = grid<Real>(6, 5, 0.5);
  const Values b = Random(3).vector<Real>(90);
  Values x(b.size());
  Solver solver{jacobi_cg()};
  solver.assemble(a);
  const std::vector<Result> results = solver.solve_block(b, x, 3);
  REQUIRE(results.size() == 3);
  for (Index k = 0; k < 3; ++k) {
    const Solved alone = solve(a, Values(b.begin() + 30 * k, b.begin() + 30 * (k + 1)));
    CHECK(results[at(k)].iterations == alone.iterations);
    CHECK(std::equal(alone.x.begin(), alone.x.end(), x.begin() + 30 * k));
  }
  CHECK_THROWS_WITH(solver.solve_block(b, x, 2), says("2 vectors of 30"));
}

}  // namespace test
