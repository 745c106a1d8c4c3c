"""The iceberg cube, against GROUP BY CUBE."""

from collections import Counter

import pytest

import dbmine

FACTS = """
CREATE TABLE facts AS
SELECT ['a', 'it''s', NULL][1 + (hash(i, 1) % 3)::INTEGER] AS a, nullif(hash(i, 2) % 40, 0)::INTEGER AS "b ""b",
       ['nan', '0.0', '-0.0', '1.5', NULL][1 + (hash(i, 3) % 5)::INTEGER]::DOUBLE AS size,
       DATE '2020-01-01' + (hash(i, 4) % 4)::INTEGER AS mask, [i % 2, NULL] AS e, i % 7 = 0 AS shop,
       CASE WHEN a <> 'a' THEN i - 300 END AS amount
FROM range(6000) r(i)
"""
DIMENSIONS = 'a, "b ""b", size, mask, e'
AGGREGATES = "sum(amount), avg(amount), min(amount), max(amount), count(amount)"


def cells(rows):
    return Counter(tuple(repr(round(x + 0.0, 6) if isinstance(x, int | float) else x) for x in row) for row in rows)


@pytest.mark.parametrize(("setting", "least"), [("count 2", 2), ("count 25", 25), ("support 5%", 300)])
def test_the_cells_are_those_of_cube_having(runner, setting, least):
    runner.setup(FACTS)
    found = runner.rows(
        f"FIND ICEBERG CUBE RELATED TO {DIMENSIONS} FROM facts WITH {setting} ANALYZE {AGGREGATES}, grouping_id"
    )
    expected = f"""SELECT {DIMENSIONS}, count(*), {AGGREGATES}, grouping_id({DIMENSIONS})
        FROM facts GROUP BY CUBE ({DIMENSIONS}) HAVING count(*) >= {least}"""
    assert cells(found) == cells(runner.db.sql(expected).fetchall())
    assert "grouping_id tells which" in runner.notices[0]


EXTREMES = "min(x), max(x), count(x)"


@pytest.mark.parametrize(
    ("value", "aggregates"),
    [
        *(
            (value, f"sum(x), {EXTREMES}")
            for value in (
                "i % 5 = 0",
                "(i - 100)::TINYINT",
                "(4294967295 - i)::UINTEGER",
                "(9223372036854775807 - i) * (i % 3 - 1)",
                "(18446744073709551615 - i)::UBIGINT",
                "123456789012345678901234567890123456 * (i % 3 - 1) + i",
                "(123456789012345678901234567890 * (i % 3 - 1) + i)::VARCHAR::BIGNUM",
                "(i * 0.07 - 9)::DECIMAL(9, 2)",
                "(i * 0.001 - 0.1)::DECIMAL(3, 3)",
                "(i - 99)::DECIMAL(5, 0)",
                "(9999999999999999.99 - i * 0.01)::DECIMAL(18, 2)",
                "(i * 0.0000000001 - 12345678901234567890123456)::DECIMAL(38, 10)",
                "(i / 4)::FLOAT",
                "CASE i WHEN 7 THEN 'nan'::DOUBLE WHEN 8 THEN 'inf' WHEN 9 THEN '-inf' ELSE i END",
            )
        ),
        ("DATE '2020-01-01' + (i * 37 % 101)::INTEGER", EXTREMES),
        ("CASE i WHEN 8 THEN DATE 'infinity' WHEN 9 THEN '-infinity' ELSE '2020-01-01' END", EXTREMES),
        ("TIMESTAMP '2020-01-01' + to_microseconds(i * 37 % 101)", EXTREMES),
        ("(['a', 'B', 'c'][1 + i % 3] || i) COLLATE nocase", EXTREMES),
        ("[i % 7, i]", EXTREMES),
    ],
)
def test_aggregates_have_the_values_and_types_of_group_by(runner, value, aggregates):
    runner.setup(
        f"CREATE TABLE t AS SELECT i % 4 AS a, i % 5 AS b, CASE WHEN a < 3 THEN {value} END AS x FROM range(200) r(i)"
    )
    found = runner.relation(f"FIND CUBE RELATED TO a, b FROM t WITH count 1 ANALYZE {aggregates}")
    expected = runner.db.sql(f"SELECT a, b, count(*), {aggregates} FROM t GROUP BY CUBE (a, b)")
    assert found.types == expected.types
    assert Counter(map(repr, found.fetchall())) == Counter(map(repr, expected.fetchall()))


