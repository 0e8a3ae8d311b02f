// Entries reach their columns in any order, and are then sorted, so two runs give the same transpose.
#pragma once

#include "conjure/matrix/algebra/sort_rows.hpp"

namespace conjure::detail {

/// Counts each column's entries, or moves them to the places that the counts have become.
template <class T>
struct DealToColumns : RowPass {
  LooseView<T> from;
  Index columns;
  Index* count;
  SparseView<T> to;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const Span span = from[i];
    subwarp.each(span.first(), span.last(), [&](Index k) {
      const Local j = from.column[k];
      if (j == vacant_column || j >= columns) return;
      // A GPU need not wait for an atomic whose result is unused.
      if (to.column == nullptr) return void(atomic_add(count + j, Index{1}));
      const Index place = atomic_add(count + j, Index{1});
      to.column[place] = static_cast<Local>(i);
      to.value[place] = from.value[k];
    });
  }
};

template <class T>
struct Launch<Subwarps, DealToColumns<T>> : LaunchWith<fewest_registers, all_blocks> {};

/// Of the first columns.
template <class T, class Space>
CONJURE_COLD CsrData<T> transpose(const Space& space, const LooseRows<T>& a, Index columns) {
  const Subwarps subwarps(a.rows, a.entries, 1);
  const auto start = filled<Index>(space, columns + 1, 0);
  run_plain(space, subwarps, DealToColumns<T>{{}, a.view(), columns, start.data(), {}});
  space.scan(start.data(), start.size());
  const CsrData<T> dealt = rows_from<T>(space, start, a.rows);
  const Buffer<Index> next(space, columns);
  space.copy(next.data(), start.data(), next.bytes());
  if (dealt.entries() > 0)
    run_plain(space, subwarps, DealToColumns<T>{{}, a.view(), columns, next.data(), dealt.plain()});
  return sort_rows(space, LooseRows<T>::of(dealt));
}

}  // namespace conjure::detail
