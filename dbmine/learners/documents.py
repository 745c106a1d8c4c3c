"""Lists of terms as a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import hashed
from dbmine.models.attributes import Attribute

Matrix = Any  # a csr_array of [document, term]

_TERM_BYTES = 48


@dataclass(frozen=True)
class Corpus:
    """Cases have one column, with each row's document, so folds and samples treat it as they do any other.

    Rows with the same terms have the same document, whose number depends on those alone. A half is added to it, as
    folds take equal fractions for copies, which they keep together, and equal whole numbers for chance.
    """

    counts: Matrix  # of the input's rows. A term has an entry each time that it occurs
    rows: Array  # one that has each document

    def rows_of(self, column: Array) -> Array:
        return np.asarray(self.rows[column.astype(np.int64)])

    def of(self, column: Array) -> Matrix:
        return self.counts[self.rows_of(column)]


def read_documents(rows: pa.Table, job: Job, given: Sequence[Any]) -> tuple[Attribute, Array, Corpus]:
    """`given` has the column and then the first fields of an Attribute. NULL is an empty document."""
    attribute, lists = Attribute(*given[1:]), rows[given[0]]
    flat = pc.list_flatten(lists)
    job.keep(len(flat) * _TERM_BYTES, "Use fewer rows, or a lower ngrams")
    codes, vocabulary = arrow.encode(flat, job)
    if len(rows) and not len(vocabulary):
        raise DataError(f"No row has a term in {attribute.name}, so there is nothing to learn from.")
    starts = _starts(lists)
    if flat.null_count:
        starts, codes = np.append(0, (codes >= 0).cumsum())[starts], codes[codes >= 0]
    if empty := int(np.count_nonzero(starts[1:] == starts[:-1])):
        job.notices.append(f"There is no term in {counted(empty, 'row')}. Such rows are kept.")
    sums = np.zeros(len(codes) + 1, np.uint64)
    np.cumsum(hashed([np.arange(len(vocabulary))] * 2, len(vocabulary))[codes], out=sums[1:])
    _, firsts, documents = np.unique(np.diff(sums[starts]), return_index=True, return_inverse=True)
    corpus = Corpus(matrix_of(starts, codes, len(vocabulary)), firsts)
    return replace(attribute, categories=tuple(vocabulary.to_pylist())), documents + 0.5, corpus


def matrix_of(starts: Array, codes: Array, width: int, amounts: Array | None = None) -> Matrix:
    """With 32-bit indexes, which liblinear needs."""
    entries = np.ones(len(codes)) if amounts is None else amounts
    places = codes.astype(np.int32, copy=False), starts.astype(np.int32)
    return sparse.csr_array((entries, *places), (len(starts) - 1, width))


def from_lists(lists: pa.ChunkedArray) -> Matrix:
    """Of codes."""
    codes = arrow.numbers(pc.list_flatten(lists), np.int32)
    return matrix_of(_starts(lists), codes, int(codes.max(initial=0)) + 1)


def as_lists(counts: Matrix) -> pa.Array:
    return arrow.cut(arrow.wrap(counts.indices.astype(np.int32)), np.diff(counts.indptr))


def rarities_of(counts: Matrix, copies: Array) -> Array:
    """Smoothed inverse document frequencies, and 0 for a term that none of the documents has."""
    counts.sum_duplicates()
    having = np.bincount(counts.indices, copies.repeat(np.diff(counts.indptr)), counts.shape[1])
    return np.where(having > 0, np.log((1 + copies.sum()) / (1 + having)) + 1, 0)


def tf_idf(counts: Matrix, rarities: Array) -> Matrix:
    """(1 + ln tf) * idf, in rows of length 1."""
    counts.sum_duplicates()
    amounts = (1 + np.log(counts.data)) * rarities[counts.indices]
    rows = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr))
    lengths = np.sqrt(np.bincount(rows, amounts**2))
    return matrix_of(counts.indptr, counts.indices, len(rarities), amounts / np.maximum(lengths, 1e-300)[rows])


def sums_by(labels: Array, size: int, rows: Array, weights: Array, matrix: Matrix) -> Array:
    """[label, term]: the weighted sums of some rows of a matrix."""
    places = labels.astype(np.int32), rows.astype(np.int32)
    return np.asarray((sparse.csr_array((weights, places), (size, matrix.shape[0])) @ matrix).toarray())


def _starts(lists: pa.ChunkedArray) -> Array:
    return np.append(0, (arrow.numbers(pc.list_value_length(lists), np.int64) * arrow.validity(lists)).cumsum())
