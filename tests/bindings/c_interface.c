// The C interface with arrays on the host, alone or on several ranks.
#include <sys/mman.h>

#include "system.h"

static void solves_every_form(const char* options) {
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, options));
  CHECK(!conjure_converged(solver) && conjure_reason(solver) == 0);
  for (int form = 0; form < forms; ++form) {
    for (int base = 0; base <= 1; ++base) {
      System s = make_system(base);
      SUCCEEDS(assemble(solver, form, &s, &s, base));
      SUCCEEDS(conjure_solve(solver, s.b, s.x));
      CHECK(is_solved(&s, 1));
      CHECK(conjure_converged(solver) && conjure_reason(solver) == 2);
      CHECK(conjure_iterations(solver) > 5 && conjure_iterations(solver) <= n);
      CHECK(conjure_relative_residual(solver) <= 1e-8);
      SUCCEEDS(conjure_solve(solver, s.b, s.x));
      CHECK(conjure_iterations(solver) == 0);
      double_values(&s);
      SUCCEEDS(conjure_update_values(solver, s.values));
      SUCCEEDS(conjure_solve(solver, s.b, s.x));
      CHECK(is_solved(&s, 0.5));
    }
  }
  conjure_destroy(solver);
}

/// The system's row j is then the matrix's column j.
static void solves_with_the_transpose(void) {
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, "-space host"));
  System s = make_system(0);
  for (int k = 0; k < s.entries; ++k) {
    if (s.columns32[k] >= s.rows32[k]) continue;
    s.values[k] -= 1;
    s.b[s.rows32[k] - s.first] -= s.columns32[k] + 1;
  }
  SUCCEEDS(conjure_assemble_coo32(solver, s.rows, s.entries, s.columns32, s.rows32, s.values, 0));
  SUCCEEDS(conjure_solve_transpose(solver, s.b, s.x));
  CHECK(is_solved(&s, 1));
  conjure_destroy(solver);
}

static void solves_a_block(void) {
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, "-space host"));
  System s = make_system(0);
  SUCCEEDS(assemble(solver, coo32, &s, &s, 0));
  double b[3 * sizeof s.b / sizeof(double)] = {0};
  double x[sizeof b / sizeof(double)] = {0};
  for (int k = 0; k < s.rows; ++k) b[2 * s.rows + k] = s.b[k];
  SUCCEEDS(conjure_solve_block(solver, 3, b, x));
  CHECK(conjure_iterations(solver) == 0);
  for (int k = 0; k < s.rows; ++k) s.x[k] = x[2 * s.rows + k];
  CHECK(is_solved(&s, 1));
  SUCCEEDS(conjure_select_column(solver, 2));
  CHECK(conjure_iterations(solver) > 0);
  CHECK(conjure_select_column(solver, 3) == CONJURE_ERROR);
  CHECK(conjure_solve_block(solver, -1, b, x) == CONJURE_ERROR);
  CHECK(conjure_select_column(solver, 0) == CONJURE_ERROR);
  conjure_destroy(solver);
}

static void tells_of_no_convergence(void) {
  System s = make_system(0);
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, "-ksp_max_it 2"));
  SUCCEEDS(assemble(solver, coo32, &s, &s, 0));
  check_status(conjure_solve(solver, s.b, s.x), CONJURE_NOT_CONVERGED, &solver, "DIVERGED_ITS: ", __LINE__);
  CHECK(!conjure_converged(solver) && conjure_reason(solver) == -3 && conjure_iterations(solver) == 2);
  double squares = (5.0 * n + 3) * (5.0 * n + 3);  // b is 2, 4, 6, ..., and last 5 n + 3
  for (int i = 1; i < n; ++i) squares += 4.0 * i * i;
  CHECK(conjure_relative_residual(solver) > 1e-3);
  CHECK(fabs(conjure_residual_norm(solver) / conjure_relative_residual(solver) - sqrt(squares)) < 1e-9);
  FAILS(conjure_solve(solver, NULL, s.x), "b is a null pointer");
  CHECK(conjure_reason(solver) == 0 && conjure_iterations(solver) == 0);
  conjure_destroy(solver);
}

