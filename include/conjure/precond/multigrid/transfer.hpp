// The way from a level to the next: the prolongator P, the restriction R, and the coarse matrix R A P.
// For a symmetric matrix R is Pᵀ; flow.hpp says what it is for others.
#pragma once

#include <functional>
#include <optional>

#include "conjure/matrix/algebra/block_product.hpp"
#include "conjure/precond/multigrid/coarsening/constant_prolongator.hpp"
#include "conjure/precond/multigrid/coarsening/block_flow.hpp"
#include "conjure/precond/amg/ghost_part.hpp"
#include "conjure/precond/multigrid/coarsening/prolongator.hpp"

namespace conjure::detail {

/// What the set-up hands from each level to the next.
template <class T>
struct Descent {
  CsrData<T> a;
  Numbering columns;
  Modes<T> modes;
  Buffer<T> rounding;  // bounds the error of each diagonal entry
  Buffer<T> row_sums;  // free of the entries' rounding; empty where they are not followed
  bool follows_sums = false;
};

/// What the constant vector's pieces are smoothed with.
template <class T>
struct Links {
  CsrData<T> a{};
  Buffer<std::uint8_t> strength{};
  Buffer<T> inverse{};
};

/// What a level has decided about the next.
template <class T>
struct Coarsening {
  Aggregates aggregates;
  Numbering columns;                // of the coarse unknowns
  Buffer<std::uint8_t> strength{};  // of each entry, for the constant vector
  const T* inverse = nullptr;
  T omega = 0;              // of the Jacobi step; 0 for none
  Index whole_size = 1;     // of the matrix's blocks, if they are whole on all ranks
  double most_entries = 0;  // of a smoothed level, on all ranks; beyond, P stays tentative
  std::function<CsrData<T>()> matrix_again{};
  bool smooths_nodes = false;  // P with the next two, and not with `omega`; the caller's level decides itself
  Links<T> of_nodes{};
  Buffer<Local> node_aggregates{};
  bool weighs = false;  // the rows in R, on all ranks
  Buffer<T> weights{};
  Links<T> reversed{};  // which smooth R; empty if P's do
};

/// Restricts the bounds on rounding with R's squares, and the row sums with R.
template <class T>
struct CarryDown : RowPass {
  SparseView<T> r;
  const T* rounding;
  const T* row_sums;
  T* coarse_rounding;
  T* coarse_sums;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index c) const {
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

/// Weighs a padded row. Its bound on rounding will meet the weight twice, and so loses it once.
template <class T>
struct WeighRow {
  const T* weights;
  const T* from;
  T* to;
  T* rounding;

  CONJURE_HD void operator()(Index i) const {
    const T weight = weights[i];
    auto row = load_aligned<Four<T>>(from + i * padded_width);
    for (T& value : row.place) value *= weight;
    store_aligned(to + i * padded_width, row);
    if (weight != 0) rounding[i] /= magnitude(weight);
  }
};

template <class T, class Space>
class Transfer {
 public:
  /// Collective, inside `agree`. It turns `descent` into the next level's, and lets go of the matrix as early
  /// as it can.
  CONJURE_COLD Transfer(const Team<Space>& team, const Ghosts<T, Space>& fine, Descent<T>& descent,
                        Coarsening<T> how)
      : team_(team), fine_(fine), by_nodes_(how.smooths_nodes) {
    const auto attempt = [&] {
      columns_ = how.columns;
      return descent.modes.constant ? for_constant(descent, how) : for_modes(descent, how);
    };
    while (!attempt()) {
      how.omega = 0;
      descent.a = how.matrix_again();
    }
    smoothed_ = how.omega != 0 || by_nodes_;
    drop_idle_ghosts(team.space, descent.a, descent.columns);
    p_ghosts_.emplace(team_, columns_);
    p_part_ = {team.space, p_.rows(), columns_.own, *p_ghosts_};
    r_part_ = {team.space, r_.rows(), team.rows, fine_};
  }

  bool smoothed() const { return smoothed_; }
  bool smoothed_by_nodes() const { return by_nodes_; }
  /// Of P, on this rank.
  Index entries() const { return r_.entries(); }
  Index bytes() const { return (p_.bytes() + r_.bytes()) / 2; }

  /// coarse = R fine.
  void restrict_to(T* coarse, const T* fine, Gate gate) const {
    r_part_.relax(team_.space, fine_, {fine, coarse, gate}, r_);
  }

  /// fine = keep fine + P coarse.
  void prolong(const T* coarse, T* fine, T keep, Gate gate) const {
    Relax<T> phase{coarse, fine, gate};
    phase.older = keep;
    p_part_.relax(team_.space, *p_ghosts_, phase, p_);
  }

 private:
  using Product = SparseProduct<T, Space>;
  static constexpr auto node_omega = static_cast<T>(0.64);

  bool exceeds(Index own_entries, double factor, const Coarsening<T>& how) const {
    const auto entries = static_cast<double>(team_.comm.total(own_entries));
    return how.omega != 0 && entries > factor * how.most_entries;
  }

  CONJURE_COLD CsrData<T> extended_in_order(const CsrData<T>& own, Numbering& columns) const {
    return fine_.alone() ? own : sort_rows(team_.space, LooseRows<T>::of(fine_.extended(own, columns)));
  }

  CONJURE_COLD LooseRows<T> smooth_constant(const CsrData<T>& a, const Buffer<std::uint8_t>& strength,
                                            const T* inverse, T omega, const Buffer<Local>& aggregate,
                                            const T* row_sums, T* shortfall) const {
    const Space& space = team_.space;
    const Index places = a.rows * padded_width;
    const Index room = places + fine_.count() * padded_width;
    const LooseRows<T> p{a.rows, columns_.size(), places, {space, room}, {space, room}, {}, {}, padded_width};
    run_plain(space, Subwarps(a.rows, omega != 0 ? a.entries() : 0, 32),
              SmoothConstant<T>{{},
                                a.plain(),
                                strength.data(),
                                aggregate.data(),
                                inverse,
                                omega,
                                longest_coarsened(a),
                                row_sums,
                                shortfall,
                                p.column.data(),
                                p.value.data()});
    return p;
  }

  /// False if the coarse matrix would be too large, like the next.
  CONJURE_COLD bool for_constant(Descent<T>& descent, Coarsening<T>& how) {
    const Space& space = team_.space;
    const Index n = descent.a.rows;
    const Buffer<Local> aggregate =
        how.omega != 0 ? fine_.extended(how.aggregates.of_node, columns_) : how.aggregates.of_node;
    const Buffer<T> sums(space, descent.row_sums.size());
    LooseRows<T> p;
    LooseRows<T> q;
    {
      const Buffer<T> shortfall(space, sums.size());
      p = smooth_constant(descent.a, std::exchange(how.strength, {}), how.inverse, how.omega, aggregate,
                          descent.row_sums.data(), shortfall.data());
      q = p;
      if (const Links<T> links = std::exchange(how.of_nodes, {}); links.a.rows > 0) {
        const LooseRows<T> own = smooth_constant(links.a, links.strength, links.inverse.data(), node_omega,
                                                 how.node_aggregates, nullptr, nullptr);
        p.column = {space, p.entries};
        p.value = {space, p.entries};
        space.for_each(n,
                       SpreadOverNode<T>{own.view(), how.inverse, static_cast<int>(descent.modes.block_size),
                                         p.view(), shortfall.data()});
      }
      if (descent.follows_sums) {
        const Buffer<T> all = fine_.extended(shortfall);
        run_plain(space, Subwarps(n, descent.a.entries()),
                  SumsOfProduct<T>{{}, descent.a.plain(), descent.row_sums.data(), all.data(), sums.data()});
      }
    }

    if (const Links<T> links = std::exchange(how.reversed, {}); links.a.rows > 0)
      q = smooth_constant(links.a, links.strength, links.inverse.data(), how.omega, aggregate, nullptr,
                          nullptr);
    Buffer<T> rounding = descent.rounding;
    if (how.weighs) {
      rounding = copy_of(space, rounding.data(), n);
      const Buffer<T> plain = std::exchange(q.value, {space, q.entries});
      space.for_each(n, WeighRow<T>{how.weights.data(), plain.data(), q.value.data(), rounding.data()});
    }
    descent.columns = columns_;
    const LooseRows<T> all_p = fine_.extended(p, descent.columns);
    LooseRows<T> ap = Product(space, descent.a, all_p,
                              how.omega != 0 ? longest_coarsened(descent.a) : Span::longest, fine_.count())
                          .rows();
    descent.a = {};
    ap = fine_.extended(ap, descent.columns);
    Numbering unused = columns_;
    const SortedRows<T> r =
        transpose(space, how.weighs ? fine_.extended(std::exchange(q, {}), unused) : all_p, columns_.own);
    Product second(space, r, ap);
    if (exceeds(second.estimate(), 1, how)) return false;
    const LooseRows<T> rap = second.rows();
    ap = {};
    descent.a = sort_rows(space, rap);
    p_ = columns_.own > 0 ? PlainMatrix<T>(p) : PlainMatrix<T>(space, sort_rows(space, p));
    descent.rounding = rounding;
    take_restriction(r, descent, descent.follows_sums ? fine_.extended(sums) : sums);
    return true;
  }

  CONJURE_COLD bool for_modes(Descent<T>& descent, const Coarsening<T>& how) {
    const Space& space = team_.space;
    Modes<T> modes = descent.modes;
    const auto size = static_cast<int>(how.whole_size);
    const auto count = static_cast<int>(modes.count);
    const Index longest = how.omega != 0 ? longest_coarsened(descent.a) : Span::longest;
    SortedRows<T> p{tentative(space, how.aggregates, modes), count};
    if (how.omega != 0) {
      const CsrData<T> cut = fine_.extended(p, columns_);
      p = BlockProduct<T, Space>(space, descent.a, cut, {size, size, count}, longest).rows();
      run_plain(space, Subwarps(p.rows, p.entries(), 2),
                JacobiStep<T>{{}, how.inverse, how.omega, cut.plain(), p.plain()});
    }
    descent.columns = columns_;
    const CsrData<T> all_p = extended_in_order(p, descent.columns);
    CsrData<T> ap;
    {
      BlockProduct<T, Space> first(space, descent.a, all_p, {size, size, count}, longest);
      if (exceeds(first.estimate(), 16, how)) return false;
      ap = first.rows();
    }
    descent.a = {};
    ap = extended_in_order(ap, descent.columns);
    const SortedRows<T> r = transpose(space, LooseRows<T>::of(all_p), columns_.own);
    BlockProduct<T, Space> second(space, r, ap, {count, size, count});
    if (exceeds(second.estimate(), 1, how)) return false;
    descent.a = second.rows();
    descent.modes = modes;
    p_ = {space, p};
    take_restriction(r, descent, {});
    return true;
  }

  /// `sums` are those of A P's rows.
  CONJURE_COLD void take_restriction(const SortedRows<T>& r, Descent<T>& descent, const Buffer<T>& sums) {
    const Space& space = team_.space;
    r_ = {space, r};
    const Buffer<T> rounding = fine_.extended(std::exchange(descent.rounding, {space, r.rows}));
    descent.row_sums = {space, sums.empty() ? 0 : r.rows};
    run_plain(
        space, Subwarps(r.rows, r.entries(), 4),
        CarryDown<T>{
            {}, r.plain(), rounding.data(), sums.data(), descent.rounding.data(), descent.row_sums.data()});
  }

  Team<Space> team_;
  const Ghosts<T, Space>& fine_;
  bool by_nodes_;
  Numbering columns_;  // of P
  bool smoothed_ = false;
  std::optional<Ghosts<T, Space>> p_ghosts_;
  PlainMatrix<T> p_;
  PlainMatrix<T> r_;
  GhostPart<T> p_part_;
  GhostPart<T> r_part_;
};

}  // namespace conjure::detail
