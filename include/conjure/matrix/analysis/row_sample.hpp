// A few hundred seeded rows of a matrix, on the host: enough to tell what kind it is, for the cost of one
// small kernel. What they suggest is only ever a hint.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "conjure/comm/collective/any_comm.hpp"
#include "conjure/matrix/formats/layout.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

struct SampledRow {
  static constexpr int most_columns = 144;
  Local row;
  Local length;
  Local neighbours_length;  // of the row of one of this one's columns
  double diagonal;
  double above;  // the sum of the positive entries beside the diagonal
  double below;  // and of the negative ones

  CONJURE_HD int known() const { return lesser(length, Local{most_columns}); }
};

/// The first entries of all sampled rows lie side by side, and so on, so that short rows are quick to fetch.
struct SampledEntry {
  Local column;
  float share;  // of the diagonal entry, or zero without one
};

/// Runs of consecutive rows, one from each equal part of the matrix.
template <class Layout>
struct SampleRows {
  static constexpr Index runs = 24;
  static constexpr Index run = 24;
  Layout layout;
  SampledRow* out;
  SampledEntry* entries;
  Index count;
  const Local* chosen;  // in their place, unless it is null

  CONJURE_HD Index row_of_item(Index item) const {
    if (chosen != nullptr) return chosen[item];
    if (layout.rows <= runs * run) return item;
    const Index part = layout.rows / runs;
    const auto seed = static_cast<std::uint64_t>(item / run);
    return item / run * part + static_cast<Index>(splitmix64(seed) >> 33U) % (part - run + 1) + item % run;
  }

  CONJURE_HD Local length_of(Index row) const {
    if constexpr (RowAfterRow<Layout>) {
      return static_cast<Local>(layout.length(row));
    } else {
      Local length = 0;
      layout.for_each_entry(row, [&](Index /*column*/, typename Layout::Value /*value*/) { ++length; });
      return length;
    }
  }

  CONJURE_HD void operator()(Index item) const {
    const Index row = row_of_item(item);
    SampledRow& sampled = out[item];
    sampled.row = static_cast<Local>(row);
    const double diagonal = layout.diagonal(row);
    layout.for_each_entry(row, [&](Index column, typename Layout::Value value) {
      if (sampled.length < SampledRow::most_columns)
        entries[sampled.length * count + item] = {static_cast<Local>(column),
                                                  diagonal != 0 ? static_cast<float>(value / diagonal) : 0};
      ++sampled.length;
      (column == row ? sampled.diagonal : value > 0 ? sampled.above : sampled.below) += value;
    });
    if (sampled.length == 0) return;
    const auto drawn = static_cast<Index>(uniform(static_cast<std::uint64_t>(row)) * sampled.known());
    const Local other = entries[drawn * count + item].column;
    if (other < layout.rows) sampled.neighbours_length = length_of(other);
  }
};

/// Adds the weight of the entries in other ranks' columns, which lie in these rows.
template <class Layout>
struct SampleBorder {
  Layout border;
  const Local* border_rows;
  SampledRow* out;

  CONJURE_HD void operator()(Index item) const {
    SampledRow& sampled = out[item];
    const Index at = bisect(0, border.rows, [&](Index b) { return border_rows[b] >= sampled.row; });
    if (at == border.rows || border_rows[at] != sampled.row) return;
    border.for_each_entry(at, [&](Index /*column*/, typename Layout::Value value) {
      (value > 0 ? sampled.above : sampled.below) += value;
    });
  }
};

struct RowSample {
  static constexpr Index largest_block = 8;
  Index all_rows = 0;
  std::vector<SampledRow> rows;
  std::vector<SampledEntry> all_entries;
  mutable std::optional<Index> known_node_size{};

  /// Of one of `rows`.
  SampledEntry entry(const SampledRow& row, int k) const {
    return all_entries[static_cast<std::size_t>(k * std::ssize(rows) + (&row - rows.data()))];
  }

