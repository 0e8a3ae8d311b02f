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
        plan_(options.update, Space::is_gpu) {}

  const char* name() const override { return "amg"; }
  std::optional<int> passes() const override { return 32; }

  void apply(View<const T> r, View<T> z, Gate gate) override {
    if (!whole_) fail("multigrid's last update failed: update it again");
    levels_->apply(r.data(), z.data(), gate);
    fixed_.solve(team().space, r.data(), z.data());
  }

  void note_result(const Result& result, double digits) override { plan_.note(result, digits); }
  bool is_stale() const override { return plan_.is_stale(); }

  double trial_pace() const override {
    return whole_ && options_.light == AmgLight::automatic && levels_->light() != policy::Light::none
               ? policy::trial_pace
               : 0;
  }

  std::optional<SinglePreconditioner> in_single() const override {
    std::optional<SinglePreconditioner> single = whole_ ? levels_->in_single() : std::nullopt;
    if (single) single->fixed_rows = fixed_.fingerprint();
    return single;
  }

  void distrust() override {
    light_was_slow_ = light_was_slow_ || !plan_.is_stale();
    plan_.distrust();
    this->fall_behind();
  }

  CONJURE_COLD std::string description() const override {
    if (!whole_) return "amg, whose last update failed";
    const char* update = plan_.last() == AmgUpdate::keep      ? "coarse levels kept"
                         : plan_.last() == AmgUpdate::rebuild ? "newly built"
                                                              : "numbers recomputed";
    const char* why =
        options_.transfers == AmgTransfers::automatic ? "a probe found it so" : "-pc_amg_transfers says so";
    const bool by_blocks = policy::interpolates_constants(facts_) && facts_.block_size > 1;
    const char* rows = by_blocks ? "aggregation of blocks" : "smoothed aggregation";
    const char* light = levels_->light() == policy::Light::boxes ? "boxes" : "plain aggregates";
    return text("amg, ",
                levels_->light() == policy::Light::none ? rows
                : is_all_light()                        ? light
                                                        : text(light, " over ", rows),
                ", ",
                levels_->description(text(
                    update, facts_.nonsymmetric ? text("\n    for a nonsymmetric matrix, since ", why) : "",
                    why_double_ != nullptr ? text("\n    in double precision, since ", why_double_) : "",
                    light_was_slow_ ? "\n    without light levels, since they converged slowly" : "")));
  }

 private:
  bool is_all_light() const { return levels_->kept().empty(); }

  /// If it fails, the next call starts afresh.
  CONJURE_COLD void build() override {
    const bool whole = std::exchange(whole_, false);
    const Timed timed(team().space, {"MGSetUp"});
    const auto arena = open_arena(team().space);
    const double fixed_before = std::exchange(fixed_, fixed_rows_of(matrix())).fingerprint();
    const policy::MatrixFacts before = std::exchange(facts_, find_facts());
    // Levels that are all light are built anew for the cost of an iteration or two.
    const bool may_reuse = whole && !is_all_light() && fixed_.fingerprint() == fixed_before &&
                           facts_.nonsymmetric == before.nonsymmetric;
    const auto measure = [&] { return plan_.needs_drift() ? watch_.measure(matrix()) : policy::Drift{}; };
    AmgUpdate way = may_reuse ? plan_.choose(measure()) : AmgUpdate::rebuild;
    if (way == AmgUpdate::keep && !levels_->update_finest()) way = AmgUpdate::recompute;
    plan_.did(way);
    if (!may_reuse) watch_ = {};
    if (may_reuse) watch_.did(way);
    if (way != AmgUpdate::keep) make_levels(way == AmgUpdate::recompute);
    if (!may_reuse && !is_all_light()) {
      measure();
      watch_.did(way);
    }
    team().comm.agree([] {});
    whole_ = true;
  }

  CONJURE_COLD policy::MatrixFacts find_facts() const {
    const std::optional<bool> known = policy::is_known_nonsymmetric(options_, method_);
    const double slight = policy::slight_asymmetry(modes_.block_size, !modes_.constant);
    const policy::MatrixFacts facts{modes_.block_size, !modes_.constant,
                                    known ? *known : !is_nearly_symmetric(matrix(), slight),
                                    fixed_.outweighed()};
    if (options_.coarsening == "auto") return facts;
    Coarsenings::visit(options_.coarsening, [&]<class Row>(Row) {
      if (Row::suits(facts, facts.block_size)) return;
      fail("-pc_amg_coarsening ", Row::kind.name, " cannot take a ",
           facts.nonsymmetric ? "nonsymmetric" : "symmetric", " matrix with the block size ",
           facts.block_size, facts.has_near_null_space ? " and" : " and no", " near-null vectors");
    });
    return facts;
  }

  CONJURE_COLD void make_levels(bool recomputes) {
    Recipe recipe{options_, facts_, policy::rounding_of_entry<T>};
    if (recomputes) recipe.kept = levels_->kept();
    recipe.tries_light =
        !light_was_slow_ && policy::tries_light(options_, facts_, method_, team().global_rows);
    recipe.digits = method_ ? method_->digits : 0;
    levels_.reset();
    Modes<T> modes = modes_;
    if (modes.constant && !policy::interpolates_constants(facts_)) {
      modes.constant = false;
      modes.values =
          tabulate<T>(team().space, modes.count * team().rows, OneInEachNode{team().rows, modes.count});
    }
    if constexpr (std::same_as<T, double>) {
      if (!recomputes)
        why_double_ = policy::why_double(options_, method_, team().global_rows, is_distributed(team()));
      if (why_double_ == nullptr) {
        levels_ = MixedPrecision<Space>::attempt(matrix(), fixed_, modes, recipe, why_double_);
        if (levels_) return;
      }
    }
    TopLevels<T, Space> top;
    if constexpr (std::same_as<T, float>) top = light_levels<T, Space>({matrix(), fixed_, 1, false}, recipe);
    levels_ = std::make_unique<Hierarchy<T, Space>>([this] { return exact_input(); }, modes, recipe,
                                                    std::move(top));
  }

  CONJURE_COLD LevelInput<T, Space> exact_input() const {
    const AnyMatrix<T, Space>& a = matrix();
    LevelInput<T, Space> input = callers_level(a, a.entries()->rows(), fixed_.rows());
    input.rows_again = [&a] { return a.entries()->rows(); };
    input.in_format = [&a](const CsrData<T>& rows) {
      return Relaxer<T>{a.relaxation(), a.cost().bytes, rows.entries(), a.model().format()};
    };
    return input;
  }

  Modes<T> modes_;
  AmgSettings options_;
  std::optional<MethodFacts> method_;
  ReusePlan plan_;
  DriftWatch<T> watch_;
  policy::MatrixFacts facts_{};
  FixedRows<T> fixed_;  // which the cycle leaves out
  std::unique_ptr<Levels<T>> levels_;
  bool whole_ = false;
  bool light_was_slow_ = false;
  const char* why_double_ = nullptr;
};

}  // namespace conjure::detail
