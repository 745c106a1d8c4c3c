"""The counts of given itemsets. Those with the same rarest item are counted in bitmaps of just that item's baskets."""

import numpy as np

from dbmine.kernels.associations.baskets import Baskets
from dbmine.kernels.associations.bitmaps import Bitmaps, planes_for, set_bit, set_weight, weight_of_both, words_for
from dbmine.kernels.instructions import prefetch, store_both
from dbmine.kernels.jit import kernel, unsigned
from dbmine.kernels.job import Array, Job, Lists

_BLOCK = 2**13  # baskets in a bitmap, so that all of an item's bitmaps stay in the cache
_GRAIN = 100_000  # occurrences that are worth a part
_AHEAD = 8  # baskets


def count_itemsets(itemsets: Lists, baskets: Baskets, job: Job) -> Array:
    counts = np.zeros(len(itemsets.offsets) - 1, np.int64)
    if not len(counts):
        return counts
    sizes = baskets.occurrences.sum(axis=0)
    by_size = np.argsort(sizes)
    rarest = by_size[np.minimum.reduceat(np.argsort(by_size)[itemsets.values], itemsets.offsets[:-1])]
    order, shares = np.argsort(rarest), np.bincount(rarest, minlength=len(sizes))
    members = Lists(np.append(0, shares.cumsum()), order)
    ends = np.append(0, (sizes * (shares > 0)).cumsum())
    holders = Lists(ends, _holders(baskets, ends[:-1].copy(), ends))
    roots, planes = np.flatnonzero(shares), planes_for(baskets.weights)
    parts = job.parts_for(ends[-1], _GRAIN, per_thread=8)
    job.map(
        lambda part: _count(baskets, planes, roots[part::parts].copy(), holders, members, itemsets, counts, job.stop),
        range(parts),
    )
    return counts


@kernel
def _holders(baskets: Baskets, cursors: Array, ends: Array) -> Array:
    """The baskets of each item that has room for them."""
    holders = np.empty(ends[-1], np.int32)
    for basket in range(len(baskets.starts) - 1):
        for at in range(unsigned(baskets.starts[basket]), unsigned(baskets.starts[basket + 1])):
            item = baskets.items[at]
            if item >= 0 and cursors[item] < ends[item + 1]:
                holders[cursors[item]] = basket
                cursors[item] += 1
    return holders


@kernel
def _count(
    baskets: Baskets,
    planes: int,
    roots: Array,
    holders: Lists,
    members: Lists,
    itemsets: Lists,
    counts: Array,
    stop: Array,
) -> None:
    """By item, `holders` has the baskets that hold it, and `members` the itemsets in which it is the rarest."""
    places = np.zeros(len(baskets.codes) + 1, np.int32)  # each item's bitmap; 0 takes the bits that nobody wants
    spare = np.empty(words_for(_BLOCK), np.int64)
    for root in roots:
        own, width = members.values[members.offsets[root] : members.offsets[root + 1]], 1
        for itemset in own:
            for item in itemsets.values[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]:
                if not places[item]:
                    places[item], width = width, width + 1
        for begin in range(holders.offsets[root], holders.offsets[root + 1], _BLOCK):
            if stop[0]:
                return
            block = holders.values[begin : min(begin + _BLOCK, holders.offsets[root + 1])]
            words = words_for(len(block))
            bitmaps = Bitmaps(np.zeros((width + planes) * words, np.int64), words, width, planes)
            for bit, basket in enumerate(block):
                prefetch(baskets.starts, block[min(bit + 2 * _AHEAD, len(block) - 1)])
                prefetch(baskets.items, baskets.starts[block[min(bit + _AHEAD, len(block) - 1)]])
                for at in range(unsigned(baskets.starts[basket]), unsigned(baskets.starts[basket + 1])):
                    set_bit(bitmaps, places[baskets.items[at]], bit)
                if planes:
                    set_weight(bitmaps, bit, baskets.weights[basket])
            for itemset in own:
                bits, first = bitmaps.bits, places[root] * words
                store_both(spare, 0, bits, first, bits, first, words)
                for item in itemsets.values[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]:
                    store_both(spare, 0, spare, 0, bits, places[item] * words, words)
                counts[itemset] += weight_of_both(bitmaps, spare, 0, spare, 0, spare, 0)
        for itemset in own:
            for item in itemsets.values[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]:
                places[item] = 0
