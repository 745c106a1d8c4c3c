"""Clusters around centres: k-means and its kin, medoids, BIRCH, Kohonen maps and Gaussian mixtures."""

import math
from functools import partial

import numpy as np

from dbmine.kernels.clusters import assignment, kmeans
from dbmine.kernels.clusters.medoids import pam
from dbmine.kernels.job import Array
from dbmine.kernels.space.metric import distances
from dbmine.learners.clusters.cloud import Cloud, Grouping
from dbmine.learners.library import fitted
from dbmine.learners.space import first_different
from dbmine.models.forms.clusters import Centres, Members, Mixture

_PAM_ROWS = 10_000
_CLARA_SAMPLES = 5
_MAP_ROUNDS = 30
_BLOCK = 10_000  # rows
_BIRCH_ROWS = 2000  # that its radius comes from


def fit_kmeans(cloud: Cloud) -> Grouping:
    found = cloud.k_means(cloud.k)
    return _around(cloud, found.centres, found.labels)


def _around(cloud: Cloud, centres: Array, nearest: Array, clusters: Array | None = None, **extras: Array) -> Grouping:
    """`clusters` and the extras are by centre."""
    own = np.arange(len(centres)) if clusters is None else clusters
    form = Centres(cloud.space, own, centres, np.array(list(extras.values()), float).reshape(-1, len(centres)).T)
    labels = nearest if clusters is None else clusters[nearest]
    return Grouping(labels, lambda: form, {name: values[nearest] for name, values in extras.items()})


def fit_pam(cloud: Cloud) -> Grouping:
    cloud.refuse_beyond(_PAM_ROWS, "pam", "clara")
    return _medoids(cloud, [cloud.points])


def fit_clara(cloud: Cloud) -> Grouping:
    """PAM on samples; the medoids that suit all rows best are kept."""
    random, size = np.random.default_rng(cloud.lesson.setting("seed", 0)), min(500 + 10 * cloud.k, _PAM_ROWS)
    samples = [
        cloud.points[:, random.choice(len(cloud), min(size, len(cloud)), replace=False)] for _ in range(_CLARA_SAMPLES)
    ]
    return _medoids(cloud, samples if len(cloud) > size else samples[:1])


def _medoids(cloud: Cloud, samples: list[Array]) -> Grouping:
    job, trials = cloud.lesson.job, []
    for sample in samples:
        if first_different(sample, cloud.k).shape[1] < cloud.k:  # it lacks rare rows
            sample = first_different(cloud.points, _PAM_ROWS)
        job.need(8 * sample.shape[1] ** 2 + 8 * cloud.k * len(cloud), "Write USING clara, or a lower k")
        medoids = sample[:, pam(distances(sample, sample, cloud.metric, job), cloud.k, job.stop)]
        trials.append((distances(medoids, cloud.points, cloud.metric, job).min(axis=0).sum(), medoids))
    total, medoids = min(trials, key=lambda trial: trial[0])
    centres, nearest = medoids.T, distances(cloud.points, medoids, cloud.metric, job).argmin(axis=1)
    same = np.flatnonzero((cloud.points == medoids.take(nearest, axis=1)).all(axis=0))
    is_medoid = np.zeros(len(cloud))
    is_medoid[same[np.unique(nearest[same], return_index=True)[1]]] = 1
    form = _around(cloud, centres, nearest).form
    if cloud.metric.band >= 0:  # SQL cannot warp
        form = partial(Members, cloud.space, np.arange(len(centres)), np.ascontiguousarray(centres.T), math.inf)
    return Grouping(nearest, form, {"is_medoid": is_medoid}, {"total_distance": total})


def fit_birch(cloud: Cloud) -> Grouping:
    """scikit-learn's tree of small clusters (Zhang, Ramakrishnan and Livny 1996), which k-means then groups."""
    from sklearn.cluster import Birch

    radius = cloud.lesson.settings.get("radius") or _usual_radius(cloud)
    tree = fitted(Birch(threshold=radius, n_clusters=None, compute_labels=False), np.ascontiguousarray(cloud.points.T))
    return _grouped(cloud, np.ascontiguousarray(tree.subcluster_centers_))


