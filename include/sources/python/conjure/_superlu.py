"""What the direct solver asks of SciPy. The matrix is already matched, scaled and ordered."""

from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray


def factorise(values: NDArray[np.float64], columns: NDArray[np.int32], starts: NDArray[np.int64]) -> Any:
    """None if a pivot is zero. The arrays are only lent."""
    matrix = scipy.sparse.csr_matrix((values, columns, starts), shape=(len(starts) - 1,) * 2).tocsc()
    try:
        return scipy.sparse.linalg.splu(matrix, "NATURAL", diag_pivot_thresh=1e-3, relax=1, panel_size=4, options={"SymmetricMode": True})
    except RuntimeError as error:
        if "singular" in str(error):
            return None
        raise MemoryError from error  # SuperLU aborts where it cannot allocate
