// The members and constructors that the public classes of the methods share.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "conjure/solver/krylov/linear_solver.hpp"
#include "conjure/solver/vectors/projected_guess.hpp"

namespace conjure::detail {

/// `Maker::of(a)` is its `MakeMethod`, and so is `Maker::of(a, options)`.
template <Operator A, class Maker>
class PublicSolver {
  using T = ValueOf<A>;
  using Space = SpaceOf<A>;
  using Options = typename Maker::Options;

 public:
  /// The solver borrows the operator, which must outlive it, and owns the preconditioner.
  explicit PublicSolver(const A& a) : PublicSolver(Maker::of(a), a, {}) {}
  PublicSolver(const A& a, Options options) : PublicSolver(Maker::of(a, options), a, {}) {}
  template <Preconditioner<T> M>
  PublicSolver(const A& a, M preconditioner)
      : PublicSolver(Maker::of(a), a, AnyPreconditioner<T>::of(std::move(preconditioner))) {}
  template <Preconditioner<T> M>
  PublicSolver(const A& a, M preconditioner, Options options)
      : PublicSolver(Maker::of(a, options), a, AnyPreconditioner<T>::of(std::move(preconditioner))) {}

  explicit PublicSolver(const A&& temporary, Options options = {}) = delete;
  template <Preconditioner<T> M>
  PublicSolver(const A&& temporary, M preconditioner, Options options = {}) = delete;

  /// Solves A x = b, starting from x. Both are in the operator's space. It allocates there only
  /// for a first guess or correction, and has finished when it returns. Bad input throws `Error` and leaves x
  /// alone; any other ending is in the result.
  Result solve(View<const T> b, View<T> x, const Settings& settings = {}) {
    const HeldTraps held;
    LinearSolver<T, Space>& solver = parts().solver;
    if (!solver.is_current()) solver.update();
    return parts().from_guess ? parts().from_guess(b, x, settings) : solver.solve(b, x, settings).result;
  }

  /// From now on, a solve starts from the projection of b onto the last `size` solutions, and not from x.
  void project_guesses(Index size = usual_differences) {
    const HeldTraps held;
    Parts& all = parts();
    const auto guess = std::make_shared<ProjectedGuess<T, Space>>(all.owner.matrix().team(), size);
    all.from_guess = [&all, guess](View<const T> b, View<T> x, const Settings& settings) {
      all.solver.check(b, x, settings);
      return guess->around(all.owner, b.data(), x.data(), settings,
                           [&](const Settings& adjusted) { return all.solver.solve(b, x, adjusted).result; });
    };
  }

  /// Throws `Error` if the operator does not send these vectors to zero.
  void set_null_space(const NullSpace<T>& null_space) { parts().solver.replace_null_space(null_space); }

  /// Updates the preconditioner. Needed only after the caller's own operator has changed.
  void update() {
    parts().owner.set_changed();
    parts().solver.update();
  }

  /// One line for people, on how the iterations are fused and driven.
  std::string description() const { return parts().solver.method()->summary(); }

 private:
  struct Parts {
    SystemOwner<T, Space> owner;
    LinearSolver<T, Space> solver;
    std::function<Result(View<const T>, View<T>, const Settings&)> from_guess;

    Parts(const AnyOperator<T, Space>& a, const AnyPreconditioner<T>& m,
          const MakeMethod<T, Space>& make_method)
        : owner(a, m), solver(owner, make_method) {}
  };

  PublicSolver(const MakeMethod<T, Space>& make_method, const A& a, const AnyPreconditioner<T>& m)
      : parts_(std::make_unique<Parts>(AnyOperator<T, Space>(a), m, make_method)) {
    parts().solver.update();
  }

  Parts& parts(const HeldTraps& /*held*/ = {}) const { return unless_moved(parts_, "solver"); }

  std::unique_ptr<Parts> parts_;
};

/// Stands for the factory of a method, which takes options unless they are `Nothing`.
template <auto make, class Given = Nothing>
struct MakerOf {
  using Options = Given;

  static auto of(const auto& /*a*/, [[maybe_unused]] Options options = {}) {
    if constexpr (std::same_as<Options, Nothing>) {
      return make;
    } else {
      return [options](const auto& system) { return make(system, options); };
    }
  }
};

}  // namespace conjure::detail
