// Strength of connection: which off-diagonal entries are strong enough for smooth errors to agree across
// them.
//
// An entry's weight is -a_ij / √(a_ii a_jj), with the diagonal's sign, so a positive entry of a positive
// matrix is never strong. The test is relative to the heaviest entry of row i and to that of row j, so jumps
// and anisotropy need no tuning.
#pragma once

#include "conjure/precond/multigrid/diagonal.hpp"

namespace conjure::detail {

/// For each entry.
enum Strength : std::uint8_t {
  weak = 0,
  neutral,  // the diagonal, or a link to a row that the smoother solves alone
  leaning,  // weak for the other end, but not for this one
  strong,
};

struct StrengthRule {
  double threshold;
  bool heeds_positive;
};

/// `scale` is that of `SurveyRows`.
template <class T>
struct EntryWeights : RowPass {
  SparseView<T> a;
  const T* scale;
  T* from;  // the weight from which each row's links are strong

  CONJURE_HD static T weight(T value, T own_scale, T other_scale) {
    return -value * (own_scale * magnitude(other_scale));
  }
};

template <class T>
struct FindThresholds : EntryWeights<T> {
  T threshold;
  bool heeds_positive;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index i) const {
    const SparseView<T> rows = this->a;
    const T own_scale = this->scale[i];
    T heaviest = 0;
    T positive = 0;
    subwarp.each(rows.start[i], rows.start[i + 1], [&](Index k) {
      const Local j = rows.column[k];
      const T own = this->weight(j == i ? 0 : rows.value[k], own_scale, this->scale[j]);
      heaviest = greater(heaviest, own);
      positive = greater(positive, -own);
    });
    heaviest = subwarp.most(heaviest);
    positive = subwarp.most(positive);
    if (subwarp.leads())
      this->from[i] = greater(threshold * heaviest, heeds_positive ? lesser(positive, heaviest) : 0);
  }
};

template <class T>
struct MarkStrength : EntryWeights<T> {
  std::uint8_t* strength;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index i) const {
    const SparseView<T> rows = this->a;
    const T own_scale = this->scale[i];
    const T own_from = this->from[i];
    subwarp.each(rows.start[i], rows.start[i + 1], [&](Index k) {
      const Local j = rows.column[k];
      const T other_scale = this->scale[j];
      const T other_from = this->from[j];
      const T own = this->weight(rows.value[k], own_scale, other_scale);
      const Strength found = own <= 0 || own < own_from ? weak : own < other_from ? leaning : strong;
      strength[k] = own_scale == 0 ? weak : j == i || other_scale == 0 ? neutral : found;
    });
  }
};

/// For each entry. Collective, where there are ghosts.
template <class T, class Space>
CONJURE_COLD Buffer<std::uint8_t> strength_of(const Space& space, const CsrData<T>& a,
                                              const Buffer<T>& own_scale, const GhostRows<T, Space>& ghosts,
                                              StrengthRule rule) {
  const Subwarps subwarps(a.rows, a.entries());
  const Buffer<T> scale = ghosts.extended(own_scale);
  Buffer<T> from(space, a.rows);
  run_plain(
      space, subwarps,
      FindThresholds<T>{
          {{}, a.plain(), scale.data(), from.data()}, static_cast<T>(rule.threshold), rule.heeds_positive});
  from = ghosts.extended(from);
  const Buffer<std::uint8_t> strength(space, a.entries());
  run_plain(space, subwarps, MarkStrength<T>{{{}, a.plain(), scale.data(), from.data()}, strength.data()});
  return strength;
}

}  // namespace conjure::detail
