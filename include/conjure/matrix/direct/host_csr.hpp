// A whole square matrix on the host in double precision, for the algorithms that run on one thread there.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "conjure/core/support/host_array.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail {

using HostVector = HostArray<double>;

/// Each row's columns ascend, unless it says otherwise.
struct HostCsr {
  HostArray<Index> start{1, 0};
  HostArray<Local> column;
  HostVector value;

  Local rows() const { return static_cast<Local>(start.size() - 1); }
  Index entries() const { return start.back(); }

  void add(Local j, double entry) {
    column.push_back(j);
    value.push_back(entry);
  }
  void end_row() { start.push_back(std::ssize(column)); }

  /// Calls visit(column, value).
  template <class Visit>
  void each(Index row, const Visit& visit) const {
    for (Index k = start[row]; k < start[row + 1]; ++k) visit(column[k], value[k]);
  }

  bool has_pattern_of(const HostCsr& other) const { return start == other.start && column == other.column; }

  CONJURE_HOT HostVector times(const HostVector& x) const {
    HostVector y(rows(), 0);
    for (Local i = 0; i < rows(); ++i) each(i, [&](Local j, double entry) { y[i] += entry * x[j]; });
    return y;
  }

  CONJURE_HOT HostVector diagonal() const {
    HostVector d(rows(), 0);
    for (Local i = 0; i < rows(); ++i) each(i, [&](Local j, double entry) { d[i] += i == j ? entry : 0; });
    return d;
  }

  double largest_in(Local row) const {
    double largest = 0;
    each(row, [&](Local /*column*/, double entry) { largest = greater(largest, magnitude(entry)); });
    return largest;
  }
};

CONJURE_HOT inline HostCsr with_sorted_rows(const HostCsr& a) {
  HostCsr sorted;
  std::vector<std::pair<Local, double>> row;
  for (Local i = 0; i < a.rows(); ++i) {
    row.clear();
    a.each(i, [&](Local j, double entry) { row.emplace_back(j, entry); });
    std::sort(row.begin(), row.end());
    for (const auto& [j, entry] : row) sorted.add(j, entry);
    sorted.end_row();
  }
  return sorted;
}

inline HostCsr diagonal_matrix(const HostVector& d) {
  HostCsr a;
  for (const double entry : d) {
    a.add(a.rows(), entry);
    a.end_row();
  }
  return a;
}

/// A + factor B, with the entries of both.
CONJURE_HOT inline HostCsr sum_of(const HostCsr& a, double factor, const HostCsr& b) {
  HostCsr sum;
  for (Local i = 0; i < a.rows(); ++i) {
    Index k = b.start[i];
    const auto take_before = [&](Local column) {
      for (; k < b.start[i + 1] && b.column[k] < column; ++k) sum.add(b.column[k], factor * b.value[k]);
    };
    a.each(i, [&](Local j, double entry) {
      take_before(j);
      sum.add(j, entry + (k < b.start[i + 1] && b.column[k] == j ? factor * b.value[k++] : 0));
    });
    take_before(a.rows());
    sum.end_row();
  }
  return sum;
}

/// Whether each pair of entries differs by at most `tolerance` of its size, or of that of its diagonal
/// entries.
CONJURE_HOT inline bool is_symmetric(const HostCsr& a, double tolerance) {
  HostVector root = a.diagonal();
  for (double& each : root) each = std::sqrt(magnitude(each));
  HostArray<Index> next = a.start;  // of each row's entries below the diagonal, the first without its mirror
  const auto agree = [&](Local i, Local j, double upper, double lower) {
    return magnitude(upper - lower) <= tolerance * greater(magnitude(upper), root[i] * root[j]);
  };
  const auto skip_before = [&](Local row, Local column) {
    Index& k = next[row];
    while (k < a.start[row + 1] && a.column[k] < column && agree(row, a.column[k], 0, a.value[k])) ++k;
    return k == a.start[row + 1] || a.column[k] >= column;
  };
  for (Local i = 0; i < a.rows(); ++i) {
    if (!skip_before(i, i)) return false;
    for (Index k = next[i]; k < a.start[i + 1]; ++k) {
      const Local j = a.column[k];
      if (j == i) continue;
      if (!skip_before(j, i)) return false;
      const bool is_stored = next[j] < a.start[j + 1] && a.column[next[j]] == i;
      if (!agree(i, j, a.value[k], is_stored ? a.value[next[j]++] : 0)) return false;
    }
  }
  return true;
}

}  // namespace conjure::detail
