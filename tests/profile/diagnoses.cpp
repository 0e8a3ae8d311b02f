// The parts of a profile that are pure functions, on made-up figures.
#include <conjure/profile/recording/progress_line.hpp>
#include <conjure/profile/reports/merge.hpp>
#include <conjure/profile/reports/text.hpp>
#include <sstream>

#include "support/catch.hpp"

namespace test::made_up {

using conjure::Index;
using conjure::detail::Record;
using conjure::detail::Records;
using conjure::detail::slot;
using conjure::detail::Stage;
using conjure::detail::Wait;

constexpr Index gigabyte = 1'000'000'000;

/// Two ranks of a node, each with a GPU or with four of eight cores.
Records healthy(bool gpus = true) {
  Records ranks(2);
  for (int r = 0; Record & own : ranks) {
    own.rank = r;
    own.processor = {r, 2, static_cast<std::uint64_t>(100 + r), 3e12};
    if (!gpus) own.processor = {-1, 0, 0, 0, 4, 8, 0xff};
    own.capacity = {80 * gigabyte, 70 * gigabyte};
    own.memory.peak = 9 * gigabyte;
    own.rows = 10'000'000;
    own.nonzeros = 70'000'000;
    own.method = "cg";
    own.preconditioner = "jacobi";
    own.solves = 2;
    own.iterations = 400;
    own.condition = 3000;
    own.lines = {{Stage::solve, "MatMult", 10, {8, 1, 1, 0}, 400, 1000}};
    ++r;
  }
  return ranks;
}

std::string names(const Records& ranks) {
  std::string all;
  for (const auto& found : diagnose(ranks)) {
    CHECK_FALSE(found.evidence.empty());
    CHECK_FALSE(found.remedy.empty());
    all += found.name;
  }
  return all;
}

TEST_CASE("a healthy run has no diagnosis") {
  CHECK(names(healthy()).empty());
  CHECK(names(healthy(false)).empty());
}

TEST_CASE("ranks that share a GPU, and a GPU that is idle, are diagnosed") {
  Records ranks = healthy();
  ranks[1].processor.identity = ranks[0].processor.identity;
  CHECK(names(ranks) == "shared_gpuidle_gpu");
  CHECK(profile_of(ranks).bandwidth == 3e12);
  ranks[1].node = 1;
  CHECK(names(ranks) == "idle_gpu");
  for (Record& own : ranks) own.nonzeros = 10'000'000;
  CHECK(names(ranks).empty());
}

TEST_CASE("a system that is too small for a GPU is diagnosed") {
  const bool gpus = GENERATE(true, false);
  Records ranks = healthy(gpus);
  for (Record& own : ranks) {
    own.rows = 50'000;
    own.nonzeros = 350'000;
  }
  CHECK(names(ranks) == (gpus ? "small_system" : ""));
  ranks.pop_back();
  CHECK(names(ranks).empty());
  ranks[0].rows = ranks[0].nonzeros = 1000;
  CHECK(names(ranks) == (gpus ? "small_system" : ""));
}

TEST_CASE("halos or reductions that dominate on every rank are diagnosed") {
  const Wait cause = GENERATE(Wait::halo, Wait::reduction);
  Records ranks = healthy();
  ranks[0].lines[0].waits[slot(cause)] = 6;
  CHECK(names(ranks).empty());
  ranks[1].lines[0].waits[slot(cause)] = 6;
  CHECK(names(ranks) == (cause == Wait::halo ? "halo" : "reductions"));
  for (Record& own : ranks) own.lines[0].name = conjure::detail::gather_line;
  CHECK(names(ranks).empty());
}

TEST_CASE("uneven rows are diagnosed") {
  Records ranks = healthy();
  ranks[1].nonzeros = 90'000'000;
  CHECK(names(ranks).empty());
  ranks[1].nonzeros = 200'000'000;
  CHECK(names(ranks) == "uneven_rows");
  CHECK_THAT(diagnose(ranks)[0].evidence, says("rank 1"));
}

TEST_CASE("transfers that cost more than the solve are diagnosed") {
  Records ranks = healthy();
  ranks[1].lines.push_back({Stage::solve, conjure::detail::upload_line, 6});
  CHECK(names(ranks).empty());
  ranks[1].lines.push_back({Stage::solve, conjure::detail::download_line, 6});
  CHECK(names(ranks) == "transfers");
}

TEST_CASE("more threads than cores are diagnosed") {
  Records ranks = healthy(false);
  ranks[1].processor.threads = 5;
  CHECK(names(ranks) == "too_many_threads");
  ranks[1].node = 1;
  CHECK(names(ranks).empty());
  ranks[1].processor.cores = 1;
  CHECK_THAT(diagnose(ranks).at(0).evidence, says("rank 1 runs 5 on 1"));
}

TEST_CASE("a forced format that moves far more bytes is diagnosed") {
  Records ranks = healthy();
  ranks[0].formats = {"csr", "ell", 880'000'000, 740'000'000};
  CHECK(names(ranks).empty());
  ranks[0].formats = {"csr", "dia", 880'000'000, 320'000'000};
  CHECK(names(ranks) == "forced_format");
  CHECK_THAT(diagnose(ranks)[0].evidence, says("880 MB") && says("320 MB as dia"));
}

TEST_CASE("managed arrays that overfill the device are diagnosed") {
  Records ranks = healthy();
  ranks[0].capacity.free = 0;
  CHECK(names(ranks).empty());
  ranks[0].managed_bytes = 50 * gigabyte;
  CHECK(names(ranks) == "managed_memory");
  ranks[0].capacity.free = 20 * gigabyte;
  CHECK(names(ranks).empty());
  ranks[0].managed_bytes = 75 * gigabyte;
  CHECK(names(ranks) == "managed_memory");
}

TEST_CASE("a high condition number is diagnosed where multigrid would pay") {
  Records ranks = healthy();
  ranks[0].condition = 1e6;
  CHECK(names(ranks).empty());
  ranks[0].iterations = 4000;
  CHECK(names(ranks) == "ill_conditioned");
  CHECK_THAT(diagnose(ranks)[0].remedy, says("-pc_type amg"));
  ranks[0].preconditioner = "amg";
  CHECK(names(ranks).empty());
}

TEST_CASE("records travel as bytes, and are merged over the ranks") {
  Records ranks = healthy();
  ranks[1].lines[0].seconds = 14;
  ranks[1].lines.push_back({Stage::setup, "PCSetUp", 2, {}, 1});
  conjure::detail::Packet packet;
  for (const Record& record : ranks) packet.put(record);
  const conjure::Profile profile = profile_of(conjure::detail::unpack_records(packet.bytes()));
  REQUIRE(profile.lines.size() == 4);
  CHECK(profile.lines[0].name == "PCSetUp");
  CHECK(profile.lines[0].least_seconds == 0);
  const conjure::Profile::Line& line = profile.lines[2];
  CHECK(std::vector{line.mean_seconds, line.least_seconds, line.most_seconds, line.wait_seconds} ==
        std::vector<double>{12, 10, 14, 2});
  CHECK(line.calls == 400);
  CHECK(line.bytes == 2000);
  CHECK_THAT(conjure::detail::profile_text(profile, 2),
             says("6000 GB/s") && says("Most") && !says("Messages"));
}

/// Like a GPU's, with a second between stamps.
struct QueuedClock final : conjure::detail::Clock {
  int stamps = 0;
  std::string ranges;

