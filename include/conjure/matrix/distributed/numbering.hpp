// A level's rows on one rank refer to its own unknowns, and after them to *ghosts* that other ranks own. The
// host keeps the list of the ghosts; the entries stay in the space.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "conjure/matrix/algebra/loose_rows.hpp"

namespace conjure::detail {

/// What the columns of a rank's rows stand for.
struct Numbering {
  Index first = 0;
  Index owned = 0;
  std::vector<Index> ghosts{};  // global numbers, in a few ascending runs

  Index size() const { return owned + std::ssize(ghosts); }
  Index global(Index column) const {
    return column < owned ? first + column : ghosts[static_cast<std::size_t>(column - owned)];
  }

  /// Whether the ghosts come node by node, and each node whole.
  bool has_whole_ghosts(Index block_size) const {
    for (Index column = owned; column < size(); ++column) {
      const Index within = column % block_size;
      if (global(column) != global(column - within) / block_size * block_size + within) return false;
    }
    return size() % block_size == 0;
  }

  /// Each ghost's global number and column, in the order of the former.
  CONJURE_COLD std::vector<std::pair<Index, Index>> ascending() const {
    std::vector<std::pair<Index, Index>> all;
    all.reserve(ghosts.size());
    for (const Index ghost : ghosts) all.emplace_back(ghost, owned + std::ssize(all));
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
  Index owned;
  const Index* ghosts;

  CONJURE_HD Index operator()(Index column) const {
    return column < 0 ? -1 : column < owned ? first + column : ghosts[column - owned];
  }
};

/// Of a column for each item, or for each listed one.
struct GlobalAt {
  GlobalColumn global;
  const Local* column;
  const Local* listed = nullptr;
  CONJURE_HD Index operator()(Index k) const { return global(column[listed != nullptr ? listed[k] : k]); }
};

/// One more than the global number of another rank's column, or else 0.
struct KeyOfForeign {
  const Index* global;
  Index first;
  Index owned;
  std::uint64_t* key;
  std::uint32_t* item;

  CONJURE_HD void operator()(Index k) const {
    const Index column = global[k];
    key[k] = column >= first && column < first + owned ? 0 : static_cast<std::uint64_t>(column + 1);
    item[k] = static_cast<std::uint32_t>(k);
  }
};

struct IsFirstOfKey {
  const std::uint64_t* key;
  CONJURE_HD bool operator()(Index k) const { return key[k] != (k > 0 ? key[k - 1] : 0); }
};

/// After the sort, lists the foreign columns.
struct ListForeign : KeyOfForeign {
  const Index* before;  // the distinct keys before each
  Index* foreign;

  CONJURE_HD void operator()(Index k) const {
    if (before[k + 1] > before[k]) foreign[before[k]] = static_cast<Index>(key[k]) - 1;
  }
};

/// Once `foreign` has their local numbers, gives each item its column.
struct NumberItems : ListForeign {
  Local* local;

  CONJURE_HD void operator()(Index k) const {
    const Index column = global[item[k]];
    local[item[k]] = static_cast<Local>(key[k] != 0  ? foreign[before[k + 1] - 1]
                                        : column < 0 ? -1
                                                     : column - first);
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
  const KeyOfForeign keyed{global.data(), columns.first, columns.owned, keys.data(), items.data()};
  space.for_each(n, keyed);
  space.sort(keys.data(), items.data(), n, key_bits);
  const auto before = offsets_of(space, n, IsFirstOfKey{keys.data()});
  const Buffer<Index> foreign(space, last_of(space, before));
  const ListForeign listed{keyed, before.data(), foreign.data()};
  space.for_each(n, listed);

  std::vector<Index> numbers = fetch(space, foreign.data(), foreign.size());
  const auto known = columns.ascending();
  for (auto next = known.begin(); Index & number : numbers) {
    while (next != known.end() && next->first < number) ++next;
    const bool is_new = next == known.end() || next->first != number;
    if (is_new) columns.ghosts.push_back(number);
    number = is_new ? columns.size() - 1 : next->second;
  }
  check_shape(columns.owned, columns.size());
  copy_in(space, foreign.data(), numbers.data(), foreign.size());
  const Buffer<Local> local(space, n);
  space.for_each(n, NumberItems{listed, local.data()});
  return local;
}

/// The entries in ghosts' columns, of rows that are sorted or padded.
template <class T>
struct GhostEntries {
  LooseView<T> a;
  Index owned;

  /// From a row's end.
  CONJURE_HD void each(Index row, const auto& visit) const {
    const Span span = a[row];
    for (Index k = span.last() - 1; k >= span.first() && (a.padded() || a.column[k] >= owned); --k) {
      if (a.column[k] >= owned) visit(k);
    }
  }
};

template <class T>
struct MarkGhosts : GhostEntries<T> {
  unsigned* of_ghost;

  CONJURE_HD unsigned& mark(Index k) const { return of_ghost[this->a.column[k] - this->owned]; }
  CONJURE_HD void operator()(Index i) const {
    this->each(i, [&](Index k) { poke(&mark(k), 1); });
  }
};

/// Once the marks are the ghosts' new columns.
template <class T>
struct RenumberGhosts : MarkGhosts<T> {
  CONJURE_HD void operator()(Index i) const {
    this->each(i, [&](Index k) { this->a.column[k] = static_cast<Local>(this->mark(k)); });
  }
};

/// Takes the ghosts that no entry has out of `columns`, and out of the sorted rows of `a`.
template <class T, class Space>
CONJURE_COLD void drop_idle_ghosts(const Space& space, CsrData<T>& a, Numbering& columns) {
  if (!columns.ghosts.empty()) {
    const auto marks = filled<unsigned>(space, std::ssize(columns.ghosts), 0);
    const MarkGhosts<T> marked{{LooseRows<T>::of(a).view(), columns.owned}, marks.data()};
    space.for_each(a.rows, marked);
    std::vector<unsigned> numbers = fetch(space, marks.data(), marks.size());
    const std::vector<Index> all = std::exchange(columns.ghosts, {});
    for (std::size_t g = 0; g < all.size(); ++g) {
      if (std::exchange(numbers[g], static_cast<unsigned>(columns.size())) != 0)
        columns.ghosts.push_back(all[g]);
    }
    copy_in(space, marks.data(), numbers.data(), marks.size());
    space.for_each(a.rows, RenumberGhosts<T>{marked});
  }
  a.columns = columns.size();
}

}  // namespace conjure::detail
