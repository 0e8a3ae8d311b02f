// Knyazev's locally optimal block preconditioned conjugate gradients, for A x = λ B x.
//
// Each iteration finds the best X in the span of [X P W]: the vectors, their last steps, and their
// preconditioned residuals. P is made orthonormal to X among the small coefficients (Hetmaniuk and Lehoucq),
// so only W's inner products need a pass. Images under A and B follow by recurrence between refreshes.
#pragma once

#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "conjure/solver/eigen/block_vectors.hpp"
#include "conjure/solver/eigen/problem.hpp"
#include "conjure/solver/eigen_result.hpp"
#include "conjure/solver/system/column_work.hpp"

namespace conjure::detail {

template <class T>
double eigen_tolerance(const EigenSettings& settings) {
  return settings.tolerance.value_or(std::same_as<T, float> ? 1e-3 : 1e-6);
}

/// The bits of an element's magnitude, which order as the magnitudes do. Zero comes last.
template <class T>
struct NonzeroSize {
  static constexpr Index none = std::numeric_limits<Index>::max();
  const T* v;

  CONJURE_HD Index operator()(Index i) const {
    return v[i] == 0 ? none : reinterpret<Index>(magnitude<double>(v[i]));
  }
};

/// One solve. It seeks the smallest eigenvalues of sign A, in a basis whose columns are [Q X P W], where Q is
/// the null space.
template <class T, class Space>
class LobpcgRun : Immovable {
 public:
  /// It allocates, and talks to no other rank.
  CONJURE_COLD LobpcgRun(const Eigenproblem<T, Space>& problem, const EigenSettings& settings)
      : problem_(problem),
        system_(problem_.system),
        team_(system_.team),
        mass_(problem_.mass ? &*problem_.mass : nullptr),
        settings_(settings),
        tolerance_(eigen_tolerance<T>(settings)),
        sign_(problem.sign),
        wanted_(static_cast<int>(settings.count)),
        nulls_(null_vectors(system_)),
        // Guard vectors keep a cluster that the last wanted pair belongs to from slowing it down.
        block_(static_cast<int>(lesser<Index>(wanted_ == 1 ? 1 : wanted_ + 1 + wanted_ / 8,
                                              team_.global_rows - nulls_ - system_.fixed.count()))),
        pairs_(static_cast<std::size_t>(block_)),
        basis_(team_, nulls_ + 3 * block_, block_, mass_ != nullptr,
               mass_ == nullptr && system_.matrix.own_kernels() && system_.preconditioner.pointwise()) {}

  static int null_vectors(const System<T, Space>& system) {
    return static_cast<int>(system.null_space.basis().size()) + (system.null_space.has_constant() ? 1 : 0);
  }

  Workspace<T> workspace() const { return {basis_.spare(0), basis_.spare(1), basis_.spare(2)}; }

  /// `vectors` may be null, to get the eigenvalues alone.
  CONJURE_COLD EigenResult run(T* vectors) {
    work_.emplace(system_, block_ >= fewest_in_block<Space>);
    mass_in_blocks_ = mass_ != nullptr && work_->is_worth_blocks(*mass_);
    calibrate();
    start(vectors);
    Reason reason = iterate();
    if (!system_.fixed.empty() && reason != Reason::diverged_nanorinf) {
      take_in_fixed_rows(reason);
      reason = iterate();
    }
    return finish(reason, vectors);
  }

 private:
  static constexpr bool single = std::same_as<T, float>;
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();
  /// How far one orthonormalisation, and all since the last refresh, may magnify rounding errors.
  static constexpr double most_growth = single ? 1e2 : 1e4;
  static constexpr double most_drift = single ? 1e3 : 1e6;
  /// A refresh is also due after this many iterations, and when a residual has fallen by this factor.
  static constexpr Index refresh_period = single ? 25 : 100;
  static constexpr double refresh_fall = single ? 1e-3 : 1e-8;

  /// A column of X. All sizes are in the units of an eigenvalue.
  struct RitzPair {
    double value = 0;  // of sign A
    double residual = 0;
    bool active = true;   // it gets a column of P and of W; otherwise it is locked
    double checked = 0;   // the residual at the last refresh
    double rounding = 0;  // the residual that rounding x to T would cause
    double best_value = std::numeric_limits<double>::max();
    double best_residual = std::numeric_limits<double>::max();
  };

