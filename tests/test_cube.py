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
