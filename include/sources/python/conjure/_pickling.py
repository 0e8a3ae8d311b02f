"""What a pickle of a `Solver` holds. Users keep those, so each later release must read every version of it.

Version 1 is a dict of the matrix in the order in which it was given ("shape", "is_csr", "indices", "values", as NumPy's arrays),
where it was ("library", "gpu"), what bare values must then fit ("order"), and the solver's keywords ("options").
"""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._core import Error
from ._matrices import Matrix, Pattern
from ._places import CuPy, Place, Torch
from ._system import System

VERSION = 1
_PLACES = {"numpy": Place, "cupy": CuPy, "torch": Torch}


def state_of(system: System, pattern: Pattern) -> dict[str, Any]:
    """The engine has added repeated entries up, so the first of them gets their sum."""
    place = pattern.place
    first, columns = (place.on_host(own) for own in pattern.indices)
    rows = np.repeat(np.arange(system.shape[0]), np.diff(first)) if pattern.is_csr else first
    _, leading = np.unique(rows.astype(np.int64) * system.shape[0] + columns, return_index=True)
    values = np.zeros(len(columns), system.dtype)
    if len(leading) > 0:
        values[leading] = np.asarray(system.rows_on_host()[rows[leading], columns[leading]]).ravel()
    matrix = {"shape": system.shape, "is_csr": pattern.is_csr, "indices": (first, columns), "values": values}
    where = {"library": place.library.__name__, "gpu": place.gpu}
    return {"version": VERSION, **matrix, **where, "order": pattern.order(), "options": dict(system.options)}


def restored(state: Mapping[str, Any]) -> tuple[Matrix, Pattern, dict[str, Any]]:
    if state["version"] > VERSION:
        raise Error(f"this Solver was pickled in version {state['version']} of the format, but this conjure reads only up to {VERSION}")
    importlib.import_module(state["library"])
    place = _PLACES[state["library"]](state["gpu"])
    first, columns, values = map(place.from_host, (*state["indices"], state["values"]))
    matrix = Matrix.of_arrays(state["shape"], state["is_csr"], (first, columns), values)
    pattern = Pattern(matrix)
    pattern.take_order(state["order"])
    return matrix, pattern, state["options"]
