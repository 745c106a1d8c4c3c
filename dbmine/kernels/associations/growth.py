"""FP-growth (Han, Pei and Yin 2000) over flat arrays.

A pattern grows by one item, and the search goes on in that item's conditional database: the baskets that hold it, cut
down to the items that rank before it and are still frequent. While a database has many items it is rows of ranks with
occurrence lists. From 63 items down it is bit masks, and equal masks merge as shared paths do in an FP-tree.

An item that is in every basket of a conditional database is a perfect extension: any subset of such items joins the
pattern at the same count. They leave the search, and one record stands for all those itemsets (see records.py).
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import Database
from dbmine.kernels.associations.records import Bounds, Pattern, add_record, with_room
from dbmine.kernels.jit import highest_bit, inner, kernel, lowest_bit, signed, unsigned
from dbmine.kernels.job import Array

MASK_ITEMS = 63
_MERGE_FROM = 12  # fewer masks than this are quicker to scan than to merge
_GOLDEN = unsigned(0x9E3779B97F4A7C15)


class _Masks(NamedTuple):
    """Working space of the search over masks, by level below the database that it began with."""

    items: Array  # the code of each bit
    counts: Array  # [level, bit]: baskets that hold the bit
    pending: Array  # [level]: frequent bits that have not been grown yet
    begins: Array  # [level]: where the level's rows begin in the arena
    ends: Array


@kernel
def grow(root: Database, part: int, parts: int, bounds: Bounds, stop: Array) -> tuple[Array, int, float, float]:
    """Search below every `parts`-th item of the root.

    Gives the records, their size, and the itemsets and items that they stand for. Ends early past the bounds.
    """
    width = len(root.items)
    pattern = Pattern(np.empty(width + 1, np.int32), np.empty(width + 1, np.int32), np.zeros(3, np.float64))
    perfects = np.zeros(width + 2, np.int64)  # [depth]: perfect extensions that the pattern has there
    cursors = np.zeros(width + 1, np.int64)  # [depth]: the rank to grow next
    tally = np.zeros(width + 1, np.int64)  # [rank]: its count in the conditional database; all 0 between uses
    seen = np.empty(width + 1, np.int32)
    levels = min(width, MASK_ITEMS) + 2
    masks = _Masks(
        np.empty(MASK_ITEMS, np.int32),
        np.empty((levels, MASK_ITEMS), np.int64),
        np.zeros(levels, np.int64),
        np.zeros(levels, np.int64),
        np.zeros(levels, np.int64),
    )
    records, size = np.empty(1024, np.int32), signed(0)
    stack = [root]
    cursors[0] = width - 1 - part
    while len(stack) and not stop[0] and not pattern.found[2]:
        depth = len(stack) - 1
        rank = cursors[depth]
        if rank < 0:
            stack.pop()
            continue
        cursors[depth] -= 1 if depth else parts
        database = stack[depth]
        count, perfect, frequent = database.counts[rank], perfects[depth], 0
        pattern.items[depth] = database.items[rank]
        length = depth + 1
        if length < bounds.max_length:
            for at in range(_count_prefixes(database, rank, tally, seen)):
                other = seen[at]
                if bounds.min_count <= tally[other] < count:
                    seen[frequent] = other
                    frequent += 1
                    continue
                if tally[other] == count:
                    pattern.perfect[perfect] = database.items[other]
                    perfect += 1
                tally[other] = 0
        perfects[length] = perfect
        records = with_room(records, size, length + perfect)
        size = add_record(records, size, pattern, length, perfect, count, bounds)
        if length + perfect + frequent >= bounds.min_length:
            if frequent == 1 or length + 1 == bounds.max_length:
                for at in range(frequent):
                    pattern.items[length] = database.items[seen[at]]
                    records = with_room(records, size, length + 1 + perfect)
                    size = add_record(records, size, pattern, length + 1, perfect, tally[seen[at]], bounds)
            elif frequent > MASK_ITEMS:
                stack.append(_project_rows(database, rank, tally, frequent))
                cursors[length] = frequent - 1
            elif frequent:
                arena = _project_masks(database, rank, tally, seen, frequent, masks)
                records, size = _grow_masks(arena, masks, pattern, length, perfects, records, size, bounds, stop)
        for at in range(frequent):
            tally[seen[at]] = 0
    return records, size, pattern.found[0], pattern.found[1]


@inner
def _count_prefixes(database: Database, rank: int, tally: Array, seen: Array) -> int:
    """Count the items that precede `rank` in its rows. Gives how many there are, and lists them in `seen`."""
    rows, occurrences = database.rows, database.occurrences
    distinct = unsigned(0)
    for occurrence in range(database.first[rank], database.first[rank + 1]):
        at = unsigned(occurrences[occurrence])
        while rows[at] != rank:
            other = np.uint32(rows[at])
            seen[distinct] = other
            distinct += unsigned(tally[other] == 0)
            tally[other] += 1
            at += unsigned(1)
    return signed(distinct)


@inner
def _project_rows(database: Database, rank: int, tally: Array, frequent: int) -> Database:
    """The conditional database of `rank`, whose items are those with a tally."""
    items, counts = np.empty(frequent, np.int32), np.empty(frequent, np.int64)
    first, cursors = np.zeros(frequent + 1, np.int64), np.empty(frequent, np.int64)
    renamed = np.zeros(rank, np.int32)  # one more than the new rank; 0 for an item that goes
    new = 0
    for old in range(rank):
        if tally[old]:
            items[new], counts[new], cursors[new] = database.items[old], tally[old], first[new]
            first[new + 1] = first[new] + tally[old]
            new += 1
            renamed[old] = new
    rows, occurrences = np.empty(first[frequent] + 1, np.int32), np.empty(first[frequent], np.int32)
    old_rows, end = database.rows, unsigned(0)
    for occurrence in range(database.first[rank], database.first[rank + 1]):
        at, begin = unsigned(database.occurrences[occurrence]), end
        while old_rows[at] != rank:
            name = renamed[np.uint32(old_rows[at])]
            rows[end] = name - 1
            end += unsigned(name > 0)
            at += unsigned(1)
        for kept in range(begin, end):
            other = np.uint32(rows[kept])
            occurrences[unsigned(cursors[other])] = begin
            cursors[other] += 1
    return Database(items, counts, rows, first, occurrences)


@inner
def _project_masks(database: Database, rank: int, tally: Array, seen: Array, frequent: int, masks: _Masks) -> Array:
    """The conditional database of `rank` as level 0 of an arena of (mask, baskets) rows. Turns tallies into bits."""
    for at in range(frequent):
        bit, count = 0, tally[seen[at]]
        for other in range(frequent):  # the commonest item gets the lowest bit
            bit += tally[seen[other]] + (other < at) > count
        masks.items[bit], masks.counts[0, bit], masks.counts[1, at] = database.items[seen[at]], count, bit
    for at in range(frequent):
        tally[seen[at]] = 1 << masks.counts[1, at]
    rows, occurrences = database.rows, database.occurrences
    arena = np.empty((database.first[rank + 1] - database.first[rank] + 64, 2), np.int64)
    end = signed(0)
    for occurrence in range(database.first[rank], database.first[rank + 1]):
        cell, mask = unsigned(occurrences[occurrence]), 0
        while rows[cell] != rank:
            mask |= tally[np.uint32(rows[cell])]
            cell += unsigned(1)
        arena[end, 0], arena[end, 1] = mask, 1
        end += mask & (mask - 1) != 0
    masks.pending[0] = (1 << frequent) - 1
    masks.ends[0] = _merge(arena, masks.begins[0], end, masks.pending[0])
    return arena


@inner
def _grow_masks(
    arena: Array,
    masks: _Masks,
    pattern: Pattern,
    depth: int,
    perfects: Array,
    records: Array,
    size: int,
    bounds: Bounds,
    stop: Array,
) -> tuple[Array, int]:
    """The search of `grow`, over masks. Rows with one bit are left out: they are counted, and cannot grow."""
    counts, pending, begins, ends = masks.counts, masks.pending, masks.begins, masks.ends
    level = 0
    while level >= 0 and not stop[0] and not pattern.found[2]:
        if pending[level] == 0:
            level -= 1
            continue
        bit = highest_bit(pending[level])
        pending[level] = below = pending[level] ^ (1 << bit)
        length = depth + level + 1
        count, perfect, frequent, reach = counts[level, bit], perfects[length - 1], 0, 0
        pattern.items[length - 1] = masks.items[bit]
        begin = end = ends[level]
        if below and length < bounds.max_length:
            if 2 * begin - begins[level] >= len(arena):
                arena = _enlarged(arena, begin)
            end = _count_masks(arena, begins[level], begin, bit, below, counts, level + 1)
            while below:
                other = lowest_bit(below)
                below &= below - 1
                if counts[level + 1, other] == count:
                    pattern.perfect[perfect] = masks.items[other]
                    perfect += 1
                elif counts[level + 1, other] >= bounds.min_count:
                    frequent |= 1 << other
                    reach += 1
        records = with_room(records, size, length + perfect)
        size = add_record(records, size, pattern, length, perfect, count, bounds)
        if frequent and length + perfect + reach >= bounds.min_length:
            level += 1
            perfects[length], pending[level], begins[level] = perfect, frequent, begin
            ends[level] = _merge(arena, begin, end, frequent) if length + 1 < bounds.max_length else begin
    return records, size


@inner
def _count_masks(arena: Array, begin: int, end: int, bit: int, below: int, counts: Array, level: int) -> int:
    """Copy the rows that hold `bit` to the arena's end, and count their bits of `below`. Gives the new end."""
    top = unsigned(end)
    for row in range(unsigned(begin), unsigned(end)):
        mask = arena[row, 0]
        arena[top, 0], arena[top, 1] = mask & below, arena[row, 1]
        top += unsigned((mask >> bit) & 1)
    for other in range(bit):
        counts[level, other] = 0
    for row in range(unsigned(end), top):
        mask, baskets = arena[row, 0], arena[row, 1]
        while mask:
            counts[unsigned(level), unsigned(lowest_bit(mask))] += baskets
            mask &= mask - 1
    return signed(top)


