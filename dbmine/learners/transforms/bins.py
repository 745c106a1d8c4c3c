"""Bins for each number: their edges and labels, and as a matrix their means, least values and greatest."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dbmine.kernels.attributes.bins import Bins, equal_depth, labelled
from dbmine.kernels.attributes.scales import outwards, scale_of
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.lesson import Lesson
from dbmine.learners.transforms.fits import Classes, Fit
from dbmine.models.attributes import Attribute

_CELLS = 1000  # that clustering chooses its edges among
_TIME_UNITS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1000)  # in microseconds


def fit_bins(cases: Cases, method: str, classes: Classes, lesson: Lesson) -> list[Fit]:
    wanted, fits, fewer = lesson.setting("bins", 4), [], []
    for column, attribute in zip(cases.columns, lesson.attributes, strict=True):
        values, counts = np.unique(column[~np.isnan(column)] + 0.0, return_counts=True)
        if not len(values):
            fits.append(Fit())
            continue
        if attribute.kind != "number":
            values = values.astype(np.int64)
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
        fewer += [attribute.name] * (len(bins.labels) < wanted and method != "entropy")
        ends = np.array([0, *values.searchsorted(bins.edges), len(values)])
        places = np.repeat(np.arange(len(ends) - 1), np.diff(ends))
        sizes, sums = (np.bincount(places, each, len(ends) - 1) for each in (counts, counts * values.astype(float)))
        bounds = values[np.minimum(ends[:-1], len(values) - 1)], values[np.maximum(ends[1:] - 1, 0)]
        matrix = np.where(sizes > 0, [np.clip(sums / np.maximum(sizes, 1), *bounds), *bounds], np.nan)
        fits.append(Fit(np.array(bins.edges, float), bins.labels, matrix))
    if fewer:
        lesson.notices.append(f"Fewer than {wanted} bins, as equal values are never parted, for: {', '.join(fewer)}.")
    return fits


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
    """The k-means of one dimension, by dynamic programming (Wang and Song 2011). It is exact up to 1,000 values."""
    firsts = np.arange(len(values))
    if len(values) > _CELLS:  # the widest gaps, and even steps between them
        widest = 1 + np.argsort(-np.diff(values), kind="stable")[: _CELLS // 4]
        firsts = np.union1d(widest, np.linspace(0, len(values) - 1, 3 * _CELLS // 4).astype(int))
    centred = (values - values[len(values) // 2]) / float(values[-1] - values[0] or 1)
    sizes, sums = (np.append(0, np.add.reduceat(each, firsts).cumsum()) for each in (counts, counts * centred))
    with np.errstate(all="ignore"):  # [begin, end]: what a bin of those cells explains
        gains = np.where(sizes > sizes[:, None], (sums - sums[:, None]) ** 2 / (sizes - sizes[:, None]), -np.inf)
    best, choices = gains[0], []
    for _ in range(min(bins, len(firsts)) - 1):
        choices.append((best[:, None] + gains).argmax(axis=0))
        best = (best[:, None] + gains).max(axis=0)
    end, edges = len(firsts), []
    for choice in reversed(choices):
        end = choice[end]
        edges.append(attribute.between(float(values[firsts[end] - 1]), float(values[firsts[end]])))
    return edges[::-1]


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
