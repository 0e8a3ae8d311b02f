// A warp on one thread of the CPU.
#pragma once

#include <array>
#include <conjure/space/loops/launch.hpp>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#include <ucontext.h>

namespace test {

/// 32 coroutines that take turns: each runs until its next barrier. Only their start is a system call.
class Lanes {
 public:
  static constexpr int count = conjure::detail::warp_lanes;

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

  /// What every lane passed.
  std::array<std::uint64_t, count> exchange(std::uint64_t own) {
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
    std::uint64_t word = 0;
    std::memcpy(&word, &value, sizeof value);
    std::memcpy(&value, &Lanes::get().exchange(word).at(static_cast<std::size_t>(from)), sizeof value);
    return value;
  }

  template <class T>
  T* scratch() const {
    return static_cast<T*>(shared);
  }
};

}  // namespace test
