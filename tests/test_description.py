"""Characteristic and discriminant rules, against plain GROUP BYs."""

import random
import warnings
from decimal import Decimal

import duckdb
import pytest

import dbmine

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice")

PEOPLE = """
CREATE TABLE people AS
SELECT 'p' || i AS name, ['art', 'law', 'it''s', NULL][1 + i % 4] AS major, i * 37 % 80 AS age, i // 7 % 2 = 0 AS coin,
       DATE '2020-01-01' + i::INTEGER AS day, i * 13 % 101 AS pay, age + i % 30 > 50 AS senior
FROM range(1000) r(i)
"""
DECADE = "format('[{}, {})', age // 10 * 10, age // 10 * 10 + 10)"
BY_CLASS = f"""
SELECT *, n / sum(n) OVER (PARTITION BY class), n / sum(n) OVER (PARTITION BY decade)
FROM (SELECT CLASS_OF_ROW AS class, {DECADE} AS decade, count(*) AS n FROM people WHERE class IS NOT NULL GROUP BY ALL)
"""


@pytest.fixture
def people(db):
    db.sql(PEOPLE)
    return db


def same(found, expected):
    def tidy(rows):
        return sorted(([round(x, 9) if isinstance(x, float) else x for x in row] for row in rows), key=repr)

    expected = tidy(expected.fetchall())
    assert expected
    assert tidy(found) == expected


def test_characteristics_are_one_group_by(runner):
    runner.setup(PEOPLE)
    found = runner.rows(
        "mine characteristics analyze count%, sum(pay), avg(pay), min(pay), count(major) "
        "in relevance to name, major, age, day from people"
    )
    assert runner.notices == [
        "Left NULL, having too many values and nothing more general: name. "
        "Text needs USE HIERARCHY, or try_cast if it holds numbers."
    ]
    expected = f"""SELECT NULL, major, {DECADE}, year(day)::VARCHAR, count(*), count(*) / 1000, sum(pay), avg(pay),
        min(pay), count(major) FROM people GROUP BY ALL"""
    same(found, runner.db.sql(expected))


def test_each_group_has_its_own_weights_and_noise(people):
    found = people.sql("GENERALIZE DATA RELATED TO age FOR EACH senior FROM people WITH noise threshold 10%")
    expected = f"""SELECT senior, {DECADE}, count(*), count(*) / sum(count(*)) OVER (PARTITION BY senior) AS t
        FROM people GROUP BY 1, 2 QUALIFY t >= 0.1"""
    same(found.fetchall(), people.sql(expected))


@pytest.mark.parametrize("most", [1, 5, 20, 60])
def test_the_relation_threshold_holds_and_loses_no_row(people, most):
    rows = people.sql(
        f"GENERALIZE DATA RELATED TO major, age, day FROM people WITH relation threshold {most}"
    ).fetchall()
    assert most / 5 <= len(rows) <= most
    assert sum(row[3] for row in rows) == 1000


@pytest.mark.parametrize(
    ("classes", "class_of_row"),
    [
        ("ACCORDING TO senior", "senior"),
        ("FOR a WHERE senior IN CONTRAST TO b", "if(senior, 'a', 'b')"),
        ("for a where senior versus b where not senior and coin", "CASE WHEN senior THEN 'a' WHEN coin THEN 'b' END"),
    ],
)
def test_t_and_d_weights(runner, classes, class_of_row):
    runner.setup(PEOPLE)
    found = runner.rows(f"mine comparison related to age {classes} from people")
    same(found, runner.db.sql(BY_CLASS.replace("CLASS_OF_ROW", class_of_row)))


def test_an_irrelevant_attribute_is_left_null(runner):
    runner.setup(PEOPLE)
    statement = "FIND DISCRIMINANT RULES RELATED TO coin, age ACCORDING TO senior FROM people"
    assert {row[1] for row in runner.rows(statement)} == {None}
    assert runner.notices == ["Left NULL, as telling too little of the class: coin."]
    assert {row[1] for row in runner.rows(f"{statement} WITH relevance 0")} == {"true", "false"}


