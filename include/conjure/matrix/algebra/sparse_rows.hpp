// Making plain compressed rows, in which multigrid builds its matrices.
#pragma once

#include "conjure/matrix/csr_data.hpp"

namespace conjure::detail {

/// Rows that start as given, with room for their entries.
template <class T, class Space>
CONJURE_COLD CsrData<T> rows_from(const Space& space, const Buffer<Index>& start, Index columns) {
  const Index entries = last_of(space, start);
  return {start.size() - 1, columns, {{}, start}, {space, entries}, {space, entries}};
}

/// from[i * step] - base, where an empty array stands for 0, 1, 2, ...
struct Stepped {
  Indices from;
  Index step = 1;
  Index base = 0;

  CONJURE_HD Index operator()(Index i) const { return (from.size() > 0 ? from[i * step] : i * step) - base; }
};

template <class T, class Space>
CONJURE_COLD CsrData<T> plain_rows(const Space& space, const CsrData<T>& csr) {
  CsrData<T> plain{csr.rows, csr.columns, {{}, csr.offsets.wide}, csr.column, csr.value};
  if (plain.start().empty() || csr.base != 0)
    plain.offsets.wide = tabulate<Index>(space, csr.rows + 1, Stepped{csr.offsets.view(), 1, csr.base});
  if (csr.base != 0) plain.column = tabulate<Local>(space, csr.entries(), Stepped{csr.column, 1, csr.base});
  return plain;
}

template <class T, class Position>
struct PickAt {
  const T* from;
  const Position* positions;

  CONJURE_HD T operator()(Index k) const { return from[positions[k]]; }
};

}  // namespace conjure::detail
