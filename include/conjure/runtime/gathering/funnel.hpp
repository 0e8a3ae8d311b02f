// The one way between a group's ranks and its solver's space, inside a step of `Gathering`. Each rank has its
// own part of a window of shared memory. Long arrays pass through two slots there, which stay in its cache:
// it copies through one while the space copies through the other.
//
//             in the step's own part    on the solver rank, as it leads    on the others, before the step
//             ends
//   inwards   post                      drain                              feed
//   outwards                            pour                               collect
#pragma once

#include <functional>
#include <vector>

#include "conjure/runtime/gathering/steps.hpp"
#include "conjure/space/memory/any_memory.hpp"

namespace conjure::detail {

inline constexpr Index funnel_slot_bytes = Index{2} << 20;

/// A rank's part of the window. While the ranks stay, only its first two slots are used.
struct Region {
  char* data;
  Index bytes;
};

/// For `arrays` arrays at once, which in the space lie one after the other.
template <class U>
class Funnel {
 public:
  /// Copies `count` of this rank's items of an array, from `first` on, to or from a slot.
  using Copy = std::function<void(Index array, Index first, Index count, U* slot)>;

  /// Unless the ranks `stay` for the rounds, all must fit into their regions, and then takes one.
  Funnel(Gathering& group, const AnyMemory* space, const std::vector<Region>& regions,
         const Gathering::Tally& items, Index arrays, bool stay = true)
      : group_(group), space_(space), arrays_(arrays), total_(items.total) {
    for (Index first = 0; const Region& region : regions) {
      const Index count = items.counts[shares_.size()];
      const Index each = greater<Index>(arrays, 1) * Index{sizeof(U)};
      const bool whole = !stay || count * each <= lesser(region.bytes, funnel_slot_bytes);
      const Index room =
          whole ? greater<Index>(count, 1) : lesser(region.bytes / 2, funnel_slot_bytes) / each;
      shares_.push_back({reinterpret_cast<U*>(region.data), first, count, room});
      rounds_ = greater(rounds_, arrays > 0 ? divide_up(count, room) : 0);
      first += count;
    }
  }

  void post(const Copy& fill) const { copy(0, group_.member(), fill); }

  void drain(U* all, const Copy& fill) const {
    const Timed timed(*space_, {gather_line});
    for (Index round = 0; round < rounds_; ++round) {
      if (round > 0) copy(round, 0, fill);
      if (round > 0) space_->synchronize();
      if (round + 1 < rounds_) group_.signal_members();
      for_each_part(round, round > 0,
                    [&](Index at, U* slot, Index bytes) { space_->begin_upload(all + at, slot, bytes); });
    }
    space_->synchronize();
  }

  void feed(const Copy& fill) const {
    for (Index round = 1; round < rounds_ && group_.await_solver(); ++round) {
      copy(round, group_.member(), fill);
      group_.signal_solver();
    }
  }

  void pour(const U* all, const Copy& take) const {
    const Timed timed(*space_, {gather_line});
    const auto fetch = [&](Index round) {
      for_each_part(round, round >= 2,
                    [&](Index at, U* slot, Index bytes) { space_->begin_download(slot, all + at, bytes); });
    };
    fetch(0);
    for (Index round = 0; round < rounds_; ++round) {
      space_->synchronize();
      group_.signal_members();
      if (round + 1 < rounds_) fetch(round + 1);
      copy(round, 0, take);
    }
  }

  /// It takes nothing if the solver rank has not poured.
  void collect(const Copy& take) const {
    for (Index round = 0; round < rounds_ && group_.await_solver(); ++round) {
      copy(round, group_.member(), take);
      if (round + 2 < rounds_) group_.signal_solver();
    }
  }

 private:
  struct Share {
    U* slots;
    Index first;  // among the group's items
    Index count;
    Index room;  // of a slot, for each array
  };

  void copy(Index round, int member, const Copy& with) const {
    const Share& share = shares_[static_cast<std::size_t>(member)];
    const Index count = lesser(share.count - round * share.room, share.room);
    for (Index array = 0; array < arrays_ && count > 0; ++array)
      with(array, round * share.room, count, share.slots + (round % 2 * arrays_ + array) * share.room);
  }

  /// On the solver rank, perhaps after a signal of each member's.
  void for_each_part(Index round, bool awaits,
                     const std::function<void(Index at, U* slot, Index bytes)>& move) const {
    for (int member = 0; const Share& share : shares_) {
      if (awaits && member > 0) group_.await(member);
      copy(round, member++, [&](Index array, Index first, Index count, U* slot) {
        move(array * total_ + share.first + first, slot, count * Index{sizeof(U)});
      });
    }
  }

  Gathering& group_;
  const AnyMemory* space_;  // null on the ranks that do not solve
  Index arrays_;
  Index total_;
  std::vector<Share> shares_;
  Index rounds_ = 0;
};

}  // namespace conjure::detail
