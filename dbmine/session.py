"""A statement's way from text to relation."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from types import FrameType
from typing import Any, NamedTuple, Self

import duckdb

from dbmine import dmql
from dbmine.catalog.reading import Catalog
from dbmine.defining import define
from dbmine.display.pictures import Picture
from dbmine.errors import Error, Notice, SqlError, StatementError, located
from dbmine.keeping import Keeper, Trained
from dbmine.language.parser import parameter_names, parse
from dbmine.language.syntax import (
    Clause,
    CreateModel,
    Defining,
    Explain,
    Find,
    Help,
    Keeping,
    Nested,
    Parameters,
    Query,
    Roll,
    Statement,
    Verb,
    Word,
)
from dbmine.language.tokens import tokenize
from dbmine.plan import Column, Plan, Sql
from dbmine.quoting import listed, literal, name, sql
from dbmine.runners import inline, stepwise
from dbmine.runners.client import Client, Relation, held
from dbmine.tasks.displays import view_of
from dbmine.tasks.help import help_query
from dbmine.tasks.planner import plan_statement
from dbmine.tasks.request import checked, input_query, with_input

Params = Mapping[str, object] | Sequence[object] | None
Result = Relation | Picture
Progress = Callable[[str, float | None], None]

_UNREPEATABLE = frozenset({"MATERIALIZED", "SAMPLE", "TABLESAMPLE", "RANDOM", "UUID", "GEN_RANDOM_UUID", "NEXTVAL"})
_KEPT = "kept by FIND … AS"  # the comment on a temporary table that a later FIND may replace
_draws_all = ContextVar("draws_all", default=False)


@contextmanager
def drawing_all() -> Iterator[None]:
    """In the block, each FIND gives a picture, whether or not it asks for one."""
    token = _draws_all.set(True)
    try:
        yield
    finally:
        _draws_all.reset(token)


def connect(
    database: str | os.PathLike[str] | duckdb.DuckDBPyConnection = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
) -> "Session":
    """Open a database file, or with no argument a database in memory, or work on an open DuckDB connection."""
    try:
        if isinstance(database, duckdb.DuckDBPyConnection):
            if read_only or config:
                raise Error("read_only and config apply to a database that dbmine opens, not to an open connection.")
            return Session(database)
        return Session(duckdb.connect(os.fspath(database), read_only, dict(config or {})), owns_connection=True)
    except duckdb.Error as failure:
        if holder := re.search(r"(?i)(?:lock is held|already open) in\s+(.*?\(PID \d+\))", str(failure), re.DOTALL):
            raise SqlError(
                f"{database} is locked by another program, such as a dashboard: {holder[1]}. Nothing was changed. "
                "Close its connection and try again, or let it read a copy of the file."
            ) from failure
        raise SqlError(str(failure)) from failure


class Session:
    """DMQL and SQL on one DuckDB connection, which is `connection`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, owns_connection: bool = False) -> None:
        self.connection = connection
        self.on_progress: Progress = lambda stage, done: None
        self._owns_connection = owns_connection
        self._lock = threading.RLock()
        self._described: _Described | None = None
        dmql.install(connection)

    def sql(self, text: str, params: Params = None) -> Result:
        """Run a statement or a script, and give the last one's relation or picture. A FIND is mined now, and once."""
        result = None
        for result in self._run(text, params, sys._getframe(1), is_last_lazy=True):  # noqa: B007
            pass
        return result  # type: ignore[return-value]  # None only for what has no result, as from DuckDB's own `sql`

    def script(self, text: str, params: Params = None) -> Iterator[Result]:
        """Run a script as it is iterated, and give the result of each statement that is a query."""
        results = self._run(text, params, sys._getframe(1), is_last_lazy=False)
        return (result for result in results if result is not None)

    def close(self) -> None:
        """Close the connection, unless it was given open."""
        if self._owns_connection:
            self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, text: str, params: Params, caller: FrameType, is_last_lazy: bool) -> Iterator[Result | None]:
        parameters = _by_name(params)
        with located(text):
            statements = parse(text, parameters)
            if unused := sorted(parameters.keys() - parameter_names(text)):
                raise StatementError(f"No parameter takes the value given for ${unused[0]}.")
            for statement in statements:
                for find in _finds(statement):
                    checked(find)
        for statement in statements:
            client = Client(self.connection, (caller.f_globals, caller.f_locals), parameters)
            run = _Statement(client, stepwise.Listener(_notifier(caller), self.on_progress))
            result: Result | None
            with self._lock, located(text):
                if isinstance(statement, Query) and not statement.nested and (len(statements) == 1 or not parameters):
                    result = run.as_typed(statement, params, is_last_lazy and statement is statements[-1])
                elif isinstance(statement, Roll):
                    result = self._roll(statement, run)
                else:
                    result = run.result(statement)
                    if isinstance(statement, Find) and checked(statement).task.can_roll:
                        self._described = _Described(statement, text, parameters)
            is_query = not isinstance(statement, Query) or (statement.gives_rows and _has_rows(result))
            yield result if is_query or is_last_lazy else None

    def _roll(self, roll: Roll, run: "_Statement") -> Result:
        if self._described is None:
            raise StatementError(
                "There is no description to roll up or drill down. First FIND CHARACTERISTICS, or a COMPARISON."
            )
        find, text, parameters = self._described
        find = replace(find, shifts=(*find.shifts, *((word, roll.step) for word in roll.attributes)))
        again = _Statement(replace(run.client, parameters=parameters), run.listener)
        with located(text):
            result = again.shown(find)
        self._described = _Described(find, text, parameters)
        return result


