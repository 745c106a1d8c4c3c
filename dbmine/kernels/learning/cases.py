"""The rows that a method learns from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from dbmine.kernels.job import Array, spans

_BLOCK = 2**15  # rows whose hashes stay in the cache
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Outline(Protocol):
    """What is known of cases wherever they lie: in memory, or in parts."""

    @property
    def levels(self) -> Sequence[int]: ...
    @property
    def classes(self) -> int: ...
    @property
    def emphasis(self) -> Array | None: ...
    @property
    def total(self) -> float: ...
    @property
    def prior(self) -> Array: ...
    @property
    def varies(self) -> bool: ...
    def __len__(self) -> int: ...
    def deviation_from(self, guess: float) -> float: ...
    def of_classes(self, present: Array) -> Self: ...
    def emphasized(self, emphasis: Array) -> Self: ...


class Draw(NamedTuple):
    """The rows whose hash is under `limit`. They are a sample if they have more than `least` different hashes."""

    is_quick: bool  # only two attributes are hashed, which often tell the rows apart
    limit: np.uint64
    least: int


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

    def joined(self, *others: "Cases") -> "Cases":
        every = self, *others
        columns = list(map(np.concatenate, zip(*(each.columns for each in every), strict=True)))
        counts = [each.counts for each in every if each.counts is not None]
        target = np.concatenate([each.target for each in every])
        return replace(self, columns=columns, target=target, counts=np.concatenate(counts) if counts else None)

    def of_classes(self, present: Array) -> Self:
        """With the classes numbered anew. No row has another."""
        return replace(self, target=present.searchsorted(self.target).astype(np.int32), classes=len(present))

    def emphasized(self, emphasis: Array) -> Self:
        return replace(self, emphasis=emphasis)

    @property
    def varies(self) -> bool:
        """Whether any attribute tells two rows apart."""
        return any(map(_varies, self.columns))

    def deviation_from(self, guess: float) -> float:
        return math.sqrt(np.average((self.target - guess) ** 2, weights=self.counts))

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
        for draw in draws(len(self), size):
            rows, hashes = self.drawn(draw)
            if len(np.unique(hashes, return_counts=True)[0]) > draw.least:
                return rows
        return slice(None)

    def drawn(self, draw: Draw) -> tuple[Array, Array]:
        """The rows, and their hashes."""
        hashes = self._first_hashes if draw.is_quick else self.hashes
        rows = np.flatnonzero(hashes < draw.limit)
        return rows, hashes[rows]

    @cached_property
    def _first_hashes(self) -> Array:
        return hashed(self.columns[:2], len(self))


def draws(rows: int, size: int) -> list[Draw]:
    """Those to try in turn for a sample of `size` among so many rows."""
    if rows <= 2 * size:
        return []
    limit = np.uint64(2**64 * size // rows)
    return [Draw(True, limit, size // 2 + 1), Draw(False, limit, size // 8 + 1)]


def shares_of(cases: Outline) -> Array:
    """The prior as a fit sees it, with each class's emphasis."""
    return cases.prior if cases.emphasis is None else cases.prior * cases.emphasis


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


def _varies(column: Array) -> bool:
    missing = is_missing(column)
    return bool(not missing.all() and (missing.any() or column.min() < column.max()))
