"""Series from the rows of the step POINTS, or from rows of `_series` and `_list`; and series as lists again."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.job import Job
from dbmine.kernels.series.grid import Series, series_of


def read_series(rows: pa.Table, job: Job) -> Series:
    series = _of_lists(rows, job) if "_list" in rows.column_names else series_of(rows, job)
    if max(series.values.max(initial=0), -series.values.min(initial=0)) > 1e140:
        raise DataError("A value is beyond 1e140, and too large to square and sum. Scale the values down.")
    return series


def _of_lists(rows: pa.Table, job: Job) -> Series:
    """No list is empty."""
    if (np.diff(numbers := arrow.numbers(rows["_series"], np.int32)) < 0).any():
        rows, numbers = rows.take(arrow.wrap(np.argsort(numbers))), np.sort(numbers)
    groups = arrow.numbers(rows["_group"], np.int32) if "_group" in rows.column_names else np.zeros_like(numbers)
    sizes = arrow.numbers(pc.list_value_length(rows["_list"]), np.int64)
    values, offsets = arrow.floats(pc.list_flatten(rows["_list"])), np.append(0, sizes.cumsum())
    if (is_known := np.isfinite(values)).all():
        return Series(offsets, values, numbers, groups, np.zeros_like(sizes), is_known)
    missing = len(values) - np.count_nonzero(is_known)
    job.notices.append(f"Elements that are NULL, NaN or infinite are interpolated, or dropped at an end: {missing:,}.")
    points = {
        "_group": groups.repeat(sizes),
        "_series": numbers.repeat(sizes),
        "_position": np.arange(len(values)) - offsets[:-1].repeat(sizes),
        "_value": values,
    }
    return series_of(arrow.table({name: arrow.wrap(each[is_known]) for name, each in points.items()}), job)


def as_lists(rows: pa.Table, job: Job, length: int | None) -> dict[str, pa.Table]:
    """Each series as a list of this length, or of the longest one's."""
    series = read_series(rows, job)
    sizes = series.sizes
    length, values = length or int(sizes.max(initial=1)), series.values
    if stretched := np.count_nonzero(sizes != length):
        job.notices.append(f"Resampled to the common length of {length:,} periods: {stretched:,} series.")
        job.need(24 * len(sizes) * length, "Use fewer series, or leave out the longest")
        places = series.offsets[:-1, None] + (sizes[:, None] - 1) * np.arange(length) / max(length - 1, 1)
        values = np.interp(places, np.arange(len(values)), values)
    columns = {"_group": arrow.wrap(series.groups), "_series": arrow.wrap(series.numbers)}
    return {"lists": arrow.table(columns | {"_list": arrow.lists(values.reshape(len(sizes), length))})}
