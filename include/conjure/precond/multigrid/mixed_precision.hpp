// Levels in single precision under a solve in double. The matrix and each residual are scaled by powers of
// two.
//
// Rounding a matrix's entries by δ changes the energy of its smoothest error by about δκ, where κ is the
// condition number. For the constant vector, the levels carry their row sums apart and make each diagonal
// keep them, which leaves δ√κ; that is also what the cycle's own rounding costs. The set-up sees κ as it
// goes, in the diagonal entries and pivots of the coarse levels.
#pragma once

#include <cmath>
#include <memory>
#include <optional>

#include "conjure/precond/amg/levels.hpp"

namespace conjure::detail {

/// The factors by which a residual enters the levels, and the result leaves them.
struct Entrance {
  double scale;
  double back;
  bool again;  // the scale is not 1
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

  CONJURE_HD Sums<1> write(Index i, double own) const {
    b[i] = static_cast<float>(own);
    return term(fabs(own));
  }

  CONJURE_HD void step(Entrance& entrance, const Sums<1>& totals) const {
    const double size = totals[0];
    entrance.again = is_finite(size) && size > 0 && (size < 1e-14 || size > 1e6);
    entrance.scale = entrance.again ? ldexp(1.0, -greater(ilogb(size), -1020)) : 1;
    entrance.back = matrix_scale / entrance.scale;
  }
};

struct EnterScaled : Enter {
  static constexpr int sums = 0;
  double scale = 1;

  CONJURE_HD bool begin(const Entrance& entrance) {
    scale = entrance.scale;
    return (gate == nullptr || *gate) && entrance.again;
  }

  CONJURE_HD Sums<0> write(Index i, double own) const {
    b[i] = static_cast<float>(scale * own);
    return {};
  }
};

struct Leave {
  static constexpr int sums = 0;
  const float* x;
  ScaledOutput output;
  Gate gate;

  CONJURE_HD float read(Index i) const { return x[i]; }

  CONJURE_HD Sums<0> write(Index i, float own) const {
    output.out[i] = *output.factor * own;
    return {};
  }
};

template <class Space>
class SingleLevels final : public Levels<double> {
 public:
  CONJURE_COLD SingleLevels(const LevelsInput<double, Space>& input, bool forced)
      : matrix_(input.matrix),
        fixed_(input.fixed),
        round_{unit_scale(fixed_.largest_row())},
        hierarchy_(matrix_.team(), finest(input.modes), input.kept, input.scheme,
                   limits(input.modes, forced)),
        b_(filled<float>(space(), matrix_.team().rows, 0)),
        x_(filled<float>(space(), b_.size(), 0)),
        entrance_(filled<Entrance>(space(), 1, 0)),
        is_fixed_(filled<std::uint8_t>(space(), fixed_.empty() ? 0 : b_.size(), 0)) {
    set_rows<std::uint8_t>(space(), fixed_.rows(), is_fixed_.data(), 1);
  }

  const char* objection() const override {
    const AnyComm& comm = matrix_.team().comm;
    if (comm.any(hierarchy_.out_of_range())) return "the rows' sizes span too many orders";
    return comm.any(hierarchy_.too_doubtful()) ? "the matrix is too near to singular, or indefinite"
                                               : nullptr;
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
    run_plain(space(), rows, Leave{x_.data(), output, gate});
  }

  /// The scale stays that of the coarse levels.
  CONJURE_COLD bool follow() override {
    if (!hierarchy_.has_finest_smoother() || fixed_.largest_row() * round_.scale > 1e6) return false;
    hierarchy_.follow(finest({}));
    return objection() == nullptr;
  }

  std::vector<Aggregates> aggregates() const override { return hierarchy_.aggregates(); }

  std::string description(const std::string& more) const override {
    return hierarchy_.description(more + "\n    in single precision");
  }

 private:
  const Space& space() const { return matrix_.team().space; }

  /// With these, the correction to a residual that has entered stays within range.
  static Limits limits(const Modes<double>& modes, bool forced) {
    const double most_condition = modes.constant ? 1e10 : 1e7;
    return {forced ? unbounded : most_condition * rounding_of_entry<double>, 1e18, forced ? unbounded : 1e3};
  }

  /// The same space of vectors. Rotations about a far origin would otherwise round to translations.
  CONJURE_COLD Buffer<double> orthogonal(const Modes<double>& modes) const {
    const Team<Space>& team = matrix_.team();
    const Buffer<double> all = copy_of(space(), modes.values.data(), modes.values.size());
    for (Index c = 0; !modes.constant && c < modes.count; ++c) {
      double* own = all.data() + c * team.rows;
      const double before = norm(team, own);
      for (Index k = 0; k < c; ++k) {
        const double* other = all.data() + k * team.rows;
        team.run(Subtract<double>{own, other, compare(team, own, other).dot});
      }
      const double rest = norm(team, own);
      team.run(ScaledDifference<double>{own, rest > 1e-11 * before ? 1 / rest : 0, own});
    }
    return all;
  }

  CONJURE_COLD Finest<float> finest(const Modes<double>& modes) const {
    const RoundedMatrix a = matrix_.entries()->rounded(round_);
    return {
        {a.rows,
         {matrix_.team().first_row, a.rows.rows, matrix_.entries()->ghosts()},
         {modes.block_size, modes.count, modes.constant, rounded(space(), orthogonal(modes), {1})},
         {},
         modes.constant ? a.row_sums : Buffer<float>(),
         modes.constant},
        {rounding_of_entry<double>, true, fixed_.rows(), a.relax, a.bytes, matrix_.model().format(), true},
        [this] { return matrix_.entries()->rounded(round_).rows; },
        fixed_.outweighed()};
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

/// `Forced` ones only object to a range that they cannot hold.
template <class Space, bool Forced>
std::unique_ptr<Levels<double>> make_single_levels(const LevelsInput<double, Space>& input) {
  return std::make_unique<SingleLevels<Space>>(input, Forced);
}

}  // namespace conjure::detail
