"""The count of any subset of an itemset, which a mask of its positions names.

If the search found every subset of what it found, they are in a hash table. Otherwise they are counted in bitmaps.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import Baskets
from dbmine.kernels.associations.bitmaps import Bitmaps, item_bitmaps, weight_of_both
from dbmine.kernels.associations.itemsets import Itemsets
from dbmine.kernels.instructions import lowest_bit, store_both
from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job

_NO_BITMAPS = Bitmaps(np.empty(0, np.int64), 0, 0, 0)


class Subsets(NamedTuple):
    table: Array  # [slot]: an itemset's key and its count; a count of 0 is a free slot
    seed: int
    bitmaps: Bitmaps  # used if they have words
    places: Array  # each item's bitmap


def index_subsets(itemsets: Itemsets, are_all_found: bool, baskets: Baskets, job: Job) -> Subsets:
    if not are_all_found:
        bitmaps, places = item_bitmaps(baskets, np.flatnonzero(np.bincount(itemsets.items)), job)
        return Subsets(np.empty((0, 2), np.int64), 0, bitmaps, places)
    seed = 0
    while True:
        table = np.zeros((1 << (3 * len(itemsets.counts) // 2 + 1).bit_length(), 2), np.int64)
        if _fill(itemsets, seed, table):
            return Subsets(table, seed, _NO_BITMAPS, np.empty(0, np.int32))
        seed += 1


@step
def item_key(subsets: Subsets, item: int) -> int:
    """What `subset_count` needs of an item."""
    return subsets.places[item] * subsets.bitmaps.words if subsets.bitmaps.words else _hashed(item, subsets.seed)


@step
def subset_count(subsets: Subsets, keys: Array, mask: int, spare: Array) -> int:
    """`keys` has each position's `item_key`, and `spare` has room for a bitmap."""
    bitmaps = subsets.bitmaps
    key = keys[unsigned(lowest_bit(mask))]
    mask &= mask - 1
    if bitmaps.words:
        store_both(spare, 0, bitmaps.bits, key, bitmaps.bits, key, bitmaps.words)
    while mask:
        other = keys[unsigned(lowest_bit(mask))]
        mask &= mask - 1
        key ^= other
        store_both(spare, 0, spare, 0, bitmaps.bits, other, bitmaps.words)
    if bitmaps.words:
        return weight_of_both(bitmaps, spare, 0, spare, 0, spare, 0)
    return signed(subsets.table[_slot(subsets.table, key), 1])


@step
def _hashed(item: int, seed: int) -> int:
    """SplitMix64. An itemset's key is its items' hashes XORed."""
    key = unsigned(item + 1 + (seed << 32)) * unsigned(0x9E3779B97F4A7C15)
    key = (key ^ (key >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return signed(key ^ (key >> unsigned(31)))


@step
def _slot(table: Array, key: int) -> int:
    slot = key & (len(table) - 1)
    while table[unsigned(slot), 0] != key and table[unsigned(slot), 1]:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _fill(itemsets: Itemsets, seed: int, table: Array) -> bool:
    """Fails if two itemsets share a key. Otherwise a key is as good as its set, since only these are looked up."""
    for row in range(len(itemsets.counts)):
        key = 0
        for at in range(itemsets.offsets[row], itemsets.offsets[row + 1]):
            key ^= _hashed(itemsets.items[at], seed)
        slot = _slot(table, key)
        if table[slot, 1]:
            return False
        table[slot, 0], table[slot, 1] = key, itemsets.counts[row]
    return True
