"""The tallies of columns that lie in parts, however many different values they have.

Each part is tallied, and a sample sort brings equal values together: then each new part has one stretch of each
column's values, in order. Only excerpts of those come back, and a pass can add the values at any ranks to them.
"""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import Part, Parts
from dbmine.learners.survey.excerpts import Excerpt, Marks, excerpt_of, joined_excerpts
from dbmine.learners.survey.tallies import Tally, in_order

_DRAWS = 64  # for each stretch, whose sizes then differ by about an eighth
_COMMONEST = 20  # more than a histogram's bars, and than the values that may stand for missing


class Stretch(NamedTuple):
    number: int
    tallies: list[Tally]  # by column


class Stretches:
    def __init__(
        self, rows: Parts[Part], tallies: Callable[[Part, Job], list[Tally]], job: Job, commonest: int = 0
    ) -> None:
        """`tallies` gives a part's. An excerpt has at least so many of the commonest values."""
        own = rows.viewed(tallies).kept(_sorted, job)
        sizes, largest = own.total(_sizes, _added, job)
        count = max(-(-max(sizes, default=0) // max(largest, 1)), 1)
        bounds: list[list[Any]] = [[] for _ in sizes]
        if count > 1:
            shares = [_DRAWS * count / max(size, 1) for size in sizes]
            [bounds] = own.joined(partial(_drawn, shares), job).map(partial(_bounds, count), job)
        self.parts = own.shuffled(partial(_cut, bounds, count), count, job).kept(_merged, job)
        self._job, self.commonest = job, max(commonest, _COMMONEST)
        self._marks = dict.fromkeys(range(len(sizes)), Marks())
        self._starts = np.zeros((count, len(sizes)), np.int64)  # the rows below each stretch of each column
        self.excerpts: dict[int, Excerpt] = {}
        self._read(self._marks)

    def look_up(self, wanted: Mapping[int, Marks]) -> None:
        """Add to some columns' excerpts."""
        marks = {at: self._marks[at].joined(own) for at, own in wanted.items() if not self.excerpts[at].has_all}
        self._marks |= marks
        if marks:
            self._read(marks)

    def _read(self, marks: Mapping[int, Marks]) -> None:
        found = list(self.parts.map(partial(_excerpts, marks, self._starts, self.commonest), self._job))
        for at in marks:
            self._starts[1:, at] = np.cumsum([each[at].total for each in found[:-1]])
            self.excerpts[at] = joined_excerpts([each[at] for each in found])


def _sorted(tallies: list[Tally], job: Job) -> list[Tally]:
    return job.map(lambda each: in_order([each], job) if each.is_text else each, tallies)


def _sizes(tallies: list[Tally], _: Job) -> tuple[list[int], int]:
    """Also the part's rows, for which there is known to be room."""
    return [each.size for each in tallies], min((each.rows for each in tallies), default=0)


def _added(one: tuple[list[int], int], other: tuple[list[int], int]) -> tuple[list[int], int]:
    return [own + its for own, its in zip(one[0], other[0], strict=True)], max(one[1], other[1])


def _drawn(shares: Sequence[float], tallies: list[Tally], _: Job) -> list[list[Any]]:
    """Parts must not all draw at the same places, and yet each run should cut alike."""
    drawn = []
    for tally, share in zip(tallies, shares, strict=True):
        middle = repr(tally.key(tally.size // 2)) if tally.size else ""
        random = np.random.default_rng(zlib.crc32(middle.encode() + tally.counts[:10_000].tobytes()))
        places = random.choice(tally.size, random.binomial(tally.size, min(share, 1)), replace=False)
        drawn.append(list(map(tally.key, places.tolist())))
    return drawn


def _bounds(count: int, drawn: list[list[list[Any]]], _: Job) -> list[list[Any]]:
    columns = (sorted(key for keys in column for key in keys) for column in zip(*drawn, strict=True))
    return [[keys[len(keys) * at // count] for at in range(1, count) if keys] for keys in columns]


def _cut(bounds: Sequence[Sequence[Any]], count: int, tallies: list[Tally], _: Job) -> list[Stretch]:
    """The first stretch keeps the count of NULLs."""
    columns = []
    for tally, keys in zip(tallies, bounds, strict=True):
        ends = [bisect_left(range(tally.size), key, key=tally.key) for key in keys]
        first, *others = (
            tally.only(np.arange(*span)) for span in pairwise([0, *ends, *[tally.size] * (count - len(ends))])
        )
        columns.append([first, *(replace(each, nulls=0, nans=0) for each in others)])
    return [Stretch(number, [each[number] for each in columns]) for number in range(count)]


def _merged(pieces: list[Stretch], job: Job) -> Stretch:
    columns = zip(*(each.tallies for each in pieces), strict=True)
    return Stretch(pieces[0].number, job.map(lambda tallies: in_order(tallies, job), columns))


def _excerpts(marks: Mapping[int, Marks], starts: Array, commonest: int, part: Stretch, _: Job) -> dict[int, Excerpt]:
    return {at: excerpt_of(part.tallies[at], own, int(starts[part.number, at]), commonest) for at, own in marks.items()}
