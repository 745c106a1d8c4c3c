"""Columns as a matrix, a few rows at a time. The whole would cost more to allocate than to multiply."""

from collections.abc import Iterator, Sequence

import numpy as np

from dbmine.kernels.job import Array

_CELLS = 2**16


def blocks(columns: Sequence[Array], centres: Array, scales: Array) -> Iterator[Array]:
    """[column, row], standardized. Each block overwrites the one before."""
    rows, step = len(columns[0]), max(_CELLS // len(columns), 2048)
    room = np.empty((len(columns), min(step, rows)))
    for begin in range(0, rows, step):
        block = room[:, : rows - begin]
        for own, column, centre in zip(block, columns, centres, strict=True):
            np.subtract(column[begin : begin + step], centre, out=own)
        block /= scales[:, None]
        yield block
