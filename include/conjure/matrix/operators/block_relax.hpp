// A relaxation of several vectors in one pass over the matrix. In a *block*, the vectors' elements of each
// row lie together, so that an entry's inputs are one load. The loop needs only a layout's entries, and so
// serves every format.
#pragma once

#include <utility>

#include "conjure/matrix/algebra/loose_rows.hpp"
#include "conjure/matrix/operators/relax.hpp"

namespace conjure::detail {

/// A block's width is a multiple of the first. The second fills a GPU's sector in single precision, and half
/// of a CPU's registers in double.
inline constexpr int width_step = 4;
template <class Space>
inline constexpr int widest_block = Space::is_gpu ? 8 : 12;

inline int width_for(int vectors) { return static_cast<int>(divide_up(vectors, width_step)) * width_step; }

/// Sixteen bytes of a block's row: a GPU's widest load, and a register of any CPU. Compilers do not vectorise
/// a sum that runs on through a row's entries by themselves.
template <class T>
struct alignas(16) RowPiece {
  static constexpr int size = 16 / sizeof(T);
#ifdef __CUDA_ARCH__
  T at[size];
#else
  using Register [[gnu::vector_size(16)]] = T;
  Register at;
#endif

  CONJURE_HD void add(T factor, RowPiece other) {
#ifdef __CUDA_ARCH__
    CONJURE_UNROLL
    for (int c = 0; c < size; ++c) at[c] += factor * other.at[c];
#else
    at += factor * other.at;
#endif
  }
};

/// Rows with starts, or of one length. Null values are ones. Entries in
/// columns from `columns` on, or below 0, do not count. The default has no entries.
template <class T>
struct PlainRows {
  using Value = T;
  const Index* start = nullptr;
  Index pitch = 0;
  const Local* column = nullptr;
  const T* value = nullptr;
  Index columns = max_local_size;

  static PlainRows of(const LooseRows<T>& a, Index owned) {
    return {a.start.data(), padded_width, a.column.data(), a.value.data(), owned};
  }
};

/// Calls walk(count, entry) until the entries of the row in a slot are done, from the `member`-th on and
/// `step` apart. Those whose column is below 0 do not count. Only rows that lie one after the other can be
/// shared.
template <class Rows>
CONJURE_HD void walk_share(const Rows& a, Index slot, int member, int step, const auto& walk) {
  using Value = typename Rows::Value;
  const auto share_of = [&](Index first, Index last, const auto& entry) {
    walk(static_cast<int>(last - first + step - 1 - member) / step,
         [&](int n) { return entry(first + member + Index{n} * step); });
  };
  if constexpr (std::same_as<Rows, PlainRows<Value>>) {
    const Index first = a.start != nullptr ? load_constant(a.start + slot) : slot * a.pitch;
    share_of(first, a.start != nullptr ? load_constant(a.start + slot + 1) : first + a.pitch, [&](Index k) {
      const Local column = load_constant(a.column + k);
      return Entry<Value>{column < a.columns ? column : -1,
                          a.value != nullptr ? load_constant(a.value + k) : 1};
    });
  } else if constexpr (RowAfterRow<Rows>) {
    share_of(a.start(slot), a.start(slot + 1),
             [&](Index k) { return Entry<Value>{a.column(k), a.values[k]}; });
  } else if constexpr (requires { a.walk_inputs(slot, walk); }) {
    a.walk_inputs(slot, walk);
  } else {
    a.for_each_entry(stored_row(a, slot), [&](Index column, Value value) {
      walk(1, [&](int /*n*/) { return Entry<Value>{static_cast<Local>(column), value}; });
    });
  }
}

/// Its phase is a `Relax`. A CPU thread takes a row of the block whole, and a GPU thread one or two pieces.
template <class Rows>
struct BlockLoop {
  static constexpr Index rows_in_strip = 64;
  Rows a;
  Index rows;
  Index products;
  const Local* target;  // each row's own in the block, or null
  int lane_pieces = 1;
  int piece_bits = 0;  // of a lane's number, which choose its first piece
  int share_bits = 0;  // and its share of the entries

  Index work() const { return products; }
  CONJURE_HD Index tiles() const { return divide_up(rows << (piece_bits + share_bits), warp_lanes); }
  Index strips() const { return divide_up(rows, rows_in_strip); }

