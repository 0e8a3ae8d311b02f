// What the direct solver would cost, counted in iterations of multigrid. Both costs are models of the
// matrix's pattern, and never timings. The matrix is analysed only once the iterations at stake could pay for
// that.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/precond/direct.hpp"

namespace conjure::detail {

/// For one matrix, through all its values. Its calls are collective.
template <class T, class Space>
class DirectOffer {
 public:
  explicit DirectOffer(const AnyMatrix<T, Space>& a)
      : a_(a), seconds_(direct_overhead_of(a).least_seconds()) {
    const auto [rows, entries] = direct_overhead_of(a);
    const double ranks = a.team().comm.size();
    iteration_seconds_ =
        Space::is_gpu ? 500e-6 + 30e-12 * entries / ranks : (9e-9 * entries + 40e-9 * rows) / ranks;
  }

  /// Whether a look is cheap enough to come before any iteration.
  bool is_small() const { return a_.model().nonzeros <= 4'000'000; }

  /// How many iterations a solve may have taken before it asks again, if it has taken so many. A pause
  /// restarts its method, so those are rare.
  Index next_question(Index taken) const {
    const double first = is_small() ? 40 : 100;
    const double cost = is_open_ && !is_spent_ ? seconds_ / iteration_seconds_ : never;
    return static_cast<Index>(lesser(greater(greater(first, cost), 2 * static_cast<double>(taken)), never));
  }

  /// The solver, analysed, if it is predicted to take less than so many iterations, or without those if it
  /// fits. Null otherwise. It is offered once for the same values, and throws what rules it out. Once taken
  /// or ruled out, it is only a last resort.
  CONJURE_COLD BuiltInPointer<T, Space> take(std::optional<double> iterations, bool has_null_space) {
    constexpr double look_ahead = 64;  // so that the answer also tells when to ask again
    const double budget = iterations ? *iterations * iteration_seconds_ : any_time;
    if (!is_open_ || (is_spent_ && iterations) || seconds_ > budget) return nullptr;
    is_open_ = false;
    is_spent_ = true;
    std::shared_ptr<DirectModel<T, Space>> solver;
    a_.team().comm.agree([&] {
      solver = std::make_shared<DirectModel<T, Space>>(a_, LuRow::kind.name, has_null_space);
      seconds_ = solver->analyse(iterations ? look_ahead * budget : any_time);
    });
    is_open_ = seconds_ > budget;
    is_spent_ = !is_open_;
    return is_open_ ? nullptr : solver;
  }

  void open_again() { is_open_ = true; }

 private:
  static constexpr double never = 1e15;

  AnyMatrix<T, Space> a_;
  double seconds_;  // or a lower bound
  double iteration_seconds_;
  bool is_open_ = true;
  bool is_spent_ = false;
};

}  // namespace conjure::detail
