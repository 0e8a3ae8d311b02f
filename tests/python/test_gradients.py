"""Gradients through a solve, against finite differences and PyTorch's dense solver."""

import conjure
import numpy as np
import pytest
from systems import diffusion, noise, transport

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.parametrize("kind", ["torch_cpu", "torch_cuda"], indirect=True)


def with_values(kind, A, values):
    if A.format == "coo":
        return torch.sparse_coo_tensor(kind.array(np.array([A.row, A.col], np.int64)), values, A.shape)
    return torch.sparse_csr_tensor(kind.array(A.indptr), kind.array(A.indices), values, A.shape)


@pytest.mark.parametrize("make", [diffusion, transport])
@pytest.mark.parametrize(("form", "shape", "transpose"), [("csr", (9,), False), ("coo", (9, 3), False), ("csr", (9, 2), True)])
def test_gradcheck(kind, make, form, shape, transpose):
    A = make(3).asformat(form)

    def solve(values, b):
        return conjure.solve(with_values(kind, A, values), b, transpose=transpose, ksp_rtol=1e-13, pc_auto_direct=False)[0]

    assert torch.autograd.gradcheck(solve, (kind.array(A.data).requires_grad_(), kind.array(noise(*shape)).requires_grad_()))


def test_second_derivatives_in_b_and_bare_values(kind):
    A = transport(3)

    def solve(values, b):
        solver = conjure.Solver(kind.matrix(A), ksp_rtol=1e-13)
        solver.update_values(values)
        return solver.solve(b)[0]

    assert torch.autograd.gradgradcheck(solve, (kind.array(A.data).requires_grad_(), kind.array(noise(9)).requires_grad_()))


@pytest.mark.parametrize("make", [diffusion, transport])
def test_under_multigrid_the_backward_pass_is_one_transposed_solve(kind, make, capsys):
    A = make(30)
    values, b, weights = kind.array(A.data).requires_grad_(), kind.array(noise(900) + 1j).requires_grad_(), kind.array(noise(900, seed=2))
    given = with_values(kind, A, values)
    x, result = conjure.Solver(given, pc_type="amg", ksp_rtol=1e-11, ksp_converged_reason=True).solve(b)
    capsys.readouterr()
    found = torch.autograd.grad((weights * abs(x)).sum(), (values, b), retain_graph=True)
    counts = [int(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(counts) == 2 and sum(counts) <= 1.3 * result.iterations
    expected = torch.autograd.grad((weights * abs(torch.linalg.solve(given.to_dense() + 0j, b))).sum(), (values, b))
    for own, other in zip(found, expected, strict=True):
        assert torch.linalg.norm(own - other) < 1e-7 * torch.linalg.norm(other)


def test_a_gradient_that_would_be_wrong_is_an_error(kind):
    A = transport(12)
    values, b = kind.array(A.data).requires_grad_(), kind.array(noise(144)).requires_grad_()
    solver = conjure.Solver(kind.matrix(A), pc_type="jacobi")
    x, _ = solver.solve(b)
    solver.update_values(values)
    with pytest.raises(conjure.Error, match="has got new values since this solve"):
        x.sum().backward()

    exact = solver.solve(b)[0].detach()
    x, _ = solver.solve(b, exact, ksp_max_it=2)
    with pytest.raises(conjure.Error, match="the backward solve did not converge"):
        x.sum().backward()
    with pytest.warns(conjure.ConvergenceWarning):
        x, _ = solver.solve(b, ksp_max_it=2)
    with pytest.raises(conjure.Error, match="since the solve did not converge"):
        x.sum().backward()

    x, _ = solver.solve(b)
    with torch.no_grad():
        values *= 2
        assert not solver.solve(b)[0].requires_grad
    for call in (x.sum().backward, lambda: solver.solve(b)):
        with pytest.raises(conjure.Error, match="changed in place"):
            call()


def test_an_absolute_tolerance_alone_and_the_forward_mode(kind):
    A = transport(10)
    solver, b = conjure.Solver(kind.matrix(A), ksp_rtol=0, ksp_atol=1e-9, pc_type="amg"), kind.array(noise(100)).requires_grad_()
    solver.solve(b)[0].sum().backward()
    assert np.allclose(A.T @ kind.host(b.grad), 1)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        solver.solve(torch.autograd.forward_ad.make_dual(b.detach(), b.detach()))
