// What a space tells a profile about itself.
#pragma once

#include <bitset>
#include <chrono>
#include <vector>

#include "conjure/core/types.hpp"

namespace conjure::detail {

struct Processor {
  int device = -1;             // as this process counts; -1 on the host
  int devices = 0;             // that this process sees
  std::uint64_t identity = 0;  // of the device, the same in every process
  double bandwidth = 0;        // bytes a second, or 0 if unknown
  int threads = 0;             // on the host, like the next two
  int cores = 0;
  std::bitset<1024> core_set{};
};

struct Capacity {
  Index installed = 0;
  Index free = 0;
};

/// Stamps the time in the order of a space's work.
class Clock : Immovable {
 public:
  virtual ~Clock() = default;

  /// Whether stamps are queued, and dear. The space then calls `Recorder::enqueuing`.
  virtual bool queued() const = 0;
  /// Destructors call it, so a failure shows in `take`.
  virtual void stamp() = 0;
  /// Waits for the oldest `count` + 1 stamps, forgets all of them but the last, and returns the seconds
  /// between them.
  virtual std::vector<double> take(std::size_t count) = 0;

  /// Named ranges, for a tool that watches the process.
  virtual void push(const char* /*name*/) {}
  virtual void pop() {}
};

class HostClock final : public Clock {
 public:
  bool queued() const override { return false; }
  void stamp() override { stamps_.push_back(std::chrono::steady_clock::now()); }

  std::vector<double> take(std::size_t count) override {
    std::vector<double> seconds(count);
    for (std::size_t k = 0; k < count; ++k)
      seconds[k] = std::chrono::duration<double>(stamps_[k + 1] - stamps_[k]).count();
    stamps_.erase(stamps_.begin(), stamps_.begin() + static_cast<std::ptrdiff_t>(count));
    return seconds;
  }

 private:
  std::vector<std::chrono::steady_clock::time_point> stamps_;
};

}  // namespace conjure::detail
