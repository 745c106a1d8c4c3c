"""Data mining inside DuckDB."""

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
    "uninstall",
]
