"""What a Solver adds: many solves, new values, eigenpairs and the profile."""

import gc

import conjure
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from systems import diffusion, laplace, noise, residual, transport


@pytest.mark.parametrize("mat_type", ["auto", "csr"])
def test_it_keeps_a_copy_of_the_matrix(kind, mat_type):
    A, b = transport(12), noise(144)
    given = kind.matrix(A)
    solver = conjure.Solver(given, mat_type=mat_type)
    for array in (given.values(), given.col_indices()) if hasattr(given, "layout") else (given.data, given.indices):
        array[:] = 0
    assert residual(A, kind.host(solver.solve(kind.array(b))[0]), b) <= 1e-8


def test_a_solves_keywords_hold_for_it_alone():
    solver, b = conjure.Solver(diffusion(20), pc_type="jacobi", ksp_rtol=1e-6), noise(400)
    first = solver.solve(b)
    assert solver.solve(b, ksp_rtol=1e-11)[1].relative_residual <= 1e-11
    assert solver.solve(b, ksp_atol=1.0)[1].reason == "CONVERGED_ATOL"
    with pytest.warns(conjure.ConvergenceWarning) as caught:
        assert solver.solve(b, ksp_max_it=2e0)[1].iterations == 2
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(solver.solve(b)[0], first[0])
    assert 1e-8 < first[1].relative_residual <= 1e-6


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_new_values_are_not_assembled_again(kind, form):
    A, b = transport(12).asformat(form), noise(144)
    solver = conjure.Solver(kind.matrix(A), pc_type="amg", log_view=True)
    for step in range(4):
        A.data = A.data * np.where(A.data > 0, 1.3, np.random.default_rng(step).uniform(0.8, 1, A.nnz))
        bare = step % 2 == 0 and not (form == "csc" and hasattr(kind, "torch"))
        solver.update_values(kind.array(A.data) if bare else kind.matrix(A))
        assert residual(A, kind.host(solver.solve(kind.array(b))[0]), b) <= 1e-8
    calls = {line["name"]: line["calls"] for line in solver.profile().lines}
    assert (calls["MatAssembly"], calls["MatUpdateValues"]) == (1, 4)


def test_values_in_blocks():
    A, b = transport(8).tobsr((2, 2)), noise(64)
    A.sort_indices()
    solver = conjure.Solver(A)
    solver.update_values(3 * A.data)
    assert residual(3 * A, solver.solve(b)[0], b) <= 1e-8


def test_another_pattern_with_as_many_entries(kind):
    A, b = transport(8), noise(64)
    order = np.random.default_rng(0).permutation(64)
    moved = sp.csr_matrix(A[order][:, order]).sorted_indices()
    solver = conjure.Solver(kind.matrix(A))
    solver.solve(b)
    solver.update_values(kind.matrix(moved))
    assert residual(moved, solver.solve(b)[0], b) <= 1e-8
    solver.update_values(kind.array(2 * moved.data))
    assert residual(2 * moved, solver.solve(b)[0], b) <= 1e-8


def test_a_matrix_that_scipy_has_sorted_meanwhile():
    A, b = sp.csr_matrix(([1.0, 5.0, 4.0], [1, 0, 1], [0, 2, 3]), (2, 2)), np.array([7.0, 8.0])
    solver = conjure.Solver(A)
    A = A.sorted_indices()
    with pytest.raises(conjure.Error, match="order of the values is unclear"):
        solver.update_values(A.data)
    solver.update_values(A)
    np.testing.assert_allclose(solver.solve(b)[0], [1, 2])

    triplets = sp.coo_matrix(([5.0, 1.0, 4.0], ([0, 0, 1], [0, 1, 1])))
    triplets.row, triplets.col, triplets.data = triplets.row[::-1].copy(), triplets.col[::-1].copy(), triplets.data[::-1].copy()
    solver = conjure.Solver(triplets)
    triplets.sum_duplicates()
    with pytest.raises(conjure.Error, match="entries of A have moved"):
        solver.update_values(triplets.data)


def test_a_tolerance_of_one_is_refused():
    with pytest.raises(conjure.Error, match="ksp_rtol must be below 1"):
        conjure.Solver(laplace(3), ksp_rtol=1e8)
    with pytest.raises(conjure.Error, match="ksp_rtol must be below 1"):
        conjure.Solver(laplace(3)).solve(noise(9), ksp_rtol=1)


