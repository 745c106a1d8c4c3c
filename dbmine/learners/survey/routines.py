"""What the plans of PROFILE, CORRELATIONS and RELEVANT ATTRIBUTES call."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.attributes.bins import equal_depth
from dbmine.kernels.attributes.reading import MAX_CATEGORIES
from dbmine.kernels.attributes.scales import SCALES
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.leaks import gives_away
from dbmine.learners.lesson import Table
from dbmine.learners.results import found_rows
from dbmine.learners.survey.categories import with_every_category
from dbmine.learners.survey.digits import long_values
from dbmine.learners.survey.profile import columns_of, statistics, tallied
from dbmine.learners.survey.traps import twins, warnings_of
from dbmine.learners.unlabelled import Outputs, Unlabelled
from dbmine.models.attributes import Attribute
from dbmine.models.shapes import Shape

_LEAK_ROWS = 4000


def profile(rows: pa.Table, job: Job, columns: Sequence[Sequence[str]], shape: Shape, target: str | None) -> Outputs:
    """`columns` has each one's name in the rows, its own name, its kind and its type. The target is the last."""
    job.need(rows.nbytes + 40 * len(rows) * job.threads, "Profile fewer rows or columns at once")
    rows = pa.Table.from_arrays(list(map(arrow.without_views, rows.columns)), rows.column_names)
    groups = {0: rows}
    if "_group" in rows.column_names:
        members = arrow.group_rows(arrow.numbers(rows["_group"], np.int32))
        groups = {group: rows.take(arrow.wrap(own)) for group, own in enumerate(members)}
    tables = {group: _profile(own, columns, shape, target, job) for group, own in groups.items()}
    return {"found": found_rows(tables, shape, ())}


def _profile(rows: pa.Table, columns: Sequence[Sequence[str]], shape: Shape, target: str | None, job: Job) -> Table:
    def described(column: Sequence[str]) -> dict[str, Any]:
        own, name, kind, type_name = column
        tally = tallied(Attribute(name, "", kind), rows[own], long_values(rows, own), job)
        return {
            "column_name": name,
            "column_type": type_name,
            **statistics(tally),
            "warnings": list(warnings_of(tally)),
        }

    found = job.map(described, columns, progress=1, is_small=len(rows) < 20_000)
    own = [rows[column[0]] for column in columns]
    for at, twin in twins(
        [_exactly(rows, column[0]) for column in columns], [each["distinct_count"] for each in found], job
    ).items():
        found[at]["warnings"].append(f"says the same as {columns[twin][1]}")
    for at in _leaks(own, found[-1]["distinct_count"], job) if target and len(own) > 1 else ():
        found[at]["warnings"].append(f"gives {target} away")
    return columns_of(found, list(shape))


def _exactly(rows: pa.Table, column: str) -> pa.ChunkedArray:
    digits = long_values(rows, column)
    return rows[column] if digits is None else pc.coalesce(digits, rows[column].cast(digits.type))


def _leaks(columns: Sequence[pa.ChunkedArray], answers: int, job: Job) -> list[int]:
    is_float = pa.types.is_floating(columns[-1].type)
    known = np.flatnonzero(np.isfinite(arrow.floats(columns[-1])) if is_float else arrow.validity(columns[-1]))
    sample = arrow.wrap(known[:: len(known) // _LEAK_ROWS + 1].copy())
    values, levels = [], []
    for column in (each.take(sample) for each in columns):
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        values.append(
            arrow.floats(column.cast(pa.float64(), safe=False))
            if is_number
            else arrow.encode(column.cast(pa.string()), job)[0]
        )
        levels.append(int(not is_number))
    target, has_classes = values[-1], bool(levels[-1]) or answers <= MAX_CATEGORIES
    return gives_away(Cases(values[:-1], levels[:-1], target, answers * has_classes))


def correlations(rows: pa.Table, job: Job, method: str, shape: Shape, target: str | None, **reading: Any) -> Outputs:
    """With a target, which is among the attributes, only its pairs."""
    from dbmine.learners.survey.dependence import dependences

    table = with_every_category(Unlabelled.read(rows, job, refuses_infinity=False, **reading), rows, reading)
    attributes = table.lesson.attributes
    pairs = [pair for pair in combinations(range(len(attributes)), 2) if target in (None, attributes[pair[1]].column)]

    def of_group(own: Array | None) -> Table:
        cases = table.cases_of(own)
        if method == "covariance":  # of dates in days, and of times in hours
            scaled = zip(cases.columns, attributes, strict=True)
            cases = replace(cases, columns=[each if its.unit == 1 else each / its.unit for each, its in scaled])
        found = [
            (attributes[one].name, attributes[other].name, *each)
            for one, other, each in dependences(cases, pairs, method, job)
        ]
        found.sort(key=lambda row: -round(abs(row[3]), 12) if row[3] == row[3] else 1)
        if not found:
            table.lesson.notices.append(f"No pair of attributes suits {'a measure' if method == 'auto' else method}.")
        return dict(zip(shape, zip(*found, strict=True), strict=False))

    return {"found": found_rows(table.by_group(of_group), shape, ())}


def relevance(rows: pa.Table, job: Job, method: str, shape: Shape, target: str, **reading: Any) -> Outputs:
    """The target is the last attribute. A missing value is one more value."""
    from dbmine.learners.survey.dependence import contingency, cramers_v, information, selected

    table = with_every_category(Unlabelled.read(rows, job, refuses_infinity=False, **reading), rows, reading)
    names, bins = [each.name for each in table.lesson.attributes[:-1]], table.lesson.settings["bins"]
    if not names and len(rows):
        raise DataError("No attribute is left besides the target. Name one in RELATED TO to keep it.")

    def of_group(own: Array | None) -> Table:
        cases = table.cases_of(own)
        is_known = _coded(cases.columns[-1], bins) > 0
        if not is_known.all():
            table.lesson.notices.append(f"Left out, as {target} is missing: {counted(int((~is_known).sum()), 'row')}.")
        if not is_known.any():
            return {}
        *codes, classes = job.map(
            lambda column: _coded(column[is_known], bins), cases.columns, is_small=len(cases) < 20_000
        )
        classes = np.unique(classes, return_inverse=True)[1]
        tables = [contingency(each, classes) for each in codes]
        measured = np.array([(*information(each), *cramers_v(each)[2:4]) for each in tables])
        found = dict(zip(("gain", "gain_ratio", "chi_square", "p_value"), measured.T, strict=True))
        if method in found:
            order, kept = np.argsort(-np.nan_to_num(found[method]).round(12), kind="stable").tolist(), 0
        else:
            order, kept = selected(codes, classes, method == "forward", job)
        ranks = np.arange(1, len(order) + 1)
        ranked = {name: each[order] for name, each in found.items()}
        return {"rank": ranks, "attribute": [names[at] for at in order], "is_selected": ranks <= kept, **ranked}

    return {"found": found_rows(table.by_group(of_group), shape, ())}


def _coded(column: Array, bins: int) -> Array:
    """From 1, with 0 for missing. A number with many values goes in bins of equal depth."""
    if column.dtype.kind != "f":
        return column + 1
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    edges = (
        values[1:]
        if len(values) <= max(bins, MAX_CATEGORIES)
        else np.array(equal_depth(values, counts, bins, SCALES["number"]).edges)
    )
    return np.where(np.isnan(column), 0, edges.searchsorted(column, "right") + 1)
