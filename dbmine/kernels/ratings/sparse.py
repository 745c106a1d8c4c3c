"""A sparse matrix by rows, as kernels take one."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.job import Array


class Sparse(NamedTuple):
    starts: Array  # row r has the cells from starts[r] to starts[r + 1]
    columns: Array
    values: Array

    @property
    def rows(self) -> Array:
        return np.arange(len(self.starts) - 1, dtype=np.int32).repeat(np.diff(self.starts))


def by_rows(matrix: Any) -> Sparse:
    """From SciPy's. A stored 0 stays."""
    matrix = matrix.tocsr()
    return Sparse(
        matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, np.float32)
    )


def as_scipy(cells: Sparse, width: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((cells.values, cells.columns, cells.starts), (len(cells.starts) - 1, width))


def transposed(cells: Sparse, width: int) -> Sparse:
    return by_rows(as_scipy(cells, width).T)


def nothing(rows: int) -> Sparse:
    return Sparse(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
