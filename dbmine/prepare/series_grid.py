"""Each series' regular grid: how its step is inferred, and the ways between a time and a position.

A `_clock` is a time as a number: itself, or the microseconds since 1970. A TIMESTAMPTZ has a `_wall` clock too, that of
the session's time zone. Steps of a day or more follow that one, unless the times are more regular in UTC.

The step is the smallest usual gap, if four gaps in five are multiples of it. Otherwise it is the mean of the gaps near
the median, made a round time if one is within its error.
"""

from fractions import Fraction

from dbmine.language.syntax import Interval
from dbmine.plan import Column, Sql
from dbmine.prepare.series_regular import REGULAR, regular_steps
from dbmine.prepare.types import is_float, is_moment, is_narrow, is_whole
from dbmine.quoting import listed, literal, refusal, sql

GRIDS = "_grids"
DAY = 86_400_000_000
MONTH = 2_629_746_000_000  # on average. No month begins more than a few days from where that puts it
_MONDAY = -3 * DAY
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": DAY // 24, "minute": 60_000_000, "second": 10**6, "millisecond": 1000}

Stride = Interval | Fraction | None  # the setting `step`

# One row has no spacing of its own to go by.
_LENT_STEPS = """
SELECT g.* REPLACE (coalesce(usual._unit, g._unit) AS _unit, coalesce(usual._step, g._step) AS _step)
FROM (SELECT *, _count = 1 AS _is_lone FROM _own_grids) g
LEFT JOIN (
    SELECT _unit, _step, true AS _is_lone FROM _own_grids WHERE _count > 1
    GROUP BY ALL ORDER BY count(*) DESC, _unit ASC, _step ASC LIMIT 1
) usual USING (_is_lone)
""".strip()


def is_zoned(over: Column) -> bool:
    return "ZONE" in over.type or over.type == "TIMESTAMPTZ"


def clocks(over: Column) -> str:
    """SQL for the columns `_clock` and `_wall` of `_time`."""
    if is_moment(over.type):
        clock = "epoch_us(_time)"
    else:
        clock = f"_time::{'DOUBLE' if not is_whole(over.type) else 'BIGINT' if is_narrow(over.type) else 'HUGEINT'}"
    return f"{clock} AS _clock" + ", epoch_us(_time::TIMESTAMP) AS _wall" * is_zoned(over)


def grid_steps(timed: str, over: Column, step: Stride) -> list[Sql]:
    """From a step with `_series`, `_time` and the clocks, to GRIDS, and `_gaps` for the series that are not regular."""
    wall = ", (_wall - lag(_wall) OVER w)::DOUBLE AS _wall_gap, _wall" * is_zoned(over)
    gaps = sql(
        """
        SELECT _series, _time, _clock, (_clock - lag(_clock) OVER w)::DOUBLE AS _gap{wall}
        FROM {timed} ANTI JOIN {regular} USING (_series)
        WINDOW w AS (PARTITION BY _series ORDER BY _clock ASC)
        """,
        wall=wall,
        timed=timed,
        regular=REGULAR,
    )
    longest: float | None = 27 * DAY if is_moment(over.type) else None
    if is_zoned(over):  # any step that may follow the wall clock
        longest = 1 if isinstance(step, Interval) and not step.microseconds else 0.9 * DAY
    return [
        *regular_steps(timed, longest, is_exact=is_moment(over.type) or is_whole(over.type)),
        Sql("_gaps", gaps),
        Sql("_usual_gaps", _usual_gaps(over, step)),
        Sql("_spacings", _spacings(over)),
        Sql("_own_grids", _grids(over, step)),
        Sql(GRIDS, _LENT_STEPS),
    ]


