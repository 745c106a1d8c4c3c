"""SQL on the user's connection: with their variables and parameters, and with errors placed in their text."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeVar

import duckdb

from dbmine.errors import Error, LimitError, SqlError
from dbmine.language import origins
from dbmine.language.parser import parameter_names
from dbmine.language.syntax import Parameters
from dbmine.quoting import literal

Relation = duckdb.DuckDBPyRelation
Answer = TypeVar("Answer")

WRITING = threading.RLock()  # DuckDB would fail one of two threads that change the catalog at once

_BINDING_ERRORS = (duckdb.BinderException, duckdb.CatalogException)
_CALL = compile("_dbmine_call()", "<dbmine>", "eval")


@cache
def _caller(_process: int) -> ThreadPoolExecutor:
    """The thread that calls DuckDB for the main one. A new thread for each query would cost it a millisecond."""
    return ThreadPoolExecutor(1, "duckdb")


def held(relation: Relation) -> Relation:
    """The relation's rows, computed now. A statement with no result has no relation, and gives none."""
    return relation if relation is None else relation.materialize()


@dataclass(frozen=True)
class Client:
    connection: duckdb.DuckDBPyConnection
    variables: tuple[dict[str, Any], Mapping[str, Any]]  # the caller's globals and locals
    parameters: Parameters
    results: dict[str, Relation | str] = field(default_factory=dict)  # what each nested FIND's name stands for
    is_brief: bool = False  # its queries read no rows to speak of, and need not be ready for Ctrl-C
    scopes: tuple[str, ...] = ()  # the WITH clauses around the FIND that is running
    is_passing: bool = False  # the result is needed only until the statement ends
    owns_transaction: bool = False  # the one that is open is the statement's, and may end with its error
    tables: list[str] = field(default_factory=list)  # temporary ones, to drop when it does

    def inside(self, scopes: tuple[str, ...]) -> "Client":
        return replace(self, scopes=scopes, is_passing=True)

    def read(self, sql: str, reader: Callable[[Relation], Answer], lead: str = "") -> Answer:
        """Run generated SQL after any `lead`, and give what the reader makes of its relation."""
        sql, values = self._completed(sql)
        return self.read_as_typed(lead + sql, None, values, reader)

    def called(self, query: str) -> Relation:
        """Like `read` with `held`, which binds twice. An error in binding this would end the user's transaction."""
        query, values = self._completed(query)
        if values or self.scopes or origins.has_marks(query):  # an error inside a CALL could not be placed
            return self.read_as_typed(query, None, values, held)
        return self.read_as_typed(f"CALL query({literal(query)})", None, None, lambda rows: rows)

    def _completed(self, sql: str) -> tuple[str, dict[str, Any]]:
        for scope in reversed(self.scopes):
            sql = f"{scope}\nFROM (\n{sql}\n)"
        for name, result in reversed(self.results.items()):  # text may name an earlier one
            sql = sql.replace(name, result if isinstance(result, str) else f"({result.sql_query()})")
        names = parameter_names(sql) if self.parameters else ()
        return sql, {name: self.parameters[name[1:]] for name in names}

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.read(sql, Relation.fetchall)

    def look_up(self, sql: str) -> tuple[Any, ...]:
        """The one row of a query that takes no time."""
        return replace(self, is_brief=True).rows(sql)[0]

    def atomically(self, statements: Sequence[str]) -> None:
        """Run statements as one transaction, or as part of the one that is open."""
        try:
            with WRITING, self.transaction():
                self.read_as_typed(";\n".join(statements), None, None, held)
        except SqlError as failure:
            if isinstance(failure.__cause__, duckdb.TransactionException) and "conflict" in failure.message.lower():
                failure.message = (
                    "Another transaction changes the same models or hierarchies, so this one changed nothing. "
                    "Roll back any that is open here, and try again once the other has ended."
                )
            raise

    @contextmanager
    def transaction(self) -> Iterator["Client"]:
        """One of its own, unless one is open."""
        if self._is_in_transaction():
            yield self
            return
        try:
            self.connection.begin()
            yield replace(self, owns_transaction=True)
            self.read_as_typed("COMMIT", None, None, held)
        except BaseException:
            if self._is_in_transaction():
                self.connection.rollback()
            raise

    def read_as_typed(
        self, sql: str, position: int | None, values: object, reader: Callable[[Relation], Answer]
    ) -> Answer:
        """Like `read`, for SQL that DuckDB gets untouched. `position` is where it stands in the script, if it does."""
        try:
            return self._interruptibly(
                lambda: reader(self._call(partial(self.connection.sql, sql, params=values or None)))
            )
        except RuntimeError as failure:
            if str(failure) == "Query interrupted":  # how DuckDB reports a Ctrl-C that it did see
                raise KeyboardInterrupt from None
            raise
        except (duckdb.Error, OSError) as failure:  # an Arrow reader passes on DuckDB's errors as OSError
            if str(failure).startswith("Out of Memory Error"):
                raise LimitError(f"The work needs more memory than DuckDB's memory_limit. {failure}") from failure
            raise self._placed(failure, sql, values, position) from failure

    def _interruptibly(self, work: Callable[[], Answer]) -> Answer:
        """DuckDB misses Ctrl-C while the calling thread is deep in a scan. So another calls, and this one waits."""
        if self.is_brief or threading.current_thread() is not threading.main_thread():
            return work()
        answer = _caller(os.getpid()).submit(work)
        try:
            while not wait([answer], 0.1).done:
                pass
        except BaseException:
            while not wait([answer], 0.01).done:
                self.connection.interrupt()
            raise
        return answer.result()

    def _call(self, call: Callable[[], Any]) -> Any:
        # DuckDB looks for DataFrames in the frame that calls it, so call it from one that has the user's variables.
        return eval(_CALL, self.variables[0], {**self.variables[1], "_dbmine_call": call})

    def is_in_users_transaction(self) -> bool:
        return not self.owns_transaction and self._is_in_transaction()

    def _is_in_transaction(self) -> bool:
        try:
            first, second = (self.connection.sql("SELECT txid_current()").fetchall() for _ in range(2))
        except duckdb.TransactionException:
            return True
        return first == second

    def _placed(self, failure: Exception, sql: str, values: object, position: int | None) -> Error:
        message = str(failure)
        is_unplaced = isinstance(failure, _BINDING_ERRORS) and not origins.has_position(message)
        if is_unplaced and not self.is_in_users_transaction():
            # A relation's binding error has no position. The same error from EXPLAIN has, but would end a transaction.
            lead = "EXPLAIN (FORMAT text) "
            try:
                self._call(partial(self.connection.execute, lead + sql, values or None)).complete()
            except duckdb.Error as again:
                if str(again).startswith(message):
                    message, sql, position = str(again), lead + sql, None if position is None else position - len(lead)
        return origins.from_duckdb(message, sql, position)
