! The Fortran interface, over conjure.h. docs/c_and_fortran.md explains it.
!
! Arrays are of assumed size and only their addresses are passed on, so they may be on a GPU.
module conjure
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: conjure_create, conjure_assemble_coo, conjure_assemble_csr, conjure_update_values, conjure_solve
  public :: conjure_solve_transpose, conjure_solve_block, conjure_select_column
  public :: conjure_converged, conjure_reason, conjure_iterations, conjure_residual_norm
  public :: conjure_relative_residual, conjure_inconsistency, conjure_uses_gpu, conjure_last_error, conjure_destroy
  public :: conjure_set_null_space, conjure_set_near_null_space, conjure_set_coordinates, conjure_set_stream
  public :: conjure_set_points, conjure_set_fields, conjure_set_gradient
  public :: conjure_assemble_mass_coo, conjure_eigenpairs, conjure_profile
  public :: conjure_assemble_like, conjure_update_values_in_parts, conjure_set_tolerances, conjure_initial_residual_norm

  integer, parameter, public :: conjure_ok = 0, conjure_not_converged = 1, conjure_error = 2
  integer, parameter, public :: conjure_smallest = 0, conjure_largest = 1, conjure_text = 0, conjure_json = 1

  type, public :: conjure_solver
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  interface conjure_assemble_coo
    module procedure assemble_coo32, assemble_coo64
  end interface

  interface conjure_assemble_csr
    module procedure assemble_csr32, assemble_csr64
  end interface

  interface conjure_assemble_mass_coo
    module procedure assemble_mass_coo32, assemble_mass_coo64
  end interface

  interface
    integer(c_int) function c_create(solver, options) bind(c, name="conjure_create")
      import
      type(c_ptr), intent(out) :: solver
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function c_create_mpi(solver, comm, options) bind(c, name="conjure_create_mpi_fortran")
      import
      type(c_ptr), intent(out) :: solver
      integer(c_int), value :: comm
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function c_assemble_coo32(solver, rows, entries, row_indices, column_indices, &
                                             values, base) bind(c, name="conjure_assemble_coo32")
      import
      type(c_ptr), value :: solver
      integer(c_int64_t), value :: rows, entries
      integer(c_int32_t), intent(in) :: row_indices(*), column_indices(*)
      real(c_double), intent(in) :: values(*)
      integer(c_int), value :: base
    end function

    integer(c_int) function c_assemble_coo64(solver, rows, entries, row_indices, column_indices, &
                                             values, base) bind(c, name="conjure_assemble_coo64")
      import
      type(c_ptr), value :: solver
      integer(c_int64_t), value :: rows, entries
      integer(c_int64_t), intent(in) :: row_indices(*), column_indices(*)
      real(c_double), intent(in) :: values(*)
      integer(c_int), value :: base
    end function

    integer(c_int) function c_update_values(solver, values) bind(c, name="conjure_update_values")
      import
      type(c_ptr), value :: solver
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function c_assemble_like(solver, other, values) bind(c, name="conjure_assemble_like")
      import
      type(c_ptr), value :: solver, other
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function c_update_values_in_parts(solver, count, parts, sizes) &
      bind(c, name="conjure_update_values_in_parts")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      type(c_ptr), intent(in) :: parts(*)
      integer(c_int64_t), intent(in) :: sizes(*)
    end function

    integer(c_int) function c_set_tolerances(solver, rtol, atol, residual_scale, min_iterations, max_iterations) &
      bind(c, name="conjure_set_tolerances")
      import
      type(c_ptr), value :: solver
      real(c_double), value :: rtol, atol, residual_scale
      integer(c_int64_t), value :: min_iterations, max_iterations
    end function

    integer(c_int) function c_solve(solver, b, x) bind(c, name="conjure_solve")
      import
      type(c_ptr), value :: solver
      real(c_double), intent(in) :: b(*)
      real(c_double), intent(inout) :: x(*)
    end function

    integer(c_int) function c_solve_transpose(solver, b, x) bind(c, name="conjure_solve_transpose")
      import
      type(c_ptr), value :: solver
      real(c_double), intent(in) :: b(*)
      real(c_double), intent(inout) :: x(*)
    end function

    integer(c_int) function c_solve_block(solver, count, b, x) bind(c, name="conjure_solve_block")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      real(c_double), intent(in) :: b(*)
      real(c_double), intent(inout) :: x(*)
    end function

    integer(c_int) function c_select_column(solver, column) bind(c, name="conjure_select_column")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: column
    end function

    integer(c_int) function c_assemble_mass_coo32(solver, entries, row_indices, column_indices, values, base) &
      bind(c, name="conjure_assemble_mass_coo32")
      import
      type(c_ptr), value :: solver
      integer(c_int64_t), value :: entries
      integer(c_int32_t), intent(in) :: row_indices(*), column_indices(*)
      real(c_double), intent(in) :: values(*)
      integer(c_int), value :: base
    end function

    integer(c_int) function c_assemble_mass_coo64(solver, entries, row_indices, column_indices, values, base) &
      bind(c, name="conjure_assemble_mass_coo64")
      import
      type(c_ptr), value :: solver
      integer(c_int64_t), value :: entries
      integer(c_int64_t), intent(in) :: row_indices(*), column_indices(*)
      real(c_double), intent(in) :: values(*)
      integer(c_int), value :: base
    end function

    integer(c_int) function c_set_null_space(solver, constant, count, vectors) &
      bind(c, name="conjure_set_null_space")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: constant, count
      real(c_double), intent(in) :: vectors(*)
    end function

    integer(c_int) function c_set_near_null_space(solver, count, vectors) &
      bind(c, name="conjure_set_near_null_space")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      real(c_double), intent(in) :: vectors(*)
    end function

    integer(c_int) function c_set_points(solver, dimension, points, components) bind(c, name="conjure_set_points")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: dimension
      real(c_double), intent(in) :: points(*)
      integer(c_int), intent(in) :: components(*)
    end function

    integer(c_int) function c_set_fields(solver, fields) bind(c, name="conjure_set_fields")
      import
      type(c_ptr), value :: solver
      integer(c_int), intent(in) :: fields(*)
    end function

    integer(c_int) function c_set_gradient(solver, dimension, vertices, coordinates, entries, row_indices, &
                                           column_indices, values, base) bind(c, name="conjure_set_gradient")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: dimension, base
      integer(c_int64_t), value :: vertices, entries
      real(c_double), intent(in) :: coordinates(*), values(*)
      integer(c_int64_t), intent(in) :: row_indices(*), column_indices(*)
    end function

    integer(c_int) function c_set_stream(solver, stream) &
      bind(c, name="conjure_set_stream")
      import
      type(c_ptr), value :: solver
      type(c_ptr), value :: stream
    end function

    integer(c_int) function c_eigenpairs(solver, count, which, tolerance, max_iterations, use_guess, vectors, &
                                         eigenvalues, residuals) &
      bind(c, name="conjure_eigenpairs")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count, which, use_guess
      real(c_double), value :: tolerance
      integer(c_int64_t), value :: max_iterations
      real(c_double), intent(inout) :: vectors(*), eigenvalues(*), residuals(*)
    end function

    integer(c_int) function c_profile(solver, form, profile) &
      bind(c, name="conjure_profile")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: form
      type(c_ptr), intent(inout) :: profile
    end function

    pure integer(c_int) function c_converged(solver) bind(c, name="conjure_converged")
      import
      type(c_ptr), value, intent(in) :: solver
    end function

    pure integer(c_int64_t) function c_iterations(solver) bind(c, name="conjure_iterations")
      import
      type(c_ptr), value, intent(in) :: solver
    end function

    pure real(c_double) function c_residual_norm(solver) bind(c, name="conjure_residual_norm")
      import
      type(c_ptr), value, intent(in) :: solver
    end function

    type(c_ptr) function c_last_error(solver) bind(c, name="conjure_last_error")
      import
      type(c_ptr), value :: solver
    end function

    subroutine c_destroy(solver) bind(c, name="conjure_destroy")
      import
      type(c_ptr), value :: solver
    end subroutine

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

  ! These take the same types as one above.
  procedure(c_assemble_coo32), bind(c, name="conjure_assemble_csr32") :: c_assemble_csr32
  procedure(c_assemble_coo64), bind(c, name="conjure_assemble_csr64") :: c_assemble_csr64
  procedure(c_set_near_null_space), bind(c, name="conjure_set_coordinates") :: c_set_coordinates
  procedure(c_converged), bind(c, name="conjure_reason") :: c_reason
  procedure(c_converged), bind(c, name="conjure_uses_gpu") :: c_uses_gpu
  procedure(c_residual_norm), bind(c, name="conjure_relative_residual") :: c_relative_residual
  procedure(c_residual_norm), bind(c, name="conjure_inconsistency") :: c_inconsistency
  procedure(c_residual_norm), bind(c, name="conjure_initial_residual_norm") :: c_initial_residual_norm

