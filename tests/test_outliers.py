"""Outlier scores against their definitions, SciPy and scikit-learn."""

import numpy as np
import pytest
from conftest import stock
from random_tables import mixed, points_table
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import covariance, neighbors

import dbmine
from dbmine.learners.methods import OUTLIER_METHODS


def nearest(points):
    return np.sort(cdist(points, points))[:, 1:8]


def beyond_quartiles(points):
    low, high = np.quantile(points, [0.25, 0.75], axis=0)
    return (np.maximum(low - points, points - high) / (high - low)).max(axis=1).clip(0)


def edges(points):
    apart, near = cdist(points, points), nearest(points)
    return np.where((apart > 0) & (apart <= near[:, -1:]), (1 + apart / np.median(near)) ** -2, 0)


def visits(points):
    both = edges(points) + edges(points).T
    shares = np.linalg.solve(np.eye(len(points)) - 0.85 * both / both.sum(axis=0), np.full(len(points), 0.15))
    return shares.mean() / shares


def proximities(points):
    weights, proximity = edges(points), np.ones(len(points))
    for _ in range(60):
        centrality = (weights / weights.sum(axis=1, keepdims=True)).T @ proximity
        proximity = (weights / np.maximum(weights.sum(axis=0), 1e-9)) @ centrality
    return proximity.mean() / proximity


@pytest.mark.parametrize(
    ("method", "score"),
    [
        ("zscore", lambda points: np.abs(stats.zscore(points)).max(axis=1)),
        (
            "mad",
            lambda points: (
                np.abs(points - np.median(points, axis=0)) / stats.median_abs_deviation(points, scale="normal")
            ).max(axis=1),
        ),
        ("iqr", beyond_quartiles),
        ("mahalanobis", lambda points: covariance.EmpiricalCovariance().fit(points).mahalanobis(points) ** 0.5),
        ("distance WITH radius 2", lambda points: (cdist(points, points) > 2).sum(axis=1) / (len(points) - 1)),
        ("knn WITH neighbors 7", lambda points: nearest(stats.zscore(points))[:, -1]),
        ("knn WITH neighbors 7, average true, scaling none", lambda points: nearest(points).mean(axis=1)),
        ("lof WITH scaling none", lambda points: -neighbors.LocalOutlierFactor().fit(points).negative_outlier_factor_),
        ("cluster WITH k 1, scaling none", lambda points: np.linalg.norm(points - points.mean(axis=0), axis=1)),
        ("random_walk WITH neighbors 7, scaling none", visits),
        ("centrality WITH neighbors 7, scaling none", proximities),
    ],
)
def test_scores(db, method, score):
    points = points_table(db, np.random.default_rng(0).standard_t(4, (400, 3)) @ [[1, 1, 0], [0, 2, 0], [0, 1, 0.3]])
    ours = db.sql(f"FIND OUTLIERS FROM t USING {method}").fetchnumpy()["outlier_score"]
    assert np.allclose(ours, score(points), rtol=1e-5 if "walk" in method else 1e-8)


def test_new_rows_have_the_lof_of_scikit_learn(db):
    points, new = np.random.default_rng(0).normal(size=(2, 200, 3))
    points_table(db, points)
    db.sql("CREATE MODEL m AS FIND OUTLIERS FROM t USING lof WITH scaling none")
    points_table(db, new)
    peer = neighbors.LocalOutlierFactor(novelty=True).fit(points)
    assert np.allclose(db.sql("APPLY MODEL m TO t").fetchnumpy()["outlier_score"], -peer.score_samples(new))


CLAIMS = """
    SELECT i AS id, CASE WHEN i = 77 THEN 9000 WHEN i % 40 > 0 THEN 100 + round(30 * sin(i)) END AS amount,
           30 + round(9 * cos(i * i), 1) AS age, CASE WHEN i = 300 THEN 'sea' ELSE ['north', 'south'][i % 2 + 1] END AS region
    FROM range(600) r(i)
"""


@pytest.mark.parametrize("method", OUTLIER_METHODS)
def test_every_method_finds_planted_outliers_says_why_and_keeps_a_model(tmp_path, method):
    find = f"FIND OUTLIERS FROM t USING {method}"
    with dbmine.connect(tmp_path / "m.duckdb") as db:
        db.sql(f"CREATE TABLE t AS {CLAIMS}; CREATE MODEL m AS {find}")
        top = {row[0]: row for row in db.sql(f"{find} TOP {30 if method == 'isolation_forest' else 2}").fetchall()}
        assert top[77][-1].startswith("amount = 9000 (usually 1")
        assert top[300][-1].startswith("region = 'sea' (usually '")
        found = [pytest.approx(row[4:]) for row in db.sql(find).fetchall()]
        assert [row[4:] for row in db.sql("FROM apply_m('t')").fetchall()] == found
        new = db.sql(
            "APPLY MODEL m TO (VALUES (101, 30.05, 'north'), ('inf'::DOUBLE, 39, 'sea')) v(amount, age, region)"
        ).fetchall()
        assert [row[4] for row in new] == [False, True]
        assert db.sql("EVALUATE MODEL m ON t ACCORDING TO id IN (77, 300)").fetchall()[1][1] > 0.95
        db.sql("SET threads = 1; CREATE OR REPLACE TABLE t AS FROM t ORDER BY age")
        assert [row[4:6] for row in db.sql(f"{find} ORDER BY id").fetchall()] == [
            pytest.approx(row.expected[:2]) for row in found
        ]
    if "neighbors" not in OUTLIER_METHODS[method].settings and method != "distance":
        assert [
            tuple(row.values())[4:] for row in stock(tmp_path / "m.duckdb", "FROM apply_m('t') ORDER BY id")
        ] == found


