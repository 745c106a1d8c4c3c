"""What the plans of FIND OUTLIERS call."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.metrics import Outcomes, metrics
from dbmine.learners.lesson import Lesson, Table
from dbmine.learners.methods import OUTLIER_METHODS, function_of
from dbmine.learners.outliers.neighbourhoods import usual_cutoff
from dbmine.learners.outliers.norms import Screened, norms_of
from dbmine.learners.outliers.reasons import Faults, faults_of, reasons_of
from dbmine.learners.results import found_rows
from dbmine.learners.target import positive_of
from dbmine.learners.unlabelled import Outputs, Unlabelled
from dbmine.models.row_model import Part
from dbmine.models.rows import model_rows
from dbmine.models.screening import Screening
from dbmine.models.shapes import Shape


def label_rows(rows: pa.Table, job: Job, method: str, top: int, **reading: Any) -> Outputs:
    """The `top` rows of each group get a reason, or with 0 the outliers."""
    table = Unlabelled.read(rows, job, **reading)
    flags, scores, numbers = np.empty(len(rows), np.int32), np.empty(len(rows)), np.full(len(rows), -1, np.int32)
    faults: list[Faults] = []
    told = [np.empty(0, int)]

    def of_group(own: Array | None) -> None:
        cases, places = table.cases_of(own), table.places_of(own)
        form, found, usuals = _screened(method, cases, table.lesson)
        flags[places], scores[places] = found > form.cutoff, found
        odd = np.flatnonzero(found >= np.sort(found)[-min(top, len(found))] if top else found > form.cutoff)
        if len(odd):
            columns = cases.take(odd).columns
            faults.append(faults_of(columns, usuals(columns), form.norms))
            told.append(places[odd])

    table.by_group(of_group)
    reasons = reasons_of(faults, table.lesson.attributes)
    numbers[np.concatenate(told)] = np.arange(len(reasons))
    reasons = reasons.take(arrow.wrap(numbers, numbers >= 0))
    return table.row_outputs({"score": arrow.wrap(scores), "is_outlier": arrow.wrap(flags), "reason": reasons})


def describe(
    rows: pa.Table, job: Job, method: str, display: str, shape: Shape, is_stored: bool, **reading: Any
) -> Outputs:
    """`display` is 'summary' or 'quality'."""
    table = Unlabelled.read(rows, job, is_stored=is_stored, **reading)
    attributes = table.lesson.attributes
    parts: list[tuple[Part, str, Mapping[str, float]]] = []
    odd = odd_class(table.labels, table.truths, job) if table.truths is not None else 0

    def of_group(own: Array | None) -> Table:
        form, scores, _ = _screened(method, table.cases_of(own), table.lesson)
        if (truths := table.truths_of(own)) is not None:
            return quality_table(truths, odd, scores, scores > form.cutoff)
        parts.append(
            (Part(form), method, {"rows": len(scores), "outliers": (scores > form.cutoff).sum(), "cutoff": form.cutoff})
        )
        norms = list(zip(attributes, form.norms.usuals, form.norms.spreads, strict=True))
        return {
            "attribute": [each.name for each in attributes],
            "usual": [each.shown(usual) for each, usual, _ in norms],
            "spread": [math.nan if each.categories else spread / each.unit for each, _, spread in norms],
        }

    tables = table.by_group(of_group)
    outputs = {"found": found_rows(tables, shape, ())}
    return (
        outputs | model_rows(Screening(attributes=tuple(attributes)), dict(zip(tables, parts, strict=True)))
        if is_stored
        else outputs
    )


def odd_class(labels: Sequence[str], truths: Array, job: Job) -> int:
    if len(labels) != 2 and len(truths):
        raise DataError(f"ACCORDING TO must say which rows are outliers, with two values, and it has {len(labels):,}.")
    return positive_of(labels, truths, None, "", job) if len(truths) else 0


def quality_table(truths: Array, odd: int, scores: Array, is_outlier: Array) -> Table:
    known = truths >= 0
    if not known.any():
        return {}
    actual, choices, ones = (truths[known] == odd).astype(int), is_outlier[known].astype(int), np.ones(known.sum())
    measured = metrics(Outcomes(actual, scores[known, None], choices, ones, 2, np.empty(0), 0.5, None))
    found = {"outliers": choices.sum()} | {name: measured[name] for name in ("auc", "precision", "recall", "f1")}
    return {"metric": list(found), "value": list(found.values())}


def _screened(method: str, cases: Cases, lesson: Lesson) -> Screened:
    form, scores, usuals = function_of(OUTLIER_METHODS[method])(cases, norms_of(cases, lesson), lesson)
    cutoff = lesson.setting("cutoff", form.cutoff)
    if share := lesson.settings.get("contamination"):
        ordered, count = np.sort(scores)[::-1], min(round(share * len(scores)), len(scores) - 1)
        cutoff = (ordered[max(count - 1, 0)] + ordered[count]) / 2 * (1 + 1e-12)  # a tie at the edge stays inside
    cutoff = max(usual_cutoff(scores), -cutoff) if math.copysign(1, cutoff) < 0 else cutoff
    return Screened(replace(form, cutoff=cutoff), scores, usuals)
