// A warp on one thread of the CPU.
#pragma once

#include <array>
#include <conjure/space/launch.hpp>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#include <ucontext.h>

namespace test {

/// 32 coroutines that take turns: each runs until its next barrier. A switch is a system call, so there are
/// as few as can be.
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
    started_ = 0;
    finished_ = 0;
    swapcontext(&caller_, context_of_lane());
    for (const long passed : barriers_) {
      if (passed != barriers_[0] || finished_ < count)
        throw std::logic_error("some lanes wait at a barrier that others have left out");
    }
  }

  int lane() const { return lane_; }

  void sync() {
    ucontext_t* own = &contexts_[slot()];
    ++barriers_[slot()];
    lane_ = (lane_ + 1) % count;
    swapcontext(own, finished_ > 0 ? &caller_ : context_of_lane());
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

  ucontext_t* context_of_lane() {
    ucontext_t* own = &contexts_[slot()];
    if (lane_ < started_) return own;
    ++started_;
    getcontext(own);
    own->uc_stack = {stacks_.data() + lane_ * stack_bytes, 0, stack_bytes};
    makecontext(own, &Lanes::start, 0);
    return own;
  }

  /// Lanes that meet no barrier run one after the other on the first one's stack.
  static void start() {
    Lanes& lanes = get();
    do {
      (*lanes.body_)();
      ++lanes.finished_;
      ++lanes.lane_;
    } while (lanes.lane_ < count && lanes.lane_ >= lanes.started_);
    setcontext(lanes.lane_ < count ? lanes.context_of_lane() : &lanes.caller_);
  }

  std::vector<char> stacks_ = std::vector<char>(count * stack_bytes);
  std::array<ucontext_t, count> contexts_{};
  ucontext_t caller_{};
  std::array<long, count> barriers_{};  // that each lane has reached
  std::array<std::uint64_t, count> posted_[2]{};
  const std::function<void()>* body_ = nullptr;
  int lane_ = 0;
  int started_ = 0;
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
