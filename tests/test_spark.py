"""Spark against DuckDB on the same tables."""

import os
import re
import subprocess
import sys
import warnings
from datetime import timedelta
from unittest.mock import patch

import pyarrow as pa
import pytest
from click.testing import CliRunner
from conftest import ROOT, load_examples
from on_spark import hand_over, in_parts_on_spark, local_spark

import dbmine
from dbmine.cli.main import main
from dbmine.language.syntax import Clause
from dbmine.tasks.registry import TASKS

pytestmark = pytest.mark.spark

TABLES = {
    "sales": """
        SELECT i // 5 AS basket, 'p' || (hash(i) % 9) AS item, ['x', 'y', NULL][i // 5 % 3 + 1] AS shop, i,
               TIMESTAMP '2024-03-30 20:00' + to_minutes(i) AS seen, seen::TIMESTAMPTZ AS instant, seen::DATE AS day
        FROM range(1500) r(i) ORDER BY hash(i + 1)
    """,
    "products": """
        SELECT 'p' || i AS item, (i * 1.37)::DECIMAL(5, 2) AS price, (i / 10)::FLOAT AS share, nullif(i % 3, 0) AS kind,
               ['a', 'b' || i] AS tags
        FROM range(9) r(i)
    """,
    "lists": "SELECT basket, list(item ORDER BY i) AS items FROM sales GROUP BY basket ORDER BY basket",
    "points": "SELECT i, i % 3 * 10 + hash(i) % 100 / 50 AS x, hash(-i) % 100 / 50 AS y, x + y > 12 AS z FROM range(600) r(i)",
}
RULES = "FIND ASSOCIATION RULES RELATED TO item PER basket FROM sales WITH count 10, confidence 0.3"


@pytest.fixture(scope="module")
def duck():
    local_spark()
    with dbmine.connect() as duck:
        duck.sql("SET TimeZone = 'UTC'")
        for name, query in TABLES.items():
            duck.sql(f"CREATE TABLE {name} AS {query}")
            hand_over(duck.sql(f"FROM {name}"), name)
        yield duck


@pytest.fixture
def spark(duck):
    with dbmine.connect(local_spark()) as spark, in_parts_on_spark(3):
        yield spark


@pytest.fixture(scope="module")
def examples():
    """In a catalog of temporary views of their own, as some have the names of TABLES."""
    with dbmine.connect() as db:
        load_examples(db)
        db.spark = local_spark().newSession()
        for path in (ROOT / "examples").glob("*.csv"):
            hand_over(db.sql(f"FROM {path.stem}"), path.stem, db.spark)
        yield db


