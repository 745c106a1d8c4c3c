"""Attributes as `read_attributes` finds them, from a summary of each part.

That takes one pass. Text with very many values takes more, and so does an id that is out of order.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import (
    ID_ROWS,
    Categories,
    Ordered,
    are_different_wholes,
    read_categories,
    read_text,
    spans_as_id,
)
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import hashed
from dbmine.kernels.parts import Parts, TableParts
from dbmine.learners import attributes as whole
from dbmine.learners.parts.values import Texts, all_differ, hashes_of, recounted
from dbmine.models.attributes import Attribute

Coder = Callable[[pa.Table, Job], list[Array]]


@dataclass(frozen=True)
class _Numbers:
    given: int = 0  # rows that are not NULL
    known: int = 0  # and finite
    huge: int = 0
    spans: tuple[tuple[float, float], ...] | None = ()  # each part's least and greatest, while it may be an id

    @classmethod
    def of(cls, values: Array, nulls: int, may_be_id: bool = False) -> "_Numbers":
        is_plain = not len(values) or -1e150 <= values.min() <= values.max() <= 1e150
        known = values if is_plain else values[np.isfinite(values)]
        spans = None
        if may_be_id and are_different_wholes(known):
            spans = ((float(known.min()), float(known.max())),) if len(known) else ()
        return cls(len(values) - nulls, len(known), 0 if is_plain else whole.count_huge(values), spans)

    def merged(self, other: "_Numbers") -> "_Numbers":
        spans = None if self.spans is None or other.spans is None else self.spans + other.spans
        return _Numbers(self.given + other.given, self.known + other.known, self.huge + other.huge, spans)

    def attribute(self, given: Attribute, rows: int, refuses_infinity: bool) -> Attribute:
        return whole.number_attribute(given, rows - self.given, rows - self.known, self.huge * refuses_infinity)


@dataclass(frozen=True)
class _Lists:
    lengths: set[int]
    elements: list[_Numbers]

    @classmethod
    def of(cls, lists: pa.ChunkedArray) -> "_Lists":
        lengths = whole.lengths_of(lists)
        values = whole.element_values(lists, max(lengths, default=0)) if len(lengths) < 2 else ()
        return cls(lengths, [_Numbers.of(own, int(np.isnan(own).sum())) for own in values])

    def merged(self, other: "_Lists") -> "_Lists":
        pairs = zip_longest(self.elements, other.elements, fillvalue=_Numbers())
        return _Lists(self.lengths | other.lengths, [one.merged(two) for one, two in pairs])


_Survey = tuple[int, dict[str, Any]]  # the number of rows, and each column's Texts, _Lists or _Numbers


def read_in_parts(
    rows: TableParts,
    job: Job,
    attributes: Sequence[Sequence[Any]],
    may_be_ids: Sequence[str],
    refuses_infinity: bool = False,
) -> tuple[list[Attribute], Coder]:
    """The attributes, and what gives a part's column for each."""
    return read_counting(rows, job, attributes, may_be_ids, refuses_infinity)[1:]


def read_counting(
    rows: TableParts, job: Job, attributes: Sequence[Sequence[Any]], may_be_ids: Sequence[str], refuses_infinity: bool
) -> tuple[int, list[Attribute], Coder]:
    """The same, after the number of rows."""
    given = {column: Attribute(*rest) for column, *rest in attributes}
    count, summaries = rows.total(partial(_survey, given, may_be_ids), _merged, job)
    found: dict[str, list[Attribute]] = {}
    judged: dict[str, Categories | Ordered] = {}
    for column, attribute in given.items():
        own = summaries[column]
        if isinstance(own, Texts):
            parts = rows.viewed(partial(_texts, column, attribute.kind))
            judged[column], weights = _judged(attribute, own, parts, count, column in may_be_ids, job)
            found[column] = [whole.text_attribute(attribute, judged[column], weights)[0]]
        elif isinstance(own, _Lists):
            elements = zip(
                whole.element_attributes(attribute, own.lengths, column in may_be_ids), own.elements, strict=False
            )
            found[column] = [numbers.attribute(each, count, refuses_infinity) for each, numbers in elements]
        elif attribute.kind == "flag":
            found[column] = [whole.flag_attribute(attribute, count - own.given)]
        else:
            found[column] = [own.attribute(attribute, count, refuses_infinity)]

    def is_id(column: str) -> bool:
        if isinstance(text := judged.get(column), Categories):
            return text.is_id
        if [each.kind for each in found[column]] != ["number"]:
            return False
        values = rows.viewed(partial(_coded, given, {column: found[column]}))
        if isinstance(own := summaries[column], Texts):
            own = values.total(_numbers_of, _Numbers.merged, job)
        return _is_running_number(given[column].name, own, values, job)

    kept = whole.kept_columns(given, found, judged, list(filter(is_id, may_be_ids)), count, job, bool(may_be_ids))
    found = {column: found[column] for column in kept}
    return count, [each for own in found.values() for each in own], partial(_coded, given, found)


