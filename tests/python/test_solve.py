"""Answers, against SciPy's direct solver and its residuals."""

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from systems import diffusion, laplace, noise, residual, transport


@pytest.mark.parametrize("make", [diffusion, transport, lambda n: sp.csr_matrix(laplace(n) - 0.3 * sp.identity(n * n))])
def test_it_chooses_for_itself(kind, make, has_gpu):
    A, b = make(24), noise(576)
    x, result = conjure.solve(kind.matrix(A), kind.array(b))
    assert kind.holds(x) and result.converged and result.reason == "CONVERGED_RTOL" and result.message == ""
    assert result.space == ("cuda" if has_gpu else "host")
    assert result.relative_residual == pytest.approx(residual(A, kind.host(x), b), rel=1e-3)
    assert result.relative_residual <= 1e-8
    np.testing.assert_allclose(kind.host(x), spsolve(A, b), atol=1e-4)
    assert len(result.history) == result.iterations + 1 and result.history[0] == pytest.approx(np.linalg.norm(b))


@pytest.mark.parametrize("pc_type", ["amg", "jacobi", "ilu", "none"])
def test_a_given_preconditioner_gets_a_method_that_suits(pc_type):
    A, b = transport(16), noise(256)
    assert residual(A, conjure.solve(A, b, pc_type=pc_type)[0], b) <= 1e-8


@pytest.mark.parametrize("seed", range(20))
def test_random_triplets_with_repeats(kind, seed):
    rng = np.random.default_rng(seed)
    n, count = int(rng.integers(1, 80)), int(rng.integers(0, 400))
    i, j, values = rng.integers(0, n, count), rng.integers(0, n, count), rng.standard_normal(count)
    diagonal = 1 + 2 * np.bincount(i, abs(values), n)
    A = sp.coo_matrix((np.r_[values, diagonal], (np.r_[i, np.arange(n)], np.r_[j, np.arange(n)])), (n, n))
    b = noise(n, int(rng.integers(1, 4)), seed=seed) * 10.0 ** rng.integers(-100, 100)
    x, _ = conjure.solve(kind.matrix(A.asformat(["coo", "csr", "csc"][seed % 3])), kind.array(b), ksp_rtol=1e-12)
    exact = np.linalg.solve(A.toarray(), b)
    np.testing.assert_allclose(kind.host(x), exact, atol=1e-9 * abs(exact).max())


def test_a_guess_is_used_and_left_alone(kind):
    A, b = diffusion(12), noise(144)
    exact = spsolve(A, b)
    x0 = kind.array(exact + 1e-6)
    x, result = conjure.solve(kind.matrix(A), kind.array(b), x0)
    assert result.history[0] == pytest.approx(np.linalg.norm(A @ np.full(144, 1e-6)), rel=1e-6)
    assert residual(A, kind.host(x), b) <= 1e-8
    np.testing.assert_array_equal(kind.host(x0), exact + 1e-6)


def test_several_right_hand_sides(kind):
    A, b = transport(12), noise(144, 3)
    b[:, 1] = 0
    x, result = conjure.solve(kind.matrix(A), kind.array(b))
    np.testing.assert_allclose(kind.host(x), spsolve(A, b), atol=1e-6)
    assert [own.iterations > 0 for own in result.columns] == [True, False, True]
    assert result.iterations == sum(own.iterations for own in result.columns)
    assert result.relative_residual == max(own.relative_residual for own in result.columns)
    assert conjure.solve(kind.matrix(A), kind.array(b), x)[1].iterations == 0
    assert tuple(conjure.solve(kind.matrix(A), kind.array(b[:, :1]))[0].shape) == (144, 1)


