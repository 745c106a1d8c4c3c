"""A kernel's input: in memory if it fits, and otherwise in parts in a file beside DuckDB's own temporary ones."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import LimitError
from dbmine.kernels import arrow
from dbmine.kernels.job import MAX_CELLS, Array, Job
from dbmine.kernels.parts import Answer, Part, Parts, TableParts
from dbmine.runners.grouping import CODED
from dbmine.runners.rendering import CELL_BYTES


def footprint(rows: pa.Table | pa.RecordBatch) -> int:
    """About the memory that mining these rows at once takes."""
    lists = [column for column in rows.columns if pa.types.is_list(column.type)]
    elements = sum(pc.sum(pc.list_value_length(column)).as_py() or 0 for column in lists)
    return int(rows.nbytes + CELL_BYTES * (rows.num_rows * rows.num_columns + elements))


def batch_rows(limit: int) -> int:
    """So many rows fit in the limit even if each has a page of text."""
    return min(max(limit // 2048, 2048), 1_000_000)


def taken_whole(reader: pa.RecordBatchReader, limit: int, ways_out: str) -> pa.Table:
    """For a kernel that cannot stream. Past the limit, the rows are only measured."""
    batches, size, needed, rows = [], 0, 0, 0
    for batch in reader:
        size, rows = size + batch.nbytes, rows + len(batch)
        batches.append(batch)
        if size > limit:
            needed += sum(map(footprint, batches))
            batches.clear()
    if size > limit:
        raise LimitError(
            f"The input's {rows:,} rows must be in memory at once, which takes about {needed / 2**20:,.0f} MiB, and "
            f"DuckDB's memory_limit is {limit / 2**20:,.0f} MiB. {ways_out}, or raise the limit with SET memory_limit."
        )
    return pa.Table.from_batches(batches, reader.schema)


def taken(reader: pa.RecordBatchReader, limit: int, directory: str) -> pa.Table | TableParts:
    """A part takes half of the limit, which leaves the rest for what is found."""
    limit = min(limit, MAX_CELLS * CELL_BYTES // 2)
    batches, size, spilled = [], 0, _Spilled(_File(directory), reader.schema, limit // 2)
    try:
        for batch in reader:
            batches.append(batch)
            size += footprint(batch)
            if size > (limit // 2 if spilled.count else limit):
                batches = spilled.add(batches, is_last=False)
                size = sum(map(footprint, batches))
        if not spilled.count:
            return pa.Table.from_batches(batches, reader.schema)
        spilled.add(batches, is_last=True)
    except BaseException:
        spilled.release()
        raise
    return spilled


class _File:
    """It has no name, so that nobody else can open it and nothing is left behind by a process that is killed."""

    def __init__(self, directory: str) -> None:
        path = Path(directory).absolute()
        self.folder = next(each for each in (path, *path.parents) if each.is_dir())
        self._file: Any = None

    def put(self, value: Part) -> Callable[[], Part]:
        """Gives what reads it again."""
        buffers: list[pickle.PickleBuffer] = []
        pieces = [memoryview(pickle.dumps(value, 5, buffer_callback=buffers.append)), *(each.raw() for each in buffers)]
        try:
            self._file = self._file or tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
            start = self._file.seek(0, 2)
            self._file.writelines(pieces)
            self._file.flush()
        except OSError as failure:
            raise LimitError(
                f"The input is too large for memory_limit, and its parts cannot be written to {self.folder}: "
                f"{failure.strerror}. Choose another place with SET temp_directory."
            ) from failure
        return partial(self._get, start, [each.nbytes for each in pieces])

    def _get(self, start: int, sizes: Sequence[int]) -> Any:
        self._file.seek(start)
        pieces = [np.empty(size, np.uint8) for size in sizes]
        for piece in pieces:
            self._file.readinto(piece)
        return pickle.loads(pieces[0].data, buffers=pieces[1:])

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # from what a full disk did not take
                self._file.close()

    __del__ = close


class _Stored(Parts[Part]):
    """One part is in memory at a time, and has all of the job's threads."""

    def __init__(self, file: _File, loaders: list[Callable[[], Part]]) -> None:
        self._file, self._loaders, self.count = file, loaders, len(loaders)

    def map(self, work: Callable[[Part, Job], Answer], job: Job) -> Iterator[Answer]:
        return (job.aside(work, load()) for load in self._loaders)

    def kept(self, work: Callable[[Part, Job], Answer], job: Job) -> Parts[Answer]:
        return _Stored(self._file, list(map(self._file.put, self.map(work, job))))

    def joined(self, work: Callable[[Part, Job], Answer], job: Job) -> Parts[list[Answer]]:
        return _Stored(self._file, [self._file.put(list(self.map(work, job)))])

    def shuffled(self, work: Callable[[Part, Job], list[Answer]], count: int, job: Job) -> Parts[list[Answer]]:
        pieces = [list(map(self._file.put, answer)) for answer in self.map(work, job)]
        return _Stored(self._file, [partial(lambda at: [own[at]() for own in pieces], at) for at in range(count)])


