"""The rows that a method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dbmine.kernels.job import Array, spans

_BLOCK = 2**15  # rows whose hashes stay in the cache
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Cases:
    columns: Sequence[Array]  # a number is a finite float64 or NaN; a category is an int32 code or -1
    levels: Sequence[int]  # each column's number of categories, and 0 for a number
    target: Array  # an int32 class, or a float64
    classes: int  # 0 for a number
    counts: Array | None = None  # how many cases each row stands for, above 0; None if one
    emphasis: Array | None = None  # a factor on each class's weight

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Array) -> "Cases":
        counts = None if self.counts is None else self.counts[rows]
        return replace(self, columns=[each[rows] for each in self.columns], target=self.target[rows], counts=counts)

    def joined(self, other: "Cases") -> "Cases":
        columns = [np.concatenate(pair) for pair in zip(self.columns, other.columns, strict=True)]
        counts = None if self.counts is None or other.counts is None else np.append(self.counts, other.counts)
        return replace(self, columns=columns, target=np.append(self.target, other.target), counts=counts)

    @cached_property
    def weights(self) -> Array | None:
        """What each row weighs in a fit; None if every one weighs 1."""
        if self.emphasis is None:
            return self.counts
        return np.asarray(self.emphasis[self.target] * (1 if self.counts is None else self.counts))

    @property
    def all_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def total(self) -> float:
        return float(len(self) if self.counts is None else self.counts.sum())

    @cached_property
    def prior(self) -> Array:
        """Each class's share of the cases, or the mean: what one would always guess."""
        if self.classes:
            return np.bincount(self.target, self.counts, self.classes) / self.total
        return np.array([np.average(self.target, weights=self.counts)])

    @cached_property
    def hashes(self) -> Array:
        """Equal where the attributes are. They stand in for chance wherever the order of the rows must not matter."""
        return hashed(self.columns, len(self))

    def in_fixed_order(self) -> "Cases":
        """The same rows in an order that looks random and depends on their values alone."""
        columns = [self.hashes, self.target, *([] if self.counts is None else [self.counts])]
        return self.take(np.argsort(hashed(columns, len(self))))

    def sample(self, size: int) -> Array | slice:
        """About so many rows, whatever their order; all of them if they repeat so much that few different ones come."""
        if len(self) <= 2 * size:
            return slice(None)
        for few in (True, False):  # two attributes often tell the rows apart, and are quicker to hash
            hashes = self._first_hashes if few else self.hashes
            rows = np.flatnonzero(hashes < np.uint64(2**64 * size // len(self)))
            if np.count_nonzero(np.diff(np.sort(hashes[rows]))) > size // (2 if few else 8):
                return rows
        return slice(None)

    @cached_property
    def _first_hashes(self) -> Array:
        return hashed(self.columns[:2], len(self))


def hashed(columns: Sequence[Array], size: int, seed: int = 0) -> Array:
    """A uint64 for each row."""
    hashes = np.full(size, seed + 1, np.uint64) * _ODD
    for begin, end in spans(size, size // _BLOCK + 1):
        own = hashes[begin:end]
        for column in (*columns, hashes):  # the last round only stirs
            values = column[begin:end]
            if column is not hashes:
                own += values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
            own ^= own >> np.uint64(32)
            own *= _ODD
    return hashes


def is_missing(column: Array) -> Array:
    return np.isnan(column) if column.dtype.kind == "f" else column < 0
