// An engine that follows PETSc's matrices as they change.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/probe.hpp"
#include "conjure/bindings/petsc/rows.hpp"
#include "conjure/bindings/petsc/structure.hpp"
#include "conjure/mpi.hpp"

namespace conjure::detail::petsc {

/// What an engine is to hold. The matrices have entries.
struct Sources {
  Mat a;
  Mat p = nullptr;       // if the preconditioner is built from another
  bool keeps_p = false;  // as it was first taken
  bool probes = false;   // whether the product of `a` counts, and not only its entries
  MatNullSpace null_space = nullptr;
  MatNullSpace near_null_space = nullptr;
  PcStructure structure{};  // whose coordinates serve where that is null
};

/// For a viewer.
inline std::string last_solve_lines(double inconsistency, const std::string& failure) {
  return text(inconsistency > 0 ? text("the last solve left out the share ", inconsistency,
                                       " of b that lies in the null space\n")
                                : "",
              failure.empty() ? "" : "the last solve did not converge: " + failure);
}

/// All but `is_faithful`, `settings`, `method` and `description` are collective. T is `PetscScalar`, so that
/// this compiles where that is not double.
template <class T>
class Mirror {
 public:
  Mirror(MPI_Comm comm, std::unique_ptr<Engine<T>> engine, bool transposed)
      : comm_(comm), engine_(std::move(engine)), transposed_(transposed) {}

  /// Takes whatever is new, and builds the preconditioner.
  void follow(const Sources& sources, Goal goal) {
    if (sources.p == nullptr && p_.pattern) a_ = {};  // only a new A drops the other
    const auto is_edited = [&] { return sources.probes && !probe_.is_unchanged(sources.a); };
    if (has_changed(sources.a, a_) || probed_ != sources.probes || is_edited()) {
      finite_ = take(MatrixRole::system, sources.a, a_);
      faithful_ = !finite_ || !sources.probes || multiplies_alike(sources.a);
      probed_ = sources.probes;
      if (finite_) a_.state = state_of(sources.a);
    }
    finite_ = a_.state.has_value();
    if (finite_ && sources.p != nullptr && !(sources.keeps_p && p_.state) && has_changed(sources.p, p_)) {
      finite_ = take(MatrixRole::preconditioning, sources.p, p_);
      if (finite_) p_.state = state_of(sources.p);
    }
    if (!finite_ || (!faithful_ && goal == Goal::linear_solves)) return;
    if (null_space_ != id_of(sources.null_space)) {
      const LocalBasis<T> basis(sources.null_space);
      engine_->set_null_space({basis.constant, basis.views()});
      null_space_ = id_of(sources.null_space);
    }
    follow_structure(sources);
    engine_->set_up(goal);
  }

  /// Whether PETSc's product is that of the entries, where it has been probed.
  bool is_faithful() const { return faithful_; }

  /// NaN and Inf in the input are an outcome and not an error, since PETSc's Newton and time steppers
  /// recover.
  Result solve(Vec b, Vec x) {
    if (!finite_) return not_finite("the matrix");
    try {
      return engine_->solve(Elements<const T>(b, on_gpu_).view(), Elements<T>(x, on_gpu_).view(), settings());
    } catch (const Error&) {
      if (!all_finite(Elements<const T>(b).view())) return not_finite("b");
      if (!all_finite(Elements<const T>(x).view())) return not_finite("the initial guess");
      throw;
    }
  }

  /// For the columns of dense matrices. Empty, on all ranks, where they must be solved one by one.
  std::vector<Result> solve(Mat b, Mat x) {
    PetscInt count = 0;
    call(MatGetSize(b, nullptr, &count));
    const DenseElements<const T> of_b(b);
    const DenseElements<T> of_x(x);
    if (!finite_ || on_any_rank(comm_, !of_b.is_packed() || !of_x.is_packed()) || !all_finite(of_b.view()) ||
        !all_finite(of_x.view()))
      return {};
    return engine_->solve_block(of_b.view(), of_x.view(), count, settings());
  }

