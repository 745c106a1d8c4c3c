"""The routines that trends and deviations call. Each gets the rows of the step POINTS."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.series.grid import Series, series_of
from dbmine.kernels.series.stl import decomposed
from dbmine.kernels.series.workers import each_series


def periods(rows: pa.Table, job: Job) -> dict[str, pa.Table]:
    series = series_of(rows, job)
    return {"series": _table(**_owners(series), _period=_periods(series, None, job))}


def stl(rows: pa.Table, job: Job, period: int | None, robust: bool) -> dict[str, pa.Table]:
    series = series_of(rows, job)
    cycles = _periods(series, period, job)
    job.need(80 * len(series.values), "Give a longer step")
    trend, seasonal = decomposed(series, cycles, robust, job)
    return {
        "series": _table(**_owners(series), _period=cycles),
        "cells": _table(**_cells(series), _trend=trend, _seasonal=seasonal),
    }


def deviations(rows: pa.Table, job: Job, period: int | None) -> dict[str, pa.Table]:
    from dbmine.kernels.series.deviations import SHORTEST, norm_of  # which loads SciPy

    series = series_of(rows, job)
    cycles = _periods(series, period, job)
    centre, scale, is_shift = *np.zeros((2, len(series.values))), np.zeros(len(series.values), np.int32)
    cutoffs, is_log = np.zeros(len(cycles)), np.zeros(len(cycles), np.int32)
    spans = [slice(*each) for each in pairwise(series.offsets)]
    judged = [index for index, span in enumerate(spans) if series.is_known[span].sum() >= SHORTEST]
    given = [(series.values[spans[index]], series.is_known[spans[index]], int(cycles[index])) for index in judged]
    for index, norm in zip(judged, each_series(norm_of, given, job), strict=True):
        span = spans[index]
        centre[span], scale[span], is_log[index], shifts, cutoffs[index] = norm
        is_shift[span][shifts] = 1
    if short := int((cutoffs == 0).sum()):
        job.notices.append(f"Not judged, for having fewer than {SHORTEST} values: {short:,} series.")
    if is_log.any():
        job.notices.append(f"Judged by ratios, as the noise grows with the level: {is_log.sum():,} series.")
    norms: dict[str, Array] = {"_cutoff": cutoffs, "_is_log": is_log}
    return {
        "series": _table(**_owners(series), _period=cycles, **norms),
        "cells": _table(**_cells(series), _centre=centre, _scale=scale, _is_shift=is_shift),
    }


def _periods(series: Series, given: int | None, job: Job) -> Array:
    if given:
        return np.where(series.sizes >= 2 * given, given, 1)
    from dbmine.kernels.series.periods import find_periods  # which loads numba

    return find_periods(series.offsets, series.values, job)


def _owners(series: Series) -> dict[str, Array]:
    return {"_group": series.groups, "_series": series.numbers}


def _cells(series: Series) -> dict[str, Array]:
    positions = np.arange(len(series.values)) + np.repeat(series.starts - series.offsets[:-1], series.sizes)
    return {name: np.repeat(each, series.sizes) for name, each in _owners(series).items()} | {"_position": positions}


def _table(**columns: Array) -> pa.Table:
    return arrow.table({name: arrow.wrap(values) for name, values in columns.items()})
