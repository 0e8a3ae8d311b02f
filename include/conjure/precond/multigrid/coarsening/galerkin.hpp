// From a prolongator P to the restriction R and the coarse matrix R (A P). With the ghosts' rows appended to
// a rank's own, each product is local.
#pragma once

#include <optional>
#include <utility>

#include "conjure/matrix/algebra/block_product.hpp"
#include "conjure/matrix/algebra/transpose.hpp"
#include "conjure/matrix/distributed/spread_matrix.hpp"
#include "conjure/precond/multigrid/coarsening/coarsening.hpp"

namespace conjure::detail {

template <class T>
struct Prolongator {
  LooseRows<T> p;
  Numbering columns;
  bool smoothed;
  Modes<T> modes;                   // of the coarse level
  Buffer<T> rounding;               // of the fine level's diagonal, as R is to weigh it
  Buffer<T> row_sums{};             // of A P, where they are followed
  std::optional<LooseRows<T>> q{};  // if R is its transpose, and not P's; on all ranks alike
  /// If P is sorted, and made of blocks that are this high and have a column for each mode. A's are square.
  std::optional<int> block_height{};
};

/// Restricts the bounds on rounding with R's squares, and the row sums with R.
template <class T>
struct CarryDown : RowPass {
  SparseView<T> r;
  const T* rounding;
  const T* row_sums;
  T* coarse_rounding;
  T* coarse_sums;

  CONJURE_HD void row(const auto& subwarp, Index c) const {
    T error = 0;
    T sum = 0;
    subwarp.each(r.start[c], r.start[c + 1], [&](Index k) {
      const T weight = r.value[k];
      const Local i = r.column[k];
      error += weight * weight * rounding[i];
      sum += row_sums != nullptr ? weight * row_sums[i] : 0;
    });
    error = subwarp.sum(error);
    sum = subwarp.sum(sum);
    if (subwarp.leads()) coarse_rounding[c] = error;
    if (subwarp.leads() && row_sums != nullptr) coarse_sums[c] = sum;
  }
};

/// Gives the next level both. There may be no row sums.
template <class T, class Space>
CONJURE_COLD void carry_down(const Space& space, const CsrData<T>& r, const Buffer<T>& rounding,
                             const Buffer<T>& row_sums, LevelInput<T, Space>& next) {
  next.row_sums = {space, row_sums.empty() ? 0 : r.rows};
  next.rounding = {space, r.rows};
  run_plain(space, Subwarps(r.rows, r.entries(), 4),
            CarryDown<T>{
                {}, r.plain(), rounding.data(), row_sums.data(), next.rounding.data(), next.row_sums.data()});
}

/// Empty if its estimate over all ranks is beyond `most` entries. In blocks it is sorted. `more` and
/// `longest` are those of `SparseProduct`.
template <class T, class Space>
CONJURE_COLD std::optional<LooseRows<T>> bounded_product(const Team<Space>& team, const CsrData<T>& left,
                                                         const LooseRows<T>& right,
                                                         std::optional<BlockSizes> blocks, double most,
                                                         Index longest = Span::longest, Index more = 0) {
  const auto fits = [&](Index estimate) {
    return most == unbounded || static_cast<double>(team.comm.total(estimate)) <= most;
  };
  if (blocks) {
    const CsrData<T> sorted = right.csr();
    BlockProduct<T, Space> product(team.space, left, sorted, *blocks, longest);
    return fits(product.estimate()) ? std::optional(LooseRows<T>::of(product.rows())) : std::nullopt;
  }
  SparseProduct<T, Space> product(team.space, left, right, longest, more);
  return fits(product.estimate()) ? std::optional(product.rows()) : std::nullopt;
}

/// Empty if a P that a Jacobi step has smoothed makes the coarse matrix too large. It lets go of the level's
/// rows as soon as it can, since memory peaks here.
template <class T, class Space>
CONJURE_COLD std::optional<CoarseLevel<T, Space>> try_galerkin(const CoarseningInput<T, Space>& input,
                                                               const Team<Space>& coarse,
                                                               Prolongator<T> given, bool bounded) {
  LevelInput<T, Space>& fine = input.level;
  const Space& space = input.space();
  const GhostRows<T, Space> ghosts = input.ghosts();
  const std::optional<int> height = given.block_height;
  const auto width = static_cast<int>(given.modes.count);
  const auto blocks = [&](int left) {
    return height ? std::optional(BlockSizes{left, *height, width}) : std::nullopt;
  };
  const double most = bounded ? input.plan.most_entries : unbounded;
  Numbering columns = given.columns;
  const auto extended = [&](const LooseRows<T>& rows) {
    const LooseRows<T> all = ghosts.extended(rows, columns);
    return height && !ghosts.alone() ? LooseRows<T>::of(sort_rows(space, all)) : all;
  };

  const LooseRows<T> all_p = extended(given.p);
  auto ap = bounded_product(fine.team, fine.a, all_p, blocks(height.value_or(1)),
                            bounded && height ? policy::most_in_first_product * most : unbounded,
                            bounded ? longest_coarsened(fine.a) : Span::longest, ghosts.count());
  if (!ap) return std::nullopt;
  fine.a = {};
  ap = extended(*ap);
  Numbering unused = given.columns;
  const CsrData<T> r =
      transpose(space, given.q ? ghosts.extended(std::exchange(*given.q, {}), unused) : all_p, coarse.rows);
  const auto rap = bounded_product(fine.team, r, *ap, blocks(width), most);
  if (!rap) return std::nullopt;
  ap.reset();

  LevelInput<T, Space> next{coarse, height ? rap->csr() : sort_rows(space, *rap), columns, given.modes,
                            fine.follows_sums};
  next.alike_rows = height ? width : 1;
  drop_idle_ghosts(space, next.a, next.columns);
  const Buffer<T> sums = fine.follows_sums ? ghosts.extended(given.row_sums) : Buffer<T>();
  const Buffer<T> rounding = ghosts.extended(given.rounding);
  carry_down(space, r, rounding, sums, next);

  Relaxer<T> p = relaxer_of(HaloExchange<T, Space>::of(coarse, given.columns),
                            PlainMatrix<T>(space, given.p, height.value_or(1)), coarse.rows);
  Relaxer<T> restriction =
      relaxer_of(input.halo, PlainMatrix<T>(space, LooseRows<T>::of(r), height ? width : 1), fine.team.rows);
  if (given.q) {
    p.transposed = SpreadMatrix<T, Space>::transposer(fine.team, coarse, given.p, given.columns.ghosts);
    restriction.transposed =
        SpreadMatrix<T, Space>::transposer(coarse, fine.team, LooseRows<T>::of(r), fine.columns.ghosts);
  }
  return CoarseLevel<T, Space>{std::make_unique<StoredTransfer<T>>(p, restriction, given.smoothed), next};
}

/// `make(omega)` returns the prolongator, after a Jacobi step of that size. If that is too large, it is asked
/// again, with 0.
template <class T, class Space, class Make>
CONJURE_COLD CoarseLevel<T, Space> galerkin(const CoarseningInput<T, Space>& input, const Team<Space>& coarse,
                                            T omega, const Make& make) {
  if (auto made = try_galerkin(input, coarse, make(omega), omega != 0)) return std::move(*made);
  if (input.level.a.start().empty()) input.level.a = input.level.rows_again();
  return std::move(*try_galerkin(input, coarse, make(T{0}), false));
}

}  // namespace conjure::detail