  CONJURE_OUT_OF_LINE Reason iterate() {
    for (bool stale = true;;) {
      if (stale) {
        if (!refresh()) return Reason::diverged_nanorinf;
        if (const std::optional<Reason> ending = judge()) return *ending;
        take_residuals();
      }
      if (!extend()) return Reason::diverged_nanorinf;
      settled_ = lock();
      if (settled_ && !stale) {
        stale = true;
        continue;
      }
      if (settings_.monitor) tell(describe());
      const std::optional<Orthonormalised> basis = orthonormal_basis();
      if (!basis) return Reason::diverged_nanorinf;
      advance(rayleigh_ritz(*basis));
      ++iterations_;
      stale = refresh_is_due();
    }
  }

  /// Gives X its elements in the fixed rows. From here on the matrix is the caller's, which has the last
  /// word.
  CONJURE_COLD void take_in_fixed_rows(Reason so_far) {
    if (so_far == Reason::converged_rtol && pair(wanted_ - 1).value > problem_.first_fixed_value) {
      fail("the rows that only fix a value give the matrix the eigenvalue ",
           sign_ * problem_.first_fixed_value,
           ", which lies among the wanted ones: give them a larger diagonal entry, or no mass");
    }
    const FixedRows<T> fixed = std::exchange(problem_.system.fixed, {});
    const auto [r, in, unused] = workspace();
    for (int j = 0; j < block_ * fixed.sweeps(); ++j) {
      T* x = basis_.v(nulls_ + j % block_);
      if (mass_ != nullptr) mass_->apply(x, in);
      team_.run(ScaledDifference<T>{in, sign_ * pair(j % block_).value, mass_ != nullptr ? in : x});
      system_.residual(in, x, unit_, r);
      fixed.correct(team_.space, r, unit_, x);
    }
    steps_ = 0;
    letdowns_ = 0;
  }

  RitzPair& pair(int j) { return pairs_[static_cast<std::size_t>(j)]; }
  const RitzPair& pair(int j) const { return pairs_[static_cast<std::size_t>(j)]; }
  int first_w() const { return nulls_ + block_ + steps_; }

  bool is_zero(const RitzPair& ritz) const { return magnitude(ritz.value) <= ritz.rounding; }
  /// A random start has a small residual if nearly all eigenvalues are equal. One step finds the others.
  double tolerance() const {
    return iterations_ == 0 && !settings_.use_guess ? lesser(tolerance_, 2 * epsilon) : tolerance_;
  }
  bool meets_tolerance(const RitzPair& ritz) const {
    return ritz.residual <= tolerance() * magnitude(ritz.value) * mass_part(ritz);
  }
  /// x·Bx, where the basis is orthonormal in a blend of B and A.
  double mass_part(const RitzPair& ritz) const { return greater(0.0, 1 - problem_.blend * ritz.value); }
  bool has_converged(const RitzPair& ritz) const {
    return meets_tolerance(ritz) || (is_zero(ritz) && ritz.residual <= 16 * ritz.rounding);
  }

  /// Measures the operators on a random vector, to keep all vectors and sums far from overflow and underflow.
  CONJURE_COLD void calibrate() {
    const auto [z, image, unused] = workspace();
    system_.randomise(z, 1);
    system_.apply(z, image);
    const Comparison a = compare(team_, z, image);
    const Index least_row =
        team_.comm.least(least(team_.space, team_.rows, NonzeroSize<T>::none, NonzeroSize<T>{image}));
    if (mass_ != nullptr) mass_->apply(z, image);
    system_.fixed.clear(team_.space, image);
    const Comparison b = compare(team_, z, mass_ != nullptr ? image : z);
    system_.precondition(z, image);
    const double x_size = a.first_norm / std::sqrt(magnitude(b.dot));
    mean_ = sign_ * a.dot / b.dot;
    least_rounding_ = least_row == NonzeroSize<T>::none
                          ? 0
                          : epsilon * reinterpret<double>(least_row) * (b.first_norm / b.second_norm);
    unit_ = unit_scale(a.second_norm / a.first_norm * x_size);
    plain_gain_ = unit_scale(1 / x_size);
    preconditioned_gain_ = unit_scale(norm(team_, image) / a.first_norm / x_size);
  }

