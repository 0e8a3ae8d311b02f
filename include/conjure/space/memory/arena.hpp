// Memory for work that allocates and frees many arrays in a row. A fresh array takes about as long as a pass
// over it, in a GPU's driver or a CPU's page faults. So while the arena is open, arrays are cut from blocks,
// and what is freed serves the next. A block goes back when it is empty and the arena is closed, or when it
// would only add to the peak.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// All work on its arrays must be ordered, since one may take the place of another that is still in use.
class Arena : Immovable {
 public:
  /// `get` returns null if there is no such memory.
  Arena(std::function<void*(Index)> get, std::function<void(void*)> put)
      : get_(std::move(get)), put_(std::move(put)) {}

  bool is_open() const { return opened_ > 0; }
  void open() { ++opened_; }

  void close() {
    const std::scoped_lock lock(mutex_);
    if (--opened_ == 0) release_empty(0);
  }

  /// Null if there is no room.
  CONJURE_COLD void* take(Index bytes) {
    const std::scoped_lock lock(mutex_);
    const Index size = rounded(bytes);
    auto [best, gap] = best_gap(size, greater(2 * least_block(), most_ratio * size));
    if (best == nullptr && grow(size)) return cut(blocks_.back(), blocks_.back().gaps.begin(), size);
    if (best == nullptr) std::tie(best, gap) = best_gap(size, std::numeric_limits<Index>::max());
    return best != nullptr ? cut(*best, gap, size) : nullptr;
  }

  CONJURE_COLD void give_back(void* memory, Index bytes) {
    const std::scoped_lock lock(mutex_);
    const std::less<> before;
    Block& block = *std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& each) {
      return !before(memory, each.memory) && before(memory, each.memory + each.size);
    });
    auto gap = block.gaps.emplace(static_cast<char*>(memory) - block.memory, rounded(bytes)).first;
    const auto join_next = [&](Gaps::iterator lower) {
      const auto next = std::next(lower);
      if (next == block.gaps.end() || lower->first + lower->second != next->first) return;
      lower->second += next->second;
      block.gaps.erase(next);
    };
    join_next(gap);
    if (gap != block.gaps.begin()) join_next(std::prev(gap));
    if (!is_open()) release_empty(0);
  }

 private:
  static constexpr Index largest_shared = Index{64} << 20;
  static constexpr Index most_ratio = 16;
  using Gaps = std::map<Index, Index>;  // the length at each offset

  struct Block {
    char* memory;
    Index size;
    Gaps gaps;

    bool empty() const { return !gaps.empty() && gaps.begin()->second == size; }
  };

  static Index rounded(Index bytes) { return divide_up(bytes, 512) * 512; }

  /// The more there is, the less a little waste counts.
  Index least_block() const {
    Index all = 0;
    for (const Block& block : blocks_) all += block.size;
    return std::clamp(rounded(all / 32), Index{2} << 20, largest_shared);
  }

  /// Among the blocks up to the `largest` that the array may hold on to.
  std::pair<Block*, Gaps::iterator> best_gap(Index size, Index largest) {
    std::pair<Block*, Gaps::iterator> best;
    for (Block& block : blocks_) {
      for (auto gap = block.gaps.begin(); block.size <= largest && gap != block.gaps.end(); ++gap) {
        if (gap->second >= size && (best.first == nullptr || gap->second < best.second->second))
          best = {&block, gap};
      }
    }
    return best;
  }

  static void* cut(Block& block, Gaps::iterator gap, Index size) {
    const auto [at, length] = *gap;
    block.gaps.erase(gap);
    if (length > size) block.gaps[at + size] = length - size;
    return block.memory + at;
  }

  bool grow(Index size) {
    if (size > largest_shared) release_empty(largest_shared);
    Index wanted = greater(size, std::clamp(6 * size, least_block(), largest_shared));
    void* memory = get_(wanted);
    if (memory == nullptr) {
      release_empty(0);
      wanted = size;
      memory = get_(wanted);
    }
    if (memory != nullptr) blocks_.push_back({static_cast<char*>(memory), wanted, {{0, wanted}}});
    return memory != nullptr;
  }

  void release_empty(Index above) {
    blocks_.remove_if([&](const Block& block) {
      const bool goes = block.empty() && block.size > above;
      if (goes) put_(block.memory);
      return goes;
    });
  }

  std::function<void*(Index)> get_;
  std::function<void(void*)> put_;
  std::list<Block> blocks_;
  std::atomic<int> opened_ = 0;
  std::mutex mutex_;  // an array may be dropped on any thread
};

/// Keeps the space's arena open, if it has one, for as long as the result lives.
template <class Space>
std::shared_ptr<void> open_arena([[maybe_unused]] const Space& space) {
  if constexpr (requires { space.arena(); }) {
    space.arena().open();
    return {nullptr, [space](void* /*nothing*/) { space.arena().close(); }};
  } else {
    return {};
  }
}

}  // namespace conjure::detail
