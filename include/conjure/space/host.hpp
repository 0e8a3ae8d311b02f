#pragma once

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "conjure/core/accounting/ledger.hpp"
#include "conjure/core/accounting/processor.hpp"
#include "conjure/core/error.hpp"
#include "conjure/core/support/fork.hpp"
#include "conjure/core/support/host_memory.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/core/support/traps.hpp"
#include "conjure/space/execution_space.hpp"
#include "conjure/space/host/crowding.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure {
namespace detail {

/// Of this process. Under OMP_PROC_BIND or OMP_PLACES, OpenMP has bound this thread to just one of its
/// places.
inline cpu_set_t allowed_cores() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
#ifdef _OPENMP
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, ids.data());
    for (const int core : ids) CPU_SET(static_cast<std::size_t>(core), &cores);
  }
#endif
  return cores;
}

}  // namespace detail

/// The CPU's memory and cores. Results do not depend on the number of threads. Several threads of the
/// caller's may work in one Host at once, each with its own solver.
class Host {
 public:
  static constexpr bool is_gpu = false;
  static constexpr int lanes = 8;

  /// `threads` is the most that a loop uses; 0 takes OpenMP's default. Without OpenMP there is one, as in a
  /// child of fork.
  explicit Host(int threads = 0) : shared_(std::make_shared<State>()) {
    if (threads < 0) detail::fail("a Host cannot have ", threads, " threads");
#ifdef _OPENMP
    threads_ = threads > 0 ? threads : omp_get_max_threads();
#endif
  }

  int threads() const { return threads_; }
  void synchronize() const {}

  /// Work in equal spaces is ordered.
  bool operator==(const Host& /*other*/) const { return true; }

  // The rest models ExecutionSpace, for the library's use.

  std::string description() const {
    return detail::text("host, ", threads_, threads_ == 1 ? " thread" : " threads");
  }
  detail::Ledger& ledger() const { return shared_->ledger; }
  static bool holds(const void* /*pointer*/) { return true; }

  /// Each thread has its own, so that several can work in one Host at once.
  static void* mailbox() {
    alignas(16) static thread_local char box[detail::mailbox_bytes] = {};
    return box;
  }

  static void* outbox() { return mailbox(); }
  static bool is_managed(const void* /*pointer*/) { return false; }
  static std::unique_ptr<detail::Clock> clock() { return std::make_unique<detail::HostClock>(); }
  detail::Capacity capacity() const { return {detail::installed_host_bytes(), shared_->free_bytes()}; }

  CONJURE_COLD detail::Processor processor() const {
    detail::Processor about;
    const cpu_set_t allowed = detail::allowed_cores();
    for (std::size_t core = 0; core < about.core_set.size(); ++core)
      about.core_set[core] = CPU_ISSET(core, &allowed) != 0;
    about.threads = threads_;
    about.cores = static_cast<int>(about.core_set.count());
    return about;
  }

  CONJURE_OUT_OF_LINE std::shared_ptr<void> allocate(Index bytes) const {
    if (bytes == 0) return {};
    const bool large = bytes >= 2 * huge_page;
    const bool in_arena = large && arena().is_open();  // malloc reuses small arrays by itself
    // Huge pages would put element i of every vector into the same cache set; a varying start spreads them.
    const Index skew = large ? shared_->large_allocations++ % 16 * (4096 + 192) : 0;
    void* block = in_arena ? arena().take(bytes + skew) : shared_->get(bytes + skew);
    if (block == nullptr) {
      detail::fail("out of host memory: ", bytes, " bytes needed, ", shared_->free_bytes(), " bytes free",
                   detail::address_limit_note());
    }
    return {static_cast<char*>(block) + skew,
            [shared = shared_, block, skew, in_arena, entry = ledger().allocated(bytes)](void* /*start*/) {
              in_arena ? shared->arena.give_back(block, entry.bytes + skew) : std::free(block);
              shared->ledger.released(entry);
            }};
  }

  detail::Arena& arena() const { return shared_->arena; }

