"""Peers for clusters and outliers."""

import kmedoids
import numpy as np
from kmodes.kmodes import KModes
from minisom import MiniSom
from pyod.models.cblof import CBLOF
from scipy import sparse, stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn import cluster, covariance, ensemble, metrics, mixture, preprocessing

from benchmarks import grouping
from benchmarks.peers.reading import SKLEARN, for_each_branch, matrix, on_frame, on_matrix

_NEIGHBOURS, _ROUNDS = 20, 60


def _pam(points):
    return kmedoids.fasterpam(cdist(points, points), 8, random_state=0)


def _clara(points):
    random = np.random.default_rng(0)
    samples = [points[random.permutation(len(points))[:580]] for _ in range(5)]
    trials = [metrics.euclidean_distances(points, sample[_pam(sample).medoids]) for sample in samples]
    return min(trials, key=lambda apart: apart.min(axis=1).sum()).argmin(axis=1)


def _kohonen_map(points):
    """One pass over the rows, which is far faster there than the rounds of its batch map."""
    side = min(round(len(points) ** 0.25 * 1.5), 20)
    som = MiniSom(side, side, points.shape[1], sigma=side / 2, random_seed=0)
    som.train(points, len(points))
    cells = som.get_weights().reshape(side * side, -1)
    return cluster.KMeans(8, random_state=0).fit_predict(cells)[metrics.pairwise_distances_argmin(points, cells)]


def _shares_beyond(points):
    tree = cKDTree(points)
    low, high = np.quantile(tree.query(points[:1000], [len(points) // 100 + 2], workers=-1)[0], [0.25, 0.75])
    return 1 - tree.query_ball_point(points, high + 3 * (high - low), workers=-1, return_length=True) / len(points)


def _on_the_graph(step):
    def shares(points):
        apart, near = cKDTree(points).query(points, range(2, _NEIGHBOURS + 2), workers=-1)
        edges = sparse.csr_array((1 / (1 + apart.ravel()), near.ravel(), np.arange(len(near) + 1) * _NEIGHBOURS))
        edges.resize(len(near), len(near))
        following, found = step(edges), np.ones(len(near))
        for _ in range(_ROUNDS):
            found = following(found)
        return found

    return on_matrix("SciPy", shares)


def _walk(edges):
    both = edges + edges.T
    degrees = both.sum(axis=1)
    return lambda visits: 0.15 + 0.85 * (both @ (visits / degrees))


def _centrality(edges):
    outs, ins = edges.sum(axis=1), edges.sum(axis=0) + 1e-300
    return lambda shares: edges @ (edges.T @ (shares / outs) / ins)


def _robust_scores(points):
    spreads = stats.median_abs_deviation(points)
    return (np.abs(points - np.median(points, axis=0)) / np.where(spreads, spreads, 1)).max(axis=1)


def _furthest(points, k, count):
    return np.argsort(-cluster.KMeans(k, random_state=0).fit_transform(points).min(axis=1))[:count]


CLUSTERERS = {
    "kmeans": on_matrix(SKLEARN, cluster.KMeans(8, random_state=0).fit_predict),
    "kmodes": on_frame("kmodes", KModes(8, n_init=1).fit_predict),
    "pam": on_matrix("kmedoids", _pam),
    "clara": on_matrix("kmedoids", _clara),
    "som": on_matrix("MiniSom", _kohonen_map),
    "agnes": on_matrix("SciPy", lambda points: fcluster(linkage(points, "ward"), 8, "maxclust")),
    "birch": on_frame(SKLEARN, cluster.Birch(threshold=1.5, n_clusters=8).fit_predict),
    "dbscan": on_frame("dbscan", grouping.by_density(0.5)["dbscan"]),
    "optics": on_frame(SKLEARN, cluster.OPTICS(min_samples=10, cluster_method="dbscan", eps=1).fit_predict),
    "hdbscan": on_matrix(SKLEARN, cluster.HDBSCAN(50, 10, copy=True).fit_predict),
    "em": on_matrix(SKLEARN, mixture.GaussianMixture(8, random_state=0).fit_predict),
}
SCREENS = {
    "cluster": on_matrix("PyOD", lambda points: CBLOF(12, random_state=0).fit(points).decision_scores_),
    "knn": on_matrix("SciPy", grouping.kth_distances),
    "zscore": on_matrix("NumPy", lambda points: np.abs(points).max(axis=1)),
    "iqr": on_matrix(SKLEARN, lambda points: np.abs(preprocessing.robust_scale(points)).max(axis=1)),
    "mahalanobis": on_matrix(SKLEARN, lambda points: covariance.EmpiricalCovariance().fit(points).mahalanobis(points)),
    "mad": on_matrix("SciPy", _robust_scores),
    "distance": on_matrix("SciPy", _shares_beyond),
    "random_walk": _on_the_graph(_walk),
    "centrality": _on_the_graph(_centrality),
    "lof": on_matrix(SKLEARN, grouping.local_factors),
    "isolation_forest": on_matrix(SKLEARN, lambda points: ensemble.IsolationForest().fit(points).score_samples(points)),
}
ODDEST = on_matrix(SKLEARN, lambda points: _furthest(points, 12, 100))
CLUSTERS_OF_BRANCHES = for_each_branch(SKLEARN, lambda own: cluster.KMeans(3, random_state=0).fit_predict(matrix(own)))
ODDEST_OF_BRANCHES = for_each_branch(SKLEARN, lambda own: own.iloc[_furthest(matrix(own), 10, 3)])
