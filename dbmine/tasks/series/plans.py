"""The plans of trends and deviations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Kernel, Routine, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.series import GRIDS, KERNEL_COLUMNS, POINTS, SERIES, step_name
from dbmine.prepare.types import within
from dbmine.quoting import aliased, name, sql
from dbmine.tasks.series.decomposition import PARTS, PERIODS, least_squares, moving_average
from dbmine.tasks.series.inputs import SeriesInput, series_input
from dbmine.tasks.series.slopes import SLOPES, slope_steps
from dbmine.tasks.task import Findings, Request

_ROUTINES = "dbmine.kernels.series.routines"
_PERIOD, _CELL = {"_series": "INTEGER", "_period": "BIGINT"}, {"_series": "INTEGER", "_position": "BIGINT"}
FIND_PERIODS = Routine("series_periods", f"{_ROUTINES}:periods", None, {"series": _PERIOD})
STL = Routine(
    "series_stl",
    f"{_ROUTINES}:stl",
    None,
    {"series": _PERIOD, "cells": _CELL | {"_trend": "DOUBLE", "_seasonal": "DOUBLE"}},
)
NORMS = Routine(
    "series_norms",
    f"{_ROUTINES}:deviations",
    None,
    {
        "series": _PERIOD | {"_cutoff": "DOUBLE", "_is_log": "INTEGER"},
        "cells": _CELL | {"_centre": "DOUBLE", "_scale": "DOUBLE", "_is_shift": "INTEGER"},
    },
)


def plan_trends(request: Request) -> Findings:
    series, period = series_input(request), request.settings["period"]
    squarable = within(series.value.sql, "1e150", series.value.name)
    series = replace(series, value=replace(series.value, sql=squarable))
    method = "least_squares" if request.display else request.algorithm
    if method != request.algorithm and Clause.USING in request.find.clauses:
        raise request.refuse("A summary is of the least-squares line. Leave out USING.", Clause.USING)
    for setting, owner in (("window", "moving_average"), ("robust", "stl")):
        if request.is_given(setting) and method != owner:
            raise request.refuse(f"{setting} is for the rows of USING {owner}.", setting)
    if request.display:
        return _summary(request, series)
    steps = series.steps(fills=method != "least_squares", carried=["_row"])
    if method == "stl":
        steps += _fit(STL, period, {"period": period, "robust": bool(request.settings["robust"])})
        steps.append(Sql(PARTS, f"SELECT p.*, _trend, _seasonal {_CELLS}"))
    else:
        steps += _periods(period)
        steps += least_squares() if method == "least_squares" else moving_average(request.settings["window"])
    added = {"trend": "_trend", "seasonal": "_seasonal", "residual": "_value - _trend - _seasonal"}
    return _rows_with(request, steps, added)


def plan_deviations(request: Request) -> Findings:
    period, cutoff = request.settings["period"], request.settings["cutoff"]
    parts = sql(
        """
        SELECT _row, if(_is_log = 1, exp(_centre), _centre) AS _expected, _cutoff, _is_shift,
               abs(if(_is_log = 1, ln(greatest(_value, 1e-300)) + 0 * _value, _value) - _centre) / _scale AS _score
        {cells} JOIN _fit_series USING (_series)
        WHERE _cutoff > 0
        """,
        cells=_CELLS,
    )
    steps = [
        *series_input(request).steps(carried=["_row"]),
        *_fit(NORMS, period, {"period": period}),
        Sql(PARTS, parts),
    ]
    added = {
        "expected": "_expected",
        "outlier_score": "_score",
        "is_outlier": f"coalesce(_score > {'_cutoff' if cutoff is None else float(cutoff)}, false)",
        "is_shift": "coalesce(_is_shift = 1, false)",
    }
    oddest = f"{name((request.settings['prefix'] or '') + 'outlier_score')} DESC NULLS LAST"
    return replace(_rows_with(request, steps, added), ties=(oddest,) * bool(request.top))


_CELLS = f"FROM {POINTS} p JOIN _fit_cells USING (_series, _position)"


def _fit(routine: Routine, period: int | None, options: Mapping[str, object]) -> list[Step]:
    kernel = Kernel("_fit", routine, POINTS, KERNEL_COLUMNS, options=options)
    return [kernel, Sql(PERIODS, "SELECT _series, _period FROM _fit_series"), _period_report(period)]


def _periods(period: int | None) -> list[Step]:
    if period is None:
        return _fit(FIND_PERIODS, None, {})
    given = f"SELECT _series, if(_periods >= 2 * {period}, {period}, 1)::BIGINT AS _period FROM _coverage"
    return [Sql(PERIODS, given), _period_report(period)]


def _period_report(given: int | None) -> Check:
    if given:
        query = """
            SELECT false, format('Shorter than two cycles, and so given no season: {{:,}} series.', count(*))
            FROM {periods} WHERE _period != {given} HAVING count(*) > 0
        """
    else:
        query = """
            SELECT false, 'The period that was found: '
                          || array_to_string(list(told ORDER BY n DESC, told ASC)[:5], ', ')
                          || if(count(*) > 5, ', and others', '') || '. WITH period sets it.'
            FROM (
                SELECT count(*) AS n,
                       if(_period = 1, 'none', _period || ' steps') || format(' in {{:,}} series', n) AS told
                FROM {periods} GROUP BY _period
            )
            HAVING count(*) > 0
        """
    return Check("_period_report", sql(query, periods=PERIODS, given=given))


def _rows_with(request: Request, steps: Sequence[Step], added: Mapping[str, str]) -> Findings:
    own, prefix = request.listed(Clause.FROM), request.settings["prefix"] or ""
    request.refuse_clash([*(column.name for column in own), *(prefix + column for column in added)])
    values = {column.name: f"r.{column.sql}" for column in own} | {prefix + each: added[each] for each in added}
    selected = aliased(values)
    rows = f"SELECT r._group, r._row AS _place, {selected}\nFROM {ROWS} r LEFT JOIN {PARTS} p ON p._row = r._row"
    return Findings((*steps, Sql("_found", rows)), columns=tuple(values), are_rows=True)


def _summary(request: Request, series: SeriesInput) -> Findings:
    prefix = request.settings["prefix"] or ""
    added = {
        "n": "coalesce(_n, 0)",
        "step": step_name(series.over),
        "period": "nullif(_period, 1)",
        "slope": "_slope",
        "direction": "CASE _p_value < 0.05 WHEN true THEN if(_slope > 0, 'up', 'down') WHEN false THEN 'none' END",
        "p_value": "_p_value",
    }
    request.refuse_clash([*(key.name for key in series.per), *(prefix + column for column in added)])
    values = {key.name: f"k.{key.sql}" for key in series.per} | {prefix + each: added[each] for each in added}
    found = sql(
        """
        SELECT k._group, _series AS _place, {selected}
        FROM {series} k JOIN {grids} USING (_series)
        LEFT JOIN {periods} USING (_series) LEFT JOIN {slopes} USING (_series)
        """,
        selected=aliased(values),
        series=SERIES,
        grids=GRIDS,
        periods=PERIODS,
        slopes=SLOPES,
    )
    period = request.settings["period"]
    steps = (*series.steps(fills=False), *_periods(period), *least_squares(), *slope_steps(), Sql("_found", found))
    return Findings(steps, columns=tuple(values))
