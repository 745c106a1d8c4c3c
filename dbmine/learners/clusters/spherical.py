"""Clusters of documents: spherical k-means on TF-IDF vectors (Dhillon and Modha 2001)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbmine.errors import counted
from dbmine.kernels.clusters.quality import adjusted_rand
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.documents import Matrix, rarities_of, sums_by, tf_idf
from dbmine.learners.lesson import Lesson, Table
from dbmine.models.forms.terms import TermCentres

_ROUNDS = 100
_SETTLED = 1e-5  # the least gain of a round, as a share of the fit
_CHOOSING_ROWS, _STARTING_ROWS = 2000, 10_000
_CHOICES = range(2, 13)
_NEARLY = 0.8  # of the best silhouette
_TERMS, _TRAITS = 10, 5
_BLOCK = 2**15


class _Fit(NamedTuple):
    cosines: float  # of all documents with their centres
    centres: Array
    labels: Array


@dataclass(frozen=True)
class Grouped:
    labels: Array  # of the cases
    form: TermCentres
    vectors: Matrix  # of the different documents
    places: Array  # each case's among them

    def summary(self, lesson: Lesson) -> Table:
        """A cluster's terms are those whose mean weight in it is furthest above their mean in all. Noise comes last."""
        count, vocabulary = len(self.form.centres), lesson.attributes[0].categories
        labels = self.labels % (count + 1)
        sizes = np.bincount(labels, minlength=count + 1)
        sums = sums_by(labels, count + 1, self.places, np.ones(len(labels)), self.vectors)
        used, overall = np.flatnonzero(sizes), sums.sum(axis=0) / len(labels) * (np.count_nonzero(sizes[:-1]) > 1)
        leads = [(sums[cluster] / sizes[cluster] - overall).round(12) for cluster in used]
        terms = [[vocabulary[at] for at in np.argsort(-own, kind="stable")[:_TERMS] if own[at] > 0] for own in leads]
        return {
            "cluster": np.where(used < count, used, -1),
            "size": sizes[used],
            "share": sizes[used] / len(labels),
            "traits": [", ".join(own[:_TRAITS]) or None for own in terms],
            "terms": terms,
        }


def fit_spherical(cases: Cases, lesson: Lesson) -> Grouped:
    """Documents come in an order that looks random, so the first are a sample. The largest cluster is 0."""
    assert lesson.corpus
    documents, places, copies = np.unique(cases.columns[0], return_inverse=True, return_counts=True)
    counts, job = lesson.corpus.of(documents), lesson.job
    rarities = rarities_of(counts, copies)
    vectors, full = tf_idf(counts, rarities), np.flatnonzero(np.diff(counts.indptr))
    centres = np.zeros((1, len(rarities)))
    if len(full):
        k = lesson.settings.get("k") or _chosen_k(vectors, copies, full[:_CHOOSING_ROWS], lesson)
        job.need(8 * min(k, len(full)) * (6 * len(rarities) + 2 * _BLOCK) * job.threads, "Use a lower k or fewer terms")
        sample = full[: max(_STARTING_ROWS, 200 * k)]
        starts = lesson.setting("starts", 10 if len(sample) == len(full) else 4)
        fit = _best_of(starts, vectors[sample], copies[sample], k, lesson)
        fit = _refined(vectors, copies, fit.centres, job)
        sizes = np.bincount(fit.labels + 1, copies, len(fit.centres) + 1)[1:]
        centres = fit.centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
        if len(centres) < k:
            lesson.notices.append(f"k is {k}, but the documents make only {counted(len(centres), 'cluster')}.")
    return Grouped(_nearest(vectors, centres, job)[0][places], TermCentres(rarities, centres), vectors, places)


def quality_table(vectors: Matrix, labels: Array, truths: Array | None) -> Table:
    """By the cosine distance. Noise counts as one cluster for the adjusted Rand index, and is left out of the rest."""
    rows = np.flatnonzero(labels >= 0)
    own = np.unique(labels[rows], return_inverse=True)[1]
    found = {"clusters": own.max(initial=-1) + 1, "noise": 1 - len(rows) / len(labels)}
    found["silhouette"] = _silhouette(vectors[rows], np.ones(len(rows)), own)
    if truths is not None:
        found["adjusted_rand"] = adjusted_rand(labels[truths >= 0], truths[truths >= 0])
    return {"metric": list(found), "value": list(found.values())}


