// Long arrays on their way between a group's ranks and its solver's space, in rounds. A rank has two slots of
// the window, which stay in its cache: it copies through one while the space copies through the other.
#pragma once

#include <algorithm>

#include "conjure/runtime/gathering/steps.hpp"
#include "conjure/space/memory/any_memory.hpp"

namespace conjure::detail {

/// Its calls are collective over the group. `space` and `all` are used on the solver rank alone.
template <class U>
class Funnel {
 public:
  Funnel(Gathering& group, const AnyMemory* space, void* window, Index window_bytes,
         const Gathering::Tally& items)
      : group_(group),
        space_(space),
        slots_(static_cast<U*>(window)),
        items_(items),
        room_(lesser(window_bytes / 2 / group.members(), slot_bytes) / Index{sizeof(U)}),
        rounds_(divide_up(std::ranges::max(items.counts), room_)) {}

  /// fill(to, first, count) writes this rank's items.
  template <class Fill>
  void in(U* all, const Fill& fill) {
    const Timed timed(group_.solvers().ledger(), {gather_line});
    for (Index round = 0; round < rounds_; ++round) {
      if (!group_.solves() && round >= 2) group_.await(0);
      if (const Index count = part(round, group_.member()); count > 0)
        fill(slot(round, group_.member()), round * room_, count);
      if (!group_.solves()) {
        group_.signal_solver();
        continue;
      }
      if (round > 0) finish();
      for_each_part(round, true,
                    [&](Index first, U* own, Index bytes) { space_->begin_upload(all + first, own, bytes); });
    }
    if (group_.solves() && rounds_ > 0) finish();
    for (Index left = lesser<Index>(rounds_, 2); !group_.solves() && left > 0; --left) group_.await(0);
  }

  void out(const U* all, U* own) {
    const Timed timed(group_.solvers().ledger(), {gather_line});
    const auto fetch = [&](Index round) {
      for_each_part(round, round >= 2,
                    [&](Index first, U* to, Index bytes) { space_->begin_download(to, all + first, bytes); });
    };
    if (group_.solves()) fetch(0);
    for (Index round = 0; round < rounds_; ++round) {
      group_.solves() ? finish() : group_.await(0);
      if (group_.solves()) fetch(round + 1);
      if (const Index count = part(round, group_.member()); count > 0)
        std::copy_n(slot(round, group_.member()), count, own + round * room_);
      if (!group_.solves()) group_.signal_solver();
    }
    if (group_.solves() && rounds_ > 0) for_each_part(rounds_, true, [](auto... /*nothing is left*/) {});
  }

 private:
  static constexpr Index slot_bytes = Index{2} << 20;

  U* slot(Index round, int member) const { return slots_ + (round % 2 * group_.members() + member) * room_; }

  Index part(Index round, int member) const {
    return std::clamp<Index>(items_.counts[static_cast<std::size_t>(member)] - round * room_, 0, room_);
  }

  /// On the solver rank, perhaps after a signal of each member's.
  template <class Copy>
  void for_each_part(Index round, bool awaits, const Copy& copy) const {
    Index first = round * room_;
    for (int member = 0; const Index count : items_.counts) {
      if (awaits && member > 0) group_.await(member);
      if (part(round, member) > 0) copy(first, slot(round, member), part(round, member) * Index{sizeof(U)});
      first += count;
      ++member;
    }
  }

  void finish() {
    space_->synchronize();
    group_.signal_members();
  }

  Gathering& group_;
  const AnyMemory* space_;
  U* slots_;
  const Gathering::Tally& items_;
  Index room_;
  Index rounds_;
};

}  // namespace conjure::detail