def _usual_gaps(over: Column, step: Stride) -> str:
    def quantiles(gap: str) -> str:
        return f"quantile_disc(nullif({gap}, 0), [0.1, 0.5])"

    if not is_zoned(over):
        return f"SELECT _series, false AS _is_local, {quantiles('_gap')} AS _usual FROM _gaps GROUP BY _series"
    is_daily = f"coalesce(median(_gap) >= {DAY * 0.9}, true)"
    return sql(
        """
        SELECT _series, {is_daily} AND count(*) FILTER (_wall_gap % {day} = 0) >= count(*) FILTER (_gap % {day} = 0)
                   AS _is_local,
               if(_is_local, {local}, {elapsed}) AS _usual
        FROM _gaps
        GROUP BY _series
        """,
        is_daily=literal(not step.microseconds) if isinstance(step, Interval) else is_daily,
        day=DAY,
        local=quantiles("_wall_gap"),
        elapsed=quantiles("_gap"),
    )


def _spacings(over: Column) -> str:
    calendar = sql(
        """
        , max(day(_date)) AS _last_day, min(day(_date)) FILTER (_date < last_day(_date)) AS _inner_day,
        count(*) > 5 AND _span >= 7 * {day} AND max(if(_low < 1.5 * {day}, {weekday} % 7, 6)) < 5 AS _skips_weekends
        """,
        day=DAY,
        weekday=f"({_days('_at')} % 7 + 7)",
    )
    return sql(
        """
        SELECT _series, _is_local, _low, min(_time) AS _origin, min(_at) AS _start,
               (max(_at) - min(_at))::DOUBLE AS _span, count(*) AS _count,
               coalesce(avg((abs(_by / _low - round(_by / _low)) < {slack})::INTEGER), 1) AS _fit,
               avg(_near) AS _mean, coalesce(3 * stddev_samp(_near) / sqrt(count(_near)), 0) AS _error{calendar}
        FROM (
            SELECT _series, _time, _is_local, _usual[1] AS _low, {at} AS _at, {by} AS _by,
                   if(_by BETWEEN 0.5 * _usual[2] AND 1.5 * _usual[2], _by, NULL) AS _near{date}
            FROM _gaps JOIN _usual_gaps USING (_series)
        )
        GROUP BY _series, _is_local, _low
        UNION ALL BY NAME
        SELECT *, false AS _is_local, 1 AS _fit FROM {regular}
        """,
        regular=REGULAR,
        slack=1e-3 if is_float(over.type) else 1e-6,
        calendar=calendar * is_moment(over.type),
        at=_reading(over),
        by="if(_is_local, _wall_gap, _gap)" if is_zoned(over) else "_gap",
        date=f", if(_low < {27 * DAY}, NULL, make_timestamp(_at)::DATE) AS _date" * is_moment(over.type),
    )


def _grids(over: Column, step: Stride) -> str:
    kept = "_series, _is_local, _origin, _start, _span, _count"
    if not is_moment(over.type):
        even = "_span / round(_span / _low)"  # which has less of a float's error than one gap
        found = f"CASE WHEN _fit = 1 THEN {even} WHEN _fit >= 0.8 THEN _low ELSE {_rounded(over)} END"
        size = f"{float(step)!r}::DOUBLE" if isinstance(step, Fraction) else f"coalesce({found}, 1)"
        return f"SELECT {kept}, 'number' AS _unit, {size} AS _step FROM _spacings"
    if isinstance(step, Interval):
        unit = literal("months" if step.months else "microseconds")
        size = str(step.months or step.days * DAY + step.microseconds)
    else:
        unit = f"""CASE WHEN _low >= {27 * DAY} AND (_keeps_day OR _fit < 0.8 AND _is_near_months) THEN 'months'
            WHEN _length = {DAY} AND _skips_weekends THEN 'weekdays' ELSE 'microseconds' END"""
        months = f"round(if(_keeps_day, _low, _mean) / {MONTH})"
        size = f"CASE _unit WHEN 'months' THEN {months} WHEN 'weekdays' THEN 1 ELSE _length END"
    return sql(
        """
        SELECT {kept}, {unit} AS _unit, ({size})::DOUBLE AS _step,
               CASE WHEN _inner_day IS NULL AND _last_day > 0 THEN 31
                    WHEN _keeps_day THEN _last_day ELSE day(make_timestamp(_start)) END AS _day
        FROM (
            SELECT *, coalesce(_inner_day, _last_day) = _last_day AS _keeps_day,
                   abs(_mean / {month} - round(_mean / {month})) < 0.04 AS _is_near_months,
                   coalesce(if(_fit >= 0.8, _low, {rounded}), {day}) AS _length
            FROM _spacings
        )
        """,
        kept=kept,
        unit=unit,
        size=size,
        month=MONTH,
        day=DAY,
        rounded=_rounded(over),
    )


