#include "support/suite.hpp"

namespace test {

TEST_CASE("a vector is filled, copied and read back") {
  const Space space;
  CHECK(Vector(space, 3).to_host() == Values{0, 0, 0});
  CHECK(Vector(space, 2, 1.5).to_host() == Values{1.5, 1.5});
  CHECK(Vector(space, 0).to_host().empty());
  Vector v(space, Values{1, 2, 3});
  const Vector copy(space, v);
  v.assign(Values{4, 5, 6});
  CHECK(copy.to_host() == Values{1, 2, 3});
  CHECK(v.to_host() == Values{4, 5, 6});
  CHECK_THROWS_WITH(v.assign(Values{1}), says("1 elements to a vector of 3"));
  CHECK_THROWS_WITH(Vector(space, Index{1} << 31), says("limit"));
}

TEST_CASE("memory is accounted for, and too much is refused with the bytes") {
  const Space space;
  {
    const Vector v(space, 1000);
    CHECK(space.ledger().bytes() == 1000 * Index{sizeof(Real)});
  }
  CHECK(space.ledger().bytes() == 0);
  CHECK_THROWS_WITH(space.allocate(Index{1} << 50),
                    says("1125899906842624 bytes needed") && says("bytes free"));
}

TEST_CASE("the sort is stable and the scan is exclusive") {
  namespace detail = conjure::detail;
  const Space space;
  const Index n = GENERATE(1, 33, 100'003);
  Random random(1);
  std::vector<std::uint64_t> keys(at(n));
  for (auto& key : keys) key = static_cast<std::uint64_t>(random.below(700) << 23);
  std::vector<std::uint32_t> expected(at(n));
  std::iota(expected.begin(), expected.end(), 0U);
  const auto own_keys = detail::copy_of(space, keys);
  const auto items = detail::copy_of(space, expected);
  space.sort(own_keys.data(), items.data(), n, 33);
  std::stable_sort(expected.begin(), expected.end(), [&](auto i, auto j) { return keys[i] < keys[j]; });
  CHECK((detail::fetch(space, items.data(), n) == expected));
  CHECK(detail::last_of(space, detail::offsets_of(space, n, detail::Itself{})) == n * (n - 1) / 2);
}

TEST_CASE("a zero of either sign is the smallest size") {
  using conjure::detail::descending;
  CHECK(descending(-0.0) == descending(0.0));
  CHECK(descending(1e-300) < descending(-0.0));
}

TEST_CASE("a norm neither overflows nor underflows") {
  namespace detail = conjure::detail;
  const Space space;
  const Real size =
      GENERATE(std::numeric_limits<Real>::min(), Real{1}, std::numeric_limits<Real>::max() / 64);
  const Vector v(space, 400, size);
  const detail::Team<Space> team{space, 400};
  CHECK_THAT(detail::norm(team, v.data()), WithinRel(20.0 * size, 1e-14));
}

}  // namespace test
