"""Beside MLlib on one local Spark, from Parquet files to a result on the driver."""

import os
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dbmine
from benchmarks.grouping import blobs
from benchmarks.workloads import planted_baskets

BASKET_ROWS, BASKET_COUNT = 3_000_000, 1500
EVENT_ROWS, EVENT_COUNT = 4_000_000, 1000
POINTS, DIMENSIONS, CENTRES = 2_000_000, 10, 20
RUNS, ENOUGH_SECONDS = 3, 25  # after one on a hundredth of the rows, which warms the JVM and the Python workers
FILES = 8


@contextmanager
def spark_on(master, settings=()):
    """It listens only on this machine."""
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    own = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.executorEnv.PYTHONPATH": str(Path(__file__).parent.parent),
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": str(2 * os.cpu_count()),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master(master).config(map=own | dict(settings)).getOrCreate() as spark:
        yield spark


def store(spark, table, folder, view):
    folder.mkdir()
    for file in range(FILES):
        pq.write_table(table[len(table) * file // FILES : len(table) * (file + 1) // FILES], folder / f"{file}.parquet")
    spark.read.parquet(str(folder)).createOrReplaceTempView(view)


def baskets(rows):
    table = pa.concat_tables(planted_baskets(rows))
    return table.set_column(1, "item", table["item"].cast(pa.int32()))


def events(rows):
    table = baskets(rows)
    return table.append_column("time", [np.arange(len(table))])


def points(rows):
    return pa.table({f"x{at}": column for at, column in enumerate(blobs(rows, DIMENSIONS, CENTRES, 3).T)})


def our_itemsets(spark):
    found = _mined(spark, f"FIND FREQUENT ITEMSETS RELATED TO item PER basket FROM given WITH count {BASKET_COUNT}")
    return found.select("itemset", "count").toArrow()


def fpgrowth(spark):
    from pyspark.ml.fpm import FPGrowth

    sets = spark.sql("SELECT collect_set(item) AS items FROM given GROUP BY basket").cache()
    try:
        return FPGrowth(minSupport=min((BASKET_COUNT - 0.5) / sets.count(), 1)).fit(sets).freqItemsets.toArrow()
    finally:
        sets.unpersist()


def our_patterns(spark):
    statement = f"FIND SEQUENTIAL PATTERNS RELATED TO item PER basket OVER time FROM given WITH count {EVENT_COUNT}"
    return _mined(spark, statement).select("pattern", "count").toArrow()


def prefixspan(spark):
    from pyspark.ml.fpm import PrefixSpan

    in_order = "transform(array_sort(collect_list(struct(time, item))), event -> array(event.item))"
    sequences = spark.sql(f"SELECT {in_order} AS sequence FROM given GROUP BY basket").cache()
    try:
        search = PrefixSpan(minSupport=min((EVENT_COUNT - 0.5) / sequences.count(), 1), maxPatternLength=100)
        return search.findFrequentSequentialPatterns(sequences).toArrow()
    finally:
        sequences.unpersist()


def our_centres(spark):
    summary = _mined(spark, f"FIND CLUSTERS FROM given WITH k {CENTRES}, scaling none DISPLAY AS summary")
    return np.array(summary.select(*spark.table("given").columns).collect())


def kmeans(spark):
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler

    given = spark.table("given")
    vectors = VectorAssembler(inputCols=given.columns, outputCol="features").transform(given)
    return np.array(KMeans(k=CENTRES, seed=0).fit(vectors).clusterCenters())


def same_patterns(_table, ours, theirs):
    def spelt(result):
        patterns, counts = (column.to_pylist() for column in result.columns)
        is_set = not pa.types.is_list(result[0].type.value_type)
        return sorted(zip(map(sorted, patterns) if is_set else patterns, counts, strict=True))

    if spelt(ours) != spelt(theirs):
        sys.exit("dbmine and MLlib differ")
    return f"the same {len(ours):,}"


def squared_errors(table, ours, theirs):
    from sklearn.metrics import pairwise_distances_argmin_min

    rows = np.column_stack([column.to_numpy() for column in table.columns])
    own, other = ((pairwise_distances_argmin_min(rows, each)[1] ** 2).sum() for each in (ours, theirs))
    return f"{own / other:.3f} of its squared error"


RACES = {
    "itemsets": (baskets, BASKET_ROWS, our_itemsets, "FPGrowth", fpgrowth, same_patterns),
    "sequences": (events, EVENT_ROWS, our_patterns, "PrefixSpan", prefixspan, same_patterns),
    "k-means": (points, POINTS, our_centres, "KMeans", kmeans, squared_errors),
}


def rows(races=RACES):
    """Each race's name and rows, the seconds and bytes shuffled of dbmine, the peer's name and the same, a verdict."""
    with spark_on("local[*]") as spark, tempfile.TemporaryDirectory() as folder:
        for name in races:
            generate, size, ours, peer, theirs, compare = RACES[name]
            store(spark, generate(size // 100), Path(folder, f"few {name}"), "given")
            ours(spark), theirs(spark)
            store(spark, table := generate(size), Path(folder, name), "given")
            (*own, found), (*other, expected) = (_best(spark, run) for run in (ours, theirs))
            yield name, len(table), *own, peer, *other, compare(table, found, expected)


def _mined(spark, statement):
    with warnings.catch_warnings(action="ignore"), dbmine.connect(spark) as db:
        return db.sql(statement)


def _best(spark, run):
    times, before = [], _shuffled(spark)
    while len(times) < RUNS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        result = run(spark)
        times.append(time.perf_counter() - start)
    return min(times), (_shuffled(spark) - before) / len(times), result


def _shuffled(spark):
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    return context.statusStore().executorList(True).head().totalShuffleWrite()
