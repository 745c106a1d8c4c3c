"""One call of a kernel, from an Arrow table to Arrow tables. It has a thread of its own, so that it can be left."""

import importlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from dbmine.errors import LimitError
from dbmine.kernels.job import MAX_CELLS, Job
from dbmine.kernels.parts import TableParts
from dbmine.plan import Routine
from dbmine.runners import rendering
from dbmine.runners.grouping import Grouping


@dataclass(frozen=True)
class Order:
    """What a call is to do, apart from its rows."""

    routine: Routine
    options: Mapping[str, object]
    group_names: Sequence[str] | None  # by `_group`, which the rows then have; None without FOR EACH
    constants: Mapping[str, object] | None
    threads: int
    memory_limit: str  # as DuckDB prints it


class KernelCall:
    def __init__(self, order: Order, rows: pa.Table | TableParts) -> None:
        self.job = Job(order.threads, rendering.size(order.memory_limit), order.group_names)
        self._order = order
        self._rows: list[Any] = [rows]  # taken out by their reader, which frees them as early as can be
        self._parts = rows if isinstance(rows, TableParts) else None
        self._answer: Mapping[str, pa.Table] | BaseException = {}
        self._finished = threading.Event()
        threading.Thread(target=self._work, name="dbmine", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        return self._finished.wait(seconds)

    def tables(self) -> Mapping[str, pa.Table]:
        """The routine's outputs, once `wait` says they are ready. Without FOR EACH, `_group` may be missing."""
        answer, self._answer = self._answer, {}
        if isinstance(answer, MemoryError):
            raise LimitError("The machine ran out of memory. Lower DuckDB's memory_limit, or ask for less.") from answer
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _work(self) -> None:
        try:
            self._answer = self._call()
        except BaseException as failure:
            self._answer = failure
        finally:
            if self._parts:
                self._parts.release()  # a failure's traceback would hold on to them
            self.job.close()
            self._finished.set()

    def _call(self) -> Mapping[str, pa.Table]:
        routine, is_whole = self._order.routine, self._parts is None
        if is_whole and (size := len(self._rows[0])) >= MAX_CELLS:
            raise LimitError(f"The input has {size:,} rows, and under {MAX_CELLS:,} can be mined at once.")
        module, name = str(routine.function if is_whole else routine.in_parts).split(":")
        function = partial(getattr(importlib.import_module(module), name), job=self.job, **self._order.options)
        if self._order.constants is not None:
            function = partial(function, constants=self._order.constants)
        if routine.roles is None:
            tables: Mapping[str, pa.Table] = function(self._rows.pop())
            return tables
        [(output, columns)] = routine.outputs.items()
        grouping = Grouping(self._rows.pop(), routine.roles, self._order.group_names, self.job)
        return {output: grouping.call(function, columns)}


def decoded(table: pa.Table) -> pa.Table:
    """DuckDB 2.0 can crash on a dictionary that lies two lists deep."""
    for at, field in enumerate(table.schema):
        if str(field.type).startswith("list<item: list<item: dictionary"):
            table = table.set_column(at, field.name, table[at].cast(pa.list_(pa.list_(pa.large_string()))))
    return table
