// One level of the hierarchy: its matrix, its smoother, and the way to the next.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "conjure/matrix/formats/table.hpp"
#include "conjure/precond/amg/dense_inverse.hpp"
#include "conjure/precond/amg/transfer.hpp"
#include "conjure/precond/smoothers/polynomial.hpp"
#include "conjure/solver/fixed_rows.hpp"

namespace conjure::detail {

/// The reciprocal of each diagonal entry. In the caller's matrix, for which `rounding` is written, that of a
/// zero is 1. In a coarse one, an entry that is only rounding stands for a null vector, and gets 0.
template <class T>
struct InvertDiagonal {
  SparseView<T> a;
  T* inverse;
  T* rounding;
  T epsilon;  // 0 for a coarse matrix

  CONJURE_HD void operator()(Index i) const {
    const Index k = bisect(a.start[i], a.start[i + 1], [&](Index entry) { return a.column[entry] >= i; });
    const T d = k < a.start[i + 1] && a.column[k] == i ? a.value[k] : 0;
    if (epsilon != 0) rounding[i] = epsilon * magnitude(d);
    inverse[i] = magnitude(d) > rounding[i] ? 1 / d : (epsilon != 0 ? 1 : 0);
  }
};

enum class Role : std::uint8_t {
  coarsens,
  collects,  // only hands its rows to rank 0
  inverts,
  smooths,  // and is the last, since coarsening has stalled
};

/// Its set-up is collective, inside `agree`.
template <class T, class Space>
class Level : Immovable {
 public:
  /// `columns` numbers those of the matrix. The finest level relaxes with the caller's matrix; the others
  /// store their own.
  CONJURE_COLD Level(const Team<Space>& team, Numbering columns, const Relaxation<T>& finest)
      : team_(team),
        role_(role_for(team)),
        ghosts_(team, role_ == Role::collects ? with_all_rows(std::move(columns)) : columns),
        finest_(finest != nullptr),
        smoother_(team, finest_ ? finest : own_relaxation()),
        b_(filled<T>(team.space, finest_ ? 0 : team.rows, 0)),
        x_(filled<T>(team.space, b_.size(), 0)) {}

  const Team<Space>& team() const { return team_; }
  Polynomial polynomial() const { return polynomial_; }
  Role role() const { return role_; }
  const Smoother<T, Space>& smoother() const { return smoother_; }
  Smoother<T, Space>& smoother() { return smoother_; }
  const std::optional<Transfer<T, Space>>& transfer() const { return transfer_; }
  /// The right-hand side and the correction of a coarse level.
  T* b() const { return b_.data(); }
  T* x() const { return x_.data(); }

  /// Of all ranks.
  Index entries() const { return entries_; }
  /// What a product with a coarse level's matrix, or its inverse, reads on this rank.
  Index bytes() const { return storage_ ? storage_->cost().bytes : 0; }
  Index own_entries() const { return own_entries_; }
  std::string format() const { return role_ == Role::inverts ? "dense inverse" : storage_->format(); }

  /// Without opposed links the coarse spaces suit the matrix, and on the two largest levels a second pass
  /// costs more than it saves.
  void smooth_lightly() { polynomial_.degree = 1; }

  /// Takes the matrix's numbers. `rounding` bounds the errors of its diagonal, and is written if the
  /// matrix is still the caller's. Fixed rows get the inverse 0, and so take no part in anything.
  CONJURE_COLD void take(const CsrData<T>& a, const Buffer<T>& rounding, bool is_callers,
                         const FixedRows<T>& fixed) {
    const Space& space = team_.space;
    own_entries_ = a.entries();
    auto entries = static_cast<double>(a.entries());
    team_.comm.sum(&entries, 1);
    entries_ = static_cast<Index>(entries);
    T* inverse = smoother_.inverse().data();
    space.for_each(a.rows, InvertDiagonal<T>{a.plain(), inverse, rounding.data(),
                                             is_callers ? rounding_of_entry<T> : 0});
    fixed.clear(space, inverse);
    if (role_ == Role::collects) return;
    if (role_ == Role::inverts) {
      storage_.emplace(space, dense_inverse(space, a, inverse, rounding.data()),
                       FormatOptions{{}, CsrStorage<T>::format()});
      return;
    }
    if (!finest_ && !(storage_ && storage_->refill(space, a.value)))
      storage_.emplace(space, a, FormatOptions{});
    smoother_.estimate();
  }

