"""Trends of many series beside a loop over statsmodels, and STL beside statsmodels called directly."""

import sys
import warnings

import numpy as np
import pyarrow as pa

import dbmine
from benchmarks.timing import best_time

_PERIOD = 12
_FIND = "FIND TRENDS RELATED TO value PER series OVER t FROM s"


def rows(data):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    from statsmodels.api import OLS
    from statsmodels.tsa.seasonal import STL, seasonal_decompose

    warnings.simplefilter("ignore", dbmine.Notice)
    db = dbmine.connect()
    db.sql("SET enable_progress_bar = false")

    def race(name, statement, column, fit):
        stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), 2)
        inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), 2)
        seconds, theirs = best_time(lambda: np.ravel([fit(values) for values in read_series(db)]), 2)
        is_given = ~np.isnan(theirs)  # the classical moving average has no ends
        if not np.allclose(ours[column].to_numpy()[is_given], theirs[is_given]):
            sys.exit(f"{name} differs from statsmodels")
        return name, stepwise, inline, "statsmodels", seconds

    _waves(db, 10_000, 120)
    given, design = f"WITH period {_PERIOD}", np.c_[np.arange(120), np.eye(_PERIOD)[np.arange(120) % _PERIOD]]
    name = "moving average, 10,000 x 120"
    yield race(name, f"{_FIND} {given}", "trend", lambda values: seasonal_decompose(values, period=_PERIOD).trend)
    name = "slopes, 10,000 x 120"
    yield race(name, f"{_FIND} {given} DISPLAY AS summary", "slope", lambda values: OLS(values, design).fit().params[0])
    _waves(db, 500, 1000)
    yield race(
        "stl, 500 x 1,000", f"{_FIND} USING stl {given}", "trend", lambda values: STL(values, _PERIOD).fit().trend
    )


def _waves(db, count, length):
    series, times = np.divmod(np.arange(count * length), length)
    values = np.random.default_rng(0).normal(size=len(times)) + 5 * np.sin(2 * np.pi * times / _PERIOD) + times / 20
    db.sql("DROP TABLE IF EXISTS s")
    db.connection.from_arrow(pa.table({"series": series, "t": times, "value": values})).create("s")


def read_series(db):
    [(count,)] = db.connection.sql("SELECT count(DISTINCT series) FROM s").fetchall()
    return db.connection.sql("SELECT value FROM s ORDER BY series, t").fetchnumpy()["value"].reshape(count, -1)
