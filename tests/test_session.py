import gc
import threading
import tracemalloc
import warnings
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import dbmine

pytestmark = pytest.mark.own_connection

PAIRS = "FIND ITEMSETS RELATED TO item PER basket FROM sales WITH count 2, min_length 2"
ONE_PAIR = [(["fig", "rye"], 0.5, 2)]


def catalog(connection):
    return connection.sql("SELECT table_catalog, table_name FROM information_schema.tables ORDER BY ALL").fetchall()


def test_a_statement_reads_its_input_once_however_often_it_is_read(db):
    db.sql("CREATE SEQUENCE reads")
    result = db.sql("""
        FIND ITEMSETS RELATED TO item LABELED BY upper(item) PER basket FOR EACH 1 AS one
        FROM sales WHERE nextval('reads') > 0 WITH count 3 SUCH THAT count > 0
    """)
    assert result.fetchall() == result.fetchall() == [(1, ["FIG"], 0.75, 3)]
    assert db.sql("SELECT currval('reads')").fetchall() == [(7,)]


@pytest.mark.parametrize("statement", [PAIRS, f"{PAIRS} TOP 5", f"SELECT * FROM ({PAIRS})"])
def test_a_result_outlives_later_statements_and_composes(db, statement):
    result = db.sql(statement)
    db.sql("FIND ITEMSETS RELATED TO basket PER item FROM sales WITH count 1; DROP TABLE sales")
    gc.collect()
    assert result.fetchall() == ONE_PAIR
    assert db.sql("SELECT count + 1 FROM result").fetchall() == result.select("count + 1").fetchall() == [(3,)]
    assert catalog(db.connection) == []


def test_a_result_frees_its_memory(db):
    db.sql(PAIRS)
    tracemalloc.start()
    result = db.sql("FIND ITEMSETS FROM (SELECT range(19)) WITH count 1")
    held = tracemalloc.get_traced_memory()[0]
    del result
    gc.collect()
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held > 2**19 * 16
    assert left < held / 20


def test_nothing_is_written_to_the_file(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.sql("CREATE TABLE sales AS FROM (VALUES (1, 'fig'), (1, 'rye')) v(basket, item)")
    before = path.read_bytes()
    for read_only in (True, False):
        with dbmine.connect(path, read_only=read_only) as db:
            statement = PAIRS.replace("count 2", "count 1")
            assert len(db.sql(statement.replace("ITEMSETS", "ITEMSETS AS kept"))) == 1
            assert len(db.sql(f"FROM dmql('{statement}')")) == 1
        assert path.read_bytes() == before


def test_as_keeps_a_temporary_table_and_replaces_only_its_own(db):
    db.sql("FIND ITEMSETS AS kept RELATED TO item PER basket FROM sales WITH count 1")
    assert db.sql(f"{PAIRS} AS kept; FROM kept").fetchall() == ONE_PAIR
    db.sql("CREATE TEMP TABLE notes AS SELECT 42")
    for name in ("notes", "SALES"):
        with pytest.raises(dbmine.StatementError, match="name of a table or view already"):
            db.sql(f"{PAIRS} AS {name}")
    assert db.sql("FROM notes").fetchall() == [(42,)]


def test_statements_that_take_a_query(db, tmp_path):
    path = tmp_path / "pairs.parquet"
    db.sql(f"CREATE TABLE r AS {PAIRS}; INSERT INTO r {PAIRS}; CREATE VIEW v AS {PAIRS}; COPY ({PAIRS}) TO '{path}'")
    assert db.sql("FROM r").fetchall() == ONE_PAIR * 2
    assert db.sql(f"FROM '{path}'").fetchall() == db.sql("FROM v").fetchall() == ONE_PAIR
    assert len(db.sql(f"({PAIRS}) UNION ALL ({PAIRS})")) == 2
    assert [row[0] for row in db.sql(f"DESCRIBE {PAIRS}").fetchall()] == ["itemset", "support", "count"]
    db.sql("INSERT INTO sales VALUES (3, 'rye')")
    assert db.sql("SELECT count FROM v").fetchall() == [(3,)]


def test_parameters(db):
    statement = "FIND ITEMSETS RELATED TO item PER basket FROM sales WHERE item <> {} WITH support {} TOP {}"
    expected = [(["rye"], 2 / 3, 2)]
    for marks, values in [
        (("$gone", "$S", "$k"), {"gone": "fig", "s": 2 / 3, "k": 1}),
        (("?", "?", "?"), ["fig", Decimal("0.5"), 1]),
        (("$3", "$1%", "$2"), (50, 1, "fig")),
    ]:
        assert db.sql(statement.format(*marks), values).fetchall() == expected
    assert db.sql("CREATE TABLE u AS SELECT ? AS a; SELECT a + ? FROM u", [1, 2]).fetchall() == [(3,)]
    with pytest.raises(dbmine.StatementError, match=r"No value was given for the parameter \$s"):
        db.sql("FIND ITEMSETS FROM sales WITH support $s")
    with pytest.raises(dbmine.StatementError, match=r"\$other"):
        db.sql(PAIRS, {"other": 1})


def test_a_float_parameter_is_the_fraction_that_it_stands_for(db):
    statement = "FIND ITEMSETS FROM (SELECT [i < 5] FROM range(6) r(i)) WITH support ?"
    assert db.sql(statement, [5 / 6]).fetchall() == [([True], 5 / 6, 5)]


def test_a_computed_float_is_accepted(db):
    assert len(db.sql(PAIRS.replace("count 2", "support ?"), [0.01 * 0.07])) == 4


def test_a_find_reads_the_same_sample_as_the_query_around_it(db):
    frame = pd.DataFrame({"x": range(10_000)})  # noqa: F841
    [(sampled, mined)] = db.sql("""
        WITH s AS MATERIALIZED (SELECT [x] AS items FROM frame USING SAMPLE 1 ROWS)
        SELECT items, itemset FROM s, (FIND ITEMSETS FROM s WITH count 1)
    """).fetchall()
    assert sampled == mined


def test_python_variables_are_tables(db):
    frame = pd.DataFrame({"basket": [1, 1, 2], "item": pd.Categorical(["b", "a", "a"])})  # noqa: F841
    lists = pa.table({"items": [[1, 2], [2]]})
    stream = lists.to_reader()  # noqa: F841
    assert db.sql("FIND ITEMSETS RELATED TO item PER basket FROM frame WITH count 2").fetchall() == [(["a"], 1.0, 2)]
    assert db.sql("FIND ITEMSETS FROM lists WITH count 2").fetchall() == [([2], 1.0, 2)]
    assert db.sql("FIND ITEMSETS FROM stream WITH count 2").fetchall() == [([2], 1.0, 2)]
    assert db.sql("SELECT count(*) FROM frame").fetchall() == [(3,)]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT 1 + 1, ?::INTEGER",
        "SELECT 'find rules from x; é' AS \"FIND\", $$;$$, ? -- mine; ",
        "FROM (SELECT 1 find, ? mine) SELECT find mine, [x FOR x IN [mine]]",
    ],
)
def test_plain_sql_passes_unchanged(db, statement):
    ours, theirs = db.sql(statement, [5]), db.connection.sql(statement, params=[5])
    assert (ours.columns, ours.fetchall()) == (theirs.columns, theirs.fetchall())


