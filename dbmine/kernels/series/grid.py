"""Series on their full grids, from the rows of the step POINTS."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job


class Series(NamedTuple):
    """Series i is values[offsets[i]:offsets[i + 1]], from its first known value to its last. None is empty."""

    offsets: Array  # int64
    values: Array  # float64, all finite
    numbers: Array  # int32: each one's `_series`, rising
    groups: Array  # int32: each one's `_group`
    starts: Array  # int64: the `_position` of each one's first value
    is_known: Array  # for each value: false if it is interpolated

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)


def series_of(rows: pa.Table, job: Job) -> Series:
    """`rows` has `_series`, `_position` and `_value`, and under FOR EACH `_group`, in any order."""
    if rows["_value"].null_count:
        rows = rows.filter(rows["_value"].is_valid())
    owners, positions = arrow.numbers(rows["_series"], np.int64), arrow.numbers(rows["_position"], np.int64)
    given, counts = arrow.floats(rows["_value"]), np.bincount(owners)
    numbers = np.flatnonzero(counts)
    first, last = np.full(len(counts), np.iinfo(np.int64).max), np.zeros(len(counts), np.int64)
    np.minimum.at(first, owners, positions)
    np.maximum.at(last, owners, positions)
    sizes = (last - first + 1)[numbers]
    job.need(48 * sizes.sum(dtype=float), "Give a longer step")
    offsets = np.append(0, np.cumsum(sizes))
    shift, groups = np.zeros(len(counts), np.int64), np.zeros(len(counts), np.int32)
    shift[numbers] = offsets[:-1] - first[numbers]
    if "_group" in rows.column_names:
        groups[owners] = arrow.numbers(rows["_group"], np.int32)
    values, is_known = _filled(positions + shift[owners], given, int(offsets[-1]))
    return Series(offsets, values, numbers.astype(np.int32), groups[numbers], first[numbers], is_known)


def _filled(cells: Array, given: Array, size: int) -> tuple[Array, Array]:
    """Each series begins and ends with a known value, so one interpolation serves them all."""
    counts = np.bincount(cells, minlength=size)
    if counts.max(initial=0) > 2:  # a sum of three depends on their order
        order = np.argsort(given)
        cells, given = cells[order], given[order]
    values, is_known = np.bincount(cells, given / counts[cells], size).astype(float, copy=False), counts > 0
    if not is_known.all():
        known, missing = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        values[missing] = np.interp(missing, known, values[known])
    return values, is_known
