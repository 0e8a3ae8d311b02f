// The way from a level to the next: the prolongator P, its transpose R, and the coarse matrix R A P. The
// first `compute` finds their patterns, and later ones only their numbers.
#pragma once

#include <optional>

#include "conjure/matrix/csr.hpp"
#include "conjure/matrix/relax.hpp"
#include "conjure/precond/amg/prolongator.hpp"

namespace conjure::detail {

template <class Space, class Storage, class T>
void relax_with(const Space& space, const Storage& storage, const Relax<T>& phase) {
  storage.visit(
      [&](const auto& layout) { run_product(space, layout, phase, static_cast<Nothing*>(nullptr)); });
}

/// The sum of p² times the fine row's, for each coarse row.
template <class T>
struct CarryRounding {
  static constexpr bool walks_rows = true;
  SparseView<T> r;
  const T* fine;

  CONJURE_HD T operator()(Index c) const {
    T sum = 0;
    for (Index k = r.start[c]; k < r.start[c + 1]; ++k) sum += r.value[k] * r.value[k] * fine[r.column[k]];
    return sum;
  }
};

/// A bound on the terms of R A P, where neighbouring rows are alike.
template <class T>
struct CoarseWork {
  static constexpr int sums = 1;
  SparseView<T> a;
  SparseView<T> p;

  CONJURE_HD double read(Index i) const {
    return static_cast<double>(a.length(i) * p.length(i) * p.length(i));
  }
  CONJURE_HD static Sums<1> write(Index /*i*/, double work) { return term(work); }
};

/// Its set-up is collective, inside `agree`.
template <class T, class Space>
class Transfer {
 public:
  /// What P is smoothed with. With the eigenvalue 0, it stays tentative.
  struct Smoothing {
    const T* inverse = nullptr;
    double largest_eigenvalue = 0;
  };

  /// `tentative` has this rank's rows, and `columns` numbers its columns. `strength`, unless it is empty,
  /// filters the smoothing.
  Transfer(const Team<Space>& team, const Ghosts<T, Space>& fine, const CsrData<T>& tentative,
           const Numbering& columns, const Buffer<std::uint8_t>& strength)
      : team_(team), fine_(fine), tentative_(tentative), strength_(strength), columns_(columns) {}

  /// The coarse matrix, whose columns `coarse_columns` numbers.
  const CsrData<T>& coarse() const { return coarse_; }
  const Numbering& coarse_columns() const { return coarse_columns_; }
  bool smoothed() const { return smoothed_; }
  /// Of P, on this rank.
  Index entries() const { return p_.entries(); }
  Index bytes() const { return p_storage_->cost().bytes; }

  CONJURE_COLD void compute(CsrData<T> a, Smoothing smoothing) {
    if (!p_storage_) {
      smoothed_ = smoothing.largest_eigenvalue > 0 && find_smoothed(a, smoothing);
      if (!smoothed_) p_ = tentative_;
    } else if (smoothed_) {
      smooth(a, smoothing);
    }
    multiply(std::move(a));
  }

  CONJURE_COLD Buffer<T> coarse_rounding(const Buffer<T>& fine) const {
    return tabulate<T>(team_.space, coarse_.rows,
                       CarryRounding<T>{r_.rows.plain(), fine_.extended(fine).data()});
  }

  /// coarse = R fine.
  void restrict_to(T* coarse, const T* fine, Gate gate) const {
    relax_with(team_.space, *r_storage_, Relax<T>{fine_.extend(fine), coarse, gate});
  }

  /// fine = keep fine + P coarse.
  void prolong(const T* coarse, T* fine, T keep, Gate gate) const {
    Relax<T> phase{p_ghosts_->extend(coarse), fine, gate};
    phase.older = keep;
    relax_with(team_.space, *p_storage_, phase);
  }

 private:
  using Product = SparseProduct<T, Space>;

  /// False where hubs would make the coarse matrix cost far more than this one.
  CONJURE_COLD bool find_smoothed(const CsrData<T>& a, Smoothing smoothing) {
    const Numbering own_columns = columns_;
    const CsrData<T> own = std::exchange(tentative_, fine_.extended(tentative_, columns_));
    p_ = Product(team_.space, a, tentative_, strength_.data(), longest_coarsened(a)).pattern(false);
    const double width = static_cast<double>(own.entries()) / static_cast<double>(greater<Index>(a.rows, 1));
    double sums[] = {total(team_.space, Elements{a.rows}, CoarseWork<T>{a.plain(), p_.plain()})[0],
                     static_cast<double>(a.entries()) * width * width};
    team_.comm.sum(sums, 2);
    if (sums[0] <= 1000 * sums[1] + 1e7) {
      smooth(a, smoothing);
      return true;
    }
    columns_ = own_columns;
    tentative_ = own;
    return false;
  }

  CONJURE_COLD void smooth(const CsrData<T>& a, Smoothing smoothing) {
    Product(team_.space, a, tentative_, strength_.data(), longest_coarsened(a)).fill(p_);
    // A little more than the classical 4/3, which suits aggregates this large.
    const auto omega = static_cast<T>(1.5 / smoothing.largest_eigenvalue);
    team_.space.for_each(a.rows, JacobiStep<T>{a.plain(), strength_.data(), smoothing.inverse, omega,
                                               tentative_.plain(), p_.plain()});
  }

  CONJURE_COLD void multiply(CsrData<T> a) {
    const Space& space = team_.space;
    const bool fresh = !p_storage_;
    Numbering columns = columns_;
    const CsrData<T> p = fine_.extended(p_, columns);

    const Product first(space, a, p, nullptr, smoothed_ ? longest_coarsened(a) : max_local_size);
    if (fresh) ap_ = first.pattern(false);
    CsrData<T> ap = ap_;
    first.fill(ap);
    a = {};
    ap = fine_.extended(ap, columns);
    if (fresh) r_ = Transposed<T>(space, p, columns.own);
    r_.take_values(space, p);

    const Product second(space, r_.rows, ap);
    if (fresh) rap_ = second.pattern();
    second.fill(rap_);
    if (!fresh) return;

    coarse_ = rap_;
    coarse_columns_ = columns;
    coarse_.column = drop_idle_ghosts(space, rap_, coarse_columns_);
    coarse_.columns = coarse_columns_.size();
    p_ghosts_.emplace(team_, columns_);
    r_storage_.emplace(space, r_.rows, MatrixOptions{});
    p_storage_.emplace(space, p_, MatrixOptions{});
  }

  Team<Space> team_;
  const Ghosts<T, Space>& fine_;
  CsrData<T> tentative_;  // with the ghosts' rows, if P is smoothed
  Buffer<std::uint8_t> strength_;
  Numbering columns_;  // of P
  bool smoothed_ = false;
  CsrData<T> p_;
  Transposed<T> r_;
  CsrData<T> ap_;  // its pattern alone
  CsrData<T> rap_;
  CsrData<T> coarse_;  // the same values
  Numbering coarse_columns_;
  std::optional<Ghosts<T, Space>> p_ghosts_;
  std::optional<CsrStorage<T>> p_storage_;  // which share the arrays above
  std::optional<CsrStorage<T>> r_storage_;
};

}  // namespace conjure::detail
