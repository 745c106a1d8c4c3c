"""From a statement's settings to the grower's, and from what it grew to the form that is stored."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Outline
from dbmine.kernels.trees import criteria
from dbmine.kernels.trees.binning import Bins
from dbmine.kernels.trees.criteria import Limits
from dbmine.kernels.trees.growth import class_pairs, fill_pairs, unit_for
from dbmine.kernels.trees.nodes import Tree
from dbmine.kernels.trees.splits import ATTRIBUTE, DEPTH, HIGH, LEFT, LOW, MISSING_LEFT
from dbmine.learners.lesson import Lesson
from dbmine.models.forms.trees import Nodes

ANY_DEPTH = 10**6
CRITERIA = {"gini": criteria.GINI, "gain": criteria.GAIN, "gain_ratio": criteria.GAIN_RATIO}


class Targets(NamedTuple):
    """The cases' targets as the grower takes them. A number is `centre` plus `scale` times one from -1 to 1."""

    pairs: Array
    channels: Array
    width: int
    unit: float
    classes: int
    centre: float = 0.0
    scale: float = 1.0

    def scores(self, sums: Array) -> Array:
        """[node, output]"""
        if self.width == 2:
            return np.asarray(self.centre + self.scale * (sums[:, :1] / sums[:, 1:]))
        return np.asarray(sums[:, : self.classes] / sums.sum(axis=1, keepdims=True))


class Reach(NamedTuple):
    """What the fixed-point form of a target depends on."""

    weight: float  # of all cases
    is_whole: bool  # every weight is
    least: float
    most: float


def targets_of(target: Array, classes: int, weights: Array | None, reach: Reach | None = None) -> Targets:
    """`reach` is that of all cases, if these are only some."""
    reach = reach or _reach_of(target, classes, weights)
    if classes:
        unit = 1.0 if reach.is_whole and reach.weight < 2**61 else unit_for(reach.weight)
        return Targets(*class_pairs(target, classes, weights, unit), unit, classes)
    centre = reach.least / 2 + reach.most / 2
    scale = 2.0 ** math.frexp(reach.most - centre)[1]
    own = 1.0 if weights is None else weights
    pairs, unit = np.empty((len(target), 2), np.int64), unit_for(reach.weight)
    fill_pairs(pairs, (target - centre) / scale * own, own, unit)
    return Targets(pairs, np.empty(0, np.int32), 2, unit, 0, centre, scale)


def _reach_of(target: Array, classes: int, weights: Array | None) -> Reach:
    weight = float(len(target) if weights is None else weights.sum())
    if classes:
        return Reach(weight, weights is None or bool((weights == np.rint(weights)).all()), 0, classes - 1)
    return Reach(weight, False, float(target.min()), float(target.max()))


def limits_of(
    lesson: Lesson, cases: Outline, targets: Targets, criterion: str, max_depth: int, min_leaf: float
) -> Limits:
    """The last three are defaults. A case that weighs under 1 can be a leaf where min_leaf is 1."""
    min_leaf = lesson.setting("min_leaf", min_leaf)
    return Limits(
        criterion=CRITERIA[lesson.setting("criterion", criterion)] if cases.classes else criteria.VARIANCE,
        width=targets.width,
        unit=targets.unit,
        max_depth=min(lesson.setting("max_depth", max_depth), ANY_DEPTH),
        min_leaf=float(min_leaf if min_leaf > 1 else 1 / targets.unit),
        min_gain=float(lesson.setting("min_gain", 0)),
        penalty=0.0,
        tries=len(cases.levels),
        patience=0,
    )


def gaps(nodes: Array, bins: Bins) -> tuple[Array, Array, Array]:
    """The nodes that split a number, with the greatest value that went left and the least that went right."""
    numeric = np.flatnonzero((nodes[:, ATTRIBUTE] >= 0) & ~bins.is_category[nodes[:, ATTRIBUTE]])
    offsets = bins.offsets[nodes[numeric, ATTRIBUTE]]
    return numeric, bins.highs[offsets + nodes[numeric, LOW]], bins.lows[offsets + nodes[numeric, HIGH]]


def stored_nodes(trees: Sequence[Tree], bins: Bins) -> Nodes:
    sizes = np.array([len(tree.nodes) for tree in trees])
    roots, nodes = sizes.cumsum() - sizes, np.concatenate([tree.nodes for tree in trees])
    is_split = nodes[:, ATTRIBUTE] >= 0
    numeric, below, above = gaps(nodes, bins)
    threshold = np.where(is_split, np.nan, 0)
    threshold[numeric] = _middles(below, above)
    counts = np.where(np.isnan(threshold), nodes[:, HIGH] - nodes[:, LOW], 0)
    before = np.cumsum([0, *(len(tree.members) for tree in trees[:-1])]).repeat(sizes)
    places = (before + nodes[:, LOW] - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
    return Nodes(
        roots=roots,
        depth=int(nodes[:, DEPTH].max()),
        attribute=nodes[:, ATTRIBUTE].copy(),
        left=(nodes[:, LEFT] + roots.repeat(sizes)) * is_split,
        threshold=threshold,
        missing_left=nodes[:, MISSING_LEFT] * is_split,
        member_ends=counts.cumsum(),
        members=np.concatenate([tree.members for tree in trees])[places] - 1,
    )


def _middles(below: Array, above: Array) -> Array:
    """Near the middle of each gap, in few digits, as they become text. A split from missing values has infinity."""
    with np.errstate(all="ignore"):
        middle, digits = below / 2 + above / 2, -np.floor(np.log10((above - below) / 4))
        power = 10.0 ** np.abs(digits)
        rounded = np.where(digits > 0, np.rint(middle * power) / power, np.rint(middle / power) * power)
    return np.where((below < rounded) & (rounded <= above), rounded, above)
