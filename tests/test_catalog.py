"""Stored models: their life, and what must never happen to them."""

import _thread
import gzip
import signal
import subprocess
import sys

import duckdb
import pytest
from conftest import ROOT, stock

import dbmine
from dbmine.catalog import writing
from dbmine.models.rows import FORMS

pytestmark = pytest.mark.own_connection

TABLE = "CREATE TABLE t AS SELECT i % 10 AS x, 'c' || i % 3 AS c, i % 10 >= 7 AS y FROM range(120) r(i)"
FIND = "FIND CLASSIFICATION ACCORDING TO y FROM t"
OTHER = "CREATE OR REPLACE MODEL m AS FIND REGRESSION ACCORDING TO x FROM t USING linear"


@pytest.fixture
def path(tmp_path):
    with dbmine.connect(tmp_path / "models.duckdb") as db:
        db.sql(f"{TABLE}; CREATE MODEL m AS {FIND}")
    return tmp_path / "models.duckdb"


def everything(db):
    tables = db.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'dbmine' ORDER BY 1").fetchall()
    rows = {table: db.sql(f"SELECT r::VARCHAR FROM dbmine.{table} r ORDER BY 1").fetchall() for (table,) in tables}
    return rows, db.sql("FROM apply_m('t')").fetchall()


def test_create_refresh_and_drop(db):
    db.sql(f"{TABLE}; CREATE MODEL m AS {FIND} WITH min_leaf $least", {"least": 3})
    with pytest.raises(dbmine.StatementError, match="CREATE OR REPLACE MODEL"):
        db.sql(f"CREATE MODEL M AS {FIND}")
    db.sql("UPDATE t SET y = x >= 2; CREATE MODEL IF NOT EXISTS m AS FIND REGRESSION ACCORDING TO x FROM t")
    assert db.sql("DESCRIBE MODEL m").fetchall()[0][0] == "x < 7"
    db.sql("CREATE VIEW scored AS APPLY MODEL m TO t; REFRESH MODEL m")
    assert db.sql("SELECT statement FROM (SHOW MODELS)").fetchall() == [(f"{FIND} WITH min_leaf 3",)]
    for source in ("scored", "apply_m('t')"):
        assert db.sql(f"SELECT bool_and(prediction = y) FROM {source}").fetchall() == [(True,)]
    db.sql("DROP MODEL m; DROP MODEL IF EXISTS m")
    assert db.sql("SELECT sum(estimated_size) FROM duckdb_tables() WHERE table_name LIKE 'result%'").fetchall() == [
        (None,)
    ]
    assert db.sql("SELECT model FROM dbmine.model_parameters UNION SELECT name FROM dbmine.models").fetchall() == []
    for statement in ("FROM apply_m('t')", "DROP MODEL m", "REFRESH MODEL m"):
        with pytest.raises(dbmine.Error, match=r"apply_m|has no model m"):
            db.sql(statement)


def test_a_failure_or_ctrl_c_leaves_the_old_model(path, monkeypatch):
    with dbmine.connect(path) as db:
        before, storing = everything(db), writing.storing
        with pytest.raises(dbmine.DataError):
            db.sql(f"CREATE OR REPLACE MODEL m AS {FIND} WHERE false")
        monkeypatch.setattr(
            writing, "storing", lambda *given: [*storing(*given), "CREATE TABLE z AS SELECT error('full')"]
        )
        with pytest.raises(dbmine.SqlError, match="full"):
            db.sql(OTHER)
        assert everything(db) == before
        db.connection.create_function("ctrl_c", lambda: _thread.interrupt_main() or 1, [], "INTEGER", side_effects=True)
        slow = [
            "CREATE TABLE z AS SELECT ctrl_c()",
            "CREATE TABLE zz AS FROM range(1e15::BIGINT) WHERE hash(range) = 1",
        ]
        monkeypatch.setattr(writing, "storing", lambda *given: [*storing(*given), *slow])
        with pytest.raises(KeyboardInterrupt):
            db.sql(OTHER)
        assert everything(db) == before


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL")
def test_a_process_that_is_killed_leaves_the_old_model(path):
    script = f"""if True:
        import os, dbmine
        from dbmine.catalog import writing
        db, storing = dbmine.connect({str(path)!r}), writing.storing
        db.connection.create_function("die", lambda: os.kill(os.getpid(), 9), [], "INTEGER", side_effects=True)
        writing.storing = lambda *given: [*storing(*given), "CREATE TABLE z AS SELECT die()"]
        db.sql({OTHER!r})
    """
    with dbmine.connect(path) as db:
        before = everything(db)
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -signal.SIGKILL
    with dbmine.connect(path) as db:
        assert everything(db) == before


