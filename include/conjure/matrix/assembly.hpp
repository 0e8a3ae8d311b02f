#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "conjure/matrix/assembly/triplet_sort.hpp"
#include "conjure/matrix/coo.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

/// A matrix on its way into a format.
template <class T>
struct Assembled {
  CsrData<T> csr;
  ValuePlan plan;
};

template <class T>
struct BadTriplet {
  OutOfRange row;
  OutOfRange column;
  const T* values;

  CONJURE_HD bool operator()(Index k) const { return row(k) || column(k) || !is_finite(values[k]); }
};

/// Packs triplets into keys, and finds the first bad one.
template <class T>
struct PackTriplet {
  BadTriplet<T> is_bad;
  KeyFormat format;
  Key* keys;

  CONJURE_HD bool operator()(Index k) const {
    if (is_bad(k)) return true;
    keys[k] =
        format.key(is_bad.row.indices[k] - is_bad.row.first, is_bad.column.indices[k] - is_bad.column.first);
    return false;
  }
};

inline void check_triplet_counts(Indices rows, Indices columns, Index values, int base) {
  check_base(base);
  if (rows.size() != values || columns.size() != values) {
    fail("the triplets have ", rows.size(), " row indices, ", columns.size(), " column indices and ", values,
         " values");
  }
}

/// Throws for triplet k of a piece that starts at `first`, unless k is beyond it.
template <class T, class Space>
CONJURE_COLD void refuse_triplet(const Space& space, const BadTriplet<T>& is_bad, const IndexBuffer& i,
                                 const IndexBuffer& j, Index first, Index k) {
  if (k >= is_bad.row.indices.size()) return;
  const T value = fetch(space, is_bad.values + k);
  const Index base = is_bad.row.first;
  const std::string place =
      text("triplet ", first + k + base, " (row ", i.at(space, k), ", column ", j.at(space, k), ")");
  if (!is_finite(value)) fail(place, " has the value ", value);
  fail(place, " is out of range for a ", is_bad.row.count, " x ", is_bad.column.count,
       " matrix whose indices count from ", base);
}

template <class T, class Space>
class Assembler {
 public:
  static constexpr Index default_piece_size = Index{1} << 25;

  Assembler(const Space& space, Index rows, Index columns, Index piece_size = default_piece_size)
      : space_(space), rows_(rows), columns_(columns), format_(rows, columns), piece_size_(piece_size) {
    check_shape(rows, columns);
  }

  const Space& space() const { return space_; }

  CONJURE_COLD void add(Indices row_indices, Indices column_indices, View<const T> values, int base);
  /// Leaves the assembler empty.
  CONJURE_COLD Assembled<T> finish();

 private:
  CONJURE_COLD void append(Indices row_indices, Indices column_indices, View<const T> values, int base,
                           Index first, Index count) {
    reserve(pending_ + count);
    const auto i = IndexBuffer::reach(space_, row_indices, first, count);
    const auto j = IndexBuffer::reach(space_, column_indices, first, count);
    T* appended = values_.data() + pending_;
    copy_in(space_, appended, values.data() + first, count);
    const BadTriplet<T> is_bad{{i.view(), base, rows_}, {j.view(), base, columns_}, appended};
    refuse_triplet(space_, is_bad, i, j, first,
                   first_where(space_, count, PackTriplet<T>{is_bad, format_, keys_.data() + pending_}));
    pending_ += count;
  }

  void reserve(Index size) {
    if (size <= keys_.size()) return;
    const Index capacity = std::min(piece_size_, std::max(size, 2 * keys_.size()));
    if (pending_ == 0) {  // nothing to carry over, so the old and the new need not be held at once
      keys_ = {};
      values_ = {};
    }
    Buffer<Key> keys(space_, capacity);
    Buffer<T> values(space_, capacity);
    copy_in(space_, keys.data(), keys_.data(), pending_);
    copy_in(space_, values.data(), values_.data(), pending_);
    keys_ = std::move(keys);
    values_ = std::move(values);
  }

  CONJURE_COLD void flush() {
    if (pending_ == 0) return;
    pieces_.push_back(make_piece(space_, format_, keys_.data(), values_.data(), {{flushed_, pending_}}));
    flushed_ += std::exchange(pending_, 0);
  }

  Space space_;
  Index rows_;
  Index columns_;
  KeyFormat format_;
  Index piece_size_;
  Buffer<Key> keys_;  // the triplets that are in no piece yet
  Buffer<T> values_;
  Index pending_ = 0;
  Index flushed_ = 0;
  std::vector<Piece<T>> pieces_;
};

