// The method and the preconditioner of an engine: those of the flags, or those that `Automatic` chooses and
// moves on from.
#pragma once

#include <cmath>
#include <deque>
#include <optional>
#include <string>

#include "conjure/runtime/automatic/automatic.hpp"
#include "conjure/runtime/automatic/direct_offer.hpp"
#include "conjure/runtime/automatic/transposed_system.hpp"
#include "conjure/runtime/engine/engine.hpp"

namespace conjure::detail {

/// It borrows the choices and the owner, whose recipe is `make_preconditioner`. Its calls are collective.
template <class T, class Space>
class SolvePlan : Immovable {
 public:
  SolvePlan(const Choices& choices, SystemOwner<T, Space>& owner, StoreMatrix<T, Space> store,
            StoreMatrix<T, Space> store_alone)
      : choices_(choices), owner_(owner), store_(std::move(store)), store_alone_(std::move(store_alone)) {
    if (choices.chooses()) automatic_.emplace(choices);
  }

  CONJURE_COLD AnyPreconditioner<T> make_preconditioner(const AnyMatrix<T, Space>& a,
                                                        const std::vector<Buffer<T>>& near_null) {
    if (const BuiltInPointer<T, Space> waiting = std::exchange(waiting_, {})) {
      waiting->update();
      return {waiting};
    }
    MethodFacts method = Methods::kind_of(method_name()).facts;
    method.is_watched = watches_;
    method.digits = digits();
    const PreconditionerInput<T, Space> input{
        a,
        automatic_ ? automatic_->block_size() : choices_.block_size.value_or(1),
        {near_null.begin(), near_null.end()},
        method,
        has_null_space(),
        structure_,
        store_,
        store_alone_};
    return (automatic_ ? automatic_->preconditioner() : choices_.preconditioner).make(input);
  }

  /// Before a new preconditioner is built, which needs the room, or the owner's matrix goes.
  void drop_method() {
    linear_.reset();
    transposed_.reset();
    seen_.reset();
    looked_at_.reset();
    waiting_.reset();
    offer_.reset();
    if (automatic_) automatic_->leave_direct();
  }

  /// Before the owner gets this matrix in place of its own. With the same rows it may be the old one with a
  /// few other entries, as at a sliding interface.
  CONJURE_COLD void leave_matrix(const AnyMatrix<T, Space>& next) {
    const auto sample = looked_at_;
    const bool was_direct = is_direct();
    drop_method();
    if (!owner_.has_preconditioner() || owner_.has_callers_preconditioner() ||
        owner_.preconditioning_matrix() != nullptr)
      return;
    const auto m = std::dynamic_pointer_cast<BuiltIn<T, Space>>(owner_.system().preconditioner.model());
    const bool alike =
        m && m->may_move() && next.entries() != nullptr && owner_.matrix().team().rows == next.team().rows;
    if (next.team().comm.any(!alike)) return;
    m->move_to(next);
    waiting_ = m;
    looked_at_ = sample;
    if (was_direct) automatic_->turn_direct("the last matrix had the direct solver");
  }

  const Structure<T>& structure() const { return structure_; }
  const StoreMatrix<T, Space>& store() const { return store_; }

  /// For this matrix and later ones.
  CONJURE_COLD void set_structure(const Structure<T>& structure) {
    structure_ = structure;
    drop_method();
    owner_.drop_preconditioner();
  }

  /// Factors depend on whether the matrix is known to be singular.
  CONJURE_COLD void set_null_space(bool constant, std::vector<Buffer<T>> vectors) {
    const bool had_one = has_null_space();
    owner_.set_null_space(constant, std::move(vectors));
    adopt(had_one != has_null_space() && (is_direct() || choices_.preconditioner.kind.is_exact));
  }

  /// Multigrid's first set-up had the room of the method's vectors, and so does a refresh.
  void make_room() {
    const System<T, Space>& system = owner_.system();
    if (linear_ && !owner_.is_current() && system.team.comm.any(system.is_large())) linear_.reset();
  }

  bool is_current() const { return linear_ && linear_->is_current(); }

