"""k nearest neighbours: the one method of prediction that scores in a kernel, as its model is the training rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.space.neighbours import TIED, Index
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.space import different, layout_of, metric_of, points_of, space_of
from dbmine.models.forms.space import Neighbours

_MISMATCH = math.sqrt(2)  # as between one-hot columns


def fit_neighbours(cases: Cases, lesson: Lesson) -> Learnt:
    layout = replace(layout_of(lesson, "zscore"), mismatch=_MISMATCH)
    space, weights = space_of(cases, layout, lesson), cases.all_weights
    points, places = different(points_of(space, cases.columns, lesson.job))
    outputs = [cases.target] if cases.classes <= 2 else [cases.target == each for each in range(cases.classes)]
    sums = np.column_stack([np.bincount(places, weights * output) for output in outputs])
    count = min(lesson.setting("neighbors", 5), len(cases))
    form = Neighbours(space, points, np.bincount(places), np.bincount(places, weights), sums, count)
    whole: Table = {"attribute": [lesson.attributes[0].column], "importance": [1.0]}  # one period says little
    return Learnt(form, (lambda: whole) if layout.is_series else None, {"neighbors": count})


def found_scores(form: Neighbours, columns: Sequence[Array], typicals: Sequence[float] | None, job: Job) -> Array:
    """[row, variant * output]. After the rows as they are comes a variant for each of the typical values."""
    index, size = Index(form.points, metric_of(form.space), job), len(columns[0])

    def scores(variant: Sequence[Array]) -> Array:
        """All rows that are as near as the k-th have their say."""
        queries, places = different(points_of(form.space, variant, job))
        (offsets, near), distances = index.with_ties(min(form.count, len(form.rows)), queries, are_own=False)
        starts, before = offsets[:-1], np.append(0, form.rows[near].cumsum())
        last = before.searchsorted(before[starts] + form.count) - 1
        is_in = distances <= distances[last].repeat(np.diff(offsets)) * TIED
        sums = np.add.reduceat(form.sums[near] * is_in[:, None], starts)
        return np.asarray(sums / np.add.reduceat(form.weights[near] * is_in, starts)[:, None])[places]

    found = [scores(columns)]
    for at, typical in enumerate(typicals or ()):
        found.append(scores([*columns[:at], np.full(size, typical, columns[at].dtype), *columns[at + 1 :]]))
    return np.hstack(found)
