// Eigenpairs near a target, against the known spectra of grids and columns.
#include <numbers>

#include "support/suite.hpp"

namespace test {
namespace {

/// Of `grid` with no shift, nearest first.
std::vector<double> grid_eigenvalues(Index side, double target) {
  const auto of_line = [&](Index k) {
    return 2 - 2 * std::cos(std::numbers::pi * static_cast<double>(k) / static_cast<double>(side));
  };
  std::vector<double> all(at(side * side));
  for (Index k = 0; k < side * side; ++k) all[at(k)] = of_line(k / side) + of_line(k % side);
  std::ranges::sort(all, {}, [&](double value) { return std::abs(value - target); });
  return all;
}

Coo diagonal_of(const Values& entries) {
  Coo d{std::ssize(entries), std::ssize(entries)};
  for (Index i = 0; i < d.rows; ++i) d.add(i, i, entries[at(i)]);
  return d;
}

void check_values(const conjure::EigenResult& found, const std::vector<double>& expected) {
  CHECK(found.converged);
  for (std::size_t k = 0; k < found.eigenvalues.size(); ++k)
    CHECK_THAT(found.eigenvalues[k], WithinAbs(expected.at(k), is_double ? 1e-9 : 1e-3));
}

}  // namespace

TEST_CASE("a target finds the nearest eigenvalues, as often as they occur, and may be one", "[direct]") {
  const double target = GENERATE(0.0, 1.7, 4.0, 9.0, -40.0, grid_eigenvalues(12, 0.08).front());
  const Index count = 6;
  const Coo a = grid<Real>(12, 12, 0);
  Solver solver{conjure::Options()};
  solver.assemble(a);
  Values vectors(at(count * a.rows));
  conjure::EigenSettings settings{.count = count, .target = target};
  const conjure::EigenResult found = solver.eigenpairs(vectors, settings);
  CAPTURE(target, found.eigenvalues, found.residuals);
  check_values(found, grid_eigenvalues(12, target));
  for (Index k = 0; k < count; ++k) {
    const Values x(vectors.begin() + k * a.rows, vectors.begin() + (k + 1) * a.rows);
    auto residual = reference_product(a, x);
    for (std::size_t i = 0; i < x.size(); ++i) residual[i] -= found.eigenvalues[at(k)] * x[i];
    CHECK(two_norm(residual) < (is_double ? 1e-5 : 1e-2));
    CHECK_THAT(std::inner_product(x.begin(), x.end(), vectors.begin(), 0.0),
               WithinAbs(k == 0 ? 1 : 0, 1e3 * epsilon));
  }
  settings.use_guess = true;
  CHECK(solver.eigenpairs(vectors, settings).iterations <= 1);
}

TEST_CASE("a target on a multiple eigenvalue also finds those beyond it", "[direct]") {
  Solver solver{conjure::Options()};
  solver.assemble(grid<Real>(16, 16, 0));
  Values vectors(at(Index{23} * 256));
  const conjure::EigenResult found = solver.eigenpairs(vectors, {.count = 23, .target = 4});
  CHECK(found.converged);
  CHECK_THAT(std::abs(found.eigenvalues.back() - 4),
             WithinAbs(std::abs(grid_eigenvalues(16, 4)[22] - 4), 1e-4));
}

TEST_CASE("the flag gives a target too, and the null space is left out", "[direct]") {
  Solver solver{conjure::Options("-eps_target 0 -ksp_constant_null_space")};
  solver.assemble(grid<Real>(8, 8, 0));
  Values vectors(at(Index{3} * 64));
  std::vector<double> expected = grid_eigenvalues(8, 0);
  expected.erase(expected.begin());
  check_values(solver.eigenpairs(vectors, {.count = 3}), expected);
}

TEST_CASE("with a target, B may be singular, or indefinite as in buckling", "[direct]") {
  Values stiffness(40);
  Values load(40);
  for (std::size_t i = 0; i < 40; ++i) {
    stiffness[i] = static_cast<Real>(i + 1);
    load[i] = i % 3 == 0 ? -1 : i % 3 == 1 ? 0 : 1;
  }
  Solver solver{conjure::Options()};
  solver.assemble(diagonal_of(stiffness));
  solver.assemble_mass(diagonal_of(load));
  Values vectors(at(Index{4} * 40));
  check_values(solver.eigenpairs(vectors, {.count = 4, .target = 0}), {-1, 3, -4, 6});
  for (Real& each : load) each *= each;
  solver.assemble_mass(diagonal_of(load));
  check_values(solver.eigenpairs(vectors, {.count = 4, .target = 4.9}), {4, 6, 3, 7});
}

TEST_CASE("what a target cannot serve is refused", "[direct]") {
  Solver solver{conjure::Options()};
  Values vector(2);
  solver.assemble(dense({{1, 2}, {0, 1}}));
  CHECK_THROWS_WITH(solver.eigenpairs(vector, {.target = 0}), says("not symmetric"));
  CHECK_THROWS_WITH(solver.eigenpairs(vector, {.which = conjure::Which::largest, .target = 0}),
                    says("either"));
  solver.assemble(dense({{1, 0}, {0, -1}}));
  solver.assemble_mass(dense({{0, 1}, {1, 0}}));
  CHECK_THROWS_WITH(solver.eigenpairs(vector, {.target = 0}), says("need not be real"));
}

}  // namespace test
