// CG for a system in double precision whose preconditioner works in single. r, z, p and q are stored in
// single, so no pass only rounds. x stays in double, and each product is that of the exact matrix with p as
// it is stored. So only the rounding of r and q parts r from the true residual, by about 10⁻⁷ of the largest
// r so far. Before that matters the iterations pause, and r is replaced by b - A x. They keep their direction
// (reliable updates: Sleijpen and van der Vorst).
//
// Where the preconditioner has a numbering of its own, the iterations run in that, with a copy of the matrix.
#pragma once

#include "conjure/matrix/algebra/plain_matrix.hpp"
#include "conjure/solver/krylov/cg_products.hpp"
#include "conjure/solver/krylov/method.hpp"

namespace conjure::detail {

struct MixedCgState : CgState<double, float> {
  double squares = 0;    // of r
  double peak = 0;       // of those, since r was replaced
  bool paused = false;   // for a new r
  bool needs_z = false;  // the preconditioner's gate
};

/// r -= α q, and its norms.
struct MixedSubtract : CgSubtract<double, float> {
  static constexpr int sums = 3;

  CONJURE_HD Sums<3> write(Index i, Pair<float> loaded) const {
    const float next = subtracted(loaded);
    r[i] = next;
    return {{static_cast<double>(next) * next, next, term_of_norm(norm_scale * next, one_norm)}};
  }

  CONJURE_HD static void step(MixedCgState& s, const Sums<3>& totals) {
    constexpr double fall = 1e-4;          // at which r is replaced
    constexpr double within_reach = 3e-6;  // unless the goal is this near
    s.squares = totals[0];
    s.peak = greater(s.peak, s.squares);
    s.drift = totals[1] * s.per_row;
    s.backward = !s.backward;
    s.subtracted(totals[2]);
    s.paused = s.running && s.squares < fall * fall * s.peak &&
               s.squares * s.goal < within_reach * within_reach * s.peak * s.norm;
    s.needs_z = s.running = s.running && !s.paused;
  }
};

/// r·z and z·z.
struct MixedMeasure {
  static constexpr int sums = 2;
  const float* r;
  const float* z;

  CONJURE_HD static bool begin(const MixedCgState& s) { return s.running; }
  CONJURE_HD Pair<float> read(Index i) const { return {r[i], z[i]}; }

  CONJURE_HD static Sums<2> write(Index /*i*/, Pair<float> loaded) {
    const double zi = loaded.second;
    return {{loaded.first * zi, zi * zi}};
  }

  CONJURE_HD static void step(MixedCgState& s, const Sums<2>& totals) {
    s.needs_z = false;
    if (!s.is_tested) s.test_sum(totals[1] * s.norm_scale * s.norm_scale, totals[0]);
    s.turn(totals[0]);
  }
};

/// Rounds a vector, and sums its squares.
struct ToSingleVector {
  static constexpr int sums = 1;
  const double* given;
  const std::uint32_t* row_at;  // null for the same order
  double factor;
  float* out;

  CONJURE_HD double read(Index i) const { return factor * given[row_at != nullptr ? row_at[i] : i]; }

  CONJURE_HD Sums<1> write(Index i, double value) const {
    out[i] = static_cast<float>(value);
    return term(value * value);
  }
};

struct WithSteps {
  const double* x;
  const double* steps;
  const Local* place_of;
  CONJURE_HD double operator()(Index i) const { return x[i] + steps[place_of[i]]; }
};

/// It borrows the system, and a workspace whose halves are its vectors.
template <class Space>
class MixedCg {
 public:
  /// Null if the preconditioner has no such form, or it does not fit the system.
  CONJURE_COLD static std::unique_ptr<MixedCg> attempt(const System<double, Space>& system,
                                                       const CgProducts<double>* products,
                                                       const Workspace<double>& work) {
    const std::optional<SinglePreconditioner> m = system.preconditioner.in_single();
    if (!m || products == nullptr || !system.null_space.basis().empty() ||
        m->fixed_rows != system.fixed.fingerprint())
      return nullptr;
    return std::unique_ptr<MixedCg>(new MixedCg(system, *products, *m, work));
  }

