"""Descriptions, profiles and rules on attributes from rows in parts, against those from all rows at once."""

import warnings
from itertools import pairwise
from unittest.mock import patch

import pytest
from conftest import in_parts

import dbmine
from dbmine.kernels.parts import TableParts
from dbmine.learners.survey import parted_profile, traps
from dbmine.plan import Plan, Sql, Tally
from dbmine.runners import spilling, stepwise

ROWS = 6000
PEOPLE = f"""
CREATE TABLE people AS
SELECT i AS id, 'n' || i AS name, i // 500 AS wave, (hash(i) % 900000) / 10 AS income, (hash(i, 1) % 70)::INT AS age,
       TIMESTAMP '2015-01-01' + INTERVAL (i * 7) HOUR AS seen, if(i > 5000, NULL, 'c' || i // 2000) AS city,
       if(i < 3000, NULL, ln(i)) AS late, 'd' || i // 400 AS device, hash(i, 2) % 100 < age AS buys
FROM range({ROWS}) r(i);
DEFINE HIERARCHY wealth AS {{0..29999}} < 'poor', {{30000..59999}} < 'middling', {{60000..}} < 'rich';
DEFINE HIERARCHY region AS {{'c0', 'c1'}} < 'north'
"""
COLUMNS = {
    "id": "i",
    "user_id": "3 * (i * 7 % 6007)",
    "uniform": "hash(i) / 1e18",
    "sorted": "ln(i + 1)",
    "single": "(hash(i, 1) % 5000 / 7)::FLOAT",
    "far": "1e15 + hash(i, 2) % 1000",
    "spiked": "if(hash(i, 3) % 3 = 0, 0, if(i % 50 = 0, 9999, (hash(i, 4) % 30000)::INT - 500))",
    "ends": "coalesce(['inf', '-inf', 'nan', '-999', '-inf'][i % 700]::DOUBLE, sqrt(i))",
    "late": "if(i < 4000, NULL, (i * i % 1013)::INT)",
    "steps": "i // 1000",
    "flag": "i % 7 = 0",
    "nothing": "NULL::INT",
    "constant": "'one'",
    "moment": "if(i = 77, TIMESTAMP '1900-01-01', TIMESTAMP '2020-01-01' + INTERVAL (hash(i, 5) % 9999999) SECOND)",
    "day": "if(i = 5, 'infinity', DATE '2020-01-01' + (i // 9)::INT)",
    "clock": "TIME '00:00:00' + INTERVAL (i * 11) SECOND",
    "huge": "if(i < 2500, i % 900, (2 * (i % 2) - 1) * 1000000000000000000000000 + i // 4)::HUGEINT",
    "wide": "(hash(i, 6) % 4000)::HUGEINT",
    "price": "(hash(i, 7) % 100000 / 100)::DECIMAL(9, 2)",
    "name": "'é' || hash(i, 8)",
    "numeric": "if(i % 99 = 0, '', ' ' || hash(i, 9) % 3000)",
    "decimals": "if(i = 5999, '0.5', (i % 2000)::VARCHAR)",
    "strayed": "if(i = 5000, 'many', (i % 700)::VARCHAR)",
    "spelt": "if(i = 4444, 'N/A', ['k', 'K'][1 + i // 3000] || i % 300)",
}


@pytest.fixture(scope="module")
def db():
    with dbmine.connect() as db:
        db.sql(PEOPLE)
        columns = ", ".join(f'{value} AS "{name}"' for name, value in COLUMNS.items())
        db.sql(f"CREATE TABLE t AS SELECT {columns} FROM range({ROWS}) r(i)")
        yield db


def answer(db, statement):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = db.sql(statement).fetchall()
    return rows, [str(each.message) for each in caught if each.category is dbmine.Notice]


def parted_answer(db, statement, count):
    with in_parts(count) as cut:
        found = answer(db, statement)
    assert isinstance(cut[0], TableParts)
    return found


def nearly(rows):
    return [
        tuple(pytest.approx(each, rel=1e-11, abs=1e-11) if isinstance(each, float) else each for each in row)
        for row in rows
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "FIND CHARACTERISTICS FROM people WITH relation 30",
        "FIND CHARACTERISTICS RELATED TO id, name, device, seen, late FROM people",
        "FIND CHARACTERISTICS RELATED TO income, city USE HIERARCHY wealth FOR income, region FOR city FROM people "
        "WITH attribute 3 ANALYZE sum(age), avg(late), min(name), max(seen), count(city)",
        "FIND COMPARISON ACCORDING TO buys RELATED TO age, wave, income FROM people DISPLAY AS crosstab",
        "FIND COMPARISON RELATED TO age, seen FOR early WHERE id < 99 IN CONTRAST TO last WHERE id > 5500 FROM people",
    ],
)
def test_descriptions_from_small_tallies_of_each_part(db, statement):
    ends, sizes, run = [0, 0, 700, 1400, 2100, 2101, 4000, 5000, ROWS], [], stepwise.run

    def run_in_slices(plan, client, listener):
        """Only tallies get any rows."""
        steps = []
        for step in plan.steps[1:]:
            if isinstance(step, Tally):
                slices = (f"FROM ({plan.steps[0].query}) LIMIT {end - at} OFFSET {at}" for at, end in pairwise(ends))
                parts = (f"FROM ({step.query.replace('FROM _rows', f'FROM ({each})')})" for each in slices)
                step = Sql(step.name, " UNION ALL ".join(parts))
                tally = Plan((*steps, step, Sql("_size", f"SELECT count(*) FROM {step.name}")))
                sizes.append(run(tally, client, listener).fetchall()[0][0])
            steps.append(step)
        return run(Plan(tuple(steps), plan.notices), client, listener)

    rows, notices = answer(db, statement)
    with patch.object(stepwise, "run", run_in_slices):
        assert answer(db, statement) == (nearly(rows), notices)
    assert len(sizes) == 2
    assert max(sizes) < (ROWS / 2 if "relation" in statement or "crosstab" in statement else 100)


