// A level's rows on one rank refer to its own unknowns, and after them to *ghosts* that other ranks own. With
// the ghosts' rows or elements appended, every product of the set-up and the cycle is local.
#pragma once

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "conjure/comm/team.hpp"
#include "conjure/matrix/algebra/sparse_rows.hpp"

namespace conjure::detail {

/// What the columns of a rank's rows stand for.
struct Numbering {
  Index first = 0;
  Index own = 0;
  std::vector<Index> ghosts{};  // global numbers, in any order

  Index size() const { return own + std::ssize(ghosts); }
  Index global(Index column) const {
    return column < own ? first + column : ghosts[static_cast<std::size_t>(column - own)];
  }

  /// Whether the ghosts come node by node, and each node whole.
  bool has_whole_ghosts(Index block_size) const {
    for (Index column = own; column < size(); ++column) {
      const Index within = column % block_size;
      if (global(column) != global(column - within) / block_size * block_size + within) return false;
    }
    return size() % block_size == 0;
  }
};

template <class T>
struct Extended {
  const T* own;
  Index own_count;
  const T* arrived;
  const Local* place;

  CONJURE_HD T operator()(Index i) const { return i < own_count ? own[i] : arrived[place[i - own_count]]; }
};

template <class T>
struct CopyWantedRow {
  SparseView<T> from;
  const Local* wanted;
  SparseView<T> to;

  CONJURE_HD Index length(Index r) const { return from.length(wanted[r]); }

  CONJURE_HD void operator()(Index r) const {
    for (Index n = 0; n < length(r); ++n) {
      to.column[to.start[r] + n] = from.column[from.start[wanted[r]] + n];
      to.value[to.start[r] + n] = from.value[from.start[wanted[r]] + n];
    }
  }
};

template <class T>
struct WantedLength : CopyWantedRow<T> {
  CONJURE_HD Index operator()(Index r) const { return this->length(r); }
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
  /// Collective, inside `agree`, like all that follows but `extend`.
  CONJURE_COLD Ghosts(const Team<Space>& team, const Numbering& numbering)
      : space_(team.space), comm_(team.comm), own_(numbering.own) {
    if (models_ranks(space_)) extended_ = {space_, numbering.size()};
    if (comm_.size() == 1) return;
    std::vector<Index> sorted = numbering.ghosts;
    std::sort(sorted.begin(), sorted.end());
    for (const Index ghost : numbering.ghosts)
      place_.push_back(
          static_cast<Local>(std::lower_bound(sorted.begin(), sorted.end(), ghost) - sorted.begin()));
    meet();
    const Routes requests(comm_, Partition(comm_, own_), sorted);
    routes_ = requests.reversed();
    std::vector<Local> wanted;
    for (const Index row : requests.deliver(comm_, sorted))
      wanted.push_back(static_cast<Local>(row - numbering.first));
    wanted_ = copy_of(space_, wanted);
    place_in_space_ = copy_of(space_, place_);
    extended_ = {space_, numbering.size()};
    meet();
    transport_ = team.open({routes_, sizeof(T)});
  }

  /// Whether it never adds anything, on any rank.
  bool alone() const { return !transport_ && !models_ranks(space_); }

  /// The vector with its ghosts, until the next call. It only enqueues.
  const T* extend(const T* own) const {
    if (!transport_) return own;
    space_.for_each(wanted_.size(), Tabulate<PickAt<T, Local>, T>{{own, wanted_.data()},
                                                                  static_cast<T*>(transport_->outgoing())});
    transport_->begin_halo();
    transport_->end_halo();
    const Extended<T> all{own, own_, static_cast<const T*>(transport_->ghosts()), place_in_space_.data()};
    space_.for_each(extended_.size(), Tabulate<Extended<T>, T>{all, extended_.data()});
    return extended_.data();
  }

  /// The same, to keep.
  CONJURE_COLD Buffer<T> extended(const Buffer<T>& own) const {
    if (!transport_) return own;
    meet();
    return copy_of(space_, extend(own.data()), extended_.size());
  }

