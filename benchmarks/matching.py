"""Searches by dynamic time warping beside dtaidistance, and the matrix profile beside stumpy."""

import sys
import warnings
from functools import partial

import numpy as np
import pyarrow as pa

import dbmine
from benchmarks.timing import best_time

_SIMILAR = "FIND SIMILAR SERIES RELATED TO value PER series OVER t FROM s WITH distance dtw"
_SIMILAR_LISTS = "FIND SIMILAR SERIES RELATED TO value PER series FROM lists WITH distance dtw"


def rows(data):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    import stumpy

    warnings.simplefilter("ignore", dbmine.Notice)
    db = dbmine.connect()
    db.sql("SET enable_progress_bar = false")

    def race(name, statement, peer, *routes):
        stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), 4)
        inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), 2)
        seconds, theirs = min((best_time(run, 2) for run in routes), key=lambda timed: timed[0])
        if not np.allclose(np.sort(ours["distance"].to_numpy()), np.sort(theirs), atol=1e-5):
            sys.exit(f"{name} differs from {peer}")
        return name, stepwise, inline, peer, seconds

    def warping(name, settings, run):
        return race(f"dtw, {name}", _SIMILAR + settings, "dtaidistance", lambda: run(normalized(db)))

    db.sql(f"CREATE TABLE s AS SELECT series, t, value FROM '{data}/timeseries/ucr_gunpoint.csv.gz'")
    yield warping("all pairs of GunPoint", "", _all_pairs)
    _walks(db, 300, 128)
    yield warping("all pairs, 300 x 128", "", _all_pairs)
    _walks(db, 1000, 128)
    yield warping("all pairs, 1,000 x 128, band 12", ", band 12", lambda series: _all_pairs(series, 13))
    yield warping("each one's nearest, 1,000 x 128, band 12", ", band 12, neighbors 1", lambda s: each_nearest(s, 13))
    _walks(db, 5000, 512)
    db.sql("CREATE TABLE lists AS SELECT series, list(value ORDER BY t) AS value FROM s GROUP BY series")
    for form, find, read in (("rows", _SIMILAR, normalized), ("lists", _SIMILAR_LISTS, _normalized_lists)):
        for band, window in (("", None), (", band 51", 52)):
            routes = [partial(_searched, way, read, db, window) for way in (_nearest_by_row, _nearest_by_bounds)]
            name = f"dtw, nearest 5 to one, 5,000 x 512 as {form}{band}"
            yield race(name, f"{find}, series 0{band} TOP 5", "dtaidistance", *routes)

    stumpy.config.STUMPY_EXCL_ZONE_DENOM = 100 / 98.5  # so that no match overlaps, as in dbmine
    _walks(db, 1, 50_000)
    statement = "FIND MOTIFS RELATED TO value OVER t FROM s WITH length 100 DISPLAY AS profile"
    stumpy.stump(np.random.default_rng(0).normal(size=400), 100)  # it compiles in every process
    yield race("matrix profile, 50,000", statement, "stumpy", lambda: stumpy.stump(normalized(db)[0], 100).P_)


def _walks(db, count, length):
    series, times = np.divmod(np.arange(count * length), length)
    values = np.random.default_rng(0).normal(size=(count, length)).cumsum(axis=1).ravel()
    db.sql("DROP TABLE s")
    db.connection.from_arrow(pa.table({"series": series, "t": times, "value": values})).create("s")


def normalized(db):
    [(count,)] = db.connection.sql("SELECT count(DISTINCT series) FROM s").fetchall()
    series = db.connection.sql("SELECT value FROM s ORDER BY series, t").fetchnumpy()["value"].reshape(count, -1)
    return _scaled(series)


def _normalized_lists(db):
    lists = db.connection.sql("SELECT series, value FROM lists").to_arrow_table()
    values = lists["value"].combine_chunks().flatten().to_numpy().reshape(len(lists), -1)
    return _scaled(values[np.argsort(lists["series"].to_numpy())])


def _searched(way, read, db, window):
    return way(read(db), window)


def _scaled(series):
    return (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)


def _all_pairs(series, window=None):
    from dtaidistance import dtw

    return np.asarray(dtw.distance_matrix_fast(series, window=window, use_pruning=True, compact=True, parallel=True))


def each_nearest(series, window):
    from scipy.spatial.distance import squareform

    return (squareform(_all_pairs(series, window)) + np.diag(np.full(len(series), np.inf))).min(axis=1)


def _nearest_by_row(series, window):
    """One parallel row of the matrix, cut off at the fifth Euclidean distance."""
    from dtaidistance import dtw

    limit = np.sort(np.linalg.norm(series[1:] - series[0], axis=1))[4] * (1 + 1e-9)
    block = (0, 1), (1, len(series))
    return np.sort(dtw.distance_matrix_fast(series, window=window, max_dist=limit, block=block, compact=True))[:5]


def _nearest_by_bounds(series, window):
    from dtaidistance.subsequence.dtw import subsequence_search

    search = subsequence_search(series[0], series[1:], dists_options={"window": window}, use_lb=True, use_c=True)
    return [match.distance for match in search.kbest_matches(5)]
