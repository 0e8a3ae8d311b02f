#pragma once

#include <cmath>

#include "conjure/solver/krylov/driver.hpp"

namespace conjure::detail {

/// Judges, after each run of the method that has not converged, whether a restart is worth it.
class RestartJudge {
 public:
  enum class Verdict : std::uint8_t { go_on, rounding, stalled, broken };

  /// `patience` is the iterations in which the norm must halve, or 0.
  RestartJudge(double first, double target, Index limit, Index patience)
      : target_(target), limit_(limit), patience_(patience), halved_(first), gained_(first), paced_(first) {}

  /// From the recomputed norms around the run, and the one that the method claims.
  CONJURE_COLD Verdict after(const Progress& end, double before, double claimed, double now) {
    const bool slow = too_slow(end.iteration, now);
    if (now <= halved_ / 2) {
      halved_ = now;
      halved_at_ = end.iteration;
    }
    const bool impatient = patience_ > 0 && end.iteration - halved_at_ >= patience_;
    if (now < 0.7 * gained_ && !impatient) {
      gained_ = now;
      promised_ = 1;
      breakdowns_ = 0;
      return Verdict::go_on;
    }
    if (end.reason == Reason::diverged_breakdown && ++breakdowns_ > 3) return Verdict::broken;
    if (before > 0) promised_ *= claimed / before;
    if (promised_ <= 0.5) return Verdict::rounding;
    // A restart that gains nothing leaves the next one the same start.
    const bool stuck = end.reason == Reason::diverged_its && claimed >= (1 - 1e-12) * before;
    return stuck || slow || impatient ? Verdict::stalled : Verdict::go_on;
  }

 private:
  /// Whether the last 10 restarts and 1000 iterations have gained under 5%, at a pace that would miss the
  /// target even with twice the iterations that are left.
  bool too_slow(Index iteration, double now) {
    const Index span = iteration - paced_at_;
    if (++restarts_ < 10 || span < 1000) return false;
    const double factor = now / paced_;
    paced_ = now;
    paced_at_ = iteration;
    restarts_ = 0;
    const double spans_left = static_cast<double>(limit_ - iteration) / static_cast<double>(span);
    return factor > 0.95 && now * std::pow(factor, 2 * spans_left) >= target_;
  }

  double target_;
  Index limit_;
  Index patience_;
  double halved_;  // the norm when it last halved
  Index halved_at_ = 0;
  double gained_;        // the norm when it last fell by 30%
  double promised_ = 1;  // the factor that the restarts since then have claimed
  int breakdowns_ = 0;   // since then
  double paced_;         // the norm when the pace was last taken
  Index paced_at_ = 0;
  int restarts_ = 0;  // since then
};

}  // namespace conjure::detail
