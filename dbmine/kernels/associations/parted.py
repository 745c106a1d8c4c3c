"""One group's baskets in parts, which answer what a Database in memory does."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow, partition
from dbmine.kernels.associations.baskets import Baskets, gather
from dbmine.kernels.associations.counting import count_itemsets
from dbmine.kernels.associations.itemsets import EVERYTHING, NO_LIMIT, WAYS_OUT, Allowance, Database, Itemsets
from dbmine.kernels.associations.pattern import CLOSED, FREQUENT, Goal
from dbmine.kernels.job import Array, Job, Lists
from dbmine.kernels.partition import Counted, as_bytes, from_bytes
from dbmine.kernels.parts import Parts

_CANDIDATES = 10_000_000  # that a part may have, however few results are allowed
_TRIAL_CANDIDATES = 1_000_000
_NOTHING = np.empty(0, np.int32)


def gather_parts(columns: Parts[Mapping[str, Array]], job: Job) -> tuple[Baskets, Parts[Baskets]]:
    """Baskets that have only the codes, counts and total of all parts; and the parts, with their items so numbered."""
    parts = columns.kept(gather, job)
    codes, counts, total = parts.total(_items, partition.item_totals, job)
    whole = Baskets(_NOTHING, _NOTHING, _NOTHING, codes, counts, _NOTHING, _NOTHING, total)
    return whole, parts.viewed(partial(_renumbered, codes))


def _items(baskets: Baskets, _: Job) -> tuple[Array, Array, int]:
    return baskets.codes, baskets.counts, baskets.total


def _renumbered(codes: Array, baskets: Baskets, _: Job) -> Baskets:
    places = codes.searchsorted(baskets.codes).astype(np.int32)
    counts, occurrences = np.zeros(len(codes), np.int64), np.zeros((len(baskets.occurrences), len(codes)), np.int64)
    counts[places], occurrences[:, places] = baskets.counts, baskets.occurrences
    are_same = not len(places) or places[-1] < len(places)
    items = baskets.items if are_same else np.append(places, np.int32(-1))[baskets.items]
    return baskets._replace(items=items, codes=codes, counts=counts, occurrences=occurrences)


class PartedDatabase:
    def __init__(self, whole: Baskets, parts: Parts[Baskets], job: Job, allowed: Array | None, needed: Array | None):
        self._whole, self._parts, self._job, self._needed = whole, parts, job, needed
        self._allowed = np.ones(len(whole.codes), bool) if allowed is None else allowed

    def top_count(self, goal: Goal, top: int) -> int:
        """The parts' own answers add up to a good guess."""
        work = partial(_top_count, self._items_for(goal), goal, top, max(self._whole.total, 1))
        count = self._parts.total(work, np.add, self._job)
        if self._parts.count == 1:
            return int(count)
        count = count * 9 // 10
        while True:
            count = max(int(count), goal.min_count)
            counts = self.itemsets(goal._replace(min_count=count), Allowance(_CANDIDATES, "", 40, 8)).counts
            if len(counts) >= top or count == goal.min_count:
                return int(np.sort(counts)[-top]) if len(counts) >= top else 0
            count = count * 2 // 3

    def itemsets(self, goal: Goal, allowance: Allowance) -> Itemsets:
        """An itemset can be closed or maximal in no part and yet in all together, so these are sifted from all."""
        job, items = self._job, self._items_for(goal)
        if self._parts.count == 1:
            [(patterns, counts)] = self._parts.map(partial(_whole_search, items, goal, allowance), job)
            return Itemsets(*patterns, counts)
        own, room = goal, max(2 * allowance.itemsets, _TRIAL_CANDIDATES)
        if goal.kind != FREQUENT:
            lengths = {"min_length": goal.min_length, "max_length": min(goal.max_length + 1, NO_LIMIT)}
            own, room, items = EVERYTHING._replace(**lengths), max(room, _CANDIDATES), (items[0], None)  # type: ignore[arg-type]
        mine = partial(_search, items, own, Allowance(room, "", 40, 8))
        patterns, counts = partition.frequent(self._parts, self._whole.total, goal.min_count, mine, count_itemsets, job)
        found = Itemsets(*patterns, counts) if goal.kind == FREQUENT else _sifted(Itemsets(*patterns, counts), goal)
        if len(found.counts) > allowance.itemsets:
            raise job.past_limit(allowance.too_many, f"{WAYS_OUT}, or raise max_results")
        job.need(len(found.counts) * allowance.itemset_bytes + len(found.items) * allowance.item_bytes, WAYS_OUT)
        return found

    def _items_for(self, goal: Goal) -> tuple[Array, Array | None]:
        return self._allowed & (self._whole.counts >= goal.min_count), self._needed


