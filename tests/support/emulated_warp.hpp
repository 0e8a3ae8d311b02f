// The warps of a tile on one thread of the CPU.
#pragma once

#include <array>
#include <conjure/space/loops/launch.hpp>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#include <ucontext.h>

namespace test {

inline constexpr int warp_lanes = conjure::detail::warp_lanes;

/// Coroutines that take turns: each runs until its next barrier. Only their start is a system call.
template <int Warps>
class Lanes {
 public:
  static constexpr int count = Warps * warp_lanes;

  static Lanes& get() {
    static Lanes lanes;
    return lanes;
  }

  void run(const std::function<void()>& body) {
    body_ = &body;
    barriers_.fill(0);
    lane_ = 0;
    finished_ = 0;
    pass_on(caller_, places_[0]);
    for (const long passed : barriers_) {
      if (passed == barriers_[0] && finished_ == count) continue;
      start_all();
      throw std::logic_error("some lanes wait at a barrier that others have left out");
    }
  }

  int lane() const { return lane_; }

  void sync() {
    Place& own = places_[slot()];
    ++barriers_[slot()];
    lane_ = (lane_ + 1) % count;
    pass_on(own, finished_ > 0 ? caller_ : places_[slot()]);
  }

  /// What every lane passed, until the next barrier.
  const std::array<std::uint64_t, count>& exchange(std::uint64_t own) {
    auto& posted = posted_[barriers_[slot()] % 2];
    posted[slot()] = own;
    sync();
    return posted;
  }

 private:
  static constexpr std::ptrdiff_t stack_bytes = 1 << 16;

  std::size_t slot() const { return static_cast<std::size_t>(lane_); }

  /// Where a coroutine goes on.
  struct Place {
    void* words[5];
  };

  Lanes() { start_all(); }

  [[noreturn, gnu::noinline]] static void jump(Place& to) { __builtin_longjmp(to.words, 1); }

  [[gnu::noinline]] static void pass_on(Place& from, Place& to) {
    if (__builtin_setjmp(from.words) == 0) jump(to);
  }

  /// Each waits at the top of its loop.
  void start_all() {
    starting() = this;
    for (lane_ = 0; lane_ < count; ++lane_) start_lane();
  }

  [[gnu::noinline]] void start_lane() {
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {stacks_.data() + lane_ * stack_bytes, 0, stack_bytes};
    makecontext(&context, &Lanes::serve, 0);
    if (__builtin_setjmp(caller_.words) == 0) setcontext(&context);
  }

  static Lanes*& starting() {
    static Lanes* lanes = nullptr;
    return lanes;
  }

  [[noreturn]] static void serve() {
    Lanes& lanes = *starting();
    Place& own = lanes.places_[lanes.slot()];
    pass_on(own, lanes.caller_);
    for (;;) {
      (*lanes.body_)();
      ++lanes.finished_;
      ++lanes.lane_;
      pass_on(own, lanes.lane_ < count ? lanes.places_[lanes.slot()] : lanes.caller_);
    }
  }

  std::vector<char> stacks_ = std::vector<char>(count * stack_bytes);
  std::array<Place, count> places_{};
  Place caller_{};
  std::array<long, count> barriers_{};  // that each lane has reached
  std::array<std::uint64_t, count> posted_[2]{};
  const std::function<void()>* body_ = nullptr;
  int lane_ = 0;
  int finished_ = 0;
};

/// One of so many, which all pass each barrier together.
template <int Warps>
struct EmulatedWarp {
  void* shared;

  static int lane() { return Lanes<Warps>::get().lane() % warp_lanes; }
  static int number() { return Lanes<Warps>::get().lane() / warp_lanes; }
  static void sync() { Lanes<Warps>::get().sync(); }
  static void meet() { sync(); }

  static unsigned ballot(bool vote) {
    unsigned mask = 0;
    const std::uint64_t* votes = exchange(vote ? 1 : 0);
    for (unsigned l = 0; l < warp_lanes; ++l) mask |= votes[l] != 0 ? 1U << l : 0U;
    return mask;
  }

  template <class T>
  static T shuffle(T value, int from) {
    std::uint64_t word = 0;
    std::memcpy(&word, &value, sizeof value);
    if (from < 0 || from >= warp_lanes) throw std::out_of_range("there is no such lane");
    std::memcpy(&value, exchange(word) + from, sizeof value);
    return value;
  }

  template <class T>
  T* scratch() const {
    return static_cast<T*>(shared);
  }

  static const std::uint64_t* exchange(std::uint64_t own) {
    const auto& posted = Lanes<Warps>::get().exchange(own);
    return &posted[static_cast<std::size_t>(number()) * warp_lanes];
  }
};

}  // namespace test
