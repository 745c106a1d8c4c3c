"""A table's columns as attributes: numbers with NaN where they are missing, and categories as codes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import (
    Categories,
    Ordered,
    are_different_wholes,
    are_unnamed,
    is_running_number,
    read_attribute,
)
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import is_missing
from dbmine.models.attributes import Attribute
from dbmine.prepare.values import TERMS, element_source
from dbmine.quoting import literal

if TYPE_CHECKING:
    from dbmine.learners.documents import Corpus

MAX_CATEGORIES = 1000
MISSING = "Some values are missing in"
TEXT_KINDS = ("text", "uuid", "other")
_ROWS_PER_CATEGORY = 8
_HUGE = 1e150  # its square is still finite
_CELL_BYTES = 24
_GRAIN = 50_000  # rows from which columns are worth threads

Read = tuple[Attribute, Array]


def read_input(
    rows: pa.Table, job: Job, attributes: Sequence[Sequence[Any]], **options: Any
) -> tuple[list[Read], "Corpus | None"]:
    """Attributes, or else one list of terms with its corpus."""
    if not attributes or Attribute(*attributes[0][1:]).kind != TERMS:
        return read_attributes(rows, job, attributes, **options), None
    from dbmine.learners.documents import read_documents

    attribute, documents, corpus = read_documents(rows, job, attributes[0])
    return [(attribute, documents)], corpus


def read_attributes(
    rows: pa.Table,
    job: Job,
    attributes: Sequence[Sequence[Any]],
    may_be_ids: Sequence[str],
    refuses_infinity: bool = False,
    may_keep_none: bool = False,
) -> list[Read]:
    """`attributes` has each one's column and then the first fields of an Attribute. A vector becomes its elements."""
    job.keep(len(rows) * len(attributes) * _CELL_BYTES, "Use fewer rows or attributes")
    given = {column: Attribute(*rest) for column, *rest in attributes}
    judged = {
        column: read_attribute(each.name, each.kind, rows[column], job, as_categories=f"{each.subject}::VARCHAR")
        for column, each in given.items()
        if each.kind in TEXT_KINDS
    }

    def read(column: str) -> list[Read]:
        attribute = given[column]
        if column in judged:
            return [text_attribute(attribute, judged[column])]
        if attribute.kind == "vector":
            return _elements(attribute, rows[column], column in may_be_ids, refuses_infinity)
        if attribute.kind == "flag":
            return [(flag_attribute(attribute, rows[column].null_count), flag_codes(rows[column]))]
        return [_number(attribute, arrow.floats(rows[column]), rows[column].null_count, refuses_infinity)]

    found = dict(zip(given, job.map(read, given, is_small=len(rows) < _GRAIN), strict=True))
    ids = [column for column in may_be_ids if found[column] and _is_id(judged.get(column), *found[column][0])]
    bare = {column: [attribute for attribute, _ in own] for column, own in found.items()}
    kept = kept_columns(given, bare, judged, ids, len(rows), job, bool(may_be_ids), may_keep_none)
    return [each for column in kept for each in found[column]]


def kept_columns(
    given: Mapping[str, Attribute],
    found: Mapping[str, list[Attribute]],
    judged: Mapping[str, Categories | Ordered],
    ids: Sequence[str],
    rows: int,
    job: Job,
    are_implied: bool,
    may_keep_none: bool = False,
) -> list[str]:
    """Tells the user what became of the columns. They `are_implied` if the statement does not name them all."""
    kept = {column: own for column, own in found.items() if own and column not in ids}
    if not kept and not may_keep_none:
        names = ", ".join(each.name for each in given.values())
        raise DataError(
            f"No attribute is left, as each looks like an id or is no vector: {names}. Name one in RELATED TO."
        )
    if are_implied and are_unnamed([each.name for each in given.values()]):
        job.notices.append(
            "The columns have no names. If the file has a title above them, write read_csv(…, skip = 1)."
        )
    reasons = {
        "Left out as an id: {}. Name a column in RELATED TO to keep it.": ids,
        "Left out, as the lists differ in length: {}.": [column for column, own in found.items() if not own],
        **_remarks(kept, judged, rows),
    }
    job.notices += [text.format(", ".join(given[each].name for each in own)) for text, own in reasons.items() if own]
    return list(kept)


def _remarks(
    kept: Mapping[str, list[Attribute]], judged: Mapping[str, Categories | Ordered], rows: int
) -> dict[str, list[str]]:
    """The columns that each notice is about."""
    texts = {column: own[0] for column, own in kept.items() if column in judged}
    return {
        "Text read as numbers, with blanks as missing: {}.": [
            at for at, each in texts.items() if each.kind == "number"
        ],
        "Taken as categories, as not every value is a number: {}.": [
            at for at in texts if getattr(judged[at], "stray", None)
        ],
        f"Beyond the {MAX_CATEGORIES:,} commonest, categories count as missing in: {{}}.": [
            at for at, each in texts.items() if each.has_others
        ],
        f"{MISSING}: {{}}. Their rows are kept.": [
            at for at, own in kept.items() if any(each.has_missing for each in own)
        ],
        "Whole sentences are taken as categories in: {}. To learn from the words, write RELATED TO terms(…).": [
            at for at, each in texts.items() if _are_sentences(each.categories)
        ],
        "Most categories have only a few rows, which invites chance findings, in: {}.": [
            at for at, each in texts.items() if len(each.categories) > max(rows / _ROWS_PER_CATEGORY, 50)
        ],
    }


def _are_sentences(categories: Sequence[str]) -> bool:
    return len(categories) > 50 and 2 * sum(each.count(" ") > 4 for each in categories) > len(categories)


