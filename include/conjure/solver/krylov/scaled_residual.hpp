// The part of the default stopping test that no choice of units changes. Each row of b and of the residual is
// divided by the size of that row's terms, |A| u.
//
// With u = |x| that is the componentwise backward error (Oettli and Prager), which costs one pass, and which
// most solves pass. It is too strict where x decays to zero. So where it fails, u is the size of each
// unknown's field, and that decides.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>

#include "conjure/solver/system/fields.hpp"

namespace conjure::detail {

template <class T>
struct OverRowSizes {
  enum Sum : std::uint8_t {
    residual,      // the squares of r over the rows' sizes
    source,        // and of b
    rows,          // that have a size
    exponents,     // of those sizes
    plain_source,  // the squares of b, in r's scale
    steps,         // of u that r would cause, where b is not zero
    source_steps,  // and that b would
  };
  static constexpr int sums = source_steps + 1;
  static constexpr double least = std::numeric_limits<T>::min();
  struct Loaded {
    T r, b, size, u;
  };

  const T* r;
  const T* b;
  const T* size;
  const T* u;
  double scale;  // of r
  double unscale = 1 / scale;

  CONJURE_HD Loaded read(Index i) const { return {r[i], b[i], size[i], u[i]}; }

  CONJURE_HD Sums<sums> write(Index /*i*/, Loaded loaded) const {
    const double whole = greater<double>(loaded.size, magnitude(loaded.b));
    const bool has_size = whole > least;
    const double inverse = 1 / (has_size ? whole : 1);
    const double of_r = has_size ? loaded.r * unscale * inverse : loaded.r != 0 ? 1 : 0;
    const double of_b = loaded.b * inverse;
    const double plain_b = loaded.b * scale;
    const int exponent = static_cast<int>(bits(whole) >> 52U) - 1023;
    return {{of_r * of_r, of_b * of_b, has_size ? 1.0 : 0.0, has_size ? exponent : 0.0, plain_b * plain_b,
             loaded.b != 0 ? magnitude(of_r * loaded.u) : 0, magnitude(of_b * loaded.u)}};
  }
};

/// out = |v|, or the greater of that and what is there.
template <class T>
struct KeepGreater {
  const T* v;
  T* out;
  bool first;

  CONJURE_HD void operator()(Index i) const {
    out[i] = first ? magnitude(v[i]) : greater(out[i], magnitude(v[i]));
  }
};

/// All its calls are collective.
template <class T, class Space>
class ScaledResidual {
 public:
  struct Norms {
    double residual;
    double b;
    double rounding;  // what a backward stable solver leaves of the former
    bool heavy_b;     // it lies in rows that are over 2¹² times the usual size
    double steps;  // that the residual would cause in x, over those of b. A singular part's x can grow until
                   // only this shows it

    /// How many times too large the residual is.
    double excess(double rtol) const { return residual > 0 ? residual / greater(target(rtol), rounding) : 0; }

    /// Where only the coefficients vary, this norm falls up to 100 times less than the 2-norm, and x is as
    /// good. That must cost no iterations, so it needs three quarters of the digits, or all but two.
    bool pass(double rtol) const {
      const double slack = std::pow(std::clamp(rtol, 1e-8, 1.0), -0.25);
      return residual <= greater((heavy_b ? 1 : slack) * target(rtol), slack * rounding) &&
             steps <= 0.1 + 30 * std::sqrt(rtol);
    }

    /// A row that imposes a value counts in full here, but its entry in the next row would only by a part.
    double target(double rtol) const { return rtol * b / (heavy_b ? 8 : 1); }
  };

  explicit ScaledResidual(const System<T, Space>& system) : system_(system) {}

  /// The matrix has new values.
  void forget() { fields_ = std::make_shared<KnownFields>(); }
  void share_fields(const ScaledResidual& other) { fields_ = other.fields_; }
  void begin_solve() { largest_yet_ = {}; }

  /// For the residual in `work.r`, which has been multiplied by `scale`. It leaves the rows' sizes in
  /// `work.spare`.
  CONJURE_COLD Norms by_components(const T* b, const T* x, const Workspace<T>& work, double scale) {
    write_row_sizes(x, work);
    return norms(b, x, work, scale);
  }

  /// The same with the fields' sizes.
  CONJURE_COLD Norms by_fields(const T* b, const T* x, const Workspace<T>& work, double scale) {
    const Timed timed(system_.team.space, {"KSPFieldSizes"});
    if (!*fields_) fields_->emplace(system_.matrix, work);
    (*fields_)->write_sizes(b, x, work, scale, largest_yet_);
    write_row_sizes(work.z, work);
    return norms(b, work.z, work, scale);
  }

  /// The caller's operator needs two more vectors.
  CONJURE_COLD void allocate() {
    if (system_.matrix.own_kernels() || !probes_.empty()) return;
    system_.team.comm.agree([&] { probes_ = {system_.team.space, 2 * system_.team.rows}; });
  }

 private:
  /// work.spare = |A| |u|. Of the caller's operator, that is about the largest of a few products with u times
  /// random factors: one alone would cancel in some rows.
  CONJURE_COLD void write_row_sizes(const T* u, const Workspace<T>& work) const {
    const Team<Space>& team = system_.team;
    const Timed timed(team.space, system_.matrix.product(2, "MatAbsMult"));
    if (system_.matrix.own_kernels())
      return system_.matrix.model().walk({u, work.spare, nullptr, nullptr, 1, true});
    T* const image = probes_.data() + team.rows;
    for (Index draw = 0; draw < 3; ++draw) {
      team.space.for_each(team.rows, Shake<T>{u, probes_.data(), team.first_row + draw * team.global_rows});
      system_.matrix.model().apply(probes_.data(), image, nullptr);
      team.space.for_each(team.rows, KeepGreater<T>{image, work.spare, draw == 0});
    }
  }

  Norms norms(const T* b, const T* u, const Workspace<T>& work, double scale) const {
    using Rows = OverRowSizes<T>;
    const Timed timed(system_.team.space, system_.pass("VecNorm", 4, 16));
    const auto sums = system_.team.total(Rows{work.r, b, work.spare, u, scale});
    const double heaviness = std::log2(sums[Rows::plain_source] / sums[Rows::source]) / 2 - std::log2(scale) -
                             sums[Rows::exponents] / sums[Rows::rows];
    return {std::sqrt(sums[Rows::residual]), std::sqrt(sums[Rows::source]),
            std::numeric_limits<T>::epsilon() * std::sqrt(sums[Rows::rows]), heaviness > 12,
            sums[Rows::steps] > 0 ? sums[Rows::steps] / sums[Rows::source_steps] : 0};
  }

  const System<T, Space>& system_;
  using KnownFields = std::optional<Fields<T, Space>>;
  std::shared_ptr<KnownFields> fields_ = std::make_shared<KnownFields>();
  typename Fields<T, Space>::Sizes largest_yet_{};
  Buffer<T> probes_;
};

}  // namespace conjure::detail
