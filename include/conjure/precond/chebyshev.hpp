#pragma once

#include <string>

#include "conjure/matrix/analysis/analysis.hpp"
#include "conjure/matrix/distributed/spread_matrix.hpp"
#include "conjure/precond/registry/row.hpp"
#include "conjure/precond/smoothers/lanczos.hpp"
#include "conjure/precond/smoothers/polynomial.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

inline constexpr int default_chebyshev_degree = 5;
inline constexpr int max_chebyshev_degree = 100;

/// The reciprocal of a diagonal, with 1 for that of a zero.
template <class T>
struct Invert {
  T* diagonal;
  CONJURE_HD void operator()(Index i) const { diagonal[i] = diagonal[i] != 0 ? 1 / diagonal[i] : 1; }
};

template <class T, class Space>
class ChebyshevModel final : public BuiltIn<T, Space> {
 public:
  ChebyshevModel(const AnyMatrix<T, Space>& a, int degree)
      : BuiltIn<T, Space>(a),
        degree_(degree),
        relax_(a.relaxation()),
        inverse_(a.team().space, a.team().rows),
        spare_(filled<T>(a.team().space, a.team().rows, 0)) {
    a.check_square();
    if (degree < 1 || degree > max_chebyshev_degree)
      fail("the Chebyshev degree must be from 1 to ", max_chebyshev_degree, ", not ", degree);
    Terms().add("the Chebyshev degree", degree).check(a.team().comm);
  }

  const char* name() const override { return "chebyshev"; }

  std::string describe() const override {
    return text("chebyshev, degree ", degree_, ", largest eigenvalue about ", largest_);
  }

  std::optional<int> passes() const override {
    return this->matrix().own_kernels() ? std::optional(degree_) : std::nullopt;
  }

  void solve(const T* r, T* z, Gate gate) const override { apply_polynomial(*smoother_, r, z, gate); }
  void solve_transposed(const T* r, T* z, Gate gate) const override {
    apply_polynomial(*transposed_, r, z, gate);
  }

 private:
  CONJURE_COLD bool build_transpose() override {
    if (this->matrix().entries() == nullptr) fail("the transpose of chebyshev needs a stored matrix");
    if (is_nearly_symmetric(this->matrix())) return false;
    transposed_ = smoother_->transposed(SpreadMatrix(this->matrix()).transposed().relaxer().relax);
    return true;
  }

  void apply_polynomial(const Smoother<T, Space>& polynomial, const T* r, T* z, Gate gate) const {
    const Operation one = this->matrix().product(5, "PCApply");
    const Index products = degree_ - 1;
    const Timed timed(
        this->team().space,
        {one.name, products * one.bytes + (products > 0 ? 2 : 3) * inverse_.bytes(), products * one.flops});
    polynomial.smooth_from_zero(r, z, spare_.data(), gate, 1);
    fixed_.solve(this->team().space, r, z);
  }

  CONJURE_COLD void build() override {
    transposed_.reset();
    const Team<Space>& team = this->team();
    read_diagonal(this->matrix(), inverse_);
    team.space.for_each(team.rows, Invert<T>{inverse_.data()});
    fixed_ = fixed_rows_of(this->matrix());
    fixed_.clear(team.space, inverse_.data());
    largest_ = largest_eigenvalue(team, relax_, inverse_.data(), spare_);
    smoother_.emplace(SmootherInput<T, Space>{team, relax_, inverse_, largest_},
                      Polynomial{degree_, 3.0 * degree_ * degree_});
  }

  int degree_;
  Relaxation<T> relax_;
  Buffer<T> inverse_;  // of the diagonal
  Buffer<T> spare_;
  double largest_ = 1;
  std::optional<PolynomialSmoother<T, Space>> smoother_;
  std::shared_ptr<Smoother<T, Space>> transposed_;
  FixedRows<T> fixed_;  // which the polynomial leaves out
};

template <class T, class Space>
BuiltInPointer<T, Space> make_chebyshev(const AnyMatrix<T, Space>& a, int degree) {
  return build_preconditioner<ChebyshevModel<T, Space>>(a, degree);
}

struct ChebyshevRow {
  static constexpr PreconditionerKind kind{"chebyshev", "a polynomial in the Jacobi-preconditioned matrix",
                                           Reads::diagonal};
  struct Settings {
    Index degree = default_chebyshev_degree;
  };
  static void bind(FlagBinder& flags, Settings& settings) {
    flags.integer("-pc_chebyshev_degree", settings.degree, 1, max_chebyshev_degree, "its degree");
  }
  static auto make(Settings settings, const auto& input) {
    return make_chebyshev(input.matrix, static_cast<int>(settings.degree));
  }
};

}  // namespace detail

/// A polynomial in the Jacobi-preconditioned matrix: `degree` - 1 products, and no sum over the ranks. An odd
/// degree is definite for every definite matrix. It borrows A.
template <Scalar T = double, ExecutionSpace Space = Host>
class Chebyshev : public detail::PublicPreconditioner<Chebyshev<T, Space>, T, Space> {
 public:
  template <OperatorWithDiagonal A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  explicit Chebyshev(const A& a, int degree = detail::default_chebyshev_degree)
      : Chebyshev::PublicPreconditioner(detail::make_chebyshev(detail::AnyMatrix<T, Space>(a), degree)) {}

  template <OperatorWithDiagonal A>
  explicit Chebyshev(const A&& temporary, int degree = 0) = delete;
};

template <OperatorWithDiagonal A>
Chebyshev(const A&, int = 0) -> Chebyshev<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
