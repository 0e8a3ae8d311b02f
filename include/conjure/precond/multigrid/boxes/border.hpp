// The links from a rank's cells to those of other ranks. Every level of boxes keeps the finest level's links
// and halo, and only asks which of its own cells they now belong to, so coarsening takes no messages.
#pragma once

#include "conjure/matrix/algebra/sparse_product.hpp"
#include "conjure/matrix/distributed/product.hpp"
#include "conjure/matrix/grid/guess.hpp"
#include "conjure/precond/multigrid/boxes/coarsen.hpp"
#include "conjure/precond/multigrid/level.hpp"

namespace conjure::detail {

/// Lists the links of a matrix's border rows. Those of fixed rows or columns get the weight 0.
template <class T>
struct ListLinks {
  SparseView<T> border;
  const Local* rows;
  const Local* place;  // of each ghost, among what arrives
  const float* fixed;  // null for none
  Index owned;
  const Local* cell_of_row;  // null where they have the same numbers
  double scale;
  std::uint64_t* cell;
  SparseView<float> out;

  CONJURE_HD void operator()(Index b) const {
    for (Index k = border.start[b]; k < border.start[b + 1]; ++k) {
      const bool is_free = fixed == nullptr || fixed[rows[b]] + fixed[owned + border.column[k]] == 0;
      cell[k] = static_cast<std::uint64_t>(cell_of_row != nullptr ? cell_of_row[rows[b]] : rows[b]);
      out.column[k] = place[border.column[k]];
      out.value[k] = is_free ? static_cast<float>(-scale * border.value[k]) : 0;
    }
  }
};

template <class Number>
struct BoxOfCell {
  Boxes boxes;
  const Number* cell;
  CONJURE_HD int operator()(Index k) const {
    return boxes.box_of(boxes.fine.cell(static_cast<int>(cell[k])));
  }
};

struct StartsCell {
  const std::uint64_t* cell;
  Index links;
  CONJURE_HD bool operator()(Index k) const { return k == 0 || k == links || cell[k] != cell[k - 1]; }
};

/// Of the links of each border cell.
struct BorderPass : RowPass {
  SparseView<float> links;
  const Local* cells;
  float factor;
  const float* arrived;  // null for ones

  CONJURE_HD float sum(const auto& subwarp, Index r) const {
    float total = 0;
    subwarp.each(links.start[r], links.start[r + 1], [&](Index k) {
      total += links.value[k] * (arrived != nullptr ? arrived[links.column[k]] : 1);
    });
    return factor * subwarp.sum(total);
  }
};

struct AddGhosts : BorderPass {
  float* b;
  float* saved;  // gets what was there, unless it is null
  Gate gate;

  CONJURE_HD void row(const auto& subwarp, Index r) const {
    const float total = sum(subwarp, r);
    if (!subwarp.leads()) return;
    if (saved != nullptr) saved[r] = b[cells[r]];
    b[cells[r]] += total;
  }
};

struct RestoreBorder : RowPass {
  const Local* cells;
  const float* saved;
  float* b;
  Gate gate;

  CONJURE_HD float read(Index r) const { return saved[r]; }

  CONJURE_HD Sums<0> write(Index r, float value) const {
    b[cells[r]] = value;
    return {};
  }
};

struct AddToSurplus : BorderPass {
  Stencil a;

  CONJURE_HD void row(const auto& subwarp, Index r) const {
    const float total = sum(subwarp, r);
    Word& word = a.z_and_surplus[cells[r]];
    if (subwarp.leads()) word = word_of(lower_of(word), upper_of(word) + total);
  }
};

/// What a halo sends: x, with the correction of its box unless that is null.
struct CorrectedValue {
  Boxes boxes;
  const float* x;
  const float* coarse;
  Gate gate;

  CONJURE_HD float input(Index i) const {
    return x[i] + (coarse != nullptr ? coarse[boxes.box_of(boxes.fine.cell(static_cast<int>(i)))] : 0);
  }
};

/// The row of a value that arrives gets one entry, in its ghost's column.
struct NoteGhost {
  const Local* place;
  const Local* column;
  Local owned;
  float value;
  SparseView<float> out;

  CONJURE_HD void operator()(Index g) const {
    out.column[place[g]] = column[g] - owned;
    out.value[place[g]] = value;
  }
};

/// Of one level. Copies share the arrays. All calls that make one are collective, inside `agree`.
template <class Space>
class GridBorder {
 public:
  /// Of the finest level, from what `ListLinks` takes.
  template <class T>
  CONJURE_COLD static GridBorder of(const Team<Space>& team, const BorderRows<T>& border, const float* fixed,
                                    const Local* cell_of_row, double scale) {
    const Space& space = team.space;
    const CsrData<T>& rows = border.entries;
    const Buffer<std::uint64_t> cell(space, rows.entries());
    const CsrData<float> links{0, 0, {}, {space, rows.entries()}, {space, rows.entries()}};
    space.for_each(rows.rows, ListLinks<T>{rows.plain(), border.rows.data(), border.plan.place.data(), fixed,
                                           team.rows, cell_of_row, scale, cell.data(), links.plain()});
    HaloPlan plan = border.plan;
    if (cell_of_row != nullptr) plan.wanted = picked<Local>(space, cell_of_row, plan.wanted);
    return {team, plan, cell, links, 1};
  }

