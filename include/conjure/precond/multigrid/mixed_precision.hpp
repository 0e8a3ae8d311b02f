// Levels in single precision under a solve in double. The matrix and each residual are scaled by powers of
// two.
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

namespace conjure::detail {

/// The factors by which a residual enters the levels, and the result leaves them.
struct Entrance {
  double scale;
  double back;
};

/// Rounds the residual as it is. If its size turns out to be too far from 1, `EnterScaled` does so again.
struct Enter {
  static constexpr int sums = 1;
  const double* r;
  const std::uint8_t* fixed;  // null for none
  float* b;
  double matrix_scale;
  Gate gate;

  CONJURE_HD double read(Index i) const { return fixed == nullptr || fixed[i] == 0 ? r[i] : 0; }

  CONJURE_HD Sums<1> write(Index i, double value) const {
    b[i] = static_cast<float>(value);
    return term(fabs(value));
  }

  CONJURE_HD void step(Entrance& entrance, const Sums<1>& totals) const {
    const double size = totals[0];
    const bool far = is_finite(size) && size > 0 && (size < 1e-14 || size > 1e6);
    entrance.scale = far ? ldexp(1.0, -greater(ilogb(size), -1020)) : 1;
    entrance.back = matrix_scale / entrance.scale;
  }
};

struct EnterScaled : Enter {
  static constexpr int sums = 0;
  double scale = 1;

  CONJURE_HD bool begin(const Entrance& entrance) {
    scale = entrance.scale;
    return (gate == nullptr || *gate) && scale != 1;
  }

  CONJURE_HD Sums<0> write(Index i, double value) const {
    b[i] = static_cast<float>(scale * value);
    return {};
  }
};

struct Leave {
  const float* x;
  const double* factor;
  CONJURE_HD double operator()(Index i) const { return *factor * x[i]; }
};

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
    const Space& space = a.team().space;
    const Index rows = a.team().rows;
    made->b_ = filled<float>(space, rows, 0);
    made->x_ = filled<float>(space, rows, 0);
    made->entrance_ = filled<Entrance>(space, 1, 0);
    made->is_fixed_ = filled<std::uint8_t>(space, fixed.empty() ? 0 : rows, 0);
    set_rows<std::uint8_t>(space, fixed.rows(), made->is_fixed_.data(), 1);
    return made;
  }

  void apply(const double* r, double* z, Gate gate) const override {
    const Elements rows{b_.size()};
    const Operation pass{"MGRound", 12 * b_.size()};
    const Enter enter{r, is_fixed_.data(), b_.data(), round_.scale, gate};
    {
      const Timed timed(space(), pass);
      matrix_.team().run(enter, entrance_.data());
      space().run(rows, EnterScaled{enter}, entrance_.data());
    }
    const ScaledOutput output{z, &entrance_.data()->back};
    if (hierarchy_.takes_output()) return hierarchy_.apply(b_.data(), x_.data(), gate, output);
    hierarchy_.apply(b_.data(), x_.data(), gate);
    const Timed timed(space(), pass);
    run_plain(space(), rows, Tabulate<Leave, double>{{x_.data(), output.factor}, z, gate});
  }

  /// The scale stays that of the coarse levels.
  CONJURE_COLD bool update_finest() override {
    return fixed_.largest_row() * round_.scale <= policy::most_growth_in_single &&
           hierarchy_.update_finest() && objection() == nullptr;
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
        round_(round),
        hierarchy_([this, sums = modes.constant] { return rounded_input(sums); },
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
    input.in_format = [entries, round = round_](const CsrData<float>& rows) {
      return entries->rounded_format(round, rows);
    };
    return input;
  }

  const AnyMatrix<double, Space>& matrix_;
  const FixedRows<double>& fixed_;
  ToSingle round_;
  Hierarchy<float, Space> hierarchy_;
  Buffer<float> b_;
  Buffer<float> x_;
  Buffer<Entrance> entrance_;
  Buffer<std::uint8_t> is_fixed_;
};

}  // namespace conjure::detail
