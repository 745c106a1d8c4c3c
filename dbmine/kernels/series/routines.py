"""The routines that trends and deviations call. Each gets the rows of the step POINTS."""

import numpy as np
import pyarrow as pa

from dbmine.extras import imported
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.series.grid import Series, series_of


def periods(rows: pa.Table, job: Job) -> dict[str, pa.Table]:
    series = series_of(rows, job)
    return {"series": _table(**_owners(series), _period=_periods(series, None, job))}


def stl(rows: pa.Table, job: Job, period: int | None, robust: bool) -> dict[str, pa.Table]:
    decomposition = imported("statsmodels.tsa.seasonal", "series").STL
    series = series_of(rows, job)
    cycles, trend, seasonal = _periods(series, period, job), series.values.copy(), np.zeros(len(series.values))
    for index in job.rounds(len(cycles)):
        span = slice(*series.offsets[index : index + 2])
        values = series.values[span]
        if cycles[index] > 1:
            fit = decomposition(values, int(cycles[index]), robust=robust).fit()
            trend[span], seasonal[span] = fit.trend, fit.seasonal
        elif len(values) > 3:  # with no season, what is left of STL is its loess
            lowess = imported("statsmodels.nonparametric.smoothers_lowess", "series").lowess
            width = max(2 * np.sqrt(len(values)), 5)
            share, time = min(width / len(values), 1), np.arange(len(values), dtype=float)
            trend[span] = lowess(values, time, share, 3 * robust, width // 20, is_sorted=True, return_sorted=False)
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
    for index in job.rounds(len(cycles)):
        span = slice(*series.offsets[index : index + 2])
        if series.is_known[span].sum() >= SHORTEST:
            norm = norm_of(series.values[span], series.is_known[span], int(cycles[index]))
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
