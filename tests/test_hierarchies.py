"""Concept hierarchies in the catalog, seen through the descriptions that use them."""

import pytest

import dbmine

AGES = "DEFINE HIERARCHY ages AS {0..29} < 'young', {30..59} < 'middle', {60..120} < 'senior'"
PLACES = """
CREATE TABLE places AS FROM (VALUES ('Lyon', 'Rhône', 'France'), ('Bron', 'Rhône', 'France'), ('Nice', 'Côte d''Azur',
    'France'), ('Bern', 'Bern', 'Switzerland'), ('Thun', 'Bern', 'Switzerland')) v(city, province, country);
DEFINE HIERARCHY place AS [city, province, country] FROM places
"""


def described(values, hierarchy, threshold):
    rows = f"(SELECT unnest({values}) AS v)"
    return f"FIND CHARACTERISTICS FROM {rows} USE HIERARCHY {hierarchy} WITH attribute threshold {threshold}"


def counts(rows):
    return {row[0]: row[1] for row in rows}


@pytest.mark.parametrize(("threshold", "level"), [(5, "city"), (3, "province"), (2, "country")])
def test_a_hierarchy_from_a_table(runner, threshold, level):
    runner.setup(PLACES)
    found = runner.rows(
        f"FIND CHARACTERISTICS RELATED TO city FROM places USE HIERARCHY place WITH attribute threshold {threshold}"
    )
    assert counts(found) == counts(runner.db.sql(f"SELECT {level}, count(*) FROM places GROUP BY 1").fetchall())
    assert not runner.notices


def test_ranges_hold_both_ends_and_what_lies_between_neighbours(runner):
    runner.setup(AGES)
    found = runner.rows(described("[0, 29, 29.5, 30, 59, 60, 120, NULL]", "ages", 3))
    assert counts(found) == {"young": 3, "middle": 2, "senior": 2, None: 1}


@pytest.mark.parametrize(
    ("definition", "values", "expected"),
    [
        ("{-9..-1} < 'cold', {0..} < 'warm'", "[-9, -0.5, 0, 1e9]", {"cold": 2, "warm": 2}),
        ("{0, 10} < 'a', {2.50, -3} < 'b'", "[0, 10, 2.5, -3]::DOUBLE[]", {"a": 2, "b": 2}),
        ("{0, 10.0} < 'a', {2.5, 1e2} < 'b'", "[0, 10, 2.5, 100]::DECIMAL(9, 3)[]", {"a": 2, "b": 2}),
        ("{+5, 007, .5} < 'a', {1_000} < 'b'", "[5, 7, 0.5, 1000]", {"a": 3, "b": 1}),
        ("{...5} < 'a', {1_000..2_000} < 'b'", "[-1, 5, 1500]", {"a": 2, "b": 1}),
        ("{.5..1.5} < 'a', {2...3} < 'b'", "[0.5, 1.5, 2, 3]", {"a": 2, "b": 2}),
        ("{'1.1', '2'} < 'a', {'1.10'} < 'b'", "['1.1', '1.10', '2']", {"a": 2, "b": 1}),
        ("{0..9} < 1, {10..19} < 2", "[1, 2, 3, 11]", {"1": 3, "2": 1}),
        ("{0..10, 5..20, 7} < 'a', {21..30} < 'b'", "[0, 7, 20, 21]", {"a": 3, "b": 1}),
        ("{' it''s ', 'x'} < 'a', {'a', 'y'} < 'b', {z} < c", "['it''s', 'x ', 'y', 'z']", {"b": 3, "c": 1}),
        ("[n, kind] FROM (VALUES (1.0, 'a'), (2.0, 'a'), (3.0, 'b')) v(n, kind)", "[1, 2, 3]", {"a": 2, "b": 1}),
        ("[n, kind] FROM (VALUES (1, 2), (2, 1), (3, 1)) v(n, kind)", "[1, 2, 3]", {"2": 1, "1": 2}),
    ],
)
def test_each_value_matches_one_member(db, definition, values, expected):
    db.sql(f"DEFINE HIERARCHY h AS {definition}")
    assert counts(db.sql(described(values, "h", 2)).fetchall()) == expected


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("{'a'} < 'b', {'a'} < 'c'", "'a' has two parents, 'b' and 'c'"),
        ("{0..30} < 'b', {30..40} < 'c'", "30 is in both .* two parents, 'b' and 'c'"),
        ("{0..30} < 'b', {1e1} < 'c'", "10 is in .* two parents, 'c' and 'b'"),
        ("{'a'} < 'b', {'b'} < 'c', {'c'} < 'a'", "cycle: 'a' < 'b' < 'c' < 'a'"),
        ("{'a', NULL} < 'b'", "NULL can be in no set"),
        ("{'a'} < 'a'", "cycle: 'a' < 'a'"),
        ("[c, p] FROM (VALUES ('a', 'b'), ('a', 'c')) v(c, p)", "The c 'a' has two parents, 'b' and 'c'"),
    ],
)
def test_a_fault_is_named_and_the_old_hierarchy_stays(db, definition, message):
    db.sql(AGES)
    with pytest.raises(dbmine.Error, match=message):
        db.sql(f"DEFINE OR REPLACE HIERARCHY ages AS {definition}")
    assert counts(db.sql(described("[1, 2]", "ages", 1)).fetchall()) == {"young": 2}


@pytest.mark.parametrize("threshold", [1, 3])
def test_lacking_values_are_kept_even_past_the_threshold(runner, threshold):
    runner.setup(AGES)
    assert counts(runner.rows(described("[1, 2, 3, -1, 200]", "ages", threshold))) == {"young": 3, "-1": 1, "200": 1}
    assert runner.notices == ["The hierarchy ages lacks 2 of the values of v, such as '-1'. They are kept as they are."]


def test_a_target_takes_no_hierarchy(db):
    db.sql(AGES)
    with pytest.raises(dbmine.Error, match="basket is under ACCORDING TO"):
        db.sql("FIND ASSOCIATION RULES RELATED TO item ACCORDING TO basket FROM sales USE HIERARCHY ages FOR basket")


def test_hierarchies_outlast_the_connection_until_dropped(tmp_path):
    path = str(tmp_path / "kept.duckdb")
    with dbmine.connect(path) as db:
        assert db.sql("SHOW HIERARCHIES").fetchall() == []
        db.sql(f"{PLACES}; {AGES}; DROP TABLE places")
    with dbmine.connect(path) as db:
        assert [row[0] for row in db.sql("SHOW HIERARCHIES").fetchall()] == ["ages", "place"]
        assert counts(db.sql(described("['Lyon', 'Nice']", "PLACE", 1)).fetchall()) == {"France": 2}
        with pytest.raises(dbmine.Error, match="already"):
            db.sql(AGES)
        db.sql("DROP HIERARCHY place; DROP HIERARCHY IF EXISTS place")
        assert db.sql("SHOW HIERARCHIES").fetchall() == [("ages", ["level 0", "level 1"], AGES)]
        with pytest.raises(dbmine.Error, match="no hierarchy place"):
            db.sql(described("['Lyon']", "place", 1))
