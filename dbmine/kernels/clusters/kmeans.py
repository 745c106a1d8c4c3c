"""k-means, and with categories k-modes and k-prototypes (Huang 1998).

It starts by greedy k-means++ (Arthur and Vassilvitskii 2007), and skips the rows whose bounds show that they stay
(Hamerly 2010). Sums are whole numbers, so they do not depend on the order of the rows or on the threads.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.space.metric import BLOCK, Metric, copy_point, euclidean, measure

ROUNDS = 300
_GRAIN = 20_000
SETTLED = 2e-5  # for many rows: the share of the error that a round must still remove


class Clustering(NamedTuple):
    centres: Array  # [cluster, dimension]
    labels: Array  # each row is with its nearest centre
    error: float  # the sum of the squared distances, if it was asked for


class Grid(NamedTuple):
    """What all parts of the rows must agree on, for their tallies to add up."""

    caps: Array
    units: Array  # [dimension]: what 1 is in the sums
    values: Mapping[int, Array]  # those that each dimension with a cap can have, in order

    @classmethod
    def of(cls, caps: Array, largest: Array, rows: int, values: Mapping[int, Array]) -> "Grid":
        return cls(caps, 2.0 ** np.floor(61 - math.log2(rows) - np.log2(np.maximum(largest, 1e-280))), values)


class Tally(NamedTuple):
    """Of the rows that are nearest to each centre."""

    sums: Array  # [cluster, dimension], and a last column that counts them
    votes: list[Array]  # for each dimension with a cap, [cluster, value]
    error: float  # the sum of their squared distances, in a first round

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums, list(map(np.add, self.votes, other.votes)), self.error + other.error)

    def means(self, grid: Grid) -> Array:
        return np.asarray(self.sums[:, :-1] / np.maximum(self.sums[:, -1:], 1) / grid.units)


class Ending(NamedTuple):
    centres: Array
    tally: Tally  # for those
    is_settled: bool


class _Rows(NamedTuple):
    labels: Array  # -1 at first
    uppers: Array  # at least the distance to its centre
    lowers: Array  # at most the distance to any other


class _Round(NamedTuple):
    centres: Array
    shifts: Array  # how far each has just moved
    clearances: Array  # half the way to the nearest other one
    units: Array


def best_of(starts: int, points: Array, caps: Array, k: int, seed: int, job: Job, settled: float = 0) -> Clustering:
    """The points come in an order that depends on their values alone. It has fewer clusters if fewer points differ."""
    metric = euclidean(caps)

    def run(start: int) -> Clustering:
        draws = np.random.default_rng([seed, start]).random((k, 2 + int(2 * math.log(k))))
        found = refined(
            points, caps, np.ascontiguousarray(points[:, _spread(points, metric, draws)].T), job, settled, 1
        )
        return found._replace(error=float((reaches_to(points, found.centres, found.labels, caps)).sum()))

    trials = job.map(run, range(starts), is_small=points.size * k < 200_000)
    return min(trials, key=lambda trial: float(f"{trial.error:.10g}"))


def nearest(points: Array, caps: Array, centres: Array, job: Job) -> Array:
    assignment = Assignment(points, Grid(caps, np.zeros(len(points)), {}), len(centres), job)
    assignment.tally(np.ascontiguousarray(centres), np.zeros(len(centres)))
    return assignment.labels


def reaches_to(points: Array, centres: Array, labels: Array, caps: Array) -> Array:
    """Each point's squared distance to its centre."""
    total = np.zeros(points.shape[1])
    for own, centre, cap in zip(points, centres.T, caps, strict=True):
        total += np.minimum(np.abs(own - centre.take(labels)), cap) ** 2
    return total


def refined(points: Array, caps: Array, centres: Array, job: Job, settled: float = 0, parts: int = 0) -> Clustering:
    values = {at: np.unique(points[at]) for at in np.flatnonzero(np.isfinite(caps)).tolist()}
    grid = Grid.of(caps, largest_of(points), points.shape[1], values)
    assignment = Assignment(points, grid, len(centres), job, parts)
    return Clustering(lloyd(assignment.tally, grid, centres, settled).centres, assignment.labels, math.nan)


def largest_of(points: Array) -> Array:
    return np.asarray(np.maximum(points.max(axis=1, initial=0), -points.min(axis=1, initial=0)))


def lloyd(
    tally_for: Callable[[Array, Array], Tally], grid: Grid, centres: Array, settled: float, rounds: int = ROUNDS
) -> Ending:
    """Lloyd's rounds, until no centre moves or they are `settled`. One that loses all its rows stays where it is.

    `tally_for` is given the centres, and how far each has just moved.
    """
    tally = tally_for(centres, np.zeros(len(centres)))
    error = tally.error
    for turn in range(rounds - 1):
        sizes = tally.sums[:, -1]
        means = np.where(sizes[:, None] > 0, tally.means(grid), centres)
        for (at, values), votes in zip(grid.values.items(), tally.votes, strict=True):
            means[:, at] = np.where(sizes > 0, values[votes.argmax(axis=1)], centres[:, at])
        squares = (np.minimum(np.abs(means - centres), grid.caps) ** 2).sum(axis=1)
        if not squares.any() or (turn and sizes @ squares < settled * error):
            return Ending(centres, tally, is_settled=True)
        centres, tally = means, tally_for(means, np.sqrt(squares))
    return Ending(centres, tally, is_settled=False)


