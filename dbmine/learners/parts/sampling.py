"""The rows that `drawn` takes from columns in memory, taken from their parts. Copies of a row travel as one."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Draw, draws, hashed
from dbmine.kernels.parts import Answer, Parts
from dbmine.learners.space import as_cases, evenly

_COUNTERS = 2**19  # in an answer
_SPARE = 16  # rows that are fetched for each that is wanted

Columns = Sequence[Array] | Array
Work = Callable[[list[Array], Job], Answer]


class _Rows(NamedTuple):
    columns: list[Array]
    keys: Array  # the hashes that they are in the order of
    copies: Array


def on_sample(parts: Parts[Any], rows: int, size: int, most: int, seed: int, work: Work[Answer], job: Job) -> Answer:
    """What `work` makes of the sample, in one place."""
    for draw in draws(rows, size):
        for answer in next(
            parts.joined(partial(_low, draw, seed), job).map(partial(_if_varied, draw, most, work), job)
        ):
            return answer
    shift, wanted, ranks = _narrowed(parts, rows, evenly(rows, most), seed, job)
    return next(parts.joined(partial(_within, shift, wanted, seed), job).map(partial(_at_ranks, ranks, work), job))


def _low(draw: Draw, seed: int, columns: Columns, _: Job) -> _Rows:
    return _taken(columns, as_cases(columns).drawn(draw)[0], seed)


def _taken(columns: Columns, rows: Array, seed: int) -> _Rows:
    keys = hashed([column[rows] for column in columns], len(rows), seed)
    keys, firsts, copies = np.unique(keys, return_index=True, return_counts=True)
    return _Rows([column[rows[firsts]] for column in columns], keys, copies)


def _if_varied(draw: Draw, most: int, work: Work[Answer], pieces: list[_Rows], job: Job) -> list[Answer]:
    """Nothing if few different rows have come."""
    if len(np.unique(as_cases(_columns_of(pieces)).drawn(draw)[1])) <= draw.least:
        return []
    return [_at_ranks(evenly(sum(int(piece.copies.sum()) for piece in pieces), most), work, pieces, job)]


def _columns_of(pieces: list[_Rows]) -> list[Array]:
    return [np.concatenate(own) for own in zip(*(piece.columns for piece in pieces), strict=True)]


def _at_ranks(ranks: Array, work: Work[Answer], pieces: list[_Rows], job: Job) -> Answer:
    order = np.argsort(np.concatenate([piece.keys for piece in pieces]))
    ends = np.concatenate([piece.copies for piece in pieces])[order].cumsum()
    rows = order[ends.searchsorted(ranks, "right")]
    return work([column[rows] for column in _columns_of(pieces)], job)


def _narrowed(parts: Parts[Any], rows: int, ranks: Array, seed: int, job: Job) -> tuple[int, Array, Array]:
    """A radix selection. Gives a shift, what it leaves of the keys at these ranks, and the ranks among such keys."""
    shift, wanted = 64, np.zeros(1, np.uint64)
    while min(len(ranks), 2 ** (64 - shift)) * (rows >> (64 - shift)) > _SPARE * len(ranks):
        bits = max(int(math.log2(_COUNTERS / len(wanted))), 2)
        counts = parts.total(partial(_counts, shift, wanted, bits, seed), operator.add, job)
        cells = counts.cumsum().searchsorted(ranks, "right")
        kept, unwanted = np.unique(cells), counts.copy()
        unwanted[kept] = 0
        ranks = ranks - unwanted.cumsum()[cells]
        shift, wanted = shift - bits, wanted[kept >> bits] << np.uint64(bits) | (kept % 2**bits).astype(np.uint64)
    return shift, wanted, ranks


def _found(shift: int, wanted: Array, keys: Array) -> tuple[Array, Array]:
    """The rows whose keys begin in a way that is wanted, and which way that is."""
    heads = keys >> np.uint64(shift)
    rows = np.flatnonzero(np.isin(heads.view(np.int64), wanted.view(np.int64)))
    return rows, wanted.searchsorted(heads[rows])


def _counts(shift: int, wanted: Array, bits: int, seed: int, columns: Columns, _: Job) -> Array:
    keys = hashed(list(columns), len(columns[0]), seed)
    rows, places = _found(shift, wanted, keys)
    tails = (keys[rows] >> np.uint64(shift - bits)).view(np.int64) % 2**bits
    return np.bincount(places << bits | tails, minlength=len(wanted) << bits)


def _within(shift: int, wanted: Array, seed: int, columns: Columns, _: Job) -> _Rows:
    return _taken(columns, _found(shift, wanted, hashed(list(columns), len(columns[0]), seed))[0], seed)
