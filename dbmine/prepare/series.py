"""From a long table to time series, each on a regular grid of its own. `series_steps` gives these steps:

SERIES  a row for each series: `_series` (INTEGER, from 0, in the order of group and keys), `_group`, the PER columns
        by their `sql` names, and `_label`, which names it in a message ('store = Airport'; '' if there is no key).
GRIDS   a row for each series: `_series`, `_origin` (its first time), `_unit` ('number', 'microseconds', 'weekdays' or
        'months'), `_step` (DOUBLE, in that unit), `_count` (of rows), and what `time_at` and `step_name` read.
POINTS  a row for each input row with a time and a key: `_group`, `_series`, `_time`, `_value` (DOUBLE; NULL if it is
        NULL, NaN or infinite), `_place` (DOUBLE: steps since the origin), `_position` (BIGINT: the nearest whole
        step), and any `carried` columns of ROWS.

Jittered and uneven times go to the nearest position. Rows may then share one, and a full grid has their mean there.
A full grid runs from a series' first value to its last, with missing periods filled by linear interpolation. Get it
as the step FILLED from `filled_steps`, or, faster, give a kernel the KERNEL_COLUMNS of POINTS and call
`dbmine.kernels.series.grid.series_of`. A series with no value is in neither.
"""

from collections.abc import Sequence

from dbmine.plan import Check, Column, Sql, Step
from dbmine.prepare.groups import GROUPS, ROWS
from dbmine.prepare.series_grid import GRIDS, Stride, clocks, grid_steps, place, step_name, time_at
from dbmine.prepare.types import is_float, is_moment, is_narrow, is_whole, present, within
from dbmine.quoting import listed, literal, sql

__all__ = [
    "FILLED",
    "GRIDS",
    "KERNEL_COLUMNS",
    "POINTS",
    "SERIES",
    "filled_steps",
    "series_steps",
    "step_name",
    "time_at",
]

SERIES, POINTS, FILLED = "_series_keys", "_points", "_filled"
KERNEL_COLUMNS = ("_series", "_position", "_value")
_MOST_PERIODS_PER_ROW, _FREE_PERIODS = 50, 100_000


def series_steps(
    value: Column,
    over: Column,
    per: Sequence[Column],
    step: Stride = None,
    *,
    is_grouped: bool = False,
    fills: bool = True,
    carried: Sequence[str] = (),
) -> list[Step]:
    """From ROWS to SERIES, GRIDS and POINTS, with their checks. `fills` says that a full grid will be made."""
    has_time = f"isfinite({over.sql})" if is_moment(over.type) or is_float(over.type) else f"{over.sql} IS NOT NULL"
    is_placed = " AND ".join([has_time, *(f"{present(key.sql, key.type)} IS NOT NULL" for key in per)])
    keys, others = listed(["_group", *(key.sql for key in per)]), "".join(f", {each}" for each in carried)
    timed = sql(
        """
        SELECT *, {clocks}
        FROM (
            SELECT _group, _series, {over} AS _time, if(isfinite({value}), {value}, NULL) AS _value{others}
            FROM {rows} JOIN {series} USING ({keys})
            WHERE {has_time}
        )
        """,
        clocks=clocks(over),
        over=_measurable(over),
        value=f"{value.sql}::DOUBLE",
        others=others,
        rows=ROWS,
        series=SERIES,
        keys=keys,
        has_time=has_time,
    )
    points = sql(
        """
        SELECT _group, _series, _time, _value, {place} AS _place, floor(least(_place, 1e18) + 0.5)::BIGINT AS _position
               {others}
        FROM _timed JOIN {grids} USING (_series)
        """,
        place=place(over),
        others=others,
        grids=GRIDS,
    )
    return [
        Sql(SERIES, _keys(per, keys, is_placed, is_grouped)),
        Sql("_timed", timed),
        *grid_steps("_timed", over, step),
        _one_value_at_a_time(value, over, per),
        Sql(POINTS, points),
        Sql("_coverage", _COVERAGE),
        _report(over, is_placed, fills),
    ]


def filled_steps() -> list[Sql]:
    """FILLED has `_group`, `_series`, `_position` and `_value` (never NULL), for each period."""
    query = sql(
        """
        SELECT _group, _series, _position + _ahead AS _position,
               if(_ahead = 0, _value, _value + (_next - _value) * _ahead / _width) AS _value
        FROM (
            SELECT *, lead(_value) OVER w AS _next, coalesce(lead(_position) OVER w - _position, 1) AS _width,
                   unnest(range(_width)) AS _ahead
            FROM (
                SELECT _group, _series, _position, avg(_value) AS _value
                FROM {points} SEMI JOIN (FROM _coverage WHERE NOT (_is_too_sparse OR {is_full})) USING (_series)
                WHERE _value IS NOT NULL
                GROUP BY ALL
            )
            WINDOW w AS (PARTITION BY _series ORDER BY _position ASC)
        )
        UNION ALL
        SELECT _group, _series, _position, _value
        FROM {points} SEMI JOIN (FROM _coverage WHERE {is_full}) USING (_series)
        WHERE _value IS NOT NULL
        """,
        points=POINTS,
        is_full="(_off = 0 AND _values = _periods)",
    )
    return [Sql(FILLED, query)]


