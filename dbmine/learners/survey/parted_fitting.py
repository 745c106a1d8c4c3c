"""The ids, flags and bins of attributes that are to become items, from rows that lie in parts."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes import fitting
from dbmine.kernels.attributes.bins import depths, round_edges
from dbmine.kernels.attributes.reading import (
    ID_ROWS,
    Attribute,
    Categories,
    Ordered,
    read_text,
    telling_values,
)
from dbmine.kernels.attributes.scales import SCALES
from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import Parts, TableParts
from dbmine.learners.parts.values import Texts
from dbmine.learners.survey.excerpts import Excerpt, Marks
from dbmine.learners.survey.stretches import Stretch, Stretches
from dbmine.learners.survey.tallies import Tally, in_order, tallied
from dbmine.models import attributes as models

_FIRST_TEXTS = 10_000  # by which a basket file is known

Given = Sequence[tuple[str, str, str]]  # each attribute's column, name and kind
_Telling = dict[int, tuple[pa.Array, int]]  # some texts of each column, and the surplus of all


class _Numbers(NamedTuple):
    """An ordered attribute's values."""

    stretches: Stretches
    at: int
    were_text: bool

    @property
    def excerpt(self) -> Excerpt:
        own = self.stretches.excerpts[self.at]
        are_whole = self.were_text and own.are_wholes and np.abs(own.values).max(initial=0) < 2**53
        return replace(own, values=own.values.astype(np.int64)) if are_whole else own


def describe(
    rows: TableParts, job: Job, attributes: Given, bins: int, flags: bool | None, drop_ids: bool, target: str | None
) -> dict[str, pa.Table]:
    """As `fitting.describe`, without FOR EACH."""
    is_keyed = "basket" in rows.schema.names
    if is_keyed and (keyless := rows.total(_keyless, operator.add, job)):
        job.notices.append(arrow.left_out(keyless, "PER"))
    parts = rows.viewed(_keyed) if is_keyed else rows
    given = Stretches(parts, partial(_tallies, attributes), job, bins + 2)  # a value that fills a bin is among those
    read, numbers, unique = _read(parts, given, attributes, job)
    if drop_ids:
        fitting.check_file(read, attributes, is_keyed, job)
    ids = [column for column in unique if drop_ids and read[column].name != target]
    bare = fitting.bare_flags(read, ids, flags, target)
    cuts = _cuts({column: own for column, own in numbers.items() if column not in (*ids, *bare)}, read, bins)
    fitted = [
        fitting.Fitted(column, each, column in bare, [cuts[column]] if column in cuts else [])
        for column, each in read.items()
        if column not in ids
    ]
    fitting.give_notices(fitted, [read[column].name for column in ids], job)
    return fitting.described(fitted, given.excerpts[0].rows)


def _keyless(rows: pa.Table, _: Job) -> int:
    return int(rows["basket"].null_count)


def _keyed(rows: pa.Table, job: Job) -> pa.Table:
    return arrow.with_known(rows, "basket", job)


def _read(
    parts: Parts[pa.Table], given: Stretches, attributes: Given, job: Job
) -> tuple[dict[str, Attribute], dict[str, _Numbers], list[str]]:
    """Each attribute with only some of its values; the ordered ones' tallies; and the columns that are like ids."""
    read = _read_texts(attributes, given, job)
    numbers = {column: _Numbers(given, at, False) for at, (column, _, kind) in enumerate(attributes) if kind in SCALES}
    if numeric := [each for each in attributes if isinstance(read.get(each[0]), Ordered)]:
        converted = Stretches(parts, partial(_number_tallies, numeric), job, given.commonest)
        numbers |= {column: _Numbers(converted, at, True) for at, (column, _, _) in enumerate(numeric)}
    unique = []
    for (column, name, kind), own in zip(attributes, given.excerpts.values(), strict=True):
        if kind == "digits" and column in numbers and numbers[column].excerpt.size < own.size:
            del numbers[column], read[column]  # doubles cannot tell them apart
        if column in numbers:
            own, text = numbers[column].excerpt, read.get(column)
            scale, was_text = (text.scale, text.was_text) if isinstance(text, Ordered) else (SCALES[kind], False)
            read[column] = Ordered(name, own.values, np.ones(len(own.values), bool), scale, was_text)
            is_id = scale is SCALES["number"] and own.size == own.total > 0 and own.is_running_number
        else:
            read.setdefault(column, Categories(name, np.arange(len(own.values)), own.values))
            is_id = own.size == own.total >= ID_ROWS
        unique += [column] * is_id
    return {column: read[column] for column, _, _ in attributes}, numbers, unique


