// The functions of conjure.h. With CONJURE_C_WITH_MPI they can use several ranks.
#include "conjure/conjure.h"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <limits>
#include <new>
#include <optional>

#include "c_solver.hpp"

#ifdef __CUDACC__
#include "conjure/cuda.cuh"
#endif
#ifdef CONJURE_C_WITH_MPI
#include "conjure/mpi.hpp"
#endif

struct conjure_solver {
  std::optional<conjure::detail::CSolver> solver;  // empty if creating it failed
  conjure::Result result;
  bool solved = false;
  std::vector<conjure::Result> columns;  // of the latest solve, if that was of a block
  char error[1024] = {};                 // of fixed size, so that noting an error cannot fail
};

namespace conjure::detail::bindings {
namespace {

using Form = MatrixInput<double>::Form;

/// Turns whatever the work throws into a status and the handle's error.
template <class Work>
int guarded(conjure_solver& handle, const Work& work) noexcept {
  const auto note = [&](const char* message) {
    std::snprintf(handle.error, sizeof handle.error, "%s", message);
    return CONJURE_ERROR;
  };
  handle.error[0] = '\0';
  const HeldTraps held;
  try {
    work();
    return CONJURE_OK;
  } catch (const std::bad_alloc&) {
    return note("out of host memory");
  } catch (const std::exception& error) {
    return note(error.what());
  } catch (...) {
    return note("an exception of an unknown type");
  }
}

/// A handle whose creation failed keeps that error.
template <class Work>
int with_solver(conjure_solver* handle, const Work& work) noexcept {
  if (handle == nullptr || !handle->solver) return CONJURE_ERROR;
  return guarded(*handle, [&] { work(*handle->solver); });
}

/// A rank that has no place for its handle still takes part, so that the others hear of it.
template <class MakeComm>
int create(conjure_solver** place, const char* flags, const MakeComm& make_comm) noexcept {
  conjure_solver stand_in;
  if (place != nullptr) *place = new (std::nothrow) conjure_solver;
  const bool placed = place != nullptr && *place != nullptr;
  conjure_solver& handle = placed ? **place : stand_in;
  return guarded(handle, [&] { handle.solver.emplace(make_comm(), placed, flags); });
}

template <class I>
int assemble(conjure_solver* handle, Form form, Index rows, Index entries, const I* row_array,
             const I* column_indices, const double* values, int base,
             MatrixRole role = MatrixRole::system) noexcept {
  const Index offsets = std::min(rows, std::numeric_limits<Index>::max() - 1) + 1;
  const Indices row_view(row_array, form == Form::csr ? offsets : entries);
  return with_solver(handle, [&](CSolver& solver) {
    solver.assemble(role, {form, rows, rows, row_view, {column_indices, entries}, {values, entries}, base});
  });
}

#ifdef CONJURE_C_WITH_MPI
Mpi from_fortran(int handle) {
  if (!mpi_is_running()) return MPI_COMM_NULL;  // Mpi then says that MPI is not running
  MPI_Comm comm = MPI_Comm_f2c(handle);
  if (comm == MPI_Comm{}) fail(handle, " is not the Fortran handle of a communicator");
  return comm;
}
#else
Self from_fortran(int /*handle*/) { fail("the library was built without MPI, and takes no communicator"); }
#endif

bool has_result(const conjure_solver* handle) { return handle != nullptr && handle->solved; }

/// Keeps the result that the work returns.
template <class Work>
int report(conjure_solver* handle, const Work& work) noexcept {
  const int status = with_solver(handle, [&](CSolver& solver) {
    handle->solved = false;
    const Result& result = handle->result = work(solver);
    handle->solved = true;
    std::cout.flush();  // what flags print must not wait behind Fortran's own buffer
    if (!result.converged) fail(to_string(result.reason), ": ", result.message);
  });
  return status != CONJURE_OK && has_result(handle) ? CONJURE_NOT_CONVERGED : status;
}

template <class Work>
int solve(conjure_solver* handle, const Work& work) noexcept {
  if (handle != nullptr) handle->columns.clear();
  return report(handle, work);
}

}  // namespace
}  // namespace conjure::detail::bindings

namespace bindings = conjure::detail::bindings;
using conjure::detail::CSolver;

