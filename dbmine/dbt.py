"""The plugin for dbt-duckdb: `plugins: [{module: dbmine.dbt}]` in a profile."""

from typing import Any

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin

from dbmine import dmql
from dbmine.errors import Error
from dbmine.language.tokens import Tokens, tokenize


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        dmql.install(conn)

    def configure_cursor(self, cursor: Any) -> None:
        """Each model has a cursor of its own."""
        dmql.install(cursor)

    def modify_cursor(self, cursor: Any) -> "_Cursor":
        return _Cursor(cursor)


class _Cursor:
    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._cursor, attribute)

    def execute(self, sql: Any, *parameters: Any, **options: Any) -> Any:
        has_call = isinstance(sql, str) and "dmql" in sql.lower()
        return self._cursor.execute(_expanded(sql) if has_call else sql, *parameters, **options)


def _expanded(sql: str) -> str:
    """With the body of dmql() for each call. A macro may not call itself, and a model may read a view that mines."""
    try:
        tokens = Tokens(sql, tokenize(f"{sql}\n;"))
    except Error:
        return sql  # DuckDB says what is wrong
    edits = []
    for at, token in enumerate(tokens.all):
        if token.word in ("FROM", "JOIN") and tokens.spell(at + 1, "DMQL", "("):
            call, close = tokens[at + 1], tokens[tokens.closer[at + 2]]
            edits += [(call.start, call.end, "query(dbmine_compile"), (close.end, close.end, ")")]
    for begin, end, text in sorted(edits, reverse=True):
        sql = sql[:begin] + text + sql[end:]
    return sql
