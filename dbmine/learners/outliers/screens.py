"""Outliers by statistics, by isolation, and by clusters."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dbmine.kernels.clusters.kmeans import nearest, reaches_to
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, is_missing
from dbmine.kernels.trees.isolation import path_sums
from dbmine.learners.clusters.cloud import Cloud
from dbmine.learners.dimensions import RARITIES, Layout
from dbmine.learners.lesson import Lesson
from dbmine.learners.library import fitted
from dbmine.learners.outliers.gaps import filled, unfilled
from dbmine.learners.space import evenly, layout_of, points_of, space_of, whitening_of
from dbmine.models.forms.outliers import Ellipsoid, FarFromCentres, Fences, Isolation, Norms, Screen
from dbmine.models.forms.space import Space
from dbmine.models.forms.trees import Nodes

_QUARTILE = NormalDist().inv_cdf(0.75)
_SAMPLE = 20_000  # rows that say what is usual
_GROSS = 20  # deviations
_FEWEST = 5  # rows in a cluster that is not tiny
_LARGE, _TINY = 0.9, 0.05  # a tiny cluster is beyond those that hold the first share, and has at most the second


class Screened(NamedTuple):
    form: Screen  # its cutoff is negative if the scores are to decide, and then at least that far from 0
    scores: Array | None = None  # of the training rows; None if the form's SQL is to give them


def norms_of(cases: Cases, lesson: Lesson) -> Norms:
    rows = cases.sample(_SAMPLE)
    columns = [column[rows] for column in cases.columns]
    spreads = [_robust(column[~is_missing(column)])[1] for column in columns]
    return Norms(usuals_of(columns), np.array(spreads), space_of(cases, Layout(categories=RARITIES), lesson))


def odd_space(cases: Cases, lesson: Lesson) -> Space:
    """Skew stays, as the far end of a tail is what is looked for."""
    layout = layout_of(lesson, "trimmed")
    return space_of(
        cases, replace(layout, marks_rare=layout.distance == "euclidean" and layout.scaling == "trimmed"), lesson
    )


def usuals_of(columns: Sequence[Array]) -> Array:
    """Medians, and the commonest codes."""
    return np.array(
        [
            _median(each[~np.isnan(each)]) if each.dtype.kind == "f" else np.bincount(each + 1).argmax() - 1.0
            for each in columns
        ]
    )


def _median(values: Array) -> float:
    """Of no values, 0. NumPy's own takes ten times as long on a small cluster."""
    ordered, size = np.sort(values), len(values)
    return float(ordered[(size - 1) // 2] + ordered[size // 2]) / 2 if size else 0.0


def _robust(values: Array) -> tuple[float, float]:
    """The median, and the deviation that a normal with this median absolute deviation would have.

    Where most values are the same that is 0, and the standard deviation stands in.
    """
    if not len(values):
        return 0.0, 1.0
    middle = _median(values)
    gaps = np.abs(values - middle)
    return middle, float(_median(gaps) / _QUARTILE or values.std() * bool(gaps.any()) or 1e-9 * max(abs(middle), 1))


def fit_zscore(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    zeros = np.zeros(len(cases.columns))
    return Screened(Fences(norms, 3.0, norms.rarities, zeros, zeros, zeros + 1))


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
        return low, high, high - low or _robust(known)[1] * (2 if normal else 1)

    lows, highs, widths = np.array(lesson.job.map(fence, cases.columns, is_small=len(cases) < _SAMPLE)).T
    space = space_of(cases, Layout(scaling="none", categories=RARITIES), lesson)
    np.copyto(space.fills, lows, casting="unsafe")  # a missing number is not odd
    return Screened(Fences(norms, cutoff, space, lows, highs, widths))


def fit_mahalanobis(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """The cutoff is passed by one in a thousand rows of a normal distribution."""
    from scipy.special import chdtri

    points = points_of(norms.rarities, filled(cases.columns, cases.columns, norms, lesson.job), lesson.job)
    cutoff = math.sqrt(chdtri(max(np.count_nonzero(np.ptp(points, axis=1)), 1), 0.001))
    space = unfilled(norms.rarities, cases.columns)
    return Screened(Ellipsoid(norms, cutoff, space, points.mean(axis=1), whitening_of(points)))


def fit_isolation_forest(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """scikit-learn's (Liu, Ting and Zhou 2008), with its trees kept in our form."""
    from sklearn.ensemble import IsolationForest

    points = points_of(norms.rarities, cases.columns, lesson.job).T.astype(np.float32, order="C")
    forest = IsolationForest(n_estimators=lesson.setting("trees", 100), random_state=lesson.setting("seed", 0))
    # Each tree draws 256 rows, and yet takes time for all that it is given.
    given = points[np.argsort(cases.hashes)[evenly(len(points), max(256 * forest.n_estimators, _SAMPLE))]]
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
    return Screened(Isolation(norms, 0.6, norms.rarities, nodes, lengths[order][nodes.attribute < 0]), scores)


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
    sample = np.arange(len(cloud))[fitted_on.sample(_SAMPLE)]
    members = [
        own if len(own := sample[found.labels[sample] == each]) else np.flatnonzero(found.labels == each)
        for each in large
    ]
    usuals = np.array([usuals_of(fitted_on.take(own).columns) for own in members])
    form = FarFromCentres(norms, -2 * unit_of(space, points, lesson), space, found.centres[large], usuals)
    return Screened(form, _to_nearest(form, points, cases, lesson))


def unit_of(space: Space, points: Array, lesson: Lesson) -> float:
    """About one deviation, as a distance."""
    is_standard = lesson.settings["scaling"] in ("auto", "zscore") and not lesson.settings.get("distance")
    return 1.0 if is_standard else float(np.sqrt(points.var(axis=1).mean())) * space.factor * (space.power > 0) / 2


def _to_nearest(form: FarFromCentres, points: Array, cases: Cases, lesson: Lesson) -> Array:
    """A row with a missing number is measured by those that it has."""
    caps, columns = np.array(form.space.caps), [cases.columns[at] for at in form.space.attributes]
    squares = reaches_to(points, form.centres, nearest(points, caps, form.centres, lesson.job), caps)
    gappy = {at: np.isnan(own) for at, own in enumerate(columns) if own.dtype.kind == "f" and np.isnan(own.sum())}
    if gappy:
        rows = np.flatnonzero(np.any(list(gappy.values()), axis=0))
        own = points[:, rows]
        for at, is_gap in gappy.items():
            own[at, is_gap[rows]] = np.nan
        each = (np.nansum(np.minimum(np.abs(own.T - centre), caps) ** 2, axis=1) for centre in form.centres)
        squares[rows] = np.min(list(each), axis=0)
    return np.sqrt(squares)
