// Checks of one rank's input to a distributed matrix. Their messages name the rank, and global rows.
#pragma once

#include <algorithm>
#include <string>

#include "conjure/matrix/assembly/input.hpp"

namespace conjure::detail {

void naming_rank(int rank, const auto& work) {
  if (const std::string error = attempt(work); !error.empty()) fail("rank ", rank, ": ", error);
}

/// Refuses rows that do not fit a square matrix of this size.
template <class T, class Space>
CONJURE_COLD CheckedCsr<T> checked_own_rows(const Space& space, const MatrixInput<T>& given, Index first_row,
                                            Index size, int rank) {
  CsrArrays<T> arrays = given.csr();
  arrays.columns = size;
  CheckedCsr<T> checked;
  naming_rank(rank, [&] { checked = checked_csr(space, arrays, first_row); });
  return checked;
}

/// Refuses triplets that do not fit a square matrix, and calls visit(first, rows, columns, values) for each
/// piece of them, in the space.
template <class T, class Space, class Visit>
void for_each_checked_piece(const Space& space, const MatrixInput<T>& given, Index size, int rank,
                            const Visit& visit) {
  naming_rank(rank, [&] {
    check_triplet_counts(given.row_array, given.column_indices, given.values.size(), given.base);
    constexpr Index piece = Assembler<T, Space>::default_piece_size;
    for (Index first = 0; first < given.values.size(); first += piece) {
      const Index count = std::min(piece, given.values.size() - first);
      const auto i = IndexBuffer::reach(space, given.row_array, first, count);
      const auto j = IndexBuffer::reach(space, given.column_indices, first, count);
      const auto v = reachable(space, given.values.data() + first, count);
      const BadTriplet<T> is_bad{{i.view(), given.base, size}, {j.view(), given.base, size}, v.data()};
      refuse_triplet(space, is_bad, i, j, first, first_where(space, count, is_bad));
      visit(first, i.view(), j.view(), v);
    }
  });
}

/// New values in the space, if there are as many as before and all are finite.
template <class T, class Space>
Buffer<T> checked_values(const Space& space, const ValueParts<T>& values, Index expected, int rank) {
  if (values.size() != expected) {
    fail("rank ", rank, ": update_values got ", values.size(), " values, but the matrix was built from ",
         expected);
  }
  Buffer<T> reached = values.joined(space);
  if (const Index k = first_not_finite(space, reached.data(), expected); k < expected) {
    fail("rank ", rank, ": new value ", k, " is ", fetch(space, reached.data() + k), " (counted from 0)");
  }
  return reached;
}

}  // namespace conjure::detail
