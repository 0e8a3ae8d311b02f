// Restarted GMRES on B = A M⁻¹ (right) or B = M⁻¹A (left), with classical Gram-Schmidt:
//
//   w = B uⱼ
//   aᵢ = w·uᵢ / uᵢ·uᵢ  for i ≤ j                  Project
//   uⱼ₊₁ = g (w - Σ aᵢuᵢ),  and its length        Extend, whose step rotates the new column of H
//   x += M⁻¹ Σ yᵢuᵢ  at the restart               Correct
//
// The vectors are not normalised: g is a power of two that keeps them near 1, and their lengths go into H.
// Extend also measures how far uⱼ₊₁ is from orthogonal, by its product with a random combination of the
// vectors that it loads anyway. If that is too far, the next round of these kernels skips its product and
// takes uⱼ₊₁ for w, so a second pass costs nothing until it is needed. The outer loop makes each restart.
#pragma once

#include <cmath>
#include <memory>
#include <string>

#include "conjure/solver/krylov/gmres_phases.hpp"
#include "conjure/solver/krylov/public_solver.hpp"

namespace conjure {

struct GmresOptions {
  /// Iterations between restarts, from 1 to 1000. Each costs a vector of memory.
  Index restart = 30;
  Side side = Side::right;
  /// Allows a preconditioner that differs from call to call, for twice the vectors. Only on the right.
  bool flexible = false;
};

namespace detail {

inline constexpr Index max_restart = 1000;
static_assert(max_restart < max_long_sum);

template <class T, class Space>
class GmresMethod final : public Method<T> {
 public:
  CONJURE_COLD GmresMethod(const System<T, Space>& system, const GmresOptions& options)
      : system_(system),
        team_(system.team),
        options_(checked(options)),
        restart_(static_cast<int>(lesser(options.restart, greater<Index>(team_.global_rows, 1)))),
        stride_(basis_stride(team_.rows)),
        vectors_(filled<T>(team_.space, (restart_ + 3) * stride_, 0)),
        rows_(filled<GmresRow>(team_.space, restart_ + 1, 0)),
        triangle_(filled<double>(team_.space, Index{restart_} * restart_, 0)),
        totals_(filled<double>(team_.space, restart_ + 1, 0)),
        driver_(team_.space) {}

  const char* name() const override { return options_.flexible ? "fgmres" : "gmres"; }
  bool needs_symmetry() const override { return false; }
  void check(Norm norm) const override { check_side(name(), options_.side, norm); }

  Terms terms() const override {
    return Method<T>::terms().add("the restart", restart_).add("the side", side_name(options_.side));
  }

  /// Enqueues one iteration, or the second pass of the one before.
  void iterate() const {
    const Gate gate = &driver_.state()->multiplying;
    if (QueuedSpace<Space> || *gate) multiply(gate);
    project();
    extend();
  }

  Index vectors_in_company() const override {
    return left() ? 0 : (options_.flexible ? 2 : 1) * restart_ + 3;
  }
  void keep_company() override { driver_.record_nothing(); }

  Request<T> advance(int stage) const override {
    using For = typename Request<T>::For;
    const Gate gate = &driver_.state()->multiplying;
    if (stage == 0) return {For::preconditioner, input(), between(), gate};
    if (stage == 1) return {For::product, between(), w(), gate};
    system_.keep_in_range(w());
    keep();
    project();
    extend();
    return {};
  }

  Progress run(const Restart<T>& restart) override {
    if (const bool follows = restart.norm_kind == Norm::one; follows != follows_) {
      follows_ = follows;
      team_.comm.agree([&] { plan(); });
    }
    GmresState<T> state{restart, rows_.data(), triangle_.data(), restart_};
    if (follows_) state.review = -1;  // only its 2-norm must fall, which the outer loop sees at each restart
    state.last_iteration = lesser(state.last_iteration, state.iteration + restart_);
    state = driver_.run(state, restart.listener, restart.company, [this] { extend(); });
    if (state.size > 1) correct(state.size - 1, restart.x_scale / restart.norm_scale, restart.x);
    return state;
  }

  CONJURE_COLD void plan() override {
    diagonal_ = left() ? std::nullopt : system_.preconditioner.pointwise();
    if (options_.flexible && !diagonal_ && kept_.empty())
      kept_ = filled<T>(team_.space, restart_ * stride_, 0);
    if (follows_ && residual_.empty()) residual_ = {team_.space, team_.rows};
    // Batches that end at a restart.
    Queue queue = system_.queue();
    int batch = lesser(queue.iterations, restart_);
    while (restart_ % batch != 0) --batch;
    if (2 * batch > lesser(queue.iterations, restart_)) queue.iterations = batch;
    driver_.use_loop([this] { iterate(); }, queue);
  }

  /// It restarts from what is in w.
  Workspace<T> workspace() const override {
    return {left() ? input() : w(), left() ? w() : input(), between()};
  }
  void rehearse() const override { correct(0, 1, w()); }

  CONJURE_COLD std::string description() const override {
    const Index beside = project_cost().bytes + extend_cost().bytes;
    return text("restart ", restart_, ", preconditioned on the ", side_name(options_.side),
                ", 2 passes over the basis an iteration", system_.traffic(1, beside, diagonal_.has_value()),
                ", in ", driver_.description());
  }

  CONJURE_COLD std::string explain(Reason reason) const override {
    if (reason == Reason::diverged_stagnated) {
      return text(name(), "(", restart_,
                  ") has stalled, and at its pace cannot converge within the iteration limit; it "
                  "needs a longer restart or a better preconditioner, or the matrix is singular");
    }
    if (reason != Reason::diverged_breakdown) return {};
    return text(name(),
                " broke down, because the matrix or the preconditioner is singular in this precision");
  }

