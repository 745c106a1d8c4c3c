"""The nearest series to some queries, exactly. These kernels compare squares of distances, and call them reaches.

Under warping, the candidates that are nearest without it go first and set a limit. Of the others, those whose lower
bound is within the limit are gathered into batches.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, signed, step
from dbmine.kernels.job import Array
from dbmine.kernels.shapes.lanes import LANES, Shapes, beyond, copy_slot
from dbmine.kernels.shapes.warping import Batch, envelope, fill, new_batch, warp

ALL, OTHERS, LATER = range(3)  # the candidates of a query; the last is for shapes that are their own candidates
SLACK = 1 + 1e-12  # on a limit, so that what ties with it after rounding is kept
UNLIMITED = 1e308


class Found(NamedTuple):
    reaches: Array  # [query, owner]: the least so far, or infinite
    slots: Array  # [query, owner]: which has it
    best: Array  # a heap of the least reaches, with the greatest on top as the limit; empty if all are wanted
    limits: Array  # [query]: as it was in the end


class _Query(NamedTuple):
    values: Array
    size: int
    row: int  # of Found
    lowest: int  # the owner in Found's first column
    barred: int  # the number of a series that is no candidate, or -1
    after: int  # only later slots are candidates
    band: int
    within: float


@kernel
def search_part(
    queries: Shapes,
    begin: int,
    end: int,
    shapes: Shapes,
    first: int,
    last: int,
    band: int,
    among: int,
    within: float,
    is_each: bool,
    found: Found,
    stop: Array,
) -> None:
    """The queries from `begin` to `end` against the blocks from `first` to `last`. With `is_each`, each has a heap."""
    shortest, longest = 2**31, 0
    for slot in range(first * LANES, last * LANES):
        if shapes.lengths[slot]:
            shortest, longest = min(shortest, shapes.lengths[slot]), max(longest, shapes.lengths[slot])
    values, lows, highs = np.empty(queries.lengths[end - 1]), np.empty(longest), np.empty(longest)
    bounds, batch, slots = np.zeros((last - first) * LANES), new_batch(longest), np.empty(LANES, np.int64)
    best, can_prune = found.best, len(found.best) > 0 or within < UNLIMITED or shapes.stride == 1
    for asked in range(begin, end):
        row, size = asked - begin, queries.lengths[asked]
        for rank in range(len(best) * (is_each or not row)):
            best[rank] = within
        copy_slot(queries, asked, values, signed(0), signed(1))
        barred, after = queries.numbers[asked] if among == OTHERS else -1, asked if among == LATER else -1
        query = _Query(values, size, row, shapes.owners[first * LANES], barred, after, band, within)
        start, is_unwarped = min(max(first, (after + 1) // LANES), last), not band and shortest == longest == size
        for stage in range(0 if can_prune and not is_unwarped else 1, 2):
            if can_prune or is_unwarped:
                envelope(values, size, stage * (band + max(longest - size, size - shortest)), lows, highs)
                beyond(shapes, start, last, lows, highs, bounds)
            _scan(query, shapes, start, last, bounds, not stage, is_unwarped, batch, slots, found, stop)
        found.limits[row] = best[0] if len(best) else within
        if stop[0]:
            return


@step
def _scan(
    query: _Query,
    shapes: Shapes,
    first: int,
    last: int,
    bounds: Array,
    is_seeding: bool,
    is_unwarped: bool,
    batch: Batch,
    slots: Array,
    found: Found,
    stop: Array,
) -> None:
    """The bounds are lower ones; or the reaches themselves if nothing is warped; or they only pick each lane's seed."""
    row, count, total = query.row, 0, min(last - first, 1 if is_seeding else last) * LANES
    for at in range(total):
        slot = first * LANES + (_least_in_lane(bounds, at, last - first) if is_seeding else at)
        owner, bound = shapes.owners[slot] - query.lowest, 0.0 if is_seeding else bounds[at]
        known = found.reaches[row, owner]
        limit = min((found.best[0] if len(found.best) else query.within) * SLACK, known)
        is_open = bound <= limit and slot > query.after and shapes.lengths[slot] > 0
        if is_open and shapes.numbers[owner + query.lowest] != query.barred:
            if is_unwarped:
                _record(found, row, owner, slot, bound)
            elif known == np.inf or found.slots[row, owner] != slot:
                slots[count], batch.limits[count], count = slot, limit, count + 1
        if count == LANES or (count and at + 1 == total):
            _gather(shapes, slots, count, batch)
            warp(query.values, query.size, batch, query.band, stop)
            for lane in range(count):
                if batch.reaches[lane] <= batch.limits[lane]:
                    _record(found, row, shapes.owners[slots[lane]] - query.lowest, slots[lane], batch.reaches[lane])
            count = 0
            if stop[0]:
                return


@step
def _least_in_lane(bounds: Array, lane: int, blocks: int) -> int:
    least = lane
    for at in range(lane, blocks * LANES, LANES):
        least = at if bounds[at] < bounds[least] else least
    return least


@step
def _gather(shapes: Shapes, slots: Array, count: int, batch: Batch) -> None:
    longest = 0
    for lane in range(LANES):
        batch.lengths[lane] = shapes.lengths[slots[lane]] if lane < count else 0
        longest = max(longest, batch.lengths[lane])
    fill(batch.values, signed(0), longest, np.inf)
    for lane in range(count):
        copy_slot(shapes, slots[lane], batch.values, lane, signed(LANES))


@step
def _record(found: Found, row: int, owner: int, slot: int, reach: float) -> None:
    """Only an owner's first reach goes on the heap, which thus has different owners."""
    known, best = found.reaches[row, owner], found.best
    if reach < known or (reach == known and slot < found.slots[row, owner]):
        found.reaches[row, owner], found.slots[row, owner] = reach, slot
    if known < np.inf or not len(best) or reach >= best[0]:
        return
    at, child = 0, 1
    while child < len(best):
        child += child + 1 < len(best) and best[child + 1] > best[child]
        if best[child] <= reach:
            break
        best[at], at, child = best[child], child, 2 * child + 1
    best[at] = reach
