// A maximum-product matching of rows to columns, by shortest augmenting paths, with the scaling that its dual
// variables give (Duff and Koster, 2001): the matched entries become about 1, and no other is much larger.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "conjure/matrix/direct/host_csr.hpp"

namespace conjure::detail {

/// Row `row_at[j]` moves to place j. The scales belong to the rows and columns as they were, and are powers
/// of two, which round nothing.
struct Matching {
  HostArray<Local> row_at;
  HostVector row_scale;
  HostVector column_scale;
  Local unmatched = -1;  // a row that shows the matrix to be structurally singular; then the rest is unset
};

inline double power_of_two_near(double exponent) {
  return std::ldexp(1.0, static_cast<int>(std::lround(std::clamp(exponent, -1020.0, 1020.0))));
}

/// No row moves, and a symmetric matrix stays so. The diagonal has no zeros.
CONJURE_HOT inline Matching scaled_by_diagonal(HostVector diagonal) {
  HostArray<Local> rows(std::ssize(diagonal), 0);
  std::iota(rows.begin(), rows.end(), 0);
  for (double& each : diagonal) each = power_of_two_near(-std::log2(magnitude(each)) / 2);
  return {std::move(rows), diagonal, diagonal};
}

/// Scales the rows, and then the columns, to a largest entry of 1. Neither has only zeros.
CONJURE_HOT inline Matching equilibrating(const HostCsr& a, const HostArray<Local>& row_at) {
  Matching scaling{row_at, {a.rows(), 0}, {a.rows(), 0}};
  for (Local i = 0; i < a.rows(); ++i) {
    scaling.row_scale[i] = power_of_two_near(-std::log2(a.largest_in(i)));
    a.each(i, [&](Local j, double entry) {
      scaling.column_scale[j] = greater(scaling.column_scale[j], magnitude(entry * scaling.row_scale[i]));
    });
  }
  for (double& each : scaling.column_scale) each = power_of_two_near(-std::log2(each));
  return scaling;
}

class Matcher {
 public:
  /// The cost of an entry is -log₂ of its magnitude. Less the potentials of its row and column it is never
  /// negative, and zero if the entry is matched.
  CONJURE_HOT explicit Matcher(const HostCsr& a)
      : a_(a),
        cost_(a.entries(), far),
        of_row_(a.rows(), far),
        of_column_(a.rows(), far),
        row_at_(a.rows(), -1),
        column_of_(a.rows(), -1),
        distance_(a.rows(), far),
        via_(a.rows(), -1) {
    for (Local i = 0; i < a.rows(); ++i) {
      for (Index k = a.start[i]; k < a.start[i + 1]; ++k) {
        if (a.value[k] != 0) cost_[k] = -std::log2(magnitude(a.value[k]));
        of_row_[i] = lesser(of_row_[i], cost_[k]);
      }
      each_nonzero(i,
                   [&](Local j, double cost) { of_column_[j] = lesser(of_column_[j], cost - of_row_[i]); });
    }
    for (const bool on_diagonal : {true, false}) {
      for (Local i = 0; i < a.rows(); ++i) {
        each_nonzero(i, [&](Local j, double cost) {
          if ((i == j) == on_diagonal && column_of_[i] < 0 && row_at_[j] < 0 && reduced(i, j, cost) == 0) {
            row_at_[j] = i;
            column_of_[i] = j;
          }
        });
      }
    }
  }

  CONJURE_HOT Matching finish() && {
    for (Local i = 0; i < a_.rows(); ++i) {
      if (column_of_[i] < 0 && !augment(i)) return {{}, {}, {}, i};
    }
    for (double& each : of_row_) each = power_of_two_near(each);
    for (double& each : of_column_) each = power_of_two_near(each);
    return {std::move(row_at_), std::move(of_row_), std::move(of_column_)};
  }

 private:
  static constexpr double far = std::numeric_limits<double>::max();
  using Reached = std::pair<double, Local>;  // a distance and a column

  template <class Visit>
  void each_nonzero(Local row, const Visit& visit) const {
    for (Index k = a_.start[row]; k < a_.start[row + 1]; ++k) {
      if (cost_[k] < far) visit(a_.column[k], cost_[k]);
    }
  }

  /// Ties are exact, whatever rounding has done to them, so that a search ends at the first.
  double reduced(Local i, Local j, double cost) const {
    const double rest = cost - of_row_[i] - of_column_[j];
    return rest > 1e-9 ? rest : 0;
  }

  /// Dijkstra's search from a free row to the nearest free column. False if there is none.
  CONJURE_HOT bool augment(Local first) {
    Reached best{far, -1};
    const auto scan = [&](Local i, double so_far) {
      each_nonzero(i, [&](Local j, double cost) {
        const double distance = so_far + reduced(i, j, cost);
        if (distance >= lesser(distance_[j], best.first)) return;
        if (distance_[j] == far) touched_.push_back(j);
        distance_[j] = distance;
        via_[j] = i;
        if (row_at_[j] < 0) {
          best = {distance, j};
        } else if (distance == so_far) {
          ties_.push_back(j);
        } else {
          heap_.emplace_back(distance, j);
          std::push_heap(heap_.begin(), heap_.end(), std::greater<>());
        }
      });
    };
    scan(first, 0);
    for (Index next_tie = 0; next_tie < std::ssize(ties_) || !heap_.empty();) {
      Reached nearest;
      if (next_tie < std::ssize(ties_)) {
        nearest = {distance_[ties_[next_tie]], ties_[next_tie]};
        ++next_tie;
      } else {
        std::pop_heap(heap_.begin(), heap_.end(), std::greater<>());
        nearest = heap_.back();
        heap_.pop_back();
      }
      if (nearest.first >= best.first) break;
      if (nearest.first == distance_[nearest.second]) scan(row_at_[nearest.second], nearest.first);
    }
    if (best.second < 0) return false;

    of_row_[first] += best.first;
    for (const Local j : touched_) {
      const double gain = best.first - std::exchange(distance_[j], far);
      if (gain <= 0) continue;
      of_column_[j] -= gain;
      of_row_[row_at_[j]] += gain;
    }
    for (Local j = best.second; j >= 0; j = std::exchange(column_of_[via_[j]], j)) row_at_[j] = via_[j];
    touched_.clear();
    ties_.clear();
    heap_.clear();
    return true;
  }

  const HostCsr& a_;
  HostVector cost_;
  HostVector of_row_;  // the potentials, like the next
  HostVector of_column_;
  HostArray<Local> row_at_;
  HostArray<Local> column_of_;

  // Of one search.
  HostVector distance_;
  HostArray<Local> via_;  // the row from which a column was reached
  HostArray<Local> touched_;
  HostArray<Local> ties_;  // as near as the column that is being scanned, and so in no need of the heap
  std::vector<Reached> heap_;
};

/// The matched and scaled matrix, with row and column `order[k]` of that in place k. Unless that is the
/// identity, its columns do not ascend.
CONJURE_HOT inline HostCsr rearranged(const HostCsr& a, const Matching& matching,
                                      const HostArray<Local>& order) {
  HostArray<Local> place(a.rows(), 0);
  for (Local k = 0; k < a.rows(); ++k) place[order[k]] = k;
  HostCsr out;
  out.column.reserve(a.column.size());
  out.value.reserve(a.column.size());
  for (const Local at : order) {
    const Local i = matching.row_at[at];
    a.each(i, [&](Local j, double entry) {
      out.add(place[j], matching.row_scale[i] * entry * matching.column_scale[j]);
    });
    out.end_row();
  }
  return out;
}

}  // namespace conjure::detail