@pytest.mark.parametrize(("count", "order"), [(2, "id"), (9, "id"), (5, "uniform")])
def test_profile(db, count, order):
    statement = f"FIND PROFILE FROM (FROM t ORDER BY {order})"
    rows, _ = answer(db, statement)
    assert sum(len(row[-1]) for row in rows) > 15
    assert parted_answer(db, statement, count)[0] == nearly(rows)


def test_profile_looks_at_the_same_few_of_many_texts(db):
    texts = "if(i % 40 = 0, ['?', 'x', 'X'][1 + i % 3], CASE i WHEN 1 THEN '-' WHEN 5001 THEN '.' ELSE 'k' || -i END)"
    statement = f"FIND PROFILE FROM (SELECT {texts} AS x FROM range({ROWS}) r(i))"
    with patch.object(traps, "LOOKED_AT", 100), patch.object(parted_profile, "LOOKED_AT", 100):
        rows, _ = answer(db, statement)
        assert [each[:3] for each in rows[0][-1]] == ["'-'", "'?'", "cat"]
        assert parted_answer(db, statement, 6)[0] == rows


def test_twins_and_leaks(db):
    statement = f"""
        FIND PROFILE ACCORDING TO target FROM (
            SELECT i % 5 AS a, 'x' || (a + 2) % 5 AS a_twin, (a + i // 1000) % 5 AS d, 2 * d AS d_twin,
                   nullif(i % 3, 0) AS b, nullif(i % 3, 1) AS b_twin, i * i AS c, c::DOUBLE AS c_twin,
                   if(i = 5998, -1, c) AS nearly_c, hash(i) % 2 = 0 AS target, 1e6 * target::INT + i AS leak
            FROM range({ROWS}) r(i)
        )
    """
    rows, _ = answer(db, statement)
    assert [row[0] for row in rows if "says" in str(row[-1])] == [
        each + end for each in "adbc" for end in ("", "_twin")
    ]
    assert [row[0] for row in rows if "away" in str(row[-1])] == ["leak"]
    with patch.object(spilling, "footprint", len):  # parts of 1,000 rows, in each of which a and d pair off
        assert parted_answer(db, statement, 6)[0] == nearly(rows)


@pytest.mark.parametrize(("count", "bins"), [(2, 4), (9, 5), (5, 60)])
def test_ids_flags_and_bins(db, count, bins):
    statement = f"FIND FREQUENT ITEMSETS FROM t WITH count 1, max_length 1, bins {bins} ORDER BY ALL"
    expected = answer(db, statement)
    assert "Left out as an id: id, user_id, name." in expected[1][0]
    assert parted_answer(db, statement, count) == expected


@pytest.mark.parametrize(
    "statement",
    [
        "FIND ASSOCIATION RULES FROM people WITH support 5%, confidence 80%",
        "FIND ASSOCIATION RULES ACCORDING TO buys RELATED TO age, late, [city, device] AS tags FROM people "
        "WITH support 2%, confidence 50%",
        "FIND FREQUENT ITEMSETS RELATED TO age, income PER nullif(id // 3, 7) FROM people WITH support 10%",
        "FIND FREQUENT ITEMSETS RELATED TO city, late WEIGHTED BY age FROM people WITH support 1%",
        "FIND FREQUENT ITEMSETS FROM (SELECT name, buys, age > 9 AS a, wave % 2 AS b FROM people) WITH count 1",
    ],
)
def test_rules_on_attributes(db, statement):
    rows, notices = answer(db, f"{statement} ORDER BY ALL")
    assert rows
    assert parted_answer(db, f"{statement} ORDER BY ALL", 4) == (nearly(rows), notices)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("i, if(i = 5000, 'N/A', i::VARCHAR) AS x", "x holds numbers but for values such as 'N/A'"),
        ("'k' || i % 900 || ',fig' AS x", "holds lines such as 'k0,fig'"),
    ],
)
def test_misread_files_are_refused(db, columns, message):
    with in_parts(4), pytest.raises(dbmine.Error, match=message):
        db.sql(f"FIND FREQUENT ITEMSETS FROM (SELECT {columns} FROM range({ROWS}) r(i)) WITH support 1%")


def test_an_input_that_changes_between_readings_is_refused(db):
    db.sql("CREATE SEQUENCE readings")
    source = f"(SELECT age, city FROM people WHERE nextval('readings') <= {ROWS})"
    with in_parts(4), pytest.raises(dbmine.Error, match="other rows the second time"):
        db.sql(f"FIND FREQUENT ITEMSETS FROM {source} WITH support 1%")
