"""One decision tree, and its leaves as rules."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.trees import nodes, pruning
from dbmine.kernels.trees.growth import Grower
from dbmine.learners.growing import ANY_DEPTH, gaps, limits_of, stored_nodes, targets_of
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.models.attributes import Attribute
from dbmine.models.forms.trees import Tree

_PATIENCE = 3  # splits in a row that do not pay, below which pruning would hardly keep anything
_FINE_ROWS = 100_000  # up to here, bins are fine
_FINE_BINS = 4096
COARSE_BINS = 255


def fit_tree(cases: Cases, lesson: Lesson) -> Learnt:
    max_bins = lesson.setting("max_bins", _FINE_BINS if len(cases) <= _FINE_ROWS else COARSE_BINS)
    grower, targets = Grower(cases, max_bins, lesson.job), targets_of(cases.target, cases.classes, cases.weights)
    is_pruned = lesson.setting("prune", True)
    min_leaf = 2 if cases.classes else min(max(cases.total // 10, 2), 10)
    limits = limits_of(lesson, cases, targets, "gain_ratio", ANY_DEPTH, min_leaf)._replace(
        patience=_PATIENCE * is_pruned
    )
    grown, leaves = grower.grow(targets.pairs, limits, targets.channels)
    scores = targets.scores(grown.sums)
    counts, squared_errors, explained = _statistics(grown, leaves, cases, scores)
    kept: Array | slice = slice(None)
    if is_pruned and len(counts) > 1:
        grown, kept = pruning.pruned(grown, explained, len(cases.columns), cases.total)
    stored = stored_nodes([grown], grower.bins)
    for node, below, above in zip(*(each.tolist() for each in gaps(grown.nodes, grower.bins)), strict=True):
        stored.threshold[node] = lesson.attributes[stored.attribute[node]].between(below, above)
    tree = Tree(stored, scores[kept], counts[kept], np.sqrt(squared_errors / counts)[kept])
    figures = {"leaves": stored.leaf_numbers[-1], "depth": stored.depth}
    return Learnt(tree, partial(rules_table, tree, lesson.attributes), figures)


def _statistics(tree: nodes.Tree, leaves: Array, cases: Cases, scores: Array) -> tuple[Array, Array, Array]:
    """For each node: its cases, their squared errors, and what its split explains. Emphasis plays no part."""
    size = len(tree.nodes)
    if cases.classes:
        cells = np.bincount(leaves * np.int64(cases.classes) + cases.target, cases.counts, size * cases.classes)
        counts = pruning.summed_up(tree, cells.reshape(size, -1).astype(float))
        return counts.sum(axis=1), np.zeros(size), pruning.explained_of_classes(tree, counts)
    counts = pruning.summed_up(tree, np.bincount(leaves, cases.counts, size).astype(float))
    within = np.bincount(leaves, (cases.target - scores[leaves, 0]) ** 2 * cases.all_weights, size)
    errors = pruning.pooled(tree, within, counts, scores[:, 0])
    return counts, errors, pruning.explained_of_numbers(tree, counts, errors)


def rules_table(tree: Tree, attributes: Sequence[Attribute]) -> Table:
    """The largest leaves first."""
    paths = [path for path in tree.paths(attributes) if tree.nodes.attribute[path.node] < 0]
    paths.sort(key=lambda path: -tree.counts[path.node])
    conditions = [[each.sql(attributes[at]) for at, each in path.conditions.items()] for path in paths]
    return {"condition": [" AND ".join(each) or "true" for each in conditions]} | tree.facts(paths)
