// Multigrid on nonsymmetric matrices.
#include "support/elliptic.hpp"
#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

constexpr Index flow_side = is_emulated ? 14 : 128;

/// Returns the description.
std::string check_flow(const Coo& a, Index most, const std::string& flags = "") {
  const Values b = seeded_load(a);
  Solver solver{jacobi_cg("-ksp_type fgmres -pc_type amg " + flags)};
  solver.assemble(a);
  Values x(b.size());
  const Result result = solver.solve(b, x);
  INFO(solver.description());
  CHECK(result.iterations <= most);
  CHECK(relative_residual(a, b, x) <= (is_double ? 1.01e-8 : 1.01e-5));
  return solver.description();
}

}  // namespace

TEST_CASE("multigrid solves transport in a closed swirl, at any Péclet number and in any order") {
  const Coo a = swirl<Real>(flow_side, GENERATE(1, 1e2, 1e4));
  CHECK_THAT(check_flow(a, 40), says("for a nonsymmetric matrix"));
  if (is_emulated) return;
  check_flow(renumbered(a, shuffled_nodes(a.rows, 1)), 40, "-pc_amg_renumber always");
  check_flow(a, 40, "-pc_amg_smoother sor -pc_amg_cycle w");
}

TEST_CASE("the scale of each row does not matter to multigrid") {
  const auto layers = [](Index i, Index /*offset*/) { return i / flow_side / 5 % 2 == 0 ? 1 : 100; };
  check_flow(with_scaled_rows(diffusion<Real>(flow_side, layers)), 30);
  check_flow(with_scaled_rows(swirl<Real>(flow_side, 1e3)), 30);
}

TEST_CASE("aggregates of blocks are smoothed only where all waves are damped alike") {
  const Index side = is_emulated ? 9 : 80;
  CHECK_THAT(check_flow(sound<Real>(side, true), 35, "-mat_block_size 3"), says("sor by blocks of 3"));
  CHECK_THAT(check_flow(sound<Real>(side, false), 50, "-mat_block_size 3"), says("plain aggregation"));
  check_flow(with_scaled_rows(sound<Real>(side, true)), 35, "-mat_block_size 3");
}

TEST_CASE("multigrid follows values that lose their symmetry") {
  Solver solver{jacobi_cg("-ksp_type gmres -pc_type amg -ksp_initial_guess_nonzero false")};
  solver.assemble(swirl<Real>(flow_side, 0));
  for (const double peclet : {0.0, 1e4, 2e4}) {
    const Coo a = swirl<Real>(flow_side, peclet);
    solver.update_values(a.values);
    Values x(at(a.rows));
    const Result result = solver.solve(seeded_load(a), x);
    CHECK(result.converged);
    CHECK(result.iterations <= 30);
    CHECK((solver.description().find("nonsymmetric") != std::string::npos) == (peclet > 0));
  }
}

}  // namespace test
