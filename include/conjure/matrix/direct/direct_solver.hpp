// The direct solver on one host. It matches, scales and orders the matrix, predicts what its factors will
// cost, and has a library compute them.
#pragma once

#include <algorithm>
#include <iomanip>
#include <limits>
#include <optional>
#include <string>

#include "conjure/comm/partition.hpp"
#include "conjure/core/support/host_memory.hpp"
#include "conjure/matrix/direct/matching.hpp"
#include "conjure/matrix/direct/mumps.hpp"
#include "conjure/space/loops/vector_phases.hpp"

namespace conjure::detail {

inline constexpr double any_time = std::numeric_limits<double>::max();

struct SingularMatrix : Error {
  using Error::Error;
};

/// Throws `SingularMatrix` if there is no matching.
CONJURE_COLD inline Matching match_rows(const HostCsr& a, const RowNames& names) {
  Matching found = Matcher(a).finish();
  if (found.unmatched < 0) return found;
  throw SingularMatrix(text("the matrix is structurally singular: row ", names(found.unmatched),
                            a.largest_in(found.unmatched) == 0
                                ? " is zero"
                                : " is one of some rows that outnumber the columns of their entries"));
}

/// What the direct solver needs whatever its factors are, on a typical core.
struct DirectOverhead {
  double rows;
  double entries;

  double seconds() const { return 0.4e-6 * rows + 40e-9 * entries; }
  double bytes() const { return 200 * rows + 50 * entries; }

  /// With the quickest library and no fill. `any_time` without a library.
  CONJURE_COLD double least_seconds() const {
    double least = any_time;
    for (const DirectLibrary& library : direct_libraries())
      least = lesser(least, seconds() + library.seconds(rows, {entries / 2}, true));
    return least;
  }
};

CONJURE_COLD inline void check_host_room(const char* who, double bytes, Index available) {
  if (bytes <= static_cast<double>(available)) return;
  fail(who, " needs at least ", std::fixed, std::setprecision(0), bytes, " bytes on the host, and ",
       available, " are free", address_limit_note());
}

class DirectSolver {
 public:
  /// A matrix that is known to be singular gets the factors of one very near it.
  DirectSolver(bool has_null_space, RowNames names)
      : has_null_space_(has_null_space), names_(std::move(names)) {}

  /// Takes a matrix, and returns the seconds that are predicted for all of the work. If those pass the limit,
  /// it may stop with a lower bound, and cannot factorise. New values in the same pattern reuse what they
  /// can.
  CONJURE_COLD double analyse(HostCsr a, double most_seconds = any_time) {
    free_level_ = has_null_space_ ? std::vector<Local>() : rows_of_free_level(a);
    if (has_null_space_ || !free_level_.empty()) a = regularised(a);
    bool same = !order_.empty() && a.has_pattern_of(a_);
    a_ = std::move(a);
    HostArray<Local> order = std::exchange(order_, {});
    std::optional<Matching> by_diagonal = is_symmetric(a_, 16 * epsilon) ? strong_diagonal() : std::nullopt;
    const bool symmetric = by_diagonal.has_value();
    same = same && symmetric == symmetric_;
    symmetric_ = symmetric;
    if (symmetric || !same || !still_suits(matching_)) {
      Matching matching = by_diagonal ? std::move(*by_diagonal) : match_rows(a_, names_);
      same = same && matching.row_at == matching_.row_at;
      matching_ = std::move(matching);
    }
    order_ = same ? std::move(order) : find_order(most_seconds);
    is_reused_ = same;
    return seconds_with(library_, counts_);
  }

  /// Throws `SingularMatrix` if it is so in double precision.
  CONJURE_COLD void factorise() {
    if (a_.rows() == 0) return;
    while (!library_.is_available()) {
      std::erase_if(libraries_, [&](const DirectLibrary& each) { return each.make == library_.make; });
      choose_library(counts_);
    }
    if (!factors_) factors_ = library_.make(symmetric_);
    // Along a flow, the matching's scales can grow so fast that they alone make the matrix look singular.
    if (factors_->factorise(rearranged(a_, matching_, order_)) &&
        !(is_singular(matching_) && is_singular(equilibrating(a_, matching_.row_at))))
      return;
    throw SingularMatrix(
        "the matrix is singular, to the rounding of double precision: if it should be, give its null space");
  }