template <class T, class Space>
void Assembler<T, Space>::add(Indices row_indices, Indices column_indices, View<const T> values, int base) {
  const Index count = values.size();
  check_triplet_counts(row_indices, column_indices, count, base);
  if (pending_ + count > piece_size_) flush();
  const std::size_t pieces_before = pieces_.size();
  const Index pending_before = pending_;
  const Index flushed_before = flushed_;
  try {
    for (Index first = 0; first < count; first += piece_size_) {
      if (first > 0) flush();
      append(row_indices, column_indices, values, base, first, std::min(piece_size_, count - first));
    }
  } catch (...) {
    pieces_.resize(pieces_before);
    pending_ = pending_before;
    flushed_ = flushed_before;
    throw;
  }
}

template <class T, class Space>
Assembled<T> Assembler<T, Space>::finish() {
  flush();
  keys_ = {};
  values_ = {};
  ValuePlan plan{std::exchange(flushed_, 0), {}};
  auto pieces = std::exchange(pieces_, {});
  const auto gathers = [&] {
    ValuePlan::Level level;
    for (const Piece<T>& piece : pieces) level.push_back(piece.gather);
    return level;
  };
  if (const auto level = gathers();
      !std::all_of(level.begin(), level.end(), std::mem_fn(&Gather::changes_nothing))) {
    plan.levels.push_back(level);
  }
  if (!ascend(space_, pieces)) {
    pieces = merge_pieces(space_, format_, std::move(pieces), piece_size_);
    plan.levels.push_back(gathers());
  }
  CsrData<T> csr = join_pieces(space_, format_, std::move(pieces), rows_, columns_);
  if (csr.entries() < plan.inputs) check_finite(space_, csr);  // a sum can overflow
  return {std::move(csr), std::move(plan)};
}

template <class T, class Space>
CONJURE_COLD Assembled<T> assemble(const Space& space, const Coo<T>& coo) {
  Assembler<T, Space> assembler(space, coo.rows, coo.columns);
  assembler.add(coo.row_indices, coo.column_indices, coo.values, 0);
  return assembler.finish();
}

/// The same matrix with sorted columns and no repeats. Only a view's own rows can lack that, and they have no
/// plan.
template <class T, class Space>
Assembled<T> in_order(const Space& space, Assembled<T> matrix) {
  const CsrData<T>& csr = matrix.csr;
  if (csr.sorted) return matrix;
  using Sorter = Assembler<T, Space>;
  Sorter sorter(space, csr.rows, csr.columns);
  for (Index first = 0; first < csr.entries(); first += Sorter::default_piece_size) {
    const Index count = std::min(Sorter::default_piece_size, csr.entries() - first);
    const auto rows = tabulate<Local>(space, count, RowOfEntry<T>{csr.view(), first});
    sorter.add(rows, {csr.column.data() + first, count}, {csr.value.data() + first, count}, csr.base);
  }
  return sorter.finish();
}

template <class T, class Space>
Assembled<T> assemble(const Space& space, const CsrArrays<T>& arrays) {
  return in_order(space, Assembled<T>{adopt(space, arrays), {arrays.values.size(), {}}});
}

}  // namespace detail

/// Collects triplets, in as many batches as the caller likes, for the constructor of a matrix or for a
/// `Solver`.
template <Scalar T = double, ExecutionSpace Space = Host>
class Assembly {
 public:
  Assembly(const Space& space, Index rows, Index columns) : assembler_(space, rows, columns) {}

  /// Adds values[k] to the entry (row_indices[k], column_indices[k]), which count from `base`, 0 or 1. Each
  /// array may be on the host or in the space, and is free to change on return. A batch that is refused adds
  /// nothing.
  void add(Indices row_indices, Indices column_indices, View<const T> values, int base = 0) {
    detail::Ledger& ledger = internals().space().ledger();
    const detail::Purpose purpose = ledger.activity().purpose;
    const detail::BookedAs booked(ledger,
                                  purpose == detail::Purpose::caller ? detail::Purpose::assembly : purpose);
    assembler_.add(row_indices, column_indices, values, base);
  }

 private:
  friend detail::Internals;
  detail::Assembler<T, Space>& internals() {
    return detail::unless_moved(intact_ ? &assembler_ : nullptr, "assembly");
  }

  detail::Assembler<T, Space> assembler_;
  detail::Intact intact_;
};

}  // namespace conjure
