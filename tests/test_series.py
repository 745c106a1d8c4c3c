"""Grids and periods, which all tasks over time series share."""

from fractions import Fraction

import duckdb
import numpy as np
import pytest

from dbmine import Notice
from dbmine.kernels.job import Job
from dbmine.kernels.series.grid import series_of
from dbmine.kernels.series.periods import find_periods
from dbmine.language.syntax import Interval
from dbmine.plan import Column, Plan, Sql
from dbmine.prepare.series import filled_steps, series_steps, step_name, time_at
from dbmine.runners.inline import render


def ask(times, query, step=None):
    """A query over the steps of one series, whose times are SQL over i."""
    con = duckdb.connect()
    con.sql(f"SET TimeZone = 'America/New_York'; CREATE TABLE t AS SELECT 0 AS _group, (i * i) AS c1, {times}")
    over = Column("t", str(con.sql("SELECT c0 FROM t").types[0]), sql="c0")
    last = Sql("_result", query.format(name=step_name(over), time=time_at("_position", over)))
    steps = series_steps(Column("v", "BIGINT", sql="c1"), over, (), step)
    return con.sql(render(Plan((Sql("_rows", "FROM t"), *steps, *filled_steps(), last)), with_udfs=False))


REGULAR = [
    ("DATE '1969-12-01' + i::INTEGER", "1 day"),
    ("DATE '2024-01-03' + 7 * i::INTEGER", "1 week"),
    ("DATE '2023-02-01' + 28 * i::INTEGER", "4 weeks"),
    ("DATE '1969-12-01' + ((i + 2) // 5 * 7 + (i + 2) % 5)::INTEGER", "1 business day"),
    ("(DATE '2023-02-01' + to_months(i))::DATE", "1 month"),
    ("(DATE '2023-01-30' + to_months(i + 1))::DATE", "1 month"),
    ("last_day(DATE '2023-02-01' + to_months(i))", "1 month"),
    ("last_day(DATE '2023-06-01' + to_months(3 * i))", "3 months"),
    ("TIMESTAMP '1950-07-01 08:30' + to_years(i)", "1 year"),
    ("(TIMESTAMP '2024-01-01' + to_milliseconds(250 * i))::TIMESTAMP_NS", "250 milliseconds"),
    ("(TIMESTAMP '2024-01-01' + to_minutes(5 * i))::TIMESTAMP_S", "5 minutes"),
    ("(TIMESTAMP '2024-03-01' + to_days(i))::TIMESTAMPTZ", "1 day"),
    ("(TIMESTAMP '2024-03-01' + to_months(i))::TIMESTAMPTZ", "1 month"),
    ("timezone('UTC', TIMESTAMP '2024-03-01' + to_days(i))", "1 day"),
    ("timezone('UTC', TIMESTAMP '2024-03-01' + to_months(i))", "1 month"),
    ("TIMESTAMPTZ '2024-11-02 12:00' + to_hours(i)", "1 hour"),
    ("TIMESTAMPTZ '2024-03-09 12:00' + to_hours(i)", "1 hour"),
    ("1700000000000000001 + 10 * i", "10"),
    ("(i * 0.25)::DECIMAL(6, 2)", "0.25"),
    ("i::UTINYINT", "1"),
]


@pytest.mark.parametrize(("time", "step"), REGULAR)
@pytest.mark.parametrize("missing", ["-1", "5, 6, 20"])
def test_a_grid_gives_back_its_times_and_goes_on(time, step, missing):
    source = f"{time} AS c0 FROM range(40) r(i) WHERE i NOT IN ({missing})"
    later = time.replace("(i", "(_position").replace(" i", " _position").replace("i::U", "_position::U")
    query = f"""SELECT any_value({{name}}), bool_and({{time}} = {later}),
        (SELECT bool_and(_place * _place = _value) FROM _points) FROM _grids, range(60) r(_position)"""
    assert ask(source, query).fetchall() == [(step, True, True)]


