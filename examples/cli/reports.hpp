// A dry run's estimates and lists of numbers, as the programs print them.
#pragma once

#include <conjure/profile/reports/json.hpp>

namespace example {

using conjure::MemoryEstimate;
using conjure::detail::byte_size, conjure::detail::memory_table, conjure::detail::place_of;
using conjure::detail::json_members, conjure::detail::json_number, conjure::detail::json_objects,
    conjure::detail::text;

inline const MemoryEstimate& fullest(const std::vector<MemoryEstimate>& ranks) {
  return *std::ranges::max_element(ranks, {}, &MemoryEstimate::peak_bytes);
}

inline std::string json_numbers(const std::vector<double>& values) {
  std::string list;
  for (const double value : values) list += text(list.empty() ? "" : ", ", json_number(value));
  return text('[', list, ']');
}

/// A line for each solver rank, and the parts of the largest.
inline std::string estimate_text(const std::vector<MemoryEstimate>& ranks) {
  std::string all;
  for (const MemoryEstimate& estimate : ranks) {
    all += text("Memory on ", place_of(estimate, ranks.size() > 1), ": needs ",
                byte_size(estimate.peak_bytes), " of ", byte_size(estimate.available_bytes),
                " available: ", estimate.fits() ? "fits" : "does not fit", "\n");
  }
  return all + memory_table(fullest(ranks));
}

/// Whether all fit, the memory of the largest, and then each solver rank's.
inline std::string json_members(const std::vector<MemoryEstimate>& ranks) {
  const bool fits = std::ranges::all_of(ranks, &MemoryEstimate::fits);
  return text(R"("fits": )", std::boolalpha, fits, ", ", json_members(fullest(ranks)), R"(, "dry_run": )",
              json_objects(ranks, [](const MemoryEstimate& estimate) {
                return text(R"("rank": )", estimate.rank, R"(, "device": )",
                            estimate.device < 0 ? "null" : text(estimate.device), R"(, "peak_bytes": )",
                            estimate.peak_bytes, R"(, "available_bytes": )", estimate.available_bytes,
                            R"(, "fits": )", std::boolalpha, estimate.fits());
              }));
}

}  // namespace example
