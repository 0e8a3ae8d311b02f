// With the ghosts' rows or elements appended to a rank's own, every product of the set-up is local. They go
// from space to space, by the solver's transport.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "conjure/comm/collective/team.hpp"
#include "conjure/comm/transports/halo.hpp"
#include "conjure/matrix/algebra/loose_rows.hpp"
#include "conjure/matrix/distributed/numbering.hpp"

namespace conjure::detail {

template <class T>
struct WantedLength {
  LooseView<T> rows;
  const Local* wanted;
  CONJURE_HD Index operator()(Index r) const { return rows[wanted[r]].length(); }
};

/// Lays the wanted rows end to end, with global columns.
template <class T>
struct PackRows : RowPass {
  LooseView<T> from;
  const Local* wanted;
  GlobalColumn global;
  const Index* start;
  Index* column;
  T* value;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index r) const {
    const Span span = from[wanted[r]];
    subwarp.each(0, span.length(), [&](Index n) {
      column[start[r] + n] = global(from.column[span.first() + n]);
      value[start[r] + n] = from.value[span.first() + n];
    });
  }
};

/// Puts the rows that have arrived below the own ones, in the order of the ghosts.
template <class T>
struct AppendRows : RowPass {
  SparseView<T> arrived;
  const Local* place;
  const Index* before;  // the entries of the ghosts before each
  Index own_rows;
  Index own_end;
  Span* spans;
  SparseView<T> to;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index g) const {
    const Index from = arrived.start[place[g]];
    const Index length = arrived.length(place[g]);
    const Index first = own_end + before[g];
    subwarp.each(0, length, [&](Index n) {
      to.column[first + n] = arrived.column[from + n];
      to.value[first + n] = arrived.value[from + n];
    });
    if (subwarp.leads() && spans != nullptr) spans[own_rows + g] = Span::of(first, length);
    if (subwarp.leads() && to.start != nullptr) to.start[own_rows + g + 1] = first + length;
  }
};

struct GlobalAt {
  GlobalColumn global;
  const Local* column;
  const Local* wanted;
  CONJURE_HD Index operator()(Index r) const { return global(column[wanted != nullptr ? wanted[r] : r]); }
};

/// A dry run for several ranks has no ghosts, but must make the copies that they would need.
template <class Space>
bool models_ranks(const Space& space) {
  const MemoryWatch* watch = space.ledger().activity().watch;
  return watch != nullptr && watch->among_ranks;
}

/// On one rank alone it does nothing.
template <class T, class Space>
class Ghosts {
 public:
  /// Collective, inside `agree`, like all that follows but `send` and `receive`.
  CONJURE_COLD Ghosts(const Team<Space>& team, const Numbering& numbering)
      : space_(team.space), comm_(team.comm), transport_(team.comm.size() > 1 ? team.transport : nullptr) {
    if (!transport_) return;
    std::vector<Index> sorted;
    const bool in_order = std::is_sorted(numbering.ghosts.begin(), numbering.ghosts.end());
    comm_.agree([&] {
      if (in_order) return void(place_ = tabulate<Local>(space_, std::ssize(numbering.ghosts), Itself{}));
      std::vector<Local> place(numbering.ghosts.size());
      for (const auto& [global, column] : numbering.ascending()) {
        place[static_cast<std::size_t>(column - numbering.own)] = static_cast<Local>(sorted.size());
        sorted.push_back(global);
      }
      place_ = copy_of(space_, place);
    });
    const std::vector<Index>& ghosts = in_order ? numbering.ghosts : sorted;
    const Partition partition(comm_, numbering.own);
    const Routes requests(comm_, partition, ghosts);
    std::vector<Local> asked(ghosts.size());
    for (const Link& to : requests.sends) {
      const auto first = ghosts.begin() + to.first;
      std::transform(
          first, first + to.count, asked.begin() + to.first,
          [base = partition.of(to.rank).first](Index row) { return static_cast<Local>(row - base); });
    }
    const std::vector<Local> wanted = requests.deliver(comm_, asked);
    comm_.agree([&] {
      wanted_ = copy_of(space_, wanted);
      halo_ = {space_, *transport_, requests.reversed()};
    });
  }

  /// Whether it never adds anything, on any rank.
  bool alone() const { return !transport_ && !models_ranks(space_); }
  Index count() const { return place_.size(); }

  /// Sends off the elements that other ranks need. After `receive`, ghost g is `arrived()[places()[g]]`. Both
  /// only enqueue.
  void send(const T* own) const {
    if (!transport_) return;
    pick(own, wanted_, halo_.outgoing());
    transport_->begin_halo(halo_.parcel());
  }

  void receive() const {
    if (transport_) transport_->end_halo(halo_.parcel());
  }

  const T* arrived() const { return halo_.ghosts(); }
  const Local* places() const { return place_.data(); }

  /// The vector with its ghosts.
  CONJURE_COLD Buffer<T> extended(const Buffer<T>& own) const {
    if (!transport_) return own;
    Buffer<T> all;
    comm_.agree([&] { all = with_room(own, own.size(), own.size() + count()); });
    send(own.data());
    receive();
    pick(arrived(), place_, all.data() + own.size());
    return all;
  }

