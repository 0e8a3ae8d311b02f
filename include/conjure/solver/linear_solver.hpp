// What the public class of every method does. A method has
//
//   Method(system)                     allocates its vectors
//   plan()                             chooses how to fuse and drive, again after the system has changed
//   workspace(), run(cycle)            see verified_solve.hpp
//   name, needs_symmetry, description()
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/solver/verified_solve.hpp"

namespace conjure::detail {

/// A method bound to a system, with its types erased.
template <class T>
class AnyLinearSolver {
 public:
  AnyLinearSolver() = default;
  AnyLinearSolver(const AnyLinearSolver&) = delete;
  AnyLinearSolver& operator=(const AnyLinearSolver&) = delete;
  AnyLinearSolver(AnyLinearSolver&&) = delete;
  AnyLinearSolver& operator=(AnyLinearSolver&&) = delete;
  virtual ~AnyLinearSolver() = default;

  virtual Result solve(View<const T> b, View<T> x, const Settings& settings) = 0;
  virtual void set_null_space(const NullSpace<T>& null_space) = 0;
  virtual void update() = 0;
  virtual std::string description() const = 0;
  virtual std::string preconditioner_description() const = 0;
};

template <Operator A, template <class> class Method>
class LinearSolver final : public AnyLinearSolver<ValueOf<A>> {
  using T = ValueOf<A>;

 public:
  CONJURE_COLD LinearSolver(const A& a, AnyPreconditioner<T> m, const NullSpace<T>& null_space = {})
      : system_(a, std::move(m)), method_(system_), version_(version_of(a)) {
    set_null_space(null_space);
    if constexpr (QueuedSpace<SpaceOf<A>> && StoredMatrix<A>)
      system_.team.space.rehearse([this] { rehearse(); });
  }

  CONJURE_COLD Result solve(View<const T> b, View<T> x, const Settings& settings) override {
    const auto& team = system_.team;
    team.comm.agree([&] {
      check_settings(settings);
      check_vector(team.space, b, team.rows, "b");
      check_vector(team.space, x, team.rows, "x");
      check_distinct(b, x, "b and x");
    });
    if (version_ != version_of(system_.matrix)) update();
    Result result = VerifiedSolve(system_, method_, b.data(), x.data(), settings).run();
    if (!result.converged && Method<A>::needs_symmetry) {
      if (!symmetric_ || !FusableMatrix<A>) symmetric_ = system_.looks_symmetric(method_.workspace());
      if (symmetric_ == false) {
        result.message = text("the matrix is not symmetric, which ", Method<A>::name,
                              " needs (is only one triangle stored?); ", to_string(result.reason), " after ",
                              result.iterations, " iterations");
      }
    }
    return result;
  }

  void set_null_space(const NullSpace<T>& null_space) override {
    system_.team.comm.agree([&] {
      Projector<T> projector(system_.team, null_space);
      system_.team.comm.agree([] {});
      system_.check_null_space(projector, method_.workspace());
      system_.null_space = std::move(projector);
      method_.plan();
    });
  }

  void update() override {
    version_.reset();  // if this fails, the next solve tries again
    symmetric_.reset();
    system_.team.comm.agree([&] { system_.preconditioner.update(); });
    system_.check_null_space(system_.null_space, method_.workspace());
    system_.team.comm.agree([&] { method_.plan(); });
    version_ = version_of(system_.matrix);
  }

  std::string description() const override { return text(Method<A>::name, ", ", method_.description()); }
  std::string preconditioner_description() const override { return system_.preconditioner.description(); }

 private:
  /// The kernels that a solve runs outside the method's loop.
  void rehearse() {
    const Workspace<T> work = method_.workspace();
    system_.team.run(ScaledDifference<T>{work.r, 1, work.z});
    system_.team.run(Divide<T>{{}, work.r, work.z});
    system_.residual(work.z, work.spare, 1, work.r);
    system_.looks_symmetric(work);
    method_.rehearse();
  }

  System<A> system_;
  Method<A> method_;
  std::optional<Index> version_;
  std::optional<bool> symmetric_;
};

/// If it fails on one rank, it throws on all.
template <template <class> class Method, Operator A>
auto make_solver(const A& a, const AnyPreconditioner<ValueOf<A>>& m,
                 const NullSpace<ValueOf<A>>& null_space = {}) {
  std::unique_ptr<LinearSolver<A, Method>> made;
  comm_of(a).agree([&] { made = std::make_unique<LinearSolver<A, Method>>(a, m, null_space); });
  return made;
}

template <Operator A, template <class> class Method>
class PublicSolver {
  using T = ValueOf<A>;

 public:
  /// Without a preconditioner. The solver borrows the operator, which must outlive it and stay where it is.
  explicit PublicSolver(const A& a) : solver_(make_solver<Method>(a, {})) {}

  /// The solver owns the preconditioner.
  template <Preconditioner<T> M>
  PublicSolver(const A& a, M preconditioner)
      : solver_(make_solver<Method>(a, AnyPreconditioner<T>(std::move(preconditioner)))) {}

  template <class... Rest>
  explicit PublicSolver(const A&& temporary, Rest&&...) = delete;

  /// Solves A x = b, starting from x. Both are in the operator's space. It allocates nothing there, and has
  /// finished when it returns. Bad input throws `Error` and leaves x alone; any other ending is in the
  /// result.
  Result solve(View<const T> b, View<T> x, const Settings& settings = {}) {
    return solver_->solve(b, x, settings);
  }

  /// Throws `Error` if the operator does not send these vectors to zero.
  void set_null_space(const NullSpace<T>& null_space) { solver_->set_null_space(null_space); }

  /// Updates the preconditioner. Needed only after the caller's own operator has changed.
  void update() { solver_->update(); }

  /// One line for people, on how the iterations are fused and driven.
  std::string description() const { return solver_->description(); }

 private:
  std::unique_ptr<LinearSolver<A, Method>> solver_;
};

}  // namespace conjure::detail
