"""How an attribute becomes dimensions of a Space."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dbmine.errors import DataError
from dbmine.kernels.job import Array, Job
from dbmine.kernels.space.metric import JACCARD
from dbmine.learners.lesson import Lesson
from dbmine.learners.spread import Spread
from dbmine.models.attributes import Attribute

CODES, INDICATORS, RARITIES = range(3)  # what a category becomes
BEND_SAMPLE = 5000, 10_000  # about so many rows, and at most so many
UNBENT = 0.0, 0.0

Bend = tuple[float, float]  # with its origin first

_POWERS = {"manhattan": 1.0, "supremum": np.inf, "gower": 1.0, "matching": 1.0, "jaccard": JACCARD}
_SKEWED = 2.0
_INDICATORS = 30  # of an attribute, for its commonest categories
_BENDING = ("number", "duration")


@dataclass(frozen=True)
class Layout:
    distance: str = "euclidean"
    scaling: str = "zscore"  # or minmax, none, or zscore less heavy skew (tamed) or less gross values (trimmed)
    power: float = 2.0  # of the Minkowski distance
    categories: int = CODES
    mismatch: float = 1.0  # the distance between two categories
    marks_rare: bool = False  # a category that under one row in twenty has lies further out, the rarer it is
    is_series: bool = False  # the attributes are the periods of one, which is scaled as a whole

    @property
    def exponent(self) -> float:
        return _POWERS.get(self.distance, self.power if self.distance == "minkowski" else 2.0)


class Dimension(NamedTuple):
    attribute: int
    origin: float = 0.0
    bend: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    cap: float = np.inf
    table: Array | None = None


def counts_of(codes: Array, levels: int) -> Array:
    """Of a missing value, and then of each category."""
    return np.bincount(codes + 1, minlength=levels + 1)


def _rarities(counts: Array) -> Array:
    """For a missing value and then each category, the z-score that is as seldom reached as one that rare or rarer."""
    ordered = np.sort(counts)
    tails = np.maximum(ordered.cumsum()[ordered.searchsorted(counts, "right") - 1], 0.25) / max(counts.sum(), 1)
    return np.array([-NormalDist().inv_cdf(tail / 2) + 0 for tail in tails.tolist()])


def of_category(attribute: int, counts: Array, layout: Layout, lesson: Lesson) -> list[Dimension]:
    places = np.arange(-1.0, len(counts) - 1)
    if layout.categories == RARITIES:
        return [Dimension(attribute, table=_rarities(counts))]
    if layout.distance == "jaccard" and lesson.attributes[attribute].kind == "flag":
        return [Dimension(attribute, table=(places == 1) * 1.0)]
    if layout.categories == CODES and layout.distance not in ("jaccard", "cosine", "mahalanobis"):
        rare = [Dimension(attribute, table=3 * np.maximum(_rarities(counts) - 2, 0))] if layout.marks_rare else []
        return [Dimension(attribute, cap=layout.mismatch, table=places * layout.mismatch), *rare]
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _INDICATORS)]
    height = 1.0 if layout.distance == "jaccard" else layout.mismatch / 2 ** (1 / layout.exponent)
    return [Dimension(attribute, table=(places == code - 1) * height) for code in np.sort(commonest)]


def known_of(column: Array, attribute: Attribute, bend: Bend) -> Array:
    known = column[~np.isnan(column)] if attribute.has_missing else column
    return np.arcsinh((known - bend[0]) / bend[1]) if bend[1] else known


def of_column(attribute: int, column: Array, bend: Bend, layout: Layout, lesson: Lesson) -> Dimension:
    own = lesson.attributes[attribute]
    known = known_of(column, own, bend)
    if not len(known):
        return Dimension(attribute)
    if layout.distance == "jaccard":
        if not np.isin(known, (0, 1)).all():
            raise DataError(f"The Jaccard distance is for flags and categories, and {own.name} is a number.")
        return Dimension(attribute)
    if layout.distance == "matching":
        values, counts = np.unique(known, return_counts=True)
        gap = 2.0 ** np.floor(np.log2(np.diff(values).min() / 2)) if len(values) > 1 else 1e-9
        return Dimension(attribute, scale=gap, fill=values[counts.argmax()] / gap, cap=1.0)
    return of_number(attribute, Spread.of(_trimmed(known) if layout.scaling == "trimmed" else known), bend, layout)


def of_number(attribute: int, spread: Spread, bend: Bend, layout: Layout) -> Dimension:
    if not spread.weight:
        return Dimension(attribute)
    mean, deviation = spread.mean, spread.deviation
    if deviation:  # the last digits of a sum depend on the order of the rows
        mean, deviation = round(float(mean), 10 - int(np.log10(deviation))), float(f"{deviation:.11g}")
    centre, scale = (0.0, 1.0) if layout.scaling == "none" else (mean, deviation)
    if layout.scaling == "minmax":
        centre, scale = spread.low, spread.high - spread.low
    centre = 0.0 if layout.distance == "cosine" else centre  # directions are from the data's own zero
    return Dimension(attribute, *bend, centre, scale or 1.0, (mean - centre) / (scale or 1.0))


def _trimmed(values: Array) -> Array:
    """Without those so far out that they would make all others look alike. Among few, that is further."""
    outer = len(values) // 100 + 1
    if len(values) < 4:
        return values
    low, high = np.sort(values)[[outer, -1 - outer]]
    reach = (high - low) * (10 + 300 / len(values))
    return values[(values >= low - reach) & (values <= high + reach)] if reach > 0 else values


def may_bend(layout: Layout, attributes: Sequence[Attribute]) -> bool:
    is_scaled = layout.distance not in ("jaccard", "matching")
    return layout.scaling == "tamed" and is_scaled and any(each.kind in _BENDING for each in attributes)


def bends_of(attributes: Sequence[Attribute], sample: Sequence[Array], _: Job) -> list[Bend]:
    return [
        _bend(column[~np.isnan(column)]) if attribute.kind in _BENDING else UNBENT
        for attribute, column in zip(attributes, sample, strict=True)
    ]


def _bend(values: Array) -> Bend:
    """The origin and the bend that leave heavily skewed values the least skew."""

    def skew(own: Array) -> float:
        own = (own - own.mean()) / (np.ptp(own) or 1)
        return float((own * own * own).mean() / ((own * own).mean() or 1) ** 1.5)

    values = np.sort(values)
    if np.count_nonzero(np.diff(values)) < 10 or abs(lean := skew(values)) < _SKEWED:
        return UNBENT
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98], method="lower")
    end = low if lean > 0 else high
    origin = 0.0 if abs(end) <= abs(middle - end) else float(end)
    gaps = np.abs(values - origin)
    bends = np.median(gaps[gaps > 0]) * 2.0 ** np.arange(-3, 6)
    return origin, float(min(bends, key=lambda bend: round(abs(skew(np.arcsinh((values - origin) / bend))), 9)))


def with_vectors(dimensions: list[Dimension], layout: Layout, lesson: Lesson) -> list[Dimension]:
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
