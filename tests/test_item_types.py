import pytest
from conftest import ODD_SETTINGS, Runner

# Three ascending values of each type.
VALUES = {
    "BOOLEAN": ["false", "true", "NULL"],
    "TINYINT": ["-128", "0", "127"],
    "INTEGER": ["-2147483648", "5", "2147483647"],
    "BIGINT": ["-9223372036854775807", "5", "9223372036854775807"],
    "UBIGINT": ["0", "18446744073709551614", "18446744073709551615"],
    "HUGEINT": ["-1", "170141183460469231731687303715884105726", "170141183460469231731687303715884105727"],
    "DECIMAL(30,2)": ["-0.01", "0", "12345678901234567890.12"],
    "FLOAT": ["-0.1", "0.1", "'inf'"],
    "VARCHAR": ["''", "'it''s; \"x\"'", "'é'"],
    "BLOB": ["''", r"'\x00'", r"'\xFF'"],
    "UUID": [f"'{digit * 32}'" for digit in "09f"],
    "DATE": ["'0001-01-01'", "'2024-02-29'", "'9999-12-31'"],
    "TIME": ["'00:00:00'", "'12:00:00.5'", "'23:59:59'"],
    "TIMESTAMPTZ": ["'2024-01-01 00:00:00+05'", "'2024-01-01 00:00:00+00'", "'2025-01-01'"],
    "INTERVAL": ["'1 second'", "'1 day'", "'1 year'"],
    "ENUM('z', 'm', 'a')": ["'z'", "'m'", "'a'"],
    "STRUCT(a INTEGER, b VARCHAR)": ["(1, 'x')", "(1, 'y')", "(2, 'a')"],
}


@pytest.fixture(params=VALUES)
def typed(request, runner):
    first, second, third = (f"({value})::{request.param}" for value in VALUES[request.param])
    runner.setup(f"CREATE TABLE t AS FROM (VALUES (1, {third}), (1, {first}), (1, {second}), (2, {first})) v(k, x)")
    return runner


def test_items_keep_their_type_and_order(typed):
    expected = typed.db.sql("SELECT list(x ORDER BY x) FILTER (x IS NOT NULL) AS itemset FROM t WHERE k = 1")
    for items in ("x PER k FROM t", "list(x) FROM t GROUP BY k"):
        found = typed.relation(f"FIND ITEMSETS RELATED TO {items} WITH count 1 TOP 1 BY len(itemset)").select("itemset")
        assert found.types == expected.types
        assert found.select("itemset::VARCHAR").fetchall() == expected.select("itemset::VARCHAR").fetchall()


def test_keys_groups_and_attributes_may_have_any_type(typed):
    [(distinct,)] = typed.db.sql("SELECT count(DISTINCT x) FROM t").fetchall()
    assert typed.rows("FIND ITEMSETS RELATED TO k PER x FROM t WITH count 1 TOP 1") == [([1], 1.0, distinct)]
    groups = typed.relation("FIND ITEMSETS RELATED TO [k] FOR EACH x FROM t WITH count 1 TOP 1")
    assert (len(groups), groups.types[0]) == (3, typed.db.sql("SELECT x FROM t").types[0])
    counts = [row[-1] for row in typed.rows("FIND ITEMSETS RELATED TO x FROM t WITH count 1, flags false TOP 9")]
    assert counts == [2, 1, 1][:distinct]


def test_a_null_key_is_left_out_where_text_comes_as_views(runner):
    runner.setup(f"{ODD_SETTINGS}; CREATE TABLE t AS FROM (VALUES ('a', 'fig'), (NULL, 'rye')) v(basket, item)")
    assert runner.rows("FIND ITEMSETS RELATED TO item PER basket FROM t WITH count 1") == [(["fig"], 1, 1)]


@pytest.mark.parametrize("way", ["stepwise", "parted"])
def test_long_text_is_coded_batch_by_batch(way, monkeypatch):
    """Some batches have only NULL items, and the baskets of others are scattered."""
    monkeypatch.setattr("dbmine.runners.grouping.BATCH_ROWS", 2048)
    runner = Runner(way)
    runner.setup(
        """
        CREATE TABLE t AS SELECT md5(nullif(i % 1500, 7)::VARCHAR) AS basket,
            CASE WHEN i NOT BETWEEN 2000 AND 4500 AND i % 11 > 0 THEN md5((hash(i) % (3 + i // 3000))::VARCHAR) END AS item
        FROM range(12000) r(i)
        """
    )
    found = runner.rows("FIND ITEMSETS RELATED TO item PER basket FROM t WITH count 1, min_length 2, max_length 2")
    pairs = """
        SELECT [a.item, b.item], count(DISTINCT basket) FROM t a JOIN t b USING (basket) WHERE a.item < b.item GROUP BY 1
    """
    expected = runner.db.sql(pairs).fetchall()
    assert len(expected) == 15
    assert sorted((row[0], round(row[1] * 1499)) for row in found) == sorted(expected)
