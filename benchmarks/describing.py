"""Profiles, characterization and cubes, beside the plain SQL that gives their answers and a pandas profiler."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import dbmine
from benchmarks.timing import best_time

_KINDS = (
    "(hash(i, {0}) % 1000000) / 100",
    "(hash(i, {0}) % 1000)::INTEGER",
    "'kind ' || hash(i, {0}) % 50",
    "DATE '2020-01-01' + (hash(i, {0}) % 2000)::INTEGER",
    "ln(1 + hash(i, {0}))",
)
_PEOPLE = """
    CREATE OR REPLACE TABLE t AS
    SELECT 'city ' || hash(i * 5) % 200 AS city, (hash(i * 5 + 1) % 80)::INTEGER AS age,
           DATE '2020-01-01' + (hash(i * 5 + 2) % 2000)::INTEGER AS joined, 'plan ' || hash(i * 5 + 3) % 4 AS plan
    FROM range(10_000_000) r(i);
    CREATE TABLE places AS SELECT 'city ' || i AS city, 'land ' || i % 6 AS land FROM range(200) r(i);
    DEFINE HIERARCHY place AS [city, land] FROM places
"""
_PROFILER = """
import sys, time, duckdb, ydata_profiling
start = time.perf_counter()
rows = duckdb.read_parquet(sys.argv[1]).df()
ydata_profiling.ProfileReport(rows, minimal=True, progress_bar=False).get_description()
print(time.perf_counter() - start)
"""


def mixed(rows, columns):
    values = (f"{_KINDS[at % len(_KINDS)].format(f'hash({at})')} AS x{at}" for at in range(columns))
    return f"CREATE OR REPLACE TABLE t AS SELECT {', '.join(values)} FROM range({rows}) r(i)"


def rows(profiler):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    warnings.simplefilter("ignore", dbmine.Notice)
    db = dbmine.connect()

    def race(statement, query, compared=None):
        stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), 3)
        inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), 2)
        seconds, theirs = best_time(lambda: db.connection.sql(query).to_arrow_table(), 3)
        if compared and sorted(ours[compared].to_pylist()) != sorted(theirs[compared].to_pylist()):
            sys.exit(f"{statement} differs from {query}")
        return stepwise, inline, seconds

    for name, shape in {"10M x 20": (10**7, 20), "20k x 500": (20_000, 500), "1M x 20": (10**6, 20)}.items():
        db.sql(mixed(*shape))
        *ours, seconds = race("FIND PROFILE FROM t", "SUMMARIZE t")
        yield f"profile, {name}", *ours, "SUMMARIZE", seconds
    if profiler:
        yield f"profile, {name}", *ours, "ydata-profiling, minimal", _profiler_seconds(db, profiler)

    db.sql(_PEOPLE)
    query = "SELECT land, age // 10, year(joined), plan, count(*) AS count FROM t JOIN places USING (city) GROUP BY ALL"
    *ours, seconds = race("FIND CHARACTERISTICS FROM t USE HIERARCHY place", query, "count")
    yield "characteristics, 10M x 4", *ours, "its GROUP BY", seconds

    names = ", ".join(f"x{at}" for at in range(10))
    values = ", ".join(f"(hash(i * 10 + {at}) % 50)::INTEGER AS x{at}" for at in range(10))
    db.sql(f"CREATE OR REPLACE TABLE t AS SELECT {values} FROM range(50_000) r(i)")
    query = f"SELECT {names}, count(*) AS count FROM t GROUP BY CUBE ({names}) HAVING count(*) >= 10"
    *ours, seconds = race("FIND ICEBERG CUBE FROM t WITH count 10", query, "count")
    yield "iceberg cube, 50k x 10", *ours, "GROUP BY CUBE", seconds


def _profiler_seconds(db, python):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "t.parquet"))
        db.sql("FROM t").to_parquet(path)
        printed = subprocess.run([python, "-c", _PROFILER, path], capture_output=True, check=True, text=True).stdout
    return float(printed.split()[-1])
