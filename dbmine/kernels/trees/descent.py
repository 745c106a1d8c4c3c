"""Sends a part of the rows down a tree that is grown elsewhere, to the nodes that it asks about."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.trees.criteria import Limits
from dbmine.kernels.trees.growth import shards_for, trimmed
from dbmine.kernels.trees.levels import count_rows, pass_down, split_level
from dbmine.kernels.trees.nodes import Rows, Tree, new_tree
from dbmine.kernels.trees.splits import ATTRIBUTE, LEFT, most_bins

Answer = TypeVar("Answer")


def ancestors(tree: Tree, nodes: Array) -> Array:
    """Ascending, and so each after its own."""
    splits = np.flatnonzero(tree.nodes[:, ATTRIBUTE] >= 0)
    parents, is_above = np.zeros(len(tree.nodes), int), np.zeros(len(tree.nodes), bool)
    parents[tree.nodes[splits, LEFT]] = parents[tree.nodes[splits, LEFT] + 1] = splits
    while len(nodes := np.unique(parents[nodes[nodes > 0]])):
        is_above[nodes] = True
    return np.flatnonzero(is_above)


def descended(
    rows: Rows,
    by_attribute: Array,
    tree: Tree,
    nodes: Array,
    limits: Limits,
    work: Callable[[Array, Array], Answer],
    job: Job,
) -> list[Answer]:
    """Each shard's answer. `work` gets an index of the rows, and where the shard's rows of each node lie in it."""
    index, parents = np.arange(len(rows.pairs), dtype=np.uint32), ancestors(tree, nodes)
    spare, no_histograms = np.empty_like(index), np.empty((0, 0), np.int64)

    def descend(span: tuple[int, int]) -> Answer:
        ranges = np.empty((len(tree.nodes), 2), np.int64)
        ranges[0] = span
        pass_down(rows, by_attribute, index, spare, ranges, tree, parents, limits, no_histograms, np.empty(0))
        return work(index, ranges[nodes])

    return job.map(descend, spans(len(index), shards_for(len(index), len(by_attribute), job)))


@kernel
def count_nodes(rows: Rows, limits: Limits, index: Array, ranges: Array) -> tuple[Array, Array, Array]:
    """Each node's histogram, rows and squares."""
    histograms = np.empty((len(ranges), rows.offsets[-1] * limits.width), np.int64)
    sizes, squares = np.empty(len(ranges), np.int64), np.empty(len(ranges))
    for node in range(len(ranges)):
        squares[node] = count_rows(rows, index, ranges[node, 0], ranges[node, 1], limits, histograms[node])
        sizes[node] = ranges[node, 1] - ranges[node, 0]
    return histograms, sizes, squares


def split_once(node: Array, histogram: Array, size: int, squares: float, rows: Rows, limits: Limits) -> Tree:
    """A node as a tree, with two leaves if its histogram shows a split. `rows` may have none."""
    tree = new_tree(3, limits.width, most_bins(rows.offsets))
    tree.nodes[0], tree.merits[0] = node, 0
    tree.sums[0] = histogram[: rows.offsets[1] * limits.width].reshape(-1, limits.width).sum(axis=0)
    ranges = np.array([[[0, size]]], np.int64)
    return trimmed(tree, *split_level(rows, tree, 0, histogram[None], ranges, np.array([[squares]]), 0, limits))
