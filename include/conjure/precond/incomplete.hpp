#pragma once

#include <optional>
#include <string>

#include "conjure/precond/registry/row.hpp"
#include "conjure/precond/smoothers/sweeps.hpp"
#include "conjure/space/host.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure {

/// The order in which a sweep takes the rows.
enum class SweepOrder : std::uint8_t {
  automatic,  // colours on a GPU, and the matrix's own on the host
  natural,    // the matrix's own, by its levels of dependency
  colors,     // by colours: a few large stages, for more iterations
};

struct SweepOptions {
  /// The unknowns of each node, which are consecutive rows: from 1 to 32.
  Index block_size = 1;
  SweepOrder order = SweepOrder::automatic;
  /// Shift a pivot that is zero, or in `Icc` of the wrong sign. If false, it is an error that names the row.
  bool shift = true;
  /// Only for `Sor`: between 0 and 2.
  double omega = 1;
};

namespace detail {

template <class T, class Space>
class SweepsModel final : public BuiltIn<T, Space> {
 public:
  CONJURE_COLD SweepsModel(const AnyMatrix<T, Space>& a, SweepKind kind, const SweepOptions& options)
      : BuiltIn<T, Space>(a),
        automatic_(options.order == SweepOrder::automatic),
        recipe_{kind, options.block_size, automatic_ ? Space::is_gpu : options.order == SweepOrder::colors,
                kind == SweepKind::sor ? options.omega : 1, options.shift} {
    a.check_square();
    check_block_size(a.team(), options.block_size);
    if (!is_finite(recipe_.omega) || recipe_.omega <= 0 || recipe_.omega >= 2)
      fail("the omega of SOR must be between 0 and 2, not ", options.omega);
  }

  const char* name() const override { return name_of(recipe_.kind); }
  bool talks() const override { return false; }
  std::optional<int> passes() const override { return passes_; }

  CONJURE_COLD std::string describe() const override {
    return text(sweeps_->description(),
                this->team().comm.size() > 1 ? "; local to each solver rank, as on this one" : "",
                !automatic_ ? ""
                : recipe_.colours
                    ? "\n    a GPU is done sooner by colours; -pc_factor_mat_ordering_type overrules that"
                    : "\n    a CPU thread needs no colours, which cost iterations; "
                      "-pc_factor_mat_ordering_type overrules that");
  }

  void solve(const T* r, T* z, Gate gate) const override {
    const Timed timed(this->team().space, sweeps_->cost("PCApply"));
    sweeps_->solve(r, z, false, gate);
  }

  void solve_transposed(const T* r, T* z, Gate gate) const override {
    const Timed timed(this->team().space, sweeps_->cost("PCApply"));
    transposed_->solve(r, z, false, gate);
  }

 private:
  CONJURE_COLD bool build_transpose() override {
    transposed_.emplace(sweeps_->transposed());
    return true;
  }

  CONJURE_COLD void build() override {
    transposed_.reset();
    const Team<Space>& team = this->team();
    const auto arena = open_arena(team.space);
    const CsrData<T> a = this->matrix().entries()->rows();
    if (!sweeps_) sweeps_.emplace(team.space, own_node_pattern(team.space, a, recipe_.block_size), recipe_);
    const RowNames names{[&](Index row) { return team.name_of(row); }};
    sweeps_->factor(a, nullptr, &names);
    passes_ = static_cast<int>(lesser<Index>(-team.comm.least(-sweeps_->kernels()), 1 << 30));
  }

  bool automatic_;
  SweepRecipe recipe_;
  std::optional<Sweeps<T, Space>> sweeps_;
  std::optional<Sweeps<T, Space>> transposed_;
  int passes_ = 1;  // alike on all ranks
};

template <class T, class Space>
BuiltInPointer<T, Space> make_sweeps(const AnyMatrix<T, Space>& a, SweepKind kind,
                                     const SweepOptions& options) {
  return build_preconditioner<SweepsModel<T, Space>>(a, kind, options);
}

template <SweepKind Kind>
struct SweepsRow {
  using Settings = SweepOptions;

  static void bind(FlagBinder& flags, Settings& settings) {
    flags.choice(
        "-pc_factor_mat_ordering_type", settings.order,
        {{"auto", SweepOrder::automatic}, {"natural", SweepOrder::natural}, {"colors", SweepOrder::colors}},
        "the order of the sweeps of ilu, icc and sor");
    flags.choice("-pc_factor_shift_type", settings.shift, {{"auto", true}, {"none", false}},
                 "with none, a zero pivot is an error");
    if (Kind == SweepKind::sor)
      flags.real("-pc_sor_omega", settings.omega, 0, 2, "the factor of over-relaxation");
  }

  static auto make(Settings settings, const auto& input) {
    settings.block_size = input.block_size;
    return make_sweeps(input.matrix, Kind, settings);
  }
};

struct IluRow : SweepsRow<SweepKind::ilu> {
  static constexpr PreconditionerKind kind{"ilu", "incomplete LU with no fill, on each solver rank",
                                           Reads::entries, "ilu bjacobi asm"};
};

struct IccRow : SweepsRow<SweepKind::icc> {
  static constexpr PreconditionerKind kind{"icc", "the same for symmetric definite matrices", Reads::entries,
                                           "icc"};
};

struct SorRow : SweepsRow<SweepKind::sor> {
  static constexpr PreconditionerKind kind{"sor", "a forward and a backward sweep, on each solver rank",
                                           Reads::entries, "sor"};
};

/// The constructors of the public class M.
template <class M, class T, class Space, SweepKind Kind>
class PublicSweeps : public PublicPreconditioner<M, T, Space> {
 public:
  template <FusableMatrix A>
    requires std::same_as<ValueOf<A>, T> && std::same_as<SpaceOf<A>, Space>
  explicit PublicSweeps(const A& a, const SweepOptions& options = {})
      : PublicPreconditioner<M, T, Space>(make_sweeps(AnyMatrix<T, Space>(a), Kind, options)) {}

  template <FusableMatrix A>
  explicit PublicSweeps(const A&& temporary, const SweepOptions& options = {}) = delete;
};

}  // namespace detail

/// The incomplete LU factorisation with no fill, of each rank's own rows and columns. It borrows A, like the
/// next two, and `update` keeps the order.
template <Scalar T = double, ExecutionSpace Space = Host>
class Ilu : public detail::PublicSweeps<Ilu<T, Space>, T, Space, detail::SweepKind::ilu> {
 public:
  using Ilu::PublicSweeps::PublicSweeps;
};

/// The same for a symmetric definite matrix, kept definite: incomplete Cholesky.
template <Scalar T = double, ExecutionSpace Space = Host>
class Icc : public detail::PublicSweeps<Icc<T, Space>, T, Space, detail::SweepKind::icc> {
 public:
  using Icc::PublicSweeps::PublicSweeps;
};

/// One forward and one backward sweep of successive over-relaxation.
template <Scalar T = double, ExecutionSpace Space = Host>
class Sor : public detail::PublicSweeps<Sor<T, Space>, T, Space, detail::SweepKind::sor> {
 public:
  using Sor::PublicSweeps::PublicSweeps;
};

template <detail::FusableMatrix A>
Ilu(const A&, const SweepOptions& = {}) -> Ilu<detail::ValueOf<A>, detail::SpaceOf<A>>;
template <detail::FusableMatrix A>
Icc(const A&, const SweepOptions& = {}) -> Icc<detail::ValueOf<A>, detail::SpaceOf<A>>;
template <detail::FusableMatrix A>
Sor(const A&, const SweepOptions& = {}) -> Sor<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
