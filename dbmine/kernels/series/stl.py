"""Trends and seasons by statsmodels' STL."""

from collections import defaultdict
from functools import partial

import numpy as np

from dbmine.extras import imported
from dbmine.kernels.job import Array, Job
from dbmine.kernels.series.grid import Series
from dbmine.kernels.series.workers import each_series


def decomposed(series: Series, periods: Array, is_robust: bool, job: Job) -> Array:
    """Two rows as long as the values: the trend and the season.

    Unless it is robust, STL is linear in the values. So where more series are alike in length and period than each has
    values, it is fitted to a unit impulse at each time instead, and a series' parts are a weighted sum of those.
    """
    alike = defaultdict(list)
    for start, size, period in zip(series.offsets.tolist(), series.sizes.tolist(), periods.tolist(), strict=False):
        alike[size, period].append(start)
    kinds = []
    for (size, period), starts in alike.items():
        places = np.add.outer(starts, np.arange(size))
        is_summed = len(starts) > size and not is_robust
        kinds.append((places, period, np.eye(size) if is_summed else series.values[places]))
    given = [(values, period) for _, period, rows in kinds for values in rows]
    fits, parts = iter(each_series(partial(_fitted, is_robust), given, job)), np.empty((2, len(series.values)))
    for places, _, rows in kinds:
        own = np.stack([next(fits) for _ in rows], axis=1)
        parts[:, places] = series.values[places] @ own if len(rows) < len(places) else own
    return parts


def _fitted(is_robust: bool, values: Array, period: int) -> Array:
    if period > 1:
        fit = imported("statsmodels.tsa.seasonal", "series").STL(values, period, robust=is_robust).fit()
        return np.array([fit.trend, fit.seasonal])
    if len(values) > 3:  # with no season, what is left of STL is its loess
        lowess = imported("statsmodels.nonparametric.smoothers_lowess", "series").lowess
        width = max(2 * np.sqrt(len(values)), 5)
        share, time = min(width / len(values), 1), np.arange(len(values), dtype=float)
        values = lowess(values, time, share, 3 * is_robust, width // 20, is_sorted=True, return_sorted=False)
    return np.array([values, np.zeros(len(values))])
