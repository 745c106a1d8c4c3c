"""Rows on the executors, as Arrow tables in an RDD. Spark moves and caches whole tables, and never sees their rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

from dbmine.kernels import arrow
from dbmine.kernels.job import Array
from dbmine.runners.spilling import footprint
from dbmine.spark.cluster import Cluster, dealt, worked
from dbmine.spark.executor import PART, Chain, Shape

PIECE_BYTES = 8 * 2**20  # of a value in an RDD, which the JVM holds in one array

Places = Callable[[pa.Table], Array]  # a whole number for each row


@dataclass(frozen=True)
class Rows:
    cluster: Cluster
    rdd: RDD
    shape: Shape
    count: int
    sizes: Sequence[int]  # the memory that mining each partition takes
    starts: Sequence[int]  # the numbers of a partition's rows follow its start, and are no other partition's
    is_cut: bool = False  # by a key, and so a partition must stay whole

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def through(self, chain: Chain) -> RDD:
        """The chain's rows, which each pass computes anew."""
        limit = math.inf if self.is_cut else self.cluster.part_size
        return worked(self.rdd, partial(_through, chain, self.starts, limit))

    def cut(self, key: Sequence[str], count: int) -> "Rows":
        """In partitions that share no value of the key, which is SQL over the rows."""
        rdd = scattered(self.cluster, self.rdd, count, hasher(self.cluster, self.shape, key))
        starts = [at * self.count for at in range(count)]
        return Rows(self.cluster, rdd, self.shape, self.count, [self.size // count] * count, starts, is_cut=True)


def read(cluster: Cluster, frame: DataFrame, chain: Chain, shape: Shape) -> Rows:
    """The one scan of the input. `chain` leads from the frame's rows to rows of that shape."""
    is_large = cluster.spark.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true"
    schema = to_arrow_schema(frame.schema, timezone="UTC", prefers_large_types=is_large)
    # What toArrow() would collect. The public way, mapInArrow and then .rdd, takes three times as long.
    batches = RDD(frame._jdf.toArrowBatchRdd().toJavaRDD(), cluster.spark.sparkContext, NoOpSerializer())
    rdd = cluster.cached(worked(batches, partial(_read, schema, chain)))
    measures = cluster.collected(worked(rdd, _measured))
    *starts, count = accumulate((rows for rows, _ in measures), initial=0)
    return Rows(cluster, rdd, shape, count, [size for _, size in measures], starts)


def hasher(cluster: Cluster, shape: Shape, key: Sequence[str]) -> Places:
    """By DuckDB's hash, so that values which it holds equal stay together."""
    return partial(_hashes, Chain(cluster.room, shape, f"SELECT (hash({', '.join(key)}) >> 33)::INTEGER FROM {PART}"))


def in_turn(rows: pa.Table) -> Array:
    return np.arange(len(rows))


def scattered(cluster: Cluster, rdd: RDD, count: int, places: Places) -> RDD:
    """Each row goes to the partition that its place leaves as a remainder."""
    if count == 1 and rdd.getNumPartitions() == 1:
        return rdd
    return dealt(rdd, count, partial(_scattered, count, places, min(cluster.part_size, 32 * PIECE_BYTES)))


def pieces(rows: pa.Table) -> Iterator[pa.Table]:
    """A slice would be pickled with all that it is a slice of, so each is a copy."""
    length = max(len(rows) * PIECE_BYTES // max(rows.nbytes, 1), 1)
    if len(rows) <= length:
        yield rows
        return
    for begin in range(0, len(rows), length):
        yield pa.Table.from_batches([pa.concat_batches(rows[begin : begin + length].to_batches())])


def _runs(
    tables: Iterable[pa.Table], limit: float, measure: Callable[[pa.Table], int] = footprint
) -> Iterator[pa.Table]:
    """Neighbours joined, until they reach the limit."""
    run, size = [], 0
    for table in tables:
        run.append(table)
        if (size := size + measure(table)) >= limit:
            yield pa.concat_tables(run)
            run, size = [], 0
    if run:
        yield pa.concat_tables(run)


def _read(schema: pa.Schema, chain: Chain, _: int, messages: Iterator[bytes]) -> Iterator[pa.Table]:
    tables = (pa.Table.from_batches([pa.ipc.read_record_batch(message, schema)]) for message in messages)
    for run in _runs(tables, PIECE_BYTES // 2, pa.Table.get_total_buffer_size):
        yield from pieces(chain.on(run))


def _measured(_: int, tables: Iterator[pa.Table]) -> list[tuple[int, int]]:
    measures = [(len(table), footprint(table)) for table in tables]
    return [(sum(rows for rows, _ in measures), sum(size for _, size in measures))]


def _through(
    chain: Chain, starts: Sequence[int], limit: float, index: int, tables: Iterator[pa.Table]
) -> Iterator[pa.Table]:
    start = starts[index]
    for run in _runs(tables, limit):
        yield from pieces(chain.on(run, start))
        start += len(run)


def _hashes(chain: Chain, rows: pa.Table) -> Array:
    return arrow.numbers(chain.on(rows)[0], np.int32)


def _scattered(
    count: int, places: Places, limit: int, _: int, tables: Iterator[pa.Table]
) -> Iterator[tuple[int, pa.Table]]:
    for run in _runs(tables, limit):
        for place, rows in arrow.dealt(run, places(run) % count) if count > 1 else [(0, run)]:
            yield from ((place, piece) for piece in pieces(rows))
