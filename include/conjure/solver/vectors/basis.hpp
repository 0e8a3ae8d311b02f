// Operations on several vectors, for GMRES, LOBPCG and the projected guess: their dot products Wᵀ V, and
// their combinations V C. Each is one pass, which reads every vector once.
#pragma once

#include <cmath>
#include <type_traits>

#include "conjure/solver/preconditioner.hpp"
#include "conjure/space/loops/vector_phases.hpp"

namespace conjure::detail {

/// Vectors that lie `stride` apart. Each is padded with zeros to whole tiles, so loads need no test of the
/// row.
template <class T>
struct Basis {
  const T* data = nullptr;
  Index stride = 0;
  int count = 0;
};

/// An odd number of the longest tiles, which spreads a row's elements over a cache's sets.
inline Index basis_stride(Index rows) {
  constexpr Index tile_rows = Index{4} * warp_lanes;
  return (divide_up(rows, tile_rows) | 1) * tile_rows;
}

/// A GPU thread has `PerLane` rows of `Group` vectors in flight.
template <int Group, int PerLane>
struct BasisLoop {
  static constexpr Index tile_rows = Index{PerLane} * warp_lanes;
  Index rows;

  Index work() const { return 16 * rows; }
  CONJURE_HD Index tiles() const { return divide_up(rows, tile_rows); }
  Index strips() const { return divide_up(rows, strip_rows); }
  int rows_of_strip(Index s) const {
    return static_cast<int>(lesser<Index>(strip_rows, rows - s * strip_rows));
  }

  /// Of the vectors from `k` on, and 0 beyond the last.
  template <class T>
  CONJURE_DEVICE static void load(const Basis<T>& basis, int k, Index row, T (&values)[Group][PerLane]) {
    CONJURE_UNROLL
    for (int g = 0; g < Group; ++g) {
      const Index first = (k + g) * basis.stride + row;
      CONJURE_UNROLL
      for (Index r = 0; r < PerLane; ++r)
        values[g][r] = k + g < basis.count ? load_constant(basis.data + first + r * warp_lanes) : 0;
    }
  }
};

/// The phase has a `basis` of up to `Most` vectors, and `Others` vectors `w` that are padded like them. Of
/// those, all but the first may be null. Sum `Most` j + k is w[j]'s product with vector k. A further sum is
/// Σ|w[0]ᵢ|: a size that needs no square, and so cannot overflow.
template <int Others, int Most, int Group>
struct BasisDots : BasisLoop<Group, 4> {
  static constexpr int per_lane = 4;
  static constexpr int most = Most;

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    using T = std::remove_cvref_t<decltype(*phase.basis.data)>;
    const Index row = t * this->tile_rows + warp.lane();
    T w[Others][per_lane];
    CONJURE_UNROLL
    for (int j = 0; j < Others; ++j) {
      CONJURE_UNROLL
      for (Index r = 0; r < per_lane; ++r)
        w[j][r] = j == 0 || phase.w[j] != nullptr ? load_constant(phase.w[j] + row + r * warp_lanes) : 0;
    }
    CONJURE_UNROLL
    for (int k = 0; k < Most; k += Group) {
      if (k > 0 && k >= phase.basis.count) break;
      T v[Group][per_lane];
      this->load(phase.basis, k, row, v);
      CONJURE_UNROLL
      for (int n = 0; n < Others * Group; ++n) {
        CONJURE_UNROLL
        for (int r = 0; r < per_lane; ++r)
          sums.term[n / Group * Most + k + n % Group] +=
              static_cast<double>(w[n / Group][r]) * v[n % Group][r];
      }
    }
    if constexpr (Phase::sums > Others * Most) {
      CONJURE_UNROLL
      for (int r = 0; r < per_lane; ++r) sums.term[Phase::sums - 1] += magnitude(w[0][r]);
    }
  }

