"""HDBSCAN (Campello, Moulavi and Sander 2013): the most stable clusters in the hierarchy of all DBSCANs.

A cluster's stability is the sum, over its points, of the range of densities for which they are in it. Edges are taken
from the shortest, so a cluster is done when it meets another: it stands if it is as stable as the best within it.
"""

import numpy as np

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array
from dbmine.kernels.space.neighbours import Index
from dbmine.kernels.space.spanning import spanning_tree
from dbmine.kernels.space.unions import root, unite


def hdbscan(index: Index, min_points: int, min_size: int) -> Array:
    """Each row's cluster, as any number, or -1. All the rows together are no cluster."""
    edges = spanning_tree(index, index.core_reaches(min_points))
    return most_stable(edges.ends, 1 / np.maximum(index.metric.to_distances(edges.reaches), 1e-200), min_size)


@kernel
def most_stable(ends: Array, densities: Array, min_size: int) -> Array:
    """The points are the nodes from 0, and each edge makes the next."""
    count = len(ends) + 1
    sets, tops, sizes = np.arange(count), np.arange(count), np.full(count, 1)  # the last two by root
    sums, within = np.zeros(count), np.zeros(count)  # of the densities at which points leave; of the best stabilities
    parents, labels = np.empty(2 * count - 1, np.int64), np.full(2 * count - 1, -1)
    for edge, density in enumerate(densities):
        one, other = root(sets, ends[edge, 0]), root(sets, ends[edge, 1])
        size, is_split = sizes[one] + sizes[other], min(sizes[one], sizes[other]) >= min_size
        total, best = 0.0, 0.0
        for side in (one, other):
            parents[tops[side]], stability = count + edge, sums[side] - sizes[side] * density
            if is_split and stability >= within[side]:
                labels[tops[side]], within[side] = tops[side], stability
            total += sizes[side] * density if is_split or sizes[side] < min_size else sums[side]
            best += within[side]
        unite(sets, one, other)
        own = min(one, other)
        tops[own], sizes[own], sums[own], within[own] = count + edge, size, total, best
    for node in range(2 * count - 3, -1, -1):
        if labels[parents[node]] >= 0:
            labels[node] = labels[parents[node]]
    return labels[:count]
