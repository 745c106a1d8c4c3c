"""Peers for series and hidden states."""

from functools import partial

import numpy as np
from statsforecast.models import MSTL, AutoARIMA, AutoETS, SeasonalNaive
from statsmodels.api import OLS
from statsmodels.tsa.seasonal import STL, seasonal_decompose

from benchmarks import forecasting, matching, trending

HMM = "hmmlearn", lambda db, _: forecasting.hidden_states(db, "reading")
WARPING = "dtaidistance", lambda db, _: matching.each_nearest(matching.normalized(db), 11)


def _matrix_profile(db, _):
    import stumpy

    return stumpy.stump(matching.normalized(db)[0], 50)


MATRIX_PROFILE = "stumpy", _matrix_profile


def _of_each_series(name, function):
    return name, lambda db, _: [function(values) for values in trending.read_series(db)]


_DESIGN = np.c_[np.arange(100), np.eye(7)[np.arange(100) % 7]]
TRENDS = {
    "moving_average": _of_each_series("statsmodels", partial(seasonal_decompose, period=7)),
    "least_squares": _of_each_series("statsmodels", lambda values: OLS(values, _DESIGN).fit().fittedvalues),
    "stl": _of_each_series("statsmodels", lambda values: STL(values, 7).fit()),
}
ROBUST_STL = _of_each_series("statsmodels", lambda values: STL(values, 7, robust=True).fit())
FORECASTERS = {
    method: _of_each_series("statsforecast", partial(model.forecast, h=10, level=[95]))
    for method, model in {
        "ets": AutoETS(7),
        "stl": MSTL(7),
        "arima": AutoARIMA(season_length=7, approximation=True),
        "naive": SeasonalNaive(7),
    }.items()
}
