"""Scores cases while a model is being learnt or tested, with the very query that scores users' rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import duckdb
import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import is_missing
from dbmine.models.forms.clusters import Members
from dbmine.models.forms.form import FOUND, Form
from dbmine.models.forms.outliers import Neighbourhood
from dbmine.models.forms.space import Neighbours
from dbmine.models.forms.terms import TermNeighbours
from dbmine.models.predictor import CHOICE, SHIFTS, Predictor
from dbmine.models.row_model import PART, SCORE, Part, RowModel

if TYPE_CHECKING:
    from dbmine.learners.documents import Corpus

_BATCH_ROWS = 2**14


def found_by_kernel(form: Form, columns: Sequence[Array], typicals: Sequence[float] | None, job: Job) -> Array:
    """For each row, the list that the form's SQL reads. These modules load the compiler, which the others can spare."""
    if isinstance(form, TermNeighbours):
        from dbmine.learners.prediction.text import found_votes

        return found_votes(form, columns[0], job)
    from dbmine.learners.clusters.linked import found_clusters
    from dbmine.learners.outliers.neighbourhoods import found_oddness
    from dbmine.learners.prediction.neighbours import found_scores

    if isinstance(form, Neighbours):
        return found_scores(form, columns, typicals, job)
    if isinstance(form, Members):
        return found_clusters(form, columns, job)
    assert isinstance(form, Neighbourhood)
    return found_oddness(form, columns, job)


class Scorer:
    """It has a database of its own, as the user's connection is busy running the kernel or waiting for it."""

    def __init__(self, job: Job, corpus: "Corpus | None" = None) -> None:
        self._job, self._corpus = job, corpus

    def scores(self, model: Predictor, part: Part, columns: Sequence[Array]) -> tuple[Array, Array]:
        """The scores by row and output, and each row's predicted class."""
        scores, choices = self.run(model, part, columns, f"{SCORE}::DOUBLE{'[]' * (model.classes > 2)}, {CHOICE}")
        return arrow.matrix(scores), arrow.numbers(choices, np.int64)

    def shifts(self, model: Predictor, part: Part, columns: Sequence[Array]) -> Array:
        """[row, attribute]"""
        return arrow.matrix(self.run(model, part, columns, f"{SHIFTS}::DOUBLE[]", with_shifts=True)[0])

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(config={"threads": self._job.threads, "memory_limit": f"{self._job.memory_limit}B"})
        with suppress(duckdb.InvalidInputException):  # in Jupyter without ipywidgets, where there is no bar to turn off
            connection.execute("SET enable_progress_bar = false").complete()
        return connection

    def run(
        self, model: RowModel, part: Part, columns: Sequence[Array], wanted: str, **options: bool
    ) -> list[pa.ChunkedArray]:
        """A select list over the scored rows. The options are those of the model's `scored`."""
        self._job.check()
        model = replace(model, parts=(part,))
        prepared = {name: self._as_arrow(each) for name, each in zip(model.values, columns, strict=True)}
        prepared[PART] = arrow.wrap(np.zeros(len(columns[0]), np.int32))
        if part.form.needs_kernel:
            typicals = [each.typical for each in model.attributes] if options.get("with_shifts") else None
            columns = [self._corpus.of(columns[0])] if self._corpus else columns
            prepared[FOUND] = arrow.lists(found_by_kernel(part.form, columns, typicals, self._job))
        rows = self._connection.from_arrow(pa.Table.from_batches(arrow.table(prepared).to_batches(_BATCH_ROWS)))
        query = f"SELECT {wanted} FROM ({model.scored(rows.sql_query(), **options)})"
        return list(self._connection.sql(query).to_arrow_table().columns)

    def _as_arrow(self, column: Array) -> pa.Array:
        if not self._corpus:
            return arrow.wrap(column, ~is_missing(column))
        from dbmine.learners.documents import as_lists

        return as_lists(self._corpus.of(column))
