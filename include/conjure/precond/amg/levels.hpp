// A hierarchy as the preconditioner sees it, whatever its precision, and the one that has the matrix's own.
#pragma once

#include <string>
#include <vector>

#include "conjure/matrix/operators/any_matrix.hpp"
#include "conjure/precond/multigrid/setup.hpp"
#include "conjure/solver/system/fixed_rows.hpp"

namespace conjure::detail {

template <class T>
struct Levels : Immovable {
  virtual ~Levels() = default;

  virtual void apply(const T* r, T* z, Gate gate) const = 0;
  /// Renews the finest smoother for new values. False if that will not do; then only `aggregates` is of use.
  virtual bool follow() = 0;
  virtual std::vector<Aggregates> aggregates() const = 0;
  virtual std::string description(const std::string& more) const = 0;
  /// Collective. Why they cannot be used in this precision, or null.
  virtual const char* objection() const { return nullptr; }
};

/// The levels borrow the first two.
template <class T, class Space>
struct LevelsInput {
  const AnyMatrix<T, Space>& matrix;
  const FixedRows<T>& fixed;
  const Modes<T>& modes;
  const std::vector<Aggregates>& kept;
  Scheme scheme;
};

template <class T, class Space>
class ExactLevels final : public Levels<T> {
 public:
  CONJURE_COLD explicit ExactLevels(const LevelsInput<T, Space>& input)
      : matrix_(input.matrix),
        fixed_(input.fixed),
        hierarchy_(matrix_.team(), finest(input.modes), input.kept, input.scheme, {}) {}

  void apply(const T* r, T* z, Gate gate) const override { hierarchy_.apply(r, z, gate); }

  CONJURE_COLD bool follow() override {
    if (!hierarchy_.has_finest_smoother()) return false;
    hierarchy_.follow(finest({}));
    return true;
  }

  std::vector<Aggregates> aggregates() const override { return hierarchy_.aggregates(); }
  std::string description(const std::string& more) const override { return hierarchy_.description(more); }

 private:
  CONJURE_COLD Finest<T> finest(const Modes<T>& modes) const {
    const Team<Space>& team = matrix_.team();
    const Entries<T>* entries = matrix_.entries();
    return {{entries->rows(), {team.first_row, team.rows, entries->ghosts()}, modes, {}, {}},
            {rounding_of_entry<T>, true, fixed_.rows(), matrix_.relaxation(), matrix_.cost().bytes,
             matrix_.model().format()},
            [entries] { return entries->rows(); },
            fixed_.outweighed()};
  }

  const AnyMatrix<T, Space>& matrix_;
  const FixedRows<T>& fixed_;
  Hierarchy<T, Space> hierarchy_;
};

}  // namespace conjure::detail
