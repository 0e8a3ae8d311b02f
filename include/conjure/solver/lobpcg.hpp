#pragma once

#include <memory>
#include <utility>

#include "conjure/solver/eigen/eigen_solver.hpp"
#include "conjure/solver/system/system_owner.hpp"

namespace conjure {

/// The smallest or largest eigenpairs of A x = λ x or A x = λ B x, for symmetric A and B.
template <Operator A>
class Lobpcg {
  using T = detail::ValueOf<A>;
  using Space = detail::SpaceOf<A>;

 public:
  /// Without a preconditioner. The solver borrows the operator, which must outlive it.
  explicit Lobpcg(const A& a) : Lobpcg(detail::AnyOperator<T, Space>(a), {}) {}

  /// The solver owns the preconditioner, and uses it at the end of the spectrum that is near zero.
  template <Preconditioner<T> M>
  Lobpcg(const A& a, M preconditioner)
      : Lobpcg(detail::AnyOperator<T, Space>(a),
               detail::AnyPreconditioner<T>::of(std::move(preconditioner))) {}

  template <class... Rest>
  explicit Lobpcg(const A&& temporary, Rest&&...) = delete;

  /// Borrows B, which is positive semidefinite and has A's space and rows.
  template <Operator B>
    requires std::same_as<detail::ValueOf<B>, T> && std::same_as<detail::SpaceOf<B>, Space>
  void set_mass(const B& b) {
    parts().solver.set_mass(detail::AnyOperator<T, Space>(b));
  }

  template <Operator B>
  void set_mass(const B&& temporary) = delete;

  /// Leaves these eigenvectors out. Throws `Error` if the operator does not send them to zero.
  void set_null_space(const NullSpace<T>& null_space) { parts().owner.replace_null_space(null_space, {}); }

  /// Leaves `settings.count` B-orthonormal vectors, one after the other, in an array in the operator's space,
  /// and has finished when it returns. Bad input throws `Error` and leaves the array alone.
  EigenResult solve(View<T> vectors, const EigenSettings& settings = {}) {
    if (!parts().owner.is_current()) follow();
    return parts().solver.solve(vectors, settings);
  }

  /// Updates the preconditioner. Needed only after the caller's own operator has changed.
  void update() {
    parts().owner.set_changed();
    follow();
  }

 private:
  struct Parts {
    detail::SystemOwner<T, Space> owner;
    detail::EigenSolver<T, Space> solver;

    Parts(const detail::AnyOperator<T, Space>& a, const detail::AnyPreconditioner<T>& m)
        : owner(a, m), solver(owner.system()) {}
  };

  Lobpcg(const detail::AnyOperator<T, Space>& a, const detail::AnyPreconditioner<T>& m)
      : parts_(std::make_unique<Parts>(a, m)) {
    follow();
  }

  Parts& parts(const detail::HeldTraps& /*held*/ = {}) const {
    return detail::unless_moved(parts_, "solver");
  }

  void follow() {
    parts().owner.update_preconditioner();
    parts().owner.update_null_space({});
  }

  std::unique_ptr<Parts> parts_;
};

}  // namespace conjure
