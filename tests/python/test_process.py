"""Threads, signals and terminals, during solves that would not end by themselves."""

import os
import pty
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
from systems import diffusion, noise, residual

ROWS = 1_000_000
ENDLESS = {"pc_type": "none", "ksp_type": "cg", "ksp_max_it": 10**9}


def chain():
    """CG needs an iteration for each row."""
    return sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (ROWS, ROWS), "csr")


def hear_ctrl_c():
    """A shell's background jobs start with it ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.mark.parametrize("eigenpairs", [False, True])
def test_another_thread_can_run_and_press_ctrl_c(eigenpairs):
    hear_ctrl_c()
    solver, b = conjure.Solver(chain(), **ENDLESS), noise(ROWS)
    timer = threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        solver.eigenpairs(eps_max_it=10**9) if eigenpairs else solver.solve(b)
    assert "engine." in str(caught.traceback[-1].statement)
    easy = chain() + 10 * sp.identity(ROWS)
    solver.update_values(easy)
    assert residual(easy, solver.solve(np.ones(ROWS))[0], np.ones(ROWS)) <= 1e-8


def test_an_error_while_printing_stops_the_solve(monkeypatch):
    class Closed:
        def write(self, text):
            raise BrokenPipeError

    solver = conjure.Solver(diffusion(8), ksp_monitor=True)
    with monkeypatch.context() as patch, pytest.raises(BrokenPipeError):
        patch.setattr(sys, "stdout", Closed())
        solver.solve(noise(64))
    assert solver.solve(noise(64))[1].converged


def test_threads_may_share_a_solver_or_have_their_own():
    A = diffusion(40)
    shared = conjure.Solver(A, pc_type="amg")

    def work(seed):
        b = noise(1600, seed=seed)
        return residual(A, (shared.solve(b) if seed % 2 else conjure.solve(A, b))[0], b)

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(24))) <= 1e-8


@pytest.mark.parametrize("limit", [10**9, 3])
def test_the_interpreter_may_end_during_another_threads_solves(limit):
    program = f"""if True:
        from test_process import *
        import time

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        kept, solver = Slow(), conjure.Solver(chain(), **ENDLESS)
        solves = (solver.solve(b, ksp_max_it={limit}) for b in [noise(ROWS)] * 10**6)
        threading.Thread(target=all, args=[solves], daemon=True).start()
        time.sleep(0.3)
    """
    assert subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, timeout=120).returncode == 0


def test_a_terminal_shows_the_progress_line():
    program = "from test_process import *; hear_ctrl_c(); conjure.solve(chain(), noise(ROWS), **ENDLESS)"
    ours, theirs = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parent, stdout=theirs, stderr=theirs) as child:
        try:
            shown = b""
            while b" left" not in shown and b"Error" not in shown and select.select([ours], [], [], 120)[0]:
                shown += os.read(ours, 4096)
            assert b"\riteration " in shown and b", residual " in shown
            child.send_signal(signal.SIGINT)
            assert child.wait(120) == -signal.SIGINT
        finally:
            child.kill()
            os.close(ours)
            os.close(theirs)


def test_a_pool_of_forked_workers():
    script = """
import multiprocessing, conjure, numpy
from systems import diffusion
def solve(space):
    return conjure.solve(diffusion(200), numpy.ones(40000), space=space)[1].converged
assert solve("auto") and solve("host")
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(solve, ["host", "auto"]) == [True, True]
"""
    threads = {**os.environ, "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, env=threads, timeout=120, check=True)
