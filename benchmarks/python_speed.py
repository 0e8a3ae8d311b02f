"""The time to the answer from Python. docs/performance.md gives the method. The package must be installed.

    python benchmarks/python_speed.py gpu build/examples/solve [-n 256]   beside C++ and CuPy's CG; needs CuPy and PyTorch
    OMP_NUM_THREADS=1 python benchmarks/python_speed.py host FOLDER...    beside PyAMG; each folder has A.mtx and b.mtx
    OMP_NUM_THREADS=1 python benchmarks/python_speed.py direct FILE...    beside SciPy's spsolve, on Matrix Market files
"""

import argparse
import functools
import importlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import conjure
import numpy as np
import scipy.io
import scipy.sparse.linalg

RTOL = 1e-8


class Answer(NamedTuple):
    x: Any
    iterations: int
    kept: object = None  # until the clock has stopped


def timed(solve: Callable[[], Answer], runs: int, wait: Callable[[], None] = lambda: None) -> tuple[float, float, Answer]:
    """Milliseconds of a first call and of the median of the later ones, and the answer."""
    times = []
    for _ in range(runs + 1):
        wait()
        start = time.perf_counter()
        answer = solve()
        wait()
        times.append(1e3 * (time.perf_counter() - start))
        answer = answer._replace(kept=None)
    return times[0], statistics.median(times[1:]), answer


def by_conjure(A: Any, b: Any, space: str = "cuda") -> Answer:
    x, result = conjure.solve(A, b, ksp_rtol=RTOL, space=space)
    return Answer(x, result.iterations)


def by_solver(A: Any, b: Any) -> Answer:
    """Like the C++ figure, it leaves out freeing the solver."""
    solver = conjure.Solver(A, ksp_rtol=RTOL, space="cuda")
    x, result = solver.solve(b)
    return Answer(x, result.iterations, solver)


def diffusion3d(xp: Any, sparse: Any, n: int) -> Any:
    """The model problem of docs/examples.md, in CSR with 32-bit indices."""
    z = xp.arange(n**3, dtype=xp.uint64) + xp.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> xp.uint64(30))) * xp.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> xp.uint64(27))) * xp.uint64(0x94D049BB133111EB)
    k = 10 ** (2 * (((z ^ (z >> xp.uint64(31))) >> xp.uint64(11)) * 2.0**-53) - 1)
    cell = xp.arange(n**3, dtype=xp.int32)[:, None]
    steps = xp.asarray([-n * n, -n, -1, 0, 1, n, n * n], xp.int32)
    along = cell // xp.maximum(abs(steps), 1) % n + xp.sign(steps)
    inside = (along >= 0) & (along < n)
    columns = xp.where(inside, cell + steps, cell)
    values = -xp.where(inside, 2 * k[:, None] * k[columns] / (k[:, None] + k[columns]), 2 * k[:, None])
    values[:, 3] = 0
    values[:, 3] = -values.sum(axis=1)
    offsets = xp.concatenate([xp.zeros(1, xp.int32), xp.cumsum(inside.sum(axis=1), dtype=xp.int32)])
    return sparse.csr_matrix((values[inside], columns[inside], offsets), shape=(n**3, n**3))


