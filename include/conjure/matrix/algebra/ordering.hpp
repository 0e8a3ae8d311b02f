// A numbering that keeps coupled rows together, for a matrix whose own scatters the reads of a product.
// Seeded rows grow into cells, all at once, and each cell is numbered from the inside out. That takes about
// two passes over the matrix, where an ordering of the whole graph would take hundreds of steps one after the
// other.
#pragma once

#include "conjure/matrix/algebra/sort_rows.hpp"

namespace conjure::detail {

/// Of a seeded sample's entries, sums all, and those that lie neither near the diagonal nor next to one of
/// the node before.
template <class T>
struct CountScattered {
  static constexpr int sums = 2;
  static constexpr Index most_of_row = 64;
  SparseView<T> a;
  Index nodes;
  Index block_size;

  CONJURE_HD Sums<2> row(const auto& subwarp, Index item) const {
    const auto node =
        static_cast<Index>(uniform(static_cast<std::uint64_t>(item)) * static_cast<double>(nodes - 1));
    const Index before = node * block_size;
    const Index i = before + block_size;
    const Index length = lesser(a.length(i), most_of_row);
    int scattered = 0;
    subwarp.each(a.start[i], a.start[i] + length, [&](Index k) {
      bool near = magnitude(a.column[k] - i) < 4096;
      for (Index e = 0; e < lesser(a.length(before), most_of_row); ++e)
        near = near || magnitude(a.column[a.start[before] + e] - a.column[k]) < 32;
      scattered += near ? 0 : 1;
    });
    return {{static_cast<double>(length), static_cast<double>(subwarp.sum(scattered))}};
  }
};

/// Of the entries, in a matrix of at least two nodes.
template <class T, class Space>
CONJURE_COLD double scattered_share(const Space& space, const CsrData<T>& a, Index block_size) {
  constexpr Index sample = 1024;
  const Sums<2> found = total(space, Subwarps(sample, 16 * sample, 1),
                              CountScattered<T>{a.plain(), a.rows / block_size, block_size});
  return found[1] / greater(found[0], 1.0);
}

/// A row's mark has its distance from a seed above these bits, and the seed's number in them.
inline constexpr unsigned cell_bits = 25;
inline constexpr unsigned unreached = ~0U;

/// One row in each run of `cell_rows` is a seed.
struct SeedCells {
  Index cell_rows;

  CONJURE_HD unsigned operator()(Index i) const {
    const Index cell = i / cell_rows;
    const auto chosen = static_cast<Index>(splitmix64(static_cast<std::uint64_t>(cell)) >> 33U) % cell_rows;
    return i % cell_rows == chosen ? static_cast<unsigned>(cell) : unreached;
  }
};

/// The rows at one distance hand their cells on. The least mark wins, whichever thread comes first.
template <class T>
struct GrowCells {
  SparseView<T> a;
  unsigned* mark;
  unsigned distance;
  unsigned* grew;

  CONJURE_HD void operator()(Index i) const {
    const unsigned row_mark = peek(mark + i);
    if (row_mark >> cell_bits != distance) return;
    if (peek(grew) == 0) poke(grew, 1);
    for (Index k = a.start[i], end = lesser(a.start[i + 1], k + 256); k < end; ++k)
      atomic_min(mark + a.column[k], row_mark + (1U << cell_bits));
  }
};

/// By cell, and then by distance. A node's rows go with its first.
struct CellOrder {
  static constexpr unsigned distance_bits = 32 - cell_bits;
  const unsigned* mark;
  Index block_size;

  CONJURE_HD std::uint64_t operator()(Index i) const {
    const unsigned row_mark = mark[i - i % block_size];
    return row_mark << distance_bits | row_mark >> cell_bits;
  }
};

struct NotePlaces {
  const std::uint32_t* row_at;
  Local* place_of;
  CONJURE_HD void operator()(Index place) const { place_of[row_at[place]] = static_cast<Local>(place); }
};

template <class T>
struct MoveRows : RowPass {
  SparseView<T> from;
  const std::uint32_t* row_at;
  const Local* place_of;
  SparseView<T> to;