@inner
def _merge(arena: Array, begin: int, end: int, keep: int) -> int:
    """Cut rows down to the bits of `keep`, drop those left with under two, and add up equal ones. Gives the new end."""
    top = begin
    for row in range(begin, end):
        mask = arena[row, 0] & keep
        arena[top, 0], arena[top, 1] = mask, arena[row, 1]
        top += mask & (mask - 1) != 0
    if top - begin < _MERGE_FROM:
        return top
    bits = min(highest_bit(top - begin), highest_bit(keep)) + 2
    slots = np.zeros(1 << bits, np.int32)  # one more than the row that holds a mask; 0 is free
    end, top = top, begin
    for row in range(begin, end):
        mask = arena[row, 0]
        slot = signed((unsigned(mask) * _GOLDEN) >> unsigned(64 - bits))
        while slots[slot] and arena[slots[slot] - 1, 0] != mask:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot]:
            arena[slots[slot] - 1, 1] += arena[row, 1]
        else:
            arena[top, 0], arena[top, 1] = mask, arena[row, 1]
            top += 1
            slots[slot] = top
    return top


@inner
def _enlarged(arena: Array, used: int) -> Array:
    larger = np.empty((3 * len(arena), 2), np.int64)
    for row in range(used):
        larger[row, 0], larger[row, 1] = arena[row, 0], arena[row, 1]
    return larger