class _Described(NamedTuple):
    """The last description, with its script."""

    find: Find
    text: str
    parameters: Parameters


class _Statement:
    """Runs one statement, and keeps its nested FINDs' results alive meanwhile."""

    def __init__(self, client: Client, listener: stepwise.Listener) -> None:
        self.client = client
        self.listener = listener
        plain = replace(client, results={})
        self.catalog = Catalog(
            lambda query: plain.read_as_typed(query, None, None, Relation.to_arrow_table),
            lambda: plain.look_up("SELECT current_database()")[0],
        )

    def as_typed(self, query: Query, params: Params, is_lazy: bool) -> Relation | None:
        self.listener.progress("running", None)
        return self.client.read_as_typed(query.text, query.position, params, (lambda rows: rows) if is_lazy else held)

    def result(self, statement: Statement) -> Result | None:
        assert not isinstance(statement, Roll)
        if isinstance(statement, Defining):
            define(statement, self.client, self.catalog)
            return None
        if isinstance(statement, Find):
            return self.shown(statement)
        if isinstance(statement, Keeping):
            Keeper(self.client, self.catalog, self.train).run(statement)
            return None
        if isinstance(statement, Help):
            return self.client.connection.sql(help_query(statement))
        if isinstance(statement, Explain):
            self.defer(statement.find.nested)
            plan = stepwise.without_kernels(self.plan(statement.find, self.client), self.client, self.listener)
            return self.client.connection.sql(dmql.explanation(plan, statement.find))
        if statement.is_deferred:
            self.defer(statement.nested)
        else:
            self.mine_nested(statement.nested)
        return self.client.read(statement.sql, held)

    def shown(self, find: Find) -> Result:
        rows = self.mine(find, self.client)
        return self.picture(find, rows) if checked(find).picture or _draws_all.get() else rows

    def picture(self, find: Find, rows: Relation) -> Picture:
        """Drawn now, while the input and the caller's variables are as they were mined."""
        from dbmine.display.pictures.drawing import drawn, title_of
        from dbmine.display.pictures.subject import Subject

        self.listener.progress("drawing", None)
        client, query = self.client, input_query(checked(find))
        schema = stepwise.input_schema(query, client)
        request = with_input(replace(checked(find), given_catalog=self.catalog), schema)
        view = view_of(request, rows.columns)
        keys = [*request.listed(Clause.FOR_EACH), *request.listed(Clause.PER) * view.is_by_series]
        if find.model and find.verb is not Verb.EVALUATE_MODEL:
            groups = [each["name"] for each in request.model.columns if each["role"] == "group"]
            keys = keys or [Column(group, "", sql="NULL") for group in groups]
        numbered = f"FROM (\n{query}\n) input({listed(f'c{at}' for at in range(len(schema)))})"
        mined = cache(lambda: client.read(numbered, held))
        subject = Subject(
            lambda text: client.read_as_typed(text, None, None, lambda found: (found.columns, found.fetchall())),
            rows.sql_query(),
            dict(zip(rows.columns, map(str, rows.types), strict=True)),
            lambda: mined().sql_query(),
            request.columns,
            request.settings.get("prefix") or "",
        )
        title = title_of(view.title, subject, find.model)
        return Picture(rows, drawn(subject, view.drawer, title, [key for key in keys if key.name in rows.columns]))

    def defer(self, nested: Iterable[Nested]) -> None:
        for inner in nested:
            if parameter_names(inner.find.text):
                raise StatementError(
                    "A FIND that is stored or explained here cannot take parameters.", inner.find.position
                )
            self.client.results[inner.name] = dmql.deferred(inner.name, [inner])

    def mine_nested(self, nested: Iterable[Nested]) -> None:
        for inner in nested:
            if _must_share_ctes(inner):
                self.defer([inner])
            elif inner.find.verb is Verb.APPLY and Clause.AS not in inner.find.clauses:
                self.client.results[inner.name] = self.applied(inner.find, self.client.inside(inner.scopes))
            else:
                self.client.results[inner.name] = self.mine(inner.find, self.client.inside(inner.scopes))

    def applied(self, find: Find, client: Client) -> Relation | str:
        """Where scoring is plain SQL, it becomes part of the query, which may need few of its rows and columns."""
        self.mine_nested(find.nested)
        plan = self.plan(find, client)
        if all(isinstance(step, Sql) for step in plan.steps):
            return f"({inline.render(plan, with_udfs=False)})"
        return stepwise.run(plan, client, self.listener)

    def plan(self, find: Find, client: Client) -> Plan:
        request = checked(find)
        return plan_statement(request, stepwise.input_schema(input_query(request), client), self.catalog)

    def train(self, find: Find) -> Trained:
        if Clause.AS in find.clauses:
            raise StatementError(
                "A model keeps its result by itself: DESCRIBE MODEL gives it.", find.clauses[Clause.AS]
            )
        if checked(find).picture:
            raise StatementError(
                "A model keeps no picture: DESCRIBE MODEL … DISPLAY AS chart draws it.", find.clauses[Clause.DISPLAY_AS]
            )
        self.mine_nested(find.nested)
        schema = stepwise.input_schema(input_query(checked(find)), self.client)
        from_columns = stepwise.input_schema(find.tables, self.client)
        request = replace(checked(find), is_stored=True, from_columns=tuple(from_columns))
        plan = plan_statement(request, schema, self.catalog)
        kept = [step.name for step in plan.steps if step.name.startswith("_model_")]
        tables = stepwise.run_keeping(plan, self.client, self.listener, kept)
        return str(plan.knowledge), request.algorithm, {name[1:]: rows for name, rows in tables.items()}

    def mine(self, find: Find, client: Client) -> Relation:
        table = find.words.get(Clause.AS)
        if table:
            self.refuse_to_replace(table)
        self.mine_nested(find.nested)
        result = stepwise.run(self.plan(find, client), client, self.listener)
        if table:
            target = f"temp.main.{name(table.text)}"
            self.client.read(f"CREATE OR REPLACE TEMP TABLE {target} AS {result.sql_query()}", held)
            self.client.read(f"COMMENT ON TABLE {target} IS {literal(_KEPT)}", held)
        return result

    def refuse_to_replace(self, table: Word) -> None:
        others = sql(
            """
            FROM information_schema.tables
            WHERE lower(table_name) = lower({name}) AND table_comment IS DISTINCT FROM {kept}
              AND (table_catalog = 'temp' OR (table_catalog, table_schema) = (current_database(), current_schema()))
            """,
            name=literal(table.text),
            kept=literal(_KEPT),
        )
        if self.client.rows(others):
            raise StatementError(
                f"{table.text} is the name of a table or view already. Choose another.", table.position
            )


