"""Grows a subtree depth first on one thread, from its own copy of the rows, which soon fits in the cache."""

import math

import numpy as np

from dbmine.kernels.instructions import add_pair, lowest_bit
from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array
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
    VARIANCE,
    Limits,
    Scratch,
    chosen,
    drawn,
    judged,
    most_bins,
    new_scratch,
    try_attribute,
)


@kernel
def grow_subtree(
    rows: Rows, given: Array, root: Array, limits: Limits, leaves: Array, stop: Array
) -> tuple[Tree, int, int]:
    """The tree below the node `root`, whose rows are `given`, and how many nodes and members it has.

    Each of those rows gets its node in `leaves`.
    """
    count, attributes, width, most = len(given), rows.codes.shape[1], limits.width, most_bins(rows.offsets)
    codes, index = np.empty((attributes, count), rows.codes.dtype), np.empty(count, np.uint32)
    for at in range(count):
        index[at] = at
        for attribute in range(attributes):
            codes[attribute, at] = rows.codes[given[at], attribute]
    spare, goes_left, pairs = np.empty(count, np.uint32), np.empty(most, np.uint8), np.empty((count, 3), np.int64)
    histogram, occupied = np.zeros(most * width, np.int64), np.zeros(most // 64 + 1, np.int64)
    own = new_scratch(rows.offsets, width)
    tree = new_tree(min(2 * count, 2 << min(limits.max_depth - root[DEPTH], 40)), width, 4 * most)
    ranges = np.empty((len(tree.nodes), 3), np.int64)  # the stack: a node, and where its rows lie in `index`
    open_node(tree, 0, root[DEPTH], root[DEBT], root[KEY])
    ranges[0, 0], ranges[0, 1], ranges[0, 2] = 0, 0, count
    height, nodes, members = 1, 1, 0
    while height and not stop[0]:
        height -= 1
        node, begin, end = ranges[height, 0], ranges[height, 1], ranges[height, 2]
        total = tree.sums[node]
        facts = judged(total, _gather(rows, given, index, begin, end, limits, pairs, total), end - begin, limits)
        tried = 0
        for draw in range(attributes if may_split(tree, node, limits) and facts.floor < math.inf else 0):
            attribute = drawn(own.attributes, draw, tree.nodes[node, KEY], limits)
            offset, bins = rows.offsets[attribute], rows.offsets[attribute + 1] - rows.offsets[attribute]
            size = _count(codes, attribute, bins, index, begin, end, pairs, width, histogram, occupied, own)
            if size > 1 and try_attribute(size, rows.is_category[attribute], offset, total, facts, limits, own, tried):
                own.splits[tried, ATTRIBUTE] = attribute
                tried += 1
                if tried == limits.tries:
                    break
        if not tried:
            for at in range(begin, end):
                leaves[given[index[at]]] = node
            continue
        if members + most > len(tree.members):
            tree = Tree(tree.nodes, tree.merits, tree.sums, _doubled(tree.members))
        members = keep_split(tree, node, nodes, members, rows, own, chosen(tried, own.merits, limits), limits)
        mark_sides(tree, node, rows, goes_left)
        middle = partition(index, begin, end, codes, tree.nodes[node, ATTRIBUTE], goes_left, spare)
        ranges[height, 0], ranges[height, 1], ranges[height, 2] = nodes + 1, middle, end
        ranges[height + 1, 0], ranges[height + 1, 1], ranges[height + 1, 2] = nodes, begin, middle
        height, nodes = height + 2, nodes + 2
    return tree, nodes, members


@kernel
def _doubled(values: Array) -> Array:
    more = np.empty(2 * len(values), np.int64)
    for at in range(len(values)):
        more[at] = values[at]
    return more


@step
def _gather(
    rows: Rows, given: Array, index: Array, begin: int, end: int, limits: Limits, pairs: Array, total: Array
) -> float:
    """Line up a node's pairs and channels in `pairs`, and add them up in `total`. Gives the squares."""
    squares = 0.0
    for channel in range(limits.width):
        total[channel] = 0
    for at in range(begin, end):
        row, to = given[index[unsigned(at)]], unsigned(at)
        first, second, channel = rows.pairs[row, 0], rows.pairs[row, 1], rows.channels[row] if limits.width > 2 else 0
        pairs[to, 0], pairs[to, 1], pairs[to, 2] = first, second, channel
        add_pair(total, channel, first, second)
        if limits.criterion == VARIANCE:
            squares += float(first) ** 2 / second
    return squares


@step
def _count(
    codes: Array,
    attribute: int,
    bins: int,
    index: Array,
    begin: int,
    end: int,
    pairs: Array,
    width: int,
    histogram: Array,
    occupied: Array,
    own: Scratch,
) -> int:
    """Put an attribute's occupied bins in `own`. `histogram` and the bits in `occupied` are 0 before and after."""
    size = 0
    if end - begin > bins:
        for place in range(begin, end):
            at = unsigned(place)
            add_pair(histogram, codes[attribute, index[at]] * width + pairs[at, 2], pairs[at, 0], pairs[at, 1])
        for code in range(bins):
            size = take_bin(histogram, code * width, code, size, width, own)
        for cell in range(bins * width):
            histogram[cell] = 0
        return size
    for place in range(begin, end):
        at = unsigned(place)
        code = int(codes[attribute, index[at]])
        add_pair(histogram, code * width + pairs[at, 2], pairs[at, 0], pairs[at, 1])
        occupied[unsigned(code >> 6)] |= 1 << (code & 63)
    for word in range((bins + 63) >> 6):
        bits, occupied[word] = occupied[word], 0
        while bits:
            code = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            size = take_bin(histogram, code * width, code, size, width, own)
            for channel in range(0, width, 2):
                at = unsigned(code * width + channel)
                add_pair(histogram, code * width + channel, -histogram[at], -histogram[at + unsigned(1)])
    return size
