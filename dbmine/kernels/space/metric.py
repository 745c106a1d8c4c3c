"""One family of distances: a power of each dimension's difference, which is first cut off at the dimension's cap.

A number has no cap. A category is its code with a cap of 1, so two differ by 0 or 1. Kernels compare the sum of the
powers, which they call the reach, and leave the root to the end. Points are held by dimension, [dimension, point], so
that many are measured at once.
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.space.warped import warped_distances

JACCARD = -1.0  # in place of a power, for points of 0 and 1
FURTHEST = 1e308  # stands for a reach that has overflowed
BLOCK = 256  # points that are measured at once


class Metric(NamedTuple):
    caps: Array
    power: float  # infinite for the supremum
    factor: float = 1.0  # on the distance
    root: float = 1.0  # the power that takes a reach to a distance
    band: int = -1  # from 0, points are series under dynamic time warping, and kernels here do not apply

    def to_distances(self, reach: Array) -> Array:
        """In place."""
        reach **= self.root
        reach *= self.factor
        return reach

    def reach(self, distance: float) -> float:
        """Generous by a rounding error, so that what is at exactly this distance is within it."""
        return float((distance / self.factor) ** (1 / self.root) * (1 + 1e-12))


def euclidean(caps: Array) -> Metric:
    return Metric(caps, 2.0, 1.0, 0.5)


@step
def measure(points: Array, begin: int, count: int, point: Array, metric: Metric, reaches: Array) -> None:
    """The reach from a point to each of points[:, begin:begin + count]."""
    size, first, power = unsigned(count), unsigned(begin), metric.power
    for at in range(size):
        reaches[at] = 0.0
    for dimension in range(len(point)):
        own, cap = point[dimension], metric.caps[dimension]
        if power == 2:
            for at in range(size):
                gap = min(abs(points[dimension, first + at] - own), cap)
                reaches[at] += gap * gap
        elif abs(power) == 1:
            for at in range(size):
                reaches[at] += min(abs(points[dimension, first + at] - own), cap)
        else:
            for at in range(size):
                reaches[at] = _added(reaches[at], min(abs(points[dimension, first + at] - own), cap), power)
    if power == JACCARD:
        for at in range(size):
            shared = 0.0
            for dimension in range(len(point)):
                shared += points[dimension, first + at] * point[dimension]
            reaches[at] /= max(reaches[at] + shared, 1.0)


@step
def _added(reach: float, gap: float, power: float) -> float:
    return max(reach, gap) if power == math.inf else float(reach + gap ** abs(power))


@step
def least_reach(lows: Array, highs: Array, boxes: Array, box: int, metric: Metric) -> float:
    """No point from `lows` to `highs` is nearer than this to any in boxes[box], which has lows and highs."""
    reach, own = 0.0, unsigned(box)
    if metric.power == 2:
        for at in range(len(lows)):
            gap = min(max(max(boxes[own, 0, at] - highs[at], lows[at] - boxes[own, 1, at]), 0.0), metric.caps[at])
            reach += gap * gap
        return reach
    ones = 0.0
    for at in range(len(lows)):
        gap = min(max(max(boxes[own, 0, at] - highs[at], lows[at] - boxes[own, 1, at]), 0.0), metric.caps[at])
        reach, ones = reach + gap if abs(metric.power) == 1 else _added(reach, gap, metric.power), ones + highs[at]
    return reach / max(reach + ones, 1.0) if metric.power == JACCARD else reach


@step
def widest_reach(boxes: Array, box: int, metric: Metric) -> float:
    """No two points in a box are further apart."""
    reach = 0.0
    for at in range(len(metric.caps)):
        reach = _added(reach, min(boxes[box, 1, at] - boxes[box, 0, at], metric.caps[at]), metric.power)
    return reach


@step
def copy_point(points: Array, index: int, point: Array) -> None:
    for dimension in range(len(point)):
        point[dimension] = points[dimension, unsigned(index)]


@step
def place_of_least(reaches: Array, count: int) -> int:
    """The first, among so many that are not negative. Their bits order alike, and those are compared many at once."""
    bits = reaches.view(np.int64)
    least = bits[0]
    for at in range(count):
        least = min(least, bits[at])
    first = count
    for at in range(count):
        first = min(first, at if bits[at] == least else count)
    return first


def distances(points: Array, others: Array, metric: Metric, job: Job) -> Array:
    """[point, other]"""
    if metric.band >= 0:
        return warped_distances(points, others, metric.band, job)
    points, others = np.ascontiguousarray(points), np.ascontiguousarray(others)
    found = np.empty((points.shape[1], others.shape[1]))

    def fill(span: tuple[int, int]) -> None:
        _fill(points, span[0], span[1], others, metric, found)
        metric.to_distances(found[slice(*span)])

    job.map(fill, spans(len(found), min(found.size // 2**18 + 1, max(len(found), 1))))
    return found


@kernel
def _fill(points: Array, begin: int, end: int, others: Array, metric: Metric, found: Array) -> None:
    point, count = np.empty(len(points)), others.shape[1]
    for row in range(begin, end):
        copy_point(points, row, point)
        for first in range(0, count, BLOCK):
            measure(others, first, min(BLOCK, count - first), point, metric, found[row, first:])
