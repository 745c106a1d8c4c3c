"""Sums of powers about the mean, which neither overflow nor cancel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array, spans


class Moments(NamedTuple):
    total: int
    centre: float  # a value near the mean
    unit: float  # of the other three; about half the range
    shift: float  # from the centre to the mean
    squares: float
    cubes: float


def moments_of(values: Array, counts: Array, centre: float, unit: float) -> Moments:
    total, blocks = int(counts.sum()), [slice(*span) for span in spans(len(values), len(values) // 2**15 + 1)]
    shift = math.fsum(((values[each] - centre) / (unit or 1) * counts[each]).sum() for each in blocks) / total
    squares = cubes = 0.0
    for each in blocks:
        offsets = (values[each] - centre) / (unit or 1) - shift
        weighted = offsets * offsets * counts[each]
        squares, cubes = squares + weighted.sum(), cubes + np.einsum("i,i", weighted, offsets)
    return Moments(total, centre, unit, shift, squares, cubes)


def combined(parts: Sequence[Moments], centre: float, unit: float) -> Moments:
    """Each part's own, and those of their means (Chan, Golub and LeVeque 1979)."""
    totals, centres, units, shifts, squares, cubes = np.array(parts, float).T
    scales = units / (unit or 1)
    means = (centres - centre) / (unit or 1) + shifts * scales
    between = moments_of(means, totals, 0, 1)
    squares, cubes = squares * scales**2, cubes * scales**3 + 3 * (means - between.shift) * squares * scales**2
    return between._replace(
        centre=centre, unit=unit, squares=between.squares + squares.sum(), cubes=between.cubes + cubes.sum()
    )
