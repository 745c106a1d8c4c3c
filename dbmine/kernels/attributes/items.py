"""The kernel that turns a table of attributes into (basket, item) rows, and lists the items."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.attributes.bins import equal_depth
from dbmine.kernels.attributes.reading import (
    MAX_CATEGORIES,
    Attribute,
    Categories,
    Ordered,
    are_unnamed,
    read_attribute,
    refuse_basket_file,
)
from dbmine.kernels.job import Array, Job

_CELL_BYTES = 48
_GRAIN = 50_000  # rows from which columns are worth threads


def itemize(
    rows: pa.Table,
    job: Job,
    attributes: Sequence[tuple[str, str, str]],
    bins: int,
    flags: bool | None,
    drop_ids: bool,
    target: str | None,
) -> dict[str, pa.Table]:
    """`attributes` has the column, name and kind of each. Without a `basket` column, each row is a basket.

    The attribute named `target` is never an id or a bare flag.
    """
    job.keep(len(rows) * len(attributes) * _CELL_BYTES, "Mine fewer rows or columns")
    is_keyed = "basket" in rows.column_names
    if is_keyed:
        rows = arrow.with_known(rows, "basket", job)
    read = [read_attribute(name, kind, rows[column], job) for column, name, kind in attributes]
    if drop_ids and not is_keyed and all(kind == "text" for _, _, kind in attributes):
        refuse_basket_file(read)
    if drop_ids and are_unnamed(read):
        job.notices.append(
            "The columns have no names. If the file has a title above its heading, write read_csv(…, skip = 1); "
            "if it has a basket on each line, write read_baskets(…)."
        )
    ids = [attribute.name for attribute in read if drop_ids and attribute.name != target and attribute.is_id]
    read = [attribute for attribute in read if attribute.name not in ids]
    is_flag = [isinstance(attribute, Ordered) and attribute.name != target and attribute.is_flag for attribute in read]
    are_flags_bare = sum(is_flag) == len(read) - (target is not None) if flags is None else flags
    groups = arrow.numbers(rows["_group"], np.int32) if "_group" in rows.column_names else np.zeros(len(rows), np.int32)
    members = [slice(None)] if not groups.any() else arrow.group_rows(groups)

    def items_of(index: int) -> tuple[Array, list[str], bool]:
        attribute = read[index]
        if isinstance(attribute, Categories):
            return attribute.codes, [f"{attribute.name}={value}" for value in attribute.values.to_pylist()], False
        if are_flags_bare and is_flag[index]:
            return np.where(attribute.known & (attribute.positions == 1), 0, -1), [attribute.name], False
        return _ordered_items(attribute, members, bins)

    found = job.map(items_of, range(len(read))) if len(rows) > _GRAIN else list(map(items_of, range(len(read))))
    _give_notices(
        read, ids, [attribute.name for attribute, (_, _, is_binned) in zip(read, found, strict=True) if is_binned], job
    )
    items = sorted(
        {(label, attribute.name) for attribute, (_, labels, _) in zip(read, found, strict=True) for label in labels}
    )
    code_of = {item: code for code, item in enumerate(items, 1)}
    columns = [
        np.array([*(code_of[label, attribute.name] for label in labels), -1], np.int32)[own]
        for attribute, (own, labels, _) in zip(read, found, strict=True)
    ]
    keys = arrow.keys(rows["basket"], job) if is_keyed else np.arange(len(rows))
    carried = {"_group": groups, "basket": keys}
    if "weight" in rows.column_names:
        carried["weight"] = arrow.numbers(rows["weight"], np.int64)
    item_table = {
        "code": arrow.wrap(np.arange(1, len(items) + 1, dtype=np.int32)),
        "label": arrow.texts([label for label, _ in items]),
        "attribute": arrow.texts([name for _, name in items]),
    }
    return {"baskets": _long_form(read, columns, carried), "items": arrow.table(item_table)}


def _ordered_items(attribute: Ordered, members: Sequence[Array | slice], bins: int) -> tuple[Array, list[str], bool]:
    """Each row's item, the items' labels, and whether any are bins. Each group is binned by its own rows."""
    own = np.empty(len(attribute.known), np.int32)
    labels: list[str] = []
    is_binned = False
    for rows in members:
        positions, known = attribute.positions[rows], attribute.known[rows]
        values, counts = np.unique(positions[known], return_counts=True)
        finite = attribute.scale.is_finite(values)
        if finite.sum() > MAX_CATEGORIES:
            is_binned = True
            edges, texts = equal_depth(values[finite], counts[finite], bins, attribute.scale)
            if not finite[0]:
                edges, texts = [values[1], *edges], [attribute.scale.text(values[0].item()), *texts]
            if not finite[-1]:
                edges, texts = [*edges, values[-1]], [*texts, attribute.scale.text(values[-1].item())]
        else:
            edges, texts = values[1:].tolist(), [attribute.scale.text(value) for value in values.tolist()]
        own[rows] = np.where(known, np.array(edges, values.dtype).searchsorted(positions, "right") + len(labels), -1)
        labels += (f"{attribute.name}={text}" for text in texts)
    return own, labels, is_binned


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


def _give_notices(read: Sequence[Attribute], ids: list[str], binned: list[str], job: Job) -> None:
    numeric_text = [attribute.name for attribute in read if isinstance(attribute, Ordered) and attribute.was_text]
    strays = [f"{each.name} (for '{each.stray}')" for each in read if isinstance(each, Categories) and each.stray]
    for names, message in (
        (ids, "Left out as an id: {}. Name a column in RELATED TO to keep it."),
        (numeric_text, "Text read as numbers, with blanks as missing: {}."),
        (strays, "Taken as categories, as not every value is a number: {}."),
        (binned, "Put in equal-depth bins: {}."),
    ):
        if names:
            job.notices.append(message.format(", ".join(names)))