def _tallies(attributes: Given, rows: pa.Table, job: Job) -> list[Tally]:
    """Lists and 'other' values are categories whatever they hold, so their rows only count as NULLs."""

    def tally(column: str, name: str, kind: str) -> Tally:
        attribute = models.Attribute(name, "", kind)
        if kind in SCALES:
            return tallied(attribute, rows[column], None, job)
        if kind in ("list", "other"):
            return Tally(attribute, arrow.texts([]), np.empty(0, np.int64), len(rows))
        texts = Texts.of(kind, rows[column], job)
        return Tally(attribute, texts.values, texts.counts, len(rows) - texts.known)

    return [tally(*each) for each in attributes]


def _number_tallies(attributes: Given, rows: pa.Table, job: Job) -> list[Tally]:
    """Of texts that are numbers or blank."""

    def tally(texts: Tally) -> Tally:
        own = texts.only(np.flatnonzero(arrow.view(pc.binary_length(texts.values))))
        return Tally(texts.attribute, arrow.view(own.values.cast(pa.float64())), own.counts, len(rows) - own.total)

    return [in_order([tally(each)], job) for each in _tallies(attributes, rows, job)]


def _read_texts(attributes: Given, given: Stretches, job: Job) -> dict[str, Attribute]:
    """The columns that may be numbers, judged by a few of their values."""
    own = {at: given.excerpts[at] for at, (_, _, kind) in enumerate(attributes) if kind in ("text", "digits")}
    abridged = [at for at, each in own.items() if not each.has_all]
    telling = given.parts.total(partial(_telling, abridged), _telling_both, job) if abridged else {}
    read = {}
    for at, excerpt in own.items():
        (column, name, kind), (values, surplus) = attributes[at], telling.get(at, (excerpt.values, None))
        codes = np.append(np.arange(len(values)), np.full(min(excerpt.rows - len(values), 10), -1))
        read[column] = read_text(Categories(name, codes, values), kind == "text", "[column]", surplus)
    return read


def _telling(columns: Sequence[int], part: Stretch, _: Job) -> _Telling:
    return {at: _abridged(part.tallies[at].values) for at in columns}


def _telling_both(one: _Telling, other: _Telling) -> _Telling:
    return {
        at: (_abridged(pa.concat_arrays([values, other[at][0]]).sort())[0], surplus + other[at][1])
        for at, (values, surplus) in one.items()
    }


def _abridged(values: pa.Array) -> tuple[pa.Array, int]:
    telling, surplus = telling_values(values)
    return pa.concat_arrays([values[:_FIRST_TEXTS], telling]).unique().sort(), surplus


def _cuts(numbers: Mapping[str, _Numbers], read: Mapping[str, Attribute], bins: int) -> dict[str, fitting.Cuts]:
    """One pass finds the values at the bins' depths, and another those beside the round edges near them."""
    scales = {column: each.scale for column, each in read.items() if isinstance(each, Ordered)}

    def at_depths(column: str, own: Excerpt) -> Marks:
        start = own.before[own.finite.start]
        return Marks(ranks=[start + each for each in depths(own.counts[own.finite], _before(own), bins)])

    def at_edges(column: str, own: Excerpt) -> Marks:
        values, counts = own.values[own.finite], own.counts[own.finite]
        return Marks(values=round_edges(values, counts, bins, scales[column], _before(own)))

    abridged = {column: each for column, each in numbers.items() if not each.excerpt.has_all}
    for marks, stretches in product((at_depths, at_edges), {each.stretches for each in abridged.values()}):
        stretches.look_up(
            {each.at: marks(column, each.excerpt) for column, each in abridged.items() if each.stretches is stretches}
        )
    excerpts = {column: each.excerpt for column, each in numbers.items()}
    return {
        column: fitting.cuts_of(own.values, own.counts, bins, scales[column], None if own.has_all else _before(own))
        for column, own in excerpts.items()
    }


def _before(excerpt: Excerpt) -> Array:
    through = excerpt.through(excerpt.finite)
    return np.append(through - excerpt.counts[excerpt.finite], through[-1])
