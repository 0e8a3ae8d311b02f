#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "conjure/precond/built_in.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

inline constexpr int max_block_size = 32;

/// Inverts a block in place, and says whether it is singular. Its rows and columns are brought to one scale
/// first, so that the units of the equations and the unknowns decide neither that nor the pivots.
template <class T>
struct InvertBlock {
  static constexpr T epsilon = std::numeric_limits<T>::epsilon();
  DiagonalBlocks<T> blocks;

  CONJURE_HD bool operator()(Index block) const {
    const int n = blocks.size;
    const DiagonalBlocks<T> a{blocks.values + block * n, blocks.rows, n};
    T row_scale[max_block_size];
    T column_scale[max_block_size];
    for (int i = 0; i < n; ++i) row_scale[i] = normalise(&a(i, 0), a.rows);
    for (int k = 0; k < n; ++k) column_scale[k] = normalise(&a(0, k), 1);
    if (!eliminate(a)) return true;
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
  CONJURE_HD static bool eliminate(const DiagonalBlocks<T>& a) {
    const int n = a.size;
    std::uint8_t exchanged[max_block_size];
    for (int j = 0; j < n; ++j) {
      int best = j;
      for (int i = j + 1; i < n; ++i) best = magnitude(a(i, j)) > magnitude(a(best, j)) ? i : best;
      exchanged[j] = static_cast<std::uint8_t>(best);
      for (int k = 0; k < n; ++k) exchange(a(j, k), a(best, k));
      const T pivot = a(j, j);
      if (magnitude(pivot) <= static_cast<T>(4 * n) * epsilon) return false;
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
    const T* own = r + blocks.first_of(i);
    T sum = 0;
    CONJURE_NO_UNROLL
    for (int k = 0; k < blocks.size; k += group) {
      T entry[group];
      T input[group];
      CONJURE_UNROLL
      for (int g = 0; g < group; ++g) {
        entry[g] = k + g < blocks.size ? load_once(&blocks(i, k + g)) : 0;
        input[g] = k + g < blocks.size ? load_constant(own + k + g) : 0;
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

template <class T, class Space>
class BlockJacobiModel final : public BuiltIn<T, Space> {
 public:
  CONJURE_COLD BlockJacobiModel(const AnyMatrix<T, Space>& a, Index size) : BuiltIn<T, Space>(a) {
    const Team<Space>& team = a.team();
    a.check_square();
    if (size < 1 || size > max_block_size)
      fail("the block size must be from 1 to ", max_block_size, ", not ", size);
    if (team.global_rows % size != 0)
      fail("the matrix has ", team.global_rows, " rows, which is no multiple of the block size ", size);
    if (team.rows % size != 0) {
      fail("a rank has ", team.rows, " rows from row ", team.first_row,
           " on, which is no multiple of the block size ", size, ": a block cannot span two ranks");
    }
    values_ = {team.space, team.rows * size};
    blocks_ = {values_.data(), team.rows, static_cast<int>(size)};
  }

  const char* name() const override { return "pbjacobi"; }
  std::string description() const override { return text("pbjacobi, block size ", blocks_.size); }
  bool talks() const override { return false; }
  std::optional<int> passes() const override { return 1; }

  void apply(View<const T> r, View<T> z, Gate gate) override {
    const Space& space = this->team().space;
    const Index rows = blocks_.rows;
    const Timed timed(space,
                      {"PCApply", rows * (blocks_.size + 2) * Index{sizeof(T)}, 2 * rows * blocks_.size});
    run_plain(space, ElementsBy<1>{rows}, MultiplyBlocks<T>{blocks_, r.data(), z.data(), gate});
  }

 private:
  CONJURE_COLD void build() override {
    const Team<Space>& team = this->team();
    team.space.fill_bytes(values_.data(), 0, values_.bytes());
    this->matrix().entries()->add_blocks(blocks_);
    const Index count = team.rows / blocks_.size;
    const Index singular = first_where(team.space, count, InvertBlock<T>{blocks_});
    if (singular == count) return;
    const Index first = team.first_row + singular * blocks_.size;
    fail("diagonal block ", first / blocks_.size, " is singular: rows ", first, " to ",
         first + blocks_.size - 1, " (counted from 0)");
  }

  Buffer<T> values_;
  DiagonalBlocks<T> blocks_{};
};

template <class T, class Space>
BuiltInPointer<T, Space> make_block_jacobi(const AnyMatrix<T, Space>& a, Index block_size) {
  return build_preconditioner<BlockJacobiModel<T, Space>>(a, block_size);
}

}  // namespace detail

/// Point-block Jacobi: M is the square blocks on A's diagonal, for systems with several unknowns a cell,
/// numbered cell by cell. It borrows A.
template <Scalar T = double, ExecutionSpace Space = Host>
class BlockJacobi : public detail::PublicPreconditioner<BlockJacobi<T, Space>, T, Space> {
 public:
  /// The size is from 1 to 32, and divides every rank's rows. A singular block is an error, on all ranks.
  template <detail::FusableMatrix A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  BlockJacobi(const A& a, Index block_size)
      : BlockJacobi::PublicPreconditioner(
            detail::make_block_jacobi(detail::AnyMatrix<T, Space>(a), block_size)) {}

  template <detail::FusableMatrix A>
  BlockJacobi(const A&& temporary, Index block_size) = delete;
};

template <detail::FusableMatrix A>
BlockJacobi(const A&, Index) -> BlockJacobi<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
