// Every loop waits for its slowest thread, so one that shares its core with another process holds up all.
// This leaves out as many threads as the kernel has had no core for, and tries them again now and then. No
// result depends on the number of threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "conjure/core/support/host_memory.hpp"

namespace conjure::detail {

class Crowding {
  using Time = std::chrono::steady_clock::time_point;
  using Span = std::chrono::nanoseconds;

 public:
  /// One parallel loop. A few of them a second ask their threads how long they have waited.
  class Loop : Immovable {
   public:
    Loop(Crowding& crowding, int most)
        : crowding_(crowding),
          now_(std::chrono::steady_clock::now()),
          most_(most),
          asks_(crowding.is_due(now_)) {}

    ~Loop() {
      if (asks_) crowding_.decide(now_, most_, waiting_);
    }

    int threads() const { return greater(1, most_ - crowding_.left_out_.load(std::memory_order_relaxed)); }

    /// By each thread.
    void check_in() {
      if (asks_) waiting_ += percent_waited(now_);
    }

   private:
    Crowding& crowding_;
    Time now_;
    int most_;
    bool asks_;
    std::atomic<int> waiting_ = 0;
  };

 private:
  static constexpr Span period = std::chrono::milliseconds(10);
  static constexpr Span first_rest = 16 * period;

  /// Of the time since this thread was last asked, that for which it was ready and had no core.
  CONJURE_COLD static int percent_waited(Time now) {
    static thread_local Time asked;
    static thread_local Index waited = 0;
    const Index before = std::exchange(waited, read_number("/proc/thread-self/schedstat", "%*s %" SCNd64, 0));
    const Span since = now - std::exchange(asked, now);
    return static_cast<int>(lesser<Index>(100, 100 * (waited - before) / greater<Index>(since.count(), 1)));
  }

  bool is_due(Time now) {
    Time due = due_.load(std::memory_order_relaxed);
    return now >= due && due_.compare_exchange_strong(due, now + period);
  }

  /// `waiting` is in hundredths of a thread.
  CONJURE_COLD void decide(Time now, int most, int waiting) {
#ifdef _OPENMP
    if (omp_get_proc_bind() != omp_proc_bind_false)
      return;  // a thread could not move to the core that is freed
#endif
    const std::scoped_lock locked(lock_);
    const bool crowded = waiting >= 30;
    if (crowded && was_crowded_ && left_out_ < most - 1) {
      left_out_ = lesser(most - 1, left_out_ + greater(1, waiting / 100));
      rest_ = now - returned_ < rest_ ? std::min(4 * rest_, 32 * first_rest) : first_rest;
      changed_ = now;
      was_crowded_ = false;
      return;
    }
    was_crowded_ = crowded;
    if (crowded || left_out_ == 0 || now - changed_ < rest_) return;
    --left_out_;
    returned_ = now;
    changed_ = now - rest_ + 4 * period;  // the next follows soon, unless this one has no core
  }

  std::atomic<int> left_out_ = 0;
  std::atomic<Time> due_{};
  std::mutex lock_;  // for the rest
  bool was_crowded_ = false;
  Time changed_{};
  Time returned_{};  // when a thread last came back
  Span rest_ = first_rest;
};

}  // namespace conjure::detail
