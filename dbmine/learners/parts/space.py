"""Fitting a Space to rows in parts, and those rows as points in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dbmine.kernels.clusters import kmeans
from dbmine.kernels.clusters.assignment import Grid
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import hashed
from dbmine.kernels.parts import Answer, Parts
from dbmine.learners.clusters.cloud import Points, some_different
from dbmine.learners.dimensions import (
    BEND_SAMPLE,
    UNBENT,
    Bend,
    Layout,
    bends_of,
    counts_of,
    known_of,
    may_bend,
    of_category,
    of_number,
)
from dbmine.learners.lesson import Lesson
from dbmine.learners.parts.sampling import on_sample
from dbmine.learners.space import assembled, first_different, points_of
from dbmine.learners.spread import Spread, Summary, merged_summaries
from dbmine.models.attributes import Attribute
from dbmine.models.forms.space import Space

_BLOCK = 2**20  # coordinates that are worked out at once

_Survey = tuple[Array, Array]
_Moments = tuple[int, Array, Array]  # the number of points, their mean and their covariance


def space_in_parts(columns: Parts[list[Array]], rows: int, layout: Layout, lesson: Lesson) -> Space:
    """As `space_of` has it, for the distances under which a mean is a centre."""
    attributes, job = lesson.attributes, lesson.job
    bends = [UNBENT] * len(attributes)
    if may_bend(layout, attributes):
        bends = on_sample(columns, rows, *BEND_SAMPLE, 0, partial(bends_of, attributes), job)
    fitted = [
        [of_number(at, own, bends[at], layout)] if isinstance(own, Spread) else of_category(at, own, layout, lesson)
        for at, own in enumerate(columns.total(partial(_summaries, attributes, bends), merged_summaries, job))
    ]
    return assembled(fitted, layout, lesson, lambda own: columns.total(partial(_moments, own), _pooled, job)[2])


def _summaries(attributes: Sequence[Attribute], bends: Sequence[Bend], columns: list[Array], job: Job) -> list[Summary]:
    def summary(at: int) -> Summary:
        if levels := len(attributes[at].categories):
            return counts_of(columns[at], levels)
        return Spread.of(known_of(columns[at], attributes[at], bends[at]))

    return job.map(summary, range(len(columns)))


def _moments(space: Space, columns: list[Array], job: Job) -> _Moments:
    points = points_in(space, columns, job)
    count = points.shape[1]
    mean = points.sum(axis=1) / max(count, 1)
    points -= mean[:, None]
    return count, mean, points @ points.T / max(count, 1)


def _pooled(one: _Moments, other: _Moments) -> _Moments:
    count, gap = one[0] + other[0], other[1] - one[1]
    share = other[0] / max(count, 1)
    return count, one[1] + gap * share, (1 - share) * (one[2] + share * np.outer(gap, gap)) + share * other[2]


def points_in(space: Space, columns: Sequence[Array], job: Job) -> Array:
    """Like `points_of`, with little memory besides theirs."""
    width, count = len(space.attributes), len(columns[0])
    job.need(8 * width * count, "Use fewer attributes")
    points = np.empty((width, count))
    for begin, end in spans(count, -(-points.size // min(_BLOCK, int(job.free_memory) // 100))):
        points[:, begin:end] = points_of(space, [column[begin:end] for column in columns], job)
    return points


@dataclass(frozen=True)
class PartedCloud(Points):
    space: Space
    parts: Parts[Array]  # [dimension, row]
    rows: int
    lesson: Lesson

    def __len__(self) -> int:
        return self.rows

    def on_sample(self, size: int, work: Callable[[Array, Job], Answer]) -> Answer:
        seed = self.lesson.setting("seed", 0)
        return on_sample(self.parts, self.rows, size, size, seed, partial(_stacked, work), self.lesson.job)

    def on_different(self, most: int, work: Callable[[Array, Job], Answer]) -> Answer:
        job = self.lesson.job
        return next(self.parts.joined(partial(_different, most), job).map(partial(_on_different, most, work), job))

    def count_different(self, most: int) -> int:
        return min(len(self._survey[1]), most)

    @cached_property
    def grid(self) -> Grid:
        space, caps = self.space, self.metric.caps
        sizes = [len(self.lesson.attributes[at].categories) + 1 for at in space.attributes]
        values = {
            at: space.tables[space.table_starts[at] :][: sizes[at]] for at in np.flatnonzero(np.isfinite(caps)).tolist()
        }
        return Grid.of(caps, self._survey[0], self.rows, values)

    @cached_property
    def _survey(self) -> _Survey:
        """How large each dimension gets, and the hashes of as many different points as there are to be clusters."""
        most = self.lesson.setting("k", 1)
        survey: _Survey = self.parts.total(partial(_survey, most), partial(_merged_surveys, most), self.lesson.job)
        return survey


def _stacked(work: Callable[[Array, Job], Answer], columns: list[Array], job: Job) -> Answer:
    return work(np.array(columns), job)


def _different(most: int, points: Array, _: Job) -> Array:
    return first_different(points, most)


def _on_different(most: int, work: Callable[[Array, Job], Answer], pieces: list[Array], job: Job) -> Answer:
    return work(first_different(np.hstack(pieces), most), job)


def _survey(most: int, points: Array, _: Job) -> _Survey:
    some = some_different(points, most)
    return kmeans.largest_of(points), hashed(list(some + 0.0), some.shape[1])


def _merged_surveys(most: int, one: _Survey, other: _Survey) -> _Survey:
    return np.maximum(one[0], other[0]), np.union1d(one[1], other[1])[:most]
