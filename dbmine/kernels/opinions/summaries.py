"""Key sentences: spherical k-means on TF-IDF vectors, and the sentence nearest to each centre.

A unit is what gets one summary. All units are clustered at once: each has columns of its own in one sparse matrix,
so one product gives every sentence its cosine with its own unit's centres.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.opinions.corpus import coded, groups_of

_ROUNDS = 20
_FULL_TERMS = 5  # a sentence of fewer, such as "The camera.", is central for saying nothing, and counts for less
_DIGITS = 12  # beyond which two cosines are a tie, which the sentence that sorts first wins


@dataclass(frozen=True)
class Sentences:
    """The distinct ones of each unit, sorted by unit and text."""

    vectors: sparse.csr_array  # of length 1
    copies: Array
    unit: Array  # from 0
    column_unit: Array

    def cosines(self, weights: Array) -> Array:
        """With each centre, which is the sum of the unit's sentences by a column of weights."""
        centres = self.vectors.T @ weights
        lengths = np.sqrt(np.add.reduceat(centres**2, _starts(self.column_unit)))
        cosines: Array = np.round(self.vectors @ centres / np.maximum(lengths, 1e-300)[self.unit], _DIGITS)
        return cosines

    def best(self, merit: Array) -> Array:
        """The first sentence of each unit that has its highest merit."""
        tops = np.flatnonzero(merit == np.maximum.reduceat(merit, _starts(self.unit))[self.unit])
        return tops[_starts(self.unit[tops])]


def _starts(keys: Array) -> Array:
    return np.flatnonzero(np.diff(keys, prepend=-1))


def summaries(rows: pa.Table, job: Job, algorithm: str, size: int) -> dict[str, pa.Table]:
    text, spelt = arrow.encode(rows["sentence"], job)
    unit = arrow.numbers(rows["unit"], np.int64)
    _, first, copies = np.unique(unit * len(spelt) + text, return_index=True, return_counts=True)
    chosen, score = np.empty(0, np.int64), np.empty(0)
    if len(first):
        sentences = _weighed(rows, first, copies, job)
        centrality = sentences.cosines(copies[:, None].astype(float))[:, 0]
        size = min(size, int(np.bincount(sentences.unit).max()))
        if algorithm == "clusters":
            job.need(32 * size * sum(sentences.vectors.shape), "Ask for fewer sentences with TOP")
            chosen, score = _representatives(sentences, _clusters(sentences, centrality, size, job), size)
        else:
            chosen, score = np.arange(len(first)), centrality
    order = np.lexsort((chosen, -score, unit[first[chosen]]))
    row, score = first[chosen[order]], score[order]
    rank = np.arange(1, len(row) + 1) - np.searchsorted(unit[row], unit[row])
    columns = {"_group": groups_of(rows)[row].astype(np.int32), "unit": unit[row], "rank": rank, "score": score}
    found = {name: arrow.wrap(column[rank <= size]) for name, column in columns.items()}
    found["sentence"] = spelt.take(arrow.wrap(text[row[rank <= size]])).cast(pa.string())
    return {"sentences": arrow.table(found)}


def _weighed(rows: pa.Table, kept: Array, copies: Array, job: Job) -> Sentences:
    """A term's IDF is over the sentences of the whole FOR EACH group. Every sentence has a term."""
    term, terms, row = coded(rows["words"], job)
    job.need(100 * len(term), "Mine fewer documents")
    number = np.full(len(rows), -1)
    number[kept] = np.arange(len(kept))
    cells, counts = np.unique((number[row] * len(terms) + term)[number[row] >= 0], return_counts=True)
    sentence, term = np.divmod(cells, len(terms))
    group, unit = groups_of(rows)[kept], np.unique(arrow.numbers(rows["unit"], np.int64)[kept], return_inverse=True)[1]
    in_group = np.unique(group[sentence] * len(terms) + term, return_inverse=True)[1]
    frequency = np.bincount(in_group, copies[sentence])[in_group]
    weight = counts * (1 + np.log((1 + np.bincount(group, copies)[group[sentence]]) / (1 + frequency)))
    weight /= np.sqrt(np.bincount(sentence, weight**2))[sentence]
    columns, column = np.unique(unit[sentence] * len(terms) + term, return_inverse=True)
    return Sentences(sparse.csr_array((weight, (sentence, column))), copies, unit, columns // len(terms))


def _clusters(sentences: Sentences, centrality: Array, size: int, job: Job) -> Array:
    """Each sentence's cluster. A seed is central and unlike the earlier ones, so nothing is random."""
    count = len(centrality)
    cluster, nearest = np.zeros(count, np.int64), np.zeros(count)
    for number in range(size):
        job.check()
        seeds = np.zeros((count, 1))
        seeds[sentences.best(centrality * (1 - nearest) ** 2)] = 1
        cosine = sentences.cosines(seeds)[:, 0]
        cluster[cosine > nearest] = number
        nearest = np.maximum(nearest, cosine)
    is_placed = nearest > 0  # the others would all swell the first cluster
    for _ in job.rounds(_ROUNDS):
        cosines = sentences.cosines(_members(cluster, sentences.copies * is_placed, size))
        moved, is_near = cosines.argmax(axis=1), cosines.max(axis=1) > 0
        if np.array_equal(moved, cluster) and np.array_equal(is_near, is_placed):
            break
        cluster, is_placed = moved, is_near
    return np.where(is_placed, cluster, -1)


def _members(cluster: Array, weights: Array, size: int) -> Array:
    members: Array = (cluster[:, None] == np.arange(size)) * weights[:, None].astype(float)
    return members


def _representatives(sentences: Sentences, cluster: Array, size: int) -> tuple[Array, Array]:
    """Each cluster's most central full sentence. Its score is its cosine times the cluster's share of the unit."""
    members = _members(cluster, sentences.copies, size)
    cosines = np.where(members > 0, sentences.cosines(members), -1)
    sizes = np.add.reduceat(members, _starts(sentences.unit))
    fullness = np.minimum(np.diff(sentences.vectors.indptr) / _FULL_TERMS, 1)
    merits = np.where(members > 0, np.round(cosines * fullness[:, None], _DIGITS), -1)
    best = np.stack([sentences.best(merits[:, number]) for number in range(size)], axis=1)
    scores = cosines[best, np.arange(size)] * sizes / np.bincount(sentences.unit, sentences.copies)[:, None]
    return best[sizes > 0], np.round(scores[sizes > 0], _DIGITS)
