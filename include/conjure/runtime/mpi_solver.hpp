#pragma once

#include <optional>
#include <vector>

#include "conjure/matrix/distributed.hpp"
#include "conjure/runtime/gathering/make_engine.hpp"
#include "conjure/runtime/solver.hpp"

#ifdef CONJURE_COMPILED
#include "conjure/runtime/compiled/mpi_instances.hpp"
#endif

namespace conjure {

/// A Solver for any number of ranks on any number of GPUs. By default each GPU gets one *solver rank*, to
/// which the others of its node pass their rows; the caller sees only its own distribution. Ranks own
/// consecutive rows in the order of their numbers, and may own none. Every call that changes or uses the
/// matrix is collective, and bad input on any rank throws the same `Error` on all. engine/solver_base.hpp has
/// most of its members.
template <Scalar T, detail::SolverSpace Space>
class Solver<T, Space, Mpi> : public detail::SolverBase<T, Space> {
  using Base = detail::SolverBase<T, Space>;

 public:
  /// A device that the caller has made current is kept; otherwise the node's ranks are spread over its GPUs.
  explicit Solver(const Mpi& comm, const Options& options = {}) : Base(comm, std::nullopt, options) {}

  /// On the caller's device and stream, or with the caller's number of threads.
  Solver(const Mpi& comm, const Space& space, const Options& options = {}) : Base(comm, space, options) {}

  /// The first half of `solve`. A solver rank solves here; any other returns as soon as it has handed in b
  /// and x.
  void solve_begin(View<const T> b, View<T> x) { solve_begin(b, x, this->settings()); }
  void solve_begin(View<const T> b, View<T> x, const Settings& given) {
    this->engine().begin_solve(b, x, given);
  }

  /// Waits, asleep, and writes the answer into the x that `solve_begin` got.
  Result solve_end() { return this->engine().end_solve(); }

  /// What each solver rank would need, if this rank had so many rows and triplets. The sample is as for one
  /// process, or else the rank's own triplets; only those of solver ranks are read.
  std::vector<MemoryEstimate> estimate_memory(const Coo<T>& sample, Index own_rows, Index own_triplets) {
    return this->engine().estimate_memory(sample, {own_rows, own_triplets});
  }

  Index first_row() const { return this->engine().summary().first_row; }
  int solver_ranks() const { return this->engine().summary().solver_ranks; }
  bool is_solver_rank() const { return this->engine().site() != nullptr; }
};

Solver(const Mpi&, const Options& = {}) -> Solver<double, Host, Mpi>;

template <detail::SolverSpace Space>
Solver(const Mpi&, const Space&, const Options& = {}) -> Solver<double, Space, Mpi>;

}  // namespace conjure
