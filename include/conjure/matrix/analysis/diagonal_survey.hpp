// What one pass over a stored matrix's diagonal shows of its free rows.
#pragma once

#include "conjure/matrix/analysis/fixed_rows.hpp"

namespace conjure::detail {

struct DiagonalSurvey {
  bool has_zeros;
  bool has_both_signs;
  double spread;  // the mean magnitude over the harmonic mean, which is 1 if all are alike

  /// Whether some rows count for next to nothing beside the others.
  bool is_uneven() const { return spread > 100; }
};

template <class T>
struct SumDiagonal {
  static constexpr int sums = 4;
  const T* diagonal;

  CONJURE_HD T read(Index i) const { return diagonal[i]; }

  CONJURE_HD static Sums<4> write(Index /*i*/, T d) {
    const double size = magnitude(d);
    return {{d > 0 ? 1.0 : 0.0, d < 0 ? 1.0 : 0.0, size, d != 0 ? 1 / size : 0}};
  }
};

/// Collective. It overwrites `scratch`.
template <class T, class Space>
CONJURE_COLD DiagonalSurvey survey_diagonal(const AnyOperator<T, Space>& a, const FixedRows<T>& fixed,
                                            T* scratch) {
  const Team<Space>& team = a.team();
  a.model().diagonal(scratch);
  fixed.clear(team.space, scratch);
  const Sums<4> sums = team.total(SumDiagonal<T>{scratch});
  const double nonzero = sums[0] + sums[1];
  return {nonzero < static_cast<double>(team.global_rows - fixed.count()), sums[0] > 0 && sums[1] > 0,
          nonzero > 0 ? sums[2] / nonzero * (sums[3] / nonzero) : 1};
}

}  // namespace conjure::detail