@pytest.mark.parametrize("method", OUTLIER_METHODS)
@pytest.mark.parametrize(
    "rows", ["LIMIT 0", "LIMIT 1", "LIMIT 2", "LIMIT 40", "WHERE false UNION ALL BY NAME SELECT 1 AS n FROM range(30)"]
)
def test_every_method_takes_few_or_repeated_rows(db, method, rows):
    db.sql(f"CREATE TABLE m AS SELECT * EXCLUDE (f, day) FROM ({mixed(60)}); CREATE TABLE t AS FROM m {rows}")
    found = db.sql(
        f"FIND OUTLIERS FROM t USING {method} TOP 99 SUCH THAT isfinite(outlier_score) AND reason IS NOT NULL"
    )
    assert len(found) == len(db.sql("FROM t"))
    assert rows == "LIMIT 40" or not len(found.filter("is_outlier"))
    if rows != "LIMIT 0":
        db.sql(f"CREATE MODEL m AS FIND OUTLIERS FOR EACH flag FROM t USING {method}")
        assert len(db.sql("FROM (APPLY MODEL m TO t WITH reasons true) WHERE reason IS NOT NULL")) == len(found)


KINDS = """
    SELECT i, exp(9 * sin(i)) * cos(i * i) AS x, if(i % 3 > 0, sin(3 * i), NULL) AS y, if(i % 5 > 0, y + cos(i), NULL) AS z,
           DATE '1969-06-01' + (hash(i, 1) % 999)::INTEGER AS day, day + to_milliseconds(hash(i, 2) % 10000000) AS moment,
           moment::TIMESTAMPTZ + to_days(i::INTEGER) AS instant, TIME '00:00' + to_milliseconds(hash(i, 3) % 86400000) AS time,
           to_milliseconds((4e8 * sin(7 * i))::BIGINT) AS wait, i % 19 = 0 AS flag, [sin(5 * i), i % 2] AS e,
           ['it''s', 'b', 'b', 'b', 'b', NULL][i % 6 + 1] AS word
    FROM range(300) r(i)
"""


@pytest.mark.parametrize("method", ["cluster", "iqr", "mahalanobis", "lof"])
def test_a_models_sql_gives_the_same_scores_and_reasons(db, method):
    find = f"FIND OUTLIERS RELATED TO * EXCLUDE (i) FROM t USING {method}"
    db.sql(f"CREATE TABLE t AS {KINDS}; CREATE MODEL m AS {find}")
    found, applied = (
        db.sql(f"SELECT outlier_score, reason FROM ({statement}) ORDER BY i").fetchnumpy()
        for statement in (f"{find} TOP 300", "APPLY MODEL m TO t WITH reasons true")
    )
    assert np.allclose(found["outlier_score"], applied["outlier_score"], rtol=1e-9)
    assert found["reason"].tolist() == applied["reason"].tolist()


@pytest.mark.parametrize("knowledge", ["OUTLIERS", "OUTLIERS USING mahalanobis", "CLUSTERS WITH k 2"])
def test_many_groups_share_the_sql_of_a_model(db, knowledge):
    """Group 3 is skewed, so its SQL for clusters is of another shape."""
    find = f"FIND {knowledge} RELATED TO x, y, c FOR EACH g FROM t"
    db.sql(f"""
        CREATE TABLE t AS SELECT i % 25 AS g, g * sin(i) - 9 AS x, if(g = 3, exp(7 * cos(i)) ** 3, cos(i) / (g + 1)) AS y,
                                 'c''1e0 ' || hash(i) % (2 + g % 3) AS c FROM range(1500) r(i);
        CREATE MODEL m AS {find}
    """)
    assert db.sql("FROM apply_m('t')").fetchall() == [pytest.approx(row) for row in db.sql(find).fetchall()]
    assert db.sql("APPLY MODEL m TO (SELECT 99 AS g, 0 AS x, 0 AS y, 'c' AS c)").fetchall()[0][4] is None
    [(body,)] = db.sql("SELECT macro_definition FROM duckdb_functions() WHERE function_name = 'apply_m'").fetchall()
    assert 0 < body.count("list_transform") < 50