def _has_rows(result: Result | None) -> bool:
    """DuckDB answers a PRAGMA that sets something with an empty column, Success."""
    return isinstance(result, Relation) and (result.columns != ["Success"] or len(result) > 0)


def _finds(statement: Statement) -> Iterator[Find]:
    if isinstance(statement, Explain | CreateModel):
        statement = statement.find
    if isinstance(statement, Find):
        yield statement
    if isinstance(statement, Find | Query):
        for inner in statement.nested:
            yield from _finds(inner.find)


def _must_share_ctes(inner: Nested) -> bool:
    """A FIND that is mined apart computes the CTEs around it anew. If their rows could differ, it runs in place."""
    may_differ = any(token.word in _UNREPEATABLE for scope in inner.scopes for token in tokenize(scope))
    return may_differ and not parameter_names(inner.find.text) and Clause.AS not in inner.find.clauses


def _by_name(params: Params) -> Parameters:
    if isinstance(params, Mapping):
        return {str(key).lower(): value for key, value in params.items()}
    if params is not None and not isinstance(params, list | tuple):
        raise StatementError("params must be a dict for $name parameters, or a list for ? parameters.")
    return {str(number): value for number, value in enumerate(params or (), 1)}


def _notifier(caller: FrameType) -> Callable[[str], None]:
    """Warns as from the caller's line, and with no registry: a notice is as true the second time as the first."""
    place, module = (caller.f_code.co_filename, caller.f_lineno), caller.f_globals.get("__name__", "")
    return lambda message: warnings.warn_explicit(message, Notice, *place, module)
