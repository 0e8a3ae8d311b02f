"""The caller's sparse matrices, as the CSR arrays or the triplets that the engine takes."""

import sys
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import scipy.sparse

from ._core import Error
from ._places import Place, is_instance, place_of, real_dtype, too_small_for_single


def is_sparse(given: Any) -> bool:
    if is_instance(given, "torch", "Tensor"):
        return bool(given.layout != sys.modules["torch"].strided)
    return bool(scipy.sparse.issparse(given)) or ("cupyx.scipy.sparse" in sys.modules and sys.modules["cupyx.scipy.sparse"].issparse(given))


class Matrix:
    """Its arrays are the caller's where the format allows, and then in their order."""

    def __init__(self, given: Any, name: str) -> None:
        if not is_sparse(given):
            raise TypeError(
                f"{name} must be a sparse matrix of SciPy, CuPy or PyTorch, not {type(given).__name__}; "
                "scipy.sparse.csr_array and Tensor.to_sparse_csr convert a dense one"
            )
        if len(given.shape) != 2:
            raise Error(f"{name} has the shape {tuple(given.shape)}, but must have two dimensions")
        self.given = given
        self.name = name
        self.room: int | None = None  # the size of `data`, where that goes on beyond the entries
        self.dtype = real_dtype(given, name)
        self.shape: tuple[int, int] = tuple(given.shape)
        if is_instance(given, "torch", "Tensor"):
            self._read_tensor(given.detach())
        else:
            self._read(given)
        self.place = place_of(self.values, name) or Place()

    @classmethod
    def of_arrays(cls, shape: tuple[int, int], is_csr: bool, indices: tuple[Any, Any], values: Any) -> "Matrix":
        made = cls.__new__(cls)
        made.given, made.name, made.room, made.dtype, made.shape = None, "A", None, real_dtype(values, "A"), shape
        made.format, made.keeps_order, made.is_csr = "csr" if is_csr else "coo", False, is_csr
        made.indices, made.values, made.place = indices, values, place_of(values, "A") or Place()
        return made

    def _read(self, given: Any) -> None:
        self.format: str = given.format
        self.keeps_order = self.format in ("csr", "csc", "coo", "bsr")
        self.is_csr = self.format == "csr" or not self.keeps_order
        if scipy.sparse.issparse(given) and hasattr(given, "indptr") and len(given.data) > given.indptr[-1]:
            self.room = given.data.size
            given = type(given)((given.data, given.indices, given.indptr), given.shape)  # which leaves the room out
        with (place_of(getattr(given, "data", None), self.name) or Place()).current():
            own = given.tocsr(copy=False) if self.is_csr else given.tocoo(copy=False)
        self.indices = (own.indptr, own.indices) if self.is_csr else (own.row, own.col)
        self.values = own.data

    def _read_tensor(self, given: Any) -> None:
        if given.dense_dim() > 0:
            raise Error(f"{self.name} has a dense dimension, but both must be sparse")
        self.format = str(given.layout).removeprefix("torch.sparse_")
        self.keeps_order = self.format in ("csr", "coo")
        self.is_csr = self.format == "csr"
        if self.is_csr:
            self.indices, self.values = (given.crow_indices(), given.col_indices()), given.values()
        else:
            own = given.to_sparse_coo()
            rows, columns = own._indices()  # the public accessors need a sort first, which the engine does anyway
            self.indices, self.values = (rows, columns), own._values()

    def underflows_single(self) -> bool:
        """Whether a diagonal entry does. Another beside it is no loss."""
        lost = too_small_for_single(self.values)
        if not lost.any():
            return False
        places = self.place.library.where(lost)[0]
        row_array, columns = self.indices
        if not self.is_csr:
            return bool((row_array[places] == columns[places]).any())
        row = columns[places].clip(0, self.shape[0] - 1)
        return bool(((row_array[row] <= places) & (places < row_array[row + 1])).any())

    def flat_indices(self) -> list[Any]:
        return [self.place.flat(array, "int32" if real_dtype(array, self.name) == "int32" else "int64") for array in self.indices]


class Pattern:
    """What new values must fit. It copies the indices, since SciPy and CuPy sort a matrix's in place without being asked."""

    def __init__(self, matrix: Matrix) -> None:
        self.is_known = True  # to be the engine's
        self.is_csr = matrix.is_csr
        self._form = (matrix.shape, matrix.place, matrix.is_csr)
        with matrix.place.current():
            self.indices = [matrix.place.copy(array) for array in matrix.indices]
        self.follow(matrix)

    def follow(self, matrix: Matrix) -> None:
        """One that fits, whose order bare values then have."""
        self.place = matrix.place
        self._entries, self._room = len(matrix.values), matrix.room
        self._format = matrix.format
        given = matrix.given
        with matrix.place.current():
            is_sorted = bool(getattr(given, "has_canonical_format", True))
        # Any operation may sort such a matrix, or a copy of it. Triplets are seldom sorted, so they are watched instead.
        self._is_unsorted = not is_sorted and matrix.format != "coo"
        self._source: Callable[[], Any] | None = None
        if matrix.keeps_order:
            self._source = weakref.ref(given) if is_sorted or self._is_unsorted else lambda: given

    def order(self) -> dict[str, Any]:
        """What `follow` has learnt, for a pickle."""
        return {"format": self._format, "room": self._room, "is_unsorted": self._is_unsorted, "is_fixed": self._source is not None}

    def take_order(self, order: Mapping[str, Any]) -> None:
        self._format, self._room, self._is_unsorted = order["format"], order["room"], order["is_unsorted"]
        self._source = (lambda: None) if order["is_fixed"] else None

    def fits(self, matrix: Matrix) -> bool:
        if not self.is_known or self._form != (matrix.shape, matrix.place, matrix.is_csr):
            return False
        with matrix.place.current():
            return all(map(matrix.place.equal, self.indices, matrix.indices))

    def used(self, values: Any) -> Any:
        """Without the room that SciPy's `data` may have beyond the entries."""
        return values[: self._entries] if len(values) == self._room else values

    def require_known_order(self) -> None:
        if not self.is_known:
            raise Error("the last update was interrupted, so the order of the values is unclear: give update_values the new matrix")
        if self._source is None:
            raise TypeError(f"the values of a {self._format} matrix have no fixed order: give update_values the new matrix")
        if self._is_unsorted:
            raise Error(
                "A was given with unsorted or repeated entries, which SciPy sorts without being asked, so the order of the values "
                "is unclear: give update_values the new matrix, or call A.sum_duplicates() before making the solver"
            )
        source = self._source()
        if source is not None and not self.fits(Matrix(source, "A")):
            raise Error(
                "the entries of A have moved since it was given, as they do when SciPy sorts it in place, "
                "so the order of the values is unclear: give update_values the new matrix"
            )
