"""`FROM dmql('…')`: DMQL on any connection.

DuckDB folds a function of constants while it binds, and `query()` takes the text that results. So `dmql` is a macro
over two rounds of that: the first is a probe that tells us the input's types, and the second is the plan.
"""

import functools
import itertools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import duckdb

from dbmine import functions, persisting
from dbmine.catalog import macros
from dbmine.catalog.reading import Catalog
from dbmine.errors import Error, StatementError, located
from dbmine.language.origins import unmarked
from dbmine.language.parser import parse
from dbmine.language.syntax import Clause, Explain, Find, Help, Nested, Query
from dbmine.plan import Column, Plan
from dbmine.prepare.files import refuse_pipes
from dbmine.quoting import literal, name
from dbmine.runners import inline, rendering
from dbmine.runners.udfs import Function, Kernels
from dbmine.tasks.associations.live import apriori_macros
from dbmine.tasks.files import refuse_misread_files
from dbmine.tasks.help import help_query
from dbmine.tasks.planner import plan_statement
from dbmine.tasks.registry import MODEL_TASKS, TASKS
from dbmine.tasks.request import checked, input_query

_CALLER = f"{rendering.CONNECTION}, current_database()"
_REMEMBERED = 1000  # probes; each is needed only until its own query is bound
_noted: OrderedDict[int, tuple[list[Column], bool]] = OrderedDict()  # an input's columns, and its `table_test`
_probes = itertools.count()
_registering = threading.Lock()
_parsed: dict[str, list[duckdb.Statement]] = {}  # parsing is a third of the time that a macro takes to make
_connections: weakref.WeakValueDictionary[int, duckdb.DuckDBPyConnection] = weakref.WeakValueDictionary()


def install(connection: duckdb.DuckDBPyConnection, persist: bool = False) -> None:
    """Give a connection `dmql()` and dbmine's macros. Nothing is written to its database, unless `persist`.

    Macros belong to one connection, so install on each cursor that needs them. `persist` also stores those
    that are plain SQL, for clients that have no Python.
    """
    with _registering:
        _register(connection)
    _connections[key := next(_probes)] = connection
    connection.execute(f"SET VARIABLE dbmine_connection = {key}").complete()
    free = [function for function in functions.FUNCTIONS if not _is_table_function(connection, name(function))]
    example = [] if _is_table_function(connection, "example") else [macros.example_macro()]
    for script in (*macros.scripts().values(), *apriori_macros(), *example, *map(_macro, free)):
        if script not in _parsed:
            _parsed[script] = connection.extract_statements(script)
        for statement in _parsed[script]:
            connection.execute(statement).complete()
    if persist:
        persisting.store(connection)


def deferred(sql: str, nested: Iterable[Nested]) -> str:
    """SQL whose nested FINDs run when it does. Each becomes the body of `dmql()`, as a macro may not call itself."""
    for inner in nested:
        sql = sql.replace(inner.name, f"query(dbmine_compile({literal(inner.find.text)}))")
    return sql


def explanation(plan: Plan, find: Find) -> str:
    """A query whose one value is the plan, as SQL that runs."""
    notices = "".join(f"-- {' '.join(remark.split())}\n" for remark in (*plan.remarks, *plan.notices))
    text = notices + unmarked(deferred(inline.render(plan, with_udfs=False), find.nested))
    return f"SELECT {literal(text)} AS plan"


def _register(connection: duckdb.DuckDBPyConnection) -> None:
    """UDFs belong to the database, and outlive the connection that made them. Like tables, they obey transactions."""
    if _has_functions(connection):
        return
    with connection.cursor() as cursor:
        if _has_functions(cursor):
            raise Error("This transaction began before dbmine was installed. Commit or roll back, then install.")
        try:
            _create_functions(connection)
        except duckdb.NotImplementedException:  # the connection remembers those that a rollback undid
            _create_functions(cursor)
        except duckdb.TransactionException as failure:
            raise Error("Another connection installed dbmine in a transaction. End that, then install.") from failure


def _create_functions(connection: duckdb.DuckDBPyConnection) -> None:
    for udf in _functions():
        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"} if udf.is_arrow else {}
        connection.create_function(
            udf.name, udf.function, udf.parameters, udf.returns, side_effects=udf.has_side_effects, **options
        )


def _is_table_function(connection: duckdb.DuckDBPyConnection, function: str) -> bool:
    """A call that cannot be bound is much quicker than duckdb_functions()."""
    try:
        connection.sql(f"FROM {function}(_dbmine := 1)")
    except duckdb.CatalogException:
        return False
    except duckdb.BinderException:
        pass
    return True


@functools.cache
def _macro(function: str) -> str:
    return functions.macro(function, f"{_CALLER}, current_schema()")


