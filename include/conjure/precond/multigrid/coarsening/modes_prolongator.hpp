// The prolongator for any near-null vectors: the tentative one, which holds them exactly, piece by piece, and
// the Jacobi step that smooths it.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/precond/multigrid/coarsening/aggregation.hpp"
#include "conjure/precond/multigrid/coarsening/galerkin.hpp"

namespace conjure::detail {

/// `count` entries in each row of a node that has an aggregate.
template <class T>
struct TentativeRow {
  const Local* aggregate;
  Index block_size;
  Index count;
  Index rows;
  const T* modes;  // null for ones
  SparseView<T> out;

  CONJURE_HD void operator()(Index i) const {
    for (Index c = 0; c < out.length(i); ++c) {
      out.column[out.start[i] + c] = static_cast<Local>(aggregate[i / block_size] * count + c);
      out.value[out.start[i] + c] = modes != nullptr ? modes[c * rows + i] : 1;
    }
  }
};

template <class T>
struct TentativeLength : TentativeRow<T> {
  CONJURE_HD Index operator()(Index i) const {
    return this->aggregate[i / this->block_size] < 0 ? 0 : this->count;
  }
};

/// Q R of each aggregate's rows, in place: R holds the coarse modes. A column that depends on the others
/// becomes zero, and so does its row of the coarse matrix. A lane keeps the same rows throughout.
template <class T>
struct Orthonormalise : RowPass {
  SparseView<T> members;  // the nodes of each aggregate
  SparseView<T> q;
  int block_size;
  Index count;
  Index coarse_rows;
  T* coarse_modes;
  double dependent;

  CONJURE_HD void row(const auto& subwarp, Index aggregate) const {
    const auto each_row = [&](const auto& visit) {
      subwarp.each(members.start[aggregate], members.start[aggregate + 1], [&](Index k) {
        T* q_row = q.value + q.start[Index{members.column[k]} * block_size];
        for (int r = 0; r < block_size; ++r) visit(q_row + r * count);
      });
    };
    const auto dot = [&](Index c, Index d) {
      double sum = 0;
      each_row([&](const T* q_row) { sum += static_cast<double>(q_row[c]) * q_row[d]; });
      return subwarp.sum(sum);
    };
    for (Index c = 0; c < count; ++c) {
      T* r = coarse_modes + c * coarse_rows + aggregate * count;
      const double before = dot(c, c);
      for (Index twice = 0; twice < 2 * c; ++twice) {
        const Index d = twice < c ? twice : twice - c;
        const auto along = static_cast<T>(dot(c, d));
        each_row([&](T* q_row) { q_row[c] -= along * q_row[d]; });
        if (subwarp.leads()) r[d] += along;
      }
      const double rest = dot(c, c);
      const T length = rest > dependent * before ? static_cast<T>(sqrt(rest)) : 0;
      if (subwarp.leads()) r[c] = length;
      each_row([&](T* q_row) { q_row[c] = length != 0 ? q_row[c] / length : 0; });
    }
  }
};

template <class T>
struct Launch<Subwarps, Orthonormalise<T>> : LaunchWith<few_registers, max_blocks> {};

/// Of the rows, each with `modes.count` entries, or none.
template <class T, class Space>
CONJURE_COLD CsrData<T> cut_into(const Space& space, const Aggregates& aggregates, const Modes<T>& modes) {
  const Index n = aggregates.of_node.size() * modes.block_size;
  TentativeRow<T> row{aggregates.of_node.data(), modes.block_size, modes.count, n, modes.values.data(), {}};
  const auto made =
      rows_from<T>(space, offsets_of(space, n, TentativeLength<T>{row}), aggregates.count * modes.count);
  row.out = made.plain();
  space.for_each(n, row);
  return made;
}

/// `modes` become the coarse ones.
template <class T, class Space>
CONJURE_COLD CsrData<T> tentative(const Space& space, const Aggregates& aggregates, Modes<T>& modes) {
  const CsrData<T> made = cut_into(space, aggregates, modes);
  const CsrData<T> members =
      transpose(space, LooseRows<T>::of(cut_into(space, aggregates, Modes<T>{})), aggregates.count);
  const auto coarse = filled<T>(space, made.columns * modes.count, 0);
  run_plain(space, Subwarps(members.rows, members.entries(), 1),
            Orthonormalise<T>{{},
                              members.plain(),
                              made.plain(),
                              static_cast<int>(modes.block_size),
                              modes.count,
                              made.columns,
                              coarse.data(),
                              std::pow(std::numeric_limits<T>::epsilon(), 4.0 / 3)});
  modes = {modes.count, modes.count, false, coarse};
  return made;
}

/// Turns the rows of A T into those of P = (I - ω D⁻¹A) T.
template <class T>
struct JacobiStep : RowPass {
  const T* inverse;
  T omega;
  SparseView<T> tentative;
  SparseView<T> p;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const T factor = -omega * inverse[i];
    const Index first = tentative.start[i];
    const Index count = tentative.length(i);
    const Index first_column = count > 0 ? tentative.column[first] : 0;
    subwarp.each(p.start[i], p.start[i + 1], [&](Index k) {
      const Index c = p.column[k] - first_column;
      p.value[k] = factor * p.value[k] + (c >= 0 && c < count ? tentative.value[first + c] : 0);
    });
  }
};

/// `whole` is the size of A's blocks if they are stored whole on all ranks, and otherwise 1.
template <class T, class Space>
CONJURE_COLD Prolongator<T> modes_prolongator(const CoarseningInput<T, Space>& input,
                                              const Team<Space>& coarse, const Aggregates& aggregates,
                                              int whole, T omega) {
  const Space& space = input.space();
  const LevelInput<T, Space>& level = input.level;
  Modes<T> modes = level.modes;
  if (!level.fixed.empty()) {  // a node may have fixed and free unknowns
    modes.values = copy_of(space, modes.values.data(), modes.values.size());
    for (Index c = 0; c < modes.count; ++c)
      set_rows<T>(space, level.fixed, modes.values.data() + c * level.a.rows, 0);
  }
  Numbering columns{coarse.first_row, coarse.rows};
  CsrData<T> p = tentative(space, aggregates, modes);
  p.longest = modes.count;
  if (omega != 0) {
    const CsrData<T> cut = input.ghosts().extended(LooseRows<T>::of(p), columns).csr();
    p = BlockProduct<T, Space>(space, level.a, cut, {whole, whole, static_cast<int>(modes.count)},
                               longest_coarsened(level.a))
            .rows();
    run_plain(space, Subwarps(p.rows, p.entries(), 2),
              JacobiStep<T>{{}, input.diagonal.inverse.data(), omega, cut.plain(), p.plain()});
  }
  return {LooseRows<T>::of(p), columns, omega != 0, modes, input.diagonal.rounding, {}, {}, whole};
}

template <class T, class Space>
Coarsening<T, Space> coarsening_by_modes(const CoarseningInput<T, Space>& input, const Aggregates& aggregates,
                                         int whole) {
  return {aggregates, [=](const Team<Space>& coarse) {
            return galerkin(input, coarse, input.omega, [&](T omega) {
              return modes_prolongator(input, coarse, aggregates, whole, omega);
            });
          }};
}

}  // namespace conjure::detail
