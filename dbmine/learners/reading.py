"""From a table as it is to cases: its attributes, its target and its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import Categories, Ordered, are_unnamed, read_attribute
from dbmine.kernels.attributes.scales import SCALES
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, is_missing
from dbmine.kernels.learning.leaks import gives_away
from dbmine.learners.target import read_target, read_weights
from dbmine.models.attributes import Attribute
from dbmine.models.predictor import Predictor
from dbmine.quoting import literal

MAX_CATEGORIES = 1000
_ROWS_PER_CATEGORY = 8
_CELL_BYTES = 24
_GRAIN = 50_000  # rows from which columns are worth threads


@dataclass(frozen=True)
class Examples:
    """Cases, with what else their rows have."""

    cases: Cases
    keys: Array | None = None  # of PER
    times: Array | None = None  # of OVER
    unlabelled: Cases | None = None  # under self_training

    def take(self, rows: Array) -> "Examples":
        keys, times = (None if each is None else each[rows] for each in (self.keys, self.times))
        return Examples(self.cases.take(rows), keys, times, self.unlabelled)


@dataclass(frozen=True)
class Training:
    model: Predictor  # with no parts yet
    cases: Cases  # of all groups
    groups: Mapping[int, Examples]  # those that have a label


def read_training(
    rows: pa.Table,
    job: Job,
    attributes: Sequence[Sequence[Any]],
    target: Sequence[Any],
    may_be_ids: Sequence[str],
    settings: Mapping[str, Any],
) -> Training:
    """`attributes` has each one's column and then the first fields of an Attribute; `target` has those fields alone."""
    job.keep(len(rows) * len(attributes) * _CELL_BYTES, "Use fewer rows or attributes")
    if "time" in rows.column_names and rows["time"].null_count:
        raise DataError(f"OVER is NULL in {counted(rows['time'].null_count, 'row')}. Leave them out with WHERE.")
    read = _read_attributes(rows, {column: Attribute(*rest) for column, *rest in attributes}, may_be_ids, job)
    model, answers, is_known = read_target(rows["target"], Attribute(*target), settings, job)
    counts = read_weights(rows["weight"], job) if "weight" in rows.column_names else None
    is_counted = np.ones(len(rows), bool) if counts is None else counts > 0
    is_labelled, is_spare = is_known & is_counted, ~is_known & is_counted
    if is_spare.any() and not settings.get("self_training"):
        job.notices.append(f"Left out, as {model.target.name} is missing: {counted(int(is_spare.sum()), 'row')}.")
    levels = [len(attribute.categories) for attribute, _ in read]
    everything = Examples(
        Cases([column for _, column in read], levels, answers, model.classes, counts),
        _keys(rows["key"], job) if "key" in rows.column_names else None,
        arrow.floats(rows["time"]) if "time" in rows.column_names else None,
    )

    def labelled(own: Array | None) -> Examples:
        if own is None and is_labelled.all():
            return everything
        own = np.arange(len(rows)) if own is None else own
        spare = everything.cases.take(own[is_spare[own]]) if settings.get("self_training") else None
        return replace(everything.take(own[is_labelled[own]]), unlabelled=spare)

    whole = labelled(None)
    groups = [whole]
    if "_group" in rows.column_names:
        groups = list(map(labelled, arrow.group_rows(arrow.numbers(rows["_group"], np.int32))))
    known = tuple(attribute for attribute, _ in read)
    if leaks := [known[attribute].name for attribute in gives_away(whole.cases)]:
        job.notices.append(
            f"By itself, {' or '.join(leaks)} gives {model.target.name} away. "
            "If that is not known in time to predict, leave it out with RELATED TO * EXCLUDE (…)."
        )
    model = replace(model, attributes=known, prior=whole.cases.prior if len(whole.cases) else model.prior)
    return Training(model, whole.cases, {number: each for number, each in enumerate(groups) if len(each.cases)})


def with_typicals(model: Predictor, cases: Cases) -> Predictor:
    def typical(column: Array) -> float:
        known = column[~is_missing(column)]
        if not len(known):
            return 0.0
        return float(
            np.quantile(known, 0.5, method="lower") if column.dtype.kind == "f" else np.bincount(known).argmax()
        )

    rows = cases.sample(5000)
    pairs = zip(model.attributes, cases.columns, strict=True)
    return replace(model, attributes=tuple(replace(each, typical=typical(column[rows])) for each, column in pairs))


def _keys(column: pa.ChunkedArray, job: Job) -> Array:
    """A row with no key is a key by itself."""
    codes = arrow.encode(column, job, np.int64)[0]
    codes[codes < 0] = -1 - np.arange(column.null_count)
    return codes


