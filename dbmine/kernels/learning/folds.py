"""Which rows train a model and which test it. Hashes of their values decide, so the order of the rows does not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dbmine.errors import DataError, LimitError
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, hashed

MAX_LEFT_OUT = 5000
_NATURAL_TWINS = 20  # a row can expect this many identical ones by chance: then they are not copies of it


@dataclass(frozen=True)
class Scheme:
    """One of the first four is set."""

    folds: int | None = None
    holdout: float | None = None
    leave_one_out: bool | None = None
    bootstrap: int | None = None
    seed: int = 0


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
    if copies and _chance_twins(cases, times) >= _NATURAL_TWINS:
        notices.append("The attributes have so few values that rows are identical by chance, and may be parted.")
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


def _chance_twins(cases: Cases, times: Array | None) -> float:
    """How many rows would be identical to a given one, were the attributes independent."""
    twins = float(len(cases))
    for column in (*cases.columns, *([] if times is None else [times])):
        if twins >= _NATURAL_TWINS:
            twins *= ((np.unique(column, return_counts=True)[1] / len(cases)) ** 2).sum()
    return twins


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
        tested = min(max(round(scheme.holdout * count), 1), count - 1)
        folds[order] = np.diff((np.arange(count + 1) * tested + count // 2) // count) == 0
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