def test_a_rule_tells_a_missing_value_from_an_attribute_left_out(people):
    found = people.sql("FIND CHARACTERISTICS RELATED TO name, major FROM people DISPLAY AS rules").fetchall()
    assert {row[0] for row in found} == {f"major {x} [t: 25.0%]" for x in ("= art", "= law", "= it's", "IS NULL")}


def test_a_crosstab_has_the_totals_of_a_cube(people):
    found = people.sql("FIND CHARACTERISTICS RELATED TO coin, senior FROM people ANALYZE avg(pay) DISPLAY AS crosstab")
    expected = """SELECT coalesce(coin::VARCHAR, 'all'), coalesce(senior::VARCHAR, 'all'), count(*), count(*) / 1000,
        avg(pay) FROM people GROUP BY CUBE (coin, senior)"""
    same(found.fetchall(), people.sql(expected))


def test_roll_up_and_drill_down_along_the_calendar(people):
    def sizes(*statements):
        return [len(people.sql(each).fetchall()) for each in statements]

    up, down = "ROLL UP ON day", "DRILL DOWN ON day"
    assert sizes("FIND CHARACTERISTICS RELATED TO day FROM people", down, down, down) == [3, 11, 33, 1000]
    assert sizes(down, up, up, up, up, up) == [1000, 33, 11, 3, 1, 1]  # a step past either end is not remembered
    assert sizes(up, up, down, down, down) == [1, 1, 1, 3, 11]
    with pytest.raises(dbmine.Error, match="no attribute age"):
        people.sql("ROLL UP ON age")
    assert sizes(up) == [3]


def test_timestamps_of_a_few_days_are_days(db):
    rows = "(SELECT TIMESTAMP '2024-03-01' + INTERVAL (i) HOUR AS t FROM range(48) r(i))"
    assert db.sql(f"FIND CHARACTERISTICS FROM {rows}").fetchall() == [("2024-03-01", 24, 0.5), ("2024-03-02", 24, 0.5)]


@pytest.mark.parametrize(
    ("kind", "unit", "offset"),
    [
        ("DOUBLE", "0.01", "0"),
        ("DOUBLE", "1e-12", "0"),
        ("DOUBLE", "0.001", "123456789"),
        ("DOUBLE", "1e20", "0"),
        ("FLOAT", "0.01", "0"),
        ("DECIMAL(9, 3)", "0.005", "-7"),
        ("TINYINT", "1", "-28"),
        ("UBIGINT", "1", "100"),
        ("BIGINT", "10000000000", "-1"),
        ("BIGINT", "100", "1700000000000000"),
    ],
)
def test_each_number_lies_in_its_range(db, kind, unit, offset):
    numbers = [Decimal(offset) + Decimal(unit) * at for at in range(-100, 101)]
    random.Random(1).shuffle(numbers)
    db.sql(f"CREATE TABLE t AS SELECT unnest({[f'{each:f}' for each in numbers]})::{kind} AS x")
    first = "FIND CHARACTERISTICS FROM t"
    for statement in (first, "DRILL DOWN ON x", "DRILL DOWN ON x", first, "ROLL UP ON x"):
        rows = db.sql(statement).fetchall()
        assert sum(row[1] for row in rows) == len(numbers)
        assert statement != first or 3 <= len(rows) <= 8
        for label, count, _ in rows:
            low, high = map(Decimal, label[1:-1].split(", "))
            assert count == sum(low <= each < high for each in numbers), label