  CONJURE_COLD void start(const T* guess) {
    int j = 0;
    if (system_.null_space.has_constant()) team_.space.for_each(team_.rows, Fill<T>{basis_.v(j++), 1});
    for (const Buffer<T>& q : system_.null_space.basis())
      team_.space.copy(basis_.v(j++), q.data(), q.bytes());
    for (int k = 0; k < block_; ++k, ++j) {
      if (settings_.use_guess && k < wanted_) {
        const T* given = guess + k * team_.rows;
        team_.run(ScaledDifference<T>{basis_.v(j), unit_scale(norm(team_, given)), given});
        system_.fixed.clear(team_.space, basis_.v(j));
      } else {
        randomise(j);
      }
    }
  }

  void randomise(int j) { system_.randomise(basis_.v(j), ++seed_); }

  /// Computes the images and the inner products of the columns from `first` to `end`.
  CONJURE_OUT_OF_LINE bool measure(int first, int end) {
    work_->in_groups(
        end - first, [&](Columns<T>& all, int k) { all.add(basis_.v(first + k), basis_.av(first + k)); },
        [&](const Columns<T>& all) { work_->apply(all); });
    const int masses = mass_ != nullptr ? end - first : 0;
    work_->in_groups(
        masses, [&](Columns<T>& all, int k) { all.add(basis_.v(first + k), basis_.bv(first + k)); },
        [&](const Columns<T>& all) { work_->multiply(*mass_, mass_in_blocks_, all); });
    for (int k = 0; k < masses; ++k) system_.fixed.clear(team_.space, basis_.bv(first + k));
    return basis_.gram(first, end, sign_, gram_b_, gram_a_);
  }

  /// Every rank has the same inner products, so all throw or none.
  Orthonormalised orthonormalise() const {
    Orthonormalised found(gram_b_, tied_ ? 4 : most_growth);
    if (!found.definite && mass_ != nullptr)
      fail("B is not positive definite", problem_.blend > 0 ? ", and A does not make up for that" : "");
    return found;
  }

  /// Recomputes all that recurrences have carried, and makes [Q X P] orthonormal if it is not.
  CONJURE_COLD bool refresh() {
    const int count = first_w();
    bool mended = false;
    for (int pass = 0;; ++pass) {
      if (!measure(0, count)) return false;
      double error = 0;
      for (int j = 0; j < count; ++j) {
        for (int i = 0; i <= j; ++i) error = greater(error, magnitude(gram_b_(i, j) - (i == j ? 1 : 0)));
      }
      if (mended || error <= 32 * epsilon) break;
      if (pass == 40) fail("B is singular to rounding: no ", count, " vectors are orthonormal in it");
      const Orthonormalised found = orthonormalise();
      basis_.replace(0, found.weights);
      // What is still dependent after a second try is replaced.
      for (int j = found.sound; pass % 2 == 1 && j < count; ++j) randomise(j);
      mended = error * count < 0.5;
    }
    for (int j = 0, at = nulls_; j < block_; ++j, ++at) pair(j).value = gram_a_(at, at) / gram_b_(at, at);
    drift_.assign(static_cast<std::size_t>(count), 1);
    refreshed_at_ = iterations_;
    return true;
  }

  bool refresh_is_due() const {
    bool due = iterations_ == settings_.max_iterations || iterations_ - refreshed_at_ == refresh_period;
    for (const double each : drift_) due = due || each > most_drift;
    for (const RitzPair& each : pairs_)
      due = due || (each.active && each.residual < refresh_fall * each.checked);
    return due;
  }

  /// Recomputes a pair's residual, and how small rounding lets it be: A times an error of ε in each element.
  CONJURE_COLD void recompute(int j) {
    RitzPair& ritz = pair(j);
    const auto [r, in, unused] = workspace();
    const T* x = basis_.v(nulls_ + j);
    const T* bx = basis_.bv(nulls_ + j);
    team_.run(ScaledDifference<T>{in, sign_ * ritz.value, bx});
    system_.residual(in, x, unit_, r);
    const Comparison norms = compare(team_, r, bx);
    ritz.checked = ritz.residual = norms.first_norm / norms.second_norm / unit_;
    ritz.active = !meets_tolerance(ritz);
    if (!ritz.active) return;
    team_.space.for_each(team_.rows, FlipSigns<T>{x, in, team_.first_row});
    system_.apply(in, r);
    ritz.rounding = greater(least_rounding_, epsilon * (norm(team_, r) / norms.second_norm));
    ritz.active = !has_converged(ritz);
  }

