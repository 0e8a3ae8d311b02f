// The levels in one precision: how they are numbered, how far each may grow, and which smoother it gets.
#pragma once

#include <iomanip>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conjure/matrix/algebra/ordering.hpp"
#include "conjure/precond/multigrid/cycle.hpp"

namespace conjure::detail {

/// The matrix that a hierarchy starts from, in its precision.
template <class T>
struct Finest {
  Descent<T> descent;
  Origin<T> origin;
  std::function<CsrData<T>()> matrix_again;
  bool needs_digits;  // far lighter fixed rows make the stopping test ask for many more
};

/// Beyond these, a hierarchy is not worth finishing.
struct Limits {
  double doubt;    // as `Level` has it
  double inverse;  // of a diagonal entry
  double bound;    // Gershgorin's, of a symmetric matrix, which is large where linked unknowns have very
                   // different units
};

/// Its set-up is collective, inside `agree`.
template <class T, class Space>
class Hierarchy {
  using Level = detail::Level<T, Space>;

 public:
  /// `kept` has the aggregates of all levels, or of none.
  CONJURE_COLD Hierarchy(const Team<Space>& team, Finest<T> finest, const std::vector<Aggregates>& kept,
                         Scheme scheme, std::optional<Limits> limits)
      : scheme_(scheme), limits_(limits) {
    const Renumber renumber = scheme.renumber;
    Descent<T>& descent = finest.descent;
    const Index block_size = descent.modes.block_size;
    const bool distributed = team.transport || models_ranks(team.space);
    if (distributed && renumber == Renumber::always)
      numbering_ = "\n    not renumbered, since the matrix is distributed";
    if (!distributed && renumber != Renumber::never &&
        (renumber == Renumber::always || is_scattered(team.space, descent.a, block_size))) {
      ordering_ = order_by_cells(team.space, descent.a, block_size);
      ordered_ = filled<T>(team.space, 2 * team.rows, 0);
      numbering_ = renumber == Renumber::always
                       ? "\n    renumbered, since -pc_amg_renumber says so"
                       : "\n    renumbered, since the matrix's own order scatters the reads";
    }
    prepare(team, finest);
    add_level(team, descent, finest.origin, kept);
    const bool opposed = has_opposed_links(*levels_.front());
    const Index finest_entries = levels_.front()->entries();
    // Then the coarse spaces suit the matrix, and on the two largest levels a second pass costs more than it
    // saves.
    const bool light = !scheme.nonsymmetric() && !opposed && block_size == 1 && !finest.needs_digits;
    double allowed = most_complexity * static_cast<double>(finest_entries);
    Index visits = 1;  // of the level, in a cycle
    bool by_nodes = false;
    for (std::size_t depth = 0; !has_passed_limits(); ++depth) {
      Level& level = *levels_.back();
      if (depth < 2 && light) level.smooth_with({1, 8});
      if (depth >= 2 && 100 * level.entries() < finest_entries) level.smooth_with({3, 15});  // nearly free
      allowed -= static_cast<double>(level.entries());
      Coarsening<T> how{};
      how.most_entries = greater(0.7 * allowed, 1e4);  // which leaves some for the levels below it
      how.matrix_again = finest.matrix_again;
      how.smooths_nodes = depth == 1 && by_nodes;
      // The second level has far more links than the first, and would get aggregates too large for its
      // smoother.
      level.coarsen(descent, levels_.size() <= kept.size() ? &kept[levels_.size() - 1] : nullptr,
                    {depth == 1 ? 0.2 : 0.1, depth == 0 || opposed}, std::move(how));
      if (!level.transfer()) return;
      by_nodes = level.transfer()->smoothed_by_nodes();
      // With such a P, a first sweep saves a tenth of the iterations, and costs more.
      if (depth == 0 && by_nodes) level.smooth_only_after();
      if (repeats(level, depth, visits, block_size)) {
        level.visit_twice();
        visits *= 2;
      }
      add_level(level.next_team(), descent, {finest.origin.entry_error}, kept);
    }
  }

  /// Renews the finest smoother alone: with one that suits the new matrix, the cycle stays definite whatever
  /// the coarse levels hold.
  CONJURE_COLD void follow(Finest<T> finest) {
    prepare(team(), finest);
    Level& first = *levels_.front();
    first.take(finest.descent, finest.origin);
    if (first.role() == Role::collects) {
      const Origin<T> whole = first.collect(first.aggregates().group, finest.descent);
      finest_level().take(finest.descent, whole);
    }
    finest_level().keep_coarsening();
  }

  /// Collective.
  bool has_finest_smoother() const {
    return team().comm.any(finest_level().role() == Role::coarsens || finest_level().role() == Role::smooths);
  }

  /// Whether it stopped at a limit on this rank, and so cannot be applied.
  bool too_doubtful() const { return limits_ && !(levels_.back()->doubt() <= limits_->doubt); }

  bool out_of_range() const {
    const Index largest = lesser(levels_.front()->facts().inverse, levels_.back()->facts().inverse);
    const double bound = scheme_.nonsymmetric() ? 0 : size_of_descending(levels_.front()->facts().bound);
    return limits_ && (!(size_of_descending(largest) <= limits_->inverse) || bound > limits_->bound);
  }

  std::vector<Aggregates> aggregates() const {
    std::vector<Aggregates> all;
    all.reserve(levels_.size());
    for (const auto& level : levels_) all.push_back(level->aggregates());
    return all;
  }

  /// Whether the last pass of `apply` can write to a scaled output.
  bool takes_output() const {
    const Level& finest = *levels_.front();
    return finest.has_callers_format() && finest.role() == Role::coarsens && finest.smoother().takes_output();
  }

