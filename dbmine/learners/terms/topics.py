"""Topics by scikit-learn's NMF and LDA. Both run a few iterations at a time, so that they can be cancelled."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.decomposition import NMF, LatentDirichletAllocation

from dbmine.errors import counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job, spans
from dbmine.learners.terms.term_matrix import Corpus, each_corpus

_ROUND = 20  # iterations of NMF
_SETTLED = 1e-5  # NMF stops at a round that lowers its error by less than this share
_DIGITS = 12  # beyond them is rounding, which must break no tie


class Topics(NamedTuple):
    shares: Array  # documents by topics; a row adds up to 1, or to 0 if no topic has any of its terms
    weights: Array  # topics by terms; a row adds up to 1


def terms_of_topics(rows: pa.Table, job: Job, **settings: Any) -> Mapping[str, pa.Table]:
    def mine(corpus: Corpus) -> dict[str, pa.Array]:
        weights = _topics(corpus, job, **settings).weights
        topics, terms = (each.copy() for each in weights.nonzero())
        return {
            "topic": arrow.wrap(topics),
            "term": corpus.terms.take(arrow.wrap(terms)),
            "weight": arrow.wrap(weights[topics, terms]),
        }

    return {"terms": each_corpus(rows, job, {"topic": pa.int32(), "term": pa.string(), "weight": pa.float64()}, mine)}


def topics_of_documents(rows: pa.Table, job: Job, **settings: Any) -> Mapping[str, pa.Table]:
    def mine(corpus: Corpus) -> dict[str, pa.Array]:
        shares = _topics(corpus, job, **settings).shares
        has_topic = shares.any(axis=1)
        shares = shares[has_topic]
        return {
            "document": arrow.wrap(corpus.documents[has_topic]),
            "topic": arrow.wrap(shares.argmax(axis=1)),
            "share": arrow.wrap(shares.max(axis=1)),
            "shares": arrow.lists(shares),
        }

    types = {"document": pa.int64(), "topic": pa.int32(), "share": pa.float64(), "shares": pa.list_(pa.float64())}
    return {"shares": each_corpus(rows, job, types, mine)}


def _topics(corpus: Corpus, job: Job, method: str, k: int, iterations: int, seed: int) -> Topics:
    """The largest topic comes first."""
    most = min(k, *corpus.counts.shape)
    job.need(48 * most * sum(corpus.counts.shape), "Lower k, or raise min_documents")
    amounts, weights = {"nmf": _nmf, "lda": _lda}[method](corpus, job, most, iterations, seed)
    is_used = amounts.sum(axis=0) > 1e-9
    shares, weights = _in_shares(amounts[:, is_used]), _in_shares(weights[is_used])
    if len(weights) < k:
        place = f" of the group {corpus.group}" if corpus.group else ""
        job.notices.append(f"The documents{place} have only enough for {counted(len(weights), 'topic')}, not {k}.")
    sizes = np.bincount(shares[shares.any(axis=1)].argmax(axis=1), minlength=len(weights))
    order = np.lexsort((weights.argmax(axis=1), -sizes))
    return Topics(shares[:, order], weights[order])


def _in_shares(amounts: Array) -> Array:
    totals = amounts.sum(axis=1, keepdims=True)
    return np.asarray(amounts / np.where(totals > 1e-9, totals, np.inf)).round(_DIGITS)


def _nmf(corpus: Corpus, job: Job, k: int, iterations: int, seed: int) -> tuple[Array, Array]:
    """How much of each document each topic makes up, and the topics' terms."""
    vectors = corpus.tfidf()
    model = NMF(k, init="nndsvda", max_iter=1, tol=0, random_state=seed)
    try:
        with np.errstate(invalid="raise"):
            amounts = model.fit_transform(vectors)
    except FloatingPointError:  # the start from singular vectors divides by 0 if the rank is below k
        amounts = model.set_params(init="random").fit_transform(vectors)
    rounds = spans(iterations - 1, -(-(iterations - 1) // _ROUND))
    for number in job.rounds(len(rounds)):
        error = model.reconstruction_err_
        model.set_params(init="custom", max_iter=rounds[number][1] - rounds[number][0])
        with np.errstate(invalid="ignore"):  # the error of an exact fit can be the root of a little under 0
            amounts = model.fit_transform(vectors, W=amounts, H=model.components_)
        if not error - model.reconstruction_err_ > _SETTLED * error:
            break
    return amounts * model.components_.sum(axis=1), model.components_


def _lda(corpus: Corpus, job: Job, k: int, iterations: int, seed: int) -> tuple[Array, Array]:
    """With one batch and no decay, each partial fit is an iteration of batch variational Bayes."""
    size = len(corpus.documents)
    model = LatentDirichletAllocation(k, learning_decay=0, batch_size=size, total_samples=size, random_state=seed)
    for _ in job.rounds(iterations):
        model.partial_fit(corpus.counts)
    return model.transform(corpus.counts), model.components_