  /// NaN and Inf pass on as from a solve.
  void precondition(Vec r, Vec z, bool transposed) {
    if (finite_)
      return engine_->precondition(Elements<const T>(r, on_gpu_).view(), Elements<T>(z, on_gpu_).view(),
                                   transposed);
    const Elements<T> local_z(z);
    std::fill_n(local_z.view().data(), local_z.view().size(), std::numeric_limits<double>::quiet_NaN());
  }

  Settings& settings() { return engine_->settings(); }

  /// That suits the whole matrix, of which our CG needs only the free rows symmetric.
  std::string method() const {
    const EngineSummary summary = engine_->summary();
    return summary.has_fixed_rows && summary.method == "cg" ? "gmres" : summary.method.letters;
  }

  /// Without its method, if it has only preconditioned.
  std::string description(bool solves) const {
    return text(engine_->description(solves ? &engine_->settings() : nullptr), "Taken from PETSc",
                on_gpu_ ? " on the GPU" : "", transposed_ ? ", transposed" : "", ": patterns ", patterns_,
                ", updates of values ", updates_, "\n");
  }

 private:
  static constexpr PetscObjectId outdated = -1;

  struct Taken {
    std::optional<Hash> state;
    std::optional<Hash> pattern;
  };

  static Result not_finite(const char* what) {
    Result result;
    result.reason = Reason::diverged_nanorinf;
    result.residual_norm = std::numeric_limits<double>::quiet_NaN();
    result.message = text(what, " holds NaN or Inf");
    return result;
  }

  bool all_finite(View<const T> local) const {
    return !on_any_rank(comm_, std::any_of(local.data(), local.data() + local.size(),
                                           [](T value) { return !std::isfinite(value); }));
  }

  /// Converting and multiplying can count as changes, so it is noted after those.
  static Hash state_of(Mat matrix) {
    Hash state;
    add_state(matrix, state);
    return state;
  }

  bool has_changed(Mat matrix, const Taken& taken) const {
    return on_any_rank(comm_, taken.state != state_of(matrix));
  }

  bool multiplies_alike(Mat matrix) {
    return probe_.renew(matrix, transposed_, [&](Vec x, Vec y) {
      engine_->apply(Elements<const T>(x, on_gpu_).view(), Elements<T>(y, on_gpu_).view());
    });
  }

  /// Whether every rank solves, on the GPU where PETSc has this matrix.
  bool shares_gpu_with(Mat matrix) const {
    const EngineSummary summary = engine_->summary();
    if (!is_of(matrix, {"aijcusparse"}) || !summary.on_gpu || on_any_rank(comm_, engine_->site() == nullptr))
      return false;
    PetscBool on_host = PETSC_FALSE;
    call(MatBoundToCPU(matrix, &on_host));
    OwnedVec v;
    call(MatCreateVecs(matrix, v.out(), nullptr));
    const Elements<const T> there(v, true);
    // It refuses another GPU's array.
    const auto look = [&] { engine_->site()->memory.holds(there.view().data()); };
    return !on_any_rank(comm_, is_true(on_host) || !attempt(look).empty());
  }

  /// False if it holds NaN or Inf.
  bool take(MatrixRole role, Mat matrix, Taken& taken) {
    taken.state.reset();
    PetscInt local_rows = 0;
    PetscInt local_columns = 0;
    call(MatGetLocalSize(matrix, &local_rows, &local_columns));
    if (on_any_rank(comm_, local_rows != local_columns))
      refuse("the matrix must be square, with rows and columns shared among the ranks in the same way");
    const bool shares_gpu = shares_gpu_with(matrix);
    if (role == MatrixRole::system) on_gpu_ = shares_gpu;
    LocalRows<T> rows(matrix, transposed_, shares_gpu && !transposed_ ? &engine_->site()->memory : nullptr);
    const Hash pattern = rows.pattern();
    const bool is_new = on_any_rank(comm_, taken.pattern != pattern);
    MatrixInput<T> input;
    const std::string error =
        attempt([&] { input = is_new ? rows.input() : MatrixInput<T>{.values = rows.values()}; });
    if (on_any_rank(comm_, !error.empty())) fail(error.empty() ? "another rank is out of memory" : error);
    try {
      if (is_new) {
        engine_->assemble(role, input);
        taken.pattern = pattern;
        ++patterns_;
        if (role == MatrixRole::system) forget_all_but_a();
      } else {
        engine_->update_values(role, input.values);
        ++updates_;
      }
    } catch (const Error&) {
      if (all_finite(LocalRows<T>(matrix, false, nullptr).values())) throw;
      return false;
    }
    return true;
  }

