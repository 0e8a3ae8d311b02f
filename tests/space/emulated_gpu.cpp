#include "support/suite.hpp"

namespace test {

TEST_CASE("an emulated graph keeps its arguments, so that freed memory shows") {
  const Space space;
  Vector from(space, 4, 1);
  Vector to(space, 4);
  const auto graph = space.record([&] { space.copy(to.data(), from.data(), 4 * sizeof(Real)); });
  CHECK(to.to_host()[0] == 0);
  graph();
  CHECK(to.to_host()[0] == 1);
  from = Vector(space, 4, 2);
  const Vector next(space, 4, 3);
  graph();
  CHECK(std::isnan(to.to_host()[0]));
  CHECK_THROWS_WITH(space.record([&] { to.to_host(); }), says("a graph cannot hold"));
}

}  // namespace test
