! The answer is (1, 2), and half that after the new values. Keyword arguments hold the names of the arguments too.
program in_fortran
  use, intrinsic :: iso_c_binding
  use conjure
  implicit none
  integer(c_int64_t), parameter :: wide = 0
  integer, parameter :: rows(4) = [1, 1, 2, 2], columns(4) = [1, 2, 1, 2], offsets(3) = [1, 3, 5]
  double precision, parameter :: values(4) = [4d0, 1d0, 1d0, 3d0]
  type(conjure_solver) :: solver
  integer :: status

  call conjure_create(solver=solver, options="-space host -ksp_rtol 1d-10", status=status)
  call conjure_assemble_coo(solver=solver, rows=2, entries=4, row_indices=rows, column_indices=columns, &
                            values=values, status=status)
  call solves(1d0)
  call conjure_assemble_coo(solver, 2 + wide, 4 + wide, rows + wide - 1, columns + wide - 1, values, status, base=0)
  call solves(1d0)
  call conjure_assemble_csr(solver, 2, 4, offsets=offsets, column_indices=columns, values=values, status=status)
  call solves(1d0)
  call conjure_assemble_csr(solver, 2 + wide, 4 + wide, offsets + wide, columns + wide, values, status, 1)
  call solves(1d0)
  call conjure_update_values(solver, values=2*values, status=status)
  call solves(0.5d0)
  call conjure_destroy(solver)
  if (conjure_ok /= 0 .or. conjure_not_converged /= 1 .or. conjure_error /= 2) error stop "the statuses"
  call use_the_rest()

contains

  ! A spring between two points, whose eigenvalues are 0 and 2, and half that with the mass.
  subroutine use_the_rest()
    double precision :: x(2), vector(2), eigenvalue(1), residual(1)
    character(:), allocatable :: text
    call conjure_create(solver, "-space host -log_view", status)
    if (status == conjure_ok) call conjure_set_stream(solver, 0_c_intptr_t, status)
    if (status == conjure_ok) call conjure_assemble_coo(solver, 2, 4, rows, columns, [1d0, -1d0, -1d0, 1d0], status)
    if (status == conjure_ok) call conjure_assemble_mass_coo(solver, 2, [1, 2], [1, 2], [2d0, 2d0], status)
    if (status == conjure_ok) call conjure_eigenpairs(solver, 1, vector, eigenvalue, status, which=conjure_largest, &
                                                      tolerance=1d-7, use_guess=.false., residuals=residual)
    if (status == conjure_ok) call conjure_set_coordinates(solver, 2, [0d0, 1d0], status)
    if (status == conjure_ok) call conjure_set_near_null_space(solver, 1, [1d0, 1d0], status)
    if (status == conjure_ok) call conjure_set_null_space(solver, .false., 1, [1d0, 1d0], status)
    x = 0
    if (status == conjure_ok) call conjure_solve(solver, [1d0, -1d0], x, status)
    if (status == conjure_ok) call conjure_profile(solver, conjure_json, text, status)
    if (status /= conjure_ok) error stop conjure_last_error(solver)
    if (abs(eigenvalue(1) - 1) + residual(1) > 1d-6) error stop "the eigenvalue"
    if (abs(x(1) - 0.5d0) > 1d-8) error stop "the singular system"
    if (index(text, "peak_bytes") == 0) error stop "the profile"
    call conjure_destroy(solver)
  end subroutine

  subroutine solves(scale)
    double precision, intent(in) :: scale
    double precision :: x(2)
    x = 0
    if (status == conjure_ok) call conjure_solve(solver, b=[6d0, 7d0], x=x, status=status)
    if (status /= conjure_ok) error stop conjure_last_error(solver)
    if (any(abs(x - scale*[1, 2]) > 1d-9)) error stop "x"
    if (conjure_uses_gpu(solver)) error stop "the space"
    if (.not. conjure_converged(solver)) error stop "converged"
    if (conjure_reason(solver) <= 0) error stop "the reason"
    if (conjure_iterations(solver) /= 2) error stop "the iterations"
    if (conjure_residual_norm(solver) + conjure_relative_residual(solver) > 1d-9) error stop "the norms"
  end subroutine

end program
