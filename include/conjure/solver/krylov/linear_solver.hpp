// A method bound to a system.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "conjure/solver/krylov/side_by_side.hpp"

namespace conjure::detail {

/// It borrows the owner, and lasts as long as that one's matrix. Its calls are collective.
template <class T, class Space>
class LinearSolver : Immovable {
 public:
  LinearSolver(SystemOwner<T, Space>& owner, MakeMethod<T, Space> make_method)
      : owner_(owner), make_method_(std::move(make_method)) {}

  bool is_current() const { return planned_ == owner_.revision() && owner_.is_current(); }

  /// Brings the system up to date, and plans the method for it.
  CONJURE_COLD void update();

  /// Throws what a solve would for its input. It must be current, as for the next.
  CONJURE_COLD void check(View<const T> b, View<T> x, const Settings& settings) const;
  CONJURE_COLD Outcome solve(View<const T> b, View<T> x, const Settings& settings,
                             const Allowance& allowance = {});

  /// How many of so many columns the next takes at once, or 1.
  CONJURE_COLD int prepare_columns(Index count, const Settings& settings);
  /// Their input must have been checked.
  CONJURE_COLD void solve(std::span<ColumnSolve<T>> columns, const Allowance& allowance);

  void replace_null_space(const NullSpace<T>& null_space) {
    owner_.replace_null_space(null_space, method_->workspace());
    update();
  }

  /// Null until it is set up.
  const Method<T>* method() const { return planned_ ? method_.get() : nullptr; }

 private:
  CONJURE_COLD void prepare_first_solve();

  SystemOwner<T, Space>& owner_;
  MakeMethod<T, Space> make_method_;
  std::unique_ptr<Method<T>> method_;
  std::optional<Index> planned_;  // for this revision
  std::optional<RefinedSolves<T, Space>> solves_;
  std::shared_ptr<SideBySide<T, Space>> side_by_side_;  // for this revision
};

template <class T, class Space>
void LinearSolver<T, Space>::update() {
  side_by_side_.reset();
  owner_.update_preconditioner();  // first, since its scratch memory is then gone
  const Team<Space>& team = owner_.system().team;
  const BookedAs booked(team.space.ledger(), Purpose::method);
  const Timed timed(team.space, {"KSPSetUp"});
  team.comm.agree([&] {
    if (method_) return;
    std::unique_ptr<Method<T>> made = make_method_(owner_.system());
    made->terms().check(team.comm);
    method_ = std::move(made);
    solves_.emplace(owner_, *method_);
  });
  owner_.update_null_space(method_->workspace());
  team.comm.agree([&] { method_->plan(); });
  solves_->update();
  if (!planned_) prepare_first_solve();
  planned_ = owner_.revision();
}

template <class T, class Space>
void LinearSolver<T, Space>::prepare_first_solve() {
  const System<T, Space>& system = owner_.system();
  if (!system.matrix.own_kernels() || system.team.transport) return;
  [[maybe_unused]] const Workspace<T> work = method_->workspace();
  if constexpr (QueuedSpace<Space>) {
    system.team.space.rehearse([&] {  // the kernels outside the method's loop
      system.team.run(ScaledDifference<T>{work.r, 1, work.z});
      system.team.run(Divide<T>{{{}, work.r}, work.z});
      system.residual(work.z, work.spare, 1, work.r);
      system.asymmetry(work);
      system.matrix.model().walk({work.z, work.spare});
      system.team.total(OverRowSizes<T>{work.r, work.z, work.spare, work.z, 1});
      method_->rehearse();
    });
  }
  // On a small system the probe is all latency, as much as a dozen iterations, so it is not left to a solve.
  if constexpr (ResidentSpace<Space>) {
    if (method_->needs_symmetry() && system.team.space.fits_in_cache(system.matrix.product(5).bytes))
      solves_->symmetry().is_symmetric(work);
  }
}

template <class T, class Space>
void LinearSolver<T, Space>::check(View<const T> b, View<T> x, const Settings& settings) const {
  const Team<Space>& team = owner_.system().team;
  team.comm.agree([&] {
    check_settings(settings);
    if (settings.transpose) fail("only a Solver solves with the transpose");
    method_->check(tested_norm(settings));
    check_vector(team.space, b, team.rows, "b");
    check_vector(team.space, x, team.rows, "x");
    check_distinct(b, x, "b and x");
    if (team.comm.size() > 1) terms_of<T>(settings).check(team.comm);
  });
}

template <class T, class Space>
Outcome LinearSolver<T, Space>::solve(View<const T> b, View<T> x, const Settings& settings,
                                      const Allowance& allowance) {
  check(b, x, settings);
  Outcome outcome = solves_->solve(b.data(), x.data(), settings, allowance);
  owner_.system().preconditioner.note_result(outcome.result, outcome.digits);
  return outcome;
}

template <class T, class Space>
int LinearSolver<T, Space>::prepare_columns(Index count, const Settings& settings) {
  constexpr Index most_vectors = 256;  // of all the columns' methods
  const Index vectors = method_->vectors_in_company();
  const auto most =
      static_cast<int>(vectors > 0 ? lesser<Index>(most_vectors / vectors, widest_block<Space>) : 0);
  if (lesser<Index>(count, most) < fewest_in_block<Space> || !owner_.system().matrix.own_kernels() ||
      solves_->corrects_at_once(settings))
    return 1;
  if (!side_by_side_) side_by_side_ = std::make_shared<SideBySide<T, Space>>(owner_);
  return side_by_side_->prepare(size_of_group(count, most), make_method_, *solves_);
}

template <class T, class Space>
void LinearSolver<T, Space>::solve(std::span<ColumnSolve<T>> columns, const Allowance& allowance) {
  side_by_side_->solve(columns, allowance);
  for (const ColumnSolve<T>& each : columns)
    owner_.system().preconditioner.note_result(each.outcome.result, each.outcome.digits);
}

}  // namespace conjure::detail
