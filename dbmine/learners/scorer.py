"""Scores cases while a model is being learnt or tested, with the very query that scores users' rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import duckdb
import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import is_missing
from dbmine.learners.neighbours import found_scores
from dbmine.models.forms.form import FOUND
from dbmine.models.forms.space import Neighbours
from dbmine.models.predictor import CHOICE, SHIFTS, Predictor
from dbmine.models.row_model import PART, SCORE, Part

_BATCH_ROWS = 2**14


class Scorer:
    """It has a database of its own, as the user's connection is busy running the kernel or waiting for it."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def scores(self, model: Predictor, part: Part, columns: Sequence[Array]) -> tuple[Array, Array]:
        """The scores by row and output, and each row's predicted class."""
        scores, choices = self._run(
            model, part, columns, f"{SCORE}::DOUBLE{'[]' * (model.classes > 2)}, {CHOICE}", False
        )
        return arrow.matrix(scores), arrow.numbers(choices, np.int64)

    def shifts(self, model: Predictor, part: Part, columns: Sequence[Array]) -> Array:
        """[row, attribute]"""
        return arrow.matrix(self._run(model, part, columns, f"{SHIFTS}::DOUBLE[]", True)[0])

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(config={"threads": self._job.threads, "memory_limit": f"{self._job.memory_limit}B"})
        connection.execute("SET enable_progress_bar = false").complete()
        return connection

    def _run(
        self, model: Predictor, part: Part, columns: Sequence[Array], wanted: str, with_shifts: bool
    ) -> list[pa.ChunkedArray]:
        self._job.check()
        model = replace(model, parts=(part,))
        prepared = {name: arrow.wrap(each, ~is_missing(each)) for name, each in zip(model.values, columns, strict=True)}
        if isinstance(part.form, Neighbours):
            typicals = [each.typical for each in model.attributes] if with_shifts else None
            prepared[FOUND] = arrow.lists(found_scores(part.form, columns, typicals, self._job))
        rows = self._connection.from_arrow(pa.Table.from_batches(arrow.table(prepared).to_batches(_BATCH_ROWS)))
        query = model.scored(f"SELECT *, 0 AS {PART} FROM cases", with_shifts=with_shifts)
        scored = rows.query("cases", f"SELECT {wanted} FROM ({query})")
        assert scored is not None
        return list(scored.to_arrow_table().columns)