static void takes_a_step(const char* options) {
  System s = make_system(0);
  conjure_solver* first = NULL;
  conjure_solver* solver = NULL;
  conjure_start_gpu(rank == 0);
  CHECK(create(&first, options) == CONJURE_OK);
  SUCCEEDS(create(&solver, options));
  FAILS(conjure_assemble_like(solver, first, s.values), "the other solver has no matrix");
  CHECK(assemble(first, coo32, &s, &s, 0) == CONJURE_OK);
  SUCCEEDS(conjure_assemble_like(solver, first, s.values));
  conjure_destroy(first);
  double_values(&s);
  const int64_t sizes[] = {s.entries / 3, s.entries - s.entries / 3};
  const double* parts[] = {s.values, s.values + sizes[0]};
  SUCCEEDS(conjure_update_values_in_parts(solver, 2, parts, sizes));
  FAILS(conjure_update_values_in_parts(solver, 2, NULL, sizes), "parts is a null pointer");
  FAILS(conjure_set_tolerances(solver, 0, 0, -1, 0, 0), "residual_scale must be");
  SUCCEEDS(conjure_set_tolerances(solver, 0.9, 0, 4, 3, 50));
  SUCCEEDS(conjure_solve(solver, s.b, s.x));
  CHECK(conjure_iterations(solver) == 3);
  CHECK(fabs(conjure_initial_residual_norm(solver) - (1.0 * n * (n - 1) + 5 * n + 3) / 4) < 1e-9);
  SUCCEEDS(conjure_set_tolerances(solver, 1e-10, 0, 1, 0, 1000));
  SUCCEEDS(conjure_solve(solver, s.b, s.x));
  CHECK(is_solved(&s, 0.5));
  conjure_destroy(solver);
}

/// The last rank alone gives these options.
static void refuses_options(const char* options, const char* words) {
  const System s = make_system(0);
  conjure_solver* solver = NULL;
  FAILS(create(&solver, rank == ranks - 1 ? options : ""), words);
  FAILS(assemble(solver, coo32, &s, &s, 0), words);
  CHECK(!conjure_uses_gpu(solver));
  conjure_destroy(solver);
}

static void chooses_the_space(void) {
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, NULL));
  const int has_gpu = conjure_uses_gpu(solver);
  conjure_destroy(solver);
  if (!has_gpu) refuses_options("-space cuda", "-space cuda needs a GPU: ");
  SUCCEEDS(create(&solver, rank == ranks - 1 ? "-space host" : ""));
  CHECK(!conjure_uses_gpu(solver));
  conjure_destroy(solver);
}

static void refuses_null_handles(void) {
  System s = make_system(0);
  conjure_solver* solver = NULL;
  FAILS(assemble(solver, csr64, &s, &s, 0), "null handle");
  FAILS(conjure_update_values(solver, s.values), "null handle");
  FAILS(conjure_solve(solver, s.b, s.x), "null handle");
  CHECK(!conjure_converged(solver) && conjure_iterations(solver) == 0 && !conjure_uses_gpu(solver));
  conjure_destroy(solver);
  FAILS(create(rank == 0 ? NULL : &solver, ""),
        rank == 0 ? "null handle" : "rank 0: the place for the handle");
  conjure_destroy(solver);
}

