"""Fits a transform to each group. A function gives a Fit for each attribute."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import ID_ROWS
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.attributes import MISSING
from dbmine.learners.encoding import standard_of
from dbmine.learners.lesson import Lesson
from dbmine.learners.survey.categories import with_attributes, with_every_category
from dbmine.learners.survey.digits import long_values, ranked
from dbmine.learners.transforms.bins import fit_bins
from dbmine.learners.transforms.fits import Classes, Fit
from dbmine.learners.transforms.imputation import fit_imputation
from dbmine.learners.unlabelled import Outputs, Unlabelled


def fit(rows: pa.Table, job: Job, transform: str, method: str, **reading: Any) -> Outputs:
    """An attribute that is left out, as an id is, gets an empty Fit. One more Fit, at the end, has the classes."""
    is_filling, takes_any = transform == "imputation", transform in ("imputation", "wavelets")
    table = Unlabelled.read(rows, job, may_keep_none=True, refuses_infinity=not takes_any, **reading)
    if is_filling:
        table = _without_text_ids(with_every_category(table, rows, reading), reading)
        table = _with_every_digit(table, rows, reading)
    if takes_any:
        job.notices[:] = [each for each in job.notices if not each.startswith((MISSING, "Most categories"))]
    names, kept = [each[1] for each in reading["attributes"]], [each.name for each in table.lesson.attributes]

    def of_group(own: Array | None) -> list[Fit]:
        classes = Classes(table.truths_of(own), table.labels)
        fits = (
            dict(zip(kept, _FITS[transform](table.cases_of(own), method, classes, table.lesson), strict=True))
            if kept
            else {}
        )
        return [*(fits.get(name, Fit()) for name in names), Fit(texts=table.labels)]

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


def fit_scaling(cases: Cases, method: str, _classes: Classes, _lesson: Lesson) -> list[Fit]:
    """A centre and a scale. What never varies becomes 0."""

    def of(column: Array) -> tuple[float, float]:
        known = column[~np.isnan(column)]
        if not len(known):
            return 0, 1
        if method == "decimal":
            largest = float(np.abs(known).max())
            return 0, 10.0 ** (Decimal(repr(largest)).adjusted() + 1) if largest else 1
        if method == "minmax":
            return known.min(), np.ptp(known) or 1
        return standard_of(known, None)[0] or (known[0], 1)

    return [Fit(of(column)) for column in cases.columns]


def fit_components(cases: Cases, _method: str, classes: Classes, lesson: Lesson) -> list[Fit]:
    """A centre, a scale and the loadings; and as a matrix, the components' variances and their shares of all."""
    standards = np.array([each.numbers for each in fit_scaling(cases, "zscore", classes, lesson)])
    standards[:, 1] = 1 if lesson.settings["scaling"] == "none" else standards[:, 1]
    points = np.nan_to_num((np.array(cases.columns) - standards[:, :1]) / standards[:, 1:])
    variances, axes = np.linalg.eigh(points @ points.T / max(len(cases) - 1, 1))
    missing = max(lesson.settings["k"] - len(axes), 0)
    variances = np.pad(np.maximum(variances[::-1], 0), (0, missing))
    axes = np.pad(axes[:, ::-1], ((0, 0), (0, missing)))[:, : lesson.settings["k"]]
    axes *= np.sign(axes[np.abs(axes).round(9).argmax(axis=0), np.arange(axes.shape[1])])
    shares = [variances[: axes.shape[1]], variances[: axes.shape[1]] / (variances.sum() or math.nan)]
    return [Fit([*standard, *loadings], matrix=shares) for standard, loadings in zip(standards, axes, strict=True)]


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
