// The method and the preconditioner of an engine: those of the flags, or those that `Automatic` chooses and
// moves on from.
#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "conjure/runtime/automatic/automatic.hpp"
#include "conjure/runtime/engine/engine.hpp"

namespace conjure::detail {

/// It borrows the choices and the owner, whose recipe is `make_preconditioner`. Its calls are collective.
template <class T, class Space>
class SolvePlan : Immovable {
 public:
  SolvePlan(const Choices& choices, SystemOwner<T, Space>& owner) : choices_(choices), owner_(owner) {
    if (choices.chooses()) automatic_.emplace(choices);
  }

  CONJURE_COLD AnyPreconditioner<T> make_preconditioner(const AnyMatrix<T, Space>& a,
                                                        const std::vector<Buffer<T>>& near_null) {
    if (const BuiltInPointer<T, Space> moved = std::exchange(moved_, {})) {
      moved->update();
      return {moved};
    }
    MethodFacts method = Methods::kind_of(method_name()).facts;
    method.is_watched = watches_;
    method.digits = digits();
    const PreconditionerInput<T, Space> input{
        a,
        automatic_ ? automatic_->block_size() : choices_.block_size.value_or(1),
        {near_null.begin(), near_null.end()},
        method};
    return (automatic_ ? automatic_->preconditioner() : choices_.preconditioner).make(input);
  }

  /// Before a new preconditioner is built, which needs the room, or the owner's matrix goes.
  void drop_method() {
    linear_.reset();
    seen_.reset();
    looked_at_.reset();
    moved_.reset();
  }

  /// Before the owner gets this matrix in place of its own. With the same rows it may be the old one with a
  /// few other entries, as at a sliding interface.
  CONJURE_COLD void leave_matrix(const AnyMatrix<T, Space>& next) {
    const auto sample = looked_at_;
    drop_method();
    if (!owner_.has_preconditioner() || owner_.has_callers_preconditioner() ||
        owner_.preconditioning_matrix() != nullptr)
      return;
    const auto m = std::dynamic_pointer_cast<BuiltIn<T, Space>>(owner_.system().preconditioner.model());
    const bool alike =
        m && m->may_move() && next.entries() != nullptr && owner_.matrix().team().rows == next.team().rows;
    if (next.team().comm.any(!alike)) return;
    m->move_to(next);
    moved_ = m;
    looked_at_ = sample;
  }

  /// Multigrid's first set-up had the room of the method's vectors, and so does a refresh.
  void make_room() {
    const System<T, Space>& system = owner_.system();
    if (linear_ && !owner_.is_current() && system.team.comm.any(system.is_large())) linear_.reset();
  }

  bool is_current() const { return linear_ && linear_->is_current(); }
  const Method<T>* method() const { return linear_ ? linear_->method() : nullptr; }

  /// Looks at a matrix that is new or has new values. `once` is for work that has no second attempt.
  CONJURE_COLD void choose(Goal goal, bool once) {
    watches_ = goal == Goal::linear_solves;
    const bool unverified = goal == Goal::preconditioning;
    if (!automatic_) return;
    if (std::pair(owner_.values(), unverified) != seen_) {
      const Timed timed(owner_.matrix().team().space, {"PCChoose"});
      seen_.reset();
      on_trust_ = watches_ && automatic_->has_short_solves() && has_hardly_moved();
      adopt(on_trust_ ? automatic_->inherit() : look(unverified));
      seen_ = {owner_.values(), unverified};
    }
    adopt(once && automatic_->skip_easy());
  }

  /// After `choose`. A fallback that cannot be set up is one more attempt that has failed.
  CONJURE_COLD void update(const std::shared_ptr<const CgProducts<T>>& products) {
    products_ = products;
    for (;; adopt(true)) {
      if (!linear_) {
        linear_.emplace(owner_, [this](const System<T, Space>& system) {
          return (automatic_ ? automatic_->method() : choices_.method).make(system, products_.lock());
        });
      }
      try {
        return linear_->update();
      } catch (const Error& error) {
        if (!automatic_ || !automatic_->may_break()) throw;
        if (automatic_->is_inherited()) {
          automatic_->go_back();
        } else if (!automatic_->move_on(error.what())) {
          automatic_->rest();
        }
      }
    }
  }

  /// After `choose`. A preconditioner that the caller applies gets no second attempt, so a doubtful one must
  /// solve a system first, and not magnify its solution, which would hide a residual in its norm. `set_up`
  /// makes the method current.
  CONJURE_COLD void prove(const std::function<void()>& set_up) {
    if (!automatic_ || !automatic_->is_doubtful()) return;
    set_up();
    const System<T, Space>& system = owner_.system();
    Buffer<T> b;
    Buffer<T> x;
    system.team.comm.agree([&] {
      b = {system.team.space, system.team.rows};
      x = {system.team.space, system.team.rows};
    });
    const Settings trial{
        .rtol = 1e-5, .max_iterations = 2000, .norm = tested_norm(choices_.settings), .use_guess = false};
    for (;; set_up()) {
      system.randomise(x.data(), 1);
      system.apply(x.data(), b.data());
      const double size = norm(system.team, x.data());
      system.precondition(b.data(), x.data());
      Outcome outcome{{.reason = Reason::diverged_dtol}};
      if (norm(system.team, x.data()) < 10 * size) {
        outcome = linear_->solve(b, x, trial, {automatic_->attempt().patience});
        if (outcome.result.converged || outcome.met_rounding) break;
      }
      const bool more = automatic_->move_on(outcome.result);
      if (!more) automatic_->settle();
      adopt(true);
      if (!more) break;
    }
    linear_.reset();
  }

