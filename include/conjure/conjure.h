// The C interface, in double precision. docs/c_and_fortran.md explains it, and how CMake builds its library.
//
// Every array may be on the host or, if the solver uses a GPU, on that GPU. None is kept after a call.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

#ifdef CONJURE_C_WITH_MPI
#include <mpi.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct conjure_solver conjure_solver;  // NOLINT(modernize-use-using)

/// The status that the calls return. Unless it is CONJURE_OK, `conjure_last_error` says why.
enum { CONJURE_OK = 0, CONJURE_NOT_CONVERGED = 1, CONJURE_ERROR = 2 };

/// Starts CUDA in the background, which otherwise takes the first solver some tenths of a second. The first
/// rank of a node gives 1 for `opens`, and then opens the GPU too if there is only one. It cannot fail.
void conjure_start_gpu(int opens);

/// A solver for one process. `options` holds flags such as "-space cuda -ksp_rtol 1e-6", or is NULL. Even a
/// failure gives a handle, which holds the error and must be destroyed.
int conjure_create(conjure_solver** solver, const char* options);

#ifdef MPI_VERSION
/// A solver for the ranks of a communicator. All calls on it are collective but those that take it as const.
int conjure_create_mpi(conjure_solver** solver, MPI_Comm comm, const char* options);
#endif

/// The same for a communicator's Fortran handle.
int conjure_create_mpi_fortran(conjure_solver** solver, int comm, const char* options);

/// A square matrix from triplets in any order, with global indices that count from `base`, 0 or 1. Repeated
/// entries add up. This process owns `rows` rows, after those of the lower ranks, and may add to any row.
int conjure_assemble_coo32(conjure_solver* solver, int64_t rows, int64_t entries, const int32_t* row_indices,
                           const int32_t* column_indices, const double* values, int base);
int conjure_assemble_coo64(conjure_solver* solver, int64_t rows, int64_t entries, const int64_t* row_indices,
                           const int64_t* column_indices, const double* values, int base);

/// The same from this process's rows. Its `rows + 1` offsets run from `base` to `base + entries`.
int conjure_assemble_csr32(conjure_solver* solver, int64_t rows, int64_t entries, const int32_t* offsets,
                           const int32_t* column_indices, const double* values, int base);
int conjure_assemble_csr64(conjure_solver* solver, int64_t rows, int64_t entries, const int64_t* offsets,
                           const int64_t* column_indices, const double* values, int base);

/// A matrix with the pattern that another solver has assembled, and with values in the same order. The two
/// share their index arrays, and neither depends on the other afterwards.
int conjure_assemble_like(conjure_solver* solver, const conjure_solver* other, const double* values);

/// New values, as many as were assembled and in their order.
int conjure_update_values(conjure_solver* solver, const double* values);

/// The same from `count` arrays that follow each other in that order, such as a diagonal and two triangles.
/// One that is given twice travels once. The lists `parts` and `sizes` are on the host.
int conjure_update_values_in_parts(conjure_solver* solver, int count, const double* const* parts,
                                   const int64_t* sizes);

/// For later solves, in place of -ksp_rtol, -ksp_atol, -ksp_residual_scale, -ksp_min_it and -ksp_max_it.
int conjure_set_tolerances(conjure_solver* solver, double rtol, double atol, double residual_scale,
                           int64_t min_iterations, int64_t max_iterations);

/// Solves A x = b, starting from x. Both have an element for each row of this process.
int conjure_solve(conjure_solver* solver, const double* b, double* x);
/// The same for the transpose of A, with the same set-up.
int conjure_solve_transpose(conjure_solver* solver, const double* b, double* x);
/// The same for A and `count` vectors, one after the other. The result is that of the first column that
/// failed, or else of the first.
int conjure_solve_block(conjure_solver* solver, int count, const double* b, double* x);
/// Makes that of another of its columns, from 0, the latest result, and returns its status. It is not
/// collective.
int conjure_select_column(conjure_solver* solver, int column);