/// The last rank alone makes each mistake.
static void refuses_arguments(const char* options) {
  const int last = rank == ranks - 1;
  System s = make_system(0);
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, options));
  FAILS(conjure_solve(solver, s.b, s.x), "no matrix yet");
  FAILS(conjure_update_values(solver, s.values), "no matrix yet");
  SUCCEEDS(assemble(solver, coo32, &s, &s, 0));

  for (int form = 0; form < forms; ++form) {
    System bad = s;
    if (last) bad.rows = -1;
    FAILS(assemble(solver, form, &bad, &bad, 0),
          ranks == 3 ? "rank 2: rows cannot be -1" : "rows cannot be -1");
    bad = s;
    if (last) bad.entries = -7;
    FAILS(assemble(solver, form, &bad, &bad, 0), "entries cannot be -7");
    bad = s;
    if (last) bad.columns64[0] = bad.columns32[0] = 4321;
    FAILS(assemble(solver, form, &bad, &bad, 0), "4321");
    FAILS(assemble(solver, form, &s, &s, last ? 2 : 0), "from 0 or 1");
  }
  FAILS(conjure_assemble_coo64(solver, last ? INT64_MAX / 2 : s.rows, 0, NULL, NULL, NULL, 0), "2147000000");
  FAILS(conjure_assemble_coo32(solver, s.rows, s.entries, last ? NULL : s.rows32, s.columns32, s.values, 0),
        "row_indices is a null pointer");
  FAILS(
      conjure_assemble_csr64(solver, s.rows, s.entries, last ? NULL : s.offsets64, s.columns64, s.values, 0),
      "offsets is a null pointer");
  FAILS(
      conjure_assemble_csr32(solver, s.rows, s.entries, s.offsets32, last ? NULL : s.columns32, s.values, 0),
      "column_indices is a null pointer");
  FAILS(conjure_update_values(solver, last ? NULL : s.values), "values is a null pointer");
  FAILS(conjure_solve(solver, s.b, last ? NULL : s.x), "x is a null pointer");
  FAILS(conjure_solve(solver, last ? s.x : s.b, s.x), "b and x");

  // The host cannot read this, just as it cannot read a GPU's memory.
  void* page = mmap(NULL, sizeof s.b, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  FAILS(conjure_solve(solver, last ? page : s.b, s.x), "b is not in host memory");
  munmap(page, sizeof s.b);

  // The first matrix is still there, and a rank without rows needs no arrays.
  SUCCEEDS(conjure_update_values(solver, s.rows > 0 ? s.values : NULL));
  SUCCEEDS(conjure_solve(solver, s.rows > 0 ? s.b : NULL, s.rows > 0 ? s.x : NULL));
  CHECK(is_solved(&s, 1));
  conjure_destroy(solver);
}

/// tridiag(-3, 8, -3) has the eigenvalues 8 - 6 cos(k pi / (n + 1)).
static void finds_eigenpairs(const char* options) {
  System s = make_system(0);
  double vectors[2 * n];
  double values[2];
  double residuals[2];
  const double angle = acos(-1) / (n + 1);
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, options));
  SUCCEEDS(assemble(solver, csr32, &s, &s, 0));
  SUCCEEDS(conjure_eigenpairs(solver, 2, CONJURE_SMALLEST, 0, 0, 0, vectors, values, residuals));
  CHECK(fabs(values[1] - 8 + 6 * cos(2 * angle)) < 1e-9 && residuals[1] < 1e-5 && conjure_converged(solver));
  CHECK(s.rows == 0 || fabs(fabs(vectors[0]) - sqrt(2.0 / (n + 1)) * sin((s.first + 1) * angle)) < 1e-4);
  SUCCEEDS(conjure_eigenpairs(solver, 1, CONJURE_LARGEST, 1e-8, 1000, 0, vectors, values, NULL));
  CHECK(fabs(values[0] - 8 - 6 * cos(angle)) < 1e-9);
  check_status(conjure_eigenpairs(solver, 1, CONJURE_SMALLEST, 0, 1, 0, vectors, values, NULL),
               CONJURE_NOT_CONVERGED, &solver, "DIVERGED_ITS", __LINE__);
  FAILS(conjure_eigenpairs(solver, 0, CONJURE_SMALLEST, 0, 0, 0, vectors, values, NULL), "from 1 to 64");
  FAILS(conjure_eigenpairs(solver, 1, 7, 0, 0, 0, vectors, values, NULL), "CONJURE_SMALLEST");
  FAILS(conjure_eigenpairs(solver, 1, CONJURE_SMALLEST, 0, 0, 0, vectors, NULL, NULL), "null pointer");
  double_values(&s);
  SUCCEEDS(conjure_assemble_mass_coo64(solver, s.entries, s.rows64, s.columns64, s.values, 0));
  SUCCEEDS(conjure_eigenpairs(solver, 1, CONJURE_SMALLEST, 0, 0, 0, vectors, values, NULL));
  CHECK(fabs(values[0] - 0.5) < 1e-9);
  conjure_destroy(solver);
}

