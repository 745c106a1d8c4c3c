"""The most frequent results, with no threshold to start from.

Ties go to the result with fewer items. So where there are too many ties to list, the long ones need not be.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbmine.errors import LimitError
from dbmine.kernels.associations.itemsets import Allowance, Itemsets
from dbmine.kernels.associations.rules import LONGEST, Rules
from dbmine.kernels.associations.search import Search

_TRIAL = 200_000  # results beyond which a threshold that was only a guess is given up


def top_itemsets(search: Search, top: int, allowance: Allowance) -> Itemsets:
    """At least the best `top`."""
    count = search.count_of_top(min(top, allowance.itemsets + 1))
    try:
        return search.itemsets(allowance._replace(itemsets=min(allowance.itemsets, 4 * top + _TRIAL)), count)
    except LimitError:
        pieces = [search.itemsets(allowance, count + 1)]
    for length in range(search.goal.min_length, min(search.goal.max_length, len(search.baskets.codes)) + 1):
        found = search.itemsets(allowance, count, min_length=length, max_length=length)
        is_tied = found.counts == count
        items = found.items.reshape(-1, length)[is_tied].ravel()
        ends = sum(len(piece.items) for piece in pieces) + np.arange(length, len(items) + 1, length, dtype=np.int32)
        pieces.append(Itemsets(ends, items, found.counts[is_tied]))
        if sum(len(piece.counts) for piece in pieces) >= top:
            break
    return Itemsets(*map(np.concatenate, zip(*pieces, strict=True)))


class Band(NamedTuple):
    """Which of a search's rules to find."""

    min_count: int
    limit: int | None = None  # on itemsets and on rules, if it is lower than the statement's
    tied_length: int | None = None  # only rules of exactly that count, up to this length


def top_rules(
    search: Search, top: int, is_enough_optional: bool, find: Callable[[Band], Rules]
) -> tuple[list[Rules], bool]:
    """Pieces with at least the best `top` rules, and whether there may be more.

    The most frequent rules come from the most frequent itemsets, but not each has a rule: so take more and more of
    those. If `is_enough_optional`, settle for fewer rules than `top` where more would be slow.
    """
    least, limit = search.goal.min_count, 4 * top + _TRIAL
    wanted = min(3 * top, 3000)
    too_high, too_low = int(search.baskets.counts.max(initial=0)) + 1, 0  # thresholds with too few rules, and too many
    found = find(Band(too_high))
    while too_high > least:
        if too_low + 1 == too_high:
            if is_enough_optional and len(found.n_both):
                break
            for length in range(search.goal.min_length, min(search.goal.max_length, LONGEST) + 1):
                ties = find(Band(too_low, None, length))
                if len(found.n_both) + len(ties.n_both) >= top or (is_enough_optional and len(ties.n_both)):
                    return [found, ties], True
            too_high, too_low, found, limit = too_low, 0, find(Band(too_low)), 10 * limit
            continue
        count = (too_low + too_high) // 2 if too_low else min(search.count_of_top(min(wanted, limit)), too_high - 1)
        try:
            rules = find(Band(count, limit))
        except LimitError:
            too_low = count
            continue
        if len(rules.n_both) >= top:
            return [rules], count > least
        too_high, found = count, rules
        if wanted >= limit // 2 and is_enough_optional and len(found.n_both):
            break
        wanted = int(wanted * min(8, max(1.5, 1.5 * top / max(len(rules.n_both), 1))))
        limit = max(limit, 0 if is_enough_optional and len(found.n_both) else 2 * wanted)
    return [found], too_high > least
