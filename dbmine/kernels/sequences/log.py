"""Sequences in memory, and the growth of their patterns on several threads."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.sequences.events import Events, count_items, gather, keep_items
from dbmine.kernels.sequences.growth import Goal, grow
from dbmine.kernels.sequences.projection import first_occurrences
from dbmine.kernels.sequences.trie import FIELDS, PARENT

WAYS_OUT = "Raise support, set a lower max_length or max_gap, mine fewer items"
_GRAIN = 2_000  # entries that are worth a part of the search
_ENTRY_BYTES, _NODE_BYTES = 64, 100


class Start(NamedTuple):
    """What a search among some of the items begins with. They are numbered anew."""

    events: Events
    firsts: Array  # an item's occurrences are firsts[slots[item]:slots[item + 1]]
    slots: Array
    counts: Array


class Log(NamedTuple):
    events: Events
    labels: Array  # the caller's code of each item, ascending
    counts: Array  # [item]: how many sequences have it
    sizes: Array  # and how many events

    @property
    def total(self) -> int:
        return len(self.events.firsts) - 1

    @property
    def is_plain(self) -> bool:
        return not (self.events.is_limited or self.events.has_sets)

    def start(self, items: Array) -> Start:
        events, counts = self._with_only(items), self.counts[items]
        slots = np.append(0, (counts if self.is_plain else self.sizes[items]).cumsum())
        firsts = np.empty((slots[-1], 3), np.int32)
        first_occurrences(events, self.is_plain, slots[:-1].copy(), firsts)
        return Start(events, firsts, slots, counts)

    def grown(self, items: Array, goal: Goal, job: Job) -> tuple[Array, Array]:
        """The nodes and the rules, as `grow` gives them."""
        start, goal = self.start(items), goal._replace(is_plain=self.is_plain)
        room = min(goal.room, int(job.free_memory / _NODE_BYTES))
        sizes: list[int] = []

        def search(own: Array) -> tuple[Array, Array]:
            nodes, rules = grow(*start, own, goal._replace(room=room - sum(sizes)), job.stop)
            sizes.append(max(len(nodes), len(rules)))
            check_room(sum(sizes), room, job)
            return nodes, rules

        pieces, before = job.map(search, shares(start, job), progress=0.9), 0
        for nodes, rules in pieces:
            nodes[:, PARENT] += before * (nodes[:, PARENT] >= 0)
            rules[:, :2] += before
            before += len(nodes)
        nothing = np.empty((0, FIELDS), np.int32), np.empty((0, 3))
        nodes, rules = map(np.concatenate, zip(nothing, *pieces, strict=True))
        return nodes, rules

    def _with_only(self, items: Array) -> Events:
        events, ranks = self.events, np.full(len(self.counts), -1, np.int64)
        if len(items) == len(ranks):
            return events
        ranks[items] = np.arange(len(items))
        entries, starts = np.empty(self.sizes[items].sum() + 1, np.int64), np.empty_like(events.starts)
        keep_items(events, ranks, entries, starts)
        return events._replace(entries=entries, starts=starts)


def read_log(columns: Mapping[str, Array], job: Job, by_length: bool = False) -> Log:
    job.need(len(columns["item"]) * _ENTRY_BYTES, "Mine fewer rows")
    events, labels = gather(columns, job, by_length)
    counts, sizes = np.zeros((2, len(labels)), np.int64)
    count_items(events, counts, sizes)
    return Log(events, labels, counts, sizes)


def shares(start: Start, job: Job) -> list[Array]:
    """The items that each part of a search begins its patterns with."""
    order = np.argsort(-start.counts, kind="stable")
    parts = min(job.parts_for(len(start.events.entries), _GRAIN, per_thread=16), len(order))
    return [order[part::parts].copy() for part in range(parts)]


def check_room(patterns: int, room: int, job: Job) -> None:
    job.need(patterns * _NODE_BYTES, WAYS_OUT)
    if patterns > room:
        too_many = f"The search would pass {room:,} patterns, which is past max_results"
        raise job.past_limit(too_many, f"{WAYS_OUT}, or raise max_results")
