// The coarsest level's solve: its inverse, by Gauss-Jordan elimination on the host. It stays in double
// precision, since the smoothest error of all is its largest part.
#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "conjure/matrix/csr_data.hpp"
#include "conjure/space/loops/subwarps.hpp"

namespace conjure::detail {

/// A square that is scaled to a unit diagonal, and turns into its inverse. A pivot that is only rounding is
/// replaced, so a singular matrix gets a definite inverse that still solves what can be solved. The largest
/// diagonal entry goes next: in any other order, a nonsymmetric matrix can magnify that rounding past
/// recognition.
class Elimination {
 public:
  struct Row {
    double inverse;   // of the diagonal entry; a row with 0 takes no part
    double rounding;  // a bound on that entry's error
  };

  /// `entry_error` is the relative one of the caller's entries.
  Elimination(std::vector<double> square, std::vector<Row> rows, double entry_error)
      : cells_(std::move(square)), rows_(std::move(rows)), entry_error_(entry_error) {
    scale();
    std::vector<std::size_t> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    for (auto next = order.begin(); next != order.end(); ++next) {
      if (next != order.begin()) {
        std::iter_swap(next, std::max_element(next, order.end(), [&](std::size_t i, std::size_t j) {
                         return magnitude(at(i, i)) < magnitude(at(j, j));
                       }));
      }
      eliminate(*next);
    }
    scale();
  }

  const std::vector<double>& inverse() const { return cells_; }
  /// The largest part of a pivot that may be rounding, among those that stayed.
  double pivot_error() const { return pivot_error_; }
  /// Whether they all have the diagonal's sign.
  bool definite() const { return definite_; }

 private:
  double& at(std::size_t i, std::size_t j) { return cells_[i * rows_.size() + j]; }

  void scale() {
    std::vector<double> factors;
    factors.reserve(rows_.size());
    for (const Row& row : rows_) factors.push_back(std::sqrt(magnitude(row.inverse)));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      for (std::size_t j = 0; j < rows_.size(); ++j) at(i, j) = at(i, j) * factors[i] * factors[j];
    }
  }

  double pivot_of(std::size_t p) {
    const double sign = rows_[p].inverse < 0 ? -1 : 1;
    const double pivot = at(p, p);
    // A small pivot has the error of every row that was eliminated into it.
    double error = magnitude(rows_[p].rounding * rows_[p].inverse);
    for (const std::size_t k : done_)
      error +=
          magnitude(pivot) < 1e-3 ? magnitude(at(k, p) * at(p, k) * rows_[k].rounding * rows_[k].inverse) : 0;
    if (magnitude(pivot) <= error) return sign;
    pivot_error_ = greater(pivot_error_, error / magnitude(pivot));
    definite_ = definite_ && sign * pivot > 0;
    // A singular matrix that was saved with six digits may end on a small pivot of the wrong sign. A large
    // one in its place holds that unknown, and leaves the eigenvalue as small as CG can get past.
    const bool wrong = done_.size() + 1 == rows_.size() && sign * pivot < 0 &&
                       magnitude(pivot) < lesser(0.1, 1e-5 / entry_error_ * error);
    return wrong ? -1e5 * pivot : pivot;
  }

  CONJURE_HOT void eliminate(std::size_t p) {
    const std::size_t n = rows_.size();
    const double pivot = pivot_of(p);
    double* pivot_row = &at(p, 0);
    pivot_row[p] = 1;
    for (std::size_t j = 0; j < n; ++j) pivot_row[j] /= pivot;
    for (std::size_t i = 0; i < n; ++i) {
      if (i == p) continue;
      double* other = &at(i, 0);
      const double factor = std::exchange(other[p], 0);
      CONJURE_SIMD
      for (std::size_t j = 0; j < n; ++j) other[j] -= factor * pivot_row[j];
    }
    done_.push_back(p);
  }

  std::vector<double> cells_;
  std::vector<Row> rows_;
  double entry_error_;
  std::vector<std::size_t> done_;
  double pivot_error_ = 0;
  bool definite_ = true;
};

/// Each row of a square, and after it the inverse of its diagonal entry and that entry's error.
template <class T>
struct SpreadDense : RowPass {
  SparseView<T> a;
  const T* row_sums;  // null for none
  const T* inverse;
  const T* rounding;
  Index rows;
  double* out;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    double* spread = out + i * (rows + 2);
    double sum = 0;
    subwarp.each(a.start[i], a.start[i + 1], [&](Index k) {
      spread[a.column[k]] = a.value[k];
      sum += a.value[k];
    });
    sum = subwarp.sum(sum);
    subwarp.sync();
    if (!subwarp.leads()) return;
    // The digits that the diagonal entry could not hold.
    if (row_sums != nullptr && magnitude(row_sums[i] - sum) <= 1e-6 * magnitude(spread[i]))
      spread[i] += row_sums[i] - sum;
    spread[rows] = inverse[i];
    spread[rows + 1] = rounding[i];
  }
};

template <class T>
struct MultiplyDense : RowPass {
  const double* square;
  Index rows;
  const T* b;
  T* x;
  Gate gate;
  int width = 1;  // of b and x as blocks, each of whose elements counts as a row

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const double* entries = square + static_cast<int>(i) / width * rows;
    const T* column = b + static_cast<int>(i) % width;
    double sum = 0;
    subwarp.each(0, rows, [&](Index j) { sum += entries[j] * column[j * width]; });
    sum = subwarp.sum(sum);
    if (subwarp.leads()) x[i] = static_cast<T>(sum);
  }
};

}  // namespace conjure::detail
