// Hard systems whose iterations are known in double precision.
#include "support/boundaries.hpp"

namespace test {

TEST_CASE("identity rows cost multigrid no iterations, whatever the units of the others") {
  for (const double factor : {1e-12, 1.0, 1e4, 1e6}) {
    const System system = with_identity_rows(unloaded_grid(40, factor), two_sides(40));
    for (const std::string method : {"cg", "gmres"}) {
      INFO(method << " at " << factor);
      const Solved solved = solve(system.a, system.b, "-pc_type amg -ksp_type " + method);
      CHECK(solved.converged);
      CHECK(solved.iterations <= 20);
      CHECK(distance_from_ramp(solved.x, 40) < 1e-7);
    }
  }
  const System pinned =
      with_identity_rows<Real>({multiple_of(grid<Real>(60, 60, 0), 1e6), Values(3600, 1)}, {{0, 0}});
  for (const std::string method : {"cg", "gmres"}) {
    const Solved solved = solve(pinned.a, pinned.b, "-pc_type amg -ksp_type " + method);
    CHECK(solved.converged);
    CHECK(solved.iterations <= 25);
  }
}

TEST_CASE("the constant null space costs no iterations on a stretched grid") {
  const Index n = 32;
  const auto width = [&](Index k) { return std::pow(1.5, std::min(k, n - 1 - k)); };
  const Coo a = banded<Real>(
      n * n, {1, n},
      [&](Index i, Index offset) {
        const Index along = offset == 1 ? i % n : i / n;
        return along == n - 1 ? 0
                              : 2 * width(offset == 1 ? i / n : i % n) / (width(along) + width(along + 1));
      },
      [](Index) { return 0; });
  const Values b = dipole(n * n, 0, n * n - 1);
  const std::string flags =
      "-pc_type amg -ksp_type " + GENERATE(as<std::string>{}, "cg", "pipecg", "gmres", "bcgs");
  INFO(flags);
  const Solved solved = solve(a, b, flags + " -ksp_constant_null_space");
  CHECK(solved.converged);
  CHECK(solved.iterations <= 24);
  CHECK_THAT(solved.x.front() - solved.x.back(), WithinAbs(10.36714, 1e-5));
}

TEST_CASE("BiCGStab climbs over a peak unless the user limits it") {
  const Coo a = upwind_grid(40);
  const Values b(1600, 1);
  const Solved solved = solve(a, b, "-ksp_type bcgs");
  CHECK(solved.converged);
  CHECK(solved.iterations < 90);
  const Solved limited = solve(a, b, "-ksp_type bcgs -ksp_divtol 1e4");
  CHECK(limited.reason == Reason::diverged_dtol);
  CHECK(limited.x == Values(1600, 0));
}

TEST_CASE("CG goes on with a matrix that is nearly symmetric") {
  Coo a = three_bands(1000, 2, -1);
  a.add(500, 501, -0.03);
  a.add(500, 500, 0.03);
  CHECK(solve(a, Values(1000, 1)).converged);
}

TEST_CASE("CG soon gives up on one triangle, also after new values") {
  const Coo whole = dirichlet_grid<Real>(20);
  Coo triangle = whole;
  for (std::size_t k = 0; k < whole.values.size(); ++k) {
    if (whole.column_indices[k] > whole.row_indices[k]) triangle.values[k] = 0;
  }
  const std::string flags = GENERATE(as<std::string>{}, "", "-ksp_type pipecg", "-pc_type none");
  Solver solver{jacobi_cg(flags)};
  solver.assemble(whole);
  const Values b = times_ones(triangle);
  Values x(b.size());
  CHECK(solver.solve(b, x).converged);
  solver.update_values(triangle.values);
  for (const Result& result : {Result(solve(triangle, b, flags)), solver.solve(b, x)}) {
    CHECK_THAT(result.message, says("not symmetric"));
    CHECK(result.iterations <= 2000);
  }
}

}  // namespace test