def _rounded(over: Column) -> str:
    """The mean gap in the largest unit that it is a multiple of, as far as one can tell."""
    units = (
        map(str, _UNITS.values()) if is_moment(over.type) else [f"10 ** (floor(log10(_mean)) - {n})" for n in (0, 1)]
    )
    grain = DAY if over.type == "DATE" else 1 if is_moment(over.type) or is_whole(over.type) else None
    multiples = listed(f"round(_mean / {unit}) * {unit}" for unit in units)
    near = f"list_filter([{multiples}], lambda size: abs(size - _mean) <= least(_error, 0.1 * _mean))[1]"
    return f"round(coalesce({near}, _mean) / {grain}) * {grain}" if grain else f"coalesce({near}, _mean)"


def _reading(over: Column) -> str:
    return "if(_is_local, _wall, _clock)" if is_zoned(over) else "_clock"


def _days(clock: str) -> str:
    return f"floor(({clock} - ({_MONDAY}))::DOUBLE / {DAY})::BIGINT"


def _weekdays(clock: str) -> str:
    """Mondays to Fridays since a Monday."""
    return f"({_days(clock)} - 2 * floor({_days(clock)}::DOUBLE / 7))"


def place(over: Column) -> str:
    """SQL for a time's distance from the origin in steps, over its clocks and its row of GRIDS."""
    at = _reading(over)
    elapsed = f"({at} - _start)::DOUBLE / _step"
    if not is_moment(over.type):
        return elapsed
    return f"""CASE _unit WHEN 'weekdays' THEN {_weekdays(at)} - {_weekdays("_start")}
        WHEN 'months' THEN round({elapsed} / {MONTH} * _step) / _step ELSE {elapsed} END"""


def time_at(position: str, over: Column) -> str:
    """SQL for the time at any position, in OVER's type. The columns of the series' row of GRIDS must be in scope."""
    if not is_moment(over.type):
        elapsed = f"({position}) * _step"
        time = f"_start + round({elapsed})::HUGEINT" if is_whole(over.type) else f"_start + {elapsed}"
        fault = refusal(f"{over.name} is {over.type}, which cannot hold the time {{}}. Cast it to a wider type.", time)
        return f"coalesce(try_cast({time} AS {over.type}), CASE WHEN {time} IS NOT NULL THEN {fault} END)"
    steps, start = f"(({position})::BIGINT * _step::BIGINT)", "make_timestamp(_start)"
    month = f"(date_trunc('month', {start}) + to_months({steps}::INTEGER))::DATE"
    weekday = f"({_weekdays('_start')} + {steps})"
    moment = f"""CASE _unit
        WHEN 'months' THEN least({month} + (_day - 1)::INTEGER, last_day({month})) + {start}::TIME
        WHEN 'weekdays' THEN {start} + to_days(({weekday} + 2 * floor({weekday} / 5) - {_days("_start")})::INTEGER)
        ELSE make_timestamp(_start + {steps}) END"""
    if is_zoned(over):
        return f"if(_is_local, ({moment})::TIMESTAMPTZ, timezone('UTC', {moment}))"
    return f"({moment})::{over.type}"


def step_name(over: Column) -> str:
    """SQL over a row of GRIDS for its step in words, such as '1 day', '3 months' or '0.5'."""
    if not is_moment(over.type):
        return "format('{:.10g}', _step)"

    def counted(size: int, unit: str) -> str:
        return f"(_step / {size})::BIGINT || ' {unit}' || if(_step = {size}, '', 's')"

    fixed = " ".join(f"WHEN _step % {size} = 0 THEN {counted(size, unit)}" for unit, size in _UNITS.items())
    return f"""CASE WHEN _unit = 'weekdays' THEN '1 business day'
        WHEN _unit = 'months' THEN if(_step % 12 = 0, {counted(12, "year")}, {counted(1, "month")})
        {fixed} ELSE {counted(1, "microsecond")} END"""
