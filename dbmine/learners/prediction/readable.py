"""A learnt model as a table that a person can read."""

from collections.abc import Mapping

import numpy as np

from dbmine.kernels.learning.cases import Cases
from dbmine.learners.lesson import Table, importance_table
from dbmine.learners.prediction.reading import with_typicals
from dbmine.learners.prediction.trainer import Trained, Trainer
from dbmine.models.forms.trees import Tree
from dbmine.models.predictor import Predictor

_SHIFTED_ROWS = 200


def readable(trained: Trained, cases: Cases, trainer: Trainer, shape: Mapping[str, str]) -> Table:
    model, table = trainer.model, trained.ranking or own_table(trained, trainer.model, shape)
    if "importance" in shape and "importance" not in table:
        sample = cases.take(np.argsort(cases.hashes)[:_SHIFTED_ROWS])
        shifts = trainer.scorer.shifts(with_typicals(model, cases), trained.part, sample.columns)
        return importance_table(model.attributes, np.abs(shifts).mean(axis=0))
    return table


def own_table(trained: Trained, model: Predictor, shape: Mapping[str, str]) -> Table:
    """What the method itself has to show."""
    part, learnt = trained.part, trained.learnt
    is_drawn = "tree" in shape and isinstance(part.form, Tree)
    table = part.form.drawing(model.attributes) if is_drawn else learnt.table() if learnt.table else {}  # type: ignore[attr-defined]
    return model.named(table, part)