  /// That of the last solve, or of the set-up.
  const Method<T>* method() const {
    const Method<T>* turned = transposes_ && transposed_ ? transposed_->method() : nullptr;
    return !linear_ ? nullptr : turned != nullptr ? turned : linear_->method();
  }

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
      if (offer_) offer_->open_again();
    }
    if (!once) return consider_direct_first();
    if (is_direct()) offer_.reset();
    adopt(automatic_->leave_direct());
    adopt(automatic_->skip_easy());
  }

  /// After `choose`. A fallback that cannot be set up is one more attempt that has failed.
  CONJURE_COLD void update(const std::shared_ptr<const CgProducts<T>>& products) {
    products_ = products;
    if (transposed_) transposed_->outdate();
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

  /// Before the set-up of a solve. Only here may the settings ask for the transpose, which holds from then
  /// on.
  void expect(const Settings& settings) {
    transposes_ = settings.transpose;
    expected_ = relative_tolerance<T>(settings);
    begin_attempts(settings);
  }

  /// It must be current, like the next.
  void check(View<const T> b, View<T> x, const Settings& settings) const { linear_->check(b, x, settings); }

  /// `set_up` makes it current again. Each attempt starts from the x of the one before, and the caller sees
  /// one solve. What was made or chosen for older values gets about the iterations that it took then.
  CONJURE_COLD Result solve(View<const T> b, View<T> x, const Settings& settings,
                            const std::function<void()>& set_up) {
    JoinedSolves joined(settings);
    return go_on(b, x, settings, joined, set_up);
  }

  /// How many of so many columns the next takes at once, or 1.
  CONJURE_COLD int prepare_columns(Index count, const Settings& settings) {
    return linear().prepare_columns(count, settings);
  }

  /// They take the present attempt side by side. One that fails there goes on alone.
  CONJURE_COLD std::vector<Result> solve(const std::vector<ColumnSolve<T>>& given,
                                         const std::function<void()>& set_up) {
    const Index rows = owner_.matrix().team().rows;
    std::deque<JoinedSolves> joined;
    std::vector<ColumnSolve<T>> columns;
    for (const ColumnSolve<T>& each : given) {
      check({each.b, rows}, {each.x, rows}, each.settings);
      columns.push_back(
          {each.b, each.x, joined.emplace_back(each.settings).next(leg(each.settings, 0, 0).limit())});
    }
    const Allowance allowed = allowance();
    linear().solve(columns, allowed);
    for (const ColumnSolve<T>& each : columns)
      note({each.outcome.result.iterations, each.outcome.digits}, each.outcome.result.converged);
    std::vector<Result> results;
    bool is_as_it_was = true;  // when the columns ran
    for (std::size_t k = 0; k < columns.size(); ++k) {
      std::optional<Outcome> first = std::move(columns[k].outcome);
      if (first->result.converged || (!automatic_ && allowed.pace == 0)) {
        joined[k].add(*first);
        results.push_back(joined[k].finish(std::move(first->result)));
        continue;
      }
      if (!std::exchange(is_as_it_was, false)) {
        joined[k].add(*first);
        first.reset();
        if (automatic_ && automatic_->is_exhausted()) begin_attempts(given[k].settings);
        set_up();
      }
      results.push_back(go_on({given[k].b, rows}, {given[k].x, rows}, given[k].settings, joined[k], set_up,
                              std::move(first)));
    }
    return results;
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
  static constexpr double iterations_after_failure = 300;  // that the next attempts can be expected to take

  struct Gain {
    Index iterations = 0;
    double digits = 0;
  };

  /// The iterations that are left to the present attempt, and until the direct solver is considered.
  struct Leg {
    Index most;
    Index pause;
    bool may_ask;

    Index limit() const { return lesser(most, pause); }
  };

  Leg leg(const Settings& settings, Index before_pause, Index taken) const {
    const Attempt attempt = automatic_ ? automatic_->attempt() : Attempt{};
    const bool is_easy = attempt.systems == Attempt::For::easy;
    // A low limit must leave room for multigrid.
    const Index share = is_easy ? greater<Index>(settings.max_iterations / 2, 10) : attempt.most;
    const Index most = greater(lesser(attempt.most, share), settings.min_iterations) - before_pause;
    const bool may_ask = offer_ && !is_direct() && !is_old() && !is_easy;
    return {most, may_ask ? greater(offer_->next_question(taken) - taken, settings.min_iterations) : most,
            may_ask};
  }

  void begin_attempts(const Settings& settings) {
    if (offer_ && automatic_->is_exhausted()) offer_.reset();
    if (automatic_) adopt(automatic_->begin_solve(tested_norm(settings)));
  }

  /// `first` is the outcome of the first leg, if that has been run.
  CONJURE_COLD Result go_on(View<const T> b, View<T> x, const Settings& settings, JoinedSolves& joined,
                            const std::function<void()>& set_up, std::optional<Outcome> first = {}) {
    Gain paused;                             // of this attempt, before its last pause
    for (Index taken = 0;; first.reset()) {  // by the attempts that are not easy
      const AnyPreconditioner<T>& m = owner_.system().preconditioner;
      const bool inherited = automatic_ && automatic_->is_inherited();
      const bool stale = m.is_stale();
      const bool only_trusted = on_trust_ && !inherited && !stale;
      const Leg next = leg(settings, paused.iterations, taken);
      const auto [most, pause, may_ask] = next;
      Outcome last = first ? std::move(*first) : linear().solve(b, x, joined.next(next.limit()), allowance());
      Result& result = last.result;
      joined.add(last);
      taken += may_ask ? result.iterations : 0;
      const Gain gain{paused.iterations + result.iterations, paused.digits + last.digits};
      paused = {};
      note(gain, result.converged);
      if (result.converged || (last.met_rounding && (!last.came_near || is_direct())))
        return joined.finish(std::move(result));

      bool goes_on = joined.iterations_left() > 0;
      if (goes_on && pause < most && result.iterations == pause && result.reason == Reason::diverged_its) {
        if (!turn_direct_if_slow(last, taken)) {
          paused = gain;
          continue;
        }
      } else if (goes_on && std::exchange(on_trust_, false) && look(false)) {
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
        if (goes_on && may_ask) turn_direct(after_failures, iterations_after_failure);
      }
      if (goes_on) set_up();
      if (automatic_ && automatic_->is_exhausted() && joined.iterations_left() > 0) {
        goes_on = turn_direct("all else has failed", std::nullopt);
        if (goes_on) set_up();
      }
      if (goes_on && !(automatic_ && automatic_->is_exhausted())) continue;
      if (automatic_ && !last.met_rounding) result.message = automatic_->failure(result);
      if (automatic_ && automatic_->is_exhausted()) drop_if_useless(b, x, settings, result);
      return joined.finish(std::move(result));
    }
  }

  /// For A or its transpose. The plan must be current.
  CONJURE_COLD LinearSolver<T, Space>& linear() {
    if (!transposes_ || owner_.matrix().cost().symmetric) return *linear_;
    if (!transposed_) transposed_.emplace(owner_);
    return transposed_->solver(store_, [this](const System<T, Space>& system) {
      MethodChoice method = automatic_ ? automatic_->method() : choices_.method;
      // Rows that fix a value are columns there, which a symmetric method cannot leave out.
      if (method.is_free && method.kind.facts.needs_symmetry && !is_nearly_symmetric(system.matrix))
        method.choose(method.side == Side::left ? "gmres" : "fgmres");
      return method.template make<T, Space>(system, nullptr);
    });
  }

  /// Whether the attempt or its preconditioner was made for older values.
  bool is_old() const {
    return (automatic_ && automatic_->is_inherited()) || owner_.system().preconditioner.is_stale();
  }

  Allowance allowance() const {
    return {automatic_ ? automatic_->attempt().patience : 0,
            is_old() || on_trust_ ? pace_ : owner_.system().preconditioner.trial_pace()};
  }

  void note(const Gain& gain, bool converged) {
    if (!converged) return;
    if (!is_old() && !is_direct() && gain.iterations > 0)
      pace_ = static_cast<double>(gain.iterations) / greater(gain.digits, 1.0);
    if (automatic_) automatic_->note_convergence(gain.iterations);
  }

  bool is_direct() const { return automatic_ && automatic_->is_direct(); }
  bool has_null_space() const { return owner_.has_constant_null_space() || !owner_.null_vectors().empty(); }

  /// The offer remembers its price, so asking again costs nothing.
  CONJURE_COLD void consider_direct_first() {
    if (!choices_.may_choose_direct || !automatic_->traits().stored ||
        owner_.preconditioning_matrix() != nullptr)
      return;
    if (!offer_) offer_.emplace(owner_.matrix());
    if (offer_->is_small() && !is_direct() && !choices_.asks_to_iterate())
      turn_direct("its factors cost less than iterating would",
                  expected_iterations(automatic_->traits(), digits()));
  }

  /// The pace so far foretells the iterations that are left, but only up to a few times those taken.
  CONJURE_COLD bool turn_direct_if_slow(const Outcome& last, Index taken) {
    const double pace = static_cast<double>(last.result.iterations) / greater(last.digits, 0.01);
    const double left = last.shortfall > 1 ? pace * std::log10(last.shortfall) : static_cast<double>(taken);
    const std::string flags = automatic_->flags();
    if (!turn_direct("iterating has proved slower than its factors",
                     lesser(left, 3 * static_cast<double>(taken))))
      return false;
    automatic_->note(flags, text("left after ", taken));
    return true;
  }

  /// If it is predicted to cost less than so many iterations, or without those if it fits.
  CONJURE_COLD bool turn_direct(const char* why, std::optional<double> iterations) {
    BuiltInPointer<T, Space> solver;
    try {
      solver = offer_ ? offer_->take(iterations, has_null_space()) : nullptr;
    } catch (const Error& error) {
      automatic_->note("-pc_type lu", error.what());
    }
    if (!solver) return false;
    adopt(automatic_->turn_direct(why));
    waiting_ = solver;
    return true;
  }

  /// On a singular matrix, the attempts may have carried x far along a null vector, and gained nothing.
  CONJURE_COLD void drop_if_useless(View<const T> b, View<T> x, Settings settings, Result& result) {
    const AnyMatrix<T, Space>& a = owner_.matrix();
    if (!a.own_kernels() || result.relative_residual < 1e-3) return;
    const Comparison norms = compare(a.team(), x.data(), b.data());
    const double cancellation =
        a.team().comm.largest(a.model().largest_row()) * norms.first_norm / norms.second_norm;
    if ((cancellation < 1e6 || owner_.system().fixed.has_penalty()) && result.relative_residual < 10) return;
    settings = {.max_iterations = 0,
                .norm = tested_norm(settings),
                .use_guess = false,
                .residual_scale = settings.residual_scale};
    const Result of_zero = linear().solve(b, x, settings).result;
    result.residual_norm = of_zero.residual_norm;
    result.relative_residual = of_zero.relative_residual;
    result.message += "; x was of no use, and is set to zero";
  }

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
    traits.tuned = choices_.tunes_preconditioner();
    traits.has_edges = structure_.edges != nullptr;
    traits.saddle = traits.stored && (traits.saddle || (structure_.fields && !traits.reservoir));
    traits.unverified = unverified && choices_.preconditioner.kind.chooses;
    traits.needs_definite = traits.unverified && choices_.method.kind.facts.needs_symmetry;
    const bool was_direct = is_direct();
    const bool changed = automatic_->follow(traits, owner_.has_callers_preconditioner());
    if (changed && was_direct) offer_.reset();
    return changed;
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
    waiting_.reset();
    linear_.reset();
    if (transposed_) transposed_->outdate();
    owner_.drop_preconditioner();
  }

  const Choices& choices_;
  SystemOwner<T, Space>& owner_;
  StoreMatrix<T, Space> store_;
  StoreMatrix<T, Space> store_alone_;
  Structure<T> structure_;
  std::optional<Automatic> automatic_;
  std::weak_ptr<const CgProducts<T>> products_;
  std::optional<LinearSolver<T, Space>> linear_;
  std::optional<TransposedSystem<T, Space>> transposed_;
  bool transposes_ = false;
  std::optional<std::pair<std::array<Index, 4>, bool>>
      seen_;                                    // the values that were chosen for, and `unverified`
  std::shared_ptr<const RowSample> looked_at_;  // when the traits were read
  bool on_trust_ = false;                       // they were not read for these values
  /// To be set up: the last matrix's preconditioner, or the direct solver after its analysis.
  BuiltInPointer<T, Space> waiting_;
  std::optional<DirectOffer<T, Space>> offer_;  // where it is allowed
  std::optional<double> expected_;              // relative tolerance of the coming solve
  bool watches_ = false;                        // the solves that the preconditioner is built for
  double pace_ = 3;  // iterations for each digit, of the last solve for which all was new
};

}  // namespace conjure::detail
