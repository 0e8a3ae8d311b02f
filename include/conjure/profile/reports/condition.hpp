// CG's coefficients are those of the Lanczos process, whose tridiagonal matrix
//
//   T(k, k) = 1 / α(k) + β(k - 1) / α(k - 1)        T(k, k + 1)² = β(k) / α(k)²
//
// has extreme eigenvalues that approach those of M⁻¹A from inside.
#pragma once

#include <cmath>
#include <vector>

#include "conjure/solver/eigen/tridiagonal.hpp"

namespace conjure::detail {

/// From α and β of each iteration. 0 if they say nothing.
CONJURE_COLD inline double condition_estimate(const std::vector<double>& pairs) {
  Tridiagonal lanczos;
  double carried = 0;
  double coupling = 0;
  for (std::size_t k = 0; k + 1 < pairs.size(); k += 2) {
    const double inverse = pairs[0] / pairs[k];  // positive and near 1, whatever the matrix's sign and units
    const double beta = pairs[k + 1];
    if (!is_finite(inverse) || !is_finite(beta) || inverse <= 0 || beta < 0) break;
    lanczos.add(inverse + carried, coupling);
    carried = beta * inverse;
    coupling = std::sqrt(carried * inverse);
  }
  if (lanczos.diagonal.empty()) return 0;
  const double largest = lanczos.largest_eigenvalue();
  return largest / greater(lanczos.smallest_eigenvalue(), 1e-16 * largest);
}

}  // namespace conjure::detail
