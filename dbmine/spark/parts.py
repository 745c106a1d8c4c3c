"""A kernel's parts on Spark: each is a partition of a cached RDD."""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from pyspark import RDD

from dbmine.kernels.job import Job
from dbmine.kernels.parts import Answer, Part, Parts, TableParts
from dbmine.spark.cluster import Cluster, dealt, worked
from dbmine.spark.executor import Room, Shape
from dbmine.spark.rows import PIECE_BYTES, Rows, hasher, in_turn, scattered

Assemble = Callable[[Iterator[Any]], Any]  # from a partition's values to its part


class _Partitions(Parts[Part]):
    """The first pass fills the cache."""

    def __init__(self, cluster: Cluster, rdd: RDD, assemble: Assemble) -> None:
        self._cluster, self._rdd, self._assemble, self.count = cluster, rdd, assemble, rdd.getNumPartitions()

    def map(self, work: Callable[[Part, Job], Answer], job: Job) -> Iterator[Answer]:
        return iter(self._cluster.collected(self._answers(work, job)))

    def total(self, work: Callable[[Part, Job], Answer], merge: Callable[[Answer, Answer], Answer], job: Job) -> Answer:
        return self._cluster.reduced(self._answers(work, job), merge)

    def kept(self, work: Callable[[Part, Job], Answer], job: Job) -> Parts[Answer]:
        return _Partitions(self._cluster, worked(self._answers(work, job), _pickled), _only)

    def joined(self, work: Callable[[Part, Job], Answer], job: Job) -> Parts[list[Answer]]:
        return self.shuffled(partial(_alone, work), 1, job)

    def shuffled(self, work: Callable[[Part, Job], list[Answer]], count: int, job: Job) -> Parts[list[Answer]]:
        return _Partitions(self._cluster, dealt(self._answers(work, job), count, _addressed), _unpickled)

    @cached_property
    def _cached(self) -> RDD:
        return self._cluster.cached(self._rdd)

    def _answers(self, work: Callable[[Part, Job], Answer], job: Job) -> RDD:
        job.check()
        return worked(self._cached, partial(_answer, self._cluster.room, job.label_bytes, self._assemble, work))


class Tables(_Partitions[pa.Table], TableParts):
    """The rows of a step, which `rdd` computes from the input. `key` is a column by which they are cut already."""

    def __init__(self, source: Rows, rdd: RDD, shape: Shape, schema: pa.Schema, key: str | None) -> None:
        cluster, self.schema, self._shape, self._key = source.cluster, schema, shape, key
        count = len(source.sizes) if source.is_cut else cluster.parts_for(source.size)
        if not source.is_cut and (count > len(source.sizes) or max(source.sizes) > cluster.part_size):
            rdd = scattered(cluster, rdd, count, in_turn)
        elif count < len(source.sizes):
            rdd = rdd.coalesce(count)
        super().__init__(cluster, rdd, partial(_table, schema))

    def cut(self, key: str, job: Job) -> dict[int, Parts[pa.Table]]:
        if key == self._key or self.count == 1:
            return {0: self}
        places = hasher(self._cluster, self._shape, [key])
        return {0: _Partitions(self._cluster, scattered(self._cluster, self._rdd, self.count, places), self._assemble)}


def _answer(
    room: Room, label_bytes: float, assemble: Assemble, work: Callable[[Any, Job], Any], _: int, values: Iterator[Any]
) -> list[Any]:
    with closing(room.job()) as job:
        job.label_bytes = label_bytes
        return [work(assemble(values), job)]


def _table(schema: pa.Schema, tables: Iterator[pa.Table]) -> pa.Table:
    return pa.concat_tables(list(tables) or [schema.empty_table()])


def _pickled(_: int, answers: Iterator[Any]) -> Iterator[bytes]:
    for whole in map(partial(pickle.dumps, protocol=5), answers):
        yield from (whole[begin : begin + PIECE_BYTES] for begin in range(0, len(whole), PIECE_BYTES))


def _alone(work: Callable[[Part, Job], Answer], part: Part, job: Job) -> list[Answer]:
    return [work(part, job)]


def _addressed(index: int, answers: Iterator[list[Any]]) -> Iterator[tuple[int, bytes]]:
    [shares] = answers
    return ((place, piece) for place, share in enumerate(shares) for piece in _pickled(index, iter([share])))


def _unpickled(pieces: Iterator[bytes]) -> list[Any]:
    whole = b"".join(pieces)
    stream, answers = io.BytesIO(whole), []
    while stream.tell() < len(whole):
        answers.append(pickle.load(stream))
    return answers


def _only(pieces: Iterator[bytes]) -> Any:
    return pickle.loads(b"".join(pieces))
