// Separate vectors on their way into a block, and back.
#pragma once

#include "conjure/matrix/operators/block_relax.hpp"

namespace conjure::detail {

/// Fewer are done sooner one by one.
template <class Space>
inline constexpr int fewest_in_block = Space::is_gpu ? 3 : 4;

/// A few inputs, each with its output and its gate.
template <class T>
struct Columns {
  static constexpr int most = 3 * width_step;
  int count = 0;
  const T* in[most] = {};
  T* out[most] = {};
  Gate gate[most] = {};

  void add(const T* input, T* output, Gate open = nullptr) {
    in[count] = input;
    out[count] = output;
    gate[count++] = open;
  }

  int width() const { return width_for(count); }
};

/// Of the next group, where so many columns are left: the fewest groups, whose blocks are full but for the
/// last.
inline int size_of_group(Index left, int most) {
  const Index even = divide_up(left, divide_up(left, most));
  return static_cast<int>(lesser<Index>(lesser(width_for(static_cast<int>(even)), most), left));
}

/// Where the rows of a block differ from the vectors'.
struct BlockRows {
  const Local* place_of = nullptr;
  const std::uint8_t* left_out = nullptr;  // rows that enter as zeros

  CONJURE_HD Index place(Index i) const { return place_of != nullptr ? place_of[i] : i; }
};

/// The inputs become a block of V, whose further columns are zero.
template <class T, class V, int Widest>
struct Interleave {
  static_assert(width_step == 4);
  static constexpr int sums = 0;
  Columns<T> columns;
  BlockRows rows;
  V* block;
  int width = columns.width();

  CONJURE_HD static Nothing read(Index /*i*/) { return {}; }

  CONJURE_HD Sums<0> write(Index i, Nothing /*loaded*/) const {
    move(i, [](int /*c*/, T value) { return value; });
    return {};
  }

  /// Each element becomes change(column, element).
  CONJURE_HD void move(Index i, const auto& change) const {
    const int count = rows.left_out != nullptr && rows.left_out[i] != 0 ? 0 : columns.count;
    V* const row = block + rows.place(i) * width;
    Four<V> pieces[Widest / width_step];
    CONJURE_UNROLL
    for (int c = 0; c < Widest; ++c)
      pieces[c / width_step].place[c % width_step] =
          static_cast<V>(change(c, c < count ? columns.in[c][i] : 0));
    CONJURE_UNROLL
    for (int p = 0; p < Widest / width_step; ++p) {
      if (p * width_step < width) store_aligned(row + Index{p} * width_step, pieces[p]);
    }
  }
};

/// A block's columns, each times its factor if there are any, become the outputs whose gates are open.
template <class T, class V, int Widest>
struct Deinterleave {
  static constexpr int sums = 0;
  Columns<T> columns;
  BlockRows rows;
  const V* block;
  const double* factors = nullptr;
  int width = columns.width();

  CONJURE_HD static Nothing read(Index /*i*/) { return {}; }

  CONJURE_HD Sums<0> write(Index i, Nothing /*loaded*/) const {
    const V* const row = block + rows.place(i) * width;
    Four<V> pieces[Widest / width_step] = {};
    CONJURE_UNROLL
    for (int p = 0; p < Widest / width_step; ++p) {
      if (p * width_step < width) pieces[p] = load_aligned<Four<V>>(row + Index{p} * width_step);
    }
    CONJURE_UNROLL
    for (int c = 0; c < Widest; ++c) {
      if (c >= columns.count || (columns.gate[c] != nullptr && !*columns.gate[c])) continue;
      const V value = pieces[c / width_step].place[c % width_step];
      columns.out[c][i] = factors != nullptr ? static_cast<T>(load_constant(factors + c) * value) : value;
    }
    return {};
  }
};

/// Room for an input and an output block.
template <class T, class Space>
class BlockPassage {
 public:
  static constexpr int widest = widest_block<Space>;

  CONJURE_COLD BlockPassage(const Space& space, Index rows)
      : space_(space), rows_(rows), blocks_(space, 2 * rows * widest) {}

  T* in() const { return blocks_.data(); }
  T* out() const { return in() + rows_ * widest; }

  /// `work(in, out, width)` works on the blocks.
  void apply(const Columns<T>& columns, BlockRows rows, const auto& work) const {
    run_plain(space_, Elements{rows_}, Interleave<T, T, widest>{columns, rows, in()});
    work(in(), out(), columns.width());
    run_plain(space_, Elements{rows_}, Deinterleave<T, T, widest>{columns, rows, out()});
  }

 private:
  Space space_;
  Index rows_;
  Buffer<T> blocks_;
};

}  // namespace conjure::detail
