// The direct solver as a preconditioner, so that a method refines its answer and the outer loop checks that.
#pragma once

#include <optional>
#include <string>

#include "conjure/matrix/direct/direct_solver.hpp"
#include "conjure/matrix/direct/first_rank.hpp"
#include "conjure/precond/registry/row.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

template <class T, class Space>
DirectOverhead direct_overhead_of(const AnyMatrix<T, Space>& a) {
  return {static_cast<double>(a.team().global_rows), static_cast<double>(a.model().nonzeros)};
}

/// Collective. Refuses a matrix that the first rank could not hold and match.
template <class T, class Space>
CONJURE_COLD void check_gathering(const char* who, const AnyMatrix<T, Space>& a,
                                  const FirstRank<T, Space>& first) {
  a.check_square();
  check_shape(a.team().global_rows, a.team().global_rows);
  first.run([&] { check_host_room(who, direct_overhead_of(a).bytes(), available_host_bytes()); });
}

template <class T, class Space>
class DirectModel final : public BuiltIn<T, Space> {
 public:
  /// Collective, inside `agree`, like the next.
  CONJURE_COLD DirectModel(const AnyMatrix<T, Space>& a, const char* name, bool has_null_space);

  /// As `DirectSolver::analyse`. The next update goes on from here.
  CONJURE_COLD double analyse(double most_seconds);

  const char* name() const override { return name_; }
  bool is_exact() const override { return true; }
  bool may_move() const override { return true; }

  CONJURE_COLD std::string describe() const override {
    return text(name_, ", ", first_.is_here() ? solver_.description() : "the direct solver on the host",
                this->team().comm.size() > 1 ? ", gathered onto the first solver rank" : "");
  }

  void solve(const T* r, T* z, Gate gate) const override { solve(r, z, gate, false); }
  void solve_transposed(const T* r, T* z, Gate gate) const override { solve(r, z, gate, true); }

 private:
  void solve(const T* r, T* z, Gate gate, bool transposed) const {
    const Index entries = first_.is_here() ? solver_.entries() : 0;
    const Timed timed(this->team().space, {"MatSolve", Index{sizeof(double)} * entries, 2 * entries});
    first_.on_host(r, z, gate, [&](HostVector& v) { solver_.solve(v, transposed); });
  }

  CONJURE_COLD void build() override;
  bool build_transpose() override { return true; }

  const char* name_;
  FirstRank<T, Space> first_;
  DirectSolver solver_;
  std::optional<Index> analysed_;  // this version
};

template <class T, class Space>
DirectModel<T, Space>::DirectModel(const AnyMatrix<T, Space>& a, const char* name, bool has_null_space)
    : BuiltIn<T, Space>(a), name_(name), first_(a.team()), solver_(has_null_space, a.team().callers_rows) {
  check_gathering("the direct solver", a, first_);
}

template <class T, class Space>
double DirectModel<T, Space>::analyse(double most_seconds) {
  const Timed timed(this->team().space, {"MatFactorSym"});
  HostCsr a = first_.matrix(this->matrix());
  double seconds = 0;
  first_.run([&] { seconds = solver_.analyse(std::move(a), most_seconds); });
  seconds = this->team().comm.total(seconds);
  if (seconds <= most_seconds) analysed_ = this->matrix().version();
  return seconds;
}

template <class T, class Space>
void DirectModel<T, Space>::build() {
  if (this->has_moved() || analysed_ != this->matrix().version()) analyse(any_time);
  const Timed timed(this->team().space, {"MatFactorNum"});
  first_.run([this] { solver_.factorise(); });
}

template <class Row>
struct DirectRow : WithoutFlags {  // NOLINT(bugprone-crtp-constructor-accessibility): a row has no state
  template <class T, class Space>
  static auto make(Settings /*none*/, const PreconditionerInput<T, Space>& input) {
    return build_preconditioner<DirectModel<T, Space>>(input.matrix, +Row::kind.name, input.has_null_space);
  }
};

struct LuRow : DirectRow<LuRow> {
  static constexpr PreconditionerKind kind{
      .name = "lu", .help = "the direct solver, on the host", .reads = Reads::entries, .is_exact = true};
};

struct CholeskyRow : DirectRow<CholeskyRow> {
  static constexpr PreconditionerKind kind{.name = "cholesky",
                                           .help = "the same: both use symmetry where they find it",
                                           .reads = Reads::entries,
                                           .is_exact = true};
};

}  // namespace detail

/// The sparse direct solver, which runs on the host whatever the space. It borrows A, and `update` keeps the
/// analysis. A singular matrix throws.
template <Scalar T = double, ExecutionSpace Space = Host>
class Lu : public detail::PublicPreconditioner<Lu<T, Space>, T, Space> {
 public:
  template <detail::FusableMatrix A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  explicit Lu(const A& a)
      : Lu::PublicPreconditioner(detail::LuRow::make<T, Space>({}, {detail::AnyMatrix<T, Space>(a)})) {}

  template <detail::FusableMatrix A>
  explicit Lu(const A&& temporary) = delete;
};

template <detail::FusableMatrix A>
Lu(const A&) -> Lu<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
