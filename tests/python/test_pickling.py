import copy
import pickle

import conjure
import numpy as np
import pytest
import scipy.sparse as sp
from systems import noise, residual, transport


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("again", [copy.copy, lambda solver: pickle.loads(pickle.dumps(solver))])
def test_a_copy_has_the_present_values_and_its_own_future(kind, form, again):
    A, b = transport(12).asformat(form), noise(144)
    solver = conjure.Solver(kind.matrix(A), pc_type="ilu", ksp_rtol=1e-11)
    solver.update_values(kind.matrix(2 * A))
    other = again(solver)
    assert residual(2 * A, other.solve(b)[0], b) <= 1e-11 and "ilu" in other.description()
    is_ordered = form != "csc" or not hasattr(kind, "torch")
    other.update_values(kind.array(3 * A.data) if is_ordered else kind.matrix(3 * A))
    assert residual(3 * A, other.solve(b)[0], b) <= 1e-11 and residual(2 * A, solver.solve(b)[0], b) <= 1e-11


def test_repeated_entries_and_keywords_survive():
    A = sp.coo_matrix(([1.0, -1, 0.5, -1, 1, 0.5], ([0, 0, 1, 1, 0, 1], [0, 1, 1, 0, 0, 1])))
    solver = pickle.loads(pickle.dumps(conjure.Solver(A, precision="single", fields=[0, 0])))
    assert solver.dtype == np.float32
    np.testing.assert_allclose(solver.solve([1, 0])[0], [1, 1], rtol=1e-5)
    solver.update_values(2 * A.data)
    np.testing.assert_allclose(solver.solve([2, 0])[0], [1, 1], rtol=1e-5)


def test_version_1_of_the_format_opens():
    """This state is never edited."""
    state = {
        "version": 1,
        "shape": (2, 2),
        "is_csr": True,
        "indices": (np.array([0, 2, 3], np.int32), np.array([0, 1, 1], np.int32)),
        "values": np.array([2.0, 1.0, 4.0]),
        "library": "numpy",
        "gpu": None,
        "order": {"format": "csr", "room": None, "is_unsorted": False, "is_fixed": True},
        "options": {"precision": None, "pc_type": "jacobi"},
    }
    solver = pickle.loads(b"cconjure\nSolver\n.").__new__(conjure.Solver)
    solver.__setstate__(state)
    np.testing.assert_allclose(solver.solve([3, 4])[0], [1, 1])
    assert solver.__getstate__().keys() == state.keys() and b"_solver" not in pickle.dumps(solver)
    with pytest.raises(conjure.Error, match="pickled in version 99"):
        solver.__setstate__({**state, "version": 99})
