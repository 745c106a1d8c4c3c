"""Many trees from one grower: bagging and forests (Breiman 1996, 2001), gradient boosting (Friedman 2001), AdaBoost."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from dbmine.kernels.job import Array, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.trees import criteria
from dbmine.kernels.trees.criteria import GAINED
from dbmine.kernels.trees.growth import Grower, fill_pairs, unit_for
from dbmine.kernels.trees.nodes import Tree
from dbmine.learners.lesson import Learnt, Lesson, importance_table
from dbmine.learners.prediction.growing import ANY_DEPTH, Targets, limits_of, stored_nodes, targets_of
from dbmine.learners.prediction.tree import COARSE_BINS
from dbmine.models.forms.form import IDENTITY, LOGISTIC
from dbmine.models.forms.trees import Ensemble

_TREES = 100
_ROWS_PER_LEAF = 10_000  # a forest's least leaf grows by one for so many rows, which bounds the model's size
_NODE_BYTES = 200
_GRAIN = 2000  # rows whose tree is worth a thread
_BLOCK = 2**16  # rows whose gradients stay in the cache


def fit_forest(cases: Cases, lesson: Lesson) -> Learnt:
    attributes = len(cases.columns)
    return _bagged(cases, lesson, round(math.sqrt(attributes)) if cases.classes else math.ceil(attributes / 2))


def fit_bagging(cases: Cases, lesson: Lesson) -> Learnt:
    return _bagged(cases, lesson, len(cases.columns))


def _bagged(cases: Cases, lesson: Lesson, tries: int) -> Learnt:
    """A row is drawn a Poisson number of times, as in a large bootstrap. Balance draws less of common classes."""
    cases, count = cases.in_fixed_order(), lesson.setting("trees", _TREES)
    grower = Grower(cases, lesson.setting("max_bins", COARSE_BINS), lesson.job)
    min_leaf = max(len(cases) // _ROWS_PER_LEAF, 1 if cases.classes else 3)
    tries = min(lesson.setting("max_attributes", tries), len(cases.columns))
    rates = 1 if cases.weights is None else cases.weights / (1 if cases.emphasis is None else cases.emphasis.max())

    def grow(number: int) -> tuple[Tree, Array]:
        random = np.random.default_rng([lesson.setting("seed", 0), number])
        weights = np.zeros(1)
        while not weights.any():
            weights = random.poisson(rates, len(cases)).astype(float)
        targets = targets_of(cases.target, cases.classes, weights)
        limits = limits_of(lesson, cases, targets, "gini", ANY_DEPTH, min_leaf)._replace(tries=tries)
        key, among = int(random.integers(2**62)), np.flatnonzero(weights)
        tree, _ = grower.grow(targets.pairs, limits, targets.channels, among, key, is_threaded=False)
        lesson.job.keep(len(tree.nodes) * (_NODE_BYTES + 16 * targets.width), "Set a higher min_leaf or fewer trees")
        return tree._replace(merits=tree.merits / targets.unit), targets.scores(tree.sums) / count

    trees, scores = zip(*lesson.job.map(grow, range(count), progress=1), strict=True)
    return _ensemble(grower, trees, scores, np.zeros(scores[0].shape[1]), IDENTITY, lesson)


def fit_boosting(cases: Cases, lesson: Lesson) -> Learnt:
    """Newton steps on the log loss, or steps on the squared error. With over two classes, each has its own trees."""
    grower, count = Grower(cases, lesson.setting("max_bins", COARSE_BINS), lesson.job), lesson.setting("trees", _TREES)
    usual_rate = round(min(max((len(cases) / 10_000) ** 0.25 / 10, 0.05), 0.3), 2)  # more rows bear longer steps
    rate, descent = lesson.setting("learning_rate", usual_rate), _Descent(cases)
    targets = Targets(descent.pairs[0], np.empty(0, np.int32), 2, descent.unit, 0)
    limits = limits_of(lesson, cases, targets, "gini", 6, min(max(len(cases) // 16, 2), 20))
    limits = limits._replace(penalty=descent.unit * descent.mean_weight)
    if cases.classes:
        limits = limits._replace(criterion=criteria.NEWTON)
    is_in_turn = len(descent.pairs) < lesson.job.threads or len(cases) < _GRAIN
    rounds: list[list[tuple[Tree, Array]]] = []
    steps: list[tuple[Array, Array]] = []
    for _ in lesson.job.rounds(count):
        lesson.job.map(partial(descent.advance, steps), spans(len(cases), len(cases) // _BLOCK + 1))
        grown = lesson.job.map(partial(grower.grow, limits=limits), descent.pairs, is_small=is_in_turn)
        steps = [(rate * tree.sums[:, 0] / (tree.sums[:, 1] + limits.penalty), leaves) for tree, leaves in grown]
        rounds.append(
            [(tree, step[:, None] * descent.scale) for (tree, _), (step, _) in zip(grown, steps, strict=True)]
        )
    trees, scores = zip(*(each for output in zip(*rounds, strict=True) for each in output), strict=True)
    return _ensemble(grower, trees, scores, descent.base, LOGISTIC if cases.classes else IDENTITY, lesson)


class _Descent:
    """Each row's margins so far, and the gradients and curvatures that the next trees are to fit."""

    def __init__(self, cases: Cases) -> None:
        self.cases, self.scale, weights = cases, 1.0, cases.all_weights
        if cases.classes:
            logs = np.log(np.bincount(cases.target, weights) / weights.sum())
            self.base = logs if cases.classes > 2 else np.diff(logs)
            self.margins = np.repeat(self.base[:, None], len(cases), axis=1)
        else:
            exact = targets_of(cases.target, 0, cases.weights)
            self.base, self.scale = exact.scores(exact.pairs.sum(axis=0, keepdims=True))[0], 8 * exact.scale
            self.margins = ((self.base - cases.target) / self.scale)[None]  # errors, which stay well within 1
        self.unit, self.mean_weight = unit_for(weights.sum()), float(weights.mean())
        self.pairs = np.empty((len(self.base), len(cases), 2), np.int64)

    def advance(self, steps: Sequence[tuple[Array, Array]], span: tuple[int, int]) -> None:
        """Take the steps of the last round's trees, each of which has a step for each node and a node for each row."""
        rows, cases = slice(*span), self.cases
        margins, weights = self.margins[:, rows], 1.0 if cases.weights is None else cases.weights[rows]
        for margin, (step, leaves) in zip(margins, steps, strict=False):
            margin += step.take(leaves[rows], mode="clip")
        if not cases.classes:
            fill_pairs(self.pairs[0, rows], -margins[0] * weights, weights, self.unit)
            return
        if cases.classes == 2:
            shares = 1 / (1 + np.exp(np.minimum(-margins, 700)))
        else:
            shares = np.exp(margins - margins.max(axis=0))
            shares /= shares.sum(axis=0)
        for output, share in enumerate(shares):
            gradients, curvatures = (cases.target[rows] == output + (cases.classes == 2)) - share, share - share * share
            if cases.weights is not None:
                gradients, curvatures = gradients * weights, curvatures * weights
            fill_pairs(self.pairs[output, rows], gradients, curvatures, self.unit)


