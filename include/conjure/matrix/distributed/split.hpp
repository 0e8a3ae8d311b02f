// Sorts out one rank's entries of a distributed matrix. Those in its own rows and columns, nearly all as a
// rule, stay in the space. The *foreign* rest goes through the host to the owners of its rows.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "conjure/comm/collective/any_comm.hpp"
#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/matrix/distributed/checks.hpp"

namespace conjure::detail {

struct IsForeign {
  OutOfRange row;
  OutOfRange column;
  CONJURE_HD bool operator()(Index k) const { return row(k) || column(k); }
};

/// An array's elements at the given positions, or at all the others, less a shift.
template <class Array, class T>
struct Picked {
  Array from;
  const Index* positions;
  Index count;
  bool others;
  T shift = 0;

  CONJURE_HD T operator()(Index k) const {
    if (!others) return from[positions[k]] - shift;
    return from[k + bisect(0, count, [&](Index f) { return positions[f] - f > k; })] - shift;
  }
};

/// The same as `Picked` for the others, with one search for a run of them.
template <class T>
struct CopyOthers {
  const T* from;
  const Index* positions;
  Index count;
  Index others;
  Index run;
  T* out;

  CONJURE_HD void operator()(Index item) const {
    Index skipped = bisect(0, count, [&](Index f) { return positions[f] - f > item * run; });
    for (Index k = item * run; k < lesser(others, (item + 1) * run); ++k) {
      while (skipped < count && positions[skipped] - skipped <= k) ++skipped;
      out[k] = from[k + skipped];
    }
  }
};

/// What stays of the split, to send new values the same way.
template <class T>
struct ValueRoutes {
  Index inputs = 0;
  Buffer<Index> foreign;           // positions among the inputs
  std::vector<std::size_t> order;  // of those, by owner
  Routes routes;
  std::vector<bool> in_own_column;  // for each that arrives

  template <class U>
  std::vector<U> sorted(const std::vector<U>& items) const {
    std::vector<U> by_owner;
    by_owner.reserve(items.size());
    for (const std::size_t k : order) by_owner.push_back(items[k]);
    return by_owner;
  }

  struct Split {
    Buffer<T> own;
    std::vector<T> border;
  };

