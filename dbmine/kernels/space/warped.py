"""Dynamic time warping as a distance between points, each of which is a series."""

import math

import numpy as np

from dbmine.kernels.job import Array, Job, Lists, spans
from dbmine.kernels.shapes.lanes import Shapes, side_by_side
from dbmine.kernels.shapes.pairs import Search, near_pairs, refuse_long

_BLOCK_PAIRS = 2**20
_WAYS_OUT = "Use fewer series"


def warped_distances(points: Array, others: Array, band: int, job: Job) -> Array:
    """[point, other]. Between points and themselves, only about half are computed."""
    found, is_mutual = np.empty((points.shape[1], others.shape[1])), points is others
    refuse_long(found.size // (1 + is_mutual), len(points), band, job, _WAYS_OUT)
    for begin, end in spans(len(found), min(max(found.size // _BLOCK_PAIRS + 1, 8 * is_mutual), len(found))):
        first = begin * is_mutual
        pairs = near_pairs(_shapes(points[:, begin:end]), _shapes(others[:, first:]), Search(band), job)
        found[pairs.queries + begin, pairs.matches + first] = pairs.distances
        if is_mutual:
            found[end:, begin:end] = found[begin:end, end:].T
    return found


def warped_nearest(points: Array, queries: Array, k: int, within: float, band: int, job: Job) -> tuple[Array, Array]:
    """Rows and distances, [query, rank]. Where there are too few, they are -1 and infinite."""
    refuse_long(points.shape[1] * queries.shape[1], len(points), band, job, _WAYS_OUT)
    pairs = near_pairs(_shapes(queries), _shapes(points), Search(band, within=within, neighbors=k), job)
    rows, distances = np.full((queries.shape[1], k), -1, np.int32), np.full((queries.shape[1], k), math.inf)
    places = pairs.queries, np.arange(len(pairs.queries)) - pairs.queries.searchsorted(pairs.queries)
    rows[places], distances[places] = pairs.matches, pairs.distances
    return rows, distances


def _shapes(points: Array) -> Shapes:
    length, count = points.shape
    return side_by_side(Lists(np.arange(count + 1) * length, points.T.ravel()), np.arange(count), is_scaled=False)