def test_shared_sql_predicts_as_a_branch_for_each_group_does(db, monkeypatch):
    db.sql("""
        CREATE TABLE t AS SELECT i % 21 AS g, sin(i) AS x, cos(3 * i) AS y, (x * (g - 9) + y + sin(i * i) > 0) AS label
        FROM range(840) r(i);
        CREATE MODEL m AS FIND CLASSIFICATION RELATED TO x, y ACCORDING TO label FOR EACH g FROM t USING logistic
    """)
    shared = db.sql("APPLY MODEL m TO t WITH reasons true").fetchall()
    monkeypatch.setattr("dbmine.models.branches._FEWEST", 99)
    assert db.sql("APPLY MODEL m TO t WITH reasons true").fetchall() == shared


def test_contamination_is_for_each_group(runner):
    statement = (
        "FIND OUTLIERS RELATED TO sin(i), cos(i * i) FOR EACH i < 100 AS few FROM range(500) r(i) WITH contamination 3%"
    )
    assert runner.rows(
        f"SELECT few, sum(is_outlier::INT), count(reason) FROM ({statement}) GROUP BY few ORDER BY few"
    ) == [(False, 12, 12), (True, 3, 3)]


def test_a_broken_correlation_is_the_reason(db):
    db.sql(
        "CREATE TABLE t AS SELECT 10 * sin(i) AS x, 2 * x + cos(i * i) / 9 AS y, cos(i) AS z FROM range(500) r(i) UNION ALL SELECT 5, -10, 0"
    )
    [(*_, is_outlier, reason)] = db.sql("FIND OUTLIERS FROM t USING mahalanobis TOP 1").fetchall()
    assert is_outlier
    assert "y = -10 (usually 9.9" in reason


@pytest.mark.parametrize(
    ("name", "method", "auc"),
    [("thyroid", "isolation_forest", 0.978), ("vowels", "lof", 0.943), ("cardio", "mahalanobis", 0.896)],
)
def test_aucs_are_those_of_scikit_learn(db, data, name, method, auc):
    found = db.sql(f"EVALUATE FIND OUTLIERS ACCORDING TO label FROM '{data}/outliers/{name}.csv.gz' USING {method}")
    assert dict(found.fetchall())["auc"] == pytest.approx(auc, abs=0.01)


PLAIN = "SELECT i AS id, 50 + hash(i) % 1000 / 100 AS x, 50 + hash(-i) % 1000 / 100 AS y FROM range(1000) r(i)"


@pytest.mark.parametrize(
    ("source", "methods", "odd"),
    [
        ("SELECT i AS id, i % 13 AS a FROM range(3000) r(i)", ("cluster", "knn"), []),
        (
            f"SELECT id, coalesce([999999, 5000, 500][id + 1], x) AS z, y FROM ({PLAIN})",
            ("cluster", "knn", "mad"),
            [0, 1, 2],
        ),
        (f"SELECT id, if(id % 50 = 0, NULL, id % 2 * 100 + x) AS z, id % 2 * 100 + y FROM ({PLAIN})", ("cluster",), []),
        (f"SELECT *, (id % 6 = 0)::INTEGER FROM ({PLAIN})", ("mad", "iqr"), []),
        ("SELECT 0 AS id, 1e6 AS x UNION ALL SELECT 1, 50 + i FROM range(19) r(i)", ("cluster", "knn", "lof"), [0]),
        ("SELECT 0 AS id, 1e6 AS x UNION ALL SELECT 1, 50 + i FROM range(4) r(i)", ("cluster",), [0]),
    ],
    ids=["discrete", "masked", "missing", "flag", "few", "very few"],
)
def test_just_the_odd_rows_are_flagged(db, source, methods, odd):
    for method in methods:
        found = db.sql(
            f"SELECT id FROM (FIND OUTLIERS RELATED TO * EXCLUDE (id) FROM ({source}) USING {method}) WHERE is_outlier"
        )
        assert [row[0] for row in found.fetchall()] == odd, method


def test_the_top_rows_that_pass_have_reasons(db):
    assert db.sql(f"SELECT count(reason) FROM (FIND OUTLIERS FROM ({PLAIN}) SUCH THAT id > 900 TOP 9)").fetchall() == [
        (9,)
    ]


@pytest.mark.parametrize("method", ["mahalanobis", "knn", "lof", "random_walk"])
def test_a_missing_number_does_not_make_its_row_odd(db, method):
    """Two clumps on a line: the mean of y is far from every row."""
    db.sql(f"""
        CREATE TABLE t AS SELECT i, x, if(i < 4, NULL, if(i = 4, 10, x + hash(i, 1) % 100 / 100)) AS y
        FROM (SELECT i, i % 2 * 20 + if(i < 5, 0.5, hash(i) % 100 / 100) AS x FROM range(400) r(i));
        CREATE MODEL m AS FIND OUTLIERS RELATED TO x, y FROM t USING {method}
    """)
    for statement in (f"FIND OUTLIERS RELATED TO x, y FROM t USING {method}", "APPLY MODEL m TO t"):
        *gappy, (at_the_mean,) = db.sql(f"SELECT outlier_score FROM ({statement}) WHERE i < 5 ORDER BY i").fetchall()
        assert max(gappy)[0] < at_the_mean / 2
