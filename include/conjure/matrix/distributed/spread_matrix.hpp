// A sparse matrix of any shape on any number of ranks, with the algebra from which a preconditioner makes its
// blocks.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "conjure/core/support/host_array.hpp"
#include "conjure/matrix/algebra/sparse_product.hpp"
#include "conjure/matrix/algebra/transpose.hpp"
#include "conjure/matrix/assembly.hpp"
#include "conjure/matrix/distributed/ghost_columns.hpp"
#include "conjure/matrix/distributed/ghost_rows.hpp"
#include "conjure/matrix/distributed/selection.hpp"
#include "conjure/matrix/distributed/spread_kernels.hpp"
#include "conjure/matrix/operators/any_matrix.hpp"

namespace conjure::detail {

/// Its rows are plain, with the ghosts' columns last. It never changes, and copies share the arrays. Its
/// calls are collective, inside `agree`.
template <class T, class Space>
class SpreadMatrix {
 public:
  CONJURE_COLD SpreadMatrix(const Team<Space>& rows, const Team<Space>& columns, CsrData<T> a,
                            std::vector<Index> ghosts = {})
      : rows_(rows),
        columns_(columns),
        a_(std::move(a)),
        numbering_{columns.first_row, columns.rows, std::move(ghosts)} {
    drop_idle_ghosts(space(), a_, numbering_);
  }

  CONJURE_COLD explicit SpreadMatrix(const AnyMatrix<T, Space>& a)
      : SpreadMatrix(a.team(), a.team(), a.entries()->rows(), a.entries()->ghosts()) {}

  /// Each row has the next so many of its rank's columns: with one, it is diagonal.
  CONJURE_COLD static SpreadMatrix banded(const Team<Space>& rows, const Team<Space>& columns, Index width,
                                          const Buffer<T>& values) {
    return {rows, columns,
            even_rows(rows, width, tabulate<Local>(rows.space, values.size(), Itself{}), values)};
  }

  /// Each row has so many places, with global columns that differ, or -1.
  CONJURE_COLD static SpreadMatrix padded(const Team<Space>& rows, const Team<Space>& columns, Index width,
                                          const Buffer<Index>& global, const Buffer<T>& values) {
    Numbering numbering{columns.first_row, columns.rows};
    const CsrData<T> all = even_rows(rows, width, localise(rows.space, global, numbering), values);
    return tidied(rows, columns, all, numbering.ghosts);
  }

  /// For `Relaxer::transposed`, of rows that have starts or are padded. It shares their arrays.
  static std::function<Relaxer<T>()> transposer(const Team<Space>& rows, const Team<Space>& columns,
                                                const LooseRows<T>& a, const std::vector<Index>& ghosts) {
    return [=] {
      const CsrData<T> all = a.view().padded() ? even_rows(rows, padded_width, a.column, a.value) : a.csr();
      return tidied(rows, columns, all, ghosts).transposed().relaxer();
    };
  }

  /// From this rank's rows, with global columns.
  CONJURE_COLD static SpreadMatrix assembled(const Team<Space>& rows, const Team<Space>& columns,
                                             const Coo<T>& own) {
    Numbering numbering{columns.first_row, columns.rows};
    const auto local = localise(rows.space, copy_of(rows.space, own.column_indices), numbering);
    Assembler<T, Space> assembler(rows.space, rows.rows, numbering.size());
    assembler.add(own.row_indices, local, own.values, 0);
    return {rows, columns, plain_rows(rows.space, assembler.finish().csr), numbering.ghosts};
  }

  const Space& space() const { return rows_.space; }
  const Team<Space>& team() const { return rows_; }
  const Team<Space>& column_team() const { return columns_; }
  const CsrData<T>& rows() const { return a_; }

  CONJURE_COLD Buffer<Index> global_columns() const {
    const auto ghosts = copy_of(space(), numbering_.ghosts);
    return tabulate<Index>(space(), a_.entries(),
                           GlobalAt{{numbering_.first, numbering_.owned, ghosts.data()}, a_.column.data()});
  }

  /// Null stands for all.
  CONJURE_COLD SpreadMatrix block(const Selection<Space>* rows, const Selection<Space>* columns) const {
    const Team<Space>& down = rows != nullptr ? rows->team : rows_;
    const Team<Space>& across = columns != nullptr ? columns->team : columns_;
    Numbering numbering = columns != nullptr ? Numbering{across.first_row, across.rows} : numbering_;
    const Buffer<Local> place =
        columns != nullptr ? ghosts().extended(columns->places(columns_.rows), numbering) : Buffer<Local>();
    const KeptEntries<T> kept{a_.plain(), rows != nullptr ? rows->rows.data() : nullptr, place.data()};
    CsrData<T> part = copy_kept(space(), kept, down.rows, numbering.size());
    if (columns != nullptr && !columns->ascends) part = sort_rows(space(), LooseRows<T>::of(part));
    return {down, across, part, numbering.ghosts};
  }