def test_a_model_is_part_of_an_open_transaction(path):
    with dbmine.connect(path) as db:
        before = everything(db)
        assert db.sql(f"BEGIN; {OTHER}; APPLY MODEL m TO t").types[-1] == "DOUBLE"
        db.sql("ROLLBACK")
        assert everything(db) == before


@pytest.mark.parametrize(
    "statement", ["APPLY MODEL m TO t", "DESCRIBE MODEL m", "REFRESH MODEL m", "DROP MODEL m", OTHER]
)
def test_a_newer_format_is_refused(path, statement):
    with dbmine.connect(path) as db:
        db.sql("UPDATE dbmine.models SET format = 99")
        with pytest.raises(dbmine.DataError, match=r"format 99.*Upgrade dbmine"):
            db.sql(statement)


def test_format_1_opens(runner, tmp_path):
    """It has models of each form, transforms, hierarchies, the rows `t`, and as `gave_…` what each model made of them."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((ROOT / "tests/formats/1.duckdb.gz").read_bytes()))
    runner.setup(f"ATTACH '{path}' AS old; USE old")
    assert {form for (form,) in runner.rows("SELECT form FROM dbmine.model_parts")} == set(FORMS)
    for name, *_ in runner.rows("SHOW MODELS"):
        columns = ", ".join(runner.db.sql(f"FROM gave_{name}").columns)
        gave = [pytest.approx(row, nan_ok=True) for row in runner.rows(f"SELECT {columns} FROM gave_{name}")]
        assert runner.rows(f"SELECT {columns} FROM (APPLY MODEL {name} TO t)") == gave
        assert runner.db.sql(f"SELECT {columns} FROM apply_{name}('t')").fetchall() == gave
        assert runner.rows(f"DESCRIBE MODEL {name}")
    for hierarchy, column, value in (("sizes", "basket", "if(basket < 4, 'low', 'high')"), ("parity", "n", "basket")):
        found = runner.rows(f"FIND ITEMSETS RELATED TO {column} FROM t USE HIERARCHY {hierarchy} WITH level 1, count 1")
        expected = runner.rows(f"SELECT count({column}) FROM t WHERE {column} IS NOT NULL GROUP BY {value}")
        assert sorted(row[2] for row in found) == sorted(count for (count,) in expected)


def test_format_1_of_sequences_series_and_recommenders_opens(db, tmp_path):
    """`gave_…` and `listed_…` have what each model made of the rows `t`, without TOP and with it."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((ROOT / "tests/formats/1-events.duckdb.gz").read_bytes()))
    db.sql(f"ATTACH '{path}' AS old; USE old")
    for name in ("onward", "shapes", "taste", "bought"):
        for table, top in [("gave", ""), *[("listed", "TOP 2")] * (name != "shapes")]:
            gave = db.sql(f"FROM {table}_{name}")
            gives = db.sql(f"SELECT {', '.join(gave.columns)} FROM (APPLY MODEL {name} TO t {top}) ORDER BY ALL")
            assert gives.fetchall() == list(map(pytest.approx, gave.fetchall())) != []