  const char* method_name() const {
    return automatic_ && automatic_->has_chosen() ? automatic_->method_name() : choices_.method.kind.name;
  }

  /// Before the set-up of a solve.
  void expect(const Settings& settings) {
    expected_ = relative_tolerance<T>(settings);
    if (automatic_) adopt(automatic_->begin_solve(tested_norm(settings)));
  }

  /// It must be current, like the next.
  void check(View<const T> b, View<T> x, const Settings& settings) const { linear_->check(b, x, settings); }

  /// `set_up` makes it current again. Each attempt starts from the x of the one before, and the caller sees
  /// one solve. What was made or chosen for older values gets about the iterations that it took then.
  CONJURE_COLD Result solve(View<const T> b, View<T> x, const Settings& settings,
                            const std::function<void()>& set_up) {
    JoinedSolves joined(settings);
    for (;;) {
      const AnyPreconditioner<T>& m = owner_.system().preconditioner;
      const bool inherited = automatic_ && automatic_->is_inherited();
      const bool stale = m.is_stale();
      const Attempt attempt = automatic_ ? automatic_->attempt() : Attempt{};
      // A low limit must leave room for multigrid.
      const Index share = attempt.systems == Attempt::For::easy
                              ? greater<Index>(settings.max_iterations / 2, 10)
                              : attempt.most;
      const Index most = greater(lesser(attempt.most, share), settings.min_iterations);
      const bool only_trusted = on_trust_ && !inherited && !stale;
      Outcome last =
          linear_->solve(b, x, joined.next(most),
                         {attempt.patience, inherited || stale || on_trust_ ? pace_ : m.trial_pace()});
      Result& result = last.result;
      joined.add(last);
      if (!inherited && !stale && result.converged && result.iterations > 0)
        pace_ = static_cast<double>(result.iterations) / greater(last.digits, 1.0);
      if (automatic_ && result.converged) automatic_->note_convergence(result.iterations);
      if (result.converged || (last.met_rounding && !last.came_near)) return joined.finish(std::move(result));

      bool goes_on = joined.iterations_left() > 0;
      if (goes_on && std::exchange(on_trust_, false) && look(false)) {
        adopt(true);
      } else if (goes_on && only_trusted && result.reason == Reason::diverged_its &&
                 result.iterations < most) {
        continue;  // the choice was right, and now gets its full time
      } else if (goes_on && inherited) {
        adopt(automatic_->go_back());
      } else if (goes_on && (stale || m.trial_pace() > 0)) {
        m.distrust();
      } else {
        adopt(goes_on = goes_on && automatic_ && automatic_->move_on(result));
      }
      if (goes_on) set_up();
      if (goes_on && !(automatic_ && automatic_->is_exhausted())) continue;
      if (automatic_ && !last.met_rounding) result.message = automatic_->failure(result);
      return joined.finish(std::move(result));
    }
  }

  /// What would make the last solve faster, or nothing.
  std::string advice() const { return automatic_ ? automatic_->advice() : ""; }

  /// The end of -ksp_view.
  CONJURE_COLD std::string description() const {
    const std::string more = advice();
    return text(automatic_ ? automatic_->description() : "",
                more.empty() ? "" : text("Advice: ", more, "\n"));
  }

 private:
  double digits() const {
    return -std::log10(greater(expected_.value_or(relative_tolerance<T>(choices_.settings)), 1e-20));
  }

  /// Reads the traits, and returns whether the choice has changed.
  CONJURE_COLD bool look(bool unverified) {
    const AnyMatrix<T, Space>& a = owner_.matrix();
    Traits traits;
    a.team().comm.agree([&] {
      traits = traits_of(a, owner_.source_matrix(), !choices_.preconditioner.kind.chooses, digits());
      looked_at_ = !unverified && a.entries() != nullptr && owner_.preconditioning_matrix() == nullptr
                       ? a.entries()->sample()
                       : nullptr;
    });
    traits.has_modes = !owner_.near_null_space().empty();
    traits.unverified = unverified && choices_.preconditioner.kind.chooses;
    traits.needs_definite = traits.unverified && choices_.method.kind.facts.needs_symmetry;
    return automatic_->follow(traits, owner_.has_callers_preconditioner());
  }

  /// Since the traits were read, by a sample. Whatever that misses shows in the solve.
  CONJURE_COLD bool has_hardly_moved() const {
    if (!looked_at_) return false;
    const AnyMatrix<T, Space>& a = owner_.matrix();
    RowSample::Distance moved{};
    a.team().comm.agree([&] { moved = a.entries()->sample()->distance(*looked_at_, a.team().comm); });
    return moved.of_off_diagonals < 0.1 && moved.of_sums < 0.01;
  }

  void adopt(bool changed) {
    if (!changed) return;
    moved_.reset();
    linear_.reset();
    owner_.drop_preconditioner();
  }

  const Choices& choices_;
  SystemOwner<T, Space>& owner_;
  std::optional<Automatic> automatic_;
  std::weak_ptr<const CgProducts<T>> products_;
  std::optional<LinearSolver<T, Space>> linear_;
  std::optional<std::pair<std::array<Index, 4>, bool>>
      seen_;                                    // the values that were chosen for, and `unverified`
  std::shared_ptr<const RowSample> looked_at_;  // when the traits were read
  bool on_trust_ = false;                       // they were not read for these values
  BuiltInPointer<T, Space> moved_;  // the last matrix's preconditioner, until it is set up for this one
  std::optional<double> expected_;  // relative tolerance of the coming solve
  bool watches_ = false;            // the solves that the preconditioner is built for
  double pace_ = 3;                 // iterations for each digit, of the last solve for which all was new
};

}  // namespace conjure::detail
