"""A search for near pairs of series, shared out among threads."""

import math
import threading
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.shapes.lanes import LANES, Shapes
from dbmine.kernels.shapes.search import ALL, LATER, SLACK, UNLIMITED, Found, search_part
from dbmine.kernels.shapes.warping import NO_BAND

_PART_PAIRS = 2**17
_MOST_CELLS = 2 * 10**12
_PAIR_CELLS = 50  # what a pair costs by itself

Span = tuple[int, int]


class Search(NamedTuple):
    band: int  # 0 for the Euclidean distance
    among: int = ALL
    within: float = math.inf
    neighbors: int = 0  # of each query; 0 for all
    top: int = 0  # of all pairs
    most: float = math.inf  # pairs that may be found


class Pairs(NamedTuple):
    queries: Array  # by the callers' numbers
    matches: Array
    places: Array  # of the best window in the match
    distances: Array

    def take(self, rows: Array) -> "Pairs":
        return Pairs(*(each[rows] for each in self))

    @classmethod
    def joined(cls, pieces: "list[Pairs]") -> "Pairs":
        empty = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return cls(*map(np.concatenate, zip(empty, *pieces, strict=True)))


def band_of(distance: str | None, band: float | None, length: int) -> int:
    """From the settings, where a band below 1 is a share of the length."""
    if distance != "dtw":
        return 0
    return NO_BAND if band is None else int(band * length + 1e-9) if band < 1 else int(min(band, NO_BAND))


def refuse_long(pairs: int, length: float, band: int, job: Job, ways_out: str) -> None:
    if pairs * (length * min(length, 2 * band + 1) + _PAIR_CELLS) > _MOST_CELLS:
        what = f"Comparing {pairs:,} pairs of {length:,.0f} periods would take over {_MOST_CELLS:,} steps"
        raise job.past_limit(what, ways_out + ", or narrow the band" * bool(band))


def too_many(most: float, job: Job) -> Exception:
    ways_out = "Ask for fewer with TOP, neighbors, max_distance or series, or raise max_results"
    return job.past_limit(f"There are more pairs than max_results ({most:,})", ways_out)


def near_pairs(queries: Shapes, candidates: Shapes, search: Search, job: Job, progress: float = 0.0) -> Pairs:
    """Under `neighbors` they are by query, the nearest first. Of those that tie, the lower numbers are kept."""
    limit, least, count, lock = min(search.within * search.within * SLACK, UNLIMITED), np.empty(0), 0, threading.Lock()
    wanted = search.neighbors or search.top
    firsts = candidates.owners.searchsorted(np.arange(len(candidates.numbers)))

    def work(part: tuple[Span, Span]) -> Pairs:
        nonlocal limit, least, count
        (begin, end), (first, last) = part
        lowest = candidates.owners[first * LANES]
        shape = end - begin, candidates.owners[last * LANES - 1] - lowest + 1
        kept = wanted * (wanted < (shape[1] if search.neighbors else math.prod(shape)))
        found = Found(np.full(shape, np.inf), np.empty(shape, np.int64), np.empty(kept), np.empty(end - begin))
        rules = search.band, search.among, float(limit), bool(search.neighbors)
        search_part(queries, begin, end, candidates, first, last, *rules, found, job.stop)
        rows, owners = np.nonzero(found.reaches <= found.limits[:, None] * SLACK)
        reaches, slots, owners = found.reaches[rows, owners], found.slots[rows, owners], owners + lowest
        ones, others = queries.numbers[rows + begin], candidates.numbers[owners]
        if search.among == LATER:
            ones, others = np.minimum(ones, others), np.maximum(ones, others)
        with lock:
            if search.top and len(least := np.append(least, reaches)) >= search.top:
                least = np.partition(least, search.top - 1)[: search.top]
                limit = min(limit, least[-1])
            count += len(reaches) * (not wanted)
        if count > search.most:
            raise too_many(search.most, job)
        return _best(Pairs(ones, others, slots - firsts[owners], np.sqrt(reaches)), search)

    return _best(Pairs.joined(job.map(work, _parts(len(queries.numbers), candidates, job), progress)), search)


def _best(pairs: Pairs, search: Search) -> Pairs:
    if search.neighbors:
        pairs = pairs.take(np.lexsort((pairs.matches, pairs.distances, pairs.queries)))
        return pairs.take(np.arange(len(pairs.queries)) - pairs.queries.searchsorted(pairs.queries) < search.neighbors)
    return (
        pairs.take(np.lexsort((pairs.matches, pairs.queries, pairs.distances))[: search.top]) if search.top else pairs
    )


def _parts(count: int, candidates: Shapes, job: Job) -> list[tuple[Span, Span]]:
    """Spans of queries and of blocks. The blocks are cut only for a few queries, and never within one series."""
    blocks = len(candidates.bases)
    if not count or not blocks:
        return []
    enough = job.parts_for(count * int(candidates.lengths.sum()), 20_000, per_thread=8 if count > 16 else 1)
    asked = spans(count, min(count, max(enough, count * len(candidates.numbers) // _PART_PAIRS)))
    owners = candidates.owners[::LANES]
    cuts = owners.searchsorted(owners[[begin for begin, _ in spans(blocks, max(enough // len(asked), 1))]])
    return list(product(asked, pairwise([*np.unique(cuts).tolist(), blocks])))
