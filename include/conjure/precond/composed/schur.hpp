// An approximate inverse of the Schur complement S = C - B F⁻¹G of the saddle point [F G; B C]. With D the
// diagonal of F, it is made of L = B D⁻¹G, which changes with the fields' units as S does.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/chebyshev.hpp"
#include "conjure/precond/jacobi.hpp"

namespace conjure::detail {

enum class SchurKind : std::uint8_t { automatic, given, diagonal, product, commutator, augmented };

/// S⁻¹ is about of_diagonal (C - stretch diag L)⁻¹ + (C - L)⁻¹ (of_product - K (C - L)⁻¹), where
/// K = B D⁻¹ N D⁻¹G is the least-squares commutator of F's convection N, if it has any.
struct SchurPlan {
  /// Under viscosity S is like the pressure's mass matrix, and that is about so many times diag L.
  static constexpr double viscous_stretch = 3;
  /// F gains G W B, with W this many times (diag L)⁻¹. More would be hard for multigrid.
  static constexpr double augmentation = 2;
  /// N keeps so much of F's symmetric part, which the diagonal serves better unless the flow is fast.
  static constexpr double symmetric_share = 0.1;

  SchurKind kind;
  const char* description;
  double of_diagonal = 0;
  double stretch = viscous_stretch;
  double of_product = 0;

  bool convects() const { return kind == SchurKind::commutator; }

  /// `inertia` is a usual row sum of F over its diagonal: 0 in steady flow, and about 1 for a mass matrix.
  static SchurPlan of(SchurKind kind, double inertia, bool convects) {
    if (kind == SchurKind::automatic && convects) kind = SchurKind::commutator;
    if (kind == SchurKind::automatic && inertia > 0.5) kind = SchurKind::product;
    if (kind == SchurKind::automatic && inertia < 1e-4) kind = SchurKind::diagonal;
    switch (kind) {
      case SchurKind::given:
        return {kind, "the last block as it is (a11)", 1, 0};
      case SchurKind::diagonal:
        return {kind, "a diagonal in place of the pressure's mass matrix (diagonal)", 1};
      case SchurKind::product:
        return {kind, "with the first block's diagonal (selfp)", 0, 0, 1};
      case SchurKind::commutator:
        return {kind, "a diagonal, and the least-squares commutator for convection (lsc)", 0.5,
                viscous_stretch, lesser(inertia, 1.0)};
      case SchurKind::augmented:
        return {kind, "a diagonal, which also augments the first block (augmented)", 1, 1 / augmentation};
      case SchurKind::automatic:
        break;
    }
    return {kind, "a diagonal for viscosity, and selfp for inertia", 1 - inertia, viscous_stretch, inertia};
  }
};

/// Collective. Rows beside a boundary have lost entries, so it is that of a row below the median.
CONJURE_COLD inline double inertia_of(const RowSample& sample, const AnyComm& comm) {
  std::vector<double> shares;
  for (const SampledRow& row : sample.rows) {
    if (row.diagonal != 0 && row.above - row.below > 1e-5 * magnitude(row.diagonal))
      shares.push_back(magnitude((row.diagonal + row.above + row.below) / row.diagonal));
  }
  std::ranges::sort(shares);
  const auto count = static_cast<double>(shares.size());
  double sums[] = {shares.empty() ? 0 : count * shares[shares.size() / 3], count};
  comm.sum(sums, 2);
  return sums[1] > 0 ? sums[0] / sums[1] : 1;
}

template <class T, class Space>
struct SaddleBlocks {
  SpreadMatrix<T, Space> f, g, b, c;
  Buffer<T> inverse = inverted(f.diagonal());                       // of D
  SpreadMatrix<T, Space> weighted_g = g.scaled(1, inverse.data());  // D⁻¹G
  Buffer<T> diagonal_of_l = b.diagonal_of_product(weighted_g);

  /// Multipliers that tie a few unknowns may be all that holds a body, so F can be singular.
  bool has_sparse_constraints() const {
    return c.rows_in_use() == 0 && 2 * g.rows_in_use() < g.team().global_rows;
  }

  CONJURE_COLD SpreadMatrix<T, Space> augmented() const {
    const Buffer<T> weights = inverted(copy_of(f.space(), diagonal_of_l.data(), diagonal_of_l.size()));
    return f.plus(g.times(b.scaled(static_cast<T>(SchurPlan::augmentation), weights.data())));
  }

