"""Grows the top of a tree a level at a time, with the rows shared out among threads.

Only the child with less weight gets its histogram from rows; the other's is the parent's less that (Ke et al. 2017).
"""

import math

import numpy as np

from dbmine.kernels.instructions import add_pair, prefetch
from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array
from dbmine.kernels.trees.criteria import VARIANCE, Limits, chosen, judged, weight_of
from dbmine.kernels.trees.nodes import Rows, Tree, keep_split, mark_sides, may_split, partition, take_bin
from dbmine.kernels.trees.splits import ATTRIBUTE, KEY, LEFT, drawn, most_bins, new_scratch, try_attribute

_AHEAD = 16  # rows


@kernel
def count_rows(rows: Rows, index: Array, begin: int, end: int, limits: Limits, histogram: Array) -> float:
    """Fill the histogram of all attributes from index[begin:end]. Gives the squares."""
    attributes, width, squares = rows.codes.shape[1], limits.width, 0.0
    codes, pairs, starts = rows.codes, rows.pairs, rows.offsets * width
    histogram[:] = 0
    for at in range(begin, end):
        row, later = index[unsigned(at)], index[unsigned(min(at + _AHEAD, end - 1))]
        prefetch(codes, later * attributes)
        prefetch(codes, later * attributes + attributes - 1)
        prefetch(pairs, later * 2)
        first, second = pairs[row, 0], pairs[row, 1]
        if width == 2:
            for attribute in range(attributes):
                add_pair(histogram, starts[attribute] + 2 * codes[row, attribute], first, second)
        else:
            channel = rows.channels[row]
            for attribute in range(attributes):
                add_pair(histogram, starts[attribute] + width * codes[row, attribute] + channel, first, second)
        if limits.criterion == VARIANCE:
            squares += float(first) ** 2 / second
    return squares


@kernel
def pass_down(
    rows: Rows,
    by_attribute: Array,
    index: Array,
    spare: Array,
    ranges: Array,
    tree: Tree,
    parents: Array,
    limits: Limits,
    histograms: Array,
    squares: Array,
) -> None:
    """One shard's part of a level: its rows go to the children, and into a histogram for each parent, if there are any.

    `ranges` has where the shard's rows of each node lie in `index`.
    """
    goes_left = np.empty(most_bins(rows.offsets), np.uint8)
    for place, node in enumerate(parents):
        begin, end, left = ranges[node, 0], ranges[node, 1], tree.nodes[node, LEFT]
        mark_sides(tree, node, rows, goes_left)
        middle = partition(index, begin, end, by_attribute, tree.nodes[node, ATTRIBUTE], goes_left, spare)
        ranges[left, 0], ranges[left, 1], ranges[left + 1, 0], ranges[left + 1, 1] = begin, middle, middle, end
        if len(histograms):
            light = _lighter(tree, node, limits)
            squares[light] = count_rows(rows, index, ranges[light, 0], ranges[light, 1], limits, histograms[place])
            squares[2 * left + 1 - light] = squares[node] - squares[light]


@step
def _lighter(tree: Tree, parent: int, limits: Limits) -> int:
    left, sums = tree.nodes[parent, LEFT], tree.sums
    return int(left + (weight_of(sums[left + 1], 0, limits.width) < weight_of(sums[left], 0, limits.width)))


@kernel
def complete(tree: Tree, parents: Array, first: int, limits: Limits, above: Array, counted: Array, out: Array) -> None:
    """The histograms of a level. `above` has those of the level before, which begins at the node `first`."""
    for place, node in enumerate(parents):
        side = _lighter(tree, node, limits) - tree.nodes[node, LEFT]
        parent, light, heavy = above[node - first], out[2 * place + side], out[2 * place + 1 - side]
        for cell in range(len(light)):
            light[cell] = counted[0, place, cell]
        for shard in range(1, len(counted)):
            for cell in range(len(light)):
                light[cell] += counted[shard, place, cell]
        for cell in range(len(light)):
            heavy[cell] = parent[cell] - light[cell]


@kernel
def split_level(
    rows: Rows, tree: Tree, first: int, histograms: Array, ranges: Array, squares: Array, members: int, limits: Limits
) -> tuple[int, int]:
    """Split the last nodes of a tree, from `first` on. Gives how many nodes and members it then has."""
    width, nodes, own = limits.width, first + len(histograms), new_scratch(rows.offsets, limits.width)
    goes_left = np.empty(len(own.bins), np.uint8)
    for node in range(first, first + len(histograms)):
        histogram, total, count, square = histograms[node - first], tree.sums[node], 0, 0.0
        for shard in range(len(ranges)):
            count, square = count + ranges[shard, node, 1] - ranges[shard, node, 0], square + squares[shard, node]
        facts, tried = judged(total, square, count, limits), 0
        for draw in range(len(own.attributes) if may_split(tree, node, limits) and facts.floor < math.inf else 0):
            attribute = drawn(own.attributes, draw, tree.nodes[node, KEY], limits)
            offset, size = rows.offsets[attribute], 0
            for code in range(rows.offsets[attribute + 1] - offset):
                size = take_bin(histogram, (offset + code) * width, code, size, width, own)
            if size > 1 and try_attribute(size, rows.is_category[attribute], offset, total, facts, limits, own, tried):
                own.splits[tried, ATTRIBUTE] = attribute
                tried += 1
                if tried == limits.tries:
                    break
        if tried:
            members = keep_split(tree, node, nodes, members, rows, own, chosen(tried, own.merits, limits), limits)
            mark_sides(tree, node, rows, goes_left)
            attribute = tree.nodes[node, ATTRIBUTE]
            for channel in range(width):
                left = 0
                for code in range(rows.offsets[attribute + 1] - rows.offsets[attribute]):
                    left += goes_left[code] * histogram[(rows.offsets[attribute] + code) * width + channel]
                tree.sums[nodes, channel], tree.sums[nodes + 1, channel] = left, total[channel] - left
            nodes += 2
    return nodes, members


@kernel
def note_leaves(index: Array, ranges: Array, nodes: Array, leaves: Array) -> None:
    for node in nodes:
        for at in range(ranges[node, 0], ranges[node, 1]):
            leaves[index[unsigned(at)]] = node
