// The one interface behind both Solvers, C, Fortran, PETSc and the command-line programs. It names no space
// and no communicator. `LocalEngine` does the work, alone or as one of several solver ranks, and
// `GatheringEngine` is wrapped around it for MPI.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/matrix/assembly/input.hpp"
#include "conjure/matrix/direct/host_csr.hpp"
#include "conjure/matrix/operators/any_matrix.hpp"
#include "conjure/profile/recording/profiler.hpp"
#include "conjure/profile/recording/scale_model.hpp"
#include "conjure/runtime/engine/gradient.hpp"
#include "conjure/solver/eigen_result.hpp"
#include "conjure/solver/null_space.hpp"
#include "conjure/solver/preconditioner.hpp"
#include "conjure/space/memory/any_memory.hpp"

namespace conjure::detail {

/// The last two follow A, have its rows, and hold until another A is given.
enum class MatrixRole : std::uint8_t { system, preconditioning, mass };

inline constexpr std::size_t matrix_roles = 3;

inline const char* name_of(MatrixRole role) {
  return role == MatrixRole::system ? "matrix"
         : role == MatrixRole::mass ? "mass matrix"
                                    : "preconditioning matrix";
}

[[noreturn]] inline void refuse_new_values(MatrixRole role) {
  fail("new values need an assembled ", name_of(role));
}

[[noreturn]] inline void refuse_model() {
  fail(
      "a pattern can only be shared with another solver that has assembled a matrix, in the same space and "
      "on the same ranks, of which the same solve");
}

/// Linear solves need their method's vectors too.
enum class Goal : std::uint8_t { linear_solves, eigenpairs, preconditioning };

/// The base of `Operand<T, Space>`, for the engine's own T and Space.
struct AnyOperand {
  int rank;  // among those that share it
  int ranks;
};

/// The base of `EigenProblem<T, Space>`, likewise.
struct AnyEigenProblem {};

template <class T>
using EigenMethod = EigenResult (*)(const AnyEigenProblem&, View<T> vectors, const EigenSettings&);

struct EngineSummary {
  Index rows = 0;  // of this rank
  Index first_row = 0;
  Index nonzeros = 0;        // of all ranks; 0 for a borrowed operator
  Index block_size = 1;      // as given, or as -pc_type auto has found it
  Name format = "operator";  // of this rank's solver
  Name transport = "none";
  Name method{};  // as given, or as chosen so far
  int solver_ranks = 1;
  bool on_gpu = false;
  bool has_fixed_rows = false;
  bool projects = false;  // its next guess, and so does not read x
};

/// A solver rank's part of the product, for timing it.
template <class T>
struct ProductProbe {
  AnyComm solver_ranks;
  Index rows;
  Index columns;
  std::function<void(ProductPart, const T* x, T* y)> enqueue;  // with vectors in the space
};

/// Some of a block's right-hand sides.
struct ColumnRange {
  Index first;
  Index count;
  Index of_all;
};

/// Where a solver rank works.
struct Site {
  AnyMemory memory;
  std::unique_ptr<Profiler> profiler;  // with -log_view
};

/// Work in a solver's name, until the result goes. It is null for a rank that has no site.
inline std::unique_ptr<SolverCall> begin_call(const Site* site, std::optional<Stage> stage, Purpose purpose) {
  if (site == nullptr) return {};
  return std::make_unique<SolverCall>(site->memory.ledger(), site->profiler.get(), stage, purpose);
}

/// The calls mean what those of `Solver` do. All that are not const are collective, but for `settings` and
/// `set_output`.
template <class T>
class Engine : Immovable {
 public:
  virtual ~Engine() = default;

  virtual void assemble(MatrixRole role, const MatrixInput<T>& given) = 0;
  virtual void assemble_like(const Engine& model, View<const T> values) = 0;
  virtual void update_values(MatrixRole role, const ValueParts<T>& values) = 0;
  virtual void borrow(MatrixRole role, const AnyOperand& operand) = 0;
  virtual void set_preconditioner(const AnyPreconditioner<T>& m) = 0;
  virtual void set_null_space(const NullSpace<T>& null_space) = 0;
  virtual void set_near_null_space(const std::vector<View<const T>>& vectors) = 0;
  virtual void set_fields(Indices fields) = 0;
  /// Without components, a dimension of 0 asks for that of the matrix's nodes.
  virtual void set_coordinates(View<const T> coordinates, Index dimension,
                               const std::optional<Indices>& components) = 0;
  virtual void set_gradient(const GradientInput<T>& given) = 0;
  /// What that comes to, for each row.
  virtual void set_edges(Indices ends, View<const T> tangents, Index dimension) = 0;
  /// The caller's operator has changed.
  virtual void set_changed() = 0;
  /// On the host it does nothing. Only for an engine whose space is its own.
  virtual void set_stream(void* stream) = 0;

