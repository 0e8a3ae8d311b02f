#pragma once

#include <atomic>
#include <cstddef>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// What memory is for. The last is what measuring itself needs, which no figure includes.
enum class Purpose : std::uint8_t {
  caller,
  assembly,
  matrix,
  halo,
  preconditioner,
  method,
  staging,
  measuring
};

inline constexpr std::size_t purposes = 8;

template <class Enum>
constexpr std::size_t slot(Enum value) {
  return static_cast<std::size_t>(value);
}

/// The peak of a space's memory, and what it was made of.
struct MemoryWatch {
  static constexpr std::size_t watched = slot(Purpose::measuring);

  Index peak = 0;
  Index at_peak[watched] = {};
  Index most[watched] = {};
  // A scale model leaves out what was there before it, and stands for more than it holds.
  Index before[watched] = {};
  double weight[watched] = {1, 1, 1, 1, 1, 1, 1};
  bool among_ranks = false;  // it stands for one of several solver ranks

  CONJURE_COLD void see(const std::atomic<Index>* held) {
    Index now[watched] = {};
    Index total = 0;
    for (std::size_t p = 0; p < watched; ++p) {
      total += now[p] = static_cast<Index>(weight[p] * static_cast<double>(held[p] - before[p]));
      most[p] = greater(most[p], now[p]);
    }
    if (total <= peak) return;
    peak = total;
    memcpy(at_peak, now, sizeof now);
  }
};

}  // namespace conjure::detail
