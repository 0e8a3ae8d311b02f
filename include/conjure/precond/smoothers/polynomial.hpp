// Chebyshev polynomials in D⁻¹A, where D is the diagonal: one fused pass for each degree.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "conjure/precond/smoothers/smoother.hpp"

namespace conjure::detail {

/// The polynomial that is smallest on the eigenvalues from the largest down to 1/`range` of it.
struct Polynomial {
  int degree;
  double range;
  bool accelerated = true;  // or that of degree 1 repeated, which also suits complex eigenvalues
};

template <class T, class Space>
struct Polynomials {
  Team<Space> team;
  Relaxation<T> relax;
  Buffer<T> inverse;   // of the diagonal
  double largest = 1;  // eigenvalue, from below

  /// x = p(D⁻¹A) D⁻¹ b. It overwrites `other`.
  void from_zero(Polynomial p, const T* b, T* x, T* other, Gate gate) const {
    if (p.degree % 2 == 0) std::swap(x, other);
    team.run(Relax<T>{b, x, gate, b, static_cast<T>(1 / centre(p)), inverse.data()});
    steps(p, b, x, other, gate, true, {});
  }

  /// Smooths x. The result is in `other` if the degree is odd, unless there is a scaled output.
  void smooth(Polynomial p, const T* b, T* x, T* other, Gate gate, ScaledOutput output) const {
    relax({x, other, gate, b, static_cast<T>(1 / centre(p)), inverse.data(), 1, 0, nullptr,
           p.degree == 1 ? output : ScaledOutput{}});
    steps(p, b, other, x, gate, false, output);
  }

 private:
  /// The estimate is too low by a few percent.
  double upper() const { return 1.1 * largest; }
  double centre(Polynomial p) const { return upper() * (1 + 1 / p.range) / 2; }

  /// The three-term recurrence, from its second step. Each iterate takes the place of the one before the
  /// last.
  void steps(Polynomial p, const T* b, T* x, T* before, Gate gate, bool first_is_zero,
             ScaledOutput output) const {
    const double half_width = upper() - centre(p);
    double rho = half_width / centre(p);
    for (int k = 1; k < p.degree; ++k) {
      const double next = 1 / (2 * centre(p) / half_width - rho);
      const auto momentum = static_cast<T>(p.accelerated ? next * rho : 0);
      const auto gain = static_cast<T>(p.accelerated ? 2 * next / half_width : 1 / centre(p));
      relax({x, before, gate, b, gain, inverse.data(), 1 + momentum, first_is_zero && k == 1 ? 0 : -momentum,
             nullptr, k + 1 == p.degree ? output : ScaledOutput{}});
      rho = next;
      std::swap(x, before);
    }
  }
};

template <class T, class Space>
class PolynomialSmoother final : public Smoother<T, Space> {
 public:
  PolynomialSmoother(const SmootherInput<T, Space>& input, Polynomial p)
      : p_(p), steps_{input.team, input.relax, input.inverse, input.largest_eigenvalue} {}

  void update(const SmootherInput<T, Space>& input) override {
    steps_ = PolynomialSmoother(input, p_).steps_;
  }

  void smooth_from_zero(const T* b, T* x, T* other, Gate gate) const override {
    steps_.from_zero(p_, b, x, other, gate);
  }

  void smooth(const T* b, T* x, T* other, Gate gate, ScaledOutput output) const override {
    steps_.smooth(p_, b, x, other, gate, output);
  }

  bool swaps() const override { return p_.degree % 2 == 1; }
  bool takes_output() const override { return true; }
  Index products() const override { return p_.degree; }

  std::string description() const override {
    return p_.accelerated ? text("chebyshev of degree ", p_.degree)
                          : text("jacobi, ", p_.degree, p_.degree == 1 ? " step" : " steps");
  }

 private:
  Polynomial p_;
  Polynomials<T, Space> steps_;
};

template <bool Accelerated>
struct PolynomialSmootherRow {
  static constexpr SmootherKind kind{Accelerated ? "chebyshev" : "jacobi"};

  template <class T, class Space>
  static auto make(const SmootherInput<T, Space>& input, SmootherPlan plan) {
    return std::make_unique<PolynomialSmoother<T, Space>>(input,
                                                          Polynomial{plan.degree, plan.range, Accelerated});
  }
};

}  // namespace conjure::detail
