// Reads a matrix's rows as a stencil on a grid, and sums what does not fit.
#pragma once

#include "conjure/matrix/formats/export.hpp"
#include "conjure/matrix/grid/stencil.hpp"

namespace conjure::detail {

/// Where the stencil goes, and what belongs to it.
template <class T>
struct StencilReading {
  /// The sums over the free rows.
  enum Sum : std::uint8_t {
    strays,    // entries that lead to no neighbour, and rows beyond the range of single precision
    misfit,    // of each diagonal entry, the part that links along the axes cannot stand for
    positive,  // diagonal entries
    negative,
    diagonal,  // magnitudes, like the next
    surplus,
    seams  // links from the last cell round to the first, for each axis
  };
  static constexpr int sums = seams + axes;

  Stencil stencil;
  const Local* cell_of_row;  // null where they have the same numbers
  double scale;
  double entry_error;                      // relative; a smaller surplus is rounding, and counts as none
  const float* fixed;                      // marks the rows and ghosts that are left out; null for none
  typename RowTails<T>::InKernel tails{};  // they count in the surplus alone
};

template <class T>
using StencilSums = Sums<StencilReading<T>::sums>;

/// An entry that leads across an edge or a corner goes to the link along each axis that it crosses. That
/// keeps the energy of smooth vectors, unless the stencil is skewed.
template <class T, class Layout>
struct ReadStencil : StencilReading<T> {
  using Reading = StencilReading<T>;
  static constexpr int sums = Reading::sums;
  Layout layout;

  CONJURE_HD static Nothing read(Index /*item*/) { return {}; }

  CONJURE_HD Sums<sums> write(Index item, Nothing /*loaded*/) const {
    const Index row = stored_row(layout, item);
    const Cell c = this->stencil.grid.cell(cell_of(row));
    Tally tally{};
    if (!is_fixed(row)) {
      layout.for_each_entry(row, [&](Index column, T value) {
        if (value == 0 || is_fixed(column)) return;
        tally.sum += value;
        tally.add(this->stencil.grid, c, cell_of(column) - c.index, static_cast<float>(this->scale * value));
      });
      this->tails.for_each_entry(row,
                                 [&](Index column, T value) { tally.sum += is_fixed(column) ? 0 : value; });
    }
    return finish(c, tally);
  }

 private:
  struct Tally {
    double sum;
    float diagonal;
    float links[axes];
    float skew[axes];  // the mixed moments
    float positive;    // entries beside the diagonal, like the next
    float negative;
    int strays;

    CONJURE_HD void add(const Grid& grid, const Cell& c, int step, float entry) {
      if (step == 0) return void(diagonal += entry);
      (entry > 0 ? positive : negative) += entry;
      int way[axes];
      int rest = step + c.index;  // from the start of the cell's plane, then of its line, then from itself
      CONJURE_UNROLL
      for (int a = axes - 1; a >= 0; --a) {
        rest -= c.at[a] * grid.stride(a);
        const auto reaches = [&](int by) {
          return static_cast<unsigned>(rest - by) < static_cast<unsigned>(grid.stride(a));
        };
        const bool prefers_below = grid.side[a] == 2 && c.at[a] == 1;
        way[a] = reaches(0) ? 0 : reaches(c.above[a]) && !prefers_below ? 1 : -1;
        const int by = way[a] == 0 ? 0 : way[a] > 0 ? c.above[a] : c.below[a];
        strays += reaches(by) ? 0 : 1;
        rest -= by;
      }
      CONJURE_UNROLL
      for (int a = 0; a < axes; ++a) {
        links[a] -= way[a] > 0 ? entry : 0;
        skew[a] += static_cast<float>(way[a] * way[(a + 1) % axes]) * entry;
      }
    }
  };

  CONJURE_HD int cell_of(Index i) const {
    return this->cell_of_row != nullptr ? this->cell_of_row[i] : static_cast<int>(i);
  }
  CONJURE_HD bool is_fixed(Index i) const { return this->fixed != nullptr && this->fixed[i] != 0; }

  CONJURE_HD Sums<sums> finish(const Cell& c, Tally tally) const {
    const float size = magnitude(tally.diagonal);
    const float sign = tally.diagonal < 0 ? -1 : 1;
    const bool in_range = size > 1e-18F && size < 1e30F;
    const auto sum = static_cast<float>(sign * this->scale * tally.sum);
    const float kept = sum > this->entry_error * size ? sum : 0;
    // A deficit lowers the smallest eigenvalues, so a little of it matters.
    float unfit = (sign > 0 ? tally.positive : -tally.negative) + 1000 * greater(-sum, 0.0F);
    Sums<sums> terms{};
    CONJURE_UNROLL
    for (int a = 0; a < axes; ++a) {
      if (sign * tally.links[a] < 0) tally.links[a] = 0;
      unfit += magnitude(tally.skew[a]);
      terms.term[Reading::seams + a] = c.above[a] < 0 && tally.links[a] != 0 ? 1 : 0;
    }
    this->stencil.store(c.index, tally.links, sign * kept);
    if (size == 0 && tally.positive == tally.negative) return {};
    terms.term[Reading::strays] = tally.strays + (in_range ? 0 : 1);
    terms.term[Reading::misfit] = in_range ? unfit / size : 0;
    terms.term[Reading::positive] = sign > 0 ? 1 : 0;
    terms.term[Reading::negative] = sign < 0 ? 1 : 0;
    terms.term[Reading::diagonal] = size;
    terms.term[Reading::surplus] = kept;
    return terms;
  }
};

template <class T, class Layout>
struct Launch<ElementsBy<1>, KeepTotals<ReadStencil<T, Layout>>> : LaunchWith<many_registers, vector_blocks> {
};

}  // namespace conjure::detail
