"""Threads, SQLAlchemy, pandas, JupySQL and dbt, each with the real client."""

import gc
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest
from conftest import ROOT, load_examples

import dbmine

pytestmark = pytest.mark.own_connection

ITEMSETS = "FIND ITEMSETS RELATED TO product PER order_id FROM sales WITH max_length 1, count {}"
COUNTED = "SELECT [product], count(DISTINCT order_id) AS n FROM sales GROUP BY product HAVING n >= {} ORDER BY 1"
WAYS = (
    f"SELECT itemset, count FROM dmql('{ITEMSETS}') ORDER BY 1",
    f"SELECT itemset, count FROM ({ITEMSETS}) ORDER BY 1",
    "SELECT itemset, count FROM frequent_itemsets('sales', item := 'product', per := 'order_id', max_length := 1, count := {}) ORDER BY 1",
)


@pytest.fixture
def path(tmp_path):
    with dbmine.connect(tmp_path / "shop.duckdb") as db:
        load_examples(db)
        db.sql("CREATE MODEL grades AS FIND CLASSIFICATION ACCORDING TO major FROM students WITH max_depth 2")
    return tmp_path / "shop.duckdb"


@pytest.fixture
def engine(path):
    import sqlalchemy

    engine = sqlalchemy.create_engine(f"duckdb:///{path}?plugin=dbmine")
    yield engine
    engine.dispose()


def test_threads_install_on_their_own_cursors_at_once(path):
    def mine(count):
        with connection.cursor() as cursor:
            dbmine.install(cursor)
            rows = cursor.sql(WAYS[count % 2 * 2].format(count)).fetchall()
            return rows == cursor.sql(COUNTED.format(count)).fetchall() != []

    with duckdb.connect(path) as connection, ThreadPoolExecutor(8) as threads:
        assert all(threads.map(mine, range(1, 120, 7)))


def test_functions_outlive_the_connection_that_registered_them(path):
    first, second = duckdb.connect(path), duckdb.connect(path)
    dbmine.install(first)
    dbmine.install(second)
    first.close()
    del first
    gc.collect()
    assert second.sql(WAYS[0].format(9)).fetchall() == second.sql(COUNTED.format(9)).fetchall()


def test_installing_in_transactions(path):
    one, other = duckdb.connect(path), duckdb.connect(path)
    one.begin()
    dbmine.install(one)
    with pytest.raises(dbmine.Error, match="Another connection installed dbmine in a transaction"):
        dbmine.install(other.cursor())
    one.rollback()
    other.execute("BEGIN; SELECT sum(price) FROM sales").fetchall()
    dbmine.install(one)
    with pytest.raises(dbmine.Error, match="began before dbmine was installed"):
        dbmine.install(other)
    other.commit()
    dbmine.install(other)
    for each in (one, other):
        assert each.sql(WAYS[0].format(9)).fetchall() == each.sql(COUNTED.format(9)).fetchall()


@pytest.mark.clients
@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("pool", ["QueuePool", "NullPool"])
def test_eight_threads_while_connections_open_and_close(path, pool, read_only):
    import sqlalchemy

    options = {"pool_size": 2, "max_overflow": 6} if pool == "QueuePool" else {}
    engine = sqlalchemy.create_engine(
        f"duckdb:///{path}", connect_args={"read_only": read_only}, poolclass=getattr(sqlalchemy.pool, pool), **options
    )
    engine.connect().close()  # one that is in the pool already
    dbmine.install(engine)
    dbmine.install(engine)

    def mine(count):
        with engine.connect() as connection:
            rows = connection.exec_driver_sql(WAYS[count % 3].format(count)).all()
            expected = connection.exec_driver_sql(COUNTED.format(count)).all()
            scored = connection.exec_driver_sql("SELECT count(*) FROM dmql('APPLY MODEL grades TO students')").scalar()
            if count % 5 == 0:
                connection.invalidate()
        return rows == expected != [] and scored == 600

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(mine, range(1, 128, 7)))
    engine.dispose()
    assert mine(7)
    engine.dispose()


@pytest.mark.clients
def test_transactions(engine):
    with engine.connect() as connection:
        run = connection.exec_driver_sql
        before = run(COUNTED.format(1)).all()
        run("INSERT INTO sales (order_id, product) VALUES (-1, 'quince')")
        run("CREATE MODEL kinds AS FIND CLUSTERS FROM students WITH k 2")
        for way in WAYS:
            assert sorted(run(way.format(1)).all()) == sorted([*before, (["quince"], 1)])
        run("FROM range(1000000)").fetchone()  # a result that is left unread
        assert len(run("SHOW MODELS").all()) == 2
        run("SET threads = 1")
        run("DELETE FROM students WHERE student_id = 1")
        assert len(run("APPLY MODEL kinds TO students").all()) == 599
        connection.rollback()
        run("CREATE TABLE kept AS FIND SAMPLE FROM students WITH size 7")
        connection.commit()
        assert run("SELECT count(*) FROM kept").scalar() == 7
        for way in WAYS:
            assert run(way.format(1)).all() == before
        assert len(run("SHOW MODELS").all()) == 1


