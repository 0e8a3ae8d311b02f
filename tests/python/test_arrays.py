"""Every form in which a matrix or a vector can come."""

import types

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
from systems import noise, residual, transport

A = transport(8)
B = noise(64)


@pytest.mark.parametrize("container", ["matrix", "array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_scipys_formats(form, container):
    given = getattr(sp, f"{form}_{container}")(A)
    solver = conjure.Solver(given)
    assert residual(A, solver.solve(B)[0], B) <= 1e-8
    solver.update_values(given * 2)
    assert residual(2 * A, solver.solve(B)[0], B) <= 1e-8


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precisions_and_index_widths(kind, form, index, dtype):
    given, b = A.astype(dtype).asformat(form), B.astype(dtype)
    if form == "coo":
        given.coords = tuple(array.astype(index) for array in given.coords)
    else:
        given.indptr, given.indices = given.indptr.astype(index), given.indices.astype(index)
    x = kind.host(conjure.solve(kind.matrix(given), kind.array(b))[0])
    assert x.dtype == dtype and residual(given, x, b) <= (1e-5 if dtype == np.float32 else 1e-8)


@pytest.mark.parametrize(("of_a", "of_b"), [("float32", "float64"), ("float64", "float32"), ("float64", "int64"), ("float32", "bool")])
def test_mixed_types_are_solved_in_double(kind, of_a, of_b):
    given, b = A.astype(of_a), (10 * B).astype(of_b)
    x = kind.host(conjure.solve(kind.matrix(given), kind.array(b))[0])
    assert x.dtype == np.float64 and residual(given, x, b) <= 1e-8


def test_a_precision_that_is_asked_for():
    assert conjure.solve(A, B, precision="single")[0].dtype == np.float32
    solver = conjure.Solver(A.astype(np.float32), precision="double")
    assert solver.dtype == np.float64 and residual(A.astype(np.float32), solver.solve(B)[0], B) <= 1e-8


def test_integers_and_lists():
    x, _ = conjure.solve(sp.csr_array(np.array([[2, 1], [0, 4]])), [4, 8])
    np.testing.assert_allclose(x, [1, 2])


@pytest.mark.parametrize("part", [np.s_[::3, 1], np.s_[1:65, 0], np.s_[::3, ::2], np.s_[5:69, :]])
@pytest.mark.parametrize("transposed", [False, True])
def test_strided_vectors(kind, part, transposed):
    whole = noise(192, 4)
    given = kind.array(whole.T.copy()).T if transposed else kind.array(whole)
    x, _ = conjure.solve(kind.matrix(A), given[part], given[part])
    assert kind.holds(x) and tuple(x.shape) == whole[part].shape and residual(A, kind.host(x), whole[part]) <= 1e-8
    np.testing.assert_array_equal(kind.host(given), whole)


def test_numpys_oddities():
    unaligned = np.frombuffer(b"x" + B.tobytes(), offset=1)
    for b in (B[::-1], B.astype(">f8"), unaligned, np.broadcast_to(1.0, 64), B.astype(np.float16), np.ma.array(B)):
        assert residual(A, conjure.solve(A, b)[0], b) <= 1e-8


def test_a_matrix_of_strided_read_only_arrays():
    given = A.copy()
    given.data, given.indices = np.repeat(A.data, 2)[::2], np.repeat(A.indices, 2)[::2]
    given.indptr.flags.writeable = False
    assert residual(A, conjure.solve(given, B)[0], B) <= 1e-8


def test_unsorted_rows_with_repeats_stay_as_they_are():
    given = sp.csr_matrix(([1.0, 2.0, 3.0, 4.0], [1, 0, 0, 1], [0, 3, 4]), (2, 2))
    np.testing.assert_allclose(conjure.solve(given, [7.0, 8.0])[0], [1, 2])
    assert given.indices.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("form", ["csr", "csc", "bsr"])
def test_room_beyond_the_entries(form):
    given = A.asformat(form, copy=True)
    given.data, given.indices = np.r_[given.data, np.nan * given.data[:3]], np.r_[given.indices, given.indices[:3]]
    solver = conjure.Solver(given)
    assert residual(A, solver.solve(B)[0], B) <= 1e-8
    solver.update_values(2 * given.data)
    assert residual(2 * A, solver.solve(B)[0], B) <= 1e-8


def test_a_matrix_of_scipys_with_any_vector(kind):
    x, _ = conjure.solve(A, kind.array(B))
    assert kind.holds(x) and residual(A, kind.host(x), B) <= 1e-8
    x, _ = conjure.solve(kind.matrix(A), B)
    assert type(x) is np.ndarray and residual(A, x, B) <= 1e-8


class Bare:
    """Nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Standard(Bare):
    def __array_namespace__(self):
        return types.SimpleNamespace(from_dlpack=Standard)


@pytest.mark.parametrize("part", [np.s_[:, 0], np.s_[:, :]])
def test_anything_with_dlpack(kind, part):
    b = noise(64, 2)
    given = kind.array(b)[part]
    if given.__dlpack_device__()[0] != 1:
        pytest.importorskip("cupy")
    x, _ = conjure.solve(A, Standard(given))
    assert type(x) is Standard and x.__dlpack_device__() == given.__dlpack_device__()
    assert residual(A, x.array.tolist(), b[part]) <= 1e-8
    assert residual(A, conjure.solve(A, Bare(given))[0].tolist(), b[part]) <= 1e-8


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    b = jax.numpy.asarray(noise(64, 2), "float32")
    x, _ = conjure.solve(A.astype(np.float32), b)
    assert isinstance(x, jax.Array) and x.device == b.device and residual(A.astype(np.float32), x + 0, b) <= 1e-5
    with pytest.raises(TypeError, match="would round x to float32"):
        conjure.solve(A, b)


def test_tensors_with_gradients_or_a_lazy_sign():
    torch = pytest.importorskip("torch")
    given = torch.tensor(A.toarray()).to_sparse_csr().requires_grad_()
    x, _ = conjure.solve(given, torch.tensor(B, requires_grad=True))
    assert x.requires_grad and residual(A, x.detach(), B) <= 1e-8
    x, _ = conjure.solve(torch.eye(1).to_sparse_bsr((1, 1)), torch.tensor([3j]).conj().imag)
    assert x.tolist() == [-3]
