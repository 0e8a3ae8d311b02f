// What multigrid does with a matrix: pure functions from facts to plans, and every tuned number with its
// reason. The other files only carry the plans out. An option that was given overrules the choice that it
// names.
//
// In order: the whole matrix, light levels, each level of rows, the details of coarsening, several ranks, and
// new values.
#pragma once

#include <limits>
#include <optional>
#include <string>

#include "conjure/precond/amg_options.hpp"
#include "conjure/precond/registry/row.hpp"
#include "conjure/precond/smoothers/smoother.hpp"

namespace conjure::detail::policy {

// ---- The whole matrix

/// The kind of the finest levels, where they are not those of smoothed aggregation.
enum class Light : std::uint8_t { none, boxes, plain };

struct MatrixFacts {
  Index block_size;
  bool has_near_null_space;  // of the caller's
  bool nonsymmetric;
  bool light_fixed_rows;  // boundary rows so much lighter than the rest that the test asks for more digits
  bool discontinuous = false;  // elements, of one field
  Light light = Light::none;
  Index entries = 0;
  // This is known once the finest level of rows has been surveyed.
  double positive_share = 0;  // of the off-diagonal weight, the part that has the diagonal's sign
};

/// The kind of matrix, if no probe is needed to tell.
inline std::optional<bool> is_known_nonsymmetric(const AmgSettings& options,
                                                 std::optional<MethodFacts> method) {
  if (options.transfers != AmgTransfers::automatic) return options.transfers == AmgTransfers::nonsymmetric;
  return method && method->needs_symmetry ? std::optional(false) : std::nullopt;
}

/// The ‖A - Aᵀ‖ / ‖A‖ up to which a probed matrix counts as symmetric. With several unknowns a node, the
/// nonsymmetric coarsening's plain aggregates pay only far from symmetry.
inline double slight_asymmetry(Index block_size, bool has_near_null_space) {
  return block_size == 1 && !has_near_null_space ? 0 : 0.01;
}

/// Whether the near-null space is a constant for each unknown of a node, and stays so on all levels.
/// Otherwise the levels carry vectors, and a coarse node has an unknown for each.
inline bool interpolates_constants(const MatrixFacts& matrix) {
  return !matrix.has_near_null_space && (matrix.block_size == 1 || matrix.nonsymmetric);
}

/// Of all levels. Chebyshev needs a real spectrum. Factorisations by colours are unstable on some convective
/// systems.
inline std::string smoother_for(const AmgSettings& options, const MatrixFacts& matrix) {
  if (options.smoother != "auto") return options.smoother;
  return !matrix.nonsymmetric ? "chebyshev" : matrix.block_size > 1 ? "sor" : "jacobi";
}

/// Without Lanczos, a nonsymmetric level's eigenvalues are kept below this, by enlarging the diagonal of rows
/// that it does not dominate. Only a smoother that solves whole nodes needs none of that. Light levels and
/// those below them do the same, and then converge as fast as with Lanczos.
inline constexpr double nonsymmetric_bound = 2;
inline bool enlarges_diagonal(const MatrixFacts& matrix, bool smoother_solves_nodes) {
  const bool by_nodes = smoother_solves_nodes && matrix.block_size > 1 && !matrix.has_near_null_space;
  return (matrix.nonsymmetric && !by_nodes) || matrix.light != Light::none;
}

/// Of D⁻¹A, where it is not estimated. A polynomial reaches a tenth further, and so to that bound.
inline std::optional<double> assumed_eigenvalue(const MatrixFacts& matrix) {
  if (matrix.nonsymmetric) return nonsymmetric_bound;
  return matrix.light != Light::none ? std::optional(0.9 * nonsymmetric_bound) : std::nullopt;
}

/// Why the levels under a solve in double are not tried in single precision, or null. CG and FGMRES allow it.
/// They take a sum over the ranks, which must not fall inside one of a method's.
inline const char* why_double(const AmgSettings& options, std::optional<MethodFacts> method, Index rows,
                              bool distributed) {
  const bool allowed = method && method->allows_rounding;
  if (options.precision == AmgPrecision::full) return "-pc_amg_precision says so";
  if (options.coarse_type == AmgCoarse::lu)
    return "the direct solver could not tell rounding from a null space";
  if (options.precision == AmgPrecision::single)
    return distributed && !allowed ? "the matrix is distributed" : nullptr;
  if (!allowed) return method ? "rounding would cost this method iterations" : "the method is not known";
  return rows <= options.coarse_eq_limit ? "the matrix is solved directly" : nullptr;
}

/// What a set-up sees of a matrix's range.
struct Extremes {
  double pivot_error = 0;  // relative, of a diagonal entry or pivot; it grows with the condition number
  double inverse = 0;      // of a diagonal entry, where the largest row is about 1
  double bound = 0;        // Gershgorin's, if symmetric, which is large where units differ widely
};

/// The relative error that the caller's diagonal entries are taken to have.
template <class T>
inline constexpr T rounding_of_entry = 32 * std::numeric_limits<T>::epsilon();

/// The correction to a scaled residual then stays within range.
inline constexpr double largest_inverse_in_single = 1e18;

/// Beyond these, levels in single precision are dropped for ones in double. With constants they keep their
/// row sums, and so bear a larger condition number.
inline Extremes limits_of_single(const AmgSettings& options, const MatrixFacts& matrix) {
  if (options.precision == AmgPrecision::single) return {unbounded, largest_inverse_in_single, unbounded};
  const double condition = interpolates_constants(matrix) ? 1e10 : 1e7;
  return {condition * rounding_of_entry<double>, largest_inverse_in_single, 1e3};
}

/// Whether CG's own vectors are in single precision too, once the finest level has been surveyed. Each time
/// that it replaces its residual, it loses what it has learnt of outlying eigenvalues. That costs iterations
/// where multigrid leaves many of those: in systems, and where much weight has the diagonal's sign.
inline bool iterates_in_single(const MatrixFacts& matrix) {
  return matrix.block_size == 1 && !matrix.has_near_null_space && matrix.positive_share < 0.33;
}

/// Nor are levels in single precision kept under a matrix whose largest row has grown by more.
inline constexpr double most_growth_in_single = 1e6;

/// A matrix on one rank is renumbered if it has so many rows that a vector leaves the nearest caches, and
/// more than this share of its entries scatter the reads.
inline constexpr Index least_renumbered_rows = 100'000;
inline constexpr double most_scattered = 0.4;

// ---- Light levels. They are made in single precision, for a symmetric matrix with one unknown a node.

/// Only a solve that can replace them takes them unasked. An option for smoothed aggregation asks for that.
inline bool tries_light(const AmgSettings& options, const MatrixFacts& matrix,
                        std::optional<MethodFacts> method, Index rows) {
  constexpr Index least_rows = 8000;  // below which any set-up is over in no time
  if (matrix.nonsymmetric || matrix.block_size > 1 || matrix.has_near_null_space) return false;
  if (options.light != AmgLight::automatic) return options.light == AmgLight::always;
  const bool asks_for_smoothed = options.threshold || options.coarsening != "auto" ||
                                 options.smoother != "auto" || options.smoother_degree ||
                                 options.cycle != AmgCycle::automatic ||
                                 options.renumber == AmgRenumber::always;
  return method && method->is_watched && !asks_for_smoothed && rows >= least_rows;
}

/// From the mean part of a diagonal entry that they cannot stand for, and a lower bound on the condition
/// number.
inline bool suits_light_levels(const AmgSettings& options, double misfit, double condition) {
  return options.light == AmgLight::always || (misfit <= 0.02 && condition <= 1e10);
}

/// They are replaced once a solve has taken 8 iterations, and so many for each digit. That is about twice
/// their usual, and has by then cost as much as smoothed aggregation's set-up.
inline constexpr double trial_pace = 3.5;

/// Means over a sample of the rows that need a coarse level.
struct MeshFacts {
  double positive_share;  // of a row's off-diagonal weight, the part that has the diagonal's sign
  double deficient;       // 1 for a row whose sum has the other sign
  double neighbours;      // among which its other weight is spread: the squared sum over the sum of squares
};

/// A solve for no more is short.
inline constexpr double few_digits = 3;

/// Whether the finest level of a matrix that boxes do not suit gets plain aggregates. `digits` are asked for.
/// They save half of the set-up, and take half as many iterations more, at less cost each. But where a row
/// leans on few neighbours, as across jumps and in stretched cells, they take twice as many, and pay only in
/// a short solve.
inline bool suits_plain(const AmgSettings& options, const MeshFacts& mesh, double digits) {
  if (options.light == AmgLight::always) return true;
  return mesh.positive_share < 0.22 && mesh.deficient < 0.2 &&
         (mesh.neighbours > 4.3 || digits <= few_digits);
}

/// The correction from plain aggregates is enlarged by this.
inline constexpr double plain_enlargement = 1.8;

/// Red-black SOR on a stencil, each way. A fourth half sweep saves a sixth of the iterations, and on a GPU
/// costs no more bytes.
inline constexpr int half_sweeps = 4;
inline constexpr double over_relaxation = 1.15;

/// A cell has a jump if its two links along an axis differ by more than the first. In the means of
/// `GridFacts`, a ratio counts up to the second, and a cell that is cut off along an axis as the third.
inline constexpr float least_jump = 100;
inline constexpr float largest_ratio = 1000;
inline constexpr float ratio_without_link = 30;

/// Of a level of boxes, over all ranks but for `periodic`.
struct GridFacts {
  int depth = 0;
  int ranks = 1;
  Index cells = 0;
  bool periodic[3] = {};
  double ratio[3][3] = {};  // [a][b]: the mean of a cell's links along b over those along a
  double jumps = 0;         // the share of the cells that have one
  double jumps_above = 0;
  double border_share = 0;  // the largest of a rank's cells that have links to others

