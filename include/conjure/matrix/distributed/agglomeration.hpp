// A level that is not worth spreading over all ranks moves, with all below it, to the first rank of each
// *group* of consecutive ranks. Its rows keep their global numbers.
#pragma once

#include <vector>

#include "conjure/precond/multigrid/transfer.hpp"

namespace conjure::detail {

/// Whether a level's messages would take longer than one rank needs for all its work. A cycle has four to ten
/// halos on each level, in which a GPU could pass over some ten million entries. But its two vectors must
/// reach that one rank, too.
template <class Space>
bool is_too_small(const Team<Space>& team, Index entries, Index chosen_entries) {
  if (team.global_rows <= greater<Index>(2000, Index{20} * team.comm.size())) return true;
  if (chosen_entries > 0) return entries <= chosen_entries;
  return Space::lanes == warp_lanes && entries <= 10'000'000 && team.global_rows <= 300'000;
}

/// The entries in ghosts' columns that lie outside some rows. They are at the end of each row.
struct CountLeaving {
  static constexpr int sums = 1;
  const Index* start;
  const Local* column;
  Index own;
  const Index* ghosts;  // null to count all
  Rows rows;

  CONJURE_HD double read(Index i) const {
    double count = 0;
    for (Index k = start[i + 1] - 1; k >= start[i] && column[k] >= own; --k) {
      const Index global = ghosts != nullptr ? ghosts[column[k] - own] : -1;
      count += global < rows.first || global >= rows.first + rows.count ? 1 : 0;
    }
    return count;
  }

  CONJURE_HD static Sums<1> write(Index /*i*/, double count) { return term(count); }
};

/// The rows of the group that has this rank.
inline Rows rows_of_group(const Partition& partition, const AnyComm& comm, int group) {
  const int leader = comm.rank() / group * group;
  const Rows last = partition.of(lesser(leader + group, comm.size()) - 1);
  const Index first = partition.of(leader).first;
  return {first, last.first + last.count - first};
}

/// Aggregates stay within a rank. Where rows are dealt out with no regard to their links, or a coarse level's
/// shares have become thin, a rank's own rows hardly hang together, and coarsening would stall.
///
/// Collective. The size of the smallest groups whose rows do, or 1 if nothing need move, or no rank could be
/// expected to hold that much.
template <class T, class Space>
CONJURE_COLD int group_to_coarsen(const Team<Space>& team, const Descent<T>& descent, Index entries,
                                  bool finest, bool flows) {
  constexpr Index most_entries = 100'000'000;
  const CsrData<T>& a = descent.a;
  const AnyComm& comm = team.comm;
  const auto links = [&](double count) {
    return count / static_cast<double>(team.global_rows * descent.modes.block_size) - 1;
  };
  const auto links_within = [&](const Index* ghosts, Rows rows) {
    const CountLeaving leaving{a.start().data(), a.column.data(), a.rows, ghosts, rows};
    return links(static_cast<double>(entries) - comm.total(total(team.space, Elements{a.rows}, leaving)[0]));
  };
  const double all = links(static_cast<double>(entries));
  // Each cut across a flow costs much more than one in a diffusion.
  const double least = flows ? 0.85 * all : finest ? lesser(4.0, 0.6 * all) : 0.5 * all;
  const double wanted = flows ? 0.92 * all : finest ? all : 0.7 * all;
  if (links_within(nullptr, {}) >= least || all <= 0) return 1;
  const Partition partition(comm, team.rows);
  const Partition of_entries(comm, lesser(a.entries(), most_entries + 1));
  const auto ghosts = copy_of(team.space, descent.columns.ghosts);
  int group = 2;
  while (group < comm.size() && links_within(ghosts.data(), rows_of_group(partition, comm, group)) < wanted)
    group *= 2;
  return comm.any(rows_of_group(of_entries, comm, group).count > most_entries) ? 1
                                                                               : lesser(group, comm.size());
}

template <class T>
struct CopyShare {
  static constexpr int sums = 0;
  const T* from;
  T* to;
  Gate gate;

  CONJURE_HD T read(Index i) const { return from[i]; }

