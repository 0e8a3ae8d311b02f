// A smoother that the library does not have: x += D⁻¹(b - A x) / λ, with the residual in a pass of its own.
#pragma once

#include <conjure/precond/smoothers/smoother.hpp>

namespace conjure::detail {

template <class T, class Space>
class Richardson final : public Smoother<T, Space> {
 public:
  explicit Richardson(const SmootherInput<T, Space>& input) : team_(input.team) { update(input); }

  void update(const SmootherInput<T, Space>& input) override {
    relax_ = input.relax;
    inverse_ = input.inverse;
    gain_ = static_cast<T>(1 / input.largest_eigenvalue);
  }

  void smooth_from_zero(const T* b, T* x, T* /*other*/, Gate gate, int /*width*/) const override {
    add(b, x, 0, gate);
  }

  void smooth(const T* b, T* x, T* other, Gate gate, int /*width*/, ScaledOutput /*output*/) const override {
    relax_({x, other, gate, b});
    add(other, x, 1, gate);
  }

  Index products() const override { return 1; }
  std::string description() const override { return "richardson"; }

 private:
  void add(const T* r, T* x, T keep, Gate gate) const {
    team_.run(Relax<T>{r, x, gate, r, gain_, inverse_.data(), 0, keep});
  }

  Team<Space> team_;
  Relaxation<T> relax_;
  Buffer<T> inverse_;
  T gain_ = 1;
};

struct RichardsonRow {
  static constexpr SmootherKind kind{"richardson"};

  template <class T, class Space>
  static auto make(const SmootherInput<T, Space>& input, SmootherPlan /*plan*/) {
    return std::make_unique<Richardson<T, Space>>(input);
  }
};

}  // namespace conjure::detail
