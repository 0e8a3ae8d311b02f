// BiCGStab's state, and what each of its passes does to a row. solver/bicgstab.hpp has the mathematics and
// the loop.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/solver/krylov/method.hpp"

namespace conjure::detail {

template <class T>
struct BiCgStabState : Progress {
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();

  T* x = nullptr;
  double rows = 1;
  double shadow_norm = 0;
  double rho = 0;
  double alpha = 0;
  double omega = 0;
  double beta = 0;
  double balance = 1;  // a power of two that brings t near 1, whatever the units of B
  double squares = 0;  // of r
  double least = 0;    // of those so far
  Index least_at = 0;

  /// From r̂·v and Σ|vᵢ|.
  CONJURE_HD void aimed(const Sums<2>& totals) {
    if (!is_finite(totals[0]) || !is_finite(totals[1])) return stop(Reason::diverged_nanorinf);
    if (totals[0] == 0) return stop(Reason::diverged_breakdown);
    alpha = rho / totals[0];
    balance = inverse_power_of_two(totals[1]);
    // A step this long would cost r half of its digits.
    const double step = alpha * totals[1];
    if (step * step * epsilon > squares * rows) stop(Reason::diverged_breakdown);
  }

  /// From t·s, t·t, s·s, r̂·s and r̂·t, all with the balanced t.
  CONJURE_HD void smoothed(const Sums<5>& totals) {
    if (!is_finite(totals[1]) || !is_finite(totals[2])) return stop(Reason::diverged_nanorinf);
    double best = totals[1] > 0 ? totals[0] / totals[1] : 0;
    // Where t is orthogonal to s the best ω is 0, but any other keeps the recurrence alive.
    if (totals[1] > 0 && best * totals[0] <= epsilon * totals[2]) best = 0.7 * sqrt(totals[2] / totals[1]);
    omega = best * balance;
    const double next = totals[3] - best * totals[4];
    beta = omega != 0 ? next / rho * (alpha / omega) : 0;
    rho = next;
  }

  /// From r·r and Σ|rᵢ|.
  CONJURE_HD void advanced(const Sums<2>& totals) {
    squares = totals[0];
    test_sum(norm_kind == Norm::one ? totals[1] : squares);
    if (squares < least) {
      least = squares;
      least_at = iteration;
    }
    if (!running) return;
    if (omega == 0 || magnitude(rho) <= 0x1p-104 * shadow_norm * sqrt(squares))
      return stop(Reason::diverged_breakdown);
    // The residual may rise for long, but without rounding the method would end within `rows` iterations.
    if (static_cast<double>(iteration - least_at) > 2 * rows + 200) stop(Reason::diverged_stagnated);
  }
};

template <class T>
struct BiCgStabVectors {
  T *r, *p, *v, *t, *shadow;
  T *y, *z;  // on the right, M⁻¹p and M⁻¹s
  Pointwise<T> diagonal{};
  bool divides_inputs = false;      // M is the diagonal, on the right
  bool divides_products = false;    // or on the left
  bool steps_along_inputs = false;  // M is on the right, and not fused

  /// Row i of B's product from that of A's, which it replaces.
  CONJURE_HD T finish(T* product, Index i, T value, T d) const {
    if (divides_products) product[i] = value *= diagonal.inverse_of(d);
    return value;
  }
};

template <class T>
struct BiCgStabAim : BiCgStabVectors<T> {
  static constexpr int sums = 2;
  static constexpr bool backward = true;  // the product has left its last rows in the cache
  struct Loaded {
    T v, shadow, d;
  };

  CONJURE_HD static bool begin(const BiCgStabState<T>& s) { return s.running; }

  CONJURE_HD Loaded read(Index i) const {
    return {this->v[i], this->shadow[i], this->divides_products ? this->diagonal(i) : 1};
  }

  CONJURE_HD Sums<2> write(Index i, Loaded loaded) const {
    const double vi = this->finish(this->v, i, loaded.v, loaded.d);
    return Sums<2>{{loaded.shadow * vi, magnitude(vi)}};
  }

