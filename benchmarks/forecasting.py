"""Forecasts and hidden states, beside the libraries called directly on the same table."""

import sys
import warnings

import numpy as np
import pyarrow as pa
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from statsforecast.models import MSTL, AutoARIMA, AutoETS

import dbmine
from benchmarks.timing import best_time

_SERIES = """
    CREATE OR REPLACE TABLE t AS
    SELECT k, DATE '2025-01-01' + i::INTEGER AS day, 100 + k + i / 20 + i % 7 * 4 + hash(k * 200 + i) % 1000 / 100 AS v
    FROM range({}) s(k), range(200) r(i)
"""
_FORECASTERS = {
    "ets": (15, AutoETS(7)),
    "stl": (120, MSTL(7)),
    "arima": (6, AutoARIMA(season_length=7, approximation=True)),
}
_RESTARTS, _TRIAL_ROUNDS = 5, 20


def rows(data):
    """For each race: its name, seconds by db.sql and by dmql(), and the peer's name and seconds."""
    warnings.simplefilter("ignore")
    db = dbmine.connect()
    db.sql("SET enable_progress_bar = false")

    def race(statement, peer):
        stepwise, ours = best_time(lambda: db.sql(statement).to_arrow_table(), 3)
        inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table(), 2)
        seconds, theirs = best_time(peer, 3)
        return (stepwise, inline), seconds, ours, theirs

    for method, (count, model) in _FORECASTERS.items():
        db.sql(_SERIES.format(count))
        statement = f"FIND FORECAST RELATED TO v PER k OVER day FROM t USING {method} WITH horizon 14"
        times, seconds, ours, theirs = race(statement, lambda model=model: _forecasts(db, model))
        if not np.allclose(ours["forecast"], theirs["mean"], rtol=0.01):
            sys.exit(f"{statement} differs from statsforecast")
        yield f"forecast, {method}, {count} series", *times, "statsforecast", seconds

    for column, length in (("reading", 50_000), ("face", 50_000), ("face", 100)):
        truth = _load_chain(db, 50_000, length)
        statement = f"FIND STATES RELATED TO {column} PER k OVER i FROM t USING hmm WITH states 3"
        times, seconds, ours, theirs = race(statement, lambda column=column: hidden_states(db, column))
        if _purity(ours["hidden_state"].to_numpy(), truth) < _purity(theirs, truth) - 0.01:
            sys.exit(f"{statement} is worse than hmmlearn")
        yield f"hmm, 50k {column}s in sequences of {length:,}", *times, "hmmlearn", seconds


def _forecasts(db, model):
    series = db.connection.sql("SELECT list(v ORDER BY day) FROM t GROUP BY k ORDER BY k").fetchall()
    found = [model.forecast(np.array(values), 14, level=[95]) for (values,) in series]
    return pa.table({column: np.concatenate([each[column] for each in found]) for column in found[0]})


def _load_chain(db, size, length):
    draw = np.random.default_rng(0)
    truth = np.cumsum(draw.random(size) < 0.05) % 3
    faces = np.where(draw.random(size) < 0.7, 2 * truth + draw.integers(2, size=size), draw.integers(6, size=size))
    at = np.arange(size)
    columns = {"k": at // length, "i": at, "face": faces.astype(str), "reading": draw.normal(2.0 * truth)}
    db.sql("DROP TABLE IF EXISTS t")
    db.connection.from_arrow(pa.table(columns)).create("t")
    return truth


def hidden_states(db, column):
    """With as many beginnings and rounds as dbmine has."""
    kind, value = (CategoricalHMM, "face::INTEGER") if column == "face" else (GaussianHMM, column)
    found = db.connection.sql(f"SELECT k, {value} AS v FROM t ORDER BY k, i").fetchnumpy()
    seen, lengths = found["v"][:, None], np.bincount(found["k"])
    settings = {"n_iter": _TRIAL_ROUNDS, "tol": 1e-6 * len(seen), "implementation": "scaling"}
    trials = [kind(3, random_state=seed, **settings).fit(seen, lengths) for seed in range(_RESTARTS)]
    best = max(trials, key=lambda model: model.monitor_.history[-1])
    best.init_params, best.n_iter, best.monitor_.n_iter = "", 480, 480
    return best.fit(seen, lengths).predict_proba(seen, lengths).argmax(axis=1)


def _purity(states, truth):
    return sum(np.bincount(truth[states == state]).max() for state in np.unique(states)) / len(truth)
