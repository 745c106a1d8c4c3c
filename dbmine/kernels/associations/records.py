"""The search's compact output, and its expansion into sorted itemsets.

A record is int32 cells: count, number of items, number of perfect extensions, the items, the perfect extensions. It
stands for its items joined with each subset of the extensions. So the size of a result is known, and a result that is
too large is refused, before any of it is written.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import place_of
from dbmine.kernels.jit import inner, kernel, unsigned
from dbmine.kernels.job import Array

_HEAD = 3


class Bounds(NamedTuple):
    min_count: int
    min_length: int
    max_length: int
    max_itemsets: float  # the search ends once it has found more itemsets than this,
    max_items: float  # or more items in all of them


class Pattern(NamedTuple):
    """Where the search stands."""

    items: Array  # codes, in the order in which they were added
    perfect: Array  # codes of the perfect extensions
    found: Array  # itemsets so far, items in them, and 1 once either is past its bound


@inner
def with_room(records: Array, size: int, items: int) -> Array:
    if size + _HEAD + items <= len(records):
        return records
    larger = np.empty(2 * (size + _HEAD + items), np.int32)
    for at in range(size):
        larger[at] = records[at]
    return larger


@inner
def add_record(
    records: Array, size: int, pattern: Pattern, length: int, perfect: int, count: int, bounds: Bounds
) -> int:
    """Write the pattern's record, if it stands for any itemset of a wanted length. Gives the records' new size."""
    if length + perfect < bounds.min_length:
        return size
    found = pattern.found
    for extra in range(max(bounds.min_length - length, 0), min(perfect, bounds.max_length - length) + 1):
        ways = 1.0  # to choose that many extensions: whole at every step, so exact until far past any bound
        for step in range(min(extra, perfect - extra)):
            ways = ways * (perfect - step) / (step + 1)
        found[0] += ways
        found[1] += ways * (length + extra)
        if found[0] > bounds.max_itemsets or found[1] > bounds.max_items:
            found[2] = 1
            return size
    records[size], records[size + 1], records[size + 2] = count, length, perfect
    size += _HEAD
    for at in range(length):
        records[size + at] = pattern.items[at]
    for at in range(perfect):
        records[size + length + at] = pattern.perfect[at]
    return size + length + perfect


@kernel
def expand(records: Array, bounds: Bounds, row: int, cell: int, offsets: Array, items: Array, counts: Array) -> None:
    """Write the records' itemsets, each ascending, from counts[row] and items[cell] on."""
    longest = at = 0
    while at < len(records):
        longest = max(longest, min(records[at + 1] + records[at + 2], bounds.max_length))
        at += _HEAD + records[at + 1] + records[at + 2]
    sets = np.empty((longest + 1, longest + 1), np.int32)  # [n]: the itemset with the first n chosen extensions
    chosen = np.empty(longest + 2, np.int64)  # [n]: the next extension to add to sets[n]
    at = 0
    while at < len(records):
        count, length, perfect = records[at], records[at + 1], records[at + 2]
        own = records[at + _HEAD : at + _HEAD + length]
        at += _HEAD + length + perfect
        for item in own:
            sets[0, place_of(item, own, length)] = item
        extra = chosen[0] = 0
        while extra >= 0:
            size = length + extra
            if size >= bounds.min_length:
                for place in range(unsigned(size)):
                    items[unsigned(cell) + place] = sets[unsigned(extra), place]
                cell += size
                counts[row], offsets[row + 1] = count, cell
                row += 1
            while extra >= 0 and (
                chosen[extra] == perfect
                or length + extra == bounds.max_length
                or length + extra + perfect - chosen[extra] < bounds.min_length
            ):
                extra -= 1
            if extra >= 0:
                item = records[at - perfect + chosen[extra]]
                chosen[extra] += 1
                chosen[extra + 1] = chosen[extra]
                for place in range(length + extra):  # inserts the item, with no branch
                    other = sets[extra, place]
                    sets[extra + 1, place], item = min(item, other), max(item, other)
                sets[extra + 1, length + extra] = item
                extra += 1
