import gc

import duckdb
import pytest

import dbmine

pytestmark = pytest.mark.own_connection

COUNTS = "SELECT itemset, count FROM dmql('FIND ITEMSETS RELATED TO item PER basket FROM {} WITH count 2 TOP 1')"


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        dbmine.install(connection)
        connection.sql("CREATE TABLE sales AS FROM (VALUES (1, 'fig'), (2, 'fig'), (2, 'rye')) v(basket, item)")
        yield connection


def test_it_sees_ctes_temporary_tables_and_uncommitted_rows(connection):
    with_cte = "WITH sales AS (SELECT basket, 7 AS item FROM main.sales) " + COUNTS.format("sales")
    assert connection.sql(with_cte).fetchall() == [([7], 2)]
    connection.sql("CREATE TEMP TABLE recent AS FROM sales; BEGIN; INSERT INTO recent VALUES (3, 'fig')")
    assert connection.sql(COUNTS.format("recent")).fetchall() == [(["fig"], 3)]
    connection.sql("ROLLBACK")
    assert connection.sql(COUNTS.format("recent")).fetchall() == [(["fig"], 2)]


def test_a_stored_view_works_after_reopening(tmp_path):
    path = tmp_path / "shop.duckdb"
    with dbmine.connect(path) as db:
        db.sql(
            "CREATE TABLE sales AS SELECT range AS basket, 'fig' AS item FROM range(3);"
            f"CREATE VIEW v AS {COUNTS.format('sales')}"
        )
    with duckdb.connect(path, read_only=True) as connection:
        dbmine.install(connection)
        assert connection.sql("FROM v").fetchall() == [(["fig"], 3)]


def test_it_reads_a_nested_find_and_a_view_of_one(connection):
    inner = "FIND ITEMSETS RELATED TO item PER basket FROM sales WITH count 1"
    dbmine.connect(connection).sql(f"CREATE VIEW v AS {inner}")
    for source in ("v", f"({inner})"):
        outer = f"SELECT count FROM dmql('FIND ITEMSETS RELATED TO itemset FROM {source} WITH count 2')"
        assert connection.sql(outer).fetchall() == [(2,), (2,)]


def test_it_mines_once_per_query_and_not_to_describe(connection):
    connection.sql("CREATE SEQUENCE reads; SELECT nextval('reads')").fetchall()
    query = COUNTS.format("sales WHERE nextval(''reads'') > 0 FOR EACH 1 AS one")
    assert [row[1] for row in connection.sql(f"DESCRIBE {query}").fetchall()] == ["VARCHAR[]", "BIGINT"]
    assert connection.sql(f"SELECT count(*) FROM range(5), ({query})").fetchall() == [(5,)]
    assert connection.sql("SELECT currval('reads')").fetchall() == [(4,)]


def test_a_prepared_statement_sees_new_rows(connection):
    connection.sql(f"PREPARE counts AS {COUNTS.format('sales')}")
    assert connection.sql("EXECUTE counts").fetchall() == [(["fig"], 2)]
    connection.sql("INSERT INTO sales VALUES (3, 'fig')")
    assert connection.sql("EXECUTE counts").fetchall() == [(["fig"], 3)]


def test_it_outlives_the_cursor_that_installed_it():
    with duckdb.connect() as connection:
        with connection.cursor() as cursor:
            dbmine.install(cursor)
        del cursor
        gc.collect()
        dbmine.install(connection)
        dbmine.install(connection)
        assert len(connection.sql("FROM dmql('FIND ITEMSETS FROM (SELECT [1, 2]) WITH count 1')")) == 3


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("NULL", "one statement"),
        ("'HELP; HELP'", "one statement"),
        ("'FIND ITEMSETS AS r FROM sales'", "cannot make a table"),
    ],
)
def test_what_it_refuses(connection, argument, message):
    with pytest.raises(duckdb.Error, match=message):
        connection.sql(f"FROM dmql({argument})").fetchall()


def test_a_result_that_duckdb_takes_for_empty_keeps_its_order(db):
    """It estimates a POSITIONAL JOIN at no rows."""
    rows = "range(300000) a(i) POSITIONAL JOIN range(300000) b(j)"
    find = f"FIND SAMPLE FROM {rows} WITH fraction 100% ORDER BY i DESC"
    found = db.connection.sql("SELECT i FROM dmql(?)", params=[find]).fetchall()
    assert found == [(i,) for i in reversed(range(300000))]
