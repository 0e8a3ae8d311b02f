"""The caller's vectors, and how an answer becomes an array of the same kind."""

import importlib
import sys
from typing import Any

import numpy as np

from ._core import Error
from ._matrices import is_sparse
from ._places import Place, place_of, real_dtype, too_small_for_single

_DLPACK_HOST = (1, 3)  # pageable and pinned
_DLPACK_CUDA = (2, 13)  # plain and managed


def _cupy(given: Any, name: str) -> Any:
    try:
        return importlib.import_module("cupy")
    except ImportError as error:
        raise TypeError(f"{name} is a {type(given).__name__} on a GPU, which conjure reads through CuPy: install that") from error


def _imported(given: Any, name: str) -> Any:
    """A view through DLPack: NumPy's on the host, and CuPy's on a GPU."""
    device = given.__dlpack_device__()
    if device[0] in _DLPACK_HOST:
        return np.from_dlpack(given)
    if device[0] not in _DLPACK_CUDA:
        raise TypeError(f"{name} is on DLPack's device {device}, but must be on the CPU or a CUDA device")
    cupy = _cupy(given, name)
    with cupy.cuda.Device(device[1]):
        return cupy.from_dlpack(given)


class Vectors:
    """One vector, or several as the columns of a matrix. If complex ones are allowed, `array` has all real parts, and then the others."""

    def __init__(self, given: Any, name: str, allows_complex: bool = False, as_complex: bool = False) -> None:
        if is_sparse(given):
            raise TypeError(f"{name} is sparse, but must be a dense array")
        if isinstance(given, np.ma.MaskedArray) and np.any(given.mask):
            raise Error(f"{name} has masked elements")
        self.name = name
        self._own_library = None  # of an array that came through DLPack
        if place_of(given, name) is None and hasattr(given, "__dlpack__"):
            package = sys.modules.get(type(given).__module__.partition(".")[0])
            self._own_library = given.__array_namespace__() if hasattr(given, "__array_namespace__") else package
            given = _imported(given, name)
        elif place_of(given, name) is None and hasattr(given, "__cuda_array_interface__"):
            given = _cupy(given, name).asarray(given)  # which waits for the stream that it names
        self.place = place_of(given, name) or Place()
        self.array = np.asarray(given) if self.place == Place() else given
        self.shape = tuple(self.array.shape)
        self.is_complex = as_complex or (allows_complex and "complex" in str(self.array.dtype))
        if not self.is_complex:
            real_dtype(self.array, name)
        if len(self.shape) not in (1, 2) or self.shape[1:] == (0,):
            raise Error(f"{name} has the shape {self.shape}, but must be a vector, or a matrix of at least one column")
        if self.is_complex:
            with self.place.current():
                whole = self.array + 0j
                self.array = self.place.library.column_stack((whole.real, whole.imag))
        self.dtype = real_dtype(self.array, name)
        self.count: int = self.array.shape[1] if self.array.ndim == 2 else 1

    def require_rows(self, rows: int) -> None:
        if self.shape[0] != rows:
            raise Error(f"{self.name} has the shape {self.shape}, but the matrix has {rows} rows")

    def underflows_single(self) -> bool:
        """Whether all of a vector does. An element beside larger ones is no loss."""
        lost = too_small_for_single(self.array)
        return bool((lost.any(0) & (lost | (self.array == 0)).all(0)).any())

    def norms(self) -> list[float]:
        """Of the columns of `array`."""
        return list(self.place.library.linalg.norm(self.array, axis=0).tolist())

    def flat(self, dtype: str) -> Any:
        return self.place.flat(self.array, dtype)

    def shaped(self, flat: Any) -> Any:
        """These columns, in the shape of `array`."""
        return flat if self.array.ndim == 1 else flat.reshape(self.array.shape[::-1]).T

    def like(self, array: Any) -> Any:
        """An array of that shape, in the form and the library of what was given."""
        if self.is_complex:
            array = (array[:, : self.count // 2] + 1j * array[:, self.count // 2 :]).reshape(self.shape)
        if self._own_library is None or not hasattr(self._own_library, "from_dlpack"):
            return array
        own = self._own_library.from_dlpack(array if array.ndim == 1 else self.place.copy(array))
        if array.dtype == np.float64 and str(getattr(own, "dtype", "")) == "float32":  # as JAX does by default
            raise TypeError(f"the library of {self.name} would round x to float32: enable its 64-bit types, or give precision='single'")
        return own
