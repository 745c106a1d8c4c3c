"""FIND TRENDS, against statsmodels and SciPy."""

from datetime import date

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from statsmodels.tsa.seasonal import STL, seasonal_decompose

import dbmine
from dbmine.tasks.series.slopes import student_tails

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice")
FIND = "FIND TRENDS RELATED TO v PER k OVER t FROM s"


def load(db, series):
    """As the table s, shuffled."""
    series = np.atleast_2d(np.asarray(series, float))
    order = np.random.default_rng(0).permutation(series.size)
    keys, times = np.divmod(order, series.shape[1])
    db.connection.from_arrow(pa.table({"k": keys, "t": times, "v": series.ravel()[order]})).create("s")


def waves(period, size=61):
    time = np.arange(size)
    return np.random.default_rng(1).normal(size=(3, size)) + 9 * np.cos(2 * np.pi * time / period) + time / 4


def parts(runner, rest):
    """Trend, seasonal and residual, for each of three series."""
    return np.array(sorted(runner.rows(f"{FIND} {rest}")))[:, 3:].reshape(3, -1, 3).transpose(0, 2, 1)


def summary(db, series, column, settings="WITH period 1"):
    load(db, series)
    return db.sql(f"{FIND} {settings} DISPLAY AS summary").to_arrow_table()[column].to_pylist()


