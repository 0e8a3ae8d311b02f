// What flags add to one linear solve: the monitor's lines, the progress line and the history file.
#pragma once

#include <iostream>
#include <optional>

#include "conjure/io/files/output_file.hpp"
#include "conjure/profile/recording/progress_line.hpp"
#include "conjure/runtime/engine/report.hpp"
#include "conjure/runtime/flags/choices.hpp"

namespace conjure::detail {

class WatchedSolve : Immovable {
 public:
  /// A history file that cannot be written is an error now, before the solve.
  CONJURE_COLD WatchedSolve(const Choices& choices, const Settings& given, double rtol, std::ostream& output)
      : given_(given), settings_(given), history_(choices.history_file) {
    if (history_) OutputFile::try_out(*history_);
    settings_.history = given.history || history_;
    if (choices.progress && !choices.monitor && ProgressLine::has_terminal())
      progress_.emplace(std::cerr, rtol, given.atol, given.max_iterations);
    if (!choices.monitor && !progress_) return;
    settings_.monitor = [this, prints = choices.monitor, &output](Index iteration, double norm) {
      if (prints) output << monitor_line(iteration, norm);
      if (progress_) progress_->advance(iteration, norm);
      if (given_.monitor) given_.monitor(iteration, norm);
    };
  }

  const Settings& settings() const { return settings_; }

  CONJURE_COLD void finish(Result& result) {
    progress_.reset();
    if (!history_) return;
    OutputFile file(*history_);
    file.write(history_lines(result.history));
    file.commit();
    if (!given_.history) result.history = {};
  }

 private:
  const Settings& given_;
  Settings settings_;
  std::optional<std::string> history_;  // the file
  std::optional<ProgressLine> progress_;
};

}  // namespace conjure::detail