  CONJURE_HOT void solve(HostVector& in_place, bool transposed = false) const {
    if (a_.rows() == 0) return;
    // The k-th row or column of what was factorised, with its scale.
    const auto origin = [&](Local k, bool of_row) {
      const Local i = of_row ? matching_.row_at[order_[k]] : order_[k];
      return std::pair(i, (of_row ? matching_.row_scale : matching_.column_scale)[i]);
    };
    if (transposed) remove_level(in_place);
    HostVector ordered(a_.rows(), 0);
    for (Local k = 0; k < a_.rows(); ++k) {
      const auto [i, scale] = origin(k, !transposed);
      ordered[k] = scale * in_place[i];
    }
    factors_->solve(ordered, transposed);
    for (Local k = 0; k < a_.rows(); ++k) {
      const auto [i, scale] = origin(k, transposed);
      in_place[i] = scale * ordered[k];
    }
    if (!transposed) remove_level(in_place);
  }

  Index entries() const { return static_cast<Index>(library_.triangles(symmetric_) * counts_.entries); }

  CONJURE_COLD std::string description() const {
    Index moved = 0;
    for (Local j = 0; j < a_.rows(); ++j) moved += matching_.row_at[j] != j ? 1 : 0;
    return text("the direct solver ", library_.name, " on the host, as ",
                library_.triangles(symmetric_) == 1 ? "LDLᵀ" : "LU", " with about ", entries(), " entries",
                moved > 0 ? text(", after matching has moved ", moved, " rows") : "",
                has_null_space_ ? ", of a nonsingular matrix nearby" : "",
                free_level_.empty() ? "" : ", with a constant that is free in the constraints",
                is_reused_ ? ", with the analysis of older values" : "");
  }

 private:
  static constexpr double epsilon = std::numeric_limits<double>::epsilon();
  static constexpr double weakest_pivot = 0.01;  // of its row's largest entry, after scaling

  DirectOverhead overhead() const {
    return {static_cast<double>(a_.rows()), static_cast<double>(a_.entries())};
  }

  double seconds_with(const DirectLibrary& library, const FactorCounts& counts) const {
    return overhead().seconds() + library.seconds(a_.rows(), counts, symmetric_);
  }

  void remove_level(HostVector& v) const {
    double sum = 0;
    for (const Local i : free_level_) sum += v[i];
    for (const Local i : free_level_) v[i] -= sum / static_cast<double>(free_level_.size());
  }

  /// The rows with a zero on the diagonal, if the matrix sends a constant in those to zero, as it does the
  /// pressure of an enclosed flow. Its factors need not show that.
  CONJURE_HOT static std::vector<Local> rows_of_free_level(const HostCsr& a) {
    const HostVector diagonal = a.diagonal();
    std::vector<Local> rows;
    for (Local i = 0; i < a.rows(); ++i) {
      if (diagonal[i] == 0) rows.push_back(i);
    }
    double sums = 0;
    double terms = 0;
    for (Local i = 0; i < a.rows() && rows.size() > 1; ++i) {
      double sum = 0;
      a.each(i, [&](Local j, double entry) {
        sum += diagonal[j] == 0 ? entry : 0;
        terms += diagonal[j] == 0 ? magnitude(entry) : 0;
      });
      sums += magnitude(sum);
    }
    return sums < 16 * epsilon * terms ? rows : std::vector<Local>();
  }

  /// Each diagonal entry grows by so little that only the null space notices.
  CONJURE_HOT static HostCsr regularised(const HostCsr& a) {
    HostVector shift = a.diagonal();
    for (Local i = 0; i < a.rows(); ++i) {
      const double largest = a.largest_in(i);
      shift[i] = shift[i] != 0 ? 1e-11 * shift[i] : largest > 0 ? -1e-11 * largest : 1;
    }
    return sum_of(a, 1, diagonal_matrix(shift));
  }

