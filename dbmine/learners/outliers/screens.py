"""Outliers by statistics, by isolation, and by clusters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.space.donors import nearest_donors
from dbmine.kernels.trees.isolation import path_sums
from dbmine.learners.clusters.cloud import Cloud
from dbmine.learners.dimensions import RARITIES, Layout
from dbmine.learners.lesson import Lesson
from dbmine.learners.library import fitted
from dbmine.learners.outliers.gaps import filled, unfilled
from dbmine.learners.outliers.norms import SAMPLE, Screened, odd_space, robust, unit_of, usuals_of
from dbmine.learners.space import evenly, points_of, space_of, whitening_of
from dbmine.models.forms.outliers import GAP_ROUNDS, Ellipsoid, FarFromCentres, Fences, Isolation, Norms
from dbmine.models.forms.space import Space
from dbmine.models.forms.trees import Nodes

_BLOCK = 2**14  # rows that are scored at once
_GROSS = 20  # deviations
_FEWEST = 5  # rows in a cluster that is not tiny
_LARGE, _TINY = 0.9, 0.05  # a tiny cluster is beyond those that hold the first share, and has at most the second


def fit_zscore(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    zeros = np.zeros(len(cases.columns))
    return _beyond(Fences(norms, 3.0, norms.rarities, zeros, zeros, zeros + 1), cases, lesson.job)


def fit_mad(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    return _fenced(cases, norms, lesson, 3.5, 0.5)


def fit_iqr(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """Tukey's fences."""
    return _fenced(cases, norms, lesson, 1.5, 0.25)


def _fenced(cases: Cases, norms: Norms, lesson: Lesson, cutoff: float, quantile: float) -> Screened:
    """Around the median, or the quartiles. A category's rarity has those of a normal."""
    normal = -NormalDist().inv_cdf(quantile)

    def fence(column: Array) -> tuple[float, float, float]:
        known = column[~np.isnan(column)]
        if column.dtype.kind != "f" or not len(known):
            return -normal, normal, 2 * normal or 1
        low, high = np.quantile(known, [quantile, 1 - quantile])
        return low, high, high - low or robust(known)[1] * (2 if normal else 1)

    lows, highs, widths = np.array(lesson.job.map(fence, cases.columns, is_small=len(cases) < SAMPLE)).T
    space = space_of(cases, Layout(scaling="none", categories=RARITIES), lesson)
    np.copyto(space.fills, lows, casting="unsafe")  # a missing number is not odd
    return _beyond(Fences(norms, cutoff, space, lows, highs, widths), cases, lesson.job)


def _beyond(form: Fences, cases: Cases, job: Job) -> Screened:
    middles, halves = (form.lows / 2 + form.highs / 2)[:, None], (form.highs / 2 - form.lows / 2)[:, None]

    def score(points: Array) -> Array:
        return np.asarray(((np.abs(points - middles) - halves) / form.widths[:, None]).max(axis=0, initial=0))

    return Screened(form, _in_blocks(score, form.space, cases.columns, job), lambda _: form.norms.usuals)


def _in_blocks(work: Callable[[Array], Array], space: Space, columns: Sequence[Array], job: Job) -> Array:
    """Something for each row, from its point."""

    def of_block(first: int) -> Array:
        return work(points_of(space, [column[first : first + _BLOCK] for column in columns], job))

    return np.concatenate(job.map(of_block, range(0, len(columns[0]), _BLOCK)))


