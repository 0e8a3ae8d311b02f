// The preconditioner around the levels. It decides what new values rebuild, and in which precision.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conjure/precond/multigrid/drift.hpp"
#include "conjure/precond/amg/levels.hpp"
#include "conjure/precond/registry/built_in.hpp"
#include "conjure/solver/system/asymmetry.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure::detail {

/// What a `Solver` may choose beyond `AmgOptions`.
template <class T, class Space>
struct LevelChoices {
  /// Tries levels in single precision. Only a program that may do so compiles them.
  std::unique_ptr<Levels<T>> (*make_single)(const LevelsInput<T, Space>&) = nullptr;
  const char* why_double = nullptr;
  Scheme scheme{};
  std::optional<Renewal> renewal{};
};

struct OneInEachNode {
  Index rows;
  Index block_size;
  CONJURE_HD int operator()(Index k) const { return k % rows % block_size == k / rows ? 1 : 0; }
};

template <class T, class Space>
class Multigrid final : public BuiltIn<T, Space> {
  using BuiltIn<T, Space>::matrix, BuiltIn<T, Space>::team;

 public:
  Multigrid(const AnyMatrix<T, Space>& a, const Modes<T>& modes, bool reuse, LevelChoices<T, Space> choices)
      : BuiltIn<T, Space>(a),
        modes_(modes),
        choices_(choices),
        plan_(choices.renewal.value_or(reuse ? Renewal::keep : Renewal::recompute),
              Space::lanes == warp_lanes) {}

  const char* name() const override { return "amg"; }
  std::optional<int> passes() const override { return 32; }

  void apply(View<const T> r, View<T> z, Gate gate) override {
    if (!whole_) fail("multigrid's last update failed: update it again");
    levels_->apply(r.data(), z.data(), gate);
    fixed_.solve(team().space, r.data(), z.data());
  }

  void note_result(const Result& result, double digits) override { plan_.note(result, digits); }
  bool is_stale() const override { return plan_.is_stale(); }

  void distrust() override {
    plan_.distrust();
    this->fall_behind();
  }

  CONJURE_COLD std::string description() const override {
    if (!whole_) return "amg, whose last update failed";
    const std::string precision =
        why_double_ != nullptr ? text("\n    in double precision, since ", why_double_) : "";
    const char* transfers = !scheme_.nonsymmetric() ? ""
                            : choices_.scheme.nonsymmetric()
                                ? "\n    for a nonsymmetric matrix, since -pc_amg_transfers says so"
                                : "\n    for a nonsymmetric matrix, since a probe found it so";
    const bool by_blocks = scheme_.nonsymmetric() && modes_.constant && modes_.block_size > 1;
    return text(by_blocks ? "amg, aggregation of blocks, " : "amg, smoothed aggregation, ",
                levels_->description(text(last_update_, transfers, precision)));
  }

 private:
  /// If it fails, the next call starts afresh.
  CONJURE_COLD void build() override {
    const bool whole = std::exchange(whole_, false);
    team().comm.agree([&] {
      const Timed timed(team().space, {"MGSetUp"});
      const auto arena = open_arena(team().space);
      const double before = fixed_.fingerprint();
      fixed_ = FixedRows<T>(matrix());
      const Scheme was = std::exchange(scheme_, choose_scheme());
      const Drift drift = plan_.needs_drift() ? watch_.measure(matrix()) : Drift{};
      const bool alike = whole && fixed_.fingerprint() == before && scheme_ == was;
      Renewal way = alike ? plan_.choose(drift) : Renewal::rebuild;
      if (way == Renewal::keep && !levels_->follow()) way = Renewal::recompute;
      plan_.did(way);
      watch_.did(way);
      last_update_ = way == Renewal::keep      ? "coarse levels kept"
                     : way == Renewal::rebuild ? "newly built"
                                               : "numbers recomputed";
      if (way == Renewal::rebuild) why_double_ = choices_.why_double;
      if (way != Renewal::keep)
        make_levels(way == Renewal::rebuild ? std::vector<Aggregates>() : levels_->aggregates());
    });
    whole_ = true;
  }

  /// With several unknowns a node, plain aggregates only pay where the matrix is far from symmetric.
  CONJURE_COLD Scheme choose_scheme() const {
    Scheme scheme = choices_.scheme;
    if (scheme.transfers == Transfers::automatic) {
      const double slight = modes_.block_size == 1 && modes_.constant ? 0 : 0.01;
      scheme.transfers =
          is_nearly_symmetric(matrix(), fixed_, slight) ? Transfers::symmetric : Transfers::nonsymmetric;
    }
    if (scheme.smoothing == Smoothing::automatic) {
      scheme.smoothing = !scheme.nonsymmetric()  ? Smoothing::chebyshev
                         : modes_.block_size > 1 ? Smoothing::sor
                                                 : Smoothing::jacobi;
    }
    return scheme;
  }

  CONJURE_COLD void make_levels(const std::vector<Aggregates>& kept) {
    levels_.reset();
    Modes<T> modes = modes_;
    if (modes.constant && modes.block_size > 1 && !scheme_.nonsymmetric()) {
      modes.constant = false;
      modes.values =
          tabulate<T>(team().space, modes.count * team().rows, OneInEachNode{team().rows, modes.count});
    }
    const LevelsInput<T, Space> input{matrix(), fixed_, modes, kept, scheme_};
    if (choices_.make_single != nullptr && why_double_ == nullptr) {
      levels_ = choices_.make_single(input);
      why_double_ = levels_->objection();
      if (why_double_ == nullptr) return;
      levels_.reset();
    }
    levels_ = std::make_unique<ExactLevels<T, Space>>(input);
  }

  Modes<T> modes_;
  LevelChoices<T, Space> choices_;
  RenewalPlan plan_;
  DriftWatch<T> watch_;
  Scheme scheme_;
  FixedRows<T> fixed_;  // which the cycle leaves out
  std::unique_ptr<Levels<T>> levels_;
  bool whole_ = false;
  const char* last_update_ = "";
  const char* why_double_ = nullptr;
};

}  // namespace conjure::detail
