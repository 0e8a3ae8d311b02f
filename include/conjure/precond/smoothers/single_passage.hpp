// The way of a residual in double precision into a preconditioner in single, and of its result back. Both the
// matrix and each residual are scaled by powers of two.
#pragma once

#include <optional>

#include "conjure/matrix/analysis/fixed_rows.hpp"
#include "conjure/matrix/operators/columns.hpp"

namespace conjure::detail {

/// The factors by which a residual enters the levels, and the result leaves them.
struct Entrance {
  double scale;
  double back;

  /// For a residual with this 1-norm.
  CONJURE_HD static Entrance of(double size, double matrix_scale) {
    const bool far = is_finite(size) && size > 0 && (size < 1e-14 || size > 1e6);
    const double scale = far ? ldexp(1.0, -greater(ilogb(size), -1020)) : 1;
    return {scale, matrix_scale / scale};
  }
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
    entrance = Entrance::of(totals[0], matrix_scale);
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

template <int Widest>
struct Entrances {
  double scale[Widest];
  double back[Widest];
};

/// The same two for a block.
template <int Widest>
struct EnterBlock : Interleave<double, float, Widest> {
  static constexpr int sums = Widest;
  double matrix_scale;

  CONJURE_HD Sums<sums> write(Index i, Nothing /*loaded*/) const {
    Sums<sums> sizes;
    this->move(i, [&](int c, double value) {
      sizes.term[c] = fabs(value);
      return value;
    });
    return sizes;
  }

  CONJURE_HD void step(Entrances<Widest>& all, const Sums<sums>& totals) const {
    CONJURE_UNROLL
    for (int c = 0; c < Widest; ++c) {
      const Entrance entrance = Entrance::of(totals[c], matrix_scale);
      all.scale[c] = entrance.scale;
      all.back[c] = entrance.back;
    }
  }
};

template <int Widest>
struct EnterBlockScaled : Interleave<double, float, Widest> {
  const double* scale;

  CONJURE_HD static bool begin(const Entrances<Widest>& all) {
    bool scales = false;
    for (const double each : all.scale) scales = scales || each != 1;
    return scales;
  }

  CONJURE_HD Sums<0> write(Index i, Nothing /*loaded*/) const {
    this->move(i, [&](int c, double value) { return scale[c] * value; });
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

  /// Makes room for the next.
  CONJURE_COLD void widen() {
    if (blocks_) return;
    entrances_ = filled<Entrances<widest>>(team_.space, 1, 0);
    blocks_.emplace(team_.space, team_.rows);
  }

  /// The same with `work(b, x, width)` on blocks, whose rows may have other places.
  void apply(const Columns<double>& columns, const Local* place_of, double scale, const auto& work) const {
    const Elements rows{team_.rows};
    const Interleave<double, float, widest> enter{columns, {place_of, is_fixed_.data()}, blocks_->in()};
    Entrances<widest>* const entrances = entrances_.data();
    team_.run(EnterBlock<widest>{enter, scale}, entrances);
    team_.space.run(rows, EnterBlockScaled<widest>{enter, entrances->scale}, entrances);
    work(blocks_->in(), blocks_->out(), enter.width);
    team_.run(Deinterleave<double, float, widest>{columns, {place_of}, blocks_->out(), entrances->back});
  }

 private:
  static constexpr int widest = widest_block<Space>;

  Team<Space> team_;
  Buffer<float> b_;
  Buffer<float> x_;
  Buffer<Entrance> entrance_;
  Buffer<std::uint8_t> is_fixed_;
  std::optional<BlockPassage<float, Space>> blocks_;
  Buffer<Entrances<widest>> entrances_;
};

}  // namespace conjure::detail
