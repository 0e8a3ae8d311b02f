// Making and transposing plain compressed rows, in which multigrid builds its matrices.
#pragma once

#include <bit>
#include <limits>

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

struct NoteRowOfEntries {
  const Index* start;
  Local* row_of_entry;

  CONJURE_HD void operator()(Index row) const {
    for (Index k = start[row]; k < start[row + 1]; ++k) row_of_entry[k] = static_cast<Local>(row);
  }
};

struct FirstKeyFrom {
  const std::uint64_t* keys;
  Index size;

  CONJURE_HD Index operator()(Index key) const {
    return bisect(0, size, [&](Index k) { return keys[k] >= static_cast<std::uint64_t>(key); });
  }
};

/// The transpose of a matrix's first columns, which can follow its values.
template <class T>
struct Transposed {
  CsrData<T> rows;
  Buffer<std::uint32_t> source;  // of each entry

  Transposed() = default;

  /// The pattern alone.
  template <class Space>
  CONJURE_COLD Transposed(const Space& space, const CsrData<T>& a, Index columns) {
    const Index n = a.entries();
    if (n > Index{std::numeric_limits<std::uint32_t>::max()})
      fail("multigrid's interpolation has ", n, " entries on one rank; the limit is 2^32");
    source = tabulate<std::uint32_t>(space, n, Itself{});
    Buffer<Index> start;
    {
      const auto keys = tabulate<std::uint64_t>(space, n, Stepped{a.column});
      const auto key_bits = std::bit_width(static_cast<std::uint64_t>(a.columns));
      if (n > 0) space.sort(keys.data(), source.data(), n, static_cast<int>(key_bits));
      start = tabulate<Index>(space, columns + 1, FirstKeyFrom{keys.data(), n});
    }
    rows = rows_from<T>(space, start, a.rows);
    const Buffer<Local> row_of_entry(space, n);
    space.for_each(a.rows, NoteRowOfEntries{a.start().data(), row_of_entry.data()});
    pick(space, row_of_entry, rows.column);
  }

  template <class Space>
  void take_values(const Space& space, const CsrData<T>& a) const {
    pick(space, a.value, rows.value);
  }

 private:
  template <class Space, class U>
  void pick(const Space& space, const Buffer<U>& from, const Buffer<U>& to) const {
    space.for_each(to.size(), Tabulate<PickAt<U, std::uint32_t>, U>{{from.data(), source.data()}, to.data()});
  }
};

}  // namespace conjure::detail
