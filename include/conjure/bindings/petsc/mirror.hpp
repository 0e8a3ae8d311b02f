// An engine that follows a PETSc matrix as it changes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/arrays.hpp"
#include "conjure/mpi.hpp"

namespace conjure::detail::petsc {

/// All but `settings` and `description` are collective. T is `PetscScalar`, so that this compiles where that
/// is not double.
template <class T>
class Mirror {
 public:
  Mirror(MPI_Comm comm, std::unique_ptr<Engine<T>> engine) : comm_(comm), engine_(std::move(engine)) {}

  /// Whether it has taken another matrix than this one as it is now.
  bool is_behind(Mat matrix) const {
    return version_ &&
           on_any_rank(comm_, version_ != version_of(matrix) || values_ != hash_of_values<T>(matrix));
  }

  /// Takes whatever is new of the matrix and its null spaces, and builds the preconditioner.
  void follow(Mat matrix, bool with_near_null_space) {
    if (!version_ || is_behind(matrix)) take_entries(matrix);
    if (!finite_) return;
    MatNullSpace space = nullptr;
    call(MatGetNullSpace(matrix, &space));
    if (null_space_ != id_of(space)) {
      const OwnBasis<T> basis(space);
      engine_->set_null_space({basis.constant, basis.views()});
      null_space_ = id_of(space);
    }
    call(MatGetNearNullSpace(matrix, &space));
    if (with_near_null_space && near_null_space_ != id_of(space)) {
      OwnBasis<T> basis(space);
      if (basis.constant) basis.vectors.emplace_back(static_cast<std::size_t>(engine_->summary().rows), T{1});
      engine_->set_near_null_space(basis.views());
      near_null_space_ = id_of(space);
    }
    engine_->set_up(Goal::linear_solves);
  }

  /// NaN and Inf in the input are an outcome and not an error, since PETSc's Newton and time steppers
  /// recover.
  Result solve(Vec b, Vec x) {
    if (!finite_) return not_finite("the matrix");
    const Elements<const T> own_b(b);
    const Elements<T> own_x(x);
    try {
      return engine_->solve(own_b.view(), own_x.view(), settings());
    } catch (const Error&) {
      if (!all_finite(own_b.view())) return not_finite("b");
      if (!all_finite(own_x.view())) return not_finite("the initial guess");
      throw;
    }
  }

  Settings& settings() { return engine_->settings(); }
  std::string description() const {
    return text(engine_->description(engine_->settings()), "Taken from PETSc: patterns ", patterns_,
                ", updates of values ", updates_, "\n");
  }

 private:
  using Version = std::pair<PetscObjectId, PetscObjectState>;
  static constexpr PetscObjectId outdated = -1;

  static Version version_of(Mat matrix) {
    PetscObjectState state = 0;
    call(PetscObjectStateGet(object(matrix), &state));
    return {id_of(matrix), state};
  }

  static Result not_finite(const char* what) {
    Result result;
    result.reason = Reason::diverged_nanorinf;
    result.residual_norm = std::numeric_limits<double>::quiet_NaN();
    result.message = text(what, " holds NaN or Inf");
    return result;
  }

  bool all_finite(View<const T> own) const {
    return !on_any_rank(comm_, std::any_of(own.data(), own.data() + own.size(),
                                           [](T value) { return !std::isfinite(value); }));
  }

  void take_entries(Mat matrix) {
    version_.reset();
    check_matrix(matrix);
    const OwnRows<T> rows(matrix);
    finite_ = all_finite(rows.values);
    if (!finite_) return;
    const std::uint64_t pattern = rows.pattern();
    if (on_any_rank(comm_, pattern_ != pattern)) {
      const CsrArrays<T> csr{std::ssize(rows.offsets) - 1, rows.global_columns, rows.offsets, rows.columns,
                             rows.values};
      engine_->assemble(MatrixRole::system, MatrixInput<T>::of(csr));
      pattern_ = pattern;
      ++patterns_;
      // The rows may be shared out anew.
      if (null_space_ != 0) null_space_ = outdated;
      if (near_null_space_ != 0) near_null_space_ = outdated;
    } else {
      engine_->update_values(MatrixRole::system, rows.values);
      ++updates_;
    }
    version_ = version_of(matrix);
    values_ = hash_of_values<T>(matrix);
  }

  MPI_Comm comm_;
  std::unique_ptr<Engine<T>> engine_;
  std::optional<Version> version_;
  std::optional<std::uint64_t> pattern_;
  std::uint64_t values_ = 0;
  Index patterns_ = 0;
  Index updates_ = 0;
  bool finite_ = true;
  PetscObjectId null_space_ = 0;
  PetscObjectId near_null_space_ = 0;
};

}  // namespace conjure::detail::petsc
