"""One statement's use of Spark: its settings, its jobs and what it caches.

An error of ours travels among an RDD's values, so that it reaches the user as itself, and Spark does not try again.
"""

import gc
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from operator import itemgetter
from typing import Any, TypeVar

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from dbmine.errors import Error, LimitError, SqlError
from dbmine.quoting import literal
from dbmine.runners.client import Client
from dbmine.spark.executor import Room

Answer = TypeVar("Answer")
Work = Callable[[int, Iterator[Any]], Iterable[Any]]  # from a partition's number and its values to new values

TASK_MEMORY = "spark.dbmine.taskMemory"
_SPARKS_OWN = re.compile(r"(pyspark|py4j-[^/]*)\.zip|spark-core[^/]*\.jar")
_SMALLEST_PART = 16 * 2**20  # each part is mined at its share of the threshold, so small ones give many candidates


class Cluster:
    def __init__(self, spark: SparkSession, client: Client) -> None:
        self.spark, self.slots = spark, spark.sparkContext.defaultParallelism
        [memory] = client.look_up(f"SELECT parse_formatted_bytes({literal(spark.conf.get(TASK_MEMORY, '2GiB'))})")
        threads = int(spark.sparkContext.getConf().get("spark.task.cpus", "1"))
        self.room = Room(threads, memory, spark.conf.get("spark.sql.session.timeZone"))
        self.part_size = memory // 2  # which leaves the rest for what is found
        self._cached: list[RDD] = []
        self._tag = f"dbmine-{uuid.uuid4().hex}"

    def parts_for(self, size: int) -> int:
        """As few as keep the cluster busy and fit in memory."""
        return int(max(1, -(-size // self.part_size), min(self.slots, size // _SMALLEST_PART)))

    def cached(self, rdd: RDD) -> RDD:
        """Until the statement ends."""
        self._cached.append(rdd.persist(StorageLevel.MEMORY_AND_DISK))
        return rdd

    def collected(self, rdd: RDD) -> list[Any]:
        return list(_sound(self._action(rdd.collect)))

    def reduced(self, rdd: RDD, merge: Callable[[Answer, Answer], Answer]) -> Answer:
        answer: Answer = next(_sound([self._action(partial(rdd.treeReduce, partial(_merged, merge)))]))
        return answer

    def close(self) -> None:
        self.spark.sparkContext.cancelJobsWithTag(self._tag)  # as after Ctrl-C
        for rdd in self._cached:
            rdd.unpersist()

    def _action(self, action: Callable[[], Any]) -> Any:
        context = self.spark.sparkContext
        context.addJobTag(self._tag)
        try:
            return action()
        finally:
            context.removeJobTag(self._tag)


def worked(rdd: RDD, work: Work) -> RDD:
    return rdd.mapPartitionsWithIndex(partial(_task, work))


def dealt(rdd: RDD, count: int, deal: Work) -> RDD:
    """`deal` gives pairs of a partition and a value. Values arrive in one order, even if a lost one is dealt again."""
    pairs = worked(rdd, deal).mapPartitionsWithIndex(_addressed)
    return pairs.partitionBy(count, int).mapPartitions(_in_order)


def _attempt(work: Work, index: int, values: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from work(index, _sound(values))
    except Error as failure:
        yield failure


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except LimitError as failure:
        if "memory_limit" in failure.message and TASK_MEMORY not in failure.message:
            failure.message += f" On Spark, that is {TASK_MEMORY} for a task, and connect's config for the driver."
        raise
    except (PySparkException, Py4JError) as failure:
        message = str(failure.java_exception.getMessage() if isinstance(failure, Py4JJavaError) else failure)
        brief = re.split(r"\n\s*(?:at [\w.$]+\(|JVM stacktrace:)|;\n", message)[0].strip()
        raise SqlError(f"Spark: {brief}") from failure


def _task(work: Work, index: int, values: Iterable[Any]) -> Iterator[Any]:
    _settle(len(sys.modules))
    yield from _attempt(work, index, values)


@cache
def _settle(_modules: int) -> None:
    """Around each task, Spark collects all garbage, and Python rereads Spark's archives: a sixth of a second."""
    gc.collect()
    gc.freeze()
    for path in [path for path in sys.path_importer_cache if _SPARKS_OWN.search(path)]:
        del sys.path_importer_cache[path]


def _sound(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Error):
            raise value
        yield value


def _merged(merge: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    return next(_attempt(lambda _, both: [merge(*both)], 0, [one, other]))


def _addressed(index: int, pairs: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    for at, pair in enumerate(pairs):
        place, value = (0, pair) if isinstance(pair, Error) else pair
        yield place, ((index, at), value)


def _in_order(pairs: Iterable[tuple[int, Any]]) -> list[Any]:
    return [value for _, value in sorted(map(itemgetter(1), pairs), key=itemgetter(0))]
