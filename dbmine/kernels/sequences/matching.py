"""A pattern against the sequences that have it: whether an item more would fit, and how long its steps take."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, signed, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.sequences.events import CODE, SHIFT, Events
from dbmine.kernels.sequences.projection import EVENT, Tally, count_once


class Pattern(NamedTuple):
    codes: Array
    opens: Array  # [event of the pattern]: where its codes begin, and after the last its length
    nodes: Array  # [length - 1]: the node of the prefix
    places: Array  # [event of the pattern]: room for where it is matched


@step
def _holds(events: Events, event: int, pattern: Pattern, own: int) -> bool:
    """Whether an event has all items of one of the pattern's."""
    for place in range(unsigned(pattern.opens[own]), unsigned(pattern.opens[own + 1])):
        if not _has(events, event, pattern.codes[place] | 1):
            return False
    return True


@step
def _has(events: Events, event: int, code: int) -> bool:
    at, size = events.starts[unsigned(event)], events.starts[unsigned(event + 1)] - events.starts[unsigned(event)]
    wanted = event << SHIFT | code
    while size > 1:
        at += (size >> 1) * (events.entries[unsigned(at + (size >> 1))] <= wanted)
        size -= size >> 1
    return bool(size and events.entries[unsigned(at)] == wanted)


@step
def _match(events: Events, pattern: Pattern, size: int, event: int, direction: int, places: Array) -> None:
    """places[own + 1]: the nearest match of each event, from one end of the pattern. There is such a match."""
    first = 0 if direction > 0 else size - 1
    places[first + 1 - direction] = event - direction
    for own in range(first, first + size * direction, direction):
        while not _holds(events, event, pattern, own):
            event += direction
        places[own + 1] = event
        event += direction


@inner
def has_room(
    events: Events,
    pattern: Pattern,
    size: int,
    occurrences: Array,
    count: int,
    needed: int,
    is_early: bool,
    tally: Tally,
) -> bool:
    """Whether `needed` of its `count` sequences have it with one same item more, before its end (Wang and Han 2004).

    `size` is its number of events. With `is_early`, the item must not delay the end: then it also fits whatever grows
    from the pattern. There are no limits on time.
    """

    earliest, latest = np.empty((count, size + 2), np.int32), np.empty((count, size + 2), np.int32)
    matched, occurrence, owner = 0, 0, -1  # a few sequences are mostly enough to tell
    for gap in range(2 * size - 1 - is_early, -1, -1):
        own, joins = gap >> 1, gap & 1  # the item joins that event of the pattern, or comes before it
        if joins and not events.has_sets:
            continue
        distinct, best = signed(0), 0
        for sequence in range(count):
            if sequence == matched:
                while events.owners[occurrences[occurrence, EVENT]] == owner:
                    occurrence += 1
                owner, matched = events.owners[occurrences[occurrence, EVENT]], matched + 1
                end = occurrences[occurrence, EVENT] if is_early else events.firsts[owner + 1] - 1
                _match(events, pattern, size, signed(events.firsts[owner]), 1, earliest[sequence])
                _match(events, pattern, size, signed(end), -1, latest[sequence])
            tally.stamp[0] += 1
            for event in range(earliest[sequence, own] + 1, latest[sequence, own + joins + 1]):
                if not joins or _holds(events, event, pattern, own):
                    for at in range(events.starts[event], events.starts[event + 1]):
                        code = events.entries[at] & CODE
                        if not joins or not _is_in(pattern, own, code):
                            distinct = count_once(tally, code, tally.stamp[0], distinct)
                            best = max(best, tally.counts[code])
            if best >= needed or best + count - sequence <= needed:
                break
        for at in range(distinct):
            tally.counts[tally.seen[at]] = 0
        if best >= needed:
            return True
    return False


@inner
def skips_an_item(events: Events, pattern: Pattern, size: int, occurrences: Array) -> bool:
    """Whether each occurrence's event has one same item that the pattern lacks there, and can no longer gain."""
    first, last = occurrences[0, EVENT], pattern.codes[pattern.opens[size] - 1]
    for at in range(events.starts[first], events.starts[first + 1]):
        code, occurrence = events.entries[at] & CODE, 1
        if code < last and not _is_in(pattern, size - 1, code):
            while occurrence < len(occurrences) and _has(events, signed(occurrences[occurrence, EVENT]), code):
                occurrence += 1
            if occurrence == len(occurrences):
                return True
    return False


@step
def _is_in(pattern: Pattern, own: int, code: int) -> bool:
    found = False
    for at in range(pattern.opens[own], pattern.opens[own + 1]):
        found |= pattern.codes[at] | 1 == code
    return found


@inner
def time_steps(events: Events, pattern: Pattern, size: int, occurrences: Array, first: int, waits: Array) -> None:
    """waits[event - first, sequence]: the time before each event from `first` on, in the earliest match."""
    places, owner, sequence = pattern.places, -1, 0
    for occurrence in range(len(occurrences)):
        if events.owners[occurrences[occurrence, EVENT]] == owner:
            continue
        owner, own = events.owners[occurrences[occurrence, EVENT]], 0
        for each in range(size):
            places[each] = events.firsts[owner]
        while own < size:  # an event that is too late moves an earlier one on (Srikant and Agrawal 1996)
            if own:
                places[own] = max(places[own], events.earliest[places[own - 1]])
            while not _holds(events, places[own], pattern, own):
                places[own] += 1
            if own and (places[own] >= events.latest[places[own - 1]] or places[own] >= events.deadlines[places[0]]):
                own = 0 if places[own] >= events.deadlines[places[0]] else own - 1
                places[own] += 1
            else:
                own += 1
        for each in range(first, size):
            waits[each - first, sequence] = events.clock[places[each]] - events.clock[places[each - 1]]
        sequence += 1


@inner
def median(values: Array) -> float:
    """By Hoare's selection, which reorders them."""
    low, high, middle = 0, len(values) - 1, len(values) // 2
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high
    below = values[middle if len(values) % 2 else 0]
    for at in range(middle):
        below = max(below, values[at])
    return float(below + values[middle]) / 2
