// Inputs on which solvers are known to report a wrong answer, or none.
#include "support/callers_code.hpp"

namespace test {
namespace {

std::string any_way() {
  const std::string preconditioner = GENERATE(as<std::string>{}, "jacobi", "none");
  const std::string norm = GENERATE(as<std::string>{}, "unpreconditioned", "preconditioned", "natural");
  const std::string method =
      GENERATE(as<std::string>{}, "cg -mat_type csr", "cg -mat_type dia", "cg -mat_type ell", "pipecg");
  return "-ksp_type " + method + " -pc_type " + preconditioner + " -ksp_norm_type " + norm;
}

}  // namespace

TEST_CASE("b = 0 gives x = 0 at once, whatever the guess") {
  const Solved solved = solve(tridiagonal(), {0, 0, 0}, any_way(), {5, nan, -1});
  CHECK(solved.converged);
  CHECK(solved.iterations == 0);
  CHECK(solved.x == Values{0, 0, 0});
  CHECK(solved.relative_residual == 0);
}

TEST_CASE("a guess that is the answer stays") {
  const Solved solved = solve(tridiagonal(), {1, 0, 1}, any_way(), {1, 1, 1});
  CHECK(solved.converged);
  CHECK(solved.iterations == 0);
  CHECK(solved.x == Values{1, 1, 1});
}

TEST_CASE("a guess that is far off is no divergence") {
  const Solved solved = solve(tridiagonal(), {1, 0, 1}, any_way(), {3e15F, -1e15F, 7e14F});
  CHECK(solved.converged);
  check_close(solved.x, {1, 1, 1}, 1e-4);
}

TEST_CASE("negative definite is fine") {
  const Solved solved = solve(tridiagonal(-1), {-1, 0, -1}, any_way());
  CHECK(solved.converged);
  check_close(solved.x, {1, 1, 1});
}

TEST_CASE("the units of A and b do not change the iterations") {
  const std::string flags = any_way();
  const auto huge = static_cast<Real>(is_double ? 1e200 : 1e30);
  const Index unscaled = solve(tridiagonal(), {1, 0, 1}, flags).iterations;
  CHECK(unscaled == 2);
  for (const Real f : {huge, 1 / huge}) {
    for (const auto& [of_a, of_b] : std::vector<std::pair<Real, Real>>{{1, f}, {f, f}, {f, 1}}) {
      const Solved solved = solve(tridiagonal(of_a), {of_b, 0, of_b}, flags);
      CHECK(solved.converged);
      CHECK(solved.iterations == unscaled);
      CHECK_THAT(static_cast<double>(solved.x[1] / (of_b / of_a)), WithinRel(1, 100 * epsilon));
    }
  }
}

TEST_CASE("an indefinite system is never converged at a wrong x") {
  const std::string flags = any_way();
  const Solved solved = solve(dense({{1, 0}, {0, -1}}), {1, 1}, flags);
  CHECK_FALSE(solved.converged);
  CHECK(solved.reason == (flags.find("jacobi") != std::string::npos ? Reason::diverged_indefinite_pc
                                                                    : Reason::diverged_indefinite_mat));
  CHECK_THAT(solved.message, says("definite"));
  CHECK(solved.relative_residual == 1);
}

TEST_CASE("a preconditioner that returns zero or NaN is a named failure") {
  struct Constant {
    Vector value;
    void apply(conjure::View<const Real> /*r*/, conjure::View<Real> z) const {
      conjure::detail::copy_in(value.space(), z.data(), value.data(), 3);
    }
    void update() {}
  };
  const Space space;
  const Csr a(space, tridiagonal());
  const Vector b(space, Values{1, 0, 1});
  Vector x(space, 3);
  const conjure::Settings settings{.norm = static_cast<conjure::Norm>(GENERATE(0, 1, 2))};
  CHECK(conjure::Cg(a, Constant{Vector(space, 3)}).solve(b, x, settings).reason ==
        Reason::diverged_indefinite_pc);
  const Result result = conjure::Cg(a, Constant{Vector(space, Values{1, nan, 1})}).solve(b, x, settings);
  CHECK(result.reason == Reason::diverged_nanorinf);
  CHECK_THAT(result.message, says("element 1 of the preconditioned residual"));
  CHECK(x.to_host() == Values{0, 0, 0});
}

TEST_CASE("a singular system converges if it can, and otherwise says so") {
  const Coo a = dense({{1, -1}, {-1, 1}});
  const std::string flags = any_way();
  CHECK(solve(a, {1, -1}, flags).converged);
  const Solved impossible = solve(a, {1, 0}, flags);
  CHECK(impossible.reason == Reason::diverged_indefinite_mat);
  CHECK_THAT(impossible.message, says("singular"));
  CHECK_THAT(impossible.relative_residual, WithinRel(relative_residual(a, {1, 0}, impossible.x), 1e-6));

  const Solved least_squares = solve(a, {1, 0}, flags + " -ksp_constant_null_space", {4, 4});
  CHECK(least_squares.converged);
  check_close(least_squares.x, {0.25, -0.25});
  CHECK(solve(a, {3, 3}, flags + " -ksp_constant_null_space", {1, 2}).x == Values{0, 0});
}

TEST_CASE("a Neumann problem with any b gives the least-squares solution of least norm") {
  Random random(1);
  const Index nx = 21;
  // Two grids that do not touch, if the weights across the middle are left out.
  const bool split = GENERATE(false, true);
  const Coo a = banded<Real>(
      nx * 20, {1, nx},
      [&](Index i, Index offset) {
        return split && i < nx * 10 && i + offset >= nx * 10 ? 0 : random.weight();
      },
      [](Index) { return 0; });
  Values lower(at(a.rows), 0);
  std::fill_n(lower.begin(), nx * 10, 3);
  Values b = random.vector<Real>(a.rows);
  for (Real& value : b) value += 1;

  Solver solver{jacobi_cg("-mat_type " + any_format())};
  solver.settings().rtol = is_double ? 1e-12 : 1e-4;
  solver.assemble(a);
  conjure::NullSpace<Real> null_space{true};
  if (split) null_space.vectors.emplace_back(lower);
  solver.set_null_space(null_space);
  Values x(b.size());
  REQUIRE(solver.solve(b, x).converged);

  const Index part = split ? a.rows / 2 : a.rows;
  for (Index first = 0; first < a.rows; first += part) {
    const auto mean = [&](const Values& v) {
      return std::accumulate(v.begin() + first, v.begin() + first + part, 0.0) / static_cast<double>(part);
    };
    CHECK_THAT(mean(x), WithinAbs(0, 100 * epsilon));
    std::for_each_n(b.begin() + first, part,
                    [shift = static_cast<Real>(mean(b))](Real& value) { value -= shift; });
  }
  CHECK(relative_residual(a, b, x) <= 1.1 * solver.settings().rtol.value_or(0));
}

TEST_CASE("a b that lies wholly or mostly in the null space") {
  const Index n = is_emulated ? 100 : 1000;
  const Coo a = banded<Real>(n, {1, 30}, [](Index, Index) { return 1; }, [](Index) { return 0; });
  Values b(at(n), 1);
  CHECK(solve(a, b, "-ksp_constant_null_space").x == Values(at(n), 0));
  Random random(1);
  for (Real& value : b) value += static_cast<Real>(1e4 * epsilon * random.weight());
  CHECK(solve(a, b, "-ksp_constant_null_space -ksp_rtol 1e-3").converged);
}

TEST_CASE("a null space that is none is refused") {
  CHECK_THROWS_WITH(
      solve(grid<Real>(9, 9, is_double ? 1e-8 : 1e-3), Values(81, 1), "-ksp_constant_null_space"),
      says("not in the matrix's null space"));
  CHECK_THROWS_WITH(solve(tridiagonal(), {1, 0, 1}, "-ksp_constant_null_space"),
                    says("not in the matrix's null space"));
  const Csr a(Space(), dense({{1, -1}, {-1, 1}}));
  conjure::Cg cg(a);
  const Values ones{1, 1};
  const Values wrong{1, 0};
  const Values short_one{1};
  CHECK_THROWS_WITH(cg.set_null_space({true, {ones}}), says("depends on the others"));
  CHECK_THROWS_WITH(cg.set_null_space({false, {wrong}}), says("vector 0 is not in"));
  CHECK_THROWS_WITH(cg.set_null_space({false, {short_one}}), says("has 1 elements"));
}

TEST_CASE("when CG fails on one triangle, the message says why") {
  const Solved solved =
      solve(dense({{2, 0, 0}, {-1, 2, 0}, {0, -1, 2}}), {1, 0, 1}, any_way() + " -ksp_max_it 50");
  CHECK_FALSE(solved.converged);
  CHECK_THAT(solved.message, says("not symmetric"));
  CHECK_THAT(solve(tridiagonal(), {1, 0, 1}, "-ksp_max_it 1").message, says("iteration limit"));
}

TEST_CASE("the smallest systems") {
  const std::string flags = any_way();
  CHECK(solve(Coo{}, {}, flags).converged);
  const Solved one = solve(dense({{4}}), {2}, flags);
  CHECK(one.iterations == 1);
  CHECK(one.x == Values{0.5});
  const Solved empty_row = solve(dense({{2, 0}, {0, 0}}), {2, 0}, flags);
  CHECK(empty_row.converged);
  CHECK(empty_row.x == Values{1, 0});
  CHECK_FALSE(solve(Coo{2, 2}, {1, 1}, flags).converged);
}

TEST_CASE("bad vectors are named") {
  CHECK_THROWS_WITH(solve(tridiagonal(), {1, nan, 1}), says("element 1 of b is nan"));
  CHECK_THROWS_WITH(solve(tridiagonal(), {1, 0, -infinity}), says("element 2 of b is -inf"));
  CHECK_THROWS_WITH(solve(tridiagonal(), {1, 0, 1}, "", {infinity, 0, 0}),
                    says("element 0 of the initial guess"));
  CHECK_THROWS_WITH(solve(tridiagonal(), {1, 0}), says("b has 2 elements, but the matrix needs 3"));
  CHECK_THROWS_WITH(solve(Coo{3, 2}, {1, 0, 1}), says("square"));
}

TEST_CASE("an answer that overflows is not converged") {
  const Real huge = std::numeric_limits<Real>::max() / 8;
  CHECK(solve(tridiagonal(Real{1} / 1024), {huge, 0, huge}).reason == Reason::diverged_nanorinf);
}

TEST_CASE("a tolerance below the precision ends as stagnated, and soon") {
  Random random(1);
  const Coo a = grid<Real>(23, 19, 0.0625, [&](Index) { return random.weight(); });
  const Values b = random.vector<Real>(a.rows);
  const std::string flags = "-mat_type " + any_format();
  const Solved solved =
      solve(a, b,
            flags + GENERATE(as<std::string>{}, is_double ? " -ksp_rtol 1e-20" : " -ksp_rtol 1e-12",
                             " -ksp_rtol 0"));
  CHECK(solved.reason == Reason::diverged_stagnated);
  CHECK(solved.iterations < 4 * solve(a, b, flags).iterations);
  CHECK(solved.relative_residual < 100 * epsilon);
  CHECK_THAT(solved.relative_residual, WithinRel(relative_residual(a, b, solved.x), is_double ? 0.6 : 1e-4));
}

TEST_CASE("growth beyond the divergence tolerance is named") {
  const Solved solved = solve(dense({{1, 0}, {0, 1e-4F}}), {0.01F, 1}, "-pc_type none -ksp_divtol 2");
  CHECK(solved.reason == Reason::diverged_dtol);
  CHECK_THAT(solved.message, says("relative residual 49.") && says("back at the guess"));
}

}  // namespace test