def _elements(attribute: Attribute, lists: pa.ChunkedArray, may_go: bool, refuses_infinity: bool) -> list[Read]:
    lengths = lengths_of(lists)
    elements = element_attributes(attribute, lengths, may_go)
    values = list(element_values(lists, max(lengths, default=0))) if elements else []
    return [
        _number(element, own, int(np.isnan(own).sum()), refuses_infinity)
        for element, own in zip(elements, values, strict=True)
    ]


def lengths_of(lists: pa.ChunkedArray) -> set[int]:
    """Of the shortest and the longest."""
    return {each.as_py() for each in pc.min_max(pc.list_value_length(lists)).values() if each.is_valid}


def element_attributes(attribute: Attribute, lengths: set[int], may_go: bool) -> list[Attribute]:
    """Nothing if the lists are no vectors and the column may be left out."""
    if len(lengths) > 1 and not may_go:
        raise DataError(
            f"{attribute.name} is no vector, as its lists have from {min(lengths)} to {max(lengths)} elements."
        )
    name, size = attribute.name, 0 if len(lengths) > 1 else max(lengths | {1})
    return [
        Attribute(
            f"{name}[{at}]", element_source(attribute.source, at, size, name), "element", f"{attribute.subject}[{at}]"
        )
        for at in range(1, size + 1)
    ]


def element_values(lists: pa.ChunkedArray, length: int) -> Array:
    """[element, row]"""
    known = lists.filter(lists.is_valid()) if lists.null_count else lists
    values = np.full((max(length, 1), len(lists)), np.nan)
    values[:length, arrow.validity(lists) if lists.null_count else slice(None)] = (
        arrow.floats(pc.list_flatten(known)).reshape(len(known), length).T
    )
    return values


def _is_id(judged: Categories | Ordered | None, attribute: Attribute, column: Array) -> bool:
    if isinstance(judged, Categories):
        return judged.is_id
    may_be = attribute.kind == "number" and are_different_wholes(column[:100][~is_missing(column[:100])])
    return may_be and is_running_number(attribute.name, column[~np.isnan(column)])


def _number(attribute: Attribute, values: Array, nulls: int, refuses_infinity: bool) -> Read:
    if not nulls and values.min(initial=0) >= -_HUGE and values.max(initial=0) <= _HUGE:  # and so there is no NaN
        return number_attribute(attribute, 0, 0, 0), values
    missing = len(values) - int(np.count_nonzero(np.isfinite(values)))
    attribute = number_attribute(attribute, nulls, missing, count_huge(values) if refuses_infinity else 0)
    return attribute, finite(values) if missing > nulls else values


def count_huge(values: Array) -> int:
    return int(np.count_nonzero(values > _HUGE) + np.count_nonzero(values < -_HUGE))


def finite(values: Array) -> Array:
    """What is not finite is missing."""
    return np.where(np.isfinite(values), values, np.nan)


def number_attribute(attribute: Attribute, nulls: int, missing: int, refused: int) -> Attribute:
    subject = f"epoch({attribute.subject})" if attribute.kind == "duration" else attribute.subject
    if refused:
        advice = "Leave them out with WHERE, or make them NULL."
        raise DataError(f"{attribute.name} is infinite or over 1e150 in {counted(refused, 'row')}. {advice}")
    if missing > nulls:
        subject = f"CASE WHEN isfinite({subject}) THEN {subject} END"
    return replace(attribute, subject=subject, has_missing=bool(missing))


def flag_attribute(attribute: Attribute, nulls: int) -> Attribute:
    return replace(attribute, categories=("false", "true"), has_missing=bool(nulls))


def flag_codes(column: pa.ChunkedArray) -> Array:
    return np.where(arrow.validity(column), arrow.numbers(column.cast(pa.int8()), np.int32), np.int32(-1))


def text_attribute(attribute: Attribute, judged: Categories | Ordered, weights: Array | None = None) -> Read:
    """Blank text is missing. `weights` has how many rows each of the judged ones stands for."""
    subject = attribute.subject
    if isinstance(judged, Ordered):
        if not judged.known.any():
            return replace(attribute, has_missing=bool(len(judged.known))), np.full(len(judged.known), np.nan)
        values = np.where(judged.known & np.isfinite(judged.positions), judged.positions, np.nan)
        changes: Any = {"kind": "number", "subject": f"try_cast({subject} AS DOUBLE)"}
        return replace(attribute, **changes, has_missing=not judged.known.all()), values
    if judged.padding:
        subject = f"trim({subject})" if judged.padding == " " else f"trim({subject}, {literal(judged.padding)})"
    counts = np.bincount(judged.codes + 1, weights, len(judged.values) + 1)[1:]
    is_blank = arrow.view(pc.binary_length(judged.values)) == 0
    if is_blank.any():
        subject, counts = f"nullif({subject}, '')", counts * ~is_blank
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_CATEGORIES)])
    codes = judged.codes
    if not len(kept):
        codes = np.full(len(codes), np.nan)
    elif len(kept) < len(counts):
        recoded = np.full(len(counts) + 1, -1, np.int32)
        recoded[kept] = np.arange(len(kept))
        codes = recoded[codes]
    rows = len(codes) if weights is None else weights.sum()
    facts = {"has_missing": bool(counts.sum() < rows), "has_others": bool(np.count_nonzero(counts) > len(kept))}
    categories = tuple(judged.values.take(arrow.wrap(kept)).to_pylist())
    return replace(attribute, subject=subject, categories=categories, **facts), codes  # type: ignore[arg-type]
