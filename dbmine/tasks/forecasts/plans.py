"""SQL puts the series on their grids, a routine forecasts by position, and SQL turns positions into times."""

from dbmine.language.syntax import Clause, Verb
from dbmine.plan import Check, Kernel, Routine, Sql, Step
from dbmine.prepare.series import GRIDS, KERNEL_COLUMNS, POINTS, SERIES
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.series.inputs import SeriesInput, series_input
from dbmine.tasks.task import Findings, Request

_BOUNDED = ("forecast", "lower", "upper")
_NOTES = {"series": "INTEGER", "note": "VARCHAR"}
FORECAST = Routine(
    "forecast",
    "dbmine.learners.series.forecasts:forecast",
    None,
    {"found": {"series": "INTEGER", "position": "BIGINT", **dict.fromkeys(_BOUNDED, "DOUBLE")}, "notes": _NOTES},
)
BACKTEST = Routine(
    "backtest",
    "dbmine.learners.series.forecasts:backtest",
    None,
    {"found": {"place": "BIGINT", "metric": "VARCHAR", "value": "DOUBLE", "baseline": "DOUBLE"}, "notes": _NOTES},
)


def plan_forecast(request: Request) -> Findings:
    series, settings, is_test = series_input(request), request.settings, request.find.verb is Verb.EVALUATE
    if request.is_given("folds") and not is_test:
        raise request.refuse("folds is for EVALUATE FIND FORECAST.", "folds")
    options = {each: settings[each] for each in ("horizon", "period", "history", "negative", *["folds"] * is_test)}
    options |= {"method": request.algorithm, "level": float(settings["level"])}
    steps: tuple[Step, ...] = (
        *series.steps(),
        Sql("_blank", f"SELECT _series, max(_position) AS _last FROM {POINTS} GROUP BY ALL HAVING count(_value) = 0"),
        Kernel("_ahead", BACKTEST if is_test else FORECAST, POINTS, KERNEL_COLUMNS, options=options),
        _notes("Not tested, for having no value" if is_test else "The forecast is NULL, for want of any value"),
    )
    default = f"The horizon is {settings['horizon']} steps. WITH horizon n sets it."
    notices = () if request.is_given("horizon") else (default,)
    if is_test:
        found = Sql("_found", "FROM _ahead_found")
        return Findings((*steps, found), notices, columns=("metric", "value", "baseline"), ranking=("place ASC",))
    columns = (*(each.name for each in (*series.per, series.over)), *_BOUNDED)
    request.refuse_clash(columns, f"Give it another name with AS, in {Clause.PER.value} or {Clause.OVER.value}.")
    return Findings((*steps, *_timed(series, settings["horizon"])), notices, columns=columns)


def _notes(of_blanks: str) -> Check:
    query = sql(
        """
        SELECT false, note || CASE WHEN any_value(_label) = '' THEN '' WHEN count(*) = 1 THEN ': ' || any_value(_label)
            ELSE format(': {{:,}} series, such as {{}}', count(*), arg_min(_label, _series)) END || '.'
        FROM (SELECT series AS _series, note FROM _ahead_notes UNION ALL SELECT _series, {of_blanks} FROM _blank)
        JOIN {series} USING (_series)
        GROUP BY note
        """,
        of_blanks=literal(of_blanks),
        series=SERIES,
    )
    return Check("_fallbacks", query)


def _timed(series: SeriesInput, horizon: int) -> list[Sql]:
    found = sql(
        """
        SELECT s._group, _series, _position, {columns}
        FROM (
            SELECT series AS _series, position AS _position, forecast, lower, upper FROM _ahead_found
            UNION ALL
            SELECT _series, _last + 1 + unnest(range({horizon})), NULL, NULL, NULL FROM _blank
        )
        JOIN {grids} USING (_series)
        JOIN {series} s USING (_series)
        """,
        columns=listed(f"{value} AS _column{at}" for at, value in enumerate(_values(series))),
        horizon=horizon,
        grids=GRIDS,
        series=SERIES,
    )
    names = (*(each.name for each in (*series.per, series.over)), *_BOUNDED)
    named = listed(f"_column{at} AS {name(column)}" for at, column in enumerate(names))
    return [Sql("_found", f"SELECT _group, (_series, _position) AS _place, {named} FROM ({found})")]


def _values(series: SeriesInput) -> list[str]:
    return [*(each.sql for each in series.per), series.time_at("_position"), *_BOUNDED]
