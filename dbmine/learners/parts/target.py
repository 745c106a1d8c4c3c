"""The target and the weights as `read_target` and `read_weights` find them, from one pass over the parts."""

from collections import Counter
from collections.abc import Mapping
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import TableParts
from dbmine.learners import target as whole
from dbmine.learners.prediction.reading import note_unlabelled
from dbmine.models.attributes import Attribute
from dbmine.models.predictor import Predictor

_LABELS = 20 * whole.MAX_CLASSES  # that are counted. With more, the target is refused anyway


class _Survey(NamedTuple):
    labels: Counter[str]  # the rows of each
    numbers: Counter[str]
    weights: Counter[str]
    weight: float
    labelled: int  # of the rows that weigh anything
    unlabelled: int


class Answers(NamedTuple):
    """How a part's target and weights are read."""

    labels: tuple[str, ...]
    factor: float  # on the weights

    def of(self, rows: pa.Table, job: Job) -> tuple[Array, Array | None, Array]:
        """Each row's class or number, its cases, and whether it is learnt from."""
        target, labels, is_known = _target(rows["target"], job)
        target = target if labels is None else whole.recoded(target, labels, self.labels)
        if "weight" not in rows.column_names:
            return target, None, is_known
        weights = arrow.floats(rows["weight"])
        return target, weights * self.factor, is_known & (weights > 0)


def read_target(
    rows: TableParts, target: Attribute, settings: Mapping[str, Any], job: Job
) -> tuple[Predictor, Answers, int]:
    """The model as far as its target goes, how to read that, and the number of rows to learn from."""
    found, kind = rows.total(_survey, _merged, job), rows.schema.field("target").type
    if pa.types.is_floating(kind):
        model = whole.regressor(target, found.numbers, job)
    else:
        labels = sorted(found.labels, key=int if pa.types.is_integer(kind) else str)[:_LABELS]
        codes, counts = np.arange(len(labels)), np.array([found.labels[label] for label in labels])
        model = whole.classifier(target, labels, codes, settings, job, counts, len(found.labels) > _LABELS)
    factor = whole.weight_factor(found.weights, found.weight, job)
    note_unlabelled(found.unlabelled, model, job)
    return model, Answers(model.target.categories, factor), found.labelled


def _target(column: pa.ChunkedArray, job: Job) -> tuple[Array, list[str] | None, Array]:
    """Numbers, or codes with their labels; and which are known."""
    if pa.types.is_floating(column.type):
        values = arrow.floats(column)
        return values, None, ~np.isnan(values)
    codes, labels = whole.read_labels(column, job)
    return codes, labels, codes >= 0


def _survey(rows: pa.Table, job: Job) -> _Survey:
    target, labels, is_known = _target(rows["target"], job)
    weights = arrow.floats(rows["weight"]) if "weight" in rows.column_names else np.empty(0)
    is_known = is_known[weights > 0] if len(weights) else is_known
    counts = {} if labels is None else dict(zip(labels[: _LABELS + 1], np.bincount(target + 1)[1:], strict=False))
    return _Survey(
        Counter(counts),
        whole.number_facts(target) if labels is None else Counter(),
        whole.weight_facts(weights),
        whole.weight_total(weights),
        int(np.count_nonzero(is_known)),
        int(np.count_nonzero(~is_known)),
    )


def _merged(first: _Survey, second: _Survey) -> _Survey:
    both = _Survey._make(map(add, first, second))
    return both._replace(labels=Counter(dict(sorted(both.labels.items())[: _LABELS + 1])))
