"""Trend and season in SQL, for all series at once. The steps read PERIODS, and end in PARTS."""

from dbmine.plan import Sql
from dbmine.prepare.series import FILLED, POINTS, filled_steps
from dbmine.quoting import sql

PERIODS = "_periods"  # `_series` and `_period`, which is 1 for no season
PARTS = "_parts"  # the rows of POINTS, with `_trend` and `_seasonal`


def moving_average(window: int | None) -> list[Sql]:
    """The classical decomposition. Where the window does not fit, the trend is a line through the nearest one."""
    windows = sql(
        """
        SELECT _series, _period, _first, _first + _periods - 1 AS _last,
               least({width}, _periods - 1 + _periods % 2)::BIGINT AS _width, _width >> 1 AS _half
        FROM {periods} JOIN _coverage USING (_series)
        """,
        width=window or "if(_period > 1, _period, 2 * floor(sqrt(_periods) / 2 + 0.5) + 1)",
        periods=PERIODS,
    )
    # An even window is centred by giving its two ends half a weight each.
    averages = sql(
        """
        SELECT _series, _position, _position % _period AS _phase, _value,
               CASE WHEN _position <= _first + 2 * _half THEN true END AS _is_early,
               CASE WHEN _position >= _last - 2 * _half THEN true END AS _is_late,
               CASE WHEN _position BETWEEN _first + _half AND _last - _half THEN (
                   sum(_value) OVER (w ROWS BETWEEN _half PRECEDING AND _half FOLLOWING)
                   - if(_width % 2 = 0, (lag(_value, _half) OVER w + lead(_value, _half) OVER w) / 2, 0)
               ) / _width END AS _average,
               _position < _first + _half AS _is_before
        FROM {filled} JOIN _windows USING (_series)
        WINDOW w AS (PARTITION BY _series ORDER BY _position ASC)
        """,
        filled=FILLED,
    )
    seasons = """
        SELECT _series, _phase, coalesce(_mean - avg(_mean) OVER (PARTITION BY _series), 0) AS _seasonal
        FROM (SELECT _series, _phase, avg(_value - _average) AS _mean FROM _averages GROUP BY ALL)
    """
    ends = """
        SELECT _series, _is_before, avg(_position) AS _middle, avg(_value - _seasonal) AS _level,
               regr_slope(_value - _seasonal, _position) AS _slope
        FROM (
            SELECT * REPLACE (unnest([_is_early, NOT _is_late]) AS _is_before)
            FROM _averages
            WHERE _is_early OR _is_late
        ) JOIN _seasons USING (_series, _phase)
        GROUP BY ALL
    """
    parts = sql(
        """
        SELECT p.*, coalesce(_average, _level + _slope * (_position - _middle)) AS _trend, _seasonal
        FROM {points} p
        JOIN _averages USING (_series, _position)
        JOIN _seasons USING (_series, _phase)
        JOIN _ends USING (_series, _is_before)
        """,
        points=POINTS,
    )
    steps = {"_windows": windows, "_averages": averages, "_seasons": sql(seasons), "_ends": sql(ends), PARTS: parts}
    return [*filled_steps(), *(Sql(name, query) for name, query in steps.items())]


def least_squares() -> list[Sql]:
    """A line and a mean for each phase, fitted together to the values at their own times. PARTS has `_slope` too."""
    phases = sql(
        """
        SELECT _series, _position % _period AS _phase, avg(_place) AS _x, avg(_value) AS _y,
               regr_sxx(_value, _place) AS _xx, regr_sxy(_value, _place) AS _xy
        FROM {points} JOIN {periods} USING (_series)
        WHERE _value IS NOT NULL
        GROUP BY ALL
        """,
        points=POINTS,
        periods=PERIODS,
    )
    lines = """
        SELECT _series, coalesce(sum(_xy) / nullif(sum(_xx), 0), 0) AS _slope, avg(_y) - _slope * avg(_x) AS _level,
               sum(_xx) AS _leverage, count(*) AS _means
        FROM _phases
        GROUP BY _series
    """
    parts = sql(
        """
        SELECT p.*, _slope, _level + _slope * _place AS _trend,
               if(_period = 1, 0, _y - _slope * _x - _level) AS _seasonal
        FROM {points} p
        JOIN {periods} USING (_series)
        JOIN _lines USING (_series)
        LEFT JOIN _phases f ON f._series = p._series AND _phase = _position % _period
        """,
        points=POINTS,
        periods=PERIODS,
    )
    return [Sql("_phases", phases), Sql("_lines", sql(lines)), Sql(PARTS, parts)]
