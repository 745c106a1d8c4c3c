"""From (sequence, time, item) rows in any order to events, each with the later events that may follow it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import together
from dbmine.kernels.jit import kernel, step
from dbmine.kernels.job import Array, Job, spans

SHIFT, CODE = 32, 2**32 - 1  # an entry is event << SHIFT | code
LAST = 2**63 - 1  # an entry after all others
_GRAIN = 100_000  # rows that are worth a thread


class Events(NamedTuple):
    """Events are numbered through all sequences, in time order within each.

    An item's code is 2 * item + 1 where it opens an event of a pattern, and one less where it joins one.
    """

    entries: Array  # ascending, with opening codes, and then LAST
    starts: Array  # [event]: its first entry
    owners: Array  # [event]: its sequence
    firsts: Array  # [sequence]: its first event
    earliest: Array  # [event]: the first event that may come next in a pattern
    latest: Array  # [event]: the first that is too late to come next
    deadlines: Array  # [event]: the first that is too late for a pattern that begins here
    clock: Array  # [event]: its time
    has_sets: bool  # whether any event has several items
    is_limited: bool  # whether there is any limit on time


def gather(columns: Mapping[str, Array], job: Job, by_length: bool) -> tuple[Events, Array]:
    """The events, and the caller's code of each item. Limits are columns of times, named as the fields are."""
    bounds, rows = together(columns["basket"], np.arange(len(columns["basket"]), dtype=np.int32))
    if by_length:
        bounds, rows = _shortest_first(bounds, rows)
    times, items = _ordinals(columns["time"])[rows], columns["item"][rows]
    codes = np.arange(items.max(initial=-1) + 1, dtype=np.int32)
    if len(codes) > 4 * len(items):
        codes = np.unique(items[items >= 0])
        items = np.where(items < 0, -1, np.searchsorted(codes, items)).astype(np.int32)
    parts = spans(len(bounds) - 1, job.parts_for(len(rows), _GRAIN))
    job.map(lambda part: _sort(bounds[part[0] : part[1] + 1], times, items, rows), parts)
    entries, starts, owners = np.empty(len(rows) + 1, np.int64), *np.empty((2, len(rows) + 1), np.int32)
    firsts = np.empty(len(bounds), np.int32)
    count = _join(bounds, times, items, rows, entries, starts, owners, firsts)
    times, rows, owners = times[:count], rows[:count], owners[:count]
    ends = firsts[1:][owners]

    def reach(name: str, unlimited: Array) -> Array:
        """`earliest` is the last time that is too soon, and the others are the last that is in time."""
        return _first_after(times, _ordinals(columns[name][rows]), ends) if name in columns else unlimited

    reaches = (
        reach("earliest", np.arange(1, count + 1, dtype=np.int32)),
        reach("latest", ends),
        reach("deadlines", ends),
    )
    clock = columns["time"][rows].astype(np.float64)
    size, is_limited = int(starts[count]), not {"earliest", "latest", "deadlines"}.isdisjoint(columns)
    return Events(
        entries[: size + 1], starts[: count + 1], owners, firsts, *reaches, clock, size > count, is_limited
    ), codes


def _shortest_first(bounds: Array, rows: Array) -> tuple[Array, Array]:
    """A pattern's first few sequences mostly show that it is closed, and short ones are quicker to look through."""
    order = np.argsort(np.diff(bounds), kind="stable")
    sizes = np.diff(bounds)[order]
    moved = np.append(0, sizes.cumsum()).astype(bounds.dtype)
    return moved, rows[np.arange(len(rows)) + (bounds[order] - moved[:-1]).repeat(sizes)]


def _ordinals(times: Array) -> Array:
    """Integers in the same order."""
    if times.dtype == np.int64:
        return times
    bits = times.view(np.int64)
    return np.where(bits < 0, -(bits & LAST), bits)


@kernel
def _sort(bounds: Array, times: Array, items: Array, rows: Array) -> None:
    """Shell's sort of each sequence by time and item. It takes one pass over one that is in order."""
    for sequence in range(len(bounds) - 1):
        begin, end = bounds[sequence], bounds[sequence + 1]
        at = begin + 1
        while at < end and not _is_before(times[at], items[at], times[at - 1], items[at - 1]):
            at += 1
        gap = end - begin if at < end else 1
        while gap > 1:
            gap = gap * 5 // 11 | 1 if gap > 12 else 1
            for at in range(begin + gap, end):
                time, item, row, to = times[at], items[at], rows[at], at
                while to - gap >= begin and _is_before(time, item, times[to - gap], items[to - gap]):
                    times[to], items[to], rows[to] = times[to - gap], items[to - gap], rows[to - gap]
                    to -= gap
                times[to], items[to], rows[to] = time, item, row


@step
def _is_before(time: int, item: int, other_time: int, other_item: int) -> bool:
    return time < other_time or (time == other_time and item < other_item)


@kernel
def _join(
    bounds: Array, times: Array, items: Array, rows: Array, entries: Array, starts: Array, owners: Array, firsts: Array
) -> int:
    """Rows of one time become an event, which has each item once. Each event's time and row move to its number."""
    count = size = 0
    for sequence in range(len(bounds) - 1):
        firsts[sequence] = count
        for at in range(bounds[sequence], bounds[sequence + 1]):
            if items[at] < 0:
                continue
            if count == firsts[sequence] or times[at] != times[count - 1]:
                starts[count], owners[count], times[count], rows[count] = size, sequence, times[at], rows[at]
                count += 1
            entries[size] = (count - 1) << SHIFT | 2 * items[at] + 1
            size += size == 0 or entries[size] != entries[size - 1]
    firsts[len(bounds) - 1], starts[count], entries[size] = count, size, LAST
    return count


@kernel
def _first_after(times: Array, limits: Array, ends: Array) -> Array:
    """For each event, the first later one of its sequence that is past its limit. The search needs these to ascend."""
    found, other = np.empty(len(times), np.int32), 0
    for event in range(len(times)):
        other = max(other, event + 1)
        while other < ends[event] and times[other] <= limits[event]:
            other += 1
        found[event] = other
    return found


@kernel
def count_items(events: Events, counts: Array, sizes: Array) -> None:
    """[item]: how many sequences have it, and how many events."""
    last = np.full(len(counts), -1, np.int32)
    for entry in events.entries[:-1]:
        item, owner = (entry & CODE) >> 1, events.owners[entry >> SHIFT]
        counts[item] += last[item] != owner
        sizes[item] += 1
        last[item] = owner


@kernel
def keep_items(events: Events, ranks: Array, entries: Array, starts: Array) -> None:
    """Write the entries of the items whose rank is not -1, with that rank for the item."""
    size = 0
    for event in range(len(events.owners)):
        starts[event] = size
        for at in range(events.starts[event], events.starts[event + 1]):
            rank = ranks[(events.entries[at] & CODE) >> 1]
            entries[size] = event << SHIFT | 2 * rank + 1
            size += rank >= 0
    starts[len(events.owners)], entries[size] = size, LAST