class _Spilled(_Stored[pa.Table], TableParts):
    def __init__(self, file: _File, schema: pa.Schema, part_bytes: int) -> None:
        super().__init__(file, [])
        self.schema, self._part_bytes = schema, part_bytes
        self._sizes = np.zeros(1, np.int64)  # of each group
        self._part_rows, self._is_grouped = MAX_CELLS, "_group" in schema.names

    def add(self, batches: list[pa.RecordBatch], is_last: bool) -> list[pa.RecordBatch]:
        """Write full parts, and give the rows that are left."""
        rows = pa.Table.from_batches(batches, self.schema)
        size = max(len(rows) * self._part_bytes // max(footprint(rows), 1), 1)
        self._part_rows = min(self._part_rows, size) if len(rows) else self._part_rows
        while len(rows) >= (1 if is_last else size):
            part, rows = rows[:size], rows[size:]
            self._loaders.append(self._file.put(part))
            sizes = np.bincount(arrow.groups_of(part), minlength=len(self._sizes)) if self._is_grouped else [len(part)]
            self._sizes = sizes + np.pad(self._sizes, (0, len(sizes) - len(self._sizes)))
        self.count = len(self._loaders)
        batches.clear()
        return list(rows.to_batches())

    def release(self) -> None:
        self._file.close()

    def cut(self, key: str, job: Job) -> dict[int, Parts[pa.Table]]:
        """Small groups stay whole, and share a bin with their neighbours. Each part of a large one has its own."""
        counts = -(-self._sizes // self._part_rows)
        firsts = _first_bins(self._sizes, self._part_rows)
        bins = _Bins(self.schema, int((firsts + counts).max()))
        uncut, self._file = self._file, _File(str(self._file.folder))
        with closing(uncut), duckdb.connect(config={"threads": job.threads}) as hasher:
            for rows in self.map(partial(_keyed, key), job):
                own = arrow.groups_of(rows) if self._is_grouped else 0
                hashes = hasher.from_arrow(rows.select([key])).select(f"(hash({key}) >> 33)::INTEGER").to_arrow_table()
                places = firsts[own] + arrow.numbers(hashes[0], np.int32) % counts[own].astype(np.int32)
                bins.deal(rows, places, self._file)
        job.need(bins.weights.max(), "Some values of PER have very many rows, which are mined together. Leave them out")

        def loaders(group: int) -> list[Callable[[], pa.Table]]:
            if counts[group] == 1 and self._is_grouped:
                return [partial(bins.group, firsts[group], group)]
            return [partial(bins.rows, firsts[group] + at) for at in range(counts[group])]

        return {group: _Stored(self._file, loaders(group)) for group in np.flatnonzero(counts).tolist()}


class _Bins:
    """Rows on disk, which come to each bin in pieces."""

    def __init__(self, schema: pa.Schema, count: int) -> None:
        self.weights = np.zeros(count, np.int64)  # the least memory that mining each takes
        self._pieces: list[list[Callable[[], pa.Table]]] = [[] for _ in range(count)]
        self._schema = schema
        self._open: tuple[int, pa.Table, dict[int, Array]] | None = None  # a bin, its rows, and each group's

    def deal(self, rows: pa.Table, places: Array, file: _File) -> None:
        for place, piece in arrow.dealt(rows, places):
            self._pieces[place].append(file.put(piece))
            self.weights[place] += piece.nbytes + CELL_BYTES * len(piece)

    def rows(self, place: int) -> pa.Table:
        pieces = [load() for load in self._pieces[place]]
        return pa.concat_tables(pieces) if pieces else self._schema.empty_table()

    def group(self, place: int, group: int) -> pa.Table:
        """Neighbours are asked for in turn, so their bin is read once."""
        if not self._open or self._open[0] != place:
            rows = _compact(self.rows(place))
            groups = arrow.groups_of(rows)
            least = int(groups.min(initial=group))
            self._open = place, rows, dict(enumerate(arrow.group_rows(groups - least), least))
        _, rows, members = self._open
        return rows.take(arrow.wrap(members[group])) if group in members else rows[:0]


def _first_bins(sizes: Array, bin_rows: int) -> Array:
    """Where each group starts: in the last bin if it fits there, and otherwise in as many new ones as it needs."""
    firsts, total, room = np.zeros(len(sizes), np.int64), 0, 0
    for group, size in enumerate(sizes.tolist()):
        count = -(-size // bin_rows)
        if size > room:
            total, room = total + count, max(bin_rows, size)
        firsts[group], room = total - count, room - size
    return firsts


def _keyed(key: str, rows: pa.Table, job: Job) -> pa.Table:
    """The rows with no key would all come to one bin."""
    return arrow.with_known(_compact(rows), key, job)


def _compact(rows: pa.Table) -> pa.Table:
    """In one chunk, from which Arrow takes rows much faster."""
    columns = map(arrow.without_views, rows.columns)
    wide = [column.cast(pa.large_string()) if column.type in (pa.string(), CODED) else column for column in columns]
    return pa.Table.from_arrays([column.combine_chunks() for column in wide], rows.column_names)
