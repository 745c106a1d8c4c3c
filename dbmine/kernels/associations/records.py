"""The search's compact output, and its expansion into sorted itemsets.

A record is int32 cells: its count in two halves, the number of its fixed items and of its optional ones, and then those
items. It stands for the fixed items joined with each subset of the optional ones. So the size of a result is known, and
a result that is too large is refused, before any of it is written.
"""

import numpy as np

from dbmine.kernels.associations.sorting import pad, place_of
from dbmine.kernels.instructions import LANES, copy_lanes, insert_lanes
from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array

HEAD = 4
_HALF = 31


@step
def write_record(
    records: Array, at: int, count: int, items: Array, length: int, more: Array, extra: int, optional: int
) -> int:
    """Write `length` of `items` and `extra` of `more`, the last of them optional. All arrays have LANES to spare."""
    records[at], records[at + 1] = count >> _HALF, count & (2**_HALF - 1)
    records[at + 2], records[at + 3] = length + extra - optional, optional
    for lane in range(0, length, LANES):
        copy_lanes(records, at + HEAD + lane, items, lane)
    for lane in range(0, extra, LANES):
        copy_lanes(records, at + HEAD + length + lane, more, lane)
    return at + HEAD + length + extra


@kernel
def expand(records: Array, shortest: int, longest: int, cell: int, offsets: Array, items: Array, counts: Array) -> None:
    """Fill `items` and `counts` with the itemsets, each ascending, and `offsets` with `cell` plus their ends."""
    most = widest = at = 0
    while at < len(records):
        fixed, optional = records[at + 2], records[at + 3]
        most, widest = max(most, min(optional, longest - fixed)), max(widest, min(fixed + optional, longest))
        at += HEAD + fixed + optional
    # Row n of `sets` is the itemset with n chosen items. A cell below every item leads it, and cells above all follow.
    width = widest + 2 * LANES + 1
    sets, unsorted = np.zeros((most + 1) * width, np.int32), np.empty(width, np.int32)
    chosen = np.empty(most + 2, np.int64)  # [n]: the next optional item to add to row n
    at = row = end = 0
    while at < len(records):
        count, fixed, optional = (
            (signed(records[at]) << _HALF) + records[at + 1],
            signed(records[at + 2]),
            records[at + 3],
        )
        for place in range(unsigned(fixed)):
            unsorted[place] = records[unsigned(at + HEAD) + place]
        pad(unsorted, fixed)
        for place in range(unsigned(fixed)):
            sets[unsigned(1 + place_of(unsorted[place], unsorted, fixed))] = unsorted[place]
        pad(sets, 1 + fixed)
        at += HEAD + fixed + optional
        extra = chosen[0] = 0
        while extra >= 0:
            size = fixed + extra
            if size >= shortest:
                if end + size + LANES <= len(items):
                    for lane in range(0, size, LANES):
                        copy_lanes(items, end + lane, sets, extra * width + 1 + lane)
                else:
                    for place in range(size):
                        items[end + place] = sets[extra * width + 1 + place]
                end += size
                counts[unsigned(row)], offsets[unsigned(row)] = count, cell + end
                row += 1
            while extra >= 0 and (
                chosen[extra] == optional
                or fixed + extra == longest
                or fixed + extra + optional - chosen[extra] < shortest
            ):
                extra -= 1
            if extra >= 0:
                item = records[unsigned(at - optional + chosen[extra])]
                chosen[extra + 1] = chosen[extra] = chosen[extra] + 1
                for lane in range(0, fixed + extra + 2, LANES):
                    insert_lanes(sets, (extra + 1) * width + 1 + lane, extra * width + 1 + lane, item)
                extra += 1
