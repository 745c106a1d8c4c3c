"""What the plans of FIND CLUSTERS call."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, hashed
from dbmine.learners.clusters.cloud import Cloud, Grouping
from dbmine.learners.clusters.summary import quality_table, summary_table
from dbmine.learners.dimensions import CODES, INDICATORS
from dbmine.learners.lesson import Lesson, Table
from dbmine.learners.methods import CLUSTER_METHODS, function_of
from dbmine.learners.results import found_rows
from dbmine.learners.space import layout_of, points_of, space_of
from dbmine.learners.unlabelled import Outputs, Unlabelled
from dbmine.models.clustering import Clustering
from dbmine.models.row_model import Part
from dbmine.models.rows import model_rows
from dbmine.models.shapes import Shape


def label_rows(rows: pa.Table, job: Job, method: str, extras: list[str], **reading: Any) -> Outputs:
    table = Unlabelled.read(rows, job, **reading)
    if table.lesson.corpus:
        from dbmine.learners.clusters.spherical import fit_spherical

        clusters = table.by_group(lambda own: fit_spherical(table.cases_of(own), table.lesson).labels)
    else:
        found = table.by_group(lambda own: _clustered(method, table.cases_of(own), table.lesson)[1])
        clusters = {group: each.labels for group, each in found.items()}
    columns = {"cluster": arrow.wrap(table.by_row(clusters, np.int32))}
    columns |= dict.fromkeys(("extra1", "extra2"), pa.nulls(len(rows), pa.float64()))
    for at, name in enumerate(extras, 1):
        columns[f"extra{at}"] = arrow.wrap(
            table.by_row({group: each.extras[name] for group, each in found.items()}, float)
        )
    return table.row_outputs(columns)


def describe(
    rows: pa.Table, job: Job, method: str, display: str, shape: Shape, is_stored: bool, **reading: Any
) -> Outputs:
    """`display` is 'summary', 'dendrogram' or 'quality'."""
    table = Unlabelled.read(rows, job, is_stored=is_stored, **reading)
    parts: list[tuple[Part, str, Mapping[str, float]]] = []

    def of_group(own: Array | None) -> Table:
        cases = table.cases_of(own)
        cloud, found = _clustered(method, cases, table.lesson)
        if is_stored:
            figures = {"rows": len(cases), "clusters": found.labels.max() + 1, **found.figures}
            parts.append((Part(found.form()), method, figures))
        if display == "summary":
            return summary_table(cases, found.labels, table.lesson)
        if display == "quality":
            return quality_table(cloud.space, cases.columns, found.labels, table.truths_of(own), table.lesson)
        return _dendrogram(found, np.argsort(np.argsort(table.places_of(own))))

    def of_documents(own: Array | None) -> Table:
        from dbmine.learners.clusters import spherical

        found = spherical.fit_spherical(table.cases_of(own), table.lesson)
        if is_stored:
            parts.append((Part(found.form), method, {"rows": len(found.labels), "clusters": found.labels.max() + 1}))
        if display == "summary":
            return found.summary(table.lesson)
        return spherical.quality_table(found.vectors[found.places], found.labels, table.truths_of(own))

    tables = table.by_group(of_documents if table.lesson.corpus else of_group)
    outputs = {"found": found_rows(tables, shape, ())}
    if is_stored:
        outputs |= model_rows(
            Clustering(method, attributes=tuple(table.lesson.attributes)), dict(zip(tables, parts, strict=True))
        )
    return outputs


def _clustered(method: str, cases: Cases, lesson: Lesson) -> tuple[Cloud, Grouping]:
    """The clusters are numbered by size. A method that may heed the rows' order gets them in a fixed one."""
    declared = CLUSTER_METHODS[method]
    needs_vectors = declared.needs_vectors or lesson.settings.get("linkage") in ("ward", "centroid")
    layout = layout_of(lesson, "tamed", "matching" if method == "kmodes" else "euclidean")
    space = space_of(cases, replace(layout, categories=INDICATORS if needs_vectors else CODES), lesson)
    points = points_of(space, cases.columns, lesson.job)
    if declared.ignores_order:
        cloud = Cloud(space, points, lesson)
        return cloud, _by_size(function_of(declared)(cloud), points)
    order = np.argsort(hashed(list(points), len(cases)), kind="stable")
    cloud, back = Cloud(space, points.take(order, axis=1), lesson), np.empty_like(order)
    back[order] = np.arange(len(order))
    found = function_of(declared)(cloud)
    if found.merges is not None:
        nodes = np.append(order, np.arange(len(order), 2 * len(order)))
        found.merges[:, :2] = nodes[found.merges[:, :2].astype(int)]
    extras = {name: values[back] for name, values in found.extras.items()}
    return cloud, _by_size(replace(found, labels=found.labels[back], extras=extras), points)


def _by_size(found: Grouping, points: Array) -> Grouping:
    shifted = found.labels + 1
    sizes = np.bincount(shifted)
    own = numbers_by_size(sizes[1:], (np.bincount(shifted, each)[1:] / np.maximum(sizes[1:], 1) for each in points))
    numbers = np.pad(own, 1, constant_values=-1)

    def form() -> Any:
        own = found.form()
        return replace(own, clusters=numbers[np.minimum(own.clusters + 1, len(sizes))])

    return replace(found, labels=numbers[shifted], form=form)


def numbers_by_size(sizes: Array, means: Iterable[Array]) -> Array:
    """-1 for an empty cluster. Of two that are as large, the one that is lower on the first dimensions comes first."""
    used, numbers = np.flatnonzero(sizes), np.full(len(sizes), -1, np.int32)
    has_ties = len(np.unique(sizes[used])) < len(used)
    keys = [each[used].round(9) for each in islice(means, 4 * has_ties)]
    numbers[used[np.lexsort([*keys[::-1], -sizes[used]])]] = np.arange(len(used))
    return numbers


def _dendrogram(found: Grouping, places: Array) -> Table:
    """`places` has each row's place in the input, from 0."""
    assert found.merges is not None
    count = len(places)
    sides = np.sort(np.append(places, np.arange(count, 2 * count))[found.merges[:, :2].astype(int)])
    columns = np.arange(count, 2 * count - 1), *sides.T, *found.merges[:, 2:].T
    return dict(zip(("node", "left_node", "right_node", "distance", "size"), columns, strict=True))
