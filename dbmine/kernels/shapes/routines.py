"""What the plans of SIMILAR SERIES and MOTIFS call."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Group, Job, Lists
from dbmine.kernels.series.grid import Series
from dbmine.kernels.shapes import profile
from dbmine.kernels.shapes.lanes import side_by_side, windows_of
from dbmine.kernels.shapes.pairs import Pairs, Search, band_of, near_pairs, refuse_long, too_many
from dbmine.kernels.shapes.reading import read_series
from dbmine.kernels.shapes.search import LATER, OTHERS

Outputs = dict[str, pa.Table]

_MOST_WINDOW_PAIRS = profile.MOST_WINDOWS**2 // 2
_MOTIF, _DISCORD, _WINDOW = range(3)


def similar(rows: pa.Table, job: Job, constants: Mapping[str, Any], top: int, **settings: Any) -> Outputs:
    """`constants` has the `_series` of those that are `given`."""
    series, found = read_series(rows, job), 0
    groups = arrow.group_rows(series.groups)
    is_asked = np.isin(series.numbers, constants["given"]) | (settings["series"] is None)
    lists, sizes = Lists(series.offsets, series.values), series.sizes
    asked = _tails(lists, settings["length"]) if settings["length"] else lists

    def of_group(group: int) -> Pairs:
        nonlocal found
        own = groups[group]
        if len(own) < 2 or not is_asked[own].any():
            return Pairs.joined([])
        pairs = _compared(asked, own[is_asked[own]], lists, own, top, settings, job)
        if (found := found + len(pairs.queries)) > settings["max_results"]:
            raise too_many(settings["max_results"], job)
        return pairs

    names = job.group_names or [""]
    pairs = Pairs.joined(job.each_group([Group(name, {}) for name in names[: len(groups)]], of_group))
    if settings["scaling"] != "none" and (flat := _count_flat(series)):
        job.notices.append(f"Series that never vary, and so are all zeros once normalized: {flat:,}.")
    if not len(pairs.queries):
        job.notices.append(f"No pair was found among {len(sizes):,} series.")
    starts = series.starts[pairs.matches] + pairs.places
    columns = {
        "_group": series.groups[pairs.queries],
        "_one": series.numbers[pairs.queries],
        "_other": series.numbers[pairs.matches],
        "_first": starts,
        "_last": starts + np.diff(asked.offsets)[pairs.queries] - 1,
        "distance": pairs.distances,
    }
    return {"pairs": arrow.table({name: arrow.wrap(each) for name, each in columns.items()})}


def _compared(
    asked: Lists, queries: Array, lists: Lists, own: Array, top: int, settings: Mapping[str, Any], job: Job
) -> Pairs:
    sizes, lengths, is_scaled = np.diff(lists.offsets)[own], np.diff(asked.offsets), settings["scaling"] != "none"
    neighbors, within, most = settings["neighbors"] or 0, settings["max_distance"], settings["max_results"]
    is_mutual = settings["series"] is None and not neighbors and not settings["subsequence"]
    count = len(queries) * (len(own) - 1) // (1 + is_mutual)
    if within is None and min(count, neighbors * len(queries) or top or count) > most:
        raise too_many(most, job)
    among, within = LATER if is_mutual else OTHERS, np.inf if within is None else float(within)
    search, ways_out = Search(0, among, within, neighbors, top, most), "Use fewer series, or name one with series"
    if settings["subsequence"]:
        searches = [
            (int(each), queries[lengths[queries] == each], band_of(settings["distance"], settings["band"], each))
            for each in np.unique(lengths[queries])
        ]
        windows = sum(len(ones) * int(np.maximum(sizes - length + 1, 0).sum()) for length, ones, _ in searches)
        refuse_long(windows, lengths[queries].mean(), searches[-1][2], job, ways_out)
        job.need(80 * int(sizes.sum() + 32 * len(own)), "Use fewer rows")
        found = []
        for length, ones, band in searches:
            shapes = side_by_side(asked, ones, is_scaled), windows_of(lists, own, length, is_scaled)
            found.append(near_pairs(*shapes, search._replace(band=band), job, len(ones) / len(queries)))
        return Pairs.joined(found)
    if settings["distance"] != "dtw" and sizes.min() < sizes.max():
        raise DataError(
            f"The Euclidean distance needs series of one length, and these have from {sizes.min():,} to "
            f"{sizes.max():,} periods. Write WITH distance dtw or subsequence true, or keep a common time with WHERE."
        )
    band = band_of(settings["distance"], settings["band"], sizes.max())
    refuse_long(count, sizes.mean(), band, job, ways_out)
    job.need(8 * int(sizes.sum()) + 1100 * int(sizes.max()) * job.threads, "Use fewer rows")
    candidates = side_by_side(lists, own, is_scaled)
    ones_laid = candidates if len(queries) == len(own) else side_by_side(lists, queries, is_scaled)
    return near_pairs(ones_laid, candidates, search._replace(band=band), job, 1.0)


def _tails(lists: Lists, length: int) -> Lists:
    sizes = np.minimum(np.diff(lists.offsets), length)
    ends = sizes.cumsum()
    return Lists(np.append(0, ends), lists.values[np.arange(sizes.sum()) + (lists.offsets[1:] - ends).repeat(sizes)])


def _count_flat(series: Series) -> int:
    starts = series.offsets[:-1]
    return int((np.minimum.reduceat(series.values, starts) == np.maximum.reduceat(series.values, starts)).sum())


def motifs(rows: pa.Table, job: Job, length: int, counts: tuple[int, int] | None) -> Outputs:
    """`counts` has how many motifs and discords each series gets. Without, it gets all its windows."""
    series = read_series(rows, job)
    sizes = series.sizes
    if (pairs := int((sizes.astype(float) ** 2).sum()) // 2) > _MOST_WINDOW_PAIRS:
        what = f"The series have {pairs:,} pairs of windows, and {_MOST_WINDOW_PAIRS:,} can be compared"
        raise job.past_limit(what, "Give a longer step, or fewer rows")
    long = np.flatnonzero(sizes >= 2 * length)
    if len(long) < len(sizes):
        job.notices.append(f"Left out, as two windows of {length:,} do not fit: {len(sizes) - len(long):,} series.")
    known, is_shared = np.append(0, series.is_known.cumsum()), sizes[long].max(initial=0) > 2000

    def of_series(at: int) -> tuple[Array, int]:
        begin, end = series.offsets[at : at + 2]
        is_usable = 2 * (known[begin + length : end + 1] - known[begin : end - length + 1]) > length
        windows = profile.windows_in(series.values[begin:end], length, is_usable)
        found = _windows_found(windows, counts, job, job.threads if is_shared else 1)
        return found, len(is_usable) - int(np.count_nonzero(is_usable))

    answers = job.map(of_series, long.tolist(), progress=1.0, is_small=True)
    if unusable := sum(count for _, count in answers):
        job.notices.append(f"Windows left out, as half or more of their periods are missing: {unusable:,}.")
    owners = long.repeat([found.shape[1] for found, _ in answers])
    kinds, ranks, ones, others, distances = np.hstack([np.empty((5, 0)), *(found for found, _ in answers)])
    columns = {
        "_group": series.groups[owners],
        "_series": series.numbers[owners],
        "_kind": kinds.astype(np.int32),
        "_rank": ranks.astype(np.int32),
        "_first": ones.astype(np.int64) + series.starts[owners],
        "_other": others.astype(np.int64) + series.starts[owners],
        "distance": distances,
    }
    return {"windows": arrow.table({name: arrow.wrap(each) for name, each in columns.items()})}


def _windows_found(windows: profile.Windows, counts: tuple[int, int] | None, job: Job, threads: int) -> Array:
    """[kind, rank, window, other and distance; row]"""
    nearest, distances = profile.matrix_profile(windows, job, threads)
    if counts is None:
        own = np.flatnonzero(nearest >= 0)
        return np.vstack([np.full(len(own), _WINDOW), own, own, nearest[own], distances[own]])
    kinds = {
        _MOTIF: profile.motifs(windows, nearest, distances, job),
        _DISCORD: profile.discords(windows.length, nearest, distances),
    }
    found = [
        (kind, rank, *match) for kind, own in kinds.items() for rank, match in enumerate(islice(own, counts[kind]), 1)
    ]
    return np.array(found, float).reshape(-1, 5).T.copy()
