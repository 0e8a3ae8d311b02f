// The product of two sparse matrices, in two steps, so that new values need only the second. No term is
// stored: beyond the result, a GPU takes a word a row and a bounded scratch, and a CPU thread a word
// a column.
#pragma once

#include <bit>

#include "conjure/matrix/algebra/sparse_product_strips.hpp"
#include "conjure/matrix/algebra/sparse_product_tiles.hpp"

namespace conjure::detail {

/// It borrows its factors.
template <class T, class Space>
class SparseProduct {
 public:
  /// `kept` and `longest` are those of `Factors`. The right factor's columns may be in any order.
  SparseProduct(const Space& space, const CsrData<T>& left, const CsrData<T>& right,
                const std::uint8_t* kept = nullptr, Index longest = max_local_size)
      : space_(space), left_(left), right_(right), factors_{left.plain(), right.plain(), kept, longest} {}

  /// The rows without their values. Unless `sorted`, their columns may be in any order.
  CONJURE_COLD CsrData<T> pattern(bool sorted = true) const {
    CsrData<T> c{left_.rows, right_.columns, {{}, filled<Index>(space_, left_.rows + 1, 0)}};
    run(ProductPass::lengths, c);
    space_.scan(c.start().data(), c.start().size());
    c.column = {space_, last_of(space_, c.start())};
    run(sorted ? ProductPass::sorted_columns : ProductPass::columns, c);
    return c;
  }

  /// Computes the values of that pattern, in their old place if it has one.
  CONJURE_COLD void fill(CsrData<T>& c) const {
    if (c.value.empty()) c.value = {space_, c.entries()};
    run(ProductPass::values, c);
  }

 private:
  /// The power of two of lanes that suits this many entries a row.
  static int lanes_for(Index entries, Index rows) {
    const auto wanted = static_cast<unsigned>(std::clamp<Index>(divide_up(3 * entries, 4 * rows + 1), 1, 32));
    return static_cast<int>(std::bit_ceil(wanted));
  }

  CONJURE_COLD void run(ProductPass pass, const CsrData<T>& c) const {
    if (c.rows == 0 || (pass != ProductPass::lengths && c.entries() == 0)) return;
    if constexpr (Space::lanes != warp_lanes) {
      const Index parts = lesser<Index>(space_.threads(), divide_up(left_.entries() + 1, 4096));
      const Buffer<Local> marks(space_, parts * c.columns);
      run_plain(space_,
                ProductStrips<T>{factors_, right_.entries(), right_.entries() > 6 * right_.rows ? 16 : 8,
                                 pass, c.rows, c.columns, parts, marks.data(), c.plain()},
                AnyBody{});
    } else if (const int width = lanes_for(right_.entries(), right_.rows); pass == ProductPass::values) {
      const int for_room = lanes_for(2 * c.entries(), ValueTiles<T>::room * c.rows);
      run_plain(space_, ValueTiles<T>{factors_, c.plain(), c.rows, greater(width, for_room)}, AnyBody{});
    } else {
      hash_rows(c, width);
    }
  }

  void hash_rows(const CsrData<T>& c, int width) const {
    constexpr Index on_chip = Index{product_words - 1} * warp_lanes;
    constexpr Index scratch_words = Index{1} << 25;
    PatternTiles<T> loop{factors_, c.start().data(), c.column.data(), static_cast<int*>(space_.mailbox())};
    Buffer<Local> listed;
    Index capacity = on_chip * width / warp_lanes;
    for (loop.count = c.rows; loop.count > 0; width = warp_lanes) {
      loop.width = width;
      loop.capacity = static_cast<unsigned>(capacity);
      loop.tile_count = capacity <= on_chip ? divide_up(loop.count, warp_lanes / width)
                                            : std::clamp<Index>(scratch_words / capacity, 1, loop.count);
      const Buffer<unsigned> tables(space_, capacity <= on_chip ? 0 : loop.tile_count * capacity);
      const Buffer<Local> overflowed(space_, loop.count);
      loop.tables = tables.data();
      loop.overflowed = overflowed.data();
      loop.listed = listed.data();
      space_.fill_bytes(loop.overflows, 0, sizeof(int));
      run_plain(space_, loop, AnyBody{});
      loop.count = fetch(space_, loop.overflows);
      listed = overflowed;
      capacity = capacity < on_chip ? on_chip : 8 * capacity;
    }
  }

  const Space& space_;
  const CsrData<T>& left_;
  const CsrData<T>& right_;
  Factors<T> factors_;
};

}  // namespace conjure::detail
