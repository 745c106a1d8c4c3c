"""Fitting a Space to rows, and rows as points in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dbmine.errors import DataError
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, hashed
from dbmine.kernels.shapes import FLAT
from dbmine.kernels.shapes.pairs import band_of
from dbmine.kernels.space.metric import JACCARD, Metric
from dbmine.learners.encoding import standard_of
from dbmine.learners.lesson import Lesson
from dbmine.models.forms.space import SHAPE, Space

CODES, INDICATORS, RARITIES = range(3)  # what a category becomes

_POWERS = {"manhattan": 1.0, "supremum": np.inf, "gower": 1.0, "matching": 1.0, "jaccard": JACCARD}
_SKEWED = 2.0
_SAMPLE = 5000
_INDICATORS = 30  # of an attribute, for its commonest categories
_GRAIN = 50_000


@dataclass(frozen=True)
class Layout:
    distance: str = "euclidean"
    scaling: str = "zscore"  # or minmax, none, or zscore less heavy skew (tamed) or less gross values (trimmed)
    power: float = 2.0  # of the Minkowski distance
    categories: int = CODES
    mismatch: float = 1.0  # the distance between two categories
    marks_rare: bool = False  # a category that under one row in twenty has lies further out, the rarer it is
    is_series: bool = False  # the attributes are the periods of one, which is scaled as a whole


class _Dimension(NamedTuple):
    attribute: int
    origin: float = 0.0
    bend: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    cap: float = np.inf
    table: Array | None = None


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
    power = _POWERS.get(layout.distance, layout.power if layout.distance == "minkowski" else 2.0)
    sample = cases.sample(_SAMPLE) if layout.scaling == "tamed" else slice(None)

    def fit(attribute: int) -> list[_Dimension]:
        if cases.levels[attribute]:
            return _of_category(attribute, cases, layout, power, lesson)
        return [_of_number(attribute, cases.columns[attribute], sample, layout, lesson)]

    fitted = lesson.job.map(fit, range(len(cases.columns)), is_small=len(cases) < _GRAIN)
    dimensions = _with_vectors([each for own in fitted for each in own], layout, lesson)
    if tamed := [lesson.attributes[each.attribute].name for each in dimensions if each.bend]:
        lesson.notices.append(f"Heavily skewed, and so taken on a logarithmic scale: {', '.join(tamed)}.")
    attributes, origins, bends, centres, scales, fills, caps = map(np.array, list(zip(*dimensions, strict=True))[:-1])
    tables = [np.empty(0) if each.table is None else each.table for each in dimensions]
    sizes = np.array(list(map(len, tables)))
    is_cosine, starts = layout.distance == "cosine", np.where(sizes > 0, sizes.cumsum() - sizes, -1)
    factor = 0.5 if is_cosine else 1 / len(cases.columns) if layout.distance in ("gower", "matching") else 1.0
    root = 1 / power if 1 < power < np.inf and not is_cosine else 1.0
    arrays = attributes, origins, bends, centres, scales, fills, starts, caps, np.concatenate(tables)
    whitening = np.empty((0, 0))
    if layout.distance == "mahalanobis":
        whitening = whitening_of(
            points_of(Space(*arrays, whitening, 0, power, factor, root), cases.columns, lesson.job)
        )
    return Space(*arrays, whitening, int(is_cosine), power, factor, root)


def whitening_of(points: Array) -> Array:
    """A matrix after which the points' covariance is the identity. A way in which they never vary counts for much."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points, bias=True)))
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
    return np.ascontiguousarray(points[:, firsts]), places


def firsts_of(points: Array) -> tuple[Array, Array]:
    """Like `different`, with a row for each point."""
    return np.unique(hashed(list(points + 0.0), points.shape[1]), return_index=True, return_inverse=True)[1:]


def rarities(codes: Array, levels: int) -> Array:
    """For a missing value and then each category, the z-score that is as seldom reached as one that rare or rarer."""
    counts = np.bincount(codes + 1, minlength=levels + 1)
    ordered = np.sort(counts)
    tails = np.maximum(ordered.cumsum()[ordered.searchsorted(counts, "right") - 1], 0.25) / max(len(codes), 1)
    return np.array([-NormalDist().inv_cdf(tail / 2) + 0 for tail in tails.tolist()])


