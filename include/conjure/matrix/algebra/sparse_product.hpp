// The product of two sparse matrices, pattern and values in one pass. A sample of the rows estimates its size
// first. No term is stored: beyond the result, a GPU takes a word a row and a bounded scratch, and a CPU
// thread a few words a column.
#pragma once

#include <cmath>
#include <optional>

#include "conjure/matrix/algebra/sparse_product_registers.hpp"
#include "conjure/matrix/algebra/sparse_product_strips.hpp"
#include "conjure/matrix/algebra/sparse_product_tiles.hpp"

namespace conjure::detail {

/// It borrows its factors.
template <class T, class Space>
class SparseProduct {
 public:
  /// A left row of more than `longest` entries counts as empty. The result gets room for about `more` further
  /// rows. With `merged`, as `Factors` has it, the right factor is not padded, and counts the result's
  /// columns.
  CONJURE_COLD SparseProduct(const Space& space, const CsrData<T>& left, const LooseRows<T>& right,
                             Index longest = Span::longest, Index more = 0, const Local* merged = nullptr)
      : space_(space),
        left_(left),
        right_(right),
        more_(more),
        factors_{left.plain(), right.view(), lesser(longest, Span::longest), merged},
        right_mean_(static_cast<double>(right.entries) / static_cast<double>(greater<Index>(right.rows, 1))),
        terms_(static_cast<Index>(right_mean_ * static_cast<double>(left.entries()))) {
    if (left.rows <= few_rows) {
      estimate_ = lesser(terms_, 2 * left.entries() + right.entries);
      made_ = multiply();
      estimate_ = made_->entries;
      return;
    }
    const Index stride = left.rows / sample_rows;
    const ChosenRows sample{left.rows / stride, stride};
    const ProductCounts counts = run(sample, {});
    estimate_ = counts.entries() * left.rows / sample.count;
    usual_ = lesser(-counts.minus_longest, 5 * estimate_ / (2 * left.rows));
  }

  /// Of its entries.
  Index estimate() const { return estimate_; }

  /// Call it once.
  CONJURE_COLD LooseRows<T> rows() { return made_ ? *std::exchange(made_, std::nullopt) : multiply(); }

 private:
  static constexpr Index sample_rows = 4096;
  static constexpr Index few_rows = 4 * sample_rows;  // which are done sooner than sampled
  static constexpr int warp_bits = 5;
  static constexpr int chip_bits = 9;
  static_assert(1 << warp_bits == warp_lanes && 1 << chip_bits == product_slots);

  CONJURE_COLD LooseRows<T> multiply() const {
    // Even without rows it has a span, which tells it from padded rows.
    LooseRows<T> c{left_.rows, right_.columns, 0, {}, {}, {space_, greater<Index>(left_.rows + more_, 1)}};
    ProductRoom<T> room{nullptr, left_.rows > few_rows ? estimate_ / ProductCounts::shelves : 0,
                        estimate_ + estimate_ / 12 + 64, c.spans.data()};
    for (;;) {
      c.column = {};
      c.value = {};
      c.end = room.size;
      c.column = {space_, room.size + more_ * 5 * room.size / greater<Index>(2 * left_.rows, 1)};
      c.value = {space_, c.column.size()};
      room.column = c.column.data();
      room.value = c.value.data();
      const ProductCounts counts = run({left_.rows}, room);
      c.entries = counts.entries();
      c.longest = factors_.right.padded() ? -1 : -counts.minus_longest;  // registers do not report it
      if (ProductCounts::shelves * room.shelf_size + counts.shelf[ProductCounts::shelves].asked <= room.size)
        return c;
      room.shelf_size = 0;
      room.size = c.entries;
    }
  }

  CONJURE_COLD ProductCounts run(ChosenRows chosen, ProductRoom<T> room) const {
    const auto counts = filled<ProductCounts>(space_, 1, 0);
    room.counts = counts.data();
    if constexpr (Space::is_gpu) {
      return run_tiles(chosen, room);
    } else {
      using Strips = ProductStrips<T>;
      const Index terms = terms_ / chosen.stride;
      const Index columns = right_.columns;
      const Index parts = std::clamp<Index>(terms / (columns + 4096), 1, space_.threads());
      const Buffer<typename Strips::Cell> cells(space_, parts * (columns + 1));
      const Buffer<Local> found(space_, parts * (columns + Strips::batch + 1));
      const Buffer<T> sums(space_, found.size());
      run_plain(space_,
                Strips{factors_, chosen, room, right_.column.size(), right_mean_ > 6 ? 16 : 8, columns, parts,
                       terms, cells.data(), found.data(), sums.data()},
                AnyBody{});
      return fetch(space_, room.counts);
    }
  }