def _survey(given: Mapping[str, Attribute], may_be_ids: Sequence[str], rows: pa.Table, job: Job) -> _Survey:
    def summary(column: str) -> Texts | _Lists | _Numbers:
        kind, values = given[column].kind, rows[column]
        if kind in whole.TEXT_KINDS:
            return _texts(column, kind, rows, job).bounded()
        if kind == "vector":
            return _Lists.of(values)
        if kind == "flag":
            return _Numbers(len(values) - values.null_count)
        return _Numbers.of(arrow.floats(values), values.null_count, column in may_be_ids)

    return len(rows), {column: summary(column) for column in given}


def _merged(one: _Survey, other: _Survey) -> _Survey:
    return one[0] + other[0], {column: own.merged(other[1][column]) for column, own in one[1].items()}


def _texts(column: str, kind: str, rows: pa.Table, job: Job) -> Texts:
    return Texts.of(kind, rows[column], job)


def _judged(
    attribute: Attribute, texts: Texts, parts: Parts[Texts], rows: int, may_go: bool, job: Job
) -> tuple[Categories | Ordered, Array]:
    """With the weights of its rows. Numbers and ids need no true counts."""

    def judge(own: Texts) -> tuple[Categories | Ordered, Array]:
        text, weights = own.as_categories(attribute.name, rows)
        is_text = attribute.kind == "text"
        return read_text(text, True, f"{attribute.subject}::VARCHAR", own.surplus) if is_text else text, weights

    judged, weights = judge(texts)
    if isinstance(judged, Ordered):
        return judged, weights
    is_whole = texts.surplus is None
    may_be_id = may_go and attribute.kind != "other" and texts.known >= ID_ROWS and not texts.repeats
    if may_be_id and (
        len(texts.values) == texts.known if is_whole else all_differ(parts.viewed(hashes_of), texts.known, job)
    ):
        return replace(judged, is_id=True), weights
    return (judged, weights) if is_whole else judge(recounted(texts, parts, job))


def _numbers_of(columns: list[Array], _: Job) -> _Numbers:
    return _Numbers.of(columns[0], 0, may_be_id=True)


def _is_running_number(name: str, numbers: _Numbers, values: Parts[list[Array]], job: Job) -> bool:
    spans = sorted(numbers.spans or ())
    if not spans or not spans_as_id(name, numbers.known, max(high for _, high in spans) - spans[0][0]):
        return False
    are_apart = all(one[1] < other[0] for one, other in pairwise(spans))
    return are_apart or all_differ(values.viewed(_hashes), numbers.known, job)


def _hashes(columns: list[Array], _: Job) -> Array:
    known = columns[0][~np.isnan(columns[0])] + 0.0
    return hashed([known], len(known))


def _coded(
    given: Mapping[str, Attribute], found: Mapping[str, list[Attribute]], rows: pa.Table, job: Job
) -> list[Array]:
    return [each for column, own in found.items() for each in _columns(given[column], own, rows[column], job)]


def _columns(given: Attribute, found: list[Attribute], column: pa.ChunkedArray, job: Job) -> list[Array]:
    if given.kind == "flag":
        return [whole.flag_codes(column)]
    if given.kind in whole.TEXT_KINDS:
        return [_of_text(found[0], read_categories(given.name, given.kind, column, job))]
    if given.kind == "vector":
        length = len(found) if len(found) > 1 else max(whole.lengths_of(column), default=0)
        numbers = list(whole.element_values(column, length))
    else:
        numbers = [arrow.floats(column)]
    return [whole.finite(own) if each.has_missing else own for each, own in zip(found, numbers, strict=True)]


def _of_text(attribute: Attribute, text: Categories) -> Array:
    if attribute.categories:
        places = pc.index_in(text.values, arrow.texts(attribute.categories).cast(text.values.type))
        codes = np.where(arrow.truths(places.is_valid()), arrow.view(places), np.int32(-1))
        return np.append(codes, np.int32(-1))[text.codes]
    judged = read_text(text, True, "") if attribute.kind == "number" else text
    return (
        whole.text_attribute(attribute, judged)[1]
        if isinstance(judged, Ordered)
        else np.full(len(text.codes), math.nan)
    )
