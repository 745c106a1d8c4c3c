"""The itemsets of one group's baskets, searched on several threads and within the limits."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import Baskets
from dbmine.kernels.associations.bitmaps import Bitmaps, item_bitmaps, planes_for
from dbmine.kernels.associations.growth import grow, prefers_bitmaps
from dbmine.kernels.associations.pattern import FREQUENT, Goal
from dbmine.kernels.associations.records import expand
from dbmine.kernels.associations.rows import Rows, item_rows
from dbmine.kernels.job import MAX_CELLS, Array, Job

WAYS_OUT = "Raise support, set a lower max_length, mine fewer items"
NO_LIMIT = 2**31 - 1
EVERYTHING = Goal(FREQUENT, 1, 1, NO_LIMIT, 0.0, 0.0, np.empty((0, 0)), np.empty(0), 0, np.empty((0, 0), np.int32))

_GRAIN = 10_000  # occurrences that are worth a part of the search
_NO_CELLS = np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.uint32)


class Itemsets(NamedTuple):
    offsets: Array  # itemset i is items[offsets[i]:offsets[i + 1]], ascending
    items: Array  # as the baskets number them
    counts: Array

    def where(self, is_kept: Array) -> "Itemsets":
        sizes = np.diff(self.offsets)
        offsets = np.append(0, sizes[is_kept].cumsum()).astype(np.int32)
        return Itemsets(offsets, self.items[is_kept.repeat(sizes)], self.counts[is_kept])


class Allowance(NamedTuple):
    """How much a search may find."""

    itemsets: int
    too_many: str  # what to say beyond that
    itemset_bytes: float  # memory that each itemset will take, apart from its items
    item_bytes: float


class Database:
    """The items that reach a count, in the form that suits them."""

    def __init__(
        self, baskets: Baskets, min_count: int, job: Job, allowed: Array | None = None, needed: Array | None = None
    ) -> None:
        """If every wanted itemset has a `needed` item, those rank last and the search starts from them alone."""
        is_frequent = baskets.counts >= min_count
        items = np.flatnonzero(is_frequent if allowed is None else is_frequent & allowed).astype(np.int32)
        items = items[np.argsort(-baskets.counts[items], kind="stable")]
        self._leaders = len(items)
        if needed is not None:
            items, self._leaders = items[np.argsort(needed[items], kind="stable")], int(needed[items].sum())
        self._job, self._weights = job, baskets.weights
        self._cells = int(baskets.occurrences[:, items].sum())
        planes = planes_for(baskets.weights)
        if len(items) and prefers_bitmaps(len(items), len(baskets.starts) - 1, self._cells, planes, min_count):
            items = items[::-1].copy()
            self._rows, self._bitmaps = (
                Rows(items, baskets.counts[items], *_NO_CELLS),
                item_bitmaps(baskets, items, job)[0],
            )
        else:
            self._rows, self._bitmaps = item_rows(baskets, items, job), Bitmaps(_NO_CELLS[1], 0, 0, planes)

    def top_count(self, goal: Goal, top: int) -> int:
        """The count of the goal's top-th most frequent itemset, or 0 if there are fewer."""
        return grow(
            self._rows, self._bitmaps, self._weights, self._leaders, 0, 1, goal._replace(top=top), self._job.stop
        )[4]

    def itemsets(self, goal: Goal, allowance: Allowance) -> Itemsets:
        job = self._job
        parts = min(job.parts_for(self._cells, _GRAIN, per_thread=12), max(self._leaders, 1))
        max_itemsets = min(allowance.itemsets, job.free_memory / allowance.itemset_bytes)
        max_items = min(MAX_CELLS, job.free_memory / allowance.item_bytes)
        finished: list[tuple[float, float]] = []

        def totals() -> tuple[float, float]:
            return sum(found[0] for found in finished), sum(found[1] for found in finished)

        def search(part: int) -> tuple[Array, int, int]:
            itemsets, items = totals()
            own = goal._replace(max_itemsets=float(max_itemsets - itemsets), max_items=float(max_items - items))
            records, size, own_itemsets, own_items, _ = grow(
                self._rows, self._bitmaps, self._weights, self._leaders, part, parts, own, job.stop
            )
            finished.append((own_itemsets, own_items))
            itemsets, items = totals()
            if itemsets > allowance.itemsets:
                raise job.past_limit(allowance.too_many, f"{WAYS_OUT}, or raise max_results")
            job.need(itemsets * allowance.itemset_bytes + items * allowance.item_bytes, WAYS_OUT)
            check_cells(items, job)
            return records[:size], int(own_itemsets), int(own_items)

        # In a dense database the rarest items have the most below them, and the longest parts should start first.
        return _expanded(job.map(search, reversed(range(parts)), progress=0.8), goal, job)


def _expanded(found: list[tuple[Array, int, int]], goal: Goal, job: Job) -> Itemsets:
    rows, cells = [0], [0]
    for _, own_itemsets, own_items in found:
        rows.append(rows[-1] + own_itemsets)
        cells.append(cells[-1] + own_items)
    offsets, items, counts = (
        np.empty(rows[-1] + 1, np.int32),
        np.empty(cells[-1], np.int32),
        np.empty(rows[-1], np.int64),
    )
    offsets[0] = 0

    def write(part: int) -> None:
        own = offsets[rows[part] + 1 :], items[cells[part] : cells[part + 1]], counts[rows[part] :]
        expand(found[part][0], goal.min_length, goal.max_length, cells[part], *own)

    job.map(write, sorted(range(len(found)), key=lambda part: -found[part][2]), is_small=cells[-1] < 200_000)
    return Itemsets(offsets, items, counts)


def check_cells(items: float, job: Job) -> None:
    if items > MAX_CELLS:
        raise job.past_limit(f"A result can hold at most {MAX_CELLS:,} items in all", WAYS_OUT)
