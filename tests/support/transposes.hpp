// What the tests of transposes share.
#pragma once

#include "support/coupled.hpp"
#include "support/flows.hpp"

namespace test {

using Engine = conjure::detail::Engine<Real>;

inline Coo transposed(Coo a) {
  std::swap(a.row_indices, a.column_indices);
  return a;
}

/// |v·M⁻¹u - u·M⁻ᵀv| over the size of its terms, for seeded vectors.
inline double misfit_of_transpose(Engine& engine, conjure::Rows rows,
                                  const conjure::detail::AnyComm& comm = {}) {
  engine.set_up(conjure::detail::Goal::linear_solves);
  double sums[2] = {};
  const Values u = Random(static_cast<int>(rows.first) + 1).vector<Real>(rows.count);
  const Values v = Random(static_cast<int>(rows.first) + 2).vector<Real>(rows.count);
  Values z(u.size());
  for (const bool turned : {false, true}) {
    engine.precondition(turned ? v : u, z, turned);
    for (std::size_t i = 0; i < z.size(); ++i) {
      const double term = static_cast<double>(z[i]) * (turned ? -u[i] : v[i]);
      sums[0] += term;
      sums[1] += term * term;
    }
  }
  comm.sum(sums, 2);
  return std::abs(sums[0]) / std::sqrt(sums[1]);
}

}  // namespace test
