"""The nearest complete rows to rows that have gaps."""

import numpy as np

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array


@kernel
def nearest_donors(rows: Array, donors: Array, spreads: Array, is_number: Array, count: int) -> Array:
    """[row, rank], from two arrays of [attribute, row]. A missing number adds nothing; a tie goes to the first."""
    nearest = np.zeros((rows.shape[1], count), np.int64)
    squares, least = np.empty(donors.shape[1]), np.empty(count)
    for row in range(rows.shape[1]):
        squares[:] = 0
        for at in range(len(rows)):
            value, others, scale = rows[at, row], donors[at], 1 / spreads[at]
            if not is_number[at]:
                for donor in range(len(others)):
                    squares[donor] += value != others[donor]
            elif not np.isnan(value) and not np.isnan(others[0]):
                for donor in range(len(others)):
                    apart = (value - others[donor]) * scale
                    squares[donor] += apart * apart
        least[:] = np.inf
        for donor in range(len(squares)):
            rank = count - 1
            if squares[donor] < least[rank]:
                while rank and squares[donor] < least[rank - 1]:
                    least[rank], nearest[row, rank] = least[rank - 1], nearest[row, rank - 1]
                    rank -= 1
                least[rank], nearest[row, rank] = squares[donor], donor
    return nearest
