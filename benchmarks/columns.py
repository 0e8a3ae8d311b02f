"""What several right-hand sides and the transpose cost beside one solve, and the lowest modes. The set-up is not counted.

    python benchmarks/columns.py FILE [-coordinates FILE] [-count N] [-modes N]

The files are in PETSc's binary format, as `benchmarks/run field` leaves them. With CuPy and a GPU, the vectors stay there.
"""

import argparse
import importlib
import time
from collections.abc import Callable
from typing import Any, BinaryIO

import conjure
import numpy as np
import scipy.sparse


def read(file: BinaryIO) -> Any:
    """The next matrix or vector."""
    kind, rows = np.fromfile(file, ">i4", 2)
    if kind == 1211214:
        return np.fromfile(file, ">f8", rows).astype(float)
    columns, entries = np.fromfile(file, ">i4", 2)
    starts = np.r_[0, np.fromfile(file, ">i4", rows).cumsum()]
    indices = np.fromfile(file, ">i4", entries).astype(np.int32)
    return scipy.sparse.csr_array((np.fromfile(file, ">f8", entries).astype(float), indices, starts), (rows, columns))


def timed(name: str, solve: Callable[[], conjure.Result], unit: float | None = None) -> float:
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        result = solve()
        seconds.append(time.perf_counter() - start)
    usual, iterations = float(np.median(seconds[1:])), max(own.iterations for own in result.columns or [result])
    print(f"{name:12}{iterations:5} iterations{1e3 * usual:10.1f} ms{usual / (unit or usual):7.2f} times; first {1e3 * seconds[0]:.1f} ms")
    return usual


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=argparse.FileType("rb"))
    parser.add_argument("-coordinates", type=argparse.FileType("rb"), help="of a body in three dimensions")
    parser.add_argument("-count", type=int, nargs="+", default=[8], help="of the right-hand sides (8)")
    parser.add_argument("-modes", type=int, help="also time so many eigenpairs")
    options = parser.parse_args()
    a, b = read(options.file), read(options.file)
    coordinates = options.coordinates and read(options.coordinates).reshape(-1, 3)
    solver = conjure.Solver(a, coordinates=coordinates, pc_auto_direct=False)
    library = importlib.import_module("cupy" if solver.space == "cuda" else "numpy")
    loads = library.asarray(b * np.random.default_rng(0).uniform(0.5, 1.5, (max(options.count), len(b)))).T
    print(solver)
    x = solver.solve(b)[0]
    of_transpose = library.asarray(a.T @ x)
    one = timed("one", lambda: solver.solve(loads[:, 0])[1])
    for count in options.count:
        timed(f"{count} columns", lambda count=count: solver.solve(loads[:, :count])[1], one)  # type: ignore[misc]
    timed("transposed", lambda: solver.solve(of_transpose, transpose=True)[1], one)
    if options.modes:
        start = time.perf_counter()
        result = solver.eigenpairs(options.modes)[2]
        print(f"{options.modes} modes: {time.perf_counter() - start:.2f} s, {result}")


if __name__ == "__main__":
    main()
