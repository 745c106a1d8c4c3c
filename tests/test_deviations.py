"""Deviations, against what was planted and what is labelled."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from conftest import ROOT

TIME = np.arange(400)
COURSES = {
    "flat": lambda noise: noise,
    "rising": lambda noise: noise + TIME,
    "bending": lambda noise: noise + 300 * (TIME / 400) ** 2,
    "seasonal": lambda noise: noise + 5 * np.sin(TIME * 2 * np.pi / 7),
    "wandering": lambda noise: noise.cumsum(axis=1),
}


def flagged(db, values):
    """The (series, time) of outliers, and of shifts."""
    keys, times = np.indices(values.shape).reshape(2, -1)
    db.connection.register("t", pa.table({"k": keys, "t": times, "v": values.ravel()}))
    rows = db.sql("FIND DEVIATIONS RELATED TO v PER k OVER t FROM t SUCH THAT is_outlier OR is_shift").fetchall()
    return {row[:2] for row in rows if row[-2]}, {row[:2] for row in rows if row[-1]}


@pytest.fixture(params=COURSES)
def values(request):
    return COURSES[request.param](np.random.default_rng(1).normal(size=(20, 400)))


def test_noise_has_next_to_none(db, values):
    outliers, shifts = flagged(db, values)
    assert len({series for series, _ in outliers | shifts}) <= 2


@pytest.mark.parametrize("time", [0, 150, 399])
def test_a_spike_is_found(db, values, time):
    values[:, time] += 12
    outliers, shifts = flagged(db, values)
    assert outliers >= {(series, time) for series in range(20)}
    assert len({series for series, at in outliers | shifts if at != time}) <= 2


@pytest.mark.parametrize("course", ["flat", "rising", "seasonal"])
def test_a_shift_is_one_point_and_no_run_of_outliers(db, course):
    values = COURSES[course](np.random.default_rng(2).normal(size=(20, 400))) + 8 * (TIME >= 250)
    outliers, shifts = flagged(db, values)
    assert {time for _, time in shifts} == {250}
    assert len(shifts) >= 18
    assert len(outliers) <= 2


@pytest.mark.parametrize("size", [10, 16, 24, 60, 100])
def test_a_spike_in_a_constant_series_is_the_only_outlier(db, size):
    assert flagged(db, np.eye(size)) == ({(at, at) for at in range(size)}, set())


def test_a_spike_in_the_middle_is_no_season(db):
    values = np.random.default_rng(3).normal(size=(20, 24))
    values[:, 12] += 100
    outliers, _ = flagged(db, values)
    assert {(series, 12) for series in range(20)} <= outliers
    assert len(outliers) <= 22


def test_the_regatta_and_the_rival(runner):
    find = f"FIND DEVIATIONS RELATED TO revenue PER store OVER day FROM '{ROOT}/examples/takings.csv'"
    rows = runner.rows(f"{find} SUCH THAT is_outlier OR is_shift")
    assert [(*row[:2], *row[-2:]) for row in rows] == [
        ("Airport", date(2025, 11, 8), False, True),
        ("Harbour", date(2025, 7, 12), True, False),
    ]
    [top] = runner.rows(f"{find} TOP 1")
    assert top == rows[1]
    assert top[3] == pytest.approx(3000 * (1 + 0.25 * 131 / 364) * 1.45, rel=0.03)


@pytest.mark.parametrize(
    ("name", "windows", "other_days"),
    [("nyc_taxi", 5, 6), ("ambient_temperature_system_failure", 1, 3), ("machine_temperature_system_failure", 2, 3)],
)
def test_labelled_anomalies(db, data, name, windows, other_days):
    [(found, others)] = db.sql(f"""
        SELECT count(DISTINCT window_start), count(DISTINCT timestamp::DATE) FILTER (window_start IS NULL)
        FROM (FIND DEVIATIONS RELATED TO avg(value) AS value OVER timestamp FROM '{data}/timeseries/nab_{name}.csv.gz' GROUP BY timestamp)
        LEFT JOIN (FROM '{data}/timeseries/nab_windows.csv' WHERE series = '{name}') ON timestamp BETWEEN window_start AND window_end
        WHERE is_outlier
    """).fetchall()
    assert found >= windows
    assert others <= other_days


def test_keys_of_a_group_by_keep_their_names(runner):
    rows = f"RELATED TO sum(revenue) AS total PER store OVER day FROM '{ROOT}/examples/takings.csv' GROUP BY store, day"
    assert runner.relation(f"FIND DEVIATIONS {rows}").columns[:3] == ["store", "day", "total"]
    assert runner.relation(f"FIND TRENDS {rows} DISPLAY AS summary").columns[0] == "store"


@pytest.mark.parametrize("noise", ["0", "hash(i) % 100 / 1000"])
def test_a_high_level_hides_nothing(db, noise):
    rows = f"(SELECT i, 1e12 + {noise} + 5 * (i = 30)::INTEGER + 3 * (i >= 120)::INTEGER AS v FROM range(200) r(i))"
    found = db.sql(
        f"SELECT i, is_shift FROM (FIND DEVIATIONS RELATED TO v OVER i FROM {rows} SUCH THAT is_outlier OR is_shift)"
    )
    assert sorted(found.fetchall()) == [(30, False), (120, True)]