def _has_functions(connection: duckdb.DuckDBPyConnection) -> bool:
    try:
        connection.sql(f"SELECT {_functions()[-1].name}(NULL, NULL, NULL, NULL)")
    except duckdb.CatalogException:
        return False
    return True


@functools.cache
def _functions() -> list[Function]:
    schema = ["BIGINT", "VARCHAR", "BOOLEAN[]", "BOOLEAN"]
    call = ["VARCHAR", "VARCHAR", "BIGINT", "VARCHAR", "VARCHAR"]
    return [
        *Kernels(routine for task in (*TASKS, *MODEL_TASKS.values()) for routine in task.routines).functions(),
        Function("dbmine_compile", _compile, ["VARCHAR"], "VARCHAR", has_side_effects=False),
        Function("dbmine_call", _call, call, "VARCHAR", has_side_effects=False),
        Function("dbmine_note", _note, schema, "VARCHAR", has_side_effects=False),
        Function(
            "dbmine_render", _render, ["BIGINT", "VARCHAR", "BIGINT", "VARCHAR"], "VARCHAR", has_side_effects=False
        ),
    ]


def _statement(text: str) -> Find | Explain | Help | Query:
    statements = parse(text, {})
    if len(statements) != 1:
        raise StatementError(f"dmql() takes one statement, not {len(statements)}.")
    if not isinstance(statements[0], Find | Explain | Help | Query):
        raise StatementError(
            "dmql() cannot change a model or a hierarchy, nor recall a "
            "description. Run this with db.sql or the dbmine command."
        )
    return statements[0]


def _compile(text: str) -> str:
    with located(text):
        statement = _statement(text)
        if isinstance(statement, Help):
            return help_query(statement)
        if isinstance(statement, Query):
            return unmarked(deferred(statement.sql, statement.nested))
        find = statement.find if isinstance(statement, Explain) else statement
        if Clause.AS in find.clauses:
            raise StatementError(
                "dmql() cannot make a table. Write CREATE TEMP TABLE name AS FROM dmql(…).", find.clauses[Clause.AS]
            )
        refuse_pipes(find.tables, {})
        probe, request = next(_probes), checked(find)
        query, test = (unmarked(deferred(each, find.nested)) for each in (input_query(request), request.table_test))
        note = f"count(struct_extract({{'a': 1}}, dbmine_note({probe}, {rendering.SCHEMA}, {test}))) AS _dbmine_probe"
        return (  # a join with the probe would lose the result's order wherever DuckDB built its table from that
            f"SELECT * EXCLUDE (_dbmine_probe) FROM ((SELECT {note} FROM (FROM (\n{query}\n) LIMIT 0) _probe LIMIT 0)"
            f" UNION ALL BY NAME FROM query(dbmine_render({probe}, {literal(text)}, {_CALLER})))"
        )


def _call(function: str, arguments: str, connection: int, database: str, schema: str) -> str:
    """DuckDB finds temporary macros first, so ours must not answer for one that the user has made since `install`."""
    if (own := _connections.get(connection)) is not None:
        with own.cursor() as cursor:
            if _is_table_function(cursor, f"{name(database)}.{name(schema)}.{name(function)}"):
                raise Error(
                    f"{function} is both a macro of yours and a function of dbmine. To use yours, "
                    f"run DROP MACRO TABLE temp.{function}, or connect again."
                )
    return _compile(functions.statement(function, arguments))


def _note(probe: int, row_type: str, collated: list[bool], is_table: bool) -> str:
    _noted[probe] = rendering.schema(row_type, collated), is_table
    if len(_noted) > _REMEMBERED:
        _noted.popitem(last=False)
    return "a"


def _catalog(connection: int, database: str) -> Catalog:
    """The caller's connection is busy binding, so a cursor reads the models. It sees those that are committed."""

    def read(query: str) -> Any:
        if (own := _connections.get(connection)) is None:
            raise Error("To use models from SQL, call dbmine.install on this connection.")
        with own.cursor() as cursor:
            return cursor.sql(query).to_arrow_table()

    return Catalog(read, lambda: database)


def _render(probe: int, text: str, connection: int, database: str) -> str:
    with located(text):
        statement = _statement(text)
        find = statement.find if isinstance(statement, Explain) else statement
        assert isinstance(find, Find)
        (schema, is_table), catalog = _noted[probe], _catalog(connection, database)
        request = replace(checked(find), ask=lambda _: is_table)
        refuse_misread_files(request, schema, catalog.read, {})
        plan = plan_statement(request, schema, catalog)
        if isinstance(statement, Explain):
            return explanation(plan, find)
        return unmarked(deferred(inline.render(plan, scans_a_table=is_table), find.nested))
