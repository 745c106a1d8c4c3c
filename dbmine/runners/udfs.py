"""The functions that an inline plan calls: feed, start and await a kernel, fetch its result, and report findings."""

import itertools
import json
import threading
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dbmine.errors import DataError, Error, Notice
from dbmine.plan import LABEL_TYPES, LABELS, Routine
from dbmine.quoting import listed
from dbmine.runners import inline

if TYPE_CHECKING:
    from dbmine.runners.call import KernelCall
    from dbmine.runners.feeding import Feed

_UNSTARTED_SECONDS = 600.0  # for which an input is kept: DuckDB may do other work between giving it and the start
_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 5.0  # a call that is not polled for this long belongs to a query that was interrupted


@dataclass(frozen=True)
class Function:
    """A UDF to register. DuckDB does not keep its Python object alive, so these must last as long as the process."""

    name: str
    function: Any
    parameters: list[Any] | None
    returns: str
    is_arrow: bool = False
    has_side_effects: bool = True


@dataclass(frozen=True)
class _Input:
    call: str  # JSON of the routine's name and its options
    feed: "Feed"
    connection: int  # -1 if it is not known
    query: int
    expiry: threading.Timer


@dataclass
class _Running:
    call: "KernelCall"
    polled_at: float = field(default_factory=time.monotonic)


class Kernels:
    """The calls that inline queries have started."""

    def __init__(self, routines: Iterable[Routine]) -> None:
        self._routines = {routine.name: routine for routine in routines}
        self._inputs: dict[int, _Input] = {}
        self._running: dict[int, _Running] = {}
        self._tickets = itertools.count()

    def functions(self) -> list[Function]:
        functions = [
            Function("dbmine_report", _report, ["BOOLEAN", "VARCHAR"], "INTEGER"),
            Function("dbmine_open", self._open, ["VARCHAR", "VARCHAR", "BIGINT", "BIGINT", "UBIGINT"], "BIGINT"),
            Function("dbmine_feed", self._feed, None, "BIGINT", is_arrow=True),
            Function("dbmine_start", self._start, None, "BIGINT", is_arrow=True),
            Function("dbmine_wait", self._wait, ["BIGINT"], "BOOLEAN"),
        ]
        for routine in self._routines.values():
            for code_type in sorted(set(map(inline.code_type, LABEL_TYPES))):
                name, returns = inline.fetch_function(routine, code_type), _outcome_type(routine.outputs, code_type)
                functions.append(Function(name, self._fetch, ["BIGINT"], returns, is_arrow=True))
        return functions

    def _open(self, call: str, limit: str, _checks: int, connection: int, query: int) -> int:
        from dbmine.runners.feeding import Feed

        for ticket, given in self._inputs.copy().items():
            if 0 <= connection == given.connection and query != given.query:  # which failed while it was feeding
                given.expiry.cancel()
                self._inputs.pop(ticket, None)
        ticket = next(self._tickets)
        expiry = threading.Timer(_UNSTARTED_SECONDS, self._inputs.pop, (ticket, None))
        self._inputs[ticket] = _Input(call, Feed(limit), connection, query, expiry)
        expiry.name, expiry.daemon = "dbmine", True
        expiry.start()
        return ticket

    def _feed(self, tickets: Any, rows: Any) -> Any:
        """Takes a few thousand rows, as structs. A list() of all would be copied three times on its way here."""
        if given := self._inputs.get(tickets[0].as_py()):
            for piece in rows.chunks:
                given.feed.add(piece)
        return tickets

    def _start(self, tickets: Any, _fed: Any, *context: Any) -> Any:
        from dbmine.runners.call import KernelCall, Order

        ticket = tickets[0].as_py()
        if (given := self._inputs.pop(ticket, None)) is None:
            raise Error(f"Mining was given up, as DuckDB did not start it for {_UNSTARTED_SECONDS:.0f} seconds.")
        given.expiry.cancel()
        routine, options = json.loads(given.call)
        order = Order(self._routines[routine], options, *(each[0].as_py() for each in context))
        self._running[ticket] = _Running(KernelCall(order, given.feed.table()))
        threading.Thread(target=self._watch, args=(ticket,), name="dbmine", daemon=True).start()
        return tickets

    def _watch(self, ticket: int) -> None:
        while running := self._running.get(ticket):
            if time.monotonic() - running.polled_at > _PATIENCE_SECONDS:
                running.call.job.cancel()
                self._running.pop(ticket, None)
            del running
            time.sleep(_POLL_SECONDS)

    def _wait(self, ticket: int) -> bool:
        running = self._running.get(ticket)
        if running is None:
            return True
        running.polled_at = time.monotonic()
        return running.call.wait(_POLL_SECONDS)

    def _fetch(self, tickets: Any) -> Any:
        running = self._running.pop(tickets[0].as_py(), None)
        if running is None:
            raise Error(f"Mining was given up, as DuckDB did not ask for it for {_PATIENCE_SECONDS:.0f} seconds.")
        tables = running.call.tables()
        for notice in running.call.job.notices:
            _report(False, notice)
        return _outcome(tables)


def _outcome_type(outputs: Mapping[str, Mapping[str, str]], code_type: str) -> str:
    def fields(columns: Mapping[str, str]) -> str:
        return listed(f"{name} {kind.replace(LABELS, f'{code_type}[]')}" for name, kind in columns.items())

    tables = listed(f"{name} STRUCT(_group INTEGER, {fields(columns)})[]" for name, columns in outputs.items())
    return f"STRUCT({tables}, labels VARCHAR[])"


def _outcome(tables: Mapping[str, Any]) -> Any:
    """A value of `_outcome_type`."""
    import numpy as np
    import pyarrow as pa

    from dbmine.kernels import arrow

    parts, labels = {}, pa.nulls(0, pa.string())

    def coded(column: Any) -> Any:
        nonlocal labels
        if not pa.types.is_list(column.type) or "dictionary" not in str(column.type):
            return column
        if pa.types.is_list(column.values.type):
            return pa.ListArray.from_arrays(column.offsets, coded(column.values))
        labels = column.values.dictionary
        return pa.ListArray.from_arrays(column.offsets, column.values.indices)

    for output, table in tables.items():
        columns = {"_group": arrow.wrap(np.zeros(len(table), np.int32))}
        for name in table.column_names:
            columns[name] = coded(table[name].chunk(0))
        parts[output] = pa.StructArray.from_arrays(list(columns.values()), list(columns))
    parts["labels"] = labels
    lists = [pa.ListArray.from_arrays(arrow.wrap(np.array([0, len(part)], np.int32)), part) for part in parts.values()]
    return pa.StructArray.from_arrays(lists, list(parts))


def _report(is_error: bool, message: str) -> int:
    if is_error:
        raise DataError(message)
    warnings.warn(message, Notice, stacklevel=1)
    return 0
