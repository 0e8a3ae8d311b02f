// The levels in one precision, with their own numbering where the matrix's scatters the reads.
#pragma once

#include <functional>
#include <iomanip>
#include <optional>
#include <string>
#include <vector>

#include "conjure/matrix/algebra/ordering.hpp"
#include "conjure/precond/multigrid/setup.hpp"
#include "conjure/solver/preconditioner.hpp"

namespace conjure::detail {

/// A hierarchy, or a wrapper around one, for vectors of T.
template <class T>
struct Levels : Immovable {
  virtual ~Levels() = default;
  /// Collective, inside `agree`, like the next. Both hold until the levels get new values.
  virtual void transpose() = 0;
  /// False if they cannot take blocks.
  virtual bool widen() = 0;
  virtual void apply(const T* r, T* z, Gate gate, bool transposed) const = 0;
  virtual void apply(const Columns<T>& columns) const = 0;
  /// Collective. Gives the finest level alone the matrix's new values. False if that will not do; then only
  /// `kept` is of use. `growth` is that of `policy::Drift`.
  virtual bool update_finest(double growth) = 0;
  /// Empty if all levels are light.
  virtual std::vector<KeptLevel> kept() const = 0;
  virtual policy::Light light() const = 0;
  /// But for the fixed rows' fingerprint.
  virtual std::optional<SinglePreconditioner> in_single() const { return std::nullopt; }
  /// The rest of the first line, with `more` at its end, and a line for each level.
  virtual std::string description(const std::string& more) const = 0;
};

template <class T, class Space>
class Hierarchy final : public Levels<T> {
 public:
  /// The caller's matrix with its present values: in full, and for a polynomial alone.
  struct Source {
    std::function<LevelInput<T, Space>()> input;
    std::function<Relaxable<T>(bool enlarges)> relaxable;
  };

  /// Collective, inside `agree`. Under light levels, the source is not asked.
  CONJURE_COLD Hierarchy(Source source, Modes<T> modes, const Recipe& recipe, TopLevels<T, Space> top)
      : source_(std::move(source)),
        sorts_(!modes.constant || recipe.matrix.nonsymmetric || recipe.smoother().solves_nodes),
        setup_(top.levels.empty() ? TopLevels<T, Space>{{}, first_input(std::move(modes), recipe)}
                                  : std::move(top),
               recipe) {}

  const Setup<T, Space>& setup() const { return setup_; }

  /// Whether the last pass of `apply` can write to a scaled output.
  bool takes_output() const {
    const Level<T, Space>& first = setup_.levels.front();
    return first.a.takes_output && first.transfer && first.smoother->takes_output();
  }

  const std::optional<Ordering>& ordering() const { return ordering_; }

  CONJURE_COLD void transpose() override {
    if (transposed_.empty()) transposed_ = transposed_levels(setup_.levels);
  }

  /// For `apply_to_block` alone.
  CONJURE_COLD bool widen_levels() {
    if (team().comm.any(of_blocks_.empty())) of_blocks_ = levels_for_blocks(setup_.levels);
    return !of_blocks_.empty();
  }

  CONJURE_COLD bool widen() override {
    if (!widen_levels()) return false;
    if (!passage_) passage_.emplace(team().space, team().rows);
    return true;
  }

  /// Null for the caller's numbering.
  const Local* place_of() const { return ordering_ ? ordering_->place_of() : nullptr; }

  /// To vectors in the levels' own numbering, like the next.
  void apply_in_order(const T* b, T* x, Gate gate, bool transposed = false, ScaledOutput output = {}) const {
    run_cycle<T, Space>(transposed ? transposed_ : setup_.levels, b, x, gate, 1, output);
  }

  void apply_to_block(const T* b, T* x, int width) const {
    run_cycle<T, Space>(of_blocks_, b, x, nullptr, width);
  }

  void apply(const Columns<T>& columns) const override {
    passage_->apply(columns, {place_of()}, [&](const T* b, T* x, int width) { apply_to_block(b, x, width); });
  }

  void apply(const T* b, T* x, Gate gate, bool transposed) const override {
    apply(b, x, gate, transposed, {});
  }

  void apply(const T* b, T* x, Gate gate, bool transposed, ScaledOutput output) const {
    if (!ordering_) return apply_in_order(b, x, gate, transposed, output);
    const Space& space = team().space;
    T* ordered_x = ordered_.data() + team().rows;
    const Operation pass{"MGPermute", team().rows * Index{2 * sizeof(T) + sizeof(Local)}};
    {
      const Timed timed(space, pass);
      ordering_->enter(space, b, ordered_.data(), gate);
    }
    apply_in_order(ordered_.data(), ordered_x, gate, transposed);
    const Timed timed(space, pass);
    ordering_->leave(space, ordered_x, x, gate);
  }

