"""Fitting a Space to rows, and rows as points in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, hashed
from dbmine.kernels.shapes import FLAT
from dbmine.kernels.shapes.pairs import band_of
from dbmine.kernels.space.metric import Metric
from dbmine.learners.dimensions import (
    BEND_SAMPLE,
    UNBENT,
    Dimension,
    Layout,
    bends_of,
    counts_of,
    may_bend,
    of_category,
    of_column,
    with_vectors,
)
from dbmine.learners.lesson import Lesson
from dbmine.models.forms.space import SHAPE, Space

_GRAIN = 50_000


def layout_of(lesson: Lesson, usual_scaling: str, usual_distance: str = "euclidean") -> Layout:
    """As the settings have it. One that is in the data's own units keeps those."""
    distance, scaling = lesson.setting("distance", usual_distance), lesson.settings["scaling"]
    if distance == "dtw" or lesson.settings.get("is_series"):
        return Layout(distance, "none" if scaling == "none" else "zscore", is_series=True)
    if scaling == "auto":
        is_given = lesson.settings.get("eps") or lesson.settings.get("radius")
        scaling = (
            "minmax"
            if distance == "gower"
            else "none"
            if is_given
            else "zscore"
            if distance == "cosine"
            else usual_scaling
        )
    return Layout(distance, scaling, float(lesson.setting("power", 3)))


def space_of(cases: Cases, layout: Layout, lesson: Lesson) -> Space:
    if layout.is_series:
        band = band_of("dtw", lesson.settings.get("band"), len(cases.columns)) if layout.distance == "dtw" else -1
        return replace(
            space_of(cases, Layout(scaling="none"), lesson), is_on_sphere=SHAPE * (layout.scaling != "none"), band=band
        )
    bends = [UNBENT] * len(cases.columns)
    if may_bend(layout, lesson.attributes):
        rows = drawn(cases.columns, *BEND_SAMPLE)
        bends = bends_of(lesson.attributes, [column[rows] for column in cases.columns], lesson.job)

    def fit(at: int) -> list[Dimension]:
        if cases.levels[at]:
            return of_category(at, counts_of(cases.columns[at], cases.levels[at]), layout, lesson)
        return [of_column(at, cases.columns[at], bends[at], layout, lesson)]

    fitted = lesson.job.map(fit, range(len(cases.columns)), is_small=len(cases) < _GRAIN)
    return assembled(fitted, layout, lesson, lambda own: np.cov(points_of(own, cases.columns, lesson.job), bias=True))


def assembled(
    fitted: Sequence[list[Dimension]], layout: Layout, lesson: Lesson, covariance_in: Callable[[Space], Array]
) -> Space:
    """From each attribute's dimensions."""
    power = layout.exponent
    dimensions = with_vectors([each for own in fitted for each in own], layout, lesson)
    if tamed := [lesson.attributes[each.attribute].name for each in dimensions if each.bend]:
        lesson.notices.append(f"Heavily skewed, and so taken on a logarithmic scale: {', '.join(tamed)}.")
    attributes, origins, bends, centres, scales, fills, caps = map(np.array, list(zip(*dimensions, strict=True))[:-1])
    tables = [np.empty(0) if each.table is None else each.table for each in dimensions]
    sizes = np.array(list(map(len, tables)))
    is_cosine, starts = layout.distance == "cosine", np.where(sizes > 0, sizes.cumsum() - sizes, -1)
    factor = 0.5 if is_cosine else 1 / len(fitted) if layout.distance in ("gower", "matching") else 1.0
    root = 1 / power if 1 < power < np.inf and not is_cosine else 1.0
    arrays = attributes, origins, bends, centres, scales, fills, starts, caps, np.concatenate(tables)
    whitening = np.empty((0, 0))
    if layout.distance == "mahalanobis":
        covariance = np.atleast_2d(covariance_in(Space(*arrays, whitening, 0, power, factor, root)))
        steps = 2.0 ** np.round(np.log2(np.maximum(covariance.diagonal(), 1e-280)) / 2 - 19)
        grid = np.outer(steps, steps)  # the last digits of a sum depend on the order of the rows
        whitening = _whitening(np.round(covariance / grid) * grid + 0.0)
    return Space(*arrays, whitening, int(is_cosine), power, factor, root)


def whitening_of(points: Array) -> Array:
    return _whitening(np.atleast_2d(np.cov(points, bias=True)))


def _whitening(covariance: Array) -> Array:
    """A matrix after which the points' covariance is the identity. A way in which they never vary counts for much."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / np.sqrt(np.maximum(variances, 1e-9 * (variances[-1] or 1))) @ axes.T)


def metric_of(space: Space) -> Metric:
    caps = np.full(len(space.caps), np.inf) if space.whitening.size else np.array(space.caps)
    return Metric(caps, float(space.power), float(space.factor), float(space.root), int(space.band))


def points_of(space: Space, columns: Sequence[Array], job: Job) -> Array:
    """[dimension, row]"""
    job.need(24 * len(space.attributes) * len(columns[0]), "Use fewer rows or attributes")
    points = np.empty((len(space.attributes), len(columns[0])))

    def place(at: int) -> None:
        column, own = columns[space.attributes[at]], points[at]
        if space.table_starts[at] >= 0:
            own[:] = space.tables[space.table_starts[at] + 1 + column]
            return
        if space.bends[at]:
            column = np.arcsinh((column - space.origins[at]) / space.bends[at])
        np.subtract(column, space.centres[at], out=own)
        own /= space.scales[at]
        if np.isnan(own.sum()):
            own[np.isnan(own)] = space.fills[at]

    job.map(place, range(len(points)), is_small=points.shape[1] < _GRAIN)
    if space.whitening.size:
        points = np.einsum("ij,jk->ik", space.whitening, points)
    if space.is_on_sphere == SHAPE:
        firsts, points = np.abs(points[0]), points - points[0]
        deviations = points.std(axis=0)
        return np.asarray((points - points.mean(axis=0)) / np.where(deviations > FLAT * firsts, deviations, np.inf))
    return points / np.maximum(np.linalg.norm(points, axis=0), 1e-300) if space.is_on_sphere else points


def different(points: Array) -> tuple[Array, Array]:
    """The different points, in an order that their values decide; and which of them each row is."""
    firsts, places = firsts_of(points)
    return points.take(firsts, axis=1), places


def first_different(points: Array, most: int) -> Array:
    """The first of those, found without ordering all rows."""
    hashes = hashed(list(points + 0.0), points.shape[1])
    ordered = np.unique(hashes, return_counts=True)[0]  # without counts it hashes, which is far slower
    rows = np.flatnonzero(hashes <= ordered[:most].max(initial=0))
    return points.take(rows[np.unique(hashes[rows], return_index=True)[1]], axis=1)


def firsts_of(points: Array) -> tuple[Array, Array]:
    """Like `different`, with a row for each point."""
    return np.unique(hashed(list(points + 0.0), points.shape[1]), return_index=True, return_inverse=True)[1:]


def drawn(columns: Sequence[Array], size: int, most: int, seed: int = 0) -> Array:
    """About `size` rows and at `most` so many, in an order that their values decide."""
    rows = np.arange(len(columns[0]))[as_cases(columns).sample(size)]
    order = np.argsort(hashed([column[rows] for column in columns], len(rows), seed))
    return np.asarray(rows[order[evenly(len(rows), most)]])


def as_cases(columns: Sequence[Array] | Array) -> Cases:
    """Good for sampling only."""
    return Cases(list(columns), (), columns[0], 0)


def evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(most, count)).astype(np.int64)