def _search(
    items: tuple[Array, Array | None], goal: Goal, allowance: Allowance, baskets: Baskets, least: int, job: Job
) -> Counted:
    found = Database(baskets, least, job, *items).itemsets(goal._replace(min_count=least), allowance)
    return Counted(Lists(found.offsets, found.items), found.counts)


def _whole_search(
    items: tuple[Array, Array | None], goal: Goal, allowance: Allowance, part: Baskets, job: Job
) -> Counted:
    return _search(items, goal, allowance, part, goal.min_count, job)


def _top_count(items: tuple[Array, Array | None], goal: Goal, top: int, total: int, part: Baskets, job: Job) -> int:
    least = partition.least_in(part, goal.min_count, total)
    return Database(part, least, job, *items).top_count(goal._replace(min_count=least), top)


def with_subsets(found: Itemsets, parts: Parts[Baskets], job: Job) -> Itemsets:
    """The itemsets and all their subsets, counted in one more pass."""
    levels, below = [], pa.nulls(0, pa.large_binary())
    for _, rows in _by_length(found):
        level = from_bytes(pa.concat_arrays([_as_bytes(rows), below]).unique())
        levels.append(level)
        job.need(40 * rows.shape[1] * len(level.values), WAYS_OUT)
        below = pa.concat_arrays(list(_shortened(level.values.reshape(-1, rows.shape[1])))).unique()
    patterns = arrow.joined_lists(levels)
    return Itemsets(*patterns, parts.total(partial(count_itemsets, patterns), np.add, job))


def _sifted(found: Itemsets, goal: Goal) -> Itemsets:
    """Those that the goal wants, of all that are frequent."""
    sizes, patterns = np.diff(found.offsets), as_bytes(Lists(found.offsets, found.items))
    is_kept = sizes <= goal.max_length
    for members, rows in _by_length(found):
        others = np.flatnonzero(sizes == rows.shape[1] - 1)
        known = patterns.take(arrow.wrap(others))
        for shorter in _shortened(rows) if len(others) else ():
            subsets = others[arrow.view(pc.index_in(shorter, known))]
            is_kept[subsets[found.counts[subsets] == found.counts[members]] if goal.kind == CLOSED else subsets] = False
    if len(goal.limits) and len(sizes):
        is_kept &= (np.add.reduceat(goal.values[found.items], found.offsets[:-1]) <= goal.limits).all(axis=1)
    return found.where(is_kept)


def _by_length(found: Itemsets) -> Iterator[tuple[Array, Array]]:
    """For each length, from the longest down: which itemsets have it, and a row of items for each."""
    sizes = np.diff(found.offsets)
    for length in range(sizes.max(initial=0), 0, -1):
        members = np.flatnonzero(sizes == length)
        yield members, found.items[found.offsets[members, None] + np.arange(length)]


def _shortened(rows: Array) -> Iterator[pa.Array]:
    return (_as_bytes(np.delete(rows, at, axis=1)) for at in range(rows.shape[1]))


def _as_bytes(rows: Array) -> pa.Array:
    return as_bytes(Lists(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel()))
