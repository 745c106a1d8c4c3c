"""What is learnt from rows in parts, against what is learnt in memory and against numpy and scikit-learn."""

import warnings

import numpy as np
import pytest
from conftest import Runner, in_parts
from sklearn.naive_bayes import CategoricalNB

import dbmine
from dbmine.kernels.learning.tallies import added, rounded, tally_of
from dbmine.kernels.parts import TableParts
from dbmine.learners.parts import labelled, tree
from dbmine.runners import spilling

# The first rows have no target, the last have a class and a category of their own, and some weigh nothing.
TABLE = """
    CREATE OR REPLACE MACRO chance(i, salt) AS hash(i::VARCHAR || salt) / 2e0 ^ 64;
    CREATE OR REPLACE TABLE t AS
    WITH drawn AS (
        SELECT i, chance(i, 'a') AS a, CASE WHEN chance(i, 'm') > 0.1 THEN chance(i, 'b') * 10 END AS b,
            CASE WHEN i > {rows} * 0.95 THEN 'late' ELSE ['p', 'q', 'r', 's', NULL][(chance(i, 'c') * 5)::INTEGER] END AS c,
            floor(chance(i, 'd') * 7) AS d, chance(i, 'e') < 0.3 AS e,
            CASE WHEN i > {rows} * 0.3 THEN
                4 * a + sin(coalesce(b, 2)) + (c IS NOT DISTINCT FROM 'q')::INTEGER + d * e::INTEGER / 4 + chance(i, 'y')
            END AS y
        FROM range({rows}) r(i)
    )
    SELECT a, b, c, d, e, y, y > 4 AS two, CASE WHEN c = 'late' AND a > 0.5 THEN 10 ELSE floor(y / 2)::INTEGER END AS many,
        (chance(i, 'w') * 3)::INTEGER AS whole, exp(9 * a) AS skewed
    FROM drawn ORDER BY y NULLS FIRST, i
"""
ATTRIBUTES = "RELATED TO a, b, c, d, e FROM t"


