"""The definitions, in exact fractions and with no cleverness."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import comb


def subsets(items, longest=None):
    for length in range(1, min(len(items), longest or len(items)) + 1):
        yield from combinations(sorted(items), length)


def itemsets(baskets, min_count, max_length=None, weights=None):
    counts = Counter()
    for basket, weight in zip(baskets, weights or [1] * len(baskets), strict=True):
        for itemset in subsets(set(basket) - {None}, max_length):
            counts[itemset] += weight
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def rules(frequent, total, confidence=0, lift=0, min_length=2, max_consequent=None):
    """(antecedent, consequent): (support, confidence, lift, count)"""
    found = {}
    for itemset, count in frequent.items():
        for right in subsets(itemset, max_consequent):
            left = tuple(item for item in itemset if item not in right)
            if left and len(itemset) >= min_length:
                own_confidence = Fraction(count) / frequent[left]
                own_lift = own_confidence * total / frequent[right]
                if own_confidence >= confidence and own_lift >= lift:
                    found[left, right] = (Fraction(count) / total, own_confidence, own_lift, count)
    return found


def _with_one_more(frequent):
    """Each itemset that has a frequent superset, with the highest count of one."""
    best = {}
    for itemset, count in frequent.items():
        for smaller in combinations(itemset, len(itemset) - 1):
            best[smaller] = max(best.get(smaller, 0), count)
    return best


def closed(frequent):
    best = _with_one_more(frequent)
    return {itemset: count for itemset, count in frequent.items() if best.get(itemset) != count}


def maximal(frequent):
    best = _with_one_more(frequent)
    return {itemset: count for itemset, count in frequent.items() if itemset not in best}


def is_redundant(frequent, left, right):
    def confidence(antecedent):
        return Fraction(frequent[tuple(sorted(antecedent + right))]) / frequent[antecedent]

    return any(confidence(general) >= confidence(left) for general in subsets(left) if general != left)


def fisher_p(n_both, n_left, n_right, n):
    tail = sum(comb(n_left, k) * comb(n - n_left, n_right - k) for k in range(n_both, min(n_left, n_right) + 1))
    return Fraction(tail, comb(n, n_right))
