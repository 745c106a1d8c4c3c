"""What must be learnt from a table's rows before they can become items: its ids, its flags and its bins."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from dbmine.kernels.attributes.scales import Position, Scale
from dbmine.kernels.job import Array, Job

_CELL_BYTES = 48
GRAIN = 50_000  # rows from which columns are worth threads


class Cuts(NamedTuple):
    """One group's items of an ordered attribute. Item i holds the positions from lows[i] up to the next."""

    lows: list[Position]
    texts: list[str]
    are_bins: bool  # otherwise each item is one position


class Fitted(NamedTuple):
    column: str
    attribute: Attribute
    is_bare: bool  # a flag that is one item
    cuts: list[Cuts]  # by group; none for categories and bare flags


@dataclass(frozen=True)
class Table:
    rows: pa.Table  # those that have a key
    groups: Array
    members: Sequence[Array | slice]  # the rows of each group
    fitted: list[Fitted]  # ids are left out


def fit(
    rows: pa.Table,
    job: Job,
    attributes: Sequence[tuple[str, str, str]],
    bins: int,
    flags: bool | None,
    drop_ids: bool,
    target: str | None,
) -> Table:
    """`attributes` has the column, name and kind of each. The one named `target` is never an id or a bare flag."""
    job.keep(len(rows) * len(attributes) * _CELL_BYTES, "Mine fewer rows or columns")
    is_keyed = "basket" in rows.column_names
    rows = arrow.with_known(rows, "basket", job) if is_keyed else rows
    read = {column: read_attribute(name, kind, rows[column], job) for column, name, kind in attributes}
    if drop_ids:
        check_file(read, attributes, is_keyed, job)
    ids = [column for column, each in read.items() if drop_ids and each.name != target and each.is_id]
    bare = bare_flags(read, ids, flags, target)
    groups = arrow.groups_of(rows)
    members = arrow.group_rows(groups) if groups.any() else [slice(None)]

    def fit_column(column: str) -> Fitted:
        attribute, is_bare = read[column], column in bare
        cuts = [] if is_bare or isinstance(attribute, Categories) else [_cuts(attribute, own, bins) for own in members]
        return Fitted(column, attribute, is_bare, cuts)

    fitted = job.map(fit_column, [column for column in read if column not in ids], is_small=len(rows) < GRAIN)
    give_notices(fitted, [read[column].name for column in ids], job)
    return Table(rows, groups, members, fitted)


def describe(rows: pa.Table, job: Job, **options: Any) -> dict[str, pa.Table]:
    """The kernel that gives the fit alone."""
    return described(fit(rows, job, **options).fitted)


def described(fitted: Sequence[Fitted], rows: int | None = None) -> dict[str, pa.Table]:
    """In JSON, for each column that stays, whether it is bare, and its cuts. Any `rows` must come again."""
    text = json.dumps({each.column: (each.is_bare, each.cuts) for each in fitted} | {"rows": rows})
    return {"fit": arrow.table({"fit": arrow.texts([text])})}


def check_file(
    read: Mapping[str, Attribute], attributes: Sequence[tuple[str, str, str]], is_keyed: bool, job: Job
) -> None:
    """For signs that the columns come from a file that was misread."""
    if not is_keyed and all(kind == "text" for _, _, kind in attributes):
        refuse_basket_file(list(read.values()))
    if are_unnamed([each.name for each in read.values()]):
        job.notices.append(
            "The columns have no names. If the file has a title above its heading, write read_csv(…, skip = 1); "
            "if it has a basket on each line, write read_baskets(…)."
        )


def bare_flags(read: Mapping[str, Attribute], ids: Sequence[str], flags: bool | None, target: str | None) -> list[str]:
    others = {column: each for column, each in read.items() if each.name != target}
    flagged = [column for column, each in others.items() if isinstance(each, Ordered) and each.is_flag]
    return flagged if (len(flagged) + len(ids) == len(others) if flags is None else flags) else []


def _cuts(attribute: Ordered, rows: Array | slice, bins: int) -> Cuts:
    values, counts = np.unique(attribute.positions[rows][attribute.known[rows]], return_counts=True)
    return cuts_of(values, counts, bins, attribute.scale)


def cuts_of(values: Array, counts: Array, bins: int, scale: Scale, before: Array | None = None) -> Cuts:
    """`before` is of the finite values, as `equal_depth` takes it."""
    finite = scale.is_finite(values)
    if finite.sum() <= MAX_CATEGORIES:
        return Cuts(values.tolist(), [scale.text(value) for value in values.tolist()], are_bins=False)
    edges, texts = equal_depth(values[finite], counts[finite], bins, scale, before)
    below, above = values[:1][~finite[:1]].tolist(), values[-1:][~finite[-1:]].tolist()
    lows = [*below, values[finite.argmax()].item(), *edges, *above]
    return Cuts(lows, [*map(scale.text, below), *texts, *map(scale.text, above)], are_bins=True)


def give_notices(fitted: Sequence[Fitted], ids: list[str], job: Job) -> None:
    read = [each.attribute for each in fitted]
    numeric_text = [each.name for each in read if isinstance(each, Ordered) and each.was_text]
    strays = [f"{each.name} (for '{each.stray}')" for each in read if isinstance(each, Categories) and each.stray]
    binned = [each.attribute.name for each in fitted if any(cuts.are_bins for cuts in each.cuts)]
    for names, message in (
        (ids, "Left out as an id: {}. Name a column in RELATED TO to keep it."),
        (numeric_text, "Text read as numbers, with blanks as missing: {}."),
        (strays, "Taken as categories, as not every value is a number: {}."),
        (binned, "Put in equal-depth bins: {}."),
    ):
        if names:
            job.notices.append(message.format(", ".join(names)))
