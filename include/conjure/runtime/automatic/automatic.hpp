// Where -pc_type auto or -ksp_type auto stands in its list of attempts, and what that means as flags. It
// stays with the attempt that has converged. For new values, a later attempt stays only while it is quick.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "conjure/runtime/automatic/attempts.hpp"
#include "conjure/runtime/flags/choices.hpp"

namespace conjure::detail {

class Automatic {
 public:
  /// It borrows what the flags have given, which always holds.
  explicit Automatic(const Choices& given) : given_(given), method_(given.method) {}

  bool has_chosen() const { return !attempts_.empty(); }
  const Attempt& attempt() const { return direct_ ? *direct_ : attempts_[current_]; }
  const Traits& traits() const { return traits_; }

  /// For a matrix that is new or has new values. Like the other calls that move, it returns whether the
  /// choice has changed. With a preconditioner of the caller's, only the method is left to choose.
  CONJURE_COLD bool follow(Traits traits, bool callers_preconditioner) {
    traits.block_size = given_.block_size.value_or(traits.block_size);
    traits.stored = traits.stored && !callers_preconditioner;
    const PreconditionerKind& given = given_.preconditioner.kind;
    const std::vector<Attempt> attempts =
        given.chooses ? attempts_for(traits)
        : given.is_exact && traits.stored && !traits.separate
            ? std::vector{exact_attempt(given.name, "the factors leave little to refine")}
            : methods_for(traits, given);
    const bool stays = std::ranges::equal(attempts, attempts_, &Attempt::does_the_same_as) &&
                       traits.block_size == traits_.block_size &&
                       callers_preconditioner == callers_preconditioner_;
    // A shift may be what had made the first attempts fail.
    const bool may_go_back = has_chosen() && (is_fallback() || direct_) && traits.shifted != traits_.shifted;
    traits_ = traits;
    callers_preconditioner_ = callers_preconditioner;
    attempts_ = attempts;
    if (stays && !may_go_back) return inherit();
    current_ = 0;
    direct_.reset();
    tried_.clear();
    indefinite_ = exhausted_ = inherited_ = false;
    return true;
  }

  /// For new values that leave the list as it is.
  bool inherit() {
    constexpr Index quick = 30;  // iterations, within twice those of any fresh choice and ten
    if (direct_) go_back();      // for when it fails
    inherited_ = is_fallback();
    return inherited_ && (exhausted_ || iterations_ > quick) && go_back();
  }

  /// To the first attempt that is meant for any system of these traits.
  bool go_back() {
    current_ = first_hard();
    tried_.resize(lesser(tried_.size(), current_));
    indefinite_ = exhausted_ = inherited_ = false;
    return true;
  }

  /// The direct solver stands outside the list, which goes on from the same place if that fails.
  bool turn_direct(const char* why) {
    direct_ = exact_attempt("lu", why);
    inherited_ = false;
    return true;
  }

  bool leave_direct() { return std::exchange(direct_, std::nullopt).has_value(); }
  bool is_direct() const { return direct_.has_value(); }

  /// Of an attempt that is not repeated, or could not be made.
  void note(const std::string& its_flags, const std::string& ending) {
    tried_.push_back({its_flags, ending});
  }

  /// To the first for any system, when the list has run out on one that cannot be set up. The next solve
  /// starts the list again.
  void rest() {
    current_ = first_hard();
    skip_easy();
  }

  /// Whether its set-up may fail though the input is sound. Otherwise that is the caller's error.
  bool may_break() const {
    return !is_exhausted() && (direct_ || attempt().matched || attempt().systems == Attempt::For::solves ||
                               is_fallback() || (is_doubtful() && current_ == first_ilu()));
  }
  /// Whether it comes after that first one, and was reached with older values.
  bool is_inherited() const { return inherited_; }
  bool is_exhausted() const { return exhausted_ && !direct_; }
  void note_convergence(Index iterations) { iterations_ = iterations; }

  /// So short that reading the traits again would be a good part of each.
  bool has_short_solves() const { return iterations_ <= 12; }

  /// For work that has no second attempt, or must allow for the largest.
  bool skip_easy() {
    const std::size_t before = current_;
    while (attempt().systems == Attempt::For::easy || attempt().systems == Attempt::For::solves) ++current_;
    return current_ != before;
  }

  /// Whether only a solve can show that the preconditioner works.
  bool is_doubtful() const { return given_.preconditioner.kind.chooses && first_ilu() < attempts_.size(); }

  /// Where nothing has converged, a preconditioner is still wanted: the one that most matrices allow.
  void settle() {
    current_ = first_ilu();
    exhausted_ = false;
  }

  /// The side follows the norm, and a list that has run out starts again.
  CONJURE_COLD bool begin_solve(Norm norm) {
    const Side side = !method_.is_free               ? method_.side
                      : norm == Norm::preconditioned ? Side::left
                                                     : Side::right;
    const bool turned = std::exchange(method_.side, side) != side;
    if (!is_exhausted()) return turned && has_chosen() && method().kind.sides != Sides::none;
    attempts_.clear();
    return follow(traits_, callers_preconditioner_);
  }

  /// After a failure.
  CONJURE_COLD bool move_on(const Result& result) {
    indefinite_ = indefinite_ || (std::string_view(method_name()) == "cg" &&
                                  (result.reason == Reason::diverged_indefinite_mat ||
                                   result.reason == Reason::diverged_indefinite_pc ||
                                   result.reason == Reason::diverged_dtol));
    return move_on(text(to_string(result.reason), " after ", result.iterations));
  }

