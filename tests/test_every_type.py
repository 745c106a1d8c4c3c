"""Each type in each clause of each task gives a result, or an error in our own words. FUZZ=200 tries them all."""

import random
from contextlib import suppress

import pytest
from every_type import PLACES, VALUES, statement, table
from test_fuzzing import TIMES

import dbmine
from dbmine.language.syntax import Clause
from dbmine.tasks.registry import TASKS

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice", "error::RuntimeWarning")

NAMED = {task.name: task for task in TASKS}


@pytest.fixture(scope="module")
def typed():
    """Runs a task with a column of some type in a clause."""
    with dbmine.connect() as db:

        def run(kind, task, clause, column="x"):
            db.sql(table(kind))
            return db.sql(statement(task, clause, column))

        yield run


@pytest.mark.parametrize("kind", VALUES)
def test_no_raw_error(typed, kind):
    for task, clause in random.Random(kind).sample(PLACES, min(TIMES, len(PLACES))):
        with suppress(dbmine.StatementError, dbmine.DataError, dbmine.LimitError):
            typed(kind, task, clause).select("COLUMNS(*)::VARCHAR").fetchall()


@pytest.mark.parametrize("kind", ["HUGEINT", "wide DECIMAL", "UUID", "BLOB", "TIMESTAMPTZ", "STRUCT", "infinity"])
def test_a_key_is_as_good_as_its_number(typed, kind):
    """Each value of x goes with one of tm."""
    by_key, by_number = (typed(kind, NAMED["ASSOCIATION RULES"], Clause.PER, key).fetchall() for key in ("x", "tm"))
    assert sorted(by_key) == sorted(by_number) != []


@pytest.mark.parametrize(
    ("kind", "task", "clause", "message"),
    [
        ("BIGINT", "TRENDS", Clause.OVER, "x has the value -9223372036854775808, which is beyond ±4e18"),
        ("HUGEINT", "MOTIFS", Clause.OVER, "beyond ±1e37"),
        ("huge DOUBLE", "TRENDS", Clause.OVER, "beyond ±1e150"),
        ("huge DOUBLE", "TRENDS", Clause.RELATED_TO, "beyond ±1e150"),
        ("UBIGINT", "SEQUENTIAL RULES", Clause.OVER, "beyond ±9e18"),
        ("TINYINT", "FORECAST", Clause.OVER, "x is TINYINT, which cannot hold the time 1[23]"),
        ("far DATE", "PROFILE", Clause.RELATED_TO, "1000000-01-01 is over 290,000 years away"),
        ("wide DECIMAL", "ASSOCIATION RULES", Clause.WEIGHTED_BY, "WEIGHTED BY x: "),
        ("tiny DOUBLE", "REGRESSION", Clause.WEIGHTED_BY, "under 1e-300"),
    ],
)
def test_what_cannot_be_computed_with_is_named(typed, kind, task, clause, message):
    with pytest.raises(dbmine.DataError, match=message):
        typed(kind, NAMED[task], clause)


def test_extreme_numbers_are_profiled(typed):
    histograms = typed("huge DOUBLE", NAMED["PROFILE"], Clause.RELATED_TO).select("histogram").fetchall()
    assert (sum(histograms[-1][0]), min(histograms[-1][0]) > 0) == (144, True)
    assert len(typed("huge DOUBLE", NAMED["PROFILE"], Clause.ACCORDING_TO))


def test_a_list_can_be_a_label(typed):
    assert len(typed("LIST", NAMED["FREQUENT ITEMSETS"], Clause.LABELED_BY)) == len(
        typed("LIST", NAMED["FREQUENT ITEMSETS"], Clause.PER, "k")
    )


def test_nan_is_no_series(typed):
    assert len(typed("NaN", NAMED["TRENDS"], Clause.PER).filter("trend IS NOT NULL")) == 144 - 6
