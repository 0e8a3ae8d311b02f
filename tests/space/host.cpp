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

}  // namespace test