  bool queued() const override { return true; }
  void stamp() override { ++stamps; }
  std::vector<double> take(std::size_t count) override { return std::vector<double>(count, 1); }
  void push(const char* name) override { ranges.append(name) += '('; }
  void pop() override { ranges += ')'; }
};

TEST_CASE("a batch takes one stamp an operation, and what it queues in vain does not count") {
  auto owned = std::make_unique<QueuedClock>();
  const QueuedClock& clock = *owned;
  conjure::detail::Ledger ledger;
  conjure::detail::Timeline timeline(std::move(owned), ledger);
  timeline.enter(Stage::solve);
  timeline.begin_batch();
  Index last = 0;
  for (int k = 0; k < 3; ++k) {
    last = timeline.mark();
    timeline.enter({"A", 10});
    timeline.enqueuing();
    ledger.messages.add(5);
    timeline.leave();
  }
  CHECK(clock.stamps == 4);
  timeline.enqueuing();  // of work without a name
  CHECK(clock.stamps == 5);
  timeline.count(last, 0);
  timeline.end_batch();
  timeline.leave();
  CHECK(clock.ranges == "solve(A()A()A())");

  const auto& lines = timeline.lines();
  REQUIRE(lines.size() == 2);
  CHECK(lines[0].seconds == 3);
  CHECK(lines[0].traffic.messages.bytes == 5);
  CHECK(lines[1].seconds == 2);
  CHECK(lines[1].calls == 2);
  CHECK(lines[1].bytes == 20);
  CHECK(lines[1].traffic.messages.bytes == 10);
}

TEST_CASE("the progress line starts after a second, tells the time left, and is erased") {
  std::ostringstream out;
  {
    conjure::detail::ProgressLine line(out, 1e-8, 0, 100'000);
    for (int k = 0; k <= 256; ++k) {
      if (k == 128) CHECK(out.str().empty());
      line.advance(k, std::pow(0.1, k / 100.0), k / 128.0);
    }
  }
  const std::string shown = out.str();
  CHECK_THAT(shown, says("\riteration 256, residual 2.75e-03, about 5 s left\r   "));
  CHECK(std::count(shown.begin(), shown.end(), '\r') == 7);
  CHECK(shown.back() == '\r');
}

}  // namespace test::made_up