void conjure_start_gpu(int opens) {
  conjure::detail::attempt([&] { conjure::detail::start_gpu<conjure::AnySpace::gpu_type>(opens != 0); });
}

int conjure_create(conjure_solver** solver, const char* options) {
  return bindings::create(solver, options, [] { return conjure::Self(); });
}

#ifdef CONJURE_C_WITH_MPI
int conjure_create_mpi(conjure_solver** solver, MPI_Comm comm, const char* options) {
  return bindings::create(solver, options, [&] { return conjure::Mpi(comm); });
}
#endif

int conjure_create_mpi_fortran(conjure_solver** solver, int comm, const char* options) {
  return bindings::create(solver, options, [&] { return bindings::from_fortran(comm); });
}

int conjure_assemble_coo32(conjure_solver* solver, int64_t rows, int64_t entries, const int32_t* row_indices,
                           const int32_t* column_indices, const double* values, int base) {
  return bindings::assemble(solver, bindings::Form::triplets, rows, entries, row_indices, column_indices,
                            values, base);
}

int conjure_assemble_coo64(conjure_solver* solver, int64_t rows, int64_t entries, const int64_t* row_indices,
                           const int64_t* column_indices, const double* values, int base) {
  return bindings::assemble(solver, bindings::Form::triplets, rows, entries, row_indices, column_indices,
                            values, base);
}

int conjure_assemble_csr32(conjure_solver* solver, int64_t rows, int64_t entries, const int32_t* offsets,
                           const int32_t* column_indices, const double* values, int base) {
  return bindings::assemble(solver, bindings::Form::csr, rows, entries, offsets, column_indices, values,
                            base);
}

int conjure_assemble_csr64(conjure_solver* solver, int64_t rows, int64_t entries, const int64_t* offsets,
                           const int64_t* column_indices, const double* values, int base) {
  return bindings::assemble(solver, bindings::Form::csr, rows, entries, offsets, column_indices, values,
                            base);
}

int conjure_assemble_mass_coo32(conjure_solver* solver, int64_t entries, const int32_t* row_indices,
                                const int32_t* column_indices, const double* values, int base) {
  return bindings::assemble(solver, bindings::Form::triplets, 0, entries, row_indices, column_indices, values,
                            base, conjure::detail::MatrixRole::mass);
}

int conjure_assemble_mass_coo64(conjure_solver* solver, int64_t entries, const int64_t* row_indices,
                                const int64_t* column_indices, const double* values, int base) {
  return bindings::assemble(solver, bindings::Form::triplets, 0, entries, row_indices, column_indices, values,
                            base, conjure::detail::MatrixRole::mass);
}

int conjure_assemble_like(conjure_solver* solver, const conjure_solver* other, const double* values) {
  return bindings::with_solver(solver, [&](CSolver& inner) {
    inner.assemble_like(other != nullptr && other->solver ? &*other->solver : nullptr, values);
  });
}

int conjure_update_values(conjure_solver* solver, const double* values) {
  return bindings::with_solver(solver, [&](CSolver& inner) { inner.update_values(values); });
}

int conjure_update_values_in_parts(conjure_solver* solver, int count, const double* const* parts,
                                   const int64_t* sizes) {
  return bindings::with_solver(solver, [&](CSolver& inner) { inner.update_values(count, parts, sizes); });
}

int conjure_set_tolerances(conjure_solver* solver, double rtol, double atol, double residual_scale,
                           int64_t min_iterations, int64_t max_iterations) {
  return bindings::with_solver(solver, [&](CSolver& inner) {
    inner.set_tolerances(rtol, atol, residual_scale, min_iterations, max_iterations);
  });
}

int conjure_set_null_space(conjure_solver* solver, int constant, int count, const double* vectors) {
  return bindings::with_solver(solver, [&](CSolver& inner) {
    inner.engine().set_null_space({constant != 0, inner.views(count, vectors)});
  });
}

int conjure_set_near_null_space(conjure_solver* solver, int count, const double* vectors) {
  return bindings::with_solver(
      solver, [&](CSolver& inner) { inner.engine().set_near_null_space(inner.views(count, vectors)); });
}

int conjure_set_coordinates(conjure_solver* solver, int dimension, const double* coordinates) {
  return bindings::with_solver(solver,
                               [&](CSolver& inner) { inner.set_coordinates(dimension, coordinates); });
}

