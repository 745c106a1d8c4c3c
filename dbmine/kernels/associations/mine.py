"""The kernels that plans call: itemsets or rules for each group, within the limits on all groups together."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from dbmine.errors import LimitError
from dbmine.kernels.associations import advice
from dbmine.kernels.associations.itemsets import NO_LIMIT, WAYS_OUT, Allowance, Itemsets, check_cells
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
from dbmine.kernels.associations.subsets import index_subsets
from dbmine.kernels.job import Columns, Group, Job, Lists

_ITEMSETS_FOR_RULES = 10_000_000  # rules may come from this many itemsets, however low max_results is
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
            _top_itemsets(search, options.top, allowance)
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


def _top_itemsets(search: Search, top: int, allowance: Allowance) -> Itemsets:
    """At least the best `top`. Ties go to the shorter itemset, so of very many ties the long ones are never listed."""
    count = search.count_of_top(min(top, allowance.itemsets + 1))
    try:
        return search.itemsets(allowance._replace(itemsets=min(allowance.itemsets, 4 * top + 10_000)), count)
    except LimitError:
        above = search.itemsets(allowance, count + 1)
    pieces = [above]
    for length in range(search.goal.min_length, search.goal.max_length + 1):
        found = search.itemsets(allowance, count, min_length=length, max_length=length)
        is_tied = found.counts == count
        items = found.items.reshape(-1, length)[is_tied].ravel()
        ends = sum(len(piece.items) for piece in pieces) + np.arange(length, len(items) + 1, length, dtype=np.int32)
        pieces.append(Itemsets(ends, items, found.counts[is_tied]))
        if sum(len(piece.counts) for piece in pieces) >= top or length >= len(search.baskets.codes):
            break
    return Itemsets(*map(np.concatenate, zip(*pieces, strict=True)))


def mine_rules(
    groups: Sequence[Group], job: Job, unit: int, confidence: str, lift: str, redundant: bool, **given: Any
) -> list[Columns]:
    options = Options(**given)
    each = searches(groups, options, job)
    most = max(options.max_results, _ITEMSETS_FOR_RULES)
    allowance = Allowance(most, f"The rules would come from over {most:,} itemsets, which is past max_results", 110, 8)
    ratios = Fraction(confidence).as_integer_ratio(), Fraction(lift).as_integer_ratio()
    so_far = NO_CENSUS

    def size(census: Census) -> float:
        return (48 * census.rules + (4 + job.label_bytes) * (census.left_items + census.right_items)) * _COPIES

    def admit(census: Census) -> None:
        if so_far.rules + census.rules > options.max_results:
            too_many = f"There are more rules than max_results ({options.max_results:,})"
            raise job.past_limit(too_many, f"{_RULE_WAYS_OUT}, or raise max_results")
        job.need(size(census), _RULE_WAYS_OUT)
        check_cells(census.left_items + census.right_items, job)

    def rules_from(search: Search, min_count: int) -> tuple[Rules, Census]:
        goal = search.goal
        has_subsets = not len(goal.limits) or bool((goal.values >= 0).all())
        itemsets = search.itemsets(allowance, min_count, min_length=1 if has_subsets else goal.min_length)
        longest = int(np.diff(itemsets.offsets).max(initial=0))
        if longest > LONGEST:
            raise job.past_limit(f"A rule can have at most {LONGEST} items", "Set max_length")
        if longest < goal.min_length:
            return NO_RULES, NO_CENSUS
        subsets = index_subsets(itemsets, has_subsets, search.baskets, job)
        sizes = goal.min_length, options.max_consequent or NO_LIMIT
        thresholds = Thresholds(*ratios, *sizes, redundant, search.baskets.total, options.max_results)
        return derive_rules(itemsets, subsets, thresholds, search.constraints, admit, job)

    def mine(index: int) -> Columns:
        nonlocal so_far
        search, top = each[index], options.top or 0
        wanted = 3 * top  # the most frequent rules come from the most frequent itemsets, but not each has a rule
        while True:
            min_count = search.count_of_top(min(wanted, most + 1)) if top else search.goal.min_count
            rules, census = rules_from(search, min_count)
            if census.rules >= top or min_count == search.goal.min_count:
                break
            wanted = int(wanted * min(8, 1.5 * top / max(census.rules, 1))) + 1
        search.release()
        job.keep(size(census), _RULE_WAYS_OUT)
        so_far = combined([so_far, census])
        sides = {
            name: side._replace(values=search.codes(side.values))
            for name, side in zip(Rules._fields, rules[:2], strict=False)
        }
        return rules._asdict() | sides | {"n": np.full(census.rules, search.baskets.total)}

    results = job.each_group(groups, mine)
    if not so_far.rules:
        job.notices.append(f"No rules. {advice.on_rules(so_far, each, unit)}")
    return results
