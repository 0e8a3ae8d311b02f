// What -pc_type auto knows of a matrix. Symmetry and the diagonal's signs are those of all rows, and the rest
// comes from a sample: a wrong hint costs an attempt, and never the answer.
#pragma once

#include "conjure/matrix/analysis/analysis.hpp"
#include "conjure/matrix/analysis/diagonal_survey.hpp"
#include "conjure/matrix/operators/any_matrix.hpp"
#include "conjure/precond/multigrid/policy.hpp"

namespace conjure::detail {

enum class DiagonalSigns : std::uint8_t { alike, mixed, zeros };

struct Traits {
  bool stored = false;  // the preconditioner's matrix shows its entries
  bool has_diagonal = false;
  bool symmetric = false;
  DiagonalSigns signs = DiagonalSigns::alike;
  Index block_size = 1;
  bool dominant = false;         // nearly every row's diagonal outweighs the rest by a margin
  bool far_dominant = false;     // by a fifth
  bool weakly_dominant = false;  // most rows' diagonal is as heavy as the rest
  bool hubs = false;             // entries lead to far longer rows, as in a network, whose paths are short
  bool positive_off_diagonals = false;  // much off-diagonal weight has the diagonal's sign
  bool elastic = false;                 // some of it has, and yet most rows sum to zero
  bool floating = false;                // all rows sum to zero
  bool shifted = false;                 // most sum to less, as in an indefinite equation
  bool tiny = false;                    // any way solves it in milliseconds
  bool small = false;                   // a GPU would spend multigrid's set-up on launches
  bool large = false;                   // a long Krylov basis may not fit
  bool may_gather = false;              // it is on one rank, or could soon be
  bool separate = false;                // the preconditioner is built from another matrix
  bool saddle = false;                  // it may be a saddle point
  bool reservoir = false;               // one unknown of its cells is elliptic
  bool has_edges = false;               // the caller has given the gradient
  bool tuned = false;                   // flags are meant for multigrid or ILU on the whole matrix
  bool has_modes = false;
  bool loose = false;           // the solve asks for a few digits
  bool unverified = false;      // the caller applies the preconditioner, in a method that may trust its norm
  bool needs_definite = false;  // and that method does
};

/// Collective. Fills in what the rows of a sample say.
CONJURE_COLD inline void read_sample(const RowSample& sample, const AnyComm& comm, double mean_length,
                                     Traits& traits) {
  enum Count : std::uint8_t {
    free,
    zero,
    tiny,
    dominant,
    far_dominant,
    weakly_dominant,
    near_hub,
    positive_weight,
    balanced,
    deficient,
    counts
  };
  double sums[counts] = {};
  for (const SampledRow& row : sample.rows) {
    const double size = magnitude(row.diagonal);
    const double off_diagonal = row.above - row.below;
    if (off_diagonal <= 1e-5 * size) continue;  // it only fixes a value
    const double same_sign = row.diagonal < 0 ? -row.below : row.above;
    // In a symmetric matrix, entries of the diagonal's sign raise the smallest eigenvalue, as a mass matrix
    // does.
    // In any other, Jacobi's steps gain at least the margin each.
    const bool margin = traits.symmetric ? off_diagonal - 2 * same_sign < 0.98 * size
                                         : off_diagonal < (traits.loose ? 0.985 : 0.955) * size;
    sums[free] += 1;
    sums[zero] += size == 0 ? 1 : 0;
    sums[tiny] += size <= 1e-12 * off_diagonal ? 1 : 0;
    sums[dominant] += margin ? 1 : 0;
    sums[far_dominant] += off_diagonal < 0.8 * size ? 1 : 0;
    sums[weakly_dominant] += off_diagonal < 1.001 * size ? 1 : 0;
    sums[near_hub] +=
        row.neighbours_length > 3 * mean_length && row.neighbours_length < 50 * mean_length ? 1 : 0;
    sums[balanced] += magnitude(row.diagonal + row.above + row.below) < 1e-3 * off_diagonal ? 1 : 0;
    sums[deficient] += size + 2 * same_sign < 0.999 * off_diagonal ? 1 : 0;
    sums[positive_weight] += same_sign / off_diagonal;
  }
  comm.sum(sums, counts);
  const bool has_zeros = traits.signs == DiagonalSigns::zeros;
  if (sums[tiny] > 0) traits.signs = DiagonalSigns::zeros;
  traits.saddle =
      (traits.symmetric ? traits.signs != DiagonalSigns::alike : has_zeros) && sums[zero] <= 0.5 * sums[free];
  traits.dominant = sums[dominant] >= 0.97 * sums[free];
  traits.far_dominant = sums[far_dominant] >= 0.97 * sums[free];
  traits.weakly_dominant = sums[weakly_dominant] >= 0.9 * sums[free];
  traits.positive_off_diagonals = sums[positive_weight] > 0.3 * sums[free];
  traits.elastic = sums[positive_weight] > 0.12 * sums[free] && sums[balanced] > 0.5 * sums[free];
  traits.floating = sums[balanced] == sums[free];
  traits.shifted = sums[deficient] > 0.5 * sums[free];
  traits.hubs = sums[near_hub] > 0.03 * sums[free] && sums[positive_weight] < 0.01 * sums[free];
}

/// Collective, inside `agree`. `source` is what the preconditioner is built from. To choose the method alone,
/// the symmetry is enough.
template <class T, class Space>
CONJURE_COLD Traits traits_of(const AnyMatrix<T, Space>& a, const AnyMatrix<T, Space>& source,
                              bool method_alone, double digits) {
  constexpr Index tiny_entries = 50'000;
  constexpr Index few_entries = 2'000'000;
  constexpr Index many_rows = 4'000'000;
  const Team<Space>& team = a.team();
  Traits traits{source.entries() != nullptr, source.model().has_diagonal};
  traits.large = team.global_rows > many_rows * team.comm.size();
  traits.separate = &source != &a;
  traits.loose = digits <= policy::few_digits;
  traits.symmetric =
      is_nearly_symmetric(a) && (!traits.separate || !traits.stored || is_nearly_symmetric(source));
  if (!traits.stored || method_alone) return traits;
  const DiagonalSurvey diagonal = diagonal_survey_of(source);
  const Index entries = source.model().nonzeros;
  const std::shared_ptr<const RowSample> sample = source.entries()->sample();
  traits.signs = diagonal.has_zeros        ? DiagonalSigns::zeros
                 : diagonal.has_both_signs ? DiagonalSigns::mixed
                                           : DiagonalSigns::alike;
  read_sample(*sample, team.comm,
              static_cast<double>(entries) / static_cast<double>(greater<Index>(team.global_rows, 1)),
              traits);
  traits.block_size = sample->unknowns_of_node(traits.symmetric, team.comm);
  traits.reservoir =
      !traits.symmetric && traits.block_size > 1 && sample->elliptic_unknown(traits.block_size, team.comm);
  traits.may_gather = team.comm.size() == 1 || entries <= few_entries;
  traits.tiny = entries <= tiny_entries;
  traits.small = Space::is_gpu && entries <= few_entries;
  return traits;
}

}  // namespace conjure::detail
