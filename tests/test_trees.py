"""The grower against brute force and scikit-learn, and rules against the rows that they describe."""

import math
import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from random_tables import find, mixed
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dbmine


def impurity(criterion, targets):
    """Of all the targets together."""
    if criterion == "variance":
        return sum((each - sum(targets) / len(targets)) ** 2 for each in targets)
    shares = [count / len(targets) for count in Counter(targets).values()]
    each = 1 - sum(share**2 for share in shares) if criterion == "gini" else -sum(s * math.log(s) for s in shares)
    return each * len(targets)


def every_split(rows):
    """Of a number and a category, either of which may be None."""
    for low in {row[0] for row in rows} - {None}:
        for missing in (False, True):
            yield [missing if row[0] is None else row[0] <= low for row in rows]
    categories = list({row[1] for row in rows})
    for size in range(1, len(categories)):
        for chosen in combinations(categories, size):
            yield [row[1] in chosen for row in rows]


@pytest.mark.parametrize("criterion", ["gini", "gain", "variance"])
def test_a_split_is_the_best_of_all(db, criterion):
    for seed in range(20):
        rng = random.Random(seed)
        numbers, words, top = [None, *range(seed % 7 + 1)], [None, *"abcde"], 9 if criterion == "variance" else 1
        rows = [(rng.choice(numbers), rng.choice(words), rng.randint(0, top)) for _ in range(30)]
        db.sql("CREATE OR REPLACE TABLE t (x INTEGER, c VARCHAR, y INTEGER)")
        db.connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        for attribute, splits in (
            ("x", every_split([(x, 0) for x, _, _ in rows])),
            ("c", every_split([(None, c) for _, c, _ in rows])),
        ):
            knowledge = "REGRESSION" if criterion == "variance" else f"CLASSIFICATION WITH criterion {criterion}"
            rules = db.sql(
                f"FIND {knowledge} ACCORDING TO y RELATED TO {attribute} FROM t WITH max_depth 1, min_leaf 1, prune false"
            )
            sides = [db.sql(f"SELECT list(y) FROM t WHERE {rule[0]}").fetchall()[0][0] for rule in rules.fetchall()]
            best = min(
                sum(
                    impurity(criterion, [row[2] for row, own in zip(rows, split, strict=True) if own == side])
                    for side in (0, 1)
                )
                for split in splits
            )
            assert sum(impurity(criterion, side) for side in sides) == pytest.approx(best)


def test_gain_ratio_prefers_the_lopsided_split(db):
    """a gains 0.193 nats with a split information of 0.693; b gains 0.164 with 0.500. c lowers the mean gain."""
    rows = "SELECT i < 500 AS y, i % 500 < (CASE WHEN i < 500 THEN 400 ELSE 100 END) AS a, i < 200 AS b, i % 500 < (CASE WHEN i < 500 THEN 260 ELSE 240 END) AS c"
    for criterion, first in (("gain", "a"), ("gain_ratio", "b")):
        found = db.sql(
            f"FIND CLASSIFICATION ACCORDING TO y FROM ({rows} FROM range(1000) r(i)) WITH criterion {criterion}, max_depth 1"
        )
        assert found.fetchall()[0][0][0] == first


def numbers(db, rows, classes):
    """Few enough values for a bin each, and enough rows for levels, shards and subtrees."""
    rng = np.random.default_rng(classes)
    x = rng.integers(200, size=(rows, 5)).astype(float)
    y = x[:, 0] * x[:, 1] / 200 + x[:, 2] / 2 + rng.normal(size=rows) * 20
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    db.connection.register("made", {**{f"x{at}": x[:, at].copy() for at in range(5)}, "y": y})
    db.sql("CREATE TABLE t AS FROM made")
    return x, y


