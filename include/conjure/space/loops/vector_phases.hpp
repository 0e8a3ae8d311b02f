// Vector operations outside a method's inner loop.
#pragma once

#include <cmath>

#include "conjure/space/loops/phase.hpp"

namespace conjure::detail {

template <class T>
struct Pair {
  T first;
  T second;
};

/// A 2-norm as three plain sums, of the small, middling and large elements, each scaled so that no square
/// underflows or overflows (Blue's method).
struct Squares {
  static constexpr double up = 0x1p600;

  CONJURE_HD static Sums<3> of(double value) {
    const double size = magnitude(value);
    const bool small = size < 0x1p-450;
    const bool large = size > 0x1p450;
    const double scaled = value * (small ? up : (large ? 1 / up : 1.0));
    const double square = scaled * scaled;
    return {{small ? square : 0, small || large ? 0 : square, large ? square : 0}};
  }

  static double root(const double* sums) {
    return std::hypot(std::hypot(std::sqrt(sums[0]) / up, std::sqrt(sums[1])), std::sqrt(sums[2]) * up);
  }
};

/// The power of two that brings a norm near 1. Scaling by it is exact.
inline double unit_scale(double norm) {
  return norm > 0 && is_finite(norm) ? std::ldexp(1.0, greater(-1020, lesser(1020, -std::ilogb(norm)))) : 1;
}

/// ‖u‖, ‖v‖, u·v and Σ|uᵢvᵢ|, which tells how much of u·v is rounding.
template <class T>
struct Compare {
  static constexpr int sums = 8;
  const T* u;
  const T* v;

  CONJURE_HD Pair<T> read(Index i) const { return {u[i], v[i]}; }

  CONJURE_HD static Sums<8> write(Index /*i*/, Pair<T> loaded) {
    const Sums<3> a = Squares::of(loaded.first);
    const Sums<3> b = Squares::of(loaded.second);
    const double product = static_cast<double>(loaded.first) * loaded.second;
    return {{a[0], a[1], a[2], b[0], b[1], b[2], product, magnitude(product)}};
  }
};

/// The same for vectors of ordinary size, with the sums of magnitudes that tell a zero vector from a tiny
/// one.
template <class T>
struct ComparePlainly : Compare<T> {
  static constexpr int sums = 6;

  CONJURE_HD static Sums<6> write(Index /*i*/, Pair<T> loaded) {
    const double a = loaded.first;
    const double b = loaded.second;
    return {{a * a, b * b, a * b, magnitude(a * b), magnitude(a), magnitude(b)}};
  }
};

struct Comparison {
  double first_norm;
  double second_norm;
  double dot;
  double absolute_dot;
  double first_one_norm;
};

template <class Team, class T>
Comparison compare(const Team& team, const T* u, const T* v) {
  const Sums<6> plain = team.total(ComparePlainly<T>{{u, v}});
  const auto is_ordinary = [&](int k) {
    return is_finite(plain[k]) && plain[k] < 0x1p800 && (plain[k] > 0x1p-800 || plain[4 + k] == 0);
  };
  if (is_ordinary(0) && is_ordinary(1))
    return {std::sqrt(plain[0]), std::sqrt(plain[1]), plain[2], plain[3], plain[4]};
  const Sums<8> sums = team.total(Compare<T>{u, v});
  return {Squares::root(sums.term), Squares::root(sums.term + 3), sums[6], sums[7], plain[4]};
}

template <class Team, class T>
double norm(const Team& team, const T* u) {
  return compare(team, u, u).first_norm;
}

/// out = scale (u - of_v v), where v may be null and out may be either.
template <class T>
struct ScaledDifference {
  static constexpr int sums = 0;
  T* out;
  double scale;
  const T* u;
  const T* v = nullptr;
  double of_v = 1;

  CONJURE_HD Pair<T> read(Index i) const { return {u[i], v != nullptr ? v[i] : 0}; }

  CONJURE_HD Sums<0> write(Index i, Pair<T> loaded) const {
    out[i] = static_cast<T>(scale * (loaded.first - of_v * loaded.second));
    return {};
  }
};

/// out = ±x, with signs that depend on the global row alone.
template <class T>
struct FlipSigns {
  const T* x;
  T* out;
  Index first_row;

  CONJURE_HD void operator()(Index i) const {
    out[i] = splitmix64(static_cast<std::uint64_t>(first_row + i)) >> 63U != 0 ? -x[i] : x[i];
  }
};

/// out = x times factors in [-2, 2) that depend on the global row alone: an error that no row of a matrix
/// cancels.
template <class T>
struct Shake {
  const T* x;
  T* out;
  Index first_row;

  CONJURE_HD void operator()(Index i) const {
    out[i] = static_cast<T>((4 * uniform(static_cast<std::uint64_t>(first_row + i)) - 2) * x[i]);
  }
};

/// Numbers in [-1, 1) that depend on the seed and the global row alone.
struct RandomAt {
  Index first_row;
  std::uint64_t seed;

  CONJURE_HD double operator()(Index i) const {
    return 2 * uniform((seed << 48U) + static_cast<std::uint64_t>(first_row + i)) - 1;
  }
};

}  // namespace conjure::detail
