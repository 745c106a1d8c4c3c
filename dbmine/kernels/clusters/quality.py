"""How good a clustering is, and how many clusters to make. Labels are numbered from 0, and no row is noise."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.clusters.kmeans import Clustering, best_of
from dbmine.kernels.clusters.medoids import pam
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.space.metric import Metric, distances, euclidean

_MOST = 50  # clusters that are tried
_MOST_MEDOIDS = 12
_SEGMENTS = range(3, 9)
_SMALLEST = 0.02  # a segment's share of the rows
_NEARLY = 0.8  # of the best silhouette
_VALLEY = 0.5  # rows at the borders between clusters, as a share of those around their centres


class Choice(NamedTuple):
    k: int
    has_gaps: bool  # the clusters stand apart, and are not just segments of one cloud


def centres_of(points: Array, caps: Array, labels: Array) -> Array:
    """[cluster, dimension]: means, and the modes of categories."""
    sizes, columns = np.bincount(labels), []
    for own, cap in zip(points, caps, strict=True):
        if math.isinf(cap):
            columns.append(np.bincount(labels, own) / sizes)
        else:
            values, codes = np.unique(own, return_inverse=True)
            votes = np.bincount(labels * np.int64(len(values)) + codes, minlength=len(sizes) * len(values))
            columns.append(values[votes.reshape(len(sizes), -1).argmax(axis=1)])
    return np.column_stack(columns)


def silhouette(points: Array, labels: Array, metric: Metric, job: Job) -> float:
    """Rousseeuw (1987)."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    points, labels, total = np.ascontiguousarray(points[:, order]), labels[order], 0.0
    for begin, end in spans(len(labels), len(labels) ** 2 // 2**22 + 1):
        sums = np.add.reduceat(distances(points[:, begin:end], points, metric, job), sizes.cumsum() - sizes, axis=1)
        total += _widths(sums, labels[begin:end], sizes).sum()
    return total / len(labels) if len(sizes) > 1 else math.nan


def _widths(sums: Array, labels: Array, sizes: Array) -> Array:
    """From each row's summed distances to each cluster."""
    own, means = (np.arange(len(labels)), labels), sums / np.where(sizes > 0, sizes, np.nan)
    inside, means[own] = sums[own] / np.maximum(sizes[labels] - 1, 1), np.inf
    outside = np.nanmin(means, axis=1)
    with np.errstate(invalid="ignore"):
        return np.where(sizes[labels] > 1, np.nan_to_num((outside - inside) / np.maximum(inside, outside)), 0)


def davies_bouldin(centres: Array, spreads: Array, caps: Array, job: Job) -> float:
    """`spreads` has each cluster's mean distance to its centre."""
    apart = distances(centres.T, centres.T, euclidean(caps), job)
    ratios = (spreads[:, None] + spreads) / np.where(apart > 0, apart, np.inf)
    return float(ratios.max(axis=1).mean()) if len(centres) > 1 else math.nan


def adjusted_rand(labels: Array, truths: Array) -> float:
    """Hubert and Arabie (1985). Any whole numbers will do as labels."""

    def pairs(keys: Array) -> int:
        return sum(count * (count - 1) // 2 for count in np.unique(keys, return_counts=True)[1].tolist())

    both, one, other = pairs(labels.astype(np.int64) * 2**32 + truths), pairs(labels), pairs(truths)
    chance = one * other / max(math.comb(len(labels), 2), 1)
    return (both - chance) / ((one + other) / 2 - chance) if one + other != 2 * both else 1.0


def choose_k(points: Array, caps: Array, seed: int, job: Job) -> Choice:
    """The k-means with the best silhouette, or nearly, that has gaps between its clusters.

    Without gaps the silhouette favours two halves, or a few odd rows against the rest, and neither is of use. Then it
    is the best of a handful of segments, none of them tiny.
    """
    count, apart = points.shape[1], distances(points, points, euclidean(caps), job)
    trials: dict[int, Clustering] = {}
    widths: dict[int, float] = {}
    for k in range(2, min(_MOST, max(count // 3, min(count, 2))) + 1):
        trial = best_of(3, points, caps, k, seed, job, settled=1e-4)
        if len(trial.centres) < k:
            break
        sizes, trials[k] = np.bincount(trial.labels, minlength=k), trial
        widths[k] = _widths(apart @ np.eye(k)[trial.labels], trial.labels, sizes).mean()
        if k >= 12 and k >= max(widths, key=widths.__getitem__) + 4 and widths[k] <= widths[k - 5]:
            break
    if not trials:
        return Choice(1, has_gaps=True)
    shares = {k: np.bincount(trial.labels, minlength=k) / count for k, trial in trials.items()}
    plausible = [k for k in trials if shares[k].max() <= 1 - 2.5 * _SMALLEST] or list(trials)
    best = max(plausible, key=widths.__getitem__)
    for k in sorted(plausible, key=lambda k: -widths[k]):
        if widths[k] >= _NEARLY * widths[best] and _has_gaps(points, caps, trials[k], job):
            return Choice(k, has_gaps=True)
    usable = [k for k in _SEGMENTS if k in trials and shares[k].min() >= _SMALLEST]
    return Choice(max(usable, key=widths.__getitem__, default=best), has_gaps=False)


def choose_medoids(apart: Array, job: Job) -> int:
    """The k whose medoids have the best silhouette, from the distances between points that all differ."""

    def width(k: int) -> float:
        labels = apart[pam(apart, k, job.stop)].argmin(axis=0)
        return float(_widths(apart @ np.eye(k)[labels], labels, np.bincount(labels, minlength=k)).mean())

    unlike = int((~np.tril(apart == 0, -1).any(axis=1)).sum())  # warping can make two points the same
    return max(range(2, min(_MOST_MEDOIDS, unlike, max(len(apart) // 2, 2)) + 1), key=width, default=1)


def _has_gaps(points: Array, caps: Array, clustering: Clustering, job: Job) -> bool:
    """Each row has a place on the line from the border with its second nearest centre, at 0, to its own, at 1."""
    centres, metric = clustering.centres.T, euclidean(caps)
    reaches = distances(points, centres, metric, job) ** 2
    nearest = np.argsort(reaches, axis=1)[:, :2]
    lines = distances(centres, centres, metric, job)[nearest[:, 0], nearest[:, 1]] ** 2
    places = np.diff(np.take_along_axis(reaches, nearest, axis=1))[:, 0] / np.maximum(lines, 1e-300)
    return bool(np.count_nonzero(places < 0.3) <= _VALLEY * np.count_nonzero(np.abs(places - 1) < 0.15))
