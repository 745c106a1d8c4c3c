"""The kernel that turns a table of attributes into (basket, item) rows, and lists the items."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.attributes.fitting import GRAIN, Fitted, fit
from dbmine.kernels.attributes.reading import Attribute, Categories
from dbmine.kernels.job import Array, Job


def itemize(rows: pa.Table, job: Job, ranges: bool = False, **options: Any) -> dict[str, pa.Table]:
    """Without a `basket` column, each row is a basket. The options are those of `fit`."""
    table = fit(rows, job, **options)
    rows, read = table.rows, [each.attribute for each in table.fitted]
    found = job.map(lambda each: _items_of(each, table.members), table.fitted, is_small=len(rows) < GRAIN)
    bins: dict[str, tuple[int, int]] = {}  # under `ranges`: the first and the last of each item that has any, from 1
    for index, each in enumerate(table.fitted if ranges else ()):
        if any(cuts.are_bins for cuts in each.cuts):
            read[index], found[index] = _with_ranges(each, found[index][0], bins)
    items = sorted({(label, each.name) for each, (_, labels) in zip(read, found, strict=True) for label in labels})
    code_of = {item: code for code, item in enumerate(items, 1)}
    columns = [
        np.array([*(code_of[label, each.name] for label in labels), -1], np.int32)[own]
        for each, (own, labels) in zip(read, found, strict=True)
    ]
    keys = arrow.keys(rows["basket"], job) if "basket" in rows.column_names else np.arange(len(rows))
    carried = {"_group": table.groups, "basket": keys}
    if "weight" in rows.column_names:
        carried["weight"] = arrow.numbers(rows["weight"], np.int64)
    item_table = {
        "code": arrow.wrap(np.arange(1, len(items) + 1, dtype=np.int32)),
        "label": arrow.texts([label for label, _ in items]),
        "attribute": arrow.texts([name for _, name in items]),
        "first_bin": arrow.wrap(np.array([bins.get(label, (0, 0))[0] for label, _ in items], np.int32)),
        "last_bin": arrow.wrap(np.array([bins.get(label, (0, 0))[1] for label, _ in items], np.int32)),
    }
    return {"baskets": _long_form(read, columns, carried), "items": arrow.table(item_table)}


def _items_of(fitted: Fitted, members: Sequence[Array | slice]) -> tuple[Array, list[str]]:
    """Each row's item, or -1, and the items' labels."""
    attribute = fitted.attribute
    if isinstance(attribute, Categories):
        return attribute.codes, [f"{attribute.name}={value}" for value in attribute.values.to_pylist()]
    if fitted.is_bare:
        return np.where(attribute.known & (attribute.positions == 1), 0, -1), [attribute.name]
    own = np.empty(len(attribute.known), np.int32)
    labels: list[str] = []
    for rows, cuts in zip(members, fitted.cuts, strict=True):
        places = np.array(cuts.lows[1:], attribute.positions.dtype).searchsorted(attribute.positions[rows], "right")
        own[rows] = np.where(attribute.known[rows], places + len(labels), -1)
        labels += (f"{attribute.name}={text}" for text in cuts.texts)
    return own, labels


def _with_ranges(
    fitted: Fitted, own: Array, bins: dict[str, tuple[int, int]]
) -> tuple[Categories, tuple[Array, list[str]]]:
    """A row has every run of bins that its own is in, but for the run of them all."""
    name, labels, holders, before = fitted.attribute.name, [], [], 0
    for cuts in fitted.cuts:
        texts = cuts.texts
        for first, last in combinations_with_replacement(range(len(texts)), 2):
            if first == last or (cuts.are_bins and last - first < len(texts) - 1):
                low = texts[first].partition(", ")[0].removeprefix("[")
                high = texts[last].partition(", ")[2] or f"{texts[last]}]"
                labels.append(f"{name}={texts[first] if first == last else f'[{low}, {high}'}")
                bins[labels[-1]] = first + 1, last + 1
                holders.append(np.flatnonzero((own >= before + first) & (own <= before + last)))
        before += len(texts)
    items = np.arange(len(labels)).repeat(list(map(len, holders)))
    return Categories(name, items, arrow.texts(labels), np.concatenate(holders)), (items, labels)


def _long_form(read: Sequence[Attribute], columns: Sequence[Array], carried: Mapping[str, Array]) -> pa.Table:
    """A row's own cells lie together, and there is at least one, so that a basket with no item counts."""
    elements = {
        index: rows
        for index, each in enumerate(read)
        if isinstance(each, Categories) and (rows := each.rows) is not None
    }
    plain = [column for index, column in enumerate(columns) if index not in elements] or [
        np.full(len(carried["basket"]), -1, np.int32)
    ]

    def spread(values: Array) -> Array:
        return arrow.joined([values.repeat(len(plain)), *(values[rows] for rows in elements.values())], values.dtype)

    items = arrow.joined([np.stack(plain, axis=1).ravel(), *(columns[index] for index in elements)], np.int32)
    spread_out = {name: arrow.wrap(spread(values)) for name, values in carried.items()}
    return arrow.table(spread_out | {"item": arrow.wrap(items, items >= 0)})
