// What the loops of a sparse product read. They add each entry's terms in the order of the left row, so two
// runs give the same bits.
#pragma once

#include "conjure/matrix/algebra/sparse_rows.hpp"

namespace conjure::detail {

template <class T>
struct Factors {
  SparseView<T> left;
  SparseView<T> right;
  const std::uint8_t* kept = nullptr;  // for each left entry: it counts as absent where this is 0
  Index longest = max_local_size;      // a longer left row counts as empty

  struct Range {
    Index first;
    Index last;
  };

  CONJURE_HD Range left_row(Index row) const {
    const Range own{left.start[row], left.start[row + 1]};
    return own.last - own.first > longest ? Range{} : own;
  }

  /// What a left entry multiplies.
  CONJURE_HD Range right_row(Index k) const {
    if (kept != nullptr && kept[k] == 0) return {};
    const Local j = left.column[k];
    return {right.start[j], right.start[j + 1]};
  }
};

}  // namespace conjure::detail
