"""Pruning by description length (after Quinlan and Rivest 1989): a subtree stays if it explains more than it costs.

What a split explains is the gain in log likelihood. It costs the nats that say which attribute and where. Unlike
pruning by errors, this keeps a split that only sharpens a probability, as is all that can be had for a rare class.
"""

import math

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.trees.criteria import COST
from dbmine.kernels.trees.nodes import Tree
from dbmine.kernels.trees.splits import ATTRIBUTE, DEPTH, LEFT

_FEW_CASES = 100  # below this, costs fall in proportion: nothing in a dozen rows is proved, but they can be described


def summed_up(tree: Tree, sums: Array) -> Array:
    """Given what each node has of its own, what it has with all below it."""
    depths, lefts = tree.nodes[:, DEPTH], tree.nodes[:, LEFT]
    splits = np.flatnonzero(tree.nodes[:, ATTRIBUTE] >= 0)
    splits = splits[np.argsort(-depths[splits], kind="stable")]
    for level in np.split(splits, np.flatnonzero(np.diff(depths[splits])) + 1):
        sums[level] += sums[lefts[level]] + sums[lefts[level] + 1]
    return sums


def pooled(tree: Tree, within: Array, counts: Array, means: Array) -> Array:
    """Given the squared errors in each leaf, those of every node. Nothing is subtracted, so nothing cancels."""
    splits = np.flatnonzero(tree.nodes[:, ATTRIBUTE] >= 0)
    left, right = tree.nodes[splits, LEFT], tree.nodes[splits, LEFT] + 1
    within[splits] = counts[left] * counts[right] / counts[splits] * (means[left] - means[right]) ** 2
    return summed_up(tree, within)


def explained_of_classes(tree: Tree, counts: Array) -> Array:
    """[node]: nats, less one for each class beyond two, as each is one more share to state."""
    totals = counts.sum(axis=1, keepdims=True)
    nats = -(counts * np.log(np.where(counts > 0, counts / totals, 1))).sum(axis=1)
    lefts = np.minimum(tree.nodes[:, LEFT], len(nats) - 2)
    return np.asarray(nats - nats[lefts] - nats[lefts + 1] - np.maximum((counts > 0).sum(axis=1) - 2, 0) * 0.5)


def explained_of_numbers(tree: Tree, counts: Array, squared_errors: Array) -> Array:
    lefts = np.minimum(tree.nodes[:, LEFT], len(counts) - 2)
    with np.errstate(all="ignore"):
        kept = np.nan_to_num((squared_errors[lefts] + squared_errors[lefts + 1]) / squared_errors, nan=1)
    return np.asarray(-np.maximum(counts - 2, 1) / 2 * np.log(np.clip(kept, 1e-12, 1)))


def pruned(tree: Tree, explained: Array, attributes: int, cases: float) -> tuple[Tree, Array]:
    """The tree that stays, and which of the nodes it has."""
    costs = (tree.merits[:, COST] + math.log(attributes) + 1) * min(cases / _FEW_CASES, 1)
    is_split, lefts = tree.nodes[:, ATTRIBUTE] >= 0, tree.nodes[:, LEFT].tolist()
    profits, splits = np.where(is_split, explained - costs, 0).tolist(), np.flatnonzero(is_split).tolist()
    for node in reversed(splits):
        profits[node] = max(profits[node] + profits[lefts[node]] + profits[lefts[node] + 1], 0)
    stays = [True] + [False] * (len(lefts) - 1)
    for node in splits:
        stays[lefts[node]] = stays[lefts[node] + 1] = stays[node] and profits[node] > 0
    kept = np.flatnonzero(stays)
    nodes = tree.nodes[kept]
    nodes[np.array(profits)[kept] <= 0, ATTRIBUTE] = -1
    nodes[:, LEFT] = np.cumsum(stays)[nodes[:, LEFT]] - 1
    return Tree(nodes, tree.merits[kept], tree.sums[kept], tree.members), kept