def _read_attributes(
    rows: pa.Table, given: Mapping[str, Attribute], may_be_ids: Sequence[str], job: Job
) -> list[tuple[Attribute, Array]]:
    is_text = {column: not pa.types.is_floating(rows[column].type) for column in given}
    numbers = [column for column in given if not is_text[column]]
    read = dict(
        zip(
            numbers, job.map(lambda at: _number(given[at], rows[at]), numbers, is_small=len(rows) < _GRAIN), strict=True
        )
    )
    judged = {
        column: read_attribute(each.name, each.kind, rows[column], job, as_categories=f"{each.subject}::VARCHAR")
        for column, each in given.items()
        if is_text[column] and each.kind != "flag"
    }
    read |= {column: _text(given[column], each) for column, each in judged.items()}
    read |= {column: _flag(each, rows[column]) for column, each in given.items() if each.kind == "flag"}
    ids = [column for column in may_be_ids if _is_id(judged.get(column), *read[column])]
    kept = [column for column in given if column not in ids]
    if may_be_ids and are_unnamed([each.name for each in given.values()]):
        job.notices.append(
            "The columns have no names. If the file has a title above them, write read_csv(…, skip = 1)."
        )
    for columns, message in (
        (ids, "Left out as an id: {}. Name a column in RELATED TO to keep it."),
        (
            [at for at in kept if at in judged and read[at][0].kind == "number" and not is_missing(read[at][1]).all()],
            "Text read as numbers, with blanks as missing: {}.",
        ),
        (
            [at for at in kept if getattr(judged.get(at), "stray", None)],
            "Taken as categories, as not every value is a number: {}.",
        ),
        (
            [at for at in kept if read[at][0].has_others],
            f"Beyond the {MAX_CATEGORIES:,} commonest, categories count as missing in: {{}}.",
        ),
        ([at for at in kept if read[at][0].has_missing], "Some values are missing in: {}. Their rows are kept."),
        (
            [at for at in kept if len(read[at][0].categories) > max(len(rows) / _ROWS_PER_CATEGORY, 50)],
            "Most categories have only a few rows, which invites chance findings, in: {}.",
        ),
    ):
        if columns:
            job.notices.append(message.format(", ".join(given[column].name for column in columns)))
    if not kept:
        names = ", ".join(each.name for each in given.values())
        raise DataError(f"No attribute is left, as each looks like an id: {names}. Name one in RELATED TO to keep it.")
    return [read[column] for column in kept]


def _is_id(judged: Categories | Ordered | None, attribute: Attribute, column: Array) -> bool:
    if isinstance(judged, Categories):
        return judged.is_id
    first = column[:100][~is_missing(column[:100])]
    may_be = attribute.kind == "number" and (first == np.floor(first)).all() and len(np.unique(first)) == len(first)
    return bool(may_be and Ordered(attribute.name, column, ~np.isnan(column), SCALES["number"]).is_id)


def _number(attribute: Attribute, column: pa.ChunkedArray) -> tuple[Attribute, Array]:
    """What is not finite is missing."""
    values, subject = arrow.floats(column), attribute.subject
    subject = f"epoch({subject})" if attribute.kind == "duration" else subject
    is_finite = np.isfinite(values)
    missing = len(values) - np.count_nonzero(is_finite)
    if missing > column.null_count:
        values = np.where(is_finite, values, np.nan)
        subject = f"CASE WHEN isfinite({subject}) THEN {subject} END"
    return replace(attribute, subject=subject, has_missing=bool(missing)), values


def _flag(attribute: Attribute, column: pa.ChunkedArray) -> tuple[Attribute, Array]:
    codes = np.where(arrow.validity(column), arrow.numbers(column.cast(pa.int8()), np.int32), np.int32(-1))
    return replace(attribute, categories=("false", "true"), has_missing=bool(column.null_count)), codes


def _text(attribute: Attribute, judged: Categories | Ordered) -> tuple[Attribute, Array]:
    """Blank text is missing."""
    subject = attribute.subject
    if isinstance(judged, Ordered):
        if not judged.known.any():
            return replace(attribute, has_missing=bool(len(judged.known))), np.full(len(judged.known), np.nan)
        values = np.where(judged.known & np.isfinite(judged.positions), judged.positions, np.nan)
        changes: Any = {"kind": "number", "subject": f"try_cast({subject} AS DOUBLE)"}
        return replace(attribute, **changes, has_missing=not judged.known.all()), values
    if judged.padding:
        subject = f"trim({subject})" if judged.padding == " " else f"trim({subject}, {literal(judged.padding)})"
    counts = np.bincount(judged.codes + 1, minlength=len(judged.values) + 1)[1:]
    is_blank = arrow.view(pc.binary_length(judged.values)) == 0
    if is_blank.any():
        subject, counts = f"nullif({subject}, '')", counts * ~is_blank
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_CATEGORIES)])
    codes = judged.codes
    if len(kept) < len(counts):
        recoded = np.full(len(counts) + 1, -1, np.int32)
        recoded[kept] = np.arange(len(kept))
        codes = recoded[codes] if len(kept) else np.full(len(codes), np.nan)
    facts = {"has_missing": bool(counts.sum() < len(codes)), "has_others": bool(np.count_nonzero(counts) > len(kept))}
    categories = tuple(judged.values.take(arrow.wrap(kept)).to_pylist())
    return replace(attribute, subject=subject, categories=categories, **facts), codes  # type: ignore[arg-type]
