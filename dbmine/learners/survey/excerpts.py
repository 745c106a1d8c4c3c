"""Some of a tally's values, with enough about the others to give the same statistics, warnings and bins as it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbmine.kernels.attributes.reading import ID_ROWS, are_different_wholes, spans_as_id
from dbmine.kernels.attributes.scales import Position
from dbmine.kernels.job import Array
from dbmine.learners.survey.moments import Moments, combined
from dbmine.learners.survey.tallies import Tally, end_to_end

_ENDS = ID_ROWS // 2  # so an excerpt is never shorter than any size that a warning asks for
_NEIGHBOURS = np.arange(-2, 3)


class Marks(NamedTuple):
    """Where an excerpt is to have the values, and their neighbours."""

    ranks: Sequence[float] = ()  # of rows, from 0
    values: Sequence[Position] = ()

    def joined(self, other: "Marks") -> "Marks":
        return Marks([*self.ranks, *other.ranks], [*self.values, *other.values])


@dataclass(frozen=True, kw_only=True)
class Excerpt(Tally):
    """It has the lowest, the highest and the commonest values, and the marked ones."""

    before: Array  # the rows below each of its values
    left_out: int  # values
    stretches: Sequence[Moments]  # of the finite numbers
    are_wholes: bool  # numbers that are whole, and different as DOUBLEs

    @property
    def has_all(self) -> bool:
        return not self.left_out

    @property
    def size(self) -> int:
        return len(self.counts) + self.left_out

    @property
    def total(self) -> int:
        return int(self.before[-1] + self.counts[-1]) if len(self.counts) else 0

    def through(self, own: slice) -> Array:
        return np.asarray(self.before[own] + self.counts[own] - self.before[own][:1])

    def moments(self, centre: float) -> Moments:
        return combined(self.stretches, centre, self.unit)

    @property
    def is_running_number(self) -> bool:
        span = self.values[-1].item() - self.values[0].item()
        return (
            self.are_wholes and spans_as_id(self.attribute.name, self.size, span) and are_different_wholes(self.values)
        )


def excerpt_of(tally: Tally, marks: Marks, start: int, commonest: int) -> Excerpt:
    """Of one stretch of a column's values, which has `start` rows below it."""
    through, ranks = tally.counts.cumsum(), np.array(marks.ranks) - start
    marked = [np.argsort(-tally.counts, kind="stable")[:commonest], through.searchsorted(ranks, "right")]
    stretches = []
    if not tally.is_text and tally.size:
        marked.append(tally.places_of(marks.values))
        if len(finite := tally.values[tally.finite]):
            stretches.append(tally.moments(float(finite[len(finite) // 2])))
    near = (np.concatenate(marked)[:, None] + _NEIGHBOURS).ravel()
    places = np.unique([*range(_ENDS), *near, *range(tally.size - _ENDS, tally.size)])
    places = places[(places >= 0) & (places < tally.size)]
    return Excerpt(
        **vars(tally.only(places)),
        before=through[places] - tally.counts[places],
        left_out=tally.size - len(places),
        stretches=stretches,
        are_wholes=not tally.is_text and are_different_wholes(tally.values),
    )


def joined_excerpts(excerpts: Sequence[Excerpt]) -> Excerpt:
    """Of stretches that follow one another."""
    starts = np.cumsum([0, *(each.total for each in excerpts)])
    return Excerpt(
        **vars(end_to_end(excerpts)),
        before=np.concatenate([each.before + start for each, start in zip(excerpts, starts, strict=False)]),
        left_out=sum(each.left_out for each in excerpts),
        stretches=[own for each in excerpts for own in each.stretches],
        are_wholes=all(each.are_wholes for each in excerpts),
    )