 private:
  static GmresOptions checked(const GmresOptions& options) {
    if (options.restart < 1 || options.restart > max_restart)
      fail("the restart of GMRES must be from 1 to ", max_restart, ", not ", options.restart);
    if (options.flexible && options.side == Side::left)
      fail("flexible GMRES can only precondition on the right");
    return options;
  }

  bool left() const { return options_.side == Side::left; }
  Basis<T> basis() const { return {vectors_.data(), stride_}; }
  double* coefficients() const { return totals_.data() + 1; }
  /// Between A and M⁻¹. It has the place of the basis's last vector, of which only the length is used.
  T* between() const { return vectors_.data() + restart_ * stride_; }
  T* input() const { return between() + stride_; }
  T* w() const { return input() + stride_; }

  /// w = B uⱼ.
  void multiply(Gate gate) const {
    if (diagonal_) return system_.apply_in_range(input(), w(), gate);
    system_.apply_preconditioned(options_.side, input(), between(), w(), gate);
    keep();
  }

  void keep() const {
    if (!options_.flexible) return;
    driver_.pass(team_, system_.pass("VecCopy", 2, 0), GmresKeep<T>{between(), kept_.data(), stride_});
  }

  void project() const {
    const Timed timed(team_.space, project_cost());
    double* totals = team_.long_totals(totals_.data());
    for (int first = 0; first < restart_; first += GmresDots::most)
      team_.space.run(GmresDots{{team_.rows}}, GmresProject<T>{basis(), {w()}, first, totals},
                      driver_.state());
    team_.long_sum(restart_ + 1);
    if (team_.transport) team_.space.for_each(restart_ + 1, TakeTotals{totals, totals_.data()});
  }

  void extend() const {
    const Timed timed(team_.space, extend_cost());
    const GmresExtend<T> phase{basis(),
                               coefficients(),
                               rows_.data(),
                               w(),
                               input(),
                               diagonal_.value_or(Pointwise<T>{}),
                               std::sqrt(static_cast<double>(team_.global_rows)),
                               vectors_.data()};
    team_.space.run(NarrowCombination{{team_.rows}},
                    LeaveTotals<GmresExtend<T>>{phase, team_.long_totals(nullptr)}, driver_.state());
    if (team_.transport) team_.transport->begin_sum(GmresExtend<T>::sums);
    team_.end(phase, driver_.state());
    if (follows_)
      driver_.pass(team_, system_.pass("AXPBY+Norm", 3, 4), GmresFollow<T>{residual_.data(), basis()});
  }

  void correct(int columns, double scale, T* x) const {
    const Timed timed(team_.space, system_.pass("VecMAXPY", columns + 2, 2 * columns + 3, diagonal_));
    const auto combine = [&](const T* vectors, double factor, const T* start, T* out) {
      run_plain(team_.space, NarrowCombination{{team_.rows}},
                AddCombination<T>{{vectors, stride_, columns},
                                  coefficients(),
                                  diagonal_.value_or(Pointwise<T>{}),
                                  factor,
                                  start,
                                  out});
    };
    team_.space.for_each(1,
                         GmresSubstitute{rows_.data(), triangle_.data(), restart_, columns, coefficients()});
    if (left() || diagonal_) return combine(vectors_.data(), scale, x, x);
    if (options_.flexible) return combine(kept_.data(), scale, x, x);
    combine(vectors_.data(), 1, nullptr, input());
    if (columns > 0) system_.precondition(input(), between());  // a rehearsal must not call the caller's code
    team_.run(ScaledDifference<T>{between(), -scale, between()});
    team_.run(ScaledDifference<T>{x, 1, x, between()});
  }

  // The means over a restart, since only the state knows j.

  Operation project_cost() const {
    double reads_of_w = 0;
    for (int first = 0; first < restart_; first += GmresDots::most) reads_of_w += restart_ - first;
    return system_.pass("VecMDot", (restart_ + 1) / 2.0 + reads_of_w / restart_, restart_ + 1);
  }

  Operation extend_cost() const {
    return system_.pass("VecMAXPY", (restart_ + 1) / 2.0 + 3, 2 * restart_ + 9, diagonal_);
  }

  const System<T, Space>& system_;
  const Team<Space>& team_;
  GmresOptions options_;
  int restart_;  // no more than the rows
  Index stride_;
  Buffer<T> vectors_;     // the basis, the input and w
  Buffer<T> kept_;        // each M⁻¹uⱼ, if M may vary
  bool follows_ = false;  // the residual as a vector, for the 1-norm
  Buffer<T> residual_;
  Buffer<GmresRow> rows_;
  Buffer<double> triangle_;
  Buffer<double> totals_;  // the size of w, and the coefficients
  Driver<Space, GmresState<T>> driver_;
  std::optional<Pointwise<T>> diagonal_;  // if it is fused into Extend
};

template <class T, class Space>
std::unique_ptr<Method<T>> make_gmres(const System<T, Space>& system, const GmresOptions& options) {
  return std::make_unique<GmresMethod<T, Space>>(system, options);
}

template <Operator A>
using GmresBase = PublicSolver<A, MakerOf<make_gmres<ValueOf<A>, SpaceOf<A>>, GmresOptions>>;

}  // namespace detail

/// Restarted GMRES, for any nonsingular matrix.
template <Operator A>
class Gmres : public detail::GmresBase<A> {
 public:
  using detail::GmresBase<A>::GmresBase;
};

template <Operator A>
Gmres(const A&, GmresOptions = {}) -> Gmres<A>;

template <Operator A, Preconditioner<detail::ValueOf<A>> M>
Gmres(const A&, M, GmresOptions = {}) -> Gmres<A>;

}  // namespace conjure