  /// The rows may be shared out anew.
  void forget_all_but_a() {
    p_ = {};
    probe_.forget();
    if (null_space_ != 0) null_space_ = outdated;
    structure_ = {};
  }

  void follow_structure(const Sources& sources) {
    const PcStructure& given = sources.structure;
    const std::array ids{id_of(given.fields), id_of(given.ends), id_of(given.tangents),
                         id_of(given.coordinates), id_of(sources.near_null_space)};
    if (!on_any_rank(comm_, ids != structure_ || (has_modes_ && ids == decltype(ids){}))) return;
    const Index rows = engine_->summary().rows;
    if (given.fields != nullptr && !on_any_rank(comm_, size_of(given.fields) != rows))
      engine_->set_fields(whole_numbers<T>(given.fields));
    const bool has_edges = !on_any_rank(comm_, !given.has_edges() || size_of(given.ends) != 2 * rows);
    if (has_edges) take_edges(given);
    has_modes_ = sources.near_null_space == nullptr && !has_edges && take_coordinates(given.coordinates);
    if (!has_modes_) {
      LocalBasis<T> basis(sources.near_null_space);
      if (basis.constant) basis.vectors.emplace_back(static_cast<std::size_t>(rows), T{1});
      engine_->set_near_null_space(basis.views());
      has_modes_ = !basis.vectors.empty();
    }
    structure_ = ids;
  }

  static Index size_of(Vec kept) { return Elements<const T>(kept).view().size(); }

  static Index dimension_of(Vec kept) {
    PetscInt dimension = 0;
    call(VecGetBlockSize(kept, &dimension));
    return dimension;
  }

  void take_edges(const PcStructure& given) {
    const std::vector<Index> ends = whole_numbers<T>(given.ends);
    if (given.tangents != nullptr)
      return engine_->set_edges(ends, Elements<const T>(given.tangents).view(), dimension_of(given.tangents));
    engine_->set_edges(ends, tangents_of<T>(given.gradient, given.coordinates),
                       dimension_of(given.coordinates));
  }

  /// They count only if they have an element for each displacement, of the whole or of a saddle point's first
  /// block. GAMG takes others too, so those are no error.
  bool take_coordinates(Vec coordinates) {
    if (on_any_rank(comm_, coordinates == nullptr)) return false;
    const EngineSummary summary = engine_->summary();
    const Index dimension = dimension_of(coordinates);
    const Elements<const T> at(coordinates);
    const bool of_a_block = on_any_rank(comm_, at.view().size() < summary.rows);
    return !on_any_rank(
               comm_, at.view().size() > summary.rows || (!of_a_block && dimension != summary.block_size)) &&
           attempt([&] { engine_->set_coordinates(at.view(), dimension, std::nullopt); }).empty();
  }

  MPI_Comm comm_;
  std::unique_ptr<Engine<T>> engine_;
  bool transposed_;
  Taken a_;
  Taken p_;
  Index patterns_ = 0;
  Index updates_ = 0;
  Probe probe_;
  bool probed_ = false;
  bool faithful_ = true;
  bool on_gpu_ = false;  // PETSc's arrays are used there
  bool finite_ = true;
  PetscObjectId null_space_ = 0;
  std::array<PetscObjectId, 5> structure_{};  // of its parts, and of the near-null space
  bool has_modes_ = false;
};

}  // namespace conjure::detail::petsc
