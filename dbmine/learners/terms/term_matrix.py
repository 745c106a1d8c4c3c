"""Rows of (document, term, count) as a sparse matrix for each group, in an order that the rows' own does not change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Group, Job


@dataclass(frozen=True)
class Corpus:
    counts: csr_array  # a row for each document that has a term, and a column for each term
    documents: Array  # each row's number
    terms: pa.Array  # each column's, ascending
    group: str  # its name; empty without FOR EACH

    @property
    def frequencies(self) -> Array:
        """How many documents have each term."""
        return np.bincount(self.counts.indices, minlength=len(self.terms))

    def weighted(self, weights: Array) -> csr_array:
        return csr_array((weights, self.counts.indices, self.counts.indptr), self.counts.shape)

    def presence(self) -> csr_array:
        return self.weighted(np.ones(self.counts.nnz, np.int32))

    def tfidf(self) -> csr_array:
        """Rows of length 1."""
        idf = np.log((1 + len(self.documents)) / (1 + self.frequencies)) + 1
        weights, starts = self.counts.data * idf[self.counts.indices], self.counts.indptr
        return self.weighted(weights / np.sqrt(np.add.reduceat(weights**2, starts[:-1])).repeat(np.diff(starts)))


def each_corpus(
    rows: pa.Table, job: Job, types: Mapping[str, pa.DataType], mine: Callable[[Corpus], Mapping[str, pa.Array]]
) -> pa.Table:
    """What `mine` gives for each group that has terms, as one table of these types."""
    schema = pa.schema({"_group": pa.int32(), **types})
    codes, terms = arrow.encode(rows["term"], job)
    documents, counts = arrow.numbers(rows["document"], np.int64), arrow.numbers(rows["count"], np.float64)
    members = arrow.group_rows(arrow.groups_of(rows))
    names = job.group_names or [""]
    filled = [group for group, own in enumerate(members) if len(own)]

    def work(index: int) -> pa.Table:
        group, own = filled[index], members[filled[index]]
        found = mine(_corpus(documents[own], codes[own], counts[own], terms, names[group]))
        groups = arrow.wrap(np.full(len(next(iter(found.values()))), group, np.int32))
        return arrow.table({"_group": groups, **found}).cast(schema)

    tables = job.each_group([Group(names[group], {}) for group in filled], work)
    return pa.concat_tables(tables or [arrow.table({field.name: pa.nulls(0, field.type) for field in schema})])


def _corpus(documents: Array, codes: Array, counts: Array, terms: pa.Array, group: str) -> Corpus:
    """Documents go by a hash of what they hold."""
    (numbers, rows), (used, columns) = _dense(documents), _dense(codes)
    matrix = csr_array((counts, (rows, columns)), (len(numbers), len(used)))
    matrix.sort_indices()
    marks = np.random.default_rng(0).integers(0, 2**64, len(used), np.uint64)
    hashes = np.add.reduceat(marks[matrix.indices] * matrix.data.astype(np.uint64), matrix.indptr[:-1])
    order = np.argsort(hashes)
    return Corpus(matrix[order], numbers[order], terms.take(arrow.wrap(used)), group)


def _dense(values: Array) -> tuple[Array, Array]:
    """The different ones of some whole numbers from 0, and each one's place among those."""
    if values.max() > 4 * len(values):
        used, places = np.unique(values, return_inverse=True)
        return used, places.astype(np.int32)
    is_used = np.bincount(values) > 0
    return np.flatnonzero(is_used), (is_used.cumsum(dtype=np.int32) - 1)[values]
