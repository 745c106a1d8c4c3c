"""Grows one tree: by levels while its nodes are large, and then a subtree for each of them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.trees.binning import binned, by_row
from dbmine.kernels.trees.criteria import Limits
from dbmine.kernels.trees.levels import complete, count_rows, note_leaves, pass_down, split_level
from dbmine.kernels.trees.nodes import Rows, Tree, new_tree, open_node
from dbmine.kernels.trees.splits import ATTRIBUTE, DEBT, DEPTH, HIGH, KEY, LEFT, LOW, most_bins
from dbmine.kernels.trees.subtrees import grow_subtrees

_GRAIN = 600_000  # cells that are worth waking a thread for each level; a row costs 8 more than it has
_SUBTREE_GRAIN = 5000  # rows that are worth a thread
_BATCH = 30_000  # rows whose subtrees are grown in one call
_WIDEST = 128  # nodes in a level
_TOP = 1024  # nodes that are grown by levels
_HISTOGRAM_BYTES = 2**26
_NO_CHANNELS = np.empty(0, np.int32)


def unit_for(total: float) -> float:
    """The weight of one case, at which `total` cases still add up in 63 bits. A power of two loses no digit."""
    return float(2.0 ** math.floor(61 - math.log2(max(total, 1))))


def class_pairs(target: Array, classes: int, weights: Array | None, unit: float) -> tuple[Array, Array, int]:
    """The pairs and channels of rows of these classes, with their width."""
    whole = np.ones(len(target), np.int64) if weights is None else np.maximum(np.rint(weights * unit), 1)
    whole = whole.astype(np.int64, copy=False)
    pairs = np.empty((len(target), 2), np.int64)
    if classes == 2:
        pairs[:, 0], pairs[:, 1] = whole * target, whole
        return pairs, _NO_CHANNELS, 2
    pairs[:, 1] = whole * (target & 1)
    pairs[:, 0] = whole - pairs[:, 1]
    return pairs, (target & ~1).astype(np.int32), classes + classes % 2


def fill_pairs(pairs: Array, gradients: Array, weights: Array | float, unit: float) -> None:
    """No gradient may be larger than the weight that `unit` was chosen for."""
    np.multiply(gradients, unit, out=pairs[:, 0], casting="unsafe")
    np.maximum(weights * unit, 1, out=pairs[:, 1], casting="unsafe")


class Grower:
    """Binned cases, from which any number of trees can be grown."""

    def __init__(self, cases: Cases, max_bins: int, job: Job) -> None:
        self.job = job
        self.bins = binned(cases, max_bins, job)
        self._codes = by_row(self.bins.codes, job)

    def grow(
        self,
        pairs: Array,
        limits: Limits,
        channels: Array = _NO_CHANNELS,
        among: Array | None = None,
        key: int = 0,
        is_threaded: bool = True,
    ) -> tuple[Tree, Array]:
        """A tree on the rows `among`, or on all, and the leaf of each of them. `key` seeds its draws of attributes."""
        rows = Rows(self._codes, pairs, channels, self.bins.offsets, self.bins.is_category)
        index = np.arange(len(pairs), dtype=np.uint32) if among is None else among.astype(np.uint32)
        return _Growth(rows, self.bins.codes, index, is_threaded, limits, 0, key, self.job).finished()


def shards_for(rows: int, attributes: int, job: Job) -> int:
    return job.parts_for(rows * (attributes + 8), _GRAIN)


def grown_below(root: Array, rows: Rows, limits: Limits, is_threaded: bool, job: Job) -> tuple[Tree, Array]:
    """The subtree of another tree's node, which has all these rows, and the leaf of each of them."""
    size, depth = len(rows.pairs), int(root[DEPTH])
    limits = limits._replace(max_depth=limits.max_depth - depth)
    by_attribute, index = np.ascontiguousarray(rows.codes.T), np.arange(size, dtype=np.uint32)
    tree, leaves = _Growth(rows, by_attribute, index, is_threaded, limits, root[DEBT], root[KEY], job).finished()
    tree.nodes[:, DEPTH] += depth
    return tree, leaves