  /// Only this can end a solve as converged. It follows a refresh.
  CONJURE_COLD std::optional<Reason> judge() {
    bool converged = true;
    bool relative = true;
    bool progress = false;
    bool near_rounding = true;
    for (int j = 0; j < wanted_; ++j) {
      recompute(j);
      RitzPair& ritz = pair(j);
      if (!is_finite(ritz.residual)) return Reason::diverged_nanorinf;
      relative = relative && meets_tolerance(ritz);
      if (!ritz.active) continue;
      converged = false;
      near_rounding = near_rounding && ritz.residual <= 16 * ritz.rounding;
      if (ritz.residual < 0.7 * ritz.best_residual || ritz.value < ritz.best_value - 4 * ritz.rounding) {
        progress = true;
        ritz.best_residual = ritz.value < ritz.best_value - 4 * ritz.rounding
                                 ? ritz.residual
                                 : lesser(ritz.residual, ritz.best_residual);
        ritz.best_value = lesser(ritz.best_value, ritz.value);
      }
    }
    if (converged) return relative ? Reason::converged_rtol : Reason::converged_atol;
    if (iterations_ == settings_.max_iterations) return Reason::diverged_its;
    if (progress) {
      progress_at_ = iterations_;
      letdowns_ = 0;
    } else if (settled_ || near_rounding) {
      ++letdowns_;
    }
    // Far from rounding, the residual of a slow solve may pause for long.
    if (letdowns_ == 5 || iterations_ - progress_at_ > 3 * refresh_period + progress_at_ / 2)
      return Reason::diverged_stagnated;
    return std::nullopt;
  }

  /// M ≈ A helps at the end of the spectrum that is near zero, and harms at the other.
  bool preconditioning() const { return mean_ > 0 && pair(0).value > -mean_ && !misleads_; }
  bool preconditioning_apart() const { return preconditioning() && !system_.preconditioner.pointwise(); }

  /// The pass for a pair's residual, which goes to the k-th column of W, or to a spare one first.
  EigenResidual<T> residual_of(int j, int k) const {
    Pointwise<T> diagonal;
    if (preconditioning()) diagonal = system_.preconditioner.pointwise().value_or(diagonal);
    return {basis_.av(nulls_ + j),
            basis_.bv(nulls_ + j),
            pair(j).active && !preconditioning_apart() ? basis_.v(first_w() + k) : basis_.spare(k),
            sign_ * pair(j).value,
            unit_,
            preconditioning() ? preconditioned_gain_ : plain_gain_,
            diagonal};
  }

  /// Locked pairs are watched too, since a late arrival can take their place in the order.
  CONJURE_OUT_OF_LINE void take_residuals() {
    directions_ = 0;
    for (int j = 0; j < block_; ++j) {
      basis_.residual(j, residual_of(j, directions_));
      directions_ += pair(j).active ? 1 : 0;
    }
  }

  /// Adds W to the basis. This is an iteration's one wait, which also brings the residuals' norms.
  bool extend() {
    work_->in_groups(
        preconditioning_apart() ? directions_ : 0,
        [&](Columns<T>& all, int k) { all.add(basis_.spare(k), basis_.v(first_w() + k)); },
        [&](const Columns<T>& all) { work_->precondition(all); });
    if (!measure(first_w(), first_w() + directions_)) return false;
    for (int j = 0; j < block_; ++j) pair(j).residual = basis_.residual_norm(j) / unit_;
    if (preconditioning_apart()) misleads_ = points_uphill();
    return true;
  }

  /// A preconditioner that was built from an indefinite matrix is indefinite, which shows as r·M⁻¹r < 0.
  bool points_uphill() const {
    for (int j = 0, w = first_w(); j < block_; ++j) {
      if (!pair(j).active) continue;
      const double slope = gram_a_(nulls_ + j, w) - pair(j).value * gram_b_(nulls_ + j, w);
      if (pair(0).value < 0 && -slope > 1e-3 * magnitude(pair(j).value) * std::sqrt(gram_b_(w, w)))
        return true;
      ++w;
    }
    return false;
  }

