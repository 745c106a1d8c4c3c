"""What one pass finds out about the cases of a part, in a form that adds up over the parts."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, Draw, is_missing
from dbmine.kernels.learning.tallies import Tally, added
from dbmine.learners.spread import Spread


class Census(NamedTuple):
    most_rows: int  # in one part
    totals: Array  # the cases of each class, or all of them
    target: Spread  # if it is a number
    is_whole: bool  # every weight is
    lows: Array  # of each attribute and then the target; infinite if none is known
    highs: Array
    has_missing: Array
    hashes: list[Tally]  # for each draw of the largest sample that will be wanted

    @classmethod
    def of(cls, cases: Cases, draws: list[Draw]) -> "Census":
        counts = cases.counts
        lows, highs, has_missing = np.array([_extent(each) for each in (*cases.columns, cases.target)]).T
        return cls(
            len(cases),
            np.bincount(cases.target, counts, cases.classes) * 1.0 if cases.classes else np.array([cases.total]),
            Spread() if cases.classes else Spread.of_known(cases.target, counts),
            counts is None or bool((counts == np.rint(counts)).all()),
            lows,
            highs,
            has_missing > 0,
            [Tally(*np.unique(cases.drawn(draw)[1], return_counts=True)) for draw in draws],
        )

    def merged(self, other: "Census") -> "Census":
        return Census(
            max(self.most_rows, other.most_rows),
            self.totals + other.totals,
            self.target.merged(other.target),
            self.is_whole and other.is_whole,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            self.has_missing | other.has_missing,
            list(map(added, self.hashes, other.hashes)),
        )


def _extent(column: Array) -> tuple[float, float, bool]:
    """The least and the greatest known value, and whether any is missing."""
    least = column.min() if len(column) else 0
    has_missing = math.isnan(least) if column.dtype.kind == "f" else least < 0
    if has_missing:
        column = column[~is_missing(column)]
    if not len(column):
        return math.inf, -math.inf, has_missing
    return column.min() if has_missing else least, column.max(), has_missing
