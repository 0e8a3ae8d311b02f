// Loose rows as CSR.
#pragma once

#include <limits>

#include "conjure/matrix/algebra/loose_rows.hpp"

namespace conjure::detail {

template <class T>
struct FilledLength {
  LooseView<T> rows;

  CONJURE_HD Index operator()(Index row) const {
    const Span span = rows[row];
    int length = span.length();
    while (rows.padded() && length > 0 && rows.column[span.first() + length - 1] == vacant_column) --length;
    return length;
  }
};

/// An entry's place is the number of smaller columns in its row, which takes no branch and no barrier. Rows
/// for which that is too slow are only copied, and get keys for a sort.
template <class T>
struct RankColumns : RowPass {
  static constexpr Index longest = 1024;
  LooseView<T> from;
  SparseView<T> to;
  std::uint64_t* keys;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    constexpr int batch = 4;
    const Index first = from[i].first();
    const Local* column = from.column + first;
    const Index start = to.start[i];
    const auto length = static_cast<int>(to.length(i));
    for (int n = subwarp.member(); n < length; n += batch * subwarp.width()) {
      Local ranked[batch];
      int rank[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        ranked[u] = column[lesser(n + u * subwarp.width(), length - 1)];
        rank[u] = keys != nullptr ? n + u * subwarp.width() : 0;
      }
      for (int other = 0, end = keys != nullptr ? 0 : length; other < end; ++other) {
        const Local j = column[other];
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u) rank[u] += j < ranked[u] ? 1 : 0;
      }
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        if (n + u * subwarp.width() >= length) continue;
        to.column[start + rank[u]] = ranked[u];
        to.value[start + rank[u]] = from.value[first + n + u * subwarp.width()];
        if (keys != nullptr)
          keys[start + rank[u]] =
              static_cast<std::uint64_t>(i) << 31U | static_cast<std::uint64_t>(ranked[u]);
      }
    }
  }
};

/// No column may repeat in a row.
template <class T, class Space>
CONJURE_COLD CsrData<T> sort_rows(const Space& space, const LooseRows<T>& loose) {
  const auto start =
      loose.start.empty() ? offsets_of(space, loose.rows, FilledLength<T>{loose.view()}) : loose.start;
  const Index n = loose.view().padded() ? last_of(space, start) : loose.entries;
  CsrData<T> sorted{loose.rows, loose.columns, {{}, start}, {space, n}, {space, n}, 0, true, loose.longest};
  sorted.longest = longest_row(space, sorted);
  const Buffer<std::uint64_t> keys(space, sorted.longest > RankColumns<T>::longest ? n : 0);
  if (keys.size() > Index{std::numeric_limits<std::uint32_t>::max()})
    fail("a level of multigrid has ", n, " entries on one rank, in very long rows; the limit is 2^32");
  run_plain(space, Subwarps(loose.rows, n, 6), RankColumns<T>{{}, loose.view(), sorted.plain(), keys.data()});
  if (keys.empty()) return sorted;
  const auto source = tabulate<std::uint32_t>(space, n, Itself{});
  space.sort(keys.data(), source.data(), n, 31 + bits_of(loose.rows));
  sorted.column = picked<Local>(space, sorted.column.data(), source);
  sorted.value = picked<T>(space, sorted.value.data(), source);
  return sorted;
}

}  // namespace conjure::detail