  Buffer<T> inverted(const Buffer<T>& in_place) const {
    f.space().for_each(in_place.size(), Invert<T>{in_place.data()});
    return in_place;
  }
};

/// It borrows its two inner parts.
template <class T, class Space>
class SchurInverse {
 public:
  SchurInverse(Inner<T, Space>& diagonal, Inner<T, Space>& product)
      : diagonal_(diagonal), product_(product) {}

  /// Collective, inside `agree`.
  CONJURE_COLD void update(const SchurPlan& plan, const SaddleBlocks<T, Space>& a,
                           const PreconditionerInput<T, Space>& outer) {
    plan_ = plan;
    const Space& space = a.f.space();
    const Team<Space>& team = a.c.team();
    const auto set_up = [&](Inner<T, Space>& inner, const SpreadMatrix<T, Space>& matrix) {
      const bool is_diagonal = matrix.rows_in_use(true) == 0;
      if (inner && is_diagonal != inner.preconditioner()->pointwise().has_value()) inner.clear();
      inner.set_matrix(matrix, outer.store);
      inner.set_up(
          [&] { return is_diagonal ? make_jacobi(inner.matrix()) : AmgRow::make({}, inner.input(outer)); });
    };
    if (plan.of_diagonal > 0) {
      const Buffer<T> shift(space, team.rows);
      team.run(ScaledDifference<T>{shift.data(), -plan.stretch, a.diagonal_of_l.data()});
      set_up(diagonal_, a.c.plus_diagonal(shift));
    } else {
      diagonal_.clear();
    }
    plan.of_product > 0 || plan.convects() ? set_up(product_, a.c.plus(a.b.scaled(-1).times(a.weighted_g)))
                                           : product_.clear();
    scratch_ = filled<T>(space, 2 * team.rows, 0);
    commutator_.clear();
    if (!plan.convects()) return;
    constexpr double share = SchurPlan::symmetric_share;
    const auto convection = a.f.scaled(static_cast<T>((1 + share) / 2))
                                .plus(a.f.transposed().scaled(static_cast<T>((share - 1) / 2)));
    commutator_ = {
        {a.weighted_g.relaxer()}, {convection.scaled(1, a.inverse.data()).relaxer()}, {a.b.relaxer()}};
    velocities_ = filled<T>(space, 2 * a.f.team().rows, 0);
  }

  /// But for the inner parts.
  CONJURE_COLD void transpose() {
    for (TwoWayRelaxer<T>& factor : commutator_) factor.transpose();
  }

  void apply(const Team<Space>& team, const T* r, T* z, Gate gate, bool transposed) const {
    if (!product_) return diagonal_.apply(r, z, gate, transposed);
    T* const part = scratch_.data();
    T* const rhs = part + team.rows;
    team.run(Relax<T>{r, rhs, gate, r, static_cast<T>(plan_.of_product)});
    if (plan_.convects()) {
      const auto factor = [&](std::size_t k) -> const Relaxer<T>& {
        return transposed ? commutator_[2 - k].backward : commutator_[k].forward;
      };
      T* const u = velocities_.data();
      T* const convected = u + velocities_.size() / 2;
      product_.apply(r, part, gate, transposed);
      factor(0).relax({part, u, gate});
      factor(1).relax({u, convected, gate});
      factor(2).relax({convected, rhs, gate, nullptr, 1, nullptr, 0, 1});
    }
    product_.apply(rhs, z, gate, transposed);
    if (!diagonal_) return;
    diagonal_.apply(r, part, gate, transposed);
    team.run(Relax<T>{part, z, gate, part, static_cast<T>(plan_.of_diagonal), nullptr, 0, 1});
  }

  SchurKind kind() const { return plan_.kind; }

  CONJURE_COLD std::string lines() const {
    return text("\n    the Schur complement: ", plan_.description,
                diagonal_.lines("its last block and diagonal"), product_.lines("its product"));
  }

 private:
  Inner<T, Space>& diagonal_;
  Inner<T, Space>& product_;
  SchurPlan plan_{SchurKind::automatic, ""};
  std::vector<TwoWayRelaxer<T>> commutator_;  // the factors of K, from the right
  Buffer<T> scratch_;
  Buffer<T> velocities_;
};

}  // namespace conjure::detail
