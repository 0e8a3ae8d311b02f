// What the loops of a sparse product read and write. They add each entry's terms in the order of the left
// row, so two runs give the same bits, although a row may lie elsewhere.
#pragma once

#include "conjure/matrix/algebra/loose_rows.hpp"

namespace conjure::detail {

template <class T>
struct Factors {
  SparseView<T> left;
  LooseView<T> right;
  Index longest;  // a longer left row counts as empty
  const Local*
      merged;  // the result's column for each of the right factor, or `vacant_column`; null for the same

  CONJURE_HD Local column_for(Local right_column) const {
    return merged != nullptr ? load_constant(merged + right_column) : right_column;
  }

  CONJURE_HD Span left_row(Index row) const {
    const Index first = load_constant(left.start + row);
    const Index length = load_constant(left.start + row + 1) - first;
    return Span::of(first, length > longest ? 0 : length);
  }
};

/// The rows of one launch: all, a list, or a seeded one of every `stride`.
struct ChosenRows {
  Index count;
  Index stride = 1;
  const Local* listed = nullptr;

  CONJURE_HD Index operator[](Index item) const {
    if (listed != nullptr) return listed[item];
    if (stride == 1) return item;
    return item * stride +
           static_cast<Index>(uniform(static_cast<std::uint64_t>(item)) * static_cast<double>(stride));
  }
};

/// What a product reports to the host.
struct ProductCounts {
  /// One counter for all would be the bottleneck, so writers take turns among *shelves*. The last is for what
  /// does not fit on the others.
  static constexpr int shelves = 16;
  struct alignas(128) Shelf {
    Index asked;
    Index refused;
  };

  Shelf shelf[shelves + 1];
  Index minus_longest;
  int overflows;  // rows that outgrew their table

  Index entries() const {
    Index all = shelf[shelves].asked;
    for (int s = 0; s < shelves; ++s) all += shelf[s].asked - shelf[s].refused;
    return all;
  }
};

/// Room for a product whose size is only estimated. Rows that find none are counted all the same.
template <class T>
struct ProductRoom {
  ProductCounts* counts;
  Index shelf_size = 0;
  Index size = 0;
  Span* spans = nullptr;
  Local* column = nullptr;
  T* value = nullptr;

  /// The first of `need` places, or -1.
  CONJURE_HD Index reserve(Index turn, Index need) const {
    constexpr int last = ProductCounts::shelves;
    const auto s = static_cast<int>(turn & (last - 1));
    if (shelf_size > 0) {
      const Index at = atomic_add(&counts->shelf[s].asked, need);
      if (at + need <= shelf_size) return s * shelf_size + at;
      atomic_add(&counts->shelf[s].refused, need);
    }
    const Index at = last * shelf_size + atomic_add(&counts->shelf[last].asked, need);
    return at + need <= size && spans != nullptr ? at : -1;
  }
};

}  // namespace conjure::detail
