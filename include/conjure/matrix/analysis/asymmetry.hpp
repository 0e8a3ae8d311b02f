// How far an operator is from symmetric, from u·Av and v·Au for two random vectors. That needs nothing but
// products, on any number of ranks.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/matrix/analysis/fixed_rows.hpp"

namespace conjure::detail {

/// Three vectors that a method lends while it is not iterating.
template <class T>
struct Workspace {
  T* r;
  T* z;
  T* spare;

  /// In the thirds of an array.
  static Workspace in(const Buffer<T>& room) {
    const Index rows = room.size() / 3;
    return {room.data(), room.data() + rows, room.data() + 2 * rows};
  }
};

/// Relative differences below this may come from how the caller computed the matrix.
template <class T>
double rounding_of_matrix() {
  return std::pow(std::numeric_limits<T>::epsilon(), 2.0 / 3);
}

/// v /= √|d|, or 0 where d is.
template <class T>
struct OverRoot {
  T* v;
  const T* d;

  CONJURE_HD void operator()(Index i) const {
    v[i] = d[i] != 0 ? static_cast<T>(v[i] / sqrt(magnitude<double>(d[i]))) : 0;
  }
};

/// Collective. About ‖A - Aᵀ‖ / ‖A‖ in the free rows, times a normally distributed factor. If `scaled`, A is
/// a stored matrix, and counts as scaled to a diagonal of ones.
template <class T, class Space>
double probe_asymmetry(const AnyOperator<T, Space>& a, const FixedRows<T>& fixed, const Workspace<T>& work,
                       std::uint64_t draw = 0, bool scaled = false) {
  if (a.cost().symmetric) return 0;
  const Team<Space>& team = a.team();
  const Timed timed(team.space, {"MatIsSymmetric"});
  const auto across = [&](const T* u, const T* v) {
    a.model().apply(v, work.spare, nullptr);
    fixed.clear(team.space, work.spare);
    return compare(team, u, work.spare);
  };
  if (scaled) a.model().diagonal(work.spare);
  T* const vectors[] = {work.r, work.z};
  for (T* v : vectors) {
    team.run(Tabulate<RandomAt, T>{{team.first_row, 2 * draw + (v == work.r ? 1 : 2)}, v});
    fixed.clear(team.space, v);
    if (scaled) team.space.for_each(team.rows, OverRoot<T>{v, work.spare});
  }
  const Comparison one = across(work.z, work.r);
  const Comparison other = across(work.r, work.z);
  const double size =
      scaled ? 2 * (one.absolute_dot + other.absolute_dot) / std::sqrt(static_cast<double>(team.global_rows))
             : one.second_norm + other.second_norm;
  return one.dot == other.dot ? 0 : magnitude(one.dot - other.dot) / size;
}

}  // namespace conjure::detail
