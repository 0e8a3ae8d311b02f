// One level of the hierarchy: its matrix, its smoother, and the way to the next.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "conjure/precond/amg/coarsening.hpp"
#include "conjure/matrix/distributed/agglomeration.hpp"
#include "conjure/precond/multigrid/dense_inverse.hpp"
#include "conjure/precond/amg/scheme.hpp"
#include "conjure/precond/smoothers/smoother.hpp"

namespace conjure::detail {

enum class Role : std::uint8_t {
  coarsens,
  collects,  // only hands its rows to fewer ranks
  inverts,
  smooths,  // and is the last, since coarsening has stalled
};

template <class T>
struct SetRows {
  const Local* rows;
  T* out;
  T value;
  CONJURE_HD void operator()(Index k) const { out[rows[k]] = value; }
};

template <class T, class Space>
void set_rows(const Space& space, const Buffer<Local>& rows, T* out, T value) {
  space.for_each(rows.size(), SetRows<T>{rows.data(), out, value});
}

/// Where a level's matrix comes from.
template <class T>
struct Origin {
  double entry_error = 0;  // relative, of the caller's entries
  bool is_callers = false;
  Buffer<Local> fixed{};  // rows, which get the inverse 0 and so take no part in anything
  Relaxation<T> relax{};  // in the caller's format; without it, the level keeps the rows
  Index bytes = 0;
  std::string format = "csr";
  bool own_block = false;  // `relax` leaves out the ghosts
};

/// Its set-up is collective, inside `agree`.
template <class T, class Space>
class Level : Immovable {
 public:
  /// `columns` numbers those of the matrix. The finest level works in the caller's vectors.
  CONJURE_COLD Level(const Team<Space>& team, const Numbering& columns, Scheme scheme, bool finest,
                     bool collects)
      : team_(team),
        scheme_(scheme),
        role_(collects                                                ? Role::collects
              : team.comm.size() == 1 && team.rows <= most_dense_rows ? Role::inverts
                                                                      : Role::coarsens),
        ghosts_(collects ? Team<Space>{team.space, 0} : team, columns),
        polynomials_(team, relaxation()),
        b_(filled<T>(team.space, finest ? 0 : team.rows, 0)),
        x_(filled<T>(team.space, b_.size(), 0)) {
    smooth_with({2, 8});
  }

  const Team<Space>& team() const { return team_; }

  Role role() const { return role_; }
  /// Only where it coarsens or smooths.
  const Smoother<T>& smoother() const { return *smoother_; }
  /// In each cycle of the level above.
  int visits() const { return visits_; }
  bool smooths_before() const { return smooths_before_; }
  const std::optional<Transfer<T, Space>>& transfer() const { return transfer_; }
  /// Only where it collects.
  const Collection<T, Space>& collection() const { return *collection_; }
  const Aggregates& aggregates() const { return aggregates_; }
  bool has_callers_format() const { return origin_.relax != nullptr; }
  const RowFacts& facts() const { return facts_; }
  /// The right-hand side and the correction of a coarse level.
  T* b() const { return b_.data(); }
  T* x() const { return x_.data(); }
  T* spare() const { return polynomials_.spare(); }

  /// That have rows.
  int ranks() const { return ranks_; }
  /// Of all ranks.
  Index entries() const { return entries_; }
  Index own_entries() const { return own_entries_; }
  /// What a product with the matrix, or its inverse, reads on this rank.
  Index bytes() const {
    return role_ == Role::inverts ? dense_.bytes() : origin_.relax ? origin_.bytes : matrix_.bytes();
  }
  std::string format() const { return role_ == Role::inverts ? "dense inverse" : origin_.format; }

  /// The largest part of a diagonal entry or pivot that may be the rounding of the caller's entries.
  double doubt() const { return greater(size_of_descending(facts_.doubt), dense_.doubt()); }

  void smooth_with(Polynomial p) {
    polynomial_ = scheme_.smoothing == Smoothing::jacobi ? Polynomial{p.degree, 5, false} : p;
  }
  void visit_twice() { visits_ = 2; }
  void smooth_only_after() { smooths_before_ = false; }

