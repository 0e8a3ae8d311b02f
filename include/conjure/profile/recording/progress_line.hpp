// One line on a terminal that follows a long solve.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail {

class ProgressLine : Immovable {
 public:
  /// Both, since a launcher may give a rank a terminal for one of them whatever its own output is.
  static bool has_terminal() { return isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0; }

  ProgressLine(std::ostream& output, double rtol, double atol, Index max_iterations)
      : output_(output), rtol_(rtol), target_(atol), max_iterations_(max_iterations) {}

  ~ProgressLine() {
    if (width_ > 0) output_ << text('\r', std::string(width_, ' '), '\r') << std::flush;
  }

  void advance(Index iteration, double norm) {
    advance(iteration, norm,
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count());
  }

  /// The first norm stands for that of b.
  void advance(Index iteration, double norm, double seconds) {
    if (iteration == 0) target_ = greater(target_, rtol_ * norm);
    best_ = iteration == 0 ? norm : lesser(best_, norm);
    if (!samples_.empty() && seconds < samples_.back().seconds + 0.25) return;
    samples_.push_back({seconds, iteration, best_});
    if (seconds >= 1) show(norm);
  }

 private:
  struct Sample {
    double seconds;
    Index iteration;
    double best;
  };

  /// At the pace of the latter half of the solve so far, and no longer than the iteration limit allows.
  CONJURE_COLD std::string time_left() const {
    const Sample& now = samples_.back();
    const Sample& then = samples_[(samples_.size() - 1) / 2];
    if (now.iteration == then.iteration) return "time left unknown";
    const double span = now.seconds - then.seconds;
    double left = span * static_cast<double>(max_iterations_ - now.iteration) /
                  static_cast<double>(now.iteration - then.iteration);
    const bool falls = now.best < then.best && now.best > 0 && target_ > 0;
    if (falls) left = lesser(left, span * std::log(now.best / target_) / std::log(then.best / now.best));
    const bool minutes = left > 120;
    return text(falls ? "about " : "at most ", std::ceil(greater(left, 1.0) / (minutes ? 60 : 1)),
                minutes ? " min left" : " s left");
  }

  CONJURE_COLD void show(double norm) {
    std::string line = text("iteration ", samples_.back().iteration, ", residual ", std::scientific,
                            std::setprecision(2), norm, ", ", time_left());
    width_ = greater(width_, line.size());
    line.resize(width_, ' ');
    output_ << text('\r', line) << std::flush;
  }

  std::ostream& output_;
  double rtol_;
  double target_;
  Index max_iterations_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double best_ = 0;
  std::vector<Sample> samples_;
  std::size_t width_ = 0;
};

}  // namespace conjure::detail