  bool is_linked(int axis) const { return ratio[axis][axis] > 0; }
  int linked_axes() const { return (is_linked(0) ? 1 : 0) + (is_linked(1) ? 1 : 0) + (is_linked(2) ? 1 : 0); }
};

struct BoxPlan {
  enum class Ends : std::uint8_t { no, in_cells, in_rows };  // without links, or for smoothed aggregation
  Ends ends = Ends::no;
  bool by_lines = false;
  int line_axis = 0;    // which first changes places with x
  int line_sweeps = 2;  // of a colour each
  bool halves[3] = {};  // the axes, after that change
};

/// A level of at most so many cells is all latency on a GPU, and shares a kernel with those below.
inline constexpr Index most_in_one_tile = 4096;

/// Whether a GPU fuses a level's passes in tiles, of whose threads this share is of use.
inline bool marches(Index cells, double yield) { return yield > 0.15 || cells < 250'000; }

/// Sweeps smooth the error along the strongest links, so only axes that are nearly as strong can be halved.
/// Lines take their axis out of that comparison, and serve where they let more axes be halved.
inline BoxPlan plan_boxes(const AmgSettings& options, const GridFacts& grid) {
  if (grid.linked_axes() == 0) return {grid.ranks == 1 ? BoxPlan::Ends::in_cells : BoxPlan::Ends::in_rows};
  const bool is_small = grid.cells <= most_in_one_tile;
  const bool insists = is_small || (options.light == AmgLight::always && grid.depth == 0);
  const double most_ratio = is_small ? 4 : 2.3;  // a small level has few cells that it could suit badly
  const auto worst = [&](int a, int line) {
    double ratio = grid.is_linked(a) ? 1 : unbounded;
    for (int b = 0; b < 3; ++b) ratio = greater(ratio, b != line ? grid.ratio[a][b] : 0);
    return ratio;
  };
  BoxPlan best;
  int most = 0;
  const auto consider = [&](int line, double limit) {
    BoxPlan plan{BoxPlan::Ends::no, line >= 0, greater(line, 0), grid.depth == 0 ? 2 : 4};
    int count = 0;
    for (int a = 0; a < 3; ++a) count += (plan.halves[a] = worst(a, line) <= limit) ? 1 : 0;
    std::swap(plan.halves[0], plan.halves[plan.line_axis]);
    if (count > most) best = plan;
    most = greater(most, count);
  };
  consider(-1, most_ratio);
  for (int line = 0; line < 3 && grid.ranks == 1; ++line) {
    if (grid.is_linked(line) && !grid.periodic[line] && grid.linked_axes() > 1) consider(line, most_ratio);
  }
  if (most == 0 && insists) consider(-1, lesser(worst(0, -1), lesser(worst(1, -1), worst(2, -1))));

  // Large boxes join regions that a jump keeps apart, as bubbles. So only the finest level may have a few.
  const bool has_jumps = grid.jumps > (grid.depth == 0 ? 0.1 : 1e-3) || grid.jumps_above > 1e-3;
  // Links between ranks are halved whichever way they lead, and the smoother lags them.
  const bool suits_ranks =
      most == grid.linked_axes() && grid.border_share < 0.5 && (grid.depth == 0 || grid.cells > 40'000);
  if (most == 0 || (has_jumps && !insists) || (grid.ranks > 1 && !suits_ranks))
    return {BoxPlan::Ends::in_rows};
  return best;
}

// ---- Each level of rows

/// Of all ranks.
struct LevelFacts {
  int depth = 0;  // 0 for the finest
  Index rows = 0;
  Index entries = 0;
  Index block_size = 1;
  double entries_above = 0;     // of all finer levels
  Index visits_above = 1;       // of the level above, in a cycle
  bool nodes_smoothed = false;  // the level above has smoothed its P node by node
  bool suits_named = false;     // the options name a coarsening that can take this level
};

struct LevelPlan {
  std::string coarsening{};
  double threshold = 0;  // an entry is strong from this share of the heaviest in its row and in its column
  bool heeds_positive = false;    // and only if no entry of the diagonal's sign outweighs it there
  bool may_smooth_nodes = false;  // block_convection's P
  double most_entries = 0;        // of the next level; beyond them, P is not smoothed
  SmootherPlan smoother{};
  bool smooths_before = true;  // the coarse correction
  bool smooths_after = true;   // which only the transpose of a cycle leaves out
  int visits = 1;              // for each of the level above
  bool stalls = false;         // it is the last, and its smoother stands in for a solve
};

/// Whether the level is the last, and gets a dense inverse. The limit is 128 rows by default.
inline bool solves_directly(const AmgSettings& options, Index rows, int ranks) {
  return ranks == 1 && rows <= options.coarse_eq_limit;
}

/// Chebyshev aims at the eigenvalues down to 1/`range` of the largest. Jacobi's steps are all that of
/// degree 1.
inline SmootherPlan smoothing(const AmgSettings& options, const MatrixFacts& matrix, Index degree,
                              double range) {
  constexpr double jacobi_range = 5;
  return {static_cast<int>(options.smoother_degree.value_or(degree)),
          smoother_for(options, matrix) == "jacobi" ? jacobi_range : range,
          static_cast<int>(options.smoother_degree.value_or(1))};
}

inline LevelPlan plan_level(const AmgSettings& options, const MatrixFacts& matrix, const LevelFacts& level) {
  LevelPlan plan{};
  const bool scalar = level.block_size == 1;
  const bool convects = matrix.nonsymmetric && interpolates_constants(matrix);
  plan.coarsening = level.suits_named                                  ? options.coarsening
                    : matrix.light == Light::plain && level.depth == 0 ? "plain"
                    : convects ? (scalar ? "convection" : "block_convection")
                               : (scalar ? "scalar" : "nodal");

  // Smoothing P gives the second level far more entries in a row, and so aggregates too large for its
  // smoother. Aggregates must follow convection closely.
  const double usual = plan.coarsening == "convection" || plan.coarsening == "plain" ? 0.25
                       : plan.coarsening == "scalar" && level.depth == 1 && matrix.light != Light::plain
                           ? 0.2
                           : 0.1;
  // The penalty's heavy entries join the cells' values at one point, so that the next level is continuous.
  plan.threshold = options.threshold.value_or(matrix.discontinuous && level.depth == 0 ? 0.5 : usual);

  // In stretched elements, positive entries cancel those across the corners. Where the matrix has only a
  // trace of them, those of its coarse levels come from smoothing P, and say nothing. Blocks are weighed by
  // their norms.
  const bool has_positive = matrix.positive_share > 1e-3;
  plan.heeds_positive = level.depth == 0 || has_positive;

  // With blocks, convection's R stays plain, and so does P unless the flux damps all waves alike (see below).
  // Smoothing it fills the coarse levels, and pays on the two largest.
  plan.may_smooth_nodes = level.depth == 0 || (level.depth == 1 && level.nodes_smoothed);

  // The operator complexity stays below 3. The next level may take 70% of what is left, and a small one is
  // free.
  const double left =
      3 * static_cast<double>(matrix.entries) - level.entries_above - static_cast<double>(level.entries);
  plan.most_entries = greater(0.7 * left, 1e4);

  // The coarse spaces suit a plain Laplacian so well that a second pass over a large level costs more than it
  // saves. A level with under 1% of the matrix's entries is nearly free.
  const bool laplacian =
      !matrix.nonsymmetric && !has_positive && matrix.block_size == 1 && !matrix.light_fixed_rows;
  const bool large = matrix.light == Light::boxes ? 10 * level.entries > matrix.entries : level.depth < 2;
  const bool one_pass = matrix.light == Light::plain ? level.depth == 0 : large && laplacian;
  plan.smoother = one_pass                                         ? smoothing(options, matrix, 1, 8)
                  : !large && 100 * level.entries < matrix.entries ? smoothing(options, matrix, 3, 15)
                                                                   : smoothing(options, matrix, 2, 8);

  // Scalar convection loses most on two levels that cost little. A W-cycle stops doubling at 32 visits.
  const bool convection_loses =
      matrix.nonsymmetric && matrix.block_size == 1 && (level.depth == 2 || level.depth == 3);
  const bool twice = options.cycle == AmgCycle::w ? level.depth > 0 && level.visits_above < 32
                                                  : options.cycle == AmgCycle::automatic && convection_loses;
  plan.visits = twice ? 2 : 1;
  return plan;
}

/// What the aggregates change in that plan.
inline LevelPlan revise_plan(LevelPlan plan, const AmgSettings& options, const MatrixFacts& matrix,
                             const LevelFacts& level, Index coarse_rows, bool smooths_nodes) {
  // A next level with over 80% of the rows gains nothing.
  plan.stalls = coarse_rows == 0 || static_cast<double>(coarse_rows) > 0.8 * static_cast<double>(level.rows);
  if (plan.stalls) {
    plan.smoother = smoothing(options, matrix, 5, 30);
    plan.visits = 1;
  }
  // With P smoothed by nodes, a first sweep on the finest level saves a tenth of the iterations, and costs
  // more.
  plan.smooths_before = plan.stalls || level.depth > 0 || !smooths_nodes;
  return plan;
}

// ---- The details of coarsening

/// A row whose off-diagonal magnitudes sum to at most this share of its diagonal entry is left to the
/// smoother.
inline constexpr double dominated = 0.2;

/// So is a longer row, which would make the coarse matrix dense around it.
inline Index longest_coarsened(Index rows, Index entries) {
  return 2000 + 32 * entries / greater<Index>(rows, 1);
}

/// A zero on the diagonal becomes that of the Schur complement times this. The negative eigenvalues of D⁻¹A
/// are then so small that a smoother for the positive ones hardly lifts them.
inline constexpr double schur_enlargement = 10;

/// P is smoothed by a Jacobi step of this over the largest eigenvalue of D⁻¹A: a little more than the
/// classical 4/3, which suits aggregates that are five entries across. The step on a matrix of nodes is the
/// second.
inline constexpr double prolongator_damping = 1.5;
inline constexpr double node_damping = 0.64;

/// With blocks, A P is also given up beyond so many times the entries that the next level may have.
inline constexpr double most_in_first_product = 16;

/// Under convection, P and R are smoothed by the entries that have this share of the heaviest in their row
/// alone.
inline constexpr double one_way_threshold = 0.2;

/// The Jacobi steps towards the weights of the rows under convection. They settle the ratios between
/// neighbours.
inline constexpr int weighting_steps = 16;

/// A flux damps all waves alike, as Rusanov's does, if the variance of its dissipation's eigenvalues is below
/// this share of their squared mean. With one that upwinds each wave by itself, a P that is smoothed by nodes
/// diverges.
inline constexpr double most_dissipation_variance = 0.03;

// ---- Several ranks

/// Whether a level moves to one rank, since its messages would take longer than its work. A cycle has four to
/// ten halos on each level, in which a GPU could pass over ten million entries; but its vectors must get
/// there, too.
inline bool is_too_small(const AmgSettings& options, Index rows, Index entries, int ranks, bool on_gpu) {
  if (rows <= greater<Index>(2000, Index{20} * ranks)) return true;
  if (options.collect > 0) return entries <= options.collect;
  return on_gpu && entries <= 10'000'000 && rows <= 300'000;
}

/// Aggregates stay within a rank, so coarsening stalls where a rank's rows hardly hang together. If a node
/// keeps fewer than `least` neighbours on its rank, the level moves to the smallest groups in which it keeps
/// `wanted`.
struct Neighbours {
  double least;
  double wanted;
};

/// For nodes that have `all` in the mean. Each cut across convection costs much more than one in diffusion.
/// The finest level moves only if it was dealt out with no regard to the mesh, and then whole.
inline Neighbours neighbours_to_keep(const MatrixFacts& matrix, int depth, double all) {
  if (matrix.nonsymmetric) return {0.85 * all, 0.92 * all};
  return depth == 0 ? Neighbours{lesser(4.0, 0.6 * all), all} : Neighbours{0.5 * all, 0.7 * all};
}

/// So does the finest level if over a tenth of its rows have most of their off-diagonal weight on other
/// ranks, as where all vertices come before all edges. Compact parts of a few hundred nodes leave 2% so.
inline constexpr double stranding_weight = 0.7;
inline constexpr double most_stranded = 0.1;

/// No rank can be expected to hold more of a level.
inline constexpr Index most_agglomerated_entries = 100'000'000;

// ---- New values. A `Solver` chooses by default, and the class `Amg` recomputes. reuse.hpp weighs these.
// Costs are counted in iterations, and never timed.

inline double cost_of_update(AmgUpdate way, bool on_gpu, bool light) {
  return (on_gpu  ? 18
          : light ? 13
                  : 26) *
         (way == AmgUpdate::keep        ? 0.15
          : way == AmgUpdate::recompute ? 0.65
                                        : 1);
}

/// Under `keep` and `recompute`, all is built anew once a solve takes so many times the first one's
/// iterations.
inline constexpr double keep_until = 1.5;
inline constexpr double recompute_until = 3;

/// A way that has failed at once is left alone for so many steps, and so many times as long each time.
inline constexpr int back_off = 4;

/// How far the matrix has moved, in the mean of a sample. What a few rows do shows in the iterations.
struct Drift {
  // Since the coarse levels got their numbers. The diagonal's factors are in binary orders.
  double growth = 0;   // their mean, which levels in single precision follow at no cost
  double spread = 0;   // and their standard deviation
  double of_sums = 0;  // the change of a row's sum, over its diagonal entry
  // Since the aggregates were chosen.
  double spread_of_aggregates = 0;
  double of_weights = 0;  // the share of a row's weight that has gone to other entries
};

/// In binary orders, of a matrix over kept levels that are not scaled to follow it.
inline constexpr double most_unfollowed_growth = 0.4;

/// Under `automatic`, whether the aggregates and the coarse levels' numbers may still serve.
inline bool aggregates_hold(const Drift& drift) {
  return drift.of_weights <= 0.2 && drift.spread_of_aggregates < 2;
}
inline bool numbers_hold(const Drift& drift) {
  return aggregates_hold(drift) && drift.spread < 0.6 && drift.of_sums < 0.02;
}

}  // namespace conjure::detail::policy
