"""DMQL on every connection of a SQLAlchemy engine for DuckDB."""

import re
from contextlib import suppress
from typing import Any

import duckdb
from sqlalchemy import event
from sqlalchemy.engine import CreateEnginePlugin, Engine
from sqlalchemy.engine.cursor import FullyBufferedCursorFetchStrategy

from dbmine import persisting
from dbmine.display.pictures import Picture
from dbmine.errors import Error
from dbmine.language.parser import parameter_names, parse
from dbmine.language.syntax import Query
from dbmine.language.verbs import FIRST_WORDS
from dbmine.session import Session

_MAY_BE_DMQL = re.compile(rf"(?i)\b({'|'.join(FIRST_WORDS)}|MODELS?|HIERARCHY|HELP|ROLL|DRILL)\b")
_RESULT = "_dbmine_result"  # a temporary view, which lasts until the connection's next DMQL
_SUCCESS = 'SELECT true AS "Success" LIMIT 0'  # DuckDB's answer to what has no rows


class Plugin(CreateEnginePlugin):  # type: ignore[misc]
    """What `?plugin=dbmine` in a URL loads."""

    def update_url(self, url: Any) -> Any:
        return url

    def engine_created(self, engine: Engine) -> None:
        install(engine)


def install(engine: Engine, persist: bool = False) -> None:
    if not isinstance(engine, Engine):
        raise Error(f"install takes a DuckDB connection or a SQLAlchemy engine, not a {type(engine).__name__}.")
    if engine.dialect.name != "duckdb":
        raise Error(f"dbmine needs an engine for DuckDB, and this one is for {engine.dialect.name}.")
    if not event.contains(engine, "checkout", _on_checkout):
        event.listen(engine, "checkout", _on_checkout)  # and not "connect", which those in the pool are past
        event.listen(engine, "do_execute", _execute)
        event.listen(engine, "do_execute_no_params", _execute_without_parameters)
    if persist:
        with engine.connect() as connection:
            persisting.store(connection.info["dbmine"].connection)


class _Pooled:
    """One connection of the pool. `wrapper` is the dialect's, and its cursors all share DuckDB's one result.

    JupySQL commits before it reads, and makes data frames by the wrapper's `execute` and `df`, behind SQLAlchemy's
    back. So that `execute` knows DMQL too, and a commit leaves DMQL's result to be read.
    """

    def __init__(self, wrapper: Any) -> None:
        self.connection: duckdb.DuckDBPyConnection = wrapper.execute("SELECT 1")
        self.connection.complete()
        self._session = Session(self.connection)
        self._has_result = False
        wrapper.execute, wrapper.commit = self._execute, self._commit

    def mine(self, statement: object, parameters: Any) -> bool:
        """Run a statement if it is DMQL, and say whether it was."""
        self._has_result = False
        if not isinstance(statement, str) or not _is_dmql(statement):
            return False
        self.connection.execute("SELECT 1").complete()  # as any statement does, let go of an unread result
        result = self._session.sql(statement, parameters)
        result = result.rows if isinstance(result, Picture) else result
        self.connection.register(_RESULT, self.connection.sql(_SUCCESS) if result is None else result)
        self.connection.execute(f"FROM temp.{_RESULT}")
        self._has_result = True
        return True

    def _execute(self, query: Any, parameters: Any = None) -> duckdb.DuckDBPyConnection:
        return self.connection if self.mine(query, parameters) else self.connection.execute(query, parameters)

    def _commit(self) -> None:
        self.connection.commit()
        if self._has_result:
            self._has_result = False
            with suppress(duckdb.CatalogException):  # a rollback has taken the view
                self.connection.execute(f"FROM temp.{_RESULT}")


def _on_checkout(wrapper: Any, record: Any, _proxy: Any) -> None:
    if "dbmine" not in record.info:
        record.info["dbmine"] = _Pooled(wrapper)


def _is_dmql(statement: str) -> bool:
    if not _MAY_BE_DMQL.search(statement):
        return False
    try:
        statements = parse(statement, dict.fromkeys(parameter_names(statement), 1))
    except Error:
        return True  # the session says what is wrong
    return any(not isinstance(each, Query) or each.nested for each in statements)


def _execute(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
    """True if the statement has been run. Plain SQL is left to the dialect."""
    pooled = context.root_connection.info.get("dbmine")
    if pooled is None or not pooled.mine(statement, parameters):
        return False
    context.cursor_fetch_strategy = FullyBufferedCursorFetchStrategy(cursor, cursor.description, cursor.fetchall())
    return True


def _execute_without_parameters(cursor: Any, statement: str, context: Any) -> bool:
    return _execute(cursor, statement, None, context)
