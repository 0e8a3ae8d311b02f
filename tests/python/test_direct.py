"""The direct solver through SuperLU, and eigenvalues near a target, against dense algebra."""

import conjure
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from systems import laplace, noise


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_rows_in_any_units_are_solved_with_no_options(kind, seed):
    rng = np.random.default_rng(seed)
    n = 50 + 40 * seed
    plain = sp.random(n, n, 1.5 / n, random_state=seed) + 3 * sp.identity(n)
    A = sp.csr_matrix(sp.diags(10 ** rng.uniform(-6, 6, n)) @ plain)[rng.permutation(n)]
    solver = conjure.Solver(kind.matrix(A))
    expected = rng.normal(size=(n, 2))
    x, _ = solver.solve(kind.array(A @ expected))
    np.testing.assert_allclose(kind.host(x), expected, atol=1e-9)
    assert "the direct solver SuperLU on the host" in solver.description()


def test_a_singular_matrix_is_named_and_leaves_no_huge_x():
    A = sp.csr_matrix(np.arange(1.0, 10).reshape(3, 3))
    with pytest.raises(conjure.Error, match="singular"):
        conjure.solve(A, [1.0, 0, 0], pc_type="lu")
    with pytest.warns(conjure.ConvergenceWarning, match="singular"):
        x, _ = conjure.solve(A, [1.0, 0, 0])
    assert abs(x).max() < 1e3


def test_buckling_loads_and_a_guess():
    stiffness = laplace(9)
    geometric = sp.diags(noise(81) - noise(81).mean())
    inverse_loads = scipy.linalg.eigh(geometric.toarray(), stiffness.toarray(), eigvals_only=True)
    solver = conjure.Solver(stiffness)
    values, vectors, _ = solver.eigenpairs(3, target=0, mass=geometric)
    np.testing.assert_allclose(values, sorted(1 / inverse_loads, key=abs)[:3], rtol=1e-9)
    np.testing.assert_allclose(vectors.T @ stiffness @ vectors, np.identity(3), atol=1e-10)

    _, vectors, cold = solver.eigenpairs(2)
    assert solver.eigenpairs(2, x0=vectors)[2].iterations < cold.iterations
    with pytest.raises(conjure.Error, match="x0 has the shape"):
        solver.eigenpairs(3, x0=vectors)
