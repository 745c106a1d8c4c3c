"""Clusters of any shape, made of rows that are near each other: by hierarchies and by density."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbmine.kernels.clusters.dbscan import dbscan, nearest_of
from dbmine.kernels.clusters.hdbscan import hdbscan
from dbmine.kernels.clusters.hierarchies import cut, diana
from dbmine.kernels.clusters.optics import optics
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.space.metric import distances
from dbmine.kernels.space.neighbours import Index
from dbmine.learners.clusters.cloud import Cloud, Grouping
from dbmine.learners.space import metric_of, points_of
from dbmine.models.forms.clusters import Members

_AGNES_ROWS, _DIANA_ROWS, _OPTICS_ROWS = 20_000, 5000, 100_000
_KNEE_ROWS = 5000


def fit_agnes(cloud: Cloud) -> Grouping:
    from scipy.cluster.hierarchy import linkage

    cloud.refuse_beyond(_AGNES_ROWS, "agnes", "birch")
    job, count = cloud.lesson.job, len(cloud)
    job.need(8 * count**2, "Write USING birch")
    pieces = np.empty(math.comb(count, 2))  # the upper triangle, row by row

    def fill(span: tuple[int, int]) -> None:
        block = distances(cloud.points[:, slice(*span)], cloud.points[:, span[0] :], cloud.metric, job)
        begin, end = (len(pieces) - math.comb(count - row, 2) for row in span)
        np.concatenate([own[row + 1 :] for row, own in enumerate(block)], out=pieces[begin:end])

    job.map(fill, spans(count, count**2 // 2**18 + 1))
    is_euclidean = cloud.metric.power == 2 and cloud.metric.root == 0.5 and cloud.metric.band < 0
    way = cloud.lesson.setting("linkage", "ward" if is_euclidean else "average")
    return _hierarchy(cloud, linkage(pieces, way) if count > 1 else np.empty((0, 4)))


def fit_diana(cloud: Cloud) -> Grouping:
    cloud.refuse_beyond(_DIANA_ROWS, "diana", "agnes")
    job = cloud.lesson.job
    job.need(24 * len(cloud) ** 2, "Write USING birch")
    return _hierarchy(cloud, diana(distances(cloud.points, cloud.points, cloud.metric, job), job))


def _hierarchy(cloud: Cloud, merges: Array) -> Grouping:
    labels = cut(merges, 1 if cloud.lesson.settings.get("is_uncut") else cloud.k)
    return Grouping(labels, lambda: Members(cloud.space, labels, cloud.points, math.inf), merges=merges)


def fit_dbscan(cloud: Cloud) -> Grouping:
    index, least = Index(cloud.points, cloud.metric, cloud.lesson.job), _min_points(cloud)
    eps = cloud.lesson.settings.get("eps") or _knee(cloud, index, least)
    labels, is_core = dbscan(index, cloud.points, eps, least)

    def form() -> Members:
        return Members(cloud.space, labels[is_core], cloud.points[:, is_core], eps)

    return Grouping(labels, form, {"is_core": is_core}, {"eps": eps, "min_points": least})


def _min_points(cloud: Cloud) -> int:
    usual = max(round(1.5 * math.log(len(cloud))), min(2 * len(cloud.points), 20, len(cloud) // 10), 2)
    return int(cloud.lesson.setting("min_points", usual))


def _knee(cloud: Cloud, index: Index, least: int) -> float:
    """Where the sorted distances to the min_points-th neighbour are furthest below their chord."""
    gaps = np.sort(index.nearest(min(least, len(cloud)), cloud.sample(_KNEE_ROWS)).distances[:, -1])
    gaps = gaps[: math.ceil(0.99 * len(gaps))]
    knee = gaps[(np.linspace(gaps[0], gaps[-1], len(gaps)) - gaps).argmax()]
    eps = float(f"{knee * 1.005:.3g}") or 1e-9
    units = "" if cloud.lesson.settings["scaling"] == "none" else ", in scaled units"
    cloud.lesson.notices.append(f"With no eps given, it is {eps:g}{units}, for min_points {least}.")
    return eps


def fit_optics(cloud: Cloud) -> Grouping:
    """The clusters are DBSCAN's. Cutting the ordering gives the same, but loses border points that come too early."""
    cloud.refuse_beyond(_OPTICS_ROWS, "optics", "dbscan or hdbscan")
    positions, reachabilities = optics(Index(cloud.points, cloud.metric, cloud.lesson.job), _min_points(cloud))
    return replace(fit_dbscan(cloud), extras={"position": positions, "reachability": reachabilities})


def fit_hdbscan(cloud: Cloud) -> Grouping:
    index, least = Index(cloud.points, cloud.metric, cloud.lesson.job), _min_points(cloud)
    size = cloud.lesson.setting("min_size", max(least, len(cloud) // 100, 2))
    labels = hdbscan(index, least, size) if len(cloud) >= least else np.full(len(cloud), -1)

    def form() -> Members:
        """A new row is noise if it is further from the others than any clustered row is from its min_points-th."""
        radius = index.nearest(min(least, len(cloud)), cloud.points[:, labels >= 0]).distances.max(initial=0)
        return Members(cloud.space, labels, cloud.points, radius)

    return Grouping(labels, form)


def found_clusters(form: Members, columns: Sequence[Array], job: Job) -> Array:
    """[row, 1]"""
    index = Index(form.points, metric_of(form.space), job)
    nearest = nearest_of(index, form.points, points_of(form.space, columns, job), form.radius)
    return np.append(form.clusters, -1)[nearest, None].astype(float)