def _measurable(over: Column) -> str:
    """The time, if the distance between two such has room in their clock's type, and its square in a DOUBLE."""
    if is_moment(over.type):
        return over.sql
    return within(
        over.sql, "1e150" if not is_whole(over.type) else "4e18" if is_narrow(over.type) else "1e37", over.name
    )


def _keys(per: Sequence[Column], keys: str, is_placed: str, is_grouped: bool) -> str:
    names = [*["_name"] * is_grouped, *(f"{literal(key.name + ' = ')} || {key.sql}::VARCHAR" for key in per)]
    return sql(
        """
        SELECT (row_number() OVER (ORDER BY {order}) - 1)::INTEGER AS _series, {keys},
               concat_ws(', ', {names}) AS _label
        FROM (SELECT DISTINCT {keys} FROM {rows} WHERE {is_placed}){groups}
        """,
        order=listed(["_group ASC", *(f"{key.sql} ASC" for key in per)]),
        keys=keys,
        names=listed(names) or "''",
        rows=ROWS,
        is_placed=is_placed,
        groups=f" JOIN (SELECT _group, _name FROM {GROUPS}) USING (_group)" * is_grouped,
    )


def _one_value_at_a_time(value: Column, over: Column, per: Sequence[Column]) -> Check:
    advice = (
        f". Make them one, as in RELATED TO sum({value.name}) with GROUP BY "
        f"{listed(each.name for each in (*per, over))}, or tell the series apart with PER."
    )
    query = sql(
        """
        SELECT true, 'There are two values at ' || {over} || _time::VARCHAR || {where} || {advice}
        FROM (FROM _gaps WHERE _gap = 0 ORDER BY _series ASC, _time ASC LIMIT 1) JOIN {series} USING (_series)
        """,
        over=literal(f"{over.name} = "),
        where="if(_label = '', '', ' for ' || _label)",
        advice=literal(advice),
        series=SERIES,
    )
    return Check("_one_value_at_a_time", query)


# Counting distinct positions is slow, and only rows that are off the grid can share one.
_COVERAGE = f"""
SELECT *, sum(_periods) OVER () > {_MOST_PERIODS_PER_ROW} * sum(_values) OVER () + {_FREE_PERIODS} AS _is_too_sparse
FROM (
    SELECT _series, count(_value) AS _values, count(*) - _values AS _blanks, min(_known) AS _first,
           coalesce(max(_known) - min(_known) + 1, 0) AS _periods, count(*) FILTER (_is_off) AS _off,
           count(*) FILTER (abs(_place - _position) > 0.25) AS _far
    FROM (SELECT *, if(_value IS NULL, NULL, _position) AS _known, abs(_place - _position) > 1e-3 AS _is_off
          FROM {POINTS})
    GROUP BY _series
)
""".strip()


def _report(over: Column, is_placed: str, fills: bool) -> Check:
    query = sql(
        """
        WITH shared AS (
            SELECT _series, count(DISTINCT _position) AS _taken
            FROM {points} SEMI JOIN (FROM _coverage WHERE _off > 0) USING (_series)
            WHERE _value IS NOT NULL
            GROUP BY _series
        ), facts AS (
            SELECT *, _periods - coalesce(_taken, _values) AS _missing,
                   'a step of ' || {step} || if(_label = '', '', ' for ' || _label) AS _grid
            FROM _coverage JOIN {grids} USING (_series) JOIN {series} USING (_series) LEFT JOIN shared USING (_series)
        )
        SELECT is_error, message FROM (
            SELECT unnest([
                (true, if({fills} AND bool_or(_is_too_sparse), format(
                    'With {{}}, the series have {{:,}} periods for only {{:,}} values. Give a longer step, '
                    || 'or leave out times that are far from the rest.',
                    arg_max(_grid, (_periods, -_series)), sum(_periods), sum(_values)), NULL)),
                (false, if(sum(_missing) > 0, format(
                    'Missing periods, {treatment}: {{:,}} in {{:,}} series, with {{}}.',
                    sum(_missing), count(*) FILTER (_missing > 0), arg_max(_grid, (_missing, -_series))), NULL)),
                (false, if(sum(_off) > 0, format(
                    'Times are {{}} in {{:,}} series, with {{}}. Each row counts for the nearest period, '
                    || 'and rows that share one are averaged.',
                    if(sum(_far) > 0, 'unevenly spaced', 'slightly uneven'), count(*) FILTER (_off > 0),
                    arg_max(_grid, (_off, -_series))), NULL)),
                (false, if(sum(_blanks) > 0, format(
                    'Values that are NULL, NaN or infinite count as missing: {{:,}}.', sum(_blanks)), NULL))
            ]::STRUCT(is_error BOOLEAN, message VARCHAR)[], recursive := true)
            FROM facts
        )
        WHERE message IS NOT NULL
        UNION ALL
        SELECT false, format('Rows in no series, for a NULL in PER or no time in OVER: {{:,}}.', count(*))
        FROM {rows}
        WHERE ({is_placed}) IS NOT TRUE
        HAVING count(*) > 0
        """,
        points=POINTS,
        grids=GRIDS,
        series=SERIES,
        rows=ROWS,
        step=step_name(over),
        fills=literal(fills),
        treatment="filled by linear interpolation" if fills else "left out",
        is_placed=is_placed,
    )
    return Check("_series_report", query)
