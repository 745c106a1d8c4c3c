"""Dynamic time warping (Sakoe and Chiba 1978) of one series with LANES others at once, on squared differences.

A row of the table of costs is [column, lane], flat. A cell needs the one LANES places before it, so the compiler can
fill a row with vector instructions. Columns in which every lane is past its limit are dropped from both ends of a row,
and a row with none left ends the work (Herrmann and Webb 2021). Column c of a row is about element c - 1.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.shapes.lanes import LANES

NO_BAND = 2**31 - 1


class Batch(NamedTuple):
    values: Array  # [element, lane], flat; infinite after a series' end
    lengths: Array  # [lane]; 0 for an empty one
    limits: Array  # [lane]: a reach beyond it may come out as infinite
    reaches: Array  # [lane]: the squares of the distances
    live: Array  # [lane]: the limits of the lanes that are being measured, and -1 for the others
    above: Array  # two rows
    below: Array


@inner
def new_batch(longest: int) -> Batch:
    cells = (longest + 2) * LANES
    limits, reaches, live = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    return Batch(np.empty(cells), np.empty(LANES, np.int64), limits, reaches, live, np.empty(cells), np.empty(cells))


@step
def warp(query: Array, size: int, batch: Batch, band: int, stop: Array) -> None:
    """A band is widened by the difference of two lengths, so under one each length has a pass of its own."""
    done = 0
    while True:
        width = 0
        for length in batch.lengths:
            if length > done and (not width or (length > width if band == NO_BAND else length < width)):
                width = length
        if not width:
            return
        for lane in range(LANES):
            batch.live[lane] = batch.limits[lane] if done < batch.lengths[lane] <= width else -1.0
        _pass(query, size, batch, width, band, stop)
        done = width


@step
def _pass(query: Array, size: int, batch: Batch, width: int, band: int, stop: Array) -> None:
    above, below, values, live = batch.above, batch.below, batch.values, batch.live
    behind, ahead = band + max(size - width, 0), band + max(width - size, 0)
    first, last = 0, 0  # the columns of the row above that a path can go on from
    fill(above, 0, 1, 0.0)
    for row in range(1, size + 1):
        own, end = query[row - 1], min(row + ahead, width)
        fill(above, last + 1, last + 2, np.inf)
        first, last = max(first, row - behind, 1), min(last + 1, end)
        fill(below, first - 1, first, np.inf)
        _advance(own, values, above, below, first, last)
        while last < end and _is_live(below, last, live):
            last += 1
            fill(above, last - 1, last + 1, np.inf)
            _advance(own, values, above, below, last, last)
        while last >= first and not _is_live(below, last, live):
            last -= 1
        while first < last and not _is_live(below, first, live):
            first += 1
        if last < first or stop[0]:
            last = 0
            break
        above, below = below, above
    for lane in range(LANES):
        if live[lane] >= 0:
            length = batch.lengths[lane]
            batch.reaches[lane] = above[length * LANES + lane] if first <= length <= last else np.inf


@step
def _advance(own: float, values: Array, above: Array, below: Array, first: int, last: int) -> None:
    lanes = unsigned(LANES)
    for at in range(unsigned((first - 1) * LANES), unsigned(last * LANES)):
        gap, corner, upper, left = values[at] - own, above[at], above[at + lanes], below[at]
        least = corner if corner < upper else upper
        below[at + lanes] = gap * gap + (left if left < least else least)


@step
def _is_live(row: Array, column: int, limits: Array) -> bool:
    begin, count = unsigned(column * LANES), 0
    for lane in range(unsigned(len(limits))):
        count += row[begin + lane] <= limits[lane]
    return count > 0


@step
def fill(row: Array, first: int, end: int, value: float) -> None:
    for at in range(unsigned(first * LANES), unsigned(end * LANES)):
        row[at] = value


@step
def envelope(query: Array, size: int, reach: int, lows: Array, highs: Array) -> None:
    """The least and the most of the query within `reach` of each place. Past its end, its last value stands in."""
    low, high, seen = np.inf, -np.inf, 0
    for at in range(len(lows)):
        begin = min(max(at - reach, 0), size - 1)
        if begin and not low < query[begin - 1] < high:  # an extreme has left
            low, high, seen = np.inf, -np.inf, begin
        while seen < min(at + reach + 1, size):
            low, high, seen = min(low, query[seen]), max(high, query[seen]), seen + 1
        lows[at], highs[at] = low, high
