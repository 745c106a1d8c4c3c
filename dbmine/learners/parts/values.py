"""The different values of a column that lies in parts.

Where they are too many for one place, they are cut into slices by their hashes, and each slice takes a pass.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import Categories, read_categories, telling_values
from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import Answer, Part, Parts
from dbmine.learners.attributes import MAX_CATEGORIES

_MOST_VALUES, _MOST_BYTES = 50_000, 2**22  # in an answer that has all of a column's values
_COPIES = 6  # of a slice, while it is worked on
_LEAST_SLICE = 2**20  # bytes


@dataclass(frozen=True)
class Texts:
    """A text column's values, with how many rows have each."""

    values: pa.Array  # trimmed, different and in order
    counts: Array
    known: int  # rows that are not NULL
    padding: str
    size: int  # at least the bytes that all the values and counts take
    repeats: bool  # some part has a value twice
    surplus: int | None = None  # None while it has all the values, and else as `read_text` takes it

    @classmethod
    def of(cls, kind: str, column: pa.ChunkedArray, job: Job) -> "Texts":
        read = read_categories("", kind, column, job)
        counts = np.bincount(read.codes + 1, minlength=len(read.values) + 1)[1:]
        known, values = int(counts.sum()), read.values.cast(pa.large_string())
        return cls(values, counts, known, read.padding, values.nbytes + counts.nbytes, len(values) < known)

    def bounded(self) -> "Texts":
        is_small = len(self.values) <= _MOST_VALUES and self.values.nbytes <= _MOST_BYTES
        return self if is_small else self.abridged()

    def abridged(self) -> "Texts":
        """With the commonest values, and those that tell what sort of text it is."""
        telling, surplus = telling_values(self.values)
        is_kept = arrow.truths(pc.is_in(self.values, telling)).copy()
        is_kept[np.argsort(-self.counts, kind="stable")[: MAX_CATEGORIES + 2]] = True  # a blank, and one too many
        return replace(self.only(is_kept), surplus=surplus if self.surplus is None else self.surplus)

    def only(self, is_kept: Array) -> "Texts":
        return replace(self, values=self.values.take(arrow.wrap(np.flatnonzero(is_kept))), counts=self.counts[is_kept])

    def merged(self, other: "Texts") -> "Texts":
        """Once either is abridged, the counts and the surplus are right only if the two share no value."""
        return _merged([self, other]).bounded()

    def as_categories(self, name: str, rows: int) -> tuple[Categories, Array]:
        """A row for each value and for NULL, and the weights of those."""
        codes, weights = np.arange(-1, len(self.values)), np.append(rows - self.known, self.counts)
        return Categories(name, codes[weights > 0], self.values, padding=self.padding), weights[weights > 0]


def _merged(texts: list[Texts]) -> Texts:
    values = pa.concat_arrays([each.values for each in texts])
    counted = arrow.table({"value": values, "count": arrow.wrap(np.concatenate([each.counts for each in texts]))})
    order = pc.sort_indices(values)
    runs = pc.run_end_encode(counted["value"].take(order).combine_chunks(), run_end_type=pa.int64())
    totals = arrow.numbers(counted["count"].take(order), np.int64).cumsum()[arrow.view(runs.run_ends) - 1]
    is_whole = all(each.surplus is None for each in texts)
    return Texts(
        runs.values,
        np.diff(totals, prepend=0),
        sum(each.known for each in texts),
        "".join(sorted({space for each in texts for space in each.padding})),
        sum(each.size for each in texts),
        any(each.repeats for each in texts),
        None if is_whole else sum(each.surplus or 0 for each in texts),
    )


def recounted(texts: Texts, parts: Parts[Texts], job: Job) -> Texts:
    """The abridged values of all parts, with their true counts."""
    found = reduce(Texts.merged, _by_slice(parts, texts.size, hashes_of, Texts.only, _abridged, job))
    return replace(texts, values=found.values, counts=found.counts, surplus=found.surplus)


def _abridged(texts: list[Texts], _: Job) -> Texts:
    return _merged(texts).abridged()


def hashes_of(texts: Texts, job: Job) -> Array:
    with duckdb.connect(config={"threads": job.threads}) as hasher:
        hashes = hasher.from_arrow(arrow.table({"text": texts.values})).select("hash(text)").to_arrow_table()
    return arrow.numbers(hashes[0], np.uint64)


def all_differ(hashes: Parts[Array], count: int, job: Job) -> bool:
    return all(_by_slice(hashes, 8 * count, _themselves, np.ndarray.__getitem__, _differ, job))


def _themselves(part: Part, _: Job) -> Part:
    return part


def _differ(hashes: list[Array], _: Job) -> bool:
    together = np.concatenate(hashes)
    together.sort()
    return not (together[1:] == together[:-1]).any()


def _by_slice(
    parts: Parts[Part],
    size: int,
    hashes: Callable[[Part, Job], Array],
    only: Callable[[Part, Array], Part],
    work: Callable[[list[Part], Job], Answer],
    job: Job,
) -> Iterator[Answer]:
    count = math.ceil(size / max(job.free_memory / _COPIES, _LEAST_SLICE))
    if count <= 1:
        yield from parts.joined(_themselves, job).map(work, job)
        return
    sliced = parts.kept(partial(_with_slices, hashes, count), job)
    for number in range(count):
        yield from sliced.joined(partial(_slice, only, number), job).map(work, job)


def _with_slices(hashes: Callable[[Part, Job], Array], count: int, part: Part, job: Job) -> tuple[Part, Array]:
    return part, ((hashes(part, job) >> np.uint64(32)) % np.uint64(count)).astype(np.min_scalar_type(count))


def _slice(only: Callable[[Part, Array], Part], number: int, sliced: tuple[Part, Array], _: Job) -> Part:
    return only(sliced[0], sliced[1] == number)
