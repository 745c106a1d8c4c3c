"""One decision tree, and its leaves as rules."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, Outline
from dbmine.kernels.trees import nodes, pruning
from dbmine.kernels.trees.binning import Bins
from dbmine.kernels.trees.criteria import Limits
from dbmine.kernels.trees.growth import Grower
from dbmine.kernels.trees.splits import ATTRIBUTE
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.prediction.growing import ANY_DEPTH, Targets, gaps, limits_of, stored_nodes, targets_of
from dbmine.models.attributes import Attribute
from dbmine.models.forms.trees import Tree

_PATIENCE = 3  # splits in a row that do not pay, below which pruning would hardly keep anything
_FINE_ROWS = 100_000  # up to here, bins are fine
_FINE_BINS = 4096
COARSE_BINS = 255


def fit_tree(cases: Cases, lesson: Lesson) -> Learnt:
    grower = Grower(cases, max_bins_of(cases, lesson), lesson.job)
    targets = targets_of(cases.target, cases.classes, cases.weights)
    limits = tree_limits(cases, targets, lesson)
    grown, leaves = grower.grow(targets.pairs, limits, targets.channels)
    facts = leaf_facts(leaves, cases, targets.scores(grown.sums))
    return learnt_tree(*cut_back(grown, facts, targets, limits, cases.total), targets, grower.bins, lesson)


def max_bins_of(cases: Outline, lesson: Lesson) -> int:
    return int(lesson.setting("max_bins", _FINE_BINS if len(cases) <= _FINE_ROWS else COARSE_BINS))


def tree_limits(cases: Outline, targets: Targets, lesson: Lesson) -> Limits:
    min_leaf = 2 if cases.classes else min(max(cases.total // 10, 2), 10)
    limits = limits_of(lesson, cases, targets, "gain_ratio", ANY_DEPTH, min_leaf)
    return limits._replace(patience=_PATIENCE * lesson.setting("prune", True))


def leaf_facts(leaves: Array, cases: Cases, scores: Array) -> Array:
    """[node, fact]: a leaf's cases of each class, or its cases and their squared errors. Emphasis plays no part."""
    size = len(scores)
    if cases.classes:
        cells = np.bincount(leaves * np.int64(cases.classes) + cases.target, cases.counts, size * cases.classes)
        return cells.reshape(size, -1).astype(float)
    within = np.bincount(leaves, (cases.target - scores[leaves, 0]) ** 2 * cases.all_weights, size)
    return np.column_stack([np.bincount(leaves, cases.counts, size), within]).astype(float)


def cut_back(
    tree: nodes.Tree, facts: Array, targets: Targets, limits: Limits, cases: float
) -> tuple[nodes.Tree, Array]:
    """From the facts of the leaves: the tree that stays, and the facts of all its nodes. `cases` is of all the rows."""
    if targets.classes:
        facts = pruning.summed_up(tree, facts)
        explained = pruning.explained_of_classes(tree, facts)
    else:
        counts = pruning.summed_up(tree, facts[:, 0])
        errors = pruning.pooled(tree, facts[:, 1], counts, targets.scores(tree.sums)[:, 0])
        facts, explained = np.column_stack([counts, errors]), pruning.explained_of_numbers(tree, counts, errors)
    if not limits.patience or tree.nodes[0, ATTRIBUTE] < 0:
        return tree, facts
    tree, kept = pruning.pruned(tree, explained, limits.tries, cases)
    return tree, facts[kept]


def learnt_tree(grown: nodes.Tree, facts: Array, targets: Targets, bins: Bins, lesson: Lesson) -> Learnt:
    counts, squared_errors = (facts.sum(axis=1), 0) if targets.classes else np.ascontiguousarray(facts.T)
    stored = stored_nodes([grown], bins)
    for node, below, above in zip(*(each.tolist() for each in gaps(grown.nodes, bins)), strict=True):
        stored.threshold[node] = lesson.attributes[stored.attribute[node]].between(below, above)
    tree = Tree(stored, targets.scores(grown.sums), counts, np.sqrt(squared_errors / counts))
    figures = {"leaves": stored.leaf_numbers[-1], "depth": stored.depth}
    return Learnt(tree, partial(rules_table, tree, lesson.attributes), figures)


def rules_table(tree: Tree, attributes: Sequence[Attribute]) -> Table:
    """The largest leaves first."""
    paths = [path for path in tree.paths(attributes) if tree.nodes.attribute[path.node] < 0]
    paths.sort(key=lambda path: -tree.counts[path.node])
    conditions = [[each.sql(attributes[at]) for at, each in path.conditions.items()] for path in paths]
    return {"condition": [" AND ".join(each) or "true" for each in conditions]} | tree.facts(paths)
