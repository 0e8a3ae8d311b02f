// Eigenproblems as simulations write them: with fixed rows, massless unknowns, many zeros, or a shift.
#include "support/boundaries.hpp"
#include "support/eigenpairs.hpp"

namespace test {
namespace {

/// Through a Solver, for `check_eigenpairs`.
struct WithFlags {
  Solver solver{jacobi_cg()};

  WithFlags(const Coo& a, const std::string& flags, const Coo* b = nullptr)
      : solver(conjure::Options(flags)) {
    solver.assemble(a);
    if (b != nullptr) solver.assemble_mass(*b);
  }

  EigenResult solve(Vector& vectors, const EigenSettings& settings) {
    return solver.eigenpairs(vectors, settings);
  }
};

std::string any_preconditioner() {
  return GENERATE(as<std::string>{}, "-pc_type jacobi", "-pc_type none", "-pc_type amg");
}

}  // namespace

TEST_CASE("LOBPCG leaves out rows that fix a value") {
  const Index n = is_emulated || !is_double ? 14 : 50;
  const System chain{three_bands(n, 2, -1), Values(at(n))};
  const Boundary ends{{0, 0}, {n - 1, 0}};
  Spectrum expected;
  for (Index k = 1; k <= 3; ++k) expected.push_back(2 - 2 * mode_cosine(k, n - 2));
  const std::string flags = any_preconditioner();
  for (const System& system :
       {with_penalty(chain, ends, 1e30), with_penalty(chain, ends, 1e10), with_identity_rows(chain, ends),
        with_identity_rows(with_penalty(chain, ends, 1e30), {{0, 0}})}) {
    INFO(flags << ", diagonal " << system.a.values[0]);
    check_eigenpairs(WithFlags(system.a, flags), system.a, unit_matrix(n), expected);
  }
  const Coo mass = three_bands(n, 4, 1);
  const Coo a = with_penalty(chain, ends, 1e30).a;
  check_eigenpairs(WithFlags(a, flags, &mass), a, mass, {expected[0] / (6 - expected[0])});
}

TEST_CASE("the eigenvalues of fixed rows are not hidden") {
  const Coo isolated = dense({{1, 0, 0}, {0, 20, -10}, {0, -10, 20}});
  check_eigenpairs(WithFlags(isolated, ""), isolated, unit_matrix(3), {1, 10});
  const Coo penalty = dense({{1e20F, -1, 0}, {-1, 2, -1}, {0, -1, 2}});
  check_eigenpairs(WithFlags(penalty, ""), penalty, unit_matrix(3), {1e20}, {.which = Which::largest});
  const Coo both = dense({{1e20F, -1, 0, 0}, {-1, 20, -10, 0}, {0, -10, 20, 0}, {0, 0, 0, 1}});
  check_eigenpairs(WithFlags(both, ""), both, unit_matrix(4), {1, 10});
  Vector x(Space(), 3);
  CHECK_THROWS_WITH(WithFlags(dense({{1, 0, 0}, {-10, 20, -10}, {0, -10, 20}}), "").solve(x, {}),
                    says("the eigenvalue 1"));
}

TEST_CASE("LOBPCG finds some of many zeros") {
  Coo a{50, 50};
  for (Index j = 1; j <= 50; ++j) {
    for (Index k = 1; k <= 50; ++k) {
      double sum = 0;
      for (Index i = 1; i <= 20; ++i)
        sum += std::sin(static_cast<double>(i * j * j)) * std::sin(static_cast<double>(i * k * k));
      a.add(j - 1, k - 1, static_cast<Real>(sum));
    }
  }
  Vector x(Space(), 6 * a.rows);
  const EigenResult result =
      WithFlags(a, GENERATE(as<std::string>{}, "", "-pc_type none")).solve(x, {.count = 6});
  CHECK(result.reason == Reason::converged_atol);
  CHECK(result.iterations < 100);
  for (const double value : result.eigenvalues) CHECK(std::abs(value) < 1000 * epsilon);
}

TEST_CASE("a lumped mass may leave unknowns without any") {
  const std::string flags = any_preconditioner();
  const auto every_other = [](Index n) { return diagonal_matrix(n, [](Index i) { return 1 - i % 2; }); };
  const Coo a = three_bands(4, 2, -1);
  const Coo b = every_other(4);
  check_eigenpairs(WithFlags(a, flags, &b), a, b, {0.6909830056});
  Vector x(Space(), 12);
  CHECK_THROWS_WITH(WithFlags(a, flags, &b).solve(x, {.count = 3}), says("fewer that are finite"));
  Vector one(Space(), 4);
  CHECK_THROWS_WITH(WithFlags(a, flags, &b).solve(one, {.which = Which::largest}), says("infinite"));

  const Coo longer = three_bands(21, 2, -1);
  const Coo masses = every_other(21);
  check_eigenpairs(WithFlags(longer, flags, &masses), longer, masses,
                   {bisected_eigenvalue(longer, masses, 0), bisected_eigenvalue(longer, masses, 1)});
}

TEST_CASE("LOBPCG does without a preconditioner that is indefinite") {
  const Index n = is_emulated ? 6 : 20;
  const Coo a = dirichlet_grid<Real>(n, -1);
  const auto value = [&](Index j, Index k) { return 3 - 2 * mode_cosine(j, n) - 2 * mode_cosine(k, n); };
  const std::string flags =
      GENERATE(as<std::string>{}, "-pc_type amg", "-pc_type chebyshev -pc_chebyshev_degree 4");
  const Spectrum expected =
      is_emulated ? Spectrum{value(1, 1)} : Spectrum{value(1, 1), value(1, 2), value(2, 1)};
  CHECK(check_eigenpairs(WithFlags(a, flags), a, unit_matrix(n * n), expected).iterations < 300);
}

}  // namespace test
