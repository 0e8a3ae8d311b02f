"""Sparse linear solves and eigenpairs on a GPU or on the host, for SciPy, CuPy and PyTorch.

    x, result = conjure.solve(A, b)             # chooses for itself, on the GPU if there is one
    solver = conjure.Solver(A, pc_type="amg")   # for many solves, new values and eigenpairs
    M = conjure.preconditioner(A)               # for M= in SciPy's and CuPy's solvers
"""

from . import _core
from ._core import Error
from ._preconditioner import preconditioner
from ._results import ConvergenceWarning, EigenResult, Profile, Result
from ._solver import Solver, solve

__all__ = ["ConvergenceWarning", "EigenResult", "Error", "Profile", "Result", "Solver", "preconditioner", "solve"]
__version__: str = _core.version
