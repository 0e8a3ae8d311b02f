// The passes of `SpreadMatrix`.
#pragma once

#include "conjure/matrix/distributed/numbering.hpp"

namespace conjure::detail {

/// Counts the entries of a block. Null stands for all rows, or all columns.
template <class T>
struct KeptEntries {
  static constexpr bool walks_rows = true;
  SparseView<T> a;
  const Local* rows;
  const Local* place;  // of each column, or -1

  CONJURE_HD void each(Index k, const auto& visit) const {
    const Index i = rows != nullptr ? rows[k] : k;
    if (i < 0) return;
    for (Index e = a.start[i], end = a.start[i + 1]; e < end; ++e) {
      const Local j = place != nullptr ? place[a.column[e]] : a.column[e];
      if (j >= 0) visit(j, e);
    }
  }

  CONJURE_HD Index operator()(Index k) const {
    Index count = 0;
    each(k, [&](Local /*column*/, Index /*entry*/) { ++count; });
    return count;
  }
};

template <class T>
struct CopyKept : KeptEntries<T> {
  SparseView<T> out;

  CONJURE_HD void operator()(Index k) const {
    Index next = out.start[k];
    this->each(k, [&](Local j, Index e) {
      out.column[next] = j;
      out.value[next++] = this->a.value[e];
    });
  }
};

template <class T>
struct ScaleRows : RowPass {
  SparseView<T> a;
  const T* of_row;  // or null
  T factor;
  bool unsigned_entries;
  T* out;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const T scale = of_row != nullptr ? factor * of_row[i] : factor;
    subwarp.each(a.start[i], a.start[i + 1],
                 [&](Index e) { out[e] = scale * (unsigned_entries ? magnitude(a.value[e]) : a.value[e]); });
  }
};

/// Whether a row has an entry that is not zero, perhaps beside the diagonal.
template <class T>
struct HasEntry {
  static constexpr bool walks_rows = true;
  SparseView<T> a;
  bool off_diagonal;

  CONJURE_HD bool operator()(Index i) const {
    for (Index e = a.start[i]; e < a.start[i + 1]; ++e) {
      if (a.value[e] != 0 && !(off_diagonal && a.column[e] == i)) return true;
    }
    return false;
  }
};

/// Of rows in any order.
template <class T>
CONJURE_HD T entry_at(const LooseView<T>& a, Index i, Index j) {
  const Span span = a[i];
  for (Index e = span.first(); e < span.last(); ++e) {
    if (a.column[e] == j) return a.value[e];
  }
  return 0;
}

template <class T>
struct DiagonalEntry {
  static constexpr bool walks_rows = true;
  CsrRows<T> a;
  CONJURE_HD T operator()(Index i) const { return a.diagonal(i); }
};

template <class T>
struct DiagonalOfProduct : RowPass {
  SparseView<T> left;
  LooseView<T> right;
  T* out;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    T sum = 0;
    subwarp.each(left.start[i], left.start[i + 1],
                 [&](Index e) { sum += left.value[e] * entry_at(right, left.column[e], i); });
    sum = subwarp.sum(sum);
    if (subwarp.leads()) out[i] = sum;
  }
};

/// The columns of [I I].
struct BothHalves {
  Index rows;
  CONJURE_HD Index operator()(Index e) const { return e / 2 + e % 2 * rows; }
};

/// A column in another numbering of the ghosts.
struct MoveGhost {
  const Local* column;
  Index owned;
  const Local* of_ghost;
  CONJURE_HD Local operator()(Index e) const {
    return column[e] < owned ? column[e] : of_ghost[column[e] - owned];
  }
};

}  // namespace conjure::detail
