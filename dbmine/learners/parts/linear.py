"""Least squares from rows in parts: one pass standardizes the terms, and their cross products add up in another."""

from functools import partial
from operator import add

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.encoding import Fit, encoding_from, indicators_of
from dbmine.learners.lesson import Learnt, Lesson
from dbmine.learners.parts.labelled import CaseParts
from dbmine.learners.prediction import linear
from dbmine.learners.spread import Spread, Summary, merged_summaries
from dbmine.models.forms.vectors import Encoding


def fit_linear(cases: CaseParts, lesson: Lesson) -> Learnt:
    return linear.least_squares(_moments(cases, lesson), lesson)


def fit_ridge(cases: CaseParts, lesson: Lesson) -> Learnt:
    return linear.ridge(_moments(cases, lesson), lesson)


def fit_lasso(cases: CaseParts, lesson: Lesson) -> Learnt:
    return linear.lasso(_moments(cases, lesson), lesson)


def _moments(cases: CaseParts, lesson: Lesson) -> linear.Moments:
    job, centre = lesson.job, cases.prior[0]
    fitted = list(map(_fit, cases.parts.total(_summaries, merged_summaries, job), cases.census.has_missing))
    encoding = encoding_from(fitted, lesson, lesson.setting("degree", 1))

    def errors_of(weights: Array) -> float:
        return sum(cases.parts.map(partial(_squared_errors, encoding, centre, weights), job))

    products = cases.parts.total(partial(linear.cross_products, encoding, centre), add, job)
    return linear.Moments(encoding, centre, products, errors_of)


def _summaries(cases: Cases, job: Job) -> list[Summary]:
    def summary(attribute: int) -> Summary:
        column, levels = cases.columns[attribute], cases.levels[attribute]
        return np.bincount(column + 1, cases.counts, levels + 1) if levels else Spread.of_known(column, cases.counts)

    return job.map(summary, range(len(cases.columns)))


def _fit(summary: Summary, has_missing: bool) -> Fit:
    if not isinstance(summary, Spread):
        return indicators_of(summary, has_reference=True)
    standard = (summary.mean, summary.deviation) if summary.deviation else None
    return standard, [-1] if has_missing and summary.weight else []


def _squared_errors(encoding: Encoding, centre: float, weights: Array, cases: Cases, _: Job) -> float:
    return linear.squared_errors(encoding, centre, cases, weights)
