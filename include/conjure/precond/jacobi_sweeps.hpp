// A few of Jacobi's steps from zero. Where a nonsymmetric matrix's diagonal dominates, its eigenvalues fill a
// disc, and no Krylov method needs fewer products than these steps do. They need no sums, and bear single
// precision.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "conjure/precond/multigrid/relaxable.hpp"
#include "conjure/precond/smoothers/single_passage.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

inline constexpr int default_jacobi_sweeps = 8;
inline constexpr int most_jacobi_sweeps = 100;

template <class T, class Space>
class JacobiSweepsModel final : public BuiltIn<T, Space> {
  using BuiltIn<T, Space>::matrix, BuiltIn<T, Space>::team;

 public:
  JacobiSweepsModel(const AnyMatrix<T, Space>& a, int count, bool may_round)
      : BuiltIn<T, Space>(a), count_(count), rounds_(may_round && std::same_as<T, double>) {
    a.check_square();
    if (count < 1 || count > most_jacobi_sweeps)
      fail("the number of Jacobi's sweeps must be from 1 to ", most_jacobi_sweeps, ", not ", count);
    Terms().add("the number of Jacobi's sweeps", count).check(a.team().comm);
  }

  const char* name() const override { return "jacobi_sweeps"; }
  std::optional<int> passes() const override { return count_ + 2; }
  std::string describe() const override {
    return text(name(), ", ", count_, " of them", rounds_ ? ", in single precision" : "");
  }

  void solve(const T* r, T* z, Gate gate) const override { solve(r, z, gate, false); }
  void solve_transposed(const T* r, T* z, Gate gate) const override { solve(r, z, gate, true); }

  CONJURE_COLD bool prepare_columns() override {
    if constexpr (takes_blocks) {
      if (!rounded_) return false;
      const BookedAs booked(team().space.ledger(), Purpose::preconditioner);
      team().comm.agree([&] {
        passage_->widen();
        if (spare_block_.empty()) spare_block_ = {team().space, widest_block<Space> * team().rows};
      });
    }
    return takes_blocks;
  }

  void apply_columns(const Columns<T>& columns) override {
    if constexpr (takes_blocks) {
      passage_->apply(columns, nullptr, round_.scale, [&](const float* b, float* x, int width) {
        sweep(rounded_->matrix.a, rounded_->matrix.inverse.data(), b, x, spare_block_.data(), nullptr, {},
              width);
      });
    }
    for (int c = 0; c < columns.count; ++c) fixed_.solve(team().space, columns.in[c], columns.out[c]);
  }

 private:
  /// A CPU's vector units are as well filled by a single vector's short rows.
  static constexpr bool takes_blocks = std::same_as<T, double> && Space::is_gpu;

  void solve(const T* r, T* z, Gate gate, bool transposed) const {
    if (exact_) sweep(*exact_, transposed, r, z, gate, {});
    if constexpr (std::same_as<T, double>) {
      if (rounded_) {
        passage_->apply(r, z, gate, round_.scale, rounded_->a(transposed).takes_output && count_ > 1,
                        "VecRound", [&](const float* b, float* x, ScaledOutput output) {
                          sweep(*rounded_, transposed, b, x, gate, output);
                        });
      }
    }
    fixed_.solve(team().space, r, z);
  }

  CONJURE_COLD bool build_transpose() override {
    if (exact_) exact_->transposed = exact_->matrix.a.transposed();
    if (rounded_) rounded_->transposed = rounded_->matrix.a.transposed();
    return true;
  }

  template <class V>
  struct Steps {
    Relaxable<V> matrix;
    Buffer<V> spare;
    Relaxer<V> transposed{};

    const Relaxer<V>& a(bool turned) const { return turned ? transposed : matrix.a; }
  };

  template <class V>
  CONJURE_COLD Steps<V> steps(ToSingle round) const {
    return {relaxable<V>(matrix(), fixed_, round, true), filled<V>(team().space, team().rows, 0)};
  }

