// Guesses a matrix's grid from the columns of a few rows. Only reading all of them shows whether it is right.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "conjure/comm/partition.hpp"
#include "conjure/matrix/analysis/row_sample.hpp"
#include "conjure/matrix/grid/grid.hpp"

namespace conjure::detail {

/// Consecutive rows that fill a box of cells in its own order, but for the first few cells and the last.
struct Patch {
  Index first_row;
  Grid shape;
  int skipped = 0;
  int origin[axes] = {};  // in the grid

  CONJURE_HD Cell cell_of(Index row) const { return shape.cell(static_cast<int>(row - first_row) + skipped); }
};

/// A rank's rows as cells. Without patches each row has the cell of its own number. Cells without a row are
/// dead.
struct GridOfRows {
  Grid grid;
  std::vector<Patch> patches{};
};

struct CellOfRow {
  Grid grid;
  const Patch* patches;
  Index count;

  CONJURE_HD int operator()(Index row) const {
    const Patch patch = patches[bisect(1, count, [&](Index p) { return patches[p].first_row > row; }) - 1];
    const Cell c = patch.cell_of(row);
    return grid.index(patch.origin[0] + c.at[0], patch.origin[1] + c.at[1], patch.origin[2] + c.at[2]);
  }
};

/// Steps between cells, twice over, fit an int.
inline constexpr Index most_cells = max_local_size / 2;

/// The distances from the diagonal that many of these rows have among the columns of their own share, the
/// longest first. A line's and a plane's lengths are among them. Empty for rows that are no stencil.
CONJURE_COLD inline std::vector<Index> usual_distances(const RowSample& sample,
                                                       std::span<const SampledRow> rows, Rows share) {
  constexpr int widest = 27;
  constexpr int least_side = 3;
  std::map<Index, Index> counts;
  Index coupled = 0;
  for (const SampledRow& row : rows) {
    if (row.length > widest || counts.size() > 200) return {};
    coupled += row.length > 1 ? 1 : 0;
    for (int k = 0; k < row.length; ++k) {
      const Index column = sample.entry(row, k).column;
      if (column >= share.first && column < share.first + share.count) ++counts[magnitude(column - row.row)];
    }
  }
  std::vector<Index> usual;
  for (const auto& [distance, count] : counts) {
    if (distance >= least_side && 2 * count > coupled) usual.insert(usual.begin(), distance);
  }
  return usual;
}

/// The boxes in which all those distances lead to one of the 26 neighbours or round a periodic end, the
/// likeliest first. With `before`, the rows are a stretch of a larger grid that starts so many cells in.
CONJURE_COLD inline std::vector<Patch> patches_for(const std::vector<Index>& usual, Rows share,
                                                   std::optional<Index> before) {
  const auto beside = [](Index distance, Index period) {
    return lesser(distance % period, period - distance % period);
  };
  std::vector<Patch> found;
  for (const Index plane : usual) {
    const Index skipped = before.value_or(0) % plane;
    const bool is_whole = skipped == 0 && share.count % plane == 0;
    if (is_whole == before.has_value() || share.count + 2 * plane > most_cells) continue;
    for (const Index line : usual) {
      const auto is_neighbour = [&](Index distance) {
        return beside(distance, line) <= 1 && beside(distance, plane) <= line + 1;
      };
      if (plane % line != 0 || !std::ranges::all_of(usual, is_neighbour)) continue;
      const Grid shape{{static_cast<int>(line), static_cast<int>(plane / line),
                        static_cast<int>(divide_up(skipped + share.count, plane))}};
      found.push_back({share.first, shape, static_cast<int>(skipped)});
    }
  }
  return found;
}

/// For the rows of one rank, whose first has this global number.
CONJURE_COLD inline std::vector<GridOfRows> guess_grids(const RowSample& sample, Index first_row) {
  const Rows all{0, sample.all_rows};
  const std::vector<Index> usual = usual_distances(sample, sample.rows, all);
  std::vector<GridOfRows> grids;
  for (const Patch& whole : patches_for(usual, all, std::nullopt)) grids.push_back({whole.shape});
  for (const Patch& stretch : patches_for(usual, all, first_row)) grids.push_back({stretch.shape, {stretch}});
  return grids;
}

/// For rows that were gathered from ranks with a box of the grid each, as a Cartesian decomposition gives.
class PatchworkGuess {
 public:
  using Sampler = std::function<RowSample(const std::vector<Local>& rows)>;