int conjure_set_points(conjure_solver* solver, int dimension, const double* points, const int* components) {
  return bindings::with_solver(solver,
                               [&](CSolver& inner) { inner.set_points(dimension, points, components); });
}

int conjure_set_fields(conjure_solver* solver, const int* fields) {
  return bindings::with_solver(solver, [&](CSolver& inner) { inner.set_fields(fields); });
}

int conjure_set_gradient(conjure_solver* solver, int dimension, int64_t vertices, const double* coordinates,
                         int64_t entries, const int64_t* row_indices, const int64_t* column_indices,
                         const double* values, int base) {
  return bindings::with_solver(solver, [&](CSolver& inner) {
    inner.set_gradient({{row_indices, entries},
                        {column_indices, entries},
                        {values, entries},
                        base,
                        {coordinates, vertices},
                        dimension});
  });
}

int conjure_set_stream(conjure_solver* solver, void* stream) {
  return bindings::with_solver(solver, [&](CSolver& inner) { inner.engine().set_stream(stream); });
}

int conjure_solve(conjure_solver* solver, const double* b, double* x) {
  return bindings::solve(solver, [&](CSolver& inner) { return inner.solve(b, x, false); });
}

int conjure_solve_transpose(conjure_solver* solver, const double* b, double* x) {
  return bindings::solve(solver, [&](CSolver& inner) { return inner.solve(b, x, true); });
}

int conjure_solve_block(conjure_solver* solver, int count, const double* b, double* x) {
  return bindings::solve(solver, [&](CSolver& inner) {
    const auto& all = solver->columns = inner.solve_block(count, b, x);
    const auto failed = std::ranges::find(all, false, &conjure::Result::converged);
    return failed != all.end() ? *failed : all.front();
  });
}

int conjure_select_column(conjure_solver* solver, int column) {
  return bindings::report(solver, [&](CSolver& /*inner*/) {
    if (column < 0 || column >= std::ssize(solver->columns))
      conjure::detail::fail("the latest solve was no block with a column ", column, " (counted from 0)");
    return solver->columns[static_cast<std::size_t>(column)];
  });
}

int conjure_eigenpairs(conjure_solver* solver, int count, int which, double tolerance, int64_t max_iterations,
                       int use_guess, double* vectors, double* eigenvalues, double* residuals) {
  return bindings::solve(solver, [&](CSolver& inner) {
    conjure::EigenSettings settings{.count = count, .use_guess = use_guess != 0};
    if (tolerance != 0) settings.tolerance = tolerance;
    if (max_iterations != 0) settings.max_iterations = max_iterations;
    const conjure::EigenResult found = inner.eigenpairs(settings, which, vectors, eigenvalues, residuals);
    return conjure::Result{found.converged, found.reason, found.iterations, 0, 0, found.message};
  });
}

int conjure_profile(conjure_solver* solver, int form, const char** profile) {
  return bindings::with_solver(solver, [&](CSolver& inner) { inner.profile(form, profile); });
}

int conjure_converged(const conjure_solver* solver) {
  return bindings::has_result(solver) && solver->result.converged ? 1 : 0;
}

int conjure_reason(const conjure_solver* solver) {
  return bindings::has_result(solver) ? static_cast<int>(solver->result.reason) : 0;
}

int64_t conjure_iterations(const conjure_solver* solver) {
  return bindings::has_result(solver) ? solver->result.iterations : 0;
}

double conjure_residual_norm(const conjure_solver* solver) {
  return bindings::has_result(solver) ? solver->result.residual_norm : 0;
}

double conjure_initial_residual_norm(const conjure_solver* solver) {
  return bindings::has_result(solver) ? solver->result.initial_residual_norm : 0;
}

double conjure_inconsistency(const conjure_solver* solver) {
  return bindings::has_result(solver) ? solver->result.inconsistency : 0;
}

double conjure_relative_residual(const conjure_solver* solver) {
  return bindings::has_result(solver) ? solver->result.relative_residual : 0;
}

int conjure_uses_gpu(const conjure_solver* solver) {
  return solver != nullptr && solver->solver && solver->solver->engine().summary().on_gpu ? 1 : 0;
}

const char* conjure_last_error(const conjure_solver* solver) {
  return solver == nullptr ? "the solver is a null handle: create it first" : solver->error;
}

void conjure_destroy(conjure_solver* solver) { delete solver; }
