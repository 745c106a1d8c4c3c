"""The statements that store and drop a model. Their caller runs them as one transaction."""

from collections.abc import Iterator
from dataclasses import asdict

from dbmine.catalog import macros, recommenders, successors, suggestions, transforms
from dbmine.catalog.reading import RECOMMENDATIONS, RULES, Model
from dbmine.catalog.tables import FORMAT, TABLES, Place
from dbmine.prepare.values import OWN_PREFIX
from dbmine.quoting import listed, literal, name, sql

_TABLE = "_dbmine_table"  # the first parameter of a model's macro, by which it is known
_FLAT = ("flat_rules", "rule_items")  # the macros that a model of rules has as views


def dropping(place: Place) -> Iterator[str]:
    yield from (f"DELETE {place.rows(table)}" for table in TABLES)
    yield from (f"DROP VIEW IF EXISTS {place.view(macro)}" for macro in _FLAT)
    yield f"DROP TABLE IF EXISTS {place.result}"


def dropping_macro(place: Place) -> str:
    return f"DROP MACRO TABLE IF EXISTS {place.macro}"


def storing(model: Model) -> Iterator[str]:
    place = model.place
    yield f"CREATE SCHEMA IF NOT EXISTS {place.schema}"
    yield from (f"CREATE TABLE IF NOT EXISTS {place.schema}.{table} ({columns})" for table, columns in TABLES.items())
    header = {"name": place.model, "format": FORMAT, **asdict(model.header)}
    cells = listed(f"{literal(value)} AS {column}" for column, value in header.items())
    yield f"INSERT INTO {place.schema}.models BY NAME SELECT {cells}, now() AS trained_at"
    for table in sorted(TABLES.keys() & model.sources.keys()):
        rows = f"SELECT {literal(place.model)} AS model, * FROM ({model.sources[table]})"
        yield f"INSERT INTO {place.schema}.{table} BY NAME {rows}"
    yield f"CREATE TABLE {place.result} AS {model.sources['result']}"
    for macro in _FLAT if model.is_rules else ():
        yield f"CREATE VIEW {place.view(macro)} AS {_flat(macro, place)}"
    yield f"CREATE OR REPLACE MACRO {place.macro}{_macro(model)}"


def macro_owner(place: Place) -> str:
    """A query for whether a table macro of the model's macro's name is a model's. It has no row if there is none."""
    return sql(
        """
        SELECT list_contains(parameters, {parameter})
        FROM duckdb_functions()
        WHERE lower(database_name) = lower({database}) AND schema_name = 'main'
          AND lower(function_name) = lower({macro})
        """,
        parameter=literal(_TABLE),
        database=literal(place.database),
        macro=literal("apply_" + place.model),
    )


def _flat(macro: str, place: Place) -> str:
    """It names no database and calls no macro, so it works wherever its file is attached."""
    query = macros.body("flatten.sql", macro, {"rules": "'_rules'"})
    for side in ("r . antecedent", "r . consequent"):
        query = query.replace(f"side_text ( {side} )", macros.body("flatten.sql", "side_text", {"side": side}))
    return f"WITH _rules AS (FROM {name('result_' + place.model)}) {query}"


def _macro(model: Model) -> str:
    """It reads no table but its argument, so it works under any name that its file is attached by."""
    rows = f"query_table({_TABLE})"
    if model.header.knowledge == RECOMMENDATIONS:
        return recommenders.macro(model, _TABLE)
    if model.is_rules:
        use = suggestions if model.header.knowledge == RULES else successors
        query = use.suggested(suggestions.Lists(model, "top"), rows, model.result_as_text(use.RULE))
        return f"({_TABLE}, top := {suggestions.TOP}) AS TABLE {query}"
    if model.is_transform:
        return f"({_TABLE}) AS TABLE {transforms.applied(model, rows, model.result_as_text())}"
    scorer = model.row_model
    if model.needs_dbmine:
        # As text, so that a client without dbmine can still copy and restore the macro.
        model_name = f"{name('#' + model.header.id)}.{name(model.place.model)}"
        statement = f"{literal(f'APPLY MODEL {model_name} TO query_table(')} || {_quoted(_TABLE)} || ')'"
        call = f"'FROM query(this_model_needs_dbmine_installed(' || {_quoted(statement)} || '))'"
        return f"({_TABLE}) AS TABLE FROM query({call})"
    added = listed(map(literal, scorer.outputs(with_reasons=False)))
    is_taken = f"lower(_name) IN ({added}) OR starts_with(_name, '{OWN_PREFIX}')"
    # COLUMNS takes no error(), but shows the text of a cast that fails.
    clash = "('The rows have a column ' || _name || ' already. Score a view or a CTE without it.')::BOOLEAN"
    checked = f"(SELECT COLUMNS(lambda _name: CASE WHEN {is_taken} THEN {clash} ELSE true END) FROM {rows})"
    return f"({_TABLE}) AS TABLE {scorer.applied(scorer.scored(scorer.prepared(checked)))}"


def _quoted(text: str) -> str:
    """SQL that makes a literal of the text that some SQL gives."""
    return f"chr(39) || replace({text}, chr(39), repeat(chr(39), 2)) || chr(39)"
