"""Finds the period of a series.

Each candidate gets an analysis of variance by phase, after the line and the first-order autocorrelation are taken out,
so that neither a trend nor a random walk looks like a season. The most significant candidate wins, which a multiple of
the true period is not: it explains no more, with more means.
"""

import numpy as np

from dbmine.kernels.jit import inner, kernel
from dbmine.kernels.job import Array, Job, spans

LONGEST = 2100  # a week of five-minute steps is 2,016
_MOST_VALUES = 30_000  # the latest
_SURPRISE = 4.0  # minus the log of a bound on the chance that noise gets a period
_MOST_LEFT = 0.9  # of the variance: a shift that leaves more is no rival to a season


def find_periods(offsets: Array, values: Array, job: Job) -> Array:
    """Each series' period in steps (int64), or 1 if it has none. A period fits into its series at least twice."""
    periods = np.ones(len(offsets) - 1, np.int64)
    parts = spans(len(periods), job.parts_for(len(values), 50_000, 4))
    job.map(lambda part: _find(offsets, values, part[0], part[1], periods, job.stop), parts)
    return periods


@kernel
def _find(offsets: Array, values: Array, begin: int, end: int, periods: Array, stop: Array) -> None:
    sums = np.empty(LONGEST)
    for series in range(begin, end):
        last = offsets[series + 1]
        first = max(offsets[series], last - _MOST_VALUES)
        if last - first >= 8 and not stop[0]:
            level = values[first:last].copy()
            period = _period(level, sums)
            # With the line taken out, one shift of level near the middle looks like two teeth of a saw.
            if period > 0.4 * len(level) and _without_shift(level, period - 1) < _MOST_LEFT:
                period = _period(level, sums) if _standardize(level) > 1e-11 else 1
            periods[series] = period


@inner
def _without_shift(level: Array, margin: int) -> float:
    """Takes the best shift, `margin` or more from the ends, out of values with no line. Gives the share left."""
    size, squares, before, best, most, height = len(level), 0.0, 0.0, 0, 0.0, 0.0
    for at in range(size):
        if margin <= at <= size - margin:
            spread = at * (size - at) / size
            spread *= 1 - 3 * spread * size / (size * size - 1.0)  # what the line does not explain
            if before * before / spread > most:
                best, most, height = at, before * before / spread, before / spread
        before += level[at]
        squares += level[at] * level[at]
    for at in range(best):
        level[at] -= height
    return 1 - most / squares


@inner
def _period(level: Array, sums: Array) -> int:
    size, largest = len(level), 1e-300
    for at in range(size):
        largest = max(largest, abs(level[at]))
    for at in range(size):
        level[at] /= largest
    if _standardize(level) < 1e-11:
        return 1
    memory = min(max(_autocorrelation(level) * (1 + 4 / size), 0.0), 1.0)
    news = np.empty(size - 1)
    for at in range(size - 1):
        news[at] = level[at + 1] - memory * level[at]
    if _standardize(news) < 1e-9:
        return 1
    longest = min(size // 2, LONGEST)
    period, evidence, share = _best(news, longest, sums)
    # Differences of noise alternate, which widens the test's spread and favours the shortest periods.
    alternation = min(max(-_autocorrelation(news), 0.0), 1 - share)
    doubt = 1 + 2 * alternation * (alternation + 1 / max(period - 1, 1))
    if evidence <= (np.log(longest) + _SURPRISE) * doubt or _is_one_spike(level, news, period):
        period = 1
    if 1 < period < 20 or size < 60 or memory < 0.5:
        return period
    # A long, smooth wave fades with the autocorrelation, and is clearer in the levels. There, it has to explain more
    # than a random walk's swings do, unless it only makes the period more exact.
    wave, _, share = _best(level, min(size // 3, LONGEST), sums)
    is_near = period > 1 and wave >= 20 and abs(period / wave - max(np.rint(period / wave), 1)) < 0.05
    return wave if is_near or 1 - share < 0.25 * (1 - wave / size) else period


@inner
def _is_one_spike(level: Array, news: Array, period: int) -> bool:
    """Of just two cycles, the first phase has only one value among the `news`, and so explains any spike there."""
    squares = 0.0
    for at in range(len(news)):
        squares += news[at] * news[at]
    is_alone = 2 * period == len(level) and news[period - 1] ** 2 > 0.25 * squares
    return bool(is_alone and level[0] * level[period] < 0.25 * level[period] ** 2)


@inner
def _standardize(values: Array) -> float:
    """Takes out the line and clips spikes. Gives the deviation of what is left."""
    size, deviation = len(values), np.inf
    middle = (size - 1) / 2
    for _ in range(4):
        mean = slope = squares = 0.0
        for at in range(size):
            values[at] = min(max(values[at], -4 * deviation), 4 * deviation)
            mean += values[at]
            slope += values[at] * (at - middle)
        mean, slope = mean / size, slope * 12 / (size * (size * size - 1.0))
        for at in range(size):
            values[at] -= mean + slope * (at - middle)
            squares += values[at] * values[at]
        deviation = np.sqrt(squares / size)
    return deviation


@inner
def _autocorrelation(values: Array) -> float:
    products, squares = 0.0, values[0] * values[0]
    for at in range(1, len(values)):
        products += values[at] * values[at - 1]
        squares += values[at] * values[at]
    return float(products / squares)


@inner
def _best(values: Array, longest: int, sums: Array) -> tuple[int, float, float]:
    """The period, minus the log of Chernoff's bound on its p-value, and the share of the variance that it explains."""
    size, squares = len(values), 0.0
    for at in range(size):
        squares += values[at] * values[at]
    best, most, its_share = 1, 0.0, 0.0
    for period in range(2, longest + 1):
        for phase in range(period):
            sums[phase] = 0.0
        for first in range(0, size, period):
            cycle = values[first : first + period]
            for phase in range(len(cycle)):
                sums[phase] += cycle[phase]
        cycles, longer = size // period, size % period
        of_longer = of_others = 0.0
        for phase in range(longer):
            of_longer += sums[phase] * sums[phase]
        for phase in range(longer, period):
            of_others += sums[phase] * sums[phase]
        share = min((of_longer / (cycles + 1) + of_others / cycles) / squares, 1 - 1e-9)
        chance = (period - 1) / (size - 2)
        if share > chance:
            divergence = chance * np.log(chance / share) + (1 - chance) * np.log((1 - chance) / (1 - share))
            if divergence * (size - 2) / 2 > most:
                best, most, its_share = period, divergence * (size - 2) / 2, share
    return best, most, its_share
