"""Rules from frequent itemsets (Agrawal and Srikant 1994).

Moving an item from the antecedent to the consequent never raises confidence, so consequents grow only while they pass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.itemsets import Itemsets
from dbmine.kernels.jit import kernel, product_at_least, signed, step, unsigned
from dbmine.kernels.job import Array, Job, Lists, spans

_GRAIN = 3_000  # itemsets that are worth a part
_LONGEST = 64  # an itemset's subsets are all in memory, so it is far shorter than this


class Thresholds(NamedTuple):
    confidence: tuple[int, int]  # numerator and denominator
    lift: tuple[int, int]
    min_length: int
    max_consequent: int
    total: int  # baskets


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


_NO_RULES = _empty_rules(0, 0, 0)


def derive_rules(
    itemsets: Itemsets, thresholds: Thresholds, max_rules: int, admit: Callable[[Census], None], job: Job
) -> tuple[Rules, Census]:
    """Count the rules, let `admit` refuse them, and then write them. `itemsets` holds every subset of its members."""
    seed = 0
    while not _index(
        itemsets, seed, table := np.zeros((2 << (3 * len(itemsets.counts) // 2).bit_length(), 2), np.int64)
    ):
        seed += 1
    parts = spans(len(itemsets.counts), job.parts_for(len(itemsets.counts), _GRAIN, per_thread=8))
    fruitful = np.ones(len(itemsets.counts), np.bool_)
    counted: list[Census] = []

    def walk(part: int, rules: Rules, start: tuple[int, int, int]) -> Census:
        return Census(
            *_walk(itemsets, *parts[part], fruitful, table, seed, thresholds, max_rules, rules, start, job.stop)
        )

    def count(part: int) -> Census:
        counted.append(census := walk(part, _NO_RULES, (0, 0, 0)))
        admit(_combined(counted))
        return census

    censuses = job.map(count, range(len(parts)), progress=0.1)
    whole = _combined(censuses)
    if not whole.rules:
        return _NO_RULES, whole
    rules = _empty_rules(*whole[:3])
    job.map(lambda part: walk(part, rules, _combined(censuses[:part])[:3]), range(len(parts)), progress=0.1)
    return rules, whole


def _combined(censuses: list[Census]) -> Census:
    rules, left, right, confidence, lift = zip(Census(0, 0, 0, 0.0, 0.0), *censuses, strict=True)
    return Census(sum(rules), sum(left), sum(right), max(confidence), max(lift))


@step
def _item_key(item: int, seed: int) -> int:
    """SplitMix64 of an item. An itemset's key is its items' keys XORed, so a subset's key is one step away."""
    key = unsigned(item + 1 + (seed << 32)) * unsigned(0x9E3779B97F4A7C15)
    key = (key ^ (key >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return signed(key ^ (key >> unsigned(31)))


@step
def _slot(table: Array, key: int) -> int:
    slot = key & (len(table) - 1)
    while table[slot, 0] != key and table[slot, 1]:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _index(itemsets: Itemsets, seed: int, table: Array) -> bool:
    """Fill a hash table of (key, count). Fails if two itemsets share a key; otherwise a key is as good as its set."""
    for row in range(len(itemsets.counts)):
        key = 0
        for at in range(itemsets.offsets[row], itemsets.offsets[row + 1]):
            key ^= _item_key(itemsets.items[at], seed)
        slot = _slot(table, key)
        if table[slot, 1]:
            return False
        table[slot, 0], table[slot, 1] = key, itemsets.counts[row]
    return True


@kernel
def _walk(
    itemsets: Itemsets,
    begin: int,
    end: int,
    fruitful: Array,
    table: Array,
    seed: int,
    thresholds: Thresholds,
    max_rules: int,
    rules: Rules,
    start: tuple[int, int, int],
    stop: Array,
) -> tuple[int, int, int, float, float]:
    """Take the census of a stretch of itemsets, and write their rules from `start` on if `rules` has room."""
    rule, left, right = start
    best_confidence = best_lift = 0.0
    confidence, lift, total = thresholds.confidence, thresholds.lift, thresholds.total
    keys = np.empty(_LONGEST, np.int64)
    chosen = np.empty(_LONGEST, np.int64)  # positions of the consequent's items, ascending
    for row in range(begin, end):
        first, n_both = itemsets.offsets[row], itemsets.counts[row]
        length = itemsets.offsets[row + 1] - first
        if length < thresholds.min_length or not fruitful[row]:
            continue
        whole_key = right_key = size = position = 0
        for at in range(length):
            keys[at] = _item_key(itemsets.items[first + at], seed)
            whole_key ^= keys[at]
        rules_before = rule
        while (size or position < length) and rule <= max_rules and not stop[0]:
            if position == length or size == min(thresholds.max_consequent, length - 1):
                size -= 1
                right_key ^= keys[chosen[size]]
                position = chosen[size] + 1
                continue
            n_left = table[_slot(table, whole_key ^ right_key ^ keys[position]), 1]
            best_confidence = max(best_confidence, n_both / n_left)
            position += 1
            if not product_at_least(n_both, confidence[1], 1, n_left, confidence[0], 1):
                continue
            chosen[size] = position - 1
            right_key ^= keys[position - 1]
            size += 1
            n_right = table[_slot(table, right_key), 1]
            best_lift = max(best_lift, n_both / n_left * total / n_right)
            if not product_at_least(n_both, total, lift[1], n_left, n_right, lift[0]):
                continue
            if len(rules.n_both):
                moved = 0
                for at in range(length):
                    if moved < size and chosen[moved] == at:
                        rules.consequent.values[right + moved] = itemsets.items[first + at]
                        moved += 1
                    else:
                        rules.antecedent.values[left + at - moved] = itemsets.items[first + at]
                rules.n_both[rule], rules.n_left[rule], rules.n_right[rule] = n_both, n_left, n_right
                rules.antecedent.offsets[rule + 1] = left + length - size
                rules.consequent.offsets[rule + 1] = right + size
            rule, left, right = rule + 1, left + length - size, right + size
        fruitful[row] = rule > rules_before
    return rule, left, right, best_confidence, best_lift