def test_a_script_is_checked_before_any_of_it_runs(db):
    with pytest.raises(dbmine.StatementError):
        db.sql("DROP TABLE sales; FIND ITEMSETS FROM sales WITH suport 1")
    db.sql("PREPARE one AS SELECT $1; USE DATABASE memory")
    results = db.script(f"CREATE TABLE u (a INT); INSERT INTO u VALUES (1); {PAIRS}; EXECUTE one(4)")
    assert [result.fetchall() for result in results] == [ONE_PAIR, [(4,)]]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("FIND ITEMSETS RELATED TO ^itme PER basket FROM sales", "Did you mean item?"),
        ("FIND ITEMSETS\nFROM sales\n\tWHERE '漢é' <> '' AND item = ^CS", "single quotes: 'CS'"),
        ("FIND ITEMSETS FROM sales WHERE item IN ('a', ^\"CS\")", "single quotes: 'CS'"),
        ("SELECT 1;\r\nFIND ITEMSETS\r\nFROM ^sails", '"sales"'),
        ("FIND ITEMSETS FROM sales WHERE basket > 0 AND ^AND item", "syntax error"),
        ("FIND ITEMSETS FROM sales SUCH THAT ^suport > 1", "Did you mean support?"),
        ("FIND ITEMSETS FROM sales ORDER BY count, ^lift", 'no column "lift"'),
        ("FIND ITEMSETS RELATED TO item^::INTEGER PER basket FROM sales", "Could not convert"),
        (f"SELECT ^cont FROM ({PAIRS})", "Did you mean count?"),
        ("WITH s AS (FROM sales) FROM (FIND ITEMSETS FROM s WHERE " + "1 + " * 99 + "^nope(1) > 0)", "nope"),
        ("SELECT 1; SELECT ^nope FROM sales", 'no column "nope"'),
        ("^FIDN ITEMSETS FROM sales", "Did you mean FIND?"),
    ],
)
def test_errors_point_into_the_text(db, statement, message):
    text = statement.replace("^", "")
    with pytest.raises(dbmine.Error) as caught:
        db.sql(text)
    before = statement[: statement.index("^")]
    assert (caught.value.line, caught.value.column) == (before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    assert message in str(caught.value)
    assert "dbmine@" not in str(caught.value)
    assert db.sql(PAIRS).fetchall() == ONE_PAIR


def test_a_refused_statement_leaves_a_transaction_open(db):
    db.sql("BEGIN; INSERT INTO sales VALUES (3, 'rye')")
    for statement in (
        "FIND ITEMSETS RELATED TO nope FROM sales",
        f"{PAIRS} SUCH THAT nope",
        "FIND ITEMSETS FROM sales WITH count 1, max_results 1",
    ):
        with pytest.raises(dbmine.Error) as caught:
            db.sql(statement)
        assert (caught.value.column or 0) == statement.find("nope") + 1
    assert db.sql(PAIRS).select("count").fetchall() == [(3,)]
    db.sql("ROLLBACK")
    assert db.sql(PAIRS).fetchall() == ONE_PAIR


def test_a_notice_is_given_every_time_and_from_the_callers_line(db):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(2):
            db.sql("FIND ITEMSETS RELATED TO item PER basket FROM sales")
    assert [(each.category, each.filename) for each in caught] == [(dbmine.Notice, __file__)] * 2


def test_explain_gives_sql_that_runs_and_mines_nothing(db):
    [(plan,)] = db.sql(f"EXPLAIN {PAIRS}").fetchall()
    assert db.connection.sql(plan).fetchall() == ONE_PAIR
    assert db.sql("FROM dmql(?)", [f"EXPLAIN {PAIRS}"]).fetchall() == [(plan,)]
    assert len(db.sql("EXPLAIN FIND ITEMSETS FROM (SELECT range(40)) WITH count 1")) == 1


def test_a_locked_down_connection_can_mine():
    with dbmine.connect(config={"enable_external_access": False, "lock_configuration": True}) as db:
        assert len(db.sql("FIND ASSOCIATION RULES FROM (SELECT 'a' x, 'b' y) WITH count 1")) == 2


def test_threads_mine_at_once(db):
    answers = {}

    def mine(size):
        with dbmine.connect(db.connection.cursor()) as own:
            statement = f"FIND ITEMSETS FROM (SELECT range({size})) WITH count 1"
            answers[size] = {len(own.sql(text)) for text in [statement, f"FROM dmql('{statement}')"] * 3}

    threads = [threading.Thread(target=mine, args=(size,)) for size in range(5, 13)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == {size: {2**size - 1} for size in range(5, 13)}


def test_a_long_result_keeps_its_order_where_duckdb_keeps_none(db):
    db.sql("SET preserve_insertion_order = false; SET threads = 2")
    result = db.sql("FIND SAMPLE WITH fraction 100% FROM range(400_000) r(i) ORDER BY i DESC")
    assert result.columns == ["i"]
    for _ in range(3):
        assert (result.fetchnumpy()["i"] == range(399_999, -1, -1)).all()


def test_a_condition_takes_percentages(db):
    found = "FIND ITEMSETS RELATED TO item PER basket FROM sales WITH count 1 SUCH THAT"
    assert db.sql(f"{found} support > 50%").fetchall() == [(["fig"], 0.75, 3)]
    assert len(db.sql(f"{found} support BETWEEN 25.5% AND 50% AND 4 % count = 0")) == 2


def test_a_step_never_stands_in_for_a_table_of_its_name(db):
    found = "FIND ITEMSETS RELATED TO item PER basket FROM _rows WITH count 3"
    assert db.sql(f"WITH _rows AS (FROM sales) FROM ({found})").fetchall() == [(["fig"], 0.75, 3)]
    with pytest.raises(dbmine.StatementError, match="_rows is the name of one of dbmine's own steps"):
        db.sql(f"WITH _rows AS (FROM sales) FROM ({found} SUCH THAT count < (SELECT count(*) FROM _rows))")


def test_an_error_of_a_function_comes_unwrapped(db):
    with pytest.raises(dbmine.StatementError, match=r"^top must be a whole number from 1, not 0"):
        db.sql("FROM association_rules('sales', top := 0)")


def test_a_wrong_trust_table_is_named(db):
    found = "FIND RECOMMENDATIONS RELATED TO item PER basket FROM sales USING trust WITH trust "
    with pytest.raises(dbmine.SqlError, match="nope does not exist") as caught:
        db.sql(f"{found}'nope'")
    assert caught.value.position == len(found)
    with pytest.raises(dbmine.DataError, match="needs two columns"):
        db.sql(f"CREATE TABLE lone AS SELECT 1; {found}'lone'")
