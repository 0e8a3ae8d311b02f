// GMRES's state, and what each of its passes does to a row. solver/gmres.hpp has the mathematics and the
// loop.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/solver/krylov/method.hpp"
#include "conjure/solver/vectors/basis.hpp"

namespace conjure::detail {

/// What the least-squares problem keeps for each vector of the basis.
struct GmresRow {
  double length;
  double weight;  // 1 / length²
  double probe;   // its share in the random combination
  double entry;   // of H's newest column, before the rotations
  double cosine;
  double sine;
  double rhs;
};

template <class T>
struct GmresState : Progress {
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();
  /// Of orthogonality, in a vector that gets one pass. Less than this does not slow the convergence.
  static constexpr double most_loss = std::same_as<T, float> ? 1e-3 : 1e-5;

  GmresRow* rows = nullptr;
  double* triangle = nullptr;  // the rotated H, by rows
  int restart = 0;

  int size = 0;              // finished vectors, one more than H has columns
  bool multiplying = false;  // the product's gate
  bool again = false;        // the unfinished vector is due for its second pass
  double unit = 1;           // of H's newest column, for each unit of w
  double tallest = 0;        // of H's columns
  double rest = 0;           // the residual's norm, with a sign
  bool follows = false;      // the residual is due for its step, and for the test of its 1-norm
  bool exhausted = false;    // nothing but rounding lay outside the basis

  /// After a pass that took the parts `a` out of w, and stored the rest times `gain`. From its squared length
  /// and its product with the random combination.
  CONJURE_HD void extended(const double* a, double gain, const Sums<2>& totals) {
    const double length = sqrt(totals[0]);
    if (!is_finite(length)) {
      stop(Reason::diverged_nanorinf);
    } else if (size > 0) {
      add_column(a, gain, length, magnitude(totals[1]) > most_loss * length);
    } else {
      rest = length;
      norm = totals[0];
      if (length == 0) stop(Reason::diverged_breakdown);
      accept(length);
      follows = norm_kind == Norm::one;
    }
    multiplying = running && !again;
  }

  CONJURE_HD void accept(double length) {
    unit = length > 0 ? 1 / length : 0;
    rows[size].length = length;
    rows[size].weight = unit * unit;
    const double random = 2 * uniform(static_cast<std::uint64_t>(size)) - 1;
    rows[size].probe = (random + (random < 0 ? -0.5 : 0.5)) * unit;
    again = false;
    ++size;
  }

  CONJURE_HD void add_column(const double* a, double gain, double length, bool oblique) {
    const int j = size - 1;
    double whole = length * length;  // ‖g w‖², by Pythagoras
    for (int i = 0; i <= j; ++i) whole += (gain * a[i] * rows[i].length) * (gain * a[i] * rows[i].length);
    double above = 0;
    for (int i = 0; i <= j; ++i) {
      const double entry = rows[i].entry = (again ? rows[i].entry : 0) + a[i] * rows[i].length * unit;
      if (i > 0) triangle[(i - 1) * restart + j] = rows[i - 1].cosine * above + rows[i - 1].sine * entry;
      above = i > 0 ? rows[i - 1].cosine * entry - rows[i - 1].sine * above : entry;
    }
    unit /= gain;
    tallest = greater(tallest, sqrt(whole) * unit);
    const double below = length * unit;
    const double scale = inverse_power_of_two(tallest);
    const double diagonal = sqrt(above * scale * (above * scale) + below * scale * (below * scale)) / scale;
    if (diagonal <= 4 * epsilon * tallest) return stop(Reason::diverged_breakdown);

    const double next = -below / diagonal * rest;
    const bool last = (norm_kind != Norm::one && next * next <= goal && iteration + 1 >= least_iteration) ||
                      iteration + 1 >= last_iteration;
    if (oblique && !again && !last) {
      again = true;
      return;
    }
    exhausted = again && 4 * length * length < whole;
    triangle[j * restart + j] = diagonal;
    rows[j].cosine = above / diagonal;
    rows[j].sine = below / diagonal;
    rows[j].rhs = above / diagonal * rest;
    rest = next;
    accept(length);
    follows = norm_kind == Norm::one;
    if (!follows) end_iteration(next * next);
  }

  CONJURE_HD void end_iteration(double sum) {
    test_sum(sum);
    if (running && exhausted) stop(Reason::diverged_its);
  }

  CONJURE_HD void followed(double sum) {
    follows = false;
    if (size > 1) end_iteration(sum);
    multiplying = running;
  }
};

using GmresDots = BasisDots<1, 15, 5>;

/// The aᵢ of up to `GmresDots::most` vectors from `first` on, as far as this rank's rows go. The size of w
/// goes ahead of all the aᵢ.
template <class T>
struct GmresProject {
  static constexpr int sums = GmresDots::most + 1;
  Basis<T> basis;
  const T* w[1];
  int first;
  double* totals;

