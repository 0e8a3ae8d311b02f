#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/space/loops/vector_phases.hpp"
#include "conjure/space/vector.hpp"

namespace conjure {

/// The vectors that a singular matrix sends to zero. If its transpose does too, a solve ignores the part of b
/// that no x can match, and returns the least-squares solution of least norm.
template <Scalar T = double>
struct NullSpace {
  /// The vector of ones, as in a pressure equation with Neumann boundaries all round.
  bool constant = false;
  /// On the host or in the space. They are copied, and need to be independent but not orthonormal.
  std::vector<View<const T>> vectors{};
};

namespace detail {

template <class T>
Terms terms_of(const NullSpace<T>& given) {
  return Terms()
      .add("the constant null space (-ksp_constant_null_space)", given.constant)
      .add("the number of null space vectors", given.vectors.size());
}

/// The component of v along a unit vector q, which is the constant `level` where `q` is null.
template <class T>
struct Component {
  static constexpr int sums = 1;
  const T* q;
  double level;
  T* v;

  CONJURE_HD Pair<double> read(Index i) const { return {q != nullptr ? q[i] : level, v[i]}; }
  CONJURE_HD static Sums<1> write(Index /*i*/, Pair<double> loaded) {
    return term(loaded.first * loaded.second);
  }
  CONJURE_HD static void step(double& component, const Sums<1>& totals) { component = totals[0]; }
};

template <class T>
struct RemoveComponent : Component<T> {
  static constexpr int sums = 0;
  double size = 0;

  CONJURE_HD bool begin(double component) {
    size = component;
    return true;
  }

  CONJURE_HD Sums<0> write(Index i, Pair<double> loaded) const {
    this->v[i] = static_cast<T>(loaded.second - size * loaded.first);
    return {};
  }
};

/// An orthonormal basis of a null space.
template <class T>
class Projector {
 public:
  Projector() = default;

  template <class Team>
  CONJURE_COLD Projector(const Team& team, const NullSpace<T>& given)
      : constant_(given.constant), component_(team.space, 1) {
    for (const View<const T>& vector : given.vectors) {
      const std::string name = text("null space vector ", basis_.size());
      team.comm.agree([&] {
        if (vector.size() != team.rows)
          fail(name, " has ", vector.size(), " elements, but the matrix needs ", team.rows);
      });
      const auto q = copy_of(team.space, vector.data(), vector.size());
      const auto normalise = [&] {
        const double length = norm(team, q.data());
        if (length > 0) team.run(ScaledDifference<T>{q.data(), 1 / length, q.data()});
        return length;
      };
      if (!is_finite(normalise())) fail(name, " holds NaN or Inf");
      remove(team, q.data());
      remove(team, q.data());  // twice is enough
      if (normalise() <= std::sqrt(std::numeric_limits<T>::epsilon()))
        fail(name, " is zero, or depends on the others");
      basis_.push_back(q);
    }
  }

  bool empty() const { return !constant_ && basis_.empty(); }
  bool has_constant() const { return constant_; }
  const std::vector<Buffer<T>>& basis() const { return basis_; }

  /// Takes the null space out of v, without waiting.
  template <class Team>
  void remove(const Team& team, T* v) const {
    for_each_component(team, v, [&](const Component<T>& component) {
      team.run(RemoveComponent<T>{component}, component_.data());
    });
  }

  /// The 2-norm of what that would take out.
  template <class Team>
  CONJURE_COLD double length_of(const Team& team, T* v) const {
    double length = 0;
    for_each_component(team, v, [&](const Component<T>& /*component*/) {
      length = std::hypot(length, fetch(team.space, component_.data()));
    });
    return length;
  }

 private:
  template <class Team, class Use>
  void for_each_component(const Team& team, T* v, const Use& use) const {
    const auto along = [&](const T* q) {
      const Component<T> component{q, 1 / std::sqrt(static_cast<double>(team.global_rows)), v};
      team.run(component, component_.data());
      use(component);
    };
    if (constant_) along(nullptr);
    for (const Buffer<T>& q : basis_) along(q.data());
  }

  bool constant_ = false;
  std::vector<Buffer<T>> basis_;
  Buffer<double> component_;
};

}  // namespace detail
}  // namespace conjure
