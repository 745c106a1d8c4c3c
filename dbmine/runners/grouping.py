"""Calls a kernel that works on numpy arrays: codes its columns, splits them by group, and puts its answers together."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from dbmine.errors import LimitError
from dbmine.kernels import arrow
from dbmine.kernels.job import MAX_CELLS, Columns, Group, Job, Lists
from dbmine.plan import EVENTS, LABELS, Role

_ROW_BYTES = 32  # a kernel's working memory for each row of its input
_CLAUSES = {Role.KEY: "PER", Role.TIME: "OVER"}
_DTYPES = {"INTEGER": np.int32, "BIGINT": np.int64, "DOUBLE": np.float64}


class Grouping:
    def __init__(self, rows: pa.Table, roles: Mapping[str, Role], names: Sequence[str] | None, job: Job) -> None:
        """`names` are those of the groups, and None without FOR EACH."""
        job.keep(len(rows) * _ROW_BYTES, f"The input has {len(rows):,} items in all. Mine fewer rows")
        self._labels: pa.Array | None = None
        self._label_type = pa.int32()
        self._is_grouped = names is not None
        roles = {name: role for name, role in roles.items() if name in rows.column_names}
        for name, role in roles.items():
            rows = arrow.with_known(rows, name, job, _CLAUSES[role]) if role in _CLAUSES else rows
        columns = {}
        for name, role in roles.items():
            if role is Role.KEY:
                columns[name] = arrow.keys(rows[name], job)
            elif role is not Role.LABEL:
                columns[name] = arrow.numbers(rows[name], float if pa.types.is_floating(rows[name].type) else np.int64)
            else:
                columns[name], self._labels = arrow.labels(rows[name], job)
                self._label_type = rows[name].type
                job.label_bytes = self._labels.nbytes / len(self._labels) if self._labels else 8
        self._groups = {0: Group("", columns)}
        if names is not None:
            self._groups = {
                number: Group(names[number], {name: values[members] for name, values in columns.items()})
                for number, members in enumerate(arrow.group_rows(arrow.numbers(rows["_group"], np.int32)))
                if len(members)
            }

    def call(self, kernel: Callable[[list[Group]], list[Columns]], outputs: Mapping[str, str]) -> pa.Table:
        results = kernel(list(self._groups.values()))
        columns = {}
        for name, type_name in outputs.items():
            if type_name in (LABELS, EVENTS):
                lists = [piece for result in results if isinstance(piece := result[name], Lists)]
                columns[name] = self._labeled(lists) if type_name == LABELS else self._nested(lists)
                sizes = [len(piece.offsets) - 1 for piece in lists]
            else:
                flat = [piece for result in results if isinstance(piece := result[name], np.ndarray)]
                columns[name], sizes = arrow.wrap(arrow.joined(flat, _DTYPES[type_name])), list(map(len, flat))
        if self._is_grouped:
            columns = {"_group": arrow.wrap(np.fromiter(self._groups, np.int32).repeat(sizes)), **columns}
        return arrow.table(columns)

    def _nested(self, pieces: Sequence[Lists]) -> pa.Array:
        sizes = arrow.joined([np.diff(piece.offsets) for piece in pieces], np.int32)
        return arrow.cut(self._labeled([piece.values for piece in pieces]), sizes)

    def _labeled(self, pieces: Sequence[Lists]) -> pa.Array:
        """Text stays a dictionary, so that each label is in memory once."""
        if sum(len(piece.values) for piece in pieces) > MAX_CELLS:
            raise LimitError(f"A result can hold at most {MAX_CELLS:,} items in all. Ask for less.")
        offsets, values = map(arrow.wrap, arrow.joined_lists(pieces))
        if self._labels is None:
            values = values.cast(self._label_type)
        elif pa.types.is_integer(self._label_type):
            values = self._labels.take(values)
        else:
            values = pa.DictionaryArray.from_arrays(values, self._labels, safe=False)
        return pa.ListArray.from_arrays(offsets, values)
