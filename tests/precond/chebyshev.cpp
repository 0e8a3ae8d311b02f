#include "support/callers_code.hpp"

namespace test {

TEST_CASE("Chebyshev damps each eigenvector as its polynomial says") {
  // tridiag(-1, 2, -1): D⁻¹A has the eigenvectors sin(k π i / (n + 1)), and the eigenvalues 1 - cos(k π / (n
  // + 1)).
  constexpr Index n = 9;  // so small that the estimate is exact
  const Coo a = banded<Real>(
      n, {1}, [](Index, Index) { return 1.0; }, [](Index i) { return i == 0 || i == n - 1 ? 1.0 : 0.0; });
  const int degree = GENERATE(1, 2, 5);
  const Space space;
  const Ell matrix(space, a);
  const conjure::Chebyshev m(matrix, degree);
  const double step = std::acos(-1.0) / (n + 1);
  const double upper = 1.1 * (1 + std::cos(step));
  const double lower = upper / (3 * degree * degree);
  const auto chebyshev = [&](double lambda) {
    const double t = (upper + lower - 2 * lambda) / (upper - lower);
    return t > 1 ? std::cosh(degree * std::acosh(t)) : std::cos(degree * std::acos(t));
  };
  for (int k = 1; k <= n; k += 4) {
    Values v(n);
    for (int i = 0; i < n; ++i) v[at(i)] = static_cast<Real>(std::sin(k * step * (i + 1)));
    Vector z(space, n, nan);
    m.apply(Vector(space, product(matrix, v)), z);
    for (Real& value : v) value *= static_cast<Real>(1 - chebyshev(1 - std::cos(k * step)) / chebyshev(0));
    check_close(z.to_host(), v, 1e3 * epsilon);
  }
}

TEST_CASE("Chebyshev cuts the iterations, on any format, sign and scale") {
  Random random(1);
  Coo a = grid<Real>(23, 19, 0.01, [&](Index) { return random.weight(); });
  const auto factor = static_cast<Real>(GENERATE(1, is_double ? -1e150 : -1e10));
  for (Real& value : a.values) value *= factor;
  const Values b = random.vector<Real>(a.rows);
  const Solved solved = solve(a, b, "-ksp_rtol 1e-4 -pc_type chebyshev -mat_type " + any_format());
  CHECK(solved.converged);
  CHECK(3 * solved.iterations < solve(a, b, "-ksp_rtol 1e-4").iterations);
}

TEST_CASE("Chebyshev needs only the caller's diagonal") {
  const Space space;
  const Csr a(space, grid<Real>(11, 13, 0.1));
  const OwnOperatorWithDiagonal own{{a}};
  const Vector b(space, Random(2).vector<Real>(a.rows()));
  Vector x(space, a.rows());
  Vector expected(space, a.rows());
  CHECK(conjure::Cg(own, conjure::Chebyshev(own)).solve(b, x).iterations ==
        conjure::Cg(a, conjure::Chebyshev(a)).solve(b, expected).iterations);
  CHECK(relative_distance(x.to_host(), expected.to_host()) < 1e3 * epsilon);
}

TEST_CASE("Chebyshev and multigrid survive an identity, a 1 x 1 and an empty matrix") {
  const std::string flags = GENERATE("-pc_type chebyshev", "-pc_type amg");
  const Index n = GENERATE(0, 1, 300);
  Coo a{n, n};
  for (Index i = 0; i < n; ++i) a.add(i, i, 1);
  const Values b = Random(3).vector<Real>(n);
  const Solved solved = solve(a, b, flags);
  CHECK(solved.converged);
  CHECK(solved.iterations <= 1);
  check_close(solved.x, b);
  CHECK_THROWS_WITH(solve(a, b, "-pc_type chebyshev -pc_chebyshev_degree 0"), says("from 1 to 100"));
}

}  // namespace test
