"""`solve` and `Solver`."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NoReturn, Protocol, TypeVar, overload

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from ._core import Error, check_eigenpair_count
from ._matrices import Matrix, Pattern, is_sparse
from ._operators import matrix_or_operator
from ._options import Option
from ._pickling import restored, state_of
from ._results import EigenResult, Profile, Result
from ._system import Request, Role, System, warn_unless_converged
from ._vectors import Vectors


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Array = TypeVar("Array", bound=SupportsDLPack)
Callback = Callable[[float], object] | None
Precision = Literal["single", "double"] | None

_DEFAULTS: dict[str, Option] = {"ksp_progress": True}


@overload
def solve(
    A: Any, b: Array, x0: Array | None = None, *, transpose: bool = False, callback: Callback = None, **options: Any
) -> tuple[Array, Result]: ...
@overload
def solve(
    A: Any, b: Sequence[Any], x0: Any = None, *, transpose: bool = False, callback: Callback = None, **options: Any
) -> tuple[NDArray[Any], Result]: ...
def solve(A: Any, b: Any, x0: Any = None, *, transpose: bool = False, callback: Callback = None, **options: Any) -> tuple[Any, Result]:
    """Solves A x = b. It chooses the method and the preconditioner, and takes the GPU if there is one.

    Args:
        A: A square, real sparse matrix of SciPy, CuPy or PyTorch, or a `LinearOperator`.
        b: A vector, or a matrix with a column for each right-hand side: a NumPy array, or anything with DLPack. It may be complex.
        x0: The initial guess, an array like b. The default is zero.
        transpose: Solve Aᵀx = b.
        callback: It gets the residual's norm after each iteration.
        **options: Those of `Solver`, such as `ksp_rtol=1e-10`. The precision is single if both A and b are.
            With `log_view=True` it prints a profile.

    Returns:
        x, a new array of the same kind as b, and the `Result`. A tensor x has gradients for b and for A's stored values.

    Raises:
        TypeError: For a complex matrix, a wrong kind of object or an unknown option.
        Error: For other bad input.

    Warns:
        ConvergenceWarning: If it did not converge. x is still returned.
    """
    matrix, vectors = matrix_or_operator(A, "A"), Vectors(b, "b", allows_complex=True)
    system = System(matrix, options, _DEFAULTS, vectors)
    del matrix  # which may hold converted arrays
    x, result = system.solve(vectors, x0, Request(transpose=transpose, callback=callback))
    if profile := system.profile():
        print(profile)
    warn_unless_converged(result.converged, result.reason, result.message)
    return x, result


class Solver:
    """Keeps a copy of a matrix and its preconditioner, for many solves. The first solve builds the preconditioner.

    Args:
        A: A square, real sparse matrix of SciPy, CuPy or PyTorch, or a `LinearOperator`.
        precision: Of the matrix and the vectors. The default is "single" for a float32 matrix, and otherwise "double".
        null_space: The vectors that a singular A sends to zero, as columns. For the vector of ones alone,
            `ksp_constant_null_space=True` is faster.
        near_null_space: For multigrid: the vectors that A nearly sends to zero, as columns.
        coordinates: For elasticity, in place of those: a row of 2 or 3 for each node. The nodes have all unknowns, or those of
            a saddle point's first block.
        components: The axis of each unknown, or -1. The coordinates then have a row for each unknown.
        fields: The field of each unknown, from 0, for a saddle point whose fields are not to be found from the matrix.
        gradient: For edge elements: a sparse matrix with -1 and 1 in each edge's row. The coordinates are then its vertices'.
        preconditioning_matrix: What the preconditioner is built from, in place of A.
        M: The caller's own preconditioner, as in SciPy: a `LinearOperator` or a matrix that is near A⁻¹.
        **options: conjure's flags, without the dash. The most used are

            pc_type: "auto" (the default), "amg", "lu", "fieldsplit", "cpr", "ams",
                "jacobi", "ilu", "icc", "sor", "pbjacobi", "chebyshev" or "none".
            ksp_type: "auto" (the default), "cg", "pipecg", "minres", "gmres", "fgmres" or "bcgs".
            ksp_rtol, ksp_atol: Converged needs ‖b - A x‖ ≤ max(rtol ‖b‖, atol). rtol is below 1: 1e-8, or 1e-5 in single precision.
            ksp_max_it: The iteration limit, 100000.
            space: "auto" (the default), "cuda" or "host".
            ksp_monitor, ksp_view: Print each iteration's residual, and what was chosen.
            log_view: Keep a `profile`.

    Raises:
        TypeError: For a complex matrix, a wrong kind of object or an unknown option.
        Error: For other bad input.
    """

    def __init__(
        self,
        A: Any,
        *,
        precision: Precision = None,
        null_space: Any = None,
        near_null_space: Any = None,
        coordinates: Any = None,
        components: Any = None,
        fields: Any = None,
        gradient: Any = None,
        preconditioning_matrix: Any = None,
        M: Any = None,
        **options: Option,
    ) -> None:
        matrix = matrix_or_operator(A, "A")
        own = {"precision": precision, "null_space": null_space, "near_null_space": near_null_space, "coordinates": coordinates}
        own |= {"components": components, "fields": fields, "gradient": gradient, "preconditioning_matrix": preconditioning_matrix, "M": M}
        self._own_pattern = Pattern(matrix) if isinstance(matrix, Matrix) else None  # first, so that the engine waits for the copy too
        self._place = matrix.place
        self._system = System(matrix, {**own, **options}, _DEFAULTS)
        self._has_mass = False

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix."""
        return self._system.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """float32 or float64: that of every answer."""
        return np.dtype(self._system.dtype)

    @property
    def space(self) -> str:
        """Where it solves: "cuda" or "host"."""
        return self._system.space

    @overload
    def solve(
        self,
        b: Array,
        x0: Array | None = None,
        *,
        ksp_rtol: float | None = None,
        ksp_atol: float | None = None,
        ksp_max_it: int | None = None,
        transpose: bool = False,
        callback: Callback = None,
    ) -> tuple[Array, Result]: ...
    @overload
    def solve(
        self,
        b: Sequence[Any],
        x0: Any = None,
        *,
        ksp_rtol: float | None = None,
        ksp_atol: float | None = None,
        ksp_max_it: int | None = None,
        transpose: bool = False,
        callback: Callback = None,
    ) -> tuple[NDArray[Any], Result]: ...
    def solve(
        self,
        b: Any,
        x0: Any = None,
        *,
        ksp_rtol: float | None = None,
        ksp_atol: float | None = None,
        ksp_max_it: int | None = None,
        transpose: bool = False,
        callback: Callback = None,
        **unknown: NoReturn,
    ) -> tuple[Any, Result]:
        """Solves A x = b, as `conjure.solve` does. The keywords hold for this solve only, and a transposed one has the same set-up."""
        _refuse(unknown, "solve", "x0, transpose, callback, ksp_rtol, ksp_atol and ksp_max_it")
        rtol, atol = (None if value is None else float(value) for value in (ksp_rtol, ksp_atol))
        request = Request(rtol, atol, _whole(ksp_max_it, "ksp_max_it"), transpose, callback)
        x, result = self._system.solve(Vectors(b, "b", allows_complex=True), x0, request)
        warn_unless_converged(result.converged, result.reason, result.message)
        return x, result

    def update_values(self, values: Any) -> None:
        """Gives the matrix new values. The next solve renews what it must of the preconditioner.

        Args:
            values: The new matrix. If its entries are not stored in the places and the order of the last one's, it is
                assembled anew, which is slower. Or only its values, in the order that `A.data` or `A.values()` had when A
                was given. A CSR, CSC or BSR matrix of SciPy or CuPy must then have been in canonical format.
        """
        with self._system.lock:
            if is_sparse(values):
                self._update_matrix(Matrix(values, "the new matrix"))
                return
            self._pattern.require_known_order()
            vector = Vectors(values.reshape(-1) if getattr(values, "ndim", 1) == 3 else values, "values")  # BSR's are blocks
            if len(vector.shape) != 1:
                raise Error(f"values has the shape {vector.shape}, but must be a vector or a sparse matrix")
            self._system.update_values(vector, self._pattern.used(vector.array), self._pattern.indices, self._pattern.is_csr)

    def eigenpairs(
        self,
        count: int = 1,
        *,
        which: Literal["smallest", "largest"] = "smallest",
        target: float | None = None,
        mass: Any = None,
        x0: Any = None,
        eps_tol: float | None = None,
        eps_max_it: int | None = None,
        **unknown: NoReturn,
    ) -> tuple[NDArray[np.float64], Any, EigenResult]:
        """Eigenpairs of A x = λ B x for a symmetric A, by LOBPCG with this solver's preconditioner, outside its null space.

        Args:
            count: The number of pairs, from 1 to 64.
            which: The end of the spectrum, by value and not by magnitude.
            target: In place of an end, find the eigenvalues nearest to this, through the direct solver.
            mass: B, a symmetric positive semidefinite sparse matrix; with a target, A may be that instead. The default is the identity.
            x0: A guess, with a column for each vector.
            eps_tol: Converged means ‖A x - λ B x‖ ≤ eps_tol |λ| ‖B x‖. The default is 1e-6, or 1e-3 in single precision.
            eps_max_it: The iteration limit, 100000.

        Returns:
            The eigenvalues, the most wanted first, in a NumPy array; the B-orthonormal vectors, as the columns of an
            array of A's library; and the `EigenResult`.

        Warns:
            ConvergenceWarning: If it did not converge.
        """
        _refuse(unknown, "eigenpairs", "count, which, target, mass, x0, eps_tol and eps_max_it")
        if which not in ("smallest", "largest"):
            raise Error(f"which cannot be {which!r}; the valid values are smallest, largest")
        count = operator.index(count)
        check_eigenpair_count(count)
        tolerance, max_it = None if eps_tol is None else float(eps_tol), _whole(eps_max_it, "eps_max_it")
        system, rows, place = self._system, self.shape[0], self._place
        target, guess = None if target is None else float(target), None if x0 is None else Vectors(x0, "x0")
        if guess is not None and (guess.shape[0], guess.count) != (rows, count):
            raise Error(f"x0 has the shape {guess.shape}, but needs {rows} rows and a column for each of the {count} vectors")
        if guess is not None and guess.place != place:
            raise TypeError("x0 must be an array of A's library, and on the same device")
        with system.working_on(place, "A") as stream:
            if mass is not None:
                self._has_mass = True
                system.assemble(Matrix(mass, "mass"), Role.MASS)
            elif self._has_mass:  # the engine keeps B as long as A
                system.assemble(Matrix(scipy.sparse.identity(rows, system.dtype, "csr"), "mass"), Role.MASS)
                self._has_mass = False
            vectors = place.empty(count * rows, system.dtype) if guess is None else place.copy(guess.flat(system.dtype))
            fields = system.engine.eigenpairs(vectors, count, which == "largest", target, guess is not None, tolerance, max_it, stream)
            if fields["reason"] == "DIVERGED_NANORINF":  # which leaves them unwritten
                vectors[:] = np.nan
        values = np.array(fields.pop("eigenvalues"))
        result = EigenResult(**{**fields, "residuals": np.array(fields["residuals"]), "space": system.space})
        warn_unless_converged(result.converged, result.reason, result.message)
        return values, vectors.reshape(count, rows).T, result

    def profile(self) -> Profile:
        """Where the time and the memory have gone so far. It needs `log_view=True`."""
        profile = self._system.profile()
        if profile is None:
            raise Error("a solver keeps a profile only if it is made with log_view=True")
        return profile

    def description(self) -> str:
        """The method, the preconditioner and the storage, and why they were chosen: what `ksp_view` prints."""
        with self._system.lock:
            return self._system.engine.description()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy has the matrix's present values and the keywords, and builds its preconditioner anew."""
        with self._system.lock:
            if not self._pattern.is_known:
                raise Error("the last update was interrupted: give update_values the matrix again")
            return state_of(self._system, self._pattern)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        matrix, self._own_pattern, options = restored(state)
        self._place, self._has_mass = matrix.place, False
        self._system = System(matrix, options, _DEFAULTS)

    def __repr__(self) -> str:
        return f"<Solver: {self._system!r}>"

    @property
    def _pattern(self) -> Pattern:
        if self._own_pattern is None:
            raise TypeError("a Solver for a LinearOperator has no values to update or to pickle: make another from the operator")
        return self._own_pattern

    def _update_matrix(self, matrix: Matrix) -> None:
        if self._pattern.fits(matrix):
            self._system.update_values(matrix, matrix.values)
            self._pattern.follow(matrix)
            return
        pattern = Pattern(matrix)
        was_known, self._pattern.is_known = self._pattern.is_known, False  # Ctrl-C may strike before or after the engine changes
        try:
            self._system.assemble(matrix)
        except (Error, TypeError):  # which change nothing
            self._pattern.is_known = was_known
            raise
        self._own_pattern, self._place = pattern, matrix.place


Solver.__module__ = "conjure"  # as a pickle names it


def _refuse(unknown: Collection[str], method: str, known: str) -> None:
    if unknown:
        raise TypeError(f"{method} has no option {', '.join(unknown)}; it takes {known}, and the Solver itself takes the rest")


def _whole(value: Any, name: str) -> int | None:
    """It may be written like 1e5, as a flag may."""
    if value is not None and not (float(value).is_integer() and abs(float(value)) <= 2**53):
        raise Error(f"{name} needs a whole number below 2^53, not {value!r}")
    return None if value is None else int(value)
