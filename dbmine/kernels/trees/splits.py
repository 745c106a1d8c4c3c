"""The search for the best split of one node.

Every split is a cut in an order of the occupied bins: a number's own order, with missing values last or first, or
categories by their mean target, which has the best subset as a prefix (Fisher 1958; Breiman et al. 1984).
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, signed, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.trees.criteria import (
    COST,
    GAIN_RATIO,
    GAINED,
    SCORE,
    SPLIT_INFORMATION,
    Limits,
    Node,
    gain_of_classes,
    gain_of_pair,
    weight_of,
)

# The fields of a node. A number's split sends bins up to LOW left, and HIGH is the next occupied one. A category's
# split sends members[LOW:HIGH] left. The right child follows the left. DEBT counts the splits in a row, down to the
# node, that gained less than they cost, and KEY seeds its draw of attributes.
ATTRIBUTE, LOW, HIGH, MISSING_LEFT, LEFT, DEPTH, DEBT, KEY, FIELDS = range(9)

_ORDERS = 8  # with more classes than this, categories are ordered by the commonest ones only


class Scratch(NamedTuple):
    bins: Array  # the occupied bins of one attribute, ascending
    sums: Array  # [occupied bin * width + channel]
    order: Array
    keys: Array  # of categories while they are sorted, and then the gain of each cut
    starts: Array  # of the buckets in which categories are sorted
    left: Array
    attributes: Array  # in the order of the node's draw
    splits: Array  # [try, field]: the best split of each attribute that was tried
    merits: Array
    members: Array  # the categories that go left, at the attribute's offset


@inner
def new_scratch(offsets: Array, width: int) -> Scratch:
    count, most = len(offsets) - 1, most_bins(offsets)
    return Scratch(
        np.empty(most, np.int64),
        np.empty((most + 1) * width, np.int64),
        np.empty(most, np.int64),
        np.empty(most),
        np.empty(2 * most + 1, np.int64),
        np.empty(width, np.int64),
        np.empty(count, np.int64),
        np.empty((count, FIELDS), np.int64),
        np.empty((count, 4)),
        np.empty(offsets[-1], np.int64),
    )


@step
def most_bins(offsets: Array) -> int:
    most = 1
    for attribute in range(len(offsets) - 1):
        most = max(most, offsets[attribute + 1] - offsets[attribute])
    return most


@step
def stirred(key: int) -> int:
    key = (key ^ (key >> 31) ^ 0x5851F42D4C957F2D) * 0x2545F4914F6CDD1D
    return (key ^ (key >> 29)) & (2**62 - 1)


@step
def drawn(attributes: Array, count: int, key: int, limits: Limits) -> int:
    """The next attribute of a node's draw, after `count` others."""
    if count == 0:
        for attribute in range(len(attributes)):
            attributes[attribute] = attribute
    if limits.tries < len(attributes):
        other = count + stirred(stirred(key) + count) % (len(attributes) - count)
        attributes[count], attributes[other] = attributes[other], attributes[count]
    return int(attributes[count])


@step
def _best_cut(size: int, first: int, total: Array, node: Node, limits: Limits, own: Scratch) -> tuple[float, int, int]:
    """The gain, and the bins and the weight on the left, of the best cut in `own.order` after at least `first` bins."""
    if limits.width > 2:
        return _best_cut_of_classes(size, first, total, node, limits, own)
    best, gradient, weight, whole, gains = -math.inf, 0, 0, (total[0], total[1]), own.keys
    for cut in range(1, size):  # with no branch, which the processor could not foresee
        at = 2 * own.order[unsigned(cut - 1)]
        gradient += own.sums[unsigned(at)]
        weight += own.sums[unsigned(at + 1)]
        gain = gain_of_pair(gradient, weight, whole, node, limits)
        gain = gain if (min(weight, whole[1] - weight) >= node.least) & (cut >= first) else -math.inf
        gains[unsigned(cut)], best = gain, max(best, gain)
    weight = 0
    for cut in range(1, size):
        weight += own.sums[unsigned(2 * own.order[unsigned(cut - 1)] + 1)]
        if gains[unsigned(cut)] == best:
            break
    return best, cut, weight


@step
def _best_cut_of_classes(
    size: int, first: int, total: Array, node: Node, limits: Limits, own: Scratch
) -> tuple[float, int, int]:
    width, sums, left = limits.width, own.sums, own.left
    best, best_cut, best_weight, weight, whole = -math.inf, 0, 0, 0, weight_of(total, 0, width)
    for channel in range(width):
        left[channel] = 0
    for cut in range(1, size):
        at = own.order[unsigned(cut - 1)] * width
        for channel in range(width):
            left[channel] += sums[unsigned(at + channel)]
            weight += sums[unsigned(at + channel)]
        if whole - weight < node.least:
            break
        if weight >= node.least and cut >= first:
            gain = gain_of_classes(left, weight, whole, total, node, limits)
            if gain > best:
                best, best_cut, best_weight = gain, cut, weight
    return best, best_cut, best_weight


