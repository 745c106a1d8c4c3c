"""FP-growth (Han, Pei and Yin 2000) over flat arrays.

A pattern grows by one item, and the search goes on in that item's conditional database: the baskets that hold it, cut
down to the commoner items that are still frequent. A database is rows while it is sparse (rows.py), and bitmaps from
where those are quicker (dense.py). Neither has a tree's pointers to chase.

An item that is in every basket of a conditional database is a perfect extension: any subset of such items joins the
pattern at the same count. They leave the search, and one record stands for all those itemsets (records.py).
"""

import numpy as np

from dbmine.kernels.associations.bitmaps import Bitmaps, aligned_words, words_for
from dbmine.kernels.associations.dense import BEGIN, END, NEXT, OPEN, Stack, grow_bitmaps, needs, with_room
from dbmine.kernels.associations.pattern import FREQUENT, Goal, Pattern, has_perfect_extensions, is_promising, visit
from dbmine.kernels.associations.records import HEAD
from dbmine.kernels.associations.rows import WHOLE_ROWS, Rows, count_prefixes, project_bitmaps, project_rows
from dbmine.kernels.instructions import BLOCK, LANES
from dbmine.kernels.jit import inner, kernel, signed, step, unsigned
from dbmine.kernels.job import Array

_FEW_BLOCKS = 24


@inner
def prefers_bitmaps(items: int, baskets: int, cells: float, planes: int, min_count: int) -> bool:
    """Compares what counting all pairs would cost in either form, in measured nanoseconds.

    Rows shrink from level to level and bitmaps do not, so long bitmaps must also stay well filled to the end.
    """
    blocks = words_for(baskets) // BLOCK
    if blocks > max(_FEW_BLOCKS, min_count >> max(planes - 1, 0)):
        return False
    return items * items * (1 + 0.4 * blocks * (planes + 1)) <= cells * (20 + cells / max(baskets, 1))


@kernel
def grow(
    root: Rows, dense_root: Bitmaps, weights: Array, leaders: int, part: int, parts: int, goal: Goal, stop: Array
) -> tuple[Array, int, float, float, int]:
    """Search below every `parts`-th of the root's last `leaders` ranks. A `dense_root` has the ranks in reverse.

    Gives the records, their size, the itemsets and items that they stand for, and the top-th count or 0.
    """
    width = len(root.items)
    pattern = Pattern(
        np.empty(width + LANES, np.int32),
        np.empty(width + LANES, np.int32),
        np.zeros(width + 1, np.int64),
        np.empty((width + 1, len(goal.limits)), np.float64),
        np.zeros(1, np.int64),
        np.zeros(max(goal.top, 1), np.int64),
        np.zeros(3, np.float64),
    )
    pattern.floor[0] = goal.min_count
    for constraint in range(len(goal.limits)):
        pattern.least[0, constraint] = 0.0
        for item in root.items:
            pattern.least[0, constraint] += min(goal.values[item, constraint], 0.0)
    stack = Stack(
        np.zeros((width + 1, 4), np.int64), np.empty(width, np.int32), np.empty(width, np.int64), aligned_words(width)
    )
    records, size = np.empty(1024, np.int32), signed(0)
    tally = np.zeros(width + 1, np.int64)  # [rank]: its count in the conditional database; all 0 between uses
    seen, places = np.empty(width + 1, np.int32), np.empty(width, np.int32)
    ranges = np.zeros((width + 1, 2), np.int64)  # [depth]: the rank to grow next, and the end of those to grow
    databases = [root]
    ranges[0, 0], ranges[0, 1] = width - leaders + part, 0 if dense_root.words else width
    base, spare = dense_root, aligned_words(width)
    level, stride, depth = signed(-1), parts, signed(0)  # of the search over bitmaps
    if dense_root.words:
        for rank in range(width):
            stack.items[rank], stack.counts[rank] = root.items[rank], root.counts[rank]
        stack.levels[0, END], stack.levels[0, NEXT], level = width, leaders - 1 - part, 0
    while len(databases) and not stop[0] and not pattern.found[2]:
        if size + HEAD + len(pattern.items) + LANES > len(records):
            records = _enlarged(records, size, len(pattern.items) + HEAD + LANES)
        if level >= 0:
            stack = with_room(stack, *needs(stack, level, base.words))
            size, level = grow_bitmaps(base, stack, level, stride, pattern, depth, goal, records, size, stop)
            continue
        depth = len(databases)
        rank = ranges[depth - 1, 0]
        if rank >= ranges[depth - 1, 1]:
            databases.pop()
            continue
        ranges[depth - 1, 0] += parts if depth == 1 else 1
        rows = databases[depth - 1]
        count, baskets = rows.counts[rank], rows.first[rank + 1] - rows.first[rank]
        if not is_promising(pattern, goal, depth - 1, rows.items[rank], count):
            continue
        pattern.items[depth - 1] = rows.items[rank]
        end = rank if goal.kind == FREQUENT else WHOLE_ROWS
        distinct = read = 0
        if goal.kind != FREQUENT or depth < goal.max_length:
            distinct, read = count_prefixes(rows, rank, end, weights, tally, seen)
        kept, growth, weight = _sift(rows, rank, tally, seen, distinct, pattern, depth, goal, stack)
        if growth >= 0:
            size, goes_on = visit(
                pattern, goal, depth, count, stack.items[kept - growth :], growth, kept > 0, records, size
            )
            has_leaves = goal.kind == FREQUENT and (kept == 1 or depth + 1 == goal.max_length)
            if goes_on and (
                has_leaves
                or prefers_bitmaps(kept, baskets, weight / count * baskets, dense_root.planes, pattern.floor[0])
            ):
                words = 0 if has_leaves else words_for(baskets)
                if len(spare) < (kept + 1 + dense_root.planes) * words:
                    spare = aligned_words(2 * (kept + 1 + dense_root.planes) * words)
                base, level, stride = Bitmaps(spare, words, kept + 1, dense_root.planes), 0, 1
                stack.levels[0, BEGIN], stack.levels[0, OPEN], stack.levels[0, END] = 0, kept - growth, kept
                stack.levels[0, NEXT] = kept - 1
                if words:
                    _order(rows, tally, seen, kept, growth, stack, places)
                    project_bitmaps(rows, rank, end, weights, tally, base)
            elif goes_on:
                databases.append(project_rows(rows, rank, end, tally, kept, read))
                ranges[depth, 0], ranges[depth, 1] = 0, growth
        for at in range(kept):
            tally[seen[at]] = 0
    return records, size, pattern.found[0], pattern.found[1], pattern.heap[0]


