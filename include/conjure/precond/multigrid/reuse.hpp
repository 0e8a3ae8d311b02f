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
  AmgUpdate choose(const policy::Drift& drift) {
    if (wish_ == AmgUpdate::rebuild || broke_) return AmgUpdate::rebuild;
    const double first = first_ ? first_->iterations : 0;
    if (wish_ == AmgUpdate::recompute)
      return longest_ > policy::recompute_until * first + 1 ? AmgUpdate::rebuild : wish_;
    // The last step's extra iterations may have cost more than it had saved.
    if (last_ != AmgUpdate::rebuild && excess_ > cost(AmgUpdate::rebuild) - cost(last_) && streak_ == 1)
      pause_of(last_).fail();
    const bool keeps = keeping_.allows();
    const bool recomputes = recomputing_.allows();
    if (wish_ == AmgUpdate::keep)
      return keeps && longest_ <= policy::keep_until * first + 1 ? wish_ : AmgUpdate::rebuild;
    // Levels are renewed once another step on them would cost more than their steps have on average.
    const double average = (spent_ + excess_) / steps_;
    const bool worn = last_ == AmgUpdate::keep && cost(last_) + excess_ > average;
    // Without a solve of ours, nothing would show what keeping them costs.
    if (keeps && watched_ && !worn && policy::numbers_hold(drift)) return AmgUpdate::keep;
    const bool stale = last_ == AmgUpdate::recompute && cost(last_) + excess_ > cost(AmgUpdate::rebuild);
    return recomputes && !stale && policy::aggregates_hold(drift) ? AmgUpdate::recompute : AmgUpdate::rebuild;
  }

  /// What has been done, which may be more than was chosen.
  void did(AmgUpdate done) {
    streak_ = done == last_ ? streak_ + 1 : 1;
    spent_ = cost(done) + (done == AmgUpdate::keep ? spent_ + excess_ : 0);
    steps_ = done == AmgUpdate::keep ? steps_ + 1 : 1;
    last_ = done;
    excess_ = 0;
    watched_ = false;
    if (done != AmgUpdate::rebuild) return;
    first_.reset();
    longest_ = 0;
    broke_ = false;
  }

 private:
  struct Solve {
    double iterations;
    double digits;
  };

  /// A way that has failed at once is left alone for a while.
  class Pause {
   public:
    void fail() { left_ = length_ = lesser(policy::back_off * length_, 1 << 20); }
    /// Asked once in each step.
    bool allows() { return std::exchange(left_, greater(left_ - 1, 0)) == 0; }

   private:
    int length_ = policy::back_off;
    int left_ = 0;
  };

  Pause& pause_of(AmgUpdate way) { return way == AmgUpdate::keep ? keeping_ : recomputing_; }
  double cost(AmgUpdate way) const { return policy::cost_of_update(way, on_gpu_); }

  AmgUpdate wish_;
  bool on_gpu_;
  AmgUpdate last_ = AmgUpdate::rebuild;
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