class Assignment:
    """Each point's nearest centre, from round to round."""

    def __init__(self, points: Array, grid: Grid, k: int, job: Job, parts: int = 0) -> None:
        count = points.shape[1]
        self.labels = np.full(count, -1, np.int32)
        self._points, self._grid, self._job = points, grid, job
        self._rows = _Rows(self.labels, np.empty(count), np.empty(count))
        self._shares = spans(count, parts or job.parts_for(count, _GRAIN))
        self._sums = np.zeros((len(self._shares), k, len(points) + 1), np.int64)
        self._codes = [(values.searchsorted(points[at]), len(values)) for at, values in grid.values.items()]

    def tally(self, centres: Array, shifts: Array) -> Tally:
        k, metric, uppers = len(centres), euclidean(self._grid.caps), self._rows.uppers
        state = _Round(centres, shifts, _clearances(np.ascontiguousarray(centres.T), metric), self._grid.units)

        def assign(part: int) -> int:
            return _assign(self._points, *self._shares[part], metric, state, self._rows, self._sums[part])

        self._job.map(assign, range(len(self._shares)))
        votes = [
            np.bincount(self.labels * np.int64(size) + codes, minlength=k * size).reshape(k, size)
            for codes, size in self._codes
        ]
        return Tally(self._sums.sum(axis=0), votes, math.nan if shifts.any() else np.einsum("i,i", uppers, uppers))


@kernel
def _clearances(centres: Array, metric: Metric) -> Array:
    k = centres.shape[1]
    point, reaches, found = np.empty(len(centres)), np.empty(k), np.empty(k)
    for centre in range(k):
        copy_point(centres, centre, point)
        measure(centres, 0, k, point, metric, reaches)
        nearest = np.inf
        for other in range(k):
            nearest = min(nearest, reaches[other]) if other != centre else nearest
        found[centre] = math.sqrt(nearest) / 2
    return found


@kernel
def _assign(points: Array, begin: int, end: int, metric: Metric, state: _Round, rows: _Rows, sums: Array) -> int:
    """Gives how many rows moved. The last column of `sums` counts rows."""
    block, doubtful = np.empty((len(points), BLOCK)), np.empty(BLOCK + 1, np.int64)
    work, count, moved, furthest = np.empty((4, BLOCK)), 0, 0, 0.0
    for shift in state.shifts:
        furthest = max(furthest, shift)
    for at in range(begin, end):
        row = unsigned(at)
        label, is_doubtful = rows.labels[row], True
        if label >= 0:
            rows.uppers[row] = upper = rows.uppers[row] + state.shifts[unsigned(label)]
            rows.lowers[row] = lower = rows.lowers[row] - furthest
            is_doubtful = upper * (1 + 1e-12) >= max(lower, state.clearances[unsigned(label)])
        doubtful[unsigned(count)] = at
        count += is_doubtful
        if count == BLOCK or at == end - 1:
            for dimension in range(len(points)):
                for each in range(count):
                    block[dimension, each] = points[dimension, unsigned(doubtful[each])]
            _two_nearest(block, count, state.centres, metric, work[0], work[1], work[2], work[3])
            for each in range(count):
                row, chosen = unsigned(doubtful[each]), int(work[3, each])
                rows.uppers[row], rows.lowers[row] = math.sqrt(work[1, each]), math.sqrt(work[2, each])
                if chosen != rows.labels[row]:
                    _move(block, each, rows.labels[row], chosen, state.units, sums)
                    rows.labels[row], moved = chosen, moved + 1
            count = 0
    return moved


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
def _move(block: Array, each: int, old: int, new: int, units: Array, sums: Array) -> None:
    for dimension in range(len(block) + 1):
        amount = int(block[dimension, each] * units[dimension]) if dimension < len(block) else 1
        sums[unsigned(new), dimension] += amount
        if old >= 0:
            sums[unsigned(old), dimension] -= amount


@kernel
def _spread(points: Array, metric: Metric, draws: Array) -> Array:
    """The first centres. Each is the best of a row of `draws`, drawn by its squared distance from those before."""
    count, point = points.shape[1], np.empty(len(points))
    nearest, reaches, running = np.full(count, np.inf), np.empty(count), np.empty(count)
    chosen = np.empty(len(draws), np.int64)
    chosen[0] = int(draws[0, 0] * count)
    for centre in range(1, len(draws)):
        copy_point(points, chosen[centre - 1], point)
        measure(points, 0, count, point, metric, reaches)
        total, least = 0.0, np.inf
        for at in range(count):
            nearest[at] = min(nearest[at], reaches[at])
            running[at] = total = total + nearest[at]
        if total == 0:
            return chosen[:centre]
        for draw in draws[centre]:
            low, high = 0, count - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if running[middle] > draw * total else (middle + 1, high)
            copy_point(points, low, point)
            measure(points, 0, count, point, metric, reaches)
            left = 0.0
            for at in range(count):
                left += min(nearest[at], reaches[at])
            if left < least:
                least, chosen[centre] = left, low
    return chosen