  /// factor diag(of_row) A, where null stands for ones; or that with the magnitudes of A.
  CONJURE_COLD SpreadMatrix scaled(T factor, const T* of_row = nullptr, bool unsigned_entries = false) const {
    SpreadMatrix out = *this;
    out.a_.value = {space(), a_.entries()};
    run_plain(space(), Subwarps(a_.rows, a_.entries()),
              ScaleRows<T>{{}, a_.plain(), of_row, factor, unsigned_entries, out.a_.value.data()});
    return out;
  }

  /// It refuses a product that a few long rows and columns would make far larger than its factors.
  CONJURE_COLD SpreadMatrix times(const SpreadMatrix& right) const {
    Numbering numbering = right.numbering_;
    const LooseRows<T> all = ghosts().extended(LooseRows<T>::of(right.a_), numbering);
    const SumOf<RowLength<LooseView<T>>> terms{{all.view(), a_.column.data()}};
    double sums[] = {total(space(), Elements{a_.entries()}, terms)[0],
                     static_cast<double>(a_.entries() + right.a_.entries())};
    rows_.comm.sum(sums, 2);
    if (sums[0] > 100 * sums[1] + 1e7)
      fail("a few unknowns are coupled to so many that the blocks' product would be dense");
    return {rows_, right.columns_, product(a_, all), numbering.ghosts};
  }

  /// As [I I] times one below the other.
  CONJURE_COLD SpreadMatrix plus(const SpreadMatrix& other) const {
    Numbering numbering = numbering_;
    const auto moved = localise(space(), copy_of(space(), other.numbering_.ghosts), numbering);
    const Index n = a_.rows;
    const Index before = a_.entries();
    const CsrData<T> both =
        rows_from<T>(space(), {space(), 2 * n + 1}, numbering.size(), before + other.a_.entries());
    const SparseView<T> to = both.plain();
    space().copy(to.start, a_.start().data(), n * Index{sizeof(Index)});
    space().for_each(n + 1, Tabulate<Stepped, Index>{{other.a_.start(), 1, -before}, to.start + n});
    space().copy(to.column, a_.column.data(), before * Index{sizeof(Local)});
    space().for_each(other.a_.entries(),
                     Tabulate<MoveGhost, Local>{{other.a_.column.data(), numbering.owned, moved.data()},
                                                to.column + before});
    space().copy(to.value, a_.value.data(), before * Index{sizeof(T)});
    space().copy(to.value + before, other.a_.value.data(), other.a_.entries() * Index{sizeof(T)});
    CsrData<T> halves = even_rows(rows_, 2, tabulate<Local>(space(), 2 * n, BothHalves{n}),
                                  tabulate<T>(space(), 2 * n, Stepped{{}, 0, -1}));
    halves.columns = 2 * n;
    return {rows_, columns_, product(halves, LooseRows<T>::of(both)), numbering.ghosts};
  }

  CONJURE_COLD SpreadMatrix plus_diagonal(const Buffer<T>& d) const {
    return plus(banded(rows_, columns_, 1, d));
  }

  /// The entries in the ghosts' columns go through the host to their owners.
  CONJURE_COLD SpreadMatrix transposed() const {
    const SpreadMatrix own(columns_, rows_, transpose(space(), LooseRows<T>::of(a_), columns_.rows));
    return rows_.comm.size() == 1 ? own : own.plus(assembled(columns_, rows_, foreign_transposed()));
  }

  CONJURE_COLD Buffer<T> diagonal() const {
    return tabulate<T>(space(), a_.rows, DiagonalEntry<T>{a_.view()});
  }

  CONJURE_COLD Buffer<T> diagonal_of_product(const SpreadMatrix& right) const {
    const LooseRows<T> all = with_ghosts(right);
    const Buffer<T> out(space(), a_.rows);
    run_plain(space(), Subwarps(a_.rows, a_.entries()),
              DiagonalOfProduct<T>{{}, a_.plain(), all.view(), out.data()});
    return out;
  }

