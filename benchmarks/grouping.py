"""Clusters and outliers, from a table to its rows with their labels, beside the peers with their export."""

import warnings

import dbscan
import faiss
import numpy as np
import pyarrow as pa
from pyod.models.cblof import CBLOF
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import cKDTree
from sklearn import cluster, covariance, ensemble, metrics, mixture, neighbors

import dbmine
from benchmarks.timing import best_time

ODDS = ("thyroid", "breastw", "cardio", "satellite", "shuttle", "vowels")


def blobs(rows, dimensions, centres, apart):
    random = np.random.default_rng(0)
    means = random.uniform(-apart, apart, (centres, dimensions))
    return means[random.integers(centres, size=rows)] + random.normal(size=(rows, dimensions))


def error(points, labels):
    sizes = np.maximum(np.bincount(labels), 1)
    return sum(((own - (np.bincount(labels, own) / sizes)[labels]) ** 2).sum() for own in points.T)


def by_faiss(points):
    points = np.ascontiguousarray(points, np.float32)
    means = faiss.Kmeans(points.shape[1], 20, max_points_per_centroid=len(points))
    means.train(points)
    return means.assign(points)[1]


def local_factors(points):
    return -neighbors.LocalOutlierFactor(n_jobs=-1).fit(points).negative_outlier_factor_


def kth_distances(points):
    return cKDTree(points).query(points, [21], workers=-1)[0][:, 0]


def by_density(eps):
    return {
        "scikit-learn": cluster.DBSCAN(eps, min_samples=10, n_jobs=-1).fit_predict,
        "dbscan": lambda points: dbscan.DBSCAN(np.ascontiguousarray(points), eps, 10)[0],
    }


def error_ratio(points, ours, theirs):
    return f"error {error(points, ours) / error(points, theirs):.3f}x"


def agreement(_points, ours, theirs):
    return f"Rand {metrics.adjusted_rand_score(ours, theirs):.3f}"


def closeness(_points, ours, theirs):
    return "equal" if np.allclose(ours, theirs) else f"correlation {np.corrcoef(ours, theirs)[0, 1]:.3f}"


_MEANS = {"scikit-learn": cluster.KMeans(20, random_state=0).fit_predict, "faiss": by_faiss}
_RAW = "WITH scaling none"
# Each race's points, statement, peers, and how the results are compared.
_SKLEARN = "scikit-learn"
RACES = {
    "k-means, 1M x 10, apart": ((10**6, 10, 20, 10), f"CLUSTERS {_RAW}, k 20", _MEANS, error_ratio),
    "k-means, 1M x 10, overlapping": ((10**6, 10, 20, 1.5), f"CLUSTERS {_RAW}, k 20", _MEANS, error_ratio),
    "DBSCAN, 500k x 2": (
        (500_000, 2, 20, 30),
        "CLUSTERS USING dbscan WITH eps 0.1, min_points 10",
        by_density(0.1),
        agreement,
    ),
    "DBSCAN, 200k x 8": (
        (200_000, 8, 20, 10),
        "CLUSTERS USING dbscan WITH eps 1.5, min_points 10",
        by_density(1.5),
        agreement,
    ),
    "optics, 5k x 4": (
        (5000, 4, 8, 10),
        "CLUSTERS USING optics WITH eps 1, min_points 10",
        {_SKLEARN: cluster.OPTICS(min_samples=10, cluster_method="dbscan", eps=1, metric="euclidean").fit_predict},
        agreement,
    ),
    "hdbscan, 20k x 4": (
        (20_000, 4, 8, 10),
        f"CLUSTERS USING hdbscan {_RAW}, min_points 10, min_size 200",
        {_SKLEARN: cluster.HDBSCAN(200, 10, copy=True).fit_predict},
        agreement,
    ),
    "kNN, 200k x 6": ((200_000, 6, 1, 0), f"OUTLIERS USING knn {_RAW}", {"cKDTree": kth_distances}, closeness),
    "LOF, 200k x 6": ((200_000, 6, 1, 0), f"OUTLIERS USING lof {_RAW}", {"scikit-learn": local_factors}, closeness),
}
LIBRARY_RACES = {
    "agnes, 8k x 4": (
        (8000, 4, 8, 10),
        f"CLUSTERS USING agnes {_RAW}, k 8",
        {"SciPy": lambda points: fcluster(linkage(points, "ward"), 8, "maxclust")},
        agreement,
    ),
    "birch, 100k x 4": (
        (100_000, 4, 8, 10),
        "CLUSTERS USING birch WITH k 8, radius 1.5",
        {_SKLEARN: cluster.Birch(threshold=1.5, n_clusters=8).fit_predict},
        agreement,
    ),
    "em, 300k x 4": (
        (300_000, 4, 8, 10),
        f"CLUSTERS USING em {_RAW}, k 8",
        {_SKLEARN: mixture.GaussianMixture(8, random_state=0).fit_predict},
        agreement,
    ),
    "isolation forest, 300k x 6": (
        (300_000, 6, 1, 0),
        "OUTLIERS USING isolation_forest",
        {_SKLEARN: lambda points: -ensemble.IsolationForest(random_state=0).fit(points).score_samples(points)},
        closeness,
    ),
}


