"""An engine with its matrix: what `solve`, `Solver` and `preconditioner` share."""

import contextlib
import enum
import json
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._core import Error
from ._matrices import Matrix
from ._options import Option, check_rtol, make_engine
from ._places import Place, is_narrow
from ._results import ConvergenceWarning, Profile, Result, combined
from ._structure import STRUCTURE_KEYWORDS, Structure
from ._vectors import Vectors


class Role(enum.IntEnum):
    """As the engine's MatrixRole."""

    SYSTEM = 0
    PRECONDITIONING = 1
    MASS = 2


class System:
    def __init__(self, matrix: Matrix, options: Mapping[str, Any], defaults: Mapping[str, Option], b: Vectors | None = None) -> None:
        """`options` has all of the caller's keywords. The precision and the GPU suit A, and b if that is known."""
        options = dict(options)
        self.shape = matrix.shape
        precision, null_space, near_null_space, preconditioning = (
            options.pop(name, None) for name in ("precision", "null_space", "near_null_space", "preconditioning_matrix")
        )
        structure = Structure(self.shape[0], *(options.pop(name, None) for name in STRUCTURE_KEYWORDS))
        if precision not in (None, "single", "double"):
            raise Error(f"precision cannot be {precision!r}; the valid values are double, single")
        given: list[Matrix | Vectors] = [matrix] if b is None else [matrix, b]
        single = all(is_narrow(own.dtype) for own in given) if precision is None else precision == "single"
        self.dtype = "float32" if single else "float64"
        self._may_round = precision is not None
        self._preconditioning = None if preconditioning is None else Matrix(preconditioning, "preconditioning_matrix")
        self.lock = threading.RLock()

        home = next((own.place for own in given if own.place.gpu is not None), Place())
        defaults = {"space": "auto" if home.gpu is None else "cuda", **defaults}
        if structure.nodes is not None and near_null_space is not None:
            raise Error("coordinates give the near-null space, so near_null_space cannot be given too")
        if structure.block_size > 1:
            defaults["mat_block_size"] = structure.block_size
        with home.current():
            self.engine = make_engine(single, options, defaults)
        self.space = "cuda" if self.engine.on_gpu else "host"
        if b is not None:  # which is for one solve
            self.engine.keep_memory()
        self.assemble(matrix)
        if null_space is not None:
            self._set_null_space(Vectors(null_space, "null_space"), near=False)
        if near_null_space is not None:
            self._set_null_space(Vectors(near_null_space, "near_null_space"), near=True)
        structure.give_to(self.engine, self.dtype)

    @contextlib.contextmanager
    def working_on(self, place: Place, name: str) -> Iterator[int]:
        """For one call of the engine, with arrays in this place. It gives their stream."""
        if place.gpu is not None and not self.engine.on_gpu:
            raise Error(f"{name} is on a GPU, but the solver runs on the host: {self.engine.obstacle or 'space is host'}")
        with self.lock, place.current() as stream:
            yield stream

    def assemble(self, matrix: Matrix, role: Role = Role.SYSTEM) -> None:
        self._refuse_rounding(matrix)
        if matrix.shape != self.shape:
            raise Error(f"{matrix.name} has the shape {matrix.shape}, but the solver's matrix has {self.shape}")
        with self.working_on(matrix.place, matrix.name) as stream:
            row_array, columns = matrix.flat_indices()
            self.engine.assemble(role, matrix.is_csr, self.shape, row_array, columns, matrix.place.flat(matrix.values, self.dtype), stream)
        if role == Role.SYSTEM and self._preconditioning is not None:  # which the engine keeps only as long as A
            self.assemble(self._preconditioning, Role.PRECONDITIONING)

    def update_values(self, owner: Matrix | Vectors, values: Any) -> None:
        self._refuse_rounding(owner)
        with self.working_on(owner.place, owner.name) as stream:
            self.engine.update_values(owner.place.flat(values, self.dtype), stream)

    def solve(
        self, b: Vectors, x0: Any, rtol: float | None = None, atol: float | None = None, max_it: int | None = None
    ) -> tuple[Any, Result]:
        b.require_rows(self.shape[0])
        self._refuse_rounding(b)
        check_rtol(rtol)
        guess = None if x0 is None else Vectors(x0, "x0")
        if guess is not None and guess.shape != b.shape:
            raise Error(f"x0 has the shape {guess.shape}, but b has {b.shape}")
        if guess is not None and guess.place != b.place:
            raise TypeError("x0 must be the same kind of array as b, and on the same device")
        with self.working_on(b.place, "b") as stream:
            x = b.place.empty(b.count * self.shape[0], self.dtype) if guess is None else b.place.copy(guess.flat(self.dtype))
            each = self.engine.solve(b.flat(self.dtype), x, b.count, guess is not None, rtol, atol, max_it, stream)
            x = b.like(x)
        results = [Result(**{**fields, "history": np.array(fields["history"]), "space": self.space}) for fields in each]
        return x, results[0] if len(b.shape) == 1 else combined(results)

    def profile(self) -> Profile | None:
        """None without log_view."""
        with self.lock:
            found = self.engine.profile()
        if found is None:
            return None
        fields = json.loads(found[1])
        return Profile(lines=fields.pop("profile"), **fields, _text=found[0])

    def __repr__(self) -> str:
        place = "the GPU" if self.engine.on_gpu else "the host"
        return f"{self.shape[0]} rows of {self.dtype} on {place}" + (f" ({self.engine.obstacle})" if self.engine.obstacle else "")

    def _refuse_rounding(self, given: Matrix | Vectors) -> None:
        """A solve would converge for another system than the caller's."""
        if (given.dtype, self.dtype) != ("float64", "float32"):
            return
        if not self._may_round:
            raise TypeError(
                f"{given.name} is float64, but the solver has the single precision of its matrix: "
                f"convert {given.name}, or make the solver with precision='double'"
            )
        with given.place.current():
            if given.underflows_single():
                raise Error(f"{given.name} underflows in single precision: give it in other units, or use precision='double'")

    def _set_null_space(self, vectors: Vectors, near: bool) -> None:
        vectors.require_rows(self.shape[0])
        with self.working_on(vectors.place, vectors.name) as stream:
            self.engine.set_null_space(near, vectors.flat(self.dtype), vectors.count, stream)


def warn_unless_converged(converged: bool, reason: str, message: str) -> None:
    """For a public function, whose caller it names."""
    if not converged:
        warnings.warn(f"conjure did not converge ({reason}): {message}", ConvergenceWarning, stacklevel=3)