def _usual_radius(cloud: Cloud) -> float:
    """That of a hundred clusters or so."""
    sample = cloud.sample(_BIRCH_ROWS)
    count = min(max(100, 4 * cloud.k), sample.shape[1])
    small = kmeans.best_of(1, sample, cloud.metric.caps, count, 0, cloud.lesson.job)
    return math.sqrt(small.error / sample.shape[1]) or 1e-9


def fit_som(cloud: Cloud) -> Grouping:
    """Kohonen's batch map, from a start on the plane of the first two components. k-means then groups its cells."""
    side = min(max(round(len(cloud) ** 0.25 * 1.5), math.ceil(math.sqrt(2 * cloud.k))), 20)
    width, height = cloud.lesson.setting("width", side), cloud.lesson.setting("height", side)
    xs, ys = np.divmod(np.arange(width * height), height)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(cloud.points, bias=True)))
    spans = (axes * np.sqrt(np.maximum(variances, 0))).T[::-1]
    cells = (
        cloud.points.mean(axis=1) + np.outer(xs / width - 0.5, spans[0]) + np.outer(ys / height - 0.5, spans[:2][-1])
    )
    apart = (xs[:, None] - xs) ** 2 + (ys[:, None] - ys) ** 2
    for reach in np.geomspace(max(width, height) / 2, 0.4, _MAP_ROUNDS):
        nearest = assignment.nearest(cloud.points, cloud.metric.caps, cells, cloud.lesson.job)
        pulls = np.exp(-apart / (2 * reach**2)) + 1e-300
        sums = np.column_stack([np.bincount(nearest, own, len(cells)) for own in cloud.points])
        cells = pulls @ sums / (pulls @ np.bincount(nearest, minlength=len(cells)))[:, None]
    return _grouped(cloud, cells, map_x=xs, map_y=ys)


def _grouped(cloud: Cloud, centres: Array, **extras: Array) -> Grouping:
    """Many small clusters become k, each counting as often as it has rows."""
    caps, job = cloud.metric.caps, cloud.lesson.job
    nearest = assignment.nearest(cloud.points, caps, centres, job)
    stand_ins = Cloud(cloud.space, np.ascontiguousarray(centres[nearest].T), cloud.lesson)
    clusters = assignment.nearest(np.ascontiguousarray(centres.T), caps, stand_ins.k_means(cloud.k).centres, job)
    return _around(cloud, centres, nearest, clusters, **extras)


def fit_mixture(cloud: Cloud) -> Grouping:
    """Expectation-maximization in scikit-learn, from our k-means."""
    from sklearn.mixture import GaussianMixture

    start, points = cloud.k_means(cloud.k), cloud.points.T if len(cloud) > 1 else cloud.points.T.repeat(2, axis=0)
    is_discrete = [len(np.unique(own[:1000])) <= 2 for own in cloud.points]
    floor = (1e-2 if any(is_discrete) else 1e-6) * (points.var(axis=0).mean() or 1)
    members = [cloud.points.compress(start.labels == each, axis=1) for each in np.unique(start.labels)]
    covariances = [np.atleast_2d(np.cov(each, bias=True)) + floor * np.eye(len(each)) for each in members]
    mixture = GaussianMixture(
        len(members),
        reg_covar=floor,
        init_params="random_from_data",
        weights_init=[each.shape[1] / len(cloud) for each in members],
        means_init=[each.mean(axis=1) for each in members],
        precisions_init=[(inverse + inverse.T) / 2 for inverse in np.linalg.inv(covariances)],
        random_state=0,
    )
    blocks = np.array_split(cloud.points.T, len(cloud) // _BLOCK + 1)
    shares = np.concatenate(cloud.lesson.job.map(fitted(mixture, points).predict_proba, blocks))
    rows = mixture.precisions_cholesky_.transpose(0, 2, 1)
    constants = np.log(mixture.weights_) + np.log(np.diagonal(rows, axis1=1, axis2=2)).sum(axis=1)
    offsets = np.einsum("kij,kj->ki", rows, mixture.means_).ravel()
    form = Mixture(cloud.space, np.arange(len(members)), constants, rows.reshape(len(offsets), -1), offsets)
    figures = {"log_likelihood": mixture.lower_bound_}
    return Grouping(shares.argmax(axis=1), lambda: form, {"probability": shares.max(axis=1)}, figures)
