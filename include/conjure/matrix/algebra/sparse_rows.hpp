// Making plain compressed rows, in which multigrid builds its matrices.
#pragma once

#include "conjure/matrix/csr_data.hpp"

namespace conjure::detail {

/// Rows that start as given, with room for their entries.
template <class T, class Space>
CONJURE_COLD CsrData<T> rows_from(const Space& space, const Buffer<Index>& start, Index columns,
                                  Index entries) {
  return {start.size() - 1, columns, {{}, start}, {space, entries}, {space, entries}};
}

/// The same, which waits for the count of the entries.
template <class T, class Space>
CsrData<T> rows_from(const Space& space, const Buffer<Index>& start, Index columns) {
  return rows_from<T>(space, start, columns, last_of(space, start));
}

template <class T, class Space>
CONJURE_COLD CsrData<T> plain_rows(const Space& space, const CsrData<T>& csr) {
  CsrData<T> plain{csr.rows, csr.columns, {{}, csr.offsets.wide}, csr.column, csr.value};
  if (plain.start().empty() || csr.base != 0)
    plain.offsets.wide = tabulate<Index>(space, csr.rows + 1, Stepped{csr.offsets.view(), 1, csr.base});
  if (csr.base != 0) plain.column = tabulate<Local>(space, csr.entries(), Stepped{csr.column, 1, csr.base});
  return plain;
}

/// from[positions[k]] - shift.
template <class T, class Position, class Array = const T*>
struct PickAt {
  Array from;
  const Position* positions;
  T shift = 0;

  CONJURE_HD T operator()(Index k) const { return from[positions[k]] - shift; }
};

template <class T, class Space, class Array, class Position>
Buffer<T> picked(const Space& space, Array from, const Buffer<Position>& positions, T shift = 0) {
  return tabulate<T>(space, positions.size(), PickAt<T, Position, Array>{from, positions.data(), shift});
}

}  // namespace conjure::detail
