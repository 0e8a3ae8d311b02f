// The levels, and the V-cycle through them. It smooths with the same polynomial before and after, so it is a
// fixed symmetric operator.
#pragma once

#include <iomanip>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conjure/precond/amg/level.hpp"
#include "conjure/precond/built_in.hpp"

namespace conjure::detail {

template <class T, class Space>
class Hierarchy final : public BuiltIn<T, Space> {
  using Level = detail::Level<T, Space>;
  using BuiltIn<T, Space>::matrix, BuiltIn<T, Space>::team;

 public:
  Hierarchy(const AnyMatrix<T, Space>& a, const Modes<T>& modes, bool reuse)
      : BuiltIn<T, Space>(a), modes_(modes), reuse_(reuse) {}

  const char* name() const override { return "amg"; }
  std::optional<int> passes() const override { return 32; }

  void apply(View<const T> r, View<T> z, Gate gate) override {
    if (!whole_) fail("multigrid's last update failed: update it again");
    cycle(0, r.data(), z.data(), gate);
    fixed_.solve(team().space, r.data(), z.data());
  }

  /// Aggregates that were chosen for other values may not suit these, which shows in the iterations. Coarse
  /// levels that are reused whole wear out sooner, so they get less slack.
  void note_result(const Result& result) override {
    if (!first_iterations_ && result.iterations > 0) first_iterations_ = result.iterations;
    const Index most = (reuse_ ? 3 : 6) * first_iterations_.value_or(0) / 2 + 1;
    const bool broke = result.reason == Reason::diverged_indefinite_pc ||
                       result.reason == Reason::diverged_nanorinf || result.reason == Reason::diverged_dtol;
    outgrown_ = outgrown_ || broke || result.iterations > most;
  }

  CONJURE_COLD std::string description() const override {
    if (!whole_) return "amg, whose last update failed";
    std::string lines;
    double all_entries = 0;
    int number = 0;
    for (const auto& level : levels_) {
      const int ranks = level->team().comm.size();
      if (level->role() == Role::collects) continue;
      const bool is_finest = level == levels_.front() && level->role() != Role::inverts;
      all_entries += static_cast<double>(level->entries());
      lines += text("\n    level ", number++, ": ", level->team().global_rows, " rows, ", level->entries(),
                    " entries, ", is_finest ? matrix().model().format() : level->format(), ", ",
                    is_finest ? matrix().cost().bytes : level->bytes(), " bytes");
      if (team().comm.size() > 1) lines += ranks > 1 ? text(" here, on ", ranks, " ranks") : ", on rank 0";
      if (level->transfer() && !level->transfer()->smoothed()) lines += ", plain aggregation";
      if (level->role() == Role::smooths) lines += "; coarsening stalls here, so it ends with a smoother";
    }
    const auto entries = static_cast<double>(levels_.front()->entries());
    return text("amg, smoothed aggregation, ", number, number == 1 ? " level" : " levels",
                ", operator complexity ", std::setprecision(3), entries > 0 ? all_entries / entries : 1, ", ",
                last_update_, lines);
  }

 private:
  /// A small matrix reaches rank 0 as it is, one level down.
  bool has_callers_matrix(const Level& level) const {
    return &level == levels_.front().get() ||
           (levels_.front()->role() == Role::collects && &level == levels_[1].get());
  }

  FixedRows<T> fixed_of(const Level& level) const {
    return &level == levels_.front().get() ? fixed_ : FixedRows<T>();
  }

  /// If it fails, the next call starts afresh.
  CONJURE_COLD void build() override {
    const bool whole = std::exchange(whole_, false);
    team().comm.agree([&] {
      const Timed timed(team().space, {"MGSetUp"});
      const double before = fixed_.fingerprint();
      fixed_ = FixedRows<T>(matrix());
      if (!whole || outgrown_ || fixed_.fingerprint() != before) return coarsen();
      return reuse_ ? follow_finest() : recompute();
    });
    whole_ = true;
  }

  CONJURE_COLD void coarsen() {
    levels_.clear();
    first_iterations_.reset();
    outgrown_ = false;
    last_update_ = "newly built";
    levels_.push_back(std::make_unique<Level>(
        team(), Numbering{team().first_row, team().rows, matrix().entries()->ghosts()},
        matrix().relaxation()));
    CsrData<T> a = matrix().entries()->rows();
    Buffer<T> rounding(team().space, a.rows);
    for (Modes<T> modes = modes_;;) {
      Level& level = *levels_.back();
      if (levels_.size() == 2 && levels_.front()->polynomial().degree == 1) level.smooth_lightly();
      level.take(a, rounding, has_callers_matrix(level), fixed_of(level));
      level.coarsen(std::move(a), modes, fixed_of(level));
      if (!level.transfer()) return;
      a = level.transfer()->coarse();
      rounding = level.transfer()->coarse_rounding(rounding);
      levels_.push_back(
          std::make_unique<Level>(level.next_team(), level.transfer()->coarse_columns(), nullptr));
    }
  }