  /// A CPU has too few registers for all sums, so it takes them in turn while the strip is cached.
  template <class Phase>
  void strip(Index s, const Phase& phase, SumsOf<Phase>& sums) const {
    const int count = this->rows_of_strip(s);
    for (int j = 0; j < Others && phase.w[j] != nullptr; ++j) {
      const auto* w = phase.w[j] + s * strip_rows;
      for (int k = 0; k < phase.basis.count; ++k) {
        const auto* v = phase.basis.data + k * phase.basis.stride + s * strip_rows;
        sums.term[j * Most + k] += sum_of(count, [=](int i) { return static_cast<double>(w[i]) * v[i]; });
      }
      if (Phase::sums > Others * Most && j == 0)
        sums.term[Phase::sums - 1] +=
            sum_of(count, [=](int i) { return std::abs(static_cast<double>(w[i])); });
    }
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

/// A part of a Gram matrix: four vectors against four others.
template <class T>
struct GramTile {
  static constexpr int side = 4;
  static constexpr int sums = side * side;
  using Loop = BasisDots<side, side, side>;
  Basis<T> basis;
  const T* w[side];
  bool backward = false;

  CONJURE_HD static void step(Sums<sums>& out, const Sums<sums>& totals) { out = totals; }
};

/// The phase has a `basis`, and `coefficients(k)` gives vector k's share in each of its `combinations`, as
/// the `term`s of a struct. Its `write` gets a row of those in the same struct, as it would get a matrix's
/// product.
template <int Group, int PerLane>
struct BasisCombination : BasisLoop<Group, PerLane> {
  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    using T = std::remove_cvref_t<decltype(*phase.basis.data)>;
    const Index row = t * this->tile_rows + warp.lane();
    decltype(phase.read(0)) loaded[PerLane];
    CONJURE_UNROLL
    for (Index r = 0; r < PerLane; ++r) loaded[r] = phase.read(lesser(row + r * warp_lanes, this->rows - 1));
    decltype(phase.coefficients(0)) combined[PerLane] = {};
    CONJURE_NO_UNROLL
    for (int k = 0; k < phase.basis.count; k += Group) {
      T v[Group][PerLane];
      this->load(phase.basis, k, row, v);
      CONJURE_UNROLL
      for (int g = 0; g < Group; ++g) {
        const auto y = phase.coefficients(lesser(k + g, phase.basis.count - 1));
        CONJURE_UNROLL
        for (int n = 0; n < Phase::most_combinations; ++n) {
          for (int r = 0; r < PerLane; ++r) combined[r].term[n] += y.term[n] * v[g][r];
        }
      }
    }
    CONJURE_UNROLL
    for (Index r = 0; r < PerLane; ++r) {
      if (row + r * warp_lanes < this->rows)
        sums += phase.write(row + r * warp_lanes, loaded[r], combined[r]);
    }
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    using Row = decltype(phase.coefficients(0));
    const Index first = s * strip_rows;
    const int count = this->rows_of_strip(s);
    const int last = phase.basis.count - 1;
    std::remove_extent_t<decltype(Row::term)> combined[Phase::most_combinations][strip_rows] = {};
    for (int k = 0; k <= last; k += 4) {
      const auto vector = [&](int g) {
        return phase.basis.data + lesser(k + g, last) * phase.basis.stride + first;
      };
      const auto share = [&](int g) { return k + g <= last ? phase.coefficients(k + g) : Row{}; };
      const decltype(phase.basis.data) v[] = {vector(0), vector(1), vector(2), vector(3)};
      const Row y[] = {share(0), share(1), share(2), share(3)};
      for (int n = 0; n < phase.combinations; ++n) {
        CONJURE_SIMD
        for (int i = 0; i < count; ++i) {
          combined[n][i] = combined[n][i] + y[0].term[n] * v[0][i] + y[1].term[n] * v[1][i] +
                           y[2].term[n] * v[2][i] + y[3].term[n] * v[3][i];
        }
      }
    }
    finish_strip(count, sums, [&](int i) {
      Row row;
      for (int n = 0; n < Phase::most_combinations; ++n) row.term[n] = combined[n][i];
      return phase.write(first + i, phase.read(first + i), row);
    });
  }
};

/// For one or two combinations: twenty loads fill the memory's pipes however few vectors there are.
using NarrowCombination = BasisCombination<5, 4>;
/// For more, of which a GPU thread keeps two rows in registers, so that each coefficient that it loads serves
/// both.
using WideCombination = BasisCombination<4, 2>;

/// out = x + scale D⁻¹ V y, where x may be null or out.
template <class T>
struct AddCombination {
  static constexpr int sums = 0;
  static constexpr int most_combinations = 1;
  static constexpr int combinations = 1;
  Basis<T> basis;
  const double* y;
  Pointwise<T> diagonal;
  double scale;
  const T* x;
  T* out;

  CONJURE_HD Sums<1> coefficients(int k) const { return term(load_constant(y + k)); }
  CONJURE_HD Pair<T> read(Index i) const { return {x != nullptr ? x[i] : 0, diagonal(i)}; }

  CONJURE_HD Sums<0> write(Index i, Pair<T> loaded, const Sums<1>& combined) const {
    out[i] = static_cast<T>(loaded.first + scale * (combined[0] / loaded.second));
    return {};
  }
};

/// Up to `Width` vectors of V C, which lie as the basis's do.
template <class T, int Width>
struct StoreCombinations {
  static constexpr int sums = 0;
  static constexpr int most_combinations = Width;
  struct alignas(16) Row {
    T term[Width];
  };
  Basis<T> basis;
  const T* c;  // by rows of `Width`
  T* out;
  int combinations;

  CONJURE_HD Row coefficients(int k) const {
    constexpr int packed = 16 / sizeof(T);
    struct alignas(16) Pack {
      T term[packed];
    };
    Row row;
    CONJURE_UNROLL
    for (int n = 0; n < Width; n += packed) {
      const Pack pack = load_whole(reinterpret_cast<const Pack*>(c + k * Width + n));
      for (int p = 0; p < packed; ++p) row.term[n + p] = pack.term[p];
    }
    return row;
  }

  CONJURE_HD static Nothing read(Index /*i*/) { return {}; }

  CONJURE_HD Sums<0> write(Index i, Nothing /*loaded*/, const Row& combined) const {
    CONJURE_UNROLL
    for (int n = 0; n < Width; ++n) {
      if (n < combinations) out[n * basis.stride + i] = combined.term[n];
    }
    return {};
  }
};

/// Many sums are too dear to take in many short blocks.
template <int Others, int Most, int Group, class Phase>
struct Launch<BasisDots<Others, Most, Group>, Phase> : LaunchWith<many_registers, one_wave> {};

template <class Phase>
struct Launch<NarrowCombination, Phase> : LaunchWith<many_registers, one_wave> {};

template <class Phase>
struct Launch<WideCombination, Phase> : LaunchWith<many_registers, max_blocks> {};

}  // namespace conjure::detail
