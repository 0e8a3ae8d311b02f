// Rows that may lie anywhere in their arrays, with their columns in any order: what a product makes in one
// pass.
#pragma once

#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/space/loops/subwarps.hpp"

namespace conjure::detail {

/// Where a row lies, in one word.
struct Span {
  static constexpr unsigned length_bits = 27;
  static constexpr unsigned first_bits = 64 - length_bits;
  static constexpr Index longest = (Index{1} << length_bits) - 1;
  std::uint64_t word;

  CONJURE_HD static Span of(Index first, Index length) {
    return {static_cast<std::uint64_t>(length) << first_bits | static_cast<std::uint64_t>(first)};
  }

  CONJURE_HD Index first() const { return static_cast<Index>(word & ((std::uint64_t{1} << first_bits) - 1)); }
  CONJURE_HD int length() const { return static_cast<int>(word >> first_bits); }
  CONJURE_HD Index last() const { return first() + length(); }
};

/// Rows without spans or starts are *padded*: each has this many places, and ends in vacant ones.
inline constexpr int padded_width = 4;
inline constexpr Local vacant_column = -1;

template <class T>
struct LooseView {
  const Span* spans;
  const Index* start;
  Local* column;
  T* value;

  CONJURE_HD bool padded() const { return spans == nullptr && start == nullptr; }

  CONJURE_HD Span operator[](Index row) const {
    if (spans != nullptr) return {load_constant(&spans[row].word)};
    if (start == nullptr) return Span::of(row * padded_width, padded_width);
    const Index first = load_constant(start + row);
    return Span::of(first, load_constant(start + row + 1) - first);
  }

  /// With any vacant places.
  CONJURE_HD Index length(Index row) const { return (*this)[row].length(); }
};

/// Copies share the arrays.
template <class T>
struct LooseRows {
  Index rows = 0;
  Index columns = 0;
  Index entries = 0;  // with any vacant places
  Buffer<Local> column{};
  Buffer<T> value{};
  Buffer<Span> spans{};
  Buffer<Index> start{};
  Index longest = -1;   // of the rows, if it is known
  Index end = entries;  // beyond it, and beyond the last row's span, the arrays are free

  static LooseRows of(const CsrData<T>& plain) {
    return {plain.rows, plain.columns, plain.entries(), plain.column, plain.value,
            {},         plain.start(), plain.longest};
  }

  /// Only of rows that have starts.
  CsrData<T> csr() const { return {rows, columns, {{}, start}, column, value, 0, true, longest}; }

  LooseView<T> view() const { return {spans.data(), start.data(), column.data(), value.data()}; }
};

}  // namespace conjure::detail