  /// Locks what has converged, and says whether the wanted pairs look as good as they need to or can be.
  bool lock() {
    bool settled = true;
    for (int j = 0; j < block_; ++j) {
      RitzPair& ritz = pair(j);
      ritz.active = !has_converged(ritz) && ritz.residual > (tied_ ? 8 : 0.5) * ritz.rounding;
      settled = settled && (j >= wanted_ || !ritz.active);
    }
    return settled;
  }

  /// Where W nearly depends on the rest, it is orthogonalised in the space and measured again. What is
  /// dependent even then is left out.
  std::optional<Orthonormalised> orthonormal_basis() {
    Orthonormalised found = orthonormalise();
    const int count = first_w() + directions_;
    if (found.sound == count) return found;
    basis_.replace(first_w(), found.weights.part(0, first_w(), count, directions_));
    if (!measure(first_w(), count)) return std::nullopt;
    return orthonormalise();
  }

  /// With more zero eigenvalues than the block holds, rounding chooses among them, and trades X for vectors
  /// with a residual near √ε. Once that shows, X is favoured by as much as keeps such noise below its
  /// residual.
  CONJURE_OUT_OF_LINE SmallEigenpairs ritz_pairs(const SmallMatrix& projected) {
    SmallEigenpairs ritz(projected);
    double rounding = 0;
    double residual = 0;
    for (const RitzPair& each : pairs_) {
      rounding = greater(rounding, each.rounding);
      residual = greater(residual, each.residual);
    }
    const auto zero = [&](int j) {
      return ritz.values(j, j) > -most_growth * rounding && ritz.values(j, j) < 4 * rounding;
    };
    const bool all_zero = zero(0) && zero(block_ - 1);
    least_residual_ = all_zero ? lesser(least_residual_, residual) : unbounded;
    const bool one_more = projected.rows() > block_ && zero(block_);
    tied_ = all_zero && (tied_ || one_more || residual > 30 * least_residual_);
    if (!tied_) return ritz;
    const double noise = rounding / greater(least_residual_, 16 * rounding);
    SmallMatrix favoured = projected;
    for (int j = 0; j < block_; ++j) favoured(j, j) -= 4 * noise * noise * rounding / epsilon;
    ritz = SmallEigenpairs(favoured);
    ritz.values = ritz.vectors.transposed() * (projected * ritz.vectors);
    return ritz;
  }

  /// Returns the weights of the next [Q X P], and sets their Ritz values and inner products.
  CONJURE_OUT_OF_LINE SmallMatrix rayleigh_ritz(const Orthonormalised& basis) {
    const int count = basis.weights.rows();
    const int size = basis.sound - nulls_;
    const int rest = size - block_;
    const SmallMatrix search = basis.weights.part(0, nulls_, count, size);
    const SmallEigenpairs ritz = ritz_pairs(search.transposed() * (gram_a_ * search));

    // P spans what the active pairs took from outside the old X, in terms of the other Ritz vectors.
    SmallMatrix taken(rest, block_);
    for (int j = 0; j < block_; ++j) {
      pair(j).value = ritz.values(j, j);
      if (pair(j).active) small_add(rest, 1, ritz.vectors.column(j) + block_, taken.column(j));
    }
    const SmallMatrix steps = span_of(ritz.vectors.part(block_, block_, rest, rest).transposed() * taken);
    steps_ = steps.columns();
    SmallMatrix kept = SmallMatrix::identity(block_).part(0, 0, size, block_ + steps_);
    kept.place(block_, block_, steps);

    gram_b_ = SmallMatrix::identity(first_w());
    gram_a_ = SmallMatrix(first_w(), first_w());
    gram_a_.place(nulls_, nulls_, kept.transposed() * (ritz.values * kept));
    SmallMatrix weights = basis.weights.part(0, 0, count, first_w());
    weights.place(0, nulls_, search * (ritz.vectors * kept));
    return weights;
  }

  /// Forms the next [Q X P] and its residuals.
  CONJURE_OUT_OF_LINE void advance(const SmallMatrix& weights) {
    // Errors in the old columns' recurrences pass to the new ones by the squares of their weights.
    std::vector<double> drift(static_cast<std::size_t>(weights.columns()), 1);
    for (std::size_t j = 0; j < drift.size(); ++j) {
      const double* column = weights.column(static_cast<int>(j));
      for (std::size_t i = 0; i < drift_.size(); ++i) drift[j] += column[i] * column[i] * drift_[i];
    }
    drift_ = std::move(drift);
    if (mass_ == nullptr && block_ == 1 && nulls_ == 0 && weights.rows() == 3 && steps_ == 1) {
      directions_ = 1;
      return basis_.advance_pair(weights, residual_of(0, 0));
    }
    basis_.combine(weights);
    take_residuals();
  }