@pytest.mark.parametrize(
    ("values", "threshold", "labels"),
    [
        ("[-1e-10, 0, 0.9999999999999, 1, 1.5]", 3, {"[-1, 0)", "[0, 1)", "[1, 2)"}),
        ("['nan', '-inf', NULL, '-0.0', '0']::DOUBLE[]", 8, {"nan", "-inf", None, "0"}),
        ("['nan', NULL, '1', '2', '3', '4', '9']::DOUBLE[]", 3, {"nan", None, "[0, 5)", "[5, 10)"}),
        ("[-1e308, 0, 1, 1e308]", 2, {None}),
        ("[0.7, 0.1]::FLOAT[]", 8, {"0.7", "0.1"}),
        ("[9007199254740992, 9007199254740993]", 8, {"9007199254740992", "9007199254740993"}),
    ],
)
def test_numbers_at_the_edges(db, values, threshold, labels):
    found = db.sql(f"FIND CHARACTERISTICS FROM (SELECT unnest({values}) AS x) WITH attribute threshold {threshold}")
    assert {row[0] for row in found.fetchall()} == labels


def test_no_rows_and_awkward_names(runner):
    rows = '(SELECT 1 AS "a ""b", \'{x}\' AS levels, 2.5 AS size, true AS general, 3 AS "it\'s {0}")'
    assert runner.rows(f"FIND CHARACTERISTICS FROM {rows}") == [("1", "{x}", "2.5", "true", "3", 1, 1.0)]
    assert runner.rows(f"FIND COMPARISON ACCORDING TO general FROM {rows} WHERE false DISPLAY AS rules") == []


def test_the_textbook_names_its_result(people):
    people.sql("mine characteristics as n analyze count% in relevance to senior from people")
    same(
        people.sql("FROM n").fetchall(),
        people.sql("SELECT senior::VARCHAR, count(*), count(*) / 1000 FROM people GROUP BY 1"),
    )


def test_500_columns(db):
    db.sql("SET memory_limit = '1GB'")
    columns = ", ".join(f"i % 2 * {at} AS c{at}" if at % 10 == 0 else f"'v' || i % 2 AS c{at}" for at in range(1, 501))
    rows = db.sql(f"FIND CHARACTERISTICS FROM (SELECT {columns} FROM range(100) r(i))").fetchall()
    assert [row[-4:] for row in rows] == [("v0", "0", 50, 0.5), ("v1", "500", 50, 0.5)]


def test_explain_runs_on_plain_duckdb(tmp_path):
    path = str(tmp_path / "people.duckdb")
    statement = "FIND CHARACTERISTICS RELATED TO major, age, pay, day FROM people USE HIERARCHY h FOR age"
    with dbmine.connect(path) as db:
        db.sql(f"{PEOPLE}; DEFINE HIERARCHY h AS {{0..29}} < 'young', {{30..}} < 'old'")
        expected, text = db.sql(statement).fetchall(), db.sql(f"EXPLAIN {statement}").fetchall()[0][0]
    with duckdb.connect(path) as plain:
        assert plain.sql(text).fetchall() == expected


def test_a_stream_is_read_once(people):
    statement = "FIND CHARACTERISTICS RELATED TO major, age FROM {}"
    rows = people.sql("FROM people").to_arrow_table()
    people.connection.register("stream", rows.to_reader())
    assert people.sql(statement.format("stream")).fetchall() == people.sql(statement.format("people")).fetchall()


def test_a_value_called_all_is_no_total(db):
    rows = "FROM (VALUES ('all'), ('all'), ('some')) v(access)"
    found = db.sql(f"SELECT access, count FROM (FIND CHARACTERISTICS {rows} DISPLAY AS crosstab)").fetchall()
    assert sorted(found) == [('"all"', 2), ("all", 3), ("some", 1)]


def test_a_step_that_has_nowhere_to_go_says_so(people):
    people.sql("FIND CHARACTERISTICS RELATED TO major, age FROM people")
    with pytest.warns(dbmine.Notice, match="major is as fine as it can be"):
        people.sql("DRILL DOWN ON major")
    with warnings.catch_warnings(action="error"):
        people.sql("DRILL DOWN ON age")
