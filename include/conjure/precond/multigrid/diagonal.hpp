// A level's first pass over its matrix: the diagonal, and what the rows' sizes say.
#pragma once

#include <cmath>

#include "conjure/matrix/distributed/ghost_rows.hpp"
#include "conjure/precond/multigrid/level.hpp"
#include "conjure/space/loops/subwarps.hpp"
#include "conjure/space/vector.hpp"

namespace conjure::detail {

template <class T>
Index longest_coarsened(const CsrData<T>& a) {
  return policy::longest_coarsened(a.rows, a.entries());
}

/// Over the free rows of one rank. The first four are maxima, as `descending` has them.
struct RowFacts {
  Index bound;      // on the eigenvalues of D⁻¹A, by Gershgorin's circles
  Index inverse;    // of the diagonal
  Index error;      // the part of a diagonal entry that may be rounding, among those that are more than that
  Index longest;    // minus the length
  double positive;  // Σ a_ij / a_ii, over entries that have the diagonal's sign
  double off_diagonal;  // Σ |a_ij / a_ii|
  Index zeros;          // negative if the caller's diagonal has any
};

/// The inverse of a diagonal entry, made so small that the row's Gershgorin circle ends at the bound.
/// `off_diagonal` is the sum of the row's other magnitudes, times that inverse.
template <class T>
CONJURE_HD T damped_inverse(T inverse, double off_diagonal) {
  return off_diagonal > 1
             ? static_cast<T>(inverse * static_cast<T>(policy::nonsymmetric_bound) / (1 + off_diagonal))
             : inverse;
}

/// `inverse` gets the reciprocal of each diagonal entry. In the caller's matrix, for which `rounding` is
/// written, that of a zero is 1 until `InvertSchur` has run. In a coarse one, an entry that is only rounding
/// stands for a null vector, and gets 0. `scale` gets 1 / √|a_ii| with the diagonal's sign, or 0 for a row
/// that needs no coarse level.
template <class T>
struct SurveyRows {
  static constexpr int sums = 2;
  SparseView<T> a;
  const T* row_sums;  // which a coarse matrix's diagonal is made to keep; null for none
  bool marked;        // `inverse` is 0 in the fixed rows already, and nowhere else
  T epsilon;          // 0 for a coarse matrix
  Index longest;
  T* inverse;
  T* rounding;
  T* scale;
  RowFacts* facts;
  bool enlarges = false;  // the diagonal, as `damped_inverse` does

  CONJURE_HD Sums<2> row(const auto& subwarp, Index i) const {
    const Index first = a.start[i];
    const Index last = a.start[i + 1];
    T d = 0;
    double above = 0;
    double below = 0;
    int place = -1;
    subwarp.each(first, last, [&](Index k) {
      const bool on_diagonal = a.column[k] == i;
      const T value = a.value[k];
      place = on_diagonal ? static_cast<int>(k - first) : place;
      d += on_diagonal ? value : 0;
      above += on_diagonal ? 0 : greater<T>(value, 0);
      below += on_diagonal ? 0 : lesser<T>(value, 0);
    });
    d = subwarp.sum(d);
    above = subwarp.sum(above);
    below = subwarp.sum(below);
    place = subwarp.most(place);
    if (!subwarp.leads()) return {};
    if (row_sums != nullptr && place >= 0) {
      const double exact = row_sums[i] - (above + below);
      if (above - below <= 100 * magnitude(exact)) a.value[first + place] = d = static_cast<T>(exact);
    }
    const T error = epsilon != 0 ? epsilon * magnitude(d) : rounding[i];
    if (epsilon != 0) rounding[i] = error;
    const bool fixed = marked && inverse[i] == 0;
    const T reciprocal = fixed ? 0 : magnitude(d) > error ? 1 / d : (epsilon != 0 ? 1 : 0);
    const double size = magnitude(reciprocal);
    const double off_diagonal = (above - below) * size;
    const bool coarsened = last - first <= longest && d != 0 && off_diagonal > policy::dominated;
    inverse[i] = enlarges ? damped_inverse(reciprocal, off_diagonal) : reciprocal;
    scale[i] = coarsened ? static_cast<T>(d < 0 ? -sqrt(size) : sqrt(size)) : 0;
    atomic_min(&facts->bound, descending(1 + off_diagonal));
    atomic_min(&facts->inverse, descending(size));
    if (epsilon == 0) atomic_min(&facts->error, descending(error * size));
    atomic_min(&facts->longest, first - last);
    if (epsilon != 0 && d == 0) atomic_min(&facts->zeros, -1);
    return coarsened ? Sums<2>{{(d < 0 ? -below : above) * size, off_diagonal}} : Sums<2>{};
  }

