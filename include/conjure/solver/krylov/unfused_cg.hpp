// CG with a pass for each of PETSc's operations, so that a profile can be compared with PETSc's line by line.
#pragma once

#include <memory>
#include <string>

#include "conjure/solver/krylov/cg_base.hpp"

namespace conjure::detail {

/// x += α p.
template <class T>
struct CgAdvance {
  static constexpr int sums = 0;
  T* x = nullptr;
  const T* p = nullptr;
  double x_step = 0;

  CONJURE_HD bool begin(const CgState<T>& s) {
    x = s.x;
    p = s.p;
    x_step = s.step;
    return s.running;
  }

  CONJURE_HD Pair<T> read(Index i) const { return {x[i], p[i]}; }

  CONJURE_HD Sums<0> write(Index i, Pair<T> loaded) const {
    x[i] = static_cast<T>(loaded.first + x_step * loaded.second);
    return {};
  }
};

/// The tested norm, which waits in the state for r·z, and then that.
template <class T>
struct CgMeasureOne : CgMeasure<T> {
  bool norm;

  CONJURE_HD Pair<T> read(Index i) const {
    if (!norm) return CgMeasure<T>::read(i);
    const T tested = this->norm_of_z ? this->z[i] : this->r[i];
    return {tested, tested};
  }

  CONJURE_HD void step(CgState<T>& s, const Sums<3>& totals) const {
    if (!norm) return s.descended({{totals[0], s.norm, totals[2]}});
    s.norm = totals[1];
  }
};

template <class T, class Space>
class UnfusedCgMethod final : public CgBase<T, Space> {
  using Base = CgBase<T, Space>;
  using Base::system_, Base::z_, Base::q_, Base::r_, Base::driver_, Base::over_rows;

 public:
  explicit UnfusedCgMethod(const System<T, Space>& system) : Base(system), p_(this->vector()) {
    q_ = this->vector();
    r_ = this->vector();
  }

  /// Enqueues one iteration.
  void iterate() const {
    const CgMeasure<T> measure{{}, r_.data(), z_.data()};
    const Operation dot = system_.pass("VecTDot", 2, 2);
    over_rows(system_.pass("VecAYPX", 3, 2), CgDirection<T>{z_.data()});       // p = z + β p
    system_.apply(p_.data(), q_.data(), driver_.gate());                       // q = A p
    over_rows(dot, CgCurvature<T>{q_.data()});                                 // α = r·z / p·q
    over_rows(system_.pass("VecAXPY", 3, 2), CgAdvance<T>{});                  // x += α p
    over_rows(system_.pass("VecAXPY", 3, 2), this->subtraction());             // r -= α q
    this->precondition();                                                      // z = M⁻¹r
    over_rows(system_.pass("VecNorm", 1, 2), CgMeasureOne<T>{measure, true});  // the tested norm
    over_rows(dot, CgMeasureOne<T>{measure, false});                           // β = r·z / last r·z
  }

  Progress run(const Restart<T>& restart) override {
    return this->iterate_from(restart, p_.data(), p_.data(), false);
  }

  void plan() override {
    driver_.use_loop([this] { iterate(); }, system_.queue());
  }

  Workspace<T> workspace() const override { return {r_.data(), z_.data(), p_.data()}; }

  std::string description() const override {
    return text("unfused, 8 passes an iteration, in ", driver_.description());
  }

 private:
  Buffer<T> p_;
};

template <class T, class Space>
std::unique_ptr<Method<T>> make_unfused_cg(const System<T, Space>& system) {
  return std::make_unique<UnfusedCgMethod<T, Space>>(system);
}

}  // namespace conjure::detail
