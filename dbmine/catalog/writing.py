"""The statements that store and drop a model. Their caller runs them as one transaction."""

from collections.abc import Iterator

from dbmine.catalog import suggestions
from dbmine.catalog.reading import Model
from dbmine.catalog.tables import FORMAT, MACRO_COMMENT, TABLES, Place
from dbmine.quoting import listed, literal, name, sql


def dropping(place: Place) -> Iterator[str]:
    yield from (f"DELETE {place.rows(table)}" for table in TABLES)
    yield f"DROP TABLE IF EXISTS {place.result}"


def dropping_macro(place: Place) -> str:
    return f"DROP MACRO TABLE IF EXISTS {place.macro}"


def storing(model: Model, method: str) -> Iterator[str]:
    place = model.place
    yield f"CREATE SCHEMA IF NOT EXISTS {place.schema}"
    yield from (f"CREATE TABLE IF NOT EXISTS {place.schema}.{table} ({columns})" for table, columns in TABLES.items())
    header = listed([*map(literal, (place.model, model.knowledge, method, model.statement)), str(FORMAT), "now()"])
    columns = "name, knowledge, method, statement, format, trained_at"
    yield f"INSERT INTO {place.schema}.models ({columns}) VALUES ({header})"
    for table in sorted(TABLES.keys() & model.sources.keys()):
        rows = f"SELECT {literal(place.model)} AS model, * FROM ({model.sources[table]})"
        yield f"INSERT INTO {place.schema}.{table} BY NAME {rows}"
    yield f"CREATE TABLE {place.result} AS {model.sources['result']}"
    yield f"CREATE OR REPLACE MACRO {place.macro}{_macro(model)}"
    yield f"COMMENT ON MACRO TABLE {place.macro} IS {literal(MACRO_COMMENT)}"


def macro_owner(place: Place) -> str:
    """A query for whether a table macro of the model's macro's name is a model's. It has no row if there is none."""
    return sql(
        """
        SELECT comment IS NOT DISTINCT FROM {comment}
        FROM duckdb_functions()
        WHERE lower(database_name) = lower({database}) AND schema_name = 'main'
          AND lower(function_name) = lower({macro})
        """,
        comment=literal(MACRO_COMMENT),
        database=literal(place.database),
        macro=literal("apply_" + place.model),
    )


def _macro(model: Model) -> str:
    """It reads no table but its argument, so it works under any name that its file is attached by."""
    rows = "query_table(_dbmine_table)"
    if model.is_rules:
        query = suggestions.suggested(model, rows, suggestions.rules_as_text(model), "top")
        return f"(_dbmine_table, top := {suggestions.TOP}) AS TABLE {query}"
    predictor = model.predictor
    if predictor.needs_kernel:
        statement = literal(f"APPLY MODEL {name(model.place.model)} TO query_table('")
        table = "replace(_dbmine_table, '''', '''''')"
        return f"(_dbmine_table) AS TABLE FROM query(dbmine_compile({statement} || {table} || ''')'))"
    return f"(_dbmine_table) AS TABLE {predictor.applied(predictor.scored(predictor.prepared(rows)))}"