  CONJURE_HD static void step(BiCgStabState<T>& s, const Sums<2>& totals) { s.aimed(totals); }
};

template <class T>
struct BiCgStabHalve : BiCgStabVectors<T> {
  static constexpr int sums = 0;
  struct Loaded {
    T r, v, d;
  };

  double alpha = 0;

  CONJURE_HD bool begin(const BiCgStabState<T>& s) {
    alpha = s.alpha;
    return s.running;
  }

  CONJURE_HD Loaded read(Index i) const {
    return {this->r[i], this->v[i], this->divides_inputs ? this->diagonal(i) : 1};
  }

  CONJURE_HD Sums<0> write(Index i, Loaded loaded) const {
    const T si = static_cast<T>(loaded.r - alpha * loaded.v);
    this->r[i] = si;
    if (this->divides_inputs) this->z[i] = si * this->diagonal.inverse_of(loaded.d);
    return {};
  }
};

template <class T>
struct BiCgStabSmooth : BiCgStabVectors<T> {
  static constexpr int sums = 5;
  static constexpr bool backward = true;
  struct Loaded {
    T t, s, shadow, d;
  };

  double balance = 1;

  CONJURE_HD bool begin(const BiCgStabState<T>& s) {
    balance = s.balance;
    return s.running;
  }

  CONJURE_HD Loaded read(Index i) const {
    return {this->t[i], this->r[i], this->shadow[i], this->divides_products ? this->diagonal(i) : 1};
  }

  CONJURE_HD Sums<5> write(Index i, Loaded loaded) const {
    const double ti = balance * this->finish(this->t, i, loaded.t, loaded.d);
    const double si = loaded.s;
    return Sums<5>{{ti * si, ti * ti, si * si, loaded.shadow * si, loaded.shadow * ti}};
  }

  CONJURE_HD static void step(BiCgStabState<T>& s, const Sums<5>& totals) { s.smoothed(totals); }
};

template <class T>
struct BiCgStabAdvance : BiCgStabVectors<T> {
  static constexpr int sums = 2;
  struct Loaded {
    T x, p, s, v, t, y_or_d, z;
  };

  T* x = nullptr;
  double x_scale = 0;
  double alpha = 0;
  double omega = 0;
  double beta = 0;

  CONJURE_HD bool begin(const BiCgStabState<T>& s) {
    x = s.x;
    x_scale = s.x_scale / s.norm_scale;
    alpha = s.alpha;
    omega = s.omega;
    beta = s.beta;
    return s.running;
  }

  CONJURE_HD Loaded read(Index i) const {
    Loaded loaded{x[i], this->p[i], this->r[i], this->v[i], this->t[i], 1, 0};
    if (this->divides_inputs) loaded.y_or_d = this->diagonal(i);
    if (this->steps_along_inputs) {
      loaded.y_or_d = this->y[i];
      loaded.z = this->z[i];
    }
    return loaded;
  }

  CONJURE_HD Sums<2> write(Index i, Loaded loaded) const {
    const T inverse = this->divides_inputs ? this->diagonal.inverse_of(loaded.y_or_d) : 1;
    const T yi = this->steps_along_inputs ? loaded.y_or_d : loaded.p * inverse;
    const T zi = this->steps_along_inputs ? loaded.z : loaded.s * inverse;
    const T ri = static_cast<T>(loaded.s - omega * loaded.t);
    const T pi = static_cast<T>(ri + beta * (loaded.p - omega * loaded.v));
    x[i] = static_cast<T>(loaded.x + x_scale * (alpha * yi + omega * zi));
    this->r[i] = ri;
    this->p[i] = pi;
    if (this->divides_inputs) this->y[i] = pi * inverse;
    return Sums<2>{{static_cast<double>(ri) * ri, magnitude(ri)}};
  }

  CONJURE_HD static void step(BiCgStabState<T>& s, const Sums<2>& totals) { s.advanced(totals); }
};

template <class T>
struct Launch<Elements, LeaveTotals<BiCgStabAdvance<T>>> : LaunchWith<many_registers, vector_blocks> {};

}  // namespace conjure::detail