def race_rows(races):
    """For each race: its name, seconds by db.sql and by dmql(), and each peer's name, seconds and comparison."""
    warnings.simplefilter("ignore")
    db = dbmine.connect()
    for name, (shape, statement, peers, compare) in races.items():
        points = blobs(*shape)
        db.connection.register("made", {f"x{at}": own.copy() for at, own in enumerate(points.T)})
        db.sql("CREATE OR REPLACE TABLE t AS FROM made")
        yield name, *_race(db, f"FIND {statement} FROM t", points, peers, compare)


def _race(db, statement, points, peers, compare):
    def by_peer(peer):
        rows = db.sql("FROM t").to_arrow_table()
        return rows.append_column("label", pa.array(peer(np.column_stack([each.to_numpy() for each in rows.columns]))))

    stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), 5)
    inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), 3)
    results = []
    for name, peer in peers.items():
        seconds, theirs = best_time(lambda: by_peer(peer), 5)  # noqa: B023
        results.append((name, seconds, compare(points, ours[points.shape[1]].to_numpy(), theirs["label"].to_numpy())))
    return stepwise, inline, results


def auc_rows(data, methods):
    """Each method's name, and for each set its AUC and the peer's, which is None if there is no peer."""
    warnings.simplefilter("ignore")
    peers = {
        "cluster": lambda points, seed: CBLOF(random_state=seed).fit(points).decision_scores_,
        "knn": lambda points, _: kth_distances(points),
        "lof": lambda points, _: local_factors(points),
        "mahalanobis": lambda points, _: covariance.EmpiricalCovariance().fit(points).mahalanobis(points),
        "isolation_forest": lambda points, seed: (
            -ensemble.IsolationForest(random_state=seed).fit(points).score_samples(points)
        ),
    }
    db = dbmine.connect()
    for name in ODDS:
        db.sql(f"CREATE TABLE {name} AS FROM read_csv(?)", [str(data / "outliers" / f"{name}.csv.gz")])
    for method in methods:
        seeds = range(5 if method in ("cluster", "isolation_forest") else 1)
        yield method, [_aucs(db, name, method, peers.get(method), seeds) for name in ODDS]


def _aucs(db, name, method, peer, seeds):
    *columns, labels = db.sql(f"FROM {name}").fetchnumpy().values()
    points = np.column_stack([(each - each.mean()) / each.std() for each in columns])
    statement = (
        f"EVALUATE FIND OUTLIERS ACCORDING TO label FROM {name} USING {method} WITH seed ? SUCH THAT metric = 'auc'"
    )
    ours = np.mean([db.sql(statement, [seed]).fetchall()[0][1] for seed in seeds])
    return ours, peer and np.mean([metrics.roc_auc_score(labels, peer(points, seed)) for seed in seeds])
