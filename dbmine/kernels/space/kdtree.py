"""A balanced k-d tree (Bentley 1975). Node n has the children 2n and 2n + 1, from the root 1, and a tight box."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Job

LEAF = 64  # a leaf has from half this many points up to as many


class KdTree(NamedTuple):
    points: Array  # [dimension, place]
    rows: Array  # [place]: where the point was given
    ranges: Array  # [node]: where its places begin and end
    boxes: Array  # [node, low or high, dimension]
    first_leaf: int


def built(points: Array, job: Job) -> KdTree:
    dimensions, count = points.shape
    leaves = 1 << (max(count - 1, 0) // LEAF).bit_length()
    ranges, boxes = np.empty((2 * leaves, 2), np.int64), np.empty((2 * leaves, 2, dimensions))
    tree = KdTree(np.array(points, order="C"), np.arange(count), ranges, boxes, leaves)
    ranges[1] = 0, count
    width = 1
    while width < min(leaves, job.parts_for(count, 10_000)):
        job.map(lambda node: _split_below(tree, node, 1), range(width, 2 * width))
        width *= 2
    job.map(lambda node: _split_below(tree, node, 64), range(width, 2 * width))
    return tree


@kernel
def _split_below(tree: KdTree, top: int, levels: int) -> None:
    """Give boxes to so many levels from a node down, and halve each node along its widest dimension."""
    points, size = tree.points, tree.ranges[top, 1] - tree.ranges[top, 0]
    keys, spare, strays = np.empty(size), np.empty(size), np.empty((2, size + 1), np.uint32)
    stack, height = np.empty(130, np.int64), 1
    stack[0] = top
    while height:
        height -= 1
        node = stack[height]
        begin, end, widest = tree.ranges[node, 0], tree.ranges[node, 1], 0
        for dimension in range(len(points)):
            low, high = np.inf, -np.inf
            for at in range(unsigned(begin), unsigned(end)):
                low, high = min(low, points[dimension, at]), max(high, points[dimension, at])
            tree.boxes[node, 0, dimension], tree.boxes[node, 1, dimension] = low, high
            if high - low > tree.boxes[node, 1, widest] - tree.boxes[node, 0, widest]:
                widest = dimension
        if node >= tree.first_leaf:
            continue
        middle = (begin + end) // 2
        for at in range(end - begin):
            keys[at] = points[widest, unsigned(begin + at)]
        _halve(tree, begin, middle, end, widest, _ranked(keys, spare, end - begin, middle - begin), strays)
        tree.ranges[2 * node, 0], tree.ranges[2 * node, 1] = begin, middle
        tree.ranges[2 * node + 1, 0], tree.ranges[2 * node + 1, 1] = middle, end
        if levels > 1:
            stack[height], stack[height + 1] = 2 * node + 1, 2 * node
            height += 2


@step
def _ranked(keys: Array, spare: Array, count: int, rank: int) -> float:
    """The key that has this rank, from 0: Hoare's selection, with no branch to mispredict. The keys are spoilt."""
    while True:
        first, second, third = keys[count // 4], keys[count // 2], keys[count - 1 - count // 4]
        pivot, lower, higher = max(min(first, second), min(max(first, second), third)), 0, 0
        for at in range(count):
            keys[unsigned(lower)] = spare[unsigned(higher)] = key = keys[at]
            lower, higher = lower + (key < pivot), higher + (key > pivot)
        if rank < lower:
            count = lower
        elif rank < count - higher:
            return float(pivot)
        else:
            rank, count = rank - (count - higher), higher
            for at in range(count):
                keys[at] = spare[at]


@step
def _halve(tree: KdTree, begin: int, middle: int, end: int, dimension: int, median: float, strays: Array) -> None:
    """Swap the points that are on the wrong side. Those at the median make up the difference in their numbers."""
    points, left, right = tree.points, 0, 0
    for at in range(begin, middle):
        strays[0, unsigned(left)] = at
        left += points[dimension, unsigned(at)] > median
    for at in range(middle, end):
        strays[1, unsigned(right)] = at
        right += points[dimension, unsigned(at)] < median
    side, fewer, at = signed(right < left), min(left, right), middle if right < left else begin
    while fewer < max(left, right):
        strays[side, fewer] = at
        fewer, at = fewer + (points[dimension, unsigned(at)] == median), at + 1
    for each in range(len(points)):
        for stray in range(fewer):
            one, other = strays[0, stray], strays[1, stray]
            points[each, one], points[each, other] = points[each, other], points[each, one]
    for stray in range(fewer):
        one, other = strays[0, stray], strays[1, stray]
        tree.rows[one], tree.rows[other] = tree.rows[other], tree.rows[one]