  /// Those of all ranks that have an entry that is not zero.
  CONJURE_COLD Index rows_in_use(bool off_diagonal = false) const {
    return rows_.comm.total(count_where(space(), a_.rows, HasEntry<T>{a_.plain(), off_diagonal}));
  }

  /// A row or an element for each column, the ghosts' too.
  CONJURE_COLD LooseRows<T> with_ghosts(const SpreadMatrix& right) const {
    Numbering unused = right.numbering_;
    return ghosts().extended(LooseRows<T>::of(right.a_), unused);
  }
  CONJURE_COLD Buffer<T> with_ghosts(const Buffer<T>& v) const { return ghosts().extended(v); }

  CONJURE_COLD Relaxer<T> relaxer() const {
    Relaxer<T> made = relaxer_of(halo(), PlainMatrix<T>(space(), LooseRows<T>::of(a_)), columns_.rows);
    made.transposed = [a = *this] { return a.transposed().relaxer(); };
    return made;
  }

 private:
  static CsrData<T> even_rows(const Team<Space>& rows, Index width, const Buffer<Local>& column,
                              const Buffer<T>& value) {
    return {rows.rows,
            column.size(),
            {{}, tabulate<Index>(rows.space, rows.rows + 1, Stepped{{}, width})},
            column,
            value};
  }

  /// From rows in any order, which may have vacant places.
  CONJURE_COLD static SpreadMatrix tidied(const Team<Space>& rows, const Team<Space>& columns,
                                          const CsrData<T>& all, const std::vector<Index>& ghosts) {
    const CsrData<T> used =
        copy_kept(rows.space, {all.plain(), nullptr, nullptr}, rows.rows, columns.rows + std::ssize(ghosts));
    return {rows, columns, sort_rows(rows.space, LooseRows<T>::of(used)), ghosts};
  }

  CONJURE_COLD static CsrData<T> copy_kept(const Space& space, const KeptEntries<T>& kept, Index rows,
                                           Index columns) {
    const CsrData<T> part = rows_from<T>(space, offsets_of(space, rows, kept), columns);
    space.for_each(rows, CopyKept<T>{kept, part.plain()});
    return part;
  }

  CONJURE_COLD CsrData<T> product(const CsrData<T>& left, const LooseRows<T>& right) const {
    return sort_rows(space(), SparseProduct<T, Space>(space(), left, right).rows());
  }

  CONJURE_COLD const HaloExchange<T, Space>& halo() const {
    if (!*halo_) halo_->emplace(HaloExchange<T, Space>::of(columns_, numbering_));
    return **halo_;
  }

  GhostRows<T, Space> ghosts() const { return GhostRows<T, Space>(halo()); }

  /// What the other ranks have in this one's columns, as its rows.
  CONJURE_COLD Coo<T> foreign_transposed() const {
    const auto ghost = tabulate<Local>(space(), numbering_.size(), Stepped{{}, 1, numbering_.owned});
    const CsrData<T> border =
        copy_kept(space(), {a_.plain(), nullptr, ghost.data()}, a_.rows, numbering_.size());
    const CsrData<T> turned = transpose(space(), LooseRows<T>::of(border), std::ssize(numbering_.ghosts));
    const std::vector<Index> start = fetch(space(), turned.start().data(), turned.rows + 1);
    const HostArray<Local> column(fetch(space(), turned.column.data(), turned.entries()));
    const HostArray<T> value(fetch(space(), turned.value.data(), turned.entries()));
    Coo<T> leaving;
    for (const auto& [global, local] : numbering_.ascending()) {
      const Index* span = start.data() + (local - numbering_.owned);
      for (Index e = span[0]; e < span[1]; ++e) leaving.add(global, rows_.first_row + column[e], value[e]);
    }
    const AnyComm& comm = rows_.comm;
    comm.agree([] {});
    const Routes routes(comm, Partition(comm, columns_.rows), leaving.row_indices);
    Coo<T> arrived{columns_.rows, rows_.global_rows, routes.deliver(comm, leaving.row_indices),
                   routes.deliver(comm, leaving.column_indices), routes.deliver(comm, leaving.values)};
    for (Index& row : arrived.row_indices) row -= columns_.first_row;
    return arrived;
  }

  Team<Space> rows_;
  Team<Space> columns_;
  CsrData<T> a_;
  Numbering numbering_;
  std::shared_ptr<std::optional<HaloExchange<T, Space>>> halo_ =
      std::make_shared<std::optional<HaloExchange<T, Space>>>();  // from its first use on
};

}  // namespace conjure::detail
