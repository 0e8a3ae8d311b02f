// The preconditioner around the levels. It gathers the matrix's facts, and carries out what new values
// rebuild, and in which precision.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "conjure/matrix/analysis/analysis.hpp"
#include "conjure/precond/multigrid/drift.hpp"
#include "conjure/precond/multigrid/mixed_precision.hpp"
#include "conjure/precond/multigrid/reuse.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure::detail {

struct OneInEachNode {
  Index rows;
  Index block_size;
  CONJURE_HD int operator()(Index k) const { return k % rows % block_size == k / rows ? 1 : 0; }
};

/// What multigrid has learnt in a run.
struct MultigridMemory {
  ReusePlan plan;
  DriftWatch watch{};
  std::vector<KeptLevel> kept{};  // empty if nothing can be reused
  policy::MatrixFacts facts{};
  double fixed_rows = 0;  // their fingerprint
  bool light_was_slow = false;
  const char* single_was_refused = nullptr;  // why
};

template <class T, class Space>
class Multigrid final : public BuiltIn<T, Space> {
  using BuiltIn<T, Space>::matrix, BuiltIn<T, Space>::team;

 public:
  /// The method is the one that it serves, if that is known.
  Multigrid(const AnyMatrix<T, Space>& a, const Modes<T>& modes, const AmgSettings& options,
            std::optional<MethodFacts> method)
      : BuiltIn<T, Space>(a),
        modes_(modes),
        options_(options),
        method_(method),
        memory_{{options.update, Space::is_gpu}} {}

  /// Only a solve that can build the levels anew may find them stale.
  bool may_move() const override {
    return this->is_whole() && memory_.plan.needs_drift() && method_ && method_->is_watched;
  }

  const char* name() const override { return "amg"; }
  std::optional<int> passes() const override {
    return options_.coarse_type == AmgCoarse::lu ? std::nullopt : std::optional(32);
  }

  void solve(const T* r, T* z, Gate gate) const override {
    levels_->apply(r, z, gate, false);
    fixed_.solve(team().space, r, z);
  }

  void solve_transposed(const T* r, T* z, Gate gate) const override {
    levels_->apply(r, z, gate, true);
    fixed_.solve(team().space, r, z);
  }

  CONJURE_COLD bool prepare_columns() override {
    const BookedAs booked(team().space.ledger(), Purpose::preconditioner);
    bool able = false;
    team().comm.agree([&] { able = levels_->widen(); });
    return able;
  }

  void apply_columns(const Columns<T>& columns) override {
    levels_->apply(columns);
    for (int c = 0; c < columns.count; ++c) fixed_.solve(team().space, columns.in[c], columns.out[c]);
  }

  void note_result(const Result& result, double digits) override { memory_.plan.note(result, digits); }
  bool is_stale() const override { return memory_.plan.is_stale(); }

  double trial_pace() const override {
    return this->is_whole() && options_.light == AmgLight::automatic &&
                   levels_->light() != policy::Light::none
               ? policy::trial_pace
               : 0;
  }

  std::optional<SinglePreconditioner> in_single() const override {
    std::optional<SinglePreconditioner> single = this->is_whole() ? levels_->in_single() : std::nullopt;
    if (single) single->fixed_rows = fixed_.fingerprint();
    return single;
  }

  void distrust() override {
    memory_.light_was_slow = memory_.light_was_slow || !memory_.plan.is_stale();
    memory_.plan.distrust(method_ && method_->digits <= policy::few_digits);
    this->fall_behind();
  }

  CONJURE_COLD std::string describe() const override {
    const char* update = memory_.plan.last() == AmgUpdate::keep      ? "coarse levels kept"
                         : memory_.plan.last() == AmgUpdate::rebuild ? "newly built"
                                                                     : "numbers recomputed";
    const char* why =
        options_.transfers == AmgTransfers::automatic ? "a probe found it so" : "-pc_amg_transfers says so";
    const bool by_blocks = policy::interpolates_constants(memory_.facts) && memory_.facts.block_size > 1;
    const char* rows = by_blocks ? "aggregation of blocks" : "smoothed aggregation";
    const char* light = levels_->light() == policy::Light::boxes ? "boxes" : "plain aggregates";
    return text(
        "amg, ",
        levels_->light() == policy::Light::none ? rows
        : is_all_light()                        ? light
                                                : text(light, " over ", rows),
        ", ",
        levels_->description(text(
            update, memory_.facts.nonsymmetric ? text("\n    for a nonsymmetric matrix, since ", why) : "",
            why_double() != nullptr ? text("\n    in double precision, since ", why_double()) : "",
            memory_.light_was_slow ? "\n    without light levels, since they converged slowly" : "")));
  }

 private:
  bool is_all_light() const { return memory_.kept.empty(); }

  CONJURE_COLD bool build_transpose() override {
    if (!memory_.facts.nonsymmetric && is_nearly_symmetric(matrix())) return false;
    const auto arena = open_arena(team().space);
    levels_->transpose();
    return true;
  }

