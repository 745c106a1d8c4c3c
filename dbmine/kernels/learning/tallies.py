"""A column's different values and how often each comes, which add up over parts of the rows."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array


class Tally(NamedTuple):
    values: Array  # ascending, with none that is missing
    counts: Array
    lost_bits: int = 0  # the last ones of each number, which are 0

    @property
    def typical(self) -> float:
        """The lower median of numbers, or the commonest category."""
        if not len(self.values):
            return 0.0
        if self.values.dtype.kind != "f":
            return float(self.values[self.counts.argmax()])
        return float(self.values[self.counts.cumsum().searchsorted(self.counts.sum() / 2)])


def tally_of(column: Array) -> Tally:
    """Of numbers, or of the codes of categories."""
    if column.dtype.kind == "f":
        return Tally(*np.unique(column[~np.isnan(column)], return_counts=True))
    counts = np.bincount(column + 1)[1:]
    return Tally(np.flatnonzero(counts), counts[counts > 0])


def added(*tallies: Tally) -> Tally:
    lost_bits = max(each.lost_bits for each in tallies)
    values = np.concatenate([each.values for each in tallies])
    if lost_bits:
        values = (values.view(np.uint64) >> np.uint64(lost_bits) << np.uint64(lost_bits)).view(np.float64)
    distinct, places = np.unique(values, return_inverse=True)
    counts = np.bincount(places, np.concatenate([each.counts for each in tallies]), len(distinct))
    return Tally(distinct, counts.astype(np.int64), lost_bits)


def rounded(tally: Tally, most: int) -> Tally:
    """With the fewest bits lost that leave at most so many values. That is the same however the rows are parted."""
    while len(tally.values) > most:
        tally = added(tally._replace(lost_bits=tally.lost_bits + 1))
    return tally
