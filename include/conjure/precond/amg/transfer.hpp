// The way from a level to the next: the prolongator P, its transpose R, and the coarse matrix R A P.
#pragma once

#include <functional>
#include <optional>

#include "conjure/matrix/algebra/block_product.hpp"
#include "conjure/precond/amg/constant_prolongator.hpp"
#include "conjure/precond/amg/prolongator.hpp"

namespace conjure::detail {

/// What the set-up hands from each level to the next.
template <class T>
struct Descent {
  CsrData<T> a;
  Numbering columns;
  Modes<T> modes;
  Buffer<T> rounding;  // bounds the error of each diagonal entry
  Buffer<T> row_sums;  // free of the entries' rounding; empty where they are not followed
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
};

/// Restricts the bounds on rounding with R's squares, and the row sums with R.
template <class T>
struct CarryDown : RowPass {
  SparseView<T> r;
  const T* rounding;
  const T* row_sums;
  T* coarse_rounding;
  T* coarse_sums;

  template <class Crew>
  CONJURE_HD void row(const Crew& crew, Index c) const {
    T error = 0;
    T sum = 0;
    crew.each(r.start[c], r.start[c + 1], [&](Index k) {
      const T weight = r.value[k];
      const Local i = r.column[k];
      error += weight * weight * rounding[i];
      sum += row_sums != nullptr ? weight * row_sums[i] : 0;
    });
    error = crew.sum(error);
    sum = crew.sum(sum);
    if (crew.leads()) coarse_rounding[c] = error;
    if (crew.leads() && row_sums != nullptr) coarse_sums[c] = sum;
  }
};

template <class T>
struct OnlyColumn {
  SparseView<T> a;
  CONJURE_HD Local operator()(Index i) const { return a.length(i) > 0 ? a.column[a.start[i]] : -1; }
};

template <class T, class Space>
class Transfer {
 public:
  /// Collective, inside `agree`. It turns `descent` into the next level's, and lets go of the matrix as early
  /// as it can.
  CONJURE_COLD Transfer(const Team<Space>& team, const Ghosts<T, Space>& fine, Descent<T>& descent,
                        Coarsening<T> how)
      : team_(team), fine_(fine) {
    const auto attempt = [&] {
      columns_ = how.columns;
      return descent.modes.constant ? for_constant(descent, how) : for_modes(descent, how);
    };
    while (!attempt()) {
      how.omega = 0;
      descent.a = how.matrix_again();
    }
    smoothed_ = how.omega != 0;
    descent.a.column = drop_idle_ghosts(team.space, descent.a, descent.columns);
    descent.a.columns = descent.columns.size();
    p_ghosts_.emplace(team_, columns_);
  }

  bool smoothed() const { return smoothed_; }
  /// Of P, on this rank.
  Index entries() const { return r_.entries(); }
  Index bytes() const { return (p_.bytes() + r_.bytes()) / 2; }

  /// coarse = R fine.
  void restrict_to(T* coarse, const T* fine, Gate gate) const {
    r_.relax(team_.space, {fine_.extend(fine), coarse, gate});
  }

  /// fine = keep fine + P coarse.
  void prolong(const T* coarse, T* fine, T keep, Gate gate) const {
    Relax<T> phase{p_ghosts_->extend(coarse), fine, gate};
    phase.older = keep;
    p_.relax(team_.space, phase);
  }

 private:
  using Product = SparseProduct<T, Space>;

  bool exceeds(Index own_entries, double factor, const Coarsening<T>& how) const {
    auto entries = static_cast<double>(own_entries);
    team_.comm.sum(&entries, 1);
    return how.omega != 0 && entries > factor * how.most_entries;
  }

  /// With the ghosts' rows, if there are any.
  CONJURE_COLD LooseRows<T> extended(const LooseRows<T>& own, Numbering& columns) const {
    return fine_.alone() ? own : LooseRows<T>::of(fine_.extended(sort_rows(team_.space, own), columns));
  }

  CONJURE_COLD CsrData<T> extended_in_order(const CsrData<T>& own, Numbering& columns) const {
    return fine_.alone() ? own : sort_rows(team_.space, LooseRows<T>::of(fine_.extended(own, columns)));
  }

  /// False if the coarse matrix would be too large, like the next.
  CONJURE_COLD bool for_constant(Descent<T>& descent, Coarsening<T>& how) {
    const Space& space = team_.space;
    const Index n = descent.a.rows;
    Buffer<Local> aggregate = how.aggregates.of_node;
    if (!fine_.alone() && how.omega != 0) {
      const CsrData<T> all = fine_.extended(cut_into(space, how.aggregates, Modes<T>{}), columns_);
      aggregate = tabulate<Local>(space, all.rows, OnlyColumn<T>{all.plain()});
    }
    const Index places = n * padded_width;
    const LooseRows<T> p{n, columns_.size(), places, {space, places}, {space, places}, {}, {}, padded_width};
    const Buffer<T> sums(space, descent.row_sums.size());
    {
      const Buffer<T> shortfall(space, sums.size());
      run_plain(space, Crews(n, descent.a.entries(), 32),
                SmoothConstant<T>{{},
                                  descent.a.plain(),
                                  how.strength.data(),
                                  aggregate.data(),
                                  how.inverse,
                                  how.omega,
                                  longest_coarsened(descent.a),
                                  descent.row_sums.data(),
                                  shortfall.data(),
                                  p.column.data(),
                                  p.value.data()});
      how.strength = {};
      if (!sums.empty()) {
        run_plain(
            space, Crews(n, descent.a.entries()),
            SumsOfProduct<T>{{}, descent.a.plain(), descent.row_sums.data(), shortfall.data(), sums.data()});
      }
    }
    descent.columns = columns_;
    const LooseRows<T> all_p = extended(p, descent.columns);
    LooseRows<T> ap =
        Product(space, descent.a, all_p, how.omega != 0 ? longest_coarsened(descent.a) : Span::longest)
            .rows();
    descent.a = {};
    ap = extended(ap, descent.columns);
    const SortedRows<T> r = transpose(space, all_p, columns_.own);
    Product second(space, r, ap);
    if (exceeds(second.estimate(), 1, how)) return false;
    const LooseRows<T> rap = second.rows();
    ap = {};
    descent.a = sort_rows(space, rap);
    p_ = p.columns > 0 ? PlainMatrix<T>(p) : PlainMatrix<T>(space, sort_rows(space, p));
    take_restriction(r, descent, sums);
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
      run_plain(space, Crews(p.rows, p.entries(), 2),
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
        space, Crews(r.rows, r.entries(), 4),
        CarryDown<T>{
            {}, r.plain(), rounding.data(), sums.data(), descent.rounding.data(), descent.row_sums.data()});
  }

  Team<Space> team_;
  const Ghosts<T, Space>& fine_;
  Numbering columns_;  // of P
  bool smoothed_ = false;
  std::optional<Ghosts<T, Space>> p_ghosts_;
  PlainMatrix<T> p_;
  PlainMatrix<T> r_;
};

}  // namespace conjure::detail
