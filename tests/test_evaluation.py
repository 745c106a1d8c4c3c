import numpy as np
import pytest
from random_tables import find, mixed
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import dbmine
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.folds import Scheme, splits


def measured(runner, statement):
    return {metric: (value, baseline) for metric, value, baseline in runner.rows(statement)}


@pytest.fixture
def scored(runner):
    def score(target, method):
        runner.setup(
            f"CREATE TABLE t AS {mixed(400)}; CREATE TABLE new AS SELECT *, coalesce(n, 1.5) AS w FROM ({mixed(300, 1)})"
        )
        runner.setup(f"CREATE MODEL m AS {find(target, method)}")
        return runner.db.sql("SELECT * EXCLUDE (day) FROM (APPLY MODEL m TO new)").df()

    return score


def test_metrics_of_two_classes(runner, scored):
    rows = scored("two", "tree WITH cost 3")
    actual, called, shares, weighted = rows.two, rows.prediction, rows.probability, {"sample_weight": rows.w}
    found = measured(runner, "EVALUATE MODEL m ON new WEIGHTED BY w")
    expected = {
        name: getattr(metrics, f"{name}_score")(actual, called, **weighted)
        for name in ("accuracy", "precision", "recall", "f1")
    }
    expected["auc"] = metrics.roc_auc_score(actual, shares, **weighted)
    expected["log_loss"] = np.average(-np.log(np.where(actual, shares, 1 - shares).clip(1e-15)), weights=rows.w)
    expected["cost"] = np.average(3 * (actual & ~called) + (called & ~actual), weights=rows.w)
    assert {name: value for name, (value, _) in found.items()} == pytest.approx(expected)
    assert (found["cost"][1], found["auc"][1]) == pytest.approx((np.average(~actual, weights=rows.w), 0.5))

    alarms, hits, cutoffs = metrics.roc_curve(actual, shares, drop_intermediate=False)
    assert np.allclose(
        [row[1:] for row in runner.rows("EVALUATE MODEL m ON new DISPLAY AS roc")],
        np.column_stack([cutoffs, alarms, hits]),
    )


def test_metrics_and_confusion_of_three_classes(runner, scored):
    rows = scored("three", "logistic")
    shares = np.array([list(each.values()) for each in rows.probabilities])
    means = metrics.precision_recall_fscore_support(rows.three, rows.prediction, average="macro")[:3]
    auc, loss = metrics.roc_auc_score(rows.three, shares, multi_class="ovr"), metrics.log_loss(rows.three, shares)
    found = [value for value, _ in measured(runner, "EVALUATE MODEL m ON new").values()]
    assert found == pytest.approx([(rows.three == rows.prediction).mean(), *means, auc, loss])
    counts = [row[2] for row in runner.rows("EVALUATE MODEL m ON new DISPLAY AS confusion")]
    assert counts == metrics.confusion_matrix(rows.three, rows.prediction).ravel().tolist()


def test_lift(runner, scored):
    rows = scored("two", "logistic").sort_values("probability", ascending=False)
    rates, share = rows.two.to_numpy().reshape(10, 30).mean(axis=1), rows.two.mean()
    gains = rates.cumsum() / rates.sum()
    expected = np.column_stack([np.arange(1, 11), rates, rates / share, gains, gains * 10 / np.arange(1, 11)])
    assert np.allclose([row[1:] for row in runner.rows("EVALUATE MODEL m ON new DISPLAY AS lift")], expected)


def test_leave_one_out(runner):
    runner.setup("CREATE TABLE t AS SELECT sin(i) AS a, i * i % 17 AS b, sin(i) + cos(i * i) AS y FROM range(30) r(i)")
    rows = runner.db.sql("FROM t").df()
    predicted = cross_val_predict(LinearRegression(), rows[["a", "b"]], rows.y, cv=LeaveOneOut())
    found = measured(runner, "EVALUATE FIND REGRESSION ACCORDING TO y FROM t USING linear WITH leave_one_out true")
    measures = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    assert [value for value, _ in found.values()] == pytest.approx([each(rows.y, predicted) for each in measures])


@pytest.mark.parametrize("scheme", ["folds 4", "holdout 40%", "bootstrap 3"])
def test_copies_and_keys_do_not_leak(runner, scheme):
    """The classes are noise, so only a copy of a row, or another row of its key, can tell them."""
    runner.setup(
        "CREATE TABLE t AS SELECT k, sin(k) AS x, cos(k * k) AS z, j, hash(k) % 2 AS y FROM range(300) a(k), range(3) b(j)"
    )

    def accuracy(clauses):
        statement = f"EVALUATE FIND CLASSIFICATION ACCORDING TO y {clauses} FROM t USING knn WITH neighbors 1, {scheme}"
        return measured(runner, statement)["accuracy"][0]

    assert accuracy("RELATED TO x, z") < 0.62
    assert accuracy("RELATED TO x + j / 1e9, z PER k") < 0.62
    assert accuracy("RELATED TO x + j / 1e9, z") > 0.85


def test_rows_that_are_alike_by_chance_are_parted(runner):
    found = measured(
        runner, "EVALUATE FIND CLASSIFICATION ACCORDING TO i % 3 RELATED TO 'c' || i % 3 FROM range(300) r(i)"
    )
    assert found["accuracy"] == (1, pytest.approx(1 / 3))
    assert any("by chance" in notice for notice in runner.notices)


