"""Bins for each number: their edges and labels, and as a matrix their means, least values and greatest."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dbmine.kernels.attributes.bins import Bins, equal_depth, labelled
from dbmine.kernels.attributes.fitting import GRAIN
from dbmine.kernels.attributes.scales import outwards, scale_of
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.lesson import Lesson
from dbmine.learners.transforms.fits import Classes, Fit
from dbmine.models.attributes import Attribute

_CELLS = 1000  # that clustering chooses its edges among
_ENDS = 64  # of bins, that it weighs at once
_ROUNDS = 1000  # at most, in which it refines them
_TIME_UNITS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1000)  # in microseconds


def fit_bins(cases: Cases, method: str, classes: Classes, lesson: Lesson) -> list[Fit]:
    wanted = lesson.setting("bins", 4)

    def of(at: int) -> Fit:
        column, attribute = cases.columns[at], lesson.attributes[at]
        values, counts = np.unique(column[~np.isnan(column)] if attribute.has_missing else column, return_counts=True)
        if not len(values):
            return Fit()
        values = np.add(values, 0.0, out=values) if attribute.kind == "number" else values.astype(np.int64)
        if method == "equal_depth":
            bins = equal_depth(values, counts, wanted, scale_of(attribute.kind))
        elif method == "equal_width":
            bins = _equal_width(values, wanted, attribute)
        else:
            edges = (
                _by_clustering(values, counts, wanted, attribute)
                if method == "clustering"
                else _by_entropy(column, classes, attribute, lesson)
            )
            bins = labelled(values, [type(values[0].item())(edge) for edge in edges], scale_of(attribute.kind))
        spans = pairwise([0, *values.searchsorted(bins.edges), len(values)])
        matrix = np.transpose([_summary(values[begin:end], counts[begin:end]) for begin, end in spans])
        return Fit(np.array(bins.edges, float), bins.labels, matrix)

    fits = lesson.job.map(of, range(len(cases.columns)), is_small=len(cases) < GRAIN)
    fewer = [each.name for each, fit in zip(lesson.attributes, fits, strict=True) if 0 < len(fit.texts) < wanted]
    if fewer and method != "entropy":
        lesson.notices.append(f"Fewer than {wanted} bins, as equal values are never parted, for: {', '.join(fewer)}.")
    return fits


def _summary(values: Array, counts: Array) -> tuple[float, float, float]:
    if not len(values):
        return math.nan, math.nan, math.nan
    mean = np.einsum("i,i", values, counts, dtype=float) / counts.sum()
    return min(max(mean, values[0]), values[-1]), values[0], values[-1]


def _equal_width(values: Array, bins: int, attribute: Attribute) -> Bins:
    """Edges are rounded to read well, but never so far that a value changes its bin."""
    least, most, scale = values[0].item(), values[-1].item(), scale_of(attribute.kind)
    if least == most:
        return Bins([], [scale.edge_text(least)])
    step, edges = (most - least) / bins, []
    if attribute.kind == "number":
        # The finest loses only the last digits of the arithmetic, so that 0.3 is on the edge 0.3.
        finest = max(12 - int(math.log10(most - least)), 0)
        coarsest = 3 - math.floor(math.log10(most - least) - math.log10(bins))
        digits = range(max(coarsest, 0) if step < 1e12 else coarsest, finest + 1)
        exact = [round(least + (most - least) * part / bins, finest) for part in range(1, bins)]
        choices = [[round(edge, each) for each in digits] for edge in exact]
        least, most = outwards(least, most, -digits.start)
    else:
        units = [unit for unit in _TIME_UNITS if 100 * unit <= step or not (values % unit).any()]
        exact = [least - (least - most) * part // bins for part in range(1, bins)]
        choices = [[-(-edge // unit) * unit for unit in units] for edge in exact]
    for edge, rounder in zip(exact, choices, strict=True):
        edges.append(next((each for each in rounder if values.searchsorted(each) == values.searchsorted(edge)), edge))
    edges = sorted(set(edges))
    texts = list(map(scale.edge_text, [least, *edges, most]))
    labels = [f"[{low}, {high})" for low, high in pairwise(texts)]
    return Bins(edges, [*labels[:-1], labels[-1][:-1] + "]"])


def _by_clustering(values: Array, counts: Array, bins: int, attribute: Attribute) -> list[float]:
    """The k-means of one dimension, exact up to 1,000 values. More are cut in cells, and the cuts refined."""
    firsts = np.arange(len(values))
    if len(values) > _CELLS:  # the widest gaps, and even steps between them
        gaps = np.diff(values)
        wide = np.flatnonzero(gaps >= np.partition(gaps, -_CELLS // 4)[-_CELLS // 4])
        widest = 1 + wide[np.argsort(-gaps[wide], kind="stable")[: _CELLS // 4]]
        firsts = np.union1d(widest, np.linspace(0, len(values) - 1, 3 * _CELLS // 4).astype(int))
    centred = (values - values[len(values) // 2]) / float(values[-1] - values[0] or 1)
    sizes, sums = (np.append(0.0, each.cumsum()) for each in (counts, counts * centred))
    places = np.append(firsts, len(values))
    bounds = places[_best_bounds(sizes[places], sums[places], min(bins, len(firsts)))]
    for _ in range(_ROUNDS if len(values) > _CELLS else 0):  # Lloyd's
        means = np.diff(sums[bounds]) / np.diff(sizes[bounds])
        moved = np.r_[0, centred.searchsorted((means[:-1] + means[1:]) / 2), len(values)]
        if (moved == bounds).all() or np.diff(moved).min() <= 0:
            break
        bounds = moved
    return [attribute.between(float(values[first - 1]), float(values[first])) for first in bounds[1:-1]]


def _best_bounds(sizes: Array, sums: Array, bins: int) -> list[int]:
    """By dynamic programming (Wang and Song 2011), from the rows and their sum before each cell and after the last."""
    # [bins less one, end]: the most that they explain of the cells before the end, and where the last of them begins
    best = np.full((bins, len(sizes)), -np.inf)
    begins = np.zeros(best.shape, int)
    for first in range(0, len(sizes), _ENDS):
        ends, before = slice(first, first + _ENDS), slice(first + _ENDS)
        rows = sizes[ends, None] - sizes[before]
        gains = np.where(rows > 0, (sums[ends, None] - sums[before]) ** 2 / np.maximum(rows, 1), -np.inf)
        best[0, ends] = gains[:, 0]
        for more in range(1, len(best)):
            totals = gains + best[more - 1, before]
            begins[more, ends], best[more, ends] = totals.argmax(axis=1), totals.max(axis=1)
    bounds = [len(sizes) - 1]
    for own in begins[::-1]:
        bounds.append(own[bounds[-1]])
    return bounds[::-1]


def _by_entropy(column: Array, classes: Classes, attribute: Attribute, lesson: Lesson) -> list[float]:
    from dbmine.learners.prediction.intervals import itemized

    assert classes.codes is not None
    rows = np.flatnonzero(classes.codes >= 0)
    if len(classes.labels) < 2 or not len(rows):
        return []
    cases = Cases([column[rows]], [0], classes.codes[rows], len(classes.labels))
    edges: list[float] = (
        itemized(cases, replace(lesson, attributes=[attribute], settings={}), 4096).items.lows[1:].tolist()
    )
    return edges
