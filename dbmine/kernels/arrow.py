"""Between Arrow's columns and numpy's arrays.

Everything goes through buffers: `to_numpy` and `pyarrow.array` import pandas where it is installed, which takes longer
than a small statement does.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from dbmine.errors import counted
from dbmine.kernels.job import Array, Job, Lists, spans

_GRAIN = 100_000  # rows that are worth a thread
_GLANCE = 1000  # rows that show whether equal keys lie together


def view(array: pa.Array) -> Array:
    """The values of an array of floats or signed integers, with no copy. A NULL's value is arbitrary."""
    dtype = np.dtype(f"{'f' if pa.types.is_floating(array.type) else 'i'}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def numbers(column: pa.ChunkedArray, dtype: DTypeLike) -> Array:
    return np.concatenate([np.empty(0, dtype), *map(view, column.chunks)], dtype=dtype, casting="unsafe")


def without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB can be set to give text as views, which Arrow can neither sort nor take from."""
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


def floats(column: pa.ChunkedArray) -> Array:
    """A column of DOUBLE, with NaN for NULL. It is no copy if it need not be."""
    if not column.null_count:
        return joined(list(map(view, column.chunks)), np.float64)
    return np.where(validity(column), numbers(column, np.float64), np.nan)


def matrix(column: pa.ChunkedArray) -> Array:
    """A row for each DOUBLE, or for each list of as many."""
    values = floats(column if pa.types.is_floating(column.type) else pc.list_flatten(column))
    return values.reshape(len(column), -1 if len(column) else 1)


def truths(flags: pa.Array) -> Array:
    return view(flags.cast(pa.int8())).view(bool)


def validity(column: pa.ChunkedArray) -> Array:
    if not column.null_count:
        return np.ones(len(column), bool)
    return numbers(column.is_valid().cast(pa.int8()), bool)


def wrap(values: Array, known: Array | None = None) -> pa.Array:
    bitmap = None if known is None else pa.py_buffer(np.packbits(known, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap, pa.py_buffer(values)])


def texts(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    known = np.packbits(np.array([value is not None for value in values], bool), bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(values), list(map(pa.py_buffer, (known, offsets, b"".join(encoded)))))


def cut(values: pa.Array, sizes: Sequence[int] | Array) -> pa.Array:
    """Lists of these sizes."""
    return pa.ListArray.from_arrays(wrap(np.append(0, np.cumsum(sizes)).astype(np.int32)), values)


def lists(rows: Array) -> pa.Array:
    return cut(wrap(rows.ravel()), np.full(len(rows), rows.shape[1]))


def table(columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def joined(pieces: Sequence[Array], dtype: DTypeLike) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, dtype), *pieces])


def joined_lists(pieces: Sequence[Lists]) -> Lists:
    if len(pieces) == 1:
        return pieces[0]
    offsets, before = [np.zeros(1, np.int32)], 0
    for piece in pieces:
        offsets.append(piece.offsets[1:] + before)
        before += len(piece.values)
    return Lists(np.concatenate(offsets), joined([piece.values for piece in pieces], np.int32))


def groups_of(rows: pa.Table) -> Array:
    """Each row's FOR EACH group. Without that clause, the rows may have no such column."""
    return numbers(rows["_group"], np.int32) if "_group" in rows.column_names else np.zeros(len(rows), np.int32)


def group_rows(groups: Array) -> list[Array]:
    """The rows of each group, by its number."""
    sizes = np.bincount(groups)
    order = np.argsort(groups.astype(np.uint16) if len(sizes) <= 2**16 else groups, kind="stable")  # a radix sort
    return [order[begin:end] for begin, end in pairwise([0, *sizes.cumsum().tolist()])]


def dealt(rows: pa.Table, places: Array) -> Iterator[tuple[int, pa.Table]]:
    """The rows of each place that has any, in their order."""
    rows = rows.combine_chunks()
    for place, chosen in enumerate(group_rows(places)):
        if len(chosen):
            yield place, rows.take(wrap(chosen))


def with_known(rows: pa.Table, key: str, job: Job, clause: str = "PER") -> pa.Table:
    """The rows that have a key."""
    if not rows[key].null_count:
        return rows
    job.notices.append(left_out(rows[key].null_count, clause))
    return pa.Table.from_arrays(list(map(without_views, rows.columns)), rows.column_names).filter(rows[key].is_valid())


def left_out(rows: int, clause: str) -> str:
    return f"Left out for a NULL in {clause}: {counted(rows, 'row')}."


def keys(column: pa.ChunkedArray, job: Job) -> Array:
    """Integers that are equal where the column's values are. It has no NULL."""
    if pa.types.is_integer(column.type):
        return numbers(column, np.int64)
    column = without_views(column)
    is_coded = pa.types.is_dictionary(column.type)
    if is_coded or len(column) < _GRAIN or 2 * np.count_nonzero(_changes(column[:_GLANCE])) > _GLANCE:
        return encode(column, job, np.int64, is_sorted=False)[0]
    is_first = np.append(True, _changes(column))  # comparing text is several times faster than hashing it
    firsts = column.filter(wrap(is_first.view(np.int8)).cast(pa.bool_()))
    return encode(firsts, job, np.int64, is_sorted=False)[0].repeat(np.diff(is_first.nonzero()[0], append=len(column)))


def _changes(column: pa.ChunkedArray) -> Array:
    """Whether each value but the first differs from the one before."""
    return numbers(pc.not_equal(column[1:], column[:-1]).cast(pa.int8()), bool)


def labels(column: pa.ChunkedArray, job: Job) -> tuple[Array, pa.Array | None]:
    """Like `encode`, but small whole numbers are their own codes and need no dictionary."""
    if pa.types.is_integer(column.type) and len(column) > column.null_count:
        extremes = pc.min_max(column)
        if extremes["min"].as_py() >= 0 and extremes["max"].as_py() < 2**31 - 1:
            return own_codes(column), None
    return encode(column, job)


def own_codes(column: pa.ChunkedArray) -> Array:
    codes = numbers(column, np.int32)
    if column.null_count:
        codes[~validity(column)] = -1
    return codes


def encode(
    column: pa.ChunkedArray, job: Job, dtype: DTypeLike = np.int32, is_sorted: bool = True
) -> tuple[Array, pa.Array]:
    """Codes in the order of the values, with -1 for NULL, and the value of each code.

    Each thread encodes a stretch of the rows by its own dictionary, unless each chunk has one already. Then the
    dictionaries are made one.
    """
    column, codes = without_views(column), np.empty(len(column), dtype)
    is_coded = pa.types.is_dictionary(column.type)
    if not len(column):
        return codes, pa.nulls(0, column.type.value_type if is_coded else column.type)
    if is_coded:
        stretches = [[chunk] for chunk in column.chunks]
    else:
        parts = spans(len(column), job.parts_for(len(column), _GRAIN))
        stretches = job.map(lambda part: column[part[0] : part[1]].dictionary_encode("encode").chunks, parts)
    places, dictionary = _united([chunks[0].dictionary for chunks in stretches])
    final = np.arange(len(dictionary), dtype=dtype)
    if is_sorted:
        order = pc.sort_indices(dictionary)[: len(dictionary) - dictionary.null_count]
        final[:] = -1
        final[view(order)] = np.arange(len(order))
        dictionary = dictionary.take(order)
    starts = np.cumsum([0, *(sum(map(len, chunks)) for chunks in stretches)])

    def recode(stretch: int) -> None:
        own, at = final[places[stretch]], starts[stretch]
        for chunk in stretches[stretch] if len(own) else ():
            own.take(view(chunk.indices), out=codes[at : at + len(chunk)], mode="clip")
            at += len(chunk)

    job.map(recode, range(len(stretches)))
    if is_coded and column.null_count:
        codes[~validity(column)] = -1
    return codes, dictionary


def _united(dictionaries: Sequence[pa.Array]) -> tuple[list[Array], pa.Array]:
    """Where each dictionary's values are among all the different ones, and those."""
    if len(dictionaries) == 1:
        return [np.arange(len(dictionaries[0]))], dictionaries[0]
    united = pa.chunked_array(dictionaries).dictionary_encode("encode")
    places = numbers(pa.chunked_array([chunk.indices for chunk in united.chunks], pa.int32()), np.int32)
    values = united.chunk(0).dictionary if united.num_chunks else dictionaries[0]
    return np.split(places, np.cumsum(list(map(len, dictionaries[:-1])))), values
