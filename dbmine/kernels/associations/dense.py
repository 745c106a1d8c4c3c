"""The search over bitmaps, as in Eclat (Zaki 2000): a conditional database is its parent's, ANDed with one bitmap.

A level's candidates lie together on a stack. Those after the one being grown may join it. Those before it may not, and
matter only to closed and maximal itemsets: if one is in all of a pattern's baskets, then the pattern's closure and all
that grows from it are found elsewhere (LCM's test; Uno, Kiyomi and Arimura 2004).
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.bitmaps import Bitmaps, aligned_words, weight_of_both
from dbmine.kernels.associations.pattern import (
    FREQUENT,
    MAXIMAL,
    Goal,
    Pattern,
    has_perfect_extensions,
    is_promising,
    visit,
)
from dbmine.kernels.associations.records import HEAD
from dbmine.kernels.instructions import LANES, store_both
from dbmine.kernels.jit import inner, step
from dbmine.kernels.job import Array

BEGIN, OPEN, END, NEXT = range(
    4
)  # a level's candidates; where those that it grows begin; and the next of these to grow


class Stack(NamedTuple):
    levels: Array  # [level, BEGIN to NEXT]
    items: Array  # [candidate]
    counts: Array
    bits: Array  # the bitmaps of the candidates above level 0


@inner
def with_room(stack: Stack, candidates: int, words: int) -> Stack:
    """The stack, with room for so many candidates and so many words of their bitmaps."""
    if candidates <= len(stack.items) and words <= len(stack.bits):
        return stack
    size = max(2 * candidates, len(stack.items))
    larger = Stack(
        stack.levels, np.empty(size, np.int32), np.empty(size, np.int64), aligned_words(max(2 * words, len(stack.bits)))
    )
    for at in range(len(stack.items)):
        larger.items[at], larger.counts[at] = stack.items[at], stack.counts[at]
    for at in range(len(stack.bits)):
        larger.bits[at] = stack.bits[at]
    return larger


@step
def needs(stack: Stack, level: int, words: int) -> tuple[int, int]:
    """The room that growing a candidate of this level may take."""
    candidates = 2 * stack.levels[level, END] - stack.levels[level, BEGIN] + 2
    return candidates, (candidates - stack.levels[0, END]) * words


@step
def grow_bitmaps(
    base: Bitmaps,
    stack: Stack,
    level: int,
    stride: int,
    pattern: Pattern,
    depth: int,
    goal: Goal,
    records: Array,
    size: int,
    stop: Array,
) -> tuple[int, int]:
    """Search on from `level`, taking every `stride`-th candidate of level 0, whose bitmaps are `base`.

    Gives the records' size, and the level to call again with once there is more room; that is -1 at the end.
    """
    levels, items, counts, bits = stack
    words, above = base.words, levels[0, END]
    while level >= 0 and not stop[0] and not pattern.found[2]:
        begin, end, own = levels[level, BEGIN], levels[level, END], levels[level, NEXT]
        if own < levels[level, OPEN]:
            level -= 1
            continue
        room = needs(stack, level, words)
        if room[0] > len(items) or room[1] > len(bits) or size + HEAD + len(pattern.items) + LANES > len(records):
            return size, level
        levels[level, NEXT] -= 1 if level else stride
        length, count = depth + level + 1, counts[own]
        if not is_promising(pattern, goal, length - 1, items[own], count):
            continue
        pattern.items[length - 1] = items[own]
        perfect, floor = pattern.perfects[length - 1], pattern.floor[0]
        source, offset = (bits, above) if level else (base.bits, 0)
        mine = (own - offset) * words
        top = end
        is_elsewhere = False
        if goal.kind != FREQUENT:
            for other in range(begin, own):
                both = weight_of_both(base, source, mine, source, (other - offset) * words, bits, (top - above) * words)
                if both == count:
                    is_elsewhere = True
                    break
                if both >= floor:
                    store_both(bits, (top - above) * words, source, mine, source, (other - offset) * words, words)
                    items[top], counts[top] = items[other], both
                    top += 1
        if is_elsewhere:
            continue
        first_open = top
        if goal.kind != FREQUENT or length < goal.max_length:
            for other in range(own + 1, end):
                both = weight_of_both(base, source, mine, source, (other - offset) * words, bits, (top - above) * words)
                if both < floor:
                    continue
                if both == count and has_perfect_extensions(goal):
                    pattern.perfect[perfect] = items[other]
                    perfect += 1
                else:
                    store_both(bits, (top - above) * words, source, mine, source, (other - offset) * words, words)
                    items[top], counts[top] = items[other], both
                    top += 1
        extensible = top > end
        if goal.kind == MAXIMAL and top > first_open:
            together, is_covered = _look_ahead(base, stack, end - above, first_open - above, top - above, floor)
            if together >= floor:
                for other in range(first_open, top):
                    pattern.perfect[perfect] = items[other]
                    perfect += 1
                count, top, extensible = together, first_open, is_covered
        pattern.perfects[length] = perfect
        size, goes_on = visit(
            pattern, goal, length, count, items[first_open:], top - first_open, extensible, records, size
        )
        if goes_on:
            level += 1
            levels[level, BEGIN], levels[level, OPEN], levels[level, END], levels[level, NEXT] = (
                end,
                first_open,
                top,
                top - 1,
            )
    return size, -1


@step
def _look_ahead(base: Bitmaps, stack: Stack, begin: int, first_open: int, end: int, floor: int) -> tuple[int, bool]:
    """MaxMiner's test (Bayardo 1998): the count of all open candidates together, and whether another can join them."""
    bits, words = stack.bits, base.words
    together, spare = end * words, (end + 1) * words
    store_both(bits, together, bits, first_open * words, bits, first_open * words, words)
    count = 0
    for other in range(first_open, end):
        count = weight_of_both(base, bits, together, bits, other * words, bits, spare)
        if count < floor:
            return count, False
        store_both(bits, together, bits, together, bits, other * words, words)
    for other in range(begin, first_open):
        if weight_of_both(base, bits, together, bits, other * words, bits, spare) >= floor:
            return count, True
    return count, False
