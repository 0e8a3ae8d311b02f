"""What the caller says of the unknowns beyond the matrix: fields, coordinates and a gradient. All are on the host."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from ._core import Engine, Error
from ._vectors import Vectors

STRUCTURE_KEYWORDS = ("fields", "coordinates", "components", "gradient")


def _on_host(given: Any, name: str) -> NDArray[Any]:
    vectors = Vectors(given, name)
    if vectors.place.gpu is not None:
        raise Error(f"{name} must be on the host")
    return np.asarray(vectors.array)


def _whole_numbers(given: Any, name: str) -> NDArray[np.int64]:
    array = _on_host(given, name)
    if array.shape[1:] not in ((), (1,)) or not np.all(np.isfinite(array) & (array == np.round(array))):
        raise Error(f"{name} must be a vector of whole numbers")
    return np.ascontiguousarray(array.ravel(), np.int64)


class Structure:
    def __init__(self, rows: int, fields: Any = None, coordinates: Any = None, components: Any = None, gradient: Any = None) -> None:
        self._fields = None if fields is None else _whole_numbers(fields, "fields")
        self._components = None if components is None else _whole_numbers(components, "components")
        self._points = None if coordinates is None else _on_host(coordinates, "coordinates")
        if self._points is None and (components is not None or gradient is not None):
            raise Error(f"{'components need' if gradient is None else 'gradient needs'} coordinates")
        if self._points is not None and self._points.shape[1:] not in ((2,), (3,)):
            raise Error(f"coordinates has the shape {self._points.shape}, but needs a row of 2 or 3 for each point")
        self._gradient = None
        if gradient is not None and self._points is not None:
            if not scipy.sparse.issparse(gradient) or components is not None:
                raise TypeError("gradient must be a sparse matrix of SciPy, and takes no components")
            if gradient.shape != (rows, len(self._points)):
                raise Error(f"gradient has the shape {gradient.shape}, but A has {rows} rows and coordinates {len(self._points)}")
            self._gradient = gradient.tocoo()
        self.nodes = self._points if gradient is None else None
        is_whole = self.nodes is not None and components is None and self.nodes.size == rows
        self.block_size: int = self.nodes.shape[1] if self.nodes is not None and is_whole else 1

    def give_to(self, engine: Engine, dtype: str) -> None:
        if self._fields is not None:
            engine.set_fields(self._fields)
        if self._points is None:
            return
        points, dimension = np.ascontiguousarray(self._points, dtype).ravel(), self._points.shape[1]
        if self._gradient is None:
            engine.set_coordinates(points, dimension, self._components)
        else:
            rows, columns = (np.ascontiguousarray(own, np.int64) for own in (self._gradient.row, self._gradient.col))
            engine.set_gradient(rows, columns, np.ascontiguousarray(self._gradient.data, dtype), points, dimension)
