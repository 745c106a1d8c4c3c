"""What must hold of every method."""

import numpy as np
import pytest
from conftest import stock
from random_tables import ATTRIBUTES, EVERY_MODEL, find, mixed

import dbmine

pytestmark = pytest.mark.parametrize(("target", "method"), EVERY_MODEL)


def attributes_for(method):
    """A method sees only numbers and categories, so one of them is enough to try every type."""
    return ATTRIBUTES if method == "tree" else "n, f, flag, e"


def scores(db, source, target):
    column = "prediction" if target == "amount" else "probability"
    return [score for (score,) in db.sql(f"SELECT {column} FROM {source}").fetchall()]


def test_it_learns_and_every_client_scores_alike(tmp_path, target, method):
    with dbmine.connect(tmp_path / "m.duckdb") as db:
        db.sql(f"CREATE TABLE t AS {mixed(500)}; CREATE TABLE new AS {mixed(200, seed=1)}")
        db.sql('INSERT INTO new ("it\'s ""t""") VALUES (\'unseen\'), (NULL)')
        db.sql(f"CREATE MODEL m AS {find(target, method)}")
        applied = db.sql("APPLY MODEL m TO new WITH reasons true")
        assert applied.select("amount").fetchall() == db.sql("SELECT amount FROM new").fetchall()
        assert applied.aggregate("count(prediction), count(reasons), max(len(reasons)) > 0").fetchall() == [
            (202, 202, True)
        ]
        expected = scores(db, "(APPLY MODEL m TO new)", target)
        assert scores(db, "dmql('APPLY MODEL m TO new')", target) == scores(db, "apply_m('new')", target) == expected
        metric, value, baseline = db.sql("EVALUATE MODEL m ON new").fetchall()[0]
        assert value < 0.95 * baseline if metric == "mae" else value > baseline + 0.02
    if method != "knn":
        rows = stock(
            ":memory:", f"ATTACH '{tmp_path / 'm.duckdb'}' AS other (READ_ONLY); FROM other.apply_m('other.new')"
        )
        assert [row.get("probability", row["prediction"]) for row in rows] == pytest.approx(expected)


def test_a_group_gets_the_model_of_its_own_rows_in_any_order_on_any_threads(db, target, method):
    db.sql(f"CREATE TABLE t AS SELECT *, n % 2 AS g FROM ({mixed(300)}) WHERE n IS NOT NULL OR three = 'mid' AND two")
    related = attributes_for(method).removeprefix("n, ")
    db.sql(f"CREATE MODEL each AS {find(target, method, related=related)} FOR EACH g")
    db.sql(
        f"SET threads = 1; CREATE MODEL one AS {find(target, method, '(FROM t WHERE g = 1 ORDER BY amount)', related)}"
    )
    db.sql("RESET threads")
    own = [scores(db, f"apply_{model}('t') WHERE g = 1", target) for model in ("each", "one")]
    assert np.allclose(*own, rtol=1e-6)
    assert db.sql(
        "SELECT DISTINCT prediction IS NOT NULL FROM (APPLY MODEL each TO t WITH reasons true)"
    ).fetchall() == [(True,)]


def test_few_rows(db, target, method):
    """Only three rows get to the method. The others test the shape of its result, which three classes do not change."""
    db.sql(f"CREATE TABLE t AS {mixed(60)}")
    assert db.sql(find(target, method, "(FROM t LIMIT 0)", "n")).fetchall() == []
    for rows in ["LIMIT 3", *["LIMIT 1", "WHERE n IS NULL"] * (target != "three" or method == "tree")]:
        statement = find(target, method, f"(FROM t {rows})", "n" if "WHERE" in rows else attributes_for(method))
        if method == "auto" and rows == "LIMIT 1":
            with pytest.raises(dbmine.DataError, match="needs two rows"):
                db.sql(statement)
            continue
        db.sql(f"CREATE OR REPLACE MODEL m AS {statement}")
        assert db.sql("DESCRIBE MODEL m").fetchall()
        assert np.isfinite(scores(db, "apply_m('t')", target)).all(), rows
