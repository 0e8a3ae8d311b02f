// What multigrid does with new values: it keeps the coarse levels, recomputes their numbers from the same
// aggregates, or builds everything anew. Costs are counted in iterations, and never timed.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "conjure/core/types.hpp"
#include "conjure/solver/result.hpp"

namespace conjure::detail {

/// In the order of its flag's words.
enum class Renewal : std::uint8_t { automatic, recompute, keep, rebuild };

/// How far the matrix has moved.
struct Drift {
  double of_numbers = 1;     // the largest factor of a diagonal entry, since the coarse levels got theirs
  double of_aggregates = 1;  // the same against any other, since those were chosen
  double of_links = 0;  // the part of a row's weight that has gone to other links since then, in the mean
  double of_sums =
      0;  // of the rows, over their diagonal entries and in the mean, since the levels got their numbers
};

class RenewalPlan {
 public:
  /// A GPU's set-up costs fewer iterations than a CPU's.
  RenewalPlan(Renewal policy, bool on_gpu) : policy_(policy), rebuilding_(on_gpu ? 18 : 26) {}

  bool needs_drift() const { return policy_ == Renewal::automatic; }

  bool is_stale() const { return policy_ == Renewal::automatic && last_ != Renewal::rebuild; }

  /// A solve has given up on stale levels.
  void distrust() {
    broke_ = true;
    if (streak_ == 1) pause_of(last_).fail();
  }

  /// Of a solve that has gained so many digits.
  void note(const Result& result, double digits) {
    watched_ = true;
    broke_ = broke_ || result.reason == Reason::diverged_indefinite_pc ||
             result.reason == Reason::diverged_nanorinf || result.reason == Reason::diverged_dtol;
    if (result.iterations == 0) return;
    const auto iterations = static_cast<double>(result.iterations);
    if (!first_) first_ = {iterations, greater(digits, 1.0)};
    longest_ = greater(longest_, iterations);
    excess_ += greater(0.0, iterations - 1 - first_->iterations * greater(digits, 1.0) / first_->digits);
  }

  /// Never `automatic`.
  Renewal choose(Drift drift) {
    if (policy_ == Renewal::rebuild || broke_) return Renewal::rebuild;
    const double first = first_ ? first_->iterations : 0;
    if (policy_ == Renewal::recompute) return longest_ > 3 * first + 1 ? Renewal::rebuild : policy_;
    // The last step's extra iterations may have cost more than it had saved.
    if (last_ != Renewal::rebuild && excess_ > rebuilding_ - cost(last_) && streak_ == 1)
      pause_of(last_).fail();
    const bool keeps = keeping_.allows();
    const bool recomputes = recomputing_.allows();
    if (policy_ == Renewal::keep) return keeps && longest_ <= 1.5 * first + 1 ? policy_ : Renewal::rebuild;
    // Levels are renewed once another step on them would cost more than their steps have on average.
    const double average = (spent_ + excess_) / steps_;
    const bool worn = last_ == Renewal::keep && cost(last_) + excess_ > average;
    if (drift.of_links > 0.2) return Renewal::rebuild;
    // Without a solve of ours, nothing would show what keeping them costs.
    if (keeps && watched_ && !worn && drift.of_numbers < 1.5 && drift.of_sums < 0.02) return Renewal::keep;
    const bool stale = last_ == Renewal::recompute && cost(last_) + excess_ > rebuilding_;
    return recomputes && !stale && drift.of_aggregates < 4 ? Renewal::recompute : Renewal::rebuild;
  }

  /// What has been done, which may be more than was chosen.
  void did(Renewal done) {
    streak_ = done == last_ ? streak_ + 1 : 1;
    spent_ = cost(done) + (done == Renewal::keep ? spent_ + excess_ : 0);
    steps_ = done == Renewal::keep ? steps_ + 1 : 1;
    last_ = done;
    excess_ = 0;
    watched_ = false;
    if (done != Renewal::rebuild) return;
    first_.reset();
    longest_ = 0;
    broke_ = false;
  }

 private:
  struct Solve {
    double iterations;
    double digits;
  };

  /// A way that has failed at once is left alone, for four times as long each time.
  class Pause {
   public:
    void fail() { left_ = length_ = lesser(4 * length_, 1 << 20); }
    /// Asked once in each step.
    bool allows() { return std::exchange(left_, greater(left_ - 1, 0)) == 0; }

   private:
    int length_ = 4;
    int left_ = 0;
  };

  Pause& pause_of(Renewal way) { return way == Renewal::keep ? keeping_ : recomputing_; }
  double cost(Renewal way) const {
    return rebuilding_ * (way == Renewal::keep ? 0.15 : way == Renewal::recompute ? 0.65 : 1);
  }

  Renewal policy_;
  double rebuilding_;
  Renewal last_ = Renewal::rebuild;
  Index streak_ = 0;            // of steps that did that
  std::optional<Solve> first_;  // since the levels were built, like the next
  double longest_ = 0;
  bool broke_ = false;
  double excess_ = 0;     // in this step, over what the first solve would have taken
  bool watched_ = false;  // by a solve in this step
  double spent_ = 0;      // since the coarse levels got their numbers, like the next
  double steps_ = 1;
  Pause keeping_;
  Pause recomputing_;
};

}  // namespace conjure::detail
