"""Data mining inside DuckDB."""

from typing import Any

import duckdb

from dbmine import dmql
from dbmine.errors import DataError, Error, LimitError, Notice, SqlError, StatementError
from dbmine.persisting import uninstall
from dbmine.session import Session, connect

__all__ = [
    "DataError",
    "Error",
    "LimitError",
    "Notice",
    "Session",
    "SqlError",
    "StatementError",
    "connect",
    "install",
    "load_ipython_extension",
    "uninstall",
]


def install(connection: Any, persist: bool = False) -> None:
    """Give `dmql()` and dbmine's functions to a DuckDB connection or cursor, or to all those of a SQLAlchemy engine.

    Nothing is written to the database, unless `persist` stores the macros that clients with no Python can use.
    """
    if isinstance(connection, duckdb.DuckDBPyConnection):
        dmql.install(connection, persist)
    elif hasattr(connection, "dialect"):
        from dbmine import engines

        engines.install(connection, persist)
    else:
        raise Error(f"install takes a DuckDB connection or a SQLAlchemy engine, not a {type(connection).__name__}.")


def load_ipython_extension(ipython: Any) -> None:
    """What `%load_ext dbmine` calls."""
    from dbmine import notebook

    notebook.load(ipython)
