// Agglomeration: the rows of each *group* of consecutive ranks move to its first rank. They keep their global
// numbers.
#pragma once

#include <vector>

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/algebra/sort_rows.hpp"
#include "conjure/matrix/distributed/numbering.hpp"
#include "conjure/matrix/operators/block_relax.hpp"

namespace conjure::detail {

/// The rows of the group that has this rank.
inline Rows rows_of_group(const Partition& partition, const AnyComm& comm, int group) {
  const int leader = comm.rank() / group * group;
  const Rows last = partition.of(lesser(leader + group, comm.size()) - 1);
  const Index first = partition.of(leader).first;
  return {first, last.first + last.count - first};
}

/// All but `gather` and `scatter` is collective, inside `agree`.
template <class T, class Space>
class Agglomeration {
 public:
  CONJURE_COLD Agglomeration(const Team<Space>& team, int group)
      : team_(team),
        group_(group),
        up_(routes_for(team.rows)),
        down_(up_.reversed()),
        of_group_(rows_of_group(Partition(team.comm, team.rows), team.comm, group)) {
    make_room(1);
  }

  /// For blocks up to this width.
  CONJURE_COLD void make_room(int width) {
    team_.comm.agree([&] {
      arrived_ = {team_.space, is_first() ? 0 : width * team_.rows};
      for (const Routes* routes : {&up_, &down_})
        team_.transport->reserve({*routes, width * Index{sizeof(T)}, nullptr, nullptr});
    });
  }

  /// One group of all ranks leaves each rank alone. Otherwise they stay together, and most have no rows.
  Team<Space> next_team() const {
    if (group_ == team_.comm.size()) return {team_.space, rows()};
    Team<Space> next = team_;
    next.rows = rows();
    next.first_row = of_group_.first + of_group_.count - rows();
    return next;
  }

  /// A group's arrays, on its first rank.
  template <class U>
  CONJURE_COLD Buffer<U> joined(const Buffer<U>& local) const {
    const Routes routes = routes_for(local.size());
    const Buffer<U> all(team_.space, is_first() ? greater(local.size(), items_of(routes.receives)) : 0);
    if (is_first()) team_.space.copy(all.data(), local.data(), local.bytes());
    deliver(*team_.transport, team_.comm, {routes, sizeof(U), local.data(), all.data()});
    return all;
  }

  /// The same for columns, from one numbering to the other, which gains the ghosts among them.
  CONJURE_COLD Buffer<Local> joined(const Buffer<Local>& columns, const Numbering& from,
                                    Numbering& to) const {
    const Space& space = team_.space;
    const auto ghosts = copy_of(space, from.ghosts);
    const GlobalAt global{{from.first, from.owned, ghosts.data()}, columns.data()};
    if (group_ == team_.comm.size()) return joined(tabulate<Local>(space, columns.size(), global));
    return localise(space, joined(tabulate<Index>(space, columns.size(), global)), to);
  }

  CONJURE_COLD CsrData<T> joined(const CsrData<T>& a, const Numbering& from, Numbering& to) const {
    const Space& space = team_.space;
    const auto lengths = joined(tabulate<Index>(space, a.rows, RowLength<SparseView<T>>{a.plain()}));
    const auto columns = joined(a.column, from, to);
    const auto values = joined(a.value);
    const auto start = offsets_of(space, rows(), Stepped{lengths});
    return sort_rows(space, LooseRows<T>::of({rows(), to.size(), {{}, start}, columns, values}));
  }

  /// It only enqueues, like the next.
  void gather(const T* local, T* whole, Gate gate, int width = 1) const {
    const Parcel parcel{up_, width * Index{sizeof(T)}, local, whole};
    team_.transport->begin_halo(parcel);
    if (is_first()) copy(local, whole, 0, gate, width);
    team_.transport->end_halo(parcel);
  }

  /// local = keep local + its part of the whole. A transport heeds no gate, so it must not write there
  /// itself.
  void scatter(const T* whole, T* local, T keep, Gate gate, int width = 1) const {
    const Parcel parcel{down_, width * Index{sizeof(T)}, whole, arrived_.data()};
    team_.transport->begin_halo(parcel);
    team_.transport->end_halo(parcel);
    copy(is_first() ? whole : arrived_.data(), local, keep, gate, width);
  }

 private:
  bool is_first() const { return team_.comm.rank() % group_ == 0; }
  Index rows() const { return is_first() ? of_group_.count : 0; }

  void copy(const T* from, T* to, T keep, Gate gate, int width) const {
    run_plain(team_.space, Elements{width * team_.rows}, Relax<T>{from, to, gate, from, 1, nullptr, 0, keep});
  }

  /// The first rank's items come first, and do not travel.
  CONJURE_COLD Routes routes_for(Index count) const {
    team_.comm.agree([] {});
    const std::vector<Index> counts = team_.comm.all_gather(count);
    Routes routes;
    const int self = team_.comm.rank();
    if (!is_first() && count > 0) routes.sends.push_back({self / group_ * group_, 0, count});
    Index first = count;
    for (int rank = self + 1; is_first() && rank < lesser(self + group_, team_.comm.size()); ++rank) {
      const Index theirs = counts[static_cast<std::size_t>(rank)];
      if (theirs > 0) routes.receives.push_back({rank, first, theirs});
      first += theirs;
    }
    return routes;
  }

  Team<Space> team_;
  int group_;
  Routes up_;
  Routes down_;
  Rows of_group_;
  Buffer<T> arrived_;
};

}  // namespace conjure::detail
