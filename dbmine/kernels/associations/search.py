"""A statement's search in one group: its thresholds and constraints, and how far down the most frequent k reach."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dbmine.kernels.associations.baskets import Baskets, gather
from dbmine.kernels.associations.constraints import Constraints, constrained, needed_items, read_constraints
from dbmine.kernels.associations.itemsets import EVERYTHING, NO_LIMIT, Allowance, Database, Itemsets
from dbmine.kernels.associations.kin import ancestors_of, without_kin
from dbmine.kernels.associations.parted import PartedDatabase, gather_parts, with_subsets
from dbmine.kernels.associations.pattern import KINDS
from dbmine.kernels.associations.subsets import Subsets, index_subsets
from dbmine.kernels.job import Array, Group, Job
from dbmine.kernels.parts import Parts

Gathered = tuple[Baskets, Parts[Baskets] | None]


@dataclass(frozen=True)
class Options:
    kind: str
    support: str  # a fraction
    floors: tuple[int, int, int]  # the least count: for an input that weighs less than the second, the first
    min_length: int
    max_length: int | None
    max_results: int
    top: int | None  # only so many of the most frequent results, and their ties, are needed
    sides: Sequence[int]  # of the constraints
    constants: Mapping[str, Any] | None = None
    max_consequent: int | None = None


class Search:
    def __init__(
        self, gathered: Gathered, min_count: int, options: Options, constraints: Constraints, job: Job
    ) -> None:
        (baskets, self._parts), self.job = gathered, job
        self.baskets = baskets
        self.constraints = constraints.over(baskets.codes)
        lengths = min(options.min_length, NO_LIMIT), min(options.max_length or NO_LIMIT, NO_LIMIT)
        goal = EVERYTHING._replace(
            kind=KINDS[options.kind], min_count=min(min_count, 2**62), min_length=lengths[0], max_length=lengths[1]
        )
        if options.constants and options.constants.get("kin"):
            goal = goal._replace(ancestors=ancestors_of(options.constants["kin"], baskets.codes))
        self.goal, self._allowed = constrained(
            goal, self.constraints, baskets.counts >= goal.min_count, options.max_consequent
        )
        self._built: tuple[int, Database | PartedDatabase] | None = None

    def itemsets(self, allowance: Allowance, min_count: int, **changes: int) -> Itemsets:
        goal = self.goal._replace(min_count=min_count, **changes)  # type: ignore[arg-type]
        return without_kin(self._database(min_count).itemsets(goal, allowance), goal.ancestors)

    def count_of_top(self, top: int) -> int:
        """The count of the top-th most frequent itemset, or the least count if there are fewer.

        The threshold rises as the search goes. It starts from a guess, as most items never matter; if that is too high,
        it starts again from lower down.
        """
        counts = np.sort(self.baskets.counts[self._allowed])
        if not len(counts) or self.goal.max_length < self.goal.min_length:
            return self.goal.min_count
        items = top if self.goal.min_length == 1 else math.isqrt(2 * top) + self.goal.min_length
        guess = int(counts[-min(items, len(counts))]) // (1 if self.goal.min_length == 1 else 8)
        while True:
            guess = max(min(guess, self._built[0]) if self._built else guess, self.goal.min_count)
            count = self._database(guess).top_count(self.goal._replace(min_count=guess), top)
            self.job.check()
            if count or guess == self.goal.min_count:
                return max(count, guess)
            guess //= 3

    def subsets(self, itemsets: Itemsets, are_all_found: bool) -> Subsets:
        if self._parts and not are_all_found:
            itemsets, are_all_found = with_subsets(itemsets, self._parts, self.job), True
        return index_subsets(itemsets, are_all_found, self.baskets, self.job)

    def database(
        self, min_count: int, allowed: Array | None = None, needed: Array | None = None
    ) -> Database | PartedDatabase:
        if self._parts:
            return PartedDatabase(self.baskets, self._parts, self.job, allowed, needed)
        return Database(self.baskets, min_count, self.job, allowed, needed)

    def _database(self, min_count: int) -> Database | PartedDatabase:
        if self._built is None or self._built[0] > min_count:
            self._built = None
            self._built = min_count, self.database(min_count, self._allowed, needed_items(self.goal))
        return self._built[1]

    def release(self) -> None:
        self._built = None

    def codes(self, items: Array) -> Array:
        """Items as the caller numbers them."""
        codes = self.baskets.codes
        return codes[items] if len(codes) and codes[-1] >= len(codes) else items


def searches(groups: Sequence[Group], options: Options, job: Job) -> list[Search]:
    gathered = [gather_parts(each.parts, job) if each.parts else (gather(each.columns, job), None) for each in groups]
    job.label_bytes += options.constants["label_bytes"] if options.constants else 0
    least = least_counts([baskets.total for baskets, _ in gathered], options.support, options.floors)
    constraints = read_constraints(options.sides, options.constants)
    return [Search(each, count, options, constraints, job) for each, count in zip(gathered, least, strict=True)]


def least_counts(totals: Sequence[int], support: str, floors: tuple[int, int, int]) -> list[int]:
    """For groups of these sizes."""
    small, boundary, large = floors
    share, whole = Fraction(support).as_integer_ratio()
    floor = small if sum(totals) < boundary else large
    return [max(floor, -(-total * share // whole)) for total in totals]