  /// Collective, inside `agree`. The values are in the space.
  template <class Space>
  Split split(const Space& space, const AnyComm& comm, const Buffer<T>& values) const {
    using Pick = Picked<const T*, T>;
    const auto leaving =
        tabulate<T>(space, foreign.size(), Pick{values.data(), foreign.data(), foreign.size(), false});
    const std::vector<T> arrived = routes.deliver(comm, sorted(fetch(space, leaving.data(), leaving.size())));
    Split parts{values, {}};
    std::vector<T> own;
    for (std::size_t k = 0; k < arrived.size(); ++k)
      (in_own_column[k] ? own : parts.border).push_back(arrived[k]);
    if (foreign.empty() && own.empty()) return parts;
    const Index kept = inputs - foreign.size();
    parts.own = {space, kept + std::ssize(own)};
    constexpr Index run = Space::is_gpu ? 1 : 256;
    space.for_each(divide_up(kept, run),
                   CopyOthers<T>{values.data(), foreign.data(), foreign.size(), kept, run, parts.own.data()});
    copy_in(space, parts.own.data() + kept, own.data(), std::ssize(own));
    return parts;
  }
};

template <class T>
struct SplitMatrix {
  std::function<Assembled<T>()> own;  // finishes the square block of this rank's rows and columns
  Coo<T> border;                      // the rows that have other columns, by those *ghost* columns
  std::vector<Index> border_rows;     // local
  std::vector<Index> ghosts;          // global
  ValueRoutes<T> values;
};

template <class U, class Space>
void append(const Space& space, std::vector<U>& to, const Buffer<U>& from) {
  const std::vector<U> more = fetch(space, from.data(), from.size());
  to.insert(to.end(), more.begin(), more.end());
}

/// Adds this rank's own triplets to `own`, notes where the foreign ones are, and returns those.
template <class T, class Space>
CONJURE_COLD Coo<T> keep_own_triplets(Assembler<T, Space>& own, Rows mine, Index size, int rank,
                                      const MatrixInput<T>& given, Buffer<Index>& foreign_positions) {
  const Space& space = own.space();
  const Index start = mine.first + given.base;
  Coo<T> foreign;
  std::vector<Index> positions;
  for_each_checked_piece(
      space, given, size, rank, [&](Index first, Indices i, Indices j, const Buffer<T>& v) {
        const IsForeign is_foreign{{i, start, mine.count}, {j, start, mine.count}};
        const auto at =
            select<Index>(space, count_where(space, v.size(), is_foreign) > 0 ? v.size() : 0, is_foreign);
        const auto pick = [&]<class Array, class U>(Array from, bool others, U shift) {
          return tabulate<U>(space, others ? v.size() - at.size() : at.size(),
                             Picked<Array, U>{from, at.data(), at.size(), others, shift});
        };
        const T* numbers = v.data();
        own.add(pick(i, true, start), pick(j, true, start), pick(numbers, true, T{0}), 0);
        append(space, foreign.row_indices, pick(i, false, Index{given.base}));
        append(space, foreign.column_indices, pick(j, false, Index{given.base}));
        append(space, foreign.values, pick(numbers, false, T{0}));
        for (const Index k : fetch(space, at.data(), at.size())) positions.push_back(first + k);
      });
  foreign_positions = copy_of(space, positions);
  return foreign;
}

template <class T>
struct CountForeign {
  static constexpr bool walks_rows = true;
  CsrRows<T> given;  // but for its columns
  OutOfRange is_foreign;

  CONJURE_HD Index operator()(Index row) const {
    Index count = 0;
    for (Index k = given.start(row); k < given.start(row + 1); ++k) count += is_foreign(k) ? 1 : 0;
    return count;
  }
};

template <class T>
struct OwnRowStart {
  CsrRows<T> given;
  const Index* foreign_before;

  CONJURE_HD Index operator()(Index row) const { return given.start(row) - foreign_before[row]; }
};

/// Copies a row's own entries, and lists its foreign ones.
template <class T>
struct SplitRow : CountForeign<T> {
  const Index* foreign_before;
  Index first_row;
  SparseView<T> own;
  Index* positions;
  Index* rows;

