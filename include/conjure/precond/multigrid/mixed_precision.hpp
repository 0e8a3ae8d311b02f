// Levels in single precision under a solve in double.
//
// Rounding a matrix's entries by δ changes the energy of its smoothest error by about δκ, where κ is the
// condition number. For the constant vector, the levels carry their row sums apart and make each diagonal
// keep them, which leaves δ√κ; that is also what the cycle's own rounding costs. The set-up sees κ as it
// goes, in the diagonal entries and pivots of the coarse levels.
#pragma once

#include <memory>

#include "conjure/matrix/analysis/fixed_rows.hpp"
#include "conjure/precond/multigrid/hierarchy.hpp"
#include "conjure/precond/multigrid/light.hpp"
#include "conjure/precond/smoothers/single_passage.hpp"

namespace conjure::detail {

template <class Space>
class MixedPrecision final : public Levels<double> {
 public:
  /// Collective, inside `agree`. It borrows the matrix and the fixed rows. If single precision will not do,
  /// it returns null and says why.
  CONJURE_COLD static std::unique_ptr<Levels<double>> attempt(const AnyMatrix<double, Space>& a,
                                                              const FixedRows<double>& fixed,
                                                              const Modes<double>& modes, Recipe recipe,
                                                              const char*& objection) {
    recipe.limits = policy::limits_of_single(recipe.options, recipe.matrix);
    const ToSingle round{unit_scale(fixed.largest_row())};
    TopLevels<float, Space> top = light_levels<double, Space>({a, fixed, round.scale, true}, recipe);
    std::unique_ptr<MixedPrecision> made(new MixedPrecision(a, fixed, round, modes, recipe, std::move(top)));
    objection = made->objection();
    if (objection != nullptr) return nullptr;
    made->passage_.emplace(a.team(), fixed);
    return made;
  }

  CONJURE_COLD void transpose() override { hierarchy_.transpose(); }

  CONJURE_COLD bool widen() override {
    if (!hierarchy_.widen_levels()) return false;
    passage_->widen();
    return true;
  }

  void apply(const double* r, double* z, Gate gate, bool transposed) const override {
    passage_->apply(r, z, gate, round_.scale, !transposed && hierarchy_.takes_output(), "MGRound",
                    [&](const float* b, float* x, ScaledOutput output) {
                      hierarchy_.apply(b, x, gate, transposed, output);
                    });
  }

  void apply(const Columns<double>& columns) const override {
    passage_->apply(columns, hierarchy_.place_of(), round_.scale,
                    [&](const float* b, float* x, int width) { hierarchy_.apply_to_block(b, x, width); });
  }

  /// The matrix is scaled back to the size that the coarse levels were made for.
  CONJURE_COLD bool update_finest(double growth) override {
    round_.scale = first_scale_ * std::exp2(-growth);
    return fixed_.largest_row() * round_.scale <= policy::most_growth_in_single &&
           hierarchy_.update_finest(0) && objection() == nullptr;
  }

  std::vector<KeptLevel> kept() const override { return hierarchy_.kept(); }
  policy::Light light() const override { return hierarchy_.light(); }

  std::optional<SinglePreconditioner> in_single() const override {
    if (!policy::iterates_in_single(hierarchy_.setup().matrix())) return std::nullopt;
    return {{[this](const float* r, float* z, Gate gate) { hierarchy_.apply_in_order(r, z, gate); },
             round_.scale, hierarchy_.ordering()}};
  }

  std::string description(const std::string& more) const override {
    return hierarchy_.description(more + "\n    in single precision");
  }

 private:
  const Space& space() const { return matrix_.team().space; }

  CONJURE_COLD MixedPrecision(const AnyMatrix<double, Space>& a, const FixedRows<double>& fixed,
                              ToSingle round, const Modes<double>& modes, const Recipe& recipe,
                              TopLevels<float, Space> top)
      : matrix_(a),
        fixed_(fixed),
        first_scale_(round.scale),
        round_(round),
        hierarchy_({[this, sums = modes.constant] { return rounded_input(sums); },
                    [this](bool enlarges) { return relaxable<float>(matrix_, fixed_, round_, enlarges); }},
                   {modes.block_size, modes.count, modes.constant, rounded(space(), orthogonal(modes), {1})},
                   recipe, std::move(top)) {}

  const char* objection() const {
    const AnyComm& comm = matrix_.team().comm;
    if (comm.any(hierarchy_.setup().is_out_of_range())) return "the rows' sizes span too many orders";
    return comm.any(hierarchy_.setup().is_near_singular())
               ? "the matrix is too near to singular, or indefinite"
               : nullptr;
  }

  /// The same space of vectors. Rotations about a far origin would otherwise round to translations.
  CONJURE_COLD Buffer<double> orthogonal(const Modes<double>& modes) const {
    const Team<Space>& team = matrix_.team();
    const Buffer<double> all = copy_of(space(), modes.values.data(), modes.values.size());
    for (Index c = 0; !modes.constant && c < modes.count; ++c) {
      double* mode = all.data() + c * team.rows;
      const double before = norm(team, mode);
      for (Index k = 0; k < c; ++k) {
        const double* other = all.data() + k * team.rows;
        team.run(ScaledDifference<double>{mode, 1, mode, other, compare(team, mode, other).dot});
      }
      const double rest = norm(team, mode);
      team.run(ScaledDifference<double>{mode, rest > 1e-11 * before ? 1 / rest : 0, mode});
    }
    return all;
  }

  CONJURE_COLD LevelInput<float, Space> rounded_input(bool follows_sums) const {
    const Entries<double>* entries = matrix_.entries();
    const RoundedRows a = entries->rounded_rows(round_);
    LevelInput<float, Space> input = callers_level(matrix_, a.rows, fixed_.rows());
    input.follows_sums = follows_sums;
    if (follows_sums) input.row_sums = a.sums;
    input.rows_again = [entries, round = round_] { return entries->rounded_rows(round).rows; };
    input.in_format = [this, entries, round = round_](const CsrData<float>& rows) {
      return with_transpose(entries->rounded_format(round, [&] { return rows; }), matrix_, round);
    };
    return input;
  }

  const AnyMatrix<double, Space>& matrix_;
  const FixedRows<double>& fixed_;
  double first_scale_;
  ToSingle round_;
  Hierarchy<float, Space> hierarchy_;
  std::optional<SinglePassage<Space>> passage_;
};

}  // namespace conjure::detail
