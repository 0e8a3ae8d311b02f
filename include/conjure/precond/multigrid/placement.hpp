// A level that is not worth spreading over all ranks is agglomerated, with all below it.
#pragma once

#include <memory>
#include <optional>

#include "conjure/matrix/distributed/agglomeration.hpp"
#include "conjure/precond/multigrid/level.hpp"

namespace conjure::detail {

struct LevelPlacement {
  int group = 1;           // of ranks, whose rows go to their first
  bool scattered = false;  // and not because the level is small
};

/// The entries in ghosts' columns that lie outside some rows.
template <class T>
struct CountLeaving : GhostEntries<T> {
  const Index* ghosts;  // null to count all
  Rows rows;

  CONJURE_HD double operator()(Index i) const {
    double count = 0;
    this->each(i, [&](Index k) {
      const Index global = ghosts != nullptr ? ghosts[this->a.column[k] - this->owned] : -1;
      count += global < rows.first || global >= rows.first + rows.count ? 1 : 0;
    });
    return count;
  }
};

template <class T>
struct IsStranded : GhostEntries<T> {
  static constexpr bool walks_rows = true;

  CONJURE_HD bool operator()(Index i) const {
    double leaving = 0;
    this->each(i, [&](Index k) { leaving += magnitude(this->a.value[k]); });
    double all = 0;
    const Span span = this->a[i];
    for (Index k = span.first(); leaving > 0 && k < span.last(); ++k)
      all += this->a.column[k] != i ? magnitude(this->a.value[k]) : 0;
    return leaving > policy::stranding_weight * all;
  }
};

/// Collective, inside `agree`, like the next.
template <class T, class Space>
CONJURE_COLD LevelPlacement place_level(const LevelInput<T, Space>& level, const AmgSettings& options,
                                        const policy::MatrixFacts& matrix, int depth) {
  const Team<Space>& team = level.team;
  const AnyComm& comm = team.comm;
  const CsrData<T>& a = level.a;
  if (comm.size() == 1) return {};
  const Index entries = comm.total(a.entries());
  if (policy::is_too_small(options, team.global_rows, entries, comm.size(), Space::is_gpu))
    return {comm.size()};

  const auto neighbours = [&](double count) {
    return count / static_cast<double>(team.global_rows * level.modes.block_size) - 1;
  };
  const auto neighbours_within = [&](const Index* ghosts, Rows rows) {
    const CountLeaving<T> leaving{{LooseRows<T>::of(a).view(), a.rows}, ghosts, rows};
    return neighbours(static_cast<double>(entries) - team.total(SumOf<CountLeaving<T>>{leaving})[0]);
  };
  const double all = neighbours(static_cast<double>(entries));
  const policy::Neighbours kept = policy::neighbours_to_keep(matrix, depth, all);
  const auto stranded = [&] {
    const IsStranded<T> rows{{LooseRows<T>::of(a).view(), a.rows}};
    return static_cast<double>(comm.total(count_where(team.space, a.rows, rows))) /
           static_cast<double>(team.global_rows);
  };
  if (all <= 0 ||
      (neighbours_within(nullptr, {}) >= kept.least && (depth > 0 || stranded() <= policy::most_stranded)))
    return {};

  const Partition partition(comm, team.rows);
  const Partition of_entries(comm, lesser(a.entries(), policy::most_agglomerated_entries + 1));
  const auto ghosts = copy_of(team.space, level.columns.ghosts);
  int group = 2;
  while (group < comm.size() &&
         neighbours_within(ghosts.data(), rows_of_group(partition, comm, group)) < kept.wanted)
    group *= 2;
  if (comm.any(rows_of_group(of_entries, comm, group).count > policy::most_agglomerated_entries)) return {};
  return {lesser(group, comm.size()), true};
}

template <class T, class Space>
class ToFewerRanks final : public Transfer<T> {
 public:
  explicit ToFewerRanks(const Agglomeration<T, Space>& move) : move_(move) {}
  void restrict_to(T* coarse, const T* fine, Gate gate, int width) const override {
    move_.gather(fine, coarse, gate, width);
  }
  void prolong(const T* coarse, T* fine, T keep, Gate gate, int width) const override {
    (width > 1 ? *of_blocks_ : move_).scatter(coarse, fine, keep, gate, width);
  }

  CONJURE_COLD bool widen() override {
    of_blocks_.emplace(move_).make_room(widest_block<Space>);
    return true;
  }

 private:
  Agglomeration<T, Space> move_;
  std::optional<Agglomeration<T, Space>> of_blocks_;  // apart, since a graph keeps the pointers that it saw
};

/// Puts the level in its new place, and returns the way there.
template <class T, class Space>
CONJURE_COLD std::unique_ptr<Transfer<T>> agglomerate(LevelInput<T, Space>& level, int group) {
  const Agglomeration<T, Space> move(level.team, group);
  const Team<Space> team = move.next_team();
  Numbering columns{team.first_row, team.rows};
  const Buffer<Local> fixed = move.joined(level.fixed, level.columns, columns);
  const CsrData<T> a = move.joined(std::exchange(level.a, {}), level.columns, columns);
  Modes<T> modes = level.modes;
  level.team.comm.agree([&] { modes.values = {team.space, modes.constant ? 0 : team.rows * modes.count}; });
  for (Index c = 0; !modes.constant && c < modes.count; ++c)
    move.gather(level.modes.values.data() + c * level.team.rows, modes.values.data() + c * team.rows,
                nullptr);
  level = {team,
           a,
           columns,
           modes,
           level.follows_sums,
           move.joined(level.row_sums),
           move.joined(level.rounding),
           level.is_callers,
           fixed};
  return std::make_unique<ToFewerRanks<T, Space>>(move);
}

}  // namespace conjure::detail