  CONJURE_COLD Progress run(const Restart<double>& restart) const {
    const double to_single = unit_scale(restart.size);
    const double of_z = restart.norm_kind == Norm::preconditioned ? m_.scale
                        : restart.norm_kind == Norm::natural      ? std::sqrt(m_.scale)
                                                                  : 1;
    MixedCgState state{{restart, renumbered_ ? steps_.data() : restart.x}};
    if (system_.null_space.has_constant()) state.per_row = 1 / static_cast<double>(team().global_rows);
    state.other = half(work_.z, 0);
    state.p = half(work_.z, 1);
    state.q_scale = unit_scale(system_.fixed.largest_row());
    state.x_scale *= state.q_scale / to_single;
    state.norm_scale *= of_z / to_single;
    state.tape = coefficients_.tape();
    state.peak = restart.size * to_single * (restart.size * to_single);
    state.is_tested = true;
    state.needs_z = is_plain(restart.norm_kind);
    round(work_.r, to_single, r());
    if (!state.needs_z) round(work_.z, to_single / m_.scale, z());
    for (;;) {
      team().space.fill_bytes(steps_.data(), 0, steps_.bytes());
      state = driver_.run(state, restart.listener);
      if (state.steps_due > 0) team().run(CgLastSteps<double, float>{state});
      if (renumbered_)
        team().run(
            Tabulate<WithSteps, double>{{restart.x, steps_.data(), m_.ordering->place_of()}, restart.x});
      if (!state.paused) break;
      system_.residual(restart.b, restart.x, to_single / restart.x_scale, work_.r);
      system_.keep_in_range(work_.r);
      state.peak = round(work_.r, 1, r());
      // Where double precision has no more to give, the outer loop decides.
      const bool agrees = state.peak > 0 && state.peak < 2 * state.squares;
      if (!agrees) break;
      state.steps_due = 0;
      state.drift = 0;
      state.paused = false;
      state.needs_z = state.running = true;
    }
    coefficients_.report(team().space, state.tape);
    return state;
  }

  void rehearse() const {
    team().run(CgLastSteps<double, float>{});
    round(work_.r, 1, r());
  }

  CONJURE_COLD std::string description() const {
    return text(fuses_direction_ ? 4 : 5,
                " passes an iteration in single precision, with x and true residuals in double, in ",
                driver_.description());
  }

 private:
  CONJURE_COLD MixedCg(const System<double, Space>& system, const CgProducts<double>& products,
                       SinglePreconditioner m, const Workspace<double>& work)
      : system_(system),
        products_(products),
        m_(std::move(m)),
        work_(work),
        fuses_direction_(!m_.ordering && system.matrix.cost().fusion >= Fusion::expression),
        fixed_(system.fixed.rows()),
        driver_(system.team.space),
        coefficients_(system.team.space) {
    if (m_.ordering) {
      const Space& space = team().space;
      renumbered_.emplace(space, LooseRows<double>::of(m_.ordering->apply(space, products.rows(), false)));
      steps_ = {space, team().rows};
      fixed_ = m_.ordering->places_of(space, fixed_);
    }
    driver_.use_loop([this] { iterate(); }, system_.queue());
  }

  /// Enqueues one iteration.
  void iterate() const {
    MixedCgState* state = driver_.state();
    // z = M⁻¹r        β = r·z / last r·z
    m_.apply(r(), z(), &state->needs_z);
    driver_.pass(team(), system_.pass("Dot+Norm", 1, 4), MixedMeasure{r(), z()});
    // p = z + β p     q = A p     α = r·z / p·q     x += α p, an iteration or two late
    const CgDirection<double, float> direction{z()};
    if (fuses_direction_) {
      const Timed timed(team().space,
                        system_.pass("AYPX+AXPY+MatMult+Dot", 3.25, 6) + system_.matrix.product(0));
      products_.run_mixed(CgSearch<double, float>{direction, q()}, state);
    } else {
      driver_.pass(team(), system_.pass("AYPX+AXPY", 2.75, 4), direction);
      const Timed timed(team().space, system_.pass("MatMult+Dot", 1, 2) + system_.matrix.product(0));
      const CgCurvature<double, float> product{q()};
      renumbered_ ? renumbered_->multiply(team().space, product, state) : products_.run_mixed(product, state);
    }
    if (system_.fixed.has_penalty()) set_rows<float>(team().space, fixed_, q(), 0);
    // r -= α q, and the stopping test
    driver_.pass(team(), system_.pass("AXPY+Norm", 1.5, 4), MixedSubtract{{{}, r(), q()}});
  }

  const Team<Space>& team() const { return system_.team; }
  float* half(double* vector, Index which) const {
    return reinterpret_cast<float*>(vector) + which * team().rows;
  }
  float* r() const { return half(work_.spare, 0); }
  float* z() const { return half(work_.spare, 1); }
  float* q() const { return half(work_.r, 0); }

  /// Returns the squared norm.
  double round(const double* given, double factor, float* out) const {
    const Timed timed(team().space, system_.pass("VecRound", 1.5, 3));
    return team().total(ToSingleVector{given, m_.ordering ? m_.ordering->row_at() : nullptr, factor, out})[0];
  }

  const System<double, Space>& system_;
  const CgProducts<double>& products_;
  SinglePreconditioner m_;
  Workspace<double> work_;
  bool fuses_direction_;  // into the product
  Buffer<Local> fixed_;   // rows, in the order of the iterations
  std::optional<PlainMatrix<double>> renumbered_;
  Buffer<double> steps_;  // that x has yet to take, in that order
  Driver<Space, MixedCgState> driver_;
  Coefficients coefficients_;
};

}  // namespace conjure::detail
