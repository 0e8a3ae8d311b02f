// What the preconditioners share that are made of others, each for a matrix that they have derived.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "conjure/matrix/distributed/spread_matrix.hpp"
#include "conjure/precond/registry/row.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure::detail {

/// Differs, as a rule, between two patterns.
struct PatternTerm {
  const Index* numbers;
  CONJURE_HD double operator()(Index k) const {
    return uniform(splitmix64(static_cast<std::uint64_t>(k)) + static_cast<std::uint64_t>(numbers[k]));
  }
};

/// The selected rows of each of the caller's near-null vectors, which are in the space.
template <class T, class Space>
CONJURE_COLD std::vector<Buffer<T>> picked_vectors(const Selection<Space>& selection,
                                                   const std::vector<View<const T>>& vectors, Index rows) {
  std::vector<Buffer<T>> parts;
  parts.reserve(vectors.size());
  for (const View<const T>& vector : vectors) {
    check_one_for_each_row("the near-null vectors", vector.size(), rows);
    parts.push_back(selection.picked(vector.data()));
  }
  return parts;
}

/// A derived matrix with its preconditioner. Both are kept for new values in the same pattern. Its calls are
/// collective, inside `agree`.
template <class T, class Space>
class Inner {
 public:
  CONJURE_COLD void set_matrix(const SpreadMatrix<T, Space>& a, const StoreMatrix<T, Space>& store) {
    const Team<Space>& team = a.team();
    const CsrData<T>& rows = a.rows();
    const Buffer<Index> columns = a.global_columns();
    const auto fingerprint = [&](const Buffer<Index>& numbers) {
      return total(team.space, Elements{numbers.size()}, SumOf<PatternTerm>{{numbers.data()}})[0];
    };
    const std::pair pattern(fingerprint(rows.start()), fingerprint(columns));
    const View<const T> values(rows.value.data(), rows.entries());
    if (!team.comm.any(!stored_ || pattern != pattern_)) return stored_->update_values(values);
    clear();
    stored_ =
        store(MatrixInput<T>::of(CsrArrays<T>{team.rows, team.global_rows, rows.start(), columns, values}));
    pattern_ = pattern;
  }

  /// For one that works on the outer matrix itself.
  void borrow(const AnyMatrix<T, Space>& a) { stored_ = {a, {}}; }

  /// The outer one's input, for this matrix. Only whole solves are watched, so it is not.
  PreconditionerInput<T, Space> input(const PreconditionerInput<T, Space>& outer) const {
    PreconditionerInput<T, Space> own{
        .matrix = matrix(), .method = outer.method, .store = outer.store, .store_alone = outer.store_alone};
    own.method.is_watched = false;
    return own;
  }

  /// `make()` returns the preconditioner, unless there is one to update.
  CONJURE_COLD void set_up(const auto& make) {
    transposed_ = {};
    if (m_) return m_->update();
    m_.emplace(make());
  }

  CONJURE_COLD void transpose() {
    if (m_) transposed_ = m_->transposed();
  }

  void drop_preconditioner() {
    transposed_ = {};
    m_.reset();
  }

  void clear() {
    drop_preconditioner();
    stored_.reset();
  }

  const AnyMatrix<T, Space>& matrix() const { return stored_->matrix; }
  const std::optional<AnyPreconditioner<T>>& preconditioner() const { return m_; }
  explicit operator bool() const { return m_.has_value(); }

  void apply(const T* r, T* z, Gate gate, bool transposed) const {
    (transposed ? transposed_ : *m_).apply(matrix().team().space, r, z, matrix().team().rows, gate);
  }

  /// Its lines, indented below those of the outer one.
  CONJURE_COLD std::string lines(const char* role) const {
    std::string all = m_ ? text("\n    ", role, ": ") : "";
    for (const char letter : m_ ? m_->description() : "")
      all += letter == '\n' ? "\n  " : std::string(1, letter);
    return all;
  }

 private:
  std::optional<OwnMatrix<T, Space>> stored_;
  std::pair<double, double> pattern_;
  std::optional<AnyPreconditioner<T>> m_;
  AnyPreconditioner<T> transposed_;
};

template <class T, class Space>
class Composed : public BuiltIn<T, Space> {
 public:
  /// Beside a borrowed matrix, the inner ones have another transport, which may not be fit for recording.
  std::optional<int> passes() const final {
    for (const Inner<T, Space>& inner : inners_) {
      if (inner && inner.matrix().team().transport != this->team().transport) return std::nullopt;
    }
    std::optional<int> all = 16;
    each([&](const AnyPreconditioner<T>& m) {
      all = all && m.passes() ? std::optional(*all + *m.passes()) : std::nullopt;
    });
    return all;
  }

  void note_result(const Result& result, double digits) final {
    each([&](const AnyPreconditioner<T>& m) { m.note_result(result, digits); });
  }

  bool is_stale() const final {
    bool stale = false;
    each([&](const AnyPreconditioner<T>& m) { stale = stale || m.is_stale(); });
    return stale;
  }

  void distrust() final {
    each([](const AnyPreconditioner<T>& m) {
      if (m.is_stale()) m.distrust();
    });
    this->fall_behind();
  }

 protected:
  /// It borrows the input's vectors.
  Composed(const AnyMatrix<T, Space>& a, const PreconditionerInput<T, Space>& given)
      : BuiltIn<T, Space>(a), input_(given) {
    a.check_square();
  }

  const PreconditionerInput<T, Space>& input() const { return input_; }
  Inner<T, Space>& add_inner() { return inners_.emplace_back(); }

  /// From the matrix's present values, inside `agree`.
  virtual void compose() = 0;
  /// Of what it applies beside the inner ones, likewise.
  virtual void transpose_parts() {}
  virtual void run(const T* r, T* z, Gate gate, bool transposed) const = 0;

 private:
  CONJURE_COLD void build() final {
    const auto arena = open_arena(this->team().space);
    compose();
  }

  void solve(const T* r, T* z, Gate gate) const final {
    const Timed timed(this->team().space, {"PCApply"});
    run(r, z, gate, false);
  }

  CONJURE_COLD bool build_transpose() final {
    const auto arena = open_arena(this->team().space);
    for (Inner<T, Space>& inner : inners_) inner.transpose();
    transpose_parts();
    return true;
  }

  void solve_transposed(const T* r, T* z, Gate gate) const final {
    const Timed timed(this->team().space, {"PCApply"});
    run(r, z, gate, true);
  }

  void each(const auto& visit) const {
    for (const Inner<T, Space>& inner : inners_) {
      if (inner) visit(*inner.preconditioner());
    }
  }

  PreconditionerInput<T, Space> input_;
  std::deque<Inner<T, Space>> inners_;
};

}  // namespace conjure::detail
