"""From (basket, item) rows in any order to the database that the search starts from."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, kernel, signed
from dbmine.kernels.job import Array, Job, spans

_GRAIN = 100_000  # rows that are worth a thread


class Baskets(NamedTuple):
    starts: Array  # basket b holds items[starts[b]:starts[b + 1]]
    items: Array  # indexes into `codes`, in any order and possibly repeated; -1 is no item
    codes: Array  # the caller's code of each item, ascending

    @property
    def total(self) -> int:
        return len(self.starts) - 1


class Database(NamedTuple):
    """Baskets cut down to frequent items, which are known by their rank."""

    items: Array  # the code of each rank
    counts: Array  # how many baskets hold each rank
    rows: Array  # the baskets one after another, each with its ranks ascending
    first: Array  # rank r occurs in the rows that begin at occurrences[first[r]:first[r + 1]]
    occurrences: Array


def gather(keys: Array, items: Array) -> Baskets:
    """Bring each basket's rows together, in time and memory that depend on the number of rows alone."""
    runs, ascending, low, high, top_item = _survey(keys, items)
    if top_item > 4 * len(items):
        codes, items = np.unique(items, return_inverse=True)
        missing = int(codes[0] < 0)
        codes, items = codes[missing:], (items - missing).astype(np.int32)
    else:
        codes = np.arange(top_item + 1, dtype=np.int32)
    starts = np.empty(runs + 2, np.int32)
    if ascending:
        _run_starts(keys, starts)
        return Baskets(starts[: runs + 1], items, codes)
    if high - low > 2 * len(keys):
        distinct, keys = np.unique(keys, return_inverse=True)
        low, high = 0, len(distinct) - 1
    gathered = np.empty_like(items)
    total = _counting_sort(keys, items, low, np.zeros(high - low + 1, np.int32), starts, gathered)
    return Baskets(starts[: total + 1].copy(), gathered, codes)


def frequent_database(baskets: Baskets, min_count: int, job: Job) -> Database:
    """Rank the frequent items, commonest first, and index where each occurs."""
    parts = spans(baskets.total, job.parts_for(len(baskets.items), _GRAIN))
    tallies = np.zeros((len(parts), len(baskets.codes)), np.int64)
    job.map(lambda part: _count_items(baskets, *parts[part], tallies[part]), range(len(parts)))
    counts = tallies.sum(axis=0)
    frequent = np.flatnonzero(counts >= min_count)
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")]
    ranks = np.full(len(baskets.codes), -1, np.int32)
    ranks[frequent] = np.arange(len(frequent))
    first = np.zeros(len(frequent) + 1, np.int64)
    np.cumsum(counts[frequent], out=first[1:])
    rows, occurrences = np.empty(len(baskets.items), np.int32), np.empty(first[-1], np.int32)
    database = Database(baskets.codes[frequent], counts[frequent], rows, first, occurrences)

    def lay_out(part: int) -> None:
        cursors = first[:-1] + tallies[:part, frequent].sum(axis=0)
        _lay_out(baskets, *parts[part], ranks, cursors, database)

    job.map(lay_out, range(len(parts)))
    return database


@kernel
def _survey(keys: Array, items: Array) -> tuple[int, bool, int, int, int]:
    """The runs of equal keys, whether keys ascend, the lowest and highest key, and the highest item."""
    if len(keys) == 0:
        return 0, True, 0, 0, -1
    runs, falls, low, high, top_item = 1, 0, keys[0], keys[0], items[0]
    before, after, others = keys[:-1], keys[1:], items[1:]
    for row in range(len(after)):
        runs += after[row] != before[row]
        falls += after[row] < before[row]
        low, high, top_item = min(low, after[row]), max(high, after[row]), max(top_item, others[row])
    return runs, falls == 0, low, high, top_item


@kernel
def _run_starts(keys: Array, starts: Array) -> None:
    starts[0] = 0
    run = 1
    for row in range(1, len(keys)):
        starts[run] = row
        run += keys[row] != keys[row - 1]
    starts[run] = len(keys)


@kernel
def _counting_sort(keys: Array, items: Array, low: int, cursors: Array, starts: Array, gathered: Array) -> int:
    for key in keys:
        cursors[key - low] += 1
    total = at = 0
    for slot in range(len(cursors)):
        size = cursors[slot]
        starts[total] = cursors[slot] = at
        at += size
        total += size > 0
    starts[total] = at
    for row in range(len(keys)):
        slot = keys[row] - low
        gathered[cursors[slot]] = items[row]
        cursors[slot] += 1
    return total


@kernel
def _count_items(baskets: Baskets, begin: int, end: int, counts: Array) -> None:
    """Count each item once per basket, and blank its repeats."""
    starts, items = baskets.starts, baskets.items
    last_basket = np.zeros(len(counts), np.int32)
    for basket in range(begin, end):
        for at in range(starts[basket], starts[basket + 1]):
            item = items[at]
            if item < 0:
                continue
            if last_basket[item] == basket + 1:
                items[at] = -1
            else:
                last_basket[item] = basket + 1
                counts[item] += 1


@kernel
def _lay_out(baskets: Baskets, begin: int, end: int, ranks: Array, cursors: Array, database: Database) -> None:
    starts, items, rows, occurrences = baskets.starts, baskets.items, database.rows, database.occurrences
    kept = np.empty(len(cursors) + 1, np.int32)
    row = signed(starts[begin])
    for basket in range(begin, end):
        size = 0
        for at in range(starts[basket], starts[basket + 1]):
            if items[at] >= 0:
                kept[size] = ranks[items[at]]
                size += kept[size] >= 0
        for at in range(size):
            rank = kept[at]
            rows[row + place_of(rank, kept, size)] = rank
            occurrences[cursors[rank]] = row
            cursors[rank] += 1
        row += size


@inner
def place_of(value: int, values: Array, size: int) -> int:
    """Where a value belongs among the first `size`, which all differ. With no branch, this beats sorting them."""
    place = 0
    for at in range(size):
        place += values[at] < value
    return place
