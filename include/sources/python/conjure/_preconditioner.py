"""One application of a preconditioner, for the iterative solvers of other libraries."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ._matrices import Matrix
from ._options import Option
from ._system import System
from ._vectors import Vectors

# GMRES needs the preconditioner to be linear in full precision, and that suits the other methods too.
_DEFAULTS: dict[str, Option] = {"ksp_type": "gmres"}
_KSP_OPTIONS = ("ksp_type", "ksp_constant_null_space", "ksp_view")


class Preconditioner(LinearOperator):  # type: ignore[misc]
    """SciPy's own methods would turn every vector into a NumPy array, so those that take one are replaced."""

    def __init__(self, system: System) -> None:
        super().__init__(np.dtype(system.dtype), system.shape)
        self._system = system

    def matvec(self, x: Any) -> Any:
        """An approximation to A⁻¹x, for a vector or the columns of a matrix, as the same kind of array."""
        return self._apply(x, transpose=False)

    def rmatvec(self, x: Any) -> Any:
        """The exact transpose of that."""
        return self._apply(x, transpose=True)

    matmat = _matvec = _matmat = matvec
    rmatmat = _rmatvec = _rmatmat = rmatvec

    def _apply(self, x: Any, transpose: bool) -> Any:
        r, system = Vectors(x, "the vector", allows_complex=True), self._system
        r.require_rows(system.shape[0])
        with system.working_on(r.place, r.name) as stream:
            z = r.place.empty(r.count * system.shape[0], system.dtype)
            system.engine.precondition(r.flat(system.dtype), z, transpose, stream)
            return r.like(r.shaped(r.place.flat(z, r.dtype) if "float" in r.dtype else z))

    def dot(self, x: Any) -> Any:
        return self.matvec(x) if hasattr(x, "__dlpack__") and len(getattr(x, "shape", (1,))) > 0 else super().dot(x)

    def __matmul__(self, x: Any) -> Any:
        return self.dot(x)

    def __repr__(self) -> str:
        return f"<conjure preconditioner: {self._system!r}>"


def preconditioner(A: Any, **options: Any) -> Preconditioner:
    """Builds an approximation to A⁻¹, by default multigrid, for `M=` in SciPy's and CuPy's solvers.

    `conjure.solve` is faster, since its whole iteration stays in C++ and on the GPU.

    Args:
        A: A square, real sparse matrix of SciPy, CuPy or PyTorch.
        **options: Those of `Solver` that concern the matrix and the preconditioner. `ksp_type` names the method that it is
            for: "cg" allows a faster multigrid, and "minres" gets a definite preconditioner for an indefinite matrix.

    Returns:
        A `LinearOperator`. `M @ r` takes any vector that `solve` does, and returns the same kind.
    """
    for name, value in options.items():
        if value is not None and (name == "log_view" or (name.startswith("ksp_") and name not in _KSP_OPTIONS)):
            raise TypeError(f"a preconditioner has no option {name}; of a solve's, it takes only {', '.join(_KSP_OPTIONS)}")
    system = System(Matrix(A, "A"), options, _DEFAULTS)
    system.engine.set_up_preconditioner()
    return Preconditioner(system)
