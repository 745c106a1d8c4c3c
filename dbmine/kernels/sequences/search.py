"""One group's patterns or rules at a least count; and the most frequent with none."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from dbmine.errors import LimitError
from dbmine.kernels.associations.itemsets import NO_LIMIT
from dbmine.kernels.associations.pattern import FREQUENT, KINDS
from dbmine.kernels.job import Array, Group, Job
from dbmine.kernels.sequences import trie
from dbmine.kernels.sequences.growth import Goal
from dbmine.kernels.sequences.log import Log, read_log
from dbmine.kernels.sequences.parted import PartedLog
from dbmine.kernels.sequences.trie import COUNT, IS_WANTED, LAST_CODE, LENGTH, PARENT

_TRIAL = 200_000  # patterns beyond which a threshold that was only a guess is given up


@dataclass(frozen=True)
class Wish:
    kind: str
    min_length: int
    max_length: int | None
    max_patterns: int  # that the search may visit
    has_max_gap: bool
    confidence: str | None = None  # a fraction, if rules are wanted
    lift: str = "0"
    max_consequent: int | None = None


class Found(NamedTuple):
    nodes: Array
    labels: Array  # the caller's code for each of their items
    chosen: Array  # the node of each result
    sides: tuple[Array, ...] = ()  # of rules: the nodes of their antecedents and their consequents, and their waits


class Search:
    def __init__(self, group: Group, wish: Wish, job: Job) -> None:
        self._wish, self._job = wish, job
        self._log = (
            PartedLog(group.parts, job) if group.parts else read_log(group.columns, job, wish.kind != "frequent")
        )
        self.total, self.counts = self._log.total, self._log.counts

    def at(self, min_count: int, room: int = NO_LIMIT, tied_length: int = NO_LIMIT) -> Found:
        """Patterns of just that count have `tied_length` items at most."""
        log, find = self._log, partial(_found, self._wish, min_count, room, tied_length)
        if isinstance(log, PartedLog) and log.parts.count == 1:
            return next(log.parts.map(find, self._job))
        return find(log, self._job)


def _found(wish: Wish, min_count: int, room: int, tied_length: int, log: Log | PartedLog, job: Job) -> Found:
    max_length = min(wish.max_length or NO_LIMIT, NO_LIMIT)
    tied_length = min(tied_length, max_length)
    # Closed and maximal patterns are then sifted after the search, which must look one item further.
    sifts = wish.kind != "frequent" and (isinstance(log, PartedLog) or log.events.is_limited)
    goal = Goal(
        FREQUENT if sifts else KINDS[wish.kind],
        min(min_count, log.total + 1),
        max_length + sifts,
        tied_length + sifts,
        False,
        not wish.has_max_gap,
        Fraction(wish.confidence or 0).as_integer_ratio(),
        0 if wish.confidence is None else min(wish.max_consequent or NO_LIMIT, NO_LIMIT),
        min(room, wish.max_patterns),
    )
    if isinstance(log, PartedLog):
        labels, nodes = log.labels, log.frequent(goal)
        rules = _confident(nodes, goal, log.total)
    else:
        items = np.flatnonzero(log.counts >= goal.min_count)
        labels, (nodes, rules) = log.labels[items], log.grown(items, goal, job)
    longest = int(nodes[:, LENGTH].max(initial=0))
    if sifts:
        trie.drop_contained(nodes, trie.index(nodes), longest, wish.kind == "maximal")
    is_wanted = (nodes[:, IS_WANTED] > 0) & (nodes[:, LENGTH] >= wish.min_length)
    is_wanted &= nodes[:, LENGTH] <= np.where(nodes[:, COUNT] == min_count, tied_length, max_length)
    if wish.confidence is None:
        return Found(nodes, labels, np.flatnonzero(is_wanted))
    wholes, lefts = np.ascontiguousarray(rules[:, :2].T, np.int64)
    rights = trie.consequents(nodes, trie.index(nodes), longest, wholes, lefts)
    both, left, right = (nodes[each, COUNT] for each in (wholes, lefts, rights))
    is_kept = is_wanted[wholes] & _reach(Fraction(wish.lift) / max(log.total, 1), both, left, right, log.total)
    wholes, lefts = wholes[is_kept], lefts[is_kept]
    waits = log.waits(nodes, wholes, lefts) if isinstance(log, PartedLog) else rules[is_kept, 2]
    return Found(nodes, labels, wholes, (lefts, rights[is_kept], waits))


def _confident(nodes: Array, goal: Goal, total: int) -> Array:
    """Each rule's node and its antecedent's, from the counts alone."""
    rules, wholes = [np.empty((0, 2), np.int64)], np.flatnonzero(nodes[:, PARENT] >= 0)
    firsts = wholes  # the node of the consequent's first item
    while len(wholes) and len(rules) <= goal.max_consequent:
        lefts = nodes[firsts, PARENT]
        passes = _reach(
            Fraction(*goal.confidence), nodes[wholes, COUNT], nodes[lefts, COUNT], np.ones_like(lefts), total
        )
        rules.append(np.column_stack([wholes, lefts])[passes & (nodes[firsts, LAST_CODE] & 1 > 0)])
        goes_on = passes & (nodes[lefts, PARENT] >= 0)
        wholes, firsts = wholes[goes_on], lefts[goes_on]
    return np.concatenate(rules)


def _reach(bound: Fraction, both: Array, left: Array, right: Array, total: int) -> Array:
    """Whether both / (left * right) is at least the bound. No count is above the total."""
    above, below = bound.as_integer_ratio()
    exact = np.int64 if max(above * total, below) * max(total, 1) < 2**63 else object
    is_enough: Array = both.astype(exact) * below >= left.astype(exact) * right.astype(exact) * above
    return is_enough.astype(bool)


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
