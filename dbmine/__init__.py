"""Data mining inside DuckDB."""

from typing import Any

from dbmine.dmql import install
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


def load_ipython_extension(ipython: Any) -> None:
    """What `%load_ext dbmine` calls."""
    from dbmine import notebook

    notebook.load(ipython)
