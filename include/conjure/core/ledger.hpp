#pragma once

#include <atomic>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// The memory that a space holds, and what it has copied between host and device.
struct Ledger {
  struct Copies {
    Index count = 0;
    Index bytes = 0;

    void add(Index size) {
      ++count;
      bytes += size;
    }
  };

  std::atomic<Index> bytes = 0;  // any thread may drop the last owner of a buffer
  Index peak_bytes = 0;
  Copies to_device;
  Copies to_host;

  void allocated(Index size) { peak_bytes = greater(peak_bytes, bytes += size); }
  void released(Index size) { bytes -= size; }
};

}  // namespace conjure::detail
