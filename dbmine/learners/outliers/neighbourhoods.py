"""Outliers by their neighbours: by distance, by density, and on the graph of nearest neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.kernels.job import Array, Job, Lists
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.space.neighbours import Index
from dbmine.learners.clusters.cloud import Cloud
from dbmine.learners.lesson import Lesson
from dbmine.learners.outliers.gaps import are_complete, filled, unfilled
from dbmine.learners.outliers.graph import proximities, visits
from dbmine.learners.outliers.norms import Screened, odd_space, unit_of
from dbmine.learners.space import firsts_of, metric_of, points_of
from dbmine.models.forms.outliers import AVERAGE, BEYOND, GRAPH, KTH, LOF, Neighbourhood, Norms

_COUNTED_ROWS = 100_000
_USUAL_AMONG = 20  # neighbours
_NOTHING = np.empty(0)


class _Search:
    """The points, or with `are_different` one of each, and an index of them."""

    def __init__(self, cases: Cases, norms: Norms, lesson: Lesson, neighbors: int, are_different: bool = False) -> None:
        self.space = unfilled(odd_space(cases, lesson), cases.columns)
        columns = filled(cases.columns, cases.columns, norms, lesson.job)
        self.points, self.columns = points_of(self.space, columns, lesson.job), cases.columns
        self.places: Array | slice = slice(None)  # of each row among the points
        if are_different:
            firsts, self.places = firsts_of(self.points)
            complete = np.flatnonzero(are_complete(cases.columns))
            firsts[self.places[complete]] = complete  # and not a twin that was filled in, so that no donor is lost
            self.points, self.columns = self.points[:, firsts], [column[firsts] for column in cases.columns]
        self.index, self.size = Index(self.points, metric_of(self.space), lesson.job), self.points.shape[1]
        self.count = min(lesson.setting("neighbors", max(min(neighbors, self.size // 3), 1)), self.size - 1)

    def screened(self, norms: Norms, cutoff: float, way: int, scores: Array, **own: Any) -> Screened:
        values = np.array([each if each.dtype.kind == "f" else each.astype(float) for each in self.columns])
        own = {"radius": 0.0, "reaches": _NOTHING, "gaps": _NOTHING, **own}
        form = Neighbourhood(
            norms, cutoff, self.space, way, self.count, points=self.points, values=values, scores=scores, **own
        )
        return Screened(form, scores[self.places], lambda columns: _oddness(form, self.index, columns)[:, 1:])


def fit_knn(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """Ramaswamy, Rastogi and Shim (2000); Angiulli and Pizzuti (2002)."""
    search, way = _Search(cases, norms, lesson, 20), AVERAGE if lesson.settings.get("average") else KTH
    scores = _by_distance(search.index.nearest(search.count).distances, way) if search.count else np.zeros(1)
    return search.screened(norms, -unit_of(search.space, search.points, lesson), way, scores)


def _by_distance(distances: Array, way: int) -> Array:
    return np.asarray(distances.mean(axis=1) if way == AVERAGE else distances[:, -1])


def fit_distance(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """DB(p, D) of Knorr and Ng (1998): the score is the share of the other rows that are further than the radius."""
    search, share = _Search(cases, norms, lesson, 1), lesson.setting("fraction", 0.99)
    cloud = Cloud(search.space, search.points, lesson)
    cloud.refuse_beyond(_COUNTED_ROWS, "distance", "knn")
    others = max(search.size - 1, 1)
    if not (radius := lesson.settings.get("radius")):
        gaps = search.index.nearest(min(int((1 - share) * others) + 2, search.size), cloud.sample(1000)).distances[
            :, -1
        ]
        radius = float(f"{usual_cutoff(gaps):.3g}") or 1e-9
        lesson.notices.append(f"With no radius given, it is {radius:g}, in scaled units.")
    scores = (search.size - search.index.counts(radius, search.size, search.points)) / others
    return search.screened(norms, share * (1 - 1e-12), BEYOND, scores, radius=radius)


def usual_cutoff(scores: Array) -> float:
    """Tukey's outer fence."""
    low, high = np.quantile(scores, [0.25, 0.75])
    return float(high + 3 * (high - low)) * (1 + 1e-9)


