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
  /// It borrows the settings.
  CONJURE_COLD WatchedSolve(const Choices& choices, const Settings& given, double rtol, std::ostream& output)
      : given_(given), settings_(given) {
    settings_.history = given.history || choices.history_file;
    settings_.transpose = false;
    if (choices.progress && !choices.monitor && ProgressLine::has_terminal())
      progress_.emplace(std::cerr, rtol, given.atol, given.max_iterations);
    if (!choices.monitor && !progress_) return;
    settings_.monitor = [this, prints = choices.monitor, &output](Index iteration, double norm) {
      if (prints) output << monitor_line(iteration, norm);
      if (progress_) progress_->advance(iteration, norm);
      if (given_.monitor) given_.monitor(iteration, norm);
    };
  }

  /// For the plan, which has been told of the transpose.
  const Settings& settings() const { return settings_; }

  /// For a column that runs beside an earlier one. A monitor hears of it only from `replay`.
  Settings silent(const std::function<void()>& poll) const {
    Settings all = settings_;
    all.history = all.history || all.monitor;
    all.monitor = {};
    if (poll) all.monitor = [poll](Index /*iteration*/, double /*norm*/) { poll(); };
    return all;
  }

  CONJURE_COLD void replay(const Result& result) const {
    for (Index iteration = 0; const double norm : result.history) {
      if (settings_.monitor) settings_.monitor(iteration++, norm);
    }
  }

 private:
  const Settings& given_;
  Settings settings_;
  std::optional<ProgressLine> progress_;
};

/// The file of -ksp_history, if there is one.
class HistoryFile {
 public:
  /// One that cannot be written is an error now, before the solves.
  CONJURE_COLD void begin(const std::optional<std::string>& path) {
    path_ = path;
    if (path_) OutputFile::try_out(*path_);
    columns_.clear();
  }

  void add(const Result& result) {
    if (path_) columns_.push_back(result.history);
  }

  CONJURE_COLD void end() {
    if (!path_) return;
    OutputFile file(*path_);
    file.write(history_lines(std::exchange(columns_, {})));
    file.commit();
  }

 private:
  std::optional<std::string> path_;
  std::vector<std::vector<double>> columns_;
};

}  // namespace conjure::detail
