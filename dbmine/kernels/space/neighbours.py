"""Exact nearest neighbours, and counts within a distance."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job, Lists, spans
from dbmine.kernels.space.kdtree import LEAF, KdTree, built
from dbmine.kernels.space.metric import Metric, copy_point, least_reach, measure
from dbmine.kernels.space.warped import warped_nearest

_GRAIN = 2000  # queries in a part
TIED = 1 + 1e-9  # distances that scaling has rounded apart
_MOST_TIED = 8  # times k
_ALL = np.empty(0, bool)


class Near(NamedTuple):
    """[query, rank]. Where there are too few, the row is -1 and the distance is that of the search."""

    rows: Array
    distances: Array


class Index:
    def __init__(self, points: Array, metric: Metric, job: Job) -> None:
        self.points, self.metric, self.job = points, metric, job

    @cached_property
    def tree(self) -> KdTree:
        return built(self.points, self.job)

    def nearest(self, k: int, queries: Array | None = None, within: float = math.inf, among: Array = _ALL) -> Near:
        """Without queries, those of each point but itself. `among` says which places of the tree may be found."""
        if self.metric.band >= 0:  # no tree can bound a warping
            assert queries is not None
            return Near(*warped_nearest(self.points, queries, k, within, self.metric.band, self.job))
        found = self._reaches(k, queries, within, among)
        return found._replace(distances=self.metric.to_distances(found.distances))

    def core_reaches(self, count: int) -> Array:
        """The reach within which each point has so many, itself among them. It is infinite if there are fewer."""
        size = self.points.shape[1]
        if not 1 < count <= size:
            return np.full(size, 0.0 if count == 1 else math.inf)
        return self._reaches(count - 1, None, math.inf, _ALL).distances[:, -1].copy()

    def _reaches(self, k: int, queries: Array | None, within: float, among: Array) -> Near:
        tree, are_own = self.tree, queries is None
        asked = tree.points if queries is None else np.ascontiguousarray(queries)
        self.job.need(24 * k * asked.shape[1], "Use fewer rows or neighbors")
        found = Near(np.empty((asked.shape[1], k), np.int32), np.empty((asked.shape[1], k)))
        reach = np.nextafter(self.metric.reach(within), math.inf)

        def search(span: tuple[int, int]) -> None:
            _nearest(tree, asked, are_own, span[0], span[1], self.metric, reach, among, found, self.job.stop)

        self.job.map(search, spans(asked.shape[1], asked.shape[1] // _GRAIN + 1), progress=0.9)
        return found

    def with_ties(self, k: int, points: Array, are_own: bool) -> tuple[Lists, Array]:
        """For each query, its k nearest and those as near as the k-th; and their distances. The points all differ."""
        most = min(_MOST_TIED * k, self.points.shape[1] - are_own)
        near = self.nearest(min(k + 1, most), None if are_own else points)
        limits = near.distances[:, k - 1] * TIED
        tied = np.flatnonzero(near.distances[:, k:].min(axis=1, initial=np.inf) <= limits)
        if not len(tied):
            return Lists(np.arange(len(limits) + 1) * k, near.rows[:, :k].ravel()), near.distances[:, :k].ravel()
        longer = [each[:, int(are_own) :] for each in self.nearest(most + are_own, points[:, tied])]
        near.rows[tied, :k], more = longer[0][:, :k], Near(*(each[:, k:] for each in longer))
        is_tied = more.distances <= limits[tied, None]
        extra = np.zeros(len(limits), int)
        extra[tied] = is_tied.sum(axis=1)
        places = (np.arange(1, len(limits) + 1) * k).repeat(extra)
        rows, gaps = (np.insert(own[:, :k].ravel(), places, its[is_tied]) for own, its in zip(near, more, strict=True))
        return Lists(np.append(0, np.cumsum(extra + k)), rows), gaps

    def counts(self, within: float, enough: int, queries: Array | None = None) -> Array:
        """How many points are so near to each query, though any count from `enough` up may stand for a higher one.

        Without queries, it is for each place of the tree, and a point counts itself.
        """
        tree, reach = self.tree, self.metric.reach(within)
        asked = tree.points if queries is None else np.ascontiguousarray(queries)
        found = np.empty(asked.shape[1], np.int64)

        def count(span: tuple[int, int]) -> None:
            _count(tree, asked, queries is None, span[0], span[1], self.metric, reach, enough, found, self.job.stop)

        self.job.map(count, spans(len(found), len(found) // (4 * _GRAIN) + 1), progress=0.5)
        return found


class Walk(NamedTuple):
    """The nodes that are still to be visited, each with a reach that none of its points is within."""

    nodes: Array
    bounds: Array


@step
def descend(tree: KdTree, node: int, point: Array, metric: Metric, walk: Walk, height: int) -> int:
    """Put a node's children on the stack, the nearer on top. Gives the new height."""
    left = least_reach(point, point, tree.boxes, 2 * node, metric)
    right = least_reach(point, point, tree.boxes, 2 * node + 1, metric)
    nearer, lower, upper = signed(right < left), unsigned(height), unsigned(height + 1)
    walk.nodes[lower], walk.bounds[lower] = 2 * node + 1 - nearer, max(left, right)
    walk.nodes[upper], walk.bounds[upper] = 2 * node + nearer, min(left, right)
    return height + 2


