// The method and the preconditioner of an engine: those of the flags, or those that `Automatic` chooses and
// moves on from.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "conjure/runtime/engine/automatic.hpp"

namespace conjure::detail {

/// It borrows the choices and the owner, whose recipe asks `preconditioner()`. Its calls are collective.
template <class T, class Space>
class SolvePlan : Immovable {
 public:
  SolvePlan(const Choices& choices, SystemOwner<T, Space>& owner) : choices_(choices), owner_(owner) {
    if (choices.chooses()) automatic_.emplace(choices);
  }

  PreconditionerChoice preconditioner() const {
    return automatic_ ? automatic_->preconditioner() : choices_.preconditioner;
  }

  /// Before a new preconditioner is built, which needs the room, or the owner's matrix goes.
  void drop_method() {
    linear_.reset();
    symmetric_.reset();
  }

  /// Multigrid's first set-up had the room of the method's vectors, and so does a refresh.
  void make_room() {
    const System<T, Space>& system = owner_.system();
    if (linear_ && !owner_.is_current() && system.team.comm.any(system.is_large())) linear_.reset();
  }

  bool is_current() const { return linear_ && linear_->is_current(); }
  const Method<T>* method() const { return linear_ ? linear_->method() : nullptr; }

  /// Looks at a matrix that is new or has new values. `once` is for work that has no second attempt.
  CONJURE_COLD void choose(bool once, bool unverified) {
    if (!automatic_) return;
    if (!owner_.is_current()) {
      const Timed timed(owner_.matrix().team().space, {"PCChoose"});
      Traits traits;
      owner_.matrix().team().comm.agree([&] {
        owner_.update_fixed_rows();
        traits = traits_of(owner_.matrix(), owner_.source_matrix(), owner_.system().fixed,
                           {!choices_.preconditioner.kind.chooses, unverified ? std::nullopt : symmetric_});
      });
      symmetric_ = traits.symmetric;
      traits.has_modes = !owner_.near_null_space().empty();
      traits.unverified = unverified && choices_.preconditioner.kind.chooses;
      traits.needs_definite = traits.unverified && choices_.method.kind.needs_symmetry;
      adopt(automatic_->follow(traits, owner_.has_own_preconditioner()));
    }
    adopt(once && automatic_->skip_easy());
  }

  /// After `choose`.
  CONJURE_COLD void update(const std::shared_ptr<const CgProducts<T>>& products) {
    products_ = products;
    if (!linear_) {
      linear_.emplace(owner_, [this](const System<T, Space>& system) {
        return (automatic_ ? automatic_->method() : choices_.method).make(system, products_.lock());
      });
    }
    linear_->update();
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
        .rtol = 1e-5, .max_iterations = 2000, .norm = choices_.settings.norm, .use_guess = false};
    for (;; set_up()) {
      system.randomise(x.data(), 1);
      system.apply(x.data(), b.data());
      const double size = norm(system.team, x.data());
      system.precondition(b.data(), x.data());
      Result result{.reason = Reason::diverged_dtol};
      if (norm(system.team, x.data()) < 10 * size) {
        result = linear_->solve(b, x, trial, automatic_->attempt().patience);
        if (result.converged || linear_->met_rounding()) break;
      }
      const bool more = automatic_->move_on(result, false);
      if (!more) automatic_->settle();
      adopt(true);
      if (!more) break;
    }
    drop_method();
  }

  const char* method_name() const {
    return (automatic_ && automatic_->has_chosen() ? automatic_->method() : choices_.method).kind.name;
  }

  /// Before the set-up of a solve.
  void expect(const Settings& settings) {
    if (automatic_) adopt(automatic_->begin_solve(settings.norm));
  }

  /// It must be current. `set_up` makes it so again.
  CONJURE_COLD Result solve(View<const T> b, View<T> x, const Settings& settings,
                            const std::function<void()>& set_up) {
    if (automatic_) return solve_in_attempts(b, x, settings, set_up);
    Result result = linear_->solve(b, x, settings);
    const bool is_long = result.iterations >= 500;
    const bool could_help = owner_.source_matrix().own_kernels() && !owner_.has_own_preconditioner();
    slow_ = could_help && result.converged && is_long &&
            choices_.preconditioner.kind.reads != Reads::near_null_space;
    if (could_help && !result.converged && !linear_->met_rounding() &&
        (is_long || result.reason != Reason::diverged_its))
      result.message += text("; ", auto_flag(), " chooses a solver that suits the matrix");
    return result;
  }

  /// What would make the last solve faster, or nothing.
  CONJURE_COLD std::string advice() const {
    if (automatic_) return automatic_->advice();
    return slow_ ? text("this took many iterations: ", auto_flag(), " may be far faster") : "";
  }

  /// The end of -ksp_view.
  CONJURE_COLD std::string description() const {
    const std::string more = advice();
    return text(automatic_ ? automatic_->description() : "",
                more.empty() ? "" : text("Advice: ", more, "\n"));
  }

 private:
  std::string auto_flag() const { return WordList::full_name(choices_.options, "-pc_type") + " auto"; }

  void adopt(bool changed) {
    if (!changed) return;
    linear_.reset();
    owner_.drop_preconditioner();
  }

  /// Each attempt starts from the x of the one before, and the caller sees one solve.
  CONJURE_COLD Result solve_in_attempts(View<const T> b, View<T> x, const Settings& given,
                                        const std::function<void()>& set_up) {
    Settings settings = given;
    Result all;
    bool first = true;
    if (given.monitor) {
      settings.monitor = [&](Index iteration, double norm) {
        if (first || iteration > 0) given.monitor(all.iterations + iteration, norm);
      };
    }
    for (;; first = false) {
      const Attempt& attempt = automatic_->attempt();
      // A low limit must leave room for multigrid.
      const Index share =
          attempt.systems == Attempt::For::easy ? greater<Index>(given.max_iterations / 2, 10) : attempt.most;
      settings.max_iterations = std::min({given.max_iterations - all.iterations, attempt.most, share});
      const Result last = linear_->solve(b, x, settings, attempt.patience);
      Result before = std::exchange(all, last);
      all.iterations += before.iterations;
      if (!first && !all.history.empty()) {
        all.history.erase(all.history.begin());
        all.history.insert(all.history.begin(), before.history.begin(), before.history.end());
      }
      const bool rounding = linear_->met_rounding();
      if (!last.converged && last.iterations > 0) symmetric_.reset();
      if (last.converged || (rounding && !linear_->came_near())) return all;
      if (all.iterations >= given.max_iterations || !automatic_->move_on(last, rounding)) {
        if (!rounding) all.message = automatic_->failure(last);
        return all;
      }
      settings.use_guess = true;
      adopt(true);
      set_up();
    }
  }

  const Choices& choices_;
  SystemOwner<T, Space>& owner_;
  std::optional<Automatic> automatic_;
  std::weak_ptr<const CgProducts<T>> products_;
  std::optional<LinearSolver<T, Space>> linear_;
  std::optional<bool> symmetric_;  // until a solve fails, or the matrix goes
  bool slow_ = false;
};

}  // namespace conjure::detail