  /// Means over the rows. The first two are of rows that are divided by their diagonal entries.
  struct Distance {
    double of_off_diagonals;  // the part of their weight that has moved
    double of_sums;
    double growth;  // the binary logarithm of the diagonal entry's factor
    double spread;  // the standard deviation of that
  };

  /// Collective. From a sample of the same rows, whose pattern may differ.
  CONJURE_COLD Distance distance(const RowSample& other, const AnyComm& comm) const {
    double sums[5] = {};
    for (std::size_t i = 0; i < lesser(rows.size(), other.rows.size()); ++i) {
      const SampledRow& row = rows[i];
      const SampledRow& old = other.rows[i];
      const auto [weight, sum] = off_diagonals(row);
      const auto [old_weight, old_sum] = other.off_diagonals(old);
      if (!(weight + old_weight > 0)) continue;
      double moved = weight + old_weight;
      for (int k = 0; k < row.known(); ++k) {
        const SampledEntry now = entry(row, k);
        const double before = now.column != row.row ? other.share_of(old, now.column, k) : 0;
        moved -= magnitude<double>(now.share) + magnitude(before) - magnitude(now.share - before);
      }
      const double factor = old.diagonal != 0 ? row.diagonal / old.diagonal : 0;
      sums[0] += moved / (weight + old_weight);
      sums[1] += magnitude(sum - old_sum);
      constexpr double change_of_sign = 50;
      const double orders = factor > 0 && is_finite(factor) ? std::log2(factor)
                            : i % 2 == 0                    ? change_of_sign
                                                            : -change_of_sign;
      sums[2] += orders;
      sums[3] += orders * orders;
      sums[4] += 1;
    }
    comm.sum(sums, 5);
    const double count = greater(sums[4], 1.0);
    const double growth = sums[2] / count;
    return {sums[0] / count, sums[1] / count, growth,
            std::sqrt(greater(sums[3] / count - growth * growth, 0.0))};
  }

  /// Collective. Whether the unknowns of such nodes are values of one field, as in a cell of discontinuous
  /// elements: most rows then sum to zero as a whole, but not for each unknown of a node.
  CONJURE_COLD bool is_one_field(Index size, const AnyComm& comm) const {
    double counts[2] = {};
    for (const SampledRow& row : rows) {
      if (row.length < 2 || row.length > SampledRow::most_columns) continue;
      double parts[largest_block] = {};
      for (int k = 0; k < row.length; ++k) parts[entry(row, k).column % size] += entry(row, k).share;
      double apart = 0;
      for (const double part : parts) apart += magnitude(part);
      const double whole = magnitude((row.diagonal + row.above + row.below) / row.diagonal);
      counts[0] += apart > 0.1 && whole < 0.1 * apart ? 1 : 0;
      counts[1] += 1;
    }
    comm.sum(counts, 2);
    return counts[0] > 0.7 * counts[1];
  }

  /// Collective. The largest size of nodes whose blocks are nearly as full as those of any, and mostly so.
  CONJURE_COLD Index block_size(const AnyComm& comm) const {
    double sums[largest_block + 1][3] = {};  // entries, places for them, and ranks that it does not divide
    for (Index size = 2; size <= largest_block; ++size) {
      sums[size][2] = all_rows % size != 0 ? 1 : 0;
      if (all_rows % size == 0) count_blocks(size, sums[size][0], sums[size][1]);
    }
    comm.sum(&sums[0][0], 3 * (largest_block + 1));
    Index best = 1;
    double needed = 0.72;
    for (Index size = 2; size <= largest_block; ++size) {
      if (sums[size][2] > 0 || sums[size][0] <= needed * sums[size][1]) continue;
      best = size;
      needed = greater(needed, 0.95 * sums[size][0] / sums[size][1]);
    }
    return best;
  }

