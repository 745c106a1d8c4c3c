"""The definitions, in exact fractions and with no cleverness."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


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