/// With the diagonal of a path's Laplacian, x = 1, 2, 3, ... less its mean solves b = (-3, 0, ..., 0, 3).
static void takes_null_spaces(const char* options) {
  System s = make_system(0);
  double ones[n];
  for (int i = 0; i < n; ++i) ones[i] = 1;
  for (int k = 0; k < s.entries; ++k) {
    if (s.rows32[k] == s.columns32[k]) s.values[k] = s.rows32[k] % (n - 1) == 0 ? 3 : 6;
  }
  for (int i = 0; i < s.rows; ++i) s.b[i] = 1 + (s.first + i == 0 ? -3 : s.first + i == n - 1 ? 3 : 0);
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, options));
  SUCCEEDS(assemble(solver, coo32, &s, &s, 0));
  SUCCEEDS(conjure_set_near_null_space(solver, 1, ones));
  FAILS(conjure_set_null_space(solver, 0, -1, ones), "-1");
  FAILS(conjure_set_coordinates(solver, 4, ones), "4");
  for (int constant = 0; constant <= 1; ++constant) {
    SUCCEEDS(conjure_set_null_space(solver, constant, 1 - constant, constant ? NULL : ones));
    SUCCEEDS(conjure_solve(solver, s.b, s.x));
    for (int i = 0; i < s.rows; ++i) s.x[i] += (n + 1) / 2.0;
    CHECK(is_solved(&s, 1));
    CHECK(fabs(conjure_inconsistency(solver) - sqrt(n / (n + 18.0))) < 1e-9);
  }
  conjure_destroy(solver);
}

static void gives_its_profile(void) {
  System s = make_system(0);
  const char* profile = NULL;
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, ""));
  FAILS(conjure_profile(solver, CONJURE_TEXT, &profile), "-log_view");
  conjure_destroy(solver);
  SUCCEEDS(create(&solver, "-log_view"));
  SUCCEEDS(conjure_set_stream(solver, NULL));
  SUCCEEDS(assemble(solver, coo32, &s, &s, 0));
  SUCCEEDS(conjure_solve(solver, s.b, s.x));
  SUCCEEDS(conjure_profile(solver, CONJURE_TEXT, &profile));
  CHECK(strstr(profile, "Profile of ") == profile && strstr(profile, "PCSetUp") != NULL);
  SUCCEEDS(conjure_profile(solver, CONJURE_JSON, &profile));
  CHECK(profile[0] == '{' && strstr(profile, "\"condition_estimate\"") != NULL);
  FAILS(conjure_profile(solver, 2, &profile), "CONJURE_TEXT");
  conjure_destroy(solver);
}

static void refuses_communicators(void) {
  conjure_solver* solver = NULL;
  if (!with_mpi) FAILS(conjure_create_mpi_fortran(&solver, 0, ""), "MPI");
#ifdef CONJURE_C_WITH_MPI
  if (with_mpi) FAILS(conjure_create_mpi(&solver, MPI_COMM_NULL, ""), "MPI_COMM_NULL");
#endif
  conjure_destroy(solver);
}

int main(int argc, char** argv) {
  (void)argv;
  start(argc);
  solves_every_form("");
  solves_with_the_transpose();
  solves_a_block();
  solves_every_form("-space host -mat_type ell");
  if (with_mpi) solves_every_form("-solver_ranks 2 -ksp_type pipecg");
  tells_of_no_convergence();
  takes_a_step("-ksp_norm_type one");
  if (with_mpi) takes_a_step("-ksp_norm_type one -solver_ranks 2");
  refuses_options("-ksp_rtl 1e-6", "no flag -ksp_rtl; did you mean -ksp_rtol?");
  refuses_options("ksp_rtol", "'ksp_rtol' in the options belongs to no flag");
  refuses_options("-pc_type magic", "-pc_type cannot be 'magic'");
  refuses_options("-space gpu", "auto, host, cuda");
  chooses_the_space();
  refuses_null_handles();
  refuses_arguments("-space host");
  if (with_mpi) refuses_arguments("-space host -solver_ranks 1");
  finds_eigenpairs("");
  takes_null_spaces("-pc_type amg");
  if (with_mpi) finds_eigenpairs("-solver_ranks 1");
  if (with_mpi) takes_null_spaces("-pc_type amg -solver_ranks 1");
  gives_its_profile();
  refuses_communicators();
  finish();
  return 0;
}
