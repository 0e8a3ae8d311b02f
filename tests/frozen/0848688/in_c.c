#include <conjure/conjure.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// The answer is (1, 2), and half that after the new values.
static int solves(conjure_solver* solver, int status, double scale) {
  const double b[] = {6, 7};
  double x[] = {0, 0};
  if (status == CONJURE_OK) status = conjure_solve(solver, b, x);
  if (status != CONJURE_OK) puts(conjure_last_error(solver));
  const int64_t iterations = conjure_iterations(solver);
  return status == 0 && conjure_converged(solver) && conjure_reason(solver) > 0 && iterations == 2 &&
         conjure_residual_norm(solver) < 1e-9 && conjure_relative_residual(solver) < 1e-10 &&
         fabs(x[0] - scale) < 1e-9 && fabs(x[1] - 2 * scale) < 1e-9;
}

static int uses(conjure_solver* solver) {
  const int32_t rows[] = {0, 0, 1, 1};
  const int32_t columns[] = {0, 1, 0, 1};
  const int32_t offsets[] = {0, 2, 4};
  const int64_t wide_rows[] = {1, 1, 2, 2};
  const int64_t wide_columns[] = {1, 2, 1, 2};
  const int64_t wide_offsets[] = {1, 3, 5};
  const double values[] = {4, 1, 1, 3};
  const double twice[] = {8, 2, 2, 6};
  const int right =
      !conjure_uses_gpu(solver) &&
      solves(solver, conjure_assemble_coo32(solver, 2, 4, rows, columns, values, 0), 1) &&
      solves(solver, conjure_assemble_coo64(solver, 2, 4, wide_rows, wide_columns, values, 1), 1) &&
      solves(solver, conjure_assemble_csr32(solver, 2, 4, offsets, columns, values, 0), 1) &&
      solves(solver, conjure_assemble_csr64(solver, 2, 4, wide_offsets, wide_columns, values, 1), 1) &&
      solves(solver, conjure_update_values(solver, twice), 0.5) && conjure_solve(solver, NULL, NULL) == 2;
  conjure_destroy(solver);
  return right;
}

// A spring between two points, whose eigenvalues are 0 and 2, and half that with the mass.
static int uses_the_rest(void) {
  const int32_t rows[] = {0, 0, 1, 1};
  const int32_t columns[] = {0, 1, 0, 1};
  const int32_t diagonal[] = {0, 1};
  const int64_t wide_diagonal[] = {1, 2};
  const double values[] = {1, -1, -1, 1};
  const double twos[] = {2, 2};
  const double b[] = {1, -1};
  double x[] = {0, 0};
  double vector[] = {0, 0};
  double eigenvalue = 0;
  double residual = 1;
  const char* text = NULL;
  conjure_solver* solver = NULL;
  const int right =
      conjure_create(&solver, "-space host -log_view") == 0 && conjure_set_stream(solver, NULL) == 0 &&
      conjure_assemble_coo32(solver, 2, 4, rows, columns, values, 0) == 0 &&
      conjure_assemble_mass_coo32(solver, 2, diagonal, diagonal, twos, 0) == 0 &&
      conjure_assemble_mass_coo64(solver, 2, wide_diagonal, wide_diagonal, twos, 1) == 0 &&
      conjure_eigenpairs(solver, 1, CONJURE_LARGEST, 0, 0, 0, vector, &eigenvalue, &residual) == 0 &&
      fabs(eigenvalue - 1) < 1e-8 && residual < 1e-6 && conjure_set_coordinates(solver, 2, b) == 0 &&
      conjure_set_near_null_space(solver, 1, twos) == 0 && conjure_set_null_space(solver, 1, 0, NULL) == 0 &&
      conjure_solve(solver, b, x) == 0 && fabs(x[0] - 0.5) < 1e-8 &&
      conjure_eigenpairs(solver, 1, CONJURE_SMALLEST, 1e-7, 100, 0, vector, &eigenvalue, NULL) == 0 &&
      fabs(eigenvalue - 1) < 1e-8 && conjure_profile(solver, CONJURE_TEXT, &text) == 0 && strlen(text) > 0 &&
      conjure_profile(solver, CONJURE_JSON, &text) == 0 && strstr(text, "peak_bytes") != NULL;
  if (!right) puts(conjure_last_error(solver));
  conjure_destroy(solver);
  return right;
}

int main(void) {
  const char* options = "-space host -ksp_rtol 1e-10";
  conjure_solver* solver = NULL;
  int right =
      CONJURE_NOT_CONVERGED + CONJURE_ERROR == 3 && conjure_create(&solver, options) == 0 && uses(solver);
#ifdef MPI_VERSION
  MPI_Init(NULL, NULL);
  right = right && conjure_create_mpi(&solver, MPI_COMM_SELF, options) == 0 && uses(solver);
  right =
      right && conjure_create_mpi_fortran(&solver, MPI_Comm_c2f(MPI_COMM_SELF), options) == 0 && uses(solver);
  MPI_Finalize();
#endif
  return right && uses_the_rest() ? 0 : 1;
}
