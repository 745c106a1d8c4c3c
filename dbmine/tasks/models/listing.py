"""SHOW MODELS and DESCRIBE MODEL."""

from collections.abc import Mapping
from dataclasses import replace

from dbmine.catalog.reading import Model
from dbmine.catalog.tables import TABLES, Place
from dbmine.language.syntax import Clause, Verb
from dbmine.models.shapes import CLASS, COUNT, TEXT, shape_named
from dbmine.plan import Sql
from dbmine.quoting import listed, name, sql, values
from dbmine.tasks.task import Findings, Request, Task

_HEADER = {
    "name": "the model's",
    "knowledge": "what it has",
    "method": "as its statement names it",
    "trained_at": "in the session's time zone",
    "format": "the version of how it is stored",
    "statement": "which REFRESH MODEL runs again",
}


def rows_or_none(request: Request, place: Place, table: str, tables: Mapping[str, str]) -> str:
    """One of the catalog's tables, which a database lacks until it first needs it."""
    nothing = listed(f"NULL::{kind} AS {column}" for column, kind in map(str.split, tables[table].split(", ")))
    return f"{place.schema}.{table}" if request.catalog.exists(place, table) else f"(SELECT {nothing} LIMIT 0)"


def _plan_show(request: Request) -> Findings:
    source = rows_or_none(request, Place(request.catalog.current_database()), "models", TABLES)
    return Findings((Sql("_found", f"SELECT * REPLACE (trained_at::TIMESTAMP(0) AS trained_at) FROM {source}"),))


def _plan_describe(request: Request) -> Findings:
    model = request.model
    query = _summary(model) if request.display == "summary" else _drawing(request, model) if request.display else ""
    query = query or model.sources["result"]
    columns = model.read(f"FROM ({query}) LIMIT 0").column_names
    found = Sql("_found", f"SELECT *, row_number() OVER () AS _place FROM ({query})")
    return Findings((found,), columns=tuple(columns))


def _summary(model: Model) -> str:
    return sql(
        """
        SELECT kind, name, value FROM (
            SELECT 0 AS section, 0 AS position, 'model' AS kind,
                   unnest(['knowledge', 'method', 'format', 'statement']) AS name,
                   unnest([knowledge, method, format::VARCHAR, statement]) AS value
            {header}
            UNION ALL
            SELECT 1 + (role = 'attribute')::INTEGER, position, role, name, concat_ws(
                '; ', kind, CASE WHEN len(categories) > 0 THEN categories[:10]::VARCHAR END,
                CASE WHEN len(categories) > 10 THEN format('{{}} in all', len(categories)) END,
                CASE WHEN has_missing THEN 'sometimes missing' END)
            FROM ({columns})
            UNION ALL
            SELECT 3, part, concat_ws(' ', 'figure', nullif(array_to_string(keys, ', '), '')), name, value
            FROM (
                SELECT part, 'method' AS name, method AS value FROM ({parts})
                UNION ALL SELECT part, name, printf('%.6g', value) FROM ({figures}) WHERE value <> round(value)
                UNION ALL SELECT part, name, printf('%.0f', value) FROM ({figures}) WHERE value = round(value)
            ) LEFT JOIN (SELECT part, keys FROM ({parts})) USING (part)
        )
        ORDER BY section ASC, position ASC, name ASC
        """,
        header=model.place.rows("models"),
        columns=model.sources["model_columns"],
        parts=model.sources["model_parts"],
        figures=model.sources["model_figures"],
    )


def _drawing(request: Request, model: Model) -> str:
    from dbmine.models.forms.trees import Tree
    from dbmine.models.predictor import Predictor

    predictor = model.row_model if model.parts else None
    if not isinstance(predictor, Predictor) or not all(isinstance(part.form, Tree) for part in predictor.parts):
        raise request.refuse(f"The model {model.place.model} is not a tree.", Clause.DISPLAY_AS)
    rows, shape = [], shape_named("tree", bool(predictor.classes))
    for part in predictor.parts:
        if isinstance(part.form, Tree):
            table = predictor.named(part.form.drawing(predictor.attributes), part)
            for line in zip(*(table[column] for column in shape), strict=True):
                cells = zip(line, shape.values(), strict=True)
                rows.append(
                    [
                        *part.keys,
                        *(predictor.target.categories[cell] if kind == CLASS else str(cell) for cell, kind in cells),
                    ]
                )
    kinds = {TEXT: "VARCHAR", CLASS: predictor.target.kind, COUNT: "DOUBLE::BIGINT"}
    columns = {key.name: key.type for key in predictor.keys} | {
        each: kinds.get(shape[each], "DOUBLE") for each in shape
    }
    selected = listed(f"#{at}::{kind} AS {name(column)}" for at, (column, kind) in enumerate(columns.items(), 1))
    return f"SELECT {selected} FROM ({values(rows)})"


SHOW = Task(
    phrases=(Verb.SHOW.value.lower(),),
    help="the current database's models",
    example="SHOW MODELS",
    clauses={},
    settings=(),
    algorithms={},
    columns=_HEADER,
    ranking=("name ASC",),
    is_ranked=True,
    routines=(),
    plan=_plan_show,
    lacks=frozenset({Clause.FOR_EACH, Clause.FROM, Clause.USING, Clause.WITH}),
    takes_whole_rows=True,
)

DESCRIBE = replace(
    SHOW,
    phrases=(Verb.DESCRIBE.value.lower(),),
    help="a model as its FIND gave it",
    example="DESCRIBE MODEL grades DISPLAY AS summary",
    clauses={Clause.DISPLAY_AS: "another table than that"},
    columns={},
    ranking=("_place ASC",),
    plan=_plan_describe,
    displays={"summary": "its statement, columns and training figures", "tree": "a line for each node of a tree"},
)
