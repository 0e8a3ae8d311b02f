"""Gradients through a solve, for PyTorch. Whoever imports this has imported that."""

import dataclasses
from typing import TYPE_CHECKING, Any

import torch

from ._core import Error
from ._results import Result
from ._vectors import Vectors

if TYPE_CHECKING:
    from ._system import Request, System

_ENTRIES_AT_ONCE = 1 << 24  # of the products for A's gradient


def has_tangent(tensor: Any) -> bool:
    """In the forward mode, which `_Solve` then refuses."""
    return bool(tensor.layout == torch.strided and torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None)


class Source:
    """The tensor that the solver's values came from: a sparse one, or bare values with the indices of their matrix."""

    def __init__(self, tensor: Any, indices: tuple[Any, Any] | None = None, is_csr: bool = False) -> None:
        self._tensor, self._indices, self._is_csr = tensor, indices, is_csr
        self._version = tensor._version
        self._places: tuple[Any, Any] | None = None  # which all solves share

    def require_unchanged(self) -> None:
        if self._tensor._version != self._version:
            raise Error("A's values have changed in place since the solver took them, so a gradient would be wrong: call update_values")

    def entries(self) -> tuple[Any, Any, Any]:
        """The values, as a part of the caller's graph, and the row and the column of each."""
        tensor, indices, is_csr = self._tensor, self._indices, self._is_csr
        if indices is not None:
            values = tensor.reshape(-1)
        elif is_csr := tensor.layout == torch.sparse_csr:
            values, indices = tensor.values(), (tensor.crow_indices(), tensor.col_indices())
        else:
            triplets = (tensor if tensor.layout == torch.sparse_coo else tensor.to_sparse_coo()).coalesce()
            values, indices = triplets.values(), tuple(triplets.indices())
        if self._places is None:
            rows, columns = (torch.as_tensor(own, device=values.device).long() for own in indices)
            self._places = torch.repeat_interleave(rows.diff(), output_size=len(columns)) if is_csr else rows, columns
        return values, *self._places


@dataclasses.dataclass
class _Job:
    system: "System"
    request: "Request"
    guess: Vectors | None
    entries: tuple[Any, Any] | None
    results: list[Result] = dataclasses.field(default_factory=list)


class _Solve(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, b: Any, values: Any, job: _Job) -> Any:
        x, job.results = job.system.solve_arrays(Vectors(b, "b"), job.guess, job.request)
        ctx.job, ctx.source, ctx.changes, ctx.b_dtype = job, job.system.source, job.system.changes, b.dtype
        ctx.save_for_backward(x, values)
        return x

    @staticmethod
    def backward(ctx: Any, of_x: Any) -> tuple[Any, Any, None]:
        job, system = ctx.job, ctx.job.system
        _require_convergence(job, "the solve")
        with system.lock:
            if system.changes != ctx.changes:
                raise Error("the solver has got new values since this solve, so its gradient would be wrong: call backward before those")
            if ctx.source is not None:
                ctx.source.require_unchanged()
            x, values = ctx.saved_tensors
            adjoint = _Job(system, job.request.adjoint(system), None, job.entries)
            of_b = _Solve.apply(of_x, values, adjoint)
        _require_convergence(adjoint, "the backward solve")
        if not ctx.needs_input_grad[1]:
            return of_b.to(ctx.b_dtype), None, None
        left, right = (own.reshape(len(x), -1) for own in ((x, of_b) if job.request.transpose else (of_b, x)))
        step = max(1, _ENTRIES_AT_ONCE // left.shape[1])
        rows, columns = (own.to(x.device).split(step) for own in job.entries)
        of_values = -torch.cat([(left[i] * right[j]).sum(1) for i, j in zip(rows, columns, strict=True)])
        return of_b.to(ctx.b_dtype), of_values.to(values), None


def _require_convergence(job: _Job, name: str) -> None:
    for result in job.results:
        if not result.converged:
            raise Error(f"there is no gradient, since {name} did not converge ({result.reason}): {result.message}")


def solve(system: "System", b: Vectors, guess: Vectors | None, request: "Request") -> tuple[Any, list[Result]]:
    """As `System.solve_arrays`, within the caller's graph."""
    with system.lock:
        values, entries = None, None
        if system.source is not None:
            system.source.require_unchanged()
            values, rows, columns = system.source.entries()
            entries = (rows, columns)
        job = _Job(system, request, guess, entries)
        return _Solve.apply(b.array, values, job), job.results
