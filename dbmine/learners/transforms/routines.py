"""Fits a transform to each group. A function gives a Fit for each attribute."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.fitting import GRAIN
from dbmine.kernels.attributes.reading import ID_ROWS
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.attributes import MISSING, TEXT_KINDS
from dbmine.learners.encoding import standard_of
from dbmine.learners.lesson import Lesson
from dbmine.learners.survey.blocks import blocks
from dbmine.learners.survey.categories import with_attributes, with_every_category
from dbmine.learners.survey.digits import long_values, ranked
from dbmine.learners.transforms.bins import fit_bins
from dbmine.learners.transforms.fits import Classes, Fit
from dbmine.learners.transforms.imputation import fit_imputation
from dbmine.learners.unlabelled import Outputs, Unlabelled
from dbmine.prepare.transforms import NOT_BLANK

_LEFT_OUT = {"scaling": Fit((0, 1)), "wavelets": Fit((0,))}  # what leaves a column as it is, if no empty Fit does


def fit_gaps(rows: pa.Table, job: Job, attributes: Sequence[Sequence[Any]], **options: Any) -> Outputs:
    """An imputation for these rows alone, which need nothing for a column that has no gap."""
    columns = [each[0] for each in attributes]
    wanted = job.map(lambda column: _may_have_gaps(rows[column]), columns, is_small=len(rows) < GRAIN)
    return fit(rows, job, attributes, skipped=set(columns) - set(compress(columns, wanted)), **options)


def _may_have_gaps(column: pa.ChunkedArray) -> bool:
    if column.null_count or pa.types.is_boolean(column.type):
        return bool(column.null_count)
    return bool(np.isnan(arrow.floats(column)).any()) if pa.types.is_floating(column.type) else _may_have_blanks(column)


def _may_have_blanks(texts: pa.ChunkedArray) -> bool:
    """Arrow's white space takes in the regex's, and is far quicker to find."""
    texts = arrow.without_views(texts)
    return bool(pc.any(pc.utf8_is_space(texts)).as_py() or pc.min(pc.binary_length(texts)).as_py() == 0)


def _without_blanks(rows: pa.Table, attributes: Sequence[Sequence[Any]]) -> pa.Table:
    for column, _, _, kind, _ in attributes:
        if kind in TEXT_KINDS and _may_have_blanks(rows[column]):
            texts = arrow.without_views(rows[column])
            known = pc.if_else(pc.match_substring_regex(texts, NOT_BLANK), texts, pa.nulls(len(texts), texts.type))
            rows = rows.set_column(rows.column_names.index(column), column, known)
    return rows


def fit(
    rows: pa.Table,
    job: Job,
    attributes: Sequence[Sequence[Any]],
    transform: str,
    method: str,
    skipped: Collection[str] = (),
    **reading: Any,
) -> Outputs:
    """A Fit for each attribute, and then one for the whole: the classes, or the components' loadings."""
    is_filling, takes_any = transform == "imputation", transform in ("imputation", "wavelets")
    reading["attributes"] = [each for each in attributes if each[0] not in skipped]
    reading["may_be_ids"] = [each for each in reading["may_be_ids"] if each not in skipped]
    rows = _without_blanks(rows, reading["attributes"])
    table = Unlabelled.read(rows, job, may_keep_none=True, refuses_infinity=not takes_any, **reading)
    if is_filling:
        table = _without_text_ids(with_every_category(table, rows, reading), reading)
        table = _with_every_digit(table, rows, reading)
    if takes_any:
        job.notices[:] = [each for each in job.notices if not each.startswith((MISSING, "Most categories"))]
    names, kept = [each[1] for each in attributes], [each.name for each in table.lesson.attributes]

    def of_group(own: Array | None) -> list[Fit]:
        classes = Classes(table.truths_of(own), table.labels)
        found = _FITS[transform](table.cases_of(own), method, classes, table.lesson) if kept else []
        by_name = dict(zip(kept, found, strict=True))
        fits = [by_name.get(name, _LEFT_OUT.get(transform, Fit())) for name in names]
        loadings = _loadings(fits, table.lesson.settings["k"]) if transform == "components" else ()
        return [*fits, Fit(loadings, table.labels)]

    found = table.by_group(of_group)
    fits = [each for own in found.values() for each in own]
    matrix = _lists([row for each in fits for row in each.matrix])
    columns = {
        "_group": arrow.wrap(np.fromiter(found, np.int32).repeat(len(names) + 1)),
        "position": arrow.wrap(np.tile(np.arange(1, len(names) + 2, dtype=np.int32), len(found))),
        "numbers": _lists([each.numbers for each in fits]),
        "texts": arrow.cut(
            arrow.texts([text for each in fits for text in each.texts]), [len(each.texts) for each in fits]
        ),
        "matrix": arrow.cut(matrix, [len(each.matrix) for each in fits]),
    }
    return {"fit": arrow.table(columns)}


