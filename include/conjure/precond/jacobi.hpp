#pragma once

#include <limits>
#include <memory>
#include <string>

#include "conjure/precond/registry/row.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

/// Replaces zeros by ones, and says where it did.
template <class T>
struct MendZero {
  T* diagonal;

  CONJURE_HD bool operator()(Index i) const {
    if (diagonal[i] != 0) return false;
    diagonal[i] = 1;
    return true;
  }
};

/// The elements of an array, as items to classify. As a function, it gives their table.
template <class T>
struct Values {
  const T* values;
  const Index* members = nullptr;

  CONJURE_HD T operator()(Index c) const { return values[members[c]]; }
  CONJURE_HD std::uint64_t hash(Index i) const { return splitmix64(bits(values[i])); }
  CONJURE_HD bool same(Index i, Index j) const { return bits(values[i]) == bits(values[j]); }
};

template <class T, class Space>
class JacobiModel final : public BuiltIn<T, Space> {
 public:
  explicit JacobiModel(const AnyMatrix<T, Space>& a) : BuiltIn<T, Space>(a) {}

  const char* name() const override { return "jacobi"; }
  bool talks() const override { return false; }

  std::string describe() const override {
    if (first_zero_ == none) return name();
    return text("jacobi; a zero or absent diagonal entry is treated as 1, first in row ", first_zero_,
                " (counted from 0)");
  }

  void solve(const T* r, T* z, Gate gate) const override {
    this->team().run(Divide<T>{{*pointwise(), r}, z, gate});
  }

  std::optional<Pointwise<T>> pointwise() const override {
    return Pointwise<T>{constant_, classes_.count() == 1 ? nullptr : values_.data(), classes_.index()};
  }

 private:
  static constexpr Index none = std::numeric_limits<Index>::max();

  bool build_transpose() override { return false; }

  /// It writes to new arrays, so copies of it stay as they are.
  CONJURE_COLD void build() override {
    const Team<Space>& team = this->team();
    const Buffer<T> diagonal(team.space, team.rows);
    read_diagonal(this->matrix(), diagonal);
    const Index zero = first_where(team.space, team.rows, MendZero<T>{diagonal.data()});
    classes_ = classify(team.space, team.rows, Values<T>{diagonal.data()}, greater<Index>(team.rows / 8, 1))
                   .value_or(Classes{});
    values_ = classes_.count() == 0 ? diagonal
                                    : tabulate<T>(team.space, classes_.count(),
                                                  Values<T>{diagonal.data(), classes_.members.data()});
    if (classes_.count() == 1) constant_ = fetch(team.space, values_.data());
    first_zero_ = team.comm.least(zero < team.rows ? team.name_of(zero) : none);
  }

  Index first_zero_ = none;
  T constant_ = 1;
  Buffer<T> values_;  // of each row, or of each class
  Classes classes_;
};

template <class T, class Space>
BuiltInPointer<T, Space> make_jacobi(const AnyMatrix<T, Space>& a) {
  return build_preconditioner<JacobiModel<T, Space>>(a);
}

struct JacobiRow : WithoutFlags {
  static constexpr PreconditionerKind kind{"jacobi", "the diagonal", Reads::diagonal, "jacobi"};
  static auto make(Settings /*none*/, const auto& input) { return make_jacobi(input.matrix); }
};

}  // namespace detail

/// M = diag(A), with 1 in place of a zero or absent entry. Its description names the first such row. It
/// borrows A.
template <Scalar T = double, ExecutionSpace Space = Host>
class Jacobi : public detail::PublicPreconditioner<Jacobi<T, Space>, T, Space> {
  using Base = detail::PublicPreconditioner<Jacobi, T, Space>;
  using Model = detail::JacobiModel<T, Space>;

 public:
  template <OperatorWithDiagonal A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  explicit Jacobi(const A& a)
      : Base(detail::make_jacobi(detail::AnyMatrix<T, Space>(detail::AnyOperator<T, Space>(a)))) {}

  template <OperatorWithDiagonal A>
  explicit Jacobi(const A&& temporary) = delete;

  /// A copy is updated on its own.
  Jacobi(const Jacobi& other)
      : Base(std::make_shared<Model>(static_cast<const Model&>(*other.internals()))) {}
  Jacobi& operator=(const Jacobi& other) {
    if (this != &other) *this = Jacobi(other);
    return *this;
  }
  Jacobi(Jacobi&&) noexcept = default;
  Jacobi& operator=(Jacobi&&) noexcept = default;
  ~Jacobi() = default;
};

template <OperatorWithDiagonal A>
Jacobi(const A&) -> Jacobi<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
