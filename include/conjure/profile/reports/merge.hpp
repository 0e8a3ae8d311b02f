// From the records of all solver ranks to what the caller sees.
#pragma once

#include <algorithm>
#include <vector>

#include "conjure/profile/recording/timeline.hpp"
#include "conjure/profile/reports/diagnoses.hpp"

namespace conjure::detail {

CONJURE_COLD inline MemoryUse memory_use(const Record& record) {
  constexpr const char* names[] = {"caller",         "assembly", "matrix", "halo",
                                   "preconditioner", "method",   "staging"};
  static_assert(std::size(names) == MemoryWatch::watched);
  const MemoryWatch& memory = record.memory;
  MemoryUse use{record.rank, record.processor.device, memory.peak};
  for (std::size_t p = 0; p < MemoryWatch::watched; ++p) {
    if (memory.most[p] > 0) use.parts.push_back({names[p], memory.at_peak[p], memory.most[p]});
  }
  return use;
}

/// Ranks that share a GPU or a host get parts of its free memory in proportion to their needs.
CONJURE_COLD inline std::vector<MemoryEstimate> estimates_of(const Records& ranks) {
  std::vector<MemoryEstimate> estimates;
  for (const Record& record : ranks) {
    double together = 0;
    for (const Record& other : ranks)
      together += share_memory(record, other) ? static_cast<double>(other.memory.peak) : 0;
    const double share = together > 0 ? static_cast<double>(record.memory.peak) / together : 1;
    estimates.push_back(
        {memory_use(record), static_cast<Index>(share * static_cast<double>(record.capacity.free))});
  }
  return estimates;
}

/// A rank without the line spent no time in it.
CONJURE_COLD inline Profile::Line merged_line(const Records& ranks, Stage stage, const Name& name) {
  Profile::Line all{Timeline::name_of(stage), name.letters};
  for (const Record& record : ranks) {
    RecordLine of_rank{stage, name};
    for (const RecordLine& line : record.lines) {
      if (line.stage == stage && line.name == name) of_rank = line;
    }
    const auto count = static_cast<double>(ranks.size());
    all.calls = greater(all.calls, of_rank.calls);
    all.mean_seconds += of_rank.seconds / count;
    all.least_seconds =
        &record == ranks.data() ? of_rank.seconds : lesser(all.least_seconds, of_rank.seconds);
    all.most_seconds = greater(all.most_seconds, of_rank.seconds);
    for (const Wait cause : {Wait::halo, Wait::reduction, Wait::gathering})
      all.wait_seconds += of_rank.waits[slot(cause)] / count;
    all.bytes += of_rank.bytes;
    all.flops += of_rank.flops;
    all.messages += of_rank.traffic.messages.count;
    all.message_bytes += of_rank.traffic.messages.bytes;
    all.reductions = greater(all.reductions, of_rank.traffic.reductions);
    all.to_device_copies += of_rank.traffic.to_device.count;
    all.to_device_bytes += of_rank.traffic.to_device.bytes;
    all.to_host_copies += of_rank.traffic.to_host.count;
    all.to_host_bytes += of_rank.traffic.to_host.bytes;
  }
  return all;
}

/// Lines come by stage, in the order of their first calls, and the stage's own comes last.
CONJURE_COLD inline Profile profile_of(const Records& ranks) {
  Profile profile;
  if (ranks.empty()) return profile;
  for (const Stage stage : {Stage::assembly, Stage::setup, Stage::solve}) {
    std::vector<Name> names;
    for (const Record& record : ranks) {
      for (const RecordLine& line : record.lines) {
        if (line.stage == stage && line.calls != 0 && std::ranges::count(names, line.name) == 0)
          names.push_back(line.name);
      }
    }
    for (const Name& name : names) {
      if (name != other_line) profile.lines.push_back(merged_line(ranks, stage, name));
    }
    if (!names.empty()) profile.lines.push_back(merged_line(ranks, stage, other_line));
  }
  for (const Record& record : ranks) {
    if (on_gpu(record)) profile.bandwidth += record.processor.bandwidth / sharers(ranks, record);
  }
  const auto peak = [](const Record& record) { return record.memory.peak; };
  profile.memory = memory_use(*std::ranges::max_element(ranks, {}, peak));
  profile.condition = ranks.front().condition;
  profile.diagnoses = diagnose(ranks);
  return profile;
}

}  // namespace conjure::detail
