// What multigrid does with new values: it keeps the coarse levels, recomputes their numbers from the same
// aggregates, or builds everything anew. policy.hpp has the costs and limits.
#pragma once

#include <optional>
#include <utility>

#include "conjure/precond/multigrid/policy.hpp"
#include "conjure/solver/result.hpp"

namespace conjure::detail {

class ReusePlan {
 public:
  ReusePlan(AmgUpdate wish, bool on_gpu) : wish_(wish), on_gpu_(on_gpu) {}

  AmgUpdate last() const { return last_; }
  bool needs_drift() const { return wish_ == AmgUpdate::automatic; }

  bool is_stale() const { return wish_ == AmgUpdate::automatic && last_ != AmgUpdate::rebuild; }

  /// A solve has given up on stale levels. Kept ones that were only slow get new numbers first, if it is so
  /// `short_solve` that a second failure would cost less than new aggregates.
  void distrust(bool short_solve) {
    broke_ = broke_ || last_ != AmgUpdate::keep || !was_gaining_ || !short_solve;
    numbers_.excess = unbounded;
    if (streak_ == 1) pause_of(last_).fail();
    step_excess_ = 0;
  }

  /// Of a solve that has gained so many digits.
  void note(const Result& result, double digits) {
    watched_ = true;
    broke_ = broke_ || result.reason == Reason::diverged_indefinite_pc ||
             result.reason == Reason::diverged_nanorinf || result.reason == Reason::diverged_dtol;
    if (result.iterations == 0) return;
    const auto iterations = static_cast<double>(result.iterations);
    if (first_ == 0) first_ = iterations;
    longest_ = greater(longest_, iterations);
    was_gaining_ = numbers_.pace && 4 * *numbers_.pace * digits > iterations;
    const double kept = numbers_.add(iterations, digits);
    step_excess_ += last_ == AmgUpdate::keep ? kept : aggregates_.add(iterations, digits);
  }

  /// Never `automatic`. Light levels are quicker to renew.
  AmgUpdate choose(const policy::Drift& drift, bool light = false) {
    const auto cost = [&](AmgUpdate way) { return policy::cost_of_update(way, on_gpu_, light); };
    if (wish_ == AmgUpdate::rebuild || broke_) return AmgUpdate::rebuild;
    if (wish_ == AmgUpdate::recompute)
      return longest_ > policy::recompute_until * first_ + 1 ? AmgUpdate::rebuild : wish_;
    // The last step's extra iterations may have cost more than it had saved.
    if (last_ != AmgUpdate::rebuild && step_excess_ > cost(AmgUpdate::rebuild) - cost(last_) && streak_ == 1)
      pause_of(last_).fail();
    const bool keeps = keeping_.allows();
    const bool recomputes = recomputing_.allows();
    if (wish_ == AmgUpdate::keep)
      return keeps && longest_ <= policy::keep_until * first_ + 1 ? wish_ : AmgUpdate::rebuild;
    // A part is renewed once its age has cost as much as that would. Without a solve of ours, nothing shows
    // that.
    if (keeps && watched_ && policy::numbers_hold(drift) &&
        numbers_.excess < cost(AmgUpdate::recompute) - cost(AmgUpdate::keep))
      return AmgUpdate::keep;
    return recomputes && policy::aggregates_hold(drift) &&
                   aggregates_.excess < cost(AmgUpdate::rebuild) - cost(AmgUpdate::recompute)
               ? AmgUpdate::recompute
               : AmgUpdate::rebuild;
  }

  /// What has been done, which may be more than was chosen.
  void did(AmgUpdate done) {
    streak_ = done == last_ ? streak_ + 1 : 1;
    last_ = done;
    step_excess_ = 0;
    watched_ = false;
    if (done != AmgUpdate::keep) numbers_ = {};
    if (done != AmgUpdate::rebuild) return;
    aggregates_ = {};
    first_ = longest_ = 0;
    broke_ = false;
  }

 private:
  /// What the age of a part of the levels has cost since it was made.
  struct Wear {
    std::optional<double> pace{};  // the fewest iterations for each digit so far
    double excess = 0;             // the iterations beyond that pace and one more, of all solves

    /// Returns this solve's part of them.
    double add(double iterations, double digits) {
      const double counted = greater(digits, 1.0);
      pace = lesser(pace.value_or(unbounded), iterations / counted);
      const double more = greater(0.0, iterations - 1 - *pace * counted);
      excess += more;
      return more;
    }
  };

  /// A way that has failed at once is left alone for a while.
  class Pause {
   public:
    void fail() { left_ = length_ = lesser(policy::back_off * length_, 1 << 20); }
    /// Asked once in each step.
    bool allows() { return std::exchange(left_, greater(left_ - 1, 0)) == 0; }

   private:
    int length_ = 1;
    int left_ = 0;
  };

  Pause& pause_of(AmgUpdate way) { return way == AmgUpdate::keep ? keeping_ : recomputing_; }

  AmgUpdate wish_;
  bool on_gpu_;
  AmgUpdate last_ = AmgUpdate::rebuild;
  Index streak_ = 0;  // of steps that did that
  double first_ = 0;  // the iterations of a solve since the levels were built, like the next
  double longest_ = 0;
  bool broke_ = false;
  Wear numbers_;
  Wear aggregates_;  // in the solves with new numbers
  double step_excess_ = 0;
  bool watched_ = false;      // by a solve in this step
  bool was_gaining_ = false;  // the last solve, at a quarter of the best pace or more
  Pause keeping_;
  Pause recomputing_;
};

}  // namespace conjure::detail