  /// `ending` says in a few words what became of the attempt.
  CONJURE_COLD bool move_on(const std::string& ending) {
    note(flags(), ending);
    if (leave_direct()) return !exhausted_;
    for (const std::size_t failed = current_++;; ++current_) {
      if (current_ == attempts_.size()) {
        current_ = failed;
        exhausted_ = true;
        return false;
      }
      const Attempt::For wanted = attempt().systems;
      const auto same = [next = flags()](const Tried& tried) { return tried.flags == next; };
      if (wanted != (indefinite_ ? Attempt::For::definite : Attempt::For::indefinite) &&
          std::none_of(tried_.begin(), tried_.end(), same))
        return true;
    }
  }

  const char* method_name() const {
    if (!method_.is_free) return method_.kind.name;
    return std::string_view(attempt().method) == "fgmres" && method_.side == Side::left ? "gmres"
                                                                                        : attempt().method;
  }

  CONJURE_COLD MethodChoice method() const {
    MethodChoice choice = method_;
    choice.choose(method_name());
    if (given_.flags.was_given("-ksp_gmres_restart")) return choice;
    if (attempt().strong && !traits_.large && !traits_.unverified)
      choice.settings<GmresOptions>().restart = long_restart;
    if (attempt().sweeps > 0 || attempt().refines) choice.settings<GmresOptions>().restart = short_restart;
    return choice;
  }

  CONJURE_COLD PreconditionerChoice preconditioner() const {
    PreconditionerChoice choice = given_.preconditioner;
    if (!choice.kind.chooses) return choice;
    choice.choose(attempt().preconditioner);
    if (attempt().sweeps > 0 && !given_.flags.was_given("-pc_jacobi_sweeps"))
      choice.settings<JacobiSweepsRow::Settings>().count = attempt().sweeps;
    if (attempt().strong && traits_.small && !given_.flags.was_given("-pc_factor_mat_ordering_type"))
      choice.settings<SweepOptions>().order = SweepOrder::natural;
    if (attempt().strong && (!traits_.symmetric || attempt().matched) &&
        !given_.flags.was_given("-pc_amg_smoother"))
      choice.settings<AmgRow::Settings>().smoother = "ilu";
    if (!attempt().matched) return choice;
    PreconditionerChoice outer;
    outer.choose(MatchedRow::kind.name);
    outer.settings<MatchedRow::Settings>().inner = choice;
    return outer;
  }

  Index block_size() const { return traits_.block_size; }

  /// That repeat the choice, beside any others that were given.
  CONJURE_COLD std::string flags() const {
    const MethodChoice how = method();
    const PreconditionerChoice with = preconditioner();
    std::string all = text("-ksp_type ", how.kind.name, how.changed_flags());
    if (how.kind.sides != Sides::none && how.side == Side::left) all += " -ksp_pc_side left";
    if (callers_preconditioner_) return all;
    all += text(" -pc_type ", with.kind.name, with.changed_flags());
    return block_size() > 1 && with.kind.reads == Reads::entries && !with.kind.is_exact && !attempt().matched
               ? text(all, " -mat_block_size ", block_size())
               : all;
  }

  /// For -ksp_view.
  CONJURE_COLD std::string description() const {
    if (!has_chosen()) return {};
    return text("Chosen by ", flag(), ":\n  flags: ", flags(), "\n  since the matrix is ",
                traits_text(traits_), ", and ", attempt().why,
                tried_.empty() ? "" : "\n  tried: " + tried_text(), "\n");
  }

  CONJURE_COLD std::string advice() const {
    if (!has_chosen() || !looks_like_elasticity(traits_) || traits_.has_modes ||
        std::string_view(attempt().preconditioner) != "amg")
      return {};
    return "this looks like elasticity: its rigid motions, from -coordinates or as the near-null space, "
           "would save iterations";
  }

  /// For the message of a solve that has failed, after `move_on` unless the iteration limit has ended it.
  CONJURE_COLD std::string failure(const Result& last) const {
    if (!exhausted_ && tried_.empty()) return text(last.message, ", with ", flags());
    return text(
        exhausted_ ? "no choice of " : "", flag(), exhausted_ ? " converged" : " ran out of iterations",
        given_.preconditioner.kind.chooses ? text(": ", findings_text(traits_, indefinite_)) : "",
        ". It tried ", tried_text(), exhausted_ ? "" : "; " + flags(), ". In the last, ", last.message);
  }

 private:
  static constexpr Index long_restart = 100;
  static constexpr Index short_restart = 4;

  struct Tried {
    std::string flags;
    std::string ending;
  };

  std::size_t first_hard() const { return attempts_.front().systems == Attempt::For::easy ? 1 : 0; }

  bool is_fallback() const { return current_ > first_hard(); }

  std::size_t first_ilu() const { return static_cast<std::size_t>(find_ilu(attempts_) - attempts_.begin()); }

  const char* flag() const { return given_.preconditioner.kind.chooses ? "-pc_type auto" : "-ksp_type auto"; }

  CONJURE_COLD std::string tried_text() const {
    std::string all;
    for (const Tried& each : tried_) all += text(all.empty() ? "" : "; ", each.flags, " (", each.ending, ")");
    return all;
  }

  const Choices& given_;
  MethodChoice method_;  // with the side of this solve
  Traits traits_;
  bool callers_preconditioner_ = false;
  std::vector<Attempt> attempts_;
  std::size_t current_ = 0;
  std::optional<Attempt> direct_;
  std::vector<Tried> tried_;
  bool indefinite_ = false;  // as CG has found
  bool exhausted_ = false;
  bool inherited_ = false;
  Index iterations_ = 0;  // of the last solve that converged
};

}  // namespace conjure::detail
