"""The iceberg cube, by bottom-up computation (Beyer and Ramakrishnan 1999): a cell under the count is never parted."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, Job

_FUNCTIONS = ("sum", "min", "max")
_SUM, _MIN, _MAX = range(3)
_FIRST_ROOM = 2**14  # cells


class _Facts(NamedTuple):
    codes: Array  # [dimension, row]
    weights: Array  # how many of the input's rows each row stands for
    bits: Array  # each dimension's in a cell's mask
    values: Array  # [row, function], as rows are read in no order
    kinds: Array  # of the functions


def cube(
    rows: pa.Table,
    job: Job,
    names: Sequence[str],
    functions: Sequence[str],
    count: int,
    support: Sequence[int],
    max_results: int,
) -> dict[str, pa.Table]:
    """The rows have `row`, `weight`, the dimensions and a value for each function.

    A cell has one of its rows, and a bit for each dimension that it has a value of, the first being the highest. Its
    total for min or max is the row that has it.
    """
    job.keep(len(rows) * (8 * len(names) + 8 * len(functions) + 16 * job.threads), "Use fewer rows or dimensions")
    facts = _facts(rows, names, functions, job)
    most = min(max_results, int(job.free_memory // (100 + 16 * (len(names) + len(functions)))))
    found = [(np.empty((0, 3), np.int64), np.empty((0, len(functions))))]
    sizes: list[int] = []
    for own in arrow.group_rows(arrow.groups_of(rows)):
        size = int(facts.weights[own].sum())
        least = max(count, -(-size * support[0] // support[1]))
        below = partial(_cells_below, facts, own, least, most, job)
        pieces = job.map(below, range(-1, len(names)), is_small=len(own) < 5000) if size >= least else []
        found, sizes = found + pieces, [*sizes, sum(len(cells) for cells, _ in pieces)]
        if sum(sizes) > most:
            limit = f"max_results ({max_results:,})" if most == max_results else "fit in DuckDB's memory_limit"
            raise job.past_limit(f"There are more cells than {limit}", "Raise count, or use fewer dimensions")
    cells, totals = map(np.concatenate, zip(*found, strict=True))
    numbers, is_row = arrow.numbers(rows["row"], np.int64), facts.kinds != _SUM
    totals[:, is_row] = numbers[totals[:, is_row].astype(np.int64)]
    columns = {
        "_group": arrow.wrap(np.arange(len(sizes), dtype=np.int32).repeat(sizes)),
        "row": arrow.wrap(numbers[cells[:, 0]]),
        "mask": arrow.wrap(cells[:, 1].copy()),
        "size": arrow.wrap(cells[:, 2].copy()),
        "totals": arrow.lists(totals),
    }
    return {"cells": arrow.table(columns)}


def _facts(rows: pa.Table, names: Sequence[str], functions: Sequence[str], job: Job) -> _Facts:
    dimensions = rows.columns[2 : len(names) + 2]
    codes = np.array([arrow.encode(each, job, is_sorted=False)[0] for each in dimensions], np.uint32)
    values = np.empty((len(rows), len(functions)))
    for at, each in enumerate(rows.columns[len(names) + 2 :][: len(functions)]):
        values[:, at] = arrow.floats(each)
    if with_nulls := [name for name, each in zip(names, dimensions, strict=True) if each.null_count]:
        job.notices.append(
            f"NULL stands for all values, and is a value of {', '.join(with_nulls)} "
            "too. ANALYZE grouping_id tells which."
        )
    order = np.argsort(-codes.max(axis=1, initial=0).astype(int), kind="stable")  # many values first, to prune early
    kinds = np.array(list(map(_FUNCTIONS.index, functions)), int)
    return _Facts(codes[order], arrow.numbers(rows["weight"], np.int64), 1 << (len(names) - 1 - order), values, kinds)


def _cells_below(facts: _Facts, rows: Array, least: int, most: int, job: Job, first: int) -> tuple[Array, Array]:
    """`_cells`, with more and more room until they fit or are over the most."""
    room = _FIRST_ROOM
    while True:
        cells, totals = np.empty((room, 3), np.int64), np.empty((room, len(facts.kinds)))
        size = _cells(*facts, rows.astype(np.uint32), first, least, cells, totals, job.stop)
        if size < room or room > most:
            return cells[:size].copy(), totals[:size].copy()
        room = min(16 * room, most + 1)


@kernel
def _cells(
    codes: Array,
    weights: Array,
    bits: Array,
    values: Array,
    kinds: Array,
    rows: Array,
    first: int,
    least: int,
    cells: Array,
    totals: Array,
    stop: Array,
) -> int:
    """The cells whose first dimension is this one, or with -1 the cell of all rows, until `cells` is full."""
    if first < 0:
        _note(rows, 0, len(rows), 0, values, kinds, cells[0], totals[0])
        cells[0, 2] = _weight(rows, 0, len(rows), weights)
        return 1
    spare, tallies, seen = np.empty_like(rows), np.zeros(codes.max() + 1, np.int64), np.empty(len(rows), np.uint32)
    # A frame: its rows, its cell's mask, the dimension that sorts them, and where the next value's run begins.
    stack, height, size = np.empty((len(codes) + 1, 5), np.int64), 1, 0
    fewest = -(-least // weights.max())  # rows that can weigh enough
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4] = 0, len(rows), 0, first - 1, len(rows)
    while height and size < len(cells) and not stop[0]:
        begin, end, mask, dimension, at = stack[height - 1]
        if at == end:
            if dimension + 1 == (len(codes) if height > 1 else first + 1):
                height -= 1
            else:
                _gather(rows, begin, end, codes[dimension + 1], spare, tallies, seen)
                stack[height - 1, 3], stack[height - 1, 4] = dimension + 1, begin
            continue
        after, own = at + 1, codes[dimension, rows[at]]
        while after < end and codes[dimension, rows[unsigned(after)]] == own:
            after += 1
        stack[height - 1, 4] = after
        cells[size, 2] = _weight(rows, at, after, weights) if after - at >= fewest else 0
        if cells[size, 2] >= least:
            _note(rows, at, after, mask | bits[dimension], values, kinds, cells[size], totals[size])
            stack[height, 0], stack[height, 1], stack[height, 2] = at, after, mask | bits[dimension]
            stack[height, 3], stack[height, 4] = dimension, after
            height, size = height + 1, size + 1
    return size


@kernel
def _gather(rows: Array, begin: int, end: int, codes: Array, spare: Array, tallies: Array, seen: Array) -> None:
    """Put rows of one code together, by counting. `tallies` is 0 before and after."""
    different, start = 0, begin
    for at in range(unsigned(begin), unsigned(end)):
        spare[at] = rows[at]
        seen[unsigned(different)] = code = codes[rows[at]]
        different += tallies[code] == 0
        tallies[code] += 1
    for each in range(different):
        tallies[seen[each]], start = start, start + tallies[seen[each]]
    for at in range(unsigned(begin), unsigned(end)):
        code = codes[spare[at]]
        rows[unsigned(tallies[code])] = spare[at]
        tallies[code] += 1
    for each in range(different):
        tallies[seen[each]] = 0


@step
def _weight(rows: Array, begin: int, end: int, weights: Array) -> int:
    total = 0
    for at in range(unsigned(begin), unsigned(end)):
        total += weights[rows[at]]
    return total


@kernel
def _note(
    rows: Array, begin: int, end: int, mask: int, values: Array, kinds: Array, cell: Array, totals: Array
) -> None:
    cell[0], cell[1] = rows[begin], mask
    for function in range(len(kinds)):
        totals[function] = 0 if kinds[function] == _SUM else rows[begin]
    for at in range(unsigned(begin), unsigned(end if len(kinds) else begin)):
        row = rows[at]
        for function in range(len(kinds)):
            value, kind = values[row, function], kinds[function]
            if kind == _SUM:
                totals[function] += value
                continue
            best = values[unsigned(totals[function]), function]
            if best != best or (value < best if kind == _MIN else value > best):  # NULL is NaN
                totals[function] = row
