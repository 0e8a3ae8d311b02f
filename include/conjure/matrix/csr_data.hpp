// Compressed rows in a space: what assembly produces, and what every format is built from and can give back.
#pragma once

#include <bit>
#include <limits>

#include "conjure/matrix/formats/layout.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure {

/// A matrix in the caller's CSR arrays, on the host or in the space. Columns may be unsorted or repeated.
template <Scalar T = double>
struct CsrArrays {
  Index rows = 0;
  Index columns = 0;
  Indices offsets{};  // rows + 1 of them
  Indices column_indices{};
  View<const T> values{};
  int base = 0;  // 1 where offsets and column indices count from 1
};

namespace detail {

inline void check_shape(Index rows, Index columns) {
  if (rows < 0 || columns < 0) fail("a matrix cannot be ", rows, " x ", columns);
  if (rows > max_local_size || columns > max_local_size) {
    fail("a ", rows, " x ", columns, " matrix is too large: one rank holds at most ", max_local_size,
         " rows and columns, just under 2^31");
  }
}

inline void check_square(Index rows, Index columns) {
  if (rows != columns) fail("a solve needs a square matrix, and this one is ", rows, " x ", columns);
}

/// The bits of a key that holds numbers up to this one.
inline int bits_of(Index most) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(most))); }

inline void check_base(int base) {
  if (base != 0 && base != 1) fail("indices count from 0 or 1, not from ", base);
}

/// from[i * step] - base, where an empty array stands for 0, 1, 2, ...
struct Stepped {
  Indices from;
  Index step = 1;
  Index base = 0;

  CONJURE_HD Index operator()(Index i) const { return (from.size() > 0 ? from[i * step] : i * step) - base; }
};

struct OutOfRange {
  Indices indices;
  Index first;
  Index count;
  CONJURE_HD bool operator()(Index k) const { return indices[k] < first || indices[k] - first >= count; }
};

/// Signed indices that a space can read, with whatever keeps them alive.
struct IndexBuffer {
  Buffer<std::int32_t> narrow;
  Buffer<Index> wide;

  /// `count` of the caller's indices, starting at `first`: borrowed where possible.
  template <class Space>
  static IndexBuffer reach(const Space& space, Indices indices, Index first, Index count) {
    if (indices.width() == 8)
      return {{}, reachable(space, static_cast<const Index*>(indices.data()) + first, count)};
    const auto narrow = reachable(space, static_cast<const std::int32_t*>(indices.data()) + first, count);
    const OutOfRange is_negative{narrow, 0, std::numeric_limits<Index>::max()};
    if (!indices.is_unsigned() || first_where(space, count, is_negative) == count) return {narrow, {}};
    const Indices beyond_int32(reinterpret_cast<const std::uint32_t*>(narrow.data()), count);
    return {{}, tabulate<Index>(space, count, Stepped{beyond_int32})};
  }

  template <class Space>
  Index at(const Space& space, Index i) const {
    return wide.empty() ? fetch(space, narrow.data() + i) : fetch(space, wide.data() + i);
  }

  Indices view() const { return wide.empty() ? Indices(narrow) : Indices(wide); }
  Index bytes() const { return narrow.bytes() + wide.bytes(); }
};

/// Where rows start. Products read these, so unlike `Indices` they are always signed.
struct Offsets {
  const void* data;
  bool wide;

  CONJURE_HD Index operator[](Index i) const {
    return wide ? static_cast<const std::int64_t*>(data)[i] : static_cast<const std::int32_t*>(data)[i];
  }
};

/// Any CSR arrays, for a kernel to read.
template <class T>
struct CsrRows {
  using Value = T;
  Index rows;
  Offsets offsets;
  const Local* column_array;
  const T* values;
  int base;
  bool sorted;

  CONJURE_HD Index start(Index row) const { return offsets[row] - base; }
  CONJURE_HD Index length(Index row) const { return offsets[row + 1] - offsets[row]; }
  CONJURE_HD Local column(Index entry) const { return column_array[entry] - base; }

  CONJURE_HD Index row_of(Index entry) const {
    return bisect(0, rows, [&](Index row) { return start(row + 1) > entry; });
  }

  CONJURE_HD void for_each_entry(Index row, auto&& visit) const {
    const Index first = start(row);
    load_ahead(
        length(row), [&](Index n) { return Entry<T>{column(first + n), values[first + n]}; },
        [&](Index /*n*/, Entry<T> entry) { visit(entry.column, entry.value); });
  }

  CONJURE_HD T diagonal(Index row) const {
    if (!sorted) return find_on_diagonal(*this, row);
    const Index end = start(row + 1);
    const Index k = bisect(start(row), end, [&](Index entry) { return column(entry) >= row; });
    return k < end && column(k) == row ? values[k] : 0;
  }
};

/// Plain CSR arrays, for a kernel to read or write.
template <class T>
struct SparseView {
  Index* start;
  Local* column;
  T* value;

  CONJURE_HD Index length(Index row) const { return start[row + 1] - start[row]; }
};

/// Copies share the arrays. They are *plain* if the offsets are wide, the base is 0 and no column repeats in
/// a row, as in all that the library computes itself.
template <class T>
struct CsrData {
  Index rows = 0;
  Index columns = 0;
  IndexBuffer offsets{};
  Buffer<Local> column{};
  Buffer<T> value{};
  int base = 0;
  bool sorted = true;  // each row's columns strictly ascend
  Index longest = -1;  // of the rows, if it is known

  Index entries() const { return column.size(); }

  CsrRows<T> view() const {
    return {rows, {offsets.view().data(), !offsets.wide.empty()}, column.data(), value.data(), base, sorted};
  }

  // These are for plain arrays.