  /// `shares` has each rank's rows.
  CONJURE_COLD static std::optional<GridOfRows> of(const std::vector<Index>& shares, const Sampler& sample) {
    constexpr std::size_t most_shares = 1024;
    PatchworkGuess guess;
    if (shares.size() < 2 || shares.size() > most_shares || !guess.find_shapes(shares, sample) ||
        !guess.find_origins(sample))
      return std::nullopt;
    return guess.joined();
  }

 private:
  CONJURE_COLD bool find_shapes(const std::vector<Index>& shares, const Sampler& sample) {
    constexpr std::size_t each = 32;
    std::vector<Rows> filled;
    std::vector<Local> chosen;
    for (Index first = 0; const Index count : shares) {
      if (count > 0) filled.push_back({first, count});
      for (std::size_t k = 0; count > 0 && k < each; ++k)
        chosen.push_back(static_cast<Local>(
            first + static_cast<Index>(uniform(chosen.size()) * static_cast<double>(count))));
      first += count;
    }
    const RowSample found = sample(chosen);
    for (const Rows share : filled) {
      const auto rows = std::span(found.rows).subspan(each * patches_.size(), each);
      const std::vector<Patch> shapes = patches_for(usual_distances(found, rows, share), share, std::nullopt);
      if (shapes.empty()) return false;
      patches_.push_back(shapes.front());
    }
    return !patches_.empty();
  }

  /// The middle of each patch's last face along an axis leads to the next patch, which belongs to a later
  /// rank.
  CONJURE_COLD bool find_origins(const Sampler& sample) {
    std::vector<Local> faces;
    for (const Patch& patch : patches_) {
      for (int a = 0; a < axes; ++a) {
        const auto at = [&](int axis) {
          return axis == a ? patch.shape.side[axis] - 1 : patch.shape.side[axis] / 2;
        };
        faces.push_back(static_cast<Local>(patch.first_row + patch.shape.index(at(0), at(1), at(2))));
      }
    }
    const RowSample found = sample(faces);
    std::vector<bool> placed(patches_.size());
    placed[0] = true;
    for (std::size_t k = 0; k < faces.size(); ++k) {
      const Patch& patch = patches_[k / axes];
      if (!placed[k / axes]) return false;
      std::vector<Index> beyond;
      for (int e = 0; e < found.rows[k].known(); ++e) {
        if (const Index column = found.entry(found.rows[k], e).column;
            column >= patch.first_row + patch.shape.cells())
          beyond.push_back(column);
      }
      if (beyond.empty() || patch.shape.side[k % axes] == 1) continue;
      const Index column = beyond[beyond.size() / 2];
      const auto next = std::ranges::upper_bound(patches_, column, {}, &Patch::first_row) - 1;
      placed[static_cast<std::size_t>(next - patches_.begin())] = true;
      for (std::size_t a = 0; a < axes; ++a)
        next->origin[a] = patch.origin[a] + patch.cell_of(faces[k]).at[a] + (a == k % axes ? 1 : 0) -
                          next->cell_of(column).at[a];
    }
    return true;
  }

  /// Empty if patches overlap, or leave much of their grid dead.
  CONJURE_COLD std::optional<GridOfRows> joined() const {
    GridOfRows all{{}, patches_};
    bool in_order = true;
    for (const Patch& patch : patches_) {
      for (int a = 0; a < axes; ++a)
        all.grid.side[a] = greater(all.grid.side[a], patch.origin[a] + patch.shape.side[a]);
      const auto overlaps = [&](const Patch& other) {
        const auto along = [&](int a) {
          return patch.origin[a] < other.origin[a] + other.shape.side[a] &&
                 other.origin[a] < patch.origin[a] + patch.shape.side[a];
        };
        return &other != &patch && along(0) && along(1) && along(2);
      };
      if (*std::ranges::min_element(patch.origin) < 0 || std::ranges::any_of(patches_, overlaps))
        return std::nullopt;
      in_order = in_order && patch.first_row == Index{patch.origin[2]} * patch.shape.stride(2);
    }
    const auto rows = static_cast<double>(patches_.back().first_row + patches_.back().shape.cells());
    const double cells = 1.0 * all.grid.side[0] * all.grid.side[1] * all.grid.side[2];
    if (cells > lesser(1.5 * rows, static_cast<double>(most_cells))) return std::nullopt;
    const auto is_slab = [&](const Patch& patch) { return patch.shape.stride(2) == all.grid.stride(2); };
    if (in_order && std::ranges::all_of(patches_, is_slab)) all.patches.clear();
    return all;
  }

  std::vector<Patch> patches_;
};

}  // namespace conjure::detail
