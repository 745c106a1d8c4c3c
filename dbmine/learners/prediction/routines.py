"""What the plans of prediction call: learn a model, cross-validate a method, and measure predictions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Answer, Group, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.metrics import TABLES, Outcomes, metrics
from dbmine.learners.lesson import refuse_many_parts
from dbmine.learners.prediction.readable import readable
from dbmine.learners.prediction.reading import Examples, Training, read_training, with_typicals
from dbmine.learners.prediction.trainer import Trained, Trainer
from dbmine.learners.results import found_rows
from dbmine.learners.target import checked_weights, read_labels, read_numbers
from dbmine.models.predictor import Predictor
from dbmine.models.row_model import Part
from dbmine.models.rows import model_rows
from dbmine.models.shapes import Shape

Outputs = dict[str, pa.Table]

FIGURE_ROWS = 2000
MOST_FIGURE_ROWS = 50 * FIGURE_ROWS  # where the rows repeat too much for a sample


def learn(rows: pa.Table, job: Job, method: str, shape: Shape, is_stored: bool, **reading: Any) -> Outputs:
    training = read_training(rows, job, **reading)
    trainer = Trainer(training.model, reading["settings"], job, training.corpus)
    if is_stored and not training.groups:
        raise DataError(nothing_to_learn(training.model))
    if is_stored:
        refuse_many_parts(len(training.groups), job)
    trained = _by_group(training, job, lambda examples: trainer.train(method, examples, job.notices))
    tables = {group: readable(each, training.groups[group].cases, trainer, shape) for group, each in trained.items()}
    outputs = {"found": found_rows(tables, shape, training.model.target.categories)}
    if is_stored:
        parts = {
            group: (each.part, each.method, _figures(each, training.groups[group], trainer))
            for group, each in trained.items()
        }
        outputs |= model_rows(with_typicals(training.model, training.cases), parts)
    job.notices = list(dict.fromkeys(job.notices))
    return outputs


def cross_validate(rows: pa.Table, job: Job, method: str, table: str, shape: Shape, **reading: Any) -> Outputs:
    training = read_training(rows, job, **reading)
    trainer = Trainer(training.model, reading["settings"], job, training.corpus)
    tables = _by_group(training, job, lambda examples: TABLES[table](trainer.tested(method, examples, job.notices)))
    job.notices = list(dict.fromkeys(job.notices))
    return {"found": found_rows(tables, shape, training.model.target.categories)}


def measure(
    rows: pa.Table, job: Job, table: str, shape: Shape, name: str, classes: Sequence[str], **guessing: Any
) -> Outputs:
    """The rows have `target`, `score`, `choice` and perhaps `weight`. `guessing` has the prior, cutoff and cost."""
    for column, reason in (("target", f"{name} is missing"), ("score", "the model has no such FOR EACH group")):
        if absent := rows[column].null_count:
            job.notices.append(f"Left out, as {reason}: {counted(absent, 'row')}.")
            rows = rows.filter(rows[column].is_valid())
    labels = list(classes)
    if classes:
        codes, found = read_labels(rows["target"], job)
        labels += (unknown := [label for label in found if label not in set(classes)])
        if unknown and unknown == found:
            raise DataError(f"{name} has values such as '{found[0]}', and none of the model's, such as '{labels[0]}'.")
        if unknown:
            job.notices.append(f"Classes that the model has not seen count as errors: {', '.join(unknown[:10])}.")
        actual = np.array(list(map(labels.index, found)), int)[codes]
    else:
        actual = read_numbers(rows["target"], name)
    weights = checked_weights(rows["weight"]) if "weight" in rows.column_names else np.ones(len(rows))
    groups = arrow.groups_of(rows)
    columns = actual, arrow.matrix(rows["score"]), arrow.numbers(rows["choice"], np.int64), weights
    guessing["prior"], tables = np.array(guessing["prior"]), {}
    for group, own in enumerate(arrow.group_rows(groups)):
        if len(own := own[weights[own] > 0]):
            tables[group] = TABLES[table](Outcomes(*(each[own] for each in columns), len(classes), **guessing))  # type: ignore[call-arg, arg-type]
    if not tables:
        job.notices.append("There are no rows to evaluate on.")
    return {"found": found_rows(tables, shape, labels)}


def _by_group(training: Training, job: Job, work: Callable[[Examples], Answer]) -> dict[int, Answer]:
    """A FOR EACH group that has too few rows to part is left out, with a notice."""
    numbers, answers = list(training.groups), {}
    groups = [Group(job.group_names[number] if job.group_names else "", {}) for number in numbers]
    left_out: dict[str, list[str]] = {}

    def attempt(index: int) -> None:
        try:
            answers[numbers[index]] = work(training.groups[numbers[index]])
        except DataError as fault:
            if not job.group_names:
                raise
            left_out.setdefault(fault.message, []).append(groups[index].name)

    job.each_group(groups, attempt)
    for reason, names in left_out.items():
        job.notices.append(f"Left out {counted(len(names), 'group')}, such as {names[0]}. {reason}")
    if not numbers:
        job.notices.append(nothing_to_learn(training.model))
    return answers


def _figures(trained: Trained, examples: Examples, trainer: Trainer) -> dict[str, float]:
    cases = examples.cases
    sample = cases.take(np.arange(len(cases))[cases.sample(FIGURE_ROWS)][:MOST_FIGURE_ROWS])
    return {"rows": len(cases), **trained.learnt.figures, **training_figures(trained.part, sample, trainer)}


def training_figures(part: Part, sample: Cases, trainer: Trainer) -> dict[str, float]:
    measured = metrics(trainer.outcomes(part, sample))
    return {"rows_measured": len(sample), **{f"training_{name}": value for name, value in measured.items()}}


def nothing_to_learn(model: Predictor) -> str:
    return f"No row has a value of {model.target.name}, so there is nothing to learn from."