  /// The same for a column of each row, or -1. Columns that are new to this rank join `columns`, as in the
  /// next.
  CONJURE_COLD Buffer<Local> extended(const Buffer<Local>& own, Numbering& columns) const {
    if (!transport_) return own;
    const auto known = copy_of(space_, columns.ghosts);
    const GlobalAt global{{columns.first, columns.own, known.data()}, own.data(), wanted_.data()};
    const auto local =
        localise(space_, exchange(halo_.routes(), tabulate<Index>(space_, wanted_.size(), global)), columns);
    const auto all = with_room(own, own.size(), own.size() + count());
    pick(local.data(), place_, all.data() + own.size());
    return all;
  }

  /// The matrix with the ghosts' rows below its own. It writes them into its arrays where those have room.
  CONJURE_COLD LooseRows<T> extended(const LooseRows<T>& own, Numbering& columns) const {
    if (!transport_) return own;
    const CsrData<T> arrived = exchange_rows(own, columns);
    LooseRows<T> all = with_rooms(own, count(), arrived.entries());
    all.rows += count();
    all.columns = columns.size();
    all.entries += arrived.entries();
    all.end += arrived.entries();
    all.longest = -1;
    check_shape(all.rows, all.columns);
    const auto before =
        offsets_of(space_, count(), WantedLength<T>{LooseRows<T>::of(arrived).view(), places()});
    run_plain(space_, Subwarps(count(), arrived.entries()),
              AppendRows<T>{{},
                            arrived.plain(),
                            places(),
                            before.data(),
                            own.rows,
                            own.end,
                            all.spans.data(),
                            {all.start.data(), all.column.data(), all.value.data()}});
    return all;
  }

  CONJURE_COLD CsrData<T> extended(const CsrData<T>& own, Numbering& columns) const {
    if (alone()) return own;
    if (!transport_)
      return {own.rows, own.columns, {{}, copy(own.start())}, copy(own.column), copy(own.value)};
    const LooseRows<T> all = extended(LooseRows<T>::of(own), columns);
    return {all.rows, all.columns, {{}, all.start}, all.column, all.value};
  }

 private:
  template <class U>
  void pick(const U* from, const Buffer<Local>& places, U* to) const {
    space_.for_each(places.size(), Tabulate<PickAt<U, Local>, U>{{from, places.data()}, to});
  }

  template <class U>
  Buffer<U> copy(const Buffer<U>& array) const {
    return copy_of(space_, array.data(), array.size());
  }

  /// The array itself if it has that size, or a larger one with its first elements.
  template <class U>
  CONJURE_COLD Buffer<U> with_room(const Buffer<U>& array, Index used, Index size) const {
    if (array.size() >= size) return array;
    const Buffer<U> larger(space_, size);
    space_.copy(larger.data(), array.data(), used * Index{sizeof(U)});
    return larger;
  }

  CONJURE_COLD LooseRows<T> with_rooms(LooseRows<T> a, Index rows, Index entries) const {
    a.column = with_room(a.column, a.end, a.end + entries);
    a.value = with_room(a.value, a.end, a.end + entries);
    if (!a.start.empty()) {
      a.start = with_room(a.start, a.rows + 1, a.rows + 1 + rows);
    } else if (!a.spans.empty()) {
      a.spans = with_room(a.spans, a.rows, a.rows + rows);
    }
    return a;
  }

  /// What arrives, with `spare` elements after it.
  template <class U>
  CONJURE_COLD Buffer<U> exchange(const Routes& routes, const Buffer<U>& outgoing, Index spare = 0) const {
    const auto incoming = filled<U>(space_, items_of(routes.receives) + spare, 0);
    deliver(*transport_, comm_, {routes, sizeof(U), outgoing.data(), incoming.data()});
    return incoming;
  }

  /// The ghosts' rows, in the order in which they arrive.
  CONJURE_COLD CsrData<T> exchange_rows(const LooseRows<T>& own, Numbering& columns) const {
    const WantedLength<T> length{own.view(), wanted_.data()};
    const auto sent_start = offsets_of(space_, wanted_.size(), length);
    const auto start = exchange(halo_.routes(), tabulate<Index>(space_, wanted_.size(), length), 1);
    space_.scan(start.data(), start.size());
    const auto in_entries = [&](std::vector<Link>& links, const Buffer<Index>& starts) {
      for (Index first = 0; Link & link : links) {
        const Index last = fetch(space_, starts.data() + link.first + link.count);
        link = {link.rank, first, last - first};
        first = last;
      }
    };
    Routes entries = halo_.routes();
    in_entries(entries.sends, sent_start);
    in_entries(entries.receives, start);
    const Buffer<Index> column(space_, items_of(entries.sends));
    const Buffer<T> value(space_, column.size());
    const auto known = copy_of(space_, columns.ghosts);
    run_plain(space_, Subwarps(wanted_.size(), column.size()),
              PackRows<T>{{},
                          own.view(),
                          wanted_.data(),
                          {columns.first, columns.own, known.data()},
                          sent_start.data(),
                          column.data(),
                          value.data()});
    const Buffer<T> values = exchange(entries, value);
    const Buffer<Local> local = localise(space_, exchange(entries, column), columns);
    return {count(), columns.size(), {{}, start}, local, values};
  }

  Space space_;
  AnyComm comm_;
  std::shared_ptr<Transport> transport_;
  Buffer<Local> place_;   // of each ghost, among what arrives
  Buffer<Local> wanted_;  // the own rows that other ranks read, by rank
  HaloArrays<T> halo_;
};

}  // namespace conjure::detail