  /// Collective. That size, or else the largest of nodes whose blocks are not stored whole: one row of nearly
  /// every node then reaches all nodes that its others do, and yet they are no copies of one stencil.
  CONJURE_COLD Index node_size(const AnyComm& comm) const {
    if (!comm.any(!known_node_size)) return *known_node_size;
    const Index whole = block_size(comm);
    return *(known_node_size = whole > 1 ? whole : size_of_sparse_nodes(comm));
  }

  /// Collective. Whether its nodes are cells with values of one field. It is for a symmetric matrix.
  CONJURE_COLD bool is_discontinuous(const AnyComm& comm) const {
    const Index size = node_size(comm);
    return size > 1 && is_one_field(size, comm);
  }

  /// Collective. That size, unless the matrix is symmetric and its nodes are of one field.
  CONJURE_COLD Index unknowns_of_node(bool symmetric, const AnyComm& comm) const {
    return symmetric && is_discontinuous(comm) ? 1 : node_size(comm);
  }

  /// Collective. The unknown through which a cell depends on clearly more of its neighbours than through any
  /// other: a reservoir's pressure acts both ways, and what is transported only from upwind.
  CONJURE_COLD std::optional<Index> elliptic_unknown(Index size, const AnyComm& comm) const {
    std::vector<double> neighbours(static_cast<std::size_t>(size));
    std::vector<Local> columns;
    each_node(size, [&](const SampledRow* first) {
      columns.clear();
      for (const SampledRow* row = first; row != first + size; ++row) {
        for (int k = 0; row->diagonal != 0 && k < row->known(); ++k) {
          if (entry(*row, k).share != 0 && entry(*row, k).column / size != first->row / size)
            columns.push_back(entry(*row, k).column);
        }
      }
      columns.resize(static_cast<std::size_t>(count_distinct(columns)));
      for (const Local column : columns) ++neighbours[static_cast<std::size_t>(column % size)];
      return true;
    });
    comm.sum(neighbours.data(), static_cast<int>(size));
    const auto most = std::ranges::max_element(neighbours);
    const auto rivals = std::ranges::count_if(neighbours, [&](double each) { return 1.4 * each >= *most; });
    return rivals == 1 ? std::optional(most - neighbours.begin()) : std::nullopt;
  }

 private:
  CONJURE_COLD Index size_of_sparse_nodes(const AnyComm& comm) const {
    double sums[largest_block + 1][3] = {};  // such nodes, all nodes, and ranks that it does not divide
    for (Index size = 2; size <= largest_block; ++size) {
      sums[size][2] = all_rows % size != 0 ? 1 : 0;
      if (all_rows % size == 0) count_coupled_nodes(size, sums[size][0], sums[size][1]);
    }
    comm.sum(&sums[0][0], 3 * (largest_block + 1));
    constexpr double fewest_nodes = 16;
    Index size = largest_block;
    while (size > 1 && (sums[size][2] > 0 || sums[size][0] < greater(0.9 * sums[size][1], fewest_nodes)))
      --size;
    return size;
  }

  /// Calls visit with the first of each node's rows, if the sample has them all, until it returns false.
  template <class Visit>
  void each_node(Index size, const Visit& visit) const {
    for (const SampledRow* first = rows.data(); first + size <= rows.data() + rows.size(); ++first) {
      if (first->row % size == 0 && first[size - 1].row == first->row + size - 1 && !visit(first)) return;
    }
  }

  /// Adds the nodes of its columns, and returns how many they are.
  Index add_nodes(const SampledRow& row, Index size, std::vector<Local>& nodes) const {
    const Index before = std::ssize(nodes);
    for (int k = 0; k < row.known(); ++k) {
      const Local node = entry(row, k).column / static_cast<Local>(size);
      if (std::ssize(nodes) == before || nodes.back() != node) nodes.push_back(node);
    }
    return std::ssize(nodes) - before;
  }

