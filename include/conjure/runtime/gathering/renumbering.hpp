#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "conjure/comm/partition.hpp"
#include "conjure/runtime/gathering/placement.hpp"

namespace conjure::detail {

/// Solver ranks need consecutive rows. Where a launcher deals out ranks so that a group's are not, they are
/// renumbered.
class Renumbering {
 public:
  Renumbering(const Partition& partition, const std::vector<RankPlace>& places)
      : partition_(partition), shift_(places.size()) {
    std::vector<int> ranks(places.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    const auto solver = [&](int rank) { return places[static_cast<std::size_t>(rank)].solver; };
    std::stable_sort(ranks.begin(), ranks.end(), [&](int a, int b) { return solver(a) < solver(b); });
    Index first = 0;
    for (const int rank : ranks) {
      shift_[static_cast<std::size_t>(rank)] = first - partition.of(rank).first;
      moves_ = moves_ || first != partition.of(rank).first;
      moved_.push_back({first, partition.of(rank).first});
      first += partition.of(rank).count;
    }
  }

  Index operator()(Index row) const {
    return moves_ ? row + shift_[static_cast<std::size_t>(partition_.owner(row))] : row;
  }

  /// The way back.
  RowNames names() const {
    if (!moves_) return {};
    return {[moved = std::make_shared<const std::vector<Moved>>(moved_)](Index row) {
      const Moved& share = *std::prev(std::partition_point(
          moved->begin(), moved->end(), [&](const Moved& each) { return each.to <= row; }));
      return share.from + row - share.to;
    }};
  }

 private:
  /// A rank's first row.
  struct Moved {
    Index to;
    Index from;
  };

  Partition partition_;
  std::vector<Index> shift_;
  std::vector<Moved> moved_;  // in the new order
  bool moves_ = false;
};

}  // namespace conjure::detail
