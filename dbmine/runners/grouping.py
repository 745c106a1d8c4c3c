"""Calls a kernel that works on numpy arrays: codes its columns, splits them by group, and puts its answers together."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import LimitError
from dbmine.kernels import arrow
from dbmine.kernels.job import MAX_CELLS, Array, Columns, Group, Job, Lists
from dbmine.kernels.parts import TableParts
from dbmine.plan import EVENTS, LABELS, Role

_ROW_BYTES = 32  # a kernel's working memory for each row of its input
_LABEL_BYTES = 64  # and for each different label of an input in parts, besides two copies of it
_CLAUSES = {Role.KEY: "PER", Role.TIME: "OVER"}
_DTYPES = {"INTEGER": np.int32, "BIGINT": np.int64, "DOUBLE": np.float64}
_LONG_TEXT = 24  # bytes a value

BATCH_ROWS = 2**15  # whose text is still in the processor's cache when it is coded
CODED = pa.dictionary(pa.int32(), pa.string())
Survey = tuple[dict[str, int], pa.Array]  # the rows left out for a NULL in each column, and the different labels


def with_long_text_coded(reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Keys and labels repeat, so this spares most of their memory. For short ones it would cost more than it saves."""
    first = list(islice(reader, 1))
    schema = reader.schema
    for at, column in enumerate(first[0].columns if first else ()):
        if pa.types.is_string(column.type) and column.nbytes > _LONG_TEXT * len(column):
            schema = schema.set(at, schema.field(at).with_type(CODED))

    def coded(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, schema.types, strict=True)
        return pa.record_batch(
            [each.dictionary_encode() if kind == CODED else each for each, kind in pairs], schema=schema
        )

    return pa.RecordBatchReader.from_batches(schema, map(coded, chain(first, reader)))


class Grouping:
    def __init__(self, rows: pa.Table | TableParts, roles: Mapping[str, Role], names: Sequence[str] | None, job: Job):
        """`names` are those of the groups, and None without FOR EACH."""
        roles = {name: role for name, role in roles.items() if name in rows.schema.names}
        key, label = (next(name for name in roles if roles[name] is role) for role in (Role.KEY, Role.LABEL))
        self._label_type, self._is_grouped = rows.schema.field(label).type, names is not None
        if isinstance(rows, TableParts):
            nulls, values = rows.total(partial(_survey, roles, label), partial(_merged_surveys, job.free_memory), job)
            job.notices += [arrow.left_out(count, _CLAUSES[roles[name]]) for name, count in nulls.items() if count]
            self._labels = arrow.labels(pa.chunked_array([values]), job)[1]
            self._groups = {
                number: Group(names[number] if names else "", {}, parts.viewed(partial(_coded, roles, self._labels)))
                for number, parts in rows.cut(key, job).items()
            }
        else:
            job.keep(len(rows) * _ROW_BYTES, f"The input has {len(rows):,} items in all. Mine fewer rows")
            rows = _known(rows, roles, job)
            codes, self._labels = arrow.labels(rows[label], job)
            self._groups = _split({**_plain(rows, roles, job), label: codes}, rows, names)
        job.label_bytes = self._labels.nbytes / len(self._labels) if self._labels else 8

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


def _known(rows: pa.Table, roles: Mapping[str, Role], job: Job) -> pa.Table:
    for name, role in roles.items():
        rows = arrow.with_known(rows, name, job, _CLAUSES[role]) if role in _CLAUSES else rows
    return rows


def _plain(rows: pa.Table, roles: Mapping[str, Role], job: Job) -> dict[str, Array]:
    """The columns other than the label."""
    columns = {}
    for name, role in roles.items():
        if role is Role.KEY:
            columns[name] = arrow.keys(rows[name], job)
        elif role is not Role.LABEL:
            columns[name] = arrow.numbers(rows[name], float if pa.types.is_floating(rows[name].type) else np.int64)
    return columns


def _split(columns: Mapping[str, Array], rows: pa.Table, names: Sequence[str] | None) -> dict[int, Group]:
    if names is None:
        return {0: Group("", columns)}
    return {
        number: Group(names[number], {name: values[members] for name, values in columns.items()})
        for number, members in enumerate(arrow.group_rows(arrow.groups_of(rows)))
        if len(members)
    }


def _survey(roles: Mapping[str, Role], label: str, rows: pa.Table, job: Job) -> Survey:
    nulls = {}
    for name in (name for name, role in roles.items() if role in _CLAUSES):
        nulls[name], rows = rows[name].null_count, arrow.with_known(rows, name, job)
    return nulls, arrow.encode(rows[label], job)[1]


def _merged_surveys(memory: float, one: Survey, other: Survey) -> Survey:
    labels = pa.chunked_array([one[1], other[1]]).unique()
    if 2 * labels.nbytes + _LABEL_BYTES * len(labels) > memory:
        raise LimitError(
            f"The input has {len(labels):,} or more different items, which must all be in memory at once. "
            "Leave the rare ones out in FROM, or raise the limit with SET memory_limit."
        )
    return {name: one[0][name] + other[0][name] for name in one[0]}, labels


def _coded(roles: Mapping[str, Role], labels: pa.Array | None, rows: pa.Table, job: Job) -> dict[str, Array]:
    """A part's columns, with the codes that all parts share."""
    rows, label = _known(rows, roles, job), next(name for name in roles if roles[name] is Role.LABEL)
    if labels is None:
        codes = arrow.own_codes(rows[label])
    else:
        codes, own = arrow.encode(rows[label], job)
        codes = np.append(arrow.view(pc.index_in(own, labels.cast(own.type))), np.int32(-1))[codes]
    return {**_plain(rows, roles, job), label: codes}