  CONJURE_HD Sums<0> write(Index i, T value) const {
    to[i] = value;
    return {};
  }
};

struct LengthOfRow {
  const Index* start;
  CONJURE_HD Index operator()(Index i) const { return start[i + 1] - start[i]; }
};

template <class T, class Space>
class Collection {
 public:
  /// Collective, inside `agree`. It turns `descent` into the next level's, and likewise the fixed rows.
  CONJURE_COLD Collection(const Team<Space>& team, int group, Descent<T>& descent, Buffer<Local>& fixed)
      : team_(team),
        group_(group),
        up_(routes_for(team.rows)),
        down_(up_.reversed()),
        of_group_(rows_of_group(Partition(team.comm, team.rows), team.comm, group)),
        arrived_(team.space, is_first() ? 0 : team.rows) {
    const Space& space = team.space;
    const auto ghosts = copy_of(space, descent.columns.ghosts);
    descent.columns = {next_team().first_row, rows()};
    const auto renumbered = [&](const Buffer<Local>& columns) {
      const GlobalAt global{{team.first_row, team.rows, ghosts.data()}, columns.data(), nullptr};
      if (group == team.comm.size()) return joined(tabulate<Local>(space, columns.size(), global));
      return localise(space, joined(tabulate<Index>(space, columns.size(), global)), descent.columns);
    };
    fixed = renumbered(fixed);
    const CsrData<T> own = std::exchange(descent.a, {});
    const auto lengths = joined(tabulate<Index>(space, own.rows, LengthOfRow{own.start().data()}));
    const auto columns = renumbered(own.column);
    const auto values = joined(own.value);
    descent.rounding = joined(descent.rounding);
    descent.row_sums = joined(descent.row_sums);
    Modes<T>& modes = descent.modes;
    const Buffer<T> vectors = std::exchange(modes.values, {space, modes.constant ? 0 : rows() * modes.count});
    team.comm.agree([&] {
      for (const Routes* routes : {&up_, &down_})
        team.transport->reserve({*routes, sizeof(T), nullptr, nullptr});
    });
    for (Index c = 0; !modes.constant && c < modes.count; ++c)
      gather(vectors.data() + c * team.rows, modes.values.data() + c * rows(), nullptr);
    const auto start = filled<Index>(space, rows() + 1, 0);
    space.copy(start.data(), lengths.data(), lengths.bytes());
    space.scan(start.data(), start.size());
    descent.a =
        sort_rows(space, LooseRows<T>::of({rows(), descent.columns.size(), {{}, start}, columns, values}));
  }

  /// One group of all ranks leaves each rank alone. Otherwise they stay together, and most have no rows.
  Team<Space> next_team() const {
    if (group_ == team_.comm.size()) return {team_.space, rows()};
    Team<Space> next = team_;
    next.rows = rows();
    next.first_row = of_group_.first + of_group_.count - rows();
    return next;
  }

  // These only enqueue.

  void gather(const T* own, T* whole, Gate gate) const {
    const Parcel parcel{up_, sizeof(T), own, whole};
    team_.transport->begin_halo(parcel);
    if (is_first()) team_.run(CopyShare<T>{own, whole, gate});
    team_.transport->end_halo(parcel);
  }

  /// A transport heeds no gate, so it must not write to `own`.
  void scatter(const T* whole, T* own, Gate gate) const {
    const Parcel parcel{down_, sizeof(T), whole, arrived_.data()};
    team_.transport->begin_halo(parcel);
    team_.transport->end_halo(parcel);
    team_.run(CopyShare<T>{is_first() ? whole : arrived_.data(), own, gate});
  }

 private:
  bool is_first() const { return team_.comm.rank() % group_ == 0; }
  Index rows() const { return is_first() ? of_group_.count : 0; }

  /// The first rank's own items come first, and do not travel.
  CONJURE_COLD Routes routes_for(Index count) const {
    team_.comm.agree([] {});
    const std::vector<Index> counts = team_.comm.all_gather(count);
    Routes routes;
    const int own = team_.comm.rank();
    if (!is_first() && count > 0) routes.sends.push_back({own / group_ * group_, 0, count});
    Index first = count;
    for (int rank = own + 1; is_first() && rank < lesser(own + group_, team_.comm.size()); ++rank) {
      const Index theirs = counts[static_cast<std::size_t>(rank)];
      if (theirs > 0) routes.receives.push_back({rank, first, theirs});
      first += theirs;
    }
    return routes;
  }

  /// A group's arrays, on its first rank.
  template <class U>
  CONJURE_COLD Buffer<U> joined(const Buffer<U>& own) const {
    const Routes routes = routes_for(own.size());
    const Buffer<U> all(team_.space, is_first() ? greater(own.size(), items_of(routes.receives)) : 0);
    if (is_first()) team_.space.copy(all.data(), own.data(), own.bytes());
    deliver(*team_.transport, team_.comm, {routes, sizeof(U), own.data(), all.data()});
    return all;
  }

  Team<Space> team_;
  int group_;
  Routes up_;
  Routes down_;
  Rows of_group_;
  Buffer<T> arrived_;
};

}  // namespace conjure::detail