  void apply(const T* b, T* x, Gate gate, ScaledOutput output = {}) const {
    const MultigridCycle<T, Space> cycle(levels_);
    if (!ordering_) return cycle.run(0, b, x, gate, output);
    const Space& space = team().space;
    T* own_x = ordered_.data() + team().rows;
    const Operation pass{"MGPermute", team().rows * Index{2 * sizeof(T) + sizeof(Local)}};
    {
      const Timed timed(space, pass);
      ordering_->enter(space, b, ordered_.data(), gate);
    }
    cycle.run(0, ordered_.data(), own_x, gate);
    const Timed timed(space, pass);
    ordering_->leave(space, own_x, x, gate);
  }

  /// The rest of the first line, with `more` at its end, and a line for each level.
  CONJURE_COLD std::string description(const std::string& more) const {
    std::string lines;
    double all_entries = 0;
    int number = 0;
    for (const auto& level : levels_) {
      const int ranks = level->ranks();
      if (level->role() == Role::collects) continue;
      all_entries += static_cast<double>(level->entries());
      lines += text("\n    level ", number++, ": ", level->team().global_rows, " rows, ", level->entries(),
                    " entries, ", level->format(), ", ", level->bytes(), " bytes");
      if (team().comm.size() > 1)
        lines += level->team().comm.size() > 1 ? text(" here, on ", ranks, ranks == 1 ? " rank" : " ranks")
                                               : ", on rank 0";
      if (level->role() != Role::inverts) lines += ", " + level->smoother().description();
      if (!level->smooths_before()) lines += ", only after the correction";
      if (level->visits() > 1) lines += ", visited twice";
      if (level->transfer() && !level->transfer()->smoothed()) lines += ", plain aggregation";
      if (level->role() == Role::smooths) lines += "; coarsening stalls here, so it ends with a smoother";
    }
    const auto entries = static_cast<double>(levels_.front()->entries());
    return text(number, number == 1 ? " level" : " levels", ", operator complexity ", std::setprecision(3),
                entries > 0 ? all_entries / entries : 1, ", ", more, numbering_, lines);
  }

 private:
  static constexpr double most_complexity = 3;

  const Team<Space>& team() const { return levels_.front()->team(); }

  /// Where the matrix is, once it has moved.
  Level& finest_level() const { return *levels_[levels_.front()->role() == Role::collects ? 1 : 0]; }

  /// If the level moves to fewer ranks, another follows that has it there.
  CONJURE_COLD void add_level(const Team<Space>& team, Descent<T>& descent, const Origin<T>& origin,
                              const std::vector<Aggregates>& kept) {
    const auto add = [&](const Team<Space>& own, const Origin<T>& from, bool collects) {
      levels_.push_back(std::make_unique<Level>(own, descent.columns, scheme_, levels_.empty(), collects));
      levels_.back()->take(descent, from);
    };
    const int ranks = team.comm.size();
    int group = 1;
    if (ranks > 1) {
      const Index entries = team.comm.total(descent.a.entries());
      const bool small = is_too_small(team, entries, scheme_.collected);
      group =
          small ? ranks : group_to_coarsen(team, descent, entries, levels_.empty(), scheme_.nonsymmetric());
      if (levels_.size() < kept.size())
        group = kept[levels_.size()].group;  // whose shares the aggregates have
      if (!small && group > 1 && levels_.empty())
        numbering_ =
            "\n    on fewer ranks, since too many links join rows of different ranks: partition the mesh "
            "into compact parts";
    }
    add(team, origin, group > 1);
    if (group == 1) return;
    const Origin<T> whole = levels_.back()->collect(group, descent);
    add(levels_.back()->next_team(), whole, false);
  }

  /// Collective over the ranks of the last level.
  bool has_passed_limits() const {
    return limits_ && levels_.back()->team().comm.any(out_of_range() || too_doubtful());
  }

  CONJURE_COLD void prepare(const Team<Space>& team, Finest<T>& finest) const {
    const Space& space = team.space;
    Descent<T>& descent = finest.descent;
    descent.rounding = {space, team.rows};
    if (!ordering_) return;
    descent.a = ordering_->apply(space, descent.a,
                                 !descent.modes.constant || scheme_.nonsymmetric() || scheme_.sweeps());
    descent.modes.values = ordering_->apply(space, descent.modes.values);
    descent.row_sums = ordering_->apply(space, descent.row_sums);
    finest.origin = {finest.origin.entry_error, true, ordering_->places_of(space, finest.origin.fixed)};
  }

  /// Whether the level above visits this one twice. A scalar flow loses most on two levels that cost little.
  bool repeats(const Level& level, std::size_t depth, Index visits, Index block_size) const {
    if (depth == 0 || level.role() != Role::coarsens || scheme_.cycle == CycleShape::v) return false;
    if (scheme_.cycle == CycleShape::w) return visits < 32;
    return scheme_.nonsymmetric() && block_size == 1 && (depth == 2 || depth == 3);
  }

  /// Whether entries of the diagonal's sign are more than a trace.
  static bool has_opposed_links(const Level& finest) {
    double sums[] = {finest.facts().opposed, finest.facts().linked};
    finest.team().comm.sum(sums, 2);
    return sums[0] > 1e-3 * sums[1];
  }

  Scheme scheme_;
  std::optional<Limits> limits_;
  std::optional<Ordering> ordering_;
  const char* numbering_ = "";
  Buffer<T> ordered_;  // b and x in its numbering
  std::vector<std::unique_ptr<Level>> levels_;
};

}  // namespace conjure::detail