@pytest.mark.parametrize(("classes", "criterion"), [(2, "gini"), (2, "gain"), (3, "gini"), (5, "gain"), (0, "")])
def test_a_tree_is_that_of_scikit_learn(db, classes, criterion):
    x, y = numbers(db, 60_000, classes)
    depth, leaf = (6, 300) if classes else (11, 30)  # among few rows, counts tie
    knowledge = f"CLASSIFICATION WITH criterion {criterion}" if classes else "REGRESSION"
    db.sql(
        f"CREATE MODEL m AS FIND {knowledge} ACCORDING TO y FROM t WITH max_depth {depth}, min_leaf {leaf}, prune false"
    )
    ours = db.sql("APPLY MODEL m TO t").fetchnumpy()
    if classes:
        peer = DecisionTreeClassifier(
            criterion={"gain": "entropy"}.get(criterion, criterion), max_depth=depth, min_samples_leaf=leaf
        )
        shares = peer.fit(x, y).predict_proba(x)
        assert np.allclose(ours["probability"], shares[:, 1] if classes == 2 else shares.max(axis=1))
    else:
        assert np.allclose(
            ours["prediction"], DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf).fit(x, y).predict(x)
        )


def test_adaboost_is_that_of_scikit_learn(db):
    x, y = numbers(db, 3000, 2)
    db.sql("CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO y FROM t USING adaboost WITH trees 20")
    assert (
        db.sql("APPLY MODEL m TO t").fetchnumpy()["prediction"]
        == AdaBoostClassifier(n_estimators=20).fit(x, y).predict(x)
    ).all()


@pytest.mark.parametrize("classes", [0, 2])
def test_boosting_is_that_of_scikit_learn(db, classes):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    x, y = numbers(db, 40_000, classes)
    knowledge = "CLASSIFICATION" if classes else "REGRESSION"
    db.sql(
        f"CREATE MODEL m AS FIND {knowledge} ACCORDING TO y FROM t USING boosting WITH trees 5, max_depth 2, learning_rate 0.3"
    )
    peer = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        max_iter=5, max_depth=2, learning_rate=0.3, l2_regularization=1, early_stopping=False
    ).fit(x, y)
    ours = db.sql("APPLY MODEL m TO t").fetchnumpy()["probability" if classes else "prediction"]
    assert np.allclose(ours, peer.predict_proba(x)[:, 1] if classes else peer.predict(x), rtol=1e-5)


@pytest.mark.parametrize("target", ["two", "three", "amount"])
@pytest.mark.parametrize(("rows", "settings"), [(400, "prune false"), (6000, "max_depth 6, max_bins 16")])
def test_rules_part_the_rows_as_scoring_does(db, target, rows, settings):
    db.sql(
        f"SET TimeZone = 'Asia/Seoul'; CREATE TABLE t AS {mixed(rows)}; CREATE MODEL m AS {find(target, 'tree')} WITH {settings}"
    )
    db.sql("CREATE TABLE scored AS APPLY MODEL m TO t")
    rules = db.sql("DESCRIBE MODEL m").fetchall()
    measure = f"stddev_pop({target})" if target == "amount" else f"avg(({target} = prediction)::INTEGER)"
    for condition, prediction, measured, count in rules:
        found = db.sql(
            f"SELECT list(DISTINCT prediction), {measure}, count(*) FROM scored WHERE {condition}"
        ).fetchall()
        assert found == [([prediction], pytest.approx(measured, abs=1e-9), count)], condition
    assert len(rules) > 15
    assert sum(rule[3] for rule in rules) == rows


def test_a_deep_tree_scores(db):
    """Each row is split off from the rest, far past the depth to which SQL can nest."""
    db.sql("CREATE TABLE t AS SELECT i, i % 2 AS y FROM range(1500) r(i)")
    db.sql("CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO y RELATED TO i FROM t WITH prune false, min_leaf 1")
    assert db.sql("SELECT value > 1000 FROM dbmine.model_figures WHERE name = 'depth'").fetchall() == [(True,)]
    assert db.sql("SELECT count(*) FROM apply_m('t') WHERE prediction = y").fetchall() == [(1500,)]


