"""Shifts of level: sudden changes that last.

At each of several widths, the mean after a period is compared with the mean before it. The difference is judged by how
such differences vary along the series, so a slope or a wandering level is no shift.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from dbmine.kernels.job import Array

_WIDTHS = (3, 8, 24, 72)
_CUTOFF = 5.5
_SHORTEST_LEVEL = 5
_MOST_SHIFTS = 50
_ROUNDING = 1e-9  # of values that are at most 1


def spread(residuals: Array) -> float:
    """A standard deviation that a tenth of the values cannot inflate. Where nine in ten are 0, the plain one."""
    robust = _robust_spread(residuals)
    plain = float(np.sqrt(residuals @ residuals / len(residuals)))
    return robust if robust > _ROUNDING else max(plain, _ROUNDING)


def is_exact(residuals: Array) -> bool:
    """Whether nine in ten are 0."""
    return _robust_spread(residuals) <= _ROUNDING


def _robust_spread(residuals: Array) -> float:
    rank = int(0.9 * (len(residuals) - 1))
    return float(np.partition(np.abs(residuals), rank)[rank]) / 1.645


def find_shifts(values: Array, is_known: Array, period: int) -> list[int]:
    """The first period of each new level. The values are at most about 1, and have no season."""
    places = np.flatnonzero(is_known)
    values = values[places]
    if len(values) < 3 * _SHORTEST_LEVEL:
        return []
    changes = np.diff(values)
    noise = spread(changes - _median(changes)) / np.sqrt(2)
    smooth = median_filter(values, 5, mode="mirror")
    values = np.where(np.abs(values - smooth) > 3 * noise, smooth, values)
    lasting = max(_SHORTEST_LEVEL, len(values) // 20, min(period, len(values) // 4))
    shifts: list[int] = []
    for _, at, jump, slope in sorted(_candidates(values, noise), reverse=True):
        if len(shifts) < _MOST_SHIFTS and all(abs(at - other) >= lasting for other in shifts):
            shifts += [at] * _lasts(values, at, jump, slope, lasting)
    return sorted(places[shifts].tolist())


def _median(values: Array) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _candidates(values: Array, noise: float) -> list[tuple[float, int, float, float]]:
    """Each one's score, period and size, and the slope around it."""
    sums, found = np.append(0, np.cumsum(values)), []
    for width in _WIDTHS:
        if width > _WIDTHS[0] and 10 * width > len(values):
            break
        steps = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / width
        drift = median_filter(steps, min(8 * width + 1, len(steps) - 1 | 1), mode="mirror")
        jumps = np.abs(steps - drift)
        usual = _median(np.abs(steps - _median(steps))) / 0.6745
        scores = jumps / np.maximum(max(usual, noise * np.sqrt(2 / width)), np.abs(drift) / 4)
        if scores.max() > _CUTOFF:
            for at in np.flatnonzero((scores > _CUTOFF) & (scores == maximum_filter1d(scores, 2 * width + 1))):
                slope = drift[at] / width
                split = at + _split(values[at : at + 2 * width] - slope * np.arange(2 * width))
                found.append((scores[at], int(split), steps[at] - drift[at], slope))
    return found


def _split(values: Array) -> int:
    """Where two means fit best."""
    before = np.arange(1, len(values))
    return int(np.argmax(np.cumsum(values - values.mean())[:-1] ** 2 / (before * (len(values) - before)))) + 1


def _lasts(values: Array, at: int, jump: float, slope: float, lasting: int) -> bool:
    """Whether the two sides stay apart: nearly all of each is on its own side of the middle."""
    if not _SHORTEST_LEVEL <= at <= len(values) - _SHORTEST_LEVEL:
        return False
    first, last = max(at - lasting, 0), min(at + lasting, len(values))
    around = (values[first:last] - slope * np.arange(last - first)) / jump
    before, after = around[: at - first], around[at - first :]
    low, high = _median(before), _median(after)
    middle = (low + high) / 2
    return bool(0.6 < high - low < 1.7 and min((before < middle).mean(), (after > middle).mean()) >= 0.7)
