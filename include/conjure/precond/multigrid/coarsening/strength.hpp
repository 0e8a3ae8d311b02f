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
  neutral,  // the diagonal, or an entry for a row that the smoother solves alone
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
  T* from;  // the weight from which each row's entries are strong

  CONJURE_HD static T weight(T value, T row_scale, T other_scale) {
    return -value * (row_scale * magnitude(other_scale));
  }
};

template <class T>
struct FindThresholds : EntryWeights<T> {
  T threshold;
  bool heeds_positive;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const SparseView<T> rows = this->a;
    const T row_scale = this->scale[i];
    T heaviest = 0;
    T positive = 0;
    subwarp.each(rows.start[i], rows.start[i + 1], [&](Index k) {
      const Local j = rows.column[k];
      const T size = this->weight(j == i ? 0 : rows.value[k], row_scale, this->scale[j]);
      heaviest = greater(heaviest, size);
      positive = greater(positive, -size);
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

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const SparseView<T> rows = this->a;
    const T row_scale = this->scale[i];
    const T row_from = this->from[i];
    subwarp.each(rows.start[i], rows.start[i + 1], [&](Index k) {
      const Local j = rows.column[k];
      const T other_scale = this->scale[j];
      const T other_from = this->from[j];
      const T size = this->weight(rows.value[k], row_scale, other_scale);
      const Strength found = size <= 0 || size < row_from ? weak : size < other_from ? leaning : strong;
      strength[k] = row_scale == 0 ? weak : j == i || other_scale == 0 ? neutral : found;
    });
  }
};

/// For each entry. Collective, where there are ghosts.
template <class T, class Space>
CONJURE_COLD Buffer<std::uint8_t> strength_of(const Space& space, const CsrData<T>& a,
                                              const Buffer<T>& row_scale, const GhostRows<T, Space>& ghosts,
                                              StrengthRule rule) {
  const Subwarps subwarps(a.rows, a.entries());
  const Buffer<T> scale = ghosts.extended(row_scale);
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
