"""Given patterns against a log: their counts, and the waits of their rules. Growth follows their trie."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, kernel, signed
from dbmine.kernels.job import Array, Lists
from dbmine.kernels.sequences.growth import copy_rows, find_events, new_pattern, new_tally, with_room
from dbmine.kernels.sequences.log import Start
from dbmine.kernels.sequences.matching import median, time_steps
from dbmine.kernels.sequences.projection import follow
from dbmine.kernels.sequences.trie import LAST_CODE, LENGTH, SIZE

_NODE, _BEGIN, _END, _TOP = range(4)  # of a pattern that waits, as in `grow`


class Cuts(NamedTuple):
    """The rules whose waits are wanted."""

    by_node: Lists  # those of each whole pattern
    sizes: Array  # [rule]: the events of its antecedent
    windows: Array  # [rule]: the least and the most that its median can be; no rows to get just the median here


@kernel
def follow_trie(
    start: Start, is_plain: bool, nodes: Array, children: Lists, roots: Array, cuts: Cuts, counts: Array, stop: Array
) -> Array:
    """Fill in the counts of the roots and all below them, and give rows of a rule, a wait and how often it occurs."""
    events, width = start.events, len(start.counts)
    tally, pattern = new_tally(width), new_pattern(events)
    waiting, occurrences, waits = np.empty((64, 4), np.int64), np.empty((1024, 3), np.int32), np.empty((64, 3))
    pending = turn = timed = signed(0)
    while (pending or turn < len(roots)) and not stop[0]:
        if not pending:
            node, turn, pending = roots[turn], turn + 1, 1
            item = nodes[node, LAST_CODE] >> 1
            end, counts[node] = start.slots[item + 1] - start.slots[item], start.counts[item]
            occurrences = with_room(occurrences, 0, end)
            copy_rows(start.firsts[start.slots[item] :], occurrences, end)
            waiting[0, _NODE], waiting[0, _BEGIN], waiting[0, _END], waiting[0, _TOP] = node, 0, end, end
        pending -= 1
        node, begin, end, top = waiting[pending]
        pattern.codes[nodes[node, LENGTH] - 1] = nodes[node, LAST_CODE]
        rules, below = _of(cuts.by_node, node), _of(children, node)
        if len(rules):
            find_events(pattern, signed(nodes[node, LENGTH]))
            steps = np.empty((nodes[node, SIZE] - 1, counts[node]))
            time_steps(events, pattern, signed(nodes[node, SIZE]), occurrences[begin:end], signed(1), steps)
            for rule in rules:
                waits = with_room(waits, timed, counts[node] + 4)
                timed = _tell(steps[cuts.sizes[rule] - 1], rule, cuts.windows, waits, timed)
        if not len(below):
            continue

        distinct = follow(events, events.entries, occurrences, begin, end, width * is_plain, tally, False)
        waiting, first, used = with_room(waiting, pending, len(below)), pending, top
        for child in below:
            code = nodes[child, LAST_CODE]
            counts[child] = tally.counts[code]
            if counts[child] and len(_of(children, child)) + len(_of(cuts.by_node, child)):
                tally.slots[code], top = top, top + (tally.counts[code] if is_plain else tally.sizes[code])
                waiting[pending, _NODE], waiting[pending, _BEGIN], waiting[pending, _END] = (
                    child,
                    tally.slots[code],
                    top,
                )
                pending += 1
        for code in tally.seen[:distinct]:
            tally.counts[code] = tally.sizes[code] = 0
        if pending > first:
            occurrences = with_room(occurrences, used, top - used)
            follow(events, events.entries, occurrences, begin, end, (pending - first) * is_plain, tally, True)
        for at in range(first, pending):
            tally.slots[nodes[waiting[at, _NODE], LAST_CODE]], waiting[at, _TOP] = -1, top
    return waits[:timed]


@inner
def _of(lists: Lists, row: int) -> Array:
    own: Array = lists.values[lists.offsets[row] : lists.offsets[row + 1]]
    return own


@inner
def _tell(values: Array, rule: int, windows: Array, waits: Array, row: int) -> int:
    """Only the nearest wait on either side of the window can matter, so it stands for all on its side."""
    if not len(windows):
        waits[row, 0], waits[row, 1], waits[row, 2] = rule, median(values), 1
        return row + 1
    low, high, ends = windows[rule, 0], windows[rule, 1], row
    for at, value in enumerate((-np.inf, low, high, np.inf)):
        waits[ends + at, 0], waits[ends + at, 1], waits[ends + at, 2] = rule, value, 0
    row += 4
    for value in values:
        if low < value < high:
            waits[row, 0], waits[row, 1], waits[row, 2] = rule, value, 1
            row += 1
            continue
        own = ends + (0 if value < low else 1 if value == low else 2 if value == high else 3)
        waits[own, 1] = max(waits[own, 1], value) if value < low else min(waits[own, 1], value)
        waits[own, 2] += 1
    return row