  template <class Warp, class T>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Relax<T>& phase, Sums<0>& /*sums*/) const {
    constexpr int batch = 3;  // entries whose loads are in flight together
    const int first = (warp.lane() & ((1 << piece_bits) - 1)) * RowPiece<T>::size;
    const int apart = RowPiece<T>::size << piece_bits;
    const int member = warp.lane() >> piece_bits & ((1 << share_bits) - 1);
    const Index place = (t * warp_lanes + warp.lane()) >> (piece_bits + share_bits);
    const Index slot = lesser(place, rows - 1);
    RowPiece<T> sums[2] = {};
    walk_share(a, slot, member, 1 << share_bits, [&](int count, const auto& entry) {
      CONJURE_NO_UNROLL
      for (int done = 0; done < count; done += batch) {
        Entry<T> entries[batch];
        RowPiece<T> x[batch][2] = {};
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u) entries[u] = done + u < count ? entry(done + u) : Entry<T>{-1, 0};
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u) {
          if (entries[u].column < 0) continue;
          const T* const inputs = phase.x + (Index{entries[u].column} * phase.width + first);
          x[u][0] = piece_at(inputs);
          if (lane_pieces > 1) x[u][1] = piece_at(inputs + apart);
        }
        CONJURE_UNROLL
        for (int u = 0; u < 2 * batch; ++u) sums[u % 2].add(entries[u / 2].value, x[u / 2][u % 2]);
      }
    });
    CONJURE_UNROLL
    for (int p = 0; p < 2; ++p) {
      if (p == lane_pieces) break;
      for (int bit = piece_bits; bit < piece_bits + share_bits; ++bit) {
        CONJURE_UNROLL
        for (int c = 0; c < RowPiece<T>::size; ++c)
          sums[p].at[c] += warp.shuffle(T{sums[p].at[c]}, warp.lane() ^ (1 << bit));
      }
      if (place < rows && member == 0) finish(phase, stored_row(a, slot), first + p * apart, sums[p]);
    }
  }

  template <class T>
  void strip(Index s, const Relax<T> phase, Sums<0>& /*sums*/) const {
    constexpr int pieces = width_step / RowPiece<T>::size;
    if (phase.width == width_step) return strip_of(s, phase, std::make_integer_sequence<int, pieces>());
    if (phase.width == 2 * width_step)
      return strip_of(s, phase, std::make_integer_sequence<int, 2 * pieces>());
    strip_of(s, phase, std::make_integer_sequence<int, 3 * pieces>());
  }

 private:
  template <class T, int... Piece>
  __attribute__((flatten, noinline)) void strip_of(Index s, const Relax<T> phase,
                                                   std::integer_sequence<int, Piece...> /*all*/) const {
    constexpr int size = RowPiece<T>::size;
    const BlockLoop loop = *this;  // which no store can change
    for (Index slot = s * rows_in_strip; slot < lesser(loop.rows, (s + 1) * rows_in_strip); ++slot) {
      const Index row = stored_row(loop.a, slot);
      RowPiece<T> sums[sizeof...(Piece)] = {};
      walk_share(loop.a, slot, 0, 1, [&](int count, const auto& entry) {
        for (int n = 0; n < count; ++n) {
          const Entry<T> each = entry(n);
          if (each.column < 0) continue;
          const T* x = phase.x + Index{each.column} * size * Index{sizeof...(Piece)};
          (sums[Piece].add(each.value, piece_at(x + Index{Piece} * size)), ...);
        }
      });
      (loop.finish(phase, row, Piece * size, sums[Piece]), ...);
    }
  }

  /// Of a block that no kernel in flight writes.
  template <class T>
  CONJURE_HD static RowPiece<T> piece_at(const T* address) {
    return load_whole(reinterpret_cast<const RowPiece<T>*>(address));
  }

  template <class T>
  CONJURE_HD void finish(const Relax<T>& phase, Index own_row, int first, RowPiece<T> product) const {
    const Index row = target != nullptr ? target[own_row] : own_row;
    const Index at = row * phase.width + first;
    RowPiece<T> rest = phase.b != nullptr ? piece_at(phase.b + at) : RowPiece<T>{};
    rest.add(-1, product);
    RowPiece<T> out{};
    if (phase.keep != 0) out.add(phase.keep, piece_at(phase.x + at));
    if (phase.older != 0) out.add(phase.older, load_aligned<RowPiece<T>>(phase.out + at));
    out.add(phase.inverse != nullptr ? phase.gain * load_constant(phase.inverse + row) : phase.gain, rest);
    store_aligned(phase.out + at, out);
  }
};

template <class Rows, class Phase>
struct Launch<BlockLoop<Rows>, Phase> : LaunchWith<few_registers, all_blocks> {};

template <class Space, class Rows, class T>
void relax_block(const Space& space, const Rows& a, Index rows, Index entries, const Relax<T>& phase,
                 const Local* target = nullptr) {
  if (rows == 0) return;
  BlockLoop<Rows> loop{a, rows, (entries + 4 * rows) * phase.width / 2, target};
  const int pieces = phase.width / RowPiece<T>::size;
  if (pieces > 1 && entries >= 2 * rows) loop.lane_pieces = 2;
  while (loop.lane_pieces << loop.piece_bits < pieces) ++loop.piece_bits;
  constexpr bool may_share = RowAfterRow<Rows> || std::same_as<Rows, PlainRows<typename Rows::Value>>;
  const auto least_of_lane = [&] {
    return loop.tiles() * warp_lanes < threads_to_fill ? 2 : entries_of_lane;
  };
  while (may_share && 1 << (loop.piece_bits + loop.share_bits) < warp_lanes &&
         entries >= rows * (2 * least_of_lane() << loop.share_bits))
    ++loop.share_bits;
  run_plain(space, loop, phase);
}

/// For a vector or a block, without a matrix.
template <class Space, class T>
void relax_elements(const Space& space, Index rows, const Relax<T>& phase) {
  phase.width == 1 ? run_plain(space, Elements{rows}, phase)
                   : relax_block(space, PlainRows<T>{}, rows, 0, phase);
}

}  // namespace conjure::detail
