"""DBSCAN (Ester et al. 1996), with no list of neighbours.

Core points are joined cell by cell. A cell is a leaf of the k-d tree, or a node so small that all its points are
neighbours, as the cells of a grid are in Gan and Tao (2015). Two cells that are one cluster already are not looked at.
"""

import numpy as np

from dbmine.kernels.jit import kernel, signed, step
from dbmine.kernels.job import Array, spans
from dbmine.kernels.learning.cases import hashed
from dbmine.kernels.space.kdtree import LEAF, KdTree
from dbmine.kernels.space.metric import Metric, copy_point, least_reach, measure, widest_reach
from dbmine.kernels.space.neighbours import TIED, Index
from dbmine.kernels.space.unions import root, unite

# What a node is. A cell whose core points are all one cluster has the place of one of them instead.
_INNER, _EMPTY, _MIXED = -1, -2, -3
_TIES = 4


def dbscan(index: Index, points: Array, eps: float, min_points: int) -> tuple[Array, Array]:
    """Each row's cluster, as any number, or -1; and whether it is core. A border point goes with the nearest."""
    tree, job, reach = index.tree, index.job, index.metric.reach(eps)
    counts = index.counts(eps, min_points)
    is_core, parents = counts >= min_points, np.arange(len(counts), dtype=np.int32)
    states = np.full(len(tree.ranges), _INNER)
    cells = _cells(tree, index.metric, reach)
    parts = [cells[slice(*span)] for span in spans(len(cells), job.parts_for(len(counts), 10_000))]
    job.map(lambda own: _join_within(tree, own, index.metric, reach, is_core, parents, states), parts)

    def join_between(own: Array) -> Array:
        forest = parents.copy()
        _join_between(tree, own, index.metric, reach, is_core, forest, states, job.stop)
        return forest

    for forest in job.map(join_between, parts, progress=0.5):
        _merge(parents, forest)
    labels, cores = np.full(len(counts) + 1, -1, np.int32), np.empty(len(counts), bool)
    labels[tree.rows], cores[tree.rows] = np.where(is_core, parents, -1), is_core
    borders = np.flatnonzero(~is_core & (counts > 1))
    labels[tree.rows[borders]] = labels[nearest_of(index, points, tree.points[:, borders], eps, is_core)]
    return labels[:-1], cores


def nearest_of(index: Index, points: Array, queries: Array, within: float, *among: Array) -> Array:
    """For each query the nearest of the index's points, or -1. Among a few that tie, their values decide."""
    rows, distances = index.nearest(_TIES, queries, within, *among)
    is_tied = (distances <= distances[:, :1] * TIED) & (rows >= 0)
    doubtful = np.flatnonzero(is_tied[:, 1])
    keys = hashed([own[rows[doubtful]].ravel() for own in points], _TIES * len(doubtful)).reshape(-1, _TIES)
    rows[doubtful, 0] = rows[doubtful, ((keys | np.uint64(1)) * is_tied[doubtful]).argmax(axis=1)]
    return rows[:, 0]


@kernel
def _merge(parents: Array, other: Array) -> None:
    """Afterwards each place has its root."""
    for place in range(len(parents)):
        if other[place] != parents[place]:
            unite(parents, place, signed(other[place]))
    for place in range(len(parents)):
        parents[place] = parents[parents[place]]


@kernel
def _cells(tree: KdTree, metric: Metric, reach: float) -> Array:
    """In the order of their places."""
    cells, count, node = np.empty(tree.first_leaf, np.int64), 0, 1
    while True:
        while node < tree.first_leaf and widest_reach(tree.boxes, node, metric) > reach:
            node *= 2
        cells[count], count = node, count + 1
        while node & 1:
            node >>= 1
        if not node:
            return cells[:count]
        node += 1


@kernel
def _join_within(
    tree: KdTree, cells: Array, metric: Metric, reach: float, is_core: Array, parents: Array, states: Array
) -> None:
    point, reaches, waiting = np.empty(len(tree.points)), np.empty(LEAF), np.empty(LEAF, np.int64)
    for cell in cells:
        begin, end, state = tree.ranges[cell, 0], tree.ranges[cell, 1], _EMPTY
        is_close, left = end - begin > LEAF or widest_reach(tree.boxes, cell, metric) <= reach, 0
        for place in range(begin, end):
            left += is_core[place]
        for first in range(begin, end):
            if not is_core[first] or parents[first] != first:
                continue
            if is_close:
                state = first if state == _EMPTY else state
                parents[first] = state
                continue
            state, waiting[0], count, left = first if state == _EMPTY else _MIXED, first, 1, left - 1
            while count and left:
                count -= 1
                copy_point(tree.points, waiting[count], point)
                measure(tree.points, begin, end - begin, point, metric, reaches)
                for place in range(first + 1, end):
                    if (reaches[place - begin] <= reach) & is_core[place] & (parents[place] == place):
                        parents[place], waiting[count], count, left = first, place, count + 1, left - 1
        states[cell] = state


@kernel
def _join_between(
    tree: KdTree, cells: Array, metric: Metric, reach: float, is_core: Array, parents: Array, states: Array, stop: Array
) -> None:
    point, reaches, stack = np.empty(len(tree.points)), np.empty(LEAF), np.empty(130, np.int64)
    for cell in cells:
        lows, highs = tree.boxes[cell, 0], tree.boxes[cell, 1]
        stack[0], height = 1, int(states[cell] != _EMPTY and not stop[0])
        while height:
            height -= 1
            node = stack[height]
            if tree.ranges[node, 1] <= tree.ranges[cell, 1] or states[node] == _EMPTY:
                continue
            are_whole = states[cell] >= 0 and states[node] >= 0
            if are_whole and root(parents, states[cell]) == root(parents, states[node]):
                continue
            if least_reach(lows, highs, tree.boxes, node, metric) > reach:
                continue
            if states[node] == _INNER:
                stack[height], stack[height + 1] = 2 * node + 1, 2 * node
                height += 2
                continue
            for place in range(tree.ranges[cell, 0], tree.ranges[cell, 1]):
                if not is_core[place] or (states[node] >= 0 and root(parents, place) == root(parents, states[node])):
                    continue
                copy_point(tree.points, place, point)
                if least_reach(point, point, tree.boxes, node, metric) > reach:
                    continue
                is_joined = _join(tree, place, node, point, metric, reach, is_core, parents, states[node] >= 0, reaches)
                if is_joined and are_whole:
                    break


@step
def _join(
    tree: KdTree,
    place: int,
    cell: int,
    point: Array,
    metric: Metric,
    reach: float,
    is_core: Array,
    parents: Array,
    is_whole: bool,
    reaches: Array,
) -> bool:
    """Join a core point to those within reach in a cell. Gives whether that has joined it to all of them."""
    for first in range(tree.ranges[cell, 0], tree.ranges[cell, 1], LEAF):
        count = min(LEAF, tree.ranges[cell, 1] - first)
        measure(tree.points, first, count, point, metric, reaches)
        for at in range(count):
            if reaches[at] <= reach and is_core[first + at]:
                unite(parents, place, first + at)
                if is_whole:
                    return True
    return False
