// A space that runs the GPU's kernels on the CPU, a warp at a time, so that machines without a GPU test their
// arithmetic and indexing. It cannot show races, fences or graphs.
#pragma once

#include <array>
#include <conjure/space/host.hpp>
#include <functional>
#include <vector>

#include <ucontext.h>

namespace test {

/// 32 coroutines that take turns: each runs until its next barrier.
class Lanes {
 public:
  static constexpr int count = conjure::detail::warp_lanes;

  static Lanes& get() {
    static Lanes lanes;
    return lanes;
  }

  void run(const std::function<void()>& body) {
    body_ = &body;
    for (lane_ = 0; lane_ < count; ++lane_) {
      ucontext_t& own = contexts_[static_cast<std::size_t>(lane_)];
      getcontext(&own);
      own.uc_stack = {stacks_.data() + lane_ * stack_bytes, 0, stack_bytes};
      own.uc_link = &scheduler_;
      makecontext(&own, &Lanes::start, 0);
    }
    for (finished_ = 0; finished_ < count;) {
      if (finished_ > 0) throw std::logic_error("some lanes wait at a barrier that others have left out");
      for (lane_ = 0; lane_ < count; ++lane_)
        swapcontext(&scheduler_, &contexts_[static_cast<std::size_t>(lane_)]);
    }
  }

  int lane() const { return lane_; }
  void sync() { swapcontext(&contexts_[static_cast<std::size_t>(lane_)], &scheduler_); }

  /// What every lane passed.
  std::array<double, count> exchange(double own) {
    posted_[static_cast<std::size_t>(lane_)] = own;
    sync();
    const auto all = posted_;
    sync();
    return all;
  }

 private:
  static constexpr std::ptrdiff_t stack_bytes = 1 << 16;

  static void start() {
    (*get().body_)();
    ++get().finished_;
  }

  std::vector<char> stacks_ = std::vector<char>(count * stack_bytes);
  std::array<ucontext_t, count> contexts_{};
  ucontext_t scheduler_{};
  std::array<double, count> posted_{};
  const std::function<void()>* body_ = nullptr;
  int lane_ = 0;
  int finished_ = 0;
};

struct EmulatedWarp {
  void* shared;

  static int lane() { return Lanes::get().lane(); }
  static void sync() { Lanes::get().sync(); }

  static unsigned ballot(bool vote) {
    unsigned mask = 0;
    const auto votes = Lanes::get().exchange(vote ? 1 : 0);
    for (unsigned l = 0; l < votes.size(); ++l) mask |= votes[l] != 0 ? 1U << l : 0U;
    return mask;
  }

  template <class T>
  static T shuffle(T value, int from) {
    return static_cast<T>(Lanes::get().exchange(value).at(static_cast<std::size_t>(from)));
  }

  template <class T>
  T* scratch() const {
    return static_cast<T*>(shared);
  }
};

class EmulatedGpu : public conjure::Host {
 public:
  static constexpr int lanes = Lanes::count;

  /// `cache_bytes` decides which systems get the persistent driver.
  explicit EmulatedGpu(conjure::Index cache_bytes = 20'000) : Host(1), cache_bytes_(cache_bytes) {}

  /// Fresh memory is NaN, so that reading it shows.
  std::shared_ptr<void> allocate(conjure::Index bytes) const {
    auto memory = Host::allocate(bytes);
    fill_bytes(memory.get(), 0xff, bytes);
    return memory;
  }

  template <class Loop, class Phase, class State>
  bool run(const Loop& loop, Phase phase, State* state) const {
    using namespace conjure::detail;
    if (!begin_phase(phase, state)) return false;
    std::vector<double> scratch(scratch_bytes<Loop> / sizeof(double));
    SumsOf<Phase> sums{};
    Lanes::get().run([&] {
      for (conjure::Index t = 0; t < loop.tiles(); ++t) {
        loop.tile(EmulatedWarp{scratch.data()}, sweeps_backward(phase) ? loop.tiles() - 1 - t : t, phase,
                  sums);
      }
    });
    end_phase(phase, state, sums);
    return true;
  }

  bool fits_in_cache(conjure::Index bytes) const { return bytes <= cache_bytes_; }

  template <class State, class... Sweeps>
  void run_resident(State* state, int iterations, const Sweeps&... sweeps) const {
    while (iterations-- > 0 && (run(sweeps.loop, sweeps.phase, state) && ...)) {
    }
  }

  static std::function<void()> record(const std::function<void()>& work) { return work; }
  static void rehearse(const std::function<void()>& /*work*/) {}

 private:
  conjure::Index cache_bytes_;
};

}  // namespace test
