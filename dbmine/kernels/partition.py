"""Partition (Savasere, Omiecinski and Navathe 1995): whatever is frequent in all rows is frequent in some part.

So each part is mined at its share of the least count, and a second pass counts the candidates that some part did not
report. A pattern is a run of int32 codes, whether it is an itemset or a sequence.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from dbmine.errors import LimitError
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job, Lists
from dbmine.kernels.parts import Parts

_WAYS_OUT = "Raise support, set a lower max_length, or raise memory_limit, which makes the parts larger"
_COPIES = 4  # of the candidates that are alive while two sets of them are merged


class Weighed(Protocol):
    @property
    def total(self) -> int: ...


Part = TypeVar("Part", bound=Weighed)


class Counted(NamedTuple):
    patterns: Lists
    counts: Array


class _Candidates(NamedTuple):
    """A part's slack is the highest count that it would not report."""

    table: pa.Table  # each `pattern` as bytes, with the `count` and the `slack` of the parts that reported it
    slack: int  # of all parts


def frequent(
    parts: Parts[Part],
    total: int,
    min_count: int,
    mine: Callable[[Part, int, Job], Counted],
    count: Callable[[Lists, Part, Job], Array],
    job: Job,
) -> Counted:
    """`mine` gives a part's patterns that reach a count, and `count` the counts of given ones in a part."""
    try:
        work = partial(_candidates, mine, min_count, max(total, 1))
        table, slack = parts.total(work, partial(_merged, job.free_memory), job)
    except LimitError as failure:
        what = f"Mined in {parts.count:,} parts, the input has too many candidates at a count of {min_count:,}"
        raise job.past_limit(what, _WAYS_OUT) from failure
    counts, unknown = arrow.numbers(table["count"], np.int64), slack - arrow.numbers(table["slack"], np.int64)
    if len(open_ones := np.flatnonzero((unknown > 0) & (counts + unknown >= min_count))):
        patterns = from_bytes(table["pattern"].take(arrow.wrap(open_ones)))
        exact: Array = parts.total(partial(count, patterns), np.add, job)
        counts[open_ones] = exact
    chosen = np.flatnonzero(counts >= min_count)
    return Counted(from_bytes(table["pattern"].take(arrow.wrap(chosen))), counts[chosen])


def _candidates(
    mine: Callable[[Part, int, Job], Counted], min_count: int, total: int, part: Part, job: Job
) -> _Candidates:
    least = least_in(part, min_count, total)
    patterns, counts = mine(part, least, job)
    columns = as_bytes(patterns), arrow.wrap(counts.astype(np.int64)), arrow.wrap(np.full(len(counts), least - 1))
    return _Candidates(pa.Table.from_arrays(columns, ["pattern", "count", "slack"]), least - 1)


def least_in(part: Weighed, min_count: int, total: int) -> int:
    return max(-(-min_count * part.total // total), 1)


def _merged(memory: float, one: _Candidates, other: _Candidates) -> _Candidates:
    both = pa.concat_tables([one.table, other.table])
    if _COPIES * both.nbytes > memory:
        raise LimitError("The candidates do not fit in memory.")
    codes = both["pattern"].combine_chunks().dictionary_encode()
    sums = np.zeros((2, len(codes.dictionary)), np.int64)
    for own, name in zip(sums, ("count", "slack"), strict=True):
        np.add.at(own, arrow.view(codes.indices), arrow.numbers(both[name], np.int64))
    table = pa.Table.from_arrays([codes.dictionary, *map(arrow.wrap, sums)], both.column_names)
    return _Candidates(table, one.slack + other.slack)


def as_bytes(patterns: Lists) -> pa.Array:
    """The form in which Arrow can hash and sort them."""
    buffers = patterns.offsets.astype(np.int64) * 4, np.ascontiguousarray(patterns.values, np.int32)
    return pa.Array.from_buffers(pa.large_binary(), len(patterns.offsets) - 1, [None, *map(pa.py_buffer, buffers)])


def from_bytes(patterns: pa.Array | pa.ChunkedArray) -> Lists:
    if not len(patterns):
        return Lists(np.zeros(1, np.int32), np.empty(0, np.int32))
    _, ends, values = pa.concat_arrays(getattr(patterns, "chunks", [patterns])).buffers()
    offsets = (np.frombuffer(ends, np.int64, len(patterns) + 1) // 4).astype(np.int32)
    return Lists(offsets, np.frombuffer(values, np.int32, offsets[-1]).copy())


def item_totals(one: tuple[Array, Array, int], other: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
    """Adds up two parts' ascending codes of items, the items' counts, and their totals."""
    codes = np.union1d(one[0], other[0])
    counts = np.zeros(len(codes), np.int64)
    for own, own_counts, _ in (one, other):
        counts[codes.searchsorted(own)] += own_counts
    return codes, counts, one[2] + other[2]
