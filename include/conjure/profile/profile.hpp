// What -log_view and a dry run find, as data. docs/profile.md explains each field.
#pragma once

#include <string>
#include <vector>

#include "conjure/core/types.hpp"

namespace conjure {

/// The memory in one solver rank's space.
struct MemoryUse {
  struct Part {
    std::string purpose;
    Index bytes_at_peak = 0;
    Index most_bytes = 0;
  };

  int rank = 0;
  int device = -1;  // -1 on the host
  Index peak_bytes = 0;
  std::vector<Part> parts{};
};

/// What a solver rank will need, and its share of what is free.
struct MemoryEstimate : MemoryUse {
  Index available_bytes = 0;

  bool fits() const { return peak_bytes <= available_bytes; }
};

struct Profile {
  /// One operation in one stage. Lines do not overlap. Times are over the solver ranks; calls and reductions
  /// are the most of any, and the other counts are sums.
  struct Line {
    std::string stage;
    std::string name;
    Index calls = 0;
    double mean_seconds = 0;
    double least_seconds = 0;
    double most_seconds = 0;
    double wait_seconds = 0;  // the part of the mean
    Index bytes = 0;
    Index flops = 0;
    Index messages = 0;
    Index message_bytes = 0;
    Index reductions = 0;
    Index to_device_copies = 0;
    Index to_device_bytes = 0;
    Index to_host_copies = 0;
    Index to_host_bytes = 0;
  };

  struct Diagnosis {
    std::string name;
    std::string evidence;
    std::string remedy;
  };

  std::vector<Line> lines;
  std::vector<Diagnosis> diagnoses;
  MemoryUse memory;      // of the solver rank with the highest peak
  double bandwidth = 0;  // bytes a second of all GPUs in use; 0 on the host
  double condition = 0;  // CG's estimate for the preconditioned matrix, or 0
};

}  // namespace conjure
