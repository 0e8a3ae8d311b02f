"""Keywords as the engine's flags."""

import os
from collections.abc import Mapping
from typing import Any, SupportsFloat

from . import _core
from ._structure import STRUCTURE_KEYWORDS

Option = str | bool | SupportsFloat | os.PathLike[str] | None

_KEYWORDS = ("x0", "transpose", "callback", "precision", "null_space", "near_null_space", "preconditioning_matrix", *STRUCTURE_KEYWORDS)
_SCIPYS = {"tol": "ksp_rtol", "maxiter": "ksp_max_it", "restart": "ksp_gmres_restart", "m": "M"}


def make_engine(single: bool, options: Mapping[str, Option], defaults: Mapping[str, Any]) -> _core.Engine:
    """An option of None is not given. One that the engine does not read is an error."""
    given = {name.lower(): value for name, value in options.items() if value is not None}
    if not isinstance(given.get("ksp_history", ""), str | os.PathLike):
        raise TypeError("ksp_history must be the path of a file to write; the result has the history anyway")
    flags = {name: os.fspath(value) if isinstance(value, os.PathLike) else str(value) for name, value in {**defaults, **given}.items()}
    engine = _core.Engine(single, flags, [name for name in _KEYWORDS if name not in flags])
    complaints = []
    for flag, nearest in engine.unused().items():
        name = flag.removeprefix("-")
        meant = _SCIPYS.get(name, nearest.removeprefix("-"))
        complaints.append(f"this solver has no option {name}" + (f"; did you mean {meant}?" if meant else "."))
    if complaints:
        raise TypeError(" ".join(complaints).removesuffix("."))
    check_rtol(engine.rtol)
    return engine


def check_rtol(rtol: float | None) -> None:
    if rtol is not None and rtol >= 1:
        raise _core.Error(f"ksp_rtol must be below 1, not {rtol:g}: even x = 0 would count as converged")
