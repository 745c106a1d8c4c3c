"""What the plans of forecasts call: forecast every series, or test that on each one's own past."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dbmine.errors import counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.series.grid import Series, series_of
from dbmine.kernels.series.periods import find_periods
from dbmine.kernels.series.workers import each_series
from dbmine.learners.series.forecasters import Forecaster, naive

Notes = set[tuple[int, str]]  # a `_series`, and something to say of it
METRICS = ("mae", "rmse", "mase", "smape", "coverage", "interval_score")


@dataclass(frozen=True)
class _Past:
    """What a forecast may know of a series."""

    series: int  # its index in Series
    values: Array
    period: int


def forecast(
    rows: pa.Table,
    job: Job,
    method: str,
    horizon: int,
    level: float,
    period: int | None,
    history: int | None,
    negative: bool,
) -> dict[str, pa.Table]:
    series, forecaster = series_of(rows, job), Forecaster(method, level, history)
    job.need(len(series.numbers) * horizon * 100.0, "Give a shorter horizon")
    pasts = _pasts(series, list(enumerate(series.sizes.tolist())), period, history, job)
    answers = _forecasts(forecaster, pasts, horizon, job)
    notes = {(past.series, note) for past, (_, own) in zip(pasts, answers, strict=True) for note in own}
    floored = (_floored(each, past, negative) for past, (each, _) in zip(pasts, answers, strict=True))
    found = np.concatenate([np.empty((3, 0)), *floored], axis=1)
    columns = {
        "_group": arrow.wrap(series.groups.repeat(horizon)),
        "series": arrow.wrap(series.numbers.repeat(horizon)),
        "position": arrow.wrap(((series.starts + series.sizes)[:, None] + np.arange(horizon)).ravel()),
        **dict(zip(("forecast", "lower", "upper"), map(_numbers, found), strict=True)),
    }
    return {"found": arrow.table(columns), "notes": _notes(series, notes)}


@np.errstate(all="ignore")
def backtest(
    rows: pa.Table,
    job: Job,
    method: str,
    horizon: int,
    level: float,
    period: int | None,
    history: int | None,
    negative: bool,
    folds: int,
) -> dict[str, pa.Table]:
    """Each fold forecasts the values that follow an origin, from those before it and nothing else."""
    series, forecaster = series_of(rows, job), Forecaster(method, level, history)
    notes: Notes = set()
    origins = [(at, size) for at in range(len(series.numbers)) for size in _origins(series, at, horizon, folds, notes)]
    tested: dict[int, list[Array]] = defaultdict(list)
    pasts = _pasts(series, origins, period, history, job)
    for past, (found, own) in zip(pasts, _forecasts(forecaster, pasts, horizon, job), strict=True):
        begin = series.offsets[past.series] + len(past.values)
        is_known = series.is_known[begin : begin + horizon]
        season = past.period if len(past.values) > past.period else 1
        unit = np.abs(past.values[season:] - past.values[:-season]).mean() or np.nan
        both = (_floored(each, past, negative) for each in (found, naive(past.values, season, horizon, level)))
        losses = np.array([_losses(series.values[begin : begin + horizon], each, unit, level) for each in both])
        tested[series.groups[past.series]].append(losses[:, :, is_known])
        notes.update((past.series, note) for note in own)
    measured = np.concatenate([np.empty((2, 0)), *(_metrics(np.dstack(each)) for each in tested.values())], axis=1)
    columns = {
        "_group": arrow.wrap(np.array(list(tested), np.int32).repeat(len(METRICS))),
        "place": arrow.wrap(np.arange(measured.shape[1], dtype=np.int64)),
        "metric": arrow.texts(METRICS * len(tested)),
        **dict(zip(("value", "baseline"), map(_numbers, measured), strict=True)),
    }
    return {"found": arrow.table(columns), "notes": _notes(series, notes)}


def _floored(found: Array, past: _Past, negative: bool) -> Array:
    return found if negative or past.values.min() < 0 else np.maximum(found, 0)


def _origins(series: Series, at: int, horizon: int, folds: int, notes: Notes) -> list[int]:
    """How many values each fold learns from. The last is a known one, as a filled one would tell of the future."""
    is_known = series.is_known[series.offsets[at] : series.offsets[at + 1]]
    sizes: list[int] = []
    size = len(is_known)
    while len(sizes) < folds and size > horizon:
        size -= horizon + int(is_known[size - horizon - 1 :: -1].argmax())
        if size < max(len(is_known) / 2, 2):
            break
        if is_known[size : size + horizon].any():
            sizes.append(size)
    if len(sizes) < folds:
        outcome = f"Tested on fewer than {folds} folds" if sizes else "Not tested (a shorter horizon may help)"
        notes.add((at, f"{outcome}, as half of a series is kept to learn from"))
    return sizes


def _pasts(
    series: Series, cuts: Sequence[tuple[int, int]], period: int | None, history: int | None, job: Job
) -> list[_Past]:
    """For each series' index and number of values in `cuts`."""
    pasts = [series.values[series.offsets[at] :][:size] for at, size in cuts]
    if period or not pasts:
        periods = [period or 1] * len(pasts)
    else:
        used = [each[-history:] for each in pasts] if history else pasts
        periods = find_periods(np.cumsum([0, *map(len, used)]), np.concatenate(used), job).tolist()
        latest = {at: found for (at, _), found in zip(reversed(cuts), reversed(periods), strict=True)}
        job.notices.append(_periods_notice(latest.values()))
    return [_Past(at, values, found) for (at, _), values, found in zip(cuts, pasts, periods, strict=True)]


def _periods_notice(periods: Iterable[int]) -> str:
    counts = Counter(periods)
    found = [
        (f"a period of {counted(period, 'step')}" if period > 1 else "no season")
        + f" in {count:,} series" * (counts.total() > 1)
        for period, count in counts.most_common(3)
    ]
    return f"Found {', '.join(found)}{', and other periods' * (len(counts) > 3)}. WITH period n sets it."


def _forecasts(forecaster: Forecaster, pasts: Sequence[_Past], horizon: int, job: Job) -> list[tuple[Array, list[str]]]:
    return each_series(forecaster.forecast, [(past.values, past.period, horizon) for past in pasts], job)


def _losses(actual: Array, found: Array, unit: float, level: float) -> Array:
    """A row for each of METRICS, with NaN where it is undefined. The interval score is Winkler's."""
    means, lower, upper = found
    errors, sizes = np.abs(actual - means), np.abs(actual) + np.abs(means)
    misses = np.maximum(np.maximum(lower - actual, actual - upper), 0)
    is_covered = np.where(np.isnan(misses), np.nan, misses <= 1e-12 * np.abs(actual))
    shares = np.where(sizes > 0, 2 * errors / sizes, 0)
    return np.array([errors, errors**2, errors / unit, shares, is_covered, upper - lower + 2 * misses / (1 - level)])


def _metrics(losses: Array) -> Array:
    """From losses by contestant, metric and value."""
    counts = (~np.isnan(losses)).sum(axis=2)
    means: Array = np.nansum(losses, axis=2) / np.where(counts, counts, np.nan)
    means[:, METRICS.index("rmse")] **= 0.5
    return means


def _numbers(values: Array) -> pa.Array:
    return arrow.wrap(np.ascontiguousarray(values), ~np.isnan(values))


def _notes(series: Series, notes: Notes) -> pa.Table:
    owners = np.array([at for at, _ in notes], np.int64)
    return arrow.table(
        {
            "_group": arrow.wrap(series.groups[owners]),
            "series": arrow.wrap(series.numbers[owners]),
            "note": arrow.texts([note for _, note in notes]),
        }
    )