  CONJURE_HD bool begin(const GmresState<T>& s) {
    if (s.again) w[0] = basis.data + s.size * basis.stride;
    basis.data += first * basis.stride;
    basis.count = lesser(s.size - first, int{GmresDots::most});
    return s.running && basis.count > 0;
  }

  CONJURE_HD void step(const GmresState<T>& s, Sums<sums> dots) const {
    CONJURE_UNROLL
    for (int k = 0; k < GmresDots::most; ++k) dots.term[k] *= k < basis.count ? s.rows[first + k].weight : 0;
    CONJURE_UNROLL
    for (int k = 0; k < GmresDots::most; ++k) {
      if (k < basis.count) totals[1 + first + k] = dots[k];
    }
    totals[0] = dots[GmresDots::most];
  }
};

/// Moves sums from a transport into the space. The zeros keep those that are not in use from piling up.
struct TakeTotals {
  double* from;
  double* to;

  CONJURE_HD void operator()(Index k) const {
    to[k] = from[k];
    from[k] = 0;
  }
};

/// The next vector, its length, and its quotient by a diagonal as the next input.
template <class T>
struct GmresExtend {
  static constexpr int sums = 2;
  static constexpr int most_combinations = 2;
  static constexpr int combinations = 2;
  static constexpr bool backward = true;  // Project has left the last rows in the cache
  Basis<T> basis;
  const double* a;  // after the size of w
  const GmresRow* rows;
  const T* w;
  T* input;
  Pointwise<T> diagonal;
  double root_of_rows;
  T* next;
  double gain = 1;

  CONJURE_HD bool begin(const GmresState<T>& s) {
    basis.count = s.size;
    next += s.size * basis.stride;
    if (s.again) w = next;
    gain = s.size == 0 ? s.norm_scale : inverse_power_of_two(a[-1] / root_of_rows);
    return s.running;
  }

  CONJURE_HD Sums<2> coefficients(int k) const {
    return Sums<2>{{load_constant(a + k), load_constant(&rows[k].probe)}};
  }
  CONJURE_HD Pair<T> read(Index i) const { return {w[i], diagonal(i)}; }

  CONJURE_HD Sums<2> write(Index i, Pair<T> loaded, const Sums<2>& combined) const {
    const T u = static_cast<T>(gain * (loaded.first - combined[0]));
    next[i] = u;
    input[i] = u * diagonal.inverse_of(loaded.second);
    return Sums<2>{{static_cast<double>(u) * u, u * combined[1]}};
  }

  CONJURE_HD void step(GmresState<T>& s, const Sums<2>& totals) const { s.extended(a, gain, totals); }
};

/// The residual as a vector, for its 1-norm: rⱼ₊₁ = s² rⱼ + c ρ uⱼ₊₁ / ‖uⱼ₊₁‖, where c and s are the latest
/// rotation's, and ρ is the new `rest`.
template <class T>
struct GmresFollow {
  static constexpr int sums = 1;
  T* residual;
  Basis<T> basis;
  double keep = 0;
  double along = 1;

  CONJURE_HD bool begin(const GmresState<T>& s) {
    if (!s.running || !s.follows) return false;
    const int newest = s.size - 1;
    basis.data += newest * basis.stride;
    if (newest > 0) {
      const GmresRow& rotation = s.rows[newest - 1];
      keep = rotation.sine * rotation.sine;
      along = s.rest != 0 ? rotation.cosine * s.rest / s.rows[newest].length : 0;
    }
    return true;
  }

  CONJURE_HD Pair<T> read(Index i) const { return {keep != 0 ? residual[i] : 0, basis.data[i]}; }

  CONJURE_HD Sums<1> write(Index i, Pair<T> loaded) const {
    const double ri = keep * loaded.first + along * loaded.second;
    residual[i] = static_cast<T>(ri);
    return term(magnitude(ri));
  }

  CONJURE_HD static void step(GmresState<T>& s, const Sums<1>& totals) { s.followed(totals[0]); }
};

/// Keeps M⁻¹uⱼ for the flexible method.
template <class T>
struct GmresKeep {
  static constexpr int sums = 0;
  const T* z;
  T* kept;
  Index stride;

  CONJURE_HD bool begin(const GmresState<T>& s) {
    if (s.multiplying) kept += (s.size - 1) * stride;
    return s.multiplying;
  }

  CONJURE_HD T read(Index i) const { return z[i]; }

  CONJURE_HD Sums<0> write(Index i, T zi) const {
    kept[i] = zi;
    return {};
  }
};

/// The coefficients y, by back substitution.
struct GmresSubstitute {
  const GmresRow* rows;
  const double* triangle;
  int restart;
  int columns;
  double* y;

  CONJURE_HD void operator()(Index /*only*/) const {
    for (int i = columns - 1; i >= 0; --i) {
      double sum = rows[i].rhs;
      for (int k = i + 1; k < columns; ++k) sum -= triangle[i * restart + k] * y[k];
      y[i] = sum / triangle[i * restart + i];
    }
    for (int i = 0; i < columns; ++i) y[i] /= rows[i].length;
  }
};

}  // namespace conjure::detail
