// The off-diagonal entries that join unknowns of one field. One counts if, over its row's diagonal entry, it
// is of ordinary size, so no scaling of the rows changes which do. Between unknowns in very different units,
// an entry is huge and its transpose tiny, or absent.
#pragma once

#include <cstdint>

#include "conjure/matrix/formats/layout.hpp"

namespace conjure::detail {

/// A forest that any number of threads may join at once (Jaiganesh and Burtscher). The root of each tree is
/// its lowest member, whatever the order.
struct Forest {
  unsigned* parent;

  CONJURE_HD unsigned root(unsigned member) const {
    for (unsigned above = atomic_read(parent + member); above != member;) {
      const unsigned next = atomic_read(parent + above);
      if (next != above) poke(parent + member, next);
      member = above;
      above = next;
    }
    return member;
  }

  CONJURE_HD void join(unsigned one, unsigned other) const {
    for (one = root(one), other = root(other); one != other;) {
      const unsigned high = greater(one, other);
      other = lesser(one, other);
      const unsigned seen = atomic_replace(parent + high, high, other);
      one = seen == high ? other : seen;
    }
  }
};

/// Of an entry in a row with this diagonal entry.
CONJURE_HD bool is_ordinary_entry(double value, double diagonal) {
  constexpr double lightest = 1e-3;
  constexpr double heaviest = 2;
  return magnitude(value) > lightest * magnitude(diagonal) &&
         magnitude(value) <= heaviest * magnitude(diagonal);
}

/// Calls visit(column) for a row's ordinary entries that are not far below the heaviest of them.
template <class Layout, class Visit>
CONJURE_HD void for_each_strong_entry(const Layout& layout, Index row, double diagonal, Index skipped_column,
                                      const Visit& visit) {
  constexpr double strong = 0.05;
  double least = 0;
  CONJURE_NO_UNROLL
  for (int pass = 0; pass < 2; ++pass) {
    layout.for_each_entry(row, [&](Index column, typename Layout::Value value) {
      const double size = magnitude(value);
      if (size <= least || !is_ordinary_entry(size, diagonal) || column == skipped_column) return;
      if (pass == 1) return visit(column);
      least = greater(least, strong * size);
    });
  }
}

/// A rank's rows join by their strong entries: by those whose transposes are ordinary too, or else by all
/// between rows that are not `settled`.
template <class T>
struct FieldSearch {
  const T* diagonal;
  Forest forest;
  const std::uint8_t* settled = nullptr;
};

template <class T, class Layout>
struct JoinFields : FieldSearch<T> {
  static constexpr bool walks_rows = RowAfterRow<Layout>;
  Layout layout;

  CONJURE_HD void operator()(Index item) const {
    const Index row = stored_row(layout, item);
    if (this->settled != nullptr && this->settled[row] != 0) return;
    for_each_strong_entry(layout, row, this->diagonal[row], row, [&](Index column) {
      if (joins(row, column)) this->forest.join(static_cast<unsigned>(row), static_cast<unsigned>(column));
    });
  }

 private:
  CONJURE_HD bool joins(Index row, Index column) const {
    const FieldSearch<T>& w = *this;
    if (w.settled != nullptr) return w.settled[column] == 0;
    if (w.forest.root(static_cast<unsigned>(row)) == w.forest.root(static_cast<unsigned>(column)))
      return false;
    double back = 0;
    layout.for_each_entry(column, [&](Index other, T value) { back += other == row ? value : 0; });
    return is_ordinary_entry(back, w.diagonal[column]);
  }
};

/// Raises v in each border row to the greatest ghost at its strong entries.
template <class T, class Layout>
struct RaiseToGhosts {
  static constexpr bool walks_rows = RowAfterRow<Layout>;
  Layout border;
  const Local* border_rows;
  const T* diagonal;
  const T* ghosts;
  T* v;

  CONJURE_HD void operator()(Index row) const {
    const Index i = border_rows[row];
    for_each_strong_entry(border, row, diagonal[i], -1,
                          [&](Index ghost) { v[i] = greater(v[i], ghosts[ghost]); });
  }
};

}  // namespace conjure::detail
