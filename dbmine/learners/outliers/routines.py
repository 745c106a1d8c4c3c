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
from dbmine.learners.outliers.screens import norms_of
from dbmine.learners.results import found_rows
from dbmine.learners.scorer import Scorer
from dbmine.learners.target import positive_of
from dbmine.learners.unlabelled import Outputs, Unlabelled
from dbmine.models.forms.outliers import Screen
from dbmine.models.row_model import SCORE, Part
from dbmine.models.rows import model_rows
from dbmine.models.screening import REASON, OnlyReasons, OnlyScores, Screening
from dbmine.models.shapes import Shape

_GROUPS_AT_ONCE = 50  # in one query


def label_rows(rows: pa.Table, job: Job, method: str, top: int, **reading: Any) -> Outputs:
    """The `top` rows of each group get a reason, or with 0 the outliers."""
    table, scorer = Unlabelled.read(rows, job, **reading), Scorer(job)
    model = OnlyReasons(attributes=tuple(table.lesson.attributes))

    found = table.by_group(lambda own: _screened(method, table.cases_of(own), table.lesson, scorer))
    told, numbers = [], np.full(len(rows), -1)
    for group, (form, scores) in found.items():
        is_told = scores >= np.sort(scores)[-min(top, len(scores))] if top else scores > form.cutoff
        if len(own := np.flatnonzero(is_told)):
            members = table.groups[group]
            told.append((Part(form), own if members is None else members[own]))
    texts: list[str] = []
    for first in range(0, len(told), _GROUPS_AT_ONCE):
        parts, members_of = zip(*told[first : first + _GROUPS_AT_ONCE], strict=True)
        columns = [table.cases.take(own).columns for own in members_of]
        [reasons] = scorer.run_parts(model, parts, columns, REASON)
        numbers[table.places[np.concatenate(members_of)]] = len(texts) + np.arange(len(reasons))
        texts += reasons.to_pylist()
    flags = table.by_row({group: own > form.cutoff for group, (form, own) in found.items()}, np.int32)
    scores = table.by_row({group: own for group, (_, own) in found.items()}, np.float64)
    return table.row_outputs(flags, [scores], arrow.texts(texts).take(arrow.wrap(numbers, numbers >= 0)))


def describe(
    rows: pa.Table, job: Job, method: str, display: str, shape: Shape, is_stored: bool, **reading: Any
) -> Outputs:
    """`display` is 'summary' or 'quality'."""
    table, scorer = Unlabelled.read(rows, job, is_stored=is_stored, **reading), Scorer(job)
    attributes = table.lesson.attributes
    parts: list[tuple[Part, str, Mapping[str, float]]] = []
    odd = odd_class(table.labels, table.truths, job) if table.truths is not None else 0

    def of_group(own: Array | None) -> Table:
        form, scores = _screened(method, table.cases_of(own), table.lesson, scorer)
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


def _screened(method: str, cases: Cases, lesson: Lesson, scorer: Scorer) -> tuple[Screen, Array]:
    form, scores = function_of(OUTLIER_METHODS[method])(cases, norms_of(cases, lesson), lesson)
    if scores is None:
        model = OnlyScores(attributes=tuple(lesson.attributes))
        scores = arrow.floats(scorer.run(model, Part(form), cases.columns, SCORE)[0])
    cutoff = lesson.setting("cutoff", form.cutoff)
    if share := lesson.settings.get("contamination"):
        ordered, count = np.sort(scores)[::-1], min(round(share * len(scores)), len(scores) - 1)
        cutoff = (ordered[max(count - 1, 0)] + ordered[count]) / 2 * (1 + 1e-12)  # a tie at the edge stays inside
    return replace(form, cutoff=max(usual_cutoff(scores), -cutoff) if math.copysign(1, cutoff) < 0 else cutoff), scores