  /// After the first `take`: chooses the next level's unknowns, if there is one, and makes `modes` theirs.
  CONJURE_COLD void coarsen(CsrData<T> a, Modes<T>& modes, const FixedRows<T>& fixed) {
    if (role_ == Role::collects) return collect(std::move(a), modes, fixed);
    if (role_ == Role::inverts) return;
    const Space& space = team_.space;
    Links links{{}, true};
    const Aggregates aggregates = [&] {
      if (modes.block_size == 1) {
        links = links_of(space, a, smoother_.inverse().data(), ghosts_);
        return aggregate(space, a, links.strength.data());
      }
      const NodeMatrix<T> nodes(space, a, smoother_.inverse().data(), modes.block_size);
      const Ghosts<T, Space> none({space, nodes.rows.rows}, {});
      return aggregate(space, nodes.rows,
                       links_of(space, nodes.rows, nodes.inverse.data(), none).strength.data());
    }();
    if (finest_ && team_.comm.least(links.any_opposed ? 0 : 1) == 1 && !fixed.outweighed()) smooth_lightly();
    if (!fixed.empty() && !modes.constant) {  // a node may have fixed and free unknowns
      modes.values = copy_of(space, modes.values.data(), modes.values.size());
      for (Index c = 0; c < modes.count; ++c) fixed.clear(space, modes.values.data() + c * a.rows);
    }
    const Tentative<T> made = tentative(space, aggregates, modes);
    auto coarse_rows = static_cast<double>(made.rows.columns);
    team_.comm.sum(&coarse_rows, 1);
    if (coarse_rows == 0 || coarse_rows > 0.8 * static_cast<double>(team_.global_rows)) {
      role_ = Role::smooths;
      polynomial_ = {5, 30};
      return;
    }
    const Index first =
        team_.comm.size() > 1 ? Partition(team_.comm, made.rows.columns).of(team_.comm.rank()).first : 0;
    next_ = {first, made.rows.columns, static_cast<Index>(coarse_rows)};
    // Moving weak links onto the diagonal keeps only the constant vector.
    transfer_.emplace(team_, ghosts_, made.rows, Numbering{first, made.rows.columns},
                      modes.constant ? links.strength : Buffer<std::uint8_t>());
    modes = made.coarse;
    compute(std::move(a));
  }

  /// After `take`: the next level's numbers. It lets go of the matrix as early as it can.
  void compute(CsrData<T> a) {
    if (role_ == Role::collects) return transfer_->compute(std::move(a), {});
    transfer_->compute(std::move(a), {smoother_.inverse().data(), smoother_.largest_eigenvalue()});
  }

  Team<Space> next_team() const {
    if (role_ == Role::collects) return {team_.space, transfer_->coarse().rows};
    Team<Space> next = team_;
    next.first_row = next_.first;
    next.rows = next_.rows;
    next.global_rows = next_.global_rows;
    return next;
  }

  void invert(const T* b, T* x, Gate gate) const { relax_with(team_.space, *storage_, Relax<T>{b, x, gate}); }

 private:
  struct Share {
    Index first;
    Index rows;
    Index global_rows;
  };

  /// Below a few thousand rows, the messages take longer than one rank needs for all the work.
  static Role role_for(const Team<Space>& team) {
    if (team.comm.size() == 1) return team.rows <= most_dense_rows ? Role::inverts : Role::coarsens;
    return team.global_rows <= greater<Index>(2000, Index{20} * team.comm.size()) ? Role::collects
                                                                                  : Role::coarsens;
  }

  /// Rank 0 reads every row.
  CONJURE_COLD Numbering with_all_rows(Numbering columns) const {
    if (team_.comm.rank() > 0) return columns;
    std::vector<bool> known(static_cast<std::size_t>(team_.global_rows));
    for (const Index ghost : columns.ghosts) known[static_cast<std::size_t>(ghost)] = true;
    for (Index row = columns.own; row < team_.global_rows; ++row) {
      if (!known[static_cast<std::size_t>(row)]) columns.ghosts.push_back(row);
    }
    return columns;
  }

  Relaxation<T> own_relaxation() const {
    return [this](Relax<T> phase) {
      phase.x = ghosts_.extend(phase.x);
      relax_with(team_.space, *storage_, phase);
    };
  }

  /// P is the identity on the free rows, and all its columns are rank 0's.
  CONJURE_COLD void collect(CsrData<T> a, Modes<T>& modes, const FixedRows<T>& fixed) {
    const Space& space = team_.space;
    Numbering columns{0, team_.global_rows};
    if (team_.comm.rank() > 0) {
      columns = {team_.global_rows, 0, std::vector<Index>(static_cast<std::size_t>(a.rows))};
      std::iota(columns.ghosts.begin(), columns.ghosts.end(), team_.first_row);
    }
    CsrData<T> identity =
        tentative(space, {a.rows, tabulate<Local>(space, a.rows, Itself{})}, Modes<T>{}).rows;
    identity.columns = columns.size();
    fixed.clear(space, identity.value.data());
    transfer_.emplace(team_, ghosts_, identity, columns, Buffer<std::uint8_t>());
    compute(std::move(a));
    if (modes.constant) return;
    const Buffer<T> all(space, columns.own * modes.count);
    team_.comm.agree([] {});
    for (Index c = 0; c < modes.count; ++c)
      transfer_->restrict_to(all.data() + c * columns.own, modes.values.data() + c * team_.rows, nullptr);
    modes.values = all;
  }

  Team<Space> team_;
  Role role_;
  Ghosts<T, Space> ghosts_;
  bool finest_;
  Smoother<T, Space> smoother_;
  Buffer<T> b_;
  Buffer<T> x_;
  std::optional<AnyStorage<T, Space::lanes>> storage_;
  std::optional<Transfer<T, Space>> transfer_;
  Polynomial polynomial_{2, 8};
  Share next_{};
  Index entries_ = 0;
  Index own_entries_ = 0;
};

}  // namespace conjure::detail
