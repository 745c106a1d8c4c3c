"""k-means, and with categories k-modes and k-prototypes (Huang 1998).

It starts by greedy k-means++ (Arthur and Vassilvitskii 2007), and goes on by Lloyd's rounds.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbmine.kernels.clusters.assignment import Assignment, Grid, Rows, Tally, assign
from dbmine.kernels.jit import kernel, signed
from dbmine.kernels.job import Array, Job
from dbmine.kernels.space.metric import Metric, copy_point, measure

ROUNDS = 300
SETTLED = 2e-5  # for many rows: the share of the error that a round must still remove


class Clustering(NamedTuple):
    centres: Array  # [cluster, dimension]
    labels: Array  # each row is with its nearest centre
    error: float  # the sum of the squared distances, if it was asked for


class Ending(NamedTuple):
    centres: Array
    tally: Tally  # for those
    is_settled: bool


def best_of(starts: int, points: Array, caps: Array, k: int, seed: int, job: Job, settled: float = 0) -> Clustering:
    """The points come in an order that depends on their values alone. It has fewer clusters if fewer points differ."""
    grid = _grid_of(points, caps)

    def run(start: int) -> Clustering:
        draws = np.random.default_rng([seed, start]).random((k, 2 + int(2 * math.log(k))))
        centres, rows = points.T[_spread(points, grid.metric, draws)], Rows.of(points.shape[1])
        sums = np.zeros((len(centres), grid.width), np.int64)
        return Clustering(centres, rows.labels, _settle(points, grid, centres, float(settled), rows, sums, job.stop))

    trials = job.map(run, range(starts), is_small=points.size * k < 50_000)
    return min(trials, key=lambda trial: float(f"{trial.error:.10g}"))


def refined(points: Array, caps: Array, centres: Array, job: Job, settled: float = 0) -> Clustering:
    assignment = Assignment(points, grid := _grid_of(points, caps), len(centres), job)
    return Clustering(lloyd(assignment.tally, grid, centres, settled).centres, assignment.rows.labels, math.nan)


def reaches_to(points: Array, centres: Array, labels: Array, caps: Array) -> Array:
    """Each point's squared distance to its centre."""
    total = np.zeros(points.shape[1])
    for own, centre, cap in zip(points, centres.T, caps, strict=True):
        total += np.minimum(np.abs(own - centre.take(labels)), cap) ** 2
    return total


def largest_of(points: Array) -> Array:
    return np.asarray(np.maximum(points.max(axis=1, initial=0), -points.min(axis=1, initial=0)))


def _grid_of(points: Array, caps: Array) -> Grid:
    values = {at: np.unique(points[at]) for at in np.flatnonzero(np.isfinite(caps)).tolist()}
    return Grid.of(caps, largest_of(points), points.shape[1], values)


def lloyd(
    tally_for: Callable[[Array, Array], Tally], grid: Grid, start: Array, settled: float, rounds: int = ROUNDS
) -> Ending:
    """Until no centre moves or they are `settled`. `tally_for` gets the centres, and how far each has just moved."""
    centres, shifts = start.copy(), np.zeros(len(start))
    tally = tally_for(centres, shifts)
    error = tally.error
    for turn in range(rounds - 1):
        if not _recentre(tally.sums, grid, settled * error if turn else 0.0, centres, shifts):
            return Ending(centres, tally, is_settled=True)
        tally = tally_for(centres, shifts)
    return Ending(centres, tally, is_settled=False)


@kernel
def _settle(points: Array, grid: Grid, centres: Array, settled: float, rows: Rows, sums: Array, stop: Array) -> float:
    """`lloyd` on one thread, where a round takes less than a call from Python would. Gives the error."""
    first, count, shifts = signed(0), points.shape[1], np.zeros(len(centres))
    error = assign(points, first, count, grid, centres, shifts, rows, sums)
    for turn in range(ROUNDS - 1):
        if stop[0] or not _recentre(sums, grid, settled * error if turn else 0.0, centres, shifts):
            break
        assign(points, first, count, grid, centres, shifts, rows, sums)
    error = 0.0
    for dimension, cap in enumerate(grid.metric.caps):
        for row in range(count):
            error += min(abs(points[dimension, row] - centres[rows.labels[row], dimension]), cap) ** 2
    return error


@kernel
def _recentre(sums: Array, grid: Grid, least: float, centres: Array, shifts: Array) -> bool:
    """Move the centres to their rows' means and modes, unless that gains under `least`. One with no rows stays."""
    (k, dimensions), gain, means = centres.shape, 0.0, np.empty(centres.shape)
    for centre in range(k):
        size, square = sums[centre, -1], 0.0
        for at in range(dimensions):
            mean, most = sums[centre, at] / size / grid.units[at] if size else centres[centre, at], 0
            for value in range(grid.starts[at], grid.starts[at + 1]):
                if sums[centre, dimensions + value] > most:
                    mean, most = grid.values[value], sums[centre, dimensions + value]
            means[centre, at] = mean
            square += min(abs(mean - centres[centre, at]), grid.metric.caps[at]) ** 2
        shifts[centre], gain = math.sqrt(square), gain + size * square
    if not gain or gain < least:
        return False
    for centre in range(k):
        for at in range(dimensions):
            centres[centre, at] = means[centre, at]
    return True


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
