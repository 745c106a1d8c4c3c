"""Short cuts that only an input of many chunks takes."""

import pytest

ROWS = 300_000
SALES = f"SELECT 'basket ' || i // 5 % 40000 AS basket, 'item ' || hash(i) % 30 AS item FROM range({ROWS}) r(i)"


@pytest.mark.parametrize("way", ["{}", "FROM dmql($${}$$)"])
def test_a_text_key_that_comes_in_several_runs_is_one_basket(db, way):
    db.sql(f"CREATE TABLE runs AS {SALES}")
    find = "FIND ITEMSETS RELATED TO item PER basket FROM runs WITH count 1, max_length 1"
    found = db.sql(f"SELECT itemset[1], count FROM ({way.format(find)})").fetchall()
    assert dict(found) == dict(db.sql("SELECT item, count(DISTINCT basket) FROM runs GROUP BY item").fetchall())


@pytest.mark.parametrize("statement", ["SCALING", "SCALING FOR EACH kind", "OUTLIERS FOR EACH kind USING zscore"])
def test_rows_keep_their_order_on_two_threads(db, statement):
    db.sql(f"SET threads = 2; CREATE TABLE t AS SELECT i, i % 3 AS kind, sin(i) AS x FROM range({ROWS}) r(i)")
    found = db.sql(f"FIND {statement} RELATED TO x FROM t").fetchnumpy()
    assert found["i"].tolist() == list(range(ROWS))
    assert "_place" not in found
