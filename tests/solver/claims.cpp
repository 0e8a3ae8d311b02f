// Small systems of the kinds that fool solvers, drawn at random. Whatever a solve claims is checked in
// extended precision.
#include "support/boundaries.hpp"
#include "support/coupled.hpp"

namespace test {
namespace {

/// Neumaier's sum of exact products, which has some 128 bits.
double exact_relative_residual(const Coo& a, const Values& b, const Values& x) {
  std::vector<long double> sums(b.begin(), b.end());
  std::vector<long double> lost(b.size());
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    const std::size_t i = at(a.row_indices[k]);
    const long double factor = -a.values[k];
    const long double term = factor * x[at(a.column_indices[k])];
    const long double sum = sums[i] + term;
    lost[i] += std::abs(sums[i]) > std::abs(term) ? (sums[i] - sum) + term : (term - sum) + sums[i];
    lost[i] += std::fma(factor, static_cast<long double>(x[at(a.column_indices[k])]), -term);
    sums[i] = sum;
  }
  for (std::size_t i = 0; i < b.size(); ++i) sums[i] += lost[i];
  return two_norm(sums) / two_norm(b);
}

enum class Trap : std::uint8_t { singular, nearly_singular, identity_rows, penalty };

LinearSystem<Real> drawn_system(Trap kind, Random& random) {
  const Index n = 2 + random.below(random.below(2) == 0 ? 5 : 24);
  const double unit = std::pow(10.0, static_cast<double>(random.below(7) - 4));
  const double shift = kind == Trap::nearly_singular ? std::pow(epsilon, 0.6 * random.weight()) : 0;
  LinearSystem<Real> system{
      banded<Real>(
          n, {1, 2 + random.below(4)},
          [&](Index, Index offset) {
            return offset > 1 && n % 2 == 0 ? 0 : unit * static_cast<double>(1 + random.below(9)) / 10;
          },
          [&](Index) { return unit * shift; }),
      random.vector<Real>(n)};
  const Boundary boundary{{0, random.weight()}, {random.below(n), 0}};
  if (kind == Trap::identity_rows) return with_identity_rows(system, boundary);
  if (kind == Trap::penalty)
    return with_penalty(system, boundary, unit * std::pow(10.0, static_cast<double>(6 + random.below(25))));
  return system;
}

}  // namespace

TEST_CASE("a claim of convergence holds in extended precision") {
  const auto methods = conjure::detail::Methods::kinds();
  const auto preconditioners = general_preconditioners();
  const double rtol = is_double ? 1e-8 : 1e-4;
  for (int seed = 0; seed < (is_emulated ? 40 : is_host ? 2000 : 300); ++seed) {
    Random random(seed);
    const auto kind = static_cast<Trap>(seed % 4);
    const LinearSystem<Real> system = drawn_system(kind, random);
    const std::string flags =
        conjure::detail::text("-ksp_max_it 300 -ksp_rtol ", rtol, " -ksp_type ",
                              methods[at(random.below(std::ssize(methods)))].name, " -pc_type ",
                              preconditioners[at(random.below(std::ssize(preconditioners)))].name);
    INFO("seed " << seed << ": " << flags);
    Solved solved;
    if (const std::string error =
            conjure::detail::attempt([&] { solved = solve(system.a, system.b, flags); });
        !error.empty()) {
      CHECK(kind < Trap::identity_rows);
      CHECK_THAT(error, says("the matrix is singular"));  // as the direct solver finds
      continue;
    }
    const double residual = exact_relative_residual(system.a, system.b, solved.x);
    CHECK(solved.converged == solved.message.empty());
    CHECK(residual <= (solved.converged ? rtol * (1 + 1e-6) : 1000));
    if (kind < Trap::identity_rows || !solved.converged) continue;
    CHECK(relative_distance(solved.x, reference_solve(system)) < 300 * rtol);
  }
}

TEST_CASE("so does one under a preconditioner for several fields, in any units") {
  const auto methods = conjure::detail::Methods::kinds();
  const double rtol = is_double ? 1e-8 : 1e-4;
  int converged = 0;
  const int draws = is_emulated ? 9 : is_host ? 300 : 90;
  for (int seed = 0; seed < draws; ++seed) {
    Random random(seed);
    const Index side = 3 + random.below(is_emulated ? 2 : 10);
    const bool singular = random.below(3) == 0;  // and b is then inconsistent
    const EdgeSystem edges(side, singular);
    const Flow flow{.inertia = random.weight(), .wind = random.weight() * (seed % 2), .enclosed = singular};
    Coo a = seed % 3 == 0 ? staggered(side, flow) : seed % 3 == 1 ? reservoir(side) : edges.a;
    const auto unit = static_cast<Real>(std::pow(10.0, static_cast<double>(random.below(7) - 3)));
    const auto unit_of = [&](Index i) { return seed % 3 == 2 || 3 * i >= 2 * a.rows ? unit : 1; };
    for (std::size_t k = 0; k < a.values.size(); ++k)
      a.values[k] *= unit_of(a.row_indices[k]) * unit_of(a.column_indices[k]);
    const std::string flags =
        conjure::detail::text("-ksp_max_it 200 -ksp_rtol ", rtol, " -ksp_type ",
                              methods[at(random.below(std::ssize(methods)))].name, " -pc_type ",
                              seed % 3 == 0   ? "fieldsplit"
                              : seed % 3 == 1 ? "cpr -mat_block_size 2"
                                              : "ams");
    INFO("seed " << seed << ": " << flags);
    Solver solver{conjure::Options(flags)};
    solver.assemble(a);
    if (seed % 3 == 2) edges.give_gradient(solver);
    const Values b = random.vector<Real>(a.rows);
    Values x(b.size());
    const Result result = solver.solve(b, x);
    CHECK(result.converged == result.message.empty());
    CHECK(exact_relative_residual(a, b, x) <= (result.converged ? rtol * (1 + 1e-6) : 1000));
    if (!result.converged || singular) continue;
    ++converged;
    CHECK(relative_distance(x, reference_solve(LinearSystem<Real>{a, b})) < 3000 * rtol);
  }
  CHECK(converged >= draws / 5);
}

}  // namespace test
