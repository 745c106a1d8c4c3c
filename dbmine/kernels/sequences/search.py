"""One group's patterns or rules at a least count, searched on several threads; and the most frequent with none."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dbmine.errors import LimitError
from dbmine.kernels.associations.itemsets import NO_LIMIT
from dbmine.kernels.associations.pattern import FREQUENT, KINDS
from dbmine.kernels.job import Array, Job
from dbmine.kernels.sequences import trie
from dbmine.kernels.sequences.events import Events, count_items, gather, keep_items
from dbmine.kernels.sequences.growth import Goal, grow
from dbmine.kernels.sequences.projection import first_occurrences
from dbmine.kernels.sequences.trie import COUNT, FIELDS, IS_WANTED, LENGTH, PARENT

WAYS_OUT = "Raise support, set a lower max_length or max_gap, mine fewer items"
_GRAIN = 2_000  # entries that are worth a part of the search
_ENTRY_BYTES, _NODE_BYTES = 64, 100
_TRIAL = 200_000  # patterns beyond which a threshold that was only a guess is given up


@dataclass(frozen=True)
class Wish:
    kind: str
    min_length: int
    max_length: int | None
    max_patterns: int  # that the search may visit
    confidence: str | None = None  # a fraction, if rules are wanted
    lift: str = "0"
    max_consequent: int | None = None


class Found(NamedTuple):
    nodes: Array
    labels: Array  # the caller's code for each of their items
    chosen: Array  # the node of each result
    sides: tuple[Array, ...] = ()  # of rules: the nodes of their antecedents and their consequents, and their waits


class Search:
    def __init__(self, columns: Mapping[str, Array], wish: Wish, job: Job) -> None:
        job.need(len(columns["item"]) * _ENTRY_BYTES, "Mine fewer rows")
        self._wish, self._job = wish, job
        self._may_copy = "latest" not in columns
        self._events, self._labels = gather(columns, job)
        self.total = len(self._events.firsts) - 1
        self.counts, self._sizes = np.zeros((2, len(self._labels)), np.int64)
        count_items(self._events, self.counts, self._sizes)

    def at(self, min_count: int, room: int = NO_LIMIT, tied_length: int = NO_LIMIT) -> Found:
        """Patterns of just that count have `tied_length` items at most."""
        wish = self._wish
        max_length = min(wish.max_length or NO_LIMIT, NO_LIMIT)
        tied_length = min(tied_length, max_length)
        sifts = (
            wish.kind != "frequent" and self._events.is_limited
        )  # after the search, which must look one item further
        goal = Goal(
            FREQUENT if sifts else KINDS[wish.kind],
            min(min_count, self.total + 1),
            max_length + sifts,
            tied_length + sifts,
            not (self._events.is_limited or self._events.has_sets),
            self._may_copy,
            Fraction(wish.confidence or 0).as_integer_ratio(),
            0 if wish.confidence is None else min(wish.max_consequent or NO_LIMIT, NO_LIMIT),
            min(room, wish.max_patterns),
        )
        items = np.flatnonzero(self.counts >= goal.min_count)
        nodes, rules = self._grown(items, goal)
        longest = int(nodes[:, LENGTH].max(initial=0))
        if sifts:
            trie.drop_contained(nodes, trie.index(nodes), longest, wish.kind == "maximal")
        is_wanted = (nodes[:, IS_WANTED] > 0) & (nodes[:, LENGTH] >= wish.min_length)
        is_wanted &= nodes[:, LENGTH] <= np.where(nodes[:, COUNT] == min_count, tied_length, max_length)
        if wish.confidence is None:
            return Found(nodes, self._labels[items], np.flatnonzero(is_wanted))
        wholes, lefts = np.ascontiguousarray(rules[:, :2].T, np.int64)
        rights = trie.consequents(nodes, trie.index(nodes), longest, wholes, lefts)
        is_kept = is_wanted[wholes] & self._have_lift(*(nodes[each, COUNT] for each in (wholes, lefts, rights)))
        return Found(nodes, self._labels[items], wholes[is_kept], (lefts[is_kept], rights[is_kept], rules[is_kept, 2]))

    def _have_lift(self, both: Array, left: Array, right: Array) -> Array:
        above, below = Fraction(self._wish.lift).as_integer_ratio()
        exact = np.int64 if max(above, below) * self.total**2 < 2**63 else object
        is_enough: Array = both.astype(exact) * self.total * below >= left.astype(exact) * right.astype(exact) * above
        return is_enough.astype(bool)

    def _with_only(self, items: Array) -> Events:
        events, ranks = self._events, np.full(len(self.counts), -1, np.int64)
        if len(items) == len(ranks):
            return events
        ranks[items] = np.arange(len(items))
        entries, starts = np.empty(self._sizes[items].sum() + 1, np.int64), np.empty_like(events.starts)
        keep_items(events, ranks, entries, starts)
        return events._replace(entries=entries, starts=starts)

    def _grown(self, items: Array, goal: Goal) -> tuple[Array, Array]:
        job, events, counts = self._job, self._with_only(items), self.counts[items]
        slots = np.append(0, (counts if goal.is_plain else self._sizes[items]).cumsum())
        firsts = np.empty((slots[-1], 3), np.int32)
        first_occurrences(events, goal.is_plain, slots[:-1].copy(), firsts)
        order = np.argsort(-counts, kind="stable")
        parts = min(job.parts_for(len(events.entries), _GRAIN, per_thread=16), len(items))
        room = min(goal.room, int(job.free_memory / _NODE_BYTES))
        sizes: list[int] = []

        def search(part: int) -> tuple[Array, Array]:
            own = goal._replace(room=room - sum(sizes))
            nodes, rules = grow(events, firsts, slots, counts, order[part::parts].copy(), own, job.stop)
            sizes.append(max(len(nodes), len(rules)))
            job.need(sum(sizes) * _NODE_BYTES, WAYS_OUT)
            if sum(sizes) > room:
                too_many = f"The search would pass {room:,} patterns, which is past max_results"
                raise job.past_limit(too_many, f"{WAYS_OUT}, or raise max_results")
            return nodes, rules

        pieces, before = job.map(search, range(parts), progress=0.9), 0
        for nodes, rules in pieces:
            nodes[:, PARENT] += before * (nodes[:, PARENT] >= 0)
            rules[:, :2] += before
            before += len(nodes)
        nothing = np.empty((0, FIELDS), np.int32), np.empty((0, 3))
        nodes, rules = map(np.concatenate, zip(nothing, *pieces, strict=True))
        return nodes, rules


def most_frequent(at: Callable[..., Found], top: int, least: int, most: int) -> Found:
    """At least the best `top`, by ever lower counts. Ties go to the shorter, so the long ones need not be listed."""
    room, too_high, too_low = 4 * top + _TRIAL, max(most, least) + 1, 0
    while True:
        if too_low + 1 == too_high:
            count, length = too_low, 1
            while True:
                found = at(count, tied_length=length)
                if len(found.chosen) >= top or found.nodes[:, LENGTH].max(initial=0) < length:
                    break
                length += 1 + length // 8
            too_low, room = 0, 10 * room
        else:
            count = (too_low + too_high) // 2 if too_low else max(least, too_high * 3 // 5)
            try:
                found = at(count, room)
            except LimitError:
                too_low = count
                continue
        if len(found.chosen) >= top or count == least:
            return found
        too_high = count


def quickly(at: Callable[..., Found], least: int, most: int) -> tuple[Found, int]:
    """At the lowest of `least`, its double and so on whose search is short, and that count."""
    count = least << max((most // least).bit_length() - 1, 0)
    found = at(count)
    with suppress(LimitError):
        while count > least:
            found = at(count // 2, _TRIAL)
            count //= 2
    return found, count
