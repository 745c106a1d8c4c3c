"""One group's sequences in parts. Between them, items go by their places among the labels of all parts."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from dbmine.kernels import partition
from dbmine.kernels.arrow import joined_lists
from dbmine.kernels.job import Array, Job, Lists
from dbmine.kernels.partition import Counted
from dbmine.kernels.parts import Parts
from dbmine.kernels.sequences import trie
from dbmine.kernels.sequences.counting import Cuts, follow_trie
from dbmine.kernels.sequences.growth import Goal
from dbmine.kernels.sequences.log import Log, check_room, read_log, shares
from dbmine.kernels.sequences.trie import COUNT, LAST_CODE, LENGTH, PARENT, SIZE

_TRIAL_CANDIDATES = 1_000_000  # that a part may have, however few results are allowed
_NO_RULES, _NO_WINDOWS = np.empty(0, np.int64), np.empty((0, 2))


class PartedLog:
    def __init__(self, columns: Parts[Mapping[str, Array]], job: Job) -> None:
        self.parts, self._job = columns.kept(read_log, job), job
        self.labels, self.counts, self.total = self.parts.total(_items, partition.item_totals, job)

    def frequent(self, goal: Goal) -> Array:
        """The nodes of all patterns that reach the goal's count."""
        if goal.tied_length >= goal.max_length:
            pieces = [self._counted(goal.min_count, goal.max_length, goal)]
        else:
            pieces = [
                self._counted(goal.min_count + 1, goal.max_length, goal),
                self._counted(goal.min_count, goal.tied_length, goal),
            ]
        nodes, ends = trie.of_patterns(joined_lists([piece.patterns for piece in pieces]))
        nodes[ends, COUNT] = np.concatenate([piece.counts for piece in pieces])
        check_room(len(nodes), goal.room, self._job)
        return nodes

    def waits(self, nodes: Array, wholes: Array, lefts: Array) -> Array:
        """Each rule's median. It lies between the least and the greatest of the parts' own, which one pass finds."""
        if not len(wholes):
            return np.empty(0)
        patterns, sizes = trie.as_codes(nodes, wholes, np.arange(len(self.labels))), nodes[lefts, SIZE].astype(np.int64)
        windows = self.parts.total(partial(_medians, self.labels, patterns, sizes), _widened, self._job)
        rows = self.parts.total(partial(_waits, self.labels, patterns, sizes, windows), _stacked, self._job)
        _, values, times = rows[np.lexsort((rows[:, 1], rows[:, 0]))].T
        counts = nodes[wholes, COUNT].astype(np.int64)
        before = counts.cumsum() - counts
        low, high = (
            values[times.cumsum().searchsorted(before + at, "right")] for at in ((counts - 1) // 2, counts // 2)
        )
        return np.asarray((low + high) / 2)

    def _counted(self, min_count: int, max_length: int, goal: Goal) -> Counted:
        room = max(2 * goal.room, _TRIAL_CANDIDATES)
        goal = goal._replace(max_length=max_length, tied_length=max_length, max_consequent=0, room=room)
        mine = partial(_mined, self.labels, self.counts >= min_count, goal)
        return partition.frequent(self.parts, self.total, min_count, mine, partial(_counts, self.labels), self._job)


def _items(log: Log, _: Job) -> tuple[Array, Array, int]:
    return log.labels, log.counts, log.total


def _mined(labels: Array, is_frequent: Array, goal: Goal, log: Log, least: int, job: Job) -> Counted:
    places = labels.searchsorted(log.labels)
    items = np.flatnonzero((log.counts >= least) & is_frequent[places])
    nodes, _ = log.grown(items, goal._replace(min_count=least), job)
    return Counted(trie.as_codes(nodes, np.arange(len(nodes)), places[items]), nodes[:, COUNT])


def _counts(labels: Array, patterns: Lists, log: Log, job: Job) -> Array:
    return _followed(labels, patterns, _NO_RULES, _NO_WINDOWS, log, job)[0]


def _medians(labels: Array, patterns: Lists, sizes: Array, log: Log, job: Job) -> Array:
    rules, medians, _ = _waits(labels, patterns, sizes, _NO_WINDOWS, log, job).T
    windows = np.tile([np.inf, -np.inf], (len(sizes), 1))
    windows[rules.astype(int)] = medians[:, None]
    return windows


def _widened(one: Array, other: Array) -> Array:
    return np.column_stack([np.minimum(one[:, 0], other[:, 0]), np.maximum(one[:, 1], other[:, 1])])


def _waits(labels: Array, patterns: Lists, sizes: Array, windows: Array, log: Log, job: Job) -> Array:
    rows = _followed(labels, patterns, sizes, windows, log, job)[1]
    return np.asarray(rows[rows[:, 2] > 0])


def _stacked(one: Array, other: Array) -> Array:
    return np.concatenate([one, other])


def _followed(labels: Array, patterns: Lists, sizes: Array, windows: Array, log: Log, job: Job) -> tuple[Array, Array]:
    """The patterns' counts; and with `sizes`, the waits of a rule for each."""
    nodes, ends = trie.of_patterns(patterns)
    places = labels.searchsorted(log.labels)
    items = np.flatnonzero(np.isin(places, nodes[:, LAST_CODE] >> 1) & (log.counts > 0))
    ranks = np.full(len(labels), -1)
    ranks[places[items]] = np.arange(len(items))
    own = ranks[nodes[:, LAST_CODE] >> 1]
    nodes[:, LAST_CODE] = 2 * own + (nodes[:, LAST_CODE] & 1)
    children = _listed(np.where(own >= 0, nodes[:, PARENT], -1), len(nodes))
    roots, firsts = np.full(len(items), -1), np.flatnonzero((nodes[:, LENGTH] == 1) & (own >= 0))
    roots[own[firsts]] = firsts
    start, counts = log.start(items), np.zeros(len(nodes), np.int64)
    cuts = Cuts(_listed(ends[: len(sizes)], len(nodes)), sizes, windows)

    def count(share: Array) -> Array:
        return follow_trie(
            start, log.is_plain, nodes, children, roots[share][roots[share] >= 0], cuts, counts, job.stop
        )

    waits = np.concatenate([np.empty((0, 3)), *job.map(count, shares(start, job))])
    return counts[ends], waits


def _listed(owners: Array, count: int) -> Lists:
    """For each of so many owners, which rows have it. A row with -1 has none."""
    sizes = np.bincount(owners + 1, minlength=count + 1)
    return Lists(sizes.cumsum(), np.argsort(owners, kind="stable"))
