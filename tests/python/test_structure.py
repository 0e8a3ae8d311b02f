"""Fields, coordinates, a gradient and a preconditioning matrix, against SciPy's direct solver."""

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from systems import noise

N = 20
STEP = sp.diags([-1.0, 1.0], [0, 1], (N - 1, N))
GRADIENT = sp.vstack([sp.kron(sp.identity(N), STEP), sp.kron(STEP, sp.identity(N))], format="csr")
CURL = sp.hstack([-sp.kron(STEP, sp.identity(N - 1)), sp.kron(sp.identity(N - 1), STEP)], format="csr")
POINTS = np.indices((N, N))[::-1].reshape(2, -1).T
EDGES = GRADIENT.shape[0]
MAXWELL = sp.csr_matrix(CURL.T @ CURL + 0.01 * sp.identity(EDGES))
DARCY = sp.bmat([[sp.identity(EDGES), GRADIENT[:, 1:]], [GRADIENT[:, 1:].T, None]], format="csr")


def check(kind, A, most, shown, **options):
    b = noise(A.shape[0])
    solver = conjure.Solver(kind.matrix(A), pc_auto_direct=False, **options)
    x, result = solver.solve(kind.array(b))
    expected = scipy.sparse.linalg.spsolve(A.tocsc(), b)
    assert np.linalg.norm(kind.host(x) - expected) < 1e-5 * np.linalg.norm(expected)
    assert result.iterations <= most
    assert shown in solver.description()
    return solver


def test_the_gradient_and_the_fields_reach_auto(kind):
    check(kind, MAXWELL, 15, "-pc_type ams", gradient=GRADIENT, coordinates=POINTS)
    check(kind, DARCY, 25, "by the caller's fields", fields=np.arange(DARCY.shape[0]) >= EDGES)


def test_a_preconditioning_matrix_outlives_a_new_pattern(kind):
    laplace = sp.csr_matrix(GRADIENT.T @ GRADIENT + 0.1 * sp.identity(N * N))
    A = laplace + sp.diags(0.01 * noise(N * N))
    solver = check(kind, A, 100, "a preconditioning matrix", preconditioning_matrix=kind.matrix(laplace))
    solver.update_values(kind.matrix(sp.csr_matrix(laplace + 0.01 * sp.eye(N * N, k=5))))
    assert "a preconditioning matrix" in solver.description()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gradient": GRADIENT}, "gradient needs coordinates"),
        ({"gradient": GRADIENT, "coordinates": POINTS[1:]}, "gradient has the shape"),
        ({"gradient": 2 * GRADIENT, "coordinates": POINTS}, "lowest order"),
        ({"coordinates": POINTS}, "800 elements"),
        ({"coordinates": POINTS, "components": np.zeros(N * N)}, "components are for 400 rows"),
        ({"fields": np.full(EDGES, 0.5)}, "whole numbers"),
    ],
)
def test_what_does_not_fit_is_refused(options, cause):
    with pytest.raises(conjure.Error, match=cause):
        conjure.Solver(MAXWELL, **options)
