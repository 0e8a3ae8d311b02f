#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "conjure/core/support/portability.hpp"

namespace conjure {

/// Sizes, global indices and entry offsets.
using Index = std::int64_t;

template <class T>
concept Scalar = std::same_as<T, double> || std::same_as<T, float>;

namespace detail {

/// A row or column on one rank.
using Local = std::int32_t;

/// Rows or columns on one rank. The margin below 2^31 lets kernels round up without wrapping.
inline constexpr Index max_local_size = 2'147'000'000;

/// A base for classes that stay where they were made.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
  Immovable(Immovable&&) = delete;
  Immovable& operator=(Immovable&&) = delete;
  ~Immovable() = default;
};

template <class T>
CONJURE_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CONJURE_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
CONJURE_HD constexpr T magnitude(T a) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fabs(a);  // a comparison would be a branch, because of -0
  } else {
    return a < 0 ? -a : a;
  }
}

CONJURE_HD constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <class To, class From>
CONJURE_HD To reinterpret(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
CONJURE_HD Bits<T> bits(T value) {
  return reinterpret<Bits<T>>(value);
}

/// Looks at the exponent's bits, so that a caller's -ffast-math cannot remove the test.
CONJURE_HD bool is_finite(double value) { return (bits(value) >> 52U & 0x7ffU) != 0x7ffU; }
CONJURE_HD bool is_finite(float value) { return (bits(value) >> 23U & 0xffU) != 0xffU; }

/// The first output of the splitmix64 generator for this seed.
CONJURE_HD constexpr std::uint64_t splitmix64(std::uint64_t seed) {
  std::uint64_t z = seed + 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31U);
}

/// A number in [0, 1) that depends on the seed alone.
CONJURE_HD constexpr double uniform(std::uint64_t seed) {
  return static_cast<double>(splitmix64(seed) >> 11U) * 0x1p-53;
}

}  // namespace detail
}  // namespace conjure
