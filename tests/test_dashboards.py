"""A file that is read by clients with no Python: DuckDB's own command, and Node's driver."""

import json
import os
import shutil
import subprocess
import sys

import duckdb
import pytest
from click.testing import CliRunner
from conftest import ROOT, needed, stock

import dbmine
from dbmine.cli.main import main

pytestmark = pytest.mark.own_connection

BASKETS = "RELATED TO product PER order_id FROM sales"
LIVE = "apriori_rules('sales', per := 'order_id', item := 'product', support := 0.04, confidence := 0.7)"
MACROS = "SELECT function_name FROM duckdb_functions() WHERE database_name = 'shop' AND NOT internal ORDER BY 1"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "shop.duckdb"
    with dbmine.connect(path) as db:
        db.sql(f"""
            CREATE TABLE sales AS FROM '{ROOT}/examples/sales.csv';
            CREATE MACRO mine(x) AS x;
            CREATE MODEL pairs AS FIND ASSOCIATION RULES {BASKETS} WITH support 4%, confidence 0.7
        """)
    assert CliRunner().invoke(main, [str(path), "--install"]).exit_code == 0
    return path


def tidy(rows):
    return sorted([round(each, 9) if isinstance(each, float) else each for each in row] for row in rows)


@pytest.mark.parametrize("is_attached", [False, True])
def test_the_stock_command_mines_live(path, is_attached):
    with dbmine.connect(path) as db:
        expected = db.sql("DESCRIBE MODEL pairs").fetchall()
    opening = f"ATTACH '{path}' AS other (READ_ONLY); USE other;" * is_attached
    found = stock(":memory:" if is_attached else path, f"{opening} FROM {LIVE}")
    assert tidy(row.values() for row in found) == tidy(expected) != []


def test_the_other_macros_are_there(path):
    [row] = stock(
        path,
        """
        SELECT euclidean_distance([0, 0], [3, 4]) AS distance, rule_lift(1, 2, 2, 8) AS lift,
               (SELECT count(DISTINCT basket) FROM suggest_items('dbmine.result_pairs', 'sales', per := 'order_id', item := 'product')) = (SELECT count(DISTINCT order_id) FROM sales) AS suggests,
               (SELECT list(count) FROM recount_rules('dbmine.result_pairs', 'sales', per := 'order_id', item := 'product')) = (SELECT list(count) FROM dbmine.result_pairs) AS recounts
    """,
    )
    assert row == {"distance": 5, "lift": 2, "suggests": True, "recounts": True}


def test_live_thresholds_are_exact(db):
    db.sql(
        "CREATE TABLE t AS SELECT i AS basket, unnest(CASE WHEN i < 7 THEN ['tea', 'jam'] WHEN i < 10 THEN ['tea'] ELSE [NULL] END) AS item FROM range(100) r(i)"
    )
    assert len(db.sql("FROM apriori_rules('t', support := 0.07::DOUBLE, confidence := 0.7::DOUBLE)").fetchall()) == 2
    assert sorted(db.sql("FROM apriori_itemsets('t', support := 1e-5, max_length := 1)").fetchall()) == [
        (["jam"], 0.07, 7),
        (["tea"], 0.1, 10),
    ]
    with pytest.raises(duckdb.Error, match="support must be > 0 and <= 1"):
        db.sql("FROM apriori_rules('t', support := 20)").fetchall()


@pytest.mark.parametrize("column", ["basket", "item", "weight", "_group", "_row", "_per", "support", "itemset"])
def test_other_columns_do_not_change_live_rules(path, column):
    for value in ("NULL", "1"):
        cte = f"WITH t AS (SELECT *, {value} AS {column} FROM sales)"
        assert stock(path, f"{cte} FROM {LIVE.replace('sales', 't')}") == stock(path, f"FROM {LIVE}") != []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("item := 'items'", "item is a list"),
        ("max_length := 0", "max_length must"),
        ("max_consequent := 0", "max_consequent must"),
    ],
)
def test_live_mistakes_are_errors(db, arguments, message):
    db.sql("CREATE TABLE t AS SELECT 1 AS basket, unnest(['a', 'b']) AS item, ['a', 'b'] AS items")
    with pytest.raises(duckdb.Error, match=message):
        db.sql(f"FROM apriori_rules('t', {arguments})").fetchall()


def test_flat_views_need_no_install(path):
    with dbmine.connect(path) as db:
        dbmine.uninstall(db.connection)
        db.sql(
            """CREATE MODEL "it's" AS FIND SEQUENTIAL RULES FROM (VALUES ([['a', 'b, c'], ['d'], ['e']])) v(events) WITH count 1, min_length 4, max_consequent 1"""
        )
        left, right, *measures = db.sql("DESCRIBE MODEL pairs").fetchall()[0]

    def read(view):
        return [
            tuple(row.values())
            for row in stock(":memory:", f"ATTACH '{path}' AS other; FROM other.dbmine.{view} WHERE rule_id = 1")
        ]

    sides = ", ".join(left), ", ".join(right)
    assert tidy(read("flat_rules_pairs")) == tidy([(1, " => ".join(sides), *sides, *measures)])
    assert [row[1::2] for row in read("rule_items_pairs")] == [
        *(("antecedent", item) for item in left),
        *(("consequent", item) for item in right),
    ]
    assert read('"flat_rules_it\'s"')[0][1] == "a, b, c > d => e"
    assert [row[2:] for row in read('"rule_items_it\'s"')] == [(1, "a"), (1, "b, c"), (2, "d"), (1, "e")]