def cases_of(ids):
    return Cases([(ids % 7).astype(float)], [0], (ids % 5 == 0).astype(np.int32), 2)


def test_a_seeded_split_repeats_in_any_order():
    def tested(ids, seed):
        [(training, test)] = splits(cases_of(ids), ids, None, Scheme(holdout=0.2, seed=seed), [])
        assert sorted([*training, *test]) == list(range(len(ids)))
        return set(ids[test].tolist())

    ids = np.arange(300_000)
    first = tested(ids, 42)
    assert (len(first), sum(each % 5 == 0 for each in first)) == (60_000, 12_000)
    assert first == tested(np.random.default_rng(0).permutation(ids), 42) != tested(ids, 43)


def test_folds_are_stratified_and_test_each_row_once():
    ids = np.arange(1000)
    tests = [test for _, test in splits(cases_of(ids), None, None, Scheme(folds=10), [])]
    assert sorted(np.concatenate(tests)) == ids.tolist()
    assert {(len(test), (test % 5 == 0).sum()) for test in tests} == {(100, 20)}


@pytest.mark.parametrize("scheme", [Scheme(folds=4), Scheme(holdout=0.3)])
@pytest.mark.parametrize("is_keyed", [False, True])
def test_test_rows_come_later(scheme, is_keyed):
    ids = np.random.default_rng(0).permutation(1000)
    times, keys = (ids // 9).astype(float), ids // 25 if is_keyed else None
    found = list(splits(Cases([ids.astype(float)], [0], ids * 1.0, 0), keys, times, scheme, []))
    assert len(found) == (scheme.folds or 1)
    for training, test in found:
        assert times[training].max() < times[test].min()
        assert not is_keyed or not set(keys[training]) & set(keys[test])


def test_over_tests_on_the_future(runner):
    statement = "EVALUATE FIND REGRESSION ACCORDING TO i RELATED TO i + 0 AS x {} FROM range(200) r(i) WITH holdout 25%"
    assert (
        measured(runner, statement.format(""))["mae"][0]
        < 10
        < 25
        < measured(runner, statement.format("OVER i"))["mae"][0]
    )


def test_auto_keeps_the_best(db):
    db.sql(
        "CREATE TABLE t AS SELECT sin(i) AS a, cos(i * i) AS b, 2 * a - b AS line, a * b > 0 AS crossed FROM range(400) r(i)"
    )
    for target, best in (("line", {"linear"}), ("crossed", {"tree", "forest", "boosting"})):
        db.sql(f"CREATE OR REPLACE MODEL m AS FIND PREDICTION ACCORDING TO {target} RELATED TO a, b FROM t USING auto")
        ranking = db.sql("DESCRIBE MODEL m").fetchall()
        assert [row[0] for row in ranking] == list(range(1, len(ranking) + 1))
        assert db.sql("SELECT method FROM dbmine.model_parts").fetchall() == [(ranking[0][1],)]
        assert ranking[0][1] in best


def test_a_group_too_small_to_part_is_left_out(runner):
    rows = runner.rows(
        "EVALUATE FIND REGRESSION ACCORDING TO i RELATED TO i * 2 FOR EACH i = 0 AS lone FROM range(30) r(i)"
    )
    assert {row[0] for row in rows} == {False}
    assert any("1 group, such as lone = true" in notice for notice in runner.notices)


def test_too_many_rows_to_leave_out(db):
    with pytest.raises(dbmine.LimitError, match="Use folds"):
        db.sql("EVALUATE FIND REGRESSION ACCORDING TO i RELATED TO i * 2 FROM range(5001) r(i) WITH leave_one_out true")


@pytest.mark.parametrize(
    ("clauses", "source"),
    [
        ("", "SELECT 's' || i % 100 AS store, (i % 2 = 0) <> (i // 100 = 3) AS y FROM range(1500) r(i)"),
        (
            "WEIGHTED BY n",
            "SELECT i % 2 AS a, (i % 2 = 0) <> (i % 15 = 3) AS y, count(*) AS n FROM range(1500) r(i) GROUP BY ALL",
        ),
        (
            "PER k",
            "SELECT i // 5 AS k, hash(i) % 10 AS a, hash(-i) % 80 AS b, (a > 4) <> (i % 15 = 3) AS y FROM range(1500) r(i)",
        ),
    ],
)
def test_chance_twins_do_not_spoil_a_test(db, clauses, source):
    statement = f"EVALUATE FIND CLASSIFICATION ACCORDING TO y {clauses} FROM ({source}) WITH holdout 30%"
    assert db.sql(statement).fetchall()[0][1] == pytest.approx(14 / 15, abs=0.04)
    assert db.sql(f"SELECT sum(count) FROM ({statement} DISPLAY AS confusion)").fetchall()[0][0] == pytest.approx(
        450, abs=6
    )


def test_under_over_the_baseline_knows_only_the_past(db):
    """Each stretch of 100 is guessed by the mean of all before it: errors of 100, 150 and so on to 550."""
    statement = "EVALUATE FIND REGRESSION ACCORDING TO i RELATED TO sin(i) OVER i FROM range(1100) r(i) USING linear"
    assert db.sql(statement).fetchall()[0][2] == pytest.approx(325)