  /// Of boxes that are twice as wide, along every axis.
  CONJURE_COLD GridBorder coarsened(const Boxes& boxes) const {
    const auto cell =
        tabulate<std::uint64_t>(space(), cell_.size(), BoxOfCell<std::uint64_t>{boxes, cell_.data()});
    HaloPlan plan = halo_.plan();
    plan.wanted = tabulate<Local>(space(), plan.wanted.size(), BoxOfCell<Local>{boxes, plan.wanted.data()});
    return {halo_.team(), plan, cell, links_, factor_ / 2};
  }

  Index cells() const { return cells_.size(); }
  Index links() const { return cell_.size(); }

  /// The smoother takes the ghosts' values as given, so it needs their links only in its diagonal.
  void add_to_diagonal(const Stencil& a) const { run(AddToSurplus{pass(nullptr), a}); }

  void exchange(const CorrectedValue& values) const {
    halo_.pack(values);
    halo_.begin();
    halo_.end();
  }

  /// After `exchange`, adds the ghosts' part of the residual to the right-hand side of the boxes.
  void restrict_ghosts(const GridBorder& of_boxes, float* coarse, Gate gate) const {
    BorderPass boxes = of_boxes.pass(halo_.arrived());
    boxes.factor = factor_;
    of_boxes.run(AddGhosts{boxes, coarse, nullptr, gate});
  }

  /// After `exchange`, moves the ghosts' part of A x into b until `restore`.
  // NOLINTNEXTLINE(readability-non-const-parameter): the pass writes there
  void add_ghosts(float* b, Gate gate) const {
    run(AddGhosts{pass(halo_.arrived()), b, saved_.data(), gate});
  }

  void restore(float* b, Gate gate) const {
    if (cells() > 0)
      run_plain(space(), Elements{cells()}, RestoreBorder{{}, cells_.data(), saved_.data(), b, gate});
  }

  /// As entries of a matrix whose columns are this level's cells, to which it adds their ghosts.
  CONJURE_COLD RowTails<float> entries(Numbering& columns, Buffer<std::uint64_t>& words) const {
    const Index ghosts = halo_.ghosts();
    const auto all = GhostRows(halo_).extended(tabulate<Local>(space(), columns.owned, Itself{}), columns);
    if (cells() == 0) return {};
    // A product with this matrix adds up the links that lead to the same ghost.
    CsrData<float> merges = rows_from<float>(space(), tabulate<Index>(space(), ghosts + 1, Itself{}),
                                             std::ssize(columns.ghosts), ghosts);
    space().for_each(ghosts, NoteGhost{halo_.plan().place.data(), all.data() + columns.owned,
                                       static_cast<Local>(columns.owned), -factor_, merges.plain()});
    SparseProduct<float, Space> product(space(), links_, LooseRows<float>::of(merges), Span::longest, 0);
    words =
        tabulate<std::uint64_t>(space(), divide_up(columns.owned, 32), BorderWord{cells_.data(), cells()});
    return {sort_rows(space(), product.rows()), words.data()};
  }

 private:
  /// It sorts the links by their cells.
  CONJURE_COLD GridBorder(const Team<Space>& team, const HaloPlan& plan, const Buffer<std::uint64_t>& cell,
                          const CsrData<float>& links, float factor)
      : halo_(team, plan), cell_(cell), factor_(factor) {
    const auto order = tabulate<std::uint32_t>(space(), cell.size(), Itself{});
    if (!cell.empty()) space().sort(cell.data(), order.data(), cell.size(), bits_of(most_cells));
    links_.column = picked<Local>(space(), links.column.data(), order);
    links_.value = picked<float>(space(), links.value.data(), order);
    links_.offsets.wide = select<Index>(space(), cell.size() + 1, StartsCell{cell.data(), cell.size()});
    links_.rows = links_.start().size() - 1;
    links_.columns = halo_.ghosts();
    cells_ = tabulate<Local>(space(), links_.rows,
                             PickAt<std::uint64_t, Index>{cell.data(), links_.start().data()});
    saved_ = {space(), links_.rows};
    team.comm.agree([] {});
  }

  const Space& space() const { return halo_.team().space; }
  BorderPass pass(const float* arrived) const {
    return {{}, links_.plain(), cells_.data(), factor_, arrived};
  }

  template <class Phase>
  void run(const Phase& phase) const {
    if (cells() > 0) run_plain(space(), Subwarps(cells(), links()), phase);
  }

  HaloExchange<float, Space> halo_;
  Buffer<std::uint64_t> cell_;  // of each link
  CsrData<float> links_;        // a row for each border cell, and a column for each value that arrives
  float factor_;                // of their weights, on this level
  Buffer<Local> cells_;
  Buffer<float> saved_;
};

}  // namespace conjure::detail