def test_read_only_and_attached_files(path):
    with dbmine.connect() as db:
        db.sql(f"ATTACH '{path}' AS shop (READ_ONLY); CREATE TABLE new AS SELECT 8 AS x, 'c1' AS c")
        for source in ("(APPLY MODEL shop.m TO new)", "dmql('APPLY MODEL shop.m TO new')"):
            assert db.sql(f"FROM {source}").fetchall() == [(8, "c1", True, 1)]
        with pytest.raises(dbmine.StatementError, match="shop is read-only"):
            db.sql("REFRESH MODEL shop.m")


def test_a_file_is_free_once_its_connection_is_closed(path):
    connection = duckdb.connect(path)
    dbmine.install(connection)
    assert len(connection.sql("FROM dmql('SHOW MODELS')").fetchall()) == 1
    connection.close()
    assert stock(path, "SELECT count(*) AS n FROM apply_m('t')") == [{"n": 120}]


def test_a_users_macro_is_never_replaced(db):
    db.sql(f"{TABLE}; CREATE MACRO apply_m(t) AS TABLE SELECT 1")
    with pytest.raises(dbmine.StatementError, match="not a model's"):
        db.sql(f"CREATE OR REPLACE MODEL m AS {FIND}")


def test_names_stay_names(db):
    name, column = '"it\'s ""a""; DROP TABLE t"', '"user"'
    db.sql(f"{TABLE}; ALTER TABLE t RENAME x TO {column}; CREATE MODEL {name} AS {FIND}")
    assert db.sql(f"SELECT bool_and(prediction = y) FROM (APPLY MODEL {name} TO t)").fetchall() == [(True,)]
    with pytest.raises(dbmine.SqlError, match="user"):
        db.sql(f"WITH lacking AS (SELECT c FROM t) FROM \"apply_{name[1:]}('lacking')")


def test_expressions_are_computed_for_new_rows(db):
    db.sql(f"{TABLE}; CREATE TABLE new AS SELECT 8 AS x, 'c1' AS c, 800 AS spent")
    for clauses in (
        "RELATED TO -a.x * 2 AS z, a.c FROM t a, range(2) b ACCORDING TO a.y",
        "RELATED TO list_sum([x * k FOR k IN [1, 2]]) FROM t ACCORDING TO y",
        "RELATED TO max(x * 100) AS spent ACCORDING TO y FROM t GROUP BY rowid, y",
    ):
        db.sql(f"CREATE OR REPLACE MODEL m AS FIND CLASSIFICATION {clauses}")
        assert db.sql("SELECT prediction FROM apply_m('new')").fetchall() == [(True,)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"{FIND} RELATED TO * REPLACE (-x AS x)", "one by one"),
        (f"{FIND} RELATED TO lag(x) OVER ()", "window"),
        (f"{FIND} RELATED TO (SELECT max(x) FROM t)", "subquery"),
        (f"{FIND} RELATED TO #1", "column's number"),
        (f"{FIND} RELATED TO x * coalesce(getvariable('v'), 1)", "variable"),
        (f"{FIND} RELATED TO x * 2 AS d, d + 1", "alias d"),
        (f"{FIND} POSITIONAL JOIN (SELECT -x AS x FROM t) u RELATED TO u.x", "two columns of that name"),
        (f"{FIND} TOP 1", "would not change"),
        ("FIND ITEMSETS FROM t", "cannot be a model"),
        ("FIND ASSOCIATION RULES FROM t", "USING associative"),
    ],
)
def test_what_could_not_be_scored_rightly_is_refused(db, statement, message):
    with pytest.raises(dbmine.StatementError, match=message):
        db.sql(f"{TABLE}; CREATE MODEL m AS {statement}")


