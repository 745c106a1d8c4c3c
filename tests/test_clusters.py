"""Clusters and distances against SciPy, scikit-learn and brute force."""

from itertools import combinations

import numpy as np
import pytest
from conftest import stock
from random_tables import mixed, points_table
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster, metrics

import dbmine
from dbmine.kernels.job import Job
from dbmine.kernels.space.metric import Metric
from dbmine.kernels.space.neighbours import Index
from dbmine.kernels.space.spanning import spanning_tree
from dbmine.learners.methods import CLUSTER_METHODS


def blobs(rows, dimensions=3, centres=4, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(-9, 9, (centres, dimensions))[np.arange(rows) % centres] + random.normal(
        size=(rows, dimensions)
    )


@pytest.mark.parametrize("power", [1.0, 2.0, 3.0, np.inf, -1.0])
def test_neighbours_and_counts_are_those_of_brute_force(power):
    for seed, rows in enumerate([1, 2, 70, 500, 21_000]):
        random = np.random.default_rng(seed)
        points, caps = np.round(blobs(rows, 6, seed=seed), seed % 2), np.array([1.0, 1.0, *[np.inf] * 4])
        points = (random.random(points.shape) < 0.4) * 1.0 if power < 0 else points
        queries = np.vstack([points[:20], points[:20, ::-1]])
        gaps = np.minimum(np.abs(queries[:, None] - points), caps)
        reaches = (
            cdist(queries > 0, points > 0, "jaccard")
            if power < 0
            else gaps.max(axis=2)
            if power == np.inf
            else (gaps**power).sum(axis=2)
        )
        index, k = Index(np.ascontiguousarray(points.T), Metric(caps, power), Job(2, 2**40)), min(rows, 9)
        near, within = index.nearest(k, queries.T), np.quantile(reaches, 0.1, method="lower")
        assert np.allclose(near.distances, np.sort(reaches)[:, :k])
        assert np.allclose(near.distances, np.take_along_axis(reaches, near.rows, axis=1))
        assert (index.counts(within, rows, queries.T) == (reaches <= within * (1 + 1e-12)).sum(axis=1)).all()


@pytest.mark.parametrize(
    ("rows", "dimensions", "eps", "least"),
    [(300, 1, 0.1, 4), (3000, 2, 0.15, 6), (3000, 2, 3, 400), (25_000, 2, 0.05, 5), (4000, 5, 1, 8), (500, 2, 0.3, 1)],
)
@pytest.mark.parametrize("decimals", [1, 9])
def test_dbscan_is_that_of_scikit_learn(db, rows, dimensions, eps, least, decimals):
    points = points_table(db, np.round(blobs(rows, dimensions), decimals))
    ours = db.sql(f"FIND CLUSTERS FROM t USING dbscan WITH eps {eps}, min_points {least} ANALYZE is_core").fetchnumpy()
    peer = cluster.DBSCAN(eps * (1 + 1e-13), min_samples=least).fit(points)
    cores = peer.core_sample_indices_
    assert np.flatnonzero(ours["is_core"]).tolist() == cores.tolist() != []
    assert metrics.adjusted_rand_score(ours["cluster"][cores], peer.labels_[cores]) == 1
    assert ((ours["cluster"] < 0) == (peer.labels_ < 0)).all()


@pytest.mark.parametrize(("dimensions", "distance", "eps"), [(2, "euclidean", 0.7), (12, "manhattan", 9)])
def test_optics_is_that_of_scikit_learn(db, dimensions, distance, eps):
    points = points_table(db, blobs(200, dimensions))
    settings = f"eps {eps}, min_points 5, distance {distance}"
    ours = db.sql(f"FIND CLUSTERS FROM t USING optics WITH {settings} ANALYZE position, reachability").fetchnumpy()
    order = np.argsort(ours["position"])  # so that both begin, and settle ties, alike
    apart = squareform(pdist(points[order], {"manhattan": "cityblock"}.get(distance, distance)))
    peer = cluster.OPTICS(metric="precomputed", cluster_method="dbscan", eps=eps).fit(apart)
    assert peer.ordering_.tolist() == list(range(200))
    assert np.allclose(ours["reachability"][order], peer.reachability_)
    labels, is_core = ours["cluster"][order], peer.core_distances_ <= eps  # borders may go either way
    assert metrics.adjusted_rand_score(labels[is_core], peer.labels_[is_core]) == 1
    assert (labels.min(), labels.max() > 1) == (-1, True)


@pytest.mark.parametrize(("rows", "least", "decimals"), [(2, 2, 9), (300, 1, 9), (300, 4, 0), (2100, 8, 9)])
def test_the_spanning_tree_is_the_shortest(rows, least, decimals):
    points = np.round(blobs(rows), decimals)
    apart = cdist(points, points, "cityblock")
    cores = np.partition(apart, least - 1)[:, least - 1]
    apart = np.maximum(apart, np.maximum.outer(cores, cores)) + 1  # to SciPy, 0 is no edge
    index = Index(np.ascontiguousarray(points.T), Metric(np.full(3, np.inf), 1.0), Job(2, 2**40))
    ends, reaches = spanning_tree(index, index.core_reaches(least))
    ours = np.zeros_like(apart)
    ours[*ends.T] = apart[*ends.T]
    assert np.allclose(reaches + 1, apart[*ends.T])
    assert minimum_spanning_tree(ours).nnz == rows - 1
    short = np.triu(apart) * (apart <= ours.max())
    assert ours.sum() == pytest.approx(minimum_spanning_tree(short).sum())


@pytest.mark.parametrize(("least", "size", "agreement"), [(1, 4, 1), (1, 30, 1), (8, 20, 0.98)])
def test_hdbscan_is_that_of_scikit_learn(db, least, size, agreement):
    """With cores, edges tie, and a few rows can go either way."""
    points = points_table(db, blobs(1500, 2, 12))
    ours = db.sql(f"FIND CLUSTERS FROM t USING hdbscan WITH min_points {least}, min_size {size}, scaling none")
    peer = cluster.HDBSCAN(size, least, copy=True).fit_predict(points)
    assert metrics.adjusted_rand_score(ours.fetchnumpy()["cluster"], peer) >= agreement
    assert peer.max() >= 3


def most_stable(reaches, rows, born, size):
    """Top down, as the paper defines it: the stability and the clusters of the best choice, with and without its top."""
    stability = 0
    for reach in np.unique(reaches[np.ix_(rows, rows)])[::-1]:
        labels = connected_components(reaches[np.ix_(rows, rows)] < reach)[1]
        large = [own for label in np.unique(labels) if len(own := rows[labels == label]) >= size]
        staying = large[0] if len(large) == 1 else []
        stability += (len(rows) - len(staying)) * (1 / max(reach, 1e-200) - born)
        if not len(rows := staying):
            break
    choices = [(most_stable(reaches, own, 1 / reach, size), own) for own in large]
    best = [(top, [own]) if top >= within else (within, clusters) for (top, within, clusters), own in choices]
    return stability, sum(each for each, _ in best), [own for _, clusters in best for own in clusters]


@pytest.mark.parametrize(("least", "size"), [(1, 6), (5, 5), (8, 12)])
def test_hdbscan_takes_edges_that_tie_together(db, least, size):
    """Or else rows that are the same could go to different clusters."""
    points = points_table(db, (blobs(200, 2, 5) * 1.5).round())
    ours = db.sql(f"FIND CLUSTERS FROM t USING hdbscan WITH min_points {least}, min_size {size}, scaling none")
    reaches = metrics.pairwise_distances(points)
    cores, expected = np.sort(reaches)[:, least - 1], np.full(len(points), -1)
    clusters = most_stable(np.maximum(reaches, np.maximum.outer(cores, cores)), np.arange(len(points)), 0, size)[2]
    for label, own in enumerate(clusters):
        expected[own] = label
    assert metrics.adjusted_rand_score(ours.fetchnumpy()["cluster"], expected) == 1
    assert len(clusters) >= 3


def test_hdbscan_joins_rows_whose_distance_overflows(db):
    points_table(db, np.column_stack([np.arange(400) % 100 / 50 + np.arange(400) // 100 * 1000] * 2))
    found = db.sql("FIND CLUSTERS FROM t USING hdbscan WITH distance minkowski, power 120, min_size 60, scaling none")
    assert np.bincount(found.fetchnumpy()["cluster"]).tolist() == [100] * 4


@pytest.mark.parametrize("way", ["single", "complete", "average", "centroid", "ward"])
def test_linkages_are_those_of_scipy(db, way):
    points = points_table(db, blobs(200))
    ours = db.sql(f"FIND CLUSTERS FROM t USING agnes WITH linkage {way}, scaling none DISPLAY AS dendrogram").fetchall()
    assert np.allclose(np.array(ours)[:, 1:], linkage(points, way))


@pytest.mark.parametrize(
    ("distance", "named"),
    [
        ("manhattan", "cityblock"),
        ("supremum", "chebyshev"),
        ("minkowski, power 4", "minkowski"),
        ("mahalanobis", "mahalanobis"),
        ("cosine", "cosine"),
        ("jaccard", "jaccard"),
        ("matching", "hamming"),
        ("gower", "cityblock"),
    ],
)
def test_distances_are_those_of_scipy(db, distance, named):
    points = blobs(40, 12)
    points = points_table(
        db, {"jaccard": (points > 0) * 1.0, "matching": np.round(points / 3) / 10}.get(distance, points)
    )
    options = {"minkowski": {"p": 4}, "mahalanobis": {"VI": np.linalg.pinv(np.cov(points.T, bias=True))}}.get(named, {})
    apart = pdist(points / np.ptp(points, axis=0) / 12 if distance == "gower" else points, named, **options)
    scaling = "auto" if distance == "gower" else "none"
    ours = db.sql(
        f"FIND CLUSTERS FROM t USING agnes WITH linkage single, distance {distance}, scaling {scaling} DISPLAY AS dendrogram"
    )
    assert np.allclose(ours.fetchnumpy()["distance"], linkage(apart, "single")[:, 2])


def test_no_swap_improves_the_medoids(db):
    apart = squareform(pdist(points_table(db, blobs(40, centres=7)), "cityblock"))
    ours = db.sql(
        "FIND CLUSTERS FROM t USING pam WITH k 3, distance manhattan, scaling none ANALYZE is_medoid"
    ).fetchnumpy()
    medoids = np.flatnonzero(ours["is_medoid"])
    swaps = [[*kept, other] for kept in combinations(medoids, 2) for other in range(40)]
    assert apart[medoids].min(axis=0).sum() == pytest.approx(min(apart[each].min(axis=0).sum() for each in swaps))
    assert (ours["cluster"] == ours["cluster"][medoids[apart[medoids].argmin(axis=0)]]).all()


def test_diana_on_kaufman_and_rousseeuws_example():
    from dbmine.kernels.clusters.hierarchies import diana

    merges = diana(squareform([2.0, 6, 10, 9, 5, 9, 8, 4, 5, 3]), Job(1, 2**30))
    assert [(sorted(row[:2]), row[2]) for row in merges.tolist()] == [
        ([0, 1], 2),
        ([3, 4], 3),
        ([2, 6], 5),
        ([5, 7], 10),
    ]


@pytest.mark.parametrize("rows", [2000, 50_000])
def test_k_means_and_its_metrics(db, rows):
    points = points_table(db, blobs(rows, centres=30))
    labels = db.sql("FIND CLUSTERS FROM t WITH k 12, scaling none").fetchnumpy()["cluster"]
    found = dict(
        db.sql(
            "EVALUATE FIND CLUSTERS RELATED TO x0, x1, x2 ACCORDING TO x0 > x1 FROM t WITH k 12, scaling none"
        ).fetchall()
    )
    squares = cdist(points, [points[labels == each].mean(axis=0) for each in range(12)], "sqeuclidean")
    assert (squares.argmin(axis=1) == labels).mean() >= (1 if rows < 10_000 else 0.998)
    assert found["within_error"] == pytest.approx(squares[np.arange(rows), labels].sum())
    assert found["within_error"] < 1.01 * cluster.KMeans(12, n_init=2, random_state=0).fit(points).inertia_
    assert found["davies_bouldin"] == pytest.approx(metrics.davies_bouldin_score(points, labels))
    assert found["adjusted_rand"] == pytest.approx(metrics.adjusted_rand_score(points[:, 0] > points[:, 1], labels))
    assert rows > 20_000 or found["silhouette"] == pytest.approx(metrics.silhouette_score(points, labels))
    assert (np.diff(np.bincount(labels)) <= 0).all()


@pytest.mark.parametrize("centres", [2, 3, 7])
def test_k_is_found_where_there_are_gaps(db, centres):
    points_table(db, blobs(900, 8, centres))
    assert len(db.sql("FIND CLUSTERS FROM t DISPLAY AS summary").fetchall()) == centres


THREE_KINDS = """
    SELECT i AS id, i % 3 AS kind, CASE WHEN i % 50 > 0 THEN kind * 10 + sin(i) END AS x, 'c' || kind AS c, kind = 1 AS flag,
           DATE '2026-01-01' + (kind * 200 + i % 11)::INTEGER AS day, [kind * 5 + cos(i), -kind * 5] AS e, 7 AS same
    FROM range(330) r(i) WHERE kind < 2 OR i < 240
"""


@pytest.mark.parametrize("method", CLUSTER_METHODS)
def test_every_method_finds_plain_groups_and_keeps_them_as_a_model(tmp_path, method):
    settings = (
        "k 3"
        if "k" in CLUSTER_METHODS[method].settings
        else "eps 1.6, scaling zscore"
        if method != "hdbscan"
        else "min_size 50"
    )
    find = f"FIND CLUSTERS RELATED TO * EXCLUDE (kind) FROM t USING {method} WITH {settings}"
    with dbmine.connect(tmp_path / "m.duckdb") as db:
        db.sql(f"CREATE TABLE t AS {THREE_KINDS}; CREATE MODEL m AS {find}")
        found = db.sql(find).fetchall()
        assert db.sql(f"SELECT count(DISTINCT (kind, cluster)), count(DISTINCT cluster) FROM ({find})").fetchall() == [
            (3, 3)
        ]
        assert [row[8:] for row in db.sql("FROM apply_m('t')").fetchall()] == [pytest.approx(row[8:]) for row in found]
        assert db.sql("EVALUATE MODEL m ON t ACCORDING TO kind").fetchall()[-1] == ("adjusted_rand", 1)
        db.sql("SET threads = 1; CREATE OR REPLACE TABLE t AS FROM t ORDER BY x DESC")
        assert [row[8:] for row in db.sql(f"{find} ORDER BY id").fetchall()] == [
            pytest.approx(row[8:]) for row in found
        ]
    if method not in ("agnes", "diana", "dbscan", "optics", "hdbscan"):
        rows = stock(tmp_path / "m.duckdb", "SELECT cluster FROM apply_m('t') ORDER BY id")
        assert [row["cluster"] for row in rows] == [row[8] for row in found]


@pytest.mark.parametrize("method", CLUSTER_METHODS)
@pytest.mark.parametrize(
    "rows",
    [
        "LIMIT 0",
        "LIMIT 1",
        "LIMIT 2",
        "LIMIT 40",
        "POSITIONAL JOIN range(9) WHERE range = 3 UNION ALL BY NAME SELECT 1 AS n FROM range(30)",
    ],
)
def test_every_method_takes_few_or_repeated_rows(db, method, rows):
    db.sql(f"CREATE TABLE m AS SELECT * EXCLUDE (f, day) FROM ({mixed(60)}); CREATE TABLE t AS FROM m {rows}")
    assert len(db.sql(f"FIND CLUSTERS FROM t USING {method} SUCH THAT cluster >= -1")) == len(db.sql("FROM t"))
    db.sql(f"EVALUATE FIND CLUSTERS FROM t USING {method}")
    if rows != "LIMIT 0":
        db.sql(f"CREATE MODEL m AS FIND CLUSTERS FOR EACH flag FROM t USING {method}")
        assert (
            db.sql("SELECT sum(size) FROM (DESCRIBE MODEL m)").fetchall()
            == db.sql("SELECT count(cluster) FROM apply_m('t')").fetchall()
        )


def test_new_rows_far_from_any_dense_region_are_noise(db):
    points_table(db, blobs(600, 2, 2))
    for method in ("dbscan", "hdbscan"):
        db.sql(f"CREATE OR REPLACE MODEL m AS FIND CLUSTERS FROM t USING {method}")
        assert db.sql("APPLY MODEL m TO (SELECT 99 AS x0, 99 AS x1)").fetchall() == [(99, 99, -1)]


@pytest.mark.parametrize(
    ("name", "clauses", "least"),
    [
        ("s1", "", 0.99),
        ("d31", "", 0.94),
        ("d31", "USING em WITH k 31", 0.94),
        ("chameleon_t4_8k", "USING dbscan", 0.95),
        ("chameleon_t7_10k", "USING dbscan", 0.95),
        ("chameleon_t7_10k", "USING hdbscan", 0.95),
        ("aggregation", "USING optics", 0.97),
        ("aggregation", "USING agnes WITH linkage average, k 7", 0.98),
        ("spiral", "USING agnes WITH linkage single, k 3", 1),
        ("spiral", "USING dbscan WITH eps 2, min_points 3", 1),
    ],
)
def test_published_shapes_are_recovered(db, data, name, clauses, least):
    found = db.sql(f"EVALUATE FIND CLUSTERS ACCORDING TO label FROM '{data}/clustering/{name}.csv' {clauses}")
    assert dict(found.fetchall())["adjusted_rand"] >= least


def test_online_retail_has_segments_that_a_marketer_can_use(db, data):
    segments = db.sql(f"""
        FIND CLUSTERS DISPLAY AS summary
        RELATED TO date_diff('day', max(InvoiceDate), DATE '2011-12-10') AS recency, count(DISTINCT InvoiceNo) AS frequency,
                   sum(Quantity * UnitPrice) AS spend
        FROM '{data}/baskets/online_retail.parquet' WHERE CustomerID IS NOT NULL AND Quantity > 0 GROUP BY CustomerID
    """).fetchnumpy()
    assert 3 <= len(segments["size"]) <= 6
    assert segments["share"].min() > 0.1
    assert segments["spend"].max() > 5 * segments["spend"].min()
    assert segments["recency"].max() > 5 * segments["recency"].min()


def test_a_centre_makes_way_for_the_summarys_own_columns(db):
    bands = "SELECT hash(i) % 100 + 1000 * (i % 3) AS size, hash(-i) % 100 AS y FROM range(3000) r(i)"
    assert db.sql(
        f"SELECT size, round(size_centre, -3) FROM (FIND CLUSTERS FROM ({bands}) WITH scaling none DISPLAY AS summary)"
    ).fetchall() == [(1000, 0), (1000, 1000), (1000, 2000)]


def test_cosine_is_about_direction(db):
    rows = "(VALUES (1, 1), (2, 2), (10, 10), (20, 20), (1, 0), (10, 0), (20, 0))"
    assert (
        db.sql(f"FIND CLUSTERS FROM {rows} WITH distance cosine, k 2").fetchnumpy()["cluster"].tolist()
        == [0] * 4 + [1] * 3
    )