def rounded(value):
    if isinstance(value, pa.MonthDayNano):
        return timedelta(value.days, microseconds=value.nanoseconds // 1000)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [rounded(each) for each in value]
    return round(value, 7) if isinstance(value, float) else value


def outcome(session, statement, params=None):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = session.sql(statement, params)
    table = result.toArrow() if hasattr(result, "toArrow") else result.to_arrow_table()
    notices = [str(each.message) for each in caught if each.category is dbmine.Notice]
    return table.column_names, rounded(table.to_pylist()), notices


def assert_same(duck, spark, statement, is_ordered=False, params=None):
    (names, rows, _), (own_names, own_rows, _) = (outcome(each, statement, params) for each in (duck, spark))
    assert rows
    assert own_names == names
    assert own_rows == rows if is_ordered else sorted(own_rows, key=repr) == sorted(rows, key=repr)


@pytest.mark.parametrize(
    "statement",
    [
        RULES,
        "FIND CLOSED ITEMSETS RELATED TO s.item LABELED BY upper(p.item) PER basket, shop WEIGHTED BY basket % 3 FROM sales s JOIN products p ON p.item = s.item WITH count 20 SUCH THAT total(price) < 12",
        "FIND ITEMSETS RELATED TO items FROM lists WITH count 20",
        "FIND SEQUENTIAL RULES RELATED TO item PER basket OVER seen FROM sales WITH count 12, confidence 0.1, max_gap INTERVAL 2 MINUTE",
        "FIND REGRESSION ACCORDING TO x RELATED TO y, i FROM points USING linear",
    ],
)
def test_parts_give_what_duckdb_does(duck, spark, statement):
    cached = local_spark().sparkContext._jsc.getPersistentRDDs
    before = set(cached())
    assert_same(duck, spark, statement)
    assert set(cached()) <= before


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * EXCLUDE (seen, instant), i // 7, -i % 7, i / 2, (i / 2)::INTEGER, seen::DATE - DATE '2024-01-01' FROM sales WHERE i < 20",
        "SELECT tags[2], COLUMNS('pri.*'), p.kind FROM products p WHERE tags[2] <> 'b1' AND share <= 0.3",
        "SELECT * FROM products JOIN (SELECT i, item FROM sales WHERE item LIKE '%3' AND i < 99) USING (item)",
        "SELECT s.i // 4, p.price / 3, s.item || p.item FROM sales s LEFT JOIN products p ON p.item = s.item AND kind = 1 WHERE i BETWEEN 3 AND 30",
        "SELECT COLUMNS(*) AS 'own_\\0', p.kind FROM products p JOIN range(2) r(i) ON kind = i",
        "SELECT shop, count(*), avg(price), sum(i), count(DISTINCT item), max(day) FROM sales JOIN products USING (item) GROUP BY ALL HAVING count(*) > 1",
        "SELECT len(kinds), kinds FROM (SELECT list(kind) AS kinds FROM products WHERE kind IS NULL)",
        "SELECT item, row_number() OVER (ORDER BY kind, item), sum(kind) OVER (ORDER BY kind DESC) FROM products",
        "SELECT i FROM sales WHERE i < 50 AND item IN (SELECT item FROM products WHERE kind = 2)",
        "SELECT a, t FROM (VALUES (1, 'a\\b'), (NULL, 'it''s')) v(a, b), (SELECT unnest(tags) AS t FROM products) WHERE b <> 'a\\b'",
        "SELECT month(instant), count(*) FROM (FROM sales WHERE day(instant) = 31 AND day(seen) = 30) GROUP BY ALL",
        "SELECT hour(instant), hour(seen) FROM sales WHERE instant < TIMESTAMP '2024-03-31 05:10'",
    ],
)
def test_an_input_has_the_rows_and_names_that_duckdb_gives(duck, spark, query):
    from dbmine.runners.client import Client
    from dbmine.spark.cluster import Cluster
    from dbmine.spark.executor import Carried
    from dbmine.spark.source import Source

    client = Client(duck.connection, ({}, {}), {})
    local_spark().conf.set("spark.sql.session.timeZone", "Asia/Seoul")
    duck.sql("SET TimeZone = 'Asia/Seoul'")
    try:
        source = Source(cluster := Cluster(local_spark(), client), query)
        tables = cluster.collected(source.read().rdd)
        rows = [row for table in tables for row in Carried(table, source.shape).relation(client).fetchall()]
        expected = duck.sql(f"FROM ({query})")
        assert [each.name for each in source.columns] == expected.columns
        assert rows
        assert sorted(rounded(rows), key=repr) == sorted(rounded(expected.fetchall()), key=repr)
    finally:
        local_spark().conf.set("spark.sql.session.timeZone", "UTC")
        duck.sql("SET TimeZone = 'UTC'")


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("FIND PROFILE FROM (SELECT tags[1] FROM products)", "Spark may not give"),
        ("FIND PROFILE FROM (SELECT price::INTEGER FROM products)", "Spark may not give"),
        ("FIND PROFILE FROM (SELECT day - day FROM sales)", "Spark may not give"),
        ("FIND PROFILE FROM (FROM products WHERE share = 0.1)", "Spark may not give"),
        ("FIND PROFILE FROM (SELECT hash(i) FROM sales)", "Spark may not give"),
        ("FIND ITEMSETS RELATED TO list(item ORDER BY i) FROM sales GROUP BY basket", "Spark may not give"),
        ("FIND PROFILE FROM sales USING SAMPLE 5", "Spark may not give"),
        ("FIND PROFILE FROM sales a ASOF JOIN points b ON a.i >= b.i", "Spark may not give"),
        ("FIND PROFILE FROM read_csv('sales.csv')", "read_csv()"),
        ("FIND PROFILE FROM sales WHERE random() < 0.5", "random()"),
        ("FIND ITEMSETS RELATED TO item COLLATE nocase PER basket FROM sales", "collation"),
        ("FIND PROFILE FROM sails", "no table or view sails"),
        ("FIND PROFILE RELATED TO itme FROM sales", "Did you mean item?"),
        ("FIND CLUSTERS FROM points USING dbscan", "FIND CLUSTERS USING dbscan is not distributed"),
        (f"{RULES} USING apriori", "USING apriori"),
        ("EVALUATE FIND CLASSIFICATION ACCORDING TO z FROM points", "EVALUATE FIND CLASSIFICATION"),
        (f"{RULES} SUCH THAT total(median(i)) > 1", "total(median(…))"),
        (f"{RULES} FOR EACH shop ANALYZE rank() OVER (ORDER BY lift) AS place", "a window function"),
        (f"{RULES} FOR EACH shop LIMIT 10%", "not a share"),
        (f"{RULES} DISPLAY AS chart", "Pictures"),
        (f"CREATE VIEW v AS {RULES}", "cannot be stored"),
        (f"WITH sales AS (SELECT 1) {RULES}", "CTE"),
        (RULES.replace("RULES", "RULES AS points"), "name of a table or view already"),
        ("CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO z FOR EACH i % 2 FROM points", "takes no FOR EACH"),
        ("SELECT nothing FROM sales", "UNRESOLVED_COLUMN"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(spark, statement, words):
    with pytest.raises((dbmine.StatementError, dbmine.SqlError), match=re.escape(words)):
        spark.sql(statement)


@pytest.mark.parametrize(
    ("query", "is_right"),
    [
        ("SELECT a, unnest(b) FROM rows LEFT JOIN small USING (a) WHERE a IN (SELECT max(a) FROM small)", True),
        ("SELECT basket, count(*) FROM rows JOIN rows other USING (basket) GROUP BY basket", True),
        ("WITH own AS (FROM rows) FROM own UNION ALL FROM rows QUALIFY rank() OVER (PARTITION BY basket) = 1", True),
        ("SELECT geomean(a) FROM rows", False),
        ("SELECT a FROM rows GROUP BY ALL", False),
        ("SELECT DISTINCT a FROM rows", False),
        ("SELECT rank() OVER (ORDER BY a) FROM rows", False),
        ("FROM (FROM rows LIMIT 3)", False),
        ("FROM small LEFT JOIN rows USING (a)", False),
        ("FROM rows JOIN rows other USING (a)", False),
        ("FROM rows UNION ALL FROM small", False),
        ("WITH own AS (FROM rows) FROM small WHERE a IN (SELECT a FROM own)", False),
    ],
)
def test_only_what_is_right_part_by_part_runs_so(query, is_right):
    from dbmine.spark.placement import NeedsAllRowsError, Placement
    from dbmine.spark.trees import tree_of

    try:
        assert Placement([{"basket"}]).is_spread(tree_of(query), {"rows"})
    except NeedsAllRowsError:
        assert not is_right
    else:
        assert is_right


@pytest.mark.parametrize(
    "statement",
    [
        f"{RULES} FOR EACH shop TOP 3",
        f"{RULES} FOR EACH shop, basket < 99 AS early ORDER BY len(antecedent) DESC, 5 LIMIT 9 OFFSET 2",
        "FIND OUTLIERS RELATED TO x, y FOR EACH i % 2 AS half FROM points USING lof TOP 2",
        "FIND CLUSTERS RELATED TO x, y FOR EACH 1 AS everything FROM points USING dbscan ORDER BY i DESC LIMIT 5",
    ],
)
def test_groups_come_in_duckdbs_order(duck, spark, statement):
    assert_same(duck, spark, statement, is_ordered=True)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_every_task_runs_in_groups(examples, task):
    if Clause.FOR_EACH in task.lacks:
        pytest.skip("it takes no FOR EACH")
    statement = task.example if "FOR EACH" in task.example else f"{task.example} FOR EACH 1 AS everything"
    assert_same(examples, dbmine.connect(examples.spark), statement)


def test_a_task_keeps_to_its_memory(duck):
    """One partition, which is too large for a task."""
    from dbmine.spark.cluster import Cluster

    small = local_spark().newSession()
    small.conf.set("spark.dbmine.taskMemory", "64MB")
    small.range(0, 1_500_000, 1, 1).createTempView("numbers")
    duck.sql("CREATE VIEW numbers AS FROM range(1500000) r(id)")
    statement = "FIND ITEMSETS RELATED TO (hash(id) % 40)::INTEGER PER id // 5 FROM numbers WITH support 0.01"
    with patch.object(Cluster, "cached", autospec=True, side_effect=Cluster.cached) as cached:
        assert_same(duck, dbmine.connect(small), statement)
    assert cached.call_args.args[1].getNumPartitions() > 3
    with pytest.raises(dbmine.LimitError, match=r"spark\.dbmine\.taskMemory"):
        dbmine.connect(small).sql(f"{statement} FOR EACH 1 AS everything USING apriori")


def test_errors_and_notices_come_back_from_the_executors(spark):
    with pytest.raises(dbmine.LimitError, match="shop = "):
        spark.sql(f"{RULES}, max_results 2 FOR EACH shop")
    with pytest.raises(dbmine.SqlError, match="Could not convert string"):
        spark.sql("FIND ITEMSETS RELATED TO item::INTEGER PER basket FROM sales")
    with pytest.raises(dbmine.DataError, match="differs within a basket"):
        spark.sql(f"{RULES} WEIGHTED BY i")
    *_, notices = outcome(spark, f"{RULES} FOR EACH shop SUCH THAT shop = 'x'")
    assert {notice.partition(":")[0].split(" = ")[1][:1] for notice in notices} <= {"y", "N"}
    assert any("SUCH THAT kept none" in notice for notice in notices)


@pytest.mark.parametrize(
    ("find", "applied", "is_ordered"),
    [
        ("FIND CLASSIFICATION ACCORDING TO z RELATED TO x, y FROM points USING forest WITH trees 5", "points SUCH THAT y > 1 TOP 7 BY x * y + i", True),
        ("FIND OUTLIERS RELATED TO x, y FROM points USING isolation_forest", "points ORDER BY outlier_score DESC, i LIMIT 9", True),
        ("FIND SCALING RELATED TO x, y FOR EACH z FROM points", "points", False),
        (RULES.replace("PER basket", "PER i // 5").replace("count 10", "count 40"), "sales", False),
        ("FIND ASSOCIATION RULES RELATED TO items FROM lists WITH count 10, confidence 0.3", "lists WHERE basket % 70 = 0 TOP 2", False),
        ("FIND SEQUENTIAL RULES RELATED TO item PER basket OVER i FROM sales WITH count 12, confidence 0.1", "sales", False),
        ("FIND RECOMMENDATIONS RELATED TO item PER basket FROM sales", "sales TOP 2", False),
    ],
)  # fmt: skip
def test_duckdbs_models_score_on_spark(duck, find, applied, is_ordered):
    duck.sql(f"CREATE OR REPLACE MODEL m AS {find}")
    with in_parts_on_spark(3):
        assert_same(
            duck, dbmine.connect(local_spark(), models=duck.connection), f"APPLY MODEL m TO {applied}", is_ordered
        )


@pytest.mark.parametrize(
    "find",
    [
        "FIND CLASSIFICATION ACCORDING TO z RELATED TO x, y FROM points",
        "FIND CLUSTERS RELATED TO x FROM points WITH k 3",
        RULES,
    ],
)
def test_sparks_models_score_on_duckdb(duck, find, tmp_path):
    with dbmine.connect(local_spark(), models=tmp_path / "models.duckdb") as spark, in_parts_on_spark(2):
        spark.sql(f"CREATE MODEL m AS {find}")
        assert spark.sql("SHOW MODELS").select("name").first()[0] == "m"
    duck.sql(f"CREATE OR REPLACE MODEL m AS {find}; ATTACH '{tmp_path}/models.duckdb' AS sparks")
    table = "sales" if find is RULES else "points"
    own, expected = (outcome(duck, f"APPLY MODEL {model} TO {table}")[1] for model in ("sparks.m", "m"))
    duck.sql("DETACH sparks")
    assert own == expected


def test_a_script_mixes_sparks_sql_and_mining(duck, spark):
    script = f"""
        CREATE TABLE mined USING parquet AS {RULES.replace("RULES", "RULES AS kept").replace("sales", "sales WHERE i < $most")} SUCH THAT count > $least;
        SELECT count(*) FROM mined JOIN `kept` USING (antecedent, consequent) WHERE size(antecedent) = $one;
        HELP
    """
    counted, helped = spark.script(script, {"most": 900, "least": 20, "one": 1})
    expected = duck.sql(f"SELECT count(*) FROM ({RULES} WHERE i < 900 SUCH THAT count > 20) WHERE len(antecedent) = 1")
    assert counted.first()[0] == expected.fetchall()[0][0] > 0
    assert helped.count() > 10
    assert "-- _baskets: on each part" in spark.sql(f"EXPLAIN {RULES}").first()[0]


def test_descriptions_use_hierarchies_and_roll_up(duck, spark):
    for session in (duck, spark):
        session.sql("DEFINE HIERARCHY kinds AS [item, kind] FROM products")
    assert_same(duck, spark, "FIND CHARACTERISTICS RELATED TO item, shop FROM sales USE HIERARCHY kinds FOR item", True)
    assert_same(duck, spark, "ROLL UP ON shop", True)
    assert_same(duck, spark, f"{RULES} FOR EACH shop USE HIERARCHY kinds TOP 2", True)


def test_the_command_keeps_models_in_its_database(duck, tmp_path):
    duck.sql(f"COPY sales TO '{tmp_path}/sales.parquet'")
    find = RULES.replace("sales", f"'{tmp_path}/sales.parquet'")
    common = [str(tmp_path / "models.duckdb"), "--format", "csv", "-c"]
    on_spark = CliRunner().invoke(main, ["--spark", "local[2]", *common, f"CREATE MODEL m AS {find}; {find} TOP 3"])
    assert on_spark.exit_code == 0, on_spark.output
    assert len(on_spark.stdout.splitlines()) == 4
    assert on_spark.stdout == CliRunner().invoke(main, [*common, "DESCRIBE MODEL m TOP 3"]).stdout


def test_the_command_says_that_it_needs_java(tmp_path):
    local_spark()
    command = [sys.executable, "-m", "dbmine", "--spark", "local", "-c", "HELP"]
    ended = subprocess.run(
        command, env=os.environ | {"JAVA_HOME": str(tmp_path)}, cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "It needs Java" in ended.stderr


def test_the_guides_python_runs(capfd):
    with dbmine.connect() as db:
        load_examples(db)
        hand_over(db.sql("FROM students"), "students")
    [block] = re.findall(r"```py\n(.*?)```", (ROOT / "docs/spark.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(block, {})
    assert "antecedent" in capfd.readouterr().out
