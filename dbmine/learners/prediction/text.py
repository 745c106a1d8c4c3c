"""Classifiers of documents. None makes the matrix of documents and terms dense."""

from collections.abc import Callable

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.documents import Corpus, Matrix, matrix_of, rarities_of, sums_by, tf_idf
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.library import fitted
from dbmine.models.forms.terms import TermNeighbours, TermWeights

_NEVER = 1e-300  # the likelihood of what never happened, with no smoothing
_WEIGHT_BYTES = 64
_BLOCK_PAIRS = 2**21
_TIED = 1 - 1e-9


def fit_bayes(cases: Cases, lesson: Lesson) -> Learnt:
    """Multinomial, on counts (McCallum and Nigam 1998)."""
    counts = _class_counts(cases, lesson, cases.all_weights)
    is_seen = counts.any(axis=0)
    smoothed = (counts + lesson.setting("smoothing", 1)) * is_seen
    likelihoods = smoothed / np.maximum(smoothed.sum(axis=1, keepdims=True), _NEVER)
    weights, biases = (
        np.log(np.maximum(likelihoods, _NEVER)) * is_seen,
        np.log(np.bincount(cases.target, cases.weights)),
    )
    if cases.classes == 2:
        weights, biases = np.diff(weights, axis=0), np.diff(biases)
    table = _table(cases, lesson, weights, counts if cases.emphasis is None else None)
    return Learnt(TermWeights(np.empty(0), weights, biases), table, {"terms": int(is_seen.sum())})


def fit_logistic(cases: Cases, lesson: Lesson) -> Learnt:
    """Vectors of length 1 have small elements, so the usual penalty would leave little but the prior."""
    from sklearn.linear_model import LogisticRegression

    cases = cases.in_fixed_order()
    vectors, rarities = _vectors(cases, lesson)
    estimator = LogisticRegression(C=1 / (lesson.setting("penalty", 0.01) or 1e-9), solver="newton-cg", tol=1e-6)
    fitted(estimator, vectors, cases.target, sample_weight=cases.weights)
    return _linear(cases, lesson, TermWeights(rarities, estimator.coef_, estimator.intercept_))


def fit_svm(cases: Cases, lesson: Lesson) -> Learnt:
    from dbmine.learners.prediction.estimators import linear_machines

    cases = cases.in_fixed_order()
    vectors, rarities = _vectors(cases, lesson)
    weights = linear_machines(vectors, cases, lesson)
    return _linear(cases, lesson, TermWeights(rarities, weights[:, 1:], weights[:, 0]))


def fit_neighbours(cases: Cases, lesson: Lesson) -> Learnt:
    """Its table compares the classes' mean vectors."""
    documents, places, rows = np.unique(cases.columns[0], return_inverse=True, return_counts=True)
    counts = _corpus(cases, lesson).of(documents)
    rarities = rarities_of(counts, np.bincount(places, cases.counts))
    vectors, count = tf_idf(counts, rarities), min(lesson.setting("neighbors", 15), len(cases))
    lesson.job.need(16 * len(rows) * cases.classes, "Use fewer rows or classes")
    votes = np.bincount(places * cases.classes + cases.target, cases.all_weights, len(rows) * cases.classes)
    votes = votes.reshape(len(rows), -1)
    form = TermNeighbours(rarities, vectors.indptr, vectors.indices, vectors.data, rows, votes, count)
    means = sums_by(cases.target, cases.classes, places, cases.all_weights, vectors) / votes.sum(axis=0)[:, None]
    return Learnt(form, _table(cases, lesson, means), {"neighbors": count})


def found_votes(form: TermNeighbours, counts: Matrix, job: Job) -> Array:
    """[row, class]. The nearest vote by their cosines, with all that tie. With none, the classes have their priors."""
    queries = tf_idf(counts, form.rarities)
    postings = matrix_of(form.starts, form.codes, len(form.rarities), form.amounts).T.tocsr()
    nearest, prior = min(form.count, len(form.rows)), form.votes.sum(axis=0)

    def of_block(span: tuple[int, int]) -> Array:
        cosines = (queries[span[0] : span[1]] @ postings).toarray()
        near = np.argpartition(cosines, -nearest, axis=1)[:, -nearest:]
        near = np.take_along_axis(near, np.argsort(-np.take_along_axis(cosines, near, 1), axis=1), 1)
        rows, last = np.arange(len(near)), (form.rows[near].cumsum(axis=1) >= form.count).argmax(axis=1)
        cosines *= cosines >= cosines[rows, near[rows, last], None] * _TIED
        votes = cosines @ form.votes
        votes[~votes.any(axis=1)] = prior
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    size = queries.shape[0]
    return np.vstack(job.map(of_block, spans(size, max(min(size * len(form.rows) // _BLOCK_PAIRS + 1, size), 1))))


def _corpus(cases: Cases, lesson: Lesson) -> Corpus:
    assert lesson.corpus
    lesson.job.need(_WEIGHT_BYTES * cases.classes * lesson.corpus.counts.shape[1], "Use fewer classes or terms")
    return lesson.corpus


def _class_counts(cases: Cases, lesson: Lesson, weights: Array) -> Array:
    corpus = _corpus(cases, lesson)
    return sums_by(cases.target, cases.classes, corpus.rows_of(cases.columns[0]), weights, corpus.counts)


def _vectors(cases: Cases, lesson: Lesson) -> tuple[Matrix, Array]:
    counts = _corpus(cases, lesson).of(cases.columns[0])
    rarities = rarities_of(counts, np.ones(len(cases)) if cases.counts is None else cases.counts)
    return tf_idf(counts, rarities), rarities


def _linear(cases: Cases, lesson: Lesson, form: TermWeights) -> Learnt:
    return Learnt(form, _table(cases, lesson, form.weights), {"terms": int(np.count_nonzero(form.rarities))})


def _table(cases: Cases, lesson: Lesson, weights: Array, counts: Array | None = None) -> Callable[[], Table]:
    """Each term once, with the class that it favours and its lead over the next. The classes take turns."""

    def table() -> Table:
        plain = np.ones(len(cases)) if cases.counts is None else cases.counts
        own = _class_counts(cases, lesson, plain) if counts is None else counts
        terms = np.flatnonzero(own.any(axis=0))
        every = (np.vstack([np.zeros_like(weights), weights]) if len(weights) == 1 else weights)[:, terms].round(12)
        classes, leads = every.argmax(axis=0), np.diff(np.sort(every, axis=0)[-2:], axis=0)[0]
        order = np.lexsort([-leads.round(9), classes])
        turns = np.arange(len(order)) - classes[order].searchsorted(classes[order])
        order, vocabulary = order[np.argsort(turns, kind="stable")], lesson.attributes[0].categories
        return {
            "term": [vocabulary[term] for term in terms[order].tolist()],
            "class": classes[order],
            "coefficient": leads[order],
            "count": own[classes, terms][order],
        }

    return table
