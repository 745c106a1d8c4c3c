"""What clusters are like, and how good they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.kernels.clusters import quality
from dbmine.kernels.clusters.kmeans import reaches_to
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, hashed
from dbmine.learners.dimensions import Layout
from dbmine.learners.lesson import Lesson, Table
from dbmine.learners.space import metric_of, points_of, space_of
from dbmine.models.attributes import Attribute
from dbmine.models.forms.space import Space

TAMED = Layout(scaling="tamed")  # in which traits are compared
_TRAITS = 3
_NOTABLE = 0.3  # standard deviations
_EXACT_ROWS, _SAMPLED_ROWS = 20_000, 10_000  # for the silhouette


def summary_table(cases: Cases, labels: Array, lesson: Lesson) -> Table:
    """Noise comes last."""
    clusters, places = np.unique(np.where(labels < 0, labels.max() + 1, labels), return_inverse=True)
    tamed = points_of(space_of(cases, TAMED, replace(lesson, notices=[])), cases.columns, lesson.job)
    totals = totals_of(lesson.attributes, cases.columns, tamed, places, len(clusters))
    return table_of(lesson.attributes, np.where(clusters > labels.max(), -1, clusters), np.bincount(places), totals)


def totals_of(
    attributes: Sequence[Attribute], columns: Sequence[Array], tamed: Array, places: Array, count: int
) -> list[Array]:
    """For each attribute, a row for each cluster: the counts of its categories, or how many values and two sums."""

    def totals(attribute: Attribute, column: Array, scaled: Array) -> Array:
        if attribute.categories:
            width = len(attribute.categories) + 1
            return np.bincount(places * width + column + 1, minlength=count * width).reshape(-1, width)
        is_known = ~np.isnan(column)
        return np.column_stack(
            [np.bincount(places, each, count) for each in (is_known, np.where(is_known, column, 0), scaled)]
        )

    return [totals(*each) for each in zip(attributes, columns, tamed, strict=True)]


def table_of(attributes: Sequence[Attribute], clusters: Array, sizes: Array, totals: Sequence[Array]) -> Table:
    """Each attribute's centre goes under its own name, as text."""
    centres: dict[str, list[list[str | None]]] = {}
    traits: list[list[tuple[float, str]]] = [[] for _ in sizes]
    for attribute, total in zip(attributes, totals, strict=True):
        described = (_categories if attribute.categories else _numbers)(attribute, total, sizes)
        centres.setdefault(attribute.column, []).append([centre for centre, _, _ in described])
        for own, (_, effect, text) in zip(traits, described, strict=True):
            own += [(-effect, text)] if effect >= _NOTABLE and len(sizes) > 1 else []
    vectors = {each.column for each in attributes if each.kind == "element"}
    table: dict[str, Any] = {
        f"centre {name}": [f"[{', '.join(each or 'NULL' for each in row)}]" for row in zip(*own, strict=True)]
        if name in vectors
        else own[0]
        for name, own in centres.items()
    }
    table["traits"] = ["; ".join(text for _, text in sorted(own)[:_TRAITS]) or None for own in traits]
    return table | {"cluster": clusters, "size": sizes, "share": sizes / sizes.sum()}


Described = Sequence[tuple[str | None, float, str]]  # for each cluster: its centre, how far off that is, and in words


def _numbers(attribute: Attribute, totals: Array, sizes: Array) -> Described:
    counts, sums, scaled = totals.T
    overall = sums.sum() / max(counts.sum(), 1)
    described: list[tuple[str | None, float, str]] = []
    for count, total, effect in zip(counts.tolist(), sums.tolist(), scaled / sizes, strict=True):
        if not count:
            described.append((None, 0.0, ""))
            continue
        mean = float(f"{total / count:.13g}")
        words = ("late", "early") if attribute.kind in ("moment", "instant", "time") else ("high", "low")
        shown = attribute.castable if attribute.shown(mean) == attribute.shown(overall) else attribute.shown
        text = f"{attribute.name} is {words[bool(mean < overall)]}: {shown(mean)} against {shown(float(overall))}"
        described.append((attribute.castable(mean), abs(effect) * ((effect < 0) == (mean < overall)), text))
    return described


def _categories(attribute: Attribute, counts: Array, sizes: Array) -> Described:
    shares, overall = counts / sizes[:, None], counts.sum(axis=0) / sizes.sum()
    effects, described = (shares - overall) / np.sqrt(np.maximum(overall * (1 - overall), 0.02)), []
    for own, effect in zip(shares, effects, strict=True):
        best, centre = effect.argmax(), attribute.categories[own[1:].argmax()] if own[1:].any() else None
        condition = f"= {attribute.category(best - 1)}" if best else "is NULL"
        described.append(
            (centre, effect[best], f"{attribute.name} {condition}: {own[best]:.0%} against {overall[best]:.0%}")
        )
    return described


def quality_table(space: Space, columns: Sequence[Array], labels: Array, truths: Array | None, lesson: Lesson) -> Table:
    """Noise counts as one cluster for the adjusted Rand index, and is left out of the rest."""
    job, metric, is_clustered = lesson.job, metric_of(space), labels >= 0
    own = np.unique(labels[is_clustered], return_inverse=True)[1]
    found = {"clusters": own.max(initial=-1) + 1, "noise": 1 - is_clustered.mean()}
    found |= dict.fromkeys(("silhouette", "davies_bouldin", "within_error"), math.nan)
    if len(own):
        points = points_of(space, [column[is_clustered] for column in columns], job)
        rows = np.arange(len(own))
        if len(own) > _EXACT_ROWS:
            rows = np.argsort(hashed(list(points), len(own)))
            rows = rows[np.linspace(0, len(own) - 1, _SAMPLED_ROWS).astype(int)]
            lesson.notices.append(f"Beyond {_EXACT_ROWS:,} rows, the silhouette is that of {_SAMPLED_ROWS:,} of them.")
        found["silhouette"] = quality.silhouette(
            points[:, rows], np.unique(own[rows], return_inverse=True)[1], metric, job
        )
        centres = quality.centres_of(points, metric.caps, own)
        squares = reaches_to(points, centres, own, metric.caps)
        spreads = np.bincount(own, np.sqrt(squares)) / np.bincount(own)
        found |= {
            "davies_bouldin": quality.davies_bouldin(centres, spreads, metric.caps, job),
            "within_error": squares.sum(),
        }
    if truths is not None:
        found["adjusted_rand"] = quality.adjusted_rand(labels[truths >= 0], truths[truths >= 0])
    return {"metric": list(found), "value": list(found.values())}
