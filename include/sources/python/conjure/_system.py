"""An engine with its matrix: what `solve`, `Solver` and `preconditioner` share."""

import contextlib
import dataclasses
import enum
import importlib
import json
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse

from ._core import Error
from ._matrices import Matrix
from ._operators import Operator, Product
from ._options import Option, check_rtol, make_engine
from ._places import Place, is_instance, is_narrow
from ._results import ConvergenceWarning, Profile, Result, combined, of_complex
from ._structure import STRUCTURE_KEYWORDS, Structure
from ._vectors import Vectors

DEFAULT_RTOL = {"single": 1e-5, "double": 1e-8}


class Role(enum.IntEnum):
    """As the engine's MatrixRole."""

    SYSTEM = 0
    PRECONDITIONING = 1
    MASS = 2


@dataclasses.dataclass(frozen=True)
class Request:
    """What holds for one solve. None leaves a setting to the solver."""

    rtol: float | None = None
    atol: float | None = None
    max_it: int | None = None
    transpose: bool = False
    callback: Callable[[float], object] | None = None

    def adjoint(self, system: "System") -> "Request":
        """An absolute tolerance is in the units of b, and means nothing for it. If there is no other, it takes the default."""
        rtol = system.engine.rtol if self.rtol is None else self.rtol
        return Request(DEFAULT_RTOL[system.precision] if rtol == 0 else rtol, 0.0, self.max_it, not self.transpose)


def _needs_gradient(given: Any) -> bool:
    return is_instance(given, "torch", "Tensor") and bool(given.requires_grad or _autograd().has_tangent(given))


def _autograd() -> Any:
    return importlib.import_module("._autograd", __package__)


