"""Hidden states: SQL numbers the sequences, events and categories, and a routine learns the model."""

from collections.abc import Mapping

from dbmine.language.syntax import Clause
from dbmine.plan import Column, Kernel, Routine, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.prepare.types import is_number, is_whole
from dbmine.quoting import aliased, listed, literal, sql
from dbmine.tasks.states.entries import ENTRIES, Entries, entries_of
from dbmine.tasks.states.markov import TRANSITIONS, by_state
from dbmine.tasks.task import Findings, Request

_SHAPES = {
    "rows": {"row": "BIGINT", "event": "BIGINT", "state": "INTEGER", "probability": "DOUBLE"},
    "transitions": {"state": "INTEGER", "next_state": "INTEGER", "probability": "DOUBLE", "count": "DOUBLE"},
    "emissions": {"state": "INTEGER", "attribute": "INTEGER", "code": "BIGINT"}
    | dict.fromkeys(("probability", "mean", "deviation", "count"), "DOUBLE"),
}
ROUTINES = {
    display: Routine(f"hidden_{display}", "dbmine.learners.series.states:find_states", None, {"found": shape})
    for display, shape in _SHAPES.items()
}
_EMISSIONS = ("state", "attribute", "value", "probability", "mean", "deviation", "count")


def plan_hidden(request: Request) -> Findings:
    display = request.display or "rows"
    for setting, needed, fault in (("ends", "transitions", "DISPLAY AS transitions"), ("prefix", "rows", "the rows")):
        if request.is_given(setting) and display != needed:
            raise request.refuse(f"With hmm, {setting} is for {fault}.", setting)
    entries = entries_of(request)
    options = {
        "display": display,
        "attributes": [[each.name, is_number(each.type)] for each in entries.values],
        "has_ends": entries.has_ends,
        **{setting: request.settings[setting] for setting in ("states", "restarts", "seed")},
    }
    columns = ("place", "sequence", "event", *(each.sql for each in entries.values))
    steps = (
        *entries.steps,
        *(_codes(each) for each in entries.values if not is_number(each.type)),
        _observations(request, entries),
        Kernel("_hidden", ROUTINES[display], "_observations", columns, options=options),
    )
    notices = tuple(
        f"{each.name} is taken as a quantity. If its numbers stand for categories, cast it to text."
        for each in entries.values
        if is_whole(each.type)
    )
    if display == "transitions":
        found = Sql("_found", "FROM _hidden_found")
        return Findings((*steps, found), notices, columns=TRANSITIONS, ranking=by_state(request))
    if display == "emissions":
        ranking = ("state ASC", "_place ASC", "probability DESC", "code ASC")
        return Findings((*steps, _emissions(entries)), notices, columns=_EMISSIONS, ranking=ranking)
    found, names = _rows(request, entries)
    return Findings((*steps, found), notices, columns=names, ranking=("_place ASC",), are_rows=True)


def _codes(value: Column) -> Step:
    query = sql(
        """
        SELECT {value} AS item, {label} AS label, row_number() OVER (ORDER BY {value} ASC) AS code
        FROM {entries} WHERE {value} IS NOT NULL GROUP BY {value}
        """,
        value=value.sql,
        label=f'min({value.sql} COLLATE "binary")' if value.is_collated else value.sql,
        entries=ENTRIES,
    )
    return Sql(f"_codes_{value.sql}", query)


def _observations(request: Request, entries: Entries) -> Step:
    """Sequences are numbered by their keys, and lists by their contents, so that the rows' order changes nothing."""
    keys, joins = list(entries.keys), []
    if entries.are_lists:
        [column] = request.listed(Clause.RELATED_TO)
        ranks = f"SELECT _row, row_number() OVER (ORDER BY {column.sql} ASC) AS key0 FROM {ROWS}"
        keys, joins = ["_group", "key0"], [f"JOIN ({ranks}) USING (_row)"]
    values = []
    for each in entries.values:
        if not is_number(each.type):
            joins.append(f"LEFT JOIN _codes_{each.sql} ON _codes_{each.sql}.item = {each.sql}")
        values.append(f"{each.sql if is_number(each.type) else f'_codes_{each.sql}.code'}::DOUBLE AS {each.sql}")
    query = sql(
        """
        SELECT _group, _row AS place, dense_rank() OVER (ORDER BY {keys}) AS sequence,
               dense_rank() OVER (ORDER BY {keys}, moment ASC) AS event, {values}
        FROM {entries} {joins}
        """,
        keys=listed(f"{key} ASC" for key in keys),
        values=listed(values),
        entries=ENTRIES,
        joins=" ".join(joins),
    )
    return Sql("_observations", query)


def _rows(request: Request, entries: Entries) -> tuple[Sql, tuple[str, ...]]:
    own, prefix = request.listed(Clause.FROM), request.settings["prefix"] or ""
    added = {f"{prefix}hidden_state": "h.state", f"{prefix}probability": "h.probability"}
    request.refuse_clash([*(column.name for column in own), *added])
    values: Mapping[str, str] = {column.name: f"r.{column.sql}" for column in own} | added
    taken = "list({0} ORDER BY event ASC) AS {0}" if entries.are_lists else "{0}"
    query = sql(
        """
        SELECT r._group, r._row AS _place, {values}
        FROM {rows} r
        LEFT JOIN (SELECT "row", {states} FROM _hidden_found {grouping}) h ON h."row" = r._row
        """,
        values=aliased(values),
        rows=ROWS,
        states=listed(map(taken.format, ("state", "probability"))),
        grouping='GROUP BY "row"' * entries.are_lists,
    )
    return Sql("_found", query), tuple(values)


def _emissions(entries: Entries) -> Sql:
    """A category keeps its type, unless it shares the column with another attribute's."""
    coded = {at: each.sql for at, each in enumerate(entries.values) if not is_number(each.type)}
    label = "label" if len(coded) == 1 else "label::VARCHAR AS label"
    labels = [f"SELECT {at} AS attribute, code, {label} FROM _codes_{value}" for at, value in coded.items()]
    query = sql(
        """
        SELECT f.* REPLACE ([{names}][f.attribute + 1] AS attribute), f.attribute AS _place, label AS value
        FROM _hidden_found f
        LEFT JOIN ({labels}) l ON l.attribute = f.attribute AND l.code = f.code
        """,
        names=listed(literal(each.name) for each in entries.values),
        labels=" UNION ALL ".join(labels) or "SELECT 0 AS attribute, 0 AS code, NULL::VARCHAR AS label",
    )
    return Sql("_found", query)
