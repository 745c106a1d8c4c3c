"""k-means on rows in parts. It starts and stops as it does in memory, and each of its rounds is a pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.clusters import kmeans
from dbmine.kernels.clusters.assignment import Assignment, Grid, Tally, nearest
from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import Parts, TableParts
from dbmine.learners.attributes import TEXT_KINDS
from dbmine.learners.clusters.routines import numbers_by_size
from dbmine.learners.clusters.summary import TAMED, table_of, totals_of
from dbmine.learners.dimensions import Layout
from dbmine.learners.lesson import Lesson, Table
from dbmine.learners.parts.attributes import read_counting
from dbmine.learners.parts.space import PartedCloud, points_in, space_in_parts
from dbmine.learners.parts.values import itself
from dbmine.learners.results import found_rows
from dbmine.learners.space import layout_of, metric_of
from dbmine.learners.unlabelled import Outputs
from dbmine.models.attributes import Attribute
from dbmine.models.clustering import Clustering
from dbmine.models.forms.clusters import Centres
from dbmine.models.forms.space import Space
from dbmine.models.row_model import Part
from dbmine.models.rows import model_rows
from dbmine.models.shapes import Shape
from dbmine.prepare.groups import ROWS
from dbmine.prepare.values import new_column

_FEW_ROUNDS = 3
_COORDINATE_BYTES = 32  # while points are brought together


@dataclass(frozen=True)
class _Fit:
    columns: Parts[list[Array]]
    lesson: Lesson
    layout: Layout
    form: Centres
    sizes: Array  # by centre

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    def model(self, method: str) -> Clustering:
        return Clustering(method, attributes=tuple(self.lesson.attributes), parts=(Part(self.form),))


def scoring(rows: TableParts, job: Job, method: str, attributes: Sequence[Sequence[Any]], **options: Any) -> Outputs:
    """A query for the plan's rows, each with its `cluster`."""
    del options["extras"]
    of_plan = [(column, name, new_column(column), *rest) for column, name, _, *rest in attributes]
    query = f"SELECT *, NULL::INTEGER AS cluster FROM {ROWS}"
    if fit := _fitted(rows, job, of_plan, **options):
        model = fit.model(method)
        query = model.applied(model.scored(model.prepared(ROWS)))
    return {"scoring": arrow.table({"query": arrow.texts([query])})}


def describe(rows: TableParts, job: Job, method: str, shape: Shape, is_stored: bool, **options: Any) -> Outputs:
    """The summary, and perhaps the model."""
    del options["display"]
    fit = _fitted(rows, job, **options)
    outputs = {"found": found_rows({0: _summary(fit)} if fit else {}, shape, ())}
    if not is_stored:
        return outputs
    if not fit:
        raise DataError("There are no rows to learn from.")
    figures = {"rows": fit.rows, "clusters": int(np.count_nonzero(fit.sizes))}
    return outputs | model_rows(fit.model(method), {0: (Part(fit.form), method, figures)})


def _fitted(
    rows: TableParts, job: Job, attributes: Sequence[Sequence[Any]], may_be_ids: list[str], settings: Mapping[str, Any]
) -> _Fit | None:
    count, read, code = read_counting(rows, job, attributes, may_be_ids, refuses_infinity=True)
    if not count:
        return None
    lesson = Lesson(settings, read, job, [])
    has_text = any(kind in TEXT_KINDS for _, _, _, kind, _ in attributes)  # which is slow to code
    columns, layout = rows.kept(code, job) if has_text else rows.viewed(code), layout_of(lesson, "tamed")
    space = space_in_parts(columns, count, layout, lesson)
    cloud = PartedCloud(space, columns.kept(partial(points_in, space), job), count, lesson)
    centres, tally, _ = _refined(cloud, *cloud.start(cloud.k))
    job.notices += lesson.notices
    sizes = tally.sums[:, -1]
    form = Centres(space, numbers_by_size(sizes, tally.means(cloud.grid).T), centres, np.empty((len(centres), 0)))
    return _Fit(columns, lesson, layout, form, sizes)


def _refined(cloud: PartedCloud, start: Array, settled: float) -> kmeans.Ending:
    """Points that are slow to settle and fit in one place begin again there, where rounds cost far less."""
    grid, job = cloud.grid, cloud.lesson.job

    def tally_for(centres: Array, _: Array) -> Tally:
        return cloud.parts.total(partial(_tally, grid, centres), Tally.plus, job)

    if _COORDINATE_BYTES * len(cloud) * (len(grid.units) + 1) > job.free_memory:
        return kmeans.lloyd(tally_for, grid, start, settled)
    if (ending := kmeans.lloyd(tally_for, grid, start, settled, _FEW_ROUNDS)).is_settled:
        return ending
    return next(cloud.parts.joined(itself, job).map(partial(_refined_together, grid, start, settled), job))


def _refined_together(grid: Grid, start: Array, settled: float, pieces: list[Array], job: Job) -> kmeans.Ending:
    return kmeans.lloyd(Assignment(np.hstack(pieces), grid, len(start), job).tally, grid, start, settled)


def _tally(grid: Grid, centres: Array, points: Array, job: Job) -> Tally:
    return Assignment(points, grid, len(centres), job).tally(centres, np.zeros(len(centres)))


def _summary(fit: _Fit) -> Table:
    form, attributes = fit.form, fit.lesson.attributes
    is_tamed = (fit.layout.distance, fit.layout.scaling) == (TAMED.distance, TAMED.scaling)
    tamed = None if is_tamed else space_in_parts(fit.columns, fit.rows, TAMED, replace(fit.lesson, notices=[]))
    totals = fit.columns.total(partial(_totals, attributes, form, tamed), _added, fit.lesson.job)
    order = np.argsort(form.clusters)[np.count_nonzero(fit.sizes == 0) :]
    return table_of(attributes, form.clusters[order], fit.sizes[order], [each[order] for each in totals])


def _totals(
    attributes: Sequence[Attribute], form: Centres, tamed: Space | None, columns: list[Array], job: Job
) -> list[Array]:
    """By centre. `tamed` is None if the form's own space is that."""
    points = points_in(form.space, columns, job)
    labels = nearest(points, metric_of(form.space).caps, form.centres, job).astype(np.int64)
    return totals_of(
        attributes, columns, points_in(tamed, columns, job) if tamed else points, labels, len(form.centres)
    )


def _added(ones: list[Array], others: list[Array]) -> list[Array]:
    return list(map(np.add, ones, others))