def test_uninstall_removes_just_its_own(path):
    assert CliRunner().invoke(main, [str(path), "--install"]).exit_code == 0
    assert len(stock(path, MACROS)) > 30
    assert CliRunner().invoke(main, [str(path), "--uninstall"]).exit_code == 0
    assert [row["function_name"] for row in stock(path, MACROS)] == ["apply_pairs", "mine"]


def test_a_macro_of_the_user_is_not_replaced(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.sql("CREATE MACRO Rule_Lift(x) AS x")
        with pytest.raises(dbmine.Error, match="of its own named rule_lift"):
            dbmine.install(connection, persist=True)
        assert connection.sql(MACROS).fetchall() == [("Rule_Lift",)]


def test_refresh_is_in_order_and_all_or_nothing(db):
    db.sql("""
        CREATE TABLE t AS SELECT i % 10 * 1.0 AS x FROM range(100) r(i);
        CREATE TABLE u AS FROM t;
        CREATE MODEL m AS FIND SCALING FROM t USING minmax;
        CREATE VIEW scaled AS FROM apply_m('t');
        CREATE MODEL a AS FIND IMPUTATION FROM scaled USING mean;
        CREATE MODEL z AS FIND SCALING FROM u;
        CREATE TABLE blank AS SELECT NULL::DOUBLE AS x;
        UPDATE t SET x = x * 2; ALTER TABLE u RENAME TO gone
    """)
    before = db.sql("FROM dbmine.models ORDER BY name").select("id").fetchall()
    with pytest.raises(dbmine.Error, match="No model was refreshed, as z failed"):
        db.sql("REFRESH MODELS")
    assert db.sql("FROM dbmine.models ORDER BY name").select("id").fetchall() == before
    db.sql("ALTER TABLE gone RENAME TO u; REFRESH MODELS")
    assert db.sql("SELECT max(x) FROM scaled").fetchall() == [(1,)]
    assert db.sql("FROM apply_a('blank')").fetchall() == [(pytest.approx(0.5),)]


def test_a_failed_refresh_in_a_transaction_says_what_is_left(db):
    db.sql("""
        CREATE TABLE t AS SELECT i * 1.0 AS x FROM range(9) r(i); CREATE TABLE u AS FROM t;
        CREATE MODEL a AS FIND SCALING FROM t; CREATE MODEL z AS FIND SCALING FROM u; BEGIN; DROP TABLE u
    """)
    with pytest.raises(dbmine.Error, match="ROLLBACK to undo the models refreshed so far, as z failed"):
        db.sql("REFRESH MODELS")


def test_refresh_of_a_model_that_reads_a_kernel_model(db):
    db.sql("""
        CREATE TABLE t AS SELECT i % 10 * 1.0 AS x, i % 10 * 2.0 AS y FROM range(100) r(i);
        CREATE MODEL near AS FIND REGRESSION ACCORDING TO y FROM t USING knn;
        CREATE MODEL a AS FIND IMPUTATION FROM (SELECT prediction AS p FROM (APPLY MODEL near TO t)) USING mean;
        CREATE TABLE blank AS SELECT NULL::DOUBLE AS p;
        UPDATE t SET y = y + 100; REFRESH MODELS
    """)
    assert db.sql("FROM apply_a('blank')").fetchall() == [(pytest.approx(109),)]


def test_a_locked_file_says_so(path):
    with duckdb.connect(path, read_only=True):
        done = subprocess.run(
            [sys.executable, "-m", "dbmine", path, "-c", "REFRESH MODELS"], capture_output=True, text=True
        )
    assert done.returncode == 1
    assert "is locked by another program" in done.stderr
    assert f"PID {os.getpid()}" in done.stderr


@pytest.mark.clients
def test_node(path):
    modules = os.environ.get("NODE_PATH")
    needed(shutil.which("node") and modules, "Node and its DuckDB driver, which make test-clients sets up")
    script = """
        const [path, ...queries] = process.argv.slice(1);
        require('@duckdb/node-api').DuckDBInstance.create(path, {access_mode: 'READ_ONLY'}).then(async (instance) => {
            const connection = await instance.connect();
            for (const query of queries) console.log(JSON.stringify((await connection.runAndReadAll(query)).getRowsJson()));
        });
    """
    queries = [
        f"SELECT antecedent, consequent, count::INTEGER FROM {LIVE}",
        "SELECT rule, lift FROM dbmine.flat_rules_pairs",
        "SELECT product, score FROM apply_pairs('sales', top := 1) LIMIT 20",
    ]
    printed = subprocess.run(["node", "-e", script, path, *queries], capture_output=True, text=True, check=True).stdout
    with duckdb.connect(path) as connection:
        assert [tidy(json.loads(line)) for line in printed.splitlines()] == [
            tidy(connection.sql(each).fetchall()) for each in queries
        ]
