"""Grows subtrees depth first on one thread, each from its own copy of the rows, which soon fits in the cache."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.instructions import add_pair, lowest_bit, prefetch
from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.trees.criteria import VARIANCE, Limits, chosen, judged
from dbmine.kernels.trees.nodes import (
    Rows,
    Tree,
    keep_split,
    mark_sides,
    may_split,
    new_tree,
    open_node,
    partition,
    take_bin,
)
from dbmine.kernels.trees.splits import (
    ATTRIBUTE,
    DEBT,
    DEPTH,
    KEY,
    Scratch,
    drawn,
    most_bins,
    new_scratch,
    try_attribute,
)

_AHEAD = 16  # rows


class _Copy(NamedTuple):
    """One subtree's rows, and room to work on them."""

    codes: Array  # [attribute, row]
    order: Array  # the rows, with those of each node together
    spare: Array
    pairs: Array  # [place in the order, 3]: the pairs and channels of the node that is being split
    goes_left: Array
    histogram: Array  # of one attribute; all 0 between uses
    occupied: Array  # a bit for each bin; likewise
    stack: Array  # [height, 3]: a node, and where its rows lie in the order


@kernel
def grow_subtrees(
    rows: Rows, given: Array, starts: Array, roots: Array, limits: Limits, leaves: Array, stop: Array
) -> tuple[Tree, int, int]:
    """The trees below some nodes of one depth, as one that begins with them all, and how many nodes and members it has.

    Root r has the rows given[starts[r]:starts[r + 1]]. Each of them gets its node in `leaves`.
    """
    width, most, longest = limits.width, most_bins(rows.offsets), most_bins(starts)
    copy = _Copy(
        np.empty((rows.codes.shape[1], longest), rows.codes.dtype),
        np.empty(longest, np.uint32),
        np.empty(longest, np.uint32),
        np.empty((longest, 3), np.int64),
        np.empty(most, np.uint8),
        np.zeros(most * width, np.int64),
        np.zeros(most // 64 + 1, np.int64),
        np.empty((longest + 1, 3), np.int64),
    )
    own, nodes, members = new_scratch(rows.offsets, width), len(roots), 0
    tree = new_tree(min(2 * len(given), len(roots) * 2 << min(limits.max_depth - roots[0, DEPTH], 40)), width, 4 * most)
    for root in range(len(roots)):
        own_rows, height = given[starts[root] : starts[root + 1]], 1
        _copy_rows(rows, own_rows, copy)
        open_node(tree, root, roots[root, DEPTH], roots[root, DEBT], roots[root, KEY])
        copy.stack[0, 0], copy.stack[0, 1], copy.stack[0, 2] = root, 0, len(own_rows)
        while height and not stop[0]:
            if members + most > len(tree.members):
                tree = Tree(tree.nodes, tree.merits, tree.sums, _doubled(tree.members))
            height, nodes, members = _grow(
                rows, own_rows, copy, own, tree, height, nodes, members, limits, leaves, stop
            )
    return tree, nodes, members


@kernel
def _doubled(values: Array) -> Array:
    more = np.empty(2 * len(values), np.int64)
    for at in range(len(values)):
        more[at] = values[at]
    return more


@step
def _copy_rows(rows: Rows, given: Array, copy: _Copy) -> None:
    attributes = rows.codes.shape[1]
    for at in range(len(given)):
        row, later = given[at], given[unsigned(min(at + _AHEAD, len(given) - 1))]
        prefetch(rows.codes, later * attributes)
        prefetch(rows.pairs, later * 2)
        copy.order[at] = at
        for attribute in range(attributes):
            copy.codes[attribute, at] = rows.codes[row, attribute]


@step
def _grow(
    rows: Rows,
    given: Array,
    copy: _Copy,
    own: Scratch,
    tree: Tree,
    height: int,
    nodes: int,
    members: int,
    limits: Limits,
    leaves: Array,
    stop: Array,
) -> tuple[int, int, int]:
    """Split the nodes on the stack while the tree has room for members. Gives the height, the nodes and the members."""
    stack, index = copy.stack, copy.order
    while height and members + len(copy.goes_left) <= len(tree.members) and not stop[0]:
        height -= 1
        node, begin, end = stack[height, 0], stack[height, 1], stack[height, 2]
        total = tree.sums[node]
        facts = judged(total, _gather(rows, given, copy, begin, end, limits, total), end - begin, limits)
        tried = 0
        for draw in range(len(own.attributes) if may_split(tree, node, limits) and facts.floor < math.inf else 0):
            attribute = drawn(own.attributes, draw, tree.nodes[node, KEY], limits)
            offset, bins = rows.offsets[attribute], rows.offsets[attribute + 1] - rows.offsets[attribute]
            size = _count(copy, attribute, bins, begin, end, limits.width, own)
            if size > 1 and try_attribute(size, rows.is_category[attribute], offset, total, facts, limits, own, tried):
                own.splits[tried, ATTRIBUTE] = attribute
                tried += 1
                if tried == limits.tries:
                    break
        if not tried:
            for at in range(begin, end):
                leaves[given[index[unsigned(at)]]] = node
            continue
        members = keep_split(tree, node, nodes, members, rows, own, chosen(tried, own.merits, limits), limits)
        mark_sides(tree, node, rows, copy.goes_left)
        middle = partition(index, begin, end, copy.codes, tree.nodes[node, ATTRIBUTE], copy.goes_left, copy.spare)
        stack[height, 0], stack[height, 1], stack[height, 2] = nodes + 1, middle, end
        stack[height + 1, 0], stack[height + 1, 1], stack[height + 1, 2] = nodes, begin, middle
        height, nodes = height + 2, nodes + 2
    return height, nodes, members


@step
def _gather(rows: Rows, given: Array, copy: _Copy, begin: int, end: int, limits: Limits, total: Array) -> float:
    """Line up a node's pairs and channels, and add them up in `total`. Gives the squares."""
    squares, pairs = 0.0, copy.pairs
    for channel in range(limits.width):
        total[channel] = 0
    for at in range(begin, end):
        row, to = given[copy.order[unsigned(at)]], unsigned(at)
        first, second, channel = rows.pairs[row, 0], rows.pairs[row, 1], rows.channels[row] if limits.width > 2 else 0
        pairs[to, 0], pairs[to, 1], pairs[to, 2] = first, second, channel
        add_pair(total, channel, first, second)
        if limits.criterion == VARIANCE:
            squares += float(first) ** 2 / second
    return squares


@step
def _count(copy: _Copy, attribute: int, bins: int, begin: int, end: int, width: int, own: Scratch) -> int:
    """Put an attribute's occupied bins in `own`, and give how many they are."""
    codes, index, pairs, histogram, occupied = (
        copy.codes[attribute],
        copy.order,
        copy.pairs,
        copy.histogram,
        copy.occupied,
    )
    size = 0
    if 2 * (end - begin) > bins:
        for place in range(begin, end):
            at = unsigned(place)
            add_pair(histogram, codes[index[at]] * width + pairs[at, 2], pairs[at, 0], pairs[at, 1])
        for code in range(bins):
            size = take_bin(histogram, code * width, code, size, width, own)
        for cell in range(bins * width):
            histogram[cell] = 0
        return size
    for place in range(begin, end):
        at = unsigned(place)
        code = int(codes[index[at]])
        add_pair(histogram, code * width + pairs[at, 2], pairs[at, 0], pairs[at, 1])
        occupied[unsigned(code >> 6)] |= 1 << (code & 63)
    for word in range((bins + 63) >> 6):
        bits, occupied[word] = occupied[word], 0
        while bits:
            code = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            _move_bin(histogram, code, size, width, own)
            size += 1
    return size


@step
def _move_bin(histogram: Array, code: int, to: int, width: int, own: Scratch) -> None:
    own.bins[unsigned(to)], at, to = code, code * width, to * width
    end = at + width
    while True:  # a pair at a time, as most often there is one
        own.sums[unsigned(to)], own.sums[unsigned(to + 1)] = histogram[unsigned(at)], histogram[unsigned(at + 1)]
        histogram[unsigned(at)] = histogram[unsigned(at + 1)] = 0
        at, to = at + 2, to + 2
        if at >= end:
            return
