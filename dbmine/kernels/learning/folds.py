"""Which rows train a model and which test it. Hashes of their values decide, so the order of the rows does not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dbmine.errors import DataError, LimitError
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, hashed

MAX_LEFT_OUT = 5000
_DISAGREEING = 0.1  # of the sets of rows with the same attributes; copies would have the same target too
_PIECES = 100_000


@dataclass(frozen=True)
class Scheme:
    """One of the first four is set."""

    folds: int | None = None
    holdout: float | None = None
    leave_one_out: bool | None = None
    bootstrap: int | None = None
    seed: int = 0

    def most_tests(self, rows: int) -> int:
        return rows if self.leave_one_out else self.folds or self.bootstrap or 1


Split = tuple[Array, Array]  # the training rows, in which one may repeat, and the test rows


def splits(
    cases: Cases, keys: Array | None, times: Array | None, scheme: Scheme, notices: list[str]
) -> Iterator[Split]:
    """Rows with equal `keys` stay on one side, and so do identical ones. With `times`, test rows come later."""
    units = _units(cases, keys, times, scheme.seed, notices)
    count = int(units.max(initial=-1)) + 1
    if count < 2:
        raise DataError("Evaluation needs two rows to part, and identical rows and rows of one PER key stay together.")
    if times is not None:
        yield from _in_time(units, times, scheme)
    elif scheme.bootstrap:
        random = np.random.default_rng(scheme.seed)
        for _ in range(scheme.bootstrap):
            draws: Array = np.ones(1, int)
            while draws.all():
                draws = np.bincount(random.integers(count, size=count), minlength=count)[units]
            yield np.arange(len(units)).repeat(draws), np.flatnonzero(draws == 0)
    else:
        folds = _folds(cases, units, count, scheme, notices)[units]
        for fold in [0] if scheme.holdout else np.unique(folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def _units(cases: Cases, keys: Array | None, times: Array | None, seed: int, notices: list[str]) -> Array:
    """For each row, the number of the set of rows that it stays with. The numbers are in the seed's random order."""

    def numbered(*columns: Array) -> Array:
        return np.unique(hashed(columns, len(cases), seed), return_inverse=True)[1]

    units = numbered(cases.hashes, *([] if times is None else [times]))
    copies = len(cases) - 1 - int(units.max(initial=-1))
    if copies and are_alike_by_chance(cases, times):
        notices.append(
            "Rows with the same attributes look alike by chance, and not like copies, so they may be parted."
        )
        alike = numbered(units, cases.target, *([] if cases.counts is None else [cases.counts]))
        order, turns = np.argsort(alike, kind="stable"), np.empty(len(cases), np.int64)
        turns[order] = np.arange(len(cases))
        units, copies = numbered(turns), 0
    if keys is None or not copies:
        return units if keys is None else numbered(keys)
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    ends = numbered(keys), units + len(cases)
    graph = sparse.coo_array((np.ones(len(cases), bool), ends), (2 * len(cases),) * 2)
    return numbered(connected_components(graph, directed=False)[1][ends[0]])


def are_alike_by_chance(cases: Cases, times: Array | None) -> bool:
    """Whether rows with the same attributes often differ in their target, or are to be expected among so few values."""
    columns = [*cases.columns, *([] if times is None else [times])]
    alike = hashed(columns, len(cases))
    sets, answers = (len(np.unique(each)) for each in (alike, hashed([alike, cases.target], len(cases))))
    if answers - sets > _DISAGREEING * np.count_nonzero(np.unique(alike, return_counts=True)[1] > 1):
        return True
    twins = float(len(cases))  # that a row would have, were the attributes independent
    for column in columns:
        if twins >= 1:
            values, counts = np.unique(column, return_counts=True)
            is_measured = (values != np.floor(values))[values == values].any() and len(values) > len(cases) / 20
            twins *= 0 if is_measured else ((counts / len(cases)) ** 2).sum()
    return twins >= 1


def unpacked(cases: Cases) -> Cases:
    """A table of counts, as GROUP BY makes, with each row in pieces that can go to different folds."""
    counts = cases.counts
    if counts is None or (counts != np.floor(counts)).any() or not are_alike_by_chance(cases, None):
        return cases
    if len(np.unique(hashed([cases.hashes, cases.target], len(cases)))) < len(cases):
        return cases
    pieces = np.minimum(counts, max(_PIECES // len(cases), 10)).astype(int)
    rows = np.arange(len(cases)).repeat(pieces)
    turns = np.arange(len(rows)) - (pieces.cumsum() - pieces)[rows]
    return replace(cases.take(rows), counts=(counts[rows] + turns) // pieces[rows])


def _folds(cases: Cases, units: Array, count: int, scheme: Scheme, notices: list[str]) -> Array:
    """Each unit's fold. Units are dealt out class by class, so that the folds have the classes in like shares."""
    if scheme.leave_one_out:
        if count > MAX_LEFT_OUT:
            raise LimitError(f"leave_one_out fits a model for each row, and takes {MAX_LEFT_OUT:,}. Use folds.")
        return np.arange(count)
    strata = np.zeros(count, np.int64)
    if cases.classes:  # a unit counts for its rarest class
        np.maximum.at(strata, units, np.argsort(np.argsort(-cases.prior, kind="stable"))[cases.target])
    order, folds = np.argsort(strata, kind="stable"), np.empty(count, np.int64)
    if scheme.holdout:
        sizes, own = np.bincount(units)[order], strata[order]
        totals = np.bincount(own, sizes)
        reached = (sizes.cumsum() - sizes / 2 - (totals.cumsum() - totals)[own]) / totals[own]  # in its class
        is_tested = reached < scheme.holdout
        is_tested[reached.argmin()], is_tested[count - 1 - reached[::-1].argmax()] = True, False
        folds[order] = ~is_tested
        return folds
    assert scheme.folds
    if count < scheme.folds:
        notices.append(f"There are only {count} rows or sets of rows to part, so that is the number of folds.")
    folds[order] = np.arange(count) % scheme.folds
    return folds


def _in_time(units: Array, times: Array, scheme: Scheme) -> Iterator[Split]:
    """Train on all rows before a moment, and test on the units that begin between it and the next."""
    starts = np.full(units.max() + 1, np.inf)
    np.minimum.at(starts, units, times)
    starts = starts[units]
    ordered, parts = np.sort(starts), (scheme.folds or 0) + 1
    shares = [1 - scheme.holdout] if scheme.holdout else [part / parts for part in range(1, parts)]
    later = ordered[ordered > ordered[0]]
    if not len(later):
        raise DataError(
            "No rows are left to test later than the training rows: all rows, or all PER keys, begin at once."
        )
    cuts = {max(ordered[min(round(share * len(ordered)), len(ordered) - 1)], later[0]) for share in shares}
    for cut, end in pairwise([*sorted(cuts), math.inf]):
        yield np.flatnonzero(times < cut), np.flatnonzero((starts >= cut) & (starts < end))
