"""The command on Spark."""

import os
import sys
from typing import Any

from dbmine.cli.output import Writer
from dbmine.display.pictures import Picture
from dbmine.errors import Error
from dbmine.extras import imported
from dbmine.session import Session

_QUIET = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
_ON_THIS_MACHINE = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def started(master: str) -> Any:
    """Other settings come from Spark's own spark-defaults.conf."""
    builder = imported("pyspark.sql", "spark").SparkSession.builder.master(master).appName("dbmine").config(map=_QUIET)
    imported("pyspark.logger", "spark").PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.config(map=_ON_THIS_MACHINE)
    with imported("dbmine.spark.cluster", "spark").translating_errors():
        try:
            return builder.getOrCreate()
        except RuntimeError as failure:
            raise Error(f"Spark did not start. It needs Java 17 or later. {failure}") from failure


def fetching(session: Session, write: Writer) -> Writer:
    """A result that is to be written comes to this machine."""
    from dbmine.spark.cluster import translating_errors

    def fetch_and_write(result: Any) -> None:
        with translating_errors():
            rows = result if isinstance(result, Picture) else session.connection.from_arrow(result.toArrow())
        write(rows)

    return fetch_and_write
