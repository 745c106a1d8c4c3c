"""OPTICS (Ankerst et al. 1999), with no limit on the distance between neighbours."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array
from dbmine.kernels.space.metric import BLOCK, Metric, copy_point, measure, place_of_least
from dbmine.kernels.space.neighbours import Index


class Ordering(NamedTuple):
    """By row."""

    positions: Array
    reachabilities: Array


def optics(index: Index, min_points: int) -> Ordering:
    points, metric, job = index.points, index.metric, index.job
    count, cores = points.shape[1], index.core_reaches(min_points)
    order, reaches = np.empty(count, np.int64), np.empty(count)
    _order(points.copy(), metric, cores, np.arange(count), np.full(count, np.inf), order, reaches, job.stop)
    job.check()
    return Ordering(np.argsort(order), metric.to_distances(reaches))


@kernel
def _order(
    points: Array, metric: Metric, cores: Array, rows: Array, least: Array, order: Array, reaches: Array, stop: Array
) -> None:
    """The first places of `points`, `rows` and `least` have those that wait. Of equals, the first row is next."""
    point, block, chosen = np.empty(len(points)), np.empty(BLOCK), 0
    for position in range(len(order)):
        if stop[0]:
            return
        row, left = rows[chosen], len(order) - position - 1
        order[position], reaches[row], core = row, least[chosen], cores[row]
        copy_point(points, chosen, point)
        rows[chosen], least[chosen] = rows[left], least[left]
        for dimension in range(len(points)):
            points[dimension, chosen] = points[dimension, left]
        for first in range(0, left, BLOCK):
            own = least[first : min(first + BLOCK, left)]
            measure(points, first, len(own), point, metric, block)
            for at in range(len(own)):
                own[at] = min(own[at], max(block[at], core))
        chosen = place_of_least(least, left)
        for at in range(chosen + 1, left):
            if least[at] == least[chosen] and rows[at] < rows[chosen]:
                chosen = at
