"""Sends rows down the shallow trees of an isolation forest."""

import numpy as np

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array, Job, spans

_BLOCK = 256  # rows that go down a tree together: their steps do not wait for each other
_GRAIN = 5000


def path_sums(
    points: Array, trees: int, depth: int, attribute: Array, left: Array, threshold: Array, lengths: Array, job: Job
) -> Array:
    """For each row of `points`, the sum of its leaves' `lengths`. Roots come first, and a leaf's attribute is -1."""
    is_leaf, sums = attribute < 0, np.zeros(len(points))
    nodes = (  # in which a leaf leads to itself
        np.where(is_leaf, 0, attribute).astype(np.uint32),
        np.where(is_leaf, np.arange(len(left)), left).astype(np.uint32),
        np.where(is_leaf, np.nan, threshold),
        lengths,
    )
    parts = [slice(*span) for span in spans(len(points), max(len(points) // _GRAIN, 1))]
    job.map(lambda part: _add_paths(points[part], trees, depth, *nodes, sums[part]), parts, is_small=len(parts) < 2)
    return sums


@kernel
def _add_paths(
    points: Array, trees: int, depth: int, attribute: Array, left: Array, threshold: Array, lengths: Array, sums: Array
) -> None:
    nodes = np.empty(_BLOCK, np.uint32)
    for begin in range(0, len(points), _BLOCK):
        block = points[begin : begin + _BLOCK]
        for root in range(trees):
            nodes[:] = root
            for _ in range(depth):
                for row in range(len(block)):
                    node = nodes[row]
                    nodes[row] = left[node] + np.uint32(block[row, attribute[node]] >= threshold[node])
            for row in range(len(block)):
                sums[begin + row] += lengths[nodes[row]]