  /// If it fails, the next call starts afresh.
  CONJURE_COLD void build() override {
    const bool same_pattern = this->is_whole() && !this->has_moved();
    const Timed timed(team().space, {"MGSetUp"});
    const auto arena = open_arena(team().space);
    fixed_ = fixed_rows_of(matrix());
    std::vector<KeptLevel> kept = std::exchange(memory_.kept, {});
    ReusePlan& plan = memory_.plan;
    const auto sample = [&] { return matrix().entries()->sample(); };
    // Levels that are all light are built anew for the cost of an iteration or two.
    AmgUpdate way = AmgUpdate::rebuild;
    const bool may_reuse = !kept.empty() && fixed_.fingerprint() == memory_.fixed_rows;
    const policy::Drift drift =
        may_reuse && plan.needs_drift() ? memory_.watch.measure(sample(), team().comm) : policy::Drift{};
    if (!same_pattern && !(may_reuse && policy::aggregates_hold(drift))) {
      memory_ = {{options_.update, Space::is_gpu}};
    } else if (may_reuse) {
      way = plan.choose(drift, levels_->light() != policy::Light::none);
    }
    // Where the iterations would show a change of kind, kept levels need no probe for it.
    const auto changes_kind = [&] {
      const policy::MatrixFacts before = std::exchange(memory_.facts, find_facts());
      return memory_.facts.nonsymmetric != before.nonsymmetric;
    };
    const bool trusts = way == AmgUpdate::keep && plan.needs_drift();
    if (!trusts && changes_kind()) way = AmgUpdate::rebuild;
    // Halos and the stages of sweeps belong to a pattern.
    const bool may_keep = same_pattern || (!is_distributed(team()) &&
                                           !Recipe{options_, memory_.facts, 0}.smoother().solves_nodes);
    if (way == AmgUpdate::keep && !(may_keep && levels_->update_finest(drift.growth)))
      way = AmgUpdate::recompute;
    plan.did(way);
    if (way == AmgUpdate::rebuild) kept.clear();
    if (way != AmgUpdate::keep) make_levels(std::move(kept));
    if (plan.needs_drift() && !levels_->kept().empty()) memory_.watch.did(way, sample());
    team().comm.agree([] {});
    memory_.kept = levels_->kept();
    memory_.fixed_rows = fixed_.fingerprint();
  }

  CONJURE_COLD policy::MatrixFacts find_facts() const {
    const std::optional<bool> known = policy::is_known_nonsymmetric(options_, method_);
    const double slight = policy::slight_asymmetry(modes_.block_size, !modes_.constant);
    policy::MatrixFacts facts{modes_.block_size, !modes_.constant,
                              known ? *known : !is_nearly_symmetric(matrix(), slight), fixed_.outweighed()};
    facts.discontinuous = !facts.nonsymmetric && facts.block_size == 1 && modes_.constant &&
                          matrix().entries()->sample()->is_discontinuous(team().comm);
    if (options_.coarsening == "auto") return facts;
    Coarsenings::visit(options_.coarsening, [&]<class Row>(Row) {
      if (Row::suits(facts, facts.block_size)) return;
      fail("-pc_amg_coarsening ", Row::kind.name, " cannot take a ",
           facts.nonsymmetric ? "nonsymmetric" : "symmetric", " matrix with the block size ",
           facts.block_size, facts.has_near_null_space ? " and" : " and no", " near-null vectors");
    });
    return facts;
  }

  CONJURE_COLD void make_levels(std::vector<KeptLevel> kept) {
    Recipe recipe{options_, memory_.facts, policy::rounding_of_entry<T>, std::move(kept)};
    recipe.tries_light =
        !memory_.light_was_slow && policy::tries_light(options_, memory_.facts, method_, team().global_rows);
    recipe.digits = method_ ? method_->digits : 0;
    levels_.reset();
    Modes<T> modes = modes_;
    if (modes.constant && !policy::interpolates_constants(memory_.facts)) {
      modes.constant = false;
      modes.values =
          tabulate<T>(team().space, modes.count * team().rows, OneInEachNode{team().rows, modes.count});
    }
    if constexpr (std::same_as<T, double>) {
      if (why_double() == nullptr)
        levels_ = MixedPrecision<Space>::attempt(matrix(), fixed_, modes, recipe, memory_.single_was_refused);
      if (levels_) return;
    }
    TopLevels<T, Space> top;
    if constexpr (std::same_as<T, float>) top = light_levels<T, Space>({matrix(), fixed_, 1, false}, recipe);
    const typename Hierarchy<T, Space>::Source source{
        [this] { return exact_input(); },
        [this](bool enlarges) { return relaxable<T>(matrix(), fixed_, {1}, enlarges); }};
    levels_ = std::make_unique<Hierarchy<T, Space>>(source, modes, recipe, std::move(top));
  }

  /// Null if it is not.
  const char* why_double() const {
    if (std::same_as<T, float>) return nullptr;
    const char* why = policy::why_double(options_, method_, team().global_rows, is_distributed(team()));
    return why != nullptr ? why : memory_.single_was_refused;
  }

  CONJURE_COLD LevelInput<T, Space> exact_input() const {
    const AnyMatrix<T, Space>& a = matrix();
    LevelInput<T, Space> input = callers_level(a, a.entries()->rows(), fixed_.rows());
    input.rows_again = [&a] { return a.entries()->rows(); };
    input.in_format = [&a](const CsrData<T>& /*rows*/) { return relaxer_in<T>(a, {1}); };
    return input;
  }

  Modes<T> modes_;
  AmgSettings options_;
  std::optional<MethodFacts> method_;
  MultigridMemory memory_;
  FixedRows<T> fixed_;  // which the cycle leaves out
  std::unique_ptr<Levels<T>> levels_;
};

}  // namespace conjure::detail