contains

  ! For one process, or for the ranks of comm. Destroy the solver even if this fails.
  subroutine conjure_create(solver, options, status, comm)
    type(conjure_solver), intent(out) :: solver
    character(*), intent(in) :: options
    integer, intent(out) :: status
    integer, intent(in), optional :: comm
    if (present(comm)) then
      status = c_create_mpi(solver%handle, int(comm, c_int), trim(options)//c_null_char)
    else
      status = c_create(solver%handle, trim(options)//c_null_char)
    end if
  end subroutine

  pure integer(c_int) function base_or_one(base)
    integer, intent(in), optional :: base
    base_or_one = 1
    if (present(base)) base_or_one = int(base, c_int)
  end function

  subroutine assemble_coo32(solver, rows, entries, row_indices, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    integer(c_int32_t), intent(in) :: rows, entries, row_indices(*), column_indices(*)
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_assemble_coo32(solver%handle, int(rows, c_int64_t), int(entries, c_int64_t), row_indices, &
                              column_indices, values, base_or_one(base))
  end subroutine

  subroutine assemble_coo64(solver, rows, entries, row_indices, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    integer(c_int64_t), intent(in) :: rows, entries, row_indices(*), column_indices(*)
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_assemble_coo64(solver%handle, rows, entries, row_indices, &
                              column_indices, values, base_or_one(base))
  end subroutine

  subroutine assemble_csr32(solver, rows, entries, offsets, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    integer(c_int32_t), intent(in) :: rows, entries, offsets(*), column_indices(*)
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_assemble_csr32(solver%handle, int(rows, c_int64_t), int(entries, c_int64_t), offsets, &
                              column_indices, values, base_or_one(base))
  end subroutine

  subroutine assemble_csr64(solver, rows, entries, offsets, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    integer(c_int64_t), intent(in) :: rows, entries, offsets(*), column_indices(*)
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_assemble_csr64(solver%handle, rows, entries, offsets, &
                              column_indices, values, base_or_one(base))
  end subroutine

  subroutine conjure_update_values(solver, values, status)
    type(conjure_solver), intent(in) :: solver
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    status = c_update_values(solver%handle, values)
  end subroutine

  subroutine conjure_assemble_like(solver, other, values, status)
    type(conjure_solver), intent(in) :: solver, other
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    status = c_assemble_like(solver%handle, other%handle, values)
  end subroutine

  ! Each part is the c_loc of an array.
  subroutine conjure_update_values_in_parts(solver, count, parts, sizes, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: count
    type(c_ptr), intent(in) :: parts(count)
    integer(c_int64_t), intent(in) :: sizes(count)
    integer, intent(out) :: status
    status = c_update_values_in_parts(solver%handle, int(count, c_int), parts, sizes)
  end subroutine

  subroutine conjure_set_tolerances(solver, rtol, atol, residual_scale, min_iterations, max_iterations, status)
    type(conjure_solver), intent(in) :: solver
    real(c_double), intent(in) :: rtol, atol, residual_scale
    integer, intent(in) :: min_iterations, max_iterations
    integer, intent(out) :: status
    status = c_set_tolerances(solver%handle, rtol, atol, residual_scale, int(min_iterations, c_int64_t), &
                              int(max_iterations, c_int64_t))
  end subroutine

  ! Not generic, so that b and x may have any number of dimensions.
  subroutine conjure_solve(solver, b, x, status)
    type(conjure_solver), intent(in) :: solver
    real(c_double), intent(in) :: b(*)
    real(c_double), intent(inout) :: x(*)
    integer, intent(out) :: status
    status = c_solve(solver%handle, b, x)
  end subroutine

  subroutine conjure_solve_transpose(solver, b, x, status)
    type(conjure_solver), intent(in) :: solver
    real(c_double), intent(in) :: b(*)
    real(c_double), intent(inout) :: x(*)
    integer, intent(out) :: status
    status = c_solve_transpose(solver%handle, b, x)
  end subroutine

  subroutine conjure_solve_block(solver, count, b, x, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: count
    real(c_double), intent(in) :: b(*)
    real(c_double), intent(inout) :: x(*)
    integer, intent(out) :: status
    status = c_solve_block(solver%handle, int(count, c_int), b, x)
  end subroutine

  ! From 1.
  subroutine conjure_select_column(solver, column, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: column
    integer, intent(out) :: status
    status = c_select_column(solver%handle, int(column - 1, c_int))
  end subroutine

  subroutine assemble_mass_coo32(solver, entries, row_indices, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    integer(c_int32_t), intent(in) :: entries, row_indices(*), column_indices(*)
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_assemble_mass_coo32(solver%handle, int(entries, c_int64_t), row_indices, column_indices, &
                                   values, base_or_one(base))
  end subroutine

  subroutine assemble_mass_coo64(solver, entries, row_indices, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    integer(c_int64_t), intent(in) :: entries, row_indices(*), column_indices(*)
    real(c_double), intent(in) :: values(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_assemble_mass_coo64(solver%handle, entries, row_indices, column_indices, &
                                   values, base_or_one(base))
  end subroutine

  ! The vectors are the first `count` columns of an array with a row for each of the matrix's.
  subroutine conjure_set_null_space(solver, constant, count, vectors, status)
    type(conjure_solver), intent(in) :: solver
    logical, intent(in) :: constant
    integer, intent(in) :: count
    real(c_double), intent(in) :: vectors(*)
    integer, intent(out) :: status
    status = c_set_null_space(solver%handle, merge(1_c_int, 0_c_int, constant), int(count, c_int), vectors)
  end subroutine

  subroutine conjure_set_near_null_space(solver, count, vectors, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: count
    real(c_double), intent(in) :: vectors(*)
    integer, intent(out) :: status
    status = c_set_near_null_space(solver%handle, int(count, c_int), vectors)
  end subroutine

  subroutine conjure_set_coordinates(solver, dimension, coordinates, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: dimension
    real(c_double), intent(in) :: coordinates(*)
    integer, intent(out) :: status
    status = c_set_coordinates(solver%handle, int(dimension, c_int), coordinates)
  end subroutine

  ! Components and fields count from 0, as in C.
  subroutine conjure_set_points(solver, dimension, points, components, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: dimension
    real(c_double), intent(in) :: points(*)
    integer(c_int), intent(in) :: components(*)
    integer, intent(out) :: status
    status = c_set_points(solver%handle, int(dimension, c_int), points, components)
  end subroutine

  subroutine conjure_set_fields(solver, fields, status)
    type(conjure_solver), intent(in) :: solver
    integer(c_int), intent(in) :: fields(*)
    integer, intent(out) :: status
    status = c_set_fields(solver%handle, fields)
  end subroutine

  ! The coordinates have a column for each vertex.
  subroutine conjure_set_gradient(solver, coordinates, row_indices, column_indices, values, status, base)
    type(conjure_solver), intent(in) :: solver
    real(c_double), intent(in) :: coordinates(:, :), values(:)
    integer(c_int64_t), intent(in) :: row_indices(size(values)), column_indices(size(values))
    integer, intent(out) :: status
    integer, intent(in), optional :: base
    status = c_set_gradient(solver%handle, size(coordinates, 1, c_int), size(coordinates, 2, c_int64_t), coordinates, &
                            size(values, 1, c_int64_t), row_indices, column_indices, values, base_or_one(base))
  end subroutine

  ! CUDA Fortran and OpenACC give a stream as an integer of this size.
  subroutine conjure_set_stream(solver, stream, status)
    type(conjure_solver), intent(in) :: solver
    integer(c_intptr_t), intent(in) :: stream
    integer, intent(out) :: status
    status = c_set_stream(solver%handle, transfer(stream, c_null_ptr))
  end subroutine

  subroutine conjure_eigenpairs(solver, count, vectors, eigenvalues, status, which, tolerance, max_iterations, &
                                use_guess, residuals)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: count
    real(c_double), intent(inout) :: vectors(*), eigenvalues(*)
    integer, intent(out) :: status
    integer, intent(in), optional :: which, max_iterations
    real(c_double), intent(in), optional :: tolerance
    logical, intent(in), optional :: use_guess
    real(c_double), intent(inout), optional :: residuals(*)
    integer(c_int) :: given_which, given_use_guess
    integer(c_int64_t) :: given_max_iterations
    real(c_double) :: given_tolerance, given_residuals(64)
    given_which = conjure_smallest
    given_tolerance = 0
    given_max_iterations = 0
    given_use_guess = 0
    if (present(which)) given_which = int(which, c_int)
    if (present(tolerance)) given_tolerance = tolerance
    if (present(max_iterations)) given_max_iterations = max_iterations
    if (present(use_guess)) given_use_guess = merge(1_c_int, 0_c_int, use_guess)
    status = c_eigenpairs(solver%handle, int(count, c_int), given_which, given_tolerance, given_max_iterations, &
                          given_use_guess, vectors, eigenvalues, given_residuals)
    if (present(residuals) .and. status /= conjure_error) residuals(:count) = given_residuals(:count)
  end subroutine

  ! The profile is empty after an error.
  subroutine conjure_profile(solver, form, profile, status)
    type(conjure_solver), intent(in) :: solver
    integer, intent(in) :: form
    character(:), allocatable, intent(out) :: profile
    integer, intent(out) :: status
    type(c_ptr) :: text
    text = c_null_ptr
    status = c_profile(solver%handle, int(form, c_int), text)
    profile = ""
    if (status == conjure_ok) call copy_text(text, profile)
  end subroutine

  pure logical function conjure_converged(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_converged = c_converged(solver%handle) /= 0
  end function

  pure integer function conjure_reason(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_reason = c_reason(solver%handle)
  end function

  pure integer(c_int64_t) function conjure_iterations(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_iterations = c_iterations(solver%handle)
  end function

  pure real(c_double) function conjure_residual_norm(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_residual_norm = c_residual_norm(solver%handle)
  end function

  pure real(c_double) function conjure_initial_residual_norm(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_initial_residual_norm = c_initial_residual_norm(solver%handle)
  end function

  pure real(c_double) function conjure_relative_residual(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_relative_residual = c_relative_residual(solver%handle)
  end function

  pure real(c_double) function conjure_inconsistency(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_inconsistency = c_inconsistency(solver%handle)
  end function

  pure logical function conjure_uses_gpu(solver)
    type(conjure_solver), intent(in) :: solver
    conjure_uses_gpu = c_uses_gpu(solver%handle) /= 0
  end function

  function conjure_last_error(solver) result(message)
    type(conjure_solver), intent(in) :: solver
    character(:), allocatable :: message
    call copy_text(c_last_error(solver%handle), message)
  end function

  subroutine copy_text(text, copy)
    type(c_ptr), intent(in) :: text
    character(:), allocatable, intent(out) :: copy
    character(kind=c_char), pointer :: letters(:)
    integer :: k
    call c_f_pointer(text, letters, [c_strlen(text)])
    allocate (character(size(letters)) :: copy)
    do k = 1, size(letters)
      copy(k:k) = letters(k)
    end do
  end subroutine

  subroutine conjure_destroy(solver)
    type(conjure_solver), intent(inout) :: solver
    call c_destroy(solver%handle)
    solver%handle = c_null_ptr
  end subroutine

end module