def fit_adaboost(cases: Cases, lesson: Lesson) -> Learnt:
    """SAMME (Zhu et al. 2009), which for two classes is Freund and Schapire's. The votes are log odds."""
    cases, classes = cases.in_fixed_order(), cases.classes
    grower, weights = Grower(cases, lesson.setting("max_bins", COARSE_BINS), lesson.job), cases.all_weights
    depth, rate = (1, 1) if classes == 2 else (3, 0.25)
    rate = lesson.setting("learning_rate", rate)
    trees: list[Tree] = []
    scores = []
    for _ in lesson.job.rounds(lesson.setting("trees", _TREES)):
        targets = targets_of(cases.target, classes, weights)
        limits = limits_of(lesson, cases, targets, "gini", depth, 1)
        tree, leaves = grower.grow(targets.pairs, limits, targets.channels)
        shares = targets.scores(tree.sums)
        choices = shares.argmax(axis=1) if classes > 2 else (shares[:, 0] > 0.5).astype(int)
        is_wrong = choices[leaves] != cases.target
        error = weights[is_wrong].sum() / weights.sum()
        say = math.log((1 - error) / max(error, 1e-10) * (classes - 1)) * rate
        if say < 1e-9 and trees:
            break
        trees.append(tree._replace(merits=tree.merits / targets.unit * say))
        scores.append(say * (np.eye(classes)[choices] if classes > 2 else 2.0 * choices[:, None] - 1))
        if not error:
            break
        weights = weights * np.where(is_wrong, math.exp(say), 1)
        weights *= cases.total / weights.sum()
    return _ensemble(grower, trees, scores, np.zeros(scores[0].shape[1]), LOGISTIC, lesson)


def _ensemble(
    grower: Grower, trees: Sequence[Tree], scores: Sequence[Array], base: Array, link: int, lesson: Lesson
) -> Learnt:
    """`scores` has a row for each node."""
    nodes = stored_nodes(trees, grower.bins)
    gains = np.concatenate([tree.merits[:, GAINED] for tree in trees])
    amounts = np.bincount(nodes.attribute + 1, gains, len(lesson.attributes) + 1)[1:]
    form = Ensemble(nodes, np.concatenate(scores)[nodes.attribute < 0], base, link)
    figures = {"trees": len(trees), "leaves": len(form.scores), "depth": nodes.depth}
    return Learnt(form, partial(importance_table, lesson.attributes, amounts), figures)