@pytest.mark.clients
def test_pandas_with_parameters_and_errors(engine):
    import pandas as pd
    import sqlalchemy

    expected = pd.read_sql(COUNTED.format(99), engine).n.tolist()
    for way in WAYS:
        assert pd.read_sql(way.format(99), engine)["count"].tolist() == expected
    bare = sqlalchemy.text(ITEMSETS.format(":count ORDER BY itemset"))
    assert pd.read_sql(bare, engine, params={"count": 99})["count"].tolist() == expected
    shares = "FIND ITEMSETS RELATED TO product PER order_id FROM sales WITH support 5%"
    assert 0.05 <= pd.read_sql(shares, engine).support.min() < 0.06
    assert pd.read_sql("SELECT 1 AS find, 'FIND x FROM y' AS model", engine).model.tolist() == ["FIND x FROM y"]
    with engine.connect() as connection, pytest.raises(dbmine.StatementError, match="Did you mean support"):
        connection.exec_driver_sql("FIND ITEMSETS FROM sales WITH suport 0.1")


@pytest.mark.clients
def test_engines_in_memory_that_persist_and_of_other_databases():
    import sqlalchemy

    engine = sqlalchemy.create_engine("duckdb:///:memory:")
    dbmine.install(engine, persist=True)
    with engine.connect() as connection:
        assert len(connection.exec_driver_sql("FIND SAMPLE FROM range(9) WITH size 4").all()) == 4
        assert connection.exec_driver_sql("FROM duckdb_functions() WHERE database_name = 'memory'").all()
        with pytest.raises(dbmine.Error, match="not a Connection"):
            dbmine.install(connection)
    with pytest.raises(dbmine.Error, match="this one is for sqlite"):
        dbmine.install(sqlalchemy.create_engine("sqlite://"))


@pytest.mark.clients
def test_jupysql_needs_only_the_url(path, tmp_path):
    cells = [way.format(99) for way in (COUNTED, *WAYS)] + [ITEMSETS.format("99 ORDER BY itemset")]
    script = f"""
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "sql")
shell.run_line_magic("sql", "duckdb:///shop.duckdb?plugin=dbmine")
results = [shell.run_cell_magic("sql", "", cell).dict() for cell in {cells!r}]
results += [shell.run_cell_magic("sql", "", cell).DataFrame().to_dict("list") for cell in {cells!r}]
print([list(each.get("count") or each["n"]) for each in results])
"""
    home = {"HOME": str(tmp_path), "PLOOMBER_STATS_ENABLED": "false", "PLOOMBER_VERSION_CHECK_DISABLED": "true"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | home, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    expected, *results = json.loads(next(line for line in done.stdout.splitlines() if line.startswith(b"[[")))
    assert expected
    assert results == [expected] * 9


@pytest.mark.clients
def test_dbt_builds_the_example(tmp_path):
    project = shutil.copytree(ROOT / "examples" / "dbt", tmp_path / "dbt")
    shutil.copy(ROOT / "examples" / "sales.csv", tmp_path)
    command = [Path(sys.executable).with_name("dbt"), "build", "--no-version-check"]
    for _ in range(2):  # the second replaces what the first made
        done = subprocess.run(command, cwd=project, env=os.environ | {"DO_NOT_TRACK": "1"}, capture_output=True)
        assert b"PASS=7 " in done.stdout, (done.stdout + done.stderr).decode()
    baskets = "RELATED TO product PER order_id FROM sales"
    with dbmine.connect(project / "shop.duckdb") as db:
        for model, statement in {
            "rules": f"FIND ASSOCIATION RULES {baskets} WITH support 2%, confidence 0.6",
            "store_itemsets": f"FIND ITEMSETS {baskets} FOR EACH store WITH support 5%",
            "closed_sets": f"FIND CLOSED ITEMSETS {baskets} WITH support 5%",
            "support_by_store": "FIND CHARACTERISTICS RELATED TO store FROM store_itemsets ANALYZE max(support)",
        }.items():
            assert sorted(db.sql(f"FROM {model}").fetchall()) == sorted(db.sql(statement).fetchall()) != []
        assert db.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall() == [("store_itemsets",)]


@pytest.mark.clients
def test_a_picture_gives_sqlalchemy_its_rows(engine):
    with engine.connect() as connection:
        rows = connection.exec_driver_sql(ITEMSETS.format(5)).fetchall()
        assert connection.exec_driver_sql(f"{ITEMSETS.format(5)} DISPLAY AS chart").fetchall() == rows != []
