"""What a split is worth.

A row adds a pair of whole numbers to its bin, so sums are exact, in any order and on any number of threads. With a
width of 2 the pair is (gradient, weight): for a plain tree, the gradient is the weight times the target or the class.
A greater width has a sum for each class.
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import step, unsigned
from dbmine.kernels.job import Array

GINI, GAIN, GAIN_RATIO, VARIANCE, NEWTON = range(5)
# A split's merits. COST is in nats: how much there was to choose from. SCORE is the gain less that.
GAINED, COST, SCORE, SPLIT_INFORMATION = range(4)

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


@step
def _x_log_x(count: int) -> float:
    return float(_X_LOG_X[unsigned(count)]) if unsigned(count) < unsigned(4096) else count * math.log(count)


@step
def weight_of(sums: Array, at: int, width: int) -> int:
    weight = sums[unsigned(at + 1)]
    if width > 2:
        weight = 0
        for channel in range(width):
            weight += sums[unsigned(at + channel)]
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
def gain_of_pair(gradient: int, weight: int, total: tuple[int, int], node: Node, limits: Limits) -> float:
    other_gradient, other_weight = total[0] - gradient, total[1] - weight
    if GAIN <= limits.criterion <= GAIN_RATIO:
        left = _x_log_x(weight) - _x_log_x(gradient) - _x_log_x(weight - gradient)
        right = _x_log_x(other_weight) - _x_log_x(other_gradient) - _x_log_x(other_weight - other_gradient)
        return node.impurity - (left + right)
    left, right = weight + limits.penalty, other_weight + limits.penalty
    difference = gradient * right - other_gradient * left
    return float((1 + (limits.criterion == GINI)) * difference * difference / (left * right * (left + right)))


@step
def gain_of_classes(left: Array, weight: int, whole: int, total: Array, node: Node, limits: Limits) -> float:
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