@pytest.mark.parametrize("method", ["forest WITH trees 2", "knn"])
def test_many_rows_keep_their_order(db, tmp_path, method):
    db.sql(f"{TABLE}; CREATE MODEL m AS {FIND} USING {method}")
    db.sql("CREATE TABLE new AS SELECT i, i % 10 AS x, 'c' || i % 3 AS c FROM range(300000) r(i)")
    db.sql(f"COPY new TO '{tmp_path / 'new.parquet'}' (ROW_GROUP_SIZE 10000)")
    in_arrow = db.sql("FROM new").to_arrow_table()  # noqa: F841
    for source in ("apply_m('new')", f"(APPLY MODEL m TO '{tmp_path / 'new.parquet'}')", "(APPLY MODEL m TO in_arrow)"):
        rows = db.sql(f"SELECT i, prediction FROM {source}").fetchnumpy()
        assert rows["i"].tolist() == list(range(300_000))


def test_the_credit_example_scores_in_the_stock_command(tmp_path):
    script = ROOT / "examples/credit.dmql"
    subprocess.run(
        [sys.executable, "-m", "dbmine", tmp_path / "c.duckdb", "-f", script], cwd=ROOT, check=True, capture_output=True
    )
    query = script.read_text(encoding="utf-8").split('"')[1]
    assert [list(row) for row in stock(tmp_path / "c.duckdb", query)] == [["loan_id", "prediction", "probability"]] * 5


def test_parameters_keep_their_values_and_types(db):
    condition, values = "x-? > 6 AND x * 29 > ? * 100 * 7 AND x < ? AND c <> ?", [-5, 0.29, float("inf"), "it's"]
    db.sql(TABLE)
    db.sql(f"CREATE MODEL m AS {FIND} WHERE {condition} WITH cutoff ?", [*values, 0.25])
    rows = db.sql(f"SELECT count(*) FROM t WHERE {condition}", values).fetchall()
    assert db.sql("SELECT value FROM dbmine.model_figures WHERE name = 'rows'").fetchall() == rows


def test_refresh_reads_the_tables_that_create_read(db, path):
    db.sql(
        f"{TABLE}; CREATE SCHEMA s; USE s; CREATE TABLE t AS FROM main.t LIMIT 50; CREATE MODEL m AS {FIND}; USE main"
    )
    db.sql(f"DELETE FROM main.t WHERE x = 0; ATTACH '{path}' AS shop; REFRESH MODEL m; REFRESH MODEL shop.m")
    for database, rows in (("memory", 50), ("shop", 120)):
        assert db.sql(f"SELECT value FROM {database}.dbmine.model_figures WHERE name = 'rows'").fetchall() == [(rows,)]
    assert db.sql("SELECT current_database(), current_schema()").fetchall() == [("memory", "main")]


def test_models_outlive_export_and_import(db, tmp_path):
    db.sql(
        f"{TABLE}; CREATE MODEL m AS {FIND}; CREATE MODEL k AS {FIND} USING knn; EXPORT DATABASE '{tmp_path / 'out'}'"
    )
    assert stock(
        tmp_path / "in.duckdb", f"IMPORT DATABASE '{tmp_path / 'out'}'; SELECT count(*) AS n FROM apply_m('t')"
    ) == [{"n": 120}]
    expected = db.sql("FROM apply_k('t')").fetchall()
    db.sql(
        f"CREATE OR REPLACE MODEL k AS FIND REGRESSION ACCORDING TO x FROM t USING knn; ATTACH '{tmp_path / 'in.duckdb'}' AS o"
    )
    assert db.sql("FROM o.apply_k('t')").fetchall() == expected
    db.sql("REFRESH MODEL o.m; DROP MODEL o.m; DROP MODEL o.k")
    assert db.sql("FROM duckdb_functions() WHERE database_name = 'o'").fetchall() == []


def test_the_macro_refuses_a_table_that_is_scored_already(db):
    db.sql(f"{TABLE}; CREATE MODEL m AS {FIND}; CREATE TABLE scored AS FROM apply_m('t')")
    with pytest.raises(dbmine.SqlError, match="column prediction already"):
        db.sql("SELECT prediction FROM apply_m('scored')")
