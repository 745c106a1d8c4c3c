"""The best split of one node.

A row adds a pair of whole numbers to its bin, so sums are exact, in any order and on any number of threads. With a
width of 2 the pair is (gradient, weight): for a plain tree, the gradient is the weight times the target or the class.
A greater width has a sum for each class.

Every split is a cut in an order of the occupied bins: a number's own order, with missing values last or first, or
categories by their mean target, which has the best subset as a prefix (Fisher 1958; Breiman et al. 1984).
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, step, unsigned
from dbmine.kernels.job import Array

GINI, GAIN, GAIN_RATIO, VARIANCE, NEWTON = range(5)

# The fields of a node. A number's split sends bins up to LOW left, and HIGH is the next occupied one. A category's
# split sends members[LOW:HIGH] left. The right child follows the left. DEBT counts the splits in a row, down to the
# node, that gained less than they cost, and KEY seeds its draw of attributes.
ATTRIBUTE, LOW, HIGH, MISSING_LEFT, LEFT, DEPTH, DEBT, KEY, FIELDS = range(9)
# A split's merits. COST is in nats: how much there was to choose from. SCORE is the gain less that.
GAINED, COST, SCORE, SPLIT_INFORMATION = range(4)

_ORDERS = 8  # with more classes than this, categories are ordered by the commonest ones only
_X_LOG_X = np.arange(4096) * np.log(np.maximum(np.arange(4096), 1))


class Limits(NamedTuple):
    criterion: int
    width: int
    unit: float  # the weight of one case
    max_depth: int
    min_leaf: float  # cases; under NEWTON, whose weights are curvatures, rows
    min_gain: float  # for each unit of a node's weight
    penalty: float  # added to a leaf's weight, which draws its value to 0
    tries: int  # attributes that a node chooses from
    patience: int  # a node with this DEBT is a leaf; 0 if splits cost nothing


class Node(NamedTuple):
    """What the search needs to know of the node that it is to split."""

    weight: float
    least: float  # the least weight of a child
    impurity: float  # of all its weight
    noise: float  # the gain that is worth one nat
    floor: float  # a split must gain more


class Scratch(NamedTuple):
    bins: Array  # the occupied bins of one attribute, ascending
    sums: Array  # [occupied bin * width + channel]
    order: Array
    keys: Array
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
def _x_log_x(count: int) -> float:
    return float(_X_LOG_X[unsigned(count)]) if unsigned(count) < unsigned(4096) else count * math.log(count)


@step
def weight_of(sums: Array, at: int, width: int) -> int:
    weight = sums[at + 1]
    if width > 2:
        weight = 0
        for channel in range(width):
            weight += sums[at + channel]
    return int(weight)


@step
def judged(sums: Array, squares: float, rows: int, limits: Limits) -> Node:
    """`squares` is the sum of gradient² / weight. A node that must stay a leaf has an infinite floor."""
    whole = weight_of(sums, 0, limits.width)
    weight, least, noise = float(whole), limits.min_leaf * limits.unit, limits.unit
    if limits.criterion == NEWTON:
        least, impurity, noise, floor = limits.min_leaf * weight / rows, 0.0, 2 * limits.unit, 0.0
    elif limits.criterion == VARIANCE:
        impurity = max(squares - float(sums[0]) ** 2 / weight, 0.0)
        noise = 2 * limits.unit * impurity / weight
        # A split that gains nothing can open the way to one that does, as in XOR. One that gains rounding cannot.
        floor = -1.0 if impurity > 1e-11 * weight else weight * ((4 / limits.unit) ** 2 + 1e-30)
    else:
        present, impurity = 0, weight if limits.criterion == GINI else _x_log_x(whole)
        for channel in range(limits.width):
            count = whole - sums[0] if limits.width == 2 and channel == 1 else sums[channel]
            present += count > 0
            impurity -= float(count) ** 2 / weight if limits.criterion == GINI else _x_log_x(count)
        if limits.criterion == GINI:
            noise *= 2 * impurity / weight / max(present - 1, 1)
        floor = -limits.unit if present > 1 else math.inf
    if limits.min_gain > 0:
        floor = max(floor, limits.min_gain * impurity * (1 - 1e-12))
    return Node(weight, least * (1 - 1e-12), impurity, noise, floor if weight >= 2 * least and rows > 1 else math.inf)


@step
def _gain_of_pair(gradient: int, weight: int, total: Array, node: Node, limits: Limits) -> float:
    other_gradient, other_weight = total[0] - gradient, total[1] - weight
    if limits.criterion in (GAIN, GAIN_RATIO):
        left = _x_log_x(weight) - _x_log_x(gradient) - _x_log_x(weight - gradient)
        right = _x_log_x(other_weight) - _x_log_x(other_gradient) - _x_log_x(other_weight - other_gradient)
        return node.impurity - (left + right)
    left, right = weight + limits.penalty, other_weight + limits.penalty
    difference = gradient * right - other_gradient * left
    return float((1 + (limits.criterion == GINI)) * difference * difference / (left * right * (left + right)))


@step
def _gain_of_classes(left: Array, weight: int, whole: int, total: Array, node: Node, limits: Limits) -> float:
    here, there = 0.0, 0.0
    if limits.criterion == GINI:
        for channel in range(limits.width):
            here += float(left[channel]) ** 2
            there += float(total[channel] - left[channel]) ** 2
        return node.impurity - node.weight + (here / weight + there / (whole - weight))
    for channel in range(limits.width):
        here += _x_log_x(left[channel])
        there += _x_log_x(total[channel] - left[channel])
    return node.impurity - ((_x_log_x(weight) - here) + (_x_log_x(whole - weight) - there))


@step
def _best_cut(size: int, first: int, total: Array, node: Node, limits: Limits, own: Scratch) -> tuple[float, int, int]:
    """The gain, and the bins and the weight on the left, of the best cut in `own.order` after at least `first` bins."""
    width, sums, left = limits.width, own.sums, own.left
    best, best_cut, best_weight = -math.inf, 0, 0
    gradient, weight, whole = 0, 0, weight_of(total, 0, width)
    for channel in range(width):
        left[channel] = 0
    for cut in range(1, size):
        at = own.order[unsigned(cut - 1)] * width
        if width == 2:
            gradient += sums[unsigned(at)]
            weight += sums[unsigned(at + 1)]
        else:
            for channel in range(width):
                left[channel] += sums[unsigned(at + channel)]
                weight += sums[unsigned(at + channel)]
        if whole - weight < node.least:
            break
        if weight >= node.least and cut >= first:
            if width == 2:
                gain = _gain_of_pair(gradient, weight, total, node, limits)
            else:
                gain = _gain_of_classes(left, weight, whole, total, node, limits)
            if gain > best:
                best, best_cut, best_weight = gain, cut, weight
    return best, best_cut, best_weight


@step
def _order_categories(size: int, channel: int, total: Array, node: Node, limits: Limits, own: Scratch) -> None:
    """By the share of one channel. A Shell sort, which takes no memory."""
    pull = 10 * limits.penalty  # towards the node's own mean
    for place in range(size):
        at = place * limits.width
        own.keys[place] = (own.sums[at + channel] + pull * total[channel] / node.weight) / (
            weight_of(own.sums, at, limits.width) + pull
        )
        own.order[place] = place
    gap = 1
    while gap < size // 3:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, size):
            moved, to = own.order[place], place
            while to >= gap and own.keys[own.order[to - gap]] > own.keys[moved]:
                own.order[to] = own.order[to - gap]
                to -= gap
            own.order[to] = moved
        gap //= 3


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
        is_missing_left = False
        for place in range(cut):
            is_missing_left |= order[place] == 0
    if is_category:
        begin, end = (cut, size) if is_missing_left else (0, cut)
        for place in range(begin, end):
            own.members[at + place - begin] = bins[order[place]]
        split[to, LOW], split[to, HIGH], split[to, MISSING_LEFT] = at, at + end - begin, 0
    else:
        split[to, LOW], split[to, HIGH], split[to, MISSING_LEFT] = (
            bins[order[cut - 1]],
            bins[order[cut]],
            is_missing_left,
        )


@inner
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


@step
def chosen(count: int, merits: Array, limits: Limits) -> int:
    """The best of the tries. As in C4.5, the ratio decides only among those with at least the mean of the gains."""
    best, total, gainers = 0, 0.0, 0
    for each in range(count):
        best = each if merits[each, SCORE] > merits[best, SCORE] else best
        if merits[each, SCORE] > 0:
            total, gainers = total + merits[each, SCORE], gainers + 1
    if limits.criterion == GAIN_RATIO and gainers:
        for each in range(count):
            ratio = merits[each, SCORE] / merits[each, SPLIT_INFORMATION]
            if merits[each, SCORE] * gainers >= total and ratio > merits[best, SCORE] / merits[best, SPLIT_INFORMATION]:
                best = each
    return best
