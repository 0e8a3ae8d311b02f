// The square blocks on a diagonal: their inverses, and the product with those.
#pragma once

#include <cstdint>
#include <limits>

#include "conjure/matrix/operators/any_matrix.hpp"

namespace conjure::detail {

inline constexpr int max_block_size = 32;

/// Inverts a block in place, and says whether it is singular. Its rows and columns are brought to one scale
/// first, so that the units of the equations and the unknowns decide neither that nor the pivots.
template <class T>
struct InvertBlock {
  static constexpr T epsilon = std::numeric_limits<T>::epsilon();
  DiagonalBlocks<T> blocks;
  const T* signs = nullptr;  // for a definite one: what each row's pivot must have, with no exchange

  CONJURE_HD bool operator()(Index block) const {
    const int n = blocks.size;
    const DiagonalBlocks<T> a{blocks.values + block * n, blocks.rows, n};
    T row_scale[max_block_size];
    T column_scale[max_block_size];
    for (int i = 0; i < n; ++i) row_scale[i] = normalise(&a(i, 0), a.rows);
    for (int k = 0; k < n; ++k) column_scale[k] = normalise(&a(0, k), 1);
    if (!eliminate(a, signs != nullptr ? signs + block * n : nullptr)) return true;
    bool finite = true;
    for (int k = 0; k < n; ++k) {
      for (int i = 0; i < n; ++i) {
        a(i, k) = a(i, k) / column_scale[i] / row_scale[k];
        finite = finite && is_finite(a(i, k));
      }
    }
    return !finite;
  }

  /// Divides a row or a column by its largest magnitude, and returns that.
  CONJURE_HD T normalise(T* line, Index step) const {
    T largest = 0;
    for (int k = 0; k < blocks.size; ++k) largest = greater(largest, magnitude(line[k * step]));
    for (int k = 0; k < blocks.size && largest > 0; ++k) line[k * step] /= largest;
    return largest;
  }

  /// Gauss-Jordan elimination with row exchanges. False if a pivot is no more than rounding.
  CONJURE_HD static bool eliminate(const DiagonalBlocks<T>& a, const T* sign) {
    const int n = a.size;
    std::uint8_t exchanged[max_block_size];
    for (int j = 0; j < n; ++j) {
      int best = j;
      for (int i = j + 1; i < n && sign == nullptr; ++i)
        best = magnitude(a(i, j)) > magnitude(a(best, j)) ? i : best;
      exchanged[j] = static_cast<std::uint8_t>(best);
      for (int k = 0; k < n; ++k) exchange(a(j, k), a(best, k));
      const T pivot = a(j, j);
      if (magnitude(pivot) <= static_cast<T>(4 * n) * epsilon) return false;
      if (sign != nullptr && (pivot < 0) != (sign[j] < 0)) return false;
      a(j, j) = 1;
      for (int k = 0; k < n; ++k) a(j, k) /= pivot;
      for (int i = 0; i < n; ++i) {
        if (i == j) continue;
        const T factor = a(i, j);
        a(i, j) = 0;
        for (int k = 0; k < n; ++k) a(i, k) -= factor * a(j, k);
      }
    }
    for (int j = n - 1; j >= 0; --j) {
      for (int i = 0; i < n; ++i) exchange(a(i, j), a(i, exchanged[j]));
    }
    return true;
  }

  CONJURE_HD static void exchange(T& one, T& other) {
    const T before = one;
    one = other;
    other = before;
  }
};

/// z = blocks r. A GPU thread has one row, and up to eight of its entries in flight.
template <class T>
struct MultiplyBlocks {
  static constexpr int sums = 0;
  static constexpr int group = 8;
  DiagonalBlocks<T> blocks;
  const T* r;
  T* z;
  Gate gate;

  CONJURE_HD T read(Index i) const {
    const T* of_block = r + blocks.first_of(i);
    T sum = 0;
    CONJURE_NO_UNROLL
    for (int k = 0; k < blocks.size; k += group) {
      T entry[group];
      T input[group];
      CONJURE_UNROLL
      for (int g = 0; g < group; ++g) {
        entry[g] = k + g < blocks.size ? load_once(&blocks(i, k + g)) : 0;
        input[g] = k + g < blocks.size ? load_constant(of_block + k + g) : 0;
      }
      CONJURE_UNROLL
      for (int g = 0; g < group; ++g) sum += entry[g] * input[g];
    }
    return sum;
  }

  CONJURE_HD Sums<0> write(Index i, T sum) const {
    z[i] = sum;
    return {};
  }
};

template <class Space>
CONJURE_COLD void check_block_size(const Team<Space>& team, Index size) {
  if (size < 1 || size > max_block_size)
    fail("the block size must be from 1 to ", max_block_size, ", not ", size);
  if (team.global_rows % size != 0)
    fail("the matrix has ", team.global_rows, " rows, which is no multiple of the block size ", size);
  if (team.rows % size != 0) {
    fail("a rank has ", team.rows, " rows from row ", team.name_of(0),
         " on, which is no multiple of the block size ", size, ": a block cannot span two ranks");
  }
}

/// Row i of the transposed blocks, times the elements of its node.
template <class T>
CONJURE_HD T transposed_product(const DiagonalBlocks<T>& blocks, Index i, const T* of_node) {
  const Index first = blocks.first_of(i);
  T sum = 0;
  for (int k = 0; k < blocks.size; ++k) sum += blocks(first + k, static_cast<int>(i - first)) * of_node[k];
  return sum;
}

}  // namespace conjure::detail
