// Two loops over a Krylov basis V, each of which reads many vectors in one pass: Vᵀw and V y.
#pragma once

#include <cmath>
#include <type_traits>

#include "conjure/space/loops/intrinsics.hpp"
#include "conjure/space/loops/phase.hpp"

namespace conjure::detail {

/// Vectors that lie `stride` apart. Each is padded with zeros to whole tiles, so loads need no test of the
/// row.
template <class T>
struct Basis {
  const T* data = nullptr;
  Index stride = 0;
  int count = 0;
};

/// A GPU thread has 4 rows of 5 vectors in flight, which fills the memory's pipes however few vectors there
/// are.
struct BasisLoop {
  static constexpr int per_lane = 4;
  static constexpr int group = 5;
  static constexpr Index tile_rows = Index{per_lane} * warp_lanes;
  Index rows;

  /// An odd number of tiles, which spreads a row's elements over a cache's sets.
  static Index stride_for(Index size) { return (divide_up(size, tile_rows) | 1) * tile_rows; }

  Index work() const { return 16 * rows; }
  CONJURE_HD Index tiles() const { return divide_up(rows, tile_rows); }
  Index strips() const { return divide_up(rows, strip_rows); }
  int rows_of_strip(Index s) const {
    return static_cast<int>(lesser<Index>(strip_rows, rows - s * strip_rows));
  }

  /// Of the vectors from `k` on, and 0 beyond the last.
  template <class T>
  CONJURE_DEVICE static void load(const Basis<T>& basis, int k, Index row, T (&values)[group][per_lane]) {
    CONJURE_UNROLL
    for (int g = 0; g < group; ++g) {
      const Index first = (k + g) * basis.stride + row;
      CONJURE_UNROLL
      for (Index r = 0; r < per_lane; ++r)
        values[g][r] = k + g < basis.count ? load_constant(basis.data + first + r * warp_lanes) : 0;
    }
  }
};

/// The phase has a `basis` of up to `most` vectors, and a vector `w` that is padded like them. Sum k is w's
/// product with vector k, and sum `most` is Σ|wᵢ|: a size that needs no square, and so cannot overflow.
struct BasisDots : BasisLoop {
  static constexpr int most = 3 * group;

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, Sums<most + 1>& sums) const {
    using T = std::remove_cvref_t<decltype(*phase.w)>;
    const Index row = t * tile_rows + warp.lane();
    T w[per_lane];
    CONJURE_UNROLL
    for (Index r = 0; r < per_lane; ++r) w[r] = load_constant(phase.w + row + r * warp_lanes);
    CONJURE_UNROLL
    for (int k = 0; k < most; k += group) {
      if (k > 0 && k >= phase.basis.count) break;
      T v[group][per_lane];
      load(phase.basis, k, row, v);
      CONJURE_UNROLL
      for (int g = 0; g < group; ++g) {
        CONJURE_UNROLL
        for (int r = 0; r < per_lane; ++r) sums.term[k + g] += static_cast<double>(w[r]) * v[g][r];
      }
    }
    CONJURE_UNROLL
    for (int r = 0; r < per_lane; ++r) sums.term[most] += magnitude(w[r]);
  }

  template <class Phase>
  void strip(Index s, const Phase& phase, Sums<most + 1>& sums) const {
    const auto* w = phase.w + s * strip_rows;
    const int count = rows_of_strip(s);
    for (int k = 0; k < phase.basis.count; ++k) {
      const auto* v = phase.basis.data + k * phase.basis.stride + s * strip_rows;
      sums.term[k] += sum_of(count, [=](int i) { return static_cast<double>(w[i]) * v[i]; });
    }
    sums.term[most] += sum_of(count, [=](int i) { return std::abs(static_cast<double>(w[i])); });
  }

  /// In a fixed order that vectorises. It reads on into the padding.
  template <class Term>
  static double sum_of(int count, Term of_row) {
    constexpr int ways = 8;
    double part[ways] = {};
    for (int i = 0; i < count; i += ways) {
      for (int way = 0; way < ways; ++way) part[way] += of_row(i + way);
    }
    return ((part[0] + part[4]) + (part[2] + part[6])) + ((part[1] + part[5]) + (part[3] + part[7]));
  }
};

/// The phase has a `basis`, and `coefficients(k)` gives vector k's share in each of its `combinations`. Its
/// `write` gets each row of those, as it would get a matrix's product.
struct BasisCombination : BasisLoop {
  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    using T = std::remove_cvref_t<decltype(*phase.basis.data)>;
    const Index row = t * tile_rows + warp.lane();
    decltype(phase.read(0)) loaded[per_lane];
    CONJURE_UNROLL
    for (Index r = 0; r < per_lane; ++r) loaded[r] = phase.read(lesser(row + r * warp_lanes, rows - 1));
    Sums<Phase::combinations> combined[per_lane] = {};
    CONJURE_NO_UNROLL
    for (int k = 0; k < phase.basis.count; k += group) {
      T v[group][per_lane];
      load(phase.basis, k, row, v);
      CONJURE_UNROLL
      for (int g = 0; g < group; ++g) {
        const auto y = phase.coefficients(lesser(k + g, phase.basis.count - 1));
        CONJURE_UNROLL
        for (int r = 0; r < per_lane; ++r) {
          for (int n = 0; n < Phase::combinations; ++n) combined[r].term[n] += y[n] * v[g][r];
        }
      }
    }
    CONJURE_UNROLL
    for (Index r = 0; r < per_lane; ++r) {
      if (row + r * warp_lanes < rows) sums += phase.write(row + r * warp_lanes, loaded[r], combined[r]);
    }
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    const Index first = s * strip_rows;
    const int count = rows_of_strip(s);
    constexpr int width = Phase::combinations;
    double combined[width][strip_rows] = {};
    for (int k = 0; k < phase.basis.count; ++k) {
      const auto* v = phase.basis.data + k * phase.basis.stride + first;
      const Sums<width> y = phase.coefficients(k);
      CONJURE_SIMD
      for (int i = 0; i < count; ++i) {
        for (int n = 0; n < width; ++n) combined[n][i] += y[n] * v[i];
      }
    }
    finish_strip(count, sums, [&](int i) {
      Sums<width> row;
      for (int n = 0; n < width; ++n) row.term[n] = combined[n][i];
      return phase.write(first + i, phase.read(first + i), row);
    });
  }
};

template <class Phase>
struct Launch<BasisDots, Phase> : LaunchWith<many_registers, one_wave> {};

template <class Phase>
struct Launch<BasisCombination, Phase> : Launch<BasisDots, Phase> {};

}  // namespace conjure::detail
