// The prolongator for the constant vector, in one pass: P = (I - ω D⁻¹A) T, where T has a one for each node's
// aggregate. A row keeps its sum, but no more than four entries, which bounds the next level's.
#pragma once

#include "conjure/precond/multigrid/coarsening/aggregation.hpp"
#include "conjure/precond/multigrid/coarsening/galerkin.hpp"

namespace conjure::detail {

template <class T>
struct SmoothConstant : RowPass {
  SparseView<T> a;
  const std::uint8_t* strength;
  const Local* aggregate;  // of each column
  const T* inverse;
  T omega;            // 0 leaves T
  Index longest;      // a longer row of A has none in P, unless that is T
  const T* row_sums;  // of A; with them, it writes `shortfall`
  T* shortfall;       // 1 less the sum of P's row, free of the entries' rounding
  Local* column;
  T* value;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const bool smooths = omega != 0 && a.length(i) <= longest;
    const Local home = smooths || omega == 0 ? aggregate[i] : -1;
    const T factor = omega != 0 ? -omega * inverse[i] : 0;
    Tally<T> tally;
    tally.add(home, 0);
    T inside = 0;  // with the weak entries, whose move onto the diagonal keeps P sparse
    T lost = 0;    // to columns without an aggregate
    subwarp.each(a.start[i], a.start[smooths ? i + 1 : i], [&](Index k) {
      const Local to = aggregate[a.column[k]];
      const T entry = a.value[k];
      const bool kept = strength[k] != weak;
      if (kept && to < 0) {
        lost += entry;
      } else if (!kept || !tally.add(to, entry)) {
        inside += entry;
      }
    });
    if (home >= 0) inside += tally.take_first();
    inside += tally.merge(subwarp, factor);
    inside = subwarp.sum(inside);
    lost = subwarp.sum(lost);
    if (!subwarp.leads()) return;

    const T others = tally.total();
    Four<Local> columns;
    Four<T> values;
    T taken = 0;
    CONJURE_UNROLL
    for (int u = 0; u < padded_width; ++u) {
      typename Tally<T>::Item item{vacant_column, 0};
      if (u > 0 || home < 0) item = tally.take_heaviest();
      columns.place[u] = item.aggregate;
      values.place[u] = factor * item.weight;
      taken += item.weight;
    }
    // The entries that stay share what the others had, unless signs differ.
    const T gain = taken != 0 ? others / taken : 1;
    if (gain > 1 && gain < 3) {
      CONJURE_UNROLL
      for (T& weight : values.place) weight *= gain;
      taken = others;
    }
    if (home >= 0) {
      columns.place[0] = home;
      values.place[0] = 1 + factor * (inside + (others - taken));
    }
    store_aligned(column + i * padded_width, columns);
    store_aligned(value + i * padded_width, values);
    if (row_sums != nullptr) shortfall[i] = home >= 0 ? factor * (lost - row_sums[i]) : 1 - factor * taken;
  }
};

template <class T>
struct Launch<Subwarps, SmoothConstant<T>>
    : LaunchWith<sizeof(T) == 4 ? few_registers : stencil_registers, max_blocks> {};

/// The row sums of A P, from those of A and P. No large terms cancel in this form.
template <class T>
struct SumsOfProduct : RowPass {
  SparseView<T> a;
  const T* row_sums;
  const T* shortfall;
  T* out;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const T of_row = shortfall[i];
    T sum = 0;
    subwarp.each(a.start[i], a.start[i + 1],
                 [&](Index k) { sum += a.value[k] * (of_row - shortfall[a.column[k]]); });
    sum = subwarp.sum(sum);
    if (subwarp.leads()) out[i] = row_sums[i] * (1 - of_row) + sum;
  }
};

/// What smooths the constant vector's pieces: the strong entries of a matrix, and its inverse diagonal.
template <class T>
struct StrongEntries {
  CsrData<T> a{};
  Buffer<std::uint8_t> strength{};
  Buffer<T> inverse{};
};

/// Padded rows, with room for so many more. It writes the shortfall if there are row sums.
template <class T, class Space>
CONJURE_COLD LooseRows<T> smooth_constant(const Space& space, const StrongEntries<T>& by, T omega,
                                          const Buffer<Local>& aggregate, Index columns, Index more,
                                          const T* row_sums = nullptr, T* shortfall = nullptr) {
  const CsrData<T>& a = by.a;
  const Index room = (a.rows + more) * padded_width;
  const LooseRows<T> p{a.rows, columns, a.rows * padded_width, {space, room}, {space, room},
                       {},     {},      padded_width};
  run_plain(space, Subwarps(a.rows, omega != 0 ? a.entries() : 0, 32),
            SmoothConstant<T>{{},
                              a.plain(),
                              by.strength.data(),
                              aggregate.data(),
                              by.inverse.data(),
                              omega,
                              longest_coarsened(a),
                              row_sums,
                              shortfall,
                              p.column.data(),
                              p.value.data()});
  return p;
}

/// A prolongator that still lacks its row sums.
template <class T>
struct ConstantPieces : Prolongator<T> {
  Buffer<Local> aggregate;  // of each column of A
  Buffer<T> shortfall;
};

template <class T, class Space>
CONJURE_COLD ConstantPieces<T> constant_pieces(const CoarseningInput<T, Space>& input,
                                               const Team<Space>& coarse, const Buffer<Local>& of_row,
                                               const Buffer<std::uint8_t>& strength, T omega) {
  const LevelInput<T, Space>& level = input.level;
  Numbering columns{coarse.first_row, coarse.rows};
  const Buffer<Local> aggregate = omega != 0 ? input.ghosts().extended(of_row, columns) : of_row;
  const Buffer<T> shortfall(input.space(), level.row_sums.size());
  const LooseRows<T> p =
      smooth_constant<T>(input.space(), {level.a, strength, input.diagonal.inverse}, omega, aggregate,
                         columns.size(), input.ghosts().count(), level.row_sums.data(), shortfall.data());
  return {{p, columns, omega != 0, level.modes, input.diagonal.rounding}, aggregate, shortfall};
}

template <class T, class Space>
CONJURE_COLD Prolongator<T> with_row_sums(const CoarseningInput<T, Space>& input,
                                          const ConstantPieces<T>& pieces) {
  const LevelInput<T, Space>& level = input.level;
  Prolongator<T> made = static_cast<const Prolongator<T>&>(pieces);
  if (!level.follows_sums) return made;
  made.row_sums = {input.space(), level.row_sums.size()};
  const Buffer<T> shortfall = input.ghosts().extended(pieces.shortfall);
  run_plain(
      input.space(), Subwarps(level.a.rows, level.a.entries()),
      SumsOfProduct<T>{{}, level.a.plain(), level.row_sums.data(), shortfall.data(), made.row_sums.data()});
  return made;
}

}  // namespace conjure::detail
