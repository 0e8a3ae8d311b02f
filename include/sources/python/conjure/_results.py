"""What a solve reports."""

import dataclasses
import html
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class ConvergenceWarning(RuntimeWarning):
    """A solve has ended without converging. The message gives the likely cause."""


def _ending(result: "Result | EigenResult") -> str:
    place = "the GPU" if result.space == "cuda" else "the host"
    steps = f"{result.iterations} iteration{'' if result.iterations == 1 else 's'} on {place}"
    return f"converged in {steps}" if result.converged else f"NOT converged ({result.reason}) after {steps}"


class _NoTruthValue:
    def __bool__(self) -> bool:
        """Some would take true for a success, and SciPy's users for a failure."""
        raise TypeError("a result is neither true nor false: test result.converged")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result(_NoTruthValue):
    """Describes the x that a solve has returned. Both residuals are recomputed from that x.

    With several right-hand sides it describes the first that failed, or else the one with the largest relative residual,
    `iterations` is the sum over all, and `inconsistency` the largest.
    """

    converged: bool
    reason: str
    """PETSc's name for the ending, such as "CONVERGED_RTOL" or "DIVERGED_ITS"."""
    iterations: int
    residual_norm: float
    """In the norm that was tested."""
    initial_residual_norm: float
    """The same for the guess."""
    relative_residual: float
    """‖b - A x‖₂ / ‖b‖₂, both without their part in a given null space."""
    inconsistency: float
    """The share of ‖b‖₂ that was left out, since it lies in a given null space."""
    message: str
    """Empty if converged; otherwise the likely cause."""
    history: NDArray[np.float64]
    """The method's own residual norm at iteration 0, 1, 2, ..."""
    space: str
    """"cuda" or "host"."""
    columns: tuple["Result", ...] = ()
    """The result for each column, if b is a matrix."""

    def __repr__(self) -> str:
        several = f"{len(self.columns)} right-hand sides, " if len(self.columns) > 1 else ""
        cause = f"\n  {self.message}" if self.message else ""
        matters = self.inconsistency > self.relative_residual
        left_out = f", without the share {self.inconsistency:.6g} of b in the null space" if matters else ""
        return f"<Result: {several}{_ending(self)}, relative residual {self.relative_residual:.2e}{left_out}{cause}>"


def of_complex(real: Result, imaginary: Result, of_real: float, of_imaginary: float) -> Result:
    """With the ending of a part that has failed, or else of the worse. The numbers are the norms of b's parts."""
    worst = max(real, imaginary, key=lambda own: (not own.converged, own.residual_norm))
    angle = math.atan2(of_imaginary, of_real)
    return dataclasses.replace(
        worst,
        iterations=real.iterations + imaginary.iterations,
        residual_norm=math.hypot(real.residual_norm, imaginary.residual_norm),
        initial_residual_norm=math.hypot(real.initial_residual_norm, imaginary.initial_residual_norm),
        relative_residual=math.hypot(math.cos(angle) * real.relative_residual, math.sin(angle) * imaginary.relative_residual),
    )


def combined(columns: Sequence[Result]) -> Result:
    failed = [k for k, own in enumerate(columns) if not own.converged]
    worst = columns[failed[0]] if failed else max(columns, key=lambda own: own.relative_residual)
    message = f"{len(failed)} of {len(columns)} columns failed; in column {failed[0]}, {worst.message}" if failed else ""
    iterations, inconsistency = sum(own.iterations for own in columns), max(own.inconsistency for own in columns)
    return dataclasses.replace(worst, iterations=iterations, inconsistency=inconsistency, message=message, columns=tuple(columns))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class EigenResult(_NoTruthValue):
    """Describes the eigenpairs that were returned."""

    converged: bool
    reason: str
    iterations: int
    residuals: NDArray[np.float64]
    """‖A x - λ B x‖₂ / ‖B x‖₂ of each pair, recomputed from the vectors."""
    message: str
    """Empty if converged; otherwise the likely cause."""
    space: str

    def __repr__(self) -> str:
        pairs = f"{self.residuals.size} pair{'' if self.residuals.size == 1 else 's'}"
        cause = f"\n  {self.message}" if self.message else ""
        return f"<EigenResult: {pairs}, {_ending(self)}, largest residual {self.residuals.max():.2e}{cause}>"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """Where a solver's time and memory went. It prints as a table, and pandas.DataFrame takes each of its lists."""

    lines: list[dict[str, Any]]
    """For each operation in each stage: "stage", "name", "calls", "mean_seconds", "bytes", "to_host_bytes" and more."""
    diagnoses: list[dict[str, str]]
    """The "name", "evidence" and "remedy" of whatever slows the solves."""
    peak_bytes: int
    memory: list[dict[str, Any]]
    """For each "purpose", its "bytes_at_peak" and "most_bytes"."""
    condition_estimate: float | None
    """CG's, of the preconditioned matrix."""
    _text: str

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        """A notebook would wrap the wide table."""
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(repr(self))}</pre>'
