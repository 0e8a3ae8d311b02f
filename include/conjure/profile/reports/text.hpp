// The profile, for people.
#pragma once

#include <iomanip>
#include <string>
#include <vector>

#include "conjure/profile/reports/diagnoses.hpp"

namespace conjure::detail {

/// The first row is the heading. Columns that are empty below it are left out.
CONJURE_COLD inline std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (std::size_t r = 1; r < rows.size(); ++r) {
    for (std::size_t c = 0; c < rows[r].size(); ++c) {
      if (!rows[r][c].empty()) widths[c] = greater(widths[c], greater(rows[r][c].size(), rows[0][c].size()));
    }
  }
  std::string lines;
  for (const std::vector<std::string>& row : rows) {
    lines.append(row[0]).append(widths[0] - lesser(widths[0], row[0].size()), ' ');
    for (std::size_t c = 1; c < row.size(); ++c) {
      if (widths[c] > 0) lines.append(widths[c] + 2 - row[c].size(), ' ').append(row[c]);
    }
    lines.erase(lines.find_last_not_of(' ') + 1) += '\n';
  }
  return lines;
}

CONJURE_COLD inline std::string decimals(double value, int digits) {
  return text(std::fixed, std::setprecision(digits), value);
}

/// Billions a second, over the slowest rank's time.
inline double giga_rate(Index amount, const Profile::Line& line) {
  return line.most_seconds > 0 ? 1e-9 * static_cast<double>(amount) / line.most_seconds : 0;
}

CONJURE_COLD inline std::vector<std::string> cells_of(const Profile::Line& line, double stage_seconds,
                                                      double bandwidth, bool several) {
  const auto number = [](bool shown, double value, int digits) {
    return shown ? decimals(value, digits) : std::string();
  };
  const auto counted = [](Index count, Index bytes) {
    return count > 0 ? text(count, " (", byte_size(bytes), ")") : std::string();
  };
  const double speed = giga_rate(line.bytes, line);
  return {text("  ", line.name),
          text(line.calls),
          decimals(line.mean_seconds, 6),
          number(several, line.least_seconds, 6),
          number(several, line.most_seconds, 6),
          number(stage_seconds > 0, 100 * line.mean_seconds / greater(stage_seconds, 1e-12), 1),
          number(line.bytes > 0, speed, 1),
          number(line.bytes > 0 && bandwidth > 0, 1e11 * speed / greater(bandwidth, 1.0), 0),
          number(line.flops > 0, giga_rate(line.flops, line), 1),
          counted(line.messages, line.message_bytes),
          number(line.reductions > 0, static_cast<double>(line.reductions), 0),
          number(line.wait_seconds > 0, line.wait_seconds, 6),
          counted(line.to_device_copies, line.to_device_bytes),
          counted(line.to_host_copies, line.to_host_bytes)};
}

CONJURE_COLD inline std::string place_of(const MemoryUse& use, bool several) {
  return text(use.device < 0 ? "the host" : text("GPU ", use.device),
              several ? text(", rank ", use.rank) : "");
}

CONJURE_COLD inline std::string memory_table(const MemoryUse& use) {
  std::vector<std::vector<std::string>> rows{{"  Purpose", "At the peak", "At most"}};
  for (const MemoryUse::Part& part : use.parts)
    rows.push_back({text("  ", part.purpose), byte_size(part.bytes_at_peak), byte_size(part.most_bytes)});
  return use.parts.empty() ? "" : table(rows);
}

CONJURE_COLD inline std::string profile_text(const Profile& profile, std::size_t solver_ranks) {
  const bool several = solver_ranks > 1;
  std::vector<std::vector<std::string>> rows{{"Operation", "Calls", "Seconds", "Least", "Most", "%Stage",
                                              "GB/s", "%Peak", "GFlop/s", "Messages", "Reductions", "Waiting",
                                              "To device", "To host"}};
  std::string stage;
  double seconds = 0;
  for (const Profile::Line& line : profile.lines) {
    if (line.stage != stage) {
      stage = line.stage;
      seconds = 0;
      for (const Profile::Line& other : profile.lines)
        seconds += other.stage == stage ? other.mean_seconds : 0;
      rows.push_back({stage, "", decimals(seconds, 6)});
    }
    rows.push_back(cells_of(line, seconds, profile.bandwidth, several));
  }
  std::string all = text("Profile of ", solver_ranks, several ? " solver ranks" : " solver rank",
                         profile.memory.device < 0 ? " on the host" : ", in device times");
  if (profile.bandwidth > 0) all += text("; peak bandwidth ", decimals(1e-9 * profile.bandwidth, 0), " GB/s");
  all += text("\n", table(rows), "Peak memory on ", place_of(profile.memory, several), ": ",
              byte_size(profile.memory.peak_bytes), "\n", memory_table(profile.memory));
  if (profile.condition > 0) all += text("Condition estimate: ", rounded(profile.condition), "\n");
  for (const Profile::Diagnosis& found : profile.diagnoses)
    all += text("Diagnosis (", found.name, "): ", found.evidence, "\n  Remedy: ", found.remedy, "\n");
  return all;
}

}  // namespace conjure::detail
