"""Series, or their windows, laid side by side in blocks, so that one instruction measures many of them."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, Lists
from dbmine.kernels.shapes import FLAT

LANES = 32  # slots in a block


class Shapes(NamedTuple):
    """Element j of a slot is (values[bases[slot // LANES] + j * stride + slot % LANES] - centre) * factor."""

    values: Array
    bases: Array  # [block]
    stride: int
    lengths: Array  # [slot], like the next three; 0 for one that only fills its block
    centres: Array
    factors: Array
    owners: Array  # rising: the place of the slot's series in `numbers`
    numbers: Array  # what the caller calls each series


def side_by_side(series: Lists, numbers: Array, is_scaled: bool) -> Shapes:
    """A slot for each of these series, the shortest first."""
    sizes = np.diff(series.offsets).astype(np.int64)
    numbers = numbers[np.argsort(sizes[numbers], kind="stable")].astype(np.int64)
    starts, lengths = np.zeros((2, -(-len(numbers) // LANES) * LANES), np.int64)
    starts[: len(numbers)], lengths[: len(numbers)] = series.offsets[numbers], sizes[numbers]
    bases = np.append(0, (lengths.reshape(-1, LANES).max(axis=1) * LANES).cumsum())
    values, laid = np.require(series.values, float, ["C", "W"]), np.zeros(bases[-1])
    _interleave(values, starts, lengths, bases, laid)
    owners = np.minimum(np.arange(len(starts)), len(numbers) - 1)
    return Shapes(laid, bases[:-1], LANES, lengths, *_scales(values, starts, lengths, is_scaled), owners, numbers)


def windows_of(series: Lists, numbers: Array, length: int, is_scaled: bool) -> Shapes:
    """A slot for each stretch of these series. Neighbouring ones lie side by side as they are, so none is copied."""
    counts = np.diff(series.offsets)[numbers].astype(np.int64) - length + 1
    numbers, counts = numbers[counts > 0].astype(np.int64), counts[counts > 0]
    slots = -(-counts // LANES) * LANES
    owners = np.arange(len(numbers)).repeat(slots)
    places = np.arange(len(owners)) - (slots.cumsum() - slots)[owners]
    starts, lengths = series.offsets[numbers][owners] + places, np.where(places < counts[owners], length, 0)
    values = np.append(series.values, np.zeros(LANES))
    scales = _scales(values, starts, lengths, is_scaled)
    return Shapes(values, starts[::LANES].copy(), 1, lengths, *scales, owners, numbers)


def _scales(values: Array, starts: Array, lengths: Array, is_scaled: bool) -> tuple[Array, Array]:
    if not is_scaled:
        return np.zeros(len(starts)), np.ones(len(starts))
    shifts, factors = moments(values, starts, lengths)
    return values[starts] + shifts, factors


@kernel
def moments(values: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """For each stretch, its mean less its first value, and one over its deviation, or 0 if it is flat.

    Sums are of differences from that value, so a large offset costs no digits.
    """
    shifts, factors = np.zeros(len(starts)), np.zeros(len(starts))
    for each in range(len(starts)):
        begin, size, total, squares = unsigned(starts[each]), unsigned(lengths[each]), 0.0, 0.0
        if not size:
            continue
        first = values[begin]
        for at in range(size):
            gap = values[begin + at] - first
            total += gap
            squares += gap * gap
        shifts[each] = total / size
        deviation = np.sqrt(max(squares / size - shifts[each] * shifts[each], 0.0))
        factors[each] = 1 / deviation if deviation > FLAT * abs(first) else 0.0
    return shifts, factors


@kernel
def _interleave(values: Array, starts: Array, lengths: Array, bases: Array, laid: Array) -> None:
    for slot in range(len(starts)):
        base, start = bases[slot // LANES] + slot % LANES, starts[slot]
        for at in range(lengths[slot]):
            laid[unsigned(base + at * LANES)] = values[unsigned(start + at)]


@step
def copy_slot(shapes: Shapes, slot: int, into: Array, begin: int, stride: int) -> None:
    base, centre, factor = shapes.bases[slot // LANES] + slot % LANES, shapes.centres[slot], shapes.factors[slot]
    for at in range(shapes.lengths[slot]):
        into[unsigned(begin + at * stride)] = (shapes.values[unsigned(base + at * shapes.stride)] - centre) * factor


@step
def beyond(shapes: Shapes, first: int, last: int, lows: Array, highs: Array, sums: Array) -> None:
    """For each slot of these blocks, the squares of how far it lies outside an envelope (Keogh 2002).

    With a series for both sides of the envelope, that is the square of their Euclidean distance.
    """
    values, centres, factors, lengths = shapes.values, shapes.centres, shapes.factors, shapes.lengths
    for block in range(first, last):
        slot, out, longest = unsigned(block * LANES), unsigned((block - first) * LANES), 0
        for lane in range(unsigned(LANES)):
            sums[out + lane], longest = 0.0, max(longest, lengths[slot + lane])
        for at in range(longest):
            base, low, high = unsigned(shapes.bases[block] + at * shapes.stride), lows[at], highs[at]
            for lane in range(unsigned(LANES)):
                value = (values[base + lane] - centres[slot + lane]) * factors[slot + lane]
                gap = value - high if value > high else 0.0
                gap = low - value if value < low else gap
                sums[out + lane] += gap * gap if at < lengths[slot + lane] else 0.0
