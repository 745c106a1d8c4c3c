"""PrefixSpan (Pei and others 2001), depth first over flat arrays.

A pattern grows by an item, which joins its last event or opens a new one. Where many of the items after its occurrences
are no longer frequent, the others are copied, and all that grows from it reads the copy.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.pattern import CLOSED, FREQUENT
from dbmine.kernels.instructions import product_at_least
from dbmine.kernels.jit import inner, kernel, signed, step
from dbmine.kernels.job import MAX_CELLS, Array
from dbmine.kernels.sequences.events import LAST, Events
from dbmine.kernels.sequences.matching import Pattern, has_room, median, skips_an_item, time_steps
from dbmine.kernels.sequences.projection import NEXT, Tally, copy_frequent, follow
from dbmine.kernels.sequences.trie import COUNT, FIELDS, IS_WANTED, LAST_CODE, LENGTH, PARENT, SIZE

# A pattern that waits has a node's fields, its range of occurrences, how much of the occurrences and of the copies
# was in use when it was made, whether it reads a copy, and how many items that has.
BEGIN, END, TOP, COPIED, IS_IN_COPY, WIDTH = range(FIELDS, FIELDS + 6)


class Goal(NamedTuple):
    kind: int  # other than FREQUENT only where there are no limits on time
    min_count: int
    max_length: int
    tied_length: int  # the most items in a pattern of just the least count
    is_plain: bool  # events are single items, and there are no limits on time
    may_copy: bool  # under max_gap, an item that cannot come next may come later
    confidence: tuple[int, int]  # of rules, as a fraction
    max_consequent: int  # 0 if no rules are wanted
    room: int  # the search ends once it has found more patterns or rules


@kernel
def grow(
    events: Events, firsts: Array, slots: Array, counts: Array, items: Array, goal: Goal, stop: Array
) -> tuple[Array, Array]:
    """The patterns that begin with these items, whose occurrences are firsts[slots[item]:slots[item + 1]].

    Gives their nodes, and for each rule that is confident enough its node, its antecedent's node and its median wait.
    """
    width = len(counts)
    tally, pattern = new_tally(width), new_pattern(events)
    waiting, occurrences = np.empty((64, WIDTH + 1), np.int64), np.empty((1024, 3), np.int32)
    nodes, rules, copies = np.empty((1024, FIELDS), np.int32), np.empty((64, 3), np.float64), np.empty(1024, np.int64)
    pending = found = ruled = turn = signed(0)
    while (pending or turn < len(items)) and not stop[0] and max(found, ruled) <= goal.room:
        if not pending:
            item, turn, pending = items[turn], turn + 1, 1
            end = slots[item + 1] - slots[item]
            occurrences = with_room(occurrences, 0, end)
            copy_rows(firsts[slots[item] :], occurrences, end)
            _wait(waiting[0], -1, 2 * item + 1, counts[item], 0, 0, 0, end)
            waiting[0, TOP], waiting[0, COPIED], waiting[0, IS_IN_COPY], waiting[0, WIDTH] = end, 0, 0, width
        pending -= 1
        own = waiting[pending]
        count, length, size, begin, end = own[COUNT], own[LENGTH], own[SIZE], own[BEGIN], own[END]
        top, copied, is_in_copy, breadth = own[TOP], own[COPIED], own[IS_IN_COPY], own[WIDTH]
        pattern.codes[length - 1], pattern.nodes[length - 1] = own[LAST_CODE], found
        find_events(pattern, length)
        if goal.kind != FREQUENT and _is_absorbed(events, pattern, size, occurrences[begin:end], count, tally):
            continue
        nodes = with_room(nodes, found, 1)
        for field in range(FIELDS):
            nodes[found, field] = own[field]
        found += 1
        if goal.max_consequent:
            rules = with_room(rules, ruled, size)
            ruled = _add_rules(events, pattern, size, occurrences[begin:end], nodes, goal, rules, ruled)
        may_grow = length < (goal.tied_length if count == goal.min_count else goal.max_length)
        if not may_grow and goal.kind == FREQUENT:
            continue

        entries = copies if is_in_copy else events.entries
        distinct = follow(events, entries, occurrences, begin, end, breadth * goal.is_plain, tally, False)
        waiting = with_room(waiting, pending, distinct)
        are_leaves = length + 1 == goal.max_length and goal.kind == FREQUENT and not goal.max_consequent
        first_child, best, kept, dropped = pending, 0, 0, 0
        for at in range(distinct):
            code = tally.seen[at]
            reach, room = tally.counts[code], tally.counts[code] if goal.is_plain else tally.sizes[code]
            tally.counts[code] = tally.sizes[code] = 0
            best = max(best, reach)
            if reach >= goal.min_count + (length >= goal.tied_length) and may_grow:
                _wait(waiting[pending], found - 1, code, reach, length, size, top, top + room * (not are_leaves))
                tally.slots[code], top, pending, kept = top, waiting[pending, END], pending + 1, kept + room
            else:
                dropped += room
        if goal.kind != FREQUENT:
            needed = count if goal.kind == CLOSED else goal.min_count
            nodes[found - 1, IS_WANTED] = best < needed and not has_room(
                events, pattern, size, occurrences[begin:end], count, needed, False, tally
            )
        if pending > first_child and not are_leaves:
            occurrences = with_room(occurrences, waiting[first_child, BEGIN], kept)
            most = (copied if is_in_copy else len(entries)) - occurrences[begin, NEXT] + 1
            if goal.may_copy and 2 * dropped > kept and copied + most < MAX_CELLS:
                copies = with_room(copies, copied, most)
                copied = copy_frequent(entries, occurrences, begin, end, tally.slots, copies, copied) + 1
                copies[copied - 1], entries, is_in_copy, breadth = LAST, copies, 1, pending - first_child
            follow(events, entries, occurrences, begin, end, (pending - first_child) * goal.is_plain, tally, True)
        for child in range(first_child, pending):
            tally.slots[waiting[child, LAST_CODE]] = -1
            waiting[child, TOP], waiting[child, COPIED] = top, copied
            waiting[child, IS_IN_COPY], waiting[child, WIDTH] = is_in_copy, breadth
    return nodes[:found], rules[:ruled]


@inner
def new_tally(items: int) -> Tally:
    return Tally(
        np.zeros(2 * items, np.int32),
        np.zeros(2 * items, np.int32),
        np.full(2 * items, -1, np.int64),
        np.zeros(2 * items, np.int64),
        np.empty(2 * items + 1, np.int32),
        np.zeros(1, np.int64),
    )


@inner
def new_pattern(events: Events) -> Pattern:
    """With room for the longest sequence."""
    longest = signed(16)
    for sequence in range(len(events.firsts) - 1):
        longest = max(longest, events.starts[events.firsts[sequence + 1]] - events.starts[events.firsts[sequence]] + 1)
    path = np.empty((4, longest), np.int64)
    return Pattern(path[0], path[1], path[2], path[3])


@step
def _wait(own: Array, parent: int, code: int, count: int, length: int, size: int, begin: int, end: int) -> None:
    """`length` and `size` are the parent's."""
    own[PARENT], own[LAST_CODE], own[COUNT], own[IS_WANTED] = parent, code, count, True
    own[LENGTH], own[SIZE], own[BEGIN], own[END] = length + 1, size + (code & 1), begin, end


