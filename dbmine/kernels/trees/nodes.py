"""A growing tree's arrays, and the steps that both ways of growing it take."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import inner, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.trees.criteria import COST, GAINED, SCORE, Limits, weight_of
from dbmine.kernels.trees.splits import (
    ATTRIBUTE,
    DEBT,
    DEPTH,
    FIELDS,
    HIGH,
    KEY,
    LEFT,
    LOW,
    MISSING_LEFT,
    Scratch,
    stirred,
)


class Rows(NamedTuple):
    codes: Array  # [row, attribute]
    pairs: Array  # [row, 2]: what the row adds to its bin
    channels: Array  # [row]: where in the bin; empty if the width is 2
    offsets: Array
    is_category: Array


class Tree(NamedTuple):
    """A node comes after its parent. A leaf has the ATTRIBUTE -1."""

    nodes: Array  # [node, field]
    merits: Array  # [node, GAINED or COST]; the gain is what is left after the cost
    sums: Array  # [node, channel]
    members: Array


@inner
def new_tree(nodes: int, width: int, members: int) -> Tree:
    return Tree(
        np.empty((nodes, FIELDS), np.int64),
        np.empty((nodes, 2)),
        np.empty((nodes, width), np.int64),
        np.empty(members, np.int64),
    )


@step
def open_node(tree: Tree, node: int, depth: int, debt: int, key: int) -> None:
    for field in range(FIELDS):
        tree.nodes[node, field] = 0
    tree.nodes[node, ATTRIBUTE], tree.nodes[node, DEPTH], tree.nodes[node, DEBT] = -1, depth, debt
    tree.nodes[node, KEY], tree.merits[node, GAINED], tree.merits[node, COST] = key, 0.0, 0.0


@step
def may_split(tree: Tree, node: int, limits: Limits) -> bool:
    return bool(tree.nodes[node, DEPTH] < limits.max_depth and tree.nodes[node, DEBT] < max(limits.patience, 1))


@step
def keep_split(
    tree: Tree, node: int, left: int, members: int, rows: Rows, own: Scratch, best: int, limits: Limits
) -> int:
    """Make a try the node's split, with children from `left` on. Gives how many of the tree's members are then used."""
    for field in (ATTRIBUTE, LOW, HIGH, MISSING_LEFT):
        tree.nodes[node, field] = own.splits[best, field]
    tree.nodes[node, LEFT], tree.merits[node, GAINED] = left, max(own.merits[best, SCORE], 0.0)
    tree.merits[node, COST] = own.merits[best, COST]
    debt = (tree.nodes[node, DEBT] + 1) * (limits.patience > 0 and own.merits[best, SCORE] <= 0)
    for side in range(2):
        open_node(tree, left + side, tree.nodes[node, DEPTH] + 1, debt, stirred(tree.nodes[node, KEY] + side + 1))
    if rows.is_category[own.splits[best, ATTRIBUTE]]:
        tree.nodes[node, LOW] = members
        for at in range(own.splits[best, LOW], own.splits[best, HIGH]):
            tree.members[members] = own.members[at]
            members += 1
        tree.nodes[node, HIGH] = members
    return members


@step
def mark_sides(tree: Tree, node: int, rows: Rows, goes_left: Array) -> None:
    """For each bin of the attribute that a node splits on, whether it goes left."""
    attribute, low = tree.nodes[node, ATTRIBUTE], tree.nodes[node, LOW]
    last = -1 if rows.is_category[attribute] else low
    for code in range(rows.offsets[attribute + 1] - rows.offsets[attribute]):
        goes_left[code] = code <= last
    goes_left[0] = tree.nodes[node, MISSING_LEFT]
    if rows.is_category[attribute]:
        for at in range(low, tree.nodes[node, HIGH]):
            goes_left[tree.members[at]] = 1


@step
def partition(index: Array, begin: int, end: int, codes: Array, attribute: int, goes_left: Array, spare: Array) -> int:
    """Put the rows that go left first, in their order, and give where the others begin. `codes` is by attribute."""
    middle, right = begin, begin
    for at in range(begin, end):
        row = index[unsigned(at)]
        is_left = goes_left[codes[attribute, row]]
        index[unsigned(middle)] = spare[unsigned(right)] = row
        middle += is_left
        right += 1 - is_left
    for at in range(right - begin):
        index[unsigned(middle + at)] = spare[unsigned(begin + at)]
    return middle


@step
def take_bin(histogram: Array, at: int, code: int, size: int, width: int, own: Scratch) -> int:
    """Add a bin to the `size` occupied ones in `own`, if it is occupied."""
    own.bins[unsigned(size)] = code
    if width == 2:
        own.sums[unsigned(2 * size)] = histogram[unsigned(at)]
        own.sums[unsigned(2 * size + 1)] = weight = histogram[unsigned(at + 1)]
        return size + int(weight > 0)
    for channel in range(width):
        own.sums[unsigned(size * width + channel)] = histogram[unsigned(at + channel)]
    return size + (weight_of(histogram, at, width) > 0)
