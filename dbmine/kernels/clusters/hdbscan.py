"""HDBSCAN (Campello, Moulavi and Sander 2013): the most stable clusters in the hierarchy of all DBSCANs.

A cluster's stability is the sum, over its points, of the range of densities for which they are in it. Edges are taken
from the shortest, so a cluster is done when it meets another: it stands if it is as stable as the best within it.
"""

import numpy as np

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array
from dbmine.kernels.space.neighbours import TIED, Index
from dbmine.kernels.space.spanning import spanning_tree
from dbmine.kernels.space.unions import root, unite


def hdbscan(index: Index, min_points: int, min_size: int) -> Array:
    """Each row's cluster, as any number, or -1. All the rows together are no cluster."""
    edges = spanning_tree(index, index.core_reaches(min_points))
    densities = 1 / np.maximum(index.metric.to_distances(edges.reaches), 1e-200)
    return _most_stable(_hierarchy(edges.ends, densities), densities, min_size)


@kernel
def _hierarchy(ends: Array, densities: Array) -> Array:
    """Each node's parent, or -1. The points are the nodes from 0, and each edge may make the next.

    Edges that tie make one node of all that they join, so it does not matter which of them the spanning tree has.
    """
    count, begin = len(ends) + 1, 0
    sets, tops = np.arange(count), np.arange(count)  # the second by root
    parents, sides = np.full(2 * count - 1, -1), np.empty(ends.shape, np.int64)
    for end in range(1, count):
        if end < count - 1 and densities[end] * TIED >= densities[begin]:
            continue
        for edge in range(begin, end):
            sides[edge, 0], sides[edge, 1] = tops[root(sets, ends[edge, 0])], tops[root(sets, ends[edge, 1])]
        for edge in range(begin, end):
            unite(sets, ends[edge, 0], ends[edge, 1])
            tops[root(sets, ends[edge, 0])] = count + edge
        for edge in range(begin, end):
            parents[sides[edge, 0]] = parents[sides[edge, 1]] = tops[root(sets, ends[edge, 0])]
        begin = end
    return parents


@kernel
def _most_stable(parents: Array, densities: Array, min_size: int) -> Array:
    """A node with two or more children of `min_size` is a split."""
    count, nodes = len(densities) + 1, len(parents)
    sizes, large, labels = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.full(nodes, -1)
    sums, within = np.zeros(nodes), np.zeros(nodes)  # of the densities at which points leave; of the best stabilities
    for node, parent in enumerate(parents):
        sizes[node] += node < count
        if parent >= 0:
            sizes[parent] += sizes[node]
            large[parent] += sizes[node] >= min_size
    for node, parent in enumerate(parents):
        if parent >= 0:
            leaving, is_large = sizes[node] * densities[parent - count], sizes[node] >= min_size
            if is_large and large[parent] > 1 and sums[node] - leaving >= within[node]:
                labels[node], within[node] = node, sums[node] - leaving
            sums[parent] += sums[node] if is_large and large[parent] == 1 else leaving
            within[parent] += within[node]
    for node in range(nodes - 1, -1, -1):
        if parents[node] >= 0 and labels[parents[node]] >= 0:
            labels[node] = labels[parents[node]]
    return labels[:count]
