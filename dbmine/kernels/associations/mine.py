"""The kernels that plans call: itemsets or rules for each group, within the limits on all groups together."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from dbmine.kernels.arrow import joined, joined_lists
from dbmine.kernels.associations import advice
from dbmine.kernels.associations.itemsets import NO_LIMIT, WAYS_OUT, Allowance, check_cells
from dbmine.kernels.associations.rules import (
    LONGEST,
    NO_CENSUS,
    NO_RULES,
    Census,
    Rules,
    Thresholds,
    combined,
    derive_rules,
)
from dbmine.kernels.associations.search import Options, Search, searches
from dbmine.kernels.associations.top import Band, top_itemsets, top_rules
from dbmine.kernels.job import Columns, Group, Job, Lists

_COPIES = 3  # of a result that are alive while DuckDB sorts it and hands it over
_RULE_WAYS_OUT = "Raise support or confidence, set a lower max_length or max_consequent"


def mine_itemsets(groups: Sequence[Group], job: Job, unit: int, **given: Any) -> list[Columns]:
    options = Options(**given)
    each = searches(groups, options, job)
    too_many = f"There are more itemsets than max_results ({options.max_results:,})"
    allowance = Allowance(options.max_results, too_many, 24 * _COPIES, 4 + job.label_bytes * _COPIES)

    def mine(index: int) -> Columns:
        nonlocal allowance
        search = each[index]
        found = (
            top_itemsets(search, options.top, allowance)
            if options.top
            else search.itemsets(allowance, search.goal.min_count)
        )
        search.release()
        job.keep(len(found.counts) * allowance.itemset_bytes + len(found.items) * allowance.item_bytes, WAYS_OUT)
        allowance = allowance._replace(itemsets=allowance.itemsets - len(found.counts))
        total = np.full(len(found.counts), search.baskets.total)
        return {"itemset": Lists(found.offsets, search.codes(found.items)), "n_both": found.counts, "n": total}

    results = job.each_group(groups, mine)
    if allowance.itemsets == options.max_results:
        job.notices.append(f"No itemsets. {advice.on_itemsets(each, unit)}")
    return results


def mine_rules(
    groups: Sequence[Group],
    job: Job,
    unit: int,
    confidence: tuple[str, bool],
    lift: tuple[str, bool],
    max_itemsets: int,
    redundant: bool,
    is_top_a_guess: bool,
    **given: Any,
) -> list[Columns]:
    """`confidence` and `lift` are each a fraction, and whether a rule must be above it."""
    options = Options(**given)
    each = searches(groups, options, job)
    miner = _RuleMiner(options, _ratio(*confidence), _ratio(*lift), max_itemsets, redundant, is_top_a_guess, job)
    results = job.each_group(groups, lambda index: miner.mine(each[index]))
    if not miner.rules_so_far:
        job.notices.append(f"No rules. {advice.on_rules(miner.best, each, unit)}")
    return results


def _ratio(fraction: str, is_strict: bool) -> tuple[int, int, int]:
    return *Fraction(fraction).as_integer_ratio(), int(is_strict)


@dataclass
class _RuleMiner:
    """Mines one group after another, and counts their rules towards max_results."""

    options: Options
    confidence: tuple[int, int, int]
    lift: tuple[int, int, int]
    max_itemsets: int
    redundant: bool
    is_top_a_guess: bool
    job: Job
    rules_so_far: int = 0
    best: Census = NO_CENSUS

    def mine(self, search: Search) -> Columns:
        if self.options.top:
            pieces, is_cut = top_rules(search, self.options.top, self.is_top_a_guess, partial(self._rules, search))
        else:
            pieces, is_cut = [self._rules(search, Band(search.goal.min_count))], False
        search.release()
        left, right, *counts = zip(*pieces, strict=True)
        sides = [side._replace(values=search.codes(side.values)) for side in map(joined_lists, (left, right))]
        columns: dict[str, Any] = dict(
            zip(Rules._fields, [*sides, *(joined(own, np.int64) for own in counts)], strict=True)
        )
        rules = len(sides[0].offsets) - 1
        self.job.keep(self._size(rules, len(sides[0].values) + len(sides[1].values)), _RULE_WAYS_OUT)
        self.rules_so_far += rules
        return columns | {"n": np.full(rules, search.baskets.total), "is_cut": np.full(rules, is_cut, np.int32)}

    def _rules(self, search: Search, band: Band) -> Rules:
        goal, job = search.goal, self.job
        has_subsets = not len(goal.limits) or bool((goal.values >= 0).all())
        too_many = f"The rules would come from over {self.max_itemsets:,} itemsets, which is past max_results"
        itemsets = search.itemsets(
            Allowance(min(self.max_itemsets, band.limit or self.max_itemsets), too_many, 110, 8),
            band.min_count,
            min_length=1 if has_subsets else goal.min_length,
            max_length=band.tied_length or goal.max_length,
        )
        longest = int(np.diff(itemsets.offsets).max(initial=0))
        if longest > LONGEST:
            raise job.past_limit(f"A rule can have at most {LONGEST} items", "Set max_length")
        if longest < goal.min_length:
            return NO_RULES
        subsets = search.subsets(itemsets, has_subsets)
        room = min(self.options.max_results - self.rules_so_far, band.limit or self.max_itemsets)
        thresholds, admit = self._thresholds(search, band, room), partial(self._admit, room)
        rules, census = derive_rules(itemsets, subsets, thresholds, search.constraints, admit, job)
        self.best = combined([self.best, census])
        return rules

    def _thresholds(self, search: Search, band: Band, room: int) -> Thresholds:
        total, max_consequent = search.baskets.total, self.options.max_consequent or NO_LIMIT
        max_count = band.min_count if band.tied_length else total
        if self.options.top and self.lift[0]:  # lift is at most total / count
            max_count = min(max_count, total * self.lift[1] // self.lift[0])
        return Thresholds(
            self.confidence, self.lift, search.goal.min_length, max_consequent, self.redundant, total, max_count, room
        )

    def _admit(self, room: int, census: Census) -> None:
        if census.rules > room:
            too_many = f"There are more rules than max_results ({self.options.max_results:,})"
            raise self.job.past_limit(too_many, f"{_RULE_WAYS_OUT}, or raise max_results")
        self.job.need(self._size(census.rules, census.left_items + census.right_items), _RULE_WAYS_OUT)
        check_cells(census.left_items + census.right_items, self.job)

    def _size(self, rules: int, items: int) -> float:
        return (52 * rules + (4 + self.job.label_bytes) * items) * _COPIES
