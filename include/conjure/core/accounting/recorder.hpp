// What the library tells a profile while it works.
#pragma once

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// A line of the profile, and what one call of it moves and computes on this rank.
struct Operation {
  const char* name;
  Index bytes = 0;
  Index flops = 0;

  friend Operation operator+(Operation a, Operation b) {
    return {a.name, a.bytes + b.bytes, a.flops + b.flops};
  }
  friend Operation operator*(Index times, Operation a) { return {a.name, times * a.bytes, times * a.flops}; }
};

enum class Wait : std::uint8_t { none, halo, reduction, gathering };

/// Hears which operation a space is working on. Operations nest, and time belongs to the innermost.
class Recorder : Immovable {
 public:
  virtual ~Recorder() = default;

  virtual void enter(const Operation& operation) = 0;
  virtual void wait(Wait cause) = 0;
  /// Ends either.
  virtual void leave() = 0;
  /// A space that queues its work is about to add some.
  virtual void enqueuing() = 0;

  /// A batch is work of which it is not yet known how much will run. Batches nest.
  virtual void begin_batch() = 0;
  virtual void end_batch() = 0;
  /// The present place in a batch.
  virtual Index mark() const = 0;
  /// What has been entered since a mark counts this many times.
  virtual void count(Index mark, Index times) = 0;
  /// The space is busy with a batch, so there is time to read the stamps before it.
  virtual void catch_up() = 0;

  /// α and β of each iteration of a run of CG.
  virtual void note_coefficients(const double* pairs, Index iterations) = 0;
};

}  // namespace conjure::detail