class _Growth:
    def __init__(
        self,
        rows: Rows,
        by_attribute: Array,
        index: Array,
        is_threaded: bool,
        limits: Limits,
        debt: int,
        key: int,
        job: Job,
    ) -> None:
        self.rows, self.by_attribute, self.index, self.limits, self.job = rows, by_attribute, index, limits, job
        shards = shards_for(len(index), len(by_attribute), job) if is_threaded else 1
        self.threads = job.parts_for(len(index), _SUBTREE_GRAIN) if is_threaded else 1
        self.shards, self.cells = range(shards), int(rows.offsets[-1]) * limits.width
        self.tree = new_tree(_TOP, limits.width, _TOP // 2 * most_bins(rows.offsets))
        open_node(self.tree, 0, 0, debt, key)
        self.first, self.nodes, self.members = 0, 1, 0  # the nodes from `first` on are the last level
        self.ranges = np.empty((shards, _TOP, 2), np.int64)  # where each shard's rows of a node lie in `index`
        self.ranges[:, 0] = spans(len(index), shards)
        self.leaves = np.empty(len(rows.pairs), np.int32)

    def map(self, work: Callable[[Any], Any], parts: Iterable[Any]) -> list[Any]:
        return self.job.map(work, parts) if len(self.shards) > 1 else list(map(work, parts))

    def finished(self) -> tuple[Tree, Array]:
        depth = self.grow_levels() if self.is_worth_a_level(0) else 0
        self.job.check()
        unfinished = range(self.first if depth < self.limits.max_depth or not depth else self.nodes, self.nodes)
        done = np.flatnonzero(self.tree.nodes[: unfinished.start, ATTRIBUTE] < 0)
        if len(done):
            self.map(lambda shard: note_leaves(self.index, self.ranges[shard], done, self.leaves), self.shards)
        batches = self.batches(unfinished)
        below = self.job.map(self.grow_below, batches, is_small=self.threads == 1)
        if not depth:
            return below[0][0], self.leaves
        nodes = self.nodes
        for roots, (subtrees, given) in zip(batches, below, strict=True):
            added = len(subtrees.nodes) - len(roots)
            self.leaves[given] = np.append(roots, np.arange(nodes, nodes + added)).take(self.leaves.take(given))
            nodes += added
        top = trimmed(self.tree, self.nodes, self.members)
        return grafted(top, batches, [subtrees for subtrees, _ in below], self.rows.is_category), self.leaves

    def batches(self, nodes: range) -> list[range]:
        """Few, as each is a call from Python; but enough to keep threads busy and the room for their trees small."""
        count = max(4 * self.threads - 3, len(self.index) // _BATCH)
        return [nodes[begin:end] for begin, end in spans(len(nodes), min(count, len(nodes)))]

    def is_worth_a_level(self, depth: int) -> bool:
        """A histogram costs its cells however few the rows are, and has all attributes however few are tried."""
        count, attributes = self.nodes - self.first, self.rows.codes.shape[1]
        rows = int(np.diff(self.ranges[:, self.first : self.nodes]).sum())
        least = self.cells // (2 * max(attributes, 1)) + 64 if self.limits.tries >= attributes else 30_000
        has_room = count <= _WIDEST and self.nodes + 2 * count <= _TOP and 16 * count * self.cells < _HISTOGRAM_BYTES
        return attributes > 0 and depth < self.limits.max_depth and has_room and rows > max(count * least, 2000)

    def grow_levels(self) -> int:
        """Gives the depth that it reached."""
        rows, index, limits, tree, ranges = self.rows, self.index, self.limits, self.tree, self.ranges
        spare, squares = np.empty_like(index), np.empty(ranges.shape[:2])
        counted = np.empty((len(ranges), self.cells), np.int64)
        begins, ends = ranges[:, 0].T
        squares[:, 0] = self.map(
            lambda at: count_rows(rows, index, begins[at], ends[at], limits, counted[at]), self.shards
        )
        histograms, depth = counted.sum(axis=0, keepdims=True), 0
        tree.sums[0] = histograms[0, : rows.offsets[1] * limits.width].reshape(-1, limits.width).sum(axis=0)

        def pass_shard(parents: Array, shard: int) -> None:
            own = ranges[shard], tree, parents, limits, counted[shard], squares[shard]
            pass_down(rows, self.by_attribute, index, spare, *own)

        while True:
            above, depth = self.first, depth + 1
            self.first = self.nodes
            self.nodes, self.members = split_level(rows, tree, above, histograms, ranges, squares, self.members, limits)
            parents = above + np.flatnonzero(tree.nodes[above : self.first, ATTRIBUTE] >= 0)
            ranges[:, self.first : self.nodes : 2], ranges[:, self.first + 1 : self.nodes : 2] = ranges[:, parents], 0
            goes_on = self.is_worth_a_level(depth) and not self.job.stop[0]
            counted = np.empty((len(ranges), len(parents) * goes_on, self.cells), np.int64)
            self.map(partial(pass_shard, parents), self.shards)
            if not goes_on:
                return depth
            before, histograms = histograms, np.empty((2 * len(parents), self.cells), np.int64)
            complete(tree, parents, above, limits, before, counted, histograms)

    def grow_below(self, nodes: range) -> tuple[Tree, Array]:
        ranges = self.ranges[:, nodes.start : nodes.stop].swapaxes(0, 1)
        given = np.concatenate([self.index[begin:end] for begin, end in ranges.reshape(-1, 2).tolist()])
        starts = np.append(0, np.diff(ranges).sum(axis=(1, 2)).cumsum())
        roots = self.tree.nodes[nodes.start : nodes.stop]
        return trimmed(*grow_subtrees(self.rows, given, starts, roots, self.limits, self.leaves, self.job.stop)), given


def grafted(top: Tree, places: Iterable[Sequence[int]], subtrees: Sequence[Tree], is_category: Array) -> Tree:
    """Each of `subtrees` begins with a root for each of its places; the rest goes at the end. It uses up the trees."""
    pieces, nodes, members = [top], len(top.nodes), len(top.members)
    for own, subtree in zip(places, subtrees, strict=True):
        attributes, roots = subtree.nodes[:, ATTRIBUTE], len(own)
        subtree.nodes[:, LEFT] += (nodes - roots) * (attributes >= 0)
        if members:
            subtree.nodes[(attributes >= 0) & is_category[attributes], LOW : HIGH + 1] += members
        top.nodes[own], top.merits[own] = subtree.nodes[:roots], subtree.merits[:roots]
        pieces.append(Tree(subtree.nodes[roots:], subtree.merits[roots:], subtree.sums[roots:], subtree.members))
        nodes, members = nodes + len(attributes) - roots, members + len(subtree.members)
    return Tree(*map(np.concatenate, zip(*pieces, strict=True)))


def trimmed(tree: Tree, nodes: int, members: int) -> Tree:
    return Tree._make(each[:size].copy() for each, size in zip(tree, (nodes, nodes, nodes, members), strict=True))
