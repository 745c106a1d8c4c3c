"""Learns a classifier or a regression from rows in parts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError
from dbmine.kernels.job import Job
from dbmine.kernels.learning.cases import Cases, Draw, draws
from dbmine.kernels.learning.leaks import LEAK_ROWS, gives_away
from dbmine.kernels.learning.tallies import Tally
from dbmine.kernels.parts import TableParts
from dbmine.kernels.trees.binning import SAMPLE_PER_BIN
from dbmine.learners.parts.attributes import Coder, read_in_parts
from dbmine.learners.parts.census import Census
from dbmine.learners.parts.labelled import CaseParts, Sample
from dbmine.learners.parts.target import Answers, read_target
from dbmine.learners.prediction.readable import own_table
from dbmine.learners.prediction.reading import TYPICAL_ROWS, having_typicals, note_leaks
from dbmine.learners.prediction.routines import (
    FIGURE_ROWS,
    MOST_FIGURE_ROWS,
    Outputs,
    nothing_to_learn,
    training_figures,
)
from dbmine.learners.prediction.trainer import Trainer
from dbmine.learners.prediction.tree import COARSE_BINS
from dbmine.learners.results import found_rows
from dbmine.models.attributes import Attribute
from dbmine.models.predictor import Predictor
from dbmine.models.row_model import Part
from dbmine.models.rows import model_rows
from dbmine.models.shapes import Shape


def learn(rows: TableParts, job: Job, method: str, shape: Shape, is_stored: bool, **reading: Any) -> Outputs:
    model, cases = _read_training(rows, job, **reading)
    if not cases and is_stored:
        raise DataError(nothing_to_learn(model))
    if not cases:
        job.notices.append(nothing_to_learn(model))
        return {"found": found_rows({}, shape, model.target.categories)}
    trained = Trainer(model, reading["settings"], job).fit(method, cases, job.notices)
    outputs = {"found": found_rows({0: own_table(trained, model, shape)}, shape, model.target.categories)}
    if is_stored:
        sample = cases.parts.joined(partial(_figure_rows, cases.sample(FIGURE_ROWS)), job)
        [measured] = sample.map(partial(_measured, model, trained.part), job)
        figures = {"rows": len(cases), **trained.learnt.figures, **measured}
        model = having_typicals(model, cases.from_tallies(TYPICAL_ROWS, _typicals, job))
        outputs |= model_rows(model, {0: (trained.part, method, figures)})
    return outputs


def _read_training(
    rows: TableParts,
    job: Job,
    attributes: Sequence[Sequence[Any]],
    target: Sequence[Any],
    may_be_ids: Sequence[str],
    settings: Mapping[str, Any],
) -> tuple[Predictor, CaseParts | None]:
    read, coder = read_in_parts(rows, job, attributes, may_be_ids)
    model, answers, size = read_target(rows, Attribute(*target), settings, job)
    model, levels = replace(model, attributes=tuple(read)), [len(each.categories) for each in read]
    if not size:
        return model, None
    parts = rows.viewed(partial(_cases, coder, levels, answers))
    largest_sample = max(SAMPLE_PER_BIN * (settings.get("max_bins") or COARSE_BINS), TYPICAL_ROWS)
    looks = parts.joined(partial(_looked_at, draws(size, min(largest_sample, (size - 1) // 2)), LEAK_ROWS / size), job)
    [(census, leaks)] = looks.map(_concluded, job)
    note_leaks(leaks, model, job)
    cases = CaseParts(parts, size, levels, model.classes, census)
    return replace(model, prior=cases.prior), cases


def _cases(coder: Coder, levels: Sequence[int], answers: Answers, rows: pa.Table, job: Job) -> Cases:
    target, counts, is_labelled = answers.of(rows, job)
    cases = Cases(coder(rows, job), levels, target, len(answers.labels), counts)
    return cases if is_labelled.all() else cases.take(np.flatnonzero(is_labelled))


def _looked_at(wanted: list[Draw], share: float, cases: Cases, _: Job) -> tuple[Census, Cases]:
    return Census.of(cases, wanted), _some(cases, share)


def _concluded(looks: list[tuple[Census, Cases]], _: Job) -> tuple[Census, list[int]]:
    censuses, samples = zip(*looks, strict=True)
    return reduce(Census.merged, censuses), gives_away(Cases.joined(*samples))


def _some(cases: Cases, share: float) -> Cases:
    if share >= 1:
        return cases
    return cases.take(np.random.default_rng(0).choice(len(cases), math.ceil(share * len(cases)), replace=False))


def _figure_rows(sample: Sample, cases: Cases, _: Job) -> Cases:
    return _some(sample.of(cases), MOST_FIGURE_ROWS / sample.rows)


def _measured(model: Predictor, part: Part, samples: list[Cases], job: Job) -> dict[str, float]:
    return training_figures(part, Cases.joined(*samples), Trainer(model, {}, job))


def _typicals(tallies: list[Tally], _: bool) -> list[float]:
    return [each.typical for each in tallies]
