"""The routines that plans call with a stored model: for forms that score in a kernel, and to evaluate clusters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.errors import counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.learners.lesson import Lesson
from dbmine.learners.results import found_rows
from dbmine.learners.scorer import found_by_kernel
from dbmine.learners.target import read_labels
from dbmine.models.forms.space import Space
from dbmine.models.rows import ALL_FORMS, shaped
from dbmine.models.shapes import Shape


def search(
    rows: pa.Table,
    job: Job,
    constants: Mapping[str, Any],
    typicals: Sequence[float] | None,
    forms: Sequence[tuple[int, str]],
) -> dict[str, pa.Table]:
    """The rows have `row`, `part` and their values. `forms` has the stored number and the form of each part."""
    rows = rows.filter(rows["part"].is_valid())
    columns, numbers = _values(rows), arrow.numbers(rows["row"], np.int64)
    places, scores, sizes = [np.empty(0, np.int64)], [np.empty(0)], []
    for (part, form), own in zip(forms, arrow.group_rows(arrow.numbers(rows["part"], np.int32)), strict=False):
        if len(own) and ALL_FORMS[form].needs_kernel:
            found = found_by_kernel(
                ALL_FORMS[form].of(_arrays(constants, part)), [each[own] for each in columns], typicals, job
            )
            places.append(numbers[own])
            scores.append(found.ravel())
            sizes += [found.shape[1]] * len(own)
    flat = arrow.wrap(np.concatenate(scores))
    return {"found": arrow.table({"row": arrow.wrap(np.concatenate(places)), "scores": arrow.cut(flat, sizes)})}


def judge(rows: pa.Table, job: Job, constants: Mapping[str, Any], shape: Shape) -> dict[str, pa.Table]:
    """The rows have their values, perhaps `target`, and `cluster`, or else `outlier_score` and `is_outlier`."""
    from dbmine.learners.clusters import spherical, summary
    from dbmine.learners.documents import tf_idf
    from dbmine.learners.outliers import routines

    is_scored = rows.column(0).is_valid()
    if unscored := rows.column(0).null_count:
        job.notices.append(f"Left out, as the model has no such FOR EACH group: {counted(unscored, 'row')}.")
    rows, tables = rows.filter(is_scored), {}
    truths, labels = read_labels(rows["target"], job) if "target" in rows.column_names else (None, [])
    groups = arrow.groups_of(rows)
    for group, own in ((group, own) for group, own in enumerate(arrow.group_rows(groups)) if len(own)):
        if "cluster" in rows.column_names and (rarities := _arrays(constants, 0).get("rarities")) is not None:
            vectors, clusters = tf_idf(_values(rows)[0][own], rarities), arrow.numbers(rows["cluster"], np.int32)[own]
            tables[group] = spherical.quality_table(vectors, clusters, None if truths is None else truths[own])
        elif "cluster" in rows.column_names:
            space, columns = Space.of(_arrays(constants, 0), "space."), [each[own] for each in _values(rows)]
            clusters, lesson = arrow.numbers(rows["cluster"], np.int32)[own], Lesson({}, (), job, job.notices)
            tables[group] = summary.quality_table(
                space, columns, clusters, None if truths is None else truths[own], lesson
            )
        else:
            assert truths is not None
            flags = arrow.numbers(rows["is_outlier"].cast(pa.int8()), bool)[own]
            odd, scores = routines.odd_class(labels, truths, job), arrow.floats(rows["outlier_score"])[own]
            tables[group] = routines.quality_table(truths[own], odd, scores, flags)
    job.notices = list(dict.fromkeys(job.notices))
    return {"found": found_rows(tables, shape, ())}


def _values(rows: pa.Table) -> list[Array]:
    return [_value(rows[name]) for name in rows.column_names if name.startswith("_dbmine_value_")]


def _value(column: pa.ChunkedArray) -> Any:
    """Lists of terms become a sparse matrix."""
    if pa.types.is_floating(column.type):
        return arrow.floats(column)
    if pa.types.is_nested(column.type):
        from dbmine.learners.documents import from_lists

        return from_lists(column)
    return np.where(arrow.validity(column), arrow.numbers(column, np.int32), -1)


def _arrays(constants: Mapping[str, Any], part: int) -> dict[str, Array]:
    return {each["name"]: shaped(**each) for each in constants["parameters"] if each["part"] == part}
