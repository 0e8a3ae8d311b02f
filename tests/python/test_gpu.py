"""Arrays on a GPU stay there, and are ordered on the caller's stream."""

import types

import conjure
import numpy as np
import pytest
from systems import diffusion, noise, residual

pytestmark = pytest.mark.parametrize("kind", ["cupy", "torch_cuda"], indirect=True)
CYCLES = 400_000_000  # for which a stream is kept busy


def busy_stream(kind):
    """A stream that the default one does not wait for, and a function that queues a long kernel on it."""
    if hasattr(kind, "torch"):
        return kind.torch.cuda.stream(kind.torch.cuda.Stream()), lambda: kind.torch.cuda._sleep(CYCLES)
    source = f'extern "C" __global__ void spin() {{ for (const long long start = clock64(); clock64() - start < {CYCLES};) {{}} }}'
    spin = kind.cupy.RawKernel(source, "spin")
    return kind.cupy.cuda.Stream(non_blocking=True), lambda: spin((1,), (1,), ())


def test_work_follows_the_callers_stream(kind):
    A, b = diffusion(40), noise(1600)
    given, source, values = kind.matrix(A), kind.array(b), kind.array(3 * A.data)
    solver, M = conjure.Solver(given, pc_type="amg"), conjure.preconditioner(given, pc_type="jacobi")
    solver.solve(source)  # so that nothing is allocated below, which would wait for all streams

    def late(array):
        written = kind.array(np.zeros(array.shape))
        delay()
        written += array
        return written

    for _ in range(2):  # the first round loads kernels, which waits too
        stream, delay = busy_stream(kind)
        with stream:
            solver.update_values(late(values))
            assert residual(3 * A, kind.host(solver.solve(late(source))[0]), b) <= 1e-8
            assert residual(3 * A, kind.host(solver.solve(late(source))[0]), b) <= 1e-8
            np.testing.assert_allclose(kind.host(M @ late(source)), b / A.diagonal())
        del stream
    assert residual(3 * A, kind.host(solver.solve(source)[0]), b) <= 1e-8


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_nothing_passes_through_the_host(kind, form):
    A, b = diffusion(500).asformat(form), noise(250_000, 2)

    def copied(convert):
        solver = conjure.Solver(convert.matrix(A), pc_type="jacobi", ksp_rtol=0.1, log_view=True)
        solver.update_values(convert.array(2 * A.data))
        solver.solve(convert.array(b), convert.array(0 * b))
        return sum(line["to_host_bytes"] + line["to_device_bytes"] for line in solver.profile().lines)

    class OnHost:
        matrix = array = staticmethod(lambda given: given)

    assert copied(kind) < b[:, 0].nbytes / 4 and copied(OnHost) > A.data.nbytes


def test_the_host_refuses_them(kind):
    A, b = diffusion(4), noise(16)
    with pytest.raises(conjure.Error, match="A is on a GPU, but the solver runs on the host"):
        conjure.solve(kind.matrix(A), b, space="host")
    with pytest.raises(conjure.Error, match="b is on a GPU, but the solver runs on the host"):
        conjure.Solver(A, space="host").solve(kind.array(b))
    with pytest.raises(TypeError, match="same kind of array as b"):
        conjure.solve(A, b, kind.array(b))


def test_an_array_with_only_the_cuda_array_interface(kind):
    cupy = pytest.importorskip("cupy")
    A, b = diffusion(10), noise(100)
    owner = kind.array(b)
    x, _ = conjure.solve(A, types.SimpleNamespace(__cuda_array_interface__=owner.__cuda_array_interface__))
    assert isinstance(x, cupy.ndarray) and residual(A, x.get(), b) <= 1e-8
