"""Cases that lie in parts, with the outline that they would have in memory and the same samples."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, Draw, draws
from dbmine.kernels.learning.tallies import Tally, added, rounded, tally_of
from dbmine.kernels.parts import Answer, Parts
from dbmine.kernels.trees.binning import SAMPLE_PER_BIN, bin_edges
from dbmine.learners.parts.census import Census

_VALUES = 2**17  # that a tally may always have
_VALUE_BYTES = 16


class Sample(NamedTuple):
    draw: Draw | None  # None if it is all the rows
    rows: int

    def of(self, cases: Cases) -> Cases:
        """A part's share of it."""
        return cases.take(cases.drawn(self.draw)[0]) if self.draw else cases


@dataclass(frozen=True)
class CaseParts:
    parts: Parts[Cases]
    rows: int
    levels: Sequence[int]
    classes: int
    census: Census
    emphasis: Array | None = None

    def __len__(self) -> int:
        return self.rows

    @property
    def total(self) -> float:
        return float(self.census.totals.sum())

    @property
    def prior(self) -> Array:
        return self.census.totals / self.total if self.classes else np.array([self.census.target.mean])

    @property
    def varies(self) -> bool:
        lows, highs = self.census.lows, self.census.highs
        return bool(((lows < highs) | ((lows == highs) & self.census.has_missing))[:-1].any())

    def deviation_from(self, guess: float) -> float:
        if self.classes:
            return math.sqrt((np.arange(self.classes) - guess) ** 2 @ self.prior)
        return math.hypot(self.census.target.deviation, self.census.target.mean - guess)

    def of_classes(self, present: Array) -> Self:
        census = self.census._replace(totals=self.census.totals[present])
        parts = self.parts.viewed(partial(_of_classes, present))
        return replace(self, parts=parts, classes=len(present), census=census)

    def emphasized(self, emphasis: Array) -> Self:
        return replace(self, parts=self.parts.viewed(partial(_emphasized, emphasis)), emphasis=emphasis)

    def sample(self, size: int) -> Sample:
        """The rows of `Cases.sample`. It takes no pass, and `size` is at most the one that the census was taken for."""
        for draw, hashes in zip(draws(self.rows, size), self.census.hashes, strict=False):
            different = hashes.values.searchsorted(draw.limit)
            if different > draw.least:
                return Sample(draw, int(hashes.counts[:different].sum()))
        return Sample(None, self.rows)

    def from_tallies(self, size: int, fit: Callable[[list[Tally], bool], Answer], job: Job) -> Answer:
        """`fit` gets each attribute's tally in a sample, and whether some of the rows' values may not be in it."""
        sample, most = self.sample(size), max(2 * size, _VALUES)
        count, merge = partial(_tallies, sample, most), partial(_added, most)
        finish = partial(_fitted, fit, merge, sample.rows < self.rows)
        if sample.rows > 4 * size:  # as rows repeat: it is no sample, and each part's tallies may be as long as all
            return finish([self.parts.total(count, merge, job)], job)
        job.need(_VALUE_BYTES * sample.rows * self.levels.count(0), "Use fewer attributes or a lower max_bins")
        [answer] = self.parts.joined(count, job).map(finish, job)
        return answer

    def edges(self, max_bins: int, job: Job) -> list[Array]:
        """Of each attribute's bins."""
        if all(self.levels):
            return [np.empty(0)] * len(self.levels)
        return self.from_tallies(SAMPLE_PER_BIN * max_bins, partial(_edges, self.levels, max_bins), job)


def _of_classes(present: Array, cases: Cases, _: Job) -> Cases:
    return cases.of_classes(present)


def _emphasized(emphasis: Array, cases: Cases, _: Job) -> Cases:
    return cases.emphasized(emphasis)


def _tallies(sample: Sample, most: int, cases: Cases, job: Job) -> list[Tally]:
    return job.map(lambda column: rounded(tally_of(column), most), sample.of(cases).columns)


def _added(most: int, first: list[Tally], second: list[Tally]) -> list[Tally]:
    return [rounded(each, most) for each in map(added, first, second)]


def _fitted(
    fit: Callable[[list[Tally], bool], Answer],
    merge: Callable[[list[Tally], list[Tally]], list[Tally]],
    is_sample: bool,
    pieces: list[list[Tally]],
    _: Job,
) -> Answer:
    return fit(reduce(merge, pieces), is_sample)


def _edges(levels: Sequence[int], max_bins: int, tallies: list[Tally], is_sample: bool) -> list[Array]:
    return [
        np.empty(0) if own else bin_edges(tally, max_bins, is_sample or tally.lost_bits > 0)
        for own, tally in zip(levels, tallies, strict=True)
    ]
