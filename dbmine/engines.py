"""DMQL on every connection of a SQLAlchemy engine for DuckDB."""

import re
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import CreateEnginePlugin, Engine

from dbmine import persisting
from dbmine.errors import Error
from dbmine.language.parser import parameter_names, parse
from dbmine.language.syntax import Query
from dbmine.language.verbs import FIRST_WORDS
from dbmine.session import Session

_MAY_BE_DMQL = re.compile(rf"(?i)\b({'|'.join(FIRST_WORDS)}|MODELS?|HIERARCHY|HELP|ROLL|DRILL)\b")
_RESULT = "_dbmine_result"  # a temporary view, which lasts until the connection's next DMQL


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
            persisting.store(_session(connection.connection.dbapi_connection, connection.info).connection)


def _session(wrapper: Any, info: dict[str, Any]) -> Session:
    """The dialect wraps DuckDB's connection, and its cursors are not DuckDB's. `execute` gives the real one."""
    if "dbmine" not in info:
        connection = wrapper.execute("SELECT 1")
        connection.complete()
        info["dbmine"] = Session(connection)
    session: Session = info["dbmine"]
    return session


def _on_checkout(wrapper: Any, record: Any, _proxy: Any) -> None:
    _session(wrapper, record.info)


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
    if not _is_dmql(statement):
        return False
    session = _session(cursor.connection, context.root_connection.info)
    result = session.sql(statement, parameters)
    if result is None:
        cursor.execute(f"DROP VIEW IF EXISTS temp.{_RESULT}")
    else:
        session.connection.register(_RESULT, result)
        cursor.execute(f"FROM temp.{_RESULT}")
    return True


def _execute_without_parameters(cursor: Any, statement: str, context: Any) -> bool:
    return _execute(cursor, statement, None, context)
