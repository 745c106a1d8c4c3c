"""The different values of a column that lies in parts.

Where they are too many for one place, they are shuffled by their hashes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import Categories, read_categories, telling_values
from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import Part, Parts
from dbmine.learners.attributes import MAX_CATEGORIES

_MOST_VALUES, _MOST_BYTES = 50_000, 2**22  # in an answer that has all of a column's values
_COPIES = 6  # of a part, while it is worked on
_LEAST_PART = 2**20  # bytes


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
        return replace(self.take(np.flatnonzero(is_kept)), surplus=surplus if self.surplus is None else self.surplus)

    def take(self, places: Array) -> "Texts":
        return replace(self, values=self.values.take(arrow.wrap(places)), counts=self.counts[places])

    def merged(self, other: "Texts") -> "Texts":
        """Once either is abridged, the counts and the surplus are right only if the two share no value."""
        return _merged([self, other]).bounded()

    def as_categories(self, name: str, rows: int) -> tuple[Categories, Array]:
        """A row for each value and for NULL, and the weights of those."""
        codes, weights = np.arange(-1, len(self.values)), np.append(rows - self.known, self.counts)
        return Categories(name, codes[weights > 0], self.values, padding=self.padding), weights[weights > 0]


def _merged(texts: list[Texts]) -> Texts:
    values = pa.concat_arrays([each.values for each in texts])
    order = pc.sort_indices(values)
    runs = pc.run_end_encode(values.take(order), run_end_type=pa.int64())
    totals = np.concatenate([each.counts for each in texts])[arrow.view(order)].cumsum()[arrow.view(runs.run_ends) - 1]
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
    found = _by_hash(parts, texts.size, hashes_of, Texts.take, job).total(_abridged, Texts.merged, job)
    return replace(texts, values=found.values, counts=found.counts, surplus=found.surplus)


def _abridged(texts: list[Texts], _: Job) -> Texts:
    return _merged(texts).abridged()


def hashes_of(texts: Texts, job: Job) -> Array:
    with duckdb.connect(config={"threads": job.threads}) as hasher:
        hashes = hasher.from_arrow(arrow.table({"text": texts.values})).select("hash(text)").to_arrow_table()
    return arrow.numbers(hashes[0], np.uint64)


def all_differ(hashes: Parts[Array], count: int, job: Job) -> bool:
    return all(_by_hash(hashes, 8 * count, itself, np.take, job).map(_differ, job))


def itself(part: Part, _: Job) -> Part:
    return part


def _differ(hashes: list[Array], _: Job) -> bool:
    together = np.concatenate(hashes)
    together.sort()
    return not (together[1:] == together[:-1]).any()


def _by_hash(
    parts: Parts[Part], size: int, hashes: Callable[[Part, Job], Array], take: Callable[[Part, Array], Part], job: Job
) -> Parts[list[Part]]:
    """New parts that share no value, and each fit in memory. `size` is the bytes of them all."""
    count = math.ceil(size / max(job.free_memory / _COPIES, _LEAST_PART))
    return parts.shuffled(partial(_pieces, hashes, take, count), count, job)


def _pieces(
    hashes: Callable[[Part, Job], Array], take: Callable[[Part, Array], Part], count: int, part: Part, job: Job
) -> list[Part]:
    members = arrow.group_rows((hashes(part, job) >> np.uint64(32)).view(np.int64) % count)
    return [take(part, own) for own in members + [np.empty(0, np.int64)] * (count - len(members))]