  /// Takes the matrix's numbers. It writes the bounds on their rounding if they are the caller's.
  CONJURE_COLD void take(const Descent<T>& descent, const Origin<T>& origin) {
    const Space& space = team_.space;
    const CsrData<T>& a = descent.a;
    origin_ = origin;
    own_entries_ = a.entries();
    entries_ = team_.comm.total(a.entries());
    ranks_ = team_.comm.total(a.rows > 0 ? 1 : 0);
    T* inverse = polynomials_.inverse().data();
    const bool sweeps_nodes = scheme_.sweeps() && descent.modes.constant && descent.modes.block_size > 1;
    const bool damps = scheme_.nonsymmetric() && !sweeps_nodes;
    if (!origin.fixed.empty()) space.for_each(a.rows, Fill<T>{inverse, 1});
    set_rows<T>(space, origin.fixed, inverse, 0);
    scale_ = {space, a.rows};
    facts_ = survey_rows<T>(
        space, a,
        {a.plain(), origin.is_callers ? nullptr : descent.row_sums.data(), !origin.fixed.empty(),
         static_cast<T>(origin.is_callers ? origin.entry_error : 0), longest_coarsened(a), inverse,
         descent.rounding.data(), scale_.data(), nullptr, damps});
    if (origin.is_callers && role_ == Role::coarsens && team_.comm.any(facts_.zeros < 0)) {
      const Buffer<T> surveyed = ghosts_.extended(copy_of(space, inverse, a.rows));
      space.for_each(a.rows, InvertSchur<T>{a.plain(), a.rows, surveyed.data(), inverse});
    }
    if (role_ == Role::inverts) {
      dense_ = DenseInverse<T>(
          space, a.rows,
          {{}, a.plain(), descent.row_sums.data(), inverse, descent.rounding.data(), 0, nullptr},
          origin.entry_error, !scheme_.nonsymmetric());
    } else if (role_ != Role::collects) {
      if (!origin.relax) matrix_ = {space, {a, -facts_.longest}};
      if (!origin.relax || origin.own_block) ghost_part_ = {space, LooseRows<T>::of(a), a.rows, ghosts_};
      if (scheme_.nonsymmetric()) {
        polynomials_.assume(2);
      } else {
        polynomials_.estimate(size_of_descending(team_.comm.least(facts_.bound)));
      }
      if (!smoother_) make_smoother(descent);
      smoother_->follow(a, inverse);
    }
  }

  /// After the first `take`, where it collects: makes `descent` the next level's, and returns that one's
  /// origin.
  CONJURE_COLD Origin<T> collect(int group, Descent<T>& descent) {
    scale_ = {};
    aggregates_.group = group;
    Origin<T> next{origin_.entry_error, origin_.is_callers, origin_.fixed};
    collection_.emplace(team_, group, descent, next.fixed);
    return next;
  }

  /// After the first `take`, elsewhere: makes `descent` the next level's, if there is one. The aggregates are
  /// `kept`, or chosen now.
  CONJURE_COLD void coarsen(Descent<T>& descent, const Aggregates* kept, StrengthRule rule,
                            Coarsening<T> how) {
    const Buffer<T> scale = std::exchange(scale_, {});
    if (role_ == Role::inverts) return;
    Modes<T>& modes = descent.modes;
    const CsrData<T> nodes = std::exchange(nodes_, {});
    how.inverse = polynomials_.inverse().data();
    // A little more than the classical 4/3, which suits aggregates this large.
    how.omega = static_cast<T>(1.5 / polynomials_.largest_eigenvalue());
    const Coarsener<T, Space> choose{team_, ghosts_, descent, how.inverse, scale, kept, how};
    if (!scheme_.nonsymmetric() || !modes.constant) {
      aggregates_ = modes.block_size == 1 ? choose.scalars(rule) : choose.blocks();
    } else if (modes.block_size == 1) {
      aggregates_ = choose.flowing_scalars(origin_.is_callers, rule.heeds_opposed);
    } else {
      aggregates_ = choose.flowing_blocks(
          scheme_.sweeps() ? nodes : own_node_pattern(team_.space, descent.a, modes.block_size),
          origin_.is_callers);
    }
    clear_fixed(modes);
    const Index own = aggregates_.count * modes.count;
    check_shape(own, own);
    const Index all = team_.comm.total(own);
    if (all == 0 || static_cast<double>(all) > 0.8 * static_cast<double>(team_.global_rows)) {
      role_ = Role::smooths;
      smooth_with({5, 30});
      return;
    }
    const Index first = team_.comm.size() > 1 ? Partition(team_.comm, own).of(team_.comm.rank()).first : 0;
    next_ = {first, own, all};
    how.columns = {first, own};
    if (!origin_.relax) how.matrix_again = [a = descent.a] { return a; };
    transfer_.emplace(team_, ghosts_, descent, std::move(how));
  }

