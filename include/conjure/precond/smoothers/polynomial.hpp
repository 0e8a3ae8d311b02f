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
class PolynomialSmoother final : public Smoother<T, Space> {
 public:
  PolynomialSmoother(const SmootherInput<T, Space>& input, Polynomial p) : team_(input.team), p_(p) {
    update(input);
  }

  PolynomialSmoother(const PolynomialSmoother& other, const Relaxation<T>& relax)
      : team_(other.team_), p_(other.p_), relax_(relax), inverse_(other.inverse_), upper_(other.upper_) {}

  void update(const SmootherInput<T, Space>& input) override {
    relax_ = input.relax;
    inverse_ = input.inverse;
    upper_ = 1.1 * input.largest_eigenvalue;  // whose estimate is too low by a few percent
  }

  /// x = p(D⁻¹A) D⁻¹ b.
  void smooth_from_zero(const T* b, T* x, T* other, Gate gate, int width) const override {
    if (!swaps()) std::swap(x, other);
    relax_elements(
        team_.space, team_.rows,
        Relax<T>{b, x, gate, b, static_cast<T>(1 / centre()), inverse_.data(), 0, 0, nullptr, {}, width});
    steps(b, x, other, gate, width, true, {});
  }

  void smooth(const T* b, T* x, T* other, Gate gate, int width, ScaledOutput output) const override {
    relax_({x, other, gate, b, static_cast<T>(1 / centre()), inverse_.data(), 1, 0, nullptr,
            p_.degree == 1 ? output : ScaledOutput{}, width});
    steps(b, other, x, gate, width, false, output);
  }

  bool swaps() const override { return p_.degree % 2 == 1; }
  bool takes_output() const override { return true; }
  bool takes_blocks() const override { return true; }
  std::unique_ptr<Smoother<T, Space>> transposed(const Relaxation<T>& relax) const override {
    return std::make_unique<PolynomialSmoother>(*this, relax);
  }
  Index products() const override { return p_.degree; }

  std::string description() const override {
    return p_.accelerated ? text("chebyshev of degree ", p_.degree)
                          : text("jacobi, ", p_.degree, p_.degree == 1 ? " step" : " steps");
  }

 private:
  double centre() const { return upper_ * (1 + 1 / p_.range) / 2; }

  /// The three-term recurrence, from its second step. Each iterate takes the place of the one before the
  /// last.
  void steps(const T* b, T* x, T* before, Gate gate, int width, bool from_zero, ScaledOutput output) const {
    const double half_width = upper_ - centre();
    double rho = half_width / centre();
    for (int k = 1; k < p_.degree; ++k) {
      const double next = 1 / (2 * centre() / half_width - rho);
      const auto momentum = static_cast<T>(p_.accelerated ? next * rho : 0);
      const auto gain = static_cast<T>(p_.accelerated ? 2 * next / half_width : 1 / centre());
      relax_({x, before, gate, b, gain, inverse_.data(), 1 + momentum, from_zero && k == 1 ? 0 : -momentum,
              nullptr, k + 1 == p_.degree ? output : ScaledOutput{}, width});
      rho = next;
      std::swap(x, before);
    }
  }

  Team<Space> team_;
  Polynomial p_;
  Relaxation<T> relax_;
  Buffer<T> inverse_;
  double upper_ = 1;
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
