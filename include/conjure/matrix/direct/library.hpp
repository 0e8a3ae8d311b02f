// The seam behind which another project's library factorises. It is given a matrix that is matched, scaled
// and ordered, so it should prefer pivots on the diagonal.
#pragma once

#include <memory>

#include "conjure/matrix/direct/minimum_degree.hpp"

namespace conjure::detail {

class DirectFactors : Immovable {
 public:
  virtual ~DirectFactors() = default;
  /// Later calls bring new values in the same pattern. False if a pivot is zero.
  virtual bool factorise(const HostCsr& a) = 0;
  virtual void solve(HostVector& in_place, bool transposed) = 0;
};

struct DirectLibrary {
  const char* name;
  bool uses_symmetry;
  /// On a typical core, a factorisation and two solves take so long for each row, and for each entry and flop
  /// of a factor.
  double row_seconds;
  double entry_seconds;
  double flop_seconds;
  double entry_bytes;  // with the workspace
  /// It may load the library.
  bool (*is_available)();
  std::unique_ptr<DirectFactors> (*make)(bool symmetric);

  double triangles(bool symmetric) const { return symmetric && uses_symmetry ? 1 : 2; }
  double bytes(const FactorCounts& counts, bool symmetric) const {
    return triangles(symmetric) * counts.entries * entry_bytes;
  }

  double seconds(double rows, const FactorCounts& counts, bool symmetric) const {
    return rows * row_seconds +
           triangles(symmetric) * (counts.entries * entry_seconds + counts.flops * flop_seconds);
  }
};

}  // namespace conjure::detail
