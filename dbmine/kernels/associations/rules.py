"""Rules from frequent itemsets (Agrawal and Srikant 1994). A side is a mask of positions in its itemset.

Moving an item from the antecedent to the consequent never raises confidence, so consequents grow only while they pass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.constraints import LEFT, RIGHT, Constraints
from dbmine.kernels.associations.itemsets import Itemsets
from dbmine.kernels.associations.subsets import Subsets, item_key, subset_count
from dbmine.kernels.instructions import highest_bit, lowest_bit, product_at_least
from dbmine.kernels.jit import kernel, signed, step
from dbmine.kernels.job import Array, Job, Lists, spans

LONGEST = 62  # items in a rule
_GRAIN = 3_000  # itemsets that are worth a part


class Thresholds(NamedTuple):
    confidence: tuple[int, int, int]  # numerator, denominator, and 1 if a rule must be above it
    lift: tuple[int, int, int]
    min_length: int
    max_consequent: int
    keeps_redundant: bool
    total: int  # baskets
    max_count: int
    max_rules: int  # counting ends beyond this


class Rules(NamedTuple):
    antecedent: Lists
    consequent: Lists
    n_both: Array
    n_left: Array
    n_right: Array


class Census(NamedTuple):
    """What a stretch of itemsets gives."""

    rules: int
    left_items: int
    right_items: int
    best_confidence: float  # of any rule
    best_lift: float  # of the rules that are confident enough


def _empty_rules(rules: int, left_items: int, right_items: int) -> Rules:
    sides = [Lists(np.zeros(rules + 1, np.int32), np.empty(items, np.int32)) for items in (left_items, right_items)]
    return Rules(sides[0], sides[1], np.empty(rules, np.int64), np.empty(rules, np.int64), np.empty(rules, np.int64))


NO_RULES = _empty_rules(0, 0, 0)
NO_CENSUS = Census(0, 0, 0, 0.0, 0.0)


def derive_rules(
    itemsets: Itemsets,
    subsets: Subsets,
    thresholds: Thresholds,
    constraints: Constraints,
    admit: Callable[[Census], None],
    job: Job,
) -> tuple[Rules, Census]:
    """Count the rules, let `admit` refuse them, and then write them."""
    parts = spans(len(itemsets.counts), job.parts_for(len(itemsets.counts), _GRAIN, per_thread=8))
    fruitful = np.ones(len(itemsets.counts), np.bool_)
    counted: list[Census] = []

    def walk(part: int, rules: Rules, start: tuple[int, int, int]) -> Census:
        return Census(*_walk(itemsets, parts[part], fruitful, subsets, thresholds, constraints, rules, start, job.stop))

    def count(part: int) -> Census:
        counted.append(census := walk(part, NO_RULES, (0, 0, 0)))
        admit(combined(counted))
        return census

    censuses = job.map(count, range(len(parts)), progress=0.1)
    whole = combined(censuses)
    if not whole.rules:
        return NO_RULES, whole
    rules = _empty_rules(*whole[:3])
    job.map(lambda part: walk(part, rules, combined(censuses[:part])[:3]), range(len(parts)), progress=0.1)
    return rules, whole


def combined(censuses: list[Census]) -> Census:
    rules, left, right, confidence, lift = zip(NO_CENSUS, *censuses, strict=True)
    return Census(sum(rules), sum(left), sum(right), max(confidence), max(lift))


@kernel
def _walk(
    itemsets: Itemsets,
    rows: tuple[int, int],
    fruitful: Array,
    subsets: Subsets,
    thresholds: Thresholds,
    constraints: Constraints,
    rules: Rules,
    start: tuple[int, int, int],
    stop: Array,
) -> tuple[int, int, int, float, float]:
    """Take the census of a stretch of itemsets, and write their rules from `start` on if `rules` has room."""
    rule, left_end, right_end = start
    best_confidence = best_lift = 0.0
    confidence, lift, total = thresholds.confidence, thresholds.lift, thresholds.total
    keys, spare = np.empty(LONGEST, np.int64), np.empty(subsets.bitmaps.words, np.int64)
    for row in range(*rows):
        first, n_both = signed(itemsets.offsets[row]), itemsets.counts[row]
        length = itemsets.offsets[row + 1] - first
        if length < thresholds.min_length or n_both > thresholds.max_count or not fruitful[row]:
            continue
        for at in range(length):
            keys[at] = item_key(subsets, itemsets.items[first + at])
        whole, rules_before = (1 << length) - 1, rule
        chosen = size = position = signed(0)  # the consequent so far, its size, and the next position to add to it
        while (size or position < length) and rule <= thresholds.max_rules and not stop[0]:
            if position == length or size == min(thresholds.max_consequent, length - 1):
                position = highest_bit(chosen) + 1
                chosen, size = chosen ^ (1 << (position - 1)), size - 1
                continue
            right = chosen | (1 << position)
            position += 1
            left, undecided = whole ^ right, whole >> position << position
            if not _may_pass(constraints, itemsets.items, first, left ^ undecided, right, undecided):
                continue
            n_left = subset_count(subsets, keys, left, spare)
            is_allowed = _may_pass(constraints, itemsets.items, first, left, right, signed(0))
            best_confidence = max(best_confidence, is_allowed * n_both / n_left)
            if not _reaches(confidence, n_both, signed(1), n_left, signed(1)):
                continue
            chosen, size = right, size + 1
            if not is_allowed:
                continue
            n_right = subset_count(subsets, keys, right, spare)
            best_lift = max(best_lift, n_both / n_left * total / n_right)
            if not _reaches(lift, n_both, total, n_left, n_right):
                continue
            if not thresholds.keeps_redundant and _is_redundant(
                subsets, keys, left, right, n_both, n_left, spare, stop
            ):
                continue
            if len(rules.n_both):
                _write_side(rules.antecedent, rule, left_end, itemsets.items, first, left)
                _write_side(rules.consequent, rule, right_end, itemsets.items, first, right)
                rules.n_both[rule], rules.n_left[rule], rules.n_right[rule] = n_both, n_left, n_right
            rule, left_end, right_end = rule + 1, left_end + length - size, right_end + size
        fruitful[row] = rule > rules_before
    return rule, left_end, right_end, best_confidence, best_lift


@step
def _reaches(bound: tuple[int, int, int], a: int, b: int, x: int, y: int) -> bool:
    """Whether (a * b) / (x * y) passes the bound."""
    if bound[2]:
        return not product_at_least(x, y, bound[0], a, b, bound[1])
    return bool(product_at_least(a, b, bound[1], x, y, bound[0]))


@step
def _may_pass(constraints: Constraints, items: Array, first: int, left: int, right: int, undecided: int) -> bool:
    """Whether the constraints on the sides can hold, with the undecided items wherever they do least harm."""
    for constraint in range(len(constraints.limits)):
        side = constraints.sides[constraint]
        if side == LEFT or side == RIGHT:  # noqa: SIM109
            own, least = (left if side == LEFT else right) | undecided, 0.0
            while own:
                value = constraints.values[items[first + lowest_bit(own)], constraint]
                least += min(value, 0.0) if own & -own & undecided else value
                own &= own - 1
            if least > constraints.limits[constraint]:
                return False
    return True


@step
def _is_redundant(
    subsets: Subsets, keys: Array, left: int, right: int, n_both: int, n_left: int, spare: Array, stop: Array
) -> bool:
    """Whether a part of the antecedent is as confident. Parts with one item less are the likeliest, and go first."""
    singles, part = left, left
    while part and not stop[0]:
        if singles:
            general = left ^ (singles & -singles)
            singles &= singles - 1
        else:
            general = part = (part - 1) & left
        if general:
            both, alone = (
                subset_count(subsets, keys, general | right, spare),
                subset_count(subsets, keys, general, spare),
            )
            if product_at_least(both, n_left, 1, n_both, alone, 1):
                return True
    return False


@step
def _write_side(side: Lists, rule: int, end: int, items: Array, first: int, mask: int) -> None:
    while mask:
        side.values[end] = items[first + lowest_bit(mask)]
        mask &= mask - 1
        end += 1
    side.offsets[rule + 1] = end
