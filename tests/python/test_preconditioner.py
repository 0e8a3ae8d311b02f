import functools

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as linalg
from systems import diffusion, laplace, noise, residual, transport


@pytest.mark.parametrize(
    ("method", "make"), [("cg", diffusion), ("minres", diffusion), ("gmres", transport), ("bicgstab", transport), ("gcrotmk", transport)]
)
def test_scipys_solvers(method, make):
    A, b, steps = make(60), noise(3600), []
    extra = {"callback_type": "pr_norm"} if method == "gmres" else {}
    x, info = getattr(linalg, method)(A, b, M=conjure.preconditioner(A), rtol=1e-11, callback=steps.append, **extra)
    assert info == 0 and residual(A, x, b) <= 1e-8 and len(steps) < 45


def test_its_transpose_serves_bicg_and_qmr():
    A, b, steps = transport(60), noise(3600), []
    M, identity = conjure.preconditioner(A), linalg.aslinearoperator(sp.identity(3600))
    assert b @ (M @ b[::-1]) == pytest.approx(M.rmatvec(b) @ b[::-1], rel=1e-10)
    for solve in (functools.partial(linalg.bicg, M=M), functools.partial(linalg.qmr, M1=M, M2=identity)):
        steps.clear()
        x, info = solve(A, b, rtol=1e-9, callback=steps.append)
        assert info == 0 and residual(A, x, b) <= 1e-8 and len(steps) < 30


def test_scipys_lobpcg():
    A = laplace(40)
    values, _ = linalg.lobpcg(A, noise(1600, 2), M=conjure.preconditioner(A), largest=False, tol=1e-7, maxiter=40)
    assert values[0] == pytest.approx(8 * np.sin(np.pi / 82) ** 2)


@pytest.mark.parametrize(("method", "make"), [("cg", diffusion), ("gmres", transport)])
def test_cupys_solvers(method, make, has_gpu):
    if not has_gpu:
        pytest.skip("no GPU")
    cupy, sparse, solvers = (pytest.importorskip(name) for name in ("cupy", "cupyx.scipy.sparse", "cupyx.scipy.sparse.linalg"))
    A, b = make(60), noise(3600)
    on_gpu = sparse.csr_matrix(A)
    for source in (on_gpu, A):
        x, info = getattr(solvers, method)(on_gpu, cupy.asarray(b), M=conjure.preconditioner(source), rtol=1e-9, maxiter=60)
        assert info == 0 and residual(A, x.get(), b) <= 1e-8


def test_it_is_linear_and_symmetric(kind):
    M, r = conjure.preconditioner(kind.matrix(diffusion(40))), noise(1600, 2)
    z = M @ kind.array(r)
    assert kind.holds(z) and M.shape == (1600, 1600) and M.dtype == np.float64
    z = kind.host(z)
    np.testing.assert_allclose(kind.host(M(kind.array(r @ [2, -3]))), z @ [2, -3], atol=1e-11)
    assert r[:, 0] @ z[:, 1] == pytest.approx(r[:, 1] @ z[:, 0], rel=1e-10)


def test_jacobi_in_single_precision_keeps_the_vectors_type(kind):
    A, r = diffusion(8).astype(np.float32), noise(64)
    z = kind.host(conjure.preconditioner(kind.matrix(A), pc_type="jacobi").matvec(kind.array(r)))
    assert z.dtype == np.float64
    np.testing.assert_allclose(z, r / A.diagonal(), rtol=1e-6)


def test_it_composes_as_a_linear_operator(capsys):
    A, r = diffusion(8), noise(64)
    M = conjure.preconditioner(A, pc_type="jacobi", ksp_view=True)
    assert "type: jacobi" in capsys.readouterr().out
    np.testing.assert_allclose((2 * M @ linalg.aslinearoperator(A)) @ r, 2 * (A @ r) / A.diagonal())
    np.testing.assert_allclose(M.T @ (r + 2j), (r + 2j) / A.diagonal())
    with pytest.raises(conjure.Error, match="64 rows"):
        M @ r[1:]
    with pytest.raises(TypeError, match="no option ksp_rtol"):
        conjure.preconditioner(A, ksp_rtol=1e-3)