@step
def find_events(pattern: Pattern, length: int) -> None:
    size = 0
    for at in range(length):
        pattern.opens[size] = at
        size += pattern.codes[at] & 1
    pattern.opens[size] = length


@inner
def _is_absorbed(events: Events, pattern: Pattern, size: int, occurrences: Array, count: int, tally: Tally) -> bool:
    """Whether neither the pattern nor anything that grows from it is closed."""
    if events.has_sets and skips_an_item(events, pattern, size, occurrences):
        return True
    return has_room(events, pattern, size, occurrences, count, count, True, tally)


@inner
def _add_rules(
    events: Events, pattern: Pattern, size: int, occurrences: Array, nodes: Array, goal: Goal, rules: Array, ruled: int
) -> int:
    """A rule cuts the pattern between two events. The earlier the cut, the lower its confidence."""
    length, first = pattern.opens[size], size
    count = signed(nodes[pattern.nodes[length - 1], COUNT])
    while first > 1 and length - pattern.opens[first - 1] <= goal.max_consequent:
        before = signed(nodes[pattern.nodes[pattern.opens[first - 1] - 1], COUNT])
        if not product_at_least(count, goal.confidence[1], 1, before, goal.confidence[0], 1):
            break
        first -= 1
    if first < size:
        waits = np.empty((size - first, count), np.float64)
        time_steps(events, pattern, size, occurrences, first, waits)
        for cut in range(first, size):
            rules[ruled, 0], rules[ruled, 1] = pattern.nodes[length - 1], pattern.nodes[pattern.opens[cut] - 1]
            rules[ruled, 2] = median(waits[cut - first])
            ruled += 1
    return ruled


@inner
def with_room(rows: Array, used: int, more: int) -> Array:
    if used + more <= len(rows):
        return rows
    larger = np.empty((2 * (used + more), *rows.shape[1:]), rows.dtype)
    copy_rows(rows, larger, used)
    return larger


@inner
def copy_rows(rows: Array, out: Array, count: int) -> None:
    source, target = rows.reshape(-1), out.reshape(-1)
    for at in range(count * (out.size // len(out))):
        target[at] = source[at]
