"""Many threads at once, and many statements in a row. test_catalog.py kills a process during CREATE MODEL."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from test_limits import kernels_end

import dbmine
from dbmine.running import Running

pytestmark = pytest.mark.own_connection

TABLE = "CREATE TABLE t AS SELECT i // 4 AS k, i * i % 11 AS item, i % 37 * 0.5::DOUBLE AS x, i FROM range(240) r(i)"
MINED = [
    "FIND ASSOCIATION RULES RELATED TO item PER k FROM t WHERE i > {} WITH count 3",
    "FIND SEQUENTIAL PATTERNS RELATED TO item PER k OVER i FROM t WHERE i > {} WITH count 3",
    "FIND CLASSIFICATION ACCORDING TO item > 3 RELATED TO x, k FROM t WHERE i > {}",
    "FIND CLUSTERS RELATED TO x, item FROM t WHERE i > {} WITH k 3",
]
MODEL = "FIND REGRESSION ACCORDING TO {} * x RELATED TO x FROM t USING linear"


def in_eight_threads(db, work):
    def on_its_own_cursor(number):
        with db.connection.cursor() as cursor:
            return work(dbmine.connect(cursor), number)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(on_its_own_cursor, range(8)))


def test_eight_threads_get_what_each_gets_alone(db):
    def mine(session, number):
        return [sorted(session.sql(each.format(20 * number)).fetchall(), key=str) for each in MINED]

    db.sql(TABLE)
    alone = [mine(db, number) for number in range(8)]
    assert len({str(each) for each in alone}) == 8
    assert in_eight_threads(db, mine) == alone


@pytest.fixture
def store_at_once(db, monkeypatch):
    """No thread stores its model until all have learnt theirs."""
    barrier, train = threading.Barrier(8, timeout=60), Running.train
    monkeypatch.setattr(Running, "train", lambda *given: (train(*given), barrier.wait())[0])
    db.sql(TABLE)


@pytest.mark.usefixtures("store_at_once")
def test_eight_threads_store_the_first_models(db):
    in_eight_threads(db, lambda own, number: own.sql(f"CREATE MODEL m{number} AS {MODEL.format(number + 1)}"))
    predicted = [
        db.sql(f"SELECT prediction FROM (APPLY MODEL m{n} TO (SELECT 2 x))").fetchall()[0][0] for n in range(8)
    ]
    assert predicted == pytest.approx(range(2, 18, 2))


@pytest.mark.usefixtures("store_at_once")
def test_one_of_eight_threads_gets_a_name(db):
    def create(own, number):
        try:
            return own.sql(f"CREATE MODEL m AS {MODEL.format(number + 1)}")
        except dbmine.StatementError as error:
            return error.message

    outcomes = in_eight_threads(db, create)
    assert outcomes.count("There is a model m already. Write CREATE OR REPLACE MODEL.") == 7
    assert db.sql("SELECT statement FROM dbmine.models").fetchall() == [(MODEL.format(outcomes.index(None) + 1),)]


def test_an_open_transaction_in_the_way_is_named(db):
    db.sql(f"{TABLE}; BEGIN; CREATE MODEL a AS {MODEL.format(1)}")
    with db.connection.cursor() as cursor:
        other = dbmine.connect(cursor)
        with pytest.raises(dbmine.SqlError, match="Another transaction changes the same models"):
            other.sql(f"CREATE MODEL b AS {MODEL.format(2)}")
        db.sql("COMMIT")
        other.sql(f"CREATE MODEL b AS {MODEL.format(2)}")
    assert len(db.sql("SHOW MODELS")) == 2


def holdings(db):
    assert kernels_end()
    gc.collect()
    catalog = "SELECT table_name FROM information_schema.tables UNION ALL SELECT name FROM duckdb_variables()"
    return {
        "threads": threading.active_count(),
        "files": len(list(Path("/proc/self/fd").glob("*"))),
        "catalog": sorted(db.sql(catalog).fetchall()),
        "DuckDB's bytes": db.sql("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall(),
        "Arrow's bytes": pa.total_allocated_bytes(),
    }, sys.getallocatedblocks()


def test_a_thousand_statements_leave_nothing(db):
    found = "FIND ITEMSETS RELATED TO item PER k FROM t WHERE i > {} WITH count 3"
    refused = f"{found}, max_results 1"
    quick = ["FIND ITEMSETS RELATED TO nope{} FROM t", "FIND NOTHING{} FROM t", "SELECT count(*) FROM t WHERE i > {}"]
    slow = [*MINED, refused, f"FROM dmql('{found}')", f"FROM dmql('{refused}')", f"{found} AS kept"]

    def run(rounds):
        for number in rounds:
            for statement in [slow[number % len(slow)], *quick * 8]:
                with suppress(dbmine.Error, duckdb.InvalidInputException):
                    db.sql(statement.format(number)).fetchall()

    db.sql(TABLE)
    run(range(8))
    before, blocks = holdings(db)
    run(range(8, 48))
    after, more_blocks = holdings(db)
    assert after == before
    assert more_blocks - blocks < 2000  # Python's caches are still filling. One plan is hundreds of objects