  virtual void set_up(Goal goal) = 0;
  /// A solver rank solves in the first half. Any other returns from it once it has handed in b and x.
  virtual void begin_solve(View<const T> b, View<T> x, const Settings& settings) = 0;
  virtual Result end_solve() = 0;
  /// For `solve_block`, which has checked the sizes, and gives all columns in order.
  virtual std::vector<Result> solve_columns(View<const T> b, View<T> x, ColumnRange range,
                                            const Settings& settings) = 0;
  /// For `find_eigenpairs`.
  virtual EigenResult eigenpairs(EigenMethod<T> method, View<T> vectors, const EigenSettings& settings) = 0;
  virtual void apply(View<const T> x, View<T> y) = 0;
  /// z = M⁻¹r, with the preconditioner of the last set-up, or z = M⁻ᵀr.
  virtual void precondition(View<const T> r, View<T> z, bool transposed) = 0;
  /// Only on a solver rank, for an assembled matrix.
  virtual ProductProbe<T> probe_product() const = 0;

  /// Of each solver rank, like the next. It needs -log_view.
  virtual Records records() = 0;
  /// The sample is as for `Solver::estimate_memory`. Of a matrix that is only multiplied, it may have any
  /// shape.
  virtual Records dry_run(const Coo<T>& sample, const PlannedInput& planned) = 0;

  virtual Settings& settings() = 0;
  virtual void set_output(std::ostream& output) = 0;
  virtual EngineSummary summary() const = 0;
  /// What -ksp_view prints for a solve with these settings. Without any, it leaves the method out.
  virtual std::string description(const Settings* settings) const = 0;
  /// What would have made the last solve faster. It is empty on a rank that does not solve.
  virtual std::string advice() const = 0;
  /// Null on a rank that does not solve.
  virtual const Site* site() const = 0;

  // Only for one process alone.

  /// A is the caller's y = A x, on vectors in the space.
  virtual void set_product(Index /*rows*/, const std::function<void(const T* x, T* y)>& /*product*/) {
    fail("a function cannot be an operator on several ranks");
  }
  /// A's present entries.
  virtual HostCsr rows_on_host() const { fail("a matrix on several ranks cannot be copied to one"); }

  // Virtual only so that conjure::compiled holds their code.

  virtual Profile profile() { return profile_of(records()); }

  virtual std::vector<MemoryEstimate> estimate_memory(const Coo<T>& sample, const PlannedInput& planned) {
    return estimates_of(dry_run(sample, planned));
  }

  virtual Result solve(View<const T> b, View<T> x, const Settings& settings) {
    begin_solve(b, x, settings);
    return end_solve();
  }

  CONJURE_COLD std::vector<Result> solve_block(View<const T> b, View<T> x, Index count,
                                               const Settings& settings) {
    constexpr Index most_at_once = 24;  // which bounds a solver rank's copies, and which all blocks divide
    require_matrix();
    const Index rows = summary().rows;
    agree(Terms().add("the number of right-hand sides", count), [&] {
      if (count < 0 || b.size() != count * rows || x.size() != b.size())
        fail("b has ", b.size(), " elements and x has ", x.size(), ", but ", count, " vectors of ", rows,
             " were announced");
      check_distinct(b, x, "b and x");
    });
    std::vector<Result> results;
    for (Index first = 0; first < count; first += most_at_once) {
      const ColumnRange range{first, lesser(most_at_once, count - first), count};
      for (Result& each : solve_columns({b.data() + first * rows, range.count * rows},
                                        {x.data() + first * rows, range.count * rows}, range, settings))
        results.push_back(std::move(each));
    }
    return results;
  }

  /// The columns that a monitor hears of only afterwards call this in each iteration. It may throw.
  std::function<void()> poll;

 private:
  virtual void require_matrix() const = 0;
  /// Throws on all ranks if the check does on any, or if their terms differ.
  virtual void agree(const Terms& /*terms*/, const std::function<void()>& check) { check(); }
};

}  // namespace conjure::detail
