// With the ghosts' rows or elements appended to a rank's own, every product of the set-up is local. They go
// from space to space, by the solver's transport.
#pragma once

#include <utility>

#include "conjure/matrix/distributed/halo.hpp"
#include "conjure/matrix/operators/relax.hpp"

namespace conjure::detail {

/// Lays the wanted rows end to end, with global columns.
template <class T>
struct PackRows : RowPass {
  LooseView<T> from;
  const Local* wanted;
  GlobalColumn global;
  const Index* start;
  Index* column;
  T* value;

  CONJURE_HD void row(const auto& subwarp, Index r) const {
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
  Index local_rows;
  Index local_end;
  Span* spans;
  SparseView<T> to;

  CONJURE_HD void row(const auto& subwarp, Index g) const {
    const Index from = arrived.start[place[g]];
    const Index length = arrived.length(place[g]);
    const Index first = local_end + before[g];
    subwarp.each(0, length, [&](Index n) {
      to.column[first + n] = arrived.column[from + n];
      to.value[first + n] = arrived.value[from + n];
    });
    if (subwarp.leads() && spans != nullptr) spans[local_rows + g] = Span::of(first, length);
    if (subwarp.leads() && to.start != nullptr) to.start[local_rows + g + 1] = first + length;
  }
};

/// A dry run for several ranks has no ghosts, but must make the copies that they would need.
template <class Space>
bool models_ranks(const Space& space) {
  const MemoryWatch* watch = space.ledger().activity().watch;
  return watch != nullptr && watch->among_ranks;
}

/// Whether a set-up must allow for other ranks.
template <class Space>
bool is_distributed(const Team<Space>& team) {
  return team.transport || models_ranks(team.space);
}

/// It borrows the halo. Its calls are collective, inside `agree`. On one rank alone they add nothing.
template <class T, class Space>
class GhostRows {
 public:
  /// For a matrix of the rank's own, whatever the others have.
  explicit GhostRows(const Space& space) : space_(space) {}
  explicit GhostRows(const HaloExchange<T, Space>& halo)
      : space_(halo.team().space), halo_(halo.alone() ? nullptr : &halo) {}

  /// Whether it leaves rows as they are, on all ranks.
  bool alone() const { return halo_ == nullptr && !models_ranks(space_); }
  Index count() const { return halo_ != nullptr ? halo_->ghosts() : 0; }

  /// The vector with its ghosts.
  CONJURE_COLD Buffer<T> extended(const Buffer<T>& local) const {
    if (halo_ == nullptr) return local;
    Buffer<T> all;
    halo_->team().comm.agree([&] { all = with_room(local, local.size(), local.size() + count()); });
    halo_->pack(Relax<T>{local.data(), nullptr});
    halo_->begin();
    halo_->end();
    put_in_place(halo_->arrived(), all.data() + local.size());
    return all;
  }

  /// The same for a column of each row, or -1. Columns that are new to this rank join `columns`, as in the
  /// next.
  CONJURE_COLD Buffer<Local> extended(const Buffer<Local>& local, Numbering& columns) const {
    if (halo_ == nullptr) return local;
    const auto known = copy_of(space_, columns.ghosts);
    const GlobalAt global{{columns.first, columns.owned, known.data()}, local.data(), plan().wanted.data()};
    const auto arrived = localise(
        space_, exchange(plan().routes, tabulate<Index>(space_, plan().wanted.size(), global)), columns);
    const auto all = with_room(local, local.size(), local.size() + count());
    put_in_place(arrived.data(), all.data() + local.size());
    return all;
  }

  /// The matrix with the ghosts' rows below. It writes them into its arrays where those have room, which rows
  /// with starts never do.
  CONJURE_COLD LooseRows<T> extended(const LooseRows<T>& local, Numbering& columns) const {
    if (alone() || (halo_ == nullptr && local.start.empty())) return local;
    if (halo_ == nullptr)
      return LooseRows<T>::of(
          {local.rows, local.columns, {{}, copy(local.start)}, copy(local.column), copy(local.value)});
    const CsrData<T> arrived = exchange_rows(local, columns);
    LooseRows<T> all = with_rooms(local, count(), arrived.entries());
    all.rows += count();
    all.columns = columns.size();
    all.entries += arrived.entries();
    all.end += arrived.entries();
    all.longest = -1;
    check_shape(all.rows, all.columns);
    const Local* place = plan().place.data();
    const auto before = offsets_of(space_, count(), RowLength<SparseView<T>>{arrived.plain(), place});
    const SparseView<T> to{all.start.data(), all.column.data(), all.value.data()};
    run_plain(space_, Subwarps(count(), arrived.entries()),
              AppendRows<T>{
                  {}, arrived.plain(), place, before.data(), local.rows, local.end, all.spans.data(), to});
    return all;
  }

 private:
  const HaloPlan& plan() const { return halo_->plan(); }

  template <class U>
  void put_in_place(const U* arrived, U* ghosts) const {
    space_.for_each(count(), Tabulate<PickAt<U, Local>, U>{{arrived, plan().place.data()}, ghosts});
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
    deliver(*halo_->team().transport, halo_->team().comm,
            {routes, sizeof(U), outgoing.data(), incoming.data()});
    return incoming;
  }

  /// The ghosts' rows, in the order in which they arrive.
  CONJURE_COLD CsrData<T> exchange_rows(const LooseRows<T>& local, Numbering& columns) const {
    const Buffer<Local>& wanted = plan().wanted;
    const auto sent_start = filled<Index>(space_, wanted.size() + 1, 0);
    using Length = RowLength<LooseView<T>>;
    space_.for_each(wanted.size(), Tabulate<Length, Index>{{local.view(), wanted.data()}, sent_start.data()});
    const auto start = exchange(plan().routes, sent_start, 1);
    Routes entries = plan().routes;
    for (const auto& [links, starts] :
         {std::pair(&entries.sends, sent_start), std::pair(&entries.receives, start)}) {
      space_.scan(starts.data(), starts.size());
      for (Index first = 0; Link & link : *links) {
        const Index last = fetch(space_, starts.data() + link.first + link.count);
        link = {link.rank, first, last - first};
        first = last;
      }
    }
    const Buffer<Index> column(space_, items_of(entries.sends));
    const Buffer<T> value(space_, column.size());
    const auto known = copy_of(space_, columns.ghosts);
    const GlobalColumn global{columns.first, columns.owned, known.data()};
    run_plain(
        space_, Subwarps(wanted.size(), column.size()),
        PackRows<T>{{}, local.view(), wanted.data(), global, sent_start.data(), column.data(), value.data()});
    const Buffer<T> values = exchange(entries, value);
    const Buffer<Local> local_columns = localise(space_, exchange(entries, column), columns);
    return {count(), columns.size(), {{}, start}, local_columns, values};
  }

  Space space_;
  const HaloExchange<T, Space>* halo_ = nullptr;
};

}  // namespace conjure::detail
