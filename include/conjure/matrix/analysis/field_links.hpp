// The links that join unknowns of one field. A link counts if, over its row's diagonal entry, it is of
// ordinary size, so no scaling of the rows changes which do. Between unknowns in very different units, a link
// is huge one way and tiny the other, or it goes only one way.
#pragma once

#include <cstdint>

#include "conjure/matrix/analysis/row_walks.hpp"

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

/// Joins a rank's own rows by their strong links, in the forest: by those that are ordinary both ways, or
/// else by all between rows that are not `settled`. `among_ranks`, which is collective, it raises `out` in
/// each row to the greatest x at its links to other ranks.
template <class T>
struct FieldLinks {
  const T* diagonal;
  Forest forest{};
  const std::uint8_t* settled = nullptr;
  bool among_ranks = false;
  const T* x = nullptr;
  T* out = nullptr;
  const Local* border = nullptr;  // the rows that a distributed matrix's border goes on with
};

template <class T, class Layout>
struct FollowLinks : FieldLinks<T> {
  static constexpr bool walks_rows = RowAfterRow<Layout>;
  static constexpr double heaviest_link = 2;  // of the diagonal entry, like the next
  static constexpr double lightest_link = 1e-3;
  static constexpr double strong_link = 0.05;  // of the row's heaviest
  Layout layout;

  CONJURE_HD void operator()(Index item) const {
    const FieldLinks<T>& w = *this;
    const Index row = stored_row(layout, item);
    const Index i = w.among_ranks ? w.border[row] : row;
    if (w.settled != nullptr && w.settled[row] != 0) return;
    double least = 0;
    CONJURE_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      layout.for_each_entry(row, [&](Index column, T value) {
        const double size = magnitude(value);
        if (size <= least || !is_ordinary(size, i) || (!w.among_ranks && column == row)) return;
        if (pass == 0) {
          least = greater(least, strong_link * size);
        } else if (w.among_ranks) {
          w.out[i] = greater(w.out[i], w.x[column]);
        } else if (joins(row, column)) {
          w.forest.join(static_cast<unsigned>(row), static_cast<unsigned>(column));
        }
      });
    }
  }

 private:
  CONJURE_HD bool is_ordinary(double size, Index row) const {
    const double own = magnitude(this->diagonal[row]);
    return size > lightest_link * own && size <= heaviest_link * own;
  }

  CONJURE_HD bool joins(Index row, Index column) const {
    const FieldLinks<T>& w = *this;
    if (w.settled != nullptr) return w.settled[column] == 0;
    if (w.forest.root(static_cast<unsigned>(row)) == w.forest.root(static_cast<unsigned>(column)))
      return false;
    double back = 0;
    layout.for_each_entry(column, [&](Index other, T value) { back += other == row ? value : 0; });
    return is_ordinary(magnitude(back), column);
  }
};

}  // namespace conjure::detail
