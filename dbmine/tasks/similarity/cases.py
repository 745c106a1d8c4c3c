"""Series as the cases of a clustering or a classifier: long rows become a row for each series, with its list."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Kernel, Routine, Sql, Step
from dbmine.prepare.series import KERNEL_COLUMNS, POINTS, SERIES
from dbmine.prepare.values import columns_read, kind_of, new_column
from dbmine.quoting import listed, literal, sql
from dbmine.tasks.learning import column_rows, needed_columns
from dbmine.tasks.series.inputs import SeriesInput, series_input
from dbmine.tasks.similarity.settings import check_band
from dbmine.tasks.sources import source_of, sources_of
from dbmine.tasks.task import Findings, Request

AS_LISTS = Routine(
    "series_as_lists",
    "dbmine.kernels.shapes.reading:as_lists",
    None,
    {"lists": {"_series": "INTEGER", "_list": "DOUBLE[]"}},
)
_CASES = "_series_cases"
_ROLES = {Clause.PER: "series", Clause.OVER: "over", Clause.RELATED_TO: "value"}  # of a stored model's columns
_OF_A_SERIES = frozenset({Clause.PER, Clause.OVER})
_OF_A_CASE = (Clause.ACCORDING_TO, Clause.WEIGHTED_BY)

Planner = Callable[[Request], Findings]


def learning_from_series(request: Request, plan: Planner) -> Findings:
    """The plan of a statement that has PER and OVER."""
    series, find = series_input(request), request.find
    if not series.per:
        raise request.refuse("With OVER, each case is a series. Say which rows make one with PER.", Clause.OVER)
    if request.settings["distance"] not in (None, "euclidean", "dtw"):
        raise request.refuse("The distance between series is euclidean or dtw.", "distance")
    steps, cases = _as_cases(request, series, (), None)
    clauses = {clause: place for clause, place in find.clauses.items() if clause not in _OF_A_SERIES}
    findings = plan(replace(cases, find=replace(find, clauses=clauses), settings={**cases.settings, "is_series": True}))
    steps += findings.steps
    if request.is_stored:
        [stored] = (step for step in steps if isinstance(step, Sql) and step.name == "_model_columns")
        added = "".join(_stored_columns(request, clause) for clause in _ROLES)
        steps[steps.index(stored)] = Sql(stored.name, stored.query + added)
    return replace(findings, steps=tuple(steps))


def check_series_settings(request: Request) -> bool:
    """Whether each case is a series, as it is under PER and OVER, or with dtw over a list."""
    check_band(request)
    related = request.listed(Clause.RELATED_TO)
    if request.settings["distance"] == "dtw" and (len(related) > 1 or kind_of(related[0]) != "vector"):
        message = "dtw compares series. Write RELATED TO value PER key OVER time, or RELATED TO one list of numbers."
        raise request.refuse(message, "distance")
    is_series = bool(request.settings.get("is_series") or request.settings["distance"] == "dtw")
    if is_series and request.settings["scaling"] == "minmax":
        raise request.refuse("The scaling of series is zscore or none.", "scaling")
    return is_series


def scoring_series(request: Request, plan: Planner, roles: Sequence[str] = ()) -> Findings:
    """The plan of a statement with a model, on long rows if it has learnt from such. It also reads these roles."""
    model = request.model
    if not model.takes_series:
        return plan(request)
    columns = {clause: needed_columns(request, model, [role]) for clause, role in _ROLES.items()}
    columns[Clause.PER] = tuple(dict.fromkeys((*needed_columns(request, model, ["group"]), *columns[Clause.PER])))
    series, carried = (
        series_input(replace(request, columns={**request.columns, **columns})),
        needed_columns(request, model, roles),
    )
    steps, cases = _as_cases(request, series, carried, len(model.row_model.attributes))
    own = tuple(dict.fromkeys((*series.per, *carried, *cases.listed(Clause.RELATED_TO))))
    findings = plan(replace(cases, columns={**cases.columns, Clause.RELATED_TO: own}))
    kept = findings.columns and tuple(each for each in findings.columns if roles or each != series.value.name)
    return replace(findings, steps=(*steps, *findings.steps), columns=kept)


def _as_cases(
    request: Request, series: SeriesInput, others: Sequence[Column], length: int | None
) -> tuple[list[Step], Request]:
    """The steps to a row for each series, and the request as if that were its input."""
    given = [*others, *(column for clause in _OF_A_CASE for column in request.listed(clause))]
    carried = {column.sql: column for column in given if column not in series.per}
    steps = series.steps(carried=list(carried))
    steps.append(Kernel("_shaped", AS_LISTS, POINTS, KERNEL_COLUMNS, options={"length": length}))
    if carried:
        values = listed(f"min({each}) AS {each}, min({each}) <> max({each}) AS _varies_{each}" for each in carried)
        steps.append(Sql("_of_series", f"SELECT _series, {values} FROM {POINTS} GROUP BY _series"))
        steps += map(_one_in_each, carried.values())
    cases = sql(
        """
        SELECT s._group, row_number() OVER (ORDER BY _series ASC) AS _row, {columns}, _list AS {value}
        FROM _shaped_lists JOIN {series} s USING (_series){join}
        ORDER BY _series ASC
        """,
        columns=listed([*(key.sql for key in series.per), *carried]),
        value=series.value.sql,
        series=SERIES,
        join=" JOIN _of_series USING (_series)" * bool(carried),
    )
    columns = {clause: own for clause, own in request.columns.items() if clause not in _OF_A_SERIES}
    columns |= {Clause.FROM: series.per, Clause.RELATED_TO: (replace(series.value, type="DOUBLE[]"),)}
    return [*steps, Sql(_CASES, cases)], replace(request, columns=columns, rows=_CASES)


def _one_in_each(column: Column) -> Check:
    message = f"{literal(f'A series is one case, and {column.name} has several values for ')} || _label || '.'"
    return Check(
        f"_one_{column.sql}",
        f"SELECT true, {message} FROM _of_series JOIN {SERIES} USING (_series) WHERE _varies_{column.sql} "
        "ORDER BY _series ASC LIMIT 1",
    )


def _stored_columns(request: Request, clause: Clause) -> str:
    columns = request.listed(clause)
    is_value = clause is Clause.RELATED_TO
    sources = [(sources_of(request)[each] if is_value else source_of(request, clause, each)).sql for each in columns]
    for source in sources:
        if source not in map(new_column, columns_read(source)):
            message = f"A model of series needs plain columns in {clause.value}. Compute them in a subquery of FROM."
            raise request.refuse(message, clause)
    return column_rows(_ROLES[clause], columns, sources)
