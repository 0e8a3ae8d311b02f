// From the records of all solver ranks to what the caller sees.
#pragma once

#include <vector>

#include "conjure/profile/reports/diagnoses.hpp"
#include "conjure/profile/recording/timeline.hpp"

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
  for (const Record& own : ranks) {
    double together = 0;
    for (const Record& other : ranks)
      together += share_memory(own, other) ? static_cast<double>(other.memory.peak) : 0;
    const double share = together > 0 ? static_cast<double>(own.memory.peak) / together : 1;
    estimates.push_back(
        {memory_use(own), static_cast<Index>(share * static_cast<double>(own.capacity.free))});
  }
  return estimates;
}

/// A rank without the line spent no time in it.
CONJURE_COLD inline Profile::Line merged_line(const Records& ranks, Stage stage, const Name& name) {
  Profile::Line all{Timeline::name_of(stage), name.letters};
  for (const Record& record : ranks) {
    RecordLine own{stage, name};
    for (const RecordLine& line : record.lines) {
      if (line.stage == stage && line.name == name) own = line;
    }
    const auto count = static_cast<double>(ranks.size());
    all.calls = greater(all.calls, own.calls);
    all.mean_seconds += own.seconds / count;
    all.least_seconds = &record == ranks.data() ? own.seconds : lesser(all.least_seconds, own.seconds);
    all.most_seconds = greater(all.most_seconds, own.seconds);
    for (const Wait cause : {Wait::halo, Wait::reduction, Wait::gathering})
      all.wait_seconds += own.waits[slot(cause)] / count;
    all.bytes += own.bytes;
    all.flops += own.flops;
    all.messages += own.traffic.messages.count;
    all.message_bytes += own.traffic.messages.bytes;
    all.reductions = greater(all.reductions, own.traffic.reductions);
    all.to_device_copies += own.traffic.to_device.count;
    all.to_device_bytes += own.traffic.to_device.bytes;
    all.to_host_copies += own.traffic.to_host.count;
    all.to_host_bytes += own.traffic.to_host.bytes;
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
        bool known = line.stage != stage || line.calls == 0;
        for (const Name& name : names) known = known || name == line.name;
        if (!known) names.push_back(line.name);
      }
    }
    for (const Name& name : names) {
      if (name != other_line) profile.lines.push_back(merged_line(ranks, stage, name));
    }
    if (!names.empty()) profile.lines.push_back(merged_line(ranks, stage, other_line));
  }
  const Record* fullest = &ranks.front();
  for (const Record& own : ranks) {
    if (own.memory.peak > fullest->memory.peak) fullest = &own;
    if (on_gpu(own)) profile.bandwidth += own.processor.bandwidth / sharers(ranks, own);
  }
  profile.memory = memory_use(*fullest);
  profile.condition = ranks.front().condition;
  profile.diagnoses = diagnose(ranks);
  return profile;
}

}  // namespace conjure::detail