  CONJURE_COLD bool update_finest(double growth) override {
    transposed_.clear();
    of_blocks_.clear();
    if (light() == policy::Light::boxes || magnitude(growth) > policy::most_unfollowed_growth ||
        !team().comm.any(setup_.finest().smoother != nullptr))
      return false;
    if (ordering_ || !setup_.update_polynomial(source_.relaxable))
      setup_.update_finest(renumbered(source_.input()));
    return true;
  }

  std::vector<KeptLevel> kept() const override {
    std::vector<KeptLevel> all = setup_.kept;
    if (ordering_) all.front().ordering = ordering_;
    return all;
  }

  policy::Light light() const override { return setup_.matrix().light; }

  CONJURE_COLD std::string description(const std::string& more) const override {
    std::string lines;
    double entries = 0;
    double finest_entries = 0;
    int count = 0;
    for (const Level<T, Space>& level : setup_.levels) {
      if (level.only_moves()) continue;
      entries += static_cast<double>(level.facts.entries);
      if (count == 0) finest_entries = entries;
      lines += text("\n    level ", count++, ": ", line_of(level));
    }
    const char* moved =
        "\n    on fewer ranks, since too many entries join rows of different ranks: partition the mesh into "
        "compact parts";
    return text(count, count == 1 ? " level" : " levels", ", operator complexity ", std::setprecision(3),
                finest_entries > 0 ? entries / finest_entries : 1, ", ", more, numbering_,
                light() != policy::Light::boxes && setup_.kept.front().placement.scattered ? moved : "",
                lines);
  }

 private:
  const Team<Space>& team() const { return setup_.levels.front().team; }

  /// Chooses the numbering on the way.
  CONJURE_COLD LevelInput<T, Space> first_input(Modes<T> modes, const Recipe& recipe) {
    LevelInput<T, Space> input = source_.input();
    input.modes = std::move(modes);
    const Space& space = input.team.space;
    const Index block_size = input.modes.block_size;
    const AmgRenumber wish = recipe.options.renumber;
    if (is_distributed(input.team)) {
      if (wish == AmgRenumber::always) numbering_ = "\n    not renumbered, since the matrix is distributed";
    } else if (!recipe.kept.empty() && recipe.kept.front().rows == input.a.rows) {
      ordering_ = recipe.kept.front().ordering;
    } else if (wish == AmgRenumber::always ||
               (wish == AmgRenumber::automatic && input.a.rows >= policy::least_renumbered_rows &&
                scattered_share(space, input.a, block_size) > policy::most_scattered)) {
      ordering_ = order_by_cells(space, input.a, block_size);
    }
    if (ordering_) {
      ordered_ = filled<T>(space, 2 * input.a.rows, 0);
      numbering_ = wish == AmgRenumber::always
                       ? "\n    renumbered, since -pc_amg_renumber says so"
                       : "\n    renumbered, since the matrix's own order scatters the reads";
    }
    return renumbered(std::move(input));
  }

  CONJURE_COLD LevelInput<T, Space> renumbered(LevelInput<T, Space> input) const {
    if (!ordering_) return input;
    const Space& space = input.team.space;
    input.a = ordering_->apply(space, input.a, sorts_);
    input.modes.values = ordering_->apply(space, input.modes.values);
    input.row_sums = ordering_->apply(space, input.row_sums);
    input.fixed = ordering_->places_of(space, input.fixed);
    input.in_format = nullptr;
    return input;
  }

  CONJURE_COLD std::string line_of(const Level<T, Space>& level) const {
    const policy::LevelPlan& plan = level.plan;
    std::string line = text(level.facts.rows, " rows, ", level.facts.entries, " entries, ",
                            level.fused      ? level.fused->description() + level.solver.description
                            : level.smoother ? text(level.a.format, ", ", level.a.bytes, " bytes")
                                             : level.solver.description);
    if (team().comm.size() > 1)
      line += level.team.comm.size() > 1
                  ? text(" here, on ", level.ranks, level.ranks == 1 ? " rank" : " ranks")
                  : ", on rank 0";
    if (!level.smoother) return line;
    return text(line, ", ", level.smoother->description(),
                plan.smooths_before ? "" : ", only after the correction",
                plan.visits > 1 ? ", visited twice" : "", ", ", plan.coarsening, " coarsening at ",
                plan.threshold, level.transfer ? level.transfer->description() : level.solver.description);
  }

  Source source_;
  bool sorts_;  // the renumbered rows
  std::optional<Ordering> ordering_;
  const char* numbering_ = "";
  Buffer<T> ordered_;  // b and x in that numbering
  Setup<T, Space> setup_;
  std::vector<Level<T, Space>> transposed_;
  std::vector<Level<T, Space>> of_blocks_;
  std::optional<BlockPassage<T, Space>> passage_;
};

}  // namespace conjure::detail