  /// After a later `take`, which no `coarsen` follows.
  void keep_coarsening() { scale_ = {}; }

  Team<Space> next_team() const {
    if (role_ == Role::collects) return collection_->next_team();
    Team<Space> next = team_;
    next.first_row = next_.first;
    next.rows = next_.rows;
    next.global_rows = next_.global_rows;
    return next;
  }

  void relax(const Relax<T>& phase) const {
    if (!origin_.relax) return ghost_part_.relax(team_.space, ghosts_, phase, matrix_);
    if (origin_.own_block) return ghost_part_.relax_around(team_.space, ghosts_, phase, origin_.relax);
    origin_.relax(phase);
  }

  void invert(const T* b, T* x, Gate gate) const { dense_.solve(team_.space, b, x, gate); }

 private:
  struct Share {
    Index first;
    Index rows;
    Index global_rows;
  };

  Relaxation<T> relaxation() const {
    return [this](const Relax<T>& phase) { relax(phase); };
  }

  /// Sweeps go by colours, whose stages are few on every level.
  CONJURE_COLD void make_smoother(const Descent<T>& descent) {
    if (!scheme_.sweeps()) {
      smoother_ = std::make_unique<PolynomialSmoother<T, Space>>(polynomials_, polynomial_);
      return;
    }
    const SweepKind kind = scheme_.smoothing == Smoothing::sor   ? SweepKind::sor
                           : scheme_.smoothing == Smoothing::ilu ? SweepKind::ilu
                                                                 : SweepKind::icc;
    nodes_ = own_node_pattern(team_.space, descent.a, descent.modes.block_size);
    smoother_ = std::make_unique<SweepSmoother<T, Space>>(
        team_.space, nodes_, SweepRecipe{kind, descent.modes.block_size, true}, relaxation());
  }

  /// A node may have fixed and free unknowns.
  CONJURE_COLD void clear_fixed(Modes<T>& modes) const {
    if (origin_.fixed.empty() || modes.constant) return;
    modes.values = copy_of(team_.space, modes.values.data(), modes.values.size());
    for (Index c = 0; c < modes.count; ++c)
      set_rows<T>(team_.space, origin_.fixed, modes.values.data() + c * team_.rows, 0);
  }

  Team<Space> team_;
  Scheme scheme_;
  Role role_;
  Ghosts<T, Space> ghosts_;
  Polynomials<T, Space> polynomials_;
  std::unique_ptr<Smoother<T>> smoother_;
  Buffer<T> b_;
  Buffer<T> x_;
  Origin<T> origin_;
  PlainMatrix<T> matrix_;
  GhostPart<T> ghost_part_;
  DenseInverse<T> dense_;
  RowFacts facts_{};
  Buffer<T> scale_;  // from `take` to `coarsen`, like the next
  CsrData<T> nodes_;
  Aggregates aggregates_{};
  std::optional<Transfer<T, Space>> transfer_;
  std::optional<Collection<T, Space>> collection_;
  Polynomial polynomial_{};
  int ranks_ = 1;
  int visits_ = 1;
  bool smooths_before_ = true;
  Share next_{};
  Index entries_ = 0;
  Index own_entries_ = 0;
};

}  // namespace conjure::detail
