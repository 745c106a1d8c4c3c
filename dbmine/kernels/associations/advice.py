"""What would give a result, when there is none."""

import math
from collections.abc import Sequence

from dbmine.errors import LimitError, counted
from dbmine.kernels.associations.itemsets import EVERYTHING
from dbmine.kernels.associations.rules import Census
from dbmine.kernels.associations.search import Search

_LONGEST = 4  # looking for the best itemset of a greater length can take longer than any statement


def on_rules(census: Census, searches: Sequence[Search], unit: int) -> str:
    if census.best_lift:
        return f"At this support and confidence, the best lift is {_rounded_down(census.best_lift)}."
    if census.best_confidence:
        return f"At this support, the best confidence is {_rounded_down(census.best_confidence)}."
    return on_itemsets(searches, unit)


def on_itemsets(searches: Sequence[Search], unit: int) -> str:
    """`unit` is the weight of one basket."""
    searches = [search for search in searches if search.baskets.total]
    if not searches:
        return "The input has no baskets" + (" that weigh anything, to nine decimals." if unit > 1 else ".")
    if len(searches[0].constraints.limits):
        return "Nothing within the thresholds and lengths meets the conditions on the items."
    length = searches[0].goal.min_length
    if length > _LONGEST:
        return "Lower support or min_length."
    goal = EVERYTHING._replace(min_length=length, max_length=length)
    try:
        counts = [search.database(1).top_count(goal, 1) for search in searches]
    except LimitError:
        return "Lower support."
    if not max(counts):
        return f"No basket has {counted(length, 'item')}." + (" Is PER missing?" if length == 2 else "")
    if any(count >= search.goal.min_count for count, search in zip(counts, searches, strict=True)):
        return "Those of this kind are all longer than max_length."
    support = _rounded_down(max(count / search.baskets.total for count, search in zip(counts, searches, strict=True)))
    best = f"the best support is {support} and the best count is {max(counts) / unit:,.10g}"
    least = min(search.goal.min_count for search in searches) / unit
    return f"For {counted(length, 'item')} or more, {best}, where {least:,.10g} is needed."


def _rounded_down(value: float) -> str:
    """Three digits, such that the value passes a threshold of that much."""
    digits = max(2 - math.floor(math.log10(value)), 1)
    return f"{math.floor(value * 10**digits + 1e-9) / 10**digits:.{digits}f}".rstrip("0").rstrip(".")