  CONJURE_OUT_OF_LINE void copy(void* to, const void* from, Index bytes) const {
    in_blocks(bytes, [=](Index at, std::size_t size) {
      std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, size);
    });
  }
  void upload(void* to, const void* from, Index bytes) const { copy(to, from, bytes); }
  void download(void* to, const void* from, Index bytes) const { copy(to, from, bytes); }

  CONJURE_OUT_OF_LINE void fill_bytes(void* to, int byte, Index bytes) const {
    in_blocks(bytes,
              [=](Index at, std::size_t size) { std::memset(static_cast<char*>(to) + at, byte, size); });
  }

  template <class Body>
  void for_each(Index n, const Body& body) const {
    share(n, 16 * n, body);
  }

  template <class Loop, class Phase, class State>
  void run(const Loop& loop, Phase phase, State* state) const {
    const detail::HeldTraps held;
    if (!detail::begin_phase(phase, state)) return;
    const Index strips = loop.strips();
    const Index parts = detail::lesser(strips, max_parts);
    detail::SumsOf<Phase> partial[max_parts];
    share(parts, loop.work(), [&](Index part) {
      detail::SumsOf<Phase> sums{};
      for (Index s = strips * part / parts; s < strips * (part + 1) / parts; ++s) loop.strip(s, phase, sums);
      partial[part] = sums;
    });
    detail::SumsOf<Phase> totals{};
    for (Index part = 0; part < parts; ++part) totals += partial[part];
    detail::end_phase(phase, state, totals);
  }

  static void scan(Index* counts, Index n) { std::exclusive_scan(counts, counts + n, counts, Index{0}); }

  /// A stable radix sort, least significant digit first.
  void sort(std::uint64_t* keys, std::uint32_t* items, Index n, int key_bits) const {
    constexpr int digit_bits = 10;
    constexpr Index digits = Index{1} << digit_bits;
    const auto memory = allocate(12 * n);
    std::uint64_t* key[2] = {keys, static_cast<std::uint64_t*>(memory.get())};
    std::uint32_t* item[2] = {items, reinterpret_cast<std::uint32_t*>(key[1] + n)};
    const Index parts = threads_for(n);
    std::vector<Index> counts(static_cast<std::size_t>(digits * parts));
    for (int shift = 0; shift < key_bits; shift += digit_bits) {
      const auto each_key = [&](auto visit) {
        share(parts, n, [&](Index part) {
          Index* part_counts = counts.data() + part * digits;
          for (Index i = n * part / parts, end = n * (part + 1) / parts; i < end; ++i) {
            visit(i, part_counts[key[0][i] >> shift & (digits - 1)]);
          }
        });
      };
      counts.assign(counts.size(), 0);
      each_key([](Index /*i*/, Index& count) { ++count; });
      Index sum = 0;
      for (Index digit = 0; digit < digits; ++digit) {
        for (Index part = 0; part < parts; ++part)
          sum += std::exchange(counts[static_cast<std::size_t>(part * digits + digit)], sum);
      }
      each_key([&](Index i, Index& place) {
        key[1][place] = key[0][i];
        item[1][place++] = item[0][i];
      });
      std::swap(key[0], key[1]);
      std::swap(item[0], item[1]);
    }
    if (key[0] == keys) return;
    copy(keys, key[0], 8 * n);
    copy(items, item[0], 4 * n);
  }

 private:
  struct State {
    detail::Ledger ledger;
    std::atomic<Index> large_allocations = 0;
    detail::Crowding crowding;
    detail::Arena arena{[this](Index bytes) { return get(bytes); }, [](void* block) { std::free(block); }};

    /// Linux grants more than it has and kills the process later, so ask first.
    CONJURE_COLD Index free_bytes() const {
      return detail::lesser(detail::available_host_bytes(), detail::installed_host_bytes() - ledger.bytes());
    }

    /// Null if there is no room.
    CONJURE_OUT_OF_LINE void* get(Index bytes) const {
      if (bytes >= 16 * huge_page && bytes > free_bytes()) return nullptr;
      const Index alignment = bytes >= 2 * huge_page ? huge_page : 64;
      const auto size = static_cast<std::size_t>(detail::divide_up(bytes, alignment) * alignment);
      void* block = std::aligned_alloc(static_cast<std::size_t>(alignment), size);
#ifdef MADV_HUGEPAGE
      if (block != nullptr && alignment == huge_page) madvise(block, size, MADV_HUGEPAGE);
#endif
      return block;
    }
  };

  static constexpr Index huge_page = Index{1} << 21;
  static constexpr Index max_parts = 960;  // divisible by most core counts

  /// A thread must have enough to do to pay for waking it.
  int threads_for(Index work) const {
    constexpr Index work_per_thread = 24'000;
    return static_cast<int>(
        detail::greater<Index>(1, detail::lesser<Index>(threads_, work / work_per_thread)));
  }

  template <class Body>
  void share(Index n, Index work, const Body& body) const {
    share_ranges(n, work, &body, [](const void* erased, Index first, Index last) {
      for (Index i = first; i < last; ++i) (*static_cast<const Body*>(erased))(i);
    });
  }

  /// The one parallel region. Each thread gets the same part of every loop, and so finds it in its cache.
  CONJURE_OUT_OF_LINE void share_ranges(Index n, Index work, const void* body,
                                        void (*call)(const void*, Index, Index)) const {
    const detail::HeldTraps held;
    // All threads or one: OpenMP runtimes end and start threads when the size of the team changes.
    if (threads_for(work) * 4 < threads_ || threads_for(work) == 1 || detail::is_forked())
      return call(body, 0, n);
    detail::Crowding::Loop loop(shared_->crowding, threads_);
    const int team = loop.threads();
    const detail::HeldTraps::Paused paused;
    CONJURE_OMP(omp parallel for schedule(static) num_threads(team) if (team > 1))
    for (Index t = 0; t < team; ++t) {
      const detail::HeldTraps in_thread;
      loop.check_in();
      call(body, n * t / team, n * (t + 1) / team);
    }
  }

  template <class Body>
  void in_blocks(Index bytes, const Body& body) const {
    constexpr Index block = Index{1} << 18;
    share(detail::divide_up(bytes, block), bytes / 8, [&](Index b) {
      body(b * block, static_cast<std::size_t>(detail::lesser(block, bytes - b * block)));
    });
  }

  detail::Shared<State> shared_;
  int threads_ = 1;
};

}  // namespace conjure