def _of_category(attribute: int, cases: Cases, layout: Layout, power: float, lesson: Lesson) -> list[_Dimension]:
    codes, levels = cases.columns[attribute], cases.levels[attribute]
    places = np.arange(-1.0, levels)
    if layout.categories == RARITIES:
        return [_Dimension(attribute, table=rarities(codes, levels))]
    if layout.distance == "jaccard" and lesson.attributes[attribute].kind == "flag":
        return [_Dimension(attribute, table=(places == 1) * 1.0)]
    if layout.categories == CODES and layout.distance not in ("jaccard", "cosine", "mahalanobis"):
        rare = (
            [_Dimension(attribute, table=3 * np.maximum(rarities(codes, levels) - 2, 0))] if layout.marks_rare else []
        )
        return [_Dimension(attribute, cap=layout.mismatch, table=places * layout.mismatch), *rare]
    counts = np.bincount(codes + 1, minlength=levels + 1)
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _INDICATORS)]
    height = 1.0 if layout.distance == "jaccard" else layout.mismatch / 2 ** (1 / power)
    return [_Dimension(attribute, table=(places == code - 1) * height) for code in np.sort(commonest)]


def _of_number(attribute: int, column: Array, sample: Array | slice, layout: Layout, lesson: Lesson) -> _Dimension:
    own, origin, bend = lesson.attributes[attribute], 0.0, 0.0
    known = column[~np.isnan(column)] if own.has_missing else column
    if not len(known):
        return _Dimension(attribute)
    if layout.distance == "jaccard":
        if not np.isin(known, (0, 1)).all():
            raise DataError(f"The Jaccard distance is for flags and categories, and {own.name} is a number.")
        return _Dimension(attribute)
    if layout.distance == "matching":
        values, counts = np.unique(known, return_counts=True)
        gap = 2.0 ** np.floor(np.log2(np.diff(values).min() / 2)) if len(values) > 1 else 1e-9
        return _Dimension(attribute, scale=gap, fill=values[counts.argmax()] / gap, cap=1.0)
    if layout.scaling == "tamed" and own.kind in ("number", "duration"):
        origin, bend = _bend(column[sample][~np.isnan(column[sample])])
        known = np.arcsinh((known - origin) / bend) if bend else known
    if layout.scaling == "trimmed":
        known = _trimmed(known)
    mean, deviation = standard_of(known, None)[0] or (known[0], 0.0)
    if deviation:  # the last digits of a sum depend on the order of the rows
        mean, deviation = round(float(mean), 10 - int(np.log10(deviation))), float(f"{deviation:.11g}")
    centre, scale = (0.0, 1.0) if layout.scaling == "none" else (mean, deviation)
    if layout.scaling == "minmax":
        centre, scale = known.min(), np.ptp(known)
    centre = 0.0 if layout.distance == "cosine" else centre  # directions are from the data's own zero
    return _Dimension(attribute, origin, bend, centre, scale or 1.0, (mean - centre) / (scale or 1.0))


def _trimmed(values: Array) -> Array:
    """Without those so far out that they would make all others look alike. Among few, that is further."""
    outer = len(values) // 100 + 1
    if len(values) < 4:
        return values
    low, high = np.sort(values)[[outer, -1 - outer]]
    reach = (high - low) * (10 + 300 / len(values))
    return values[(values >= low - reach) & (values <= high + reach)] if reach > 0 else values


def _bend(values: Array) -> tuple[float, float]:
    """The origin and the bend that leave heavily skewed values the least skew; and for others, zeros."""

    def skew(own: Array) -> float:
        own = (own - own.mean()) / (np.ptp(own) or 1)
        return float((own * own * own).mean() / ((own * own).mean() or 1) ** 1.5)

    values = np.sort(values)
    if np.count_nonzero(np.diff(values)) < 10 or abs(lean := skew(values)) < _SKEWED:
        return 0.0, 0.0
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98], method="lower")
    end = low if lean > 0 else high
    origin = 0.0 if abs(end) <= abs(middle - end) else float(end)
    gaps = np.abs(values - origin)
    bends = np.median(gaps[gaps > 0]) * 2.0 ** np.arange(-3, 6)
    return origin, float(min(bends, key=lambda bend: round(abs(skew(np.arcsinh((values - origin) / bend))), 9)))


def _with_vectors(dimensions: list[_Dimension], layout: Layout, lesson: Lesson) -> list[_Dimension]:
    """The elements of a vector share one scale, so that its directions stay as they are."""
    vectors: dict[str, list[int]] = {}
    for at, each in enumerate(dimensions):
        if (own := lesson.attributes[each.attribute]).kind == "element" and layout.distance != "matching":
            vectors.setdefault(own.column, []).append(at)
    for places in vectors.values():
        scale = float(np.sqrt(np.mean([dimensions[at].scale ** 2 for at in places])))
        for at, each in ((at, dimensions[at]) for at in places):
            dimensions[at] = each._replace(scale=scale, fill=each.fill * each.scale / scale)
    return dimensions
