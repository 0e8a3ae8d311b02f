#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/comm/collective/team.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/matrix/algebra/ordering.hpp"
#include "conjure/matrix/operators/columns.hpp"
#include "conjure/solver/result.hpp"
#include "conjure/space/loops/classes.hpp"

namespace conjure {

/// `apply(r, z)` sets z = M⁻¹r whatever z held, ordered on the space's stream; CG needs M symmetric and
/// definite. `update()` is called before a solve when the values have changed of the solver's matrix, or of
/// its preconditioning matrix if it has one.
template <class M, class T>
concept Preconditioner =
    Scalar<T> && std::move_constructible<M> && requires(M& m, View<const T> r, View<T> z) {
      m.apply(r, z);
      m.update();
    };

namespace detail {

/// A diagonal M, which solvers fuse into their own loops: one value, a table, or a value for each row.
template <class T>
struct Pointwise {
  T constant = 1;
  const T* values = nullptr;
  ClassIndex classes{};
  T inverse = 1 / constant;

  CONJURE_HD T operator()(Index i) const {
    if (values == nullptr) return constant;
    return load_constant(values + (classes.narrow != nullptr || classes.wide != nullptr ? classes(i) : i));
  }

  CONJURE_HD T inverse_of(T d) const { return values == nullptr ? inverse : 1 / d; }

  Index bytes_per_row() const {
    if (classes.narrow != nullptr) return 1;
    if (classes.wide != nullptr) return 2;
    return values != nullptr ? sizeof(T) : 0;
  }
};

template <class T>
struct Quotient {
  Pointwise<T> diagonal;
  const T* r;
  CONJURE_HD T operator()(Index i) const { return r[i] / diagonal(i); }
};

template <class T>
using Divide = Tabulate<Quotient<T>, T>;

/// A preconditioner for a system in double precision, as one on vectors in single.
struct SinglePreconditioner {
  /// `scale` z = M⁻¹r. r has a 2-norm of about 1 or less. Both are zero in the fixed rows.
  std::function<void(const float* r, float* z, Gate gate)> apply;
  double scale;
  std::optional<Ordering> ordering;  // of both vectors, if that is not the caller's
  double fixed_rows = 0;             // their fingerprint
};

/// What the library's preconditioners are inside, and what a caller's is wrapped in.
template <class T>
class PreconditionerModel {
 public:
  virtual ~PreconditionerModel() = default;

  /// The word for it in -pc_type, or null for the caller's code.
  virtual const char* name() const = 0;
  virtual std::string description() const = 0;
  virtual std::optional<Index> rows() const = 0;

  /// Collective. Follows the new values of the matrix that it was built from.
  virtual void update() = 0;
  /// Whether that matrix has changed since. Empty where that is unknown, because the matrix or the
  /// preconditioner is the caller's code.
  virtual std::optional<bool> is_behind() const { return std::nullopt; }

  /// z = M⁻¹r.
  virtual void apply(View<const T> r, View<T> z, Gate gate) = 0;
  /// About how many kernels `apply` runs, if it heeds the gate, only enqueues and allocates nothing. Then it
  /// can be queued ahead and recorded.
  virtual std::optional<int> passes() const { return std::nullopt; }
  /// Collective. Whether `apply_columns` may be called until the next update, for which it makes room.
  virtual bool prepare_columns() { return false; }
  /// `apply` to several vectors, in one pass.
  virtual void apply_columns(const Columns<T>& /*columns*/) {}
  /// Collective. Its exact transpose, until the next update. Null if it is its own.
  virtual std::shared_ptr<PreconditionerModel> transposed() {
    fail("a preconditioner of the caller's has no transpose");
  }
  /// A diagonal one is fused into the methods' passes. Valid until the next update.
  virtual std::optional<Pointwise<T>> pointwise() const { return std::nullopt; }
  /// If it works in that precision anyway. Valid until the next update.
  virtual std::optional<SinglePreconditioner> in_single() const { return std::nullopt; }
  /// Whether it is the matrix's inverse, but for rounding.
  virtual bool is_exact() const { return false; }
  /// After each linear solve.
  virtual void note_result(const Result& /*result*/, double /*digits gained*/) {}
  /// Whether its last update has, by its own choice, kept something that was made for older values.
  virtual bool is_stale() const { return false; }
  /// The iterations for each digit within which it has to prove itself, if it has a safer form; otherwise 0.
  virtual double trial_pace() const { return 0; }
  /// One of those two has not paid. It is then behind, and its next update keeps nothing, or takes that form.
  virtual void distrust() {}
};

/// The base of the library's class M. A class that the caller derives from M is the caller's code.
template <class M>
struct IsBuiltIn {};  // NOLINT(bugprone-crtp-constructor-accessibility): only a tag

// nvcc 12.2 takes any requirement on a data member to be met, so these are concepts.

template <class M>
concept Describes = requires(const M m) { std::string(m.description()); };

template <class M>
concept KnowsRows = requires(const M m) { Index{m.rows()}; };

template <class M, class T>
class CallersPreconditioner final : public PreconditionerModel<T> {
 public:
  explicit CallersPreconditioner(M&& m) : m_(std::move(m)) {}