  static Index count_distinct(std::vector<Local>& nodes) {
    std::sort(nodes.begin(), nodes.end());
    return std::unique(nodes.begin(), nodes.end()) - nodes.begin();
  }

  /// The entries of the second row that lie so many columns after one of the first.
  Index shared_columns(const SampledRow& first, const SampledRow& second, Local shift) const {
    Index shared = 0;
    for (int k = 0, m = 0; k < first.known() && m < second.known();) {
      const Local ahead = entry(first, k).column + shift - entry(second, m).column;
      shared += ahead == 0 ? 1 : 0;
      k += ahead <= 0 ? 1 : 0;
      m += ahead >= 0 ? 1 : 0;
    }
    return shared;
  }

  CONJURE_HOT void count_coupled_nodes(Index size, double& coupled, double& all) const {
    std::vector<Local> nodes;
    each_node(size, [&](const SampledRow* first) {
      nodes.clear();
      Index most = 0;
      Index as_node = 0;  // a node's rows share columns, and a stencil's are shifted copies
      for (const SampledRow* row = first; row != first + size; ++row) {
        most = greater(most, add_nodes(*row, size, nodes));
        if (row != first) as_node += shared_columns(row[-1], *row, 0) - shared_columns(row[-1], *row, 1);
      }
      coupled += as_node > 0 && most > 1 && count_distinct(nodes) == most ? 1 : 0;
      ++all;
      return all < 24 || 2 * coupled > all;
    });
  }

  /// The sums of their shares' magnitudes, and of those shares.
  std::pair<double, double> off_diagonals(const SampledRow& row) const {
    std::pair<double, double> sums;
    for (int k = 0; k < row.known(); ++k) {
      const double share = entry(row, k).column != row.row ? entry(row, k).share : 0;
      sums = {sums.first + magnitude(share), sums.second + share};
    }
    return sums;
  }

  /// Zero if the row has no such entry. The search starts at its likely place.
  double share_of(const SampledRow& row, Local column, int likely) const {
    for (int k = 0; k < row.known(); ++k) {
      const SampledEntry found = entry(row, (likely + k) % row.known());
      if (found.column == column) return found.share;
    }
    return 0;
  }

  /// Of long rows, a part is enough.
  CONJURE_HOT void count_blocks(Index size, double& entries, double& places) const {
    const Index every = 1 + std::ssize(all_entries) / 16'000;
    Index seen = 0;
    std::vector<Local> nodes;
    each_node(size, [&](const SampledRow* first) {
      if (seen++ % every != 0) return true;
      nodes.clear();
      for (const SampledRow* row = first; row != first + size; ++row) {
        entries += row->known();
        add_nodes(*row, size, nodes);
      }
      places += static_cast<double>(size * size * count_distinct(nodes));
      return places <= 4000 || 2 * entries >= places;
    });
  }
};

/// `complete` may add to the rows while they are in the space. Without `chosen` rows, it takes seeded ones.
template <class Layout, class Space>
CONJURE_COLD RowSample sample_rows(const Space& space, const Layout& layout,
                                   const std::function<void(const Buffer<SampledRow>&)>& complete = {},
                                   const Buffer<Local>& chosen = {}) {
  using Sample = SampleRows<Layout>;
  const auto rows = filled<SampledRow>(
      space, chosen.empty() ? lesser(layout.rows, Sample::runs * Sample::run) : chosen.size(), 0);
  const auto entries = filled<SampledEntry>(space, SampledRow::most_columns * rows.size(), 0);
  space.for_each(rows.size(), Sample{layout, rows.data(), entries.data(), rows.size(), chosen.data()});
  if (complete) complete(rows);
  RowSample sample{layout.rows, fetch(space, rows.data(), rows.size()), {}};
  int longest = 0;
  for (const SampledRow& row : sample.rows) longest = greater(longest, row.known());
  sample.all_entries = fetch(space, entries.data(), longest * rows.size());
  return sample;
}

}  // namespace conjure::detail
