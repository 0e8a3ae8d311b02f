// Finds out whether many items are copies of a few, so that a small table and a byte or two for each can
// stand for them. Items are compared in full: the hash only says where to look.
#pragma once

#include <optional>

#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

/// Each item's class, in one byte where that is enough.
struct ClassIndex {
  const std::uint8_t* narrow = nullptr;
  const std::uint16_t* wide = nullptr;

  CONJURE_HD unsigned operator()(Index i) const {
    if (narrow != nullptr) return load_constant(narrow + i);
    return wide != nullptr ? load_constant(wide + i) : 0U;
  }

  /// The first item after `first` of another class, or `last`.
  Index end_of_run(Index first, Index last) const {
    const auto search = [&](const auto* classes) {
      Index i = first + 1;
      while (i + 8 <= last && memcmp(classes + i - 1, classes + i, 8 * sizeof *classes) == 0) i += 8;
      while (i < last && classes[i] == classes[first]) ++i;
      return i;
    };
    if (narrow != nullptr) return search(narrow);
    return wide != nullptr ? search(wide) : last;
  }
};

struct Classes {
  static constexpr int limit = 65'536;

  Buffer<Index> members;  // one item of each class
  Buffer<std::uint8_t> narrow;
  Buffer<std::uint16_t> wide;  // both are empty when there is one class

  Index count() const { return members.size(); }
  Index bytes() const { return narrow.bytes() + wide.bytes(); }
  ClassIndex index() const { return {narrow.data(), wide.data()}; }
};

template <class Items>
struct FindClasses {
  static constexpr bool walks_rows = WalksRows<Items>;
  static constexpr int per_thread = 16;
  Items items;
  Index size;
  Index lanes;
  int limit;
  Index mask;
  Index* slots;  // the item that claimed the slot, or -1
  int* class_of_slot;
  Index* members;
  int* count;
  int* slot_of_item;

  CONJURE_HD void operator()(Index thread) const {
    Index item = thread / lanes * lanes * per_thread + thread % lanes;
    Index slot = 0;
    Index member = -1;
    for (int m = 0; m < per_thread && item < size; ++m, item += lanes) {
      // Most items are like the one before, which saves hashing them.
      if (member < 0 || !items.same(item, member)) member = place(item, slot);
      if (member < 0) return;
      slot_of_item[item] = static_cast<int>(slot);
    }
  }

  /// Finds the item's slot and returns the member there; -1 once there are too many classes.
  CONJURE_HD Index place(Index item, Index& slot) const {
    if (atomic_read(count) > limit) return -1;
    for (slot = static_cast<Index>(items.hash(item) >> 1U) & mask;; slot = (slot + 1) & mask) {
      Index member = peek(slots + slot);
      if (member < 0) member = atomic_replace(slots + slot, -1, item);
      if (member < 0) {
        const int number = atomic_add(count, 1);
        if (number >= limit) return -1;
        class_of_slot[slot] = number;
        members[number] = item;
        return item;
      }
      if (items.same(item, member)) return member;
      if (atomic_read(count) > limit) return -1;
    }
  }
};

struct ClassOfItem {
  const int* slot_of_item;
  const int* class_of_slot;

  CONJURE_HD int operator()(Index i) const { return class_of_slot[slot_of_item[i]]; }
};

/// Sorts items into at most `limit` classes of equal ones, or gives up early. `Items` has hash(i) and same(i,
/// j). The numbering of the classes may differ between runs; what they stand for does not.
template <class Space, class Items>
CONJURE_COLD std::optional<Classes> classify(const Space& space, Index size, const Items& items,
                                             Index limit) {
  limit = lesser<Index>(limit, Classes::limit);
  Index slot_count = 64;
  while (slot_count < 4 * limit) slot_count *= 2;
  const auto slots = filled<Index>(space, slot_count + limit, 0xff);
  const Buffer<int> numbers(space, slot_count + size);
  Index* members = slots.data() + slot_count;
  int* slot_of_item = numbers.data() + slot_count;
  int* count = static_cast<int*>(space.mailbox());
  space.fill_bytes(count, 0, sizeof(int));

  using Find = FindClasses<Items>;
  space.for_each(divide_up(size, Index{Space::lanes} * Find::per_thread) * Space::lanes,
                 Find{items, size, Space::lanes, static_cast<int>(limit), slot_count - 1, slots.data(),
                      numbers.data(), members, count, slot_of_item});
  const int found = fetch(space, count);
  if (found > limit) return std::nullopt;

  Classes classes{copy_of(space, members, found), {}, {}};
  const ClassOfItem class_of{slot_of_item, numbers.data()};
  if (found > 256) {
    classes.wide = tabulate<std::uint16_t>(space, size, class_of);
  } else if (found > 1) {
    classes.narrow = tabulate<std::uint8_t>(space, size, class_of);
  }
  return classes;
}

}  // namespace conjure::detail
