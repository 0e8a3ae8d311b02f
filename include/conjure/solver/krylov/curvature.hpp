#pragma once

#include <limits>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// Follows the sign of CG's p·Ap. A singular matrix that was saved with a few digits has an eigenvalue of
/// either sign next to zero, which CG gets past; any other change of sign shows an indefinite or singular
/// matrix.
template <class T>
struct Curvature {
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();
  double length = 0;      // p·Mp
  double least_step = 0;  // the α nearest to zero, which is about 1 over the largest eigenvalue

  /// Whether CG can step by α = r·z / p·Ap along p = z + β p.
  CONJURE_HD bool allows(double alpha, double beta, double rz) {
    length = rz + beta * beta * length;
    if (!is_finite(alpha)) return false;
    if (least_step == 0 || (alpha < 0) == (least_step < 0)) {
      if (least_step == 0 || magnitude(alpha) < magnitude(least_step)) least_step = alpha;
      return true;
    }
    const double of_largest = magnitude(least_step / alpha * (rz / length));
    return of_largest > 4 * epsilon && of_largest < 1e-4;
  }
};

}  // namespace conjure::detail
