// The residual b - A x of a solve, as the outer loop recomputes it, and how far it can be trusted.
#pragma once

#include <limits>

#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

/// It lies in the workspace, without the fixed rows. All its norms have been multiplied by `scale()`, a power
/// of two that brings the right-hand side near 1.
template <class T, class Space>
class TrueResidual {
 public:
  TrueResidual(const System<T, Space>& system, const Workspace<T>& work, const T* b, T* x, Norm norm)
      : system_(system), team_(system.team), fixed_(system.fixed), work_(work), b_(b), x_(x), norm_(norm) {}

  const Residual& now() const { return now_; }
  double scale() const { return scale_; }
  /// What rounding leaves in the fixed rows.
  double fixed_norm() const { return fixed_norm_; }
  /// The share of b that was left out, since it lies in the null space.
  double inconsistency() const { return inconsistency_; }
  bool is_exact() const { return exact_; }
  /// Whether the workspace holds z too.
  bool preconditioned() const { return preconditioned_; }

  /// Makes it the right-hand side that the tolerance is relative to: b, or that of the free rows once the
  /// fixed ones have been moved there. Returns the 2-norm of all of b, outside the null space.
  CONJURE_COLD double take_right_hand_side(const Comparison& given) {
    const double b_norm = given.first_norm;
    scale_ = unit_scale(b_norm);
    team_.run(ScaledDifference<T>{work_.r, scale_, b_});
    if (fixed_.empty() && system_.null_space.empty() && is_plain(norm_) && is_finite(given.first_one_norm)) {
      now_.tested = Residual::of(given, norm_).tested * scale_;
      return now_.two_norm = b_norm * scale_;
    }
    if (system_.transpose_shares_null_space)
      inconsistency_ = system_.null_space.length_of(team_, work_.r) / (b_norm * scale_);
    if (fixed_.empty()) {
      examine_right_hand_side();
      return now_.two_norm;
    }
    const double whole = system_.examine(work_, b_, norm_).two_norm / scale_;
    team_.space.fill_bytes(work_.z, 0, bytes());
    fixed_.solve(team_.space, b_, work_.z);
    system_.matrix.residual(b_, work_.z, 1, work_.r);
    team_.space.for_each(team_.rows, Shake<T>{work_.z, work_.spare, team_.first_row});
    system_.matrix.apply(work_.spare, work_.z);
    team_.space.copy(work_.spare, b_, bytes());
    // Where the moved terms cancel against b or each other, what is left of them is no measure.
    T* const measures[] = {work_.r, work_.spare, work_.z};
    const T* chosen = work_.r;
    double largest = 0;
    for (T* v : measures) {
      fixed_.clear(team_.space, v);
      const double size = norm(team_, v);
      if ((v == work_.z ? 1e-4 * size : size) <= largest) continue;
      chosen = v;
      largest = size;
    }
    if (largest > 0) scale_ = unit_scale(largest);
    team_.run(ScaledDifference<T>{work_.r, scale_, chosen});
    examine_right_hand_side();
    return whole * scale_;
  }

  /// Takes the null space out of x, sets its fixed rows, and computes the residual of that.
  CONJURE_OUT_OF_LINE void recompute() {
    system_.null_space.remove(team_, x_);
    fixed_.solve(team_.space, b_, x_);
    for (int sweep = 0; sweep < fixed_.sweeps(); ++sweep) {
      system_.matrix.residual(b_, x_, scale_, work_.r);
      fixed_.correct(team_.space, work_.r, scale_, x_);
    }
    measure();
  }

  /// The same for x as it is.
  CONJURE_OUT_OF_LINE void measure() {
    if (exact_) {
      system_.matrix.model().walk({x_, work_.r, b_, work_.spare, scale_});
    } else {
      system_.matrix.residual(b_, x_, scale_, work_.r);
    }
    if (!fixed_.empty()) {
      fixed_norm_ = fixed_.norm(team_, work_.r);
      fixed_.clear(team_.space, work_.r);
    }
    examine(x_);
  }

  void precondition() {
    if (!preconditioned_) system_.examine_further(work_, norm_, now_);
    preconditioned_ = true;
  }

  /// A bound on the rounding error of the 2-norm, which costs nothing and may be far too large.
  double most_error() const { return exact_ ? 0 : worst_rounding(); }

  /// From now on the rows of a stored matrix are summed with twice the digits.
  void make_exact() {
    exact_ = true;
    measure();
  }

  /// Whether x is so large that rounding the terms of A x makes an error of this size. It may overwrite z.
  CONJURE_COLD bool rounding_exceeds(double size) {
    if (worst_rounding() < size) return false;
    team_.space.for_each(team_.rows, Shake<T>{x_, work_.z, team_.first_row});
    fixed_.clear(team_.space, work_.z);
    system_.apply(work_.z, work_.spare);
    preconditioned_ = false;
    return sum_epsilon() * norm(team_, work_.spare) * scale_ >= size;
  }

  /// The 2-norm of the residual that an error as large as x itself would leave. It overwrites z.
  CONJURE_COLD double of_flipped_signs() {
    team_.space.for_each(team_.rows, FlipSigns<T>{x_, work_.z, team_.first_row});
    fixed_.solve(team_.space, b_, work_.z);
    system_.residual(b_, work_.z, scale_, work_.spare);
    preconditioned_ = false;
    return norm(team_, work_.spare);
  }

 private:
  Index bytes() const { return team_.rows * Index{sizeof(T)}; }

  /// A stored matrix sums its residual in double.
  double sum_epsilon() const {
    return system_.matrix.own_kernels() ? std::numeric_limits<double>::epsilon()
                                        : std::numeric_limits<T>::epsilon();
  }

  double worst_rounding() const { return 4 * sum_epsilon() * fixed_.largest_row() * (now_.x_norm * scale_); }

  /// It is the residual of x = 0, and x may be unset.
  void examine_right_hand_side() {
    examine(b_);
    now_.x_norm = 0;
  }

  CONJURE_COLD void examine(const T* x) {
    now_ = system_.examine(work_, x, norm_);
    preconditioned_ = false;
    if (!is_plain(norm_)) precondition();
  }

  const System<T, Space>& system_;
  const Team<Space>& team_;
  const FixedRows<T>& fixed_;
  Workspace<T> work_;
  const T* b_;
  T* x_;
  Norm norm_;
  double scale_ = 1;
  Residual now_;
  double fixed_norm_ = 0;
  double inconsistency_ = 0;
  bool preconditioned_ = false;
  bool exact_ = false;
};

}  // namespace conjure::detail
