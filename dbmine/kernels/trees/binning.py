"""Attributes as small whole numbers, so that a split is found from a histogram and nothing is sorted again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.tallies import Tally, tally_of

SAMPLE_PER_BIN = 128  # rows from which a large table's edges come
_CELLS_PER_EDGE = 16
_GRAIN = 20_000  # rows that are worth a thread


class Bins(NamedTuple):
    """Bin 0 of each attribute is for missing values. Attribute a has the places offsets[a]:offsets[a + 1]."""

    offsets: Array
    is_category: Array
    lows: Array  # [place]: the least value in a bin of numbers
    highs: Array
    codes: Array  # [attribute, row]


def binned(cases: Cases, max_bins: int, job: Job) -> Bins:
    """A number with no more than `max_bins` values has a bin for each."""
    sample = cases.sample(SAMPLE_PER_BIN * max_bins)

    def edges_of(attribute: int) -> Array:
        if cases.levels[attribute]:
            return np.empty(0)
        values = cases.columns[attribute][sample]
        return bin_edges(tally_of(values), max_bins, len(values) < len(cases))

    return binned_at(job.map(edges_of, range(len(cases.columns)), is_small=len(cases) < _GRAIN), cases, job)


def binned_at(edges: Sequence[Array], cases: Cases, job: Job) -> Bins:
    sizes = [1 + (levels or len(own) + 1) for levels, own in zip(cases.levels, edges, strict=True)]
    offsets = np.cumsum([0, *sizes])
    codes = np.empty((len(sizes), len(cases)), np.uint8 if max(sizes, default=0) <= 256 else np.uint16)
    lows, highs = np.full(offsets[-1], np.inf), np.full(offsets[-1], -np.inf)

    def assign(attribute: int) -> None:
        values, own = cases.columns[attribute], slice(*offsets[attribute : attribute + 2])
        if cases.levels[attribute]:
            np.add(values, 1, out=codes[attribute], casting="unsafe")
            return
        values.flags.writeable = False  # as Arrow's buffers are, so that one compilation serves
        _assign(values, np.append(edges[attribute], np.inf), codes[attribute], lows[own], highs[own])

    job.map(assign, range(len(cases.columns)), is_small=len(cases) < _GRAIN)
    return Bins(offsets, np.array(cases.levels, bool), lows, highs, codes)


def without_rows(bins: Bins) -> Bins:
    return bins._replace(codes=bins.codes[:, :0].copy())


def spanning(first: Bins, second: Bins) -> Bins:
    """The same bins as two parts of the rows fill them."""
    return first._replace(lows=np.minimum(first.lows, second.lows), highs=np.maximum(first.highs, second.highs))


def by_row(codes: Array, job: Job) -> Array:
    rows = np.empty(codes.shape[::-1], codes.dtype)

    def transpose(span: tuple[int, int]) -> None:
        rows[slice(*span)] = codes[:, slice(*span)].T

    job.map(transpose, spans(len(rows), len(rows) // _GRAIN + 1))
    return rows


def bin_edges(tally: Tally, max_bins: int, is_sample: bool) -> Array:
    """Where each bin but the first begins. They are of equal depth, with a common value as one bin's worth."""
    distinct, counts = tally.values, tally.counts
    if not len(distinct):
        return distinct
    max_bins -= 2 * is_sample
    if len(distinct) > max_bins:
        depth = counts.sum() / max_bins
        for _ in range(8):
            depth = np.minimum(counts, depth).sum() / max_bins
        capped = np.minimum(counts, depth)
        places = ((capped.cumsum() - capped / 2) * (max_bins / capped.sum())).astype(int)
        opens = np.diff(places, prepend=-1) > 0
    else:
        opens = np.ones(len(distinct), bool)
    # What lies beyond a sample's range gets bins of its own, so that a rare flag is not lost.
    return np.append(distinct[opens], np.nextafter(distinct[-1], np.inf)) if is_sample else distinct[opens][1:]


@kernel
def _assign(values: Array, edges: Array, codes: Array, lows: Array, highs: Array) -> None:
    """`edges` ends in infinity. An even grid over them leaves a value one edge to compare with, or seldom a few."""
    last = len(edges) - 1
    cells = _CELLS_PER_EDGE * len(edges)
    origin, reach = edges[last // 50], edges[max(last - 1 - last // 50, 0)] - edges[last // 50]
    origin, scale = (origin, cells / reach) if 1e-300 < reach < 1e300 else (0.0, 1.0)
    before = np.zeros(cells + 2, np.uint32)  # the edges in earlier cells
    for edge in range(last):
        before[_cell(edges[edge], origin, scale, cells) + unsigned(1)] += 1
    for cell in range(cells + 1):
        before[cell + 1] += before[cell]
    for row in range(len(values)):
        value = values[row]
        if value != value:
            codes[row] = 0
            continue
        cell = _cell(value, origin, scale, cells)
        below = signed(before[cell]) + (edges[before[cell]] <= value)
        if edges[unsigned(below)] <= value:
            most = signed(before[cell + unsigned(1)])
            while below < most:
                middle = (below + most) >> 1
                below, most = (middle + 1, most) if edges[middle] <= value else (below, middle)
        codes[row] = code = unsigned(below + 1)
        if value < lows[code]:
            lows[code] = value
        if value > highs[code]:
            highs[code] = value


@step
def _cell(value: float, origin: float, scale: float, cells: int) -> int:
    return unsigned(signed(min(max((value - origin) * scale, 0.0), cells)))


def class_counts(bins: Bins, cases: Cases, job: Job) -> Array:
    """[place, class]: how many cases there are."""
    counts, weights = np.zeros((bins.offsets[-1], cases.classes)), np.empty(0) if cases.counts is None else cases.counts

    def count(attribute: int) -> None:
        _count(bins.codes[attribute], cases.target, weights, counts[bins.offsets[attribute] :])

    job.map(count, range(len(bins.codes)), is_small=len(cases) < _GRAIN)
    return counts


@kernel
def _count(codes: Array, classes: Array, weights: Array, counts: Array) -> None:
    for row in range(len(codes)):
        counts[codes[row], unsigned(classes[row])] += weights[row] if len(weights) else 1.0
