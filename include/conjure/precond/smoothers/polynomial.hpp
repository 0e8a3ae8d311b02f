// Chebyshev polynomials in D⁻¹A, where D is the diagonal: one fused pass for each degree.
#pragma once

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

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

  CONJURE_HD static Sums<2> write(Index /*i*/, Loaded own) {
    const double weighted = own.inverse != 0 ? own.w / magnitude(own.inverse) : 0;
    return {{weighted * own.v, weighted * own.w}};
  }
};

/// w -= α v.
template <class T>
struct Subtract {
  static constexpr int sums = 0;
  T* w;
  const T* v;
  T alpha;

  CONJURE_HD T read(Index i) const { return w[i] - alpha * v[i]; }

  CONJURE_HD Sums<0> write(Index i, T difference) const {
    w[i] = difference;
    return {};
  }
};

/// A seeded vector whose elements are of one size in the norm of |D|.
template <class T>
struct LanczosStart {
  const T* inverse;
  Index first_row;

  CONJURE_HD double operator()(Index i) const {
    return (2 * uniform(static_cast<std::uint64_t>(first_row + i)) - 1) * sqrt(magnitude<double>(inverse[i]));
  }
};

/// The reciprocal of a diagonal, with 1 for that of a zero.
template <class T>
struct Invert {
  T* diagonal;
  CONJURE_HD void operator()(Index i) const { diagonal[i] = diagonal[i] != 0 ? 1 / diagonal[i] : 1; }
};

/// The polynomial that is smallest on the eigenvalues from the largest down to 1/`range` of it.
struct Polynomial {
  int degree;
  double range;
  bool accelerated = true;  // or that of degree 1 repeated, which also suits complex eigenvalues
};

template <class T, class Space>
class Polynomials {
 public:
  /// The owner fills `inverse()`, and then calls `estimate` or `assume`.
  Polynomials(const Team<Space>& team, Relaxation<T> relax)
      : team_(team),
        relax_(std::move(relax)),
        inverse_(team.space, team.rows),
        spare_(filled<T>(team.space, team.rows, 0)) {}

  const Buffer<T>& inverse() const { return inverse_; }
  /// Of D⁻¹A, from below.
  double largest_eigenvalue() const { return largest_; }
  T* spare() const { return spare_.data(); }

  /// Lanczos needs a symmetric matrix. Any other has only a bound.
  void assume(double bound) { largest_ = bound; }

  /// Collective. A few steps of Lanczos from a seeded vector, which end early where they span an invariant
  /// space, or come close to a `bound` that is known.
  CONJURE_COLD void estimate(double bound = std::numeric_limits<double>::max()) {
    constexpr int most_steps = 10;
    const auto start =
        tabulate<T>(team_.space, team_.rows, LanczosStart<T>{inverse_.data(), team_.first_row});
    T* v = start.data();
    T* w = spare();
    Tridiagonal lanczos;
    largest_ = 1;
    const auto squared_length = [&](const T* u) {
      return team_.total(LanczosSums<T>{u, u, inverse_.data()})[1];
    };
    double length = std::sqrt(squared_length(v));
    for (double before = 0; length > 0;) {
      // v is stored at its `length`, and the vector before it, in w, at `before`.
      const auto older = static_cast<T>(before > 0 ? -length / before : 0);
      relax_({v, w, nullptr, nullptr, static_cast<T>(-1 / length), inverse_.data(), 0, older});
      const Sums<2> sums = team_.total(LanczosSums<T>{w, v, inverse_.data()});
      const double alpha = sums[0] / length;
      const double beta_squared = sums[1] - alpha * alpha;
      if (!is_finite(alpha) || !is_finite(beta_squared)) break;
      lanczos.add(alpha, before > 0 ? length : 0);
      largest_ = greater(1.0, lanczos.largest_eigenvalue());
      // The first estimates are the farthest below.
      if (largest_ >= (lanczos.diagonal.size() <= 3 ? 0.84 : 0.88) * bound)
        largest_ = greater(largest_, 0.98 * bound);
      if (largest_ >= 0.98 * bound || std::ssize(lanczos.diagonal) == most_steps) break;
      team_.run(Subtract<T>{w, v, static_cast<T>(alpha / length)});
      // Where the difference has lost its digits, what is left may be all that shows of a few stiff rows.
      const double beta = std::sqrt(beta_squared > 0.01 * alpha * alpha ? beta_squared : squared_length(w));
      if (beta <= 100 * std::numeric_limits<T>::epsilon() * magnitude(alpha)) break;
      before = std::exchange(length, beta);
      std::swap(v, w);
    }
    team_.space.fill_bytes(spare(), 0, spare_.bytes());
  }

  /// x = p(D⁻¹A) D⁻¹ b. It overwrites `other`.
  void start(Polynomial p, const T* b, T* x, T* other, Gate gate) const {
    if (p.degree % 2 == 0) std::swap(x, other);
    team_.run(Relax<T>{b, x, gate, b, static_cast<T>(1 / centre(p)), inverse_.data()});
    steps(p, b, x, other, gate, true, {});
  }

  /// Improves x. The result is in `other` if the degree is odd, unless there is a scaled output.
  void improve(Polynomial p, const T* b, T* x, T* other, Gate gate, ScaledOutput output) const {
    relax_({x, other, gate, b, static_cast<T>(1 / centre(p)), inverse_.data(), 1, 0, nullptr,
            p.degree == 1 ? output : ScaledOutput{}});
    steps(p, b, other, x, gate, false, output);
  }

 private:
  /// The estimate is too low by a few percent.
  double upper() const { return 1.1 * largest_; }
  double centre(Polynomial p) const { return upper() * (1 + 1 / p.range) / 2; }

  /// The three-term recurrence, from its second step. Each iterate takes the place of the one before the
  /// last.
  void steps(Polynomial p, const T* b, T* x, T* before, Gate gate, bool from_zero, ScaledOutput output) const {
    const double half_width = upper() - centre(p);
    double rho = half_width / centre(p);
    for (int k = 1; k < p.degree; ++k) {
      const double next = 1 / (2 * centre(p) / half_width - rho);
      const auto momentum = static_cast<T>(p.accelerated ? next * rho : 0);
      const auto gain = static_cast<T>(p.accelerated ? 2 * next / half_width : 1 / centre(p));
      relax_({x, before, gate, b, gain, inverse_.data(), 1 + momentum, from_zero && k == 1 ? 0 : -momentum,
              nullptr, k + 1 == p.degree ? output : ScaledOutput{}});
      rho = next;
      std::swap(x, before);
    }
  }

  Team<Space> team_;
  Relaxation<T> relax_;
  Buffer<T> inverse_;
  Buffer<T> spare_;
  double largest_ = 1;
};

}  // namespace conjure::detail
