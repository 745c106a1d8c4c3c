"""From (basket, item) rows in any order to baskets."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dbmine.kernels.arrow import view, wrap
from dbmine.kernels.jit import kernel, unsigned
from dbmine.kernels.job import Array, Job, spans

_GRAIN = 100_000  # rows that are worth a thread
_UNWEIGHTED = np.empty(0, np.int64)


class Baskets(NamedTuple):
    starts: Array  # basket b holds items[starts[b]:starts[b + 1]]
    items: Array  # indexes into `codes`, in any order; -1 is no item
    weights: Array  # of each basket, all above 0; empty if every basket counts once
    codes: Array  # the caller's code of each item, ascending
    counts: Array  # the weight of the baskets that hold each item
    parts: Array  # part p is the baskets from parts[p] to parts[p + 1]; each begins at a multiple of 64
    occurrences: Array  # [part, item]: how many of the part's baskets hold the item
    total: int  # the weight of all baskets


def gather(columns: Mapping[str, Array], job: Job) -> Baskets:
    """Bring each basket's rows together and count the items, in time and memory that depend on the rows alone.

    Any `weight` is that of the row's basket. `item` is overwritten.
    """
    keys, items, weights = columns["basket"], columns["item"], columns.get("weight")
    if weights is not None and not weights.all():
        keys, items, weights = keys[weights > 0], items[weights > 0], weights[weights > 0]
    top_item = int(items.max(initial=-1))
    if top_item > 4 * len(items):
        codes, items = np.unique(items, return_inverse=True)
        missing = int(codes[0] < 0)
        codes, items = codes[missing:], (items - missing).astype(np.int32)
    else:
        codes = np.arange(top_item + 1, dtype=np.int32)
    if weights is None:
        (starts, items), weights = together(keys, items), _UNWEIGHTED
    else:
        starts, order = together(keys, np.arange(len(keys), dtype=np.int32))
        items, weights = items[order], weights[order[starts[:-1]]]
    size = len(starts) - 1
    parts = np.array([*(begin // 64 * 64 for begin, _ in spans(size, job.parts_for(len(items), _GRAIN))), size])
    occurrences, counts = np.zeros((2, len(parts) - 1, len(codes)), np.int64)
    job.map(
        lambda part: _count(starts, items, weights, parts[part], parts[part + 1], occurrences[part], counts[part]),
        range(len(parts) - 1),
    )
    counts, total = (counts, int(weights.sum())) if len(weights) else (occurrences, size)
    return Baskets(starts, items, weights, codes, counts.sum(axis=0), parts, occurrences, total)


def together(keys: Array, values: Array) -> tuple[Array, Array]:
    """The rows' values with those of each key together, and where each key's begin."""
    starts = np.empty(len(keys) + 2, np.int32)
    total = _ascending_runs(keys, starts)
    if total >= 0:
        return starts[: total + 1], values
    low, high = int(keys.min()), int(keys.max())
    if high - low > 2 * len(keys):
        heads = np.append(0, 1 + np.flatnonzero(keys[1:] != keys[:-1])).astype(np.int32)
        starts[: len(heads)], starts[len(heads)], codes = heads, len(keys), wrap(keys[heads]).dictionary_encode()
        if len(codes.dictionary) == len(heads):
            return starts[: len(heads) + 1], values
        keys = view(codes.indices).astype(np.int64).repeat(np.diff(starts[: len(heads) + 1]))
        low, high = 0, len(codes.dictionary) - 1
    ordered = np.empty_like(values)
    total = _counting_sort(keys, values, low, np.zeros(high - low + 1, np.int32), starts, ordered)
    return starts[: total + 1], ordered


@kernel
def _ascending_runs(keys: Array, starts: Array) -> int:
    """The number of runs of equal keys, or -1 if the keys ever fall."""
    starts[0] = 0
    if len(keys) == 0:
        return 0
    run, previous = 1, keys[0]
    for row, key in enumerate(keys):
        if key < previous:
            return -1
        starts[unsigned(run)] = row
        run += key != previous
        previous = key
    starts[run] = len(keys)
    return run


@kernel
def _counting_sort(keys: Array, values: Array, low: int, cursors: Array, starts: Array, ordered: Array) -> int:
    for key in keys:
        cursors[unsigned(key - low)] += 1
    total = at = 0
    for slot, size in enumerate(cursors):
        starts[total] = cursors[slot] = at
        at += size
        total += size > 0
    starts[total] = at
    for row, key in enumerate(keys):
        ordered[unsigned(cursors[unsigned(key - low)])] = values[row]
        cursors[unsigned(key - low)] += 1
    return total


@kernel
def _count(
    starts: Array, items: Array, weights: Array, begin: int, end: int, occurrences: Array, counts: Array
) -> None:
    """Count each item once per basket, and blank its repeats."""
    last_basket = np.zeros(len(occurrences), np.int32)
    for basket in range(begin, end):
        for at in range(unsigned(starts[basket]), unsigned(starts[basket + 1])):
            if items[at] < 0:
                continue
            item = unsigned(items[at])
            if last_basket[item] == basket + 1:
                items[at] = -1
                continue
            last_basket[item] = basket + 1
            occurrences[item] += 1
            if len(weights):
                counts[item] += weights[basket]