def fit_lof(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    """Breunig et al. (2000), over the different points: among copies, a density would be infinite."""
    search = _Search(cases, norms, lesson, 20, are_different=True)
    if not search.count:
        return search.screened(norms, 1.5, LOF, np.ones(1))
    near, distances = search.index.with_ties(search.count, search.points, are_own=True)
    reaches = distances[near.offsets[:-1] + search.count - 1]
    gaps = _reachability(near, distances, reaches)
    return search.screened(norms, 1.5, LOF, gaps * _means(near, 1 / gaps[near.values]), reaches=reaches, gaps=gaps)


def _reachability(near: Lists, distances: Array, reaches: Array) -> Array:
    return np.maximum(_means(near, np.maximum(distances, reaches[near.values])), 1e-150)


def _means(near: Lists, values: Array) -> Array:
    return np.asarray(np.add.reduceat(values, near.offsets[:-1]) / np.diff(near.offsets))


def fit_random_walk(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    return _on_the_graph(cases, norms, lesson, is_walk=True)


def fit_centrality(cases: Cases, norms: Norms, lesson: Lesson) -> Screened:
    return _on_the_graph(cases, norms, lesson, is_walk=False)


def _on_the_graph(cases: Cases, norms: Norms, lesson: Lesson, is_walk: bool) -> Screened:
    """Each different point has an edge to each of its neighbours, which weighs the more the nearer they are.

    The score is the mean of the visits or the centre-proximities over a point's own.
    """
    search = _Search(cases, norms, lesson, 20, are_different=True)
    if not search.count:
        return search.screened(norms, -1.5, GRAPH, np.ones(1))
    near = search.index.nearest(search.count)
    weights = 1 / (1 + near.distances / (np.median(near.distances) or 1)) ** 2
    shares = (visits if is_walk else proximities)(near.rows, weights, search.index.tree.rows, lesson.job)
    gaps = np.maximum(near.distances.mean(axis=1), 1e-150)
    return search.screened(norms, -1.5, GRAPH, shares.mean() / np.maximum(shares, 1e-150), gaps=gaps)


def found_oddness(form: Neighbourhood, columns: Sequence[Array], job: Job) -> Array:
    """[row, the score and then each attribute's usual value]. A row that training had gets the score that it had."""
    return _oddness(form, Index(form.points, metric_of(form.space), job), columns)


def _oddness(form: Neighbourhood, index: Index, columns: Sequence[Array]) -> Array:
    if np.isnan(form.space.fills).any():
        columns = filled(columns, form.values, form.norms, index.job)
    queries = points_of(form.space, columns, index.job)
    size = len(form.scores)
    near = index.nearest(min(max(form.count, _USUAL_AMONG + 1), size), queries)
    rows, distances = (each[:, : max(form.count, 1)] for each in near)
    if form.way == BEYOND:
        scores = 1 - index.counts(form.radius, size, queries) / size
    elif form.way in (KTH, AVERAGE) or not form.count:
        scores = _by_distance(distances, form.way)
    elif form.way == LOF:
        tied, own = index.with_ties(form.count, queries, are_own=False)
        scores = _reachability(tied, own, form.reaches) * _means(tied, 1 / form.gaps[tied.values])
    else:  # no edge leads to a new row, so it is as much odder than its neighbours as it is further from its own
        scores = (form.scores[rows] / form.gaps[rows]).mean(axis=1) * distances.mean(axis=1)
    scores = np.where(distances[:, 0] <= 1e-12, form.scores[rows[:, 0]], scores)
    among = near.rows[:, : _USUAL_AMONG + 1]
    usuals = [
        _usual(own[among], start >= 0) for own, start in zip(form.values, form.norms.rarities.table_starts, strict=True)
    ]
    return np.column_stack([scores, *np.where(np.isnan(usuals), form.norms.usuals[:, None], usuals)])


def _usual(values: Array, is_category: bool) -> Array:
    """Of each row: the commonest, or the median of those that are not missing."""
    values, rows = np.sort(values, axis=1), np.arange(len(values))
    if is_category:
        return np.asarray(values[rows, (values[:, :, None] == values[:, None, :]).sum(axis=2).argmax(axis=1)])
    return np.asarray(values[rows, np.maximum((~np.isnan(values)).sum(axis=1) - 1, 0) // 2])
