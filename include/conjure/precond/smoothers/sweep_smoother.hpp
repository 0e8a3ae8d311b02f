// SOR and the incomplete factorisations as smoothers. They go by colours, whose stages are few on every
// level.
#pragma once

#include <memory>
#include <string>

#include "conjure/precond/smoothers/smoother.hpp"
#include "conjure/precond/smoothers/sweeps.hpp"

namespace conjure::detail {

/// x += M⁻¹(b - A x). The residual has the other ranks' part, which M lacks.
template <class T, class Space>
class SweepSmoother final : public Smoother<T, Space> {
 public:
  CONJURE_COLD SweepSmoother(const SmootherInput<T, Space>& input, SweepKind kind, int count)
      : sweeps_(input.team.space, input.node_pattern(), {kind, input.block_size, true}), count_(count) {
    update(input);
  }

  SweepSmoother(const Sweeps<T, Space>& sweeps, int count, const Relaxation<T>& relax)
      : sweeps_(sweeps), count_(count), relax_(relax) {}

  CONJURE_COLD std::unique_ptr<Smoother<T, Space>> transposed(const Relaxation<T>& relax) const override {
    return std::make_unique<SweepSmoother>(sweeps_.transposed(), count_, relax);
  }

  void update(const SmootherInput<T, Space>& input) override {
    relax_ = input.relax;
    sweeps_.factor(*input.sorted_rows, input.inverse.data(), nullptr);
  }

  void smooth_from_zero(const T* b, T* x, T* other, Gate gate, int /*width*/) const override {
    sweeps_.solve(b, x, false, gate);
    sweep(count_ - 1, b, x, other, gate);
  }

  void smooth(const T* b, T* x, T* other, Gate gate, int /*width*/, ScaledOutput /*output*/) const override {
    sweep(count_, b, x, other, gate);
  }

  Index products() const override { return count_; }
  Operation other_work() const override { return count_ * sweeps_.cost(""); }
  std::string description() const override {
    return text(count_ > 1 ? text(count_, " sweeps of ") : "", sweeps_.description());
  }

 private:
  void sweep(int count, const T* b, T* x, T* residual, Gate gate) const {
    for (; count > 0; --count) {
      relax_({x, residual, gate, b});
      sweeps_.solve(residual, x, true, gate);
    }
  }

  Sweeps<T, Space> sweeps_;
  int count_;
  Relaxation<T> relax_;
};

template <SweepKind Kind>
struct SweepSmootherRow {
  static constexpr SmootherKind kind{name_of(Kind), true};

  template <class T, class Space>
  static auto make(const SmootherInput<T, Space>& input, SmootherPlan plan) {
    return std::make_unique<SweepSmoother<T, Space>>(input, Kind, plan.sweeps);
  }
};

}  // namespace conjure::detail
