! The Fortran module, in one process.
program fortran_interface
  use, intrinsic :: iso_c_binding
  use conjure
  implicit none
  ! tridiag(-1, 4, -1) of four rows
  integer(c_int32_t), parameter :: rows(10) = [1, 1, 2, 2, 2, 3, 3, 3, 4, 4], offsets(5) = [1, 3, 6, 9, 11]
  integer(c_int32_t), parameter :: columns(10) = [1, 2, 1, 2, 3, 2, 3, 4, 3, 4]
  integer(c_int64_t), parameter :: wide = 0
  real(c_double), parameter :: values(10) = merge(4.0_c_double, -1.0_c_double, rows == columns)
  real(c_double), parameter :: b(2, 2) = reshape(real([2, 4, 6, 13], c_double), [2, 2])
  real(c_double), parameter :: answer(2, 2) = reshape(real([1, 2, 3, 4], c_double), [2, 2])
  type(conjure_solver) :: solver
  character(80) :: options
  real(c_double) :: x(2, 2), columns_x(4, 2)
  real(c_double), pointer :: unreadable(:)
  integer(c_int32_t), pointer :: unreadable_indices(:)
  integer :: status
  real(c_double) :: vectors(4, 2), eigenvalues(2), residuals(2)
  character(:), allocatable :: profile

  x = 0
  call conjure_solve(solver, b, x, status)
  call expect(conjure_error, "null handle")

  options = "-space host -ksp_rtol 1d-12"
  call conjure_create(solver, options, status)
  call expect(conjure_ok, "")
  call check(.not. conjure_uses_gpu(solver), "the space")

  call conjure_assemble_coo(solver, 4, 10, rows, columns, values, status)
  call expect_answer(answer, "32-bit triplets")
  call conjure_assemble_coo(solver, 4 + wide, 10 + wide, rows + wide, columns + wide, 2*values, status)
  call expect_answer(answer/2, "64-bit triplets")
  call conjure_assemble_csr(solver, 4, 10, offsets - 1, columns - 1, values, status, base=0)
  call expect_answer(answer, "32-bit rows from 0")
  call conjure_assemble_csr(solver, 4 + wide, 10 + wide, offsets + wide, columns + wide, 2*values, status)
  call expect_answer(answer/2, "64-bit rows")
  call conjure_update_values(solver, 4*values, status)
  call expect_answer(answer/4, "new values")
  call conjure_assemble_coo(solver, 4, 10, rows - 1, columns, values, status)
  call expect(conjure_error, "")

  ! An address that the host cannot read, like a GPU's, reaches the library untouched.
  call c_f_pointer(transfer(64_c_intptr_t, c_null_ptr), unreadable, [10])
  call c_f_pointer(transfer(64_c_intptr_t, c_null_ptr), unreadable_indices, [10])
  call conjure_assemble_coo(solver, 4, 10, unreadable_indices, unreadable_indices, unreadable, status)
  call expect(conjure_error, "row_indices is not in host memory")
  call conjure_assemble_csr(solver, 4, 10, unreadable_indices, unreadable_indices, unreadable, status)
  call expect(conjure_error, "offsets is not in host memory")
  call conjure_update_values(solver, unreadable, status)
  call expect(conjure_error, "values is not in host memory")
  call conjure_solve(solver, b, unreadable, status)
  call expect(conjure_error, "x is not in host memory")
  call conjure_destroy(solver)
  call conjure_destroy(solver)

  call conjure_create(solver, "-ksp_max_it 1", status)
  call conjure_assemble_coo(solver, 4, 10, rows, columns, values, status)
  x = 0
  call conjure_solve(solver, b, x, status)
  call expect(conjure_not_converged, "DIVERGED_ITS")
  call check(.not. conjure_converged(solver) .and. conjure_reason(solver) == -3, "the reason")
  call check(conjure_iterations(solver) == 1, "the iterations")
  call check(abs(conjure_residual_norm(solver)/conjure_relative_residual(solver) - 15) < 1d-12, "the norms")
  x = answer
  call conjure_solve_transpose(solver, b, x, status)
  call check(status == conjure_ok .and. conjure_iterations(solver) == 0, "the transpose")
  columns_x = reshape([answer, 0*answer], [4, 2])
  call conjure_solve_block(solver, 2, [b, b], columns_x, status)
  call expect(conjure_not_converged, "DIVERGED_ITS")
  call conjure_select_column(solver, 1, status)
  call check(status == conjure_ok .and. conjure_iterations(solver) == 0, "the first column")
  call conjure_destroy(solver)

  call conjure_create(solver, "-space host -pc_type amg -mat_block_size 2 -ksp_rtol 1d-12 -log_view", status)
  call conjure_set_stream(solver, 0_c_intptr_t, status)
  call expect(conjure_ok, "")
  call conjure_assemble_coo(solver, 4, 10, rows, columns, values, status)
  call conjure_set_coordinates(solver, 2, answer, status)
  call expect_answer(answer, "coordinates")
  call conjure_set_near_null_space(solver, 1, b, status)
  call expect_answer(answer, "a near-null vector")
  call conjure_eigenpairs(solver, 2, vectors, eigenvalues, status, which=conjure_largest, residuals=residuals)
  call expect(conjure_ok, "")
  call check(all(abs(eigenvalues - 4 - [1 + sqrt(5d0), sqrt(5d0) - 1]/2) + residuals < 1d-5), "the eigenvalues")
  call conjure_assemble_mass_coo(solver, 10, rows, columns, 4*values, status)
  call conjure_eigenpairs(solver, 1, vectors, eigenvalues, status)
  call check(abs(eigenvalues(1) - 0.25d0) < 1d-10, "the mass")
  call conjure_profile(solver, conjure_json, profile, status)
  call check(index(profile, "EPSGram") > 0, "the profile")
  call check(abs(conjure_inconsistency(solver)) < 1d-300, "no share of b is left out")
  call conjure_set_null_space(solver, .true., 0, vectors, status)
  call conjure_solve(solver, b, x, status)
  call expect(conjure_error, "the constant vector is not in the matrix's null space")
  call conjure_destroy(solver)

  call conjure_create(solver, "-space host -pc_type fieldsplit -ksp_rtol 1d-12", status)
  call conjure_assemble_coo(solver, 4, 10, rows, columns, values, status)
  call conjure_set_fields(solver, [0, 0, 0, 1], status)
  call conjure_set_points(solver, 2, [b, b], [0, 1, 0, -1], status)
  call expect_answer(answer, "fields and points")
  call conjure_set_points(solver, 2, [b, b], [0, 1, 2, -1], status)
  call expect(conjure_error, "a component is 2")
  call conjure_destroy(solver)

  call conjure_create(solver, "-space host -pc_type ams -ksp_rtol 1d-12", status)
  call conjure_assemble_coo(solver, 4, 10, rows, columns, values, status)
  call conjure_set_gradient(solver, reshape(real([0, 0, 1, 0, 1, 1, 0, 1], c_double), [2, 4]), &
                            [1, 1, 2, 2, 3, 3, 4, 4] + wide, [1, 2, 2, 3, 3, 4, 4, 1] + wide, &
                            real([-1, 1, -1, 1, -1, 1, -1, 1], c_double), status)
  call expect_answer(answer, "a gradient")
  call conjure_destroy(solver)

  options = "-ksp_monitr"
  call conjure_create(solver, options, status)
  call expect(conjure_error, "no flag -ksp_monitr; did you mean -ksp_monitor?")
  call conjure_destroy(solver)

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print '(4a)', "wrong: ", what, "; the last error: ", conjure_last_error(solver)
    error stop
  end subroutine

  subroutine expect(wanted, words)
    integer, intent(in) :: wanted
    character(*), intent(in) :: words
    character(:), allocatable :: message
    message = conjure_last_error(solver)
    call check(status == wanted .and. index(message, words) > 0, "the status or the error, for '"//words//"'")
    call check((len(message) == 0) .eqv. (status == conjure_ok), "the length of the error")
  end subroutine

  subroutine expect_answer(wanted, what)
    real(c_double), intent(in) :: wanted(2, 2)
    character(*), intent(in) :: what
    call expect(conjure_ok, "")
    x = 0
    call conjure_solve(solver, b, x, status)
    call expect(conjure_ok, "")
    call check(all(abs(x - wanted) < 1d-10), what)
    call check(conjure_converged(solver) .and. conjure_relative_residual(solver) <= 1d-12, what)
  end subroutine

end program
