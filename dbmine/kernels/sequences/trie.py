"""Patterns as nodes, each of which is its parent and one item more: looking them up, and spelling them out."""

import numpy as np

from dbmine.kernels.jit import kernel, signed, step, unsigned
from dbmine.kernels.job import Array, Lists

FIELDS = 6
PARENT, LAST_CODE, COUNT, LENGTH, SIZE, IS_WANTED = range(FIELDS)  # the parent or -1; LENGTH in items, SIZE in events
_ABSENT = -2


@step
def _slot(nodes: Array, table: Array, parent: int, code: int) -> int:
    """Where the table has that child, or would have it."""
    slot = signed(unsigned((parent << 32 | code) * 0x2545F4914F6CDD1D) >> unsigned(31)) & (len(table) - 1)
    while table[slot] >= 0 and (nodes[table[slot], PARENT] != parent or nodes[table[slot], LAST_CODE] != code):
        slot = (slot + 1) & (len(table) - 1)
    return slot


def index(nodes: Array) -> Array:
    table = np.full(1 << (2 * len(nodes)).bit_length(), _ABSENT, np.int32)
    _fill(nodes, table)
    return table


@kernel
def _fill(nodes: Array, table: Array) -> None:
    for node in range(len(nodes)):
        table[_slot(nodes, table, signed(nodes[node, PARENT]), signed(nodes[node, LAST_CODE]))] = node


def of_patterns(patterns: Lists) -> tuple[Array, Array]:
    """From lists of codes to the nodes of all their prefixes, which have no counts yet, and each list's own node."""
    nodes, ends = np.zeros((len(patterns.values), FIELDS), np.int32), np.empty(len(patterns.offsets) - 1, np.int64)
    table = np.full(1 << (2 * len(nodes)).bit_length(), _ABSENT, np.int32)
    return nodes[: _insert(patterns, nodes, table, ends)].copy(), ends


@kernel
def _insert(patterns: Lists, nodes: Array, table: Array, ends: Array) -> int:
    used = 0
    for row in range(len(ends)):
        node, size = signed(-1), 0
        for length, code in enumerate(patterns.values[patterns.offsets[row] : patterns.offsets[row + 1]], 1):
            slot, size = _slot(nodes, table, node, signed(code)), size + (code & 1)
            if table[slot] < 0:
                own, table[slot], used = nodes[used], used, used + 1
                own[PARENT], own[LAST_CODE], own[LENGTH], own[SIZE], own[IS_WANTED] = node, code, length, size, True
            node = signed(table[slot])
        ends[row] = node
    return used


def as_codes(nodes: Array, chosen: Array, labels: Array) -> Lists:
    """What `of_patterns` takes, with each item by its label."""
    offsets, (opens, items) = spelt(nodes, chosen, labels.astype(np.int32))
    codes = 2 * items
    codes[opens[:-1]] += 1
    return Lists(opens[offsets], codes)


@step
def _trace(nodes: Array, node: int, path: Array) -> int:
    """path[length] becomes the node of the prefix of that length."""
    length = nodes[node, LENGTH]
    for at in range(length, -1, -1):
        path[at], node = node, nodes[node, PARENT] if at else -1
    return signed(length)


@step
def _descend(nodes: Array, table: Array, node: int, path: Array, begin: int, end: int, opens: int) -> int:
    """The node that has the items of a stretch of the path after its own. With `opens`, the first opens an event."""
    for at in range(begin, end):
        if node != _ABSENT:
            node = signed(table[_slot(nodes, table, node, nodes[path[at + 1], LAST_CODE] | (opens and at == begin))])
    return node


@kernel
def drop_contained(nodes: Array, table: Array, longest: int, is_maximal: bool) -> None:
    """A pattern is no longer wanted if one with an item more is as frequent, or with `is_maximal` is there at all."""
    path = np.empty(longest + 1, np.int64)
    for node in range(len(nodes)):
        length = _trace(nodes, node, path)
        for at in range(length):
            shorter = _descend(nodes, table, path[at], path, at + 1, length, nodes[path[at + 1], LAST_CODE] & 1)
            if shorter >= 0 and (is_maximal or nodes[shorter, COUNT] <= nodes[node, COUNT]):
                nodes[shorter, IS_WANTED] = False


@kernel
def consequents(nodes: Array, table: Array, longest: int, wholes: Array, antecedents: Array) -> Array:
    """The node of what is left of each whole after its antecedent. That is frequent, whatever the limits."""
    path, found = np.empty(longest + 1, np.int64), np.empty(len(wholes), np.int64)
    for rule in range(len(wholes)):
        length = _trace(nodes, wholes[rule], path)
        found[rule] = _descend(nodes, table, signed(-1), path, signed(nodes[antecedents[rule], LENGTH]), length, 1)
    return found


def spelt(nodes: Array, chosen: Array, labels: Array) -> Lists:
    """Each as a list of events, which are lists of their items' labels."""
    ends, offsets = (np.append(0, nodes[chosen, field].cumsum()).astype(np.int32) for field in (LENGTH, SIZE))
    items, opens = np.empty(ends[-1], np.int32), np.empty(offsets[-1] + 1, np.int32)
    _spell(nodes, chosen, labels, ends, offsets, items, opens)
    return Lists(offsets, Lists(opens, items))


@kernel
def _spell(nodes: Array, chosen: Array, labels: Array, ends: Array, offsets: Array, items: Array, opens: Array) -> None:
    opens[-1] = len(items)
    for row in range(len(chosen)):
        node, event = chosen[row], offsets[row + 1]
        for at in range(ends[row + 1] - 1, ends[row] - 1, -1):
            code, node = nodes[node, LAST_CODE], nodes[node, PARENT]
            items[at] = labels[code >> 1]
            if code & 1:
                event -= 1
                opens[event] = at
