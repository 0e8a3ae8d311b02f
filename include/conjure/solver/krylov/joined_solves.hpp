// Several solves in a row that the caller sees as one: with one count of iterations, one limit, one monitor
// and one history.
#pragma once

#include <utility>
#include <vector>

#include "conjure/solver/krylov/outcome.hpp"

namespace conjure::detail {

class JoinedSolves : Immovable {
 public:
  /// It borrows the settings.
  explicit JoinedSolves(const Settings& given) : given_(given) {}

  Index iterations_left() const { return given_.max_iterations - iterations_; }

  /// For the next solve, which goes on from the x of the one before. If its norms are in `other_units`, they
  /// are told as if they started where the last one's ended.
  CONJURE_COLD Settings next(Index most_iterations, bool other_units = false) {
    Settings part = given_;
    part.max_iterations = lesser(most_iterations, iterations_left());
    part.min_iterations =
        greater<Index>(lesser(given_.min_iterations, given_.max_iterations) - iterations_, 0);
    part.accepts_limit = given_.accepts_limit && part.max_iterations == iterations_left();
    if (begun_ && std::exchange(part.relative_to_first, false)) part.rtol = rtol_;
    part.use_guess = given_.use_guess || begun_;
    part.history = false;
    if (!given_.monitor && !given_.history) return part;
    part.monitor = [this, other_units, factor = 1.0](Index iteration, double norm) mutable {
      if (begun_ && iteration == 0) {
        if (other_units && norm > 0) factor = last_norm_ / norm;
        return;
      }
      last_norm_ = factor * norm;
      if (given_.history) history_.push_back(last_norm_);
      if (given_.monitor) given_.monitor(iterations_ + iteration, last_norm_);
    };
    return part;
  }

  void add(const Outcome& part) {
    iterations_ += part.result.iterations;
    if (std::exchange(begun_, true)) return;
    rtol_ = part.rtol;
    first_norm_ = part.result.initial_residual_norm;
  }

  /// Relative to b, once a part has been added.
  double rtol() const { return rtol_; }

  /// The last part's result, as that of all.
  Result finish(Result last) {
    last.iterations = iterations_;
    last.initial_residual_norm = first_norm_;
    last.history = std::move(history_);
    return last;
  }

 private:
  const Settings& given_;
  Index iterations_ = 0;
  bool begun_ = false;
  double rtol_ = 0;
  double first_norm_ = 0;
  double last_norm_ = 0;
  std::vector<double> history_;
};

}  // namespace conjure::detail
