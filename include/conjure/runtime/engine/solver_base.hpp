// The members that the Solvers for one process and for MPI share. Each is one call of the engine.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "conjure/runtime/any_space.hpp"
#include "conjure/runtime/engine/make_engine.hpp"

namespace conjure::detail {

template <class A, class T, class Space>
concept OperatorIn = Operator<A> && std::same_as<ValueOf<A>, T> && std::same_as<SpaceOf<A>, Space>;

template <class T, class Space>
class SolverBase {
 public:
  /// A square matrix from triplets in any order, whose indices count from `base`. Repeated entries add up.
  /// With MPI, `rows` are this rank's own, the indices are global, and any rank may add to any row.
  void assemble(Index rows, Indices row_indices, Indices column_indices, View<const T> values, int base = 0) {
    engine().assemble(MatrixRole::system, Input::of(rows, row_indices, column_indices, values, base));
  }

  /// With MPI, the indices and sizes are global, and each rank owns its `even_share` of the rows.
  void assemble(const Coo<T>& triplets) { engine().assemble(MatrixRole::system, Input::of(triplets)); }

  /// With MPI, this rank's rows, with global column indices.
  void assemble(const CsrArrays<T>& arrays) { engine().assemble(MatrixRole::system, Input::of(arrays)); }

  /// New values in the order of the assembled ones: no new sort.
  void update_values(View<const T> values) { engine().update_values(MatrixRole::system, values); }

  /// The same from several arrays that follow each other in that order, such as a diagonal and two triangles.
  /// One that is given twice travels once.
  void update_values_in_parts(const std::vector<View<const T>>& parts) {
    engine().update_values(MatrixRole::system, ValueParts<T>(parts));
  }

  /// A matrix with the pattern that another solver has assembled, and with values in the same order. The two
  /// share their index arrays, and neither depends on the other afterwards.
  void assemble_like(const SolverBase& other, View<const T> values) {
    engine().assemble_like(other.engine(), values);
  }

  /// Solves with the caller's operator or matrix as it is. The solver borrows it.
  template <OperatorIn<T, Space> A>
  void set_operator(const A& a) {
    engine().borrow(MatrixRole::system, Operand<T, Space>(a));
  }

  /// Says that a borrowed operator of the caller's has changed, so that the preconditioner follows.
  void update() { engine().set_changed(); }

  /// The matrix P that the preconditioner is built from and follows, in place of A. It comes after A, has its
  /// rows, and holds until another A is given.
  void assemble_preconditioning_matrix(Indices row_indices, Indices column_indices, View<const T> values,
                                       int base = 0) {
    engine().assemble(MatrixRole::preconditioning,
                      Input::of(rows(), row_indices, column_indices, values, base));
  }

  void assemble_preconditioning_matrix(const Coo<T>& triplets) {
    engine().assemble(MatrixRole::preconditioning, Input::of(triplets));
  }

  void assemble_preconditioning_matrix(const CsrArrays<T>& arrays) {
    engine().assemble(MatrixRole::preconditioning, Input::of(arrays));
  }

  /// New values for an assembled P, in the order of its first ones.
  void update_preconditioning_values(View<const T> values) {
    engine().update_values(MatrixRole::preconditioning, values);
  }

  /// P as the caller's operator or matrix, which the solver borrows.
  template <OperatorIn<T, Space> P>
  void set_preconditioning_matrix(const P& p) {
    engine().borrow(MatrixRole::preconditioning, Operand<T, Space>(p));
  }

  /// The caller's preconditioner, in place of `-pc_type`. The solver owns it.
  template <Preconditioner<T> M>
    requires ExecutionSpace<Space>
  void set_preconditioner(M preconditioner) {
    engine().set_preconditioner(AnyPreconditioner<T>::of(std::move(preconditioner)));
  }

  /// B for `eigenpairs`, from triplets as for `assemble`. It comes after A, has its rows, and holds until
  /// another A is given.
  void assemble_mass(Indices row_indices, Indices column_indices, View<const T> values, int base = 0) {
    engine().assemble(MatrixRole::mass, Input::of(rows(), row_indices, column_indices, values, base));
  }

  void assemble_mass(const Coo<T>& coo) { engine().assemble(MatrixRole::mass, Input::of(coo)); }

  /// B as the caller's operator or matrix, which the solver borrows.
  template <OperatorIn<T, Space> B>
  void set_mass(const B& b) {
    engine().borrow(MatrixRole::mass, Operand<T, Space>(b));
  }

  template <Operator A>
  void set_operator(const A&& temporary) = delete;
  template <Operator P>
  void set_preconditioning_matrix(const P&& temporary) = delete;
  template <Operator B>
  void set_mass(const B&& temporary) = delete;

  /// For this matrix and later ones. It is checked against the matrix at set-up. With MPI it comes after the
  /// matrix, and all ranks give their parts of the same number of vectors.
  void set_null_space(const NullSpace<T>& null_space) { engine().set_null_space(null_space); }

