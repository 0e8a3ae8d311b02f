"""The caller's `LinearOperator` for A, or its M, as a function that the engine calls."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ._core import Error
from ._matrices import Matrix
from ._places import CuPy, Place, is_instance, real_dtype


class Operator:
    """Stands where a `Matrix` would. It works on NumPy's arrays, or on CuPy's if it is of that library."""

    def __init__(self, given: Any, name: str) -> None:
        self.given = given
        self.name = name
        self.shape: tuple[int, int] = tuple(given.shape)
        self.dtype = "float64" if given.dtype is None else real_dtype(given, name)
        self.place = CuPy.on_current_device() if is_instance(given, "cupyx.scipy.sparse.linalg", "LinearOperator") else Place()
        if self.shape[0] != self.shape[1]:
            raise Error(f"{name} has the shape {self.shape}, but must be square")


def matrix_or_operator(given: Any, name: str) -> Matrix | Operator:
    is_operator = isinstance(given, LinearOperator) or is_instance(given, "cupyx.scipy.sparse.linalg", "LinearOperator")
    return Operator(given, name) if is_operator else Matrix(given, name)


class _Memory:
    """A vector of the engine's, on the host or a GPU."""

    def __init__(self, address: int, rows: int, dtype: str, on_gpu: bool) -> None:
        about = {"shape": (rows,), "typestr": np.dtype(dtype).str, "data": (address, False), "version": 3}
        setattr(self, "__cuda_array_interface__" if on_gpu else "__array_interface__", about)


class Product:
    """y = `given` @ x. It works on a copy of x, which the caller's code may keep or change."""

    def __init__(self, given: Any, name: str, shape: tuple[int, int], dtype: str, place: Place) -> None:
        if not hasattr(given, "__matmul__") or not hasattr(given, "shape"):
            raise TypeError(f"{name} must be a LinearOperator or a matrix, not {type(given).__name__}")
        if tuple(given.shape) != shape:
            raise Error(f"{name} has the shape {tuple(given.shape)}, but A has {shape}")
        self._given, self._name, self._rows, self._dtype, self._place = given, name, shape[0], dtype, place

    def __call__(self, of_x: int, of_y: int) -> None:
        x, y = (self._place.library.asarray(_Memory(at, self._rows, self._dtype, self._place.gpu is not None)) for at in (of_x, of_y))
        product = self._given @ self._place.copy(x)
        real_dtype(product, f"the product with {self._name}")
        y[:] = product.reshape(-1)