def test_a_failure_warns_at_the_callers_line():
    A, b = diffusion(20), noise(400)
    with pytest.warns(conjure.ConvergenceWarning, match="DIVERGED_ITS.*iteration limit") as caught:
        x, result = conjure.solve(A, b, pc_type="jacobi", ksp_max_it=3)
    assert [warning.filename for warning in caught] == [__file__]
    assert not result.converged and result.iterations == 3
    assert result.relative_residual == pytest.approx(residual(A, x, b))
    assert "NOT converged (DIVERGED_ITS) after 3 iterations" in repr(result) and result.message in repr(result)


def test_one_failed_column_fails_the_solve():
    with pytest.warns(conjure.ConvergenceWarning, match="1 of 2 columns failed; in column 1"):
        _, result = conjure.solve(diffusion(20), np.c_[np.zeros(400), noise(400)], ksp_max_it=1, pc_auto_direct=False)
    assert not result.converged and [own.converged for own in result.columns] == [True, False]


def test_null_spaces(kind):
    A = laplace(12)
    A = sp.csr_matrix(A - sp.diags(A @ np.ones(144)))
    b = noise(144)
    x, result = conjure.solve(kind.matrix(A), kind.array(b), ksp_constant_null_space=True)
    assert result.inconsistency == pytest.approx(abs(b.sum()) / 12 / np.linalg.norm(b))
    assert "without the share" in repr(result)
    np.testing.assert_allclose(kind.host(x), np.linalg.pinv(A.toarray(), 1e-10) @ b, atol=1e-5)

    two, b = sp.block_diag([A, 2 * A], "csr"), noise(288)
    bodies = np.kron(np.eye(2), np.ones((144, 1)))
    for options in ({"null_space": kind.array(bodies)}, {"null_space": kind.array(bodies[:, 0]), "ksp_constant_null_space": True}):
        x, _ = conjure.solve(kind.matrix(two), kind.array(b), **options)
        np.testing.assert_allclose(kind.host(x), np.linalg.pinv(two.toarray(), 1e-10) @ b, atol=1e-5)


def test_rigid_motions_help_elasticity():
    fem = pytest.importorskip("skfem")
    from skfem.models.elasticity import linear_elasticity

    mesh = fem.MeshTri.init_tensor(np.linspace(0, 10, 121), np.linspace(0, 1, 13))
    A = linear_elasticity().assemble(fem.Basis(mesh, fem.ElementVector(fem.ElementTriP1())))
    A = sp.csr_matrix(A + sp.diags(np.repeat(mesh.p[0] == 0, 2).astype(float)))
    b, points = noise(A.shape[0]), mesh.p.T
    motions = np.c_[np.tile(np.eye(2), (len(points), 1)), (points[:, ::-1] * [-1, 1]).ravel()]
    plain = conjure.solve(A, b, pc_type="amg", mat_block_size=2)[1].iterations
    for options in ({"coordinates": points}, {"near_null_space": motions, "mat_block_size": 2}):
        x, result = conjure.solve(A, b, pc_type="amg", **options)
        assert result.iterations < 0.7 * plain and residual(A, x, b) <= 1.01e-8


def test_it_prints_only_when_asked(capfd, tmp_path):
    A, b = diffusion(12), noise(144)
    conjure.solve(A, b)
    assert capfd.readouterr() == ("", "")
    path = tmp_path / "two words -ksp_view.csv"
    _, result = conjure.solve(A, b, ksp_history=path, ksp_monitor=False, ksp_rtol=np.float32(1e-3), pc_type=None, pc_auto_direct=False)
    assert capfd.readouterr() == ("", "")
    np.testing.assert_allclose(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1], result.history)
    assert 1e-6 < result.relative_residual <= 1e-3


def test_flags_print_to_pythons_stdout(capsys):
    _, result = conjure.solve(diffusion(12), noise(144), ksp_monitor=True, ksp_view=True, log_view=True)
    printed = capsys.readouterr().out
    assert printed.count("KSP Residual norm") == result.iterations + 1
    assert printed.count("PC Object") == 1 and printed.count("Profile of") == 1
