"""k nearest neighbours: the one method that scores in a kernel, as its model is the training rows."""

from collections.abc import Sequence

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.encoding import encoding_of, matrix
from dbmine.learners.lesson import Learnt, Lesson
from dbmine.models.forms.vectors import Neighbours

_BLOCK = 20_000  # rows between looks at whether to stop


def fit_neighbours(cases: Cases, lesson: Lesson) -> Learnt:
    cases, encoding = cases.in_fixed_order(), encoding_of(cases, lesson)
    lesson.job.need(32 * len(cases) * encoding.width, "Use fewer rows or attributes")
    count = min(lesson.setting("neighbors", 5), len(cases))
    points = np.ascontiguousarray(matrix(encoding, cases.columns))
    form = Neighbours(encoding, points, cases.target, cases.all_weights, cases.classes, count)
    return Learnt(form, figures={"neighbors": count})


def found_scores(form: Neighbours, columns: Sequence[Array], typicals: Sequence[float] | None, job: Job) -> Array:
    """[row, variant * output]. After the rows as they are comes a variant for each of the typical values."""
    from sklearn.neighbors import NearestNeighbors

    search, size = NearestNeighbors(n_neighbors=form.count, n_jobs=job.threads).fit(form.points), len(columns[0])

    def scores(variant: Sequence[Array], span: tuple[int, int]) -> Array:
        job.check()
        near = search.kneighbors(matrix(form.encoding, variant, slice(*span)), return_distance=False)
        weights, targets = form.weights[near], form.target[near]
        outputs = [targets] if form.classes <= 2 else [targets == each for each in range(form.classes)]
        return np.column_stack([(weights * output).sum(axis=1) / weights.sum(axis=1) for output in outputs])

    variants = [list(columns)]
    for attribute, typical in enumerate(typicals or ()):
        variants.append(
            [*columns[:attribute], np.full(size, typical, columns[attribute].dtype), *columns[attribute + 1 :]]
        )
    blocks = spans(size, size // _BLOCK + 1)
    return np.hstack([np.vstack([scores(variant, span) for span in blocks]) for variant in variants])