def test_ctrl_c_at_the_end_of_an_assembly(monkeypatch):
    A, b = diffusion(8), noise(64)
    order = np.random.default_rng(0).permutation(64)
    solver = conjure.Solver(A)
    assemble = conjure._system.System.assemble

    def interrupted(*arguments, **options):
        assemble(*arguments, **options)
        raise KeyboardInterrupt

    def interrupt(call):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(conjure._system.System, "assemble", interrupted)
            call()

    interrupt(lambda: solver.update_values(sp.csr_matrix(A[order][:, order])))
    with pytest.raises(conjure.Error, match="interrupted"):
        solver.update_values(A.data)
    solver.update_values(A)
    assert residual(A, solver.solve(b)[0], b) <= 1e-8
    interrupt(lambda: solver.eigenpairs(mass=2 * sp.identity(64)))
    assert solver.eigenpairs()[0][0] == pytest.approx(scipy.linalg.eigvalsh(A.toarray())[0])


def test_refused_values_change_nothing():
    A, b = transport(8), noise(64)
    solver = conjure.Solver(A)
    for bad in (A.data[1:], A.data * np.nan, A * np.inf, sp.identity(64) * np.nan, transport(7), np.ones((A.nnz, 1))):
        with pytest.raises(conjure.Error):
            solver.update_values(bad)
        assert residual(A, solver.solve(b)[0], b) <= 1e-8
    solver.update_values(2 * A.data)
    assert residual(2 * A, solver.solve(b)[0], b) <= 1e-8
    with pytest.raises(TypeError, match="dia matrix have no fixed order"):
        conjure.Solver(A.todia()).update_values(A.data)


@pytest.mark.parametrize("which", ["smallest", "largest"])
def test_eigenpairs(kind, which):
    A, B = diffusion(12), sp.diags(np.linspace(1, 2, 144), format="csr")
    solver = conjure.Solver(kind.matrix(A), pc_type="amg" if which == "smallest" else "none")
    for mass in (None, B, None):  # B must not linger
        values, vectors, result = solver.eigenpairs(3, which=which, mass=None if mass is None else kind.matrix(mass))
        weight = np.eye(144) if mass is None else mass.toarray()
        exact = scipy.linalg.eigvalsh(A.toarray(), weight)
        np.testing.assert_allclose(values, exact[:3] if which == "smallest" else exact[:-4:-1], rtol=1e-8)
        assert kind.holds(vectors) and result.converged and "3 pairs, converged" in repr(result)
        v = kind.host(vectors)
        np.testing.assert_allclose(v.T @ weight @ v, np.eye(3), atol=1e-10)
        np.testing.assert_allclose(A @ v, weight @ v * values, atol=1e-4)


def test_eigenpairs_warn_and_share_the_solver():
    A, b = laplace(20), noise(400)
    solver = conjure.Solver(A.astype(np.float32))
    with pytest.warns(conjure.ConvergenceWarning, match="DIVERGED_ITS"):
        _, vectors, result = solver.eigenpairs(2, eps_max_it=1, eps_tol=1e-5)
    assert not result.converged and vectors.dtype == np.float32 and vectors.shape == (400, 2)
    assert residual(A, solver.solve(b.astype(np.float32))[0], b) <= 1.1e-5


def test_the_profile_and_the_description(capfd):
    solver = conjure.Solver(diffusion(30), pc_type="amg", log_view=True)
    _, result = solver.solve(noise(900))
    profile = solver.profile()
    assert {line["stage"] for line in profile.lines} == {"assembly", "setup", "solve"}
    assert profile.peak_bytes == sum(part["bytes_at_peak"] for part in profile.memory) > 0
    assert 1 < profile.condition_estimate < 100
    assert "MGSetUp" in repr(profile) and "MGSetUp" in profile._repr_html_()
    assert "type: amg" in solver.description() and repr(solver).startswith("<Solver: 900 rows of float64 on the")
    assert repr(result).startswith(f"<Result: converged in {result.iterations} iterations on the")
    del solver
    gc.collect()
    assert capfd.readouterr() == ("", "")