  CONJURE_HD static void step(RowFacts& all, const Sums<2>& totals) {
    all.positive = totals[0];
    all.off_diagonal = totals[1];
  }
};

/// A row with a zero on the diagonal takes that of the Schur complement, Σ |a_ij a_ji / a_jj|, which has the
/// row's units. Toward another rank, a_ji is taken to be a_ij.
template <class T>
struct InvertSchur {
  SparseView<T> a;
  Index rows;
  const T* surveyed;  // a copy of the inverses, with the ghosts'
  T* inverse;

  CONJURE_HD double entry(Index row, Index column) const {
    double found = 0;
    for (Index k = a.start[row]; k < a.start[row + 1]; ++k) found += a.column[k] == column ? a.value[k] : 0;
    return found;
  }

  CONJURE_HD void operator()(Index i) const {
    if (surveyed[i] != 1 || entry(i, i) != 0) return;
    double sum = 0;
    for (Index k = a.start[i]; k < a.start[i + 1]; ++k) {
      const Local j = a.column[k];
      const bool is_near = j < rows && a.start[j + 1] - a.start[j] < 1000;
      const double back = is_near ? entry(j, i) : a.value[k];
      if (!is_near || entry(j, j) != 0) sum += magnitude(a.value[k] * double{surveyed[j]} * back);
    }
    if (sum > 0 && is_finite(static_cast<T>(1 / sum)))
      inverse[i] = static_cast<T>(1 / (policy::schur_enlargement * sum));
  }
};

template <class T, class Space>
CONJURE_COLD RowFacts survey_rows(const Space& space, const CsrData<T>& a, SurveyRows<T> phase) {
  static_assert(sizeof(RowFacts) <= mailbox_bytes);
  phase.facts = static_cast<RowFacts*>(space.mailbox());
  space.fill_bytes(phase.facts, 0, sizeof(RowFacts));
  space.run(Subwarps(a.rows, a.entries()), phase, phase.facts);
  return fetch(space, phase.facts);
}

/// What `SurveyRows` has found.
template <class T>
struct LevelDiagonal {
  Buffer<T> inverse;
  Buffer<T> scale;
  Buffer<T> rounding;
  RowFacts facts{};
};

/// Of a matrix of the rank's nodes.
template <class T, class Space>
CONJURE_COLD LevelDiagonal<T> survey_nodes(const Space& space, const CsrData<T>& nodes) {
  const LevelDiagonal<T> found{{space, nodes.rows}, {space, nodes.rows}, {space, nodes.rows}};
  survey_rows<T>(space, nodes,
                 {nodes.plain(), nullptr, false, policy::rounding_of_entry<T>, longest_coarsened(nodes),
                  found.inverse.data(), found.rounding.data(), found.scale.data(), nullptr});
  return found;
}

/// Collective, inside `agree`. Only a level that `smooths` needs anything in place of a zero on the diagonal.
template <class T, class Space>
CONJURE_COLD LevelDiagonal<T> survey_level(const LevelInput<T, Space>& level,
                                           const HaloExchange<T, Space>& halo, double entry_error,
                                           bool enlarges, bool smooths) {
  const Space& space = level.team.space;
  const CsrData<T>& a = level.a;
  const bool callers = level.is_callers;
  LevelDiagonal<T> found{
      {space, a.rows}, {space, a.rows}, callers ? Buffer<T>(space, a.rows) : level.rounding};
  T* const inverse = found.inverse.data();
  if (!level.fixed.empty()) space.for_each(a.rows, Fill<T>{inverse, 1});
  set_rows<T>(space, level.fixed, inverse, 0);
  found.facts = survey_rows<T>(space, a,
                               {a.plain(), callers ? nullptr : level.row_sums.data(), !level.fixed.empty(),
                                static_cast<T>(callers ? entry_error : 0), longest_coarsened(a), inverse,
                                found.rounding.data(), found.scale.data(), nullptr, enlarges});
  if (callers && smooths && level.team.comm.any(found.facts.zeros < 0)) {
    const Buffer<T> surveyed = GhostRows(halo).extended(copy_of(space, inverse, a.rows));
    space.for_each(a.rows, InvertSchur<T>{a.plain(), a.rows, surveyed.data(), inverse});
  }
  return found;
}

}  // namespace conjure::detail