@step
def _sift(
    rows: Rows,
    rank: int,
    tally: Array,
    seen: Array,
    distinct: int,
    pattern: Pattern,
    length: int,
    goal: Goal,
    stack: Stack,
) -> tuple[int, int, float]:
    """Sort out what was seen with `rank`: perfect extensions go to the pattern, and frequent items are stacked.

    Gives how many stay, how many of those may grow the pattern (-1 if it is not closed), and their summed counts.
    """
    count, perfect, floor = rows.counts[rank], pattern.perfects[length - 1], pattern.floor[0]
    kept = closing = 0
    is_elsewhere, weight = False, 0.0
    for at in range(distinct):
        other = seen[at]
        if tally[other] == count and has_perfect_extensions(goal):
            is_elsewhere |= other > rank
            if other < rank:
                pattern.perfect[perfect] = rows.items[other]
                perfect += 1
        elif tally[other] >= floor:
            weight += tally[other]
            seen[kept] = other
            if other > rank:
                seen[kept], seen[closing] = seen[closing], other
                closing += 1
            kept += 1
            continue
        tally[other] = 0
    for at in range(kept):
        stack.items[at], stack.counts[at] = rows.items[seen[at]], tally[seen[at]]
    pattern.perfects[length] = perfect
    return kept, -1 if is_elsewhere else kept - closing, weight


@step
def _order(rows: Rows, tally: Array, seen: Array, kept: int, growth: int, stack: Stack, places: Array) -> None:
    """Stack the items that may grow the pattern rarest first, and turn each tally into one more than its place."""
    first = kept - growth
    for at in range(kept):
        place, count = min(at, first), stack.counts[at]
        for other in range(unsigned(first), unsigned(kept if at >= first else first)):
            place += stack.counts[other] < count + (signed(other) < at)
        places[at] = place
    for at in range(kept):
        stack.items[places[at]], stack.counts[places[at]] = rows.items[seen[at]], tally[seen[at]]
        tally[seen[at]] = places[at] + 1


@inner
def _enlarged(records: Array, size: int, more: int) -> Array:
    larger = np.empty(3 * (size + more), np.int32)
    for at in range(unsigned(size)):
        larger[at] = records[at]
    return larger