  /// For multigrid: the vectors that the matrix nearly sends to zero, such as an elastic body's rigid
  /// motions. They are given and kept as those of `set_null_space` are.
  void set_near_null_space(const std::vector<View<const T>>& vectors) {
    engine().set_near_null_space(vectors);
  }

  /// The field of each row, from 0, for a saddle point whose fields are not to be found from the matrix. Like
  /// the next three it comes after the matrix, and holds for later ones.
  void set_fields(Indices fields) { engine().set_fields(fields); }

  /// Makes a body's rigid motions the near-null space: x, y and z of the first node, and so on. The nodes
  /// have all unknowns, or those of a saddle point's first block.
  void set_coordinates(View<const T> coordinates, int dimension) {
    engine().set_coordinates(coordinates, dimension, std::nullopt);
  }

  /// The same from a point for each row, and the axis along which its unknown moves that, or -1.
  void set_coordinates(View<const T> points, int dimension, Indices components) {
    engine().set_coordinates(points, dimension, components);
  }

  /// For edge elements: the triplets of the discrete gradient, which has the matrix's rows and a column for
  /// each vertex, and the vertices' coordinates. All are on the host. With MPI, each rank gives its own rows
  /// and the next few vertices.
  void set_gradient(Indices row_indices, Indices column_indices, View<const T> values,
                    View<const T> coordinates, int dimension, int base = 0) {
    engine().set_gradient({row_indices, column_indices, values, base, coordinates, dimension});
  }

  /// Orders all later work on this `cudaStream_t`, which must outlive the solver. On the host it does
  /// nothing.
  void set_stream(void* stream)
    requires is_any_space<Space>
  {
    engine().set_stream(stream);
  }

  /// Builds the preconditioner and the method now. Otherwise the next solve does.
  void set_up() { engine().set_up(Goal::linear_solves); }

  /// Solves A x = b, starting from x. Bad input throws `Error` and leaves x alone; any other ending is in the
  /// result.
  Result solve(View<const T> b, View<T> x) { return solve(b, x, settings()); }

  /// The same with these settings in place of `settings()`, for this solve only.
  Result solve(View<const T> b, View<T> x, const Settings& given) { return engine().solve(b, x, given); }

  /// Solves Aᵀx = b with the same set-up.
  Result solve_transpose(View<const T> b, View<T> x) {
    Settings turned = settings();
    turned.transpose = true;
    return solve(b, x, turned);
  }

  /// Solves for `count` right-hand sides that lie one after the other, as the answers do. Under multigrid,
  /// several share each pass over the matrix.
  std::vector<Result> solve_block(View<const T> b, View<T> x, Index count) {
    return solve_block(b, x, count, settings());
  }

  std::vector<Result> solve_block(View<const T> b, View<T> x, Index count, const Settings& given) {
    return engine().solve_block(b, x, count, given);
  }

  /// Eigenpairs of a symmetric A, by LOBPCG with this solver's preconditioner and null space. It leaves
  /// `given.count` B-orthonormal vectors, one after the other. Bad input throws `Error` and leaves them
  /// alone.
  EigenResult eigenpairs(View<T> vectors, const EigenSettings& given = {}) {
    return find_eigenpairs<Space>(engine(), vectors, given);
  }

  /// y = A x.
  void apply(View<const T> x, View<T> y) { engine().apply(x, y); }

  /// What this solver has done so far. It needs `-log_view`.
  Profile profile() const { return engine().profile(); }

  /// Starts from the flags, and holds for every later solve.
  Settings& settings() { return engine().settings(); }

  /// Where flags such as `-ksp_monitor` print. The default is `std::cout`. With `-log_view` it must outlive
  /// the solver.
  void set_output(std::ostream& output) { engine().set_output(output); }

  /// Of this rank.
  Index rows() const { return engine().summary().rows; }
  /// Of all ranks; 0 after `set_operator`.
  Index nonzeros() const { return engine().summary().nonzeros; }
  /// "csr", "dia", "ell" or "bsr"; "operator" after `set_operator`.
  std::string format() const { return engine().summary().format.letters; }
  bool uses_gpu() const { return engine().summary().on_gpu; }

  /// What `-ksp_view` prints: several lines for people.
  std::string description() const { return engine().description(&engine().settings()); }

 protected:
  using Input = MatrixInput<T>;

  template <class Comm>
  SolverBase(const Comm& comm, const std::optional<Space>& given, const Options& options) {
    const HeldTraps held;
    if constexpr (is_any_space<Space>) {
      engine_ = choose_engine<T, typename Space::gpu_type>(comm, options).engine;
    } else {
      engine_ = make_engine<T, Space>(comm, given, options);
    }
  }

  Engine<T>& engine(const HeldTraps& /*held*/ = {}) const { return unless_moved(engine_, "solver"); }

 private:
  std::unique_ptr<Engine<T>> engine_;
};

}  // namespace conjure::detail
