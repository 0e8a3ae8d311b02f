// A level's rows on one rank refer to its own unknowns, and after them to *ghosts* that other ranks own. The
// host keeps the list of the ghosts; the entries stay in the space.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "conjure/matrix/algebra/sparse_rows.hpp"

namespace conjure::detail {

/// What the columns of a rank's rows stand for.
struct Numbering {
  Index first = 0;
  Index own = 0;
  std::vector<Index> ghosts{};  // global numbers, in a few ascending runs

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

  /// Each ghost's global number and column, in the order of the former.
  CONJURE_COLD std::vector<std::pair<Index, Index>> ascending() const {
    std::vector<std::pair<Index, Index>> all;
    all.reserve(ghosts.size());
    for (const Index ghost : ghosts) all.emplace_back(ghost, own + std::ssize(all));
    for (auto end = std::is_sorted_until(all.begin(), all.end()); end != all.end();) {
      const auto middle = std::exchange(end, std::is_sorted_until(end, all.end()));
      std::inplace_merge(all.begin(), middle, end);
    }
    return all;
  }
};

/// `Numbering::global`, for a kernel. -1 stays.
struct GlobalColumn {
  Index first;
  Index own;
  const Index* ghosts;

  CONJURE_HD Index operator()(Index column) const {
    return column < 0 ? -1 : column < own ? first + column : ghosts[column - own];
  }
};

/// One more than the global number of another rank's column, or else 0.
struct KeyOfForeign {
  const Index* global;
  Index first;
  Index own;
  std::uint64_t* key;
  std::uint32_t* item;

  CONJURE_HD void operator()(Index k) const {
    const Index column = global[k];
    key[k] = column >= first && column < first + own ? 0 : static_cast<std::uint64_t>(column + 1);
    item[k] = static_cast<std::uint32_t>(k);
  }
};

struct IsFirstOfKey {
  const std::uint64_t* key;
  CONJURE_HD bool operator()(Index k) const { return key[k] != (k > 0 ? key[k - 1] : 0); }
};

/// After the sort: lists the foreign columns, or, once they have their local numbers, gives each item its
/// own.
struct NumberItems : KeyOfForeign {
  const Index* before;  // the distinct keys before each
  Index* foreign;
  Local* local = nullptr;

  CONJURE_HD void operator()(Index k) const {
    const Index place = before[k + 1] - 1;
    if (local == nullptr) {
      if (place == before[k]) foreign[place] = static_cast<Index>(key[k]) - 1;
    } else {
      const Index column = global[item[k]];
      local[item[k]] = static_cast<Local>(key[k] != 0 ? foreign[place] : column < 0 ? -1 : column - first);
    }
  }
};

/// The columns that have these global numbers, of which -1 stays. Those that are new to this rank join
/// `columns`.
template <class Space>
CONJURE_COLD Buffer<Local> localise(const Space& space, const Buffer<Index>& global, Numbering& columns) {
  constexpr int key_bits = 50;  // for half a million ranks that are full
  const Index n = global.size();
  if (n == 0) return {};
  if (n > max_local_size)
    fail("a level of multigrid needs ", n, " entries of other ranks on one; the limit is ", max_local_size);
  const Buffer<std::uint64_t> keys(space, n);
  const Buffer<std::uint32_t> items(space, n);
  const KeyOfForeign keyed{global.data(), columns.first, columns.own, keys.data(), items.data()};
  space.for_each(n, keyed);
  space.sort(keys.data(), items.data(), n, key_bits);
  const auto before = offsets_of(space, n, IsFirstOfKey{keys.data()});
  const Buffer<Index> foreign(space, last_of(space, before));
  space.for_each(n, NumberItems{keyed, before.data(), foreign.data()});

  std::vector<Index> numbers = fetch(space, foreign.data(), foreign.size());
  const auto known = columns.ascending();
  for (auto next = known.begin(); Index & number : numbers) {
    while (next != known.end() && next->first < number) ++next;
    const bool is_new = next == known.end() || next->first != number;
    if (is_new) columns.ghosts.push_back(number);
    number = is_new ? columns.size() - 1 : next->second;
  }
  check_shape(columns.own, columns.size());
  copy_in(space, foreign.data(), numbers.data(), foreign.size());
  const Buffer<Local> local(space, n);
  space.for_each(n, NumberItems{keyed, before.data(), foreign.data(), local.data()});
  return local;
}

/// Marks the ghosts that a row has, or gives them their new columns. They lie at its end.
struct VisitGhosts {
  const Index* start;
  Local* column;
  Index own;
  unsigned* of_ghost;
  bool renumbers;

  CONJURE_HD void operator()(Index i) const {
    for (Index k = start[i + 1] - 1; k >= start[i] && column[k] >= own; --k) {
      unsigned* mark = of_ghost + (column[k] - own);
      if (renumbers) column[k] = static_cast<Local>(*mark);
      if (!renumbers) poke(mark, 1);
    }
  }
};

/// Takes the ghosts that no entry has out of `columns`, and out of the sorted rows of `a`.
template <class T, class Space>
CONJURE_COLD void drop_idle_ghosts(const Space& space, CsrData<T>& a, Numbering& columns) {
  if (!columns.ghosts.empty()) {
    const auto marks = filled<unsigned>(space, std::ssize(columns.ghosts), 0);
    space.for_each(a.rows, VisitGhosts{a.start().data(), a.column.data(), columns.own, marks.data(), false});
    std::vector<unsigned> numbers = fetch(space, marks.data(), marks.size());
    const std::vector<Index> all = std::exchange(columns.ghosts, {});
    for (std::size_t g = 0; g < all.size(); ++g) {
      if (std::exchange(numbers[g], static_cast<unsigned>(columns.size())) != 0)
        columns.ghosts.push_back(all[g]);
    }
    copy_in(space, marks.data(), numbers.data(), marks.size());
    space.for_each(a.rows, VisitGhosts{a.start().data(), a.column.data(), columns.own, marks.data(), true});
  }
  a.columns = columns.size();
}

}  // namespace conjure::detail