  const char* name() const override { return nullptr; }
  void update() override { m_.update(); }
  void apply(View<const T> r, View<T> z, Gate /*gate*/) override { m_.apply(r, z); }

  std::string description() const override {
    if constexpr (Describes<M>) {
      return m_.description();
    } else {
      return "the caller's own";
    }
  }

  std::optional<Index> rows() const override {
    if constexpr (KnowsRows<M>) {
      return m_.rows();
    } else {
      return std::nullopt;
    }
  }

 private:
  M m_;
};

/// Any preconditioner behind one type, so that methods are compiled once. The default is none: M = I.
template <class T>
class AnyPreconditioner {
 public:
  AnyPreconditioner() = default;
  AnyPreconditioner(std::shared_ptr<PreconditionerModel<T>> model) : model_(std::move(model)) {}

  template <Preconditioner<T> M>
  static AnyPreconditioner of(M m) {
    if constexpr (std::derived_from<M, IsBuiltIn<M>>) {
      return {Internals::of(m)};
    } else {
      return {std::make_shared<CallersPreconditioner<M, T>>(std::move(m))};
    }
  }

  const std::shared_ptr<PreconditionerModel<T>>& model() const { return model_; }
  const char* name() const { return !model_ ? "none" : model_->name() != nullptr ? model_->name() : "own"; }
  std::string description() const { return model_ ? model_->description() : "none"; }
  std::optional<Index> rows() const { return model_ ? model_->rows() : std::nullopt; }
  std::optional<bool> is_behind() const { return model_ ? model_->is_behind() : false; }
  std::optional<Pointwise<T>> pointwise() const { return model_ ? model_->pointwise() : Pointwise<T>{}; }
  std::optional<int> passes() const { return pointwise() ? 1 : model_->passes(); }

  std::optional<SinglePreconditioner> in_single() const {
    return model_ ? model_->in_single() : std::nullopt;
  }

  void update() const {
    if (model_) model_->update();
  }

  AnyPreconditioner transposed() const {
    const auto other = model_ ? model_->transposed() : nullptr;
    return other ? other : model_;
  }

  bool is_exact() const { return model_ && model_->is_exact(); }
  bool is_stale() const { return model_ && model_->is_stale(); }
  double trial_pace() const { return model_ ? model_->trial_pace() : 0; }
  /// Only if it is stale or on trial.
  void distrust() const { model_->distrust(); }

  void note_result(const Result& result, double digits) const {
    if (model_) model_->note_result(result, digits);
  }

  template <class Space>
  void apply(const Space& space, const T* r, T* z, Index size, Gate gate = nullptr) const {
    if (const auto diagonal = pointwise()) {
      const Timed timed(space, {"PCApply", size * (2 * Index{sizeof(T)} + diagonal->bytes_per_row()), size});
      return run_plain(space, Elements{size}, Divide<T>{{*diagonal, r}, z, gate});
    }
    if (!QueuedSpace<Space> && gate != nullptr && !*gate) return;
    std::optional<Timed> timed;  // the library's own name their work themselves
    if (model_->name() == nullptr) timed.emplace(space, Operation{"PCApply"});
    model_->apply({r, size}, {z, size}, gate);
  }

 private:
  std::shared_ptr<PreconditionerModel<T>> model_;
};

}  // namespace detail
}  // namespace conjure