@step
def next_leaf(tree: KdTree, point: Array, metric: Metric, reach: float, walk: Walk, height: int) -> int:
    """Go on, nearer child first, until the top of the stack is a leaf within reach. Gives the height; 0 at the end."""
    while height:
        top = unsigned(height - 1)
        node = walk.nodes[top]
        if walk.bounds[top] >= reach:
            height -= 1
        elif node >= tree.first_leaf:
            return height
        else:
            height = descend(tree, node, point, metric, walk, height - 1)
    return 0


@kernel
def _nearest(
    tree: KdTree,
    queries: Array,
    are_own: bool,
    begin: int,
    end: int,
    metric: Metric,
    reach: float,
    among: Array,
    found: Near,
    stop: Array,
) -> None:
    k, point, reaches = found.rows.shape[1], np.empty(len(queries)), np.empty(LEAF)
    walk, close = Walk(np.empty(70, np.int64), np.empty(70)), np.empty(LEAF + 1, np.int64)
    best, places = np.empty(k), np.empty(k, np.int64)
    for query in range(begin, end):
        if stop[0]:
            return
        copy_point(queries, query, point)
        for rank in range(k):
            best[rank], places[rank] = reach, -1
        walk.nodes[0], walk.bounds[0] = 1, 0.0
        height = next_leaf(tree, point, metric, reach, walk, 1)
        while height:
            leaf = walk.nodes[height - 1]
            first, count, closer = tree.ranges[leaf, 0], tree.ranges[leaf, 1] - tree.ranges[leaf, 0], 0
            measure(tree.points, first, count, point, metric, reaches)
            worst = best[k - 1]
            for at in range(count):
                close[unsigned(closer)] = at
                closer += reaches[at] < worst
            for each in range(closer):
                own, place, rank = reaches[unsigned(close[each])], first + close[each], k - 1
                if own >= best[k - 1] or (are_own and place == query) or (len(among) and not among[place]):
                    continue
                while rank and best[unsigned(rank - 1)] > own:
                    best[unsigned(rank)], places[unsigned(rank)] = best[unsigned(rank - 1)], places[unsigned(rank - 1)]
                    rank -= 1
                best[unsigned(rank)], places[unsigned(rank)] = own, place
            height = next_leaf(tree, point, metric, best[k - 1], walk, height - 1)
        row = tree.rows[query] if are_own else query
        for rank in range(k):
            found.distances[row, rank] = best[rank]
            found.rows[row, rank] = tree.rows[places[rank]] if places[rank] >= 0 else -1


@kernel
def _count(
    tree: KdTree,
    queries: Array,
    are_own: bool,
    begin: int,
    end: int,
    metric: Metric,
    reach: float,
    enough: int,
    found: Array,
    stop: Array,
) -> None:
    point, reaches = np.empty(len(queries)), np.empty(LEAF)
    walk, beyond = Walk(np.empty(70, np.int64), np.empty(70)), np.nextafter(reach, np.inf)
    home = max(begin * tree.first_leaf // max(len(tree.rows), 1) - 1, 0) + tree.first_leaf if are_own else 0
    for query in range(begin, end):
        if stop[0]:
            return
        copy_point(queries, query, point)
        while are_own and tree.ranges[home, 1] <= query:
            home += 1
        # A point's own leaf goes on top of the root, as it is often enough.
        walk.nodes[0], walk.bounds[0], walk.nodes[1], walk.bounds[1] = 1, 0.0, home, 0.0
        count, seen, height = 0, 0, 1 + are_own
        while count < enough:
            height = next_leaf(tree, point, metric, beyond, walk, height) - 1
            if height < 0:
                break
            leaf = walk.nodes[height]
            if leaf != seen:
                size = tree.ranges[leaf, 1] - tree.ranges[leaf, 0]
                measure(tree.points, tree.ranges[leaf, 0], size, point, metric, reaches)
                for at in range(size):
                    count += reaches[at] <= reach
            seen = home
        found[query] = count
