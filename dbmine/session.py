"""A connection that takes scripts of DMQL and SQL."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import duckdb

from dbmine import dmql
from dbmine.errors import Error, Notice, SqlError, StatementError, located
from dbmine.extras import imported
from dbmine.language.parser import parameter_names, parse
from dbmine.language.syntax import (
    CreateModel,
    DefineHierarchy,
    Explain,
    Find,
    Parameters,
    Query,
    Roll,
    Statement,
)
from dbmine.runners import holding, stepwise
from dbmine.runners.client import Client, Relation
from dbmine.running import Params, Result, Running
from dbmine.tasks.request import checked

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Progress = Callable[[str, float | None], None]

Database = str | os.PathLike[str] | duckdb.DuckDBPyConnection


def connect(
    database: "Database | SparkSession" = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
    *,
    models: Database | None = None,
) -> "Session":
    """Open a database file, or with no argument a database in memory, or work on an open DuckDB connection.

    Given a SparkSession, statements read its tables and give its DataFrames. Models and hierarchies are then kept in
    the DuckDB database `models`, by default in memory.
    """
    if any(each.__name__ == "SparkSession" for each in type(database).__mro__):
        return _on_spark(database, connect(":memory:" if models is None else models, read_only, config))
    if models is not None:
        raise Error("models goes with a SparkSession. A DuckDB database keeps its own.")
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


def _on_spark(spark: "SparkSession", session: "Session") -> "Session":
    session.running = imported("dbmine.spark.statements", "spark").running_on(spark)
    return session


class Session:
    """DMQL and SQL on one DuckDB connection, which is `connection`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, owns_connection: bool = False) -> None:
        self.connection = connection
        self.on_progress: Progress = lambda stage, done: None
        self.running: Callable[[Client, stepwise.Listener], Running] = Running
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

    def script(self, text: str, params: Params = None, streams: bool = False) -> Iterator[Result]:
        """Run a script as it is iterated, and give the result of each statement that is a query.

        With `streams`, a FIND's result may be larger than memory, and lasts only until the next is asked for.
        """
        results = self._run(text, params, sys._getframe(1), is_last_lazy=False, streams=streams)
        return (result for result in results if result is not None)

    def close(self) -> None:
        """Close the connection, unless it was given open."""
        if self._owns_connection:
            self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(
        self, text: str, params: Params, caller: FrameType, is_last_lazy: bool, streams: bool = False
    ) -> Iterator[Result | None]:
        parameters = _by_name(params)
        with located(text):
            statements = parse(text, parameters)
            if unused := sorted(parameters.keys() - parameter_names(text)):
                raise StatementError(f"No parameter takes the value given for ${unused[0]}.")
            for statement in statements:
                for find in _finds(statement):
                    checked(find)
        for statement in statements:
            client = Client(self.connection, (caller.f_globals, caller.f_locals), parameters, is_passing=streams)
            run = self.running(client, stepwise.Listener(_notifier(caller), self.on_progress))
            try:
                with self._lock, located(text):
                    if (
                        isinstance(statement, Query)
                        and not statement.nested
                        and (len(statements) == 1 or not parameters)
                    ):
                        result: Result | None = run.as_typed(
                            statement, params, is_last_lazy and statement is statements[-1]
                        )
                    else:
                        result = self._result(statement, text, run)
                is_query = not isinstance(statement, Query) or (statement.gives_rows and _has_rows(result))
                yield result if is_query or is_last_lazy else None
            finally:
                with self._lock:
                    holding.drop_tables(client)

    def _result(self, statement: Statement, text: str, run: Running) -> Result | None:
        if isinstance(statement, Roll):
            return self._roll(statement, run)
        result = run.result(statement)
        if isinstance(statement, Find) and checked(statement).task.can_roll:
            self._described = _Described(statement, text, run.client.parameters)
        return result

    def _roll(self, roll: Roll, run: Running) -> Result:
        if self._described is None:
            raise StatementError(
                "There is no description to roll up or drill down. First FIND CHARACTERISTICS, or a COMPARISON."
            )
        find, text, parameters = self._described
        find = replace(find, shifts=(*find.shifts, *((word, roll.step) for word in roll.attributes)))
        again = self.running(replace(run.client, parameters=parameters), run.listener)
        with located(text):
            result = again.shown(find)
        self._described = _Described(find, text, parameters)
        return result


class _Described(NamedTuple):
    """The last description, with its script."""

    find: Find
    text: str
    parameters: Parameters


def _has_rows(result: Result | None) -> bool:
    """DuckDB answers a PRAGMA that sets something with an empty column, Success."""
    return result is not None and not (
        isinstance(result, Relation) and result.columns == ["Success"] and not len(result)
    )


def _finds(statement: Statement) -> Iterator[Find]:
    if isinstance(statement, Explain | CreateModel):
        statement = statement.find
    if isinstance(statement, Find):
        yield statement
    if isinstance(statement, Find | Query | DefineHierarchy):
        for inner in statement.nested:
            yield from _finds(inner.find)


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
