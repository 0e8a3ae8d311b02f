// Smoothed aggregation for convection, with one unknown a node. Errors that are hard to smooth agree with
// those upstream, and their residuals add up downstream, so P is smoothed with A and R with its transpose.
//
// R adds equations up, which only makes sense in the scale in which their fluxes cancel. The caller may have
// scaled each row, so every row gets a *weight*: one over its off-diagonal sum, and then a few Jacobi steps
// towards wᵀA = 0. Those settle the ratios between neighbours; the coarse levels' steps settle the rest.
#pragma once

#include <utility>

#include "conjure/precond/multigrid/coarsening/constant_prolongator.hpp"

namespace conjure::detail {

template <class T>
struct WeightedRows {
  Buffer<T> weights{};    // with the diagonal's sign; 0 in a row that takes no part
  CsrData<T> reversed{};  // W⁻¹AᵀW, but with A's row sums
  Buffer<T> inverse{};    // of its diagonal, as `damped_inverse` has it
};

template <class T>
struct StartWeights : RowPass {
  SparseView<T> a;
  const T* inverse;
  bool scaled;  // the rows may have any scale
  T* share;     // one over the row's off-diagonal sum
  T* weight;
  T* row_sum;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const T reciprocal = inverse[i];
    T inflow = 0;
    T sum = 0;
    subwarp.each(a.start[i], a.start[i + 1], [&](Index k) {
      inflow += greater<T>(0, -a.value[k] * reciprocal);
      sum += a.value[k];
    });
    inflow = subwarp.sum(inflow);
    sum = subwarp.sum(sum);
    if (!subwarp.leads()) return;
    share[i] = reciprocal / greater(inflow, T{0.5});
    weight[i] = scaled || reciprocal == 0 ? share[i] : reciprocal < 0 ? -1 : 1;
    row_sum[i] = sum;
  }
};

template <class T>
struct RelaxWeights : RowPass {
  SparseView<T> transposed;
  const T* share;
  const T* weight;
  T* out;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    T drawn = 0;
    subwarp.each(transposed.start[i], transposed.start[i + 1], [&](Index k) {
      drawn += greater<T>(0, -transposed.value[k] * weight[transposed.column[k]]);
    });
    drawn = subwarp.sum(drawn);
    if (subwarp.leads()) out[i] = (weight[i] + 2 * drawn * share[i]) / 3;
  }
};

/// The row sums are A's, since those of its transpose would show the ends of the flow and of each rank.
template <class T>
struct Reverse : RowPass {
  SparseView<T> transposed;
  const T* weight;
  const T* inverse;
  T* sum_then_inverse;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const T of_row = weight[i];
    T sum = 0;
    T size = 0;
    int place = -1;
    subwarp.each(transposed.start[i], transposed.start[i + 1], [&](Index k) {
      const Local j = transposed.column[k];
      const T value = j != i && of_row != 0 ? transposed.value[k] * weight[j] / of_row : 0;
      place = j == i ? static_cast<int>(k - transposed.start[i]) : place;
      transposed.value[k] = value;
      sum += value;
      size += magnitude(value);
    });
    sum = subwarp.sum(sum);
    size = subwarp.sum(size);
    place = subwarp.most(place);
    subwarp.sync();
    if (!subwarp.leads()) return;
    if (place >= 0) transposed.value[transposed.start[i] + place] = sum_then_inverse[i] - sum;
    sum_then_inverse[i] = damped_inverse(inverse[i], size * magnitude(inverse[i]));
  }
};

/// Collective, where there are ghosts. `inverse` is that of the diagonal.
template <class T, class Space>
CONJURE_COLD WeightedRows<T> weigh_rows(const Space& space, const CsrData<T>& a, const T* inverse,
                                        bool scaled, const GhostRows<T, Space>& ghosts, Numbering columns) {
  WeightedRows<T> rows{{space, a.rows},
                       transpose(space, ghosts.extended(LooseRows<T>::of(a), columns), a.rows),
                       {space, a.rows}};
  const Subwarps subwarps(a.rows, a.entries());
  const Buffer<T> share(space, a.rows);
  Buffer<T> next(space, a.rows);
  run_plain(space, subwarps,
            StartWeights<T>{
                {}, a.plain(), inverse, scaled, share.data(), rows.weights.data(), rows.inverse.data()});
  for (int step = 0; step < policy::weighting_steps; ++step) {
    run_plain(
        space, subwarps,
        RelaxWeights<T>{
            {}, rows.reversed.plain(), share.data(), ghosts.extended(rows.weights).data(), next.data()});
    std::swap(rows.weights, next);
  }
  run_plain(
      space, subwarps,
      Reverse<T>{
          {}, rows.reversed.plain(), ghosts.extended(rows.weights).data(), inverse, rows.inverse.data()});
  return rows;
}

/// Merges a row of A and of its reverse into one of W A + AᵀW, or counts it where there is no room.
template <class T>
struct BothWays {
  SparseView<T> a;
  SparseView<T> reversed;
  const T* weight;
  SparseView<T> out{};