@pytest.mark.parametrize("value", ["'9e37'::HUGEINT", "'9e37'::DECIMAL(38, 0)", "repeat('9', 38 + i)::BIGNUM"])
def test_a_sum_past_128_bits_is_refused_by_name(db, value):
    with pytest.raises(dbmine.Error, match="A sum of x has more than 38 digits"):
        db.sql(f"FIND CUBE RELATED TO i FROM (SELECT i, {value} AS x FROM range(3) r(i)) ANALYZE sum(x)").fetchall()


def test_measures_take_other_names(runner):
    runner.setup(FACTS)
    found = runner.relation(
        "FIND CUBE RELATED TO mask FOR EACH shop FROM facts WITH count 1 "
        "ANALYZE count(*) AS n, count, count%, count% AS share, grouping_id AS g, avg(amount > 0) AS p SUCH THAT n > 220"
    )
    expected = """SELECT shop, mask, count(*) AS n, n, n / max(n) OVER (PARTITION BY shop) AS share, share,
        grouping_id(mask), avg((amount > 0)::INTEGER) FROM facts GROUP BY shop, CUBE (mask) HAVING n > 220"""
    assert found.columns == ["shop", "mask", "count", "n", "count%", "share", "g", "p"]
    assert cells(found.fetchall()) == cells(runner.db.sql(expected).fetchall())


def test_descriptions_take_the_same_aggregates(runner):
    runner.setup(FACTS)
    found = runner.rows(
        "FIND CHARACTERISTICS RELATED TO shop FROM facts ANALYZE count(*) AS n, count% AS share, min(mask), max(a)"
    )
    expected = """SELECT shop::VARCHAR, count(*) AS n, n / 6000, n, n / 6000, min(mask), max(a) FROM facts GROUP BY 1"""
    assert cells(found) == cells(runner.db.sql(expected).fetchall())


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ("count(DISTINCT basket)", "no DISTINCT"),
        ("median(basket)", "ANALYZE takes"),
        ("sum(item)", "needs a number"),
        ("sum(basket) AS count", "another name"),
        ("count AS item", "another name"),
    ],
)
def test_what_analyze_refuses(db, measure, message):
    with pytest.raises(dbmine.Error, match=message):
        db.sql(f"FIND CUBE RELATED TO item FROM sales ANALYZE {measure}")


def test_support_is_a_share_of_each_group(runner):
    runner.setup(FACTS)
    found = runner.rows("FIND CUBE RELATED TO mask, e FOR EACH shop FROM facts WITH support 12.5%")
    expected = """SELECT shop, mask, e, count(*) AS n FROM facts GROUP BY shop, CUBE (mask, e)
        QUALIFY 8 * n >= max(n) OVER (PARTITION BY shop)"""
    assert cells(found) == cells(runner.db.sql(expected).fetchall())


def test_the_full_cube_is_never_built(db):
    columns = ", ".join(f"hash(i, {at}) % 1000 AS d{at}" for at in range(60))
    found = db.sql(f"FIND CUBE FROM (SELECT {columns} FROM range(2000) r(i)) WITH count 30").fetchall()
    assert found == [(*[None] * 60, 2000)]


def test_too_few_rows_and_too_many_cells(db):
    assert db.sql("FIND CUBE FROM sales WITH count 8").fetchall() == []
    assert db.sql("FIND CUBE FROM sales WHERE false WITH count 1").fetchall() == []
    assert len(db.sql("FIND CUBE FROM sales WITH count 1, max_results 16").fetchall()) == 16
    with pytest.raises(dbmine.Error, match="more cells than max_results"):
        db.sql("FIND CUBE FROM sales WITH count 1, max_results 15").fetchall()
