// The largest eigenvalue of D⁻¹A for a symmetric A, where D is the diagonal.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/operators/relax.hpp"
#include "conjure/solver/eigen/tridiagonal.hpp"
#include "conjure/space/loops/vector_phases.hpp"

namespace conjure::detail {

/// w·|D|v and w·|D|w.
template <class T>
struct LanczosSums {
  static constexpr int sums = 2;
  struct Loaded {
    T w, v, inverse;
  };

  const T* w;
  const T* v;
  const T* inverse;

  CONJURE_HD Loaded read(Index i) const { return {w[i], v[i], inverse[i]}; }

  CONJURE_HD static Sums<2> write(Index /*i*/, Loaded row) {
    const double weighted = row.inverse != 0 ? row.w / magnitude(row.inverse) : 0;
    return {{weighted * row.v, weighted * row.w}};
  }
};

template <class T>
struct Subtract {
  T* w;
  const T* v;
  T alpha;
  CONJURE_HD void operator()(Index i) const { w[i] -= alpha * v[i]; }
};

/// A seeded vector whose elements are of one size in the norm of |D|.
template <class T>
struct LanczosStart {
  const T* inverse;
  Index first_row;

  CONJURE_HD double operator()(Index i) const {
    return RandomAt{first_row, 0}(i)*sqrt(magnitude<double>(inverse[i]));
  }
};

/// Collective. From below, by a few steps of Lanczos from a seeded vector, which end early where they span an
/// invariant space, or come close to a `bound` that is known. It leaves zeros in `spare`.
template <class T, class Space>
CONJURE_COLD double largest_eigenvalue(const Team<Space>& team, const Relaxation<T>& relax, const T* inverse,
                                       const Buffer<T>& spare,
                                       double bound = std::numeric_limits<double>::max()) {
  constexpr int most_steps = 10;
  const auto start = tabulate<T>(team.space, team.rows, LanczosStart<T>{inverse, team.first_row});
  T* v = start.data();
  T* w = spare.data();
  Tridiagonal lanczos;
  double largest = 1;
  const auto squared_length = [&](const T* u) { return team.total(LanczosSums<T>{u, u, inverse})[1]; };
  double length = std::sqrt(squared_length(v));
  for (double before = 0; length > 0;) {
    // v is stored at its `length`, and the vector before it, in w, at `before`.
    const auto older = static_cast<T>(before > 0 ? -length / before : 0);
    relax({v, w, nullptr, nullptr, static_cast<T>(-1 / length), inverse, 0, older});
    const Sums<2> sums = team.total(LanczosSums<T>{w, v, inverse});
    const double alpha = sums[0] / length;
    const double beta_squared = sums[1] - alpha * alpha;
    if (!is_finite(alpha) || !is_finite(beta_squared)) break;
    lanczos.add(alpha, before > 0 ? length : 0);
    largest = greater(1.0, lanczos.largest_eigenvalue());
    // The first estimates are the farthest below.
    if (largest >= (lanczos.diagonal.size() <= 3 ? 0.84 : 0.88) * bound)
      largest = greater(largest, 0.98 * bound);
    if (largest >= 0.98 * bound || std::ssize(lanczos.diagonal) == most_steps) break;
    team.space.for_each(team.rows, Subtract<T>{w, v, static_cast<T>(alpha / length)});
    // Where the difference has lost its digits, what is left may be all that shows of a few stiff rows.
    const double beta = std::sqrt(beta_squared > 0.01 * alpha * alpha ? beta_squared : squared_length(w));
    if (beta <= 100 * std::numeric_limits<T>::epsilon() * magnitude(alpha)) break;
    before = std::exchange(length, beta);
    std::swap(v, w);
  }
  team.space.fill_bytes(spare.data(), 0, spare.bytes());
  return largest;
}

}  // namespace conjure::detail
