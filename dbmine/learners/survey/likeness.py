"""Columns that say the same as another, or that give the target away."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import MAX_CATEGORIES
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.leaks import gives_away

_TWIN_ROWS = 2000
_LEAK_ROWS = 4000


def exactly(column: pa.ChunkedArray, digits: pa.ChunkedArray | None) -> pa.ChunkedArray:
    return column if digits is None else pc.coalesce(digits, column.cast(digits.type))


def are_few(size: int, rows: int) -> bool:
    return rows >= max(5 * size, 20)


def first_twins(columns: Sequence[pa.ChunkedArray], sizes: Sequence[int], rows: int, job: Job) -> list[int]:
    """For each column, the first that says the same. `sizes` has how many different values each has in all `rows`.

    Columns of few values must pair off one to one; others must be equal.
    """
    alike: dict[tuple[int, bytes], list[int]] = {}
    for at, (column, size) in enumerate(zip(columns, sizes, strict=True)):
        if size > 1:
            alike.setdefault((size, _pattern(column[:_TWIN_ROWS], job).tobytes()), []).append(at)

    def are_same(one: pa.ChunkedArray, other: pa.ChunkedArray, size: int) -> bool:
        job.check()
        if are_few(size, rows):
            return np.array_equal(_pattern(one, job), _pattern(other, job))
        return _are_equal(one[:100], other[:100]) and _are_equal(one, other)

    found = list(range(len(columns)))
    for (size, _), own in alike.items():
        for place, at in enumerate(own):
            firsts = (each for each in own[:place] if found[each] == each)
            found[at] = next((first for first in firsts if are_same(columns[at], columns[first], size)), at)
    return found


def twins(firsts: Sequence[int]) -> dict[int, int]:
    """For each column that says the same as another, that one."""
    found = {}
    for at, first in enumerate(firsts):
        if first != at:
            found[at] = first
            found.setdefault(first, at)
    return found


def _are_equal(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    """Numbers are equal whatever their types, and NaN is as NULL is."""
    if all(pa.types.is_integer(each.type) for each in (one, other)):
        return bool(one.cast(pa.int64()).equals(other.cast(pa.int64())))
    if all(pa.types.is_floating(each.type) or pa.types.is_integer(each.type) for each in (one, other)):
        own, its = (arrow.floats(each.cast(pa.float64(), safe=False)) for each in (one, other))
        return np.array_equal(own, its, equal_nan=True)
    return bool(one.equals(other))


def _pattern(column: pa.ChunkedArray, job: Job) -> Array:
    """Each value's number, in the order in which they first come."""
    return arrow.encode(column, job, is_sorted=False)[0]


def leak_sample(columns: Sequence[pa.ChunkedArray], answered: int | None = None) -> list[pa.ChunkedArray]:
    """Evenly spaced rows that have the target, which is last. `answered` counts such rows in all parts."""
    is_float = pa.types.is_floating(columns[-1].type)
    known = np.flatnonzero(np.isfinite(arrow.floats(columns[-1])) if is_float else arrow.validity(columns[-1]))
    sample = arrow.wrap(known[:: (answered or len(known)) // _LEAK_ROWS + 1].copy())
    return [each.take(sample) for each in columns]


def leaks(sample: Sequence[pa.ChunkedArray], answers: int, job: Job) -> list[int]:
    """`answers` is how many different values the target has."""
    values, levels = [], []
    for column in sample:
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        values.append(
            arrow.floats(column.cast(pa.float64(), safe=False))
            if is_number
            else arrow.encode(column.cast(pa.string()), job)[0]
        )
        levels.append(int(not is_number))
    target, has_classes = values[-1], bool(levels[-1]) or answers <= MAX_CATEGORIES
    return gives_away(Cases(values[:-1], levels[:-1], target, answers * has_classes))
