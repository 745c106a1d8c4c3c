"""Statements on Parquet files that are larger than memory_limit, against the same with no limit."""

import multiprocessing
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import duckdb

import dbmine

LIMIT, NO_LIMIT = "2GB", "1TB"
# Ten rows to a basket: six items from a long tail of 20,000, and four from one of 500 themes.
SALES = """
    SELECT basket, (CASE WHEN place < 6 THEN 20000 ** (hash(basket, place) % 1000000 / 1e6)
                         ELSE 20000 + 8 * floor(500 ** (hash(basket) % 1000000 / 1e6)) + hash(place, basket) % 8
                    END)::INTEGER AS item, place
    FROM (SELECT {basket} AS basket, {place} AS place FROM range({rows}) r(i))
"""
CUSTOMERS = """
    SELECT *, x0 + x1 * x2 / 10 + hash(x3) % 1000 / 500 > 6 AS buys
    FROM (SELECT {columns} FROM range({rows}) r(i))
"""
BASKETS = "RELATED TO item PER basket FROM '{file}'"


def _sales(rows, is_sorted):
    basket, place = ("i // 10", "i % 10") if is_sorted else (f"i * 7919 % {rows // 10}", f"i // {rows // 10}")
    return SALES.format(basket=basket, place=place, rows=rows)


def _customers(rows):
    spread = "(hash(i, {0}) % 1000 + hash({0}, i, 1) % 1000) / 500"
    columns = ", ".join(f"hash(hash(i) % 8, {at}) % 7 + {spread.format(at)} AS x{at}" for at in range(8))
    return CUSTOMERS.format(columns=columns, rows=rows)


def races(scale):
    """Each input, with its statements. These give a few numbers that stand for their result."""
    sales, customers = int(200_000_000 * scale), int(50_000_000 * scale)
    rules = f"FIND ASSOCIATION RULES {BASKETS} WITH support 0.05%, confidence 0.3"
    patterns = f"FIND SEQUENTIAL PATTERNS {BASKETS.replace('FROM', 'OVER place FROM')} WITH support 0.5%"
    yield _sales(sales, True), {f"rules, {sales:,} rows by basket": rules}
    yield _sales(sales, False), {f"rules, {sales:,} rows in no order": rules}
    yield _sales(customers, True), {f"sequential patterns, {customers:,} rows": patterns}
    clusters = "FIND CLUSTERS RELATED TO * EXCLUDE (buys) FROM '{file}' USING kmeans WITH k 8"
    tree = "FIND CLASSIFICATION ACCORDING TO buys FROM '{file}' USING tree WITH max_depth 10"
    summary = f"SELECT cluster, size FROM ({clusters} DISPLAY AS summary)"
    yield _customers(customers), {f"k-means, {customers:,} x 8": summary, f"tree, {customers:,} x 8": tree}
    copy = f"COPY ({clusters}) TO '{{file}}.parquet'; SELECT cluster, count(*) FROM '{{file}}.parquet' GROUP BY ALL"
    yield _customers(customers * 2 // 5), {f"k-means, with {customers * 2 // 5:,} rows to Parquet": copy}


def rows(scale=1.0, limit=LIMIT):
    """For each statement: its name, its result's rows, whether both runs agree, and each one's seconds and peak MiB."""
    for source, statements in races(scale):
        with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
            connection.execute(f"COPY ({source}) TO '{folder}/rows.parquet'").complete()
            for name, statement in statements.items():
                (ours, *bounded), (theirs, *free) = (_apart(statement, folder, each) for each in (limit, NO_LIMIT))
                yield name, len(ours), sorted(ours) == sorted(theirs), *bounded, *free


def _apart(statement, folder, limit):
    """In a process of its own, for its peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, statement.format(file=f"{folder}/rows.parquet"), folder, limit).result()


def _run(statement, folder, limit):
    warnings.simplefilter("ignore")
    with dbmine.connect(config={"memory_limit": limit, "temp_directory": f"{folder}/spill"}) as db:
        db.sql("SET enable_progress_bar = false")
        start = time.perf_counter()
        result = db.sql(statement).fetchall()
        return result, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
