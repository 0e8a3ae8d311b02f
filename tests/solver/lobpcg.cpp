#include "cli/problems.hpp"
#include "support/callers_code.hpp"
#include "support/data.hpp"
#include "support/eigenpairs.hpp"

namespace test {
namespace {

EigenResult check_with_jacobi(const Coo& a, const Spectrum& expected, const EigenSettings& settings = {},
                              const Values& guess = {}) {
  const Csr matrix(Space(), a);
  return check_eigenpairs(Lobpcg(matrix, conjure::Jacobi(matrix)), a, unit_matrix(a.rows), expected, settings,
                          guess);
}

}  // namespace

TEST_CASE("LOBPCG finds both ends of laplace2d's spectrum, with its repeated eigenvalues") {
  const Index n = is_emulated ? 9 : 23;
  Spectrum all;
  for (Index i = 0; i < n * n; ++i)
    all.push_back(4 - 2 * mode_cosine(1 + i / n, n) - 2 * mode_cosine(1 + i % n, n));
  std::sort(all.begin(), all.end());
  const Csr matrix(example::assemble<Real>(Space(), {example::Problem::Kind::laplace2d, n}));
  const Coo a = matrix.entries();
  check_with_jacobi(a, {all.begin(), all.begin() + 10});
  check_with_jacobi(a, {all.front()});
  check_with_jacobi(a, {all.rbegin(), all.rbegin() + 3}, {.which = Which::largest});
}

TEST_CASE("LOBPCG solves the finite-element string in any units") {
  const Index n = 30;
  const double huge = is_double ? 0x1p400 : 0x1p50;
  const double stiff = GENERATE_COPY(1.0, huge, 1 / huge);
  const double heavy = stiff == 1 ? 1 : 1 / std::sqrt(stiff);
  const Coo a = multiple_of(three_bands(n, 2, -1), stiff);
  const Coo b = multiple_of(three_bands(n, 4, 1), heavy);
  const auto value = [&](Index k) {
    return stiff / heavy * (1 - mode_cosine(k, n)) / (2 + mode_cosine(k, n));
  };
  const Csr matrix(Space(), a);
  const Csr mass(Space(), b);
  Lobpcg lobpcg(matrix, conjure::Jacobi(matrix));
  check_eigenpairs(lobpcg, a, unit_matrix(n), {stiff * (2 - 2 * mode_cosine(1, n))});
  lobpcg.set_mass(mass);
  check_eigenpairs(lobpcg, a, b, {value(1), value(2), value(3)});
  check_eigenpairs(lobpcg, a, b, {value(n)}, {.which = Which::largest});
}

TEST_CASE("LOBPCG agrees with bisection on random matrices, up to as many pairs as rows") {
  const int seed = GENERATE(range(0, is_emulated ? 8 : 32));
  Random random(seed);
  const Index n = seed == 0 ? 1 : 2 + random.below(26);
  const Index count = seed % 4 == 1 ? n : 1 + random.below(n);
  const auto weight = [&](Index, Index) { return random.weight(); };
  const double shift = seed % 3 == 0 ? 1 : -3;  // definite or not
  const Coo a = multiple_of(banded<Real>(n, {1, 3}, weight, [&](Index) { return shift * random.weight(); }),
                            seed % 5 == 3 ? -1 : 1);
  const bool general = random.below(2) == 0;
  const Coo b =
      general ? banded<Real>(n, {2}, weight, [&](Index) { return random.weight(); }) : unit_matrix(n);
  const Which which = random.below(2) == 0 ? Which::smallest : Which::largest;
  Spectrum expected;
  for (Index k = 0; k < count; ++k)
    expected.push_back(bisected_eigenvalue(a, b, which == Which::smallest ? k : n - 1 - k));
  INFO(count << " of " << n << ", seed " << seed);
  const Csr matrix(Space(), a);
  const Csr mass(Space(), b);
  Lobpcg lobpcg(matrix, conjure::Jacobi(matrix));
  if (general) lobpcg.set_mass(mass);
  check_eigenpairs(lobpcg, a, b, expected, {.which = which});
}

TEST_CASE("LOBPCG copes with zero, equal and widely spread eigenvalues") {
  const Index n = 20;
  const Coo free = grid<Real>(n, 1, 0);
  const double second = 2 - 2 * mode_cosine(1, n - 1);
  CHECK(check_with_jacobi(free, {0}).reason == Reason::converged_atol);
  check_with_jacobi(free, {0, second});
  check_with_jacobi(multiple_of(free, -1), {0, -second}, {.which = Which::largest});
  check_with_jacobi(unit_matrix(n), {1, 1, 1});
  check_with_jacobi(multiple_of(unit_matrix(n), 0), {0, 0});
  const Coo ramp = diagonal_matrix(n, [](Index i) { return i; });
  check_with_jacobi(ramp, {0});
  check_with_jacobi(ramp, {0, 1, 2});

  // Boundary values that are imposed by a penalty do not make the rest look like zero.
  Coo pinned = free;
  pinned.add(0, 0, is_double ? 1e20F : 1e10F);
  pinned.add(n - 1, n - 1, is_double ? 1e20F : 1e10F);
  CHECK(check_with_jacobi(pinned, {2 - 2 * mode_cosine(1, n - 2)}).reason == Reason::converged_rtol);

  const Csr matrix(Space(), free);
  Lobpcg lobpcg(matrix);
  lobpcg.set_null_space({.constant = true});
  check_eigenpairs(lobpcg, free, unit_matrix(n), {second, 2 - 2 * mode_cosine(2, n - 1)});
}

TEST_CASE("LOBPCG finds one eigenvalue that lies apart from thousands of equal ones") {
  const Index n = 3000;
  const Csr matrix(Space(), diagonal_matrix(n, [](Index i) { return i == 7 ? 0.9 : 1; }));
  Vector x(matrix.space(), n);
  const conjure::EigenResult result = Lobpcg(matrix).solve(x, {.tolerance = 1e-2});
  CHECK(result.converged);
  CHECK_THAT(result.eigenvalues[0], WithinRel(0.9, 1e-4));
}

TEST_CASE("LOBPCG takes the caller's code, a guess and a monitor, and repeats its bits") {
  const Index n = 25;
  const Coo a = three_bands(n, 2, -1);
  const Spectrum expected{2 - 2 * mode_cosine(1, n), 2 - 2 * mode_cosine(2, n)};
  const Csr matrix(Space(), a);
  const OwnOperator own{matrix};
  Lobpcg lobpcg(own, OwnJacobi{conjure::Jacobi(matrix)});
  Index heard = 0;
  const auto monitor = [&](Index iteration, const Spectrum& values, const Spectrum& residuals) {
    heard += iteration == heard && values.size() == 2 && residuals.size() == 2 ? 1 : 1000;
  };
  const EigenResult first = check_eigenpairs(lobpcg, a, unit_matrix(n), expected, {.monitor = monitor});
  CHECK(heard == first.iterations + 1);
  check_eigenpairs(lobpcg, a, unit_matrix(n), {expected[0]});

  Vector vectors(Space(), 2 * n);
  CHECK((lobpcg.solve(vectors, {.count = 2}).eigenvalues == first.eigenvalues));
  CHECK(check_with_jacobi(a, expected, {}, vectors.to_host()).iterations == 0);
  check_with_jacobi(a, expected, {}, Values(at(2 * n), 0));
  check_with_jacobi(a, expected, {}, Values(at(2 * n), 3));
}

TEST_CASE("LOBPCG names why it did not converge") {
  const Csr matrix(Space(), three_bands(30, 2, -1));
  Vector x(Space(), 30);
  Lobpcg lobpcg(matrix);
  const EigenResult limited = lobpcg.solve(x, {.max_iterations = 3});
  CHECK(limited.reason == Reason::diverged_its);
  CHECK(limited.iterations == 3);
  CHECK_THAT(two_norm(x.to_host()), WithinRel(1, 100 * epsilon));

  const EigenResult stuck = lobpcg.solve(x, {.tolerance = epsilon / 100});
  CHECK(!stuck.converged);
  CHECK(stuck.reason == Reason::diverged_stagnated);
  CHECK(stuck.iterations < 600);
  CHECK(stuck.residuals[0] < 100 * epsilon);
  CHECK_THAT(stuck.message, says("rounding allows"));

  const Csr overflowing(Space(),
                        three_bands(30, std::numeric_limits<Real>::max(), std::numeric_limits<Real>::max()));
  CHECK(Lobpcg(overflowing).solve(x).reason == Reason::diverged_nanorinf);
}

TEST_CASE("LOBPCG refuses bad input, and leaves the vectors alone") {
  const Index n = 70;
  const Csr good(Space(), three_bands(n, 2, -1));
  Coo one_sided = three_bands(n, 2, -1);
  one_sided.add(3, 4, 0.5);
  const Csr lopsided(Space(), one_sided);
  const Csr indefinite(Space(), diagonal_matrix(n, [](Index i) { return i == 5 ? -0.01 : 1; }));
  const Csr small(Space(), tridiagonal());
  Vector x(Space(), n, 7);
  CHECK_THROWS_WITH(Lobpcg(lopsided).solve(x), says("the matrix is not symmetric"));
  CHECK_THROWS_WITH(Lobpcg(small).solve(x, {.count = 4}), says("has only 3"));
  Lobpcg lobpcg(good);
  CHECK_THROWS_WITH(lobpcg.solve(x, {.count = 0}), says("from 1 to 64"));
  CHECK_THROWS_WITH(lobpcg.solve(x, {.count = 65}), says("from 1 to 64"));
  CHECK_THROWS_WITH(lobpcg.solve(x, {.count = 2}), says("needs 140"));
  CHECK_THROWS_WITH(lobpcg.solve(x, {.tolerance = -1}), says("tolerance"));
  CHECK_THROWS_WITH(lobpcg.solve(Vector(Space(), n, nan), {.use_guess = true}), says("starting vector 0"));
  CHECK_THROWS_WITH(lobpcg.set_null_space({.constant = true}), says("not in the matrix's null space"));
  CHECK_THROWS_WITH(lobpcg.set_mass(small), says("B has 3 rows"));
  lobpcg.set_mass(lopsided);
  CHECK_THROWS_WITH(lobpcg.solve(x), says("B is not symmetric"));
  lobpcg.set_mass(indefinite);
  CHECK_THROWS_WITH(lobpcg.solve(x), says("B is not positive definite"));
  CHECK((x.to_host() == Values(at(n), 7)));
}

#if CONJURE_TEST_DOUBLE
TEST_CASE("public matrices have SciPy's smallest eigenvalue", "[data]") {
  for (auto& row : manifest("matrices")) {
    INFO(row["file"]);
    const Csr matrix(Space(), conjure::read_matrix((data_folder() / "matrices" / row["file"]).string()));
    Vector x(matrix.space(), matrix.rows());
    Lobpcg lobpcg(matrix, conjure::Jacobi(matrix));
    if (row["kind"] == "spd") {
      const EigenResult result = lobpcg.solve(x);
      CHECK(result.reason == Reason::converged_rtol);
      CHECK_THAT(result.eigenvalues[0], WithinRel(std::stod(row["lambda_min"]), 1e-7));
    } else if (row["file"] == "jpwh_991.mtx") {  // which is symmetric but for rows that fix a value
      CHECK_THAT(lobpcg.solve(x).eigenvalues[0], WithinRel(-16.2919770965711, 1e-7));
    } else {
      CHECK_THROWS_WITH(lobpcg.solve(x), says("not symmetric"));
    }
  }
}
#endif

TEST_CASE("a Solver finds eigenpairs between linear solves, and follows new values") {
  const Space space;
  const Coo a = tridiagonal();
  Solver solver(space, jacobi_cg(GENERATE("-pc_type jacobi", "-pc_type amg")));
  Values x(3);
  const auto finds = [&](double multiple) {
    CHECK_THAT(solver.eigenpairs(x).eigenvalues[0],
               WithinRel(multiple * (2 - std::numbers::sqrt2), eigen_tolerance));
    CHECK_THAT(std::abs(static_cast<double>(x[1] / x[0])), WithinRel(std::numbers::sqrt2, 1e-2));
  };
  CHECK_THROWS_WITH(solver.eigenpairs(x), says("no matrix yet"));
  solver.assemble(a);
  CHECK_THROWS_WITH(solver.eigenpairs(x, {.count = 2}), says("has 3 elements"));
  finds(1);
  CHECK_THAT(solver.description(), says("KSP Object:\n  type: not set up"));
  for (const Real factor : {Real{2}, Real{4}}) {
    solver.update_values(tridiagonal(factor).values);
    finds(factor);
    CHECK(solver.solve(Values{factor, 0, factor}, x).converged);
  }
  const Coo b = diagonal_matrix(3, [](Index /*i*/) { return 8; });
  solver.assemble_mass(b.row_indices, b.column_indices, b.values);
  finds(0.5);
  const Csr unit(space, unit_matrix(3));
  solver.set_mass(unit);
  finds(4);
  solver.assemble_mass(b.row_indices, b.column_indices, b.values);
  solver.assemble(a);
  finds(1);
}

}  // namespace test