  CONJURE_HD Index operator()(Index i) const {
    constexpr auto none = static_cast<Local>(max_local_size);
    const Index ends[] = {a.start[i + 1], reversed.start[i + 1]};
    Index count = 0;
    for (Index k = a.start[i], e = reversed.start[i]; k < ends[0] || e < ends[1]; ++count) {
      const Local one = k < ends[0] ? a.column[k] : none;
      const Local other = e < ends[1] ? reversed.column[e] : none;
      if (out.column != nullptr) {
        out.column[out.start[i] + count] = lesser(one, other);
        out.value[out.start[i] + count] =
            weight[i] * ((one <= other ? a.value[k] : 0) + (other <= one ? reversed.value[e] : 0));
      }
      k += one <= other ? 1 : 0;
      e += other <= one ? 1 : 0;
    }
    return count;
  }
};

/// The `scale` of `SurveyRows` for the weighted rows, or without weights its sign alone.
template <class T>
struct WeightedScale {
  const T* scale;
  const T* weight;

  CONJURE_HD double operator()(Index i) const {
    if (scale[i] == 0 || weight == nullptr) return scale[i] > 0 ? 1 : scale[i] < 0 ? -1 : 0;
    return weight[i] != 0 ? magnitude(scale[i]) / sqrt(magnitude<double>(weight[i])) : 0;
  }
};

/// Along the entries that are strong in either direction.
template <class T, class Space>
CONJURE_COLD Aggregates aggregate_both_ways(const Space& space, const CsrData<T>& a,
                                            const WeightedRows<T>& rows, const Buffer<T>& scale,
                                            const GhostRows<T, Space>& ghosts, StrengthRule rule) {
  BothWays<T> merge{a.plain(), rows.reversed.plain(), rows.weights.data()};
  const auto both = rows_from<T>(space, offsets_of(space, a.rows, merge), a.columns);
  merge.out = both.plain();
  space.for_each(a.rows, merge);
  const auto weighted = tabulate<T>(space, a.rows, WeightedScale<T>{scale.data(), rows.weights.data()});
  return aggregate(space, both, strength_of(space, both, weighted, ghosts, rule).data());
}

/// The entries by which a row is smoothed: those that are a fair part of its own heaviest.
template <class T, class Space>
CONJURE_COLD Buffer<std::uint8_t> one_way_strength(const Space& space, const CsrData<T>& a,
                                                   const Buffer<T>& scale,
                                                   const GhostRows<T, Space>& ghosts) {
  return strength_of(space, a, tabulate<T>(space, a.rows, WeightedScale<T>{scale.data(), nullptr}), ghosts,
                     {policy::one_way_threshold, false});
}

/// Weighs a padded row. Its bound on rounding will meet the weight twice, and so loses it once.
template <class T>
struct WeighRow {
  const T* weights;
  const T* from;
  T* to;
  T* rounding;

  CONJURE_HD void operator()(Index i) const {
    const T weight = weights[i];
    auto row = load_aligned<Four<T>>(from + i * padded_width);
    for (T& value : row.place) value *= weight;
    store_aligned(to + i * padded_width, row);
    if (weight != 0) rounding[i] /= magnitude(weight);
  }
};

/// Makes R the transpose of q's padded rows, each times its weight.
template <class T, class Space>
CONJURE_COLD Prolongator<T> with_restriction(const Space& space, Prolongator<T> made, LooseRows<T> q,
                                             const Buffer<T>& weights) {
  made.rounding = copy_of(space, made.rounding.data(), q.rows);
  const Buffer<T> plain = std::exchange(q.value, {space, q.entries});
  space.for_each(q.rows, WeighRow<T>{weights.data(), plain.data(), q.value.data(), made.rounding.data()});
  made.q = q;
  return made;
}

struct ConvectionCoarsening {
  static constexpr CoarseningKind kind{"convection"};
  static bool suits(const policy::MatrixFacts& matrix, Index block_size) {
    return matrix.nonsymmetric && policy::interpolates_constants(matrix) && block_size == 1;
  }

  template <class T, class Space>
  CONJURE_COLD static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    const Space& space = input.space();
    const LevelInput<T, Space>& level = input.level;
    const GhostRows<T, Space> ghosts = input.ghosts();
    const Buffer<T>& scale = input.diagonal.scale;
    const WeightedRows<T> rows =
        weigh_rows(space, level.a, input.diagonal.inverse.data(), level.is_callers, ghosts, level.columns);
    const Aggregates aggregates =
        input.kept != nullptr ? *input.kept
                              : aggregate_both_ways(space, level.a, rows, scale, ghosts,
                                                    {input.plan.threshold, input.plan.heeds_positive});
    auto strength = one_way_strength(space, level.a, scale, ghosts);
    StrongEntries<T> reversed{rows.reversed, one_way_strength(space, rows.reversed, scale, ghosts),
                              rows.inverse};
    return {aggregates, [=, weights = rows.weights](const Team<Space>& coarse) mutable {
              return galerkin(input, coarse, input.omega, [&](T omega) {
                const auto pieces =
                    constant_pieces(input, coarse, aggregates.of_node, std::exchange(strength, {}), omega);
                const LooseRows<T> q =
                    omega == 0 ? pieces.p
                               : smooth_constant(input.space(), std::exchange(reversed, {}), omega,
                                                 pieces.aggregate, pieces.p.columns, input.ghosts().count());
                return with_restriction(input.space(), with_row_sums(input, pieces), q, weights);
              });
            }};
  }
};

}  // namespace conjure::detail
