#include <conjure/space/memory/arena.hpp>
#include <map>
#include <vector>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace test {
namespace {

/// Hands out addresses, which nobody reads.
struct Driver {
  static constexpr Index megabyte = Index{1} << 20;
  Index limit = Index{1} << 40;
  std::map<void*, Index> blocks;
  Index bytes = 0;
  Index calls = 0;

  conjure::detail::Arena arena{[this](Index size) -> void* {
                                 if (bytes + size > limit) return nullptr;
                                 ++calls;
                                 bytes += size;
                                 return blocks.emplace(operator new(at(size)), size).first->first;
                               },
                               [this](void* block) {
                                 bytes -= blocks.extract(block).mapped();
                                 operator delete(block);
                               }};
};

}  // namespace

TEST_CASE("an arena's arrays never overlap, and all its memory goes back") {
  Random random(GENERATE(1, 2, 3));
  Driver driver;
  std::map<char*, Index> held;
  driver.arena.open();
  for (int step = 0; step < 2000; ++step) {
    if (held.size() > at(random.below(40))) {
      const auto leaving = held.extract(std::next(held.begin(), random.below(std::ssize(held))));
      driver.arena.give_back(leaving.key(), leaving.mapped());
      continue;
    }
    const Index size = 1 + random.below(Index{1} << random.below(27));
    const auto [own, is_new] = held.emplace(static_cast<char*>(driver.arena.take(size)), size);
    REQUIRE(is_new);
    if (own != held.begin()) REQUIRE(std::prev(own)->first + std::prev(own)->second <= own->first);
    if (std::next(own) != held.end()) REQUIRE(own->first + size <= std::next(own)->first);
    const auto block = std::prev(driver.blocks.upper_bound(own->first));
    REQUIRE(own->first + size <= static_cast<char*>(block->first) + block->second);
  }
  CHECK(driver.calls < 100);
  driver.arena.close();
  for (const auto& [memory, size] : held) driver.arena.give_back(memory, size);
  CHECK(driver.bytes == 0);
}

TEST_CASE("an arena gives up what it has kept before it runs out of memory") {
  Driver driver;
  driver.limit = 20 * Driver::megabyte;
  driver.arena.open();
  driver.arena.give_back(driver.arena.take(3 * Driver::megabyte), 3 * Driver::megabyte);
  void* all = driver.arena.take(driver.limit);
  CHECK(all != nullptr);
  CHECK(driver.arena.take(1) == nullptr);
  driver.arena.give_back(all, driver.limit);
  driver.arena.close();
  CHECK(driver.bytes == 0);
}

}  // namespace test