  CONJURE_COLD void build() override {
    exact_.reset();
    rounded_.reset();
    const double fixed_before = std::exchange(fixed_, fixed_rows_of(matrix())).fingerprint();
    if constexpr (std::same_as<T, double>) {
      if (rounds_) {
        if (!passage_ || fixed_.fingerprint() != fixed_before) passage_.emplace(team(), fixed_);
        round_ = {unit_scale(fixed_.largest_row())};
        Steps<float> made = steps<float>(round_);
        rounds_ = !team().comm.any(!(made.matrix.largest_inverse <= policy::largest_inverse_in_single));
        if (rounds_) return void(rounded_ = std::move(made));
      }
    }
    exact_ = steps<T>({1});
  }

  template <class V>
  void sweep(const Steps<V>& with, bool transposed, const V* b, V* x, Gate gate, ScaledOutput output) const {
    const Relaxer<V>& a = with.a(transposed);
    const Index products = count_ - 1;
    const Timed timed(team().space, {"PCApply", products * a.bytes + (4 * products + 3) * with.spare.bytes(),
                                     2 * products * a.entries});
    sweep(a, with.matrix.inverse.data(), b, x, with.spare.data(), gate, output, 1);
  }

  template <class V>
  void sweep(const Relaxer<V>& a, const V* inverse, const V* b, V* x, V* other, Gate gate,
             ScaledOutput output, int width) const {
    if (count_ % 2 == 0) std::swap(x, other);
    relax_elements(team().space, team().rows, Relax<V>{b, x, gate, b, 1, inverse, 0, 0, nullptr, {}, width});
    for (int k = 1; k < count_; ++k, std::swap(x, other))
      a.relax(
          {x, other, gate, b, 1, inverse, 1, 0, nullptr, k + 1 == count_ ? output : ScaledOutput{}, width});
  }

  int count_;
  bool rounds_;         // until the matrix's range has once forbidden it
  FixedRows<T> fixed_;  // which the steps leave out
  std::optional<Steps<T>> exact_;
  std::optional<Steps<float>> rounded_;
  ToSingle round_{1};
  std::optional<SinglePassage<Space>> passage_;
  Buffer<float> spare_block_;
};

template <class T, class Space>
BuiltInPointer<T, Space> make_jacobi_sweeps(const AnyMatrix<T, Space>& a, int count, bool may_round) {
  return build_preconditioner<JacobiSweepsModel<T, Space>>(a, count, may_round);
}

struct JacobiSweepsRow {
  static constexpr PreconditionerKind kind{.name = "jacobi_sweeps",
                                           .help = "a few of Jacobi's steps, where the diagonal dominates",
                                           .reads = Reads::entries,
                                           .rounds = true};
  struct Settings {
    Index count = default_jacobi_sweeps;
  };

  static void bind(FlagBinder& flags, Settings& settings) {
    flags.integer("-pc_jacobi_sweeps", settings.count, 1, most_jacobi_sweeps, "their number");
  }

  static auto make(Settings settings, const auto& input) {
    return make_jacobi_sweeps(input.matrix, static_cast<int>(settings.count), input.method.allows_rounding);
  }
};

}  // namespace detail

/// So many of Jacobi's steps from zero, damped in rows that the diagonal does not dominate. It borrows A.
template <Scalar T = double, ExecutionSpace Space = Host>
class JacobiSweeps : public detail::PublicPreconditioner<JacobiSweeps<T, Space>, T, Space> {
 public:
  template <detail::FusableMatrix A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  explicit JacobiSweeps(const A& a, int count = detail::default_jacobi_sweeps)
      : JacobiSweeps::PublicPreconditioner(
            detail::make_jacobi_sweeps(detail::AnyMatrix<T, Space>(a), count, false)) {}

  template <detail::FusableMatrix A>
  explicit JacobiSweeps(const A&& temporary, int count = 0) = delete;
};

template <detail::FusableMatrix A>
JacobiSweeps(const A&, int = 0) -> JacobiSweeps<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