@pytest.mark.parametrize(("period", "rest"), [(7, "WITH period 7"), (12, "")])
def test_moving_average_is_the_classical_decomposition(runner, period, rest):
    load(runner.db, waves(period))
    for values, (trend, seasonal, residual) in zip(waves(period), parts(runner, rest), strict=True):
        wanted, inner = seasonal_decompose(values, period=period), slice(period // 2, -(period // 2))
        assert trend[inner] == pytest.approx(wanted.trend[inner])
        assert seasonal == pytest.approx(wanted.seasonal)
        assert trend + seasonal + residual == pytest.approx(values)


def test_window(runner):
    load(runner.db, waves(7))
    trend, seasonal, _ = parts(runner, "WITH period 1, window 5")[0]
    values = waves(7)[0]
    assert trend[2:-2] == pytest.approx(np.convolve(values, np.ones(5) / 5, "valid"))
    assert trend[:2] == pytest.approx(np.polyval(np.polyfit(range(5), values[:5], 1), [0, 1]))
    assert not seasonal.any()


@pytest.mark.parametrize("robust", [False, True])
def test_stl(runner, robust):
    load(runner.db, waves(7))
    for values, found in zip(waves(7), parts(runner, f"USING stl WITH period 7, robust {robust}"), strict=True):
        wanted = STL(values, 7, robust=robust).fit()
        assert found == pytest.approx(np.array([wanted.trend, wanted.seasonal, wanted.resid]))


@pytest.mark.parametrize("period", [1, 4])
def test_stl_of_many_short_series_is_that_of_each(db, period):
    load(db, np.random.default_rng(2).normal(size=(30, 17)) + 1000)
    statement = f"{FIND} USING stl WITH period {period} WHERE (k <> 1 OR t < 16)"
    few, many = (np.array(sorted(db.sql(f"{statement} {more}").fetchall())) for more in ("AND k < 2", ""))
    assert many[: len(few)] == pytest.approx(few, abs=1e-9)


def test_least_squares_fits_line_and_season_together(runner):
    load(runner.db, waves(7))
    design = np.c_[np.arange(61), np.eye(7)[np.arange(61) % 7]]
    for values, (trend, seasonal, _) in zip(waves(7), parts(runner, "USING least_squares WITH period 7"), strict=True):
        weights = np.linalg.lstsq(design, values)[0]
        assert trend + seasonal == pytest.approx(design @ weights)
        assert np.diff(trend) == pytest.approx(weights[0])


def test_the_summary_is_ordinary_regression_where_residuals_have_no_memory(runner):
    values = np.arange(40) / 30 + (-1.0) ** np.arange(40) + np.random.default_rng(0).normal(size=40) / 5
    load(runner.db, values)
    line = stats.linregress(range(40), values)
    wanted = (0, 40, "1", None, pytest.approx(line.slope), "up", pytest.approx(line.pvalue, rel=1e-3))
    assert runner.rows(f"{FIND} WITH period 1 DISPLAY AS summary") == [wanted]


@pytest.mark.parametrize("freedom", [2, 5, 30, 1000])
def test_student_tails(freedom):
    found = duckdb.sql(f"SELECT {student_tails('(t * t)', str(freedom))} FROM range(5) r(t) ORDER BY t").fetchall()
    assert np.ravel(found) == pytest.approx(2 * stats.t.sf(range(5), freedom), rel=0.02)


@pytest.mark.parametrize(("size", "most"), [(30, 0.1), (200, 0.075)])
def test_noise_and_walks_seldom_have_a_direction_and_lines_do(db, size, most):
    noise = np.random.default_rng(0).normal(size=(600, size))
    series = np.r_[noise, noise.cumsum(1), noise + 5 * np.arange(size) / size]
    level, walks, lines = (np.array(summary(db, series, "direction")) != "none").reshape(3, -1).mean(1)
    assert level <= 0.06
    assert walks <= most
    assert lines >= 0.8


@pytest.mark.parametrize("size", [12, 30])
def test_curves_have_a_direction(db, size):
    time = np.arange(size)
    series = [time**2, -(time**2), 2.0**time, time * 0, (time - (size - 1) / 2) ** 2]
    assert summary(db, series, "direction", "") == ["up", "down", "up", "none", "none"]


@pytest.mark.parametrize(
    "rest", ["WITH period 7", "USING least_squares WITH period 7", "WITH period 7 DISPLAY AS summary"]
)
def test_explain_is_plain_sql(db, rest):
    load(db, waves(7))
    [(query,)] = db.sql(f"EXPLAIN {FIND} {rest}").fetchall()
    with duckdb.connect() as plain:
        plain.from_arrow(db.sql("FROM s").to_arrow_table()).create("s")
        wanted = sorted(db.sql(f"{FIND} {rest}").fetchall())
        assert sorted(plain.sql(query).fetchall()) == [pytest.approx(row) for row in wanted]


@pytest.mark.parametrize("times", [[0, 1, 1, 2], [0, 1, 1, 3], [0, 2, 2, 2, 4, 5], [1, 1], [0, 0, 3, 3]])
def test_two_values_at_one_time(runner, times):
    runner.setup(f"CREATE TABLE s AS SELECT 'a' AS k, unnest({times}) AS t, 1 AS v")
    with pytest.raises(runner.error, match=r"two values at t = \d for k = a.*sum\(v\) with GROUP BY k, t"):
        runner.rows(FIND)
    assert len(runner.rows("FIND TRENDS RELATED TO sum(v) PER k OVER t FROM s GROUP BY k, t")) == len(set(times))


def test_a_sparse_grid_is_refused_unless_nothing_is_filled(runner):
    runner.setup("CREATE TABLE s AS SELECT 0 AS k, if(i = 20, 1e12, i)::BIGINT AS t, t AS v FROM range(21) r(i)")
    for rest in ("", "WITH period 2", "USING stl"):
        with pytest.raises(runner.error, match="Give a longer step"):
            runner.rows(f"{FIND} {rest}")
    assert runner.rows(f"{FIND} WITH period 1 DISPLAY AS summary")[0][4] == pytest.approx(1)


@pytest.mark.parametrize(
    ("time", "rest", "message"),
    [
        ("1", "WITH step INTERVAL 1 DAY", "be a number"),
        ("1", "WITH step 0.5", "be a whole number"),
        ("1", "WITH step 0", "above 0"),
        ("current_date", "WITH step 1", "be an INTERVAL"),
        ("current_date", "WITH step INTERVAL 5 HOUR", "be whole days"),
        ("'noon'", "", "Cast it"),
        ("1", "WITH robust true", "USING stl"),
        ("1", "USING stl WITH window 3", "USING moving_average"),
        ("1", "USING stl DISPLAY AS summary", "Leave out USING"),
    ],
)
def test_refusals(db, time, rest, message):
    with pytest.raises(dbmine.Error, match=message):
        db.sql(f"FIND TRENDS RELATED TO v OVER t FROM (SELECT {time} AS t, 1 AS v) {rest}")


@pytest.mark.parametrize(
    ("time", "step"),
    [
        ("last_day(DATE '2023-11-01' + to_months(i))", "1 month"),
        ("(TIMESTAMP '2024-03-01' + to_days(i))::TIMESTAMPTZ", "1 day"),
        ("TIMESTAMPTZ '2024-11-02 12:00' + to_hours(i)", "1 hour"),
    ],
)
def test_month_ends_and_daylight_saving_are_even_steps(runner, time, step):
    runner.setup("SET GLOBAL TimeZone = 'America/New_York'")
    runner.setup(f"CREATE TABLE s AS SELECT 0 AS k, {time} AS t, 3 * i AS v FROM range(30) r(i)")
    assert runner.rows(f"{FIND} WITH period 1 DISPLAY AS summary")[0][1:6] == (30, step, None, pytest.approx(3), "up")
    assert runner.notices == []


def test_missing_periods_are_filled_and_reported(runner):
    runner.setup("CREATE TABLE s AS SELECT 0 AS k, t, 2 * t AS v FROM range(20) r(t) WHERE t NOT IN (7, 8)")
    rows = runner.rows(f"{FIND} WITH period 1")
    assert [row[3] for row in rows] == pytest.approx([row[2] for row in rows])
    assert "filled by linear interpolation: 2 in 1 series" in runner.notices[0]


def test_one_row_takes_the_step_of_the_others(runner):
    runner.db.connection.execute(
        "CREATE TABLE s AS SELECT i // 4 AS k, ? + 7 * i::INTEGER AS t, i AS v FROM range(9) r(i)", [date(2024, 1, 1)]
    )
    assert [row[2] for row in runner.rows(f"{FIND} DISPLAY AS summary")] == ["1 week"] * 3
