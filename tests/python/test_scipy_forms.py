"""What SciPy's users expect: operators, M, a callback, complex vectors and the transpose."""

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as linalg
from systems import diffusion, noise, residual, transport


def error(x, A, b):
    expected = linalg.spsolve(sp.csc_matrix(A), b).reshape(b.shape)
    return np.linalg.norm(x - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("options", [{}, {"pc_type": "amg"}, {"pc_type": "lu"}, {"pc_type": "ilu", "ksp_type": "bcgs"}])
def test_the_transpose(kind, options):
    A, b = transport(30), noise(900, 4)
    solver = conjure.Solver(kind.matrix(A), **options)
    for factor in (1, 3):
        solver.update_values(kind.array(factor * A.data))
        x, result = solver.solve(kind.array(b), transpose=True)
        assert result.converged and error(kind.host(x), factor * A.T, b) < 1e-6
    assert error(conjure.solve(A, b[:, 0], transpose=True, **options)[0], A.T, b[:, 0]) < 1e-6


@pytest.mark.parametrize("make", [diffusion, transport])
def test_a_linear_operator(make):
    A, b = make(20), noise(400)
    operator = linalg.LinearOperator(A.shape, matvec=lambda x: A @ x, rmatvec=lambda x: A.T @ x)
    x, plain = conjure.solve(operator, b)
    assert plain.converged and error(x, A, b) < 1e-6
    for given in ({"preconditioning_matrix": A}, {"M": conjure.preconditioner(A)}):
        solver = conjure.Solver(operator, **given)
        for transpose in (False, True):
            x, result = solver.solve(b, transpose=transpose)
            assert error(x, A.T if transpose else A, b) < 1e-6 and result.iterations < plain.iterations / 2
    with pytest.raises(TypeError, match="no values to update"):
        solver.update_values(A)


def test_m_may_be_an_operator_or_a_matrix():
    A, b = transport(20), noise(400)
    inverse = np.linalg.inv(A.toarray())
    for M in (inverse, sp.csr_array(inverse), linalg.aslinearoperator(inverse)):
        solver = conjure.Solver(A, M=M)
        for transpose in (False, True):
            x, result = solver.solve(b, transpose=transpose)
            assert result.iterations <= 2 and error(x, A.T if transpose else A, b) < 1e-6
    with pytest.raises(conjure.Error, match="M has the shape"):
        conjure.solve(A, b, M=inverse[1:])
    with pytest.raises(TypeError, match="M must be a LinearOperator or a matrix"):
        conjure.solve(A, b, M="ilu")


def test_cupys_operators(has_gpu):
    if not has_gpu:
        pytest.skip("no GPU")
    cupy, sparse, solvers = (pytest.importorskip(name) for name in ("cupy", "cupyx.scipy.sparse", "cupyx.scipy.sparse.linalg"))
    A, b = transport(30), noise(900)
    on_gpu = sparse.csr_matrix(A)
    for given in (on_gpu, solvers.aslinearoperator(on_gpu)):
        x, result = conjure.solve(given, cupy.asarray(b), M=conjure.preconditioner(on_gpu))
        assert result.space == "cuda" and result.iterations < 30 and error(x.get(), A, b) < 1e-6


def test_what_the_callers_code_raises_ends_the_solve():
    A, b = diffusion(20), noise(400)

    def refuse(_):
        raise KeyError("the caller's own")

    broken = linalg.LinearOperator(A.shape, refuse, dtype=float)
    solver, block = conjure.Solver(A, pc_type="amg"), noise(400, 7)
    for call in (lambda: conjure.solve(broken, b), lambda: conjure.solve(A, b, M=broken), lambda: solver.solve(block, callback=refuse)):
        with pytest.raises(KeyError, match="the caller's own"):
            call()
    assert residual(A, solver.solve(block)[0], block) <= 1e-8


def test_a_callback_hears_each_iteration_of_each_column():
    heard = []
    _, result = conjure.solve(diffusion(40), noise(1600, 5), pc_type="amg", callback=heard.append)
    assert len(heard) == result.iterations and heard == [norm for own in result.columns for norm in own.history[1:]]


@pytest.mark.parametrize("shape", [(400,), (400, 3)])
def test_a_complex_b(kind, shape):
    A, b = transport(20), noise(*shape) + 1j * noise(*shape, seed=2)
    solver = conjure.Solver(kind.matrix(A), pc_type="amg")
    x, result = solver.solve(kind.array(b))
    assert kind.holds(x) and x.shape == shape and error(kind.host(x), A + 0j * A, b) < 1e-6
    assert result.converged and len(result.columns) == sum(shape[1:])
    assert solver.solve(kind.array(b), x)[1].iterations == 0
    assert solver.solve(kind.array(b.real + 0j), x.real)[1].iterations == 0
    x, _ = conjure.solve(kind.matrix(A.astype(np.float32)), kind.array(b.astype(np.complex64)))
    assert kind.host(x).dtype == np.complex64


def test_a_callback_cannot_use_its_solver():
    A, b = transport(20), noise(400)
    solver = conjure.Solver(A, pc_type="amg")
    for use in (lambda _: solver.update_values(A + sp.eye(400, k=5)), lambda _: solver.solve(b)):
        with pytest.raises(conjure.Error, match="its own callback"):
            solver.solve(b, callback=use)
    assert error(solver.solve(b)[0], A, b) < 1e-6
    with pytest.raises(TypeError, match="True or False"):
        solver.solve(b, transpose="N")


def test_the_residual_of_a_complex_b_is_that_of_both_parts(kind):
    A, b = transport(20), noise(400) * (1 + 1e-17j)
    x, result = conjure.solve(kind.matrix(A), kind.array(b), ksp_atol=1e-12, pc_type="amg")
    assert result.relative_residual == pytest.approx(np.linalg.norm(b - A @ kind.host(x)) / np.linalg.norm(b), rel=1e-3)


def test_the_transpose_of_a_singular_matrix_with_rows_that_fix_a_value():
    path = sp.diags([-1.0, np.r_[1, np.full(28, 2), 1], -1.0], [-1, 0, 1], shape=(30, 30))
    A = sp.block_array([[sp.eye(2), None], [sp.eye(30, 2), path]], format="csr")
    b = A.T @ noise(32)
    x, result = conjure.Solver(A, null_space=np.r_[0, 0, np.ones(30)], pc_type="jacobi").solve(b, transpose=True)
    assert result.converged and residual(A.T, x, b) < 1e-8


def test_all_columns_go_on_when_old_levels_are_renewed():
    A, b = diffusion(40), noise(1600, 5)
    solver = conjure.Solver(A, ksp_type="cg", pc_type="amg", pc_amg_light="never")
    solver.solve(b)
    for power in (0.1, 0.3, 1):
        scale = sp.diags(10 ** (power * noise(1600).clip(-1, 1)))
        solver.update_values(scale @ A @ scale)
        x, result = solver.solve(b)
        assert result.converged and error(x, scale @ A @ scale, b) < 1e-5
