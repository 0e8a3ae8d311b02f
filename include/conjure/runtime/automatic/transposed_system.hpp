// Aᵀ with the transpose of A's preconditioner, for which nothing is set up anew.
#pragma once

#include <array>
#include <optional>

#include "conjure/precond/composed/composed.hpp"
#include "conjure/solver/krylov/linear_solver.hpp"

namespace conjure::detail {

template <class T, class Space>
class TransposedSystem : Immovable {
 public:
  /// It borrows A's owner.
  explicit TransposedSystem(const SystemOwner<T, Space>& forward)
      : forward_(forward), owner_([&forward](const auto& /*a*/, const auto& /*near_null*/) {
          return forward.system().preconditioner.transposed();
        }) {}

  /// Collective. That owner must be current. `make_method` is kept until the next `outdate`.
  CONJURE_COLD LinearSolver<T, Space>& solver(const StoreMatrix<T, Space>& store,
                                              const MakeMethod<T, Space>& make_method) {
    if (linear_ && linear_->is_current()) return *linear_;
    linear_.reset();
    const AnyMatrix<T, Space>& a = forward_.matrix();
    if (a.entries() == nullptr) fail("a transposed solve needs a stored matrix");
    if (values_ != forward_.values()) {
      const Timed timed(a.team().space, {"MatTranspose"});
      const BookedAs booked(a.team().space.ledger(), Purpose::assembly);
      const auto arena = open_arena(a.team().space);
      a.team().comm.agree([&] { matrix_.set_matrix(SpreadMatrix(a).transposed(), store); });
      values_ = forward_.values();
    }
    owner_.set_matrix(matrix_.matrix());
    const auto set_up = [&](bool shared) {
      owner_.set_null_space(shared && forward_.has_constant_null_space(),
                            shared ? forward_.null_vectors() : std::vector<Buffer<T>>());
      auto made = std::make_unique<LinearSolver<T, Space>>(owner_, make_method);
      made->update();
      linear_ = std::move(made);
    };
    // That has been probed without the rows that fix a value, whose columns may yet spoil it.
    if (forward_.system().transpose_shares_null_space) attempt([&] { set_up(true); });
    if (!linear_) set_up(false);
    return *linear_;
  }

  /// Null until it is set up.
  const Method<T>* method() const { return linear_ ? linear_->method() : nullptr; }

  /// Before the preconditioner changes.
  void outdate() {
    linear_.reset();
    owner_.drop_preconditioner();
  }

 private:
  const SystemOwner<T, Space>& forward_;
  Inner<T, Space> matrix_;
  std::optional<std::array<Index, 4>> values_;  // of A, that it has
  SystemOwner<T, Space> owner_;
  std::unique_ptr<LinearSolver<T, Space>> linear_;
};

}  // namespace conjure::detail
