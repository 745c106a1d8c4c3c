"""The matrix profile of a series: each window's nearest other that it does not overlap; and its motifs and discords.

Covariances are carried along the diagonals of the matrix of all pairs (Zimmerman et al. 2019), a band of them at a
time. A correlation and the window that it is with are packed in one integer, so that the best is a plain maximum.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job
from dbmine.kernels.shapes.lanes import moments

_PLACE_BITS = 20
MOST_WINDOWS = 2**_PLACE_BITS
_SCALE = 2.0**39  # of a correlation
_BARRED = -4.0  # added to a correlation, it puts it below any other
_DIAGONALS = 512  # in a band
_CALMER = 100  # after a window that varies so many times as much, a carried covariance has lost too many digits


class Windows(NamedTuple):
    values: Array
    length: int
    shifts: Array  # [window]: its mean less its first value
    factors: Array  # one over the root of its squares about the mean; 0 if it is flat
    lifts: Array  # added to its correlations: 0, or _BARRED if it is flat or not usable
    is_usable: Array


class Match(NamedTuple):
    window: int
    other: int
    distance: float


def windows_in(values: Array, length: int, is_usable: Array) -> Windows:
    values = np.require(values, float, ["C", "W"])
    shifts, factors = moments(values, np.arange(len(is_usable)), np.full(len(is_usable), length))
    lifts = np.where(is_usable & (factors > 0), 0.0, _BARRED)
    return Windows(values, length, shifts, factors / length**0.5, lifts, is_usable)


def matrix_profile(windows: Windows, job: Job, threads: int) -> tuple[Array, Array]:
    """Each window's nearest, or -1, and the distance to it.

    A flat window is at √length from any shape, which is nearer than most shapes are to each other, and so would hide
    the discords. It is therefore a shape's nearest only for want of another.
    """
    count = len(windows.shifts)
    threads = min(threads, count**2 // 2**20 + 1)

    def sweep(part: int) -> Array:
        return _sweep(windows, windows.length + part * _DIAGONALS, threads * _DIAGONALS, job.stop)

    keys = np.maximum.reduce(job.map(sweep, range(threads))) if threads > 1 else sweep(0)
    nearest = np.where(keys >> _PLACE_BITS > -2 * _SCALE, MOST_WINDOWS - 1 - (keys & (MOST_WINDOWS - 1)), -1)
    for is_among in (windows.is_usable & (windows.factors == 0), windows.is_usable):
        if len(among := np.flatnonzero(is_among)):
            own, first, last = among[nearest[among] < 0], among[0], among[-1]
            nearest[own] = np.where(
                own - first >= windows.length, first, np.where(last - own >= windows.length, last, -1)
            )
    return nearest, _distances(windows, np.arange(count), nearest)


def motifs(windows: Windows, nearest: Array, distances: Array, job: Job) -> Iterator[Match]:
    """The nearest pair of windows, then the nearest that overlaps neither, and so on. A flat one has no shape."""
    length, is_free = windows.length, (windows.lifts == 0) & (nearest >= 0)
    nearest, distances = nearest.copy(), np.where(is_free, distances.round(9), np.inf)
    while distances[window := int(distances.argmin())] < np.inf and not job.stop[0]:
        if is_free[other := int(nearest[window])]:
            distance = _distances(windows, np.array([window]), np.array([other]))[0]
            yield Match(min(window, other), max(window, other), distance)
            for taken in (_overlapping(window, length), _overlapping(other, length)):
                is_free[taken], distances[taken] = False, np.inf
            continue
        others = np.where(is_free, np.arange(len(is_free)), -1)  # its distance was only a lower bound
        others[_overlapping(window, length)] = -1
        own = _distances(windows, np.full(len(others), window), others).round(9)
        nearest[window], distances[window] = own.argmin(), own.min()


def discords(length: int, nearest: Array, distances: Array) -> Iterator[Match]:
    """The window that is furthest from its nearest, then the furthest that does not overlap it, and so on."""
    left = np.where(nearest >= 0, distances.round(6), 0)
    while left[window := int(left.argmax())] > 0:
        yield Match(window, nearest[window], distances[window])
        left[_overlapping(window, length)] = 0


def _overlapping(window: int, length: int) -> slice:
    return slice(max(window - length + 1, 0), window + length)


@kernel
def _sweep(windows: Windows, first: int, stride: int, stop: Array) -> Array:
    """Each window's best key in the bands that begin at the diagonals first, first + stride, …"""
    values, length, shifts, factors, lifts, _ = windows
    count = len(shifts)
    halves, sums, keys = np.zeros(count), np.zeros(count), np.full(count, -(2**63) + 1)
    for at in range(1, count):  # what takes a covariance from the window before to this one
        halves[at] = (values[at + length - 1] - values[at - 1]) / 2
        sums[at] = values[at + length - 1] - values[at] - shifts[at] - shifts[at - 1]
    fresh, covariances = np.empty(count + 1, np.int64), np.zeros(_DIAGONALS)
    _find_fresh(factors, fresh)
    for band in range(first, count, stride):
        for row in range((count - band) * (not stop[0])):
            begin, size = row + band, min(_DIAGONALS, count - band - row)
            half, total, factor, lift = halves[row], sums[row], factors[row], lifts[row]
            base = unsigned(begin)
            for at in range(unsigned(size)):
                covariances[at] += half * sums[base + at] + total * halves[base + at]
            column = begin if fresh[row] == row else fresh[begin]
            while column < begin + size:
                covariances[column - begin] = _covariance(windows, row, column)
                column = column + 1 if fresh[row] == row else fresh[column + 1]
            best, own, other = keys[row], MOST_WINDOWS - 1 - row, MOST_WINDOWS - 1 - begin
            for at in range(unsigned(size)):
                correlation = covariances[at] * factor * factors[base + at] + (lift + lifts[base + at])
                key = signed(correlation * _SCALE + 0.5) << _PLACE_BITS
                keys[base + at] = max(keys[base + at], key + own)
                best = max(best, key + other - signed(at))
            keys[row] = best
    return keys


@step
def _find_fresh(factors: Array, fresh: Array) -> None:
    """For each window, the next at which covariances are summed anew."""
    count, least = len(factors), np.inf
    for at in range(count):
        is_fresh = not at or factors[at] > _CALMER * least
        fresh[at], least = at if is_fresh else count, np.inf if is_fresh else least
        least = min(least, factors[at]) if factors[at] else least
    fresh[count] = count
    for at in range(count - 1, -1, -1):
        fresh[at] = min(fresh[at], fresh[at + 1])


@step
def _centred(windows: Windows, window: int, at: int) -> float:
    values, begin = windows.values, unsigned(window)
    return float(values[begin + unsigned(at)] - values[begin] - windows.shifts[begin])


@step
def _covariance(windows: Windows, one: int, other: int) -> float:
    total = 0.0
    for at in range(windows.length):
        total += _centred(windows, one, at) * _centred(windows, other, at)
    return total


@kernel
def _distances(windows: Windows, ones: Array, others: Array) -> Array:
    """Summed directly, as a correlation has few digits left for a distance near 0. It is infinite to window -1."""
    distances = np.full(len(ones), np.inf)
    for pair in range(len(ones)):
        one, other, total = ones[pair], others[pair], 0.0
        if other >= 0:
            factor, its = windows.factors[one], windows.factors[other]
            for at in range(windows.length):
                gap = _centred(windows, one, at) * factor - _centred(windows, other, at) * its
                total += gap * gap
            distances[pair] = np.sqrt(total * windows.length)
    return distances
