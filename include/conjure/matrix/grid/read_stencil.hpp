// Finds a matrix's grid from the columns of a few rows, and reads all rows as a stencil on it.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "conjure/matrix/analysis/row_sample.hpp"
#include "conjure/matrix/analysis/row_walks.hpp"
#include "conjure/matrix/formats/export.hpp"
#include "conjure/matrix/grid/stencil.hpp"

namespace conjure::detail {

/// A rank's rows as cells. Where its share starts or ends within a plane, the rest of that plane is dead.
struct GridOfRows {
  Grid grid;
  int first = 0;  // the cell of row 0
};

/// The grids that the sample allows, the likeliest first. A line's and a plane's lengths are among the
/// distances that many rows have between their diagonal and an entry.
CONJURE_COLD inline std::vector<GridOfRows> guess_grids(const RowSample& sample, Index first_row) {
  constexpr int widest = 27;
  constexpr int least_side = 3;
  std::map<Index, Index> counts;
  Index coupled = 0;
  for (const SampledRow& row : sample.rows) {
    if (row.length > widest || counts.size() > 200) return {};
    coupled += row.length > 1 ? 1 : 0;
    for (int k = 0; k < row.length; ++k) ++counts[magnitude<Index>(sample.entry(row, k).column - row.row)];
  }
  std::vector<Index> usual;
  for (const auto& [distance, count] : counts) {
    if (distance >= least_side && 2 * count > coupled) usual.insert(usual.begin(), distance);
  }
  // Whether all of them lead to one of the 26 neighbours, or round a periodic end.
  const auto explains = [&](Index line, Index plane) {
    const auto beside = [](Index distance, Index period) {
      return lesser(distance % period, period - distance % period);
    };
    return std::ranges::all_of(usual, [&](Index distance) {
      return beside(distance, line) <= 1 && beside(distance, plane) <= line + 1;
    });
  };
  const Index rows = sample.all_rows;
  std::vector<GridOfRows> grids;
  for (const bool whole : {true, false}) {
    for (const Index plane : usual) {
      const Index first = whole ? 0 : first_row % plane;
      if (whole ? rows % plane != 0 : first == 0 && rows % plane == 0) continue;
      for (const Index line : usual) {
        if (plane % line != 0 || !explains(line, plane) || first + rows + 2 * plane > max_local_size / 2)
          continue;
        grids.push_back({{{static_cast<int>(line), static_cast<int>(plane / line),
                           static_cast<int>(divide_up(first + rows, plane))}},
                         static_cast<int>(first)});
      }
    }
  }
  return grids;
}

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
    seams,  // links from the last cell round to the first, for each axis
    sums = seams + axes
  };

  Stencil stencil;
  int first;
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
    const Cell c = this->stencil.grid.cell(static_cast<int>(row) + this->first);
    Tally tally{};
    if (!is_fixed(row)) {
      layout.for_each_entry(row, [&](Index column, T value) {
        if (value == 0 || is_fixed(column)) return;
        tally.sum += value;
        tally.add(this->stencil.grid, c, static_cast<int>(column - row),
                  static_cast<float>(this->scale * value));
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
struct Launch<ElementsBy<1>, KeepTotals<ReadStencil<T, Layout>>>
    : LaunchWith<stencil_registers, vector_blocks> {};

}  // namespace conjure::detail