  CONJURE_HD void row(const auto& subwarp, Index place) const {
    const Index shift = from.start[row_at[place]] - to.start[place];
    subwarp.each(to.start[place], to.start[place + 1], [&](Index k) {
      to.column[k] = place_of[from.column[k + shift]];
      to.value[k] = from.value[k + shift];
    });
  }
};

/// Of a square matrix's rows and columns.
class Ordering {
 public:
  /// By these keys, which it sorts.
  template <class Space>
  CONJURE_COLD Ordering(const Space& space, const Buffer<std::uint64_t>& keys, int key_bits)
      : row_at_(tabulate<std::uint32_t>(space, keys.size(), Itself{})), place_of_(space, keys.size()) {
    space.sort(keys.data(), row_at_.data(), keys.size(), key_bits);
    space.for_each(keys.size(), NotePlaces{row_at_.data(), place_of_.data()});
  }

  const std::uint32_t* row_at() const { return row_at_.data(); }
  const Local* place_of() const { return place_of_.data(); }

  template <class T, class Space>
  CONJURE_COLD CsrData<T> apply(const Space& space, const CsrData<T>& a, bool sorted) const {
    const auto start =
        offsets_of(space, a.rows, RowLength<SparseView<T>, std::uint32_t>{a.plain(), row_at()});
    const CsrData<T> moved = rows_from<T>(space, start, a.rows, a.entries());
    run_plain(space, Subwarps(a.rows, a.entries(), 2),
              MoveRows<T>{{}, a.plain(), row_at_.data(), place_of_.data(), moved.plain()});
    return sorted ? sort_rows(space, LooseRows<T>::of(moved)) : moved;
  }

  /// Of vectors that lie one after the other.
  template <class T, class Space>
  CONJURE_COLD Buffer<T> apply(const Space& space, const Buffer<T>& vectors) const {
    const Buffer<T> moved(space, vectors.size());
    for (Index first = 0; first < vectors.size(); first += row_at_.size())
      enter(space, vectors.data() + first, moved.data() + first, nullptr);
    return moved;
  }

  template <class Space>
  Buffer<Local> places_of(const Space& space, const Buffer<Local>& rows) const {
    return picked<Local>(space, place_of_.data(), rows);
  }

  template <class T, class Space>
  void enter(const Space& space, const T* given, T* ordered, Gate gate) const {
    run_plain(space, Elements{row_at_.size()},
              Tabulate<PickAt<T, std::uint32_t>, T>{{given, row_at_.data()}, ordered, gate});
  }

  template <class T, class Space>
  void leave(const Space& space, const T* ordered, T* given, Gate gate) const {
    run_plain(space, Elements{place_of_.size()},
              Tabulate<PickAt<T, Local>, T>{{ordered, place_of_.data()}, given, gate});
  }

 private:
  Buffer<std::uint32_t> row_at_;
  Buffer<Local> place_of_;
};

/// It follows from the pattern alone.
template <class T, class Space>
CONJURE_COLD Ordering order_by_cells(const Space& space, const CsrData<T>& a, Index block_size) {
  constexpr unsigned farthest = (1U << CellOrder::distance_bits) - 2;
  const auto mark = tabulate<unsigned>(space, a.rows, SeedCells{512 * block_size});
  auto* grew = static_cast<unsigned*>(space.mailbox());
  for (unsigned distance = 0; distance < farthest; ++distance) {
    const bool asks = distance % 4 == 3 && distance > 4;
    if (asks) space.fill_bytes(grew, 0, sizeof(unsigned));
    space.for_each(a.rows, GrowCells<T>{a.plain(), mark.data(), distance, grew});
    if (asks && fetch(space, grew) == 0) break;
  }
  return {space, tabulate<std::uint64_t>(space, a.rows, CellOrder{mark.data(), block_size}), 32};
}

}  // namespace conjure::detail