class System:
    def __init__(
        self, matrix: Matrix | Operator, options: Mapping[str, Any], defaults: Mapping[str, Option], b: Vectors | None = None
    ) -> None:
        """`options` has all of the caller's keywords. The precision and the GPU suit A, and b if that is known."""
        self.options, self._defaults = options, defaults
        options = dict(options)
        self.shape = matrix.shape
        precision, null_space, near_null_space, preconditioning, inverse = (
            options.pop(name, None) for name in ("precision", "null_space", "near_null_space", "preconditioning_matrix", "M")
        )
        structure = Structure(self.shape[0], *(options.pop(name, None) for name in STRUCTURE_KEYWORDS))
        if precision not in (None, "single", "double"):
            raise Error(f"precision cannot be {precision!r}; the valid values are double, single")
        given: list[Matrix | Operator | Vectors] = [matrix] if b is None else [matrix, b]
        single = all(is_narrow(own.dtype) for own in given) if precision is None else precision == "single"
        self.precision, self.dtype = ("single", "float32") if single else ("double", "float64")
        self._may_round = precision is not None
        self._preconditioning = None if preconditioning is None else Matrix(preconditioning, "preconditioning_matrix")
        self.lock = threading.RLock()
        self.changes = 0  # of the matrix
        self.source: Any = None  # of its values, if they need gradients
        self._operator = matrix if isinstance(matrix, Operator) else None
        self._transposed: System | None = None

        home = next((own.place for own in given if own.place.gpu is not None), Place())
        defaults = {"space": "auto" if home.gpu is None else "cuda", **defaults}
        self._calls_back = self._operator is not None or inverse is not None
        callers_place = matrix.place if matrix.place.gpu is not None else Place()
        if self._calls_back:
            defaults["space"] = "host" if callers_place.gpu is None else "cuda"
        if structure.nodes is not None and near_null_space is not None:
            raise Error("coordinates give the near-null space, so near_null_space cannot be given too")
        if structure.block_size > 1:
            defaults["mat_block_size"] = structure.block_size
        with home.current():
            self.engine = make_engine(single, options, defaults)
        self.space = "cuda" if self.engine.on_gpu else "host"
        if self._calls_back and self.space != defaults["space"]:
            raise Error(f"a LinearOperator or an M works where A is, so space must be {defaults['space']}")
        if b is not None:  # which is for one solve
            self.engine.keep_memory()
        self._products: list[Product] = []  # which the engine borrows
        if isinstance(matrix, Operator):
            self._products.append(Product(matrix.given, "A", self.shape, self.dtype, callers_place))
            self.engine.set_product(self.shape[0], self._products[-1])
            if self._preconditioning is not None:
                self.assemble(self._preconditioning, Role.PRECONDITIONING)
        else:
            self.assemble(matrix)
        if inverse is not None:
            self._products.append(Product(inverse, "M", self.shape, self.dtype, callers_place))
            self.engine.set_preconditioner(self._products[-1])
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
            if role == Role.SYSTEM:
                self._follow(matrix.given)
        if role == Role.SYSTEM and self._preconditioning is not None:  # which the engine keeps only as long as A
            self.assemble(self._preconditioning, Role.PRECONDITIONING)

    def update_values(self, owner: Matrix | Vectors, values: Any, *places: Any) -> None:
        """Of bare values, `places` are the indices and whether those are CSR's."""
        self._refuse_rounding(owner)
        with self.working_on(owner.place, owner.name) as stream:
            self.engine.update_values(owner.place.flat(values, self.dtype), stream)
            self._follow(owner.given if isinstance(owner, Matrix) else values, *places)

    def solve(self, b: Vectors, x0: Any, request: Request) -> tuple[Any, Result]:
        b.require_rows(self.shape[0])
        self._refuse_rounding(b)
        check_rtol(request.rtol)
        if not isinstance(request.transpose, bool | np.bool_):
            raise TypeError(f"transpose must be True or False, not {request.transpose!r}")
        if request.callback is not None and not callable(request.callback):
            raise TypeError(f"callback must be a function, not {type(request.callback).__name__}")
        guess = None if x0 is None else Vectors(x0, "x0", as_complex=b.is_complex)
        if guess is not None and guess.shape != b.shape:
            raise Error(f"x0 has the shape {guess.shape}, but b has {b.shape}")
        if guess is not None and guess.place != b.place:
            raise TypeError("x0 must be the same kind of array as b, and on the same device")
        if b.is_complex:  # whose two parts share it
            request = dataclasses.replace(request, atol=(self.engine.atol if request.atol is None else request.atol) / 2**0.5)
        in_graph = _needs_gradient(b.array) or (self.source is not None and is_instance(b.array, "torch", "Tensor"))
        if in_graph and sys.modules["torch"].is_grad_enabled():
            x, results = _autograd().solve(self, b, guess, request)
        else:
            x, results = self.solve_arrays(b, guess, request)
        with b.place.current():
            if b.is_complex:
                sizes, half = b.norms(), b.count // 2
                results = list(map(of_complex, results, results[half:], sizes, sizes[half:]))
            return b.like(x), results[0] if len(b.shape) == 1 else combined(results)

    def solve_arrays(self, b: Vectors, guess: Vectors | None, request: Request) -> tuple[Any, list[Result]]:
        """Returns an array like `b.array`, and a result for each of its columns."""
        if request.transpose and self._calls_back:
            return self._callers_transpose().solve_arrays(b, guess, dataclasses.replace(request, transpose=False))
        with self.working_on(b.place, "b") as stream:
            x = b.place.empty(b.count * self.shape[0], self.dtype) if guess is None else b.place.copy(guess.flat(self.dtype))
            settings = (request.rtol, request.atol, request.max_it, bool(request.transpose), request.callback)
            each = self.engine.solve(b.flat(self.dtype), x, b.count, guess is not None, *settings, stream)
        return b.shaped(x), [Result(**{**fields, "history": np.array(fields["history"]), "space": self.space}) for fields in each]

    def rows_on_host(self) -> Any:
        """The engine's matrix, as SciPy's."""
        with self.lock:
            starts, columns, values = self.engine.rows()
        return scipy.sparse.csr_matrix((values.astype(self.dtype), columns, starts), self.shape)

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

    def _follow(self, given: Any, *places: Any) -> None:
        self.changes += 1
        self.source = _autograd().Source(given, *places) if _needs_gradient(given) else None
        self._transposed = None

    def _callers_transpose(self) -> "System":
        """Only the caller's code knows its own transpose."""
        with self.lock:
            if self._transposed is None:
                turned = {name: self.options[name].T for name in ("M", "preconditioning_matrix") if self.options.get(name) is not None}
                if self._operator is None and self.engine.on_gpu:
                    raise Error("on a GPU, a transposed solve cannot take an M")
                matrix = Matrix(self.rows_on_host().T, "A") if self._operator is None else Operator(self._operator.given.T, "A")
                self._transposed = System(matrix, {**self.options, **turned, "precision": self.precision}, self._defaults)
            return self._transposed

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
