// The profile, as members of a JSON object.
#pragma once

#include <iomanip>
#include <optional>
#include <string>
#include <vector>

#include "conjure/profile/reports/text.hpp"

namespace conjure::detail {

inline std::string json_number(std::optional<double> value) {
  return value && is_finite(*value) ? text(std::setprecision(17), *value) : "null";
}

inline std::string json_text(const std::string& words) {
  std::string quoted = "\"";
  for (const char c : words) {
    if (static_cast<unsigned char>(c) < 0x20) {
      quoted += text("\\u", std::hex, std::setfill('0'), std::setw(4), static_cast<int>(c));
    } else {
      quoted.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
    }
  }
  return quoted + '"';
}

/// `members` writes what is between an item's braces.
template <class Item, class Members>
std::string json_objects(const std::vector<Item>& items, const Members& members) {
  std::string list;
  for (const Item& item : items) list += text(list.empty() ? "{" : ", {", members(item), "}");
  return text('[', list, ']');
}

inline std::string json_members(const MemoryUse& use) {
  return text(R"("peak_bytes": )", use.peak_bytes, R"(, "memory": )",
              json_objects(use.parts, [](const MemoryUse::Part& part) {
                return text(R"("purpose": )", json_text(part.purpose), R"(, "bytes_at_peak": )",
                            part.bytes_at_peak, R"(, "most_bytes": )", part.most_bytes);
              }));
}

inline std::string json_members(const Profile::Line& line, double bandwidth) {
  const double speed = giga_rate(line.bytes, line);
  return text(R"("stage": )", json_text(line.stage), R"(, "name": )", json_text(line.name), R"(, "calls": )",
              line.calls, R"(, "mean_seconds": )", json_number(line.mean_seconds), R"(, "least_seconds": )",
              json_number(line.least_seconds), R"(, "most_seconds": )", json_number(line.most_seconds),
              R"(, "wait_seconds": )", json_number(line.wait_seconds), R"(, "bytes": )", line.bytes,
              R"(, "gigabytes_per_second": )", json_number(speed), R"(, "bandwidth_share": )",
              bandwidth > 0 ? json_number(1e9 * speed / bandwidth) : "null", R"(, "flops": )", line.flops,
              R"(, "gigaflops_per_second": )", json_number(giga_rate(line.flops, line)), R"(, "messages": )",
              line.messages, R"(, "message_bytes": )", line.message_bytes, R"(, "reductions": )",
              line.reductions, R"(, "to_device_copies": )", line.to_device_copies, R"(, "to_device_bytes": )",
              line.to_device_bytes, R"(, "to_host_copies": )", line.to_host_copies, R"(, "to_host_bytes": )",
              line.to_host_bytes);
}

inline std::string json_members(const Profile& profile) {
  const auto line = [&](const Profile::Line& each) { return json_members(each, profile.bandwidth); };
  const auto diagnosis = [](const Profile::Diagnosis& found) {
    return text(R"("name": )", json_text(found.name), R"(, "evidence": )", json_text(found.evidence),
                R"(, "remedy": )", json_text(found.remedy));
  };
  return text(R"("profile": )", json_objects(profile.lines, line), R"(, "diagnoses": )",
              json_objects(profile.diagnoses, diagnosis), R"(, "condition_estimate": )",
              profile.condition > 0 ? json_number(profile.condition) : "null", ", ",
              json_members(profile.memory));
}

}  // namespace conjure::detail
