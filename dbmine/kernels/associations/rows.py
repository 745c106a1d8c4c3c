"""A sparse database as rows, with the list of rows that each item occurs in, and its conditional databases."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import Baskets
from dbmine.kernels.associations.bitmaps import Bitmaps, set_bit, set_weight
from dbmine.kernels.associations.sorting import pad, place_of
from dbmine.kernels.instructions import LANES, prefetch
from dbmine.kernels.jit import inner, kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job

WHOLE_ROWS = 2**31  # as the end of a prefix: a rank above every other
_AHEAD = 12  # occurrences; rows of a large database are fetched this early


class Rows(NamedTuple):
    """Baskets cut down to frequent items, which are known by their rank.

    A row is the complement of its basket's number and then its ranks, ascending. Read as unsigned, that first cell is
    above every rank, so it also ends the row before it.
    """

    items: Array  # the item of each rank
    counts: Array
    cells: Array
    first: Array  # rank r occurs in the rows that begin at occurrences[first[r]:first[r + 1]]
    occurrences: Array


def item_rows(baskets: Baskets, items: Array, job: Job) -> Rows:
    """The rows over these items, ranked in their order."""
    ranks = np.full(len(baskets.codes) + 1, -1, np.int32)
    ranks[items] = np.arange(len(items))
    occurrences = baskets.occurrences[:, items]
    first = np.zeros(len(items) + 1, np.int64)
    np.cumsum(occurrences.sum(axis=0), out=first[1:])
    cells = np.empty(first[-1] + len(baskets.starts) + len(baskets.parts), np.int32)
    rows = Rows(items, baskets.counts[items], cells, first, np.empty(first[-1], np.uint32))

    def lay_out(part: int) -> None:
        before = occurrences[:part].sum(axis=0)
        _lay_out(baskets, part, ranks, first[:-1] + before, rows, int(before.sum() + baskets.parts[part]) + part)

    job.map(lay_out, range(len(occurrences)))
    return rows


@kernel
def _lay_out(baskets: Baskets, part: int, ranks: Array, cursors: Array, rows: Rows, row: int) -> None:
    starts, items, cells, occurrences = baskets.starts, baskets.items, rows.cells, rows.occurrences
    kept = np.empty(len(cursors) + LANES, np.int32)
    for basket in range(baskets.parts[part], baskets.parts[part + 1]):
        size = 0
        for at in range(unsigned(starts[basket]), unsigned(starts[basket + 1])):
            kept[unsigned(size)] = rank = ranks[items[at]]
            size += rank >= 0
        pad(kept, size)
        cells[row] = ~basket
        for at in range(size):
            rank = kept[unsigned(at)]
            cells[unsigned(row + 1 + place_of(rank, kept, size))] = rank
            occurrences[unsigned(cursors[unsigned(rank)])] = row
            cursors[unsigned(rank)] += 1
        row += size + 1
    cells[row] = -1


@step
def count_prefixes(rows: Rows, rank: int, end: int, weights: Array, tally: Array, seen: Array) -> tuple[int, int]:
    """Weigh the ranks below `end` in the rows of `rank`. Gives how many it listed in `seen`, and the cells it read."""
    cells, occurrences = rows.cells, rows.occurrences
    distinct, read, last = unsigned(0), 0, rows.first[rank + 1] - 1
    for occurrence in range(rows.first[rank], last + 1):
        prefetch(cells, occurrences[unsigned(min(occurrence + _AHEAD, last))])
        row = unsigned(occurrences[unsigned(occurrence)])
        weight = weights[~cells[row]] if len(weights) else 1
        at = row + unsigned(1)
        while np.uint32(cells[at]) < end:
            other = np.uint32(cells[at])
            seen[distinct] = other
            distinct += unsigned(tally[other] == 0)
            tally[other] += weight
            at += unsigned(1)
        read += signed(at - row)
    return signed(distinct), read


@inner
def project_rows(rows: Rows, rank: int, end: int, tally: Array, kept: int, read: int) -> Rows:
    """The conditional database of `rank`, over the `kept` ranks that have a tally. `read` bounds its cells."""
    items, counts, first = np.empty(kept, np.int32), np.empty(kept, np.int64), np.zeros(kept + 2, np.int64)
    names = np.zeros(min(end, len(rows.items)), np.int32)  # one more than the new rank; 0 for an item that goes
    name = 0
    for old in range(len(names)):
        if tally[old]:
            items[name], counts[name] = rows.items[old], tally[old]
            names[old] = name = name + 1
    cells, old_cells, size = np.empty(read + 2, np.int32), rows.cells, unsigned(0)
    last = rows.first[rank + 1] - 1
    for occurrence in range(rows.first[rank], last + 1):
        prefetch(old_cells, rows.occurrences[unsigned(min(occurrence + _AHEAD, last))])
        at = unsigned(rows.occurrences[unsigned(occurrence)])
        cells[size] = old_cells[at]
        size += unsigned(1)
        at += unsigned(1)
        while np.uint32(old_cells[at]) < end:
            name = names[np.uint32(old_cells[at])]
            cells[size] = name - 1
            size += unsigned(name > 0)
            at += unsigned(1)
    cells[size] = -1
    # A counting sort of the cells by name, with no branch: the cells that begin rows go under name 0, and are ignored.
    for at in range(size):
        first[unsigned(max(cells[at], -1) + 2)] += 1
    for name in range(kept + 1):
        first[name + 1] += first[name]
    occurrences, row = np.empty(signed(size), np.uint32), unsigned(0)
    for at in range(size):
        slot = unsigned(max(cells[at], -1) + 1)
        row = row if slot else at
        occurrences[unsigned(first[slot])] = row
        first[slot] += 1
    return Rows(items, counts, cells, first, occurrences)


@step
def project_bitmaps(rows: Rows, rank: int, end: int, weights: Array, places: Array, bitmaps: Bitmaps) -> None:
    """The conditional database of `rank`, as bitmaps. places[r] is one more than rank r's bitmap, or 0 for none."""
    cells, unwanted = rows.cells, bitmaps.first_plane - 1
    for word in range(unsigned((bitmaps.first_plane + bitmaps.planes) * bitmaps.words)):
        bitmaps.bits[word] = 0
    first, last = rows.first[rank], rows.first[rank + 1] - 1
    for occurrence in range(first, last + 1):
        prefetch(cells, rows.occurrences[unsigned(min(occurrence + _AHEAD, last))])
        at = unsigned(rows.occurrences[unsigned(occurrence)])
        if bitmaps.planes:
            set_weight(bitmaps, occurrence - first, weights[~cells[at]])
        at += unsigned(1)
        while np.uint32(cells[at]) < end:
            other = np.uint32(cells[at])
            set_bit(bitmaps, signed(min(unsigned(places[other] - 1), unsigned(unwanted))), occurrence - first)
            at += unsigned(1)