def fit_mahalanobis(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """The cutoff is passed by one in a thousand rows of a normal distribution."""
    from scipy.special import chdtri

    points = points_of(norms.rarities, filled(cases.columns, cases.columns, norms, lesson.job), lesson.job)
    cutoff = math.sqrt(chdtri(max(np.count_nonzero(np.ptp(points, axis=1)), 1), 0.001))
    form = Ellipsoid(norms, cutoff, unfilled(norms.rarities, cases.columns), points.mean(axis=1), whitening_of(points))
    predictions, (bases, factors) = form.predictions, form.regressions

    def score(points: Array) -> Array:
        whitened = np.einsum("ij,jk->ik", form.whitening, _steps(points, form.means, predictions))
        return np.asarray(np.sqrt(np.einsum("ik,ik->k", whitened, whitened)))

    def usuals(points: Array) -> Array:
        return np.asarray(bases + np.einsum("ij,jk->ik", factors, _steps(points, form.means, predictions)).T)

    scores = _in_blocks(score, form.space, cases.columns, lesson.job)
    return Screened(form, scores, partial(_in_blocks, usuals, form.space, job=lesson.job))


def _steps(points: Array, means: Array, predictions: Array) -> Array:
    """From the mean, with missing numbers where the form puts them. Unlike BLAS, einsum rounds all rows alike."""
    steps = points - means[:, None]
    gaps = np.isnan(steps)
    steps[gaps], gappy = 0, np.flatnonzero(gaps.any(axis=1))
    rows = [np.flatnonzero(gaps[at]) for at in gappy]
    for _ in range(GAP_ROUNDS if gaps.sum(axis=0).max() > 1 else 1):
        for at, own in zip(gappy, rows, strict=True):
            steps[at, own] = np.einsum("j,jk->k", predictions[at], steps.take(own, axis=1))
    return np.asarray(steps)


def fit_isolation_forest(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """scikit-learn's (Liu, Ting and Zhou 2008), with its trees kept in our form."""
    from sklearn.ensemble import IsolationForest

    points = points_of(norms.rarities, cases.columns, lesson.job).T.astype(np.float32, order="C")
    forest = IsolationForest(n_estimators=lesson.setting("trees", 100), random_state=lesson.setting("seed", 0))
    # Each tree draws 256 rows, and yet takes time for all that it is given.
    given = points[np.argsort(cases.hashes)[evenly(len(points), max(256 * forest.n_estimators, SAMPLE))]]
    trees = [each.tree_ for each in fitted(forest, given).estimators_]
    attribute, threshold, left, right, sizes, depths = (
        np.concatenate(own)
        for own in zip(
            *(
                (t.feature, t.threshold, t.children_left, t.children_right, t.n_node_samples, t.compute_node_depths())
                for t in trees
            ),
            strict=True,
        )
    )
    counts = np.array([tree.node_count for tree in trees])
    roots, splits = counts.cumsum() - counts, np.flatnonzero(left >= 0)
    starts = roots.repeat(counts)[splits]
    order = np.concatenate([roots, np.column_stack([left[splits] + starts, right[splits] + starts]).ravel()])
    lefts, zeros = np.zeros(len(order), int), np.zeros(len(order), int)
    lefts[splits] = len(roots) + 2 * np.arange(len(splits))
    arrays = np.maximum(attribute, -1)[order], lefts[order], np.nextafter(threshold, np.inf)[order]
    nodes = Nodes(np.arange(len(roots)), int(depths.max()) - 1, *arrays, zeros, zeros, zeros[:0])
    expected = len(trees) * _path_length(np.array([forest.max_samples_]))[0]
    lengths = (depths - 1 + _path_length(sizes)) / expected if expected else np.full(len(sizes), 1 / len(trees))
    scores = 2 ** -path_sums(points, len(trees), nodes.depth, *arrays, lengths[order], lesson.job)
    form = Isolation(norms, 0.6, norms.rarities, nodes, lengths[order][nodes.attribute < 0])
    return Screened(form, scores, lambda _: norms.usuals)


def _path_length(sizes: Array) -> Array:
    """Of a failed search in a binary tree of so many."""
    return np.where(
        sizes > 2, 2 * (np.log(np.maximum(sizes - 1, 1)) + np.euler_gamma) - 2 * (sizes - 1) / sizes, sizes - 1.0
    )


def fit_cluster(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """The distance to the nearest centre of a cluster that is not tiny (He, Xu and Deng 2003)."""
    space = odd_space(cases, lesson)
    points, is_scaled = points_of(space, cases.columns, lesson.job), lesson.settings["scaling"] != "none"
    is_gross = (np.maximum(points.max(axis=1), -points.min(axis=1)) > _GROSS) & (space.table_starts < 0) & is_scaled
    ordinary = np.flatnonzero((np.abs(points[is_gross]) <= _GROSS).all(axis=0))  # others would each take a centre
    quick = replace(lesson, settings={**lesson.settings, "starts": 3})
    fitted_on = cases if len(ordinary) in (0, len(cases)) else cases.take(ordinary)
    cloud = Cloud(space, points if fitted_on is cases else points_of(space, fitted_on.columns, lesson.job), quick)
    found = cloud.k_means(lesson.setting("k", min(12, math.ceil(len(cloud) / 20))))
    sizes = np.bincount(found.labels, minlength=len(found.centres))
    order = np.argsort(-sizes, kind="stable")
    is_tiny = (sizes[order].cumsum() - sizes[order] >= _LARGE * len(cloud)) & (sizes[order] <= _TINY * len(cloud))
    large = order[~is_tiny & (sizes[order] >= min(_FEWEST, sizes.max()))]
    sample = np.arange(len(cloud))[fitted_on.sample(SAMPLE)]
    members = [
        own if len(own := sample[found.labels[sample] == each]) else np.flatnonzero(found.labels == each)
        for each in large
    ]
    usuals = np.array([usuals_of(fitted_on.take(own).columns) for own in members])
    form = FarFromCentres(norms, -2 * unit_of(space, points, lesson), space, found.centres[large], usuals)
    return _far_from(form, cases, lesson.job)


def _far_from(form: FarFromCentres, cases: Cases, job: Job) -> Screened:
    """A row with a missing number is measured by those that it has."""
    caps, centres = form.space.caps, np.ascontiguousarray(form.centres.T)
    space = replace(form.space, fills=np.full(len(caps), np.nan))

    def nearest(points: Array) -> Array:
        return nearest_donors(points, centres, np.ones(len(caps)), np.isinf(caps), 1)[:, 0]

    def score(points: Array) -> Array:
        gaps = np.fmax(np.minimum(np.abs(points - centres.take(nearest(points), axis=1)), caps[:, None]), 0)
        return np.asarray(np.sqrt(np.einsum("ik,ik->k", gaps, gaps)))

    scores = _in_blocks(score, space, cases.columns, job)
    return Screened(form, scores, lambda columns: form.own_usuals[_in_blocks(nearest, space, columns, job)])
