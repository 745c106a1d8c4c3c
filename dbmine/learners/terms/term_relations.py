"""What comes of all pairs of terms or of documents. Products are made a block at a time, and never held whole."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.learners.terms.term_matrix import Corpus, each_corpus

_MAX_PRODUCTS = 2 * 10**10
_BLOCK = 4_000_000  # products, and so at most as many cells


def parents(rows: pa.Table, job: Job, confidence: Sequence[int]) -> Mapping[str, pa.Table]:
    """Subsumption (Sanderson and Croft). A parent is in more documents than its child, so there is no cycle."""
    numerator, denominator = confidence

    def mine(corpus: Corpus) -> dict[str, pa.Array]:
        has, frequencies = corpus.presence(), corpus.frequencies
        within = has.T.tocsr()
        parent, together = np.full(len(frequencies), -1), np.zeros(len(frequencies))

        def link(block: slice) -> None:
            pairs = (within[block] @ has).tocoo()
            child, both = pairs.row + block.start, pairs.data.astype(np.int64)
            subsumes = both * denominator >= frequencies[child] * numerator
            subsumes &= frequencies[pairs.col] > frequencies[child]
            child, above, both = child[subsumes], pairs.col[subsumes], both[subsumes]
            order = np.lexsort((above, -both, frequencies[above], child))  # the most specific first
            best = order[np.unique(child[order], return_index=True)[1]]
            parent[child[best]], together[child[best]] = above[best], both[best]

        job.map(link, _blocks(within, has, job, "terms", "Raise min_documents, or use shorter documents"), 1)
        return {
            "term": corpus.terms,
            "parent": corpus.terms.take(arrow.wrap(parent.clip(0), parent >= 0)),
            "confidence": arrow.wrap(together / frequencies, parent >= 0),
            "documents": arrow.wrap(frequencies),
            "path": _paths(parent, corpus.terms),
        }

    text = pa.string()
    types = {"term": text, "parent": text, "confidence": pa.float64(), "documents": pa.int64(), "path": pa.list_(text)}
    return {"links": each_corpus(rows, job, types, mine)}


def _paths(parent: Array, terms: pa.Array) -> pa.Array:
    """From each term's root down to it."""
    levels = [np.arange(len(parent))]
    while (above := np.where(levels[0] >= 0, parent[levels[0]], -1)).max() >= 0:
        levels.insert(0, above)
    chains = np.column_stack(levels)
    return arrow.cut(terms.take(arrow.wrap(chains[chains >= 0])), (chains >= 0).sum(axis=1))


def related_documents(rows: pa.Table, job: Job, similarity: float) -> Mapping[str, pa.Table]:
    """For term strength: how many others are `related` to a document, and how many of those are `sharing` each term."""

    def mine(corpus: Corpus) -> dict[str, pa.Array]:
        vectors, has = corpus.tfidf(), corpus.presence()
        columns, related = vectors.T.tocsr(), np.zeros(len(corpus.documents), np.int64)

        def share(block: slice) -> csr_array:
            near = vectors[block] @ columns
            near.data = (near.data >= similarity - 1e-9).astype(np.int32)
            near.eliminate_zeros()
            related[block] = np.diff(near.indptr) - 1  # less itself, as below
            return (near @ has).multiply(has[block])

        ways_out = "Lower max_share, or take a sample of the documents"
        cells = vstack(job.map(share, _blocks(vectors, columns, job, "documents", ways_out), 1)).tocoo()
        kept = related[cells.row] > 0
        return {
            "document": arrow.wrap(corpus.documents[cells.row[kept]]),
            "term": corpus.terms.take(arrow.wrap(cells.col[kept])),
            "related": arrow.wrap(related[cells.row[kept]]),
            "sharing": arrow.wrap(cells.data[kept] - 1),
        }

    types = {"document": pa.int64(), "term": pa.string(), "related": pa.int64(), "sharing": pa.int64()}
    return {"pairs": each_corpus(rows, job, types, mine)}


def _blocks(left: csr_array, right: csr_array, job: Job, noun: str, ways_out: str) -> list[slice]:
    """Stretches of the left's rows, of about equal work. No row is empty."""
    products = np.add.reduceat(np.diff(right.indptr).astype(np.int64)[left.indices], left.indptr[:-1]).cumsum()
    if products[-1] > _MAX_PRODUCTS:
        what = f"Comparing the {noun} takes {products[-1]:,} products, and the limit is {_MAX_PRODUCTS:,}"
        raise job.past_limit(what, ways_out)
    cuts = np.flatnonzero(np.diff(products // _BLOCK)) + 1
    return [slice(begin, end) for begin, end in pairwise([0, *cuts.tolist(), len(products)])]
