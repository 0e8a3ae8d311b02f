// What the library's preconditioners share: they keep the matrix that they were built from, and know whether
// it has changed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/matrix/operators/any_matrix.hpp"
#include "conjure/solver/preconditioner.hpp"

namespace conjure::detail {

template <class T, class Space>
class BuiltIn : public PreconditionerModel<T> {
 public:
  const AnyMatrix<T, Space>& matrix() const { return matrix_; }
  const Team<Space>& team() const { return matrix_.team(); }
  std::optional<Index> rows() const final { return team().rows; }

  /// Whether `apply` is collective.
  virtual bool talks() const { return true; }

  void update() final {
    built_for_.reset();
    is_symmetric_.reset();
    try {
      team().comm.agree([&] { build(); });
    } catch (...) {
      whole_ = false;
      throw;
    }
    whole_ = true;
    built_for_ = matrix_.version();
    has_moved_ = false;
  }

  void apply(View<const T> r, View<T> z, Gate gate) final {
    require_whole();
    solve(r.data(), z.data(), gate);
  }

  /// It borrows this one.
  CONJURE_COLD std::shared_ptr<PreconditionerModel<T>> transposed() final {
    require_whole();
    if (!is_symmetric_) {
      bool found = false;
      team().comm.agree([&] { found = !build_transpose(); });
      is_symmetric_ = found;
    }
    return *is_symmetric_ ? nullptr : std::make_shared<Transposed>(*this);
  }

  CONJURE_COLD std::string description() const final {
    return whole_ ? describe() : text(this->name(), ", whose last update failed");
  }

  /// Whether it has something to keep for another matrix with the same rows, as after a small change of
  /// pattern.
  virtual bool may_move() const { return false; }

  /// To such a matrix. It is then behind.
  void move_to(const AnyMatrix<T, Space>& a) {
    matrix_ = a;
    has_moved_ = true;
    fall_behind();
  }

  std::optional<bool> is_behind() const final {
    if (!matrix_.own_kernels()) return std::nullopt;
    return built_for_ != matrix_.version();
  }

 protected:
  explicit BuiltIn(const AnyMatrix<T, Space>& a) : matrix_(a) {}

  /// From the matrix's present values, inside `agree`.
  virtual void build() = 0;
  /// z = M⁻¹r. Like the next, it is called only after a `build` that has succeeded on all ranks.
  virtual void solve(const T* r, T* z, Gate gate) const = 0;
  virtual std::string describe() const = 0;
  /// From what `build` has made, inside `agree`. False, on all ranks, if M is symmetric.
  virtual bool build_transpose() { fail(this->name(), " has no transpose"); }
  /// z = M⁻ᵀr, after that.
  virtual void solve_transposed(const T* /*r*/, T* /*z*/, Gate /*gate*/) const {}

  /// Whether the last update has succeeded.
  bool is_whole() const { return whole_; }
  void fall_behind() { built_for_.reset(); }
  /// Since it was last built.
  bool has_moved() const { return has_moved_; }

 private:
  class Transposed final : public PreconditionerModel<T> {
   public:
    explicit Transposed(BuiltIn& m) : m_(m) {}
    const char* name() const override { return m_.name(); }
    std::string description() const override { return m_.description(); }
    std::optional<Index> rows() const override { return m_.rows(); }
    std::optional<int> passes() const override { return m_.passes(); }
    bool is_exact() const override { return m_.is_exact(); }
    void update() override {}
    void apply(View<const T> r, View<T> z, Gate gate) override {
      m_.solve_transposed(r.data(), z.data(), gate);
    }

   private:
    BuiltIn& m_;
  };

  void require_whole() const {
    if (!whole_) fail("the last update of ", this->name(), " failed: update it again");
  }

  AnyMatrix<T, Space> matrix_;
  std::optional<Index> built_for_;  // this version
  bool has_moved_ = false;
  bool whole_ = false;
  std::optional<bool> is_symmetric_;  // once its transpose has been asked for
};

template <class T, class Space>
using BuiltInPointer = std::shared_ptr<BuiltIn<T, Space>>;

/// Collective.
template <class M, class T, class Space, class... Options>
BuiltInPointer<T, Space> build_preconditioner(const AnyMatrix<T, Space>& a, const Options&... options) {
  const HeldTraps held;
  BuiltInPointer<T, Space> made;
  a.team().comm.agree([&] { made = std::make_shared<M>(a, options...); });
  made->update();
  return made;
}

/// The caller's operator may give anything.
template <class T, class Space>
CONJURE_COLD void read_diagonal(const AnyOperator<T, Space>& a, const Buffer<T>& diagonal) {
  a.model().diagonal(diagonal.data());
  const Team<Space>& team = a.team();
  if (const Index row = first_not_finite(team.space, diagonal.data(), team.rows); row < team.rows)
    fail("the diagonal entry of row ", team.name_of(row), " is ", fetch(team.space, diagonal.data() + row));
}

// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): M is only passed on to the tag
/// The members of the public class M.
template <class M, class T, class Space>
class PublicPreconditioner : public IsBuiltIn<M> {
 public:
  PublicPreconditioner(const PublicPreconditioner&) = delete;
  PublicPreconditioner& operator=(const PublicPreconditioner&) = delete;
  PublicPreconditioner(PublicPreconditioner&&) noexcept = default;
  PublicPreconditioner& operator=(PublicPreconditioner&&) noexcept = default;
  ~PublicPreconditioner() = default;

  Index rows() const { return internals()->team().rows; }

  /// z = M⁻¹r. Both are in the space and do not overlap.
  void apply(View<const T> r, View<T> z) const {
    const HeldTraps held;
    BuiltIn<T, Space>& m = *internals();
    const Team<Space>& team = m.team();
    (m.talks() ? team.comm : AnyComm()).agree([&] {
      check_vector(team.space, r, team.rows, "r");
      check_vector(team.space, z, team.rows, "z");
      if (!m.pointwise()) check_distinct(r, z, "r and z");
    });
    m.apply(r, z, nullptr);
  }

  /// Follows the matrix's new values. A solver does this for the preconditioner that it owns. If it throws,
  /// `apply` is of no use until it has succeeded.
  void update() { internals()->update(); }

  /// For people.
  std::string description() const { return internals()->description(); }

 protected:
  friend Internals;

  explicit PublicPreconditioner(BuiltInPointer<T, Space> model) : model_(std::move(model)) {}

  const BuiltInPointer<T, Space>& internals(const HeldTraps& /*held*/ = {}) const {
    unless_moved(model_, "preconditioner");
    return model_;
  }

 private:
  BuiltInPointer<T, Space> model_;
};
// NOLINTEND(bugprone-crtp-constructor-accessibility)

}  // namespace conjure::detail
