// What one solver rank knows of its run. The profile and the diagnoses are pure functions of these records.
#pragma once

#include <string>
#include <vector>

#include "conjure/core/accounting/format_survey.hpp"
#include "conjure/core/accounting/ledger.hpp"
#include "conjure/core/accounting/processor.hpp"
#include "conjure/core/support/packet.hpp"

namespace conjure::detail {

enum class Stage : std::uint8_t { assembly, setup, solve };

// Lines that the diagnoses know.
inline constexpr const char* other_line = "Other";
inline constexpr const char* gather_line = "RankGather";
inline constexpr const char* upload_line = "VecToDevice";
inline constexpr const char* download_line = "VecToHost";

struct RecordLine {
  Stage stage;
  Name name;
  double seconds = 0;
  double waits[4] = {};  // the parts of those, for each kind of `Wait`
  Index calls = 0;
  Index bytes = 0;
  Index flops = 0;
  Traffic traffic{};
};

struct RankSummary {
  int rank = 0;
  int node = 0;  // the same number for ranks that share one
  Processor processor;
  Capacity capacity;  // when it had least free
  MemoryWatch memory;
  Index managed_bytes = 0;  // of the caller's arrays

  Index rows = 0;  // of this rank, like the next
  Index nonzeros = 0;
  FormatSurvey formats;
  Name method;
  Name preconditioner;
  Index solves = 0;
  Index iterations = 0;  // of all solves
  double condition = 0;  // of the preconditioned matrix, or 0 if unknown
};

struct Record : RankSummary {
  std::vector<RecordLine> lines;
};

template <>
struct Members<Record> {
  static void visit(const Record& record, const auto& with) { with(RankSummary(record), record.lines); }

  static void visit(Record& record, const auto& with) {
    RankSummary summary;
    with(summary, record.lines);
    static_cast<RankSummary&>(record) = summary;
  }
};

/// One for each solver rank, in their order.
using Records = std::vector<Record>;

/// From the joined packets of several ranks.
CONJURE_COLD inline Records unpack_records(std::string bytes) {
  Records records;
  for (Packet packet(std::move(bytes)); !packet.exhausted();) records.push_back(packet.take<Record>());
  return records;
}

}  // namespace conjure::detail