def on_gpu(options: argparse.Namespace) -> None:
    cupy, sparse, linalg, torch = map(importlib.import_module, ("cupy", "cupyx.scipy.sparse", "cupyx.scipy.sparse.linalg", "torch"))
    command = [options.program, "-problem", "diffusion3d", "-n", str(options.n), "-space", "cuda", "-json"]
    reports = [json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) for _ in range(3)]
    cpp = statistics.median(1e3 * (report["setup_seconds"] + report["solve_seconds"]) for report in reports)

    A = diffusion3d(cupy, sparse, options.n)
    b = A @ cupy.ones(A.shape[0])
    offsets, columns, values, tensor_b = (torch.from_dlpack(array).clone() for array in (A.indptr, A.indices, A.data, b))
    narrow = torch.sparse_csr_tensor(offsets, columns, values, A.shape, check_invariants=True)
    wide = torch.sparse_csr_tensor(offsets.long(), columns.long(), values, A.shape, check_invariants=True)

    def by_cupy(precondition: Callable[[], Any]) -> Answer:
        steps: list[None] = []
        x, _ = linalg.cg(A, b, rtol=RTOL, M=precondition(), callback=lambda _: steps.append(None))
        return Answer(x, len(steps))

    def jacobi() -> Any:
        inverse = 1 / A.diagonal()
        return linalg.LinearOperator(A.shape, lambda r: inverse * r, dtype=A.dtype)

    print(f"diffusion3d {options.n}^3 on {torch.cuda.get_device_name()}, in milliseconds")
    print(f"{'':36}{'First':>8}{'Later':>8}{'Over C++':>10}{'Iterations':>12}{'Residual':>10}")
    print(f"{'C++':36}{cpp:8.1f}{'':18}{reports[0]['iterations']:12}{reports[0]['relative_residual']:10.1e}")
    cases: list[tuple[str, Callable[[], Answer], int]] = [
        ("conjure.solve, CuPy", lambda: by_conjure(A, b), options.runs),
        ("conjure.solve, PyTorch", lambda: by_conjure(narrow, tensor_b), options.runs),
        ("  with 64-bit indices", lambda: by_conjure(wide, tensor_b), options.runs),
        ("Solver, CuPy", lambda: by_solver(A, b), options.runs),
        ("Solver, PyTorch", lambda: by_solver(narrow, tensor_b), options.runs),
        ("  with 64-bit indices", lambda: by_solver(wide, tensor_b), options.runs),
        ("CuPy's CG, conjure.preconditioner", lambda: by_cupy(lambda: conjure.preconditioner(A, ksp_type="cg")), 3),
        ("CuPy's CG, Jacobi", lambda: by_cupy(jacobi), 2),
    ]
    for name, solve, runs in cases:
        first, later, (x, iterations, _) = timed(solve, runs, cupy.cuda.runtime.deviceSynchronize)
        residual = float(cupy.linalg.norm(b - A @ cupy.from_dlpack(x)) / cupy.linalg.norm(b))
        print(f"{name:36}{first:8.1f}{later:8.1f}{later / cpp:10.2f}{iterations:12}{residual:10.1e}", flush=True)


def by_pyamg(A: Any, b: Any) -> Answer:
    norms: list[float] = []
    levels = importlib.import_module("pyamg").smoothed_aggregation_solver(A)
    return Answer(levels.solve(b, tol=RTOL, maxiter=2000, accel="cg", residuals=norms), len(norms) - 1)


def on_host(options: argparse.Namespace) -> None:
    print(f"OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS', '')}; milliseconds (iterations, residual)")
    for folder in options.folders:
        A, b = scipy.io.mmread(folder / "A.mtx").tocsr(), scipy.io.mmread(folder / "b.mtx").ravel()
        line, times = f"{folder.name}, {len(b)} rows:", []
        for name, solve in (("PyAMG", by_pyamg), ("conjure", functools.partial(by_conjure, space="host"))):
            _, later, (x, iterations, _) = timed(functools.partial(solve, A, b), options.runs)
            line += f" {name} {later:.0f} ({iterations}, {np.linalg.norm(b - A @ x) / np.linalg.norm(b):.1e}),"
            times.append(later)
        print(f"{line} ratio {times[0] / times[1]:.1f}", flush=True)


def by_spsolve(A: Any, b: Any) -> Answer:
    return Answer(scipy.sparse.linalg.spsolve(A, b), 1)


def beside_spsolve(options: argparse.Namespace) -> None:
    print(f"{'':32}{'Rows':>8}{'spsolve, ms':>14}{'Error':>8}{'conjure, ms':>14}{'Error':>8}")
    for file in options.files:
        A = scipy.io.mmread(file).tocsr()
        n = A.shape[0]
        expected = 1 + np.sin(2 * np.pi * np.arange(n) / n) / 2 + np.random.default_rng(0).uniform(-0.25, 0.25, n)
        line = f"{file.name:32}{n:8}"
        for solve in (by_spsolve, functools.partial(by_conjure, space="host")):
            _, later, (x, _, _) = timed(functools.partial(solve, A, A @ expected), options.runs)
            line += f"{later:14.1f}{np.linalg.norm(x - expected) / np.linalg.norm(expected):8.0e}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(required=True)
    gpu, host = parts.add_parser("gpu"), parts.add_parser("host")
    gpu.add_argument("program", help="the example solve")
    gpu.add_argument("-n", type=int, default=256)
    gpu.add_argument("-runs", type=int, default=9)
    gpu.set_defaults(part=on_gpu)
    host.add_argument("folders", type=Path, nargs="+")
    host.add_argument("-runs", type=int, default=3)
    host.set_defaults(part=on_host)
    direct = parts.add_parser("direct")
    direct.add_argument("files", type=Path, nargs="+")
    direct.add_argument("-runs", type=int, default=3)
    direct.set_defaults(part=beside_spsolve)
    options = parser.parse_args()
    options.part(options)


if __name__ == "__main__":
    main()