@step
def _order_categories(size: int, channel: int, total: Array, node: Node, limits: Limits, own: Scratch) -> None:
    """By the share of one channel. Dealing them into even buckets leaves an insertion sort little to move."""
    pull = 10 * limits.penalty  # towards the node's own mean
    pulled, keys, order, starts = pull * total[channel] / node.weight, own.keys, own.order, own.starts
    least, most, buckets = math.inf, -math.inf, 2 * size
    for place in range(size):
        at = place * limits.width
        key = (own.sums[unsigned(at + channel)] + pulled) / (weight_of(own.sums, at, limits.width) + pull)
        keys[unsigned(place)], least, most = key, min(least, key), max(most, key)
    scale = (buckets - 1) / max(most - least, 1e-300)
    for bucket in range(buckets + 1):
        starts[unsigned(bucket)] = 0
    for place in range(size):
        starts[unsigned(signed((keys[unsigned(place)] - least) * scale) + 1)] += 1
    before = 0
    for bucket in range(buckets):
        before += starts[unsigned(bucket)]
        starts[unsigned(bucket)] = before
    for place in range(size):
        bucket = unsigned(signed((keys[unsigned(place)] - least) * scale))
        order[unsigned(starts[bucket])] = place
        starts[bucket] += 1
    for place in range(1, size):
        moved, to = order[unsigned(place)], place
        while to and keys[unsigned(order[unsigned(to - 1)])] > keys[unsigned(moved)]:
            order[unsigned(to)] = order[unsigned(to - 1)]
            to -= 1
        order[unsigned(to)] = moved


@step
def _is_common(total: Array, channel: int) -> bool:
    commoner = 0
    for other in range(len(total)):
        commoner += total[other] > total[channel] or (total[other] == total[channel] and other < channel)
    return bool(total[channel] > 0 and commoner < _ORDERS)


@step
def _note_cut(size: int, cut: int, weight: int, is_category: bool, at: int, node: Node, own: Scratch, to: int) -> None:
    """Where a node has no missing value, such a value goes with the most weight."""
    split, bins, order = own.splits, own.bins, own.order
    is_missing_left = 2 * weight > node.weight
    if bins[0] == 0:
        is_missing_left = order[0] == 0
        for place in range(cut if is_category else 0):
            is_missing_left |= order[unsigned(place)] == 0
    if is_category:
        begin, end = (cut, size) if is_missing_left else (0, cut)
        for place in range(begin, end):
            own.members[unsigned(at + place - begin)] = bins[unsigned(order[unsigned(place)])]
        split[to, LOW], split[to, HIGH], split[to, MISSING_LEFT] = at, at + end - begin, 0
    else:
        split[to, LOW], split[to, HIGH], split[to, MISSING_LEFT] = (
            bins[order[cut - 1]],
            bins[order[cut]],
            is_missing_left,
        )


@step
def try_attribute(
    size: int, is_category: bool, offset: int, total: Array, node: Node, limits: Limits, own: Scratch, to: int
) -> bool:
    """Whether the `size` occupied bins in `own` have a split. If so, it is put in row `to` of its splits and merits."""
    best, best_weight, has_missing = node.floor, 0, own.bins[0] == 0
    for turn in range((1 if limits.width == 2 or size == 2 else limits.width) if is_category else 1 + has_missing):
        if not is_category:
            shift = has_missing and turn == 0
            for place in range(size):
                own.order[place] = place + shift
            own.order[size - 1] = 0 if shift else size - 1
        elif turn == 0 or _is_common(total, turn):
            _order_categories(size, turn, total, node, limits, own)
        else:
            continue
        gain, cut, weight = _best_cut(size, 1 if is_category else 1 + turn, total, node, limits, own)
        if gain > best:
            best, best_weight = gain, weight
            _note_cut(size, cut, weight, is_category, offset, node, own, to)
    if best_weight == 0:
        return False
    charge = (size - 2) * math.log(2) if is_category else math.log(size - 1) if limits.patience else 0.0
    if limits.criterion == GAIN_RATIO:
        share = best_weight / node.weight
        own.merits[to, SPLIT_INFORMATION] = -share * math.log(share) - (1 - share) * math.log1p(-share)
    own.merits[to, GAINED], own.merits[to, SCORE] = max(best, 0.0), best - charge * node.noise
    own.merits[to, COST] = charge
    return True
