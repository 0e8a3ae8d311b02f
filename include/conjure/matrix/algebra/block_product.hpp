// The product of matrices whose entries come in small dense blocks. They are CSR like any other, but the
// pattern is found once for each block, and no entry's column is read.
#pragma once

#include "conjure/matrix/algebra/node_pattern.hpp"
#include "conjure/matrix/algebra/sort_rows.hpp"
#include "conjure/matrix/algebra/sparse_product.hpp"

namespace conjure::detail {

/// CSR in which each `height` rows have the same columns, in aligned runs of `width`.
template <class T>
struct BlockView {
  const Index* start;  // of the blocks' pattern
  const Local* column;
  T* value;
  int height;
  int width;

  /// A block's first entry, and the distance to the one below it.
  CONJURE_HD T* block(Index row, Index k) const { return value + (start[row] * (height - 1) + k) * width; }
  CONJURE_HD int pitch(Index row) const { return static_cast<int>(start[row + 1] - start[row]) * width; }
};

struct StartInBlocks {
  const Index* start;
  int height;
  int width;

  CONJURE_HD Index operator()(Index i) const {
    const Index row = i / height;
    const Index below = i % height;
    return (start[row] * height + (below > 0 ? below * (start[row + 1] - start[row]) : 0)) * width;
  }
};

/// A thread computes a 3 × 3 piece of a block in its registers. It looks for its column in each right row.
template <class T>
struct MultiplyPieces {
  static constexpr int side = 3;
  BlockView<T> left;
  BlockView<T> right;
  BlockView<T> out;
  const Local* row_of_block;
  Local* columns;  // of the entries

  CONJURE_HD int pieces_across() const { return (out.width + side - 1) / side; }
  CONJURE_HD int pieces() const { return pieces_across() * ((out.height + side - 1) / side); }

  CONJURE_HD void operator()(Index item) const {
    const Index place = item / pieces();
    const auto piece = static_cast<int>(item - place * pieces());
    compute(row_of_block[place], place, piece / pieces_across() * side, piece % pieces_across() * side);
  }

  CONJURE_HD void compute(Index i, Index place, int top, int first) const {
    const Local wanted = out.column[place];
    int down[side];
    int across[side];
    CONJURE_UNROLL
    for (int u = 0; u < side; ++u) {
      down[u] = lesser(top + u, out.height - 1) * left.pitch(i);
      across[u] = lesser(first + u, out.width - 1);
    }
    T sum[side][side] = {};
    const T* a = left.block(i, left.start[i]);
    for (Index k = left.start[i], end = left.start[i + 1]; k < end; ++k, a += left.width) {
      const Local j = left.column[k];
      const Local* others = right.column + right.start[j];
      const auto length = static_cast<int>(right.start[j + 1] - right.start[j]);
      int at = 0;
      for (int rest = length; rest > 1; rest -= rest / 2)
        at += others[at + rest / 2] <= wanted ? rest / 2 : 0;
      if (length == 0 || others[at] != wanted) continue;
      const T* b = right.block(j, right.start[j] + at);
      for (int m = 0; m < left.width; ++m, b += length * right.width) {
        CONJURE_UNROLL
        for (int r = 0; r < side; ++r) {
          CONJURE_UNROLL
          for (int c = 0; c < side; ++c) sum[r][c] += a[down[r] + m] * b[across[c]];
        }
      }
    }
    const Index corner = out.block(i, place) - out.value;
    CONJURE_UNROLL
    for (int r = 0; r < side; ++r) {
      CONJURE_UNROLL
      for (int c = 0; c < side; ++c) {
        if (top + r >= out.height || first + c >= out.width) continue;
        const Index k = corner + Index{top + r} * out.pitch(i) + first + c;
        out.value[k] = sum[r][c];
        columns[k] = wanted * out.width + first + c;
      }
    }
  }
};

struct NoteRows : RowPass {
  const Index* start;
  Local* row_of_entry;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    subwarp.each(start[i], start[i + 1], [&](Index k) { row_of_entry[k] = static_cast<Local>(i); });
  }
};

/// The left factor's blocks are `height` × `inner`, and the right one's `inner` × `width`.
struct BlockSizes {
  int height;
  int inner;
  int width;
};

/// It borrows its factors, of which the right one must be sorted.
template <class T, class Space>
class BlockProduct : Immovable {
 public:
  CONJURE_COLD BlockProduct(const Space& space, const CsrData<T>& left, const CsrData<T>& right,
                            BlockSizes sizes, Index longest = Span::longest)
      : space_(space),
        left_(left),
        right_(right),
        sizes_(sizes),
        left_pattern_(block_pattern(space, left, sizes.height, sizes.inner)),
        right_pattern_(LooseRows<T>::of(block_pattern(space, right, sizes.inner, sizes.width))),
        patterns_(space, left_pattern_, right_pattern_, longest / sizes.inner) {}

  Index estimate() const { return patterns_.estimate() * sizes_.height * sizes_.width; }

  /// Call it once.
  CONJURE_COLD CsrData<T> rows() {
    const auto [height, inner, width] = sizes_;
    const CsrData<T> pattern = sort_rows(space_, patterns_.rows());
    const auto start =
        tabulate<Index>(space_, left_.rows + 1, StartInBlocks{pattern.start().data(), height, width});
    CsrData<T> c = rows_from<T>(space_, start, right_.columns, pattern.entries() * height * width);
    c.longest = pattern.longest * width;
    const Buffer<Local> row_of_block(space_, pattern.entries());
    run_plain(space_, Subwarps(pattern.rows, pattern.entries(), 2),
              NoteRows{{}, pattern.start().data(), row_of_block.data()});
    const MultiplyPieces<T> phase{
        {left_pattern_.start().data(), left_pattern_.column.data(), left_.value.data(), height, inner},
        {right_pattern_.start.data(), right_pattern_.column.data(), right_.value.data(), inner, width},
        {pattern.start().data(), pattern.column.data(), c.value.data(), height, width},
        row_of_block.data(),
        c.column.data()};
    space_.for_each(pattern.entries() * phase.pieces(), phase);
    return c;
  }

 private:
  const Space& space_;
  const CsrData<T>& left_;
  const CsrData<T>& right_;
  BlockSizes sizes_;
  CsrData<T> left_pattern_;
  LooseRows<T> right_pattern_;
  SparseProduct<T, Space> patterns_;
};

}  // namespace conjure::detail
