"""The answer does not depend on the units."""

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
import skfem
from scipy.sparse.linalg import spsolve
from skfem.models.general import divergence
from skfem.models.poisson import laplace, mass, unit_load, vector_laplace
from systems import diffusion


@pytest.mark.parametrize("penalty", [1e10, 1e30])
@pytest.mark.parametrize("options", [{}, {"ksp_type": "cg", "pc_type": "jacobi"}])
def test_a_penalty_on_the_boundary(penalty, options):
    basis = skfem.Basis(skfem.MeshTri().refined(5), skfem.ElementTriP1())
    wall = penalty * mass.assemble(basis.boundary(basis.mesh.facets_satisfying(lambda p: p[0] == 0)))
    u, _ = conjure.solve(laplace.assemble(basis) + wall, unit_load.assemble(basis) + wall @ (300 * basis.ones()), **options)
    np.testing.assert_allclose(u[basis.doflocs[0] == 1], 300.5, atol=1e-3)


@pytest.mark.parametrize("viscosity", [1e-6, 1, 1e6])
def test_stokes_flow_at_any_viscosity(viscosity):
    velocity = skfem.Basis(skfem.MeshTri().refined(3), skfem.ElementVector(skfem.ElementTriP2()))
    B = divergence.assemble(velocity, velocity.with_element(skfem.ElementTriP1()))
    free = velocity.complement_dofs(velocity.get_dofs(velocity.mesh.facets_satisfying(lambda p: p[0] < 1, boundaries_only=True)))
    F, B = vector_laplace.assemble(velocity)[free][:, free], B[:, free]
    b = np.r_[np.sin(3 * velocity.doflocs[1, free]), np.zeros(B.shape[0])]
    exact = spsolve(sp.bmat([[F, B.T], [B, None]], "csc"), b)
    x, _ = conjure.solve(sp.bmat([[viscosity * F, B.T], [B, None]], "csr"), viscosity * b)
    for got, wanted in ((x[: len(free)], exact[: len(free)]), (x[len(free) :] / viscosity, exact[len(free) :])):
        assert np.linalg.norm(got - wanted) < 1e-5 * np.linalg.norm(wanted)


def test_what_single_precision_would_lose_is_refused():
    A, b = diffusion(4), np.ones(16)
    for name, system in (("b", (A, 1e-50 * b)), ("A", (1e-50 * A, b)), ("A", (1e-50 * A.tocoo(), b))):
        with pytest.raises(conjure.Error, match=f"{name} underflows in single precision"):
            conjure.solve(*system, precision="single")
    b[1:] = 1e-50
    assert conjure.solve(A, b, precision="single")[1].converged