  /// The wanted pairs in order. A refresh may have swapped values that are equal to rounding.
  CONJURE_COLD std::vector<int> order() const {
    SmallMatrix values(wanted_, 1);
    for (int j = 0; j < wanted_; ++j) values(j, 0) = pair(j).value;
    return ascending(values.column(0), wanted_);
  }

  CONJURE_COLD EigenResult describe() const {
    EigenResult result{.iterations = iterations_};
    for (const int j : order()) {
      const double part = mass_part(pair(j));
      result.eigenvalues.push_back(sign_ * pair(j).value / part);
      result.residuals.push_back(pair(j).residual / (part * part));
    }
    return result;
  }

  void tell(const EigenResult& now) const {
    settings_.monitor(now.iterations, now.eigenvalues, now.residuals);
  }

  CONJURE_COLD EigenResult finish(Reason reason, T* vectors) {
    const bool broken = reason == Reason::diverged_nanorinf;
    for (int j = 0; broken && j < wanted_; ++j)
      pair(j).value = pair(j).residual = std::numeric_limits<double>::quiet_NaN();
    EigenResult result = describe();
    result.reason = reason;
    result.converged = reason == Reason::converged_rtol || reason == Reason::converged_atol;
    if (broken) {
      result.message = "NaN or Inf arose in a product or in the preconditioner";
      return result;
    }
    if (mass_part(pair(order().back())) < 1000 * epsilon)
      fail("cannot find ", wanted_, " eigenpairs: B is singular, and leaves fewer that are finite");
    Index k = 0;
    for (const int j : order()) {
      const RitzPair& ritz = pair(j);
      if (ritz.active && result.message.empty()) {
        result.message =
            text(reason == Reason::diverged_its ? "the iteration limit was reached" : "progress has stopped",
                 ": eigenvalue ", k, " (counted from 0) is ", sign_ * ritz.value, " with residual ",
                 ritz.residual, ", where the tolerance asks for ", tolerance() * magnitude(ritz.value),
                 " and rounding allows about ", ritz.rounding);
      }
      if (vectors != nullptr)
        team_.run(ScaledDifference<T>{vectors + k * team_.rows, 1 / std::sqrt(mass_part(ritz)),
                                      basis_.v(nulls_ + j)});
      ++k;
    }
    team_.space.synchronize();
    if (settings_.monitor) tell(result);
    return result;
  }

  Eigenproblem<T, Space> problem_;
  const System<T, Space>& system_;
  const Team<Space>& team_;
  const System<T, Space>* mass_;
  std::optional<ColumnWork<T, Space>> work_;
  bool mass_in_blocks_ = false;
  const EigenSettings& settings_;
  double tolerance_;
  double sign_;

  int wanted_;
  int nulls_;           // columns of Q
  int block_;           // of X
  int steps_ = 0;       // of P
  int directions_ = 0;  // of W
  std::vector<RitzPair> pairs_;
  BlockVectors<T, Space> basis_;
  SmallMatrix gram_b_;
  SmallMatrix gram_a_;
  std::vector<double> drift_;  // of each column of [Q X P], in roundings
  std::uint64_t seed_ = 2;

  double mean_ = 0;            // about that of the eigenvalues of sign A
  double least_rounding_ = 0;  // of the smallest row, for an x that lies in rows of zeros
  double unit_ = 1;            // brings a first residual near 1
  double plain_gain_ = 1;      // these bring W from there to the size of X
  double preconditioned_gain_ = 1;

  Index iterations_ = 0;
  Index refreshed_at_ = 0;
  Index progress_at_ = 0;
  int letdowns_ = 0;  // refreshes since then that should have found convergence
  bool settled_ = false;
  bool tied_ = false;                  // there are more zero eigenvalues than the block holds
  double least_residual_ = unbounded;  // of the block, since all its values are zero
  bool misleads_ = false;              // the preconditioner, which is then left out
};

}  // namespace conjure::detail
