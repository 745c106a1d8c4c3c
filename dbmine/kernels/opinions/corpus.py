"""Sentences as one array of words, end to end. Python loops over the vocabulary, and never over the documents."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job

_BYTES_PER_WORD = 120


@dataclass(frozen=True)
class Corpus:
    vocabulary: list[str]  # sorted. The empty word ends each clause
    word: Array  # for each place, an index into the vocabulary
    sentence: Array  # for each place
    document: Array  # for each sentence, from 0
    group: Array  # for each sentence

    def flags(self, test: Callable[[str], object]) -> Array:
        """For each word of the vocabulary."""
        return np.fromiter((bool(test(word)) for word in self.vocabulary), bool, len(self.vocabulary))

    def among(self, words: Collection[str]) -> Array:
        """For each place."""
        flags: Array = self.flags(words.__contains__)[self.word]
        return flags

    @cached_property
    def ends_clause(self) -> Array:
        return self.among({""})

    @cached_property
    def clause(self) -> Array:
        numbers: Array = np.cumsum(self.ends_clause) - self.ends_clause
        return numbers

    def sentence_sums(self, values: Array) -> Array:
        return np.bincount(self.sentence, values, len(self.document))


def read_corpus(rows: pa.Table, job: Job) -> Corpus:
    """From a row for each sentence, with its `document` and its `words`."""
    word, vocabulary, sentence = coded(rows["words"], job)
    job.need(len(word) * _BYTES_PER_WORD, "Mine fewer documents")
    document = np.unique(arrow.numbers(rows["document"], np.int64), return_inverse=True)[1]
    return Corpus(vocabulary.to_pylist(), word, sentence, document, groups_of(rows))


def coded(lists: pa.ChunkedArray, job: Job) -> tuple[Array, pa.Array, Array]:
    """The codes of the lists' words, the word of each code, and the row of each."""
    codes, words = arrow.encode(pc.list_flatten(lists), job)
    return codes, words, np.repeat(np.arange(len(lists)), arrow.numbers(pc.list_value_length(lists), np.int64))


def groups_of(rows: pa.Table) -> Array:
    return arrow.numbers(rows["_group"], np.int64) if "_group" in rows.column_names else np.zeros(len(rows), np.int64)


def shifted(values: Array, by: int, fill: int = 0) -> Array:
    """What stands `by` places later, or earlier if that is negative."""
    padding = np.full(abs(by), fill, values.dtype)
    return np.concatenate([values, padding])[by:] if by >= 0 else np.concatenate([padding, values])[: len(values)]


def firsts(key: Array, *order: Array) -> Array:
    """For each key in turn, the index of its first row in that order."""
    rows = np.lexsort((*reversed(order), key))
    first: Array = rows[np.flatnonzero(np.diff(key[rows], prepend=-1))]
    return first


def is_korean(word: str) -> bool:
    return "가" <= word[:1] <= "힣"