  /// The scaling by the diagonal, unless that leaves a weak pivot.
  CONJURE_HOT std::optional<Matching> strong_diagonal() const {
    const HostVector diagonal = a_.diagonal();
    if (std::ranges::find(diagonal, 0.0) != diagonal.end()) return std::nullopt;
    Matching scaling = scaled_by_diagonal(diagonal);
    return still_suits(scaling) ? std::optional(std::move(scaling)) : std::nullopt;
  }

  CONJURE_HOT bool still_suits(const Matching& matching) const {
    for (Local at = 0; at < a_.rows(); ++at) {
      const Local i = matching.row_at[at];
      double pivot = 0;
      double largest = 0;
      a_.each(i, [&](Local j, double entry) {
        const double size = magnitude(matching.row_scale[i] * entry * matching.column_scale[j]);
        largest = greater(largest, size);
        if (j == at) pivot = size;
      });
      if (lesser(pivot, 1.0) < weakest_pivot * greater(largest, 1.0)) return false;
    }
    return true;
  }

  CONJURE_COLD void choose_library(const FactorCounts& counts) {
    if (libraries_.empty()) {
      fail(
          "the direct solver needs MUMPS's sequential library: install it, as libmumps-seq-dev on Debian and "
          "Ubuntu or mumps-seq from conda-forge, and compile again");
    }
    library_ = std::ranges::min(libraries_, {},
                                [&](const DirectLibrary& each) { return seconds_with(each, counts); });
  }

  /// Empty beyond the limit.
  CONJURE_COLD HostArray<Local> find_order(double most_seconds) {
    factors_.reset();
    const Index available = available_host_bytes();
    const auto takes_too_long = [&](const FactorCounts& counts) {
      choose_library(counts);
      if (seconds_with(library_, counts) > most_seconds) return true;
      check_host_room("the direct solver", overhead().bytes() + library_.bytes(counts, symmetric_),
                      available);
      return false;
    };
    takes_too_long({});
    EliminationOrder found = MinimumDegree(a_, matching_.row_at).finish(takes_too_long);
    counts_ = found.counts;
    return std::move(found.order);
  }

  /// Rounding seldom leaves a pivot that is exactly zero. Inverse iteration shows whether the scaled matrix
  /// is within rounding of a singular one.
  CONJURE_HOT bool is_singular(const Matching& scaling) const {
    HostVector v(a_.rows(), 0);
    for (Local j = 0; j < a_.rows(); ++j) v[j] = RandomAt{0, 0}(j);
    const auto step = [&] {
      HostVector x(a_.rows(), 0);
      for (Local j = 0; j < a_.rows(); ++j)
        x[scaling.row_at[j]] = v[j] / scaling.row_scale[scaling.row_at[j]];
      solve(x);
      for (Local j = 0; j < a_.rows(); ++j) v[j] = x[j] / scaling.column_scale[j];
      double growth = 0;
      for (const double each : v) growth = is_finite(each) ? greater(growth, magnitude(each)) : any_time;
      for (double& each : v) each /= growth;
      return growth;
    };
    const double first = step();
    return first > 1e9 && greater(first, step()) > 0.25 / epsilon;
  }

  bool has_null_space_;
  RowNames names_;
  HostCsr a_;
  std::vector<Local> free_level_;  // rows, whose mean each solve leaves at zero
  bool symmetric_ = false;
  Matching matching_;
  HostArray<Local> order_;  // empty unless the last analysis was complete
  FactorCounts counts_;
  bool is_reused_ = false;
  std::vector<DirectLibrary> libraries_ = direct_libraries();  // but for those that have failed to load
  DirectLibrary library_{};
  std::unique_ptr<DirectFactors> factors_;
};

}  // namespace conjure::detail
