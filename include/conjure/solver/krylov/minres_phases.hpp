// MINRES's state, and what each of its passes does to a row. solver/minres.hpp has the mathematics and the
// loop.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/solver/krylov/method.hpp"

namespace conjure::detail {

template <class T>
struct MinresState : Progress {
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();
  T* x = nullptr;
  T* w = nullptr;  // the last direction, times its γ
  T* older_w = nullptr;
  double sign = 1;    // of M
  double length = 1;  // of the stored v, in the norm of M⁻¹
  double rest = 1;    // the residual's, likewise
  double older_length = 1;
  double alpha = 0;
  double beta = 0;
  double gain = 1;     // a power of two, which keeps the next v near 1
  double tallest = 0;  // of the tridiagonal matrix's columns
  double cosine = -1;
  double sine = 0;
  double gamma = 1;
  double older_gamma = 1;
  double above = 0;  // the next column's entries over the diagonal, as far as they are rotated
  double far_above = 0;
  double step = 0;   // along w
  double along = 0;  // the next v's share in the residual

  /// From z·q and Σ|zᵢqᵢ|.
  CONJURE_HD void projected(const Sums<2>& totals) {
    if (!is_finite(totals[1])) return stop(Reason::diverged_nanorinf);
    alpha = totals[0] / length / length;
    gain = inverse_power_of_two(greater(tallest, totals[1] / length / length));
  }

  /// From the next v·z and Σ|vᵢzᵢ|.
  CONJURE_HD void measured(const Sums<2>& totals) {
    if (!is_finite(totals[1])) return stop(Reason::diverged_nanorinf);
    if (sign * totals[0] < 16 * epsilon * totals[1]) return stop(Reason::diverged_indefinite_pc);
    older_length = length;
    length = sqrt(sign * totals[0]);
    const double diagonal = (sine * above - cosine * alpha) * gain;
    const double rotated = sqrt(diagonal * diagonal + length * length);
    beta = length / gain;
    tallest = greater(tallest, greater(magnitude(alpha), beta));
    if (rotated <= 4 * epsilon * tallest * gain) return stop(Reason::diverged_breakdown);
    far_above = sine * beta;
    above = -cosine * beta;
    cosine = diagonal / rotated;
    sine = length / rotated;
    older_gamma = gamma;
    gamma = rotated / gain;
    step = cosine * rest / gamma * x_scale;
    along = -cosine * rest / rotated;
    rest *= sine;
    T* const newest = older_w;
    older_w = w;
    w = newest;
  }

  CONJURE_HD void advanced(double sum) {
    test_sum(sum, rest * rest);
    if (running && length == 0) stop(Reason::diverged_its);  // the space is exhausted, but for rounding
  }
};

/// The product of two vectors, for α or for the length of v.
template <class T>
struct MinresDot {
  static constexpr int sums = 2;
  static constexpr bool backward = true;  // the pass before has left its last rows in the cache
  const T* z;
  const T* other;
  bool projects;

  CONJURE_HD static bool begin(const MinresState<T>& s) { return s.running; }
  CONJURE_HD Pair<T> read(Index i) const { return {z[i], other[i]}; }

  CONJURE_HD static Sums<2> write(Index /*i*/, Pair<T> loaded) {
    const double product = static_cast<double>(loaded.first) * loaded.second;
    return {{product, magnitude(product)}};
  }

  CONJURE_HD void step(MinresState<T>& s, const Sums<2>& totals) const {
    projects ? s.projected(totals) : s.measured(totals);
  }
};

template <class T>
struct MinresExtend {
  static constexpr int sums = 0;
  struct Loaded {
    T q, v, older_v, z, w, older_w;
  };
  const T* q;
  const T* z;
  T* v;
  T* older_v;
  const T* w = nullptr;
  T* older_w = nullptr;
  double of_q = 0, of_v = 0, of_older_v = 0, of_z = 0, of_w = 0, of_older_w = 0;

  CONJURE_HD bool begin(const MinresState<T>& s) {
    w = s.w;
    older_w = s.older_w;
    of_z = s.sign / s.length;
    of_q = s.gain * of_z;
    of_v = s.gain * s.alpha / s.length;
    of_older_v = s.gain * s.beta / s.older_length;
    of_w = (s.cosine * s.above + s.sine * s.alpha) / s.gamma;
    of_older_w = s.far_above / s.older_gamma;
    return s.running;
  }

  CONJURE_HD Loaded read(Index i) const { return {q[i], v[i], older_v[i], z[i], w[i], older_w[i]}; }

  CONJURE_HD Sums<0> write(Index i, Loaded loaded) const {
    older_v[i] = loaded.v;
    v[i] = static_cast<T>(of_q * loaded.q - of_v * loaded.v - of_older_v * loaded.older_v);
    older_w[i] = static_cast<T>(of_z * loaded.z - of_w * loaded.w - of_older_w * loaded.older_w);
    return {};
  }
};

template <class T>
struct Launch<Elements, MinresExtend<T>> : LaunchWith<many_registers, vector_blocks> {};

template <class T>
struct MinresAdvance {
  static constexpr int sums = 1;
  struct Loaded {
    T x, w, residual, next;
  };
  const T* v;
  const T* z;
  T* residual;  // or M⁻¹ of it, if that is tested
  T* x = nullptr;
  const T* w = nullptr;
  double x_step = 0, keep = 0, along = 0, norm_scale = 0;
  bool one_norm = false;

  CONJURE_HD bool begin(const MinresState<T>& s) {
    if (s.norm_kind == Norm::preconditioned) v = z;
    x = s.x;
    w = s.w;
    x_step = s.step;
    keep = s.sine * s.sine;
    along = s.along;
    norm_scale = s.norm_scale;
    one_norm = s.norm_kind == Norm::one;
    return s.running;
  }

  CONJURE_HD Loaded read(Index i) const { return {x[i], w[i], residual[i], v[i]}; }

  CONJURE_HD Sums<1> write(Index i, Loaded loaded) const {
    x[i] = static_cast<T>(loaded.x + x_step * loaded.w);
    const double ri = keep * loaded.residual + along * loaded.next;
    residual[i] = static_cast<T>(ri);
    return term(term_of_norm(ri * norm_scale, one_norm));
  }

  CONJURE_HD static void step(MinresState<T>& s, const Sums<1>& totals) { s.advanced(totals[0]); }
};

template <class T>
struct Launch<Elements, LeaveTotals<MinresAdvance<T>>> : LaunchWith<stencil_registers, vector_blocks> {};

}  // namespace conjure::detail
