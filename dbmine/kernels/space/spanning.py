"""The minimum spanning tree under mutual reachability, by Borůvka's rounds on a k-d tree (March, Ram and Gray 2010).

Two points are as far apart as the greatest of their reach and their two cores. In a round, each component takes its
shortest edge to another.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, spans
from dbmine.kernels.space.kdtree import LEAF, KdTree
from dbmine.kernels.space.metric import FURTHEST, Metric, copy_point, measure
from dbmine.kernels.space.neighbours import Index, Walk, descend
from dbmine.kernels.space.unions import root, unite

_GRAIN, _MOST_PARTS = 2000, 8


class Edges(NamedTuple):
    ends: Array  # [edge, 2]
    reaches: Array


class _Forest(NamedTuple):
    """By place in the tree."""

    cores: Array
    components: Array  # each is the first of its places
    targets: Array  # the nearest place in another component, or -1 if that is not known
    gaps: Array  # the reach to it, or else a lower bound
    node_cores: Array  # [node]: the least
    node_components: Array  # [node]: that of all its points, or -1


def spanning_tree(index: Index, cores: Array) -> Edges:
    """Between rows, the shortest first."""
    tree, count, cores = index.tree, len(cores), np.minimum(cores[index.tree.rows], FURTHEST)
    nodes = np.empty(len(tree.ranges)), np.empty(len(tree.ranges), np.int64)
    forest = _Forest(cores, np.arange(count), np.full(count, -1), cores.copy(), *nodes)
    edges, found = Edges(np.empty((count - 1, 2), np.int64), np.empty(count - 1)), 0
    parts = spans(count, min(count // _GRAIN + 1, _MOST_PARTS))

    def search(bounds: Array, part: tuple[int, int]) -> None:
        _search(tree, index.metric, forest, index.job.stop, part[0], part[1], bounds.copy())

    while found < count - 1:
        index.job.map(partial(search, _survey(tree, forest)), parts)
        found = _join(forest, np.full(count, -1), edges, found)
    order = np.argsort(edges.reaches, kind="stable")
    return Edges(tree.rows[edges.ends[order]], edges.reaches[order])


@kernel
def _survey(tree: KdTree, forest: _Forest) -> Array:
    """Bring nodes and targets up to date. Gives the shortest edge that is known to leave each component."""
    cores, components, targets, gaps, node_cores, node_components = forest
    bounds = np.full(len(cores), np.inf)
    for node in range(len(tree.ranges) - 1, 0, -1):
        if node < tree.first_leaf:
            left, right = node_components[2 * node], node_components[2 * node + 1]
            node_components[node] = left if left == right else -1
            node_cores[node] = min(node_cores[2 * node], node_cores[2 * node + 1])
            continue
        node_cores[node], node_components[node] = np.inf, components[tree.ranges[node, 0]]
        for place in range(tree.ranges[node, 0], tree.ranges[node, 1]):
            own, node_cores[node] = components[place], min(node_cores[node], cores[place])
            node_components[node] = own if own == node_components[node] else -1
            if targets[place] >= 0 and components[targets[place]] != own:
                bounds[own] = min(bounds[own], gaps[place])
            else:
                targets[place] = -1
    return bounds


@kernel
def _search(tree: KdTree, metric: Metric, forest: _Forest, stop: Array, begin: int, end: int, bounds: Array) -> None:
    """Find the target of each place that might beat its component's bound."""
    point, reaches, walk = np.empty(len(tree.points)), np.empty(LEAF), Walk(np.empty(70, np.int64), np.empty(70))
    for place in range(begin, end):
        own = forest.components[place]
        if forest.gaps[place] < bounds[own] and not stop[0]:
            copy_point(tree.points, place, point)
            bounds[own] = forest.gaps[place] = _find(tree, metric, forest, place, bounds[own], point, reaches, walk)


@step
def _find(
    tree: KdTree, metric: Metric, forest: _Forest, place: int, best: float, point: Array, reaches: Array, walk: Walk
) -> float:
    own, floor, height = forest.components[place], forest.gaps[place], 1
    walk.nodes[0], walk.bounds[0] = 1, 0.0
    while height and best > floor:
        height -= 1
        node = walk.nodes[height]
        least = min(max(walk.bounds[height], forest.node_cores[node]), FURTHEST)
        if least >= best or forest.node_components[node] == own:
            continue
        if node < tree.first_leaf:
            height = descend(tree, node, point, metric, walk, height)
            continue
        first, count = tree.ranges[node, 0], tree.ranges[node, 1] - tree.ranges[node, 0]
        measure(tree.points, first, count, point, metric, reaches)
        for at in range(count):
            other = unsigned(first + at)
            reach = min(max(max(reaches[at], forest.cores[other]), floor), FURTHEST)
            if (reach < best) & (forest.components[other] != own):
                best, forest.targets[place] = reach, first + at
    return best


@kernel
def _join(forest: _Forest, shortest: Array, edges: Edges, found: int) -> int:
    """Gives how many edges there are now. One that would close a ring is as long as the others in that."""
    components, targets, gaps = forest.components, forest.targets, forest.gaps
    for place, own in enumerate(components):
        if targets[place] >= 0 and (shortest[own] < 0 or gaps[place] < gaps[shortest[own]]):
            shortest[own] = place
    for place in shortest:
        if place >= 0 and root(components, place) != root(components, targets[place]):
            unite(components, place, targets[place])
            edges.ends[found, 0], edges.ends[found, 1], edges.reaches[found] = place, targets[place], gaps[place]
            found += 1
    for place in range(len(components)):
        components[place] = components[components[place]]
    return found