@pytest.fixture(scope="module")
def memory():
    runner = Runner("stepwise")
    runner.setup(TABLE.format(rows=6000))
    yield runner
    runner.db.close()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that small tables take all the passes of large ones."""
    monkeypatch.setattr(tree, "FEW_ROWS", 0)


def parted(runner, statement, count=7):
    with in_parts(count) as cut:
        rows = runner.rows(statement)
    assert isinstance(cut[0], TableParts)
    return rows


def assert_close(rows, expected):
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        near = (pytest.approx(each, rel=1e-8, abs=1e-11) if isinstance(each, float) else each for each in wanted)
        assert row == tuple(near)


def assert_same(runner, statement, count=7):
    expected, notices = runner.rows(statement), runner.notices
    assert_close(parted(runner, statement, count), expected)
    assert runner.notices == notices
    return expected


@pytest.mark.parametrize(
    ("target", "rest"),
    [
        ("two", ""),
        ("two", "DISPLAY AS tree"),
        ("two", "WITH criterion gini, prune false, min_leaf 30"),
        ("two", "WITH balance true, max_depth 5"),
        ("two", "WEIGHTED BY whole WITH cost 4, max_bins 8"),
        ("two", "WEIGHTED BY skewed WITH cutoff 0.2"),
        ("CASE WHEN two THEN 'high' WHEN NOT two THEN ' low' END", ""),
        ("many", "WITH min_gain 1%"),
        ("many", "WEIGHTED BY whole * (many IS DISTINCT FROM 1)::INTEGER WITH balance true"),
        ("many", "USING naive_bayes"),
        ("many", "WEIGHTED BY skewed USING naive_bayes WITH balance true, smoothing 0"),
        ("two", "USING naive_bayes WITH positive false"),
    ],
)
def test_a_classifier_is_as_in_memory(memory, target, rest):
    assert len(assert_same(memory, f"FIND CLASSIFICATION ACCORDING TO {target} {ATTRIBUTES} {rest}")) > 5


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "WEIGHTED BY skewed DISPLAY AS tree",
        "WITH prune false, max_depth 7, max_bins 16",
        "USING linear",
        "WEIGHTED BY whole USING linear WITH degree 2",
        "WEIGHTED BY skewed USING ridge WITH penalty 30",
        "USING lasso",
    ],
)
def test_a_regression_is_as_in_memory(memory, rest):
    assert len(assert_same(memory, f"FIND REGRESSION ACCORDING TO y {ATTRIBUTES} {rest}")) > 5


@pytest.mark.parametrize(
    "statement",
    [
        "CLASSIFICATION ACCORDING TO many",
        "CLASSIFICATION ACCORDING TO two USING naive_bayes",
        "REGRESSION ACCORDING TO y USING linear",
    ],
)
def test_a_part_may_have_no_rows(memory, monkeypatch, statement):
    add = spilling._Spilled.add

    def add_after_an_empty_part(parts, batches, is_last):
        parts._loaders.append(parts.schema.empty_table)
        return add(parts, batches, is_last)

    monkeypatch.setattr(spilling._Spilled, "add", add_after_an_empty_part)
    assert_same(memory, f"FIND {statement} {ATTRIBUTES} WEIGHTED BY whole")


def test_a_wide_level_takes_several_passes(memory, monkeypatch):
    monkeypatch.setattr(tree, "HISTOGRAM_BYTES", 2**15)
    assert_same(memory, f"FIND REGRESSION ACCORDING TO y {ATTRIBUTES} WITH max_bins 200", count=30)


@pytest.mark.parametrize("attributes", ["a, b, c, d", "d, e, a, b", "d, e, round(a, 1)"])
def test_bins_come_from_the_same_sample(attributes):
    """The first two attributes may tell the rows apart, or all may, or none."""
    runner = Runner("stepwise")
    runner.setup(TABLE.format(rows=160_000))
    assert_same(runner, f"FIND CLASSIFICATION ACCORDING TO two RELATED TO {attributes} FROM t WITH max_depth 6", 4)


def test_rows_that_repeat_have_bins_from_a_rounded_tally(monkeypatch):
    monkeypatch.setattr(labelled, "_VALUES", 0)
    runner = Runner("stepwise")
    runner.setup("CREATE TABLE t AS SELECT i % 3000 / 7 AS x, x >= 200 AS y FROM range(60000) r(i)")
    statement = "FIND CLASSIFICATION ACCORDING TO y FROM t WITH max_bins 8"
    rules = parted(runner, statement, 3)
    assert rules == parted(runner, statement, 11)
    assert len(rules) > 1
    for condition, count in parted(runner, f"SELECT condition, count FROM ({statement})"):
        assert runner.db.sql(f"SELECT count(*) FROM t WHERE {condition}").fetchall() == [(count,)]


def test_a_rounded_tally_is_the_same_however_it_is_parted():
    values = np.random.default_rng(0).normal(size=5000)
    whole = rounded(tally_of(values), 300)
    halves = rounded(added(*(rounded(tally_of(half), 300) for half in np.split(np.sort(values), 2))), 300)
    assert 100 < len(whole.values) <= 300
    assert (whole.values.tolist(), whole.counts.tolist()) == (halves.values.tolist(), halves.counts.tolist())
    assert whole.typical == pytest.approx(np.median(values), abs=0.02)


def test_least_squares_is_numpys_far_from_zero(memory):
    rows = "(SELECT a + 1e6 AS a, d, y + 1e7 AS y, whole FROM t WHERE y IS NOT NULL)"
    a, d, y, weights = np.array(memory.db.sql(f"FROM {rows}").fetchall()).T
    expected = np.linalg.lstsq((np.array([a - 1e6, d, a * 0 + 1]) * weights**0.5).T, (y - 1e7) * weights**0.5)[0]
    found = parted(memory, f"FIND REGRESSION ACCORDING TO y WEIGHTED BY whole FROM {rows} USING linear")
    assert [row[1] for row in found[1:]] == pytest.approx(expected[:2], rel=1e-9)


def test_a_near_perfect_line_has_its_errors_from_the_rows(memory):
    statement = "FIND REGRESSION ACCORDING TO 3 * a + d / 1e8 RELATED TO a FROM t USING linear"
    statement = f"SELECT std_error * 1e9 FROM ({statement})"
    assert np.array(parted(memory, statement)) == pytest.approx(np.array(memory.rows(statement)), rel=1e-5)


def test_naive_bayes_is_scikit_learns(memory):
    rows = "(SELECT 'd' || d AS d, e, many FROM t WHERE many IS NOT NULL)"
    cases = np.array(memory.db.sql(f"SELECT d[2]::INTEGER, e::INTEGER, many FROM {rows}").fetchall())
    peer = CategoricalNB().fit(cases[:, :2], cases[:, 2])
    statement = f"FIND CLASSIFICATION ACCORDING TO many FROM {rows} USING naive_bayes"
    found = [each for (each,) in parted(memory, f"SELECT probability FROM ({statement})")]
    expected = np.vstack([peer.class_log_prior_, *(each.T for each in peer.feature_log_prob_)])
    assert found == pytest.approx(np.exp(expected).ravel())


@pytest.mark.parametrize(
    "statement",
    [
        f"CLASSIFICATION ACCORDING TO two {ATTRIBUTES} WITH cost 3",
        f"CLASSIFICATION ACCORDING TO many {ATTRIBUTES} WEIGHTED BY whole USING naive_bayes",
        f"REGRESSION ACCORDING TO y {ATTRIBUTES} USING linear",
        f"REGRESSION ACCORDING TO y {ATTRIBUTES} WITH max_depth 6",
    ],
)
def test_a_stored_model_is_as_in_memory(memory, statement):
    def stored():
        with warnings.catch_warnings(action="ignore"):
            memory.setup(f"CREATE OR REPLACE MODEL m AS FIND {statement}")
        tables = (memory.db.sql(f"FROM dbmine.model_{each} ORDER BY ALL") for each in ("figures", "columns"))
        scored = "SELECT prediction, reasons::VARCHAR FROM (APPLY MODEL m TO (FROM t WHERE a < 0.03) WITH reasons true)"
        return [row for table in tables for row in table.fetchall()] + memory.rows(scored)

    expected = stored()
    with in_parts(5) as cut:
        assert_close(stored(), expected)
    assert cut


@pytest.mark.parametrize(
    "statement",
    [
        "CLASSIFICATION ACCORDING TO 'same' RELATED TO a FROM t",
        "CLASSIFICATION ACCORDING TO many RELATED TO 1 AS one FROM t",
        "CLASSIFICATION ACCORDING TO two RELATED TO a, y FROM t WEIGHTED BY 1000",
        "CLASSIFICATION ACCORDING TO two RELATED TO a FROM t WEIGHTED BY 0",
        "CLASSIFICATION ACCORDING TO two RELATED TO a FROM t WHERE two IS NULL",
        "REGRESSION ACCORDING TO y RELATED TO 1 AS one FROM t",
        "REGRESSION ACCORDING TO 2.5 RELATED TO a FROM t",
        "REGRESSION ACCORDING TO two::INTEGER RELATED TO a, 2 * a, CASE WHEN e THEN 1 END FROM t USING linear",
    ],
)
def test_odd_inputs_get_the_same_answers_and_notices(memory, statement):
    assert_same(memory, f"FIND {statement}")


@pytest.mark.parametrize(
    "statement",
    [
        "REGRESSION ACCORDING TO y * 1e150 RELATED TO a FROM t",
        "REGRESSION ACCORDING TO y RELATED TO a FROM t WEIGHTED BY b",
        "REGRESSION ACCORDING TO y RELATED TO a FROM t WEIGHTED BY a - 0.5",
        "CLASSIFICATION ACCORDING TO y RELATED TO a FROM t",
        "CLASSIFICATION ACCORDING TO many RELATED TO a FROM t WITH cutoff 0.3",
        "PREDICTION ACCORDING TO y::VARCHAR RELATED TO a FROM t",
    ],
)
def test_errors_count_the_rows_of_all_parts(memory, statement):
    with pytest.raises(dbmine.Error) as expected:
        memory.rows(f"FIND {statement}")
    with pytest.raises(dbmine.Error) as caught:
        parted(memory, f"FIND {statement}")
    assert str(caught.value) == str(expected.value)


def test_a_sample_that_is_too_large_is_refused(db):
    db.sql("SET memory_limit = '20MB'")
    with pytest.raises(dbmine.Error, match="a lower max_bins"):
        db.sql(
            "FIND REGRESSION ACCORDING TO i % 3 RELATED TO i / 7 FROM range(2000000) r(i) WITH max_bins 60000"
        ).fetchall()


def test_classes_are_counted_only_so_far(memory):
    with pytest.raises(dbmine.Error, match="has over 10,000 different values"):
        parted(memory, "FIND CLASSIFICATION ACCORDING TO i RELATED TO i % 3 FROM range(30000) r(i)")


@pytest.mark.parametrize("rest", ["USING forest", "USING auto", "WITH self_training true", "FOR EACH i % 2"])
def test_what_cannot_learn_in_parts_is_refused(db, rest):
    db.sql("SET memory_limit = '20MB'")
    with pytest.raises(dbmine.Error, match="must be in memory at once"):
        db.sql(f"FIND CLASSIFICATION ACCORDING TO i % 3 RELATED TO i / 7 FROM range(3000000) r(i) {rest}").fetchall()
