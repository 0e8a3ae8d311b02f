// A product of two sparse matrices on a GPU.
#pragma once

#include "conjure/matrix/algebra/sparse_factors.hpp"

namespace conjure::detail {

/// Slots that a warp has in shared memory, for the tables of all its rows.
inline constexpr int product_slots = 512;

/// A subwarp takes one left entry at a time, and adds its multiple of a right row to a hash table, so no two
/// lanes add to the same place at once. A row that overflows is listed for a launch with larger tables.
template <class T, bool OnChip>
struct ProductTiles {
  static constexpr unsigned vacant = ~0U;
  static constexpr int batch = 4;  // right rows whose loads are in flight together, and the narrowest subwarp

  Factors<T> factors;
  ChosenRows chosen;
  ProductRoom<T> room;
  Local* overflowed;
  int subwarp_bits;
  int table_bits;
  Index tile_count;
  unsigned* far_keys;  // a table for each tile, unless they are on the chip
  T* far_sums;

  CONJURE_HD Index tiles() const { return tile_count; }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    if constexpr (OnChip) {
      T* sums = warp.template scratch<T>();
      multiply(warp, t, reinterpret_cast<unsigned*>(sums + product_slots), sums);
    } else {
      for (Index item = t; item < chosen.count; item += tile_count)
        multiply(warp, item, far_keys + (t << table_bits), far_sums + (t << table_bits));
    }
  }

 private:
  /// Probes run on towards the last slot, and do not wrap round. It is taken only in a table that has
  /// overflowed, so they need no count.
  struct Table {
    unsigned* keys;  // of the whole warp
    T* sums;
    unsigned first;
    unsigned homes;
    unsigned last;
    int found = 0;  // by this lane

