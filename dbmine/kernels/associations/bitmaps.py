"""Baskets as bitmaps: one for each item, with a bit for each basket.

Weights are bit planes: plane p has a basket's bit set where bit p of its weight is, so that a weighted count is a sum
of plain ones.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import Baskets
from dbmine.kernels.instructions import BLOCK, count_both, store_both
from dbmine.kernels.jit import inner, kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job


class Bitmaps(NamedTuple):
    bits: Array  # bitmap i is bits[i * words:(i + 1) * words]
    words: int
    first_plane: int  # the index of the first bitmap that is a plane; the one before it takes bits that nobody wants
    planes: int


@inner
def aligned_words(size: int) -> Array:
    """An array that begins at a cache line, as then its blocks do."""
    words = np.empty(size + BLOCK, np.int64)
    skip = signed(-(words.ctypes.data >> 3)) & (BLOCK - 1)
    return words[skip : skip + size]


@inner
def words_for(baskets: int) -> int:
    return (baskets + 64 * BLOCK - 1) // (64 * BLOCK) * BLOCK


@step
def set_bit(bitmaps: Bitmaps, bitmap: int, basket: int) -> None:
    bitmaps.bits[unsigned(bitmap * bitmaps.words + (basket >> 6))] |= 1 << (basket & 63)


@step
def set_weight(bitmaps: Bitmaps, basket: int, weight: int) -> None:
    for plane in range(bitmaps.planes):
        if (weight >> plane) & 1:
            set_bit(bitmaps, bitmaps.first_plane + plane, basket)


@step
def weight_of_both(bitmaps: Bitmaps, a: Array, i: int, b: Array, j: int, spare: Array, k: int) -> int:
    """The weight of the baskets in both the bitmaps at a[i] and b[j]. The bitmap at spare[k] may be overwritten."""
    words = bitmaps.words
    if not bitmaps.planes:
        return count_both(a, i, b, j, words)
    store_both(spare, k, a, i, b, j, words)
    weight = 0
    for plane in range(bitmaps.planes):
        weight += count_both(spare, k, bitmaps.bits, (bitmaps.first_plane + plane) * words, words) << plane
    return weight


def planes_for(weights: Array) -> int:
    return int(weights.max()).bit_length() if len(weights) else 0


def item_bitmaps(baskets: Baskets, items: Array, job: Job) -> tuple[Bitmaps, Array]:
    """A bitmap for each of these items, in their order; and the bitmap of every item, with one more for item -1."""
    words, planes = words_for(len(baskets.starts) - 1), planes_for(baskets.weights)
    size = (len(items) + 1 + planes) * words
    job.need(8 * size, "Raise support")
    bits = np.zeros(size + BLOCK, np.int64)
    bitmaps = Bitmaps(bits[-(bits.ctypes.data >> 3) % BLOCK :], words, len(items) + 1, planes)
    places = np.full(len(baskets.codes) + 1, len(items), np.int32)
    places[items] = np.arange(len(items))
    job.map(lambda part: _fill(baskets, part, places, bitmaps), range(len(baskets.parts) - 1))
    return bitmaps, places


@kernel
def _fill(baskets: Baskets, part: int, places: Array, bitmaps: Bitmaps) -> None:
    starts, items = baskets.starts, baskets.items
    for basket in range(baskets.parts[part], baskets.parts[part + 1]):
        for at in range(unsigned(starts[basket]), unsigned(starts[basket + 1])):
            set_bit(bitmaps, places[items[at]], basket)
        if bitmaps.planes:
            set_weight(bitmaps, basket, baskets.weights[basket])