  /// The matrix with the ghosts' rows below its own. Columns that are new to this rank join `columns`.
  CONJURE_COLD CsrData<T> extended(const CsrData<T>& own, Numbering& columns) const {
    if (models_ranks(space_))
      return {own.rows,
              own.columns,
              {{}, joined(own.start(), {})},
              joined(own.column, {}),
              joined(own.value, {})};
    if (!transport_) return own;
    const Parcel arrived = exchange(pack(own, columns));
    std::unordered_map<Index, Index> known;
    for (Index column = columns.own; column < columns.size(); ++column)
      known[columns.global(column)] = column;
    const auto local = [&](Index global) {
      if (global >= columns.first && global < columns.first + columns.own) return global - columns.first;
      const auto [at, is_new] = known.try_emplace(global, columns.size());
      if (is_new) columns.ghosts.push_back(global);
      return at->second;
    };
    std::vector<Index> ends;
    std::vector<Local> column;
    std::vector<T> value;
    for (const Local row : place_) {
      const auto r = static_cast<std::size_t>(row);
      for (auto k = static_cast<std::size_t>(arrived.start[r]); std::cmp_less(k, arrived.start[r + 1]); ++k) {
        column.push_back(static_cast<Local>(local(arrived.column[k])));
        value.push_back(arrived.value[k]);
      }
      ends.push_back(own.entries() + std::ssize(column));
    }
    check_shape(own.rows + std::ssize(ends), columns.size());
    return {own.rows + std::ssize(ends),
            columns.size(),
            {{}, joined(own.start(), ends)},
            joined(own.column, column),
            joined(own.value, value)};
  }

 private:
  /// Rows on the host, with global columns.
  struct Parcel {
    std::vector<Index> start;
    std::vector<Index> column;
    std::vector<T> value;
  };

  void meet() const {
    comm_.agree([] {});
  }

  CONJURE_COLD Parcel pack(const CsrData<T>& own, const Numbering& columns) const {
    CopyWantedRow<T> copy{own.plain(), wanted_.data(), {}};
    const auto rows = rows_from<T>(space_, offsets_of(space_, wanted_.size(), WantedLength<T>{copy}), 0);
    copy.to = rows.plain();
    space_.for_each(rows.rows, copy);
    Parcel parcel{fetch(space_, rows.start().data(), rows.start().size()),
                  {},
                  fetch(space_, rows.value.data(), rows.entries())};
    for (const Local column : fetch(space_, rows.column.data(), rows.entries()))
      parcel.column.push_back(columns.global(column));
    return parcel;
  }

  CONJURE_COLD Parcel exchange(const Parcel& sent) const {
    std::vector<Index> lengths(sent.start.size());
    std::adjacent_difference(sent.start.begin() + 1, sent.start.end(), lengths.begin());
    Parcel arrived{routes_.deliver(comm_, lengths), {}, {}};
    arrived.start.push_back(0);
    std::exclusive_scan(arrived.start.begin(), arrived.start.end(), arrived.start.begin(), Index{0});
    const auto in_entries = [](std::vector<Link>& links, const std::vector<Index>& start) {
      for (Link& link : links) {
        const Index* own = start.data() + link.first;
        link = {link.rank, own[0], own[link.count] - own[0]};
      }
    };
    Routes entries = routes_;
    in_entries(entries.sends, sent.start);
    in_entries(entries.receives, arrived.start);
    arrived.column = entries.deliver(comm_, sent.column);
    arrived.value = entries.deliver(comm_, sent.value);
    return arrived;
  }

  template <class U>
  CONJURE_COLD Buffer<U> joined(const Buffer<U>& first, const std::vector<U>& rest) const {
    Buffer<U> all(space_, first.size() + std::ssize(rest));
    copy_in(space_, all.data(), first.data(), first.size());
    copy_in(space_, all.data() + first.size(), rest.data(), std::ssize(rest));
    return all;
  }

  Space space_;
  AnyComm comm_;
  Index own_;
  Routes routes_;
  std::vector<Local> place_;  // of each ghost, among what arrives
  Buffer<Local> place_in_space_;
  Buffer<Local> wanted_;  // the own rows that other ranks read, by rank
  Buffer<T> extended_;
  std::shared_ptr<Transport> transport_;
};

struct NoteUsed {
  const Local* column;
  unsigned* used;

  CONJURE_HD void operator()(Index k) const {
    if (peek(used + column[k]) == 0) atomic_or(used + column[k], 1);
  }
};

/// The columns of `a` without the ghosts that no entry has, which leave `columns`.
template <class T, class Space>
CONJURE_COLD Buffer<Local> drop_idle_ghosts(const Space& space, const CsrData<T>& a, Numbering& columns) {
  if (columns.ghosts.empty()) return a.column;
  const auto used = filled<unsigned>(space, columns.size(), 0);
  space.for_each(a.entries(), NoteUsed{a.column.data(), used.data()});
  std::vector<Local> number(static_cast<std::size_t>(columns.own));
  std::iota(number.begin(), number.end(), 0);
  const std::vector<Index> all = std::exchange(columns.ghosts, {});
  for (std::size_t g = 0; const unsigned is_used : fetch(space, used.data() + columns.own, std::ssize(all))) {
    number.push_back(static_cast<Local>(columns.size()));
    if (is_used != 0) columns.ghosts.push_back(all[g]);
    ++g;
  }
  return tabulate<Local>(space, a.entries(),
                         PickAt<Local, Local>{copy_of(space, number).data(), a.column.data()});
}

}  // namespace conjure::detail
