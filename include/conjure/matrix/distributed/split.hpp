// Sorts out one rank's entries of a distributed matrix. Those in its own rows and columns, nearly all as a
// rule, stay in the space. The *foreign* rest goes through the host to the owners of its rows.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "conjure/comm/collective/look_up.hpp"
#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/matrix/distributed/checks.hpp"

namespace conjure::detail {

struct IsForeign {
  OutOfRange row;
  OutOfRange column;
  CONJURE_HD bool operator()(Index k) const { return row(k) || column(k); }
};

/// An array's elements but for those at the given positions, less a shift. A CPU searches once for a run of
/// them.
template <class T, class Array>
struct CopyOthers {
  Array from;
  T shift;
  const Index* positions;
  Index count;
  Index others;
  Index run;
  T* out;

  CONJURE_HD void operator()(Index item) const {
    Index skipped = bisect(0, count, [&](Index f) { return positions[f] - f > item * run; });
    for (Index k = item * run; k < lesser(others, (item + 1) * run); ++k) {
      while (skipped < count && positions[skipped] - skipped <= k) ++skipped;
      out[k] = from[k + skipped] - shift;
    }
  }
};

/// Of an array of this size, with room for `spare` elements after them.
template <class T, class Space, class Array>
Buffer<T> all_but(const Space& space, Array from, Index size, const Buffer<Index>& positions, T shift,
                  Index spare = 0) {
  constexpr Index run = Space::is_gpu ? 1 : 256;
  const Index others = size - positions.size();
  const Buffer<T> out(space, others + spare);
  space.for_each(divide_up(others, run), CopyOthers<T, Array>{from, shift, positions.data(), positions.size(),
                                                              others, run, out.data()});
  return out;
}

/// What stays of the split, to send new values the same way.
template <class T>
struct ValueRoutes {
  Index inputs = 0;
  Buffer<Index> foreign;           // positions among the inputs
  std::vector<std::size_t> order;  // of those, by owner
  Routes routes;
  std::vector<bool> in_owned_column;  // for each that arrives

  template <class U>
  std::vector<U> sorted(const std::vector<U>& items) const {
    std::vector<U> by_owner;
    by_owner.reserve(items.size());
    for (const std::size_t k : order) by_owner.push_back(items[k]);
    return by_owner;
  }

  struct Split {
    Buffer<T> owned;
    std::vector<T> border;
  };

