"""SQL on the user's connection: with their variables and parameters, and with errors placed in their text."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import duckdb

from dbmine.errors import Error, LimitError
from dbmine.language import origins
from dbmine.language.parser import parameter_names
from dbmine.language.syntax import Parameters

Relation = duckdb.DuckDBPyRelation

_CALL = compile("_dbmine_call()", "<dbmine>", "eval")


@dataclass(frozen=True)
class Client:
    connection: duckdb.DuckDBPyConnection
    variables: tuple[dict[str, Any], Mapping[str, Any]]  # the caller's globals and locals
    parameters: Parameters
    results: dict[str, Relation | str] = field(default_factory=dict)  # what each nested FIND's name stands for
    scopes: tuple[str, ...] = ()  # the WITH clauses around the FIND that is running

    def inside(self, scopes: tuple[str, ...]) -> "Client":
        return replace(self, scopes=scopes)

    def name(self, name: str, result: Relation | str) -> None:
        self.results[name] = result

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """The rows of generated SQL. This binds it once, where a relation binds twice."""
        sql, values = self._complete(sql)
        with self._translating(sql, values, None):
            rows: list[tuple[Any, ...]] = self._call(partial(self.connection.execute, sql, values)).fetchall()
            return rows

    @contextmanager
    def query(self, sql: str) -> Iterator[Relation]:
        """The relation of generated SQL. Errors in reading it within the block are translated too."""
        sql, values = self._complete(sql)
        with self._translating(sql, values, None):
            yield self._call(partial(self.connection.sql, sql, params=values))

    @contextmanager
    def as_typed(self, sql: str, position: int, values: object) -> Iterator[Relation]:
        """Like `query`, for a statement of the user's that DuckDB gets untouched."""
        with self._translating(sql, values, position):
            yield self._call(partial(self.connection.sql, sql, params=values or None))

    def _complete(self, sql: str) -> tuple[str, dict[str, object] | None]:
        for scope in reversed(self.scopes):
            sql = f"{scope}\nFROM (\n{sql}\n)"
        for name, result in self.results.items():
            sql = sql.replace(name, result if isinstance(result, str) else f"({result.sql_query()})")
        names = parameter_names(sql) if self.parameters else ()
        return sql, {name: self.parameters[name[1:]] for name in names} or None

    def _call(self, call: Callable[[], Any]) -> Any:
        # DuckDB looks for DataFrames in the frame that calls it, so call it from one that has the user's variables.
        return eval(_CALL, self.variables[0], {**self.variables[1], "_dbmine_call": call})

    @contextmanager
    def _translating(self, sql: str, values: object, position: int | None) -> Iterator[None]:
        try:
            yield
        except duckdb.OutOfMemoryException as failure:
            raise LimitError(f"The work needs more memory than DuckDB's memory_limit. {failure}") from failure
        except duckdb.Error as failure:
            raise self._placed(failure, sql, values, position) from failure
        except RuntimeError as failure:
            if str(failure) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise

    def _placed(self, failure: duckdb.Error, sql: str, values: object, position: int | None) -> Error:
        message = str(failure)
        if isinstance(failure, duckdb.BinderException | duckdb.CatalogException) and not origins.has_position(message):
            # A relation's binding error has no position. The same error from EXPLAIN, which runs nothing, has one.
            lead = "EXPLAIN (FORMAT text) "
            try:
                self._call(partial(self.connection.execute, lead + sql, values or None)).complete()
            except duckdb.Error as again:
                if str(again).startswith(message):
                    return origins.from_duckdb(
                        str(again), lead + sql, None if position is None else position - len(lead)
                    )
        return origins.from_duckdb(message, sql, position)
