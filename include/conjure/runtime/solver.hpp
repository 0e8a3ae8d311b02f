#pragma once

#include "conjure/runtime/engine/solver_base.hpp"

#ifdef CONJURE_COMPILED
#include "conjure/runtime/compiled/instances.hpp"
#endif

namespace conjure {

/// A solver whose format, method and preconditioner are chosen at run time. Every array that it takes may be
/// on the host or in the space. engine/solver_base.hpp has most of its members.
template <Scalar T = double, detail::SolverSpace Space = Host, Communicator Comm = Self>
class Solver : public detail::SolverBase<T, Space> {
  static_assert(std::same_as<Comm, Self>, "for a Solver with Mpi, include <conjure/mpi.hpp>");
  using Base = detail::SolverBase<T, Space>;
  using Input = detail::MatrixInput<T>;

 public:
  /// Throws `Error` if a flag has a bad value. docs/options.md lists the flags.
  explicit Solver(const Options& options = {}) : Solver(Space(), options) {}
  explicit Solver(const Space& space, const Options& options = {})
      : Base(Self(), space, options), space_(space) {}

  using Base::assemble;

  template <std::same_as<Space> Same>
  void assemble(Assembly<T, Same>&& assembly) {
    auto& assembler = detail::Internals::of(assembly);
    check_space(assembler.space());
    take(Input::of(Input::Form::assembly, [&] { return assembler.finish(); }));
  }

  /// From a matrix in any format, which is converted and not needed afterwards.
  template <detail::StoredMatrix A>
    requires detail::OperatorIn<A, T, Space>
  void assemble(const A& matrix) {
    check_space(matrix.space());
    take(Input::of(Input::Form::matrix, [&] { return detail::Internals::of(matrix)->sorted_rows(); }));
  }

  /// The memory that assembling this many rows and triplets and solving with them would need, b and x
  /// included. The sample is the matrix itself, a block on its diagonal, or the same problem on a coarser
  /// mesh. It builds a model of a few million entries at most, and changes nothing.
  MemoryEstimate estimate_memory(const Coo<T>& sample, Index rows, Index triplets) const {
    return this->engine().estimate_memory(sample, {rows, triplets}).front();
  }

  const Space& space() const { return space_; }

 private:
  void take(const Input& given) { this->engine().assemble(detail::MatrixRole::system, given); }

  void check_space(const Space& other) const {
    if (other != space_) detail::fail("the matrix is on another device or stream than the solver");
  }

  Space space_;
};

}  // namespace conjure
