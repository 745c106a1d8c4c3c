"""Forecasts against the library, formulas worked by hand, simulations and public series."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from conftest import Runner
from scipy import stats
from statsforecast.models import MSTL, AutoARIMA, AutoETS

FIND = "FIND FORECAST RELATED TO v PER k OVER t FROM series"


def load(runner, *series):
    rows = [{"k": k, "t": t, "v": float(v)} for k, values in enumerate(series) for t, v in enumerate(values)]
    runner.db.connection.from_arrow(pa.Table.from_pylist(rows)).create("series")


def weekly(size, seed=0):
    return (
        50
        + 0.1 * np.arange(size)
        + np.resize([0, 3, 9, 4, -6, -8, -2], size)
        + np.random.default_rng(seed).normal(size=size)
    )


@pytest.fixture
def session(db):
    """For what is a matter of the models alone, which one runner shows."""
    return Runner("stepwise", db)


def metrics(runner, statement):
    return {metric: pair for metric, *pair in runner.rows(f"EVALUATE {statement}")}


@pytest.mark.parametrize(("method", "peer"), [("ets", AutoETS), ("arima", AutoARIMA)])
def test_forecasts_are_those_of_the_library(session, method, peer):
    load(session, weekly(70))
    rows = np.array(session.rows(f"{FIND} USING {method} WITH horizon 9, level 80%"))
    expected = peer(season_length=7).forecast(weekly(70), 9, level=[80])
    assert rows[:, 1].tolist() == list(range(70, 79))
    assert pytest.approx(np.array([expected[each] for each in ("mean", "lo-80", "hi-80")]), rel=1e-3) == rows[:, 2:].T
    assert session.notices == ["Found a period of 7 steps. WITH period n sets it."]


def test_stl_forecasts_are_those_of_the_library(session):
    load(session, weekly(72))
    rows = session.rows(f"{FIND} USING stl WITH horizon 9")
    assert [row[2] for row in rows] == pytest.approx(MSTL(7).forecast(weekly(72), 9)["mean"], rel=1e-3)


def test_seasonal_naive_by_hand(runner):
    load(runner, [1, 10, 4, 14])
    reach = stats.t.ppf(0.975, 2) * np.sqrt((9 + 16) / 2 * np.array([1, 1, 2]))
    rows = np.array(runner.rows(f"{FIND} USING naive WITH period 2, horizon 3, negative true"))
    assert rows[:, 2:] == pytest.approx(np.array([[4], [14], [4]]) + np.outer(reach, [0, -1, 1]))


@pytest.mark.parametrize("method", ["ets", "stl", "arima"])
def test_odd_series_sink_no_others(runner, method):
    line = 3 + 2 * np.arange(30)
    load(runner, weekly(42), [5] * 30, [1, 2, 4], [7], [np.nan] * 4, line, weekly(42) * 1e300, [0] * 29 + [1])
    rows = runner.rows(f"{FIND} USING {method} WITH horizon 1, negative true")
    assert [row[1] for row in rows] == [42, 30, 3, 1, 4, 30, 42, 30]
    assert [row[2] for row in rows[1:6]] == [5, 4, 7, None, 63]
    assert rows[3][3:] == (None, None)
    assert rows[6][2] == pytest.approx(rows[0][2] * 1e300, rel=0.01)
    assert rows[7][3] < rows[7][2] < rows[7][4]
    assert {
        "Got the naive forecast, for being constant: k = 1.",
        "Got the naive forecast, for having under 10 values: 2 series, such as k = 2.",
        "The forecast is NULL, for want of any value: k = 4.",
    } <= set(runner.notices)


def test_times_keep_their_name_type_and_calendar(runner):
    source = (
        "(VALUES ('a', DATE '2023-10-31'), ('a', '2023-11-30'), ('a', '2023-12-31'), ('b', '2024-01-01')) v(k, month)"
    )
    result = runner.relation(f"FIND FORECAST RELATED TO 1 PER k OVER month FROM {source} WITH horizon 2")
    assert result.columns == ["k", "month", "forecast", "lower", "upper"]
    assert [row[1] for row in result.fetchall()] == [
        date(2024, 1, 31),
        date(2024, 2, 29),
        date(2024, 2, 1),
        date(2024, 3, 1),
    ]


def test_history_and_short_seasons(runner):
    load(runner, weekly(60))
    latest = runner.rows(f"{FIND} WHERE t >= 40 WITH period 12")
    assert "Forecast with no season, for want of two periods: k = 0." in runner.notices
    assert runner.rows(f"{FIND} WITH history 20, period 12") == latest


def test_a_backtest_is_the_forecasts_from_each_origin(runner):
    values, settings = weekly(70), "WITH horizon 5, level 50%"
    load(runner, values)
    found = metrics(runner, f"{FIND} USING stl {settings}, folds 2")
    for side, method in enumerate(("stl", "naive")):
        rows = [
            row for origin in (60, 65) for row in runner.rows(f"{FIND} WHERE t < {origin} USING {method} {settings}")
        ]
        actual, (means, lower, upper) = values[60:], np.array(rows)[:, 2:].T
        errors, units = abs(actual - means), [abs(values[7:end] - values[: end - 7]).mean() for end in (60, 65)]
        assert {metric: pair[side] for metric, pair in found.items()} == pytest.approx(
            {
                "mae": errors.mean(),
                "rmse": np.sqrt((errors**2).mean()),
                "mase": (errors / np.repeat(units, 5)).mean(),
                "smape": (2 * errors / (actual + means)).mean(),
                "coverage": ((lower <= actual) & (actual <= upper)).mean(),
                "interval_score": (upper - lower + 4 * abs(actual - actual.clip(lower, upper))).mean(),
            }
        )


def test_a_backtest_neither_learns_from_nor_scores_filled_values(runner):
    load(runner, [1] * 10 + [np.nan, np.nan, 9, 9], [1, 2])
    assert metrics(runner, f"{FIND} USING naive WITH horizon 3, folds 1, period 1")["mae"] == [8, 8]
    assert any(notice.startswith("Not tested") and notice.endswith("k = 1.") for notice in runner.notices)
    assert {row[0] for row in runner.rows(f"EVALUATE {FIND} FOR EACH k AS g WITH horizon 3")} == {0}
    assert runner.rows(f"EVALUATE {FIND} WHERE false") == []


@pytest.mark.parametrize("size", [28, 98])
def test_intervals_after_stl_cover_about_their_level(session, size):
    load(session, *(weekly(size, seed) for seed in range(40)))
    assert 0.87 < metrics(session, f"{FIND} USING stl WITH horizon 7, folds 1, period 7")["coverage"][0] < 0.99


@pytest.mark.parametrize("method", ["ets", "stl", "arima"])
def test_air_passengers_beat_seasonal_naive(session, data, method):
    source = f"'{data}/timeseries/air_passengers.csv'"
    found = metrics(session, f"FIND FORECAST OVER month FROM {source} USING {method} WITH horizon 12, folds 3")
    assert found["mae"][0] < 0.9 * found["mae"][1]
    assert "Found a period of 12 steps. WITH period n sets it." in session.notices


def test_co2_beats_seasonal_naive(session, data):
    found = metrics(session, f"FIND FORECAST OVER date FROM '{data}/timeseries/co2.csv' WITH horizon 52, folds 3")
    assert found["mae"][0] < 0.5 * found["mae"][1]
    assert found["coverage"][0] > 0.9


@pytest.mark.parametrize(
    ("clauses", "message"),
    [("", "needs OVER"), ("OVER i WITH folds 2", "for EVALUATE"), ("OVER i AS lower", "column lower already")],
)
def test_refusals(runner, clauses, message):
    with pytest.raises(runner.error, match=message):
        runner.rows(f"FIND FORECAST RELATED TO i * 2 {clauses} FROM range(5) r(i)")


def test_swings_that_grow_with_the_level_keep_growing(session):
    truth = 1.03 ** np.arange(91) * np.resize([1, 1.2, 1.6, 1.3, 0.7, 0.5, 0.9], 91)
    load(session, truth[:84] * np.random.default_rng(0).normal(1, 0.01, 84))
    assert [row[2] for row in session.rows(f"{FIND} WITH horizon 7, period 7")] == pytest.approx(truth[84:], rel=0.05)
    assert session.notices == ["Fitted to logarithms, as the swings grow with the level: k = 0."]


def test_what_was_never_negative_stays_so(db):
    def lowest(value, more=""):
        rows = f"(SELECT i, {value} AS v FROM range(20) r(i))"
        return db.sql(
            f"SELECT min(lower) FROM (FIND FORECAST RELATED TO v OVER i FROM {rows} USING naive {more})"
        ).fetchall()[0][0]

    assert lowest("19 - i") == 0
    assert lowest("19 - i", "WITH negative true") == pytest.approx(lowest("18 - i") + 1)
    assert lowest("18 - i") < -1
