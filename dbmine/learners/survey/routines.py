"""What the plans of PROFILE, CORRELATIONS and RELEVANT ATTRIBUTES call."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.attributes.bins import equal_depth
from dbmine.kernels.attributes.reading import MAX_CATEGORIES
from dbmine.kernels.attributes.scales import SCALES
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import is_missing
from dbmine.learners.lesson import Table
from dbmine.learners.results import found_rows
from dbmine.learners.survey.categories import with_every_category
from dbmine.learners.survey.digits import long_values
from dbmine.learners.survey.likeness import exactly, first_twins, leak_sample, leaks
from dbmine.learners.survey.profile import profile_table, statistics, tally_of, without_views
from dbmine.learners.survey.traps import of_counts, of_values
from dbmine.learners.unlabelled import Outputs, Unlabelled
from dbmine.models.shapes import Shape

_FEW_EDGES = 40  # comparing with each is quicker than a binary search, whose branches cannot be foreseen


def profile(rows: pa.Table, job: Job, columns: Sequence[Sequence[str]], shape: Shape, target: str | None) -> Outputs:
    """`columns` has each one's name in the rows, its own name, its kind and its type. The target is the last."""
    job.need(rows.nbytes + 40 * len(rows) * job.threads, "Profile fewer rows or columns at once")
    rows = without_views(rows, job)
    groups = {0: rows}
    if "_group" in rows.column_names:
        members = arrow.group_rows(arrow.groups_of(rows))
        groups = {group: rows.take(arrow.wrap(own)) for group, own in enumerate(members)}
    tables = {group: _profile(own, columns, shape, target, job) for group, own in groups.items()}
    return {"found": found_rows(tables, shape, ())}


def _profile(rows: pa.Table, columns: Sequence[Sequence[str]], shape: Shape, target: str | None, job: Job) -> Table:
    def described(column: Sequence[str]) -> dict[str, Any]:
        tally = tally_of(rows, column, job)
        return {**statistics(tally), "warnings": [*of_counts(tally), *of_values(tally)]}

    found = job.map(described, columns, progress=1, is_small=len(rows) < 20_000)
    own, sizes = [column[0] for column in columns], [each["distinct_count"] for each in found]
    firsts = first_twins([exactly(rows[each], long_values(rows, each)) for each in own], sizes, len(rows), job)
    leaking = leaks(leak_sample([rows[each] for each in own]), sizes[-1], job) if target and len(own) > 1 else []
    return profile_table(columns, found, firsts, leaking, shape, target)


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
        is_known = ~is_missing(cases.columns[-1])
        if not is_known.all():
            table.lesson.notices.append(f"Left out, as {target} is missing: {counted(int((~is_known).sum()), 'row')}.")
        if not is_known.any():
            return {}
        known = slice(None) if is_known.all() else is_known
        is_small = len(cases) < 20_000
        *codes, classes = job.map(lambda column: _coded(column[known], bins), cases.columns, is_small=is_small)
        classes = ((np.bincount(classes) > 0).cumsum() - 1)[classes]
        tables = job.map(partial(contingency, other=classes), codes, is_small=is_small)
        measured = np.array([(*information(each), *cramers_v(each)[2:4]) for each in tables])
        found = dict(zip(("gain", "gain_ratio", "chi_square", "p_value"), measured.T, strict=True))
        if method in found:
            order, kept = np.argsort(-np.nan_to_num(found[method]).round(12), kind="stable").tolist(), 0
        else:
            order, kept = selected(codes, classes, method == "forward", job)
            order[kept:] = sorted(order[kept:], key=lambda at: (-round(found["gain"][at], 12), at))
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
    if len(edges) > _FEW_EDGES:
        return np.where(np.isnan(column), 0, edges.searchsorted(column, "right") + 1)
    codes: Array = (column == column).view(np.int8)
    for edge in edges:
        codes += (column >= edge).view(np.int8)
    return codes