  CONJURE_COLD void recompute() {
    last_update_ = "numbers recomputed";
    CsrData<T> a = matrix().entries()->rows();
    Buffer<T> rounding(team().space, a.rows);
    for (const auto& level : levels_) {
      level->take(a, rounding, has_callers_matrix(*level), fixed_of(*level));
      if (!level->transfer()) return;
      level->compute(std::move(a));
      a = level->transfer()->coarse();
      rounding = level->transfer()->coarse_rounding(rounding);
    }
  }

  /// With a smoother that suits the new matrix, the cycle stays definite whatever the coarse levels hold.
  CONJURE_COLD void follow_finest() {
    last_update_ = "coarse levels kept";
    Level& level = *levels_.front();
    if (level.role() == Role::collects || level.role() == Role::inverts) return recompute();
    matrix().model().diagonal(level.smoother().inverse().data());
    team().space.for_each(team().rows, Invert<T>{level.smoother().inverse().data()});
    fixed_.clear(team().space, level.smoother().inverse().data());
    level.smoother().estimate();
  }

  /// What the cycle moves and computes on this rank, on one level.
  Operation cost(std::size_t depth, const char* name, Index products, Index vectors, Index transfers) const {
    const Level& level = *levels_[depth];
    const Index matrix_bytes =
        depth == 0 && level.role() != Role::inverts ? matrix().cost().bytes : level.bytes();
    Operation all{name, products * matrix_bytes + vectors * level.team().rows * Index{sizeof(T)},
                  2 * products * level.own_entries()};
    if (level.transfer()) {
      all.bytes += transfers * level.transfer()->bytes();
      all.flops += 2 * transfers * level.transfer()->entries();
    }
    return all;
  }

  /// The same for all levels from this one.
  Operation cost_from(std::size_t depth) const {
    Operation all{"MGCoarse"};
    for (; depth < levels_.size(); ++depth) {
      const Role role = levels_[depth]->role();
      const Index degree = levels_[depth]->polynomial().degree;
      const Index products = role == Role::coarsens ? 2 * degree : role == Role::smooths ? degree - 1 : 0;
      const Operation own = cost(depth, "", role == Role::inverts ? 1 : products, 5 * products + 2, 2);
      all.bytes += own.bytes;
      all.flops += own.flops;
    }
    return all;
  }

  void cycle(std::size_t depth, const T* b, T* x, Gate gate) const {  // NOLINT(misc-no-recursion)
    const Level& level = *levels_[depth];
    // The profile has lines for the finest level, and one for the rest, whose kernels are too short to time.
    std::optional<Timed> timed;
    const bool splits = depth == 0 && team().space.ledger().recorder() != nullptr;
    const auto name = [&](const char* line, Index products, Index vectors, Index transfers) {
      if (splits)
        timed.emplace(team().space, line != nullptr ? cost(0, line, products, vectors, transfers)
                                                    : cost_from(level.role() == Role::coarsens ? 1 : 0));
    };
    const auto descend = [&](const T* residual, T keep) {  // NOLINT(misc-no-recursion)
      const Level& next = *levels_[depth + 1];
      if (keep != 0) name("MGRestrict", 0, 1, 1);
      level.transfer()->restrict_to(next.b(), residual, gate);
      if (keep != 0) name(nullptr, 0, 0, 0);
      cycle(depth + 1, next.b(), next.x(), gate);
      if (keep != 0) name("MGInterp", 0, 2, 1);
      level.transfer()->prolong(next.x(), x, keep, gate);
    };

    const Smoother<T, Space>& smoother = level.smoother();
    const Polynomial p = level.polynomial();
    T* other = smoother.spare();
    if (level.role() != Role::coarsens) name(nullptr, 0, 0, 0);
    if (level.role() == Role::inverts) return level.invert(b, x, gate);
    if (level.role() == Role::smooths) return smoother.start(p, b, x, other, gate);
    if (level.role() == Role::collects) return descend(b, 0);
    if (p.degree % 2 == 1) std::swap(x, other);
    name("MGSmoothResid", p.degree, 2 + 4 * Index{p.degree}, 0);
    smoother.start(p, b, x, other, gate);
    smoother.relax({x, other, gate, b});
    descend(other, 1);
    name("MGSmooth", p.degree, 5 * Index{p.degree} - 1, 0);
    smoother.improve(p, b, x, other, gate);
  }

  Modes<T> modes_;
  bool reuse_;
  FixedRows<T> fixed_;  // which the cycle leaves out
  std::vector<std::unique_ptr<Level>> levels_;
  bool whole_ = false;
  const char* last_update_ = "";
  std::optional<Index> first_iterations_;  // since the levels were built
  bool outgrown_ = false;
};

}  // namespace conjure::detail