def _chosen_k(vectors: Matrix, copies: Array, rows: Array, lesson: Lesson) -> int:
    """The silhouette of text tends to creep up with k, so the first that comes near the best is taken."""
    sample, widths = vectors[rows], {1: 0.0}
    sample = sample[:, np.unique(sample.indices)]
    for k in (k for k in _CHOICES if k <= len(rows)):
        labels = np.unique(_best_of(2, sample, copies[rows], k, lesson).labels, return_inverse=True)[1]
        widths[k] = np.nan_to_num(_silhouette(sample, copies[rows], labels))
    k = next(k for k, width in widths.items() if width >= _NEARLY * max(widths.values()))
    lesson.notices.append(f"With no k given, it is {k}: the fewest clusters whose silhouette is near the best.")
    return k


def _best_of(starts: int, vectors: Matrix, copies: Array, k: int, lesson: Lesson) -> _Fit:
    def attempt(start: int) -> _Fit:
        random = np.random.default_rng([lesson.setting("seed", 0), start])
        return _refined(vectors, copies, _seeds(vectors, copies, k, random, lesson.job), lesson.job)

    best = []
    for first in range(0, starts, lesson.job.threads):
        best += lesson.job.map(attempt, range(first, min(first + lesson.job.threads, starts)))
        best = [max(best, key=lambda fit: fit.cosines)]
    return best[0]


def _seeds(vectors: Matrix, copies: Array, k: int, random: np.random.Generator, job: Job) -> Array:
    """Greedy k-means++: of several documents that are far from the seeds, the one that brings the others nearest."""
    cosines, rows = np.zeros(len(copies)), list[int]()
    while len(rows) < k and (chances := copies * (1 - cosines) * (cosines < 1 - 1e-9)).any():
        job.check()
        tried = random.choice(len(copies), 4, p=chances / chances.sum())
        nearer = np.maximum(vectors @ vectors[tried].toarray().T, cosines[:, None])
        best = (copies[:, None] * nearer).sum(axis=0).argmax()
        rows, cosines = [*rows, tried[best]], nearer[:, best]
    return np.asarray(vectors[rows].toarray())


def _refined(vectors: Matrix, copies: Array, centres: Array, job: Job) -> _Fit:
    """A document that shares no term with a centre joins the first, or its terms would never be in one."""
    fit = -1.0
    for _ in range(_ROUNDS):
        labels, cosines = _nearest(vectors, centres, job)
        before, fit = fit, float((cosines * copies).sum())
        if fit - before <= _SETTLED * fit:
            break
        sums = sums_by(np.maximum(labels, 0), len(centres), np.arange(len(labels)), copies.astype(float), vectors)
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-300)
    return _Fit(fit, centres, labels)


def _nearest(vectors: Matrix, centres: Array, job: Job) -> tuple[Array, Array]:
    """Each document's cluster, or -1, and its cosine. They are rounded as in the form's SQL."""
    size, by_term, labels, cosines = vectors.shape[0], np.ascontiguousarray(centres.T), [], []
    for begin, end in spans(size, size // _BLOCK + 1):
        job.check()
        own = ((vectors if end - begin == size else vectors[begin:end]) @ by_term).round(12)
        cosines.append(own.max(axis=1))
        labels.append(np.where(cosines[-1] > 0, own.argmax(axis=1), -1))
    return np.concatenate(labels), np.concatenate(cosines)


def _silhouette(vectors: Matrix, copies: Array, labels: Array) -> float:
    """A document's summed cosines with a cluster are its product with the cluster's sum, so no pair is needed."""
    sizes, total = np.bincount(labels, copies), 0.0
    if len(sizes) < 2:
        return math.nan
    by_term = np.ascontiguousarray(sums_by(labels, len(sizes), np.arange(len(labels)), copies * 1.0, vectors).T)
    for begin, end in spans(len(labels), len(labels) // _BLOCK + 1):
        apart, own = sizes - vectors[begin:end] @ by_term, (np.arange(end - begin), labels[begin:end])
        inside, means = apart[own] / np.maximum(sizes[own[1]] - 1, 1), apart / sizes
        means[own] = np.inf
        outside = means.min(axis=1)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-12)
        total += (widths * (sizes[own[1]] > 1) * copies[begin:end]).sum()
    return float(total / copies.sum())