/// The vectors that a singular matrix sends to zero: the vector of ones if `constant` is not 0, and `count`
/// more, one after the other. They come after the matrix, hold for later ones too, and are checked at the
/// next solve.
int conjure_set_null_space(conjure_solver* solver, int constant, int count, const double* vectors);

/// For multigrid: `count` vectors that the matrix nearly sends to zero, given in the same way.
int conjure_set_near_null_space(conjure_solver* solver, int count, const double* vectors);

/// Makes the rigid motions of a body its near-null space. `coordinates` is on the host, and has an element
/// for each row: x, y and z of the first node, and so on. `dimension` is 2 or 3.
int conjure_set_coordinates(conjure_solver* solver, int dimension, const double* coordinates);

/// The same from a point for each row, and the axis along which its unknown moves that: from 0, or -1 for
/// none. Both are on the host, like the arrays of the next two.
int conjure_set_points(conjure_solver* solver, int dimension, const double* points, const int* components);

/// The field of each row, from 0, for a saddle point whose fields are not to be found from the matrix.
int conjure_set_fields(conjure_solver* solver, const int* fields);

/// For edge elements: the coordinates of this process's next few vertices, and the triplets of its rows of
/// the discrete gradient.
int conjure_set_gradient(conjure_solver* solver, int dimension, int64_t vertices, const double* coordinates,
                         int64_t entries, const int64_t* row_indices, const int64_t* column_indices,
                         const double* values, int base);

/// Orders all later work on this `cudaStream_t`, which must outlive the solver. NULL is the default stream.
/// On the host it does nothing.
int conjure_set_stream(conjure_solver* solver, void* stream);

/// B for A x = lambda B x, from triplets as for the matrix. It holds until another matrix is assembled.
int conjure_assemble_mass_coo32(conjure_solver* solver, int64_t entries, const int32_t* row_indices,
                                const int32_t* column_indices, const double* values, int base);
int conjure_assemble_mass_coo64(conjure_solver* solver, int64_t entries, const int64_t* row_indices,
                                const int64_t* column_indices, const double* values, int base);

/// An end of the spectrum.
enum { CONJURE_SMALLEST = 0, CONJURE_LARGEST = 1 };

/// `count` eigenpairs of a symmetric matrix, by LOBPCG. A `tolerance` or `max_iterations` of 0 takes the
/// default. `vectors` gets this process's rows of one vector after the other, and holds the start if
/// `use_guess` is not 0. `eigenvalues` and `residuals` are on the host; the latter may be NULL.
int conjure_eigenpairs(conjure_solver* solver, int count, int which, double tolerance, int64_t max_iterations,
                       int use_guess, double* vectors, double* eigenvalues, double* residuals);

/// The forms of a profile.
enum { CONJURE_TEXT = 0, CONJURE_JSON = 1 };

/// Points `profile` to what the solver has done so far, which lasts until the next such call or
/// `conjure_destroy`. It needs -log_view.
int conjure_profile(conjure_solver* solver, int form, const char** profile);

/// The result of the latest solve, linear or for eigenpairs; the residuals are those of a linear one. All are
/// 0 before the first, and after one that was an error.
int conjure_converged(const conjure_solver* solver);
int conjure_reason(const conjure_solver* solver);  // PETSc's number, or -100 for stagnation
int64_t conjure_iterations(const conjure_solver* solver);
double conjure_residual_norm(const conjure_solver* solver);
double conjure_initial_residual_norm(const conjure_solver* solver);
double conjure_relative_residual(const conjure_solver* solver);
double conjure_inconsistency(const conjure_solver* solver);  // the share of b in a given null space

/// 1 if the solves run on a GPU, and 0 if on the host.
int conjure_uses_gpu(const conjure_solver* solver);

/// One line on the latest call that returned a status; empty if that was CONJURE_OK. It is never NULL, and
/// lasts until the next such call or `conjure_destroy`.
const char* conjure_last_error(const conjure_solver* solver);

/// NULL is allowed.
void conjure_destroy(conjure_solver* solver);

#ifdef __cplusplus
}
#endif