@pytest.mark.parametrize(
    ("time", "step"),
    [
        ("TIMESTAMP '2024-01-01' + to_seconds(60 * i + (hash(i) % 9)::INTEGER)", "1 minute"),
        ("(DATE '2020-01-30' + to_months(i))::DATE + (hash(i) % 4)::INTEGER", "1 month"),
        ("i * 0.1::DOUBLE", "0.1"),
    ],
)
def test_jitter_moves_no_row_to_another_period(time, step):
    query = (
        "SELECT any_value({name}), bool_and(_position * _position = _value) FROM _points JOIN _grids USING (_series)"
    )
    assert ask(f"{time} AS c0 FROM range(300) r(i) WHERE i % 17 != 5", query).fetchall() == [(step, True)]


@pytest.mark.parametrize(
    ("time", "step"), [("3 * i", Fraction(1)), ("DATE '2024-01-01' + 3 * i::INTEGER", Interval(0, 1, 0))]
)
def test_sql_and_the_kernel_fill_a_given_grid_alike(time, step):
    source, wanted = f"{time} AS c0 FROM range(9) r(i)", np.interp(range(25), range(0, 25, 3), np.arange(9) ** 2)
    filled = ask(source, "SELECT _value FROM _filled ORDER BY _position", step).fetchnumpy()["_value"]
    assert filled == pytest.approx(wanted)
    assert series_of(ask(source, "FROM _points", step).to_arrow_table(), Job(1, 2**30)).values == pytest.approx(wanted)


def periods(rows):
    rows = np.atleast_2d(np.asarray(rows, float))
    return find_periods(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel(), Job(2, 2**30))


@pytest.mark.parametrize(
    ("file", "wanted"), [("air_passengers.csv", [12]), ("co2.csv", [52]), ("nab_nyc_taxi.csv.gz", [48, 336])]
)
def test_periods_of_public_series(data, file, wanted):
    values = duckdb.sql(f"SELECT v::DOUBLE FROM '{data}/timeseries/{file}' r(t, v) ORDER BY t").df().iloc[:, 0]
    assert periods(values.interpolate())[0] in wanted


def test_the_period_of_a_series_with_gaps(db, data):
    source = f"'{data}/timeseries/nab_ambient_temperature_system_failure.csv.gz' r(t, v)"
    with pytest.warns(Notice):
        found = db.sql(f"FIND TRENDS RELATED TO v OVER t FROM {source} DISPLAY AS summary").fetchall()
    assert found[0][1:3] == ("1 hour", 24)


@pytest.mark.parametrize("size", [20, 41, 100, 500])
def test_a_shift_in_the_middle_is_no_season_but_two_cycles_are(size):
    time, noise = np.arange(size), np.random.default_rng(0).normal(size=(100, size))
    assert periods(time >= size // 2)[0] == 1
    assert (periods(noise + 6 * (time >= size // 2)) > 1).mean() <= 0.02
    assert periods(np.resize(noise[0, : size // 2], size))[0] == size // 2


@pytest.mark.parametrize(
    ("time", "is_regular"),
    [
        ("3 * i", True),
        ("i * 0.1::DOUBLE", True),
        ("[0, 1, 2, 4, 5, 10][i + 1]", False),
        ("[0, 2, 3, 6, 8, 10][i + 1]", False),
    ],
)
def test_only_an_even_series_skips_the_sort(time, is_regular):
    assert ask(f"{time} AS c0 FROM range(6) r(i)", "SELECT count(*) = 0 FROM _gaps").fetchall() == [(is_regular,)]


@pytest.mark.parametrize("size", [20, 100, 1000])
def test_noise_trends_and_walks_have_no_period(size):
    noise, time = np.random.default_rng(0).normal(size=(300, size)), np.arange(size)
    for rows in (noise, noise + time, noise.cumsum(1), noise + 50 * (time / size) ** 2, noise + 9 * (time > size / 3)):
        assert (periods(rows) > 1).mean() <= 0.01
    assert list(periods([time * 0.1, time**2, time * 0, 1.01**time])) == [1] * 4


@pytest.mark.parametrize(("period", "size"), [(2, 40), (4, 24), (7, 42), (12, 60), (24, 500), (50, 500), (365, 1500)])
def test_a_wave_has_its_period(period, size):
    time = np.arange(size)
    rows = np.random.default_rng(0).normal(size=(100, size)) + 8 * np.cos(2 * np.pi * time / period) + time / 10
    assert (abs(periods(rows) - period) <= period // 100).mean() >= 0.95
