"""What a series is expected to be: a stiff curve, a step at each shift of level and a season, fitted robustly.

The curve bends only a few times, so that an odd stretch stands out as a spike does. Residuals are measured against
their own spread, whatever their autocorrelation. Where they wander, a value is also held against its neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtrit

from dbmine.kernels.job import Array
from dbmine.kernels.series.shifts import find_shifts, is_exact, spread

SHORTEST = 8  # values that a series needs to be judged
_FALSE_ALARMS = 0.02  # the chance that normal noise has an outlier anywhere in a series
_LOWEST_CUTOFF = 4.0
_MOST_PIECES = 6
_ROUNDS, _MOST_ROUNDS = 8, 100
_FINEST = 1e-5  # of the level: the least unit, in which the rounding of doubles is still taken for none
_STRETCH = 300  # values that tell a spread of their own
_WANDERING = 30  # values that tell whether a series wanders


class Norm(NamedTuple):
    """`centre` and `scale` are of the logarithms if `is_log`."""

    centre: Array
    scale: Array
    is_log: bool
    shifts: list[int]  # the first period of each new level
    cutoff: float


def norm_of(values: Array, is_known: Array, period: int) -> Norm:
    size = int(is_known.sum())
    is_log = _is_proportional(values, period)
    values = np.log(values) if is_log else values
    level = float(np.median(values))
    unit = max(float(np.abs(values - level).max()), _FINEST * abs(level)) or 1.0
    values = (values - level) / unit
    season = _rough_season(values, period)
    adjusted = values - season
    if size < len(values):  # a gap was filled with no regard to the season
        adjusted = np.interp(np.arange(len(values)), np.flatnonzero(is_known), adjusted[is_known])
    shifts = find_shifts(adjusted, is_known, period)
    basis = _basis(len(values), size, period, shifts)
    centre = _robust_fit(values, is_known, adjusted, season, basis, period)
    freedom = max(size - basis.shape[1] - period + 1, 1)
    scale = _spreads(values - centre, is_known) * size / freedom
    if size >= _WANDERING:
        centre[is_known], scale[is_known] = _by_neighbours(values[is_known], centre[is_known], scale[is_known])
    cutoff = max(_LOWEST_CUTOFF, -float(stdtrit(max(freedom / 2, 1), _FALSE_ALARMS / 2 / size)))
    return Norm(level + centre * unit, scale * unit, is_log, shifts, cutoff)


def _spreads(residuals: Array, is_known: Array) -> Array:
    """That of all residuals, or down to half of it in a quiet stretch."""
    places = np.flatnonzero(is_known)
    if is_exact(residuals[places]):  # the spread is then the plain one, in which the largest would hide itself
        return np.full(len(residuals), spread(np.sort(np.abs(residuals[places]))[:-1]))
    whole = spread(residuals[places])
    stretches = np.array_split(places, min(max(len(places) // _STRETCH, 1), _MOST_PIECES))
    own = np.clip([spread(residuals[each]) * (1 + 1 / np.sqrt(len(each))) for each in stretches], whole / 2, whole)
    return np.asarray(np.interp(np.arange(len(residuals)), [each.mean() for each in stretches], own))


def _by_neighbours(values: Array, centre: Array, scale: Array) -> tuple[Array, Array]:
    """A spike can be small beside the wandering of a series, and large beside its steps. The odder view stands."""
    residuals = values - centre
    steps = np.diff(residuals)
    usual = spread(steps)
    if len(steps) >= _STRETCH:  # enough to tell how heavy their tails are
        usual = max(usual, float(np.quantile(np.abs(steps), 0.99)) / 2.576)
    near = median_filter(residuals, 5, mode="mirror")
    is_odder = (usual < scale) & (
        np.abs(residuals - near) / usual > np.maximum(np.abs(residuals) / scale, _LOWEST_CUTOFF)
    )
    return centre + near * is_odder, np.where(is_odder, usual, scale)


def _is_proportional(values: Array, period: int) -> bool:
    """Whether changes from cycle to cycle are clearly likelier as shares than as amounts, under Laplace's law."""
    if values.min() <= 0:
        return False
    logs = np.log(values)

    def roughness(series: Array) -> float:
        changes = np.diff(series[period:] - series[:-period])
        return spread(changes) + float(np.minimum(np.abs(changes), 4 * spread(changes)).mean())

    gain = np.log(roughness(values / values.max()) / roughness(logs)) + logs.max() - logs.mean()
    return bool(gain > 0.01 + 1 / len(values))


def _rough_season(values: Array, period: int) -> Array:
    """The median of each phase about the mean of the cycle around it."""
    size = len(values)
    if period == 1:
        return np.zeros(size)
    sums = np.append(0, np.cumsum(values))
    about = np.full(-(-size // period) * period, np.nan)
    inner = slice(period // 2, period // 2 + size - period + 1)
    about[inner] = values[inner] - (sums[period:] - sums[:-period]) / period
    cycles = np.sort(about.reshape(-1, period), axis=0)
    counts, phases = np.isfinite(cycles).sum(0), np.arange(period)
    return np.resize((cycles[(counts - 1) // 2, phases] + cycles[counts // 2, phases]) / 2, size)


def _basis(size: int, known: int, period: int, shifts: list[int]) -> Array:
    """Orthonormal columns that span a quadratic spline and the steps. A short series gets a line."""
    time = np.arange(size) / size
    pieces = min(known // 30, size // (2 * period), _MOST_PIECES)
    bends = [np.maximum(time - piece / pieces, 0) ** 2 for piece in range(pieces)]
    steps = [np.arange(size) >= shift for shift in shifts]
    return np.linalg.qr(np.array([np.ones(size), time, *bends, *steps]).T)[0]


def _robust_fit(values: Array, is_known: Array, adjusted: Array, season: Array, basis: Array, period: int) -> Array:
    """Backfitting on values that are drawn in to the last fit: Huber's way at first, and then leaving out the far."""
    phases = np.arange(len(values)) % period
    counts = np.bincount(phases)
    low, high = np.sort(adjusted)[[len(values) // 8, -1 - len(values) // 8]]
    tamed = np.clip(adjusted, 3 * low - 2 * high, 3 * high - 2 * low)
    centre: Array = basis @ (tamed @ basis) + season
    scale = np.inf
    for number in range(_MOST_ROUNDS):
        residuals = (values - centre) * is_known
        last, scale = scale, spread(residuals[is_known])
        # With no noise, the fit goes on closing in. Stopped early, its own error would be taken for the noise.
        if (number >= _ROUNDS and scale > 0.8 * last) or is_exact(residuals[is_known]):
            break
        if number < 5:
            residuals = np.clip(residuals, -1.5 * scale, 1.5 * scale)
        else:
            residuals[np.abs(residuals) > 4 * scale] = 0
        curve = basis @ (residuals @ basis)
        centre = centre + curve + (np.bincount(phases, residuals - curve) / counts)[phases]
    return centre
