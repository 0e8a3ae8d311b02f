#pragma once

#include <vector>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// The small symmetric matrix of a Lanczos process, on the host.
struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> before;  // the entry to the left of each; the first is 0

  void add(double on_diagonal, double to_the_left) {
    diagonal.push_back(on_diagonal);
    before.push_back(to_the_left);
  }

  double smallest_eigenvalue() const { return eigenvalue(0); }
  double largest_eigenvalue() const { return eigenvalue(diagonal.size() - 1); }

 private:
  /// By bisection: as many pivots of the shifted matrix are negative as eigenvalues lie below the shift.
  CONJURE_COLD double eigenvalue(std::size_t number) const {
    double high = 0;
    for (std::size_t k = 0; k < diagonal.size(); ++k)
      high = greater(high, 3 * greater(magnitude(diagonal[k]), magnitude(before[k])));
    double low = -high;
    for (int halving = 0; halving < 64; ++halving) {
      const double shift = (low + high) / 2;
      std::size_t below = 0;
      double pivot = 1;
      for (std::size_t k = 0; k < diagonal.size(); ++k) {
        pivot = diagonal[k] - shift - before[k] * (before[k] / (pivot != 0 ? pivot : 1e-300));
        below += pivot < 0 ? 1 : 0;
      }
      (below > number ? high : low) = shift;
    }
    return high;
  }
};

}  // namespace conjure::detail