  static int bits_for(double size) { return bits_of(static_cast<Index>(std::ceil(greater(size, 1.0))) - 1); }

  /// Each launch takes the rows that the one before had no room for.
  ProductCounts run_tiles(ChosenRows chosen, const ProductRoom<T>& room) const {
    Buffer<Local> listed;
    Buffer<Local> overflowed(space_, chosen.count);
    int table_bits =
        usual_ > 0 ? std::clamp(bits_for(1.8 * static_cast<double>(usual_)), 5, chip_bits) : chip_bits;
    for (bool in_registers = run_in_registers(room, overflowed);; in_registers = false) {
      if (!in_registers) run_in_tables(chosen, room, overflowed, table_bits);
      ProductCounts counts = fetch(space_, room.counts);
      // A sample is worth a second launch only where it shows more than a few such rows.
      const bool guesses = room.spans == nullptr && 64 * Index{counts.overflows} < chosen.count;
      if (guesses) counts.shelf[ProductCounts::shelves].asked += Index{counts.overflows} << table_bits;
      if (guesses || counts.overflows == 0) return counts;
      space_.fill_bytes(&room.counts->overflows, 0, sizeof(int));
      listed = std::exchange(overflowed, {space_, counts.overflows});
      chosen = {counts.overflows, 1, listed.data()};
      if (!in_registers) table_bits = table_bits < chip_bits ? chip_bits : table_bits + 3;
      if (table_bits > static_cast<int>(Span::length_bits))
        fail("a row of a level of multigrid has tens of millions of entries, which is beyond the limit");
    }
  }

  /// False if that does not suit the rows, or their lengths are not known yet.
  bool run_in_registers(const ProductRoom<T>& room, const Buffer<Local>& overflowed) const {
    if (!factors_.right.padded() || usual_ == 0 || estimate_ > 13 * left_.rows) return false;
    if (usual_ <= 10) {
      run_plain(space_, ProductInRegisters<T, 10>{factors_, left_.rows, room, overflowed.data()}, AnyBody{});
    } else {
      run_plain(space_, ProductInRegisters<T, 16>{factors_, left_.rows, room, overflowed.data()}, AnyBody{});
    }
    return true;
  }

  void run_in_tables(ChosenRows chosen, const ProductRoom<T>& room, const Buffer<Local>& overflowed,
                     int table_bits) const {
    if (table_bits > chip_bits) {
      constexpr Index far_slots = Index{1} << 23;
      const Index tiles = std::clamp<Index>(far_slots >> table_bits, 1, chosen.count);
      const Buffer<unsigned> keys(space_, tiles << table_bits);
      const Buffer<T> sums(space_, keys.size());
      return run_plain(space_,
                       ProductTiles<T, false>{factors_, chosen, room, overflowed.data(), warp_bits,
                                              table_bits, tiles, keys.data(), sums.data()},
                       AnyBody{});
    }
    // A subwarp takes the usual right row in one step.
    const int wanted = bits_for(factors_.right.padded() ? padded_width : 0.75 * right_mean_);
    const int subwarp_bits = std::clamp(greater(wanted, table_bits + warp_bits - chip_bits), 2, warp_bits);
    run_plain(space_,
              ProductTiles<T, true>{factors_, chosen, room, overflowed.data(), subwarp_bits,
                                    greater(table_bits, subwarp_bits + 2),
                                    divide_up(chosen.count, warp_lanes >> subwarp_bits), nullptr, nullptr},
              AnyBody{});
  }

  const Space& space_;
  const CsrData<T>& left_;
  const LooseRows<T>& right_;
  Index more_;
  Factors<T> factors_;
  double right_mean_;
  Index terms_;  // about
  Index estimate_ = 0;
  Index usual_ = 0;  // a length that few rows exceed, once it is known
  std::optional<LooseRows<T>> made_;
};

}  // namespace conjure::detail
