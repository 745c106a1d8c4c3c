"""Each point's nearest centre, and the tallies that the next centres come from.

Rows whose bounds show that they stay are skipped (Hamerly 2010). Sums are whole numbers, so they do not depend on the
order of the rows or on the threads.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.space.metric import BLOCK, Metric, euclidean, measure

_GRAIN = 20_000


class Grid(NamedTuple):
    """What all parts of the rows must agree on, for their tallies to add up."""

    metric: Metric
    units: Array  # [dimension]: what 1 is in the sums
    values: Array  # those that each dimension with a cap can have, in order, one dimension after another
    starts: Array  # [dimension], and one more: where its values begin

    @classmethod
    def of(cls, caps: Array, largest: Array, rows: int, values: Mapping[int, Array]) -> "Grid":
        units = 2.0 ** np.floor(61 - math.log2(rows) - np.log2(np.maximum(largest, 1e-280)))
        own = [np.empty(0), *(values.get(at, np.empty(0)) for at in range(len(caps)))]
        return cls(euclidean(caps), units, np.concatenate(own), np.cumsum(list(map(len, own))))

    @property
    def width(self) -> int:
        return len(self.units) + len(self.values) + 1


class Tally(NamedTuple):
    """Of the rows that are nearest to each centre."""

    sums: Array  # [cluster, column]: each dimension's sum, then the votes for each of the grid's values, then the size
    error: float  # the sum of their squared distances, in a first round

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums, self.error + other.error)

    def means(self, grid: Grid) -> Array:
        return np.asarray(self.sums[:, : len(grid.units)] / np.maximum(self.sums[:, -1:], 1) / grid.units)


class Rows(NamedTuple):
    labels: Array  # -1 at first
    uppers: Array  # at least the distance to its centre
    lowers: Array  # at most the distance to any other

    @classmethod
    def of(cls, count: int) -> "Rows":
        return cls(np.full(count, -1, np.int32), np.empty(count), np.empty(count))


class Assignment:
    """From round to round, on the job's threads."""

    def __init__(self, points: Array, grid: Grid, k: int, job: Job) -> None:
        count = points.shape[1]
        self.rows, self._points, self._grid, self._job = Rows.of(count), points, grid, job
        self._shares = spans(count, job.parts_for(count, _GRAIN))
        self._sums = np.zeros((len(self._shares), k, grid.width), np.int64)

    def tally(self, centres: Array, shifts: Array) -> Tally:
        def of_share(part: int) -> float:
            return assign(self._points, *self._shares[part], self._grid, centres, shifts, self.rows, self._sums[part])

        errors = self._job.map(of_share, range(len(self._shares)))
        return Tally(self._sums.sum(axis=0), sum(errors))


def nearest(points: Array, caps: Array, centres: Array, job: Job) -> Array:
    untallied = Grid(euclidean(caps), np.empty(0), np.empty(0), np.zeros(1, np.int64))
    assignment = Assignment(points, untallied, len(centres), job)
    assignment.tally(np.ascontiguousarray(centres), np.zeros(len(centres)))
    return assignment.rows.labels


@kernel
def assign(
    points: Array, begin: int, end: int, grid: Grid, centres: Array, shifts: Array, rows: Rows, sums: Array
) -> float:
    """`shifts` has how far each centre has just moved. Gives the squared distances of the rows that it has measured."""
    block, doubtful = np.empty((len(points), BLOCK)), np.empty(BLOCK + 1, np.int64)
    work, count, error, furthest = np.empty((4, BLOCK)), 0, 0.0, 0.0
    for shift in shifts:
        furthest = max(furthest, shift)
    clearances = np.zeros(len(centres))
    if furthest:
        _clear(centres, grid.metric, np.empty((len(points), len(centres))), np.empty(len(centres)), clearances)
    for at in range(begin, end):
        row = unsigned(at)
        label, is_doubtful = rows.labels[row], True
        if label >= 0:
            rows.uppers[row] = upper = rows.uppers[row] + shifts[unsigned(label)]
            rows.lowers[row] = lower = rows.lowers[row] - furthest
            is_doubtful = upper * (1 + 1e-12) >= max(lower, clearances[unsigned(label)])
        doubtful[unsigned(count)] = at
        count += is_doubtful
        if count == BLOCK or at == end - 1:
            for dimension in range(len(points)):
                for each in range(count):
                    block[dimension, each] = points[dimension, unsigned(doubtful[each])]
            _two_nearest(block, count, centres, grid.metric, work[0], work[1], work[2], work[3])
            for each in range(count):
                row, chosen, error = unsigned(doubtful[each]), int(work[3, each]), error + work[1, each]
                rows.uppers[row], rows.lowers[row] = math.sqrt(work[1, each]), math.sqrt(work[2, each])
                if chosen != rows.labels[row]:
                    _move(block, each, rows.labels[row], chosen, grid, sums)
                    rows.labels[row] = chosen
            count = 0
    return error


@step
def _clear(centres: Array, metric: Metric, points: Array, reaches: Array, clearances: Array) -> None:
    """Half the way from each centre to the nearest other one."""
    for centre in range(len(centres)):
        for dimension in range(len(points)):
            points[dimension, centre] = centres[centre, dimension]
    for centre in range(len(centres)):
        measure(points, 0, len(centres), centres[centre], metric, reaches)
        reaches[centre] = least = np.inf
        for reach in reaches:
            least = min(least, reach)
        clearances[centre] = math.sqrt(least) / 2


@step
def _two_nearest(
    block: Array, count: int, centres: Array, metric: Metric, reaches: Array, best: Array, second: Array, chosen: Array
) -> None:
    for at in range(count):
        best[at], second[at], chosen[at] = np.inf, np.inf, 0.0
    for centre in range(len(centres)):
        measure(block, 0, count, centres[centre], metric, reaches)
        for at in range(count):
            own, before = reaches[at], best[at]
            chosen[at] = centre if own < before else chosen[at]
            best[at], second[at] = min(own, before), min(second[at], max(own, before))


@step
def _move(block: Array, each: int, old: int, new: int, grid: Grid, sums: Array) -> None:
    _carry(sums, old, new, sums.shape[1] - 1, 1)
    for dimension in range(len(grid.units)):
        value, low, high = block[dimension, each], grid.starts[dimension], grid.starts[dimension + 1]
        _carry(sums, old, new, dimension, int(value * grid.units[dimension]))
        if low < high:
            _carry(sums, old, new, len(grid.units) + _place(grid.values, low, high - 1, value), 1)


@step
def _carry(sums: Array, old: int, new: int, column: int, amount: int) -> None:
    sums[unsigned(new), unsigned(column)] += amount
    if old >= 0:
        sums[unsigned(old), unsigned(column)] -= amount


@step
def _place(values: Array, low: int, high: int, value: float) -> int:
    """Of a value, from `low` to `high`. Codes mostly run on by 1, and then need no search."""
    guess = low + int(min(value - values[unsigned(low)], high - low))
    if values[unsigned(guess)] == value:
        return guess
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if values[unsigned(middle)] >= value else (middle + 1, high)
    return low