def test_pruning_leaves_nothing_of_noise_and_keeps_a_rare_risk(db):
    db.sql(
        "SELECT setseed(0.1); CREATE TABLE t AS SELECT random() AS a, random() AS b, 'c' || i % 300 AS c, random() AS u FROM range(20000) r(i)"
    )
    for knowledge in ("CLASSIFICATION ACCORDING TO u < 0.3", "REGRESSION ACCORDING TO u"):
        assert [rule[0] for rule in db.sql(f"FIND {knowledge} FROM t").fetchall()] == ["true"]
    rules = db.sql(
        "FIND CLASSIFICATION ACCORDING TO u < (CASE WHEN a > 0.8 THEN 0.1 ELSE 0.005 END) RELATED TO a, b, c FROM t"
    ).fetchall()
    assert [(rule[0].split()[0], rule[1], round(rule[3], -3)) for rule in rules] == [
        ("a", False, 16000),
        ("a", False, 4000),
    ]


def test_a_large_table_keeps_a_rare_flag_and_many_categories(db):
    db.sql(
        "CREATE TABLE t AS SELECT sin(i) AS x, (i % 20000 = 7)::INTEGER AS rare, 'c' || i % 701 AS c, i FROM range(200000) r(i)"
    )
    for target in ("rare = 1", "hash(c) % 3 = 0"):
        rules = db.sql(f"FIND CLASSIFICATION ACCORDING TO {target} RELATED TO x, rare, c FROM t").fetchall()
        assert [rule[2] for rule in rules] == [1, 1]


@pytest.mark.parametrize("classes", [0, 2])
def test_many_categories_are_cut_where_a_full_sort_cuts_them(db, classes):
    """The means have a long tail, so most of them share a few of the sort's buckets."""
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=6000)
    y = rng.lognormal(-2, 1.5, 400)[codes] * rng.random(6000)
    y = (y > 0.2) * 1.0 if classes else y
    db.connection.register("t", {"code": codes, "y": y})
    knowledge = "CLASSIFICATION" if classes else "REGRESSION"
    settings = "max_depth 1, prune false, min_leaf 1" + ", criterion gini" * bool(classes)
    rules = db.sql(f"FIND {knowledge} ACCORDING TO y RELATED TO 'c' || code AS c FROM t WITH {settings}").fetchall()
    counts, sums = np.bincount(codes), np.bincount(codes, y)
    order = np.argsort(sums / counts)
    counts, sums = counts[order].cumsum()[:-1], sums[order].cumsum()[:-1]
    left = counts[np.argmax(sums**2 / counts + (y.sum() - sums) ** 2 / (6000 - counts))]
    assert {rule[3] for rule in rules} == {left, 6000 - left}


@pytest.mark.parametrize(
    "statement",
    [
        "FIND REGRESSION ACCORDING TO y FROM t WITH prune false, max_depth 9",
        "FIND CLASSIFICATION ACCORDING TO floor(y) RELATED TO x, c FROM t USING boosting WITH trees 2",
        "EVALUATE FIND REGRESSION ACCORDING TO y FROM t USING forest WITH trees 2, folds 3, max_depth 5",
    ],
)
def test_threads_that_share_levels_subtrees_classes_or_folds_change_nothing(db, monkeypatch, statement):
    monkeypatch.setattr("dbmine.kernels.trees.growth._GRAIN", 1000)
    db.sql(
        "CREATE TABLE t AS SELECT sin(i) AS x, 'c' || i % 300 AS c, x + i % 3 + cos(i * i) AS y FROM range(12000) r(i)"
    )
    one, three = (db.sql(f"SET threads = {threads}; {statement}").fetchall() for threads in (1, 3))
    assert one == three


def test_a_limit_that_one_of_several_folds_meets_is_the_error(db):
    db.sql("CREATE TABLE t AS SELECT sin(i) AS x, cos(i * i) AS y FROM range(6000) r(i)")
    with pytest.raises(dbmine.LimitError, match="fewer trees"):
        db.sql(
            "SET threads = 2; SET memory_limit = '20MB'; EVALUATE FIND REGRESSION ACCORDING TO y FROM t USING bagging"
        ).fetchall()
