// The new parts work by their flags, with the library's and with each other.
#include "support/suite.hpp"

namespace test {
namespace {

struct Run {
  Index iterations;
  std::string view;
};

/// Solves twice, the second time with new values, and checks the error.
Run run(const std::string& flags) {
  const Coo a = grid<Real>(24, 24, 1);
  const Values x = Random(1).vector<Real>(a.rows);
  const Values b = product(Csr(Space(), a), x);
  const conjure::Options options("-ksp_type cg -ksp_rtol 1e-10 -ksp_initial_guess_nonzero false " + flags);
  Solver solver(options);
  CHECK(options.unused().empty());
  solver.assemble(multiple_of(a, 1.2));
  Values got(b.size());
  solver.set_up();
  CHECK(solver.solve(b, got).converged);
  solver.update_values(a.values);
  const Result result = solver.solve(b, got);
  check_close(got, x, 1e-7);
  return {result.iterations, solver.description()};
}

}  // namespace

TEST_CASE("a smoother is one file and one row") {
  const Run done = run("-pc_type amg -pc_amg_smoother richardson");
  CHECK_THAT(done.view, says(", richardson, scalar coarsening"));
  CHECK(done.iterations <= 25);
}

TEST_CASE("a coarsening is one file and one row, and need not store P") {
  const Run done = run("-pc_type amg -pc_amg_coarsening pairs");
  CHECK_THAT(done.view, says("pairs coarsening") && says("level 1: 288 rows") && says("level 3: 72 rows") &&
                            !says("plain aggregation"));
  CHECK(2 * done.iterations < run("-pc_type jacobi").iterations);
}

TEST_CASE("a preconditioner that makes another is one file and one row") {
  const std::string inner = "-inner_pc_type amg -inner_pc_amg_smoother richardson";
  const Run done = run("-pc_type twice " + inner);
  CHECK_THAT(done.view, says("twice amg") && says("richardson") && !says("newly built"));
  CHECK(done.iterations < run("-pc_type amg -pc_amg_smoother richardson").iterations);
  CHECK_THAT(run("-pc_type twice -inner_pc_type twice -inner_inner_pc_type icc").view,
             says("twice twice icc"));
  CHECK_THROWS_WITH(run("-pc_type twice -inner_pc_type amg -inner_pc_amg_cycle x"),
                    says("-inner_pc_amg_cycle cannot be 'x'"));
  CHECK_THROWS_WITH(run("-pc_type twice -inner_pc_type auto"), says("not inside another"));
}

TEST_CASE("the help lists the new parts") {
  CHECK_THAT(conjure::detail::PreconditionerChoice::help("-pc_type"),
             says("auto|twice|") && says("-inner_pc_type") && says("|richardson|") && says("|pairs|"));
}

}  // namespace test
