"""Bad input raises, with a message that names the cause."""

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
from systems import diffusion, noise

A = diffusion(4)
B = noise(16)


def broken(name, place, value):
    bad = A.copy()
    getattr(bad, name)[place] = value
    return bad


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((A[:15], B[:15]), "square matrix, and this one is 15 x 16"),
        ((A, B[:15]), r"b has the shape \(15,\), but the matrix has 16 rows"),
        ((A, B.reshape(1, 16)), r"b has the shape \(1, 16\)"),
        ((A, B.reshape(16, 1, 1)), "must be a vector"),
        ((A, np.ones((16, 0))), "must be a vector"),
        ((A, 1.0), "must be a vector"),
        ((A, np.where(np.arange(16) == 5, np.nan, B)), "element 5 of b is nan"),
        ((A, np.ma.array(B, mask=B > 0)), "masked"),
        ((A, B, np.ones((16, 2))), "x0 has the shape"),
        ((A, B, B * np.inf), "initial guess"),
        ((broken("data", 1, np.inf), B), "row 0, column 1 is inf"),
        ((broken("indices", 2, 99), B), "column index 99 in row 0"),
        ((broken("indptr", 2, 0), B), "offsets decrease"),
    ],
)
def test_bad_arrays(arguments, message):
    with pytest.raises(conjure.Error, match=message):
        conjure.solve(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((A.toarray(), B), "A must be a sparse matrix"),
        ((None, B), "not NoneType"),
        ((A, A), "b is sparse"),
        ((A, None), "dtype object"),
        ((A, ["x"] * 16), "real numbers"),
        ((A, B.astype(np.longdouble)), "at most 64 bits"),
    ],
)
def test_wrong_kinds(arguments, message):
    with pytest.raises(TypeError, match=message):
        conjure.solve(*arguments)


def test_complex_numbers(kind):
    a, b, complex_a, complex_b = kind.matrix(A), kind.array(B), kind.matrix(A * 1j), kind.array(B * 1j)
    solver = conjure.Solver(a)
    for name, call in [
        ("A", lambda: conjure.solve(complex_a, b)),
        ("x0", lambda: conjure.solve(a, b, complex_b)),
        ("values", lambda: solver.update_values(kind.array(A.data * 1j))),
        ("mass", lambda: solver.eigenpairs(mass=complex_a)),
    ]:
        with pytest.raises(TypeError, match=f"^{name} is complex128, but must be real"):
            call()


def test_nothing_is_rounded_unasked():
    solver = conjure.Solver(A.astype(np.float32))
    for call in (lambda: solver.solve(1e-60 * B), lambda: solver.update_values(A), lambda: solver.update_values(A.data)):
        with pytest.raises(TypeError, match="is float64, but the solver has the single precision"):
            call()


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("pc_typ", "pc_type"), ("ksp_rtoll", "ksp_rtol"), ("rtol", "ksp_rtol"), ("maxiter", "ksp_max_it"), ("nullspace", "null_space")],
)
def test_a_misspelt_option_names_the_nearest(wrong, right):
    with pytest.raises(TypeError, match=rf"no option {wrong}; did you mean {right}\?"):
        conjure.solve(A, B, **{wrong: 1})


@pytest.mark.parametrize(
    ("options", "kind_of_error", "message"),
    [
        ({"zzz": 1, "qqq": 2}, TypeError, "no option qqq.*no option zzz"),
        ({"x0": B}, TypeError, "no option x0"),
        ({"ksp_history": True}, TypeError, "path of a file"),
        ({"pc_type": "amgg"}, conjure.Error, "cannot be 'amgg'; the valid values are .*amg"),
        ({"pc_type": "amg -ksp_view"}, conjure.Error, "cannot be 'amg -ksp_view'"),
        ({"ksp_rtol": -1}, conjure.Error, "at least 0"),
        ({"ksp_rtol": float("nan")}, conjure.Error, "needs a number"),
        ({"precision": "half"}, conjure.Error, "double, single"),
        ({"null_space": B[1:]}, conjure.Error, "null_space has the shape"),
        ({"coordinates": B}, conjure.Error, "a row of 2 or 3"),
        ({"coordinates": B.reshape(8, 2), "near_null_space": B}, conjure.Error, "cannot be given too"),
    ],
)
def test_bad_options(options, kind_of_error, message):
    with pytest.raises(kind_of_error, match=message):
        conjure.Solver(A, **options)


def test_bad_calls_of_a_solver():
    solver = conjure.Solver(A)
    for message, call in [
        ("log_view=True", solver.profile),
        ("rtol", lambda: solver.solve(B, ksp_rtol=-1)),
        ("whole number", lambda: solver.solve(B, ksp_max_it=1.5)),
        ("from 1 to 64, not -1", lambda: solver.eigenpairs(-1)),
        ("smallest, largest", lambda: solver.eigenpairs(which="SM")),
        ("mass has the shape", lambda: solver.eigenpairs(mass=sp.identity(3))),
    ]:
        with pytest.raises(conjure.Error, match=message):
            call()
    with pytest.raises(TypeError, match="no option rtol; it takes .*ksp_rtol"):
        solver.solve(B, rtol=1e-3)
    with pytest.raises(TypeError, match="no option tol; it takes .*eps_tol"):
        solver.eigenpairs(tol=1e-3)
    assert solver.solve(B)[1].converged


def test_asking_for_a_gpu_where_there_is_none(has_gpu):
    if has_gpu:
        pytest.skip("there is a GPU")
    with pytest.raises(conjure.Error, match="needs a GPU: .*CUDA"):
        conjure.solve(A, B, space="cuda")
    assert "CUDA" in repr(conjure.Solver(A))


def test_a_result_cannot_be_mistaken_for_a_flag():
    _, result = conjure.solve(A, B)
    with pytest.raises(TypeError, match=r"result\.converged"):
        bool(result)
