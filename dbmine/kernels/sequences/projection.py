"""A pattern's occurrences, and what can follow them.

An occurrence is where a match of the pattern ends. Of the matches that end at one event, the one that began last has
the latest deadline, and stands for them all. Deadlines and reaches ascend with the event, so whatever follows any
occurrence also follows the last one that it is not too soon for: each entry is looked at once, whatever the gaps.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.sequences.events import CODE, SHIFT, Events

NEXT, EVENT, DEADLINE = range(3)  # of an occurrence: the entry after its last item, that item's event, and its limit


class Tally(NamedTuple):
    """All but the last two are by code, and are left as they were found: `slots` -1, and the counts 0."""

    counts: Array  # the sequences in which it can follow
    sizes: Array  # the occurrences that it would have
    slots: Array  # where its next occurrence goes
    marks: Array  # the stamp of the sequence that it was last seen in
    seen: Array  # the codes with a count
    stamp: Array  # the last one given


@kernel
def first_occurrences(events: Events, is_plain: bool, slots: Array, occurrences: Array) -> None:
    """Those of each single item, from its slot on."""
    last = np.full(len(slots), -1, np.int32)
    for at in range(len(events.entries) - 1):
        item, event = (events.entries[at] & CODE) >> 1, events.entries[at] >> SHIFT
        if not is_plain or last[item] != events.owners[event]:
            slot, last[item] = slots[item], events.owners[event]
            occurrences[slot, NEXT], occurrences[slot, EVENT] = at + 1, event
            occurrences[slot, DEADLINE] = events.deadlines[event]
            slots[item] += 1


@step
def follow(
    events: Events, entries: Array, occurrences: Array, begin: int, end: int, width: int, tally: Tally, delivers: bool
) -> int:
    """Count what can follow the occurrences, and give how many codes that is; or deliver those that have a slot.

    With a `width`, events are single items and there are no limits, so only the first occurrence in a sequence matters,
    and no more than `width` codes can be found after it.
    """
    distinct, stamp, owner, cursor = signed(0), tally.stamp[0], signed(-1), signed(0)
    for own in range(unsigned(begin), unsigned(end)):
        at, deadline = signed(occurrences[own, NEXT]), signed(occurrences[own, DEADLINE])
        if width:
            stamp, lacking = stamp + 1, width
            while entries[unsigned(at)] < deadline << SHIFT and lacking:
                code = entries[unsigned(at)] & CODE
                is_new = tally.marks[unsigned(code)] != stamp
                if not delivers:
                    distinct = count_once(tally, code, stamp, distinct)
                    lacking -= is_new
                elif is_new and tally.slots[unsigned(code)] >= 0:
                    tally.marks[unsigned(code)] = stamp
                    _deliver(entries, at, code, deadline, tally, occurrences)
                    lacking -= 1
                at += 1
            continue
        event = signed(occurrences[own, EVENT])
        following = occurrences[min(signed(own) + 1, end - 1), EVENT]
        sequence, earliest, limit, handed_on = deadline, event + 1, deadline, following + 1
        if events.is_limited:  # or else looking these up would take most of the time
            sequence, earliest, handed_on = events.owners[event], events.earliest[event], events.earliest[following]
            limit = min(deadline, events.latest[event])
        limit = min(limit, handed_on) if following > event else limit
        stamp, owner = stamp + (sequence != owner), sequence
        for joins in (1, 0):
            if not joins:
                at = max(at, cursor)
                while entries[at] >> SHIFT < earliest:
                    at += 1
            while entries[at] >> SHIFT < (event + 1 if joins else limit):
                code = (entries[at] & CODE) - joins
                if not delivers:
                    distinct = count_once(tally, code, stamp, distinct)
                    tally.sizes[code] += 1
                elif tally.slots[code] >= 0:
                    _deliver(entries, at, code, deadline, tally, occurrences)
                at += 1
        cursor = at
    tally.stamp[0] = stamp
    return distinct


@step
def count_once(tally: Tally, code: int, stamp: int, distinct: int) -> int:
    own = unsigned(code)
    tally.seen[unsigned(distinct)] = code
    distinct += signed(tally.counts[own] == 0)
    tally.counts[own] += tally.marks[own] != stamp
    tally.marks[own] = stamp
    return distinct


@step
def _deliver(entries: Array, at: int, code: int, deadline: int, tally: Tally, occurrences: Array) -> None:
    slot = unsigned(tally.slots[unsigned(code)])
    occurrences[slot, NEXT], occurrences[slot, DEADLINE] = at + 1, deadline
    occurrences[slot, EVENT] = entries[unsigned(at)] >> SHIFT
    tally.slots[unsigned(code)] += 1


@step
def copy_frequent(entries: Array, occurrences: Array, begin: int, end: int, slots: Array, out: Array, top: int) -> int:
    """Copy the entries after the occurrences whose items have a slot, and point the occurrences there."""
    for own in range(begin, end):
        at, limit = signed(occurrences[own, NEXT]), signed(occurrences[own, DEADLINE]) << SHIFT
        stop = occurrences[own + 1, NEXT] if own + 1 < end else len(entries)
        occurrences[own, NEXT] = top
        while at < stop and entries[unsigned(at)] < limit:
            out[unsigned(top)] = entry = entries[unsigned(at)]
            top += (slots[unsigned(entry & CODE)] & slots[unsigned((entry & CODE) - 1)]) >= 0
            at += 1
    return top