def _with_every_digit(table: Unlabelled, rows: pa.Table, reading: Mapping[str, Any]) -> Unlabelled:
    """An attribute that a DOUBLE cannot hold gets its exact positions for categories, in their order."""
    attributes, columns = list(table.lesson.attributes), list(table.cases.columns)
    sources = {name: column for column, name, *_ in reading["attributes"]}
    for at, attribute in enumerate(attributes):
        if (digits := long_values(rows, sources[attribute.name])) is not None:
            columns[at], positions, texts = ranked(columns[at], digits, table.lesson.job)
            exact = (text or repr(each) for text, each in zip(texts.to_pylist(), positions.tolist(), strict=True))
            attributes[at] = replace(attribute, categories=tuple(exact))
    return with_attributes(table, attributes, columns)


def _without_text_ids(table: Unlabelled, reading: Mapping[str, Any]) -> Unlabelled:
    """No row should get another's name or address."""
    attributes, columns = table.lesson.attributes, table.cases.columns
    unnamed = {name for column, name, *_ in reading["attributes"] if column in reading["may_be_ids"]}
    ids = [
        each.name
        for each, column in zip(attributes, columns, strict=True)
        if each.name in unnamed and ID_ROWS <= len(each.categories) == np.count_nonzero(column >= 0)
    ]
    if not ids:
        return table
    table.lesson.job.notices.append(f"Left out as an id: {', '.join(ids)}. Name a column in RELATED TO to keep it.")
    kept = [at for at, each in enumerate(attributes) if each.name not in ids]
    return with_attributes(table, [attributes[at] for at in kept], [columns[at] for at in kept])


def _lists(rows: Sequence[Sequence[float] | Array]) -> pa.Array:
    flat = np.concatenate([np.empty(0), *map(np.asarray, rows)])
    return arrow.cut(arrow.wrap(flat, ~np.isnan(flat)), list(map(len, rows)))


def fit_scaling(cases: Cases, method: str, _classes: Classes, lesson: Lesson) -> list[Fit]:
    """A centre and a scale. What never varies becomes 0."""

    def of(column: Array) -> Fit:
        if method == "zscore" and (standard := standard_of(column, None)[0]):
            return Fit(standard)
        least, most = float(np.fmin.reduce(column)), float(np.fmax.reduce(column))
        if math.isnan(least):
            return Fit((0, 1))
        if method == "decimal":
            largest = max(-least, most)
            return Fit((0, 10.0 ** (Decimal(repr(largest)).adjusted() + 1) if largest else 1))
        return Fit((least, most - least or 1))

    return lesson.job.map(of, cases.columns, is_small=len(cases) < GRAIN)


def fit_components(cases: Cases, _method: str, classes: Classes, lesson: Lesson) -> list[Fit]:
    """A centre, a scale and the loadings; and as a matrix, the components' variances and their shares of all."""
    standards = np.array([each.numbers for each in fit_scaling(cases, "zscore", classes, lesson)])
    standards[:, 1] = 1 if lesson.settings["scaling"] == "none" else standards[:, 1]
    products = np.zeros((len(standards), len(standards)))
    for points in blocks(cases.columns, *standards.T):
        points[np.isnan(points)] = 0
        products += points @ points.T
    variances, axes = np.linalg.eigh(products / max(len(cases) - 1, 1))
    missing = max(lesson.settings["k"] - len(axes), 0)
    variances = np.pad(np.maximum(variances[::-1], 0), (0, missing))
    axes = np.pad(axes[:, ::-1], ((0, 0), (0, missing)))[:, : lesson.settings["k"]]
    axes *= np.sign(axes[np.abs(axes).round(9).argmax(axis=0), np.arange(axes.shape[1])])
    shares = [variances[: axes.shape[1]], variances[: axes.shape[1]] / (variances.sum() or math.nan)]
    return [Fit([*standard, *loadings], matrix=shares) for standard, loadings in zip(standards, axes, strict=True)]


def _loadings(fits: Sequence[Fit], k: int) -> Array:
    """Each component's in turn, with 0 for an attribute that is left out."""
    return np.transpose([each.numbers[2:] if len(each.numbers) else np.zeros(k) for each in fits]).ravel()


def fit_wavelets(cases: Cases, _method: str, _classes: Classes, _lesson: Lesson) -> list[Fit]:
    """There is nothing to learn but which columns are no ids."""
    return [Fit((1,))] * len(cases.columns)


_FITS: Mapping[str, Callable[[Cases, str, Classes, Lesson], list[Fit]]] = {
    "scaling": fit_scaling,
    "components": fit_components,
    "wavelets": fit_wavelets,
    "bins": fit_bins,
    "imputation": fit_imputation,
}
