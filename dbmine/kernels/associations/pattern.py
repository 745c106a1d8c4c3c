"""What a search looks for, where it stands, and what it does at each pattern, whatever form its database has."""

from typing import NamedTuple

from dbmine.kernels.associations.records import write_record
from dbmine.kernels.jit import signed, step
from dbmine.kernels.job import Array

FREQUENT, CLOSED, MAXIMAL = range(3)
KINDS = {"frequent": FREQUENT, "closed": CLOSED, "maximal": MAXIMAL}


class Goal(NamedTuple):
    kind: int
    min_count: int
    min_length: int
    max_length: int
    max_itemsets: float  # the search ends once it has found more itemsets than this,
    max_items: float  # or more items in all of them
    values: Array  # [item, constraint]: an itemset is wanted if, for each constraint, its items' values
    limits: Array  # add up to no more than this
    top: int  # if not 0, write nothing, but raise the least count to that of the top-th most frequent itemset
    ancestors: Array  # [item, turn]: items that it implies, and that are not wanted beside it; or -1


class Pattern(NamedTuple):
    items: Array  # in the order in which they were added
    perfect: Array  # perfect extensions: items that are in every basket that holds the pattern
    perfects: Array  # [length]: how many the pattern had at that length
    least: Array  # [length, constraint]: the least sum that the pattern of that length can grow to
    floor: Array  # the least count
    heap: Array  # the highest counts so far, lowest first
    found: Array  # itemsets so far, items in them, and 1 once either is past its bound


@step
def has_perfect_extensions(goal: Goal) -> bool:
    """Under a constraint not every subset of them is wanted, so they stay in the search."""
    return goal.kind != FREQUENT or len(goal.limits) == 0


@step
def is_promising(pattern: Pattern, goal: Goal, length: int, item: int, count: int) -> bool:
    """Whether to grow the pattern of this length by an item."""
    for constraint in range(len(goal.limits)):
        if pattern.least[length, constraint] + max(goal.values[item, constraint], 0.0) > goal.limits[constraint]:
            return False
    return count >= pattern.floor[0]  # type: ignore[no-any-return]


@step
def visit(
    pattern: Pattern,
    goal: Goal,
    length: int,
    count: int,
    candidates: Array,
    growth: int,
    extensible: bool,
    records: Array,
    size: int,
) -> tuple[int, bool]:
    """Record the pattern, which `growth` candidates can extend. Gives the records' size, and whether to go on.

    `extensible` says whether any item at all leaves the pattern frequent.
    """
    if goal.ancestors.shape[1]:
        _drop_ancestors(pattern, goal, length)
    perfect = pattern.perfects[length]
    fixed = length if goal.kind == FREQUENT else length + perfect
    is_wanted = fixed <= goal.max_length and not (goal.kind == MAXIMAL and extensible)
    goes_on = growth > 0 and fixed < goal.max_length and length + perfect + growth >= goal.min_length
    for constraint in range(len(goal.limits)):
        own = 0.0
        for at in range(length):
            own += goal.values[pattern.items[at], constraint]
        for at in range(perfect):
            own += goal.values[pattern.perfect[at], constraint]
        is_wanted &= own <= goal.limits[constraint]
        for at in range(growth):
            own += min(goal.values[candidates[at], constraint], 0.0)
        pattern.least[length, constraint] = own
        goes_on &= own <= goal.limits[constraint]
    if not is_wanted or length + perfect < goal.min_length:
        return size, goes_on
    optional = length + perfect - fixed
    itemsets = items = 0.0
    for extra in range(max(goal.min_length - fixed, 0), min(optional, goal.max_length - fixed) + 1):
        ways = 1.0  # to choose that many extensions: whole at every step, so exact until far past any bound
        for chosen in range(min(extra, optional - extra)):
            ways = ways * (optional - chosen) / (chosen + 1)
        itemsets, items = itemsets + ways, items + ways * (fixed + extra)
        if itemsets > 2.0**40:
            break
    if goal.top:
        _raise_floor(pattern, count, itemsets)
        return size, goes_on
    pattern.found[0] += itemsets
    pattern.found[1] += items
    if pattern.found[0] > goal.max_itemsets or pattern.found[1] > goal.max_items:
        pattern.found[2] = 1
    return write_record(records, size, count, pattern.items, length, pattern.perfect, perfect, optional), goes_on


@step
def _drop_ancestors(pattern: Pattern, goal: Goal, length: int) -> None:
    """An ancestor is the commoner, so it comes up after its item, and then as a perfect extension."""
    kept = pattern.perfects[length - 1]
    for at in range(kept, pattern.perfects[length]):
        pattern.perfect[kept], is_kept = pattern.perfect[at], True
        for turn in range(goal.ancestors.shape[1]):
            is_kept &= goal.ancestors[pattern.items[length - 1], turn] != pattern.perfect[kept]
        kept += is_kept
    pattern.perfects[length] = kept


@step
def _raise_floor(pattern: Pattern, count: int, itemsets: float) -> None:
    """From here on only itemsets that beat the lowest of the best matter."""
    heap = pattern.heap
    while itemsets > 0 and count > heap[0]:
        itemsets -= 1
        at = signed(0)
        while 2 * at + 1 < len(heap):
            left, right = 2 * at + 1, min(2 * at + 2, len(heap) - 1)
            child = right if heap[right] < heap[left] else left
            if heap[child] >= count:
                break
            heap[at] = heap[child]
            at = child
        heap[at] = count
    pattern.floor[0] = max(pattern.floor[0], heap[0] + 1)
