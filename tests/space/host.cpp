#include <future>
#include <sstream>

#include "support/suite.hpp"

namespace test {

TEST_CASE("the number of threads does not change a bit") {
  Random random(1);
  const Coo a = random.shuffled(grid<Real>(301, 299, 0.5, [&](Index) { return random.weight(); }));
  const Values b = random.vector<Real>(a.rows);
  const conjure::Options options("-mat_type " + any_format());
  const auto answer = [&](int threads) {
    Solver solver(conjure::Host(threads), options);
    solver.assemble(a);
    Values x(b.size());
    CHECK(solver.solve(b, x).converged);
    return x;
  };
  CHECK((answer(1) == answer(3)));
}

TEST_CASE("threads whose solvers share a Host and their options get the answers of one") {
  const conjure::Host host(1);
  const conjure::Options options("-pc_type amg -log_view");
  const Coo a = grid<Real>(40, 30, 0.01);
  const Values b = Random(1).vector<Real>(a.rows);
  const auto answer = [&] {
    Values x(b.size());
    for (int round = 0; round < 20; ++round) {
      std::ostringstream unread;
      Solver solver(host, options);
      solver.set_output(unread);
      solver.assemble(a);
      solver.solve(b, x, {.use_guess = false});
    }
    return x;
  };
  auto other = std::async(std::launch::async, answer);
  const Values own = answer();
  CHECK((other.get() == own));
  CHECK(relative_residual(a, b, own) < 1e-8);
  CHECK(host.ledger().bytes() == 0);
}

TEST_CASE("-space chooses an AnySpace at run time") {
  conjure::Solver<Real, conjure::AnySpace> solver{
      conjure::Options(GENERATE(as<std::string>{}, "", "-space host"))};
  solver.set_stream(nullptr);
  solver.assemble(tridiagonal());
  Values x(3);
  CHECK(solver.solve(Values{1, 0, 1}, x).converged);
  check_close(x, {1, 1, 1});
  CHECK_THAT(solver.eigenpairs(x).eigenvalues[0], WithinRel(2 - std::sqrt(2.0), 1e-9));
  CHECK_THAT(solver.description(), says(solver.uses_gpu() ? "space: cuda" : "space: host"));
  CHECK_THROWS_WITH((conjure::Solver<Real, conjure::AnySpace>(conjure::Options("-space gpu"))),
                    says("auto, host, cuda"));
}

}  // namespace test
