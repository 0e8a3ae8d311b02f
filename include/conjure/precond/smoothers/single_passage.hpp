// The way of a residual in double precision into a preconditioner in single, and of its result back. Both the
// matrix and each residual are scaled by powers of two.
#pragma once

#include "conjure/matrix/analysis/fixed_rows.hpp"
#include "conjure/matrix/operators/relax.hpp"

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
class SinglePassage {
 public:
  CONJURE_COLD SinglePassage(const Team<Space>& team, const FixedRows<double>& fixed)
      : team_(team),
        b_(filled<float>(team.space, team.rows, 0)),
        x_(filled<float>(team.space, team.rows, 0)),
        entrance_(filled<Entrance>(team.space, 1, 0)),
        is_fixed_(filled<std::uint8_t>(team.space, fixed.empty() ? 0 : team.rows, 0)) {
    set_rows<std::uint8_t>(team.space, fixed.rows(), is_fixed_.data(), 1);
  }

  /// `work(b, x, output)` gets a b that is zero in the fixed rows. Its matrix has been multiplied by `scale`.
  /// If it `takes_output`, its last pass writes z.
  void apply(const double* r, double* z, Gate gate, double scale, bool takes_output, const char* name,
             const auto& work) const {
    const Elements rows{team_.rows};
    const Operation pass{name, 12 * team_.rows};
    const Enter enter{r, is_fixed_.data(), b_.data(), scale, gate};
    {
      const Timed timed(team_.space, pass);
      team_.run(enter, entrance_.data());
      team_.space.run(rows, EnterScaled{enter}, entrance_.data());
    }
    const ScaledOutput output{z, &entrance_.data()->back};
    work(b_.data(), x_.data(), takes_output ? output : ScaledOutput{});
    if (takes_output) return;
    const Timed timed(team_.space, pass);
    run_plain(team_.space, rows, Tabulate<Leave, double>{{x_.data(), output.factor}, z, gate});
  }

 private:
  Team<Space> team_;
  Buffer<float> b_;
  Buffer<float> x_;
  Buffer<Entrance> entrance_;
  Buffer<std::uint8_t> is_fixed_;
};

}  // namespace conjure::detail
