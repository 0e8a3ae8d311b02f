// What fused and unfused CG share: a restart, and the passes around a preconditioner that is not fused.
#pragma once

#include "conjure/solver/krylov/cg_phases.hpp"
#include "conjure/solver/krylov/method.hpp"

namespace conjure::detail {

template <class T, class Space>
class CgBase : public Method<T> {
 public:
  const char* name() const override { return "cg"; }
  bool needs_symmetry() const override { return true; }

 protected:
  explicit CgBase(const System<T, Space>& system)
      : system_(system), z_(vector()), driver_(system.team.space), coefficients_(system.team.space) {}

  /// Zeroed, since a projection or the caller's code still reads it in an iteration that is queued past the
  /// end.
  Buffer<T> vector() const { return filled<T>(system_.team.space, system_.team.rows, 0); }

  /// Iterates until the state stops. The first direction goes to `first`, and later ones to both arrays in
  /// turn.
  CgState<T> iterate_from(const Restart<T>& restart, T* first, T* second, bool defers_x) const {
    CgState<T> state{restart, restart.x};
    if (system_.null_space.has_constant()) state.per_row = 1 / static_cast<double>(system_.team.global_rows);
    state.other = first;
    state.p = second;
    state.defers = defers_x;
    state.tape = coefficients_.tape();
    state.rz = restart.rz;
    state = driver_.run(state, restart.listener, restart.company);
    coefficients_.report(system_.team.space, state.tape);
    return state;
  }

  template <class Phase>
  void over_rows(const Operation& operation, const Phase& phase) const {
    driver_.pass(system_.team, operation, phase);
  }

  CgSubtract<T> subtraction() const { return {{}, r_.data(), q_.data()}; }

  /// The constant vector's part is taken out in the passes themselves.
  void project() const {
    if (!system_.null_space.basis().empty()) system_.null_space.remove(system_.team, r_.data());
  }

  /// z = M⁻¹r.
  void precondition() const {
    project();
    system_.precondition(r_.data(), z_.data(), driver_.gate());
  }

  const System<T, Space>& system_;
  Buffer<T> z_;
  Buffer<T> q_;
  Buffer<T> r_;
  Driver<Space, CgState<T>> driver_;
  Coefficients coefficients_;
};

}  // namespace conjure::detail
