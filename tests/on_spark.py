"""One local Spark for all the tests that need it."""

import os
import shutil
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from unittest.mock import patch

from conftest import ROOT, needed


@cache
def local_spark():
    needed(shutil.which("java") and find_spec("pyspark"), "Java, and the extra spark")
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.dbmine.taskMemory": "8GiB",  # so that max_results is the limit that a test meets first
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # for many small jobs
        "spark.executorEnv.PYTHONPATH": str(ROOT),
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": tempfile.mkdtemp(),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def hand_over(relation, view, spark=None):
    """As a view of two partitions, which keep the rows' order."""
    from dbmine.spark.frames import small_frame

    small_frame(spark or local_spark(), relation.to_arrow_table()).createOrReplaceTempView(view)


def in_parts_on_spark(count):
    from dbmine.spark.cluster import Cluster

    return patch.object(Cluster, "parts_for", lambda *_: count)
