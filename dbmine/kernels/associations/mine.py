"""The kernels that plans call: itemsets or rules for each group, and advice when there are none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dbmine.errors import counted
from dbmine.kernels.associations.baskets import Baskets, gather
from dbmine.kernels.associations.itemsets import (
    EVERYTHING,
    NO_LIMIT,
    WAYS_OUT,
    Allowance,
    Database,
    Itemsets,
    check_cells,
)
from dbmine.kernels.associations.rules import Census, Thresholds, derive_rules
from dbmine.kernels.job import Columns, Group, Job, Lists

_ITEMSETS_FOR_RULES = 10_000_000  # rules may come from this many itemsets, however low max_results is
_COPIES = 3  # of a result that are alive while DuckDB sorts it and hands it over
_RULE_WAYS_OUT = "Raise support or confidence, set a lower max_length or max_consequent"


@dataclass(frozen=True)
class Search:
    support: str  # a fraction
    count: int | None
    is_first_look: bool
    min_length: int
    max_length: int | None
    max_results: int

    def min_counts(self, groups: Sequence[Baskets]) -> list[int]:
        floor = self.count or 1
        if self.is_first_look:
            floor = 10 if sum(baskets.total for baskets in groups) >= 100 else 2
        support = Fraction(self.support)
        return [max(floor, -(-baskets.total * support.numerator // support.denominator)) for baskets in groups]

    def lengths(self, shortest: int) -> tuple[int, int]:
        return min(shortest, NO_LIMIT), min(self.max_length or NO_LIMIT, NO_LIMIT)


def frequent_itemsets(
    baskets: Baskets, min_count: int, lengths: tuple[int, int], allowance: Allowance, job: Job
) -> Itemsets:
    goal = EVERYTHING._replace(min_count=min_count, min_length=lengths[0], max_length=lengths[1])
    found = Database(baskets, min_count, job).itemsets(goal, allowance)
    is_renumbered = len(baskets.codes) and baskets.codes[-1] >= len(baskets.codes)
    return found._replace(items=baskets.codes[found.items]) if is_renumbered else found


def mine_itemsets(groups: Sequence[Group], job: Job, **options: Any) -> list[Columns]:
    search = Search(**options)
    baskets = [gather(group.columns["basket"], group.columns["item"], job) for group in groups]
    min_counts = search.min_counts(baskets)
    too_many = f"There are more itemsets than max_results ({search.max_results:,})"
    allowance = Allowance(search.max_results, too_many, 24 * _COPIES, 4 + job.label_bytes * _COPIES)

    def mine(index: int) -> Columns:
        nonlocal allowance
        found = frequent_itemsets(baskets[index], min_counts[index], search.lengths(search.min_length), allowance, job)
        job.keep(len(found.counts) * allowance.itemset_bytes + len(found.items) * allowance.item_bytes, WAYS_OUT)
        allowance = allowance._replace(itemsets=allowance.itemsets - len(found.counts))
        total = np.full(len(found.counts), baskets[index].total)
        return {"itemset": Lists(found.offsets, found.items), "count": found.counts, "n": total}

    results = job.each_group(groups, mine)
    if allowance.itemsets == search.max_results:
        job.notices.append(f"No itemsets. {_best_support(baskets, search.min_length, job)}")
    return results


def mine_rules(
    groups: Sequence[Group], job: Job, confidence: str, lift: str, max_consequent: int | None, **options: Any
) -> list[Columns]:
    search = Search(**options)
    baskets = [gather(group.columns["basket"], group.columns["item"], job) for group in groups]
    min_counts = search.min_counts(baskets)
    most = max(search.max_results, _ITEMSETS_FOR_RULES)
    allowance = Allowance(most, f"The rules would come from over {most:,} itemsets, which is past max_results", 110, 8)
    ratios = Fraction(confidence).as_integer_ratio(), Fraction(lift).as_integer_ratio()
    room = search.max_results
    censuses: list[Census] = []

    def size(census: Census) -> float:
        return (48 * census.rules + (4 + job.label_bytes) * (census.left_items + census.right_items)) * _COPIES

    def admit(census: Census) -> None:
        if census.rules > room:
            too_many = f"There are more rules than max_results ({search.max_results:,})"
            raise job.past_limit(too_many, f"{_RULE_WAYS_OUT}, or raise max_results")
        job.need(size(census), _RULE_WAYS_OUT)
        check_cells(census.left_items + census.right_items, job)

    def mine(index: int) -> Columns:
        nonlocal room
        itemsets = frequent_itemsets(baskets[index], min_counts[index], search.lengths(1), allowance, job)
        thresholds = Thresholds(*ratios, search.min_length, max_consequent or NO_LIMIT, baskets[index].total)
        rules, census = derive_rules(itemsets, thresholds, room, admit, job)
        job.keep(size(census), _RULE_WAYS_OUT)
        room -= census.rules
        censuses.append(census)
        return rules._asdict() | {"n": np.full(census.rules, baskets[index].total)}

    results = job.each_group(groups, mine)
    if room == search.max_results:
        best_lift = max((census.best_lift for census in censuses), default=0)
        best_confidence = max((census.best_confidence for census in censuses), default=0)
        if best_lift:
            advice = f"At this support and confidence, the best lift is {_rounded_down(best_lift)}."
        elif best_confidence:
            advice = f"At this support, the best confidence is {_rounded_down(best_confidence)}."
        else:
            advice = _best_support(baskets, search.min_length, job)
        job.notices.append(f"No rules. {advice}")
    return results


def _best_support(groups: Sequence[Baskets], length: int, job: Job) -> str:
    """A sentence with the highest support that an itemset of this length has in any group."""
    if not any(baskets.total for baskets in groups):
        return "The input has no baskets."
    best = [(_best_count(baskets, length, job), baskets.total) for baskets in groups if baskets.total]
    count = max(count for count, _ in best)
    if not count:
        return f"No basket has {counted(length, 'item')}." + (" Is PER missing?" if length == 2 else "")
    support = _rounded_down(max(count / total for count, total in best))
    return f"For {counted(length, 'item')} or more, the best support is {support} and the best count is {count:,}."


def _best_count(baskets: Baskets, length: int, job: Job) -> int:
    length = min(length, NO_LIMIT)
    return Database(baskets, 1, job).top_count(EVERYTHING._replace(min_length=length, max_length=length), 1)


def _rounded_down(value: float) -> str:
    """Three digits, such that the value passes a threshold of that much."""
    digits = max(2 - math.floor(math.log10(value)), 0)
    return (
        f"{math.floor(value * 10**digits + 1e-9) / 10**digits:.{digits}f}".rstrip("0").rstrip(".")
        if digits
        else str(int(value))
    )