  const Buffer<Index>& start() const { return offsets.wide; }
  SparseView<T> plain() const { return {start().data(), column.data(), value.data()}; }
};

/// Of each row of any view of CSR, or of each listed one.
template <class Rows, class Position = Local>
struct RowLength {
  Rows rows;
  const Position* listed = nullptr;
  CONJURE_HD Index operator()(Index k) const { return rows.length(listed != nullptr ? listed[k] : k); }
};

template <class T, class Space>
Index longest_row(const Space& space, const CsrData<T>& csr) {
  using Length = RowLength<CsrRows<T>>;
  return csr.longest >= 0 ? csr.longest : -least(space, csr.rows, 0, Negated<Length>{{csr.view()}});
}

/// Counted from the matrix's base.
template <class T>
struct RowOfEntry {
  CsrRows<T> csr;
  Index first_entry;
  CONJURE_HD Index operator()(Index k) const { return csr.row_of(first_entry + k) + csr.base; }
};

template <class T, class Space>
CONJURE_COLD Index row_of_entry(const Space& space, const CsrData<T>& csr, Index entry) {
  return fetch(space, tabulate<Index>(space, 1, RowOfEntry<T>{csr.view(), entry}).data());
}

/// It keeps the place, for a caller whose matrix this one is a block of.
struct BadEntry : Error {
  Index row;
  Index column;
  double value;

  BadEntry(Index i, Index j, double found)
      : Error(text("the matrix entry in row ", i, ", column ", j, " is ", found)),
        row(i),
        column(j),
        value(found) {}
};

/// Refuses NaN and Inf, naming the row and column as the caller counts them.
template <class T, class Space>
CONJURE_COLD void check_finite(const Space& space, const CsrData<T>& csr) {
  const Index bad = first_where(space, csr.entries(), NotFinite<T>{csr.value.data()});
  if (bad == csr.entries()) return;
  throw BadEntry(row_of_entry(space, csr, bad), fetch(space, csr.column.data() + bad),
                 fetch(space, csr.value.data() + bad));
}

/// Whether the next element is smaller than this one.
template <class Array>
struct Falls {
  Array values;
  bool or_repeats = false;

  CONJURE_HD bool operator()(Index i) const {
    return or_repeats ? values[i + 1] <= values[i] : values[i + 1] < values[i];
  }
};

template <class T>
struct RowUnsorted {
  CsrRows<T> csr;

  CONJURE_HD bool operator()(Index row) const {
    bool unsorted = false;
    for (Index k = csr.start(row) + 1, end = csr.start(row + 1); k < end; ++k) {
      unsorted |= csr.column(k) <= csr.column(k - 1);
    }
    return unsorted;
  }
};

/// The caller's arrays, checked, where the space can read them.
template <class T>
struct CheckedCsr {
  CsrData<T> csr;  // without its columns
  IndexBuffer columns;
};

/// Messages count the rows from `first_row`.
template <class T, class Space>
CONJURE_COLD CheckedCsr<T> checked_csr(const Space& space, const CsrArrays<T>& arrays, Index first_row = 0) {
  check_base(arrays.base);
  const Index entries = arrays.values.size();
  if (arrays.offsets.size() != arrays.rows + 1) {
    fail("a CSR matrix of ", arrays.rows, " rows needs ", arrays.rows + 1, " offsets, not ",
         arrays.offsets.size());
  }
  if (arrays.column_indices.size() != entries) {
    fail("the CSR arrays hold ", arrays.column_indices.size(), " column indices but ", entries, " values");
  }
  CsrData<T> csr{
      arrays.rows, arrays.columns, IndexBuffer::reach(space, arrays.offsets, 0, arrays.rows + 1), {},
      {},          arrays.base};
  if (csr.offsets.at(space, 0) != csr.base || csr.offsets.at(space, csr.rows) != entries + csr.base) {
    fail("the CSR offsets run from ", csr.offsets.at(space, 0), " to ", csr.offsets.at(space, csr.rows),
         ", but ", entries, " entries with base ", csr.base, " need ", csr.base, " to ", entries + csr.base);
  }
  if (const Index row = first_where(space, csr.rows, Falls<Indices>{csr.offsets.view()}); row < csr.rows) {
    fail("the CSR offsets decrease at row ", first_row + row + csr.base);
  }
  const auto columns = IndexBuffer::reach(space, arrays.column_indices, 0, entries);
  if (const Index k = first_where(space, entries, OutOfRange{columns.view(), csr.base, csr.columns});
      k < entries) {
    fail("column index ", columns.at(space, k), " in row ", first_row + row_of_entry(space, csr, k),
         " is out of range for ", csr.columns, " columns counted from ", csr.base);
  }
  csr.value = reachable(space, arrays.values.data(), entries);
  if (const Index k = first_where(space, entries, NotFinite<T>{csr.value.data()}); k < entries) {
    fail("the matrix entry in row ", first_row + row_of_entry(space, csr, k), ", column ",
         columns.at(space, k), " is ", fetch(space, csr.value.data() + k));
  }
  return {csr, columns};
}

template <class T, class Space>
bool is_sorted(const Space& space, const CsrData<T>& csr) {
  return first_where(space, csr.rows, RowUnsorted<T>{csr.view()}) == csr.rows;
}

/// Checks the caller's arrays, and borrows those that the space can use as they are.
template <class T, class Space>
CONJURE_COLD CsrData<T> adopt(const Space& space, const CsrArrays<T>& arrays) {
  check_shape(arrays.rows, arrays.columns);
  auto [csr, columns] = checked_csr(space, arrays);
  csr.column = columns.wide.empty() ? columns.narrow
                                    : tabulate<Local>(space, csr.value.size(), Stepped{columns.view()});
  csr.sorted = is_sorted(space, csr);
  return csr;
}

}  // namespace detail
}  // namespace conjure
