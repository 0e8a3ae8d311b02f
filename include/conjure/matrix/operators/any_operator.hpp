// Any operator behind one type, so that methods are compiled once for each scalar and space.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conjure/comm/collective/team.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/matrix/analysis/field_entries.hpp"
#include "conjure/matrix/analysis/row_walks.hpp"
#include "conjure/matrix/csr_data.hpp"
#include "conjure/matrix/operator.hpp"
#include "conjure/space/loops/vector_phases.hpp"

namespace conjure::detail {

template <class T>
struct Analysis;

/// What the library's matrices are inside, and what a caller's operator is wrapped in.
template <class T, class Space>
struct OperatorModel : Immovable {
  using value_type = T;
  using space_type = Space;

  Team<Space> team;
  Index columns;             // of this rank's own block
  Index nonzeros = 0;        // of all ranks; 0 for the caller's code, like the next
  Index local_nonzeros = 0;  // of this rank
  /// Counts the changes of the values. Those of the caller's code are unknown.
  std::optional<Index> version = 0;
  bool has_diagonal = true;
  std::vector<Index> ghosts;  // of a distributed matrix: the global number of each of its border's columns
  std::vector<Index> shares;  // the rows of each rank that was gathered onto this one

  OperatorModel(const Team<Space>& ranks, Index local_columns) : team(ranks), columns(local_columns) {}
  virtual ~OperatorModel() = default;

  /// y = A x.
  virtual void apply(const T* x, T* y, Gate gate) const = 0;
  /// r = scale (b - A x). A stored matrix sums in double, or single precision could hide a residual in its
  /// rounding.
  virtual void residual(const T* b, const T* x, double scale, T* r) const {
    apply(x, r, nullptr);
    team.run(ScaledDifference<T>{r, scale, b, r});
  }
  virtual void diagonal(T* /*d*/) const {}
  /// The largest `RowSize` on this rank, or more. The caller's code has neither this nor the next three.
  virtual double largest_row() const { return unbounded; }
  virtual void walk(const RowWalk<T>& /*walk*/) const {}
  virtual void join_fields(const FieldSearch<T>& /*search*/) const {}
  /// Collective. As `RaiseToGhosts` does.
  virtual void raise_to_ghosts(const T* /*diagonal*/, T* /*v*/) const {}
  virtual Cost cost() const { return {}; }
  virtual std::string format() const = 0;
  virtual std::string description() const = 0;
};

/// It borrows the operator. One with `comm()` is spread over that communicator's ranks.
template <Operator A, class T = ValueOf<A>, class Space = SpaceOf<A>>
class CallersOperator final : public OperatorModel<T, Space> {
 public:
  explicit CallersOperator(const A& a) : OperatorModel<T, Space>(team_of(a), a.rows()), a_(a) {
    if constexpr (requires { a.columns(); } && !requires { a.comm().rank(); }) this->columns = a.columns();
    this->version.reset();
    this->has_diagonal = OperatorWithDiagonal<A>;
  }

  void apply(const T* x, T* y, Gate /*gate*/) const override {
    a_.apply(View<const T>(x, rows()), View<T>(y, rows()));
  }

  void diagonal([[maybe_unused]] T* d) const override {
    if constexpr (OperatorWithDiagonal<A>) a_.diagonal(View<T>(d, rows()));
  }

  std::string format() const override { return "operator"; }
  std::string description() const override { return "the caller's operator"; }

 private:
  static Team<Space> team_of(const A& a) {
    if constexpr (requires { a.comm(); }) {
      return TeamMaker<Space, std::remove_cvref_t<decltype(a.comm())>>::make(a.space(), a.comm(), a.rows());
    } else {
      return TeamMaker<Space, Self>::make(a.space(), {}, a.rows());
    }
  }

  Index rows() const { return this->team.rows; }

  const A& a_;
};

template <class T, class Space>
class AnyOperator {
 public:
  using Model = OperatorModel<T, Space>;

  explicit AnyOperator(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  /// It shares a matrix of the library's, and borrows the caller's operator.
  template <Operator A>
  explicit AnyOperator(const A& a) {
    if constexpr (FusableMatrix<A>) {
      model_ = Internals::of(a);
    } else {
      model_ = std::make_shared<CallersOperator<A>>(a);
    }
  }

  const Model& model() const { return *model_; }
  const Team<Space>& team() const { return model_->team; }
  /// False for the caller's code, which heeds no gate and cannot be recorded.
  bool own_kernels() const { return model_->version.has_value(); }
  /// Changes whenever the values do, as far as the library can know.
  Index version() const { return model_->version.value_or(0); }
  Cost cost() const { return model_->cost(); }
  /// What analysis/analysis.hpp has found of it, which copies share.
  std::shared_ptr<Analysis<T>>& analysis() const { return *analysis_; }

  void check_square() const { detail::check_square(team().rows, model_->columns); }

  CONJURE_OUT_OF_LINE void apply(const T* x, T* y, Gate gate = nullptr) const {
    const Timed timed(team().space, product(2));
    model_->apply(x, y, gate);
  }

  void residual(const T* b, const T* x, double scale, T* r) const {
    const Timed timed(team().space, product(3));
    model_->residual(b, x, scale, r);
  }

  /// For the profile: a pass over the matrix that also moves this many vectors.
  Operation product(int vectors, const char* name = "MatMult") const {
    return {name, vectors * team().rows * Index{sizeof(T)} + cost().bytes, 2 * model_->local_nonzeros};
  }

 private:
  std::shared_ptr<const Model> model_;
  std::shared_ptr<std::shared_ptr<Analysis<T>>> analysis_ = std::make_shared<std::shared_ptr<Analysis<T>>>();
};

/// Collective. Refuses a second matrix that cannot act on the vectors of A.
template <class T, class Space>
CONJURE_COLD void check_same_rows(const AnyOperator<T, Space>& a, const AnyOperator<T, Space>& other,
                                  const char* name) {
  const Team<Space>& ours = a.team();
  const Team<Space>& theirs = other.team();
  ours.comm.agree([&] {
    other.check_square();
    if (theirs.rows != ours.rows) fail(name, " has ", theirs.rows, " rows, but A has ", ours.rows);
    if (theirs.first_row != ours.first_row || theirs.global_rows != ours.global_rows)
      fail(name, " is not spread over the ranks as A is");
    if (!(theirs.space == ours.space)) fail(name, " is not in the same space as A");
  });
}

}  // namespace conjure::detail
