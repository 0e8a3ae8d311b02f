#include <conjure/comm/placement/device_map.hpp>
#include <numeric>

#include "support/catch.hpp"

namespace test {
namespace {

using conjure::detail::RankDevices;

/// Every rank sees all GPUs.
std::vector<RankDevices> node_of(std::size_t ranks, std::size_t gpus) {
  std::vector<std::uint64_t> all(gpus);
  std::iota(all.begin(), all.end(), 100);
  return std::vector<RankDevices>(ranks, {all});
}

/// Each rank's device, then each rank's solver, as digits.
std::string mapped(const std::vector<RankDevices>& ranks, std::optional<conjure::Index> solvers = {}) {
  std::string devices;
  std::string served_by;
  for (const auto& placed : conjure::detail::map_devices(ranks, solvers)) {
    devices += std::to_string(placed.device);
    served_by += std::to_string(placed.solver);
  }
  return conjure::detail::text(devices, " ", served_by);
}

}  // namespace

TEST_CASE("ranks are spread evenly over the GPUs, with a solver for each") {
  CHECK(mapped(node_of(8, 2)) == "00001111 00004444");
  CHECK(mapped(node_of(5, 2)) == "00011 00033");
  CHECK(mapped(node_of(2, 8)) == "04 01");
  CHECK(mapped(node_of(3, 1)) == "000 000");
  const auto summit = conjure::detail::map_devices(node_of(42, 6), {});
  for (int r = 0; r < 42; ++r)
    CHECK(summit[static_cast<std::size_t>(r)] == conjure::detail::Placement{r / 7, r / 7 * 7});
}

TEST_CASE("GPUs are told apart by identity, whatever a launcher shows each rank") {
  CHECK(mapped({{{7}}, {{7}}, {{9}}, {{9}}}) == "0000 0022");
  CHECK(mapped({{{7}}, {{9}}, {{7}}, {{9}}}) == "0000 0101");
  CHECK(mapped({{{7, 9}}, {{9, 7}}}) == "00 01");
  CHECK(mapped({{{1, 2}}, {{1, 2}}, {{3, 4}}, {{3, 4}}}) == "0101 0123");
}

TEST_CASE("the user's device is never overridden") {
  auto ranks = node_of(4, 4);
  for (auto& rank : ranks) rank.chosen = 3;
  CHECK(mapped(ranks) == "3333 0000");
  ranks[1].chosen = 0;
  CHECK(mapped(ranks) == "3033 0100");
  ranks[2].chosen = 4;
  CHECK_THROWS_WITH(mapped(ranks), says("device 4, but sees 4"));
  CHECK_THROWS_WITH(mapped(node_of(1, 0)), says("sees no CUDA device"));
}

TEST_CASE("a context that all ranks have on the first GPU is no choice, unless their arrays may be there") {
  auto ranks = node_of(4, 2);
  for (auto& rank : ranks) rank = {rank.visible, 0, true};
  CHECK(mapped(ranks) == "0011 0022");
  CHECK(mapped(ranks, 4) == "0000 0123");
  CHECK(mapped({ranks.front()}) == "0 0");
  ranks[3].chosen = 1;
  CHECK(mapped(ranks) == "0001 0003");
  for (auto& rank : ranks) rank = {rank.visible, 0, false};
  CHECK(mapped(ranks) == "0000 0000");
}

TEST_CASE("solvers on parts of a job take different GPUs, and each as many as it can") {
  const auto devices = [](const std::vector<int>& part, int job_ranks) {
    auto ranks = node_of(part.size(), 4);
    for (std::size_t r = 0; r < part.size(); ++r) ranks[r].job = {part[r], job_ranks};
    return mapped(ranks).substr(0, part.size());
  };
  CHECK(devices({2}, 4) == "2");
  CHECK(devices({0, 1}, 4) + devices({2, 3}, 4) == "0123");
  CHECK(devices({0, 2}, 4) + devices({1, 3}, 4) == "0213");
  CHECK(devices({6, 7}, 8) == "30");
  CHECK(devices({0, 1, 2, 3}, 16) == "0123");
}

TEST_CASE("a node has as many solvers as were asked for, on any layout") {
  CHECK(mapped(node_of(8, 2), 4) == "00001111 00224466");
  CHECK(mapped(node_of(8, 4), 2) == "00112233 00004444");
  for (std::size_t ranks = 1; ranks <= 13; ++ranks) {
    for (std::size_t gpus = 1; gpus <= 7; ++gpus) {
      for (conjure::Index wanted = 1; wanted <= 14; ++wanted) {
        const auto placed = conjure::detail::map_devices(node_of(ranks, gpus), wanted);
        conjure::Index solvers = 0;
        bool sound = true;
        for (int r = 0; const auto& own : placed) {
          sound =
              sound && own.solver <= r && placed[static_cast<std::size_t>(own.solver)].solver == own.solver;
          solvers += own.solver == r++ ? 1 : 0;
        }
        CHECK((sound && solvers == std::min(wanted, std::ssize(placed))));
      }
    }
  }
}

}  // namespace test