  /// Collective, inside `agree`. The values are in the space.
  template <class Space>
  Split split(const Space& space, const AnyComm& comm, const Buffer<T>& values) const {
    const auto leaving = picked<T>(space, values.data(), foreign);
    const std::vector<T> arrived = routes.deliver(comm, sorted(fetch(space, leaving.data(), leaving.size())));
    Split parts{values, {}};
    std::vector<T> owned;
    for (std::size_t k = 0; k < arrived.size(); ++k)
      (in_owned_column[k] ? owned : parts.border).push_back(arrived[k]);
    if (foreign.empty() && owned.empty()) return parts;
    parts.owned = all_but<T>(space, values.data(), inputs, foreign, 0, std::ssize(owned));
    copy_in(space, parts.owned.data() + inputs - foreign.size(), owned.data(), std::ssize(owned));
    return parts;
  }
};

template <class T>
struct SplitMatrix {
  std::function<Assembled<T>()> owned;  // finishes the square block of this rank's rows and columns
  Coo<T> border;                        // the rows that have other columns, by those *ghost* columns
  std::vector<Index> border_rows;       // local
  std::vector<Index> ghosts;            // global
  ValueRoutes<T> values;
};

template <class U, class Space>
void append(const Space& space, std::vector<U>& to, const Buffer<U>& from) {
  const std::vector<U> more = fetch(space, from.data(), from.size());
  to.insert(to.end(), more.begin(), more.end());
}

/// Adds this rank's own triplets to `owned`, notes where the foreign ones are, and returns those.
template <class T, class Space>
CONJURE_COLD Coo<T> keep_owned_triplets(Assembler<T, Space>& owned, Rows mine, Index size, int rank,
                                        const MatrixInput<T>& given, Buffer<Index>& foreign_positions) {
  const Space& space = owned.space();
  const Index start = mine.first + given.base;
  Coo<T> foreign;
  std::vector<Index> positions;
  for_each_checked_piece(
      space, given, size, rank, [&](Index first, Indices i, Indices j, const Buffer<T>& v) {
        const IsForeign is_foreign{{i, start, mine.count}, {j, start, mine.count}};
        const auto at =
            select<Index>(space, count_where(space, v.size(), is_foreign) > 0 ? v.size() : 0, is_foreign);
        owned.add(all_but<Index>(space, i, v.size(), at, start),
                  all_but<Index>(space, j, v.size(), at, start), all_but<T>(space, v.data(), v.size(), at, 0),
                  0);
        append(space, foreign.row_indices, picked<Index>(space, i, at, given.base));
        append(space, foreign.column_indices, picked<Index>(space, j, at, given.base));
        append(space, foreign.values, picked<T>(space, v.data(), at));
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
struct OwnedRowStart {
  CsrRows<T> given;
  const Index* foreign_before;

  CONJURE_HD Index operator()(Index row) const { return given.start(row) - foreign_before[row]; }
};

/// Copies a row's own entries, and lists its foreign ones.
template <class T>
struct SplitRow : CountForeign<T> {
  const Index* foreign_before;
  Index first_row;
  SparseView<T> owned;
  Index* positions;
  Index* rows;

  CONJURE_HD void operator()(Index row) const {
    Index f = foreign_before[row];
    for (Index k = this->given.start(row); k < this->given.start(row + 1); ++k) {
      if (this->is_foreign(k)) {
        positions[f] = k;
        rows[f++] = first_row + row;
      } else {
        owned.column[k - f] = static_cast<Local>(this->is_foreign.indices[k] - this->is_foreign.first);
        owned.value[k - f] = this->given.values[k];
      }
    }
  }
};

/// The same for CSR rows, which stay in their order, so that sorted ones need no sort.
template <class T, class Space>
CONJURE_COLD Coo<T> keep_owned_columns(const Space& space, CsrData<T>& owned, Rows mine,
                                       const CheckedCsr<T>& given, Buffer<Index>& foreign_positions) {
  const CsrRows<T> rows = given.csr.view();
  const CountForeign<T> count{rows, {given.columns.view(), mine.first + rows.base, mine.count}};
  const auto before = offsets_of(space, mine.count, count);
  owned = rows_from<T>(space, tabulate<Index>(space, mine.count + 1, OwnedRowStart<T>{rows, before.data()}),
                       mine.count);
  const Buffer<Index> at = foreign_positions = {space, last_of(space, before)};
  const Buffer<Index> row_indices(space, at.size());
  space.for_each(mine.count,
                 SplitRow<T>{count, before.data(), mine.first, owned.plain(), at.data(), row_indices.data()});
  owned.sorted = is_sorted(space, owned);

  Coo<T> foreign;
  append(space, foreign.row_indices, row_indices);
  append(space, foreign.column_indices, picked<Index>(space, given.columns.view(), at, rows.base));
  append(space, foreign.values, picked<T>(space, rows.values, at));
  return foreign;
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
    const bool is_owned = column >= mine.first && column < mine.first + mine.count;
    values.in_owned_column.push_back(is_owned);
    (is_owned ? late : split.border)
        .add(foreign.row_indices[k] - mine.first, column - (is_owned ? mine.first : 0), foreign.values[k]);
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
    CsrData<T> owned;
    Coo<T> foreign = keep_owned_columns(
        space, owned, mine, checked_own_rows(space, given, mine.first, partition.total(), comm.rank()),
        split.values.foreign);
    deliver_foreign(comm, partition, std::move(foreign), split);
    split.owned = [space, owned] { return in_order(space, Assembled<T>{owned, {owned.entries(), {}}}); };
    return split;
  }
  const auto owned = std::make_shared<Assembler<T, Space>>(space, mine.count, mine.count);
  const Coo<T> late = deliver_foreign(
      comm, partition,
      keep_owned_triplets(*owned, mine, partition.total(), comm.rank(), given, split.values.foreign), split);
  owned->add(late.row_indices, late.column_indices, late.values, 0);
  split.owned = [owned] { return owned->finish(); };
  return split;
}

}  // namespace conjure::detail
