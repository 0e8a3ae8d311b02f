// What a multigrid cycle asks of a level's smoother, and the two kinds of them. Each is the same before and
// after the coarse correction, and symmetric if the matrix is.
#pragma once

#include <string>

#include "conjure/precond/smoothers/polynomial.hpp"
#include "conjure/precond/smoothers/sweeps.hpp"

namespace conjure::detail {

template <class T>
struct Smoother : Immovable {
  virtual ~Smoother() = default;

  /// For a level's sorted rows, whose unknowns take no part where `active` is 0.
  virtual void follow(const CsrData<T>& /*a*/, const T* /*active*/) {}

  /// Smooths from x = 0. It overwrites `other`, like the next.
  virtual void start(const T* b, T* x, T* other, Gate gate) const = 0;
  /// The result is in `other` if it `swaps`, or in the output if it is given one that it `takes`.
  virtual void improve(const T* b, T* x, T* other, Gate gate, ScaledOutput output) const = 0;
  virtual bool swaps() const = 0;
  virtual bool takes_output() const = 0;

  /// With the level's matrix in `improve`; `start` has one fewer.
  virtual Index products() const = 0;
  /// What either does beside those.
  virtual Operation other_work() const { return {""}; }
  virtual std::string description() const = 0;
};

/// It borrows both.
template <class T, class Space>
class PolynomialSmoother final : public Smoother<T> {
 public:
  PolynomialSmoother(const Polynomials<T, Space>& steps, const Polynomial& p) : steps_(steps), p_(p) {}

  void start(const T* b, T* x, T* other, Gate gate) const override { steps_.start(p_, b, x, other, gate); }

  void improve(const T* b, T* x, T* other, Gate gate, ScaledOutput output) const override {
    steps_.improve(p_, b, x, other, gate, output);
  }

  bool swaps() const override { return p_.degree % 2 == 1; }
  bool takes_output() const override { return true; }
  Index products() const override { return p_.degree; }

  std::string description() const override {
    return p_.accelerated ? text("chebyshev of degree ", p_.degree)
                          : text("jacobi, ", p_.degree, p_.degree == 1 ? " step" : " steps");
  }

 private:
  const Polynomials<T, Space>& steps_;
  const Polynomial& p_;
};

/// x += M⁻¹(b - A x). The residual has the other ranks' part, which M lacks.
template <class T, class Space>
class SweepSmoother final : public Smoother<T> {
 public:
  SweepSmoother(const Space& space, const CsrData<T>& nodes, SweepRecipe recipe, Relaxation<T> relax)
      : sweeps_(space, nodes, recipe), relax_(std::move(relax)) {}

  void follow(const CsrData<T>& a, const T* active) override { sweeps_.factor(a, active, nullptr); }
  void start(const T* b, T* x, T* /*other*/, Gate gate) const override { sweeps_.solve(b, x, false, gate); }

  void improve(const T* b, T* x, T* other, Gate gate, ScaledOutput /*output*/) const override {
    relax_({x, other, gate, b});
    sweeps_.solve(other, x, true, gate);
  }

  bool swaps() const override { return false; }
  bool takes_output() const override { return false; }
  Index products() const override { return 1; }
  Operation other_work() const override { return sweeps_.cost(""); }
  std::string description() const override { return sweeps_.description(); }

 private:
  Sweeps<T, Space> sweeps_;
  Relaxation<T> relax_;
};

}  // namespace conjure::detail