    /// The slots of a batch of columns. Where a key ends up changes no sum, so all probe together, and the
    /// warp waits once for the unluckiest.
    CONJURE_DEVICE void find(const auto& warp, const unsigned (&key)[batch], unsigned (&slot)[batch]) {
      unsigned there[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        slot[u] = first + high_product(key[u] * 0x9e3779b1U, homes);
        there[u] = key[u] != vacant ? atomic_replace(keys + slot[u], vacant, key[u]) : vacant;
      }
      const auto goes_on = [&](int u) { return there[u] != vacant && there[u] != key[u] && slot[u] != last; };
      for (bool again = true; again;) {
        again = false;
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u) {
          if (goes_on(u)) there[u] = atomic_replace(keys + ++slot[u], vacant, key[u]);
          again = again || goes_on(u);
        }
        again = warp.ballot(again) != 0;
      }
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) found += key[u] != vacant && there[u] == vacant ? 1 : 0;
    }

    CONJURE_DEVICE bool overflowed() const { return keys[last] != vacant; }
  };

  /// Where a subwarp stands among the right rows that its lanes hold.
  struct Cursor {
    unsigned waiting;  // the lanes whose rows are not finished
    int place;         // of this lane, in the first of them
  };

  CONJURE_DEVICE void multiply(const auto& warp, Index group, unsigned* keys, T* sums) const {
    const int slots = (warp_lanes >> subwarp_bits) << table_bits;
    CONJURE_NO_UNROLL
    for (int slot = 4 * warp.lane(); slot < slots; slot += 4 * warp_lanes) {
      store_aligned(keys + slot, Four<unsigned>{{vacant, vacant, vacant, vacant}});
      store_aligned(sums + slot, Four<T>{});
    }
    const int subwarp = warp.lane() >> subwarp_bits;
    const Index item = group * (warp_lanes >> subwarp_bits) + subwarp;
    const Index row = item < chosen.count ? chosen[item] : -1;
    const unsigned size = 1U << table_bits;
    const unsigned first = static_cast<unsigned>(subwarp) << table_bits;
    Table table{keys, sums, first, size - size / 8 - 3, first + size - 1};
    gather(warp, row >= 0 ? factors.left_row(row) : Span{0}, table);
    store(warp, group, row, table, keys, sums);
    warp.sync();
  }

  template <class Warp>
  CONJURE_DEVICE void gather(const Warp& warp, Span left, Table& table) const {
    const int width = 1 << subwarp_bits;
    const int member = warp.lane() & (width - 1);
    const unsigned subwarp_lanes = ~0U >> (warp_lanes - width) << (warp.lane() - member);
    Index k = left.first() + member;
    int rest = left.length();
    Local next = member < rest ? load_constant(factors.left.column + k) : vacant_column;
    warp.sync();
    CONJURE_NO_UNROLL
    while (warp.ballot(rest > 0) != 0) {
      const Span lane_row = next != vacant_column ? factors.right[next] : Span{0};
      const T lane_factor = next != vacant_column ? load_constant(factors.left.value + k) : 0;
      k += width;
      next = member + width < rest ? load_constant(factors.left.column + k) : vacant_column;
      Cursor cursor{warp.ballot(lane_row.length() > 0) & subwarp_lanes, member};
      CONJURE_NO_UNROLL
      while (warp.ballot(cursor.waiting != 0) != 0) add_batch(warp, cursor, lane_row, lane_factor, table);
      // Probes grow long well before a table is full.
      const int found = SubwarpOf<Warp>{warp, member, width}.sum(table.found);
      if (4 * found > 3 * static_cast<int>(table.homes) && rest > width && member == 0)
        table.keys[table.last] = 0;
      warp.sync();
      rest = table.overflowed() ? 0 : rest - width;
      if (rest <= 0) next = vacant_column;
    }
  }

  /// Adds the next few pieces of right rows, each as wide as the subwarp. A row is finished before the next
  /// begins, so the order of a column's terms does not depend on where it lies in them.
  CONJURE_DEVICE void add_batch(const auto& warp, Cursor& cursor, Span lane_row, T factor,
                                Table& table) const {
    const int width = 1 << subwarp_bits;
    unsigned key[batch];
    T term[batch];
    unsigned sources = 0;  // a byte for each
    CONJURE_UNROLL
    for (int u = 0; u < batch; ++u) {
      const int from = lowest_set_bit(cursor.waiting | 1U << (warp_lanes - 1));
      const Span span{warp.shuffle(lane_row.word, from)};
      const bool takes = cursor.waiting != 0 && cursor.place < span.length();
      const Index k = span.first() + cursor.place;
      key[u] = takes ? static_cast<unsigned>(load_constant(factors.right.column + k)) : vacant;
      term[u] = takes ? load_constant(factors.right.value + k) : 0;
      sources |= static_cast<unsigned>(from) << 8 * u;
      const bool goes_on = (cursor.place | (width - 1)) + 1 < span.length();
      cursor.place = goes_on ? cursor.place + width : cursor.place & (width - 1);
      cursor.waiting &= goes_on ? ~0U : cursor.waiting - 1;
    }
    CONJURE_UNROLL
    for (unsigned& column : key) {
      if (column != vacant) column = static_cast<unsigned>(factors.column_for(static_cast<Local>(column)));
    }
    unsigned slot[batch];
    table.find(warp, key, slot);
    CONJURE_UNROLL
    for (int u = 0; u < batch; ++u) {
      term[u] *= warp.shuffle(factor, static_cast<int>(sources >> 8 * u & 0xffU));
      const bool adds = key[u] != vacant && slot[u] != table.last;
      if (factors.merged != nullptr) {
        add_in_turn(warp, adds, slot[u], term[u], table);
      } else if (adds) {
        table.sums[slot[u]] += term[u];
      }
      warp.sync();
    }
  }

  /// Merged columns repeat within a right row. Lanes that have the same slot add in their order.
  CONJURE_DEVICE void add_in_turn(const auto& warp, bool adds, unsigned slot, T term, Table& table) const {
    unsigned before =
        warp.ballot(adds) & ((1U << warp.lane()) - 1) & ~0U << (warp.lane() & -(1 << subwarp_bits));
    CONJURE_NO_UNROLL
    for (int bit = 0; bit < table_bits; ++bit) {
      const bool is_set = (slot >> bit & 1U) != 0;
      before &= warp.ballot(is_set) ^ (is_set ? 0 : ~0U);
    }
    CONJURE_NO_UNROLL
    for (int turn = adds ? set_bits(before) : -1; warp.ballot(turn >= 0) != 0; --turn) {
      if (turn == 0) table.sums[slot] += term;
      warp.sync();
    }
  }

  /// The warp's rows go end to end, in the order of their slots.
  CONJURE_DEVICE void store(const auto& warp, Index group, Index row, const Table& table,
                            const unsigned* keys, const T* sums) const {
    const int width = 1 << subwarp_bits;
    const int leader = warp.lane() & -width;
    const bool fails = table.overflowed();
    const int lane_count = fails ? 0 : table.found;
    const int through = running_sum(warp, lane_count);
    const int length = warp.shuffle(through, leader + width - 1) - (through - lane_count);
    Index at = warp.lane() == warp_lanes - 1 ? room.reserve(group, through) : 0;
    warp.sync();
    CONJURE_NO_UNROLL
    for (int slot = warp.lane() - leader; fails && slot < 1 << table_bits; slot += width)
      table.keys[table.first + static_cast<unsigned>(slot)] = vacant;
    warp.sync();
    at = warp.shuffle(at, warp_lanes - 1);
    if (row >= 0 && warp.lane() == leader) {
      if (fails) overflowed[atomic_add(&room.counts->overflows, 1)] = static_cast<Local>(row);
      if (at >= 0) room.spans[row] = Span::of(at + through - lane_count, length);
      atomic_min(&room.counts->minus_longest, -Index{length});
    }
    if (at < 0) return;
    Local* columns = held(room.column + at);
    T* values = held(room.value + at);
    const unsigned lanes_before = (1U << warp.lane()) - 1;
    unsigned done = 0;
    CONJURE_NO_UNROLL
    for (int first = warp.lane(), slots = (warp_lanes >> subwarp_bits) << table_bits; first < slots;
         first += 4 * warp_lanes) {
      CONJURE_UNROLL
      for (int u = 0; u < 4; ++u) {
        const unsigned key = keys[first + u * warp_lanes];
        const T sum = sums[first + u * warp_lanes];
        const unsigned holding = warp.ballot(key != vacant);
        const unsigned place = done + static_cast<unsigned>(set_bits(holding & lanes_before));
        if (key != vacant) columns[place] = static_cast<Local>(key);
        if (key != vacant) values[place] = sum;
        done += static_cast<unsigned>(set_bits(holding));
      }
    }
  }
};

template <class T>
inline constexpr int scratch_bytes<ProductTiles<T, true>> = product_slots * (sizeof(T) + sizeof(unsigned));

template <class T, class Phase>
struct Launch<ProductTiles<T, true>, Phase>
    : LaunchWith<sizeof(T) == 4 ? fewer_registers : few_registers, all_blocks> {};

}  // namespace conjure::detail