  CONJURE_HD void operator()(Index row) const {
    Index f = foreign_before[row];
    for (Index k = this->given.start(row); k < this->given.start(row + 1); ++k) {
      if (this->is_foreign(k)) {
        positions[f] = k;
        rows[f++] = first_row + row;
      } else {
        own.column[k - f] = static_cast<Local>(this->is_foreign.indices[k] - this->is_foreign.first);
        own.value[k - f] = this->given.values[k];
      }
    }
  }
};

/// The same for CSR rows, which stay in their order, so that sorted ones need no sort.
template <class T, class Space>
CONJURE_COLD Coo<T> keep_own_columns(const Space& space, CsrData<T>& own, Rows mine,
                                     const CheckedCsr<T>& given, Buffer<Index>& foreign_positions) {
  const CsrRows<T> rows = given.csr.view();
  const CountForeign<T> count{rows, {given.columns.view(), mine.first + rows.base, mine.count}};
  const auto before = offsets_of(space, mine.count, count);
  own = rows_from<T>(space, tabulate<Index>(space, mine.count + 1, OwnRowStart<T>{rows, before.data()}),
                     mine.count);
  const Buffer<Index> at = foreign_positions = {space, last_of(space, before)};
  const Buffer<Index> row_indices(space, at.size());
  space.for_each(mine.count,
                 SplitRow<T>{count, before.data(), mine.first, own.plain(), at.data(), row_indices.data()});
  own.sorted = is_sorted(space, own);

  Coo<T> foreign;
  append(space, foreign.row_indices, row_indices);
  append(
      space, foreign.column_indices,
      tabulate<Index>(space, at.size(),
                      Picked<Indices, Index>{given.columns.view(), at.data(), at.size(), false, rows.base}));
  append(space, foreign.values,
         tabulate<T>(space, at.size(), Picked<const T*, T>{rows.values, at.data(), at.size(), false}));
  return foreign;
}

/// Replaces each index by its place among the distinct ones, which it returns in order.
inline std::vector<Index> renumber(std::vector<Index>& indices) {
  std::vector<Index> distinct = indices;
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  for (Index& index : indices)
    index = std::lower_bound(distinct.begin(), distinct.end(), index) - distinct.begin();
  return distinct;
}

/// Collective. Sends the foreign entries to the owners of their rows. What arrives makes the border, but for
/// the entries of the own block, which it returns.
template <class T>
CONJURE_COLD Coo<T> deliver_foreign(const AnyComm& comm, const Partition& partition, Coo<T> foreign,
                                    SplitMatrix<T>& split) {
  ValueRoutes<T>& values = split.values;
  values.order.resize(foreign.values.size());
  std::iota(values.order.begin(), values.order.end(), 0);
  std::stable_sort(values.order.begin(), values.order.end(), [&](std::size_t a, std::size_t b) {
    return foreign.row_indices[a] < foreign.row_indices[b];
  });
  foreign.row_indices = values.sorted(foreign.row_indices);
  comm.agree([] {});
  values.routes = Routes(comm, partition, foreign.row_indices);
  foreign.row_indices = values.routes.deliver(comm, foreign.row_indices);
  foreign.column_indices = values.routes.deliver(comm, values.sorted(foreign.column_indices));
  foreign.values = values.routes.deliver(comm, values.sorted(foreign.values));

  const Rows mine = partition.of(comm.rank());
  Coo<T> late;
  for (std::size_t k = 0; k < foreign.values.size(); ++k) {
    const Index column = foreign.column_indices[k];
    const bool is_own = column >= mine.first && column < mine.first + mine.count;
    values.in_own_column.push_back(is_own);
    (is_own ? late : split.border)
        .add(foreign.row_indices[k] - mine.first, column - (is_own ? mine.first : 0), foreign.values[k]);
  }
  split.border_rows = renumber(split.border.row_indices);
  split.ghosts = renumber(split.border.column_indices);
  split.border.rows = std::ssize(split.border_rows);
  split.border.columns = std::ssize(split.ghosts);
  return late;
}

/// Collective, inside `agree`.
template <class T, class Space>
CONJURE_COLD SplitMatrix<T> split_matrix(const Space& space, const AnyComm& comm, const Partition& partition,
                                         const MatrixInput<T>& given) {
  const Rows mine = partition.of(comm.rank());
  SplitMatrix<T> split;
  split.values.inputs = given.values.size();
  if (given.is_csr()) {
    CsrData<T> own;
    Coo<T> foreign = keep_own_columns(
        space, own, mine, checked_own_rows(space, given, mine.first, partition.total(), comm.rank()),
        split.values.foreign);
    deliver_foreign(comm, partition, std::move(foreign), split);
    split.own = [space, own] { return in_order(space, Assembled<T>{own, {own.entries(), {}}}); };
    return split;
  }
  const auto own = std::make_shared<Assembler<T, Space>>(space, mine.count, mine.count);
  const Coo<T> late = deliver_foreign(
      comm, partition,
      keep_own_triplets(*own, mine, partition.total(), comm.rank(), given, split.values.foreign), split);
  own->add(late.row_indices, late.column_indices, late.values, 0);
  split.own = [own] { return own->finish(); };
  return split;
}

}  // namespace conjure::detail
